//! Finds the samples of a tile that a primitive covers, by evaluating fixed-point edge functions (Pineda's algorithm).
//!
//! It takes two steps, each a test of sixteen lanes. The first finds the cells of a *block* of 4×4 that the primitive
//! may touch, and the second the pixels of such a cell. A small primitive is one block, wherever it lies, and takes no
//! branch.

use super::cells::{self, PIXELS};
use crate::raster::binning::setup::PIXEL;
use crate::raster::{Rect, SUBPIXEL_BITS};
use crate::simd::sign_bits;
use fearless_simd::{i32x4, i32x16, i64x2, prelude::*};
use tachylite::graphics::TileLayout;

/// The width and the height of a block, in pixels.
pub(super) const BLOCK: i32 = cells::EXTENT * cells::EXTENT;
/// Near a polygon that is less than this wide and high, its edge functions fit in 32 bits before they are scaled down.
const MAX_32_BIT_EXTENT: i32 = 96 * PIXEL;
/// An edge function changes by less than this across a tile, so clamping to it changes no sign in the tile.
const MAX_VALUE: i64 = 1 << 30;
/// Sample positions are in steps of 2⁻⁴ pixels.
const SAMPLE_BITS: u32 = 4;

/// The column, and then the row, of each pixel in a cell and of each cell in a block.
pub(super) const LANE_POSITIONS: [[i32; PIXELS]; 2] = {
    let (mut positions, mut lane) = ([[0; PIXELS]; 2], 0);
    while lane < PIXELS {
        let [x, y] = TileLayout::pixel_at(lane as u32);
        (positions[0][lane], positions[1][lane], lane) = (x as i32, y as i32, lane + 1);
    }
    positions
};

/// The distance in a sheet from a block's first cell to each of its cells.
const CELL_DISTANCES: [u8; PIXELS] = {
    let (mut distances, mut lane) = ([0; PIXELS], 0);
    while lane < PIXELS {
        distances[lane] = (LANE_POSITIONS[0][lane] + cells::COLUMNS as i32 * LANE_POSITIONS[1][lane]) as u8;
        lane += 1;
    }
    distances
};

/// The lanes whose position on an axis is below `limit`. Lanes go by 2×2 quads, so a row is not four adjacent bits.
#[inline(always)]
fn lanes_before(axis: usize, limit: i32) -> u16 {
    const LANES: [[u16; 5]; 2] = [[0, 0x0505, 0x0f0f, 0x5f5f, 0xffff], [0, 0x0033, 0x00ff, 0x33ff, 0xffff]];
    LANES[axis][limit.clamp(0, cells::EXTENT) as usize]
}

/// A convex polygon whose corners run clockwise.
#[derive(Clone, Copy)]
pub(super) struct Polygon<S: Simd> {
    /// Each starts with x and y, in fixed point and relative to the tile. A triangle repeats its first corner.
    pub corners: [i32x4<S>; 4],
    /// Whether a pixel's centre stands for all of its samples.
    pub covers_whole_pixels: bool,
}

impl<S: Simd> Polygon<S> {
    /// Its left, top, right and bottom.
    #[inline(always)]
    pub fn bounding_box(&self) -> i32x4<S> {
        let [a, b, c, d] = self.corners;
        let (low, high): (i64x2<S>, i64x2<S>) = (a.min(b).min(c.min(d)).bitcast(), a.max(b).max(c.max(d)).bitcast());
        low.zip_low(high).bitcast()
    }
}

/// The edge functions of a polygon, with an edge in each lane. A sample is inside where none is negative.
pub(super) struct Edges<S: Simd, const SAMPLES: usize> {
    /// The pixel at which `values` were evaluated.
    first: [i32; 2],
    values: i32x4<S>,
    /// From one pixel to the next.
    step_x: i32x4<S>,
    step_y: i32x4<S>,
    /// From a pixel's value to that of each sample, and the least and the greatest of those.
    sample_offsets: [i32x4<S>; SAMPLES],
    sample_offset_range: [i32x4<S>; 2],
    samples: usize,
}

