//! Generates cube map face selection, and the step across an edge that seamless filtering needs.

use crate::ir::Expr;

/// The face that a direction points at.
pub struct Face<'c> {
    is_z: Expr<'c>,
    /// Whether `|y| >= |x|`. That matters only where z is not the major axis.
    is_y: Expr<'c>,
    is_negative: Expr<'c>,
}

impl<'c> Face<'c> {
    pub fn of(direction: [Expr<'c>; 3]) -> Self {
        let ([x, y, z], [abs_x, abs_y, abs_z]) = (direction, direction.map(Expr::abs));
        let (is_z, is_y) = (abs_x.max(abs_y).le(abs_z), abs_x.le(abs_y));
        Self { is_z, is_y, is_negative: is_z.select(z, is_y.select(y, x)).lt(0.0) }
    }

    /// The face's layer within its cube.
    pub fn layer(&self) -> Expr<'c> {
        self.is_z.select(4, self.is_y.select(2, 0)) + self.is_negative.select(1, 0)
    }

    /// Transforms a vector to the face's axes: `sc`, `tc` and the major axis of the specification.
    pub fn orient(&self, [x, y, z]: [Expr<'c>; 3]) -> [Expr<'c>; 3] {
        let outward = |component: Expr<'c>| self.is_negative.select(-component, component);
        let choose = |on_x, on_y, on_z| self.is_z.select(on_z, self.is_y.select(on_y, on_x));
        [choose(-outward(z), x, outward(x)), choose(-y, outward(z), -y), outward(choose(x, y, z))]
    }
}

/// The inverse of [`Face::orient`], on the face in `layer`.
fn direction<'c>(layer: Expr<'c>, [across, down, out]: [Expr<'c>; 3]) -> [Expr<'c>; 3] {
    let outward = |component: Expr<'c>| (layer & 1).ne(0).select(-component, component);
    [
        (layer >> 1).pick(&[outward(out), across, outward(across)]),
        (layer >> 1).pick(&[-down, outward(out), -down]),
        (layer >> 1).pick(&[-outward(across), outward(down), outward(out)]),
    ]
}

/// Moves a texel that lies just off its face onto the adjacent face. Off a corner, it becomes one of the three texels
/// that meet there.
pub fn cross_edge<'c>([x, y, layer]: [Expr<'c>; 3], size: Expr<'c>) -> [Expr<'c>; 3] {
    // Measured in half texels from the centre, the coordinate that is off the face becomes the major axis.
    let [across, down] = [x, y].map(|at| (at * 2 + 1 - size).to_float());
    let direction = direction(layer, [across, down, size.to_float()]);
    let face = Face::of(direction);
    let [x, y, _] = face.orient(direction).map(|at| (at.to_int() + size - 1).signed_shr(1).clamp(0, size - 1));
    [x, y, face.layer()]
}
