//! Executes a scene as a chain of jobs: its geometry, then transform feedback, a list of the tiles that it touches, and
//! then those tiles. Only the tiles wait for the scene before, so one scene's geometry runs beside another's tiles.

use super::binning::bins::{Bins, Segment, TileColumns, TileRow};
use super::geometry::feedback::{self, FeedbackBuffers, FeedbackCopy};
use super::geometry::task::GeometryInput;
use super::geometry::tessellation::Patches;
use super::scene::{ClearRect, GeometryContext, Scene, SceneStep};
use super::tiles::resolve::Resolves;
use super::tiles::shading::TileRasterizer;
use super::tiles::tile::Tile;
use super::workspace::{Pools, Workspace};
use super::{RenderTarget, Statistics};
use crate::OutOfMemory;
use crate::fallible::{TryGrow, headroom};
use crate::shader::program::Frame;
use crate::simd::vectorized;
use crate::tasks::graph::{Plan, TaskGraph};
use crate::tasks::job::{JobId, Tasks};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tachylite::abi::Header;

/// Fewer primitives or captured vertices than these are not worth waking threads for.
const SHARED_PRIMITIVES: u32 = 256;
const SHARED_CAPTURES: usize = 1 << 13;
/// What geometry shaders emit is not known until they have run. To bound memory, once they have emitted this many
/// vertices, the tiles consume the steps so far before more tasks start.
const MAX_EMITTED_VERTICES: usize = 1 << 17;

/// A scene that is being executed. It owns what its jobs need, since the renderer goes on to the next.
pub(super) struct Flush {
    pub scene: Scene,
    pub target: RenderTarget,
    pub header: Header,
    pub pools: Arc<Pools>,
    /// If the scene ends the render pass: its resolves, and a bit for each attachment that need not be stored.
    pub resolves: Resolves,
    pub discarded: u32,
}

impl Drop for Flush {
    fn drop(&mut self) {
        self.scene.clear();
        self.pools.scenes.give_back(std::mem::take(&mut self.scene));
    }
}

impl Flush {
    /// Starts the scene's jobs, and gives the last. Its tiles come after the job `last_tiles`.
    ///
    /// # Safety
    /// The memory of the target and the calls must be valid until that job has been waited for, and `feedback`'s now.
    pub unsafe fn start(
        self,
        graph: &mut TaskGraph,
        mut last_tiles: JobId,
        patches: &Patches,
        mut feedback: Option<&mut FeedbackBuffers>,
        statistics: &mut Statistics,
    ) -> Result<JobId, OutOfMemory> {
        let (flush, mut first) = (Arc::new(self), 0);
        let (scene, steps) = (&flush.scene, flush.scene.steps.len());
        // The patches and feedback buffers are only borrowed, and a geometry shader may end a round early.
        let waits_for_geometry = feedback.is_some() || scene.amplifies;
        let patches = scene.amplifies.then_some(patches);
        if scene.amplifies {
            // Such scenes can be the largest, so they are not held two at a time.
            graph.wait(last_tiles)?;
        }
        while first < steps && !graph.cancellation().is_cancelled() {
            headroom()?;
            let round = Arc::new(Round::new(flush.clone(), first));
            let [shading, listing, counting, drawing] = [(); 4].map(|()| round.clone());
            // SAFETY: the caller vouches for the calls and the target. The jobs own all else that they use, but for
            // `patches`, and a job that has those is waited for at once.
            unsafe {
                let geometry = graph.start(
                    Plan::new(&"geometry").shared_if(scene.load >= SHARED_PRIMITIVES),
                    move || first as u64..steps as u64,
                    move |scratch, tasks| shading.run_geometry(scratch.get()?, tasks, patches),
                )?;
                first =
                    if waits_for_geometry { graph.wait(geometry).map(|()| round.end.load(Relaxed))? } else { steps };
                if let Some(buffers) = &mut feedback {
                    round.capture(graph, buffers, statistics)?;
                }
                let list = graph.start(
                    Plan { after: [geometry, JobId::default()], ..Plan::new(&"list tiles") },
                    || 0..1,
                    move |_, tasks| tasks.claim().map_or(Ok(()), |_| listing.list_tiles()),
                )?;
                let tiles = graph.start(
                    Plan { after: [list, last_tiles], ..Plan::new(&"tile") },
                    move || 0..counting.tiles.get().map_or(0, |list| list.tiles.len() as u64),
                    move |scratch, tasks| drawing.run_tiles(scratch.get()?, tasks),
                )?;
                last_tiles = last_tiles.max(tiles);
            }
            if first < steps {
                graph.wait(last_tiles)?;
            }
        }
        Ok(last_tiles)
    }
}

