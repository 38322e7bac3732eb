//! Collects a pass's commands into scenes, and shares each scene out among the threads.

use super::bins::{Bins, Columns, Row, Segment};
use super::geometry::{Context, Geometry};
use super::scene::{Call, Clear, JOB_PRIMITIVES, Run, Scene, Step};
use super::shading::{Painter, Stamps};
use super::tile::Tile;
use super::{Aspect, Draw, MOST_PIXELS, Pipeline, Rect, State, Statistics, Target};
use crate::program::Frame;
use crate::{Dispatcher, FloatMode, Memory, OutOfMemory};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tachylite::graphics::{Formats, TileLayout};
use tachylite::image::encode_color;

/// A scene with fewer primitives, and with fewer steps in all its tiles, is not worth waking threads for.
const SHARED_PRIMITIVES: u32 = 256;
const SHARED_TILES: usize = 2;
/// A stippled strip is one job, since its pattern runs on; but past this many lines the pattern starts again.
const MOST_STIPPLED_LINES: u32 = 1 << 16;

/// Draws, for one queue.
#[derive(Default)]
pub struct Renderer {
    target: Target,
    formats: Formats,
    scene: Scene,
    /// Working memory that no thread has at present.
    idle: Mutex<Vec<Workspace>>,
    idle_bins: Mutex<Vec<Bins>>,
    statistics: Statistics,
}

#[derive(Default)]
struct Workspace {
    geometry: Geometry,
    stamps: Stamps,
    tile: Option<Memory>,
    statistics: Statistics,
}

impl Renderer {
    /// Starts a pass.
    ///
    /// # Safety
    /// The target's memory must be valid until [`Self::end`].
    pub unsafe fn begin(&mut self, mut target: Target) {
        target.area = target.area.intersect(Rect { min: [0; 2], max: [MOST_PIXELS as i32; 2] });
        self.scene.clear();
        (self.formats, self.target) = (target.formats(), target);
    }

    fn views(&self) -> impl Iterator<Item = u32> + use<> {
        let mask = self.target.view_mask.max(1);
        (0..u32::BITS - mask.leading_zeros()).filter(move |view| mask >> view & 1 != 0)
    }

    /// Sets part of an attachment to a `value` as [`encode_color`] takes it. With multiview, the views are cleared
    /// instead of `layers`.
    pub fn clear(&mut self, aspect: Aspect, value: [u32; 4], rect: Rect, layers: Range<u32>) {
        let attachment = match aspect {
            Aspect::Color(color) => color,
            Aspect::Depth => TileLayout::DEPTH,
            Aspect::Stencil => TileLayout::STENCIL,
        };
        let rect = rect.intersect(self.target.area);
        let Some(plane) = self.target.plane(attachment).filter(|_| !rect.is_empty()) else { return };
        let bytes = encode_color(plane.format, value);
        let words = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        let clear = |layers| Step::Clear(Clear { attachment, words, rect, layers });
        if self.target.view_mask == 0 {
            self.scene.steps.push(clear(layers.start..layers.end.min(self.target.layers)));
        } else {
            self.scene.steps.extend(self.views().map(|view| clear(view..view + 1)));
        }
    }

    /// Draws with the dispatcher's present tables and push constants.
    ///
    /// # Safety
    /// The tables, what they point to, and the vertex and index buffers must stay valid and unchanged until the next
    /// [`Self::flush`].
    pub unsafe fn draw(
        &mut self,
        dispatcher: &mut Dispatcher,
        pipeline: &Arc<Pipeline>,
        state: &Arc<State>,
        draw: Draw,
    ) -> Result<(), OutOfMemory> {
        if draw.count == 0 || draw.instances == 0 {
            return Ok(());
        }
        let header = *dispatcher.header();
        // SAFETY: the caller's promise.
        let (vertex, fragment) = unsafe {
            let vertex = pipeline.vertex_program(&header, state.sources.iter().map(|source| source.attribute))?;
            (vertex, (!state.discards).then(|| pipeline.fragment_program(&header, state, &self.formats)).transpose()?)
        };
        self.scene.calls.push(Call {
            header,
            pipeline: pipeline.clone(),
            state: state.clone(),
            draw,
            vertex,
            fragment,
        });
        let longest_run =
            if state.stipple.is_some() && state.topology.corners() == 2 { MOST_STIPPLED_LINES } else { JOB_PRIMITIVES };
        for (view, instance) in self.views().flat_map(|view| (0..draw.instances).map(move |instance| (view, instance)))
        {
            let (mut strip, mut earlier) = (0, 0);
            while strip < draw.count {
                // SAFETY: the caller's promise.
                let end = if state.primitive_restart { unsafe { draw.strip_end(strip) } } else { draw.count };
                let count = state.topology.primitives(end - strip);
                for first in (0..count).step_by(longest_run as usize) {
                    if self.scene.is_full() {
                        let call = self.scene.calls.last().cloned();
                        self.flush(dispatcher)?;
                        self.scene.calls.extend(call);
                    }
                    self.scene.add_run(
                        view,
                        Run {
                            instance,
                            strip,
                            primitives: first..count.min(first.saturating_add(longest_run)),
                            earlier,
                        },
                    );
                }
                self.statistics.vertices += u64::from(end - strip);
                self.statistics.primitives += u64::from(count);
                if dispatcher.cancellation().is_cancelled() {
                    return Ok(());
                }
                (strip, earlier) = (end.saturating_add(1), earlier + count);
            }
        }
        if self.scene.is_full() { self.flush(dispatcher) } else { Ok(()) }
    }

