//! From clip coordinates to the screen.
//!
//! A triangle is cut only where it leaves a guard band far outside any framebuffer, and the scissor does the rest. A
//! cut makes no vertex, only a corner that knows its weights in the original.

use super::pipeline::VertexWords;
use super::setup::{Corner, PIXEL};
use super::{MAX_PIXELS, SUBPIXEL_BITS, State, Viewport};
use fearless_simd::{f32x4, i32x4, prelude::*};
use smallvec::SmallVec;

/// The least and greatest window coordinate. No edge is then long enough to overflow the arithmetic within a tile.
const GUARD_BAND: [f32; 2] = [-(MAX_PIXELS as f32) / 2.0 + 512.0, 1.5 * MAX_PIXELS as f32 - 512.0];

/// A set of planes that a vertex lies outside.
pub(super) type Planes = u32;
/// Left, right, top and bottom of the view volume.
pub(super) const SIDES: Planes = 0xf;
const NEAR: Planes = 1 << 4;
const FAR: Planes = 1 << 5;
const FIRST_GUARD: u32 = 6;
pub(super) const GUARDS: Planes = 0xf << FIRST_GUARD;
const FIRST_CLIP_DISTANCE: u32 = 10;
const FIRST_CULL_DISTANCE: u32 = 18;
/// The planes that cut triangles.
pub(super) const CUTTING: Planes = NEAR | FAR | GUARDS | 0xff << FIRST_CLIP_DISTANCE;
/// Not a plane: the position is not finite.
pub(super) const NOWHERE: Planes = 1 << 31;

/// A place in a primitive: the weight of each vertex.
pub(super) type Weights = [f64; 3];
pub(super) type Polygon = SmallVec<[Weights; 8]>;
/// The places of the vertices themselves.
pub(super) const VERTICES: [Weights; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A vertex on the screen. The corner means nothing if it is outside a guard plane.
#[derive(Clone, Copy, Default)]
pub(super) struct Projected {
    pub corner: Corner,
    pub outside: Planes,
}

#[derive(Clone, Copy)]
pub(super) struct Volume<'a> {
    words: &'a VertexWords,
    centre: [f32; 3],
    scale: [f32; 3],
    depth_planes: Planes,
}

fn float(vertex: &[u32], word: usize) -> f32 {
    f32::from_bits(vertex[word])
}

/// The nearest multiple of the subpixel step, for a coordinate within the guard band.
fn snap(coordinate: f64) -> i32 {
    // Adding this leaves the rounded number in the low bits.
    const ROUNDER: f64 = (3u64 << (51 - SUBPIXEL_BITS)) as f64;
    (coordinate + ROUNDER).to_bits() as i32
}

impl<'a> Volume<'a> {
    pub fn new(words: &'a VertexWords, state: &State, viewport: &Viewport) -> Self {
        let [width, height] = viewport.extent.map(|extent| extent / 2.0);
        Self {
            words,
            centre: [viewport.origin[0] + width, viewport.origin[1] + height, viewport.depth[0]],
            scale: [width, height, viewport.depth[1] - viewport.depth[0]],
            depth_planes: if state.depth_clip { NEAR | FAR } else { 0 },
        }
    }

    /// Projects vertices that lie so many `words` apart. Most are well inside everything, which one comparison shows.
    #[inline(always)]
    pub fn project_all<S: Simd>(&self, simd: S, vertices: &[u32], words: usize, projected: &mut [Projected]) {
        let vector = |numbers| f32x4::load_array(simd, numbers);
        let ([left, top, near], [width, height, depth], [least, greatest]) = (self.centre, self.scale, GUARD_BAND);
        let (centre, scale) = (vector([left, top, near, -0.0]), vector([width, height, depth, 1.0]));
        let (low, high) =
            (vector([least, least, f32::MIN, f32::MIN_POSITIVE]), vector([greatest, greatest, f32::MAX, f32::MAX]));
        let is_position = vector([1.0, 1.0, 0.0, 0.0]).simd_gt(0.0);
        let is_depth = vector([0.0, 0.0, 1.0, 0.0]).simd_gt(0.0);
        let has_distances = !self.words.clip_distances.is_empty() || !self.words.cull_distances.is_empty();
        for (vertex, projected) in vertices.chunks_exact(words).zip(projected) {
            let place = f32x4::from_slice(simd, bytemuck::cast_slice(&vertex[..4]));
            let (w, one) = (f32x4::splat(simd, float(vertex, 3)), f32x4::splat(simd, 1.0));
            let on_screen = is_depth.select(place, one) / w * is_position.select(place, one) * scale + centre;
            let is_in_volume = place.simd_le(w) & place.simd_ge(w * vector([-1.0, -1.0, 0.0, 0.0]));
            if has_distances || !(is_in_volume & on_screen.simd_ge(low) & on_screen.simd_le(high)).all_true() {
                *projected = self.project(vertex);
                continue;
            }
            let snapped: i32x4<S> = (on_screen * PIXEL as f32).round_ties_even().to_int();
            let corner = is_position.select(snapped, on_screen.bitcast()).to_array();
            *projected = Projected { corner: bytemuck::cast(corner), outside: 0 };
        }
    }