impl<S: Simd, const SAMPLES: usize> Edges<S, SAMPLES> {
    /// `first` is a pixel of the tile, at most two cells from the polygon's bounding box.
    #[inline(always)]
    pub fn new(simd: S, polygon: &Polygon<S>, first: [i32; 2], samples: &[[u8; 2]]) -> Self {
        let [a, b, c, d] = polygon.corners;
        let (ab, cd): (i64x2<S>, i64x2<S>) = (a.zip_low(b).bitcast(), c.zip_low(d).bitcast());
        let (x, y): (i32x4<S>, i32x4<S>) = (ab.zip_low(cd).bitcast(), ab.zip_high(cd).bitcast());
        let (step_x, step_y) = (y - y.rotate_elements_left::<1>(), x.rotate_elements_left::<1>() - x);
        // The top-left fill rule: a sample exactly on an edge is covered only if that is a left or a top edge. Any
        // other gets minus one here.
        let bias = (step_x + ((step_y - 1) >> 31)) >> 31;
        let at_centre = SAMPLES == 1 || polygon.covers_whole_pixels;
        let offset = if at_centre { PIXEL / 2 } else { 0 };
        let (to_x, to_y) = (-x + (first[0] * PIXEL + offset), -y + (first[1] * PIXEL + offset));

        // The low bits are right even if the rest overflows.
        let unscaled = step_x * to_x + step_y * to_y + bias;
        let mut values = unscaled >> SUBPIXEL_BITS;
        let [left, top, right, bottom] = polygon.bounding_box().to_array();
        if (right - left).max(bottom - top) >= MAX_32_BIT_EXTENT {
            for edge in 0..4 {
                let along =
                    i64::from(step_x[edge]) * i64::from(to_x[edge]) + i64::from(step_y[edge]) * i64::from(to_y[edge]);
                values[edge] = ((along + i64::from(bias[edge])) >> SUBPIXEL_BITS).clamp(-MAX_VALUE, MAX_VALUE) as i32;
            }
        }

        let zero = i32x4::splat(simd, 0);
        let (mut sample_offsets, mut sample_offset_range) = ([zero; SAMPLES], [zero; 2]);
        if !at_centre {
            let fraction = unscaled >> (SUBPIXEL_BITS - SAMPLE_BITS) & ((1 << SAMPLE_BITS) - 1);
            let [mut least, mut greatest] = [i32x4::splat(simd, i32::MAX), i32x4::splat(simd, i32::MIN)];
            for (step, &[x, y]) in sample_offsets.iter_mut().zip(samples) {
                *step = (fraction + step_x * i32::from(x) + step_y * i32::from(y)) >> SAMPLE_BITS;
                (least, greatest) = (least.min(*step), greatest.max(*step));
            }
            sample_offset_range = [least, greatest];
        }
        Self { first, values, step_x, step_y, sample_offsets, sample_offset_range, samples: samples.len() }
    }

    #[inline(always)]
    fn set_sample_steps(&self, all: &mut [[i32; 4]; SAMPLES]) {
        for (steps, own) in self.sample_offsets.iter().zip(all).take(self.samples) {
            steps.store_array(own);
        }
    }

    #[inline(always)]
    fn values_at(&self, [x, y]: [i32; 2]) -> i32x4<S> {
        self.values + self.step_x * (x - self.first[0]) + self.step_y * (y - self.first[1])
    }

    /// The offsets from a rectangle's first pixel to each edge's trivial-accept and trivial-reject values.
    #[inline(always)]
    fn corner_offsets(&self, [width, height]: [i32; 2]) -> [i32x4<S>; 2] {
        let (across, down) = (self.step_x * (width - 1), self.step_y * (height - 1));
        let [least, greatest] = self.sample_offset_range;
        [least + across.min(0) + down.min(0), greatest + across.max(0) + down.max(0)]
    }

    /// Whether the first `count` edges trivially reject `rect`, and whether they trivially accept it.
    #[inline(always)]
    pub fn classify(&self, count: usize, Rect { min, max }: Rect) -> (bool, bool) {
        let (values, [least, greatest]) =
            (self.values_at(min), self.corner_offsets([max[0] - min[0], max[1] - min[1]]));
        let edges = (1 << count) - 1;
        (
            (values + greatest).simd_lt(0).to_bitmask() & edges != 0,
            (values + least).simd_lt(0).to_bitmask() & edges == 0,
        )
    }
}