/// The steps of a scene that go through the tiles together: all of them, unless [`MAX_EMITTED_VERTICES`] is reached.
struct Round {
    flush: Arc<Flush>,
    /// One past the last step that a thread has claimed.
    end: AtomicUsize,
    emitted_vertices: AtomicUsize,
    /// Each thread's output, until it moves to `tiles`.
    filled: Mutex<Vec<Bins>>,
    tiles: OnceLock<TileList>,
}

/// The tiles that a round touches, and where to find their work.
struct TileList {
    bins: Vec<Bins>,
    /// Sorted by row.
    rows: Vec<RowPart>,
    /// Each tile's range of `rows`, and its column.
    tiles: Vec<(Range<usize>, u8)>,
}

/// The segments that one thread's bins have in one row of tiles.
struct RowPart {
    row: TileRow,
    columns: TileColumns,
    bins: usize,
    segments: Range<usize>,
}

impl Drop for Round {
    fn drop(&mut self) {
        for mut bins in self.tiles.take().into_iter().flat_map(|list| list.bins) {
            bins.clear();
            self.flush.pools.bins.give_back(bins);
        }
    }
}

impl Round {
    fn new(flush: Arc<Flush>, first: usize) -> Self {
        let (emitted_vertices, filled, tiles) = Default::default();
        Self { flush, end: first.into(), emitted_vertices, filled, tiles }
    }

    /// Bins the steps that this thread claims.
    ///
    /// # Safety
    /// The memory that the calls name must be valid.
    unsafe fn run_geometry(
        &self,
        frame: &mut Frame,
        tasks: &mut Tasks,
        patches: Option<&Patches>,
    ) -> Result<(), OutOfMemory> {
        let Flush { scene, target, pools, .. } = &*self.flush;
        pools.with_workspace(|Workspace { geometry, statistics, .. }| {
            let Some(mut step) = tasks.claim_one() else { return Ok(()) };
            // Going on with the bins of a thread that has left keeps them as few as the threads.
            let mut bins = self.filled.lock().pop().or_else(|| pools.bins.take()).unwrap_or_default();
            loop {
                match &scene.steps[step] {
                    SceneStep::Clear(ClearRect { rect, layers, .. }) => bins.add_area(step as u32, *rect, layers)?,
                    SceneStep::Resolve(layers) => bins.add_area(step as u32, target.area, layers)?,
                    SceneStep::Geometry(task) => {
                        let (call, first_entry) = (&scene.calls[task.call], bins.entries.len());
                        tasks.note_draw(call.pipeline.name(), &call.label);
                        let context = GeometryContext { call, target, view: task.view, step: step as u32 };
                        let input = match call.pipeline.tessellation().and(patches) {
                            Some(patches) => GeometryInput::Slices(&scene.slices[task.parts.clone()], patches),
                            None => GeometryInput::Runs(&scene.runs[task.parts.clone()]),
                        };
                        // SAFETY: the caller guarantees that the call's memory is valid.
                        let emitted = unsafe { geometry.run(frame, context, input, &mut bins, statistics) }?;
                        bins.finish_task(context.step, first_entry)?;
                        if emitted != 0
                            && self.emitted_vertices.fetch_add(emitted, Relaxed) + emitted >= MAX_EMITTED_VERTICES
                        {
                            tasks.drop_the_rest();
                        }
                    }
                }
                let Some(next) = tasks.claim_one() else { break };
                step = next;
            }
            self.end.fetch_max(step + 1, Relaxed);
            bins.sort_segments()?;
            self.filled.lock().try_push(bins)
        })
    }

    /// # Safety
    /// The buffers must be valid.
    unsafe fn capture(
        &self,
        graph: &mut TaskGraph,
        buffers: &mut FeedbackBuffers,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (scene, bins) = (&self.flush.scene, self.filled.lock());
        let call_of = |step: u32| match &scene.steps[step as usize] {
            SceneStep::Geometry(task) => &scene.calls[task.call],
            SceneStep::Clear(_) | SceneStep::Resolve(_) => unreachable!("only geometry is captured"),
        };
        let copies = feedback::plan(buffers, &bins, call_of, statistics)?;
        let is_large = copies.iter().map(FeedbackCopy::vertices).sum::<usize>() >= SHARED_CAPTURES;
        // SAFETY: the caller guarantees that the buffers are valid.
        let copy = |index| unsafe { copies[index as usize].run() };
        graph.for_each(Plan::new(&"transform feedback").shared_if(is_large), copies.len() as u64, copy);
        Ok(())
    }

