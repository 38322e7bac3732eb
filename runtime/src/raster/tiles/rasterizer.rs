//! Turns one geometry task's primitives into the cells that they cover in a tile, and tests depth on the way.
//!
//! It alternates between setting up a batch of blocks and testing all their cells. Neither loop branches on the shape
//! of a small triangle, so many triangles are in flight at once.

use super::batch::{BATCH_BLOCKS, Batch, CellTest, Tally};
use super::cells::{self, CoveredCell, PIXELS, make_room};
use super::coverage::{BLOCK, Edges, LANE_POSITIONS, Polygon, pixels_within};
use super::depth::{DepthPlane, DepthTest, FarthestDepths};
use super::spans;
use super::tile::Tile;
use super::transfer::SHEET_CELLS;
use crate::OutOfMemory;
use crate::fallible::try_box;
use crate::raster::binning::binner::allowed_pixels;
use crate::raster::binning::bins::Bins;
use crate::raster::binning::setup::{
    Outline, PIXEL, Position, PrimitiveDetails, PrimitiveType, ScreenPrimitive, depth_range, major_axis,
};
use crate::raster::scene::DrawCall;
use crate::raster::{DrawState, LineMode, PolygonMode, Rect, SUBPIXEL_BITS};
use crate::simd::{prefetch_line, vectorized_wide};
use fearless_simd::{i32x4, prelude::*};
use std::ops::Range;
use tachylite::graphics::{EarlyDepth, FragmentPlan, PrimitivePlanes, TileLayout};

/// A tile's primitives are scattered in memory and may be in another core's cache, so they are prefetched this far
/// ahead.
const PRIMITIVES_AHEAD: usize = 8;
/// Once this many cells or primitives wait, they are shaded.
const MAX_CELLS: usize = 1 << 14;
const MAX_PRIMITIVES: usize = 1 << 12;

/// The rasteriser's output for a tile, which waits to be shaded.
#[derive(Default)]
pub(super) struct Rasterized<const SAMPLES: usize> {
    cells: Vec<CoveredCell<SAMPLES>>,
    pub cell_count: usize,
    /// A cell's primitive is an index into this, and into the tile's primitives from `first_primitive` on.
    pub planes: Vec<PrimitivePlanes>,
    pub first_primitive: usize,
}

impl<const SAMPLES: usize> Rasterized<SAMPLES> {
    pub fn cells(&mut self) -> &mut [CoveredCell<SAMPLES>] {
        &mut self.cells[..self.cell_count]
    }

    pub fn cells_and_planes(&self) -> (&[CoveredCell<SAMPLES>], &[PrimitivePlanes]) {
        (&self.cells[..self.cell_count], &self.planes)
    }

    /// Whether the tile's primitive with this index can be added.
    #[inline(always)]
    pub fn has_room_for(&self, primitive: usize) -> bool {
        self.cell_count < MAX_CELLS && primitive - self.first_primitive < MAX_PRIMITIVES
    }
}

/// The rasteriser's scratch memory.
#[derive(Default)]
pub(super) struct RasterizerScratch<const SAMPLES: usize> {
    batch: Option<Box<Batch<SAMPLES>>>,
    farthest: FarthestDepths,
    /// Whether so much has been hidden in this tile that hierarchical depth is worth its upkeep.
    pub expects_hidden: bool,
}

/// Rasterises primitives of one task.
pub(super) struct Rasterizer<'a, 'tile, const SAMPLES: usize> {
    pub call: &'a DrawCall<'a>,
    pub plan: &'a FragmentPlan,
    /// The lanes of the kernel's waves.
    pub lanes: u32,
    /// All the tile's primitives, and the bins of the task's.
    pub primitives: &'a [&'a ScreenPrimitive],
    pub bins: &'a Bins,
    pub tile: &'a mut Tile<'tile>,
    pub scratch: &'a mut RasterizerScratch<SAMPLES>,
    pub output: &'a mut Rasterized<SAMPLES>,
    pub tally: Tally,
}

/// What confines a primitive in a tile. Each array is for its left, top, right and bottom.
#[derive(Clone, Copy)]
struct Limits {
    /// What is added to its bounding box before that is rounded down to pixels.
    margins: [i32; 4],
    /// A lower and an upper clamp for the box in pixels. The first limits only left and top, and the second only right
    /// and bottom: their other halves are filler that changes nothing.
    allowed: [[i32; 4]; 2],
    depth_range: [f32; 2],
}

