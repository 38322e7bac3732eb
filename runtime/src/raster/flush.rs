//! Executes a scene as a chain of jobs: its new kernels, its geometry, transform feedback, a list of the tiles that it
//! touches, and then those tiles. A tile waits for all earlier passes, but within its own pass only for the same tile
//! of earlier scenes. So the geometry and the tiles of several scenes run at once.

use super::binning::bins::{Bins, Segment, TileColumns, TileRow};
use super::geometry::feedback::{self, FeedbackBuffers, FeedbackCopy};
use super::geometry::task::GeometryInput;
use super::geometry::tessellation::Patches;
use super::scene::{ClearRect, GeometryContext, Scene, SceneStep};
use super::tiles::resolve::Resolves;
use super::tiles::shading::{TileDraw, TileRenderer};
use super::workspace::{Pools, Workspace};
use super::{RenderTarget, Statistics};
use crate::fallible::{TryGrow, headroom};
use crate::shader::program::Frame;
use crate::simd::vectorized_wide;
use crate::tasks::graph::{Plan, TaskGraph};
use crate::tasks::job::{JobId, Tasks};
use crate::tasks::serial_queues::{QueueServer, SerialQueues};
use crate::{Memory, OutOfMemory};
use fearless_simd::Level;
use parking_lot::Mutex;
use std::collections::VecDeque;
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

/// The fewest scenes that may be under way at once. Beyond that there is one for each two threads.
const MIN_SCENES: usize = 2;
/// The most scenes that may be under way, and about the most that their bins may hold together.
const MAX_SCENES: usize = 16;
const MAX_BYTES_UNDER_WAY: u64 = 1 << 29;

/// Identifies a tile: the number of its pass, its layer and its first pixel.
type TileKey = (u32, u32, [i32; 2]);
/// For each tile, the rounds that have yet to draw it, each with the tile's index in its list.
type TileQueues = SerialQueues<TileKey, (Arc<Round>, usize)>;

/// What a scene has to know of those before it.
pub(super) struct SceneOrder {
    tile_queues: Arc<TileQueues>,
    pass: u32,
    /// The last job of the earlier passes, the last that lists tiles, and the last of all.
    earlier_passes: JobId,
    last_list: JobId,
    last_job: JobId,
    /// The last job of each scene that may be under way.
    scenes: VecDeque<JobId>,
}

impl SceneOrder {
    pub fn new() -> Self {
        let (pass, earlier_passes, last_list, last_job) = Default::default();
        let (tile_queues, scenes) = (Arc::new(TileQueues::new()), VecDeque::with_capacity(MAX_SCENES));
        Self { tile_queues, pass, earlier_passes, last_list, last_job, scenes }
    }

    pub fn begin_pass(&mut self) {
        (self.pass, self.earlier_passes) = (self.pass.wrapping_add(1), self.last_job);
    }

    /// Waits until another scene, whose bins will take about `bin_bytes`, may start.
    pub fn wait_for_room(&mut self, graph: &mut TaskGraph, bin_bytes: u64) -> Result<(), OutOfMemory> {
        let affordable = (MAX_BYTES_UNDER_WAY / bin_bytes.max(1)) as usize;
        let limit = (graph.planned_threads() / 2).min(affordable).clamp(MIN_SCENES, MAX_SCENES);
        let excess = (self.scenes.len() + 1).saturating_sub(limit);
        self.scenes.drain(..excess).try_for_each(|scene| graph.wait(scene))
    }

    /// Forgets the scenes so far, whose jobs have all ended.
    pub fn clear(&mut self) {
        self.scenes.clear();
        self.tile_queues.clear();
    }
}