/// A polygon's edges, set up for testing the cells of one block.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Block<const SAMPLES: usize> {
    /// For each edge: its value at the first pixel of each cell, and the steps from there to the cell's pixels.
    edges: [[[i32; PIXELS]; 2]; 4],
    /// For each sample, each edge's step from a pixel's value.
    sample_offsets: [[i32; 4]; SAMPLES],
    first_cell: u8,
}

impl<const SAMPLES: usize> Block<SAMPLES> {
    pub const EMPTY: Self = Self { edges: [[[0; PIXELS]; 2]; 4], sample_offsets: [[0; 4]; SAMPLES], first_cell: 0 };

    /// Starts the block at the pixel `first`, which is the corner of a cell, and ends it before the pixel `end`. Gives
    /// a bit for each of its cells.
    #[inline(always)]
    pub fn place(&mut self, first: [i32; 2], end: [i32; 2]) -> u16 {
        self.first_cell = (first[1] as usize * (cells::COLUMNS / cells::EXTENT as usize)
            + first[0] as usize / cells::EXTENT as usize) as u8;
        let cells =
            |axis: usize| lanes_before(axis, (end[axis] - first[axis] + cells::EXTENT - 1) >> cells::EXTENT.ilog2());
        cells(0) & cells(1)
    }

    /// Sets up `count` edges for the block that starts at `first`, and gives the cells that are outside none of them.
    #[inline(always)]
    pub fn set_edges<S: Simd>(&mut self, simd: S, edges: &Edges<S, SAMPLES>, count: usize, first: [i32; 2]) -> u16 {
        let (columns, rows) =
            (i32x16::load_array(simd, LANE_POSITIONS[0]), i32x16::load_array(simd, LANE_POSITIONS[1]));
        let (values, [_, to_greatest]) = (edges.values_at(first), edges.corner_offsets([cells::EXTENT; 2]));
        let mut outside = i32x16::splat(simd, 0);
        for (edge, [at_cells, to_pixels]) in self.edges.iter_mut().enumerate() {
            if edge == 3 && count == 3 {
                break;
            }
            let steps = columns * edges.step_x[edge] + rows * edges.step_y[edge];
            let cell_values = (steps << cells::EXTENT.ilog2()) + values[edge];
            steps.store_array(to_pixels);
            cell_values.store_array(at_cells);
            outside |= cell_values + to_greatest[edge];
        }
        if SAMPLES > 1 {
            edges.set_sample_steps(&mut self.sample_offsets);
        }
        !sign_bits(outside)
    }

    /// The index in a sheet of the cell in a lane.
    #[inline(always)]
    pub fn cell(&self, lane: usize) -> u8 {
        self.first_cell.wrapping_add(CELL_DISTANCES[lane % PIXELS])
    }

    /// For each pixel of the cell in `lane`, a number that is negative if `sample` is outside one of `count` edges.
    #[inline(always)]
    pub fn outside<S: Simd>(&self, simd: S, count: usize, lane: usize, sample: usize) -> i32x16<S> {
        let mut outside = i32x16::splat(simd, 0);
        for (edge, [at_cells, to_pixels]) in self.edges.iter().enumerate() {
            if edge == 3 && count == 3 {
                break;
            }
            let mut first = i32x16::splat(simd, at_cells[lane % PIXELS]);
            if SAMPLES > 1 {
                first += self.sample_offsets[sample % SAMPLES][edge];
            }
            outside |= i32x16::load_array_ref(simd, to_pixels) + first;
        }
        outside
    }
}

/// The pixels of a cell that lie in `rect`.
pub(super) fn pixels_within(cell: u8, Rect { min, max }: Rect) -> u16 {
    let first = TileLayout::pixel_at(u32::from(cell) * PIXELS as u32);
    let before = |axis: usize, limit: i32| lanes_before(axis, limit - first[axis] as i32);
    before(0, max[0]) & !before(0, min[0]) & before(1, max[1]) & !before(1, min[1])
}