impl<'a, const SAMPLES: usize> Rasterizer<'a, '_, SAMPLES> {
    /// Rasterises the primitives in `own` until the output is full, and gives the index of the next.
    ///
    /// # Safety
    /// The target's memory must be valid.
    pub unsafe fn run(&mut self, mut own: Range<usize>) -> Result<usize, OutOfMemory> {
        let (state, level) = (self.call.state, self.tile.level);
        let (test, limits) = (self.cell_test(), self.limits(0, PrimitiveType::Triangle, state.output.samples));
        own.end = own.end.min(self.output.first_primitive + MAX_PRIMITIVES);
        make_room(&mut self.output.planes, own.end - self.output.first_primitive, PrimitivePlanes::default())?;
        let mut batch = self.scratch.batch.take().map_or_else(|| try_box(Batch::EMPTY), Ok)?;
        while !own.is_empty() && self.output.has_room_for(own.start) {
            let bounds;
            (own.start, bounds) =
                vectorized_wide!(level, simd => self.set_up(simd, &test, &limits, own.clone(), &mut batch));
            if batch.len == 0 {
                break;
            }
            if test.depth.is_some() {
                // SAFETY: the caller vouches for the target.
                unsafe { self.tile.load(TileLayout::DEPTH, spans::touching(bounds)) };
            }
            let (first, origin) = (self.output.cell_count, self.tile.origin);
            make_room(&mut self.output.cells, first + batch.len * PIXELS + 1, CoveredCell::EMPTY)?;
            let (primitives, details) = (&self.primitives[self.output.first_primitive..], &self.bins.details);
            let uncut = |primitive: u16, pixels: Rect, cell: u8| {
                let primitive = primitives[usize::from(primitive)];
                let gaps = primitive.details(details).map_or(0, |it| stipple_gaps(primitive, it, state, origin, cell));
                pixels_within(cell, pixels) & !gaps
            };
            let planes = &self.output.planes[..];
            let (depths, output) = (self.tile.sheets(TileLayout::DEPTH, 0), &mut self.output.cells[first..]);
            let (len, tested, tally) =
                vectorized_wide!(level, simd => batch.test(simd, &test, planes, &uncut, depths, output));
            self.output.cell_count += if self.plan.has_effect { len } else { 0 };
            self.tally += tally;
            if let Some(depth) = &test.depth {
                self.tile.overwrite(TileLayout::DEPTH, if depth.writes { tally.spans } else { 0 });
                self.scratch.expects_hidden |= tested >= 2 * len + PIXELS;
            }
        }
        self.scratch.batch = Some(batch);
        Ok(own.start)
    }

    fn cell_test(&self) -> CellTest<'a> {
        let (state, early_depth) = (self.call.state, self.plan.early_depth);
        let depth = match (state.output.depth_test, &self.tile.target.depth) {
            (Some(compare), Some(plane)) if early_depth != EarlyDepth::Off => {
                let writes = state.output.depth_write && early_depth == EarlyDepth::Test;
                Some(DepthTest { compare, format: plane.format, writes })
            }
            _ => None,
        };
        let has_triangles = self.call.topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill;
        CellTest {
            edges: if has_triangles { 3 } else { 4 },
            samples: state.output.sample_positions(),
            sample_mask: if self.plan.masks_samples { u32::MAX } else { state.sample_mask },
            depth,
            sample_cells: self.tile.layout.sheets as usize * SHEET_CELLS,
        }
    }

    fn limits(&self, viewport: u8, kind: PrimitiveType, samples: u32) -> Limits {
        let ([below, above], state) = (Outline::margins(samples), self.call.state);
        let Rect { min, max } = self.tile.relative(allowed_pixels(state, self.tile.target, viewport, kind));
        Limits {
            margins: [below, below, above, above],
            allowed: [[min[0], min[1], i32::MIN, i32::MIN], [i32::MAX, i32::MAX, max[0], max[1]]],
            depth_range: depth_range(state, viewport),
        }
    }

    /// The outline and the limits of a primitive that is not plain.
    #[inline(never)]
    fn outline(&self, primitive: &ScreenPrimitive, details: &PrimitiveDetails) -> (Outline, Limits) {
        let outline = details.kind.outline(&primitive.corners, self.call.state);
        let samples = if outline.covers_whole_pixels { 1 } else { self.call.state.output.samples };
        (outline, self.limits(details.info.viewport, details.kind, samples))
    }

    /// Fills a batch with the blocks of some of the primitives in `own`, and makes their plane equations. Gives the
    /// index of the next primitive, and a rectangle that holds all their pixels.
    #[inline(always)]
    fn set_up<S: Simd>(
        &mut self,
        simd: S,
        test: &CellTest,
        plain_limits: &Limits,
        mut own: Range<usize>,
        batch: &mut Batch<SAMPLES>,
    ) -> (usize, Rect) {
        let (primitives, state, first_primitive) = (self.primitives, self.call.state, self.output.first_primitive);
        let (all_details, inputs) = (&self.bins.details[..], &self.plan.inputs.interpolated);
        let first_input = self.bins.vertices.as_ptr().wrapping_add(inputs.start);
        let (origin, input_words) = ([self.tile.origin[0] * PIXEL, self.tile.origin[1] * PIXEL], inputs.len());
        let shift = i32x4::load_array(simd, [origin[0], origin[1], 0, 0]);
        let bias = state.depth_bias.map(|bias| (bias, self.tile.target.depth.map(|plane| plane.format)));
        // A stamp of two cells starts in an even column, and both must be in one block.
        let alignment = if self.lanes > PIXELS as u32 { 2 * cells::EXTENT } else { cells::EXTENT };
        let (mut len, mut least, mut greatest) = (0, i32x4::splat(simd, i32::MAX), i32x4::splat(simd, 0));
        while len < BATCH_BLOCKS
            && let Some(index) = own.next()
        {
            if let Some(&later) = primitives.get(index + PRIMITIVES_AHEAD) {
                prefetch_line(std::ptr::from_ref(later).cast());
            }
            let primitive = primitives[index];
            let details = primitive.details(all_details);
            let mut polygon = Polygon { corners: [shift; 4], covers_whole_pixels: false };
            let own_limits;
            let limits = if let Some(details) = details {
                let outline;
                (outline, own_limits) = self.outline(primitive, details);
                for (corner, [x, y]) in polygon.corners.iter_mut().zip(outline.corners) {
                    *corner = i32x4::load_array(simd, [x, y, 0, 0]) - shift;
                }
                polygon.covers_whole_pixels = outline.covers_whole_pixels;
                &own_limits
            } else {
                for (at, corner) in polygon.corners.iter_mut().enumerate() {
                    *corner = i32x4::load_array_ref(simd, bytemuck::cast_ref(&primitive.corners[at % 3])) - shift;
                }
                plain_limits
            };
            let bounds = (polygon.bounding_box() + i32x4::load_array_ref(simd, &limits.margins)) >> SUBPIXEL_BITS;
            let bounds = bounds.max(0).min(TileLayout::EXTENT as i32);
            let confined = bounds.max(i32x4::load_array_ref(simd, &limits.allowed[0]));
            let confined = confined.min(i32x4::load_array_ref(simd, &limits.allowed[1]));
            let [left, top, right, bottom] = confined.to_array();
            if (left >= right) | (top >= bottom) {
                continue;
            }
            let is_stippled = details.is_some() && state.stipple.is_some();
            let is_cut = bounds.simd_ne(confined).any_true() | is_stippled;
            let first = [left & -alignment, top & -cells::EXTENT];
            let edges = Edges::<S, SAMPLES>::new(simd, &polygon, first, test.samples);
            let pixels = Rect { min: [left, top], max: [right, bottom] };
            let is_one_block = (right - first[0]).max(bottom - first[1]) <= BLOCK;
            if !is_one_block && edges.classify(test.edges, pixels).0 {
                continue;
            }
            (least, greatest) = (least.min(confined), greatest.max(confined));
            if input_words != 0 {
                for vertex in primitive.vertices {
                    prefetch_line(first_input.wrapping_add(vertex as usize).cast());
                    prefetch_line(first_input.wrapping_add(vertex as usize + input_words - 1).cast());
                }
            }

            // The plane equations' origin is close by, for precision. It ignores the scissor, so that depths do too.
            let (number, [x, y, ..]) = (index - first_primitive, bounds.to_array());
            let centre = [origin[0] + x * PIXEL + PIXEL / 2, origin[1] + y * PIXEL + PIXEL / 2];
            let planes = &mut self.output.planes[number];
            planes.origin = [x as f32, y as f32];
            match details {
                Some(details) => details.planes(primitive.corners, centre, planes),
                None => primitive.plain_planes(simd, centre, bias.as_ref(), planes),
            }

            if is_one_block {
                let block = batch.start_block(len, number as u16, &limits.depth_range, is_cut.then_some(pixels), false);
                let cells = block.place(first, pixels.max) & block.set_edges(simd, &edges, test.edges, first);
                batch.set_candidates(len, cells);
                len += 1;
                continue;
            }
            let hidden = match &test.depth {
                Some(test) if self.scratch.expects_hidden && self.plan.hierarchical_depth => {
                    self.scratch.farthest.hidden_spans(
                        self.tile,
                        test,
                        &DepthPlane { planes, range: &limits.depth_range },
                        spans::touching(pixels),
                    )
                }
                _ => 0,
            };
            let mut corner = first;
            while corner[1] < bottom {
                let end = [(corner[0] + BLOCK).min(right), (corner[1] + BLOCK).min(bottom)];
                // Whole cells are drawn, so those must be inside.
                let max =
                    [(end[0] + cells::EXTENT - 1) & -cells::EXTENT, (end[1] + cells::EXTENT - 1) & -cells::EXTENT];
                let whole = Rect { min: corner, max };
                let (is_outside, is_inside) = edges.classify(test.edges, whole);
                if !is_outside && (hidden == 0 || spans::touching(whole) & !hidden != 0) {
                    let is_cut = is_cut && (is_stippled || whole.intersect(pixels) != whole);
                    let is_inside = is_inside && !is_cut;
                    let block =
                        batch.start_block(len, number as u16, &limits.depth_range, is_cut.then_some(pixels), is_inside);
                    let mut cells = block.place(corner, end);
                    if !is_inside {
                        cells &= block.set_edges(simd, &edges, test.edges, corner);
                    }
                    batch.set_candidates(len, cells);
                    len += 1;
                }
                corner = if end[0] < right { [end[0], corner[1]] } else { [first[0], end[1]] };
            }
        }
        batch.len = len;
        (own.start, Rect { min: [least[0], least[1]], max: [greatest[2], greatest[3]] })
    }
}