/// A scene that is being executed. It owns what its jobs need, since the renderer goes on to the next.
pub(super) struct Flush {
    pub scene: Scene,
    pub target: RenderTarget,
    /// Keeps alive the target's memory that is the renderer's own.
    pub _implicit_images: Option<Arc<Vec<Memory>>>,
    pub header: Header,
    pub pools: Arc<Pools>,
    /// The instruction set for vector code.
    pub level: Level,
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
    /// Starts the scene's jobs.
    ///
    /// # Safety
    /// The memory of the target and the calls must be valid until the graph has finished, and `feedback`'s now.
    pub unsafe fn start(
        self,
        graph: &mut TaskGraph,
        order: &mut SceneOrder,
        patches: &Patches,
        mut feedback: Option<&mut FeedbackBuffers>,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (flush, mut first) = (Arc::new(self), 0);
        let (scene, steps) = (&flush.scene, flush.scene.steps.len());
        // The patches and feedback buffers are only borrowed, and a geometry shader may end a round early.
        let waits_for_geometry = feedback.is_some() || scene.amplifies;
        let patches = scene.amplifies.then_some(patches);
        if scene.amplifies {
            // Such scenes can be the largest, so they are not held two at a time.
            graph.wait(order.last_job)?;
        }
        let (compiling, new_kernels) = (flush.clone(), scene.calls.new_kernels() as u64);
        // SAFETY: the caller vouches for the calls, and the job owns the scene.
        let compiled = unsafe {
            graph.start(
                Plan::new(&"compile"),
                move || 0..new_kernels,
                move |_, tasks| {
                    std::iter::from_fn(|| tasks.claim_one()).try_for_each(|it| compiling.scene.calls.compile(it))
                },
            )
        }?;
        while first < steps && !graph.cancellation().is_cancelled() {
            headroom()?;
            let round = Arc::new(Round::new(flush.clone(), order.pass, first));
            let [filled_queues, queues] = [(); 2].map(|()| order.tile_queues.clone());
            let [shading, listing, counting, drawing] = [(); 4].map(|()| round.clone());
            // SAFETY: the caller vouches for the calls and the target. The jobs own all else that they use, but for
            // `patches`, and a job that has those is waited for at once.
            unsafe {
                let geometry = graph.start(
                    Plan { after: [compiled, JobId::default()], ..Plan::new(&"geometry") }
                        .shared_if(scene.load >= SHARED_PRIMITIVES),
                    move || first as u64..steps as u64,
                    move |scratch, tasks| shading.run_geometry(scratch.get()?, tasks, patches),
                )?;
                first =
                    if waits_for_geometry { graph.wait(geometry).map(|()| round.end.load(Relaxed))? } else { steps };
                if let Some(buffers) = &mut feedback {
                    round.capture(graph, buffers, statistics)?;
                }
                let list = graph.start(
                    Plan { after: [geometry, order.last_list], ..Plan::new(&"list tiles") },
                    || 0..1,
                    move |_, tasks| tasks.claim().map_or(Ok(()), |_| listing.list_tiles(&filled_queues)),
                )?;
                let tiles = graph.start(
                    Plan { after: [list, JobId::default()], after_all: order.earlier_passes, ..Plan::new(&"tile") },
                    move || 0..counting.tiles.get().map_or(0, |list| list.tiles.len() as u64),
                    move |scratch, tasks| drawing.serve_tiles(scratch.get()?, tasks, &queues),
                )?;
                (order.last_list, order.last_job) = (order.last_list.max(list), order.last_job.max(tiles));
            }
            if first < steps {
                graph.wait(order.last_job)?;
            }
        }
        order.scenes.push_back(order.last_job);
        Ok(())
    }
}

/// The steps of a scene that go through the tiles together: all of them, unless [`MAX_EMITTED_VERTICES`] is reached.
struct Round {
    flush: Arc<Flush>,
    pass: u32,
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

/// One thread's source of tiles: those that it claims of the job of the round `own`, in whichever rounds are due there.
struct TileTasks<'a, 'job> {
    own: &'a Round,
    tasks: &'a mut Tasks<'job>,
    server: QueueServer<'a, TileKey, (Arc<Round>, usize)>,
}

impl TileTasks<'_, '_> {
    fn next(&mut self) -> &mut Option<(Arc<Round>, usize)> {
        self.server.next(|| {
            let key = self.own.tile_key(self.tasks.claim_one()?);
            self.tasks.note_chain(key);
            Some(key)
        })
    }

