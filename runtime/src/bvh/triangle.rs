//! The triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection".
//!
//! Vertices are sheared so that the ray runs along an axis. A vertex lands in the same place for every triangle that
//! shares it, and the sign of an edge function is exact, so no ray slips between neighbours. Unlike in the paper, a
//! conservative single-precision test first filters a whole leaf or a whole packet at once, and survivors are always
//! tested in doubles. Each formula is written once, for numbers and for vectors, so that both round alike.

use super::layout::{GeometryType, LeafHeader, PADDING, PrimitiveKey, WIDTH};
use super::packet::{LANES, Lanes, LocalRays};
use super::traversal::Intervals;
use crate::memory::span::ByteSpan;
use crate::simd::MinMaxOr;
use fearless_simd::{f32x8, f32x16, f64x8, mask32x16, prelude::*, u32x8, u32x16};
use std::ops::{Add, Mul, Sub};

/// A float, or a vector of them.
trait Number: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}
impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Number for T {}

/// A triangle's coordinates, by vertex and then by axis.
type Vertices<T> = [[T; 3]; 3];

/// A leaf of triangles.
#[derive(Clone, Copy)]
pub struct TriangleLeaf<'a> {
    bytes: ByteSpan<'a>,
    /// Where it is in its structure.
    pub offset: u32,
    pub count: usize,
}

impl<'a> TriangleLeaf<'a> {
    /// `None` if it is not all in the structure.
    #[inline(always)]
    pub fn new(structure: ByteSpan<'a>, offset: u32) -> Option<Self> {
        let count = (structure.get::<LeafHeader>(offset as usize)?.count as usize).min(WIDTH);
        let bytes = structure.part(offset as usize, GeometryType::Triangles.leaf_bytes(count) + PADDING)?;
        Some(Self { bytes, offset, count })
    }

    #[inline(always)]
    pub fn primitive(self, index: usize) -> PrimitiveKey {
        self.bytes.get_or_zero(LeafHeader::id(index))
    }

    /// The offset in the leaf of the x of a triangle's first vertex.
    #[inline(always)]
    pub fn first_coordinate(self, index: usize) -> usize {
        LeafHeader::id(self.count) + index * size_of::<f32>()
    }

    /// The distance from each of a triangle's nine coordinates to the next.
    #[inline(always)]
    pub fn row_bytes(self) -> usize {
        self.count * size_of::<f32>()
    }

    /// Reads one axis of the three vertices, from triangle `index` on.
    #[inline(always)]
    fn along<T: bytemuck::Pod>(self, axis: usize, index: usize) -> [T; 3] {
        self.bytes.get_three(self.first_coordinate(index) + axis * self.row_bytes(), 3 * self.row_bytes())
    }
}

pub struct TriangleHit {
    pub t: f32,
    pub barycentrics: [f32; 2],
    pub is_front: bool,
}

/// For each ray of a packet, the shear that maps it to the z axis. First the axes are rotated, so that the ray's
/// dominant one is last.
pub struct PacketShear<S: Simd> {
    /// The axis that becomes the first.
    first_axis: u32x16<S>,
    /// The rays whose dominant axis is y, and those for which it is z.
    dominant: [mask32x16<S>; 2],
    origin: [f32x16<S>; 3],
    slopes: [f32x16<S>; 2],
    /// The direction's component along the dominant axis.
    direction_z: f32x16<S>,
}

/// What the rays of a packet find on one triangle.
pub struct PacketHits<S: Simd> {
    t: f32x16<S>,
    barycentrics: [f32x16<S>; 2],
    are_front: Lanes,
    /// The rays that are inside the triangle, and on none of its edges.
    are_inside: Lanes,
}

impl<S: Simd> PacketShear<S> {
    #[inline(always)]
    pub fn new(rays: &LocalRays<S>) -> Self {
        let ([x, y, z], zero) = (rays.direction, u32x16::splat(rays.origin[0].simd, 0));
        let is_y = y.abs().simd_gt(x.abs());
        let dominant = [is_y, z.abs().simd_gt(is_y.select(y, x).abs())];
        let [x, y, z] = rotate(dominant, rays.direction);
        Self {
            first_axis: dominant[1].select(zero, is_y.select(zero + 2, zero + 1)),
            dominant,
            origin: rotate(dominant, rays.origin),
            slopes: [x / z, y / z],
            direction_z: z,
        }
    }

