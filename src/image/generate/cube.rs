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

// A face's edges. The low bit is set for those at the last texel, and the next for those that run along x.
const LEFT: u32 = 0;
const RIGHT: u32 = 1;
const TOP: u32 = 2;
const BOTTOM: u32 = 3;
/// Added to an edge whose two faces count its texels in opposite directions.
const REVERSED: u32 = 4;

/// For each edge of each face: the adjacent face, and which of its edges that is.
const NEIGHBORS: [[(u32, u32); 4]; 6] = [
    [(4, RIGHT), (5, LEFT), (2, RIGHT | REVERSED), (3, RIGHT)],
    [(5, RIGHT), (4, LEFT), (2, LEFT), (3, LEFT | REVERSED)],
    [(1, TOP), (0, TOP | REVERSED), (5, TOP | REVERSED), (4, TOP)],
    [(1, BOTTOM | REVERSED), (0, BOTTOM), (4, BOTTOM), (5, BOTTOM | REVERSED)],
    [(1, RIGHT), (0, LEFT), (2, BOTTOM), (3, TOP)],
    [(0, RIGHT), (1, LEFT), (2, TOP | REVERSED), (3, BOTTOM | REVERSED)],
];

/// Moves a texel that lies just off its face onto the adjacent face. Off a corner, it becomes one of the three texels
/// that meet there.
pub fn cross_edge<'c>([x, y, face]: [Expr<'c>; 3], size: Expr<'c>) -> [Expr<'c>; 3] {
    let (last, is_x_inside) = (size - 1, x.unsigned_lt(size));
    let (is_before, along) = (is_x_inside.select(y, x).lt(0), is_x_inside.select(x, y).clamp(0, last));
    // One edge's entries for all faces fit in a word, at four bits each, so the table needs no memory.
    let look_up = |field: fn((u32, u32)) -> u32| {
        let word = |edge: u32| NEIGHBORS.iter().rfold(0, |word, edges| word << 4 | field(edges[edge as usize]));
        let [in_x, in_y] = [[LEFT, RIGHT], [TOP, BOTTOM]].map(|[low, high]| is_before.select(word(low), word(high)));
        is_x_inside.select(in_y, in_x) >> (face * 4)
    };
    let (face, edge) = (look_up(|(face, _)| face) & 7, look_up(|(_, edge)| edge));
    let lacks = |bit: u32| (edge & bit).eq(0);
    let (along, across) = (lacks(REVERSED).select(along, last - along), lacks(RIGHT).select(0, last));
    [lacks(TOP).select(across, along), lacks(TOP).select(along, across), face]
}
