//! Carries out a scene, with the threads: first its jobs, then transform feedback, and then its tiles.

use super::bins::{Bins, Columns, Row, Segment};
use super::crew::{Crew, Workspace};
use super::feedback::{self, FeedbackBuffers, Transfer};
use super::geometry::{Context, Input};
use super::patches::Patches;
use super::resolve::Resolver;
use super::scene::{Clear, Scene, Step};
use super::shading::Painter;
use super::tile::Tile;
use super::{Statistics, Target};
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
/// What geometry shaders emit is not known until they have run. Once it is this many vertices, the tiles take the steps
/// so far before any more jobs start.
const MAX_EMITTED_VERTICES: usize = 1 << 17;

/// What the threads share while they carry out a scene.
pub(super) struct Flush<'a> {
    pub scene: &'a Scene,
    pub patches: &'a Patches,
    pub target: &'a Target,
    pub crew: &'a Crew,
    pub idle_bins: &'a Mutex<Vec<Bins>>,
    pub resolver: &'a Resolver,
    /// A bit for each attachment that the scene need not store, since it ends the pass.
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

    /// Runs the jobs from step `first` on, as far as the memory for them allows, and says how many steps that was.
    fn run_jobs(&self, dispatcher: &mut Dispatcher, first: usize, bins: &mut Vec<Bins>) -> Result<usize, OutOfMemory> {
        let Self { scene, target, .. } = *self;
        let (filled, emitted) = (Mutex::new(bins), AtomicUsize::new(0));
        self.crew.share(
            dispatcher,
            scene.steps.len() - first,
            scene.load >= SHARED_PRIMITIVES,
            |frame, workspace, steps| {
                let mut bins = self.idle_bins.lock().pop().unwrap_or_default();
                while emitted.load(Relaxed) < MAX_EMITTED_VERTICES
                    && let Some(step) = steps.next().map(|step| first + step)
                {
                    let Step::Job(job) = &scene.steps[step] else { continue };
                    let context = Context { call: &scene.calls[job.call], target, view: job.view, step: step as u32 };
                    let input = match context.call.pipeline.tessellation() {
                        Some(_) => Input::Pieces(&scene.pieces[job.parts.clone()], self.patches),
                        None => Input::Runs(&scene.runs[job.parts.clone()]),
                    };
                    let first_entry = bins.entries.len();
                    // SAFETY: whoever drew keeps the call's memory valid until now.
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
        let Self { scene, crew, .. } = *self;
        let call_of = |step: u32| match &scene.steps[step as usize] {
            Step::Job(job) => &scene.calls[job.call],
            Step::Clear(_) | Step::Resolve(_) => unreachable!("only jobs capture"),
        };
        let transfers = feedback::plan(buffers, bins, call_of, statistics)?;
        let is_large = transfers.iter().map(Transfer::vertices).sum::<usize>() >= SHARED_CAPTURES;
        crew.share(dispatcher, transfers.len(), is_large, |_, _, tasks| {
            // SAFETY: whoever began transform feedback keeps its buffers valid until now.
            tasks.for_each(|task| unsafe { transfers[task].run() });
            Ok(())
        })?;
        Ok(())
    }

    fn run_tiles(&self, dispatcher: &mut Dispatcher, steps: Range<usize>, bins: &[Bins]) -> Result<usize, OutOfMemory> {
        let Self { scene, target, .. } = *self;
        let (discarded, header) =
            (if steps.end == scene.steps.len() { self.discarded } else { 0 }, *dispatcher.header());
        let segments = self.sorted_segments(steps, bins)?;
        let rows = segments.chunk_by(|a, b| a.row == b.row);
        let tiles = try_collect(rows.flat_map(|row| {
            let Columns(first, last) = row.iter().fold(row[0].columns, |all, segment| all.union(segment.columns));
            (first..=last).map(move |column| (row, column))
        }))?;
        self.crew.share(dispatcher, tiles.len(), tiles.len() >= SHARED_TILES, |frame, workspace, tasks| {
            let Workspace { tile, stamps, statistics, .. } = workspace;
            let (mut tile, mut shapes, mut work) = (Tile::new(target, tile)?, Vec::new(), Vec::new());
            for (row, column) in tasks.map(|task| tiles[task]) {
                tile.move_to(row[0].row.tile(column), row[0].row.layer());
                shapes.clear();
                vectorized!(simd => {
                    for segment in row.iter().filter(|segment| segment.columns.contains(column)) {
                        let first = shapes.len();
                        bins[segment.bins as usize].select(simd, &segment.entries, column, &mut shapes)?;
                        work.try_push((segment, first..shapes.len()))?;
                    }
                    Ok::<_, OutOfMemory>(())
                })?;
                let mut resolves = false;
                for (segment, own) in work.drain(..) {
                    let job = match &scene.steps[segment.step as usize] {
                        Step::Job(job) => job,
                        Step::Resolve(_) => {
                            resolves = true;
                            continue;
                        }
                        Step::Clear(clear) => {
                            tile.clear(clear.attachment, clear.words, clear.rect);
                            continue;
                        }
                    };
                    let (call, bins) = (&scene.calls[job.call], &bins[segment.bins as usize]);
                    let Some(kernel) = &call.kernels.fragment else { continue };
                    let context = Context { call, target, view: job.view, step: segment.step };
                    // SAFETY: whoever drew keeps the call's memory valid until now.
                    unsafe {
                        Painter { context, kernel, bins, tile: &mut tile, stamps, frame, statistics }
                            .paint(&shapes, own)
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

    /// The jobs' segments and the other steps', by row and then in the order of the commands.
    fn sorted_segments(&self, steps: Range<usize>, bins: &[Bins]) -> Result<Vec<Segment>, OutOfMemory> {
        let mut segments = Vec::new();
        for (number, bins) in (0..).zip(bins) {
            segments.try_extend(bins.segments.iter().map(|segment| Segment { bins: number, ..segment.clone() }))?;
        }
        for (step, what) in (steps.start as u32..).zip(&self.scene.steps[steps]) {
            let (rect, layers) = match what {
                Step::Job(_) => continue,
                Step::Clear(Clear { rect, layers, .. }) => (*rect, layers),
                Step::Resolve(layers) => (self.target.area, layers),
            };
            let rows = layers.clone().flat_map(|layer| Row::all_of(rect, layer));
            segments.try_extend(rows.map(|row| Segment {
                row,
                step,
                columns: Columns::of(rect),
                bins: 0,
                entries: 0..0,
            }))?;
        }
        segments.sort_unstable_by_key(|segment| (segment.row, segment.step));
        Ok(segments)
    }
}