/// The pixels of a cell of the tile at `origin` that fall into gaps of a line's stipple.
fn stipple_gaps(
    primitive: &ScreenPrimitive,
    details: &PrimitiveDetails,
    state: &DrawState,
    origin: [i32; 2],
    cell: u8,
) -> u16 {
    let (PrimitiveType::Line { stipple_counter }, Some(stipple)) = (details.kind, state.stipple) else { return 0 };
    let (from, to): (Position, Position) = (primitive.corners[0].position, primitive.corners[1].position);
    let along = [0, 1].map(|axis| (to[axis] - from[axis]) as f32);
    let direction = match state.line_mode {
        LineMode::Bresenham => [0, 1].map(|axis| if axis == major_axis(from, to) { along[axis].signum() } else { 0.0 }),
        LineMode::Rectangular | LineMode::Smooth => {
            along.map(|step| step / (along[0] * along[0] + along[1] * along[1]).sqrt())
        }
    };
    let first = [0, 1].map(|axis| origin[axis] + cells::POSITIONS[usize::from(cell)][axis] as i32);
    (0..PIXELS).fold(0, |gaps, lane| {
        let centre = [0, 1].map(|axis| (first[axis] + LANE_POSITIONS[axis][lane]) * PIXEL + PIXEL / 2);
        let [x, y] = [0, 1].map(|axis| (centre[axis] - from[axis]) as f32 / PIXEL as f32 * direction[axis]);
        let bit = (stipple_counter + x + y) as u32 / stipple.factor.max(1) % u16::BITS;
        gaps | u16::from(stipple.pattern >> bit & 1 == 0) << lane
    })
}
