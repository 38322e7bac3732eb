//! Takes a tile through its clears and draws. It rasterises draws for as long as their shading can wait, and then
//! shades what is left of them.

use super::batch::Tally;
use super::cells::Replaced;
use super::rasterizer::{Rasterized, Rasterizer, RasterizerScratch};
use super::resolve::Resolves;
use super::spans::Spans;
use super::tile::Tile;
use super::waves::{CHUNK, PrimitiveSource, WaveBuilder, WaveFormat};
use crate::fallible::TryGrow;
use crate::raster::binning::bins::Bins;
use crate::raster::binning::setup::ScreenPrimitive;
use crate::raster::kernels::{KernelRunner, Padded};
use crate::raster::linked_shaders::FragmentProgram;
use crate::raster::scene::{ClearRect, DrawCall, GeometryTask};
use crate::raster::{Rect, RenderTarget, Statistics, StencilValues};
use crate::shader::program::Frame;
use crate::simd::{bits, vectorized_wide};
use crate::{Memory, OutOfMemory};
use fearless_simd::Level;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use tachylite::abi::{Buffer, Header};
use tachylite::graphics::{EarlyDepth, FragmentArguments, KernelBuffer, MAX_LANES, MAX_SAMPLES, TileLayout};

/// One thread's scratch memory for tiles.
#[derive(Default)]
pub(crate) struct TileScratch {
    memory: Option<Memory>,
    single_sampled: Lists<1>,
    multisampled: Lists<MAX_SAMPLES>,
}

#[derive(Default)]
struct Lists<const SAMPLES: usize> {
    rasterizer: RasterizerScratch<SAMPLES>,
    rasterized: Rasterized<SAMPLES>,
    waves: WaveBuilder<SAMPLES>,
}

/// One geometry task's part in a tile.
#[derive(Clone, Copy)]
pub(crate) struct TileDraw<'a> {
    pub call: DrawCall<'a>,
    pub task: &'a GeometryTask,
    pub kernel: &'a FragmentProgram,
    pub bins: &'a Bins,
}

impl TileDraw<'_> {
    fn count_samples(&self, passed: u64) {
        if let Some(counter) = self.call.samples_passed.filter(|_| passed != 0) {
            counter.fetch_add(passed, Relaxed);
        }
    }
}

/// Cells of one task that wait to be shaded.
struct PendingDraw<'a> {
    draw: TileDraw<'a>,
    cells: Range<usize>,
    spans: Spans,
}

/// Draws tiles of one render target, one after another.
pub(crate) struct TileRenderer<'a> {
    /// The primitives of all the tile's draws, in order.
    pub primitives: Vec<&'a ScreenPrimitive>,
    state: TileState<'a>,
    lists: SampleLists<'a>,
}

enum SampleLists<'a> {
    Single(&'a mut Lists<1>),
    Many(&'a mut Lists<MAX_SAMPLES>),
}

struct TileState<'a> {
    tile: Tile<'a>,
    frame: &'a mut Frame,
    statistics: &'a mut Statistics,
    pending: Vec<PendingDraw<'a>>,
    /// Whether the kernel of a pending draw has yet to use the depth attachment.
    awaits_depth: bool,
    /// Whether the shader of a pending draw reads attachments.
    awaits_reads: bool,
}

/// Evaluates `$body` with `$lists` as the [`Lists`] of a [`TileRenderer`].
macro_rules! with_lists {
    ($renderer:ident, $lists:ident => $body:expr) => {
        match &mut $renderer.lists {
            SampleLists::Single($lists) => $body,
            SampleLists::Many($lists) => $body,
        }
    };
}

impl<'a> TileRenderer<'a> {
    pub fn new(
        target: &'a RenderTarget,
        TileScratch { memory, single_sampled, multisampled }: &'a mut TileScratch,
        frame: &'a mut Frame,
        statistics: &'a mut Statistics,
        level: Level,
    ) -> Result<Self, OutOfMemory> {
        let tile = Tile::new(target, memory, level)?;
        // Without attachments, each draw has a sample count of its own.
        let is_single = target.samples == 1 && tile.layout.sheets != 0;
        let lists = if is_single { SampleLists::Single(single_sampled) } else { SampleLists::Many(multisampled) };
        let state =
            TileState { tile, frame, statistics, pending: Vec::new(), awaits_depth: false, awaits_reads: false };
        Ok(Self { primitives: Vec::new(), state, lists })
    }

    /// Starts a tile, with no primitives.
    pub fn begin(&mut self, pixels: Rect, layer: u32) {
        self.state.tile.move_to(pixels, layer);
        self.primitives.clear();
        with_lists!(self, lists => {
            (lists.rasterized.cell_count, lists.rasterized.first_primitive) = (0, 0);
            lists.rasterizer.expects_hidden = false;
        });
    }