    #[inline(never)]
    pub fn project(&self, vertex: &[u32]) -> Projected {
        let [x, y, z, w] = [0, 1, 2, 3].map(|word| float(vertex, word));
        let inverse_w = 1.0 / w;
        let [left, top] = [(x, 0), (y, 1)].map(|(at, axis)| at * inverse_w * self.scale[axis] + self.centre[axis]);
        let is_guarded = |at: f32| (GUARD_BAND[0]..=GUARD_BAND[1]).contains(&at);
        let beyond = [x < -w, x > w, y < -w, y > w, z < 0.0, z > w];
        let mut outside = (0..).zip(beyond).fold(0, |planes, (plane, is)| planes | u32::from(is) << plane)
            & (SIDES | self.depth_planes);
        if !((w > 0.0) & (w < f32::INFINITY) & is_guarded(left) & is_guarded(top) & z.is_finite()) {
            // Which guard planes it is outside is left to the cutting, so they must not count towards dropping it.
            outside |= if [x, y, z, w].iter().all(|at| at.is_finite()) { GUARDS } else { NOWHERE };
        }
        for (first, words) in
            [(FIRST_CLIP_DISTANCE, &self.words.clip_distances), (FIRST_CULL_DISTANCE, &self.words.cull_distances)]
        {
            outside |= (first..)
                .zip(words.clone())
                .fold(0, |planes, (plane, word)| planes | u32::from(float(vertex, word) < 0.0) << plane);
        }
        let depth = z / w * self.scale[2] + self.centre[2];
        Projected { corner: Corner { position: [left, top].map(|at| snap(at.into())), depth, inverse_w }, outside }
    }

    /// Whether nothing is left of a primitive whose vertices are outside these planes.
    #[inline]
    pub fn drops([a, b, c]: [Planes; 3]) -> bool {
        a & b & c & !GUARDS != 0 || (a | b | c) & NOWHERE != 0
    }

    fn distance(&self, plane: u32, vertex: &[u32]) -> f64 {
        let at = |word: u32| f64::from(float(vertex, word as usize));
        let (w, side) = (at(3), if plane & 1 == 0 { 1.0 } else { -1.0 });
        match plane {
            0..4 => w + side * at(plane / 2),
            4 => at(2),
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
    fn distances(&self, planes: Planes, vertices: [&[u32]; 3]) -> impl Iterator<Item = [f64; 3]> {
        let cutting = (0..FIRST_CULL_DISTANCE).filter(move |plane| planes >> plane & 1 != 0);
        cutting.map(move |plane| vertices.map(|vertex| self.distance(plane, vertex)))
    }

    /// What lies inside `planes` of a triangle, after Sutherland and Hodgman.
    pub fn cut_triangle(&self, planes: Planes, vertices: [&[u32]; 3]) -> Polygon {
        let mut polygon = Polygon::from_slice(&VERTICES);
        for distances in self.distances(planes, vertices) {
            let mut kept = Polygon::new();
            for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
                let [start, end] = [from, to].map(|at| mix(at, distances));
                let starts_inside = start >= 0.0;
                kept.extend(starts_inside.then_some(from));
                // A corner that lies on the plane is its own crossing.
                if starts_inside != (end >= 0.0) && start != 0.0 && end != 0.0 {
                    // Always from the inside, so that triangles agree on the edges that they share.
                    kept.push(if starts_inside {
                        crossing(from, to, distances)
                    } else {
                        crossing(to, from, distances)
                    });
                }
            }
            polygon = kept;
        }
        polygon
    }

    /// The ends of what lies inside `planes` of the line between two places.
    pub fn cut_line(&self, planes: Planes, vertices: [&[u32]; 3], ends: [Weights; 2]) -> Option<[Weights; 2]> {
        self.distances(planes, vertices).try_fold(ends, |[from, to], distances| {
            match [from, to].map(|at| mix(at, distances) >= 0.0) {
                [true, true] => Some([from, to]),
                [true, false] => Some([from, crossing(from, to, distances)]),
                [false, true] => Some([crossing(to, from, distances), to]),
                [false, false] => None,
            }
        })
    }

    /// Whether a place lies inside all of `planes`.
    pub fn contains(&self, planes: Planes, vertices: [&[u32]; 3], place: Weights) -> bool {
        self.distances(planes, vertices).all(|distances| mix(place, distances) >= 0.0)
    }

    /// The corner at a place that is inside the guard planes, unless that is the eye itself.
    pub fn corner_at(&self, place: Weights, vertices: [&[u32]; 3]) -> Option<Corner> {
        if let Some(vertex) = place.iter().position(|&weight| weight == 1.0) {
            // A neighbour that is not cut must meet this one exactly.
            let projected = self.project(vertices[vertex]);
            if projected.outside & GUARDS == 0 {
                return Some(projected.corner);
            }
        }
        let [x, y, z, w] = [0, 1, 2, 3].map(|word| interpolate(place, vertices, word));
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

/// The value of one of the vertices' words at a place.
pub(super) fn interpolate(place: Weights, vertices: [&[u32]; 3], word: usize) -> f64 {
    mix(place, vertices.map(|vertex| float(vertex, word).into()))
}

fn mix(weights: Weights, values: [f64; 3]) -> f64 {
    weights[0] * values[0] + weights[1] * values[1] + weights[2] * values[2]
}

fn crossing(inside: Weights, outside: Weights, distances: [f64; 3]) -> Weights {
    let (near, far) = (mix(inside, distances), mix(outside, distances));
    std::array::from_fn(|at| (near * outside[at] - far * inside[at]) / (near - far))
}
