//! The faces of a cube.

use crate::ir::Expr;

/// The face that a direction points at.
pub struct Face<'c> {
    is_z: Expr<'c>,
    /// Whether y beats x. That only matters where z does not beat both.
    is_y: Expr<'c>,
    is_negative: Expr<'c>,
}

impl<'c> Face<'c> {
    pub fn of(direction: [Expr<'c>; 3]) -> Self {
        let ([x, y, z], [abs_x, abs_y, abs_z]) = (direction, direction.map(Expr::abs));
        let (is_z, is_y) = (abs_x.max(abs_y).le(abs_z), abs_x.le(abs_y));
        Self { is_z, is_y, is_negative: is_z.select(z, is_y.select(y, x)).lt(0.0) }
    }

    /// Its layer in the cube.
    pub fn layer(&self) -> Expr<'c> {
        self.is_z.select(4, self.is_y.select(2, 0)) + self.is_negative.select(1, 0)
    }

    /// A vector's components across the face, down it, and out of it.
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

/// Moves a texel that lies just off its face onto the next one. Off a corner, it becomes one of the three there.
pub fn cross_edge<'c>([x, y, layer]: [Expr<'c>; 3], size: Expr<'c>) -> [Expr<'c>; 3] {
    (!(x.unsigned_lt(size) & y.unsigned_lt(size))).when([x, y, layer], || {
        // In half texels from the centre, the coordinate that is off the face is the greatest of the three.
        let [across, down] = [x, y].map(|at| (at * 2 + 1 - size).to_float());
        let direction = direction(layer, [across, down, size.to_float()]);
        let face = Face::of(direction);
        let [x, y, _] = face.orient(direction).map(|at| (at.to_int() + size - 1).signed_shr(1).clamp(0, size - 1));
        [x, y, face.layer()]
    })
}
