//! A batch of blocks that are set up, and the test of their cells: against the edges, the scissor and the depths.

use super::cells::{self, CoveredCell, PIXELS};
use super::coverage::Block;
use super::depth::{DepthPlane, DepthTest};
use super::spans::{self, Spans};
use super::transfer::CellWords;
use crate::raster::Rect;
use crate::simd::sign_bits;
use fearless_simd::{i32x16, mask32x16, prelude::*};
use std::hint::select_unpredictable;
use tachylite::graphics::sample_positions;

/// A batch ends at this many blocks, so that it stays in the L1 cache. Its last primitive may add a whole tile's.
pub(super) const BATCH_BLOCKS: usize = 16;
const MAX_BLOCKS: usize = BATCH_BLOCKS + cells::COUNT / PIXELS;

/// What some primitives have covered, and passed the rasteriser's test in.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub spans: Spans,
    pub pixels: u32,
    pub samples: u32,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, Self { spans, pixels, samples }: Self) {
        (self.spans, self.pixels, self.samples) = (self.spans | spans, self.pixels + pixels, self.samples + samples);
    }
}

/// How the cells of one draw are tested.
#[derive(Clone, Copy)]
pub(super) struct CellTest {
    /// The edges of each polygon.
    pub edges: usize,
    pub samples: u32,
    pub sample_mask: u32,
    pub depth: Option<DepthTest>,
    /// The cells from one sample's depth sheet to the next one's.
    pub sample_cells: usize,
}

#[repr(C, align(64))]
#[derive(Clone, Copy)]
struct PrimitiveBlock<const SAMPLES: usize> {
    block: Block<SAMPLES>,
    primitive: u16,
    /// Whether the primitive covers every sample of the block's cells.
    is_inside: bool,
    depth: DepthPlane,
    /// If a scissor or a stipple cuts off some of the polygon: its bounds within the scissor.
    cut: Option<Rect>,
}

pub(super) struct Batch<const SAMPLES: usize> {
    blocks: [PrimitiveBlock<SAMPLES>; MAX_BLOCKS],
    /// For each block, the cells that its primitive may touch. There is at least one.
    candidates: [u16; MAX_BLOCKS],
    pub len: usize,
}

/// A sample that the sample mask allows.
#[derive(Clone, Copy, Default)]
struct Sample {
    number: usize,
    /// The index of the first cell of its depth sheet.
    sheet: usize,
    /// From the pixel's centre.
    offset: [f32; 2],
}

impl<const SAMPLES: usize> Batch<SAMPLES> {
    pub const EMPTY: Self = {
        let block =
            PrimitiveBlock { block: Block::EMPTY, primitive: 0, is_inside: false, depth: DepthPlane::ZERO, cut: None };
        Self { blocks: [block; MAX_BLOCKS], candidates: [0; MAX_BLOCKS], len: 0 }
    };

    /// Starts the block with index `at`.
    #[inline(always)]
    pub fn start_block(
        &mut self,
        at: usize,
        primitive: u16,
        depth: DepthPlane,
        cut: Option<Rect>,
        is_inside: bool,
    ) -> &mut Block<SAMPLES> {
        let own = &mut self.blocks[at % MAX_BLOCKS];
        (own.primitive, own.depth, own.cut, own.is_inside) = (primitive, depth, cut, is_inside);
        &mut own.block
    }

    /// Ends that block, and gives the index for the next: the same one, if it has no cells.
    #[inline(always)]
    pub fn end_block(&mut self, at: usize, candidates: u16) -> usize {
        self.candidates[at % MAX_BLOCKS] = candidates;
        at + usize::from(candidates != 0)
    }

    /// Tests all the candidates, and writes those that have a sample left to `output`. Gives how many it wrote and how
    /// many it tested.
    ///
    /// `depths` is the tile from its first depth sheet on. `uncut` gives the pixels that a primitive with some bounds may
    /// cover in a cell.
    #[inline(always)]
    pub fn test<S: Simd>(
        &self,
        simd: S,
        &test: &CellTest,
        uncut: &dyn Fn(u16, Rect, u8) -> u16,
        depths: &mut [CellWords],
        output: &mut [CoveredCell<SAMPLES>],
    ) -> (usize, usize, Tally) {
        let (mut samples, mut count, mut whole) = ([Sample::default(); SAMPLES], 0, [0; SAMPLES]);
        for (number, &[x, y]) in sample_positions(if SAMPLES == 1 { 1 } else { test.samples }).iter().enumerate() {
            if test.sample_mask >> number & 1 != 0 {
                let offset = [f32::from(x) / 16.0 - 0.5, f32::from(y) / 16.0 - 0.5];
                (samples[count], whole[number]) =
                    (Sample { number, sheet: number * test.sample_cells, offset }, u16::MAX);
                count += 1;
            }
        }
        if count == 0 {
            return Default::default();
        }
        let samples = &samples[..if SAMPLES == 1 { 1 } else { count }];

        let (mut at, mut pending, mut len) = (0, u32::from(self.candidates[0]), 0);
        while at < self.len {
            let (PrimitiveBlock { block, primitive, is_inside, depth, cut }, next) =
                (&self.blocks[at % MAX_BLOCKS], self.candidates[(at + 1) % MAX_BLOCKS].into());
            if *is_inside && test.depth.is_none() {
                while pending != 0 {
                    let place = block.cell(pending.trailing_zeros() as usize);
                    output[len] = CoveredCell { primitive: *primitive, place, masks: whole };
                    (pending, len) = (pending & (pending - 1), len + 1);
                }
                (at, pending) = (at + 1, next);
                continue;
            }
            let lane = pending.trailing_zeros() as usize;
            let (place, mut cut_off) = (block.cell(lane), i32x16::splat(simd, 0));
            if let Some(pixels) = cut {
                std::hint::cold_path();
                cut_off = mask32x16::from_bitmask(simd, (!uncut(*primitive, *pixels, place)).into()).to_vector();
            }
            let (cell, mut pixels) = (&mut output[len], 0);
            *cell = CoveredCell { primitive: *primitive, place, masks: [0; SAMPLES] };
            let [x, y] = depth.distances(simd, place);
            for &Sample { number, sheet, offset } in samples {
                let mut fails =
                    if *is_inside { cut_off } else { cut_off | block.outside(simd, test.edges, lane, number) };
                if let Some(test) = &test.depth {
                    let (distances, sheet) =
                        if SAMPLES == 1 { ([x, y], 0) } else { ([x + offset[0], y + offset[1]], sheet) };
                    fails = test.apply(simd, depth, distances, fails, &mut depths[sheet + usize::from(place)]);
                }
                cell.masks[number % SAMPLES] = !sign_bits(fails);
                pixels |= cell.masks[number % SAMPLES];
            }
            len += usize::from(pixels != 0);
            pending &= pending - 1;
            at += usize::from(pending == 0);
            pending = select_unpredictable(pending == 0, next, pending);
        }

        let mut tally = Tally::default();
        for cell in &output[..len] {
            tally.spans |= 1 << (usize::from(cell.place) / spans::CELLS);
            tally.pixels += cell.pixels().count_ones();
            if SAMPLES > 1 {
                tally.samples +=
                    cell.masks.iter().rev().fold(0, |all, &mask| all << PIXELS | u128::from(mask)).count_ones();
            }
        }
        let tested = self.candidates[..self.len].iter().map(|cells| cells.count_ones() as usize).sum();
        (len, tested, Tally { samples: if SAMPLES > 1 { tally.samples } else { tally.pixels }, ..tally })
    }
}
