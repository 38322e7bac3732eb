//! Culls filled triangles a batch at a time, with a triangle in each lane. It drops those that are outside the view
//! volume, face the wrong way or cover no sample.

use super::clip::{CLIP_PLANES, GUARD_PLANES, NOT_FINITE, ProjectedVertices};
use super::setup::{Outline, PIXEL, Position};
use crate::raster::{DrawState, Rect, SUBPIXEL_BITS};
use fearless_simd::{i32x16, mask32x16, prelude::*, u32x16};

/// The triangles of a batch.
pub(super) const BATCH: usize = u64::BITS as usize;
const LANES: usize = 16;
/// The area of a triangle that is less than this wide and high fits in 32 bits.
const MAX_EXTENT: i32 = 1 << 15;

/// A batch's triangles as a structure of arrays.
pub(super) struct CullScratch {
    /// For each of the three vertices.
    positions: [[Position; BATCH]; 3],
    outcodes: [[u32; BATCH]; 3],
    /// The left, top, right and bottom of the pixels that each triangle may cover.
    bounds: [[i32; BATCH]; 4],
}

impl Default for CullScratch {
    fn default() -> Self {
        Self { positions: [[[0; 2]; BATCH]; 3], outcodes: [[0; BATCH]; 3], bounds: [[0; BATCH]; 4] }
    }
}

impl CullScratch {
    /// The pixels that a triangle of the last batch may cover, if it was kept and is not undecided.
    #[inline(always)]
    pub fn bounds(&self, triangle: usize) -> Rect {
        let [left, top, right, bottom] = &self.bounds;
        Rect { min: [left[triangle], top[triangle]], max: [right[triangle], bottom[triangle]] }
    }
}

/// Sets of a batch's triangles, with a bit for each.
#[derive(Default)]
pub(super) struct Verdict {
    /// Those that may cover a sample.
    pub kept: u64,
    /// Those that need clipping or are too large to be judged here. They are kept, unless they are `outside`.
    pub undecided: u64,
    /// Those that are wholly clipped away.
    pub outside: u64,
    pub clockwise: u64,
}

pub(super) struct Culler {
    /// Whether counterclockwise triangles are kept, and whether clockwise ones are.
    keeps: [bool; 2],
    samples: u32,
    allowed: Rect,
}

impl Culler {
    #[inline(always)]
    pub fn new(state: &DrawState, allowed: Rect) -> Self {
        let [front, back] = state.culls;
        let keeps = if state.front_is_clockwise { [!back, !front] } else { [!front, !back] };
        Self { keeps, samples: state.output.samples, allowed }
    }

    /// Judges up to [`BATCH`] triangles, and at least one.
    #[inline(always)]
    pub fn cull<S: Simd>(
        &self,
        simd: S,
        triangles: &[[u32; 3]],
        vertices: &ProjectedVertices,
        scratch: &mut CullScratch,
    ) -> Verdict {
        let (triangles, corners, outside) =
            (&triangles[..triangles.len().min(BATCH)], &vertices.corners[..], &vertices.outside[..]);
        for (at, triangle) in triangles.iter().enumerate() {
            for (positions, &vertex) in scratch.positions.iter_mut().zip(triangle) {
                positions[at] = corners[vertex as usize].position;
            }
        }
        if vertices.has_outside {
            for (at, triangle) in triangles.iter().enumerate() {
                for (outcodes, &vertex) in scratch.outcodes.iter_mut().zip(triangle) {
                    outcodes[at] = outside[vertex as usize];
                }
            }
        }
        let mut verdict = Verdict::default();
        for first in (0..triangles.len()).step_by(LANES) {
            let mut corners = [(i32x16::splat(simd, 0), i32x16::splat(simd, 0)); 3];
            for (corner, positions) in corners.iter_mut().zip(&scratch.positions) {
                let (low, high) = positions[first..][..LANES].as_flattened().split_at(LANES);
                *corner = i32x16::from_slice(simd, low).deinterleave(i32x16::from_slice(simd, high));
            }
            let (bounds, [kept, is_large, clockwise]) = self.cull_lanes(simd, corners);
            for (side, all) in bounds.iter().zip(&mut scratch.bounds) {
                side.store_slice(&mut all[first..][..LANES]);
            }
            verdict.kept |= kept.to_bitmask() << first;
            verdict.undecided |= is_large.to_bitmask() << first;
            verdict.clockwise |= clockwise.to_bitmask() << first;
            if vertices.has_outside {
                let (mut any, mut all) = (u32x16::splat(simd, 0), u32x16::splat(simd, u32::MAX));
                for outcodes in &scratch.outcodes {
                    let outcodes = u32x16::from_slice(simd, &outcodes[first..][..LANES]);
                    (any, all) = (any | outcodes, all & outcodes);
                }
                verdict.undecided |= (any & CLIP_PLANES).simd_ne(0).to_bitmask() << first;
                verdict.outside |= (all & !GUARD_PLANES | any & NOT_FINITE).simd_ne(0).to_bitmask() << first;
            }
        }
        let present = u64::MAX >> (BATCH - triangles.len());
        verdict.outside &= present;
        verdict.kept = (verdict.kept | verdict.undecided) & present & !verdict.outside;
        verdict
    }

