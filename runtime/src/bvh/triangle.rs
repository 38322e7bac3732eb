//! The triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection".
//!
//! Vertices are sheared so that the ray runs along an axis. A vertex lands in the same place for every triangle that
//! shares it, and the sign of an edge function is exact, so no ray slips between neighbours. Unlike in the paper, a
//! conservative single-precision test first filters a whole leaf at once, and survivors are always tested in doubles.

use super::layout::{Floats, WIDTH};
use super::traversal::LocalRay;
use crate::memory::span::ByteSpan;
use crate::simd::MinMaxOr;
use fearless_simd::{f32x8, prelude::*, u32x8};

/// The shear that maps a ray to the z axis.
pub struct RayShear<S: Simd> {
    /// A permutation of the axes, in which the ray's dominant axis is last.
    axes: [usize; 3],
    origin: [f32x8<S>; 3],
    slopes: [f32x8<S>; 2],
    /// The direction's component along that axis.
    direction_z: f64,
}

/// A leaf's triangles in the ray's sheared space, by vertex and then by axis.
pub struct ShearedTriangles([[Floats; 3]; 3]);

pub struct TriangleHit {
    pub t: f32,
    pub barycentrics: [f32; 2],
    pub is_front: bool,
}

impl<S: Simd> RayShear<S> {
    #[inline(always)]
    pub fn new(simd: S, ray: &LocalRay) -> Self {
        let (origin, direction) = (ray.origin, ray.direction);
        let longer = usize::from(direction[1].abs() > direction[0].abs());
        let z = if direction[2].abs() > direction[longer].abs() { 2 } else { longer };
        let [x, y] = [[1, 2], [2, 0], [0, 1]][z];
        Self {
            axes: [x, y, z],
            origin: [f32x8::splat(simd, origin[x]), f32x8::splat(simd, origin[y]), f32x8::splat(simd, origin[z])],
            slopes: [f32x8::splat(simd, direction[x] / direction[z]), f32x8::splat(simd, direction[y] / direction[z])],
            direction_z: direction[z].into(),
        }
    }

    /// Shears a leaf's triangles, and gives a bit for each that the ray may hit. `rows` must be padded by a whole
    /// vector.
    #[inline(always)]
    pub fn project(&self, rows: ByteSpan, count: usize) -> (u32, ShearedTriangles) {
        // Mask the lanes past a row's end, which might hold denormals and be slow.
        const PRESENT: [[u32; WIDTH]; 2] = [[u32::MAX; WIDTH], [0; WIDTH]];
        let simd = self.origin[0].simd;
        let present =
            u32x8::load_array(simd, *PRESENT.as_flattened()[WIDTH - count..].first_chunk().unwrap_or(&[0; WIDTH]));
        let zero = f32x8::splat(simd, 0.0);
        let (mut vertices, mut projected) = ([[zero; 3]; 3], [[[0.0; WIDTH]; 3]; 3]);
        for vertex in 0..3 {
            let mut moved = [zero; 3];
            for (axis, moved) in moved.iter_mut().enumerate() {
                let row = rows.get_or_zero((3 * vertex + self.axes[axis]) * count * size_of::<f32>());
                *moved = (u32x8::load_array(simd, row) & present).bitcast::<f32x8<S>>() - self.origin[axis];
            }
            let [x, y, z] = moved;
            let [x, y] = [x - z * self.slopes[0], y - z * self.slopes[1]];
            (vertices[vertex], projected[vertex]) = ([x, y, z], [x.into(), y.into(), z.into()]);
        }
        let [[ax, ay, _], [bx, by, _], [cx, cy, _]] = vertices;
        let [u, v, w] = [cx * by - cy * bx, ax * cy - ay * cx, bx * ay - by * ax];
        let agree = (zero.simd_le(u.min_or(v).min_or(w)) | u.max_or(v).max_or(w).simd_le(zero)).to_bitmask() as u32;
        (agree & ((1 << count) - 1), ShearedTriangles(projected))
    }

    /// Intersects the unbounded ray with one triangle. With `has_all_edges` a hit on any edge counts, which suits
    /// opaque triangles, where no shader sees a duplicate hit. Without, a shared edge or vertex belongs to just one
    /// triangle.
    #[inline(always)]
    pub fn intersect(&self, projected: &ShearedTriangles, index: usize, has_all_edges: bool) -> Option<TriangleHit> {
        let mut vertices = [[0.0; 3]; 3];
        for (to, row) in vertices.as_flattened_mut().iter_mut().zip(projected.0.as_flattened()) {
            *to = f64::from(row[index % WIDTH]);
        }
        let [a, b, c] = vertices;
        let [u, v, w] = [edge_function(b, c), edge_function(c, a), edge_function(a, b)];
        let sum = u + v + w;
        let is_inside = (u * sum > 0.0) & (v * sum > 0.0) & (w * sum > 0.0)
            || sum != 0.0 && [(b, c), (c, a), (a, b)].into_iter().all(|edge| is_within(edge, sum, has_all_edges));
        let scale = 1.0 / (sum * self.direction_z);
        let intersection = TriangleHit {
            t: ((u * a[2] + v * b[2] + w * c[2]) * scale) as f32,
            barycentrics: [(v * self.direction_z * scale).abs() as f32, (w * self.direction_z * scale).abs() as f32],
            is_front: scale > 0.0,
        };
        if is_inside { Some(intersection) } else { None }
    }
}

/// The edge function: twice the signed area between an edge and the ray. Products of singles are exact in doubles, so
/// the sign is too.
#[inline(always)]
fn edge_function(from: [f64; 3], to: [f64; 3]) -> f64 {
    to[0] * from[1] - to[1] * from[0]
}

/// Whether the ray is on the side of an edge that has the sign of `inside`. Ties are broken by symbolic perturbation: a
/// ray on the edge is taken to be ε to the right and ε² above.
#[cold]
fn is_within((from, to): ([f64; 3], [f64; 3]), inside: f64, has_all_edges: bool) -> bool {
    let nudges = if has_all_edges { [inside; 2] } else { [to[1] - from[1], from[0] - to[0]] };
    [edge_function(from, to), nudges[0], nudges[1]]
        .into_iter()
        .find(|&it| it != 0.0)
        .is_some_and(|it| it * inside.signum() > 0.0)
}
