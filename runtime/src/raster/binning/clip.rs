//! Clipping, perspective division and the viewport transform.
//!
//! In x and y, triangles are clipped only to a guard band far outside the framebuffer, and the scissor does the rest.
//! Clipping makes no new vertices with attributes, only corners with barycentric weights in the original primitive.

use super::setup::{Corner, PIXEL};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::linked_shaders::VertexWords;
use crate::raster::{DrawState, MAX_PIXELS, SUBPIXEL_BITS, Viewport};
use crate::simd::{deinterleave_four, interleave_four};
use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*, u32x4, u32x16};
use smallvec::SmallVec;

/// The minimum and maximum framebuffer coordinate. Within them, no edge function overflows inside a tile.
const GUARD_BAND: [f32; 2] = [-(MAX_PIXELS as f32) / 2.0 + 512.0, 1.5 * MAX_PIXELS as f32 - 512.0];

/// A bit for each plane that a vertex lies outside, as in Cohen–Sutherland clipping.
pub(crate) type Outcode = u32;
/// Left, right, top and bottom of the view volume.
pub(crate) const SIDES: Outcode = 0xf;
const NEAR: Outcode = 1 << 4;
const FAR: Outcode = 1 << 5;
const FIRST_GUARD: u32 = 6;
pub(crate) const GUARD_PLANES: Outcode = 0xf << FIRST_GUARD;
const FIRST_CLIP_DISTANCE: u32 = 10;
const FIRST_CULL_DISTANCE: u32 = 18;
/// The planes that triangles are clipped to.
pub(crate) const CLIP_PLANES: Outcode = NEAR | FAR | GUARD_PLANES | 0xff << FIRST_CLIP_DISTANCE;
/// Not a plane: the position is not finite.
pub(crate) const NOT_FINITE: Outcode = 1 << 31;

/// A point in a primitive, as the weight of each vertex.
pub(crate) type Barycentrics = [f64; 3];
pub(crate) type Polygon = SmallVec<[Barycentrics; 8]>;
/// The weights of the three vertices themselves.
pub(crate) const VERTICES: [Barycentrics; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A vertex after the viewport transform. `corner` is meaningless if it is outside the guard band.
#[derive(Clone, Copy, Default)]
pub(crate) struct ProjectedVertex {
    pub corner: Corner,
    pub outside: Outcode,
}

/// The vertices that are projected together.
const GROUP: usize = 16;

/// A list of [`ProjectedVertex`], as a structure of arrays. It may go on past the last vertex.
#[derive(Default)]
pub(crate) struct ProjectedVertices {
    pub corners: Vec<Corner>,
    pub outside: Vec<Outcode>,
    /// Whether any vertex is outside a plane.
    pub has_outside: bool,
}

impl ProjectedVertices {
    pub fn get(&self, index: u32) -> ProjectedVertex {
        ProjectedVertex { corner: self.corners[index as usize], outside: self.outside[index as usize] }
    }
}

/// The clip planes and the transform of one viewport.
#[derive(Clone, Copy)]
pub(crate) struct ClipVolume<'a> {
    words: &'a VertexWords,
    centre: [f32; 3],
    scale: [f32; 3],
    /// The normalised depth of the near plane.
    near: f32,
    depth_planes: Outcode,
}

fn float(vertex: &[u32], word: usize) -> f32 {
    f32::from_bits(vertex[word])
}

/// Rounds a coordinate within the guard band to fixed point, with [`SUBPIXEL_BITS`] of fraction.
fn snap(coordinate: f64) -> i32 {
    // Adding this leaves the rounded number in the low bits of the mantissa.
    const ROUNDER: f64 = (3u64 << (51 - SUBPIXEL_BITS)) as f64;
    (coordinate + ROUNDER).to_bits() as i32
}