    /// Carries out all the clears and draws so far.
    pub fn flush(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        let mut bins = Vec::new();
        let result = if self.scene.steps.is_empty() { Ok(()) } else { self.run_scene(dispatcher, &mut bins) };
        bins.iter_mut().for_each(Bins::clear);
        self.idle_bins.get_mut().append(&mut bins);
        self.idle
            .get_mut()
            .iter_mut()
            .for_each(|workspace| self.statistics += std::mem::take(&mut workspace.statistics));
        self.scene.clear();
        result
    }

    /// Flushes, and ends the pass.
    pub fn end(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        let result = self.flush(dispatcher);
        self.target = Target::default();
        result
    }

    /// The work that has been done up to the last flush.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// Runs `work` on this thread and, if it is `worth_sharing`, on others. Each takes tasks until none of `count` is
    /// left.
    fn share(
        &self,
        dispatcher: &mut Dispatcher,
        count: usize,
        worth_sharing: bool,
        work: impl Fn(&mut Frame, &mut Workspace, &mut dyn Iterator<Item = usize>) -> Result<(), OutOfMemory> + Sync,
    ) -> Result<(), OutOfMemory> {
        let (next, result, cancellation) = (AtomicUsize::new(0), Mutex::new(Ok(())), dispatcher.cancellation().clone());
        dispatcher.share(if worth_sharing { count } else { 1 }, &|frame| {
            let (_mode, mut workspace) = (FloatMode::enter(), self.idle.lock().pop().unwrap_or_default());
            let mut tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&task| task < count && !cancellation.is_cancelled());
            if let Err(error) = work(frame, &mut workspace, &mut tasks) {
                *result.lock() = Err(error);
            }
            self.idle.lock().push(workspace);
        });
        result.into_inner()
    }

    fn run_scene(&self, dispatcher: &mut Dispatcher, bins: &mut Vec<Bins>) -> Result<(), OutOfMemory> {
        let Self { scene, target, .. } = self;
        let filled = Mutex::new(&mut *bins);
        self.share(dispatcher, scene.steps.len(), scene.primitives >= SHARED_PRIMITIVES, |frame, workspace, steps| {
            let mut bins = self.idle_bins.lock().pop().unwrap_or_default();
            for step in steps {
                let Step::Job(job) = &scene.steps[step] else { continue };
                let (context, first) = (Context { call: &scene.calls[job.call], target }, bins.entries.len());
                // SAFETY: whoever drew keeps the call's memory valid until now.
                unsafe {
                    workspace.geometry.run(
                        frame,
                        context,
                        job,
                        &scene.runs[job.runs.clone()],
                        &mut bins,
                        &mut workspace.statistics,
                    )
                }?;
                bins.finish_job(step as u32, first);
            }
            filled.lock().push(bins);
            Ok(())
        })?;

        let segments = self.sorted_segments(bins);
        let rows = segments.chunk_by(|a, b| a.row == b.row);
        let tiles: Vec<(&[Segment], u8)> = rows
            .flat_map(|row| {
                let Columns(first, last) = row.iter().fold(row[0].columns, |all, segment| all.union(segment.columns));
                (first..=last).map(move |column| (row, column))
            })
            .collect();
        self.share(dispatcher, tiles.len(), tiles.len() >= SHARED_TILES, |frame, workspace, tasks| {
            let mut tile = Tile::new(target, &mut workspace.tile)?;
            for (row, column) in tasks.map(|task| tiles[task]) {
                tile.move_to(row[0].row.tile(column), row[0].row.layer());
                for segment in row.iter().filter(|segment| segment.columns.contains(column)) {
                    let job = match &scene.steps[segment.step as usize] {
                        Step::Job(job) => job,
                        Step::Clear(clear) => {
                            tile.clear(clear.attachment, clear.words, clear.rect);
                            continue;
                        }
                    };
                    let (call, bins) = (&scene.calls[job.call], &bins[segment.bins as usize]);
                    let Some(kernel) = &call.fragment else { continue };
                    let entries = bins.entries[segment.entries.start as usize..segment.entries.end as usize].iter();
                    let shapes = entries
                        .filter(|entry| entry.columns.contains(column))
                        .map(|entry| &bins.shapes[entry.shape as usize]);
                    let (context, stamps, statistics) =
                        (Context { call, target }, &mut workspace.stamps, &mut workspace.statistics);
                    // SAFETY: whoever drew keeps the call's memory valid until now.
                    unsafe {
                        Painter { context, kernel, bins, view: job.view, tile: &mut tile, stamps, frame, statistics }
                            .paint(shapes)
                    }?;
                }
                tile.store();
            }
            Ok(())
        })
    }

    /// The jobs' segments and the clears', by row and then in the order of the commands.
    fn sorted_segments(&self, bins: &[Bins]) -> Vec<Segment> {
        let mut segments = Vec::new();
        for (number, bins) in (0..).zip(bins) {
            segments.extend(bins.segments.iter().map(|segment| Segment { bins: number, ..segment.clone() }));
        }
        for (step, clear) in (0..).zip(&self.scene.steps) {
            if let Step::Clear(Clear { rect, layers, .. }) = clear {
                let rows = layers.clone().flat_map(|layer| Row::all_of(*rect, layer));
                segments.extend(rows.map(|row| Segment {
                    row,
                    step,
                    columns: Columns::of(*rect),
                    bins: 0,
                    entries: 0..0,
                }));
            }
        }
        segments.sort_unstable_by_key(|segment| (segment.row, segment.step));
        segments
    }
}