    /// Draws a range of the primitives, which comes after any drawn before.
    ///
    /// # Safety
    /// The target, and the memory that the calls name, must be valid until the tile has ended.
    pub unsafe fn draw(&mut self, draw: &TileDraw<'a>, own: Range<usize>) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        with_lists!(self, lists => unsafe { self.state.draw(lists, &self.primitives, draw, own) })
    }

    /// # Safety
    /// As for [`Self::draw`].
    unsafe fn shade(&mut self) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        with_lists!(self, lists => unsafe { self.state.shade(lists, &self.primitives) })
    }

    /// # Safety
    /// As for [`Self::draw`].
    pub unsafe fn clear(&mut self, clear: &ClearRect) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe { self.shade().map(|()| self.state.tile.clear(clear.attachment, clear.words, clear.rect)) }
    }

    /// Ends the tile: stores all but the attachments in `discarded`, and runs the resolves, if any.
    ///
    /// # Safety
    /// As for [`Self::draw`].
    pub unsafe fn end(&mut self, discarded: u32, resolves: Option<(&Resolves, &Header)>) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe {
            self.shade()?;
            let TileState { tile, frame, .. } = &mut self.state;
            tile.store(discarded);
            resolves.map_or(Ok(()), |(resolves, header)| resolves.run(tile, frame, header))
        }
    }
}

impl<'a> TileState<'a> {
    /// # Safety
    /// As for [`TileRenderer::draw`].
    unsafe fn draw<const SAMPLES: usize>(
        &mut self,
        lists: &mut Lists<SAMPLES>,
        primitives: &[&ScreenPrimitive],
        draw: &TileDraw<'a>,
        mut own: Range<usize>,
    ) -> Result<(), OutOfMemory> {
        let (plan, output) = (&draw.kernel.plan, &draw.call.state.output);
        if output.samples as usize > SAMPLES {
            // Vulkan forbids a sample count that differs from the attachments'.
            return Ok(());
        }
        // A draw that reads attachments is shaded by itself, so that hiding and early depth cannot change what it sees.
        let mut must_shade =
            self.awaits_depth && plan.early_depth != EarlyDepth::Off || self.awaits_reads || plan.read != 0;
        while !own.is_empty() {
            if must_shade || !lists.rasterized.has_room_for(own.start) {
                // SAFETY: the caller's promise.
                unsafe { self.shade(lists, primitives) }?;
                (lists.rasterized.first_primitive, must_shade) = (own.start, false);
            }
            let first_cell = lists.rasterized.cell_count;
            let mut rasterizer = Rasterizer {
                call: &draw.call,
                plan,
                lanes: draw.kernel.program.invocations(),
                primitives,
                bins: draw.bins,
                tile: &mut self.tile,
                scratch: &mut lists.rasterizer,
                output: &mut lists.rasterized,
                tally: Tally::default(),
            };
            // SAFETY: the caller's promise.
            own.start = unsafe { rasterizer.run(own.clone()) }?;
            let Tally { spans, pixels, samples } = rasterizer.tally;
            // A fragment counts as shaded even if it is hidden later, so that the count depends only on what came
            // before.
            let invocations = if plan.per_sample { samples } else { pixels };
            self.statistics.fragment_invocations += u64::from(invocations) * u64::from(plan.has_shader);
            if output.counts_samples && !plan.counts_samples {
                draw.count_samples(samples.into());
            }
            let cells = first_cell..lists.rasterized.cell_count;
            if !cells.is_empty() {
                self.pending.try_push(PendingDraw { draw: *draw, cells, spans })?;
                self.awaits_depth |= plan.tested >> TileLayout::DEPTH & 1 != 0;
                self.awaits_reads |= plan.read != 0;
            }
        }
        Ok(())
    }

