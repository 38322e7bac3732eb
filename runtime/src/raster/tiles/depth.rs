//! The rasteriser's own depth test, which gives the same bits as a fragment kernel's, and hierarchical depth.

use super::cells::{self, PIXELS};
use super::coverage::LANE_POSITIONS;
use super::spans::{self, Spans};
use super::tile::Tile;
use super::transfer::CellWords;
use crate::simd::{MinMaxOr, vectorized_wide};
use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*, u32x16};
use tachylite::graphics::{Gradient, PrimitivePlanes, TileLayout};
use tachylite::image::{CompareOp, Format};

/// Adding this to a number below 2²² leaves the nearest integer in the low bits of the sum.
const ROUNDER: f32 = (3 << 22) as f32;
const SIGN: u32 = 1 << 31;

/// All that a primitive's depths in a tile are computed from.
#[derive(Clone, Copy)]
pub(super) struct DepthPlane<'a> {
    pub planes: &'a PrimitivePlanes,
    /// The minimum and the maximum that depths are clamped to.
    pub range: &'a [f32; 2],
}

impl DepthPlane<'_> {
    #[inline(always)]
    fn gradient(&self) -> Gradient {
        let [at_origin, along_x, along_y] = &self.planes.gradients;
        [at_origin[0], along_x[0], along_y[0]]
    }

    /// The distances along x and y from its origin to the centres of a cell's pixels.
    #[inline(always)]
    pub fn distances<S: Simd>(&self, simd: S, cell: u8) -> [f32x16<S>; 2] {
        let mut distances = [f32x16::splat(simd, 0.0); 2];
        for (axis, distances) in distances.iter_mut().enumerate() {
            let in_cell: f32x16<S> = i32x16::load_array(simd, LANE_POSITIONS[axis]).to_float();
            *distances = in_cell + (cells::POSITIONS[usize::from(cell)][axis] - self.planes.origin[axis]);
        }
        distances
    }
}

/// A depth test. Depths are compared as floats in every format: an integer's bits are a float in the same order.
#[derive(Clone, Copy)]
pub(super) struct DepthTest {
    pub compare: CompareOp,
    pub format: Format,
    pub writes: bool,
}

impl DepthTest {
    /// The bits of a word that hold a depth.
    #[inline(always)]
    fn mask(&self) -> u32 {
        if self.format == Format::D32_SFLOAT { u32::MAX } else { (1 << 24) - 1 }
    }

    /// A primitive's depths at some distances from its planes' origin, as the attachment would hold them.
    #[inline(always)]
    fn depths<S: Simd>(&self, simd: S, plane: &DepthPlane, [x, y]: [f32x16<S>; 2]) -> u32x16<S> {
        let ([at_origin, along_x, along_y], [min, max]) = (plane.gradient(), *plane.range);
        let depths = x.mul_add_precise(along_x, y.mul_add_precise(along_y, at_origin)) + plane.planes.depth_bias;
        let depths = depths.max_or(f32x16::splat(simd, min)).min_or(f32x16::splat(simd, max));
        if self.format == Format::D32_SFLOAT {
            return depths.bitcast();
        }
        let depths = depths.max_or(f32x16::splat(simd, 0.0)).min_or(f32x16::splat(simd, 1.0));
        if self.format == Format::D16_UNORM {
            return depths.mul_add_precise(f32::from(u16::MAX), ROUNDER).bitcast::<u32x16<S>>() & u32::from(u16::MAX);
        }
        let scale = self.mask() as f32;
        let rough = (depths * scale).round_ties_even();
        (rough + depths.mul_add_precise(scale, -rough).round_ties_even()).to_int::<i32x16<S>>().bitcast()
    }