    /// Shears a leaf's triangles for one ray, and gives a bit for each that it may hit.
    #[inline(always)]
    pub fn filter_alone(&self, leaf: TriangleLeaf, lane: usize) -> (Vertices<f32x8<S>>, u32) {
        // Mask the lanes past a row's end, which might hold denormals and be slow.
        const PRESENT: [[u32; WIDTH]; 2] = [[u32::MAX; WIDTH], [0; WIDTH]];
        let (simd, lane) = (self.direction_z.simd, lane % LANES);
        let present = *PRESENT.as_flattened()[WIDTH - leaf.count..].first_chunk().unwrap_or(&[0; WIDTH]);
        let mut vertices = [[f32x8::splat(simd, 0.0); 3]; 3];
        let mut axis = self.first_axis[lane] as usize;
        for (at, origin) in self.origin.iter().enumerate() {
            for (vertex, row) in vertices.iter_mut().zip(leaf.along(axis, 0)) {
                let row = u32x8::load_array(simd, row) & u32x8::load_array(simd, present);
                vertex[at] = row.bitcast::<f32x8<S>>() - origin[lane];
            }
            axis = if axis == 2 { 0 } else { axis + 1 };
        }
        let slopes = [f32x8::splat(simd, self.slopes[0][lane]), f32x8::splat(simd, self.slopes[1][lane])];
        let may_hit = shear_and_filter(&mut vertices, slopes);
        (vertices, may_hit & ((1 << leaf.count) - 1))
    }

    /// Shears one triangle for every ray, and gives the rays that may hit it.
    #[inline(always)]
    pub fn filter_together(&self, leaf: TriangleLeaf, index: usize) -> (Vertices<f32x16<S>>, Lanes) {
        let (simd, mut vertices) = (self.direction_z.simd, [self.origin; 3]);
        let [xs, ys, zs]: [[f32; 3]; 3] = [leaf.along(0, index), leaf.along(1, index), leaf.along(2, index)];
        for (at, vertex) in vertices.iter_mut().enumerate() {
            let point = [f32x16::splat(simd, xs[at]), f32x16::splat(simd, ys[at]), f32x16::splat(simd, zs[at])];
            let [x, y, z] = rotate(self.dominant, point);
            *vertex = [x - self.origin[0], y - self.origin[1], z - self.origin[2]];
        }
        let may_hit = shear_and_filter(&mut vertices, self.slopes);
        (vertices, may_hit)
    }

    /// Intersects an unbounded ray with one of the triangles that [`Self::filter_alone`] gave. With `has_all_edges` a
    /// hit on any edge counts, which suits opaque triangles, where no shader sees a duplicate hit. Without, a shared
    /// edge or vertex belongs to just one triangle.
    #[inline(always)]
    pub fn intersect_alone(
        &self,
        sheared: &Vertices<f32x8<S>>,
        index: usize,
        lane: usize,
        has_all_edges: bool,
    ) -> Option<TriangleHit> {
        let (vertices, direction_z) = (in_doubles(sheared, index % WIDTH), f64::from(self.direction_z[lane % LANES]));
        let (weights @ [u, v, w], sum) = weights(vertices);
        let is_inside = (u * sum > 0.0) & (v * sum > 0.0) & (w * sum > 0.0) || is_on_edge(vertices, has_all_edges);
        let scale = 1.0 / (sum * direction_z);
        let [t, second, third] = interpolate(vertices, weights, direction_z, scale);
        let hit =
            TriangleHit { t: t as f32, barycentrics: [second.abs() as f32, third.abs() as f32], is_front: scale > 0.0 };
        if is_inside { Some(hit) } else { None }
    }

    /// Intersects every unbounded ray with the triangle that [`Self::filter_together`] gave.
    #[inline(always)]
    pub fn intersect_together(&self, sheared: &Vertices<f32x16<S>>) -> PacketHits<S> {
        let (zero, (low_z, high_z)) = (f64x8::splat(self.direction_z.simd, 0.0), self.direction_z.widen());
        let [mut low, mut high] = [[[zero; 3]; 3]; 2];
        for (at, coordinate) in sheared.as_flattened().iter().enumerate() {
            (low[at / 3][at % 3], high[at / 3][at % 3]) = coordinate.widen();
        }
        let ((low, low_front, low_inside), (high, high_front, high_inside)) =
            (intersect_eight(low, low_z), intersect_eight(high, high_z));
        PacketHits {
            t: low[0].narrow(high[0]),
            barycentrics: [low[1].narrow(high[1]).abs(), low[2].narrow(high[2]).abs()],
            are_front: low_front | high_front << (LANES / 2),
            are_inside: low_inside | high_inside << (LANES / 2),
        }
    }
}

impl<S: Simd> PacketHits<S> {
    /// The rays whose distances are not outside their intervals.
    #[inline(always)]
    pub fn may_be_within(&self, intervals: &Intervals) -> Lanes {
        let [near, far] = [intervals.near, intervals.far];
        (self.t.simd_gt(near) & self.t.simd_le(far)).to_bitmask() as Lanes
    }