    /// Merges the rows of each thread's bins. Their segments stay where they are, for each tile to merge its own.
    fn list_tiles(&self) -> Result<(), OutOfMemory> {
        let (bins, mut rows, mut tiles) = (std::mem::take(&mut *self.filled.lock()), Vec::new(), Vec::new());
        for (number, bins) in bins.iter().enumerate() {
            let parts = bins.rows.iter().cloned();
            rows.try_extend(parts.map(|(row, columns, segments)| RowPart { row, columns, bins: number, segments }))?;
        }
        rows.sort_unstable_by_key(|part| part.row);
        let mut start = 0;
        for parts in rows.chunk_by(|a, b| a.row == b.row) {
            let TileColumns(first, last) = parts.iter().fold(parts[0].columns, |all, part| all.union(part.columns));
            tiles.try_extend((first..=last).map(|column| (start..start + parts.len(), column)))?;
            start += parts.len();
        }
        self.tiles.get_or_init(|| TileList { bins, rows, tiles });
        Ok(())
    }

    /// Runs all the steps that touch each tile that this thread claims, in command order.
    ///
    /// # Safety
    /// The target, and the memory that the calls name, must be valid.
    unsafe fn run_tiles(&self, frame: &mut Frame, tasks: &mut Tasks) -> Result<(), OutOfMemory> {
        let Some(TileList { bins, rows, tiles }) = self.tiles.get() else { return Ok(()) };
        let Flush { scene, target, header, pools, resolves, discarded } = &*self.flush;
        let discarded = if self.end.load(Relaxed) == scene.steps.len() { *discarded } else { 0 };
        pools.with_workspace(|Workspace { tile, stamps, statistics, .. }| {
            let (mut tile, mut primitives) = (Tile::new(target, tile)?, Vec::new());
            let mut work: Vec<(&Segment, &Bins, Range<usize>)> = Vec::new();
            while let Some(index) = tasks.claim_one() {
                let (parts, column) = (&rows[tiles[index].0.clone()], tiles[index].1);
                tile.move_to(parts[0].row.tile(column), parts[0].row.layer());
                for part in parts.iter().filter(|part| part.columns.contains(column)) {
                    let (bins, touches) = (&bins[part.bins], |segment: &&Segment| segment.columns.contains(column));
                    work.try_extend(
                        bins.segments[part.segments.clone()].iter().filter(touches).map(|it| (it, bins, 0..0)),
                    )?;
                }
                work.sort_unstable_by_key(|(segment, ..)| segment.step);
                primitives.clear();
                vectorized!(simd => {
                    for (segment, bins, own) in &mut work {
                        let first = primitives.len();
                        bins.select(simd, &segment.entries, column, &mut primitives)?;
                        *own = first..primitives.len();
                    }
                    Ok::<_, OutOfMemory>(())
                })?;
                let mut is_resolved = false;
                for (segment, bins, own) in work.drain(..) {
                    let task = match &scene.steps[segment.step as usize] {
                        SceneStep::Geometry(task) => task,
                        SceneStep::Resolve(_) => {
                            is_resolved = true;
                            continue;
                        }
                        SceneStep::Clear(clear) => {
                            tile.clear(clear.attachment, clear.words, clear.rect);
                            continue;
                        }
                    };
                    let call = &scene.calls[task.call];
                    let Some(kernel) = call.kernels.fragment.as_ref().filter(|_| !own.is_empty()) else { continue };
                    tasks.note_draw(call.pipeline.name(), &call.label);
                    let context = GeometryContext { call, target, view: task.view, step: segment.step };
                    // SAFETY: the caller guarantees that the call's memory is valid.
                    unsafe {
                        TileRasterizer { context, kernel, bins, tile: &mut tile, stamps, frame, statistics }
                            .draw(&primitives, own)
                    }?;
                }
                tile.store(discarded);
                if is_resolved {
                    resolves.run(&mut tile, frame, header)?;
                }
            }
            Ok(())
        })
    }
}
