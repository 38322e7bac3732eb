//! Executes a scene in three parallel stages: its geometry jobs, then transform feedback, and then its tiles.

use super::binning::bins::{Bins, Segment, TileColumns, TileRow};
use super::geometry::feedback::{self, FeedbackBuffers, FeedbackCopy};
use super::geometry::job::JobInput;
use super::geometry::tessellation::Patches;
use super::scene::{ClearRect, JobContext, Scene, SceneStep};
use super::tiles::resolve::TileResolver;
use super::tiles::shading::TileRasterizer;
use super::tiles::tile::Tile;
use super::workspace::{Workspace, WorkspacePool};
use super::{RenderTarget, Statistics};
use crate::fallible::{TryGrow, try_collect};
use crate::simd::vectorized;
use crate::{Dispatcher, OutOfMemory};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Fewer primitives, captured vertices or tiles than these are not worth waking threads for.
const SHARED_PRIMITIVES: u32 = 256;
const SHARED_CAPTURES: usize = 1 << 13;
const SHARED_TILES: usize = 2;
/// What geometry shaders emit is not known until they have run. To bound memory, once they have emitted this many
/// vertices, the tiles consume the steps so far before more jobs start.
const MAX_EMITTED_VERTICES: usize = 1 << 17;

/// What the threads share while they execute a scene.
pub(super) struct Flush<'a> {
    pub scene: &'a Scene,
    pub patches: &'a Patches,
    pub target: &'a RenderTarget,
    pub workspaces: &'a WorkspacePool,
    pub idle_bins: &'a Mutex<Vec<Bins>>,
    pub resolver: &'a TileResolver,
    /// If the scene ends the render pass, a bit for each attachment that need not be stored.
    pub discarded: u32,
}