    /// Tests one sample of a cell, at `distances` from the plane's origin. A pixel's lane of `outside` is negative if
    /// the sample is not covered, and in the result also if it fails.
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        plane: &DepthPlane,
        distances: [f32x16<S>; 2],
        outside: i32x16<S>,
        stored: &mut CellWords,
    ) -> i32x16<S> {
        let (new_words, old_words) = (self.depths(simd, plane, distances), u32x16::load_array_ref(simd, stored));
        let (new, old): (f32x16<S>, f32x16<S>) = (new_words.bitcast(), (old_words & self.mask()).bitcast());
        let passes = match self.compare {
            CompareOp::Never => mask32x16::splat(simd, false),
            CompareOp::Less => new.simd_lt(old),
            CompareOp::Equal => new.simd_eq(old),
            CompareOp::LessOrEqual => new.simd_le(old),
            CompareOp::Greater => new.simd_gt(old),
            CompareOp::NotEqual => !new.simd_eq(old),
            CompareOp::GreaterOrEqual => new.simd_ge(old),
            CompareOp::Always => mask32x16::splat(simd, true),
        };
        let fails = outside | !passes.to_vector();
        if self.writes {
            fails.simd_lt(0).select(old_words, new_words).store_array(stored);
        }
        fails
    }

    /// For a test that fails all depths beyond the stored one: the sign bit that makes farther depths greater.
    fn direction(&self) -> Option<u32> {
        match self.compare {
            CompareOp::Less | CompareOp::LessOrEqual | CompareOp::Equal => Some(0),
            CompareOp::Greater | CompareOp::GreaterOrEqual => Some(SIGN),
            CompareOp::Never | CompareOp::NotEqual | CompareOp::Always => None,
        }
    }
}

/// Hierarchical depth: the farthest depth in each span of a tile. It is brought up to date only when it is asked.
pub(super) struct FarthestDepths {
    /// Each has `direction` added to its sign.
    depths: [f32; Spans::BITS as usize],
    direction: u32,
}

impl Default for FarthestDepths {
    fn default() -> Self {
        Self { depths: [0.0; Spans::BITS as usize], direction: 0 }
    }
}

impl FarthestDepths {
    /// Those of `candidates` in which every sample of a primitive would fail `test`.
    #[inline(never)]
    pub fn hidden_spans(&mut self, tile: &mut Tile, test: &DepthTest, plane: &DepthPlane, candidates: Spans) -> Spans {
        vectorized_wide!(tile.level, simd => self.find_hidden(simd, tile, test, plane, candidates))
    }

    #[inline(always)]
    fn find_hidden<S: Simd>(
        &mut self,
        simd: S,
        tile: &mut Tile,
        test: &DepthTest,
        plane: &DepthPlane,
        candidates: Spans,
    ) -> Spans {
        let Some(direction) = test.direction() else { return 0 };
        if direction != std::mem::replace(&mut self.direction, direction) {
            tile.new_depths = Spans::MAX;
        }
        let candidates = candidates & tile.loaded(TileLayout::DEPTH);
        for span in spans::each(candidates & tile.new_depths) {
            let mut farthest = f32x16::splat(simd, f32::NEG_INFINITY);
            for sample in 0..tile.target.samples {
                for cell in &tile.sheets(TileLayout::DEPTH, sample)[span * spans::CELLS..][..spans::CELLS] {
                    // Nothing passes where a NaN is stored, so it is left out.
                    let depths = u32x16::load_array_ref(simd, cell) & test.mask() ^ direction;
                    farthest = depths.bitcast::<f32x16<S>>().max_or(farthest);
                }
            }
            self.depths[span] = farthest.reduce_max();
        }
        tile.new_depths &= !candidates;

        // Each step from a position to its depth keeps the order, rounding too, so a corner of the span is nearest.
        let mut corners = [f32x16::splat(simd, 0.0); 2];
        for (axis, corners) in corners.iter_mut().enumerate() {
            let recedes = plane.gradient()[1 + axis].to_bits() & SIGN == direction;
            let nearest = if recedes { -0.5 } else { spans::EXTENT[axis] as f32 - 0.5 };
            *corners = f32x16::from_fn(simd, |span| cells::POSITIONS[span * spans::CELLS][axis])
                + (nearest - plane.planes.origin[axis]);
        }
        // Unless it is infinite: then zero times it is a NaN, which is clamped to the minimum.
        if !(plane.gradient().iter().sum::<f32>() + plane.planes.depth_bias).is_finite() {
            return 0;
        }
        let mut hidden = 0;
        for (first, farthest) in (0..).step_by(PIXELS).zip(self.depths.as_chunks().0) {
            if (candidates >> first) as u16 != 0 {
                let down = cells::POSITIONS[first * spans::CELLS][1];
                let nearest = test.depths(simd, plane, [corners[0], corners[1] + down]) ^ direction;
                hidden |= nearest.bitcast::<f32x16<S>>().simd_gt(f32x16::load_array_ref(simd, farthest)).to_bitmask()
                    << first;
            }
        }
        hidden & candidates
    }
}