    /// Gives the triangles' bounds, and which are to be kept, are too large to judge, and run clockwise.
    #[inline(always)]
    fn cull_lanes<S: Simd>(
        &self,
        simd: S,
        corners @ [(ax, ay), (bx, by), (cx, cy)]: [(i32x16<S>, i32x16<S>); 3],
    ) -> ([i32x16<S>; 4], [mask32x16<S>; 3]) {
        let (min_x, min_y, max_x, max_y) =
            (ax.min(bx).min(cx), ay.min(by).min(cy), ax.max(bx).max(cx), ay.max(by).max(cy));
        let is_large = (max_x - min_x).max(max_y - min_y).simd_ge(MAX_EXTENT);
        let area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay);
        let clockwise = area.simd_gt(0);

        let ([below, above], Rect { min, max }) = (Outline::margins(self.samples), self.allowed);
        let (left, top) =
            (((min_x + below) >> SUBPIXEL_BITS).max(min[0]), ((min_y + below) >> SUBPIXEL_BITS).max(min[1]));
        let right = ((max_x + above) >> SUBPIXEL_BITS).min(max[0]);
        let bottom = ((max_y + above) >> SUBPIXEL_BITS).min(max[1]);
        let (width, height) = (right - left, bottom - top);
        let faces =
            area.simd_lt(0) & mask32x16::splat(simd, self.keeps[0]) | clockwise & mask32x16::splat(simd, self.keeps[1]);
        let mut kept = faces & width.min(height).simd_gt(0);

        // Many triangles of a fine mesh fall between the pixels' centres. Those with at most 2×2 to miss are tested.
        let is_tiny = kept & width.max(height).simd_le(2);
        if self.samples == 1 && is_tiny.any_true() {
            let (x, y, flip) = ((left << SUBPIXEL_BITS) + PIXEL / 2, (top << SUBPIXEL_BITS) + PIXEL / 2, area >> 31);
            let mut outside = [i32x16::splat(simd, 0); 4];
            for side in 0..3 {
                let ((from_x, from_y), (to_x, to_y)) = (corners[side], corners[(side + 1) % 3]);
                let (along_x, along_y) = (((from_y - to_y) ^ flip) - flip, ((to_x - from_x) ^ flip) - flip);
                let value = along_x * (x - from_x) + along_y * (y - from_y);
                let (to_right, down) = (along_x << SUBPIXEL_BITS, along_y << SUBPIXEL_BITS);
                outside[0] |= value;
                outside[1] |= value + to_right;
                outside[2] |= value + down;
                outside[3] |= value + to_right + down;
            }
            kept &= !(is_tiny & (outside[0] & outside[1] & outside[2] & outside[3]).simd_lt(0));
        }
        ([left, top, right, bottom], [kept, is_large, clockwise])
    }
}