    /// Shades the pending draws.
    ///
    /// # Safety
    /// As for [`TileRenderer::draw`].
    #[inline]
    unsafe fn shade<const SAMPLES: usize>(
        &mut self,
        lists: &mut Lists<SAMPLES>,
        primitives: &[&ScreenPrimitive],
    ) -> Result<(), OutOfMemory> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let mut pending = std::mem::take(&mut self.pending);
        // SAFETY: the caller's promise.
        let result = unsafe { self.shade_all(lists, primitives, &pending) };
        pending.clear();
        (self.pending, lists.rasterized.cell_count) = (pending, 0);
        (self.awaits_depth, self.awaits_reads) = (false, false);
        result
    }

    /// # Safety
    /// As for [`TileRenderer::draw`].
    unsafe fn shade_all<const SAMPLES: usize>(
        &mut self,
        Lists { rasterized, waves, .. }: &mut Lists<SAMPLES>,
        primitives: &[&ScreenPrimitive],
        pending: &[PendingDraw],
    ) -> Result<(), OutOfMemory> {
        let colors =
            pending.iter().fold(0, |all, it| all | it.draw.kernel.plan.written) & ((1 << TileLayout::DEPTH) - 1);
        // A fragment hides those before it only if it replaces all that any of them wrote.
        let replaces = |draw: &TileDraw| colors != 0 && draw.kernel.plan.replaced == colors;
        if let Some(last) = pending.iter().rposition(|it| replaces(&it.draw)) {
            let (mut replaced, mut spans) = (Replaced::none(), 0);
            for PendingDraw { draw, cells, spans: own } in pending[..=last].iter().rev() {
                replaced.visit(&mut rasterized.cells()[cells.clone()], draw.kernel.plan.can_be_hidden, replaces(draw));
                spans |= own;
            }
            let whole = replaced.whole_spans(spans, self.tile.target.samples as usize);
            bits(colors).for_each(|attachment| self.tile.overwrite(attachment, whole));
        }

        let is_one_draw = |a: &PendingDraw, b: &PendingDraw| {
            (a.draw.task.call, a.draw.task.view) == (b.draw.task.call, b.draw.task.view)
        };
        for tasks in pending.chunk_by(is_one_draw) {
            let (draw, spans) = (&tasks[0].draw, tasks.iter().fold(0, |all, it| all | it.spans));
            let (plan, state) = (&draw.kernel.plan, draw.call.state);
            for attachment in bits(plan.tested | plan.read | plan.written) {
                // SAFETY: the caller's promise.
                unsafe { self.tile.load(attachment, spans) };
                self.tile.overwrite(attachment, if plan.written >> attachment & 1 != 0 { spans } else { 0 });
            }
            let format = WaveFormat {
                lanes: draw.kernel.program.invocations() as usize,
                samples: if SAMPLES == 1 { 1 } else { state.output.samples as usize },
                sample_bytes: plan.per_sample.then(|| 4 * self.tile.layout.sheets * TileLayout::SHEET_WORDS),
            };
            let may_overlap = !(plan.can_be_hidden && replaces(draw));
            let (mut task, mut next) = (0, tasks[0].cells.start);
            while task < tasks.len() {
                waves.clear();
                while task < tasks.len() && !waves.is_full(&plan.inputs) {
                    let end = tasks[task].cells.end.min(next + CHUNK);
                    let (cells, planes) = rasterized.cells_and_planes();
                    let primitives = &primitives[rasterized.first_primitive..];
                    let (bins, tile_origin) = (tasks[task].draw.bins, self.tile.origin);
                    let source = PrimitiveSource { primitives, planes, bins, state, tile_origin };
                    waves.add(&cells[next..end], source, &plan.inputs)?;
                    (task, next) = (task + usize::from(end == tasks[task].cells.end), end);
                }
                if !waves.is_empty() {
                    let lists =
                        vectorized_wide!(self.tile.level, simd => waves.finish(simd, plan, format, may_overlap))?;
                    // SAFETY: the caller's promise, and the lists were made for this kernel.
                    unsafe { self.run_kernel(draw, lists) }?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The memory that the call names must be valid, and so must the lists, which must suit the kernel.
    #[inline(never)]
    unsafe fn run_kernel(
        &mut self,
        draw: &TileDraw,
        [entries, lanes, primitives]: [Buffer; 3],
    ) -> Result<(), OutOfMemory> {
        let call = &draw.call;
        let mut arguments = Padded::new(FragmentArguments {
            view_index: draw.task.view,
            layer: self.tile.layer,
            tile_origin: self.tile.origin.map(|at| at as f32),
            blend_constants: call.state.blend_constants,
            depth_bounds: call.state.depth_bounds,
            stencil: call
                .state
                .stencil
                .map(|StencilValues { reference, compare_mask, write_mask }| [reference, compare_mask, write_mask]),
            sample_mask: call.state.sample_mask,
        });
        let mut counts = Padded::new([0u32; MAX_LANES]);
        let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
        records[KernelBuffer::Arguments as usize] = arguments.record();
        records[KernelBuffer::Work as usize] = entries;
        records[KernelBuffer::Lanes as usize] = lanes;
        records[KernelBuffer::Primitives as usize] = primitives;
        records[KernelBuffer::Tile as usize] = self.tile.memory.record();
        records[KernelBuffer::Counts as usize] = counts.record();
        // SAFETY: the caller vouches for the call and the lists, the other buffers are borrowed here, and the kernel
        // was compiled for the tile's formats.
        unsafe { KernelRunner { frame: self.frame, program: &draw.kernel.program, call }.run(1, &records) }?;
        if draw.kernel.plan.counts_samples {
            draw.count_samples(counts.0.iter().map(|&count| u64::from(count)).sum());
        }
        Ok(())
    }
}
