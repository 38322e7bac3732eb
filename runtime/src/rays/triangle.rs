//! The triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection".
//!
//! Vertices are sheared so that the ray is an axis. A vertex lands in the same place for every triangle that has it,
//! and an edge's side is decided exactly, so no ray slips between neighbours. A first test in single precision, of a
//! whole leaf at once, can only err towards a hit.

use super::lanes::{Floats, Lanes};
use super::layout::WIDTH;
use super::walk::Line;
use crate::span::Span;

pub struct Shear<L> {
    /// The ray runs mostly along the last.
    axes: [usize; 3],
    origin: [L; 3],
    slopes: [L; 2],
    pace: f64,
}

/// A leaf's triangles as the ray sees them, by vertex and then by axis.
pub struct Projected([[Floats; 3]; 3]);

pub struct Crossing {
    pub t: f32,
    pub barycentrics: [f32; 2],
    pub is_front: bool,
}

impl<L: Lanes> Shear<L> {
    #[inline(always)]
    pub fn new(line: &Line) -> Self {
        let (origin, direction) = (line.origin, line.direction);
        let longer = usize::from(direction[1].abs() > direction[0].abs());
        let z = if direction[2].abs() > direction[longer].abs() { 2 } else { longer };
        let [x, y] = [[1, 2], [2, 0], [0, 1]][z];
        Self {
            axes: [x, y, z],
            origin: [L::splat(origin[x]), L::splat(origin[y]), L::splat(origin[z])],
            slopes: [L::splat(direction[x] / direction[z]), L::splat(direction[y] / direction[z])],
            pace: direction[z].into(),
        }
    }

    /// A bit for each of a leaf's triangles that the ray may cross. There is a whole vector after the last row.
    #[inline(always)]
    pub fn project(&self, rows: Span, count: usize) -> (u32, Projected) {
        // What lies past a row's end might be a denormal, and slow.
        const PRESENT: [[u32; WIDTH]; 2] = [[u32::MAX; WIDTH], [0; WIDTH]];
        let present = L::from_bits(*PRESENT.as_flattened()[WIDTH - count..].first_chunk().unwrap_or(&[0; WIDTH]));
        let zero = L::splat(0.0);
        let (mut vertices, mut projected) = ([[zero; 3]; 3], [[[0.0; WIDTH]; 3]; 3]);
        for vertex in 0..3 {
            let mut moved = [zero; 3];
            for (axis, moved) in moved.iter_mut().enumerate() {
                let row = rows.get_or_zero((3 * vertex + self.axes[axis]) * count * size_of::<f32>());
                *moved = L::new(row).and(present).sub(self.origin[axis]);
            }
            let [x, y, z] = moved;
            let [x, y] = [x.sub(z.mul(self.slopes[0])), y.sub(z.mul(self.slopes[1]))];
            (vertices[vertex], projected[vertex]) = ([x, y, z], [x.floats(), y.floats(), z.floats()]);
        }
        let [[ax, ay, _], [bx, by, _], [cx, cy, _]] = vertices;
        let [u, v, w] = [cx.mul(by).sub(cy.mul(bx)), ax.mul(cy).sub(ay.mul(cx)), bx.mul(ay).sub(by.mul(ax))];
        let agree = zero.le(u.min(v).min(w)) | u.max(v).max(w).le(zero);
        (agree & ((1 << count) - 1), Projected(projected))
    }

    /// Where the ray's line crosses one triangle. With `has_all_edges` it counts on any edge, which is harmless if
    /// nobody sees a second hit. Without, an edge or a vertex belongs to just one of the triangles that share it.
    #[inline(always)]
    pub fn cross(&self, projected: &Projected, index: usize, has_all_edges: bool) -> Option<Crossing> {
        let mut vertices = [[0.0; 3]; 3];
        for (to, row) in vertices.as_flattened_mut().iter_mut().zip(projected.0.as_flattened()) {
            *to = f64::from(row[index % WIDTH]);
        }
        let [a, b, c] = vertices;
        let [u, v, w] = [side(b, c), side(c, a), side(a, b)];
        let sum = u + v + w;
        let is_inside = (u * sum > 0.0) & (v * sum > 0.0) & (w * sum > 0.0)
            || sum != 0.0 && [(b, c), (c, a), (a, b)].into_iter().all(|edge| is_within(edge, sum, has_all_edges));
        let scale = 1.0 / (sum * self.pace);
        let crossing = Crossing {
            t: ((u * a[2] + v * b[2] + w * c[2]) * scale) as f32,
            barycentrics: [(v * self.pace * scale).abs() as f32, (w * self.pace * scale).abs() as f32],
            is_front: scale > 0.0,
        };
        if is_inside { Some(crossing) } else { None }
    }
}

/// Twice the area between an edge and the ray. Products of singles are exact, so the sign is too.
#[inline(always)]
fn side(from: [f64; 3], to: [f64; 3]) -> f64 {
    to[0] * from[1] - to[1] * from[0]
}

/// Whether the ray is on the side of an edge that has the sign of `inside`. A ray that is on the edge is taken to be a
/// little to the right, and by far less above.
#[cold]
fn is_within((from, to): ([f64; 3], [f64; 3]), inside: f64, has_all_edges: bool) -> bool {
    let nudges = if has_all_edges { [inside; 2] } else { [to[1] - from[1], from[0] - to[0]] };
    [side(from, to), nudges[0], nudges[1]]
        .into_iter()
        .find(|&it| it != 0.0)
        .is_some_and(|it| it * inside.signum() > 0.0)
}