    /// What [`PacketShear::intersect_alone`] gives for one of the rays.
    #[inline(always)]
    pub fn hit(&self, sheared: &Vertices<f32x16<S>>, lane: usize, has_all_edges: bool) -> Option<TriangleHit> {
        let lane = lane % LANES;
        let barycentrics = [self.barycentrics[0][lane], self.barycentrics[1][lane]];
        let hit = TriangleHit { t: self.t[lane], barycentrics, is_front: self.are_front >> lane & 1 != 0 };
        if self.are_inside >> lane & 1 != 0 || is_on_edge(in_doubles(sheared, lane), has_all_edges) {
            Some(hit)
        } else {
            None
        }
    }
}

/// Rotates each ray's axes, so that its dominant one is last.
#[inline(always)]
fn rotate<S: Simd>([is_y, is_z]: [mask32x16<S>; 2], [x, y, z]: [f32x16<S>; 3]) -> [f32x16<S>; 3] {
    [is_z.select(x, is_y.select(z, y)), is_z.select(y, is_y.select(x, z)), is_z.select(z, is_y.select(y, x))]
}

/// Shears vertices that are relative to the ray's origin. Gives a bit for each lane whose edge functions may agree.
#[inline(always)]
fn shear_and_filter<S: Simd, V: SimdFloat<S, Element = f32>>(vertices: &mut Vertices<V>, slopes: [V; 2]) -> u32 {
    for [x, y, z] in vertices.iter_mut() {
        (*x, *y) = (*x - *z * slopes[0], *y - *z * slopes[1]);
    }
    let ([u, v, w], _) = weights(*vertices);
    (u.min_or(v).min_or(w).simd_ge(0.0) | u.max_or(v).max_or(w).simd_le(0.0)).to_bitmask() as u32
}

/// The distances and the barycentrics of half a packet, and its bits for [`PacketHits`].
#[inline(always)]
fn intersect_eight<S: Simd>(vertices: Vertices<f64x8<S>>, direction_z: f64x8<S>) -> ([f64x8<S>; 3], Lanes, Lanes) {
    let (weights @ [u, v, w], sum) = weights(vertices);
    let are_inside = (u * sum).simd_gt(0.0) & (v * sum).simd_gt(0.0) & (w * sum).simd_gt(0.0);
    let scale = f64x8::splat(sum.simd, 1.0) / (sum * direction_z);
    let are_front = scale.simd_gt(0.0).to_bitmask() as Lanes;
    (interpolate(vertices, weights, direction_z, scale), are_front, are_inside.to_bitmask() as Lanes)
}

#[inline(always)]
fn in_doubles<S: Simd, V: SimdFloat<S, Element = f32>>(sheared: &Vertices<V>, lane: usize) -> Vertices<f64> {
    let mut vertices = [[0.0; 3]; 3];
    for (to, row) in vertices.as_flattened_mut().iter_mut().zip(sheared.as_flattened()) {
        *to = f64::from(row.as_slice()[lane]);
    }
    vertices
}

/// The edge function opposite each vertex, and their sum.
#[inline(always)]
fn weights<T: Number>([a, b, c]: Vertices<T>) -> ([T; 3], T) {
    let [u, v, w] = [edge_function(b, c), edge_function(c, a), edge_function(a, b)];
    ([u, v, w], u + v + w)
}

/// The distance, and the signed weights of the second and third vertex. `scale` is the reciprocal of `direction_z`
/// times the sum of the weights.
#[inline(always)]
fn interpolate<T: Number>([a, b, c]: Vertices<T>, [u, v, w]: [T; 3], direction_z: T, scale: T) -> [T; 3] {
    [(u * a[2] + v * b[2] + w * c[2]) * scale, v * direction_z * scale, w * direction_z * scale]
}

/// The edge function: twice the signed area between an edge and the ray. Products of singles are exact in doubles, so
/// there the sign is too.
#[inline(always)]
fn edge_function<T: Number>(from: [T; 3], to: [T; 3]) -> T {
    to[0] * from[1] - to[1] * from[0]
}

/// Whether a ray that is not strictly inside a triangle hits it all the same.
#[cold]
fn is_on_edge(vertices @ [a, b, c]: Vertices<f64>, has_all_edges: bool) -> bool {
    let (_, sum) = weights(vertices);
    sum != 0.0 && [(b, c), (c, a), (a, b)].into_iter().all(|edge| is_within(edge, sum, has_all_edges))
}

/// Whether the ray is on the side of an edge that has the sign of `inside`. Ties are broken by symbolic perturbation: a
/// ray on the edge is taken to be ε to the right and ε² above.
fn is_within((from, to): ([f64; 3], [f64; 3]), inside: f64, has_all_edges: bool) -> bool {
    let nudges = if has_all_edges { [inside; 2] } else { [to[1] - from[1], from[0] - to[0]] };
    [edge_function(from, to), nudges[0], nudges[1]]
        .into_iter()
        .find(|&it| it != 0.0)
        .is_some_and(|it| it * inside.signum() > 0.0)
}