impl Flush<'_> {
    pub fn run(
        &self,
        dispatcher: &mut Dispatcher,
        mut feedback: Option<&mut FeedbackBuffers>,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (mut bins, mut done) = (Vec::new(), 0);
        while done < self.scene.steps.len() && !dispatcher.cancellation().is_cancelled() {
            let steps = done..done + self.run_jobs(dispatcher, done, &mut bins)?;
            done = steps.end;
            if let Some(buffers) = &mut feedback {
                self.capture(dispatcher, &bins, buffers, statistics)?;
            }
            self.run_tiles(dispatcher, steps, &bins)?;
            bins.iter_mut().for_each(Bins::clear);
            self.idle_bins.lock().try_extend(bins.drain(..))?;
        }
        Ok(())
    }

    /// Runs the geometry jobs from step `first` on, until [`MAX_EMITTED_VERTICES`] is reached. Gives the number of
    /// steps done.
    fn run_jobs(&self, dispatcher: &mut Dispatcher, first: usize, bins: &mut Vec<Bins>) -> Result<usize, OutOfMemory> {
        let Self { scene, target, .. } = *self;
        let (filled, emitted) = (Mutex::new(bins), AtomicUsize::new(0));
        self.workspaces.share(
            dispatcher,
            scene.steps.len() - first,
            scene.load >= SHARED_PRIMITIVES,
            |frame, workspace, steps| {
                let mut bins = self.idle_bins.lock().pop().unwrap_or_default();
                while emitted.load(Relaxed) < MAX_EMITTED_VERTICES
                    && let Some(step) = steps.next().map(|step| first + step)
                {
                    let SceneStep::Job(job) = &scene.steps[step] else { continue };
                    let context =
                        JobContext { call: &scene.calls[job.call], target, view: job.view, step: step as u32 };
                    let input = match context.call.pipeline.tessellation() {
                        Some(_) => JobInput::Slices(&scene.slices[job.parts.clone()], self.patches),
                        None => JobInput::Runs(&scene.runs[job.parts.clone()]),
                    };
                    let first_entry = bins.entries.len();
                    // SAFETY: the caller of `Renderer::draw` keeps the call's memory valid until this flush.
                    let vertices =
                        unsafe { workspace.geometry.run(frame, context, input, &mut bins, &mut workspace.statistics) }?;
                    emitted.fetch_add(vertices, Relaxed);
                    bins.finish_job(context.step, first_entry)?;
                }
                filled.lock().try_push(bins)
            },
        )
    }

    fn capture(
        &self,
        dispatcher: &mut Dispatcher,
        bins: &[Bins],
        buffers: &mut FeedbackBuffers,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let Self { scene, workspaces, .. } = *self;
        let call_of = |step: u32| match &scene.steps[step as usize] {
            SceneStep::Job(job) => &scene.calls[job.call],
            SceneStep::Clear(_) | SceneStep::Resolve(_) => unreachable!("only jobs capture"),
        };
        let copies = feedback::plan(buffers, bins, call_of, statistics)?;
        let is_large = copies.iter().map(FeedbackCopy::vertices).sum::<usize>() >= SHARED_CAPTURES;
        workspaces.share(dispatcher, copies.len(), is_large, |_, _, tasks| {
            // SAFETY: the caller of `Renderer::begin_feedback` keeps the buffers valid until this flush.
            tasks.for_each(|task| unsafe { copies[task].run() });
            Ok(())
        })?;
        Ok(())
    }

    /// Runs `steps` on every tile that they touch. One thread does all of a tile's work, in command order.
    fn run_tiles(&self, dispatcher: &mut Dispatcher, steps: Range<usize>, bins: &[Bins]) -> Result<usize, OutOfMemory> {
        let Self { scene, target, .. } = *self;
        let (discarded, header) =
            (if steps.end == scene.steps.len() { self.discarded } else { 0 }, *dispatcher.header());
        let segments = self.sorted_segments(steps, bins)?;
        let rows = segments.chunk_by(|a, b| a.row == b.row);
        let tiles = try_collect(rows.flat_map(|row| {
            let TileColumns(first, last) = row.iter().fold(row[0].columns, |all, segment| all.union(segment.columns));
            (first..=last).map(move |column| (row, column))
        }))?;
        self.workspaces.share(dispatcher, tiles.len(), tiles.len() >= SHARED_TILES, |frame, workspace, tasks| {
            let Workspace { tile, stamps, statistics, .. } = workspace;
            let (mut tile, mut primitives, mut work) = (Tile::new(target, tile)?, Vec::new(), Vec::new());
            for (row, column) in tasks.map(|task| tiles[task]) {
                tile.move_to(row[0].row.tile(column), row[0].row.layer());
                primitives.clear();
                vectorized!(simd => {
                    for segment in row.iter().filter(|segment| segment.columns.contains(column)) {
                        let first = primitives.len();
                        bins[segment.bins as usize].select(simd, &segment.entries, column, &mut primitives)?;
                        work.try_push((segment, first..primitives.len()))?;
                    }
                    Ok::<_, OutOfMemory>(())
                })?;
                let mut resolves = false;
                for (segment, own) in work.drain(..) {
                    let job = match &scene.steps[segment.step as usize] {
                        SceneStep::Job(job) => job,
                        SceneStep::Resolve(_) => {
                            resolves = true;
                            continue;
                        }
                        SceneStep::Clear(clear) => {
                            tile.clear(clear.attachment, clear.words, clear.rect);
                            continue;
                        }
                    };
                    let (call, bins) = (&scene.calls[job.call], &bins[segment.bins as usize]);
                    let Some(kernel) = &call.kernels.fragment else { continue };
                    let context = JobContext { call, target, view: job.view, step: segment.step };
                    // SAFETY: the caller of `Renderer::draw` keeps the call's memory valid until this flush.
                    unsafe {
                        TileRasterizer { context, kernel, bins, tile: &mut tile, stamps, frame, statistics }
                            .draw(&primitives, own)
                    }?;
                }
                tile.store(discarded);
                if resolves {
                    self.resolver.run(&mut tile, frame, &header)?;
                }
            }
            Ok(())
        })
    }

    /// The segments of the jobs, clears and resolves, sorted by row and then in command order.
    fn sorted_segments(&self, steps: Range<usize>, bins: &[Bins]) -> Result<Vec<Segment>, OutOfMemory> {
        let mut segments = Vec::new();
        for (number, bins) in (0..).zip(bins) {
            segments.try_extend(bins.segments.iter().map(|segment| Segment { bins: number, ..segment.clone() }))?;
        }
        for (step, what) in (steps.start as u32..).zip(&self.scene.steps[steps]) {
            let (rect, layers) = match what {
                SceneStep::Job(_) => continue,
                SceneStep::Clear(ClearRect { rect, layers, .. }) => (*rect, layers),
                SceneStep::Resolve(layers) => (self.target.area, layers),
            };
            let rows = layers.clone().flat_map(|layer| TileRow::all_of(rect, layer));
            segments.try_extend(rows.map(|row| Segment {
                row,
                step,
                columns: TileColumns::of(rect),
                bins: 0,
                entries: 0..0,
            }))?;
        }
        segments.sort_unstable_by_key(|segment| (segment.row, segment.step));
        Ok(segments)
    }
}
