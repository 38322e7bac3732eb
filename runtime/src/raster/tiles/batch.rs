//! A batch of blocks that are set up, and the test of their cells: against the edges, the scissor and the depths.
//!
//! Empty blocks and cells are dropped by loops of their own. If the place of a result depended on the test before it, a
//! CPU that does not let loads pass stores of unknown address would run the tests one at a time.

use super::cells::{self, CoveredCell, PIXELS};
use super::coverage::Block;
use super::depth::{DepthPlane, DepthTest};
use super::spans::{self, Spans};
use super::transfer::CellWords;
use crate::raster::Rect;
use crate::simd::sign_bits;
use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*};
use std::hint::select_unpredictable;
use tachylite::graphics::PrimitivePlanes;

/// A batch ends at this many blocks, so that it stays in the L1 cache. Its last primitive may add a whole tile's.
pub(super) const BATCH_BLOCKS: usize = 16;
const MAX_BLOCKS: usize = BATCH_BLOCKS + cells::COUNT / PIXELS;

/// The fragments that are covered and pass the rasteriser's depth test: their spans, and how many there are.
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
pub(super) struct CellTest<'a> {
    /// The edges of each polygon.
    pub edges: usize,
    /// The position of each sample.
    pub samples: &'a [[u8; 2]],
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
    depth_range: [f32; 2],
    /// If a scissor or a stipple cuts off some of the polygon: its bounds within the scissor.
    cut: Option<Rect>,
}

pub(super) struct Batch<const SAMPLES: usize> {
    blocks: [PrimitiveBlock<SAMPLES>; MAX_BLOCKS],
    /// For each block, the cells that its primitive may touch.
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
            PrimitiveBlock { block: Block::EMPTY, primitive: 0, is_inside: false, depth_range: [0.0; 2], cut: None };
        Self { blocks: [block; MAX_BLOCKS], candidates: [0; MAX_BLOCKS], len: 0 }
    };

    /// Starts the block with index `at`.
    #[inline(always)]
    pub fn start_block(
        &mut self,
        at: usize,
        primitive: u16,
        depth_range: &[f32; 2],
        cut: Option<Rect>,
        is_inside: bool,
    ) -> &mut Block<SAMPLES> {
        let own = &mut self.blocks[at % MAX_BLOCKS];
        (own.primitive, own.depth_range, own.cut, own.is_inside) = (primitive, *depth_range, cut, is_inside);
        &mut own.block
    }

    #[inline(always)]
    pub fn set_candidates(&mut self, at: usize, candidates: u16) {
        self.candidates[at % MAX_BLOCKS] = candidates;
    }

    /// Tests all the candidates, and writes those that have a sample left to `output`. Gives how many it wrote and how
    /// many it tested.
    ///
    /// `depths` is the tile from its first depth sheet on. `uncut` gives the pixels that a primitive with some bounds
    /// may cover in a cell.
    #[inline(always)]
    pub fn test<S: Simd>(
        &self,
        simd: S,
        &test: &CellTest,
        planes: &[PrimitivePlanes],
        uncut: &dyn Fn(u16, Rect, u8) -> u16,
        depths: &mut [CellWords],
        output: &mut [CoveredCell<SAMPLES>],
    ) -> (usize, usize, Tally) {
        let (mut samples, mut count, mut whole) = ([Sample::default(); SAMPLES], 0, [0; SAMPLES]);
        for (number, &[x, y]) in test.samples.iter().take(SAMPLES).enumerate() {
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

        // Each block that has candidates, with its index above them.
        let (mut listed, mut blocks) = ([0; MAX_BLOCKS], 0);
        for (index, &candidates) in (0u32..).zip(&self.candidates[..self.len]) {
            listed[blocks % MAX_BLOCKS] = index << PIXELS | u32::from(candidates);
            blocks += usize::from(candidates != 0);
        }

        // One loop takes all the cells, so that no branch depends on how many a block has.
        let (mut at, mut pending, mut len) = (0, listed[0], 0);
        while at < blocks {
            let (PrimitiveBlock { block, primitive, is_inside, depth_range, cut }, next) =
                (&self.blocks[(pending >> PIXELS) as usize % MAX_BLOCKS], listed[(at + 1) % MAX_BLOCKS]);
            if *is_inside && test.depth.is_none() {
                while pending as u16 != 0 {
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
            let cell = &mut output[len];
            *cell = CoveredCell { primitive: *primitive, place, masks: [0; SAMPLES] };
            let depth = &DepthPlane { planes: &planes[usize::from(*primitive)], range: depth_range };
            let [x, y] =
                if test.depth.is_some() { depth.distances(simd, place) } else { [f32x16::splat(simd, 0.0); 2] };
            for &Sample { number, sheet, offset } in samples {
                let mut fails =
                    if *is_inside { cut_off } else { cut_off | block.outside(simd, test.edges, lane, number) };
                if let Some(test) = &test.depth {
                    let (distances, sheet) =
                        if SAMPLES == 1 { ([x, y], 0) } else { ([x + offset[0], y + offset[1]], sheet) };
                    fails = test.apply(simd, depth, distances, fails, &mut depths[sheet + usize::from(place)]);
                }
                cell.masks[number % SAMPLES] = !sign_bits(fails);
            }
            (pending, len) = (pending & (pending - 1), len + 1);
            at += usize::from(pending as u16 == 0);
            pending = select_unpredictable(pending as u16 == 0, next, pending);
        }

        let (output, mut kept, mut tally) = (&mut output[..len], 0, Tally::default());
        for at in 0..len {
            let (cell, pixels) = (output[at], output[at].pixels());
            output[kept] = cell;
            kept += usize::from(pixels != 0);
            tally.spans |= Spans::from(pixels != 0) << (usize::from(cell.place) / spans::CELLS);
            tally.pixels += pixels.count_ones();
            tally.samples += match SAMPLES {
                1 => pixels.count_ones(),
                _ => bytemuck::pod_read_unaligned::<u128>(bytemuck::cast_slice(&cell.masks)).count_ones(),
            };
        }
        (kept, len, tally)
    }
}