impl<'a> ClipVolume<'a> {
    pub fn new(words: &'a VertexWords, state: &DrawState, viewport: &Viewport) -> Self {
        let [width, height] = viewport.extent.map(|extent| extent / 2.0);
        let [min, max] = viewport.depth;
        let [near, depth_at_zero, depth_scale] = if state.near_is_negative_one {
            [-1.0, (min + max) / 2.0, (max - min) / 2.0]
        } else {
            [0.0, min, max - min]
        };
        Self {
            words,
            centre: [viewport.origin[0] + width, viewport.origin[1] + height, depth_at_zero],
            scale: [width, height, depth_scale],
            near,
            depth_planes: if state.depth_clip { NEAR | FAR } else { 0 },
        }
    }

    /// [`Self::project`] for a list of vertices of `words` words each.
    #[inline(always)]
    pub fn project_all<S: Simd>(
        &self,
        simd: S,
        vertices: &[u32],
        words: usize,
        projected: &mut ProjectedVertices,
    ) -> Result<(), OutOfMemory> {
        let count = vertices.len() / words;
        if projected.outside.len() < count {
            projected.corners.try_resize(count.next_multiple_of(GROUP), Corner::default())?;
            projected.outside.try_resize(count.next_multiple_of(GROUP), 0)?;
        }
        let mut any_outside = u32x16::splat(simd, 0);
        let groups = projected.corners.as_chunks_mut::<GROUP>().0.iter_mut().zip(projected.outside.as_chunks_mut().0);
        for (group, (corners, outcodes)) in vertices.chunks(GROUP * words).zip(groups) {
            let mut rows = [u32x4::splat(simd, 0); GROUP];
            for (at, row) in rows.iter_mut().enumerate() {
                // A group that is not full repeats its last vertex.
                *row = u32x4::from_slice(simd, &group[(at * words).min(group.len() - words)..][..4]);
            }
            let mut positions = [f32x16::splat(simd, 0.0); 4];
            for (four, &[a, b, c, d]) in positions.iter_mut().zip(rows.as_chunks().0) {
                *four = a.combine(b).combine(c.combine(d)).bitcast();
            }
            let (on_screen, outside) = self.project_group(simd, deinterleave_four(positions));
            for (four, corners) in interleave_four(on_screen).into_iter().zip(corners.as_chunks_mut::<4>().0) {
                four.store_array(bytemuck::cast_mut(corners));
            }
            outside.store_array(outcodes);
            any_outside |= outside;
        }
        projected.has_outside = any_outside.simd_ne(0).any_true();
        if !self.words.clip_distances.is_empty() || !self.words.cull_distances.is_empty() {
            let outcodes = projected.outside.iter_mut().zip(vertices.chunks_exact(words));
            outcodes.for_each(|(outside, vertex)| *outside |= self.outside_distances(vertex));
            projected.has_outside = true;
        }
        Ok(())
    }

    /// Gives the words of some positions' [`Corner`]s, and their outcodes but for the clip and cull distances.
    #[inline(always)]
    fn project_group<S: Simd>(&self, simd: S, [x, y, z, w]: [f32x16<S>; 4]) -> ([u32x16<S>; 4], u32x16<S>) {
        let inverse_w = f32x16::splat(simd, 1.0) / w;
        let left = x * inverse_w * self.scale[0] + self.centre[0];
        let top = y * inverse_w * self.scale[1] + self.centre[1];
        let depth = z / w * self.scale[2] + self.centre[2];
        let snapped_left: i32x16<S> = (left * PIXEL as f32).round_ties_even().to_int();
        let snapped_top: i32x16<S> = (top * PIXEL as f32).round_ties_even().to_int();
        let on_screen = [snapped_left.bitcast(), snapped_top.bitcast(), depth.bitcast(), inverse_w.bitcast()];

        let [min, max] = GUARD_BAND;
        let is_guarded = left.simd_ge(min) & left.simd_le(max) & top.simd_ge(min) & top.simd_le(max);
        let is_usable = is_guarded & w.simd_gt(0.0) & w.simd_lt(f32::INFINITY) & z.is_finite();
        let beyond: [mask32x16<S>; 6] =
            [x.simd_lt(-w), x.simd_gt(w), y.simd_lt(-w), y.simd_gt(w), z.simd_lt(w * self.near), z.simd_gt(w)];
        let mut outside = u32x16::splat(simd, 0);
        for (plane, is_beyond) in beyond.into_iter().enumerate() {
            outside = is_beyond.select(outside | (1 << plane), outside);
        }
        outside &= SIDES | self.depth_planes;
        if !is_usable.all_true() {
            let is_finite = x.is_finite() & y.is_finite() & z.is_finite() & w.is_finite();
            outside = is_usable.select(outside, is_finite.select(outside | GUARD_PLANES, outside | NOT_FINITE));
        }
        (on_screen, outside)
    }