    /// The index of the next tile to draw, if that is one of `round`.
    fn claim_in(&mut self, round: &Round) -> Option<usize> {
        self.next().take_if(|(next, _)| std::ptr::eq(&**next, round)).map(|(_, index)| index)
    }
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
    fn new(flush: Arc<Flush>, pass: u32, first: usize) -> Self {
        let (emitted_vertices, filled, tiles) = Default::default();
        Self { flush, pass, end: first.into(), emitted_vertices, filled, tiles }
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
                        // SAFETY: the caller guarantees that the call's tables are valid.
                        let (call, first_entry) = (&unsafe { scene.calls.resolve(task.call) }?, bins.entries.len());
                        tasks.note_draw(call.pipeline.name(), call.label);
                        let context = GeometryContext {
                            call,
                            target,
                            level: self.flush.level,
                            view: task.view,
                            step: step as u32,
                        };
                        let input = match call.pipeline.tessellation().and(patches) {
                            Some(patches) => GeometryInput::Slices(&scene.slices[task.parts.clone()], patches),
                            None if call.pipeline.mesh().is_some() => {
                                GeometryInput::Meshes(&scene.mesh_runs[task.parts.clone()], &scene.payloads)
                            }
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
            SceneStep::Geometry(task) => scene.calls.get(task.call),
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
    fn list_tiles(self: &Arc<Self>, queues: &TileQueues) -> Result<(), OutOfMemory> {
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
        let count = self.tiles.get_or_init(|| TileList { bins, rows, tiles }).tiles.len();
        queues.extend((0..count).map(|index| (self.tile_key(index), (self.clone(), index))))
    }

    fn tile_key(&self, index: usize) -> TileKey {
        let TileList { rows, tiles, .. } = self.tiles.get().expect("the tiles have been listed");
        let (row, column) = (rows[tiles[index].0.start].row, tiles[index].1);
        (self.pass, row.layer(), row.tile(column).min)
    }

    /// Draws the tiles that this thread claims, for every round that waits for them.
    ///
    /// # Safety
    /// As for [`Self::run_tiles`], for all rounds in `queues`.
    unsafe fn serve_tiles(
        self: &Arc<Self>,
        frame: &mut Frame,
        tasks: &mut Tasks,
        queues: &TileQueues,
    ) -> Result<(), OutOfMemory> {
        let (mut tasks, mut due) =
            (TileTasks { own: self, tasks, server: QueueServer::new(queues) }, Some(self.clone()));
        while let Some(round) = due {
            // SAFETY: the caller's promise.
            unsafe { round.run_tiles(frame, &mut tasks) }?;
            due = tasks.next().as_ref().map(|(round, _)| round.clone());
        }
        Ok(())
    }

    /// Runs all the steps that touch each tile that this thread claims, in command order.
    ///
    /// # Safety
    /// The target, and the memory that the calls name, must be valid.
    unsafe fn run_tiles(&self, frame: &mut Frame, tasks: &mut TileTasks) -> Result<(), OutOfMemory> {
        let Some(TileList { bins, rows, tiles }) = self.tiles.get() else { return Ok(()) };
        let Flush { scene, target, header, pools, level, resolves, discarded, .. } = &*self.flush;
        let discarded = if self.end.load(Relaxed) == scene.steps.len() { *discarded } else { 0 };
        pools.with_workspace(|Workspace { tiles: scratch, statistics, .. }| {
            let mut tile = TileRenderer::new(target, scratch, frame, statistics, *level)?;
            let mut work: Vec<(&Segment, &Bins, Range<usize>)> = Vec::new();
            while let Some(index) = tasks.claim_in(self) {
                let (parts, column) = (&rows[tiles[index].0.clone()], tiles[index].1);
                tile.begin(parts[0].row.tile(column), parts[0].row.layer());
                for part in parts.iter().filter(|part| part.columns.contains(column)) {
                    let (bins, touches) = (&bins[part.bins], |segment: &&Segment| segment.columns.contains(column));
                    work.try_extend(
                        bins.segments[part.segments.clone()].iter().filter(touches).map(|it| (it, bins, 0..0)),
                    )?;
                }
                work.sort_unstable_by_key(|(segment, ..)| segment.step);
                let primitives = &mut tile.primitives;
                vectorized_wide!(*level, simd => {
                    for (segment, bins, own) in &mut work {
                        let first = primitives.len();
                        bins.select(simd, &segment.entries, column, primitives)?;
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
                            // SAFETY: the caller guarantees that the target is valid.
                            unsafe { tile.clear(clear) }?;
                            continue;
                        }
                    };
                    if own.is_empty() {
                        continue;
                    }
                    let call = scene.calls.get(task.call);
                    let Some(kernel) = &call.kernels.fragment else { continue };
                    tasks.tasks.note_draw(call.pipeline.name(), call.label);
                    // SAFETY: the caller guarantees that the call's memory is valid.
                    unsafe { tile.draw(&TileDraw { call, task, kernel, bins }, own) }?;
                }
                // SAFETY: as above.
                unsafe { tile.end(discarded, is_resolved.then_some((resolves, header))) }?;
            }
            Ok(())
        })
    }
}