    /// The bits of an outcode that come from the clip and cull distances.
    fn outside_distances(&self, vertex: &[u32]) -> Outcode {
        let clip = (FIRST_CLIP_DISTANCE..).zip(self.words.clip_distances.clone());
        let all = clip.chain((FIRST_CULL_DISTANCE..).zip(self.words.cull_distances.clone()));
        all.fold(0, |planes, (plane, word)| planes | u32::from(float(vertex, word) < 0.0) << plane)
    }

    #[inline(never)]
    pub fn project(&self, vertex: &[u32]) -> ProjectedVertex {
        let [x, y, z, w] = [0, 1, 2, 3].map(|word| float(vertex, word));
        let inverse_w = 1.0 / w;
        let [left, top] = [(x, 0), (y, 1)].map(|(at, axis)| at * inverse_w * self.scale[axis] + self.centre[axis]);
        let is_guarded = |at: f32| (GUARD_BAND[0]..=GUARD_BAND[1]).contains(&at);
        let beyond = [x < -w, x > w, y < -w, y > w, z < w * self.near, z > w];
        let mut outside = (0..).zip(beyond).fold(0, |planes, (plane, is)| planes | u32::from(is) << plane)
            & (SIDES | self.depth_planes);
        if !((w > 0.0) & (w < f32::INFINITY) & is_guarded(left) & is_guarded(top) & z.is_finite()) {
            // All guard bits are set, and clipping finds which planes matter. So trivial rejection must ignore these
            // bits.
            outside |= if [x, y, z, w].iter().all(|at| at.is_finite()) { GUARD_PLANES } else { NOT_FINITE };
        }
        outside |= self.outside_distances(vertex);
        let depth = z / w * self.scale[2] + self.centre[2];
        ProjectedVertex {
            corner: Corner { position: [left, top].map(|at| snap(at.into())), depth, inverse_w },
            outside,
        }
    }

    /// Whether a primitive can be dropped unclipped: all its vertices are outside one plane, or one is not finite.
    #[inline]
    pub fn is_trivially_rejected([a, b, c]: [Outcode; 3]) -> bool {
        a & b & c & !GUARD_PLANES != 0 || (a | b | c) & NOT_FINITE != 0
    }

    /// The signed distance of a vertex from the plane with this bit number, positive on the inside.
    fn distance(&self, plane: u32, vertex: &[u32]) -> f64 {
        let at = |word: u32| f64::from(float(vertex, word as usize));
        let (w, side) = (at(3), if plane & 1 == 0 { 1.0 } else { -1.0 });
        match plane {
            0..4 => w + side * at(plane / 2),
            4 => at(2) - w * f64::from(self.near),
            5 => w - at(2),
            FIRST_GUARD..FIRST_CLIP_DISTANCE => {
                let axis = (plane - FIRST_GUARD) / 2;
                let to_centre = f64::from(self.centre[axis as usize]) - f64::from(GUARD_BAND[plane as usize & 1]);
                side * (to_centre * w + f64::from(self.scale[axis as usize]) * at(axis))
            }
            _ => at(self.words.clip_distances.start as u32 + plane - FIRST_CLIP_DISTANCE),
        }
    }

    /// The distances of the vertices from each of `planes`.
    fn distances(&self, planes: Outcode, vertices: [&[u32]; 3]) -> impl Iterator<Item = [f64; 3]> {
        let numbers = (0..FIRST_CULL_DISTANCE).filter(move |plane| planes >> plane & 1 != 0);
        numbers.map(move |plane| vertices.map(|vertex| self.distance(plane, vertex)))
    }

    /// Clips a triangle to `planes`, by Sutherland and Hodgman's algorithm.
    pub fn clip_triangle(&self, planes: Outcode, vertices: [&[u32]; 3]) -> Polygon {
        let mut polygon = Polygon::from_slice(&VERTICES);
        for distances in self.distances(planes, vertices) {
            let mut kept = Polygon::new();
            for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
                let [start, end] = [from, to].map(|at| mix(at, distances));
                let starts_inside = start >= 0.0;
                kept.extend(starts_inside.then_some(from));
                // A corner that lies on the plane needs no separate intersection.
                if starts_inside != (end >= 0.0) && start != 0.0 && end != 0.0 {
                    // Always interpolate from the inside, so that triangles round a shared edge in the same way.
                    kept.push(if starts_inside {
                        intersection(from, to, distances)
                    } else {
                        intersection(to, from, distances)
                    });
                }
            }
            polygon = kept;
        }
        polygon
    }

    /// Clips the line between two points of a primitive to `planes`.
    pub fn clip_line(
        &self,
        planes: Outcode,
        vertices: [&[u32]; 3],
        ends: [Barycentrics; 2],
    ) -> Option<[Barycentrics; 2]> {
        self.distances(planes, vertices).try_fold(ends, |[from, to], distances| {
            match [from, to].map(|at| mix(at, distances) >= 0.0) {
                [true, true] => Some([from, to]),
                [true, false] => Some([from, intersection(from, to, distances)]),
                [false, true] => Some([intersection(to, from, distances), to]),
                [false, false] => None,
            }
        })
    }

    /// Whether a point of a primitive lies inside all of `planes`.
    pub fn contains(&self, planes: Outcode, vertices: [&[u32]; 3], point: Barycentrics) -> bool {
        self.distances(planes, vertices).all(|distances| mix(point, distances) >= 0.0)
    }

    /// Projects a point of a primitive that is inside the guard band. `None` if it is at the eye, where w is zero.
    pub fn corner_at(&self, point: Barycentrics, vertices: [&[u32]; 3]) -> Option<Corner> {
        if let Some(vertex) = point.iter().position(|&weight| weight == 1.0) {
            // An original vertex must land exactly where it does in an unclipped neighbour.
            let projected = self.project(vertices[vertex]);
            if projected.outside & GUARD_PLANES == 0 {
                return Some(projected.corner);
            }
        }
        let [x, y, z, w] = [0, 1, 2, 3].map(|word| interpolate(point, vertices, word));
        let [left, top, depth] = [(x, 0), (y, 1), (z, 2)]
            .map(|(at, axis)| at / w * f64::from(self.scale[axis]) + f64::from(self.centre[axis]));
        let position = [left, top].map(|at| snap(at.clamp(GUARD_BAND[0].into(), GUARD_BAND[1].into())));
        (w > 0.0 && !(left + top).is_nan()).then_some(Corner {
            position,
            depth: depth as f32,
            inverse_w: (1.0 / w) as f32,
        })
    }
}

/// Interpolates one word of the vertices, as a float.
pub(crate) fn interpolate(point: Barycentrics, vertices: [&[u32]; 3], word: usize) -> f64 {
    mix(point, vertices.map(|vertex| float(vertex, word).into()))
}

fn mix(weights: Barycentrics, values: [f64; 3]) -> f64 {
    weights[0] * values[0] + weights[1] * values[1] + weights[2] * values[2]
}

/// Where the segment from `inside` to `outside` crosses a plane, given the vertices' distances from that plane.
fn intersection(inside: Barycentrics, outside: Barycentrics, distances: [f64; 3]) -> Barycentrics {
    let (near, far) = (mix(inside, distances), mix(outside, distances));
    std::array::from_fn(|at| (near * outside[at] - far * inside[at]) / (near - far))
}
