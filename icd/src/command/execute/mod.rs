//! Executes recorded commands on the queue's thread, by handing each to the runtime's dispatcher, rasteriser or
//! transfer engine.
//!
//! Dispatches, transfers, ray tracing commands and render passes overlap unless a barrier lies between them, though the
//! renderer keeps the passes' tiles in order. After [`Command::BarrierExceptGeometry`], a pass's geometry may still
//! overlap earlier passes. Commands that only set state, and those that begin and end occlusion queries, wait for
//! nothing. The rest (events, other queries, conditions and transform feedback) wait for all work that has started.

mod generated;
mod padded_vertices;
mod running_transfers;

use crate::Result;
use crate::device::DeviceContext;
use crate::graphics::attachment::Clear;
use crate::memory::read_words;
use crate::monitor::FOREVER;
use crate::pipeline::out_of_memory_cause;
use crate::query::{Queries, QueryCounters};
use crate::recording::indirect::{AnyDraw, IndirectDraws};
use crate::recording::rays::RayCommand;
use crate::recording::{BindPoint, Command, Recording, feedback};
use crate::vk;
use padded_vertices::PaddedVertices;
use running_transfers::RunningTransfers;
use std::borrow::Cow;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tachylite::abi;
use tachylite::abi::heaps::Location;
use tachylite_runtime::fallible::{TryGrow, headroom};
use tachylite_runtime::raster::{self, Renderer};
use tachylite_runtime::{
    Allocations, Dispatcher, Grid, OutOfMemory, Program, Seat, Variants, clock_nanos, table_of, trace,
};

type GraphicsBinding<'a> = (&'a Arc<raster::LinkedShaders>, &'a Arc<raster::DrawState>);

/// The queue's execution state, which is reused from one command buffer to the next.
pub struct Executor<'a> {
    context: &'a DeviceContext,
    /// Its place among the device's threads, while it executes a command buffer.
    seat: Option<Seat<'a>>,
    /// For each [`BindPoint`], what holds its descriptor tables and push constants, and starts its work.
    dispatchers: [Dispatcher; BindPoint::ALL.len()],
    transfers: RunningTransfers,
    renderer: Renderer,
    pass: Option<PassResources>,
    padded_vertices: PaddedVertices,
    /// Whether a command may have written to sparse pages that have no memory, since such writes were last undone.
    may_have_written: bool,
    /// The tables of allocations of the dispatches, ray tracing commands and ended passes that may still be running.
    in_flight: Vec<Arc<Allocations>>,
    /// The programs of those dispatches, which their shaders may evict meanwhile.
    variants_in_flight: Vec<Arc<Program>>,
    /// The table of this command buffer's last dispatch, which the next can usually use too.
    last_allocations: Option<Arc<Allocations>>,
    /// Whether a [`Command::BarrierExceptGeometry`] has left passes running, which all but other passes must wait for.
    follows_passes: bool,
    /// Whether conditional rendering is active with a predicate that skips commands.
    skips_commands: bool,
    compute_invocations: u64,
    /// The counter of the active occlusion query.
    samples_passed: Option<Arc<AtomicU64>>,
    /// The occlusion queries that have ended, but whose draws may not have.
    ended_occlusions: Vec<(Arc<Queries>, Range<usize>, Arc<AtomicU64>)>,
}

/// What must stay alive until a render pass ends. Draws are binned, and may not run before then.
struct PassResources {
    allocations: Arc<Allocations>,
}

impl Command {
    /// Whether it only sets state for later commands.
    fn sets_state(&self) -> bool {
        use Command::*;
        matches!(
            self,
            BindCompute(_)
                | BindGraphics(..)
                | BindSet { .. }
                | BindDynamicBuffers { .. }
                | PushConstants { .. }
                | Label(_)
        )
    }

    /// Whether it is work outside a render pass, which only barriers order.
    fn is_work_outside_pass(&self) -> bool {
        use Command::*;
        matches!(self, Dispatch(_) | DispatchIndirect(_) | Copy { .. } | Update { .. } | Fill { .. })
            || matches!(self, Transfer(_) | CopyIndirect(_) | Rays(_))
            || matches!(self, Generated(it) if it.layout.bind_point != vk::PipelineBindPoint::GRAPHICS)
    }

    /// Whether it needs no wait for running work before it executes. The renderer keeps the tiles of passes in order,
    /// and a barrier does its own waiting.
    fn needs_no_wait(&self) -> bool {
        use Command::*;
        matches!(self, BeginPass(_) | Clear(_) | ClearAttachment(_) | EndPass | Execute(_))
            || matches!(self, Barrier | BarrierExceptGeometry | RegionBarrier | BeginOcclusion | EndOcclusion(..))
            || matches!(self, Draw(_) | DrawMeshes(_) | DrawIndirect(_) | DrawIndirectByteCount(_) | Generated(_))
    }

    /// Whether the runtime's own code may write memory for it. Unlike a shader, that ignores residency.
    fn may_write_unguarded(&self) -> bool {
        use Command::*;
        !self.sets_state() && !matches!(self, Dispatch(_) | DispatchIndirect(_) | Barrier | BarrierExceptGeometry)
    }
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a DeviceContext) -> Self {
        let settings = &context.instance.settings;
        let dispatcher = Dispatcher::new(context.workers().clone(), context.monitor.cancellation.clone());
        Self {
            context,
            seat: None,
            dispatchers: std::array::from_fn(|_| dispatcher.sibling()),
            transfers: RunningTransfers::new(dispatcher, settings.into()),
            renderer: Renderer::new(settings.into()),
            pass: None,
            padded_vertices: PaddedVertices::default(),
            may_have_written: false,
            in_flight: Vec::new(),
            variants_in_flight: Vec::new(),
            last_allocations: None,
            follows_passes: false,
            skips_commands: false,
            compute_invocations: 0,
            samples_passed: None,
            ended_occlusions: Vec::new(),
        }
    }

    /// Runs a recording. An error means that the device is lost.
    ///
    /// # Safety
    /// The buffers, images and descriptor sets that it uses must be alive.
    pub unsafe fn run(&mut self, recording: &Recording) -> Result {
        self.skips_commands = false;
        self.seat = Some(self.context.workers().take_seat());
        trace::command_buffer(|| {
            // SAFETY: the caller keeps the resources alive during this call, and all work is finished within it.
            let run = || unsafe { self.run_commands(recording).and_then(|()| self.end_pass()) };
            let mut outcome = catch_unwind(AssertUnwindSafe(run));
            // A wait resumes the panic of a job, and must then be repeated for the other kinds of work.
            let finished = loop {
                match catch_unwind(AssertUnwindSafe(|| self.wait_for_jobs())) {
                    Ok(finished) => break finished,
                    Err(payload) => outcome = Err(payload),
                }
            };
            self.discard_unbound_writes();
            (self.last_allocations, self.seat) = (None, None);
            outcome.unwrap_or_else(|payload| resume_unwind(payload)).and(finished)
        })
    }

    /// # Safety
    /// As for [`Self::run`], until the pass, if any, has ended and all work has finished. The recording must live as
    /// long.
    unsafe fn run_commands(&mut self, recording: &Recording) -> Result {
        // Bindings are not inherited between command buffers, and the sets of an earlier one may have been freed.
        self.dispatchers.iter_mut().for_each(Dispatcher::clear_tables);
        let monitor = &self.context.monitor;
        let (mut shader, mut graphics) = (None, None);
        for (index, command) in recording.commands.iter().enumerate() {
            // Whether the command may be left running. Before a barrier that would only move it to another thread.
            let mut overlaps = false;
            if command.is_work_outside_pass() {
                if std::mem::take(&mut self.follows_passes) {
                    self.finish()?;
                }
                let next = recording.commands[index + 1..].iter().find(|it| !it.sets_state());
                overlaps =
                    next.is_some_and(|next| next.is_work_outside_pass() || matches!(next, Command::BeginPass(_)));
            } else if !command.sets_state() && !command.needs_no_wait() {
                self.finish()?;
            }
            self.may_have_written |= command.may_write_unguarded();
            match command {
                _ if self.skips_commands && command.is_conditional() => {}
                Command::SetCondition(it) => {
                    // SAFETY: the caller's promise.
                    self.skips_commands = it.as_ref().is_some_and(|it| unsafe { it.is_false() })
                }
                Command::BindCompute(bound) => shader = Some(bound),
                Command::BindGraphics(pipeline, state) => graphics = Some((pipeline, state)),
                &Command::BindSet { point, index, set } => self.dispatchers[point as usize].set_table(index, set.table),
                &Command::BindDynamicBuffers { point, table, ref records } => {
                    self.dispatchers[point as usize]
                        .set_table(table, table_of(&recording.dynamic_buffers[records.clone()]));
                }
                Command::PushConstants { point, offset, bytes } => {
                    let values = &recording.data[bytes.clone()];
                    self.dispatchers[*point as usize].write_push_constants(*offset, values);
                }
                // SAFETY: the caller's promise.
                Command::BeginPass(target) => unsafe { self.begin_pass(target) }?,
                Command::Clear(clear) | Command::ClearAttachment(clear) => {
                    let &Clear { aspect, value, rect, ref layers } = clear;
                    if self.pass.is_some() {
                        let cleared = self.renderer.clear(aspect, value, rect, layers.clone());
                        cleared.map_err(|_| self.out_of_memory("a render pass"))?;
                    }
                }
                // SAFETY: the caller's promise.
                &Command::Draw(draw) => unsafe { self.draw(graphics, AnyDraw::Vertices(draw)) }?,
                // SAFETY: the caller's promise.
                &Command::DrawMeshes(count) => unsafe { self.draw(graphics, AnyDraw::Meshes { count, index: 0 }) }?,
                // SAFETY: the caller's promise.
                Command::DrawIndirect(indirect) => unsafe { self.draw_indirect(graphics, indirect) }?,
                // SAFETY: the caller's promise.
                Command::Generated(commands) => unsafe { self.run_generated(commands, shader) }?,
                // SAFETY: the caller's promise.
                Command::CopyIndirect(copies) => unsafe { self.copy_indirect(copies) }?,
                Command::DrawIndirectByteCount(captured) => {
                    // SAFETY: the caller's promise.
                    unsafe { self.draw(graphics, AnyDraw::Vertices(captured.draw())) }?
                }
                // SAFETY: the caller's promise, and no buffer has 4 GiB.
                Command::BeginFeedback(start) => unsafe { self.renderer.begin_feedback(start.buffers()) },
                // SAFETY: the caller's promise.
                Command::EndFeedback(counters) => unsafe { self.end_feedback(counters) }?,
                Command::Barrier => self.barrier()?,
                Command::BarrierExceptGeometry if self.allocations().has_page_maps() => self.barrier()?,
                Command::BarrierExceptGeometry => {
                    self.follows_passes = true;
                    self.padded_vertices.invalidate();
                    self.finish_outside_work()?;
                }
                Command::RegionBarrier => self.renderer.region_barrier(),
                Command::Label(label) => label.apply(),
                // SAFETY: the caller's promise.
                Command::EndPass => unsafe { self.end_pass() }?,
                // SAFETY: the caller's promise.
                &Command::Dispatch(grid) => unsafe { self.dispatch(shader.map(Arc::as_ref), grid, overlaps) }?,
                // SAFETY: the caller's promise.
                &Command::DispatchIndirect(arguments) => unsafe {
                    self.dispatch(
                        shader.map(Arc::as_ref),
                        Grid { base: [0; 3], count: read_words(arguments).unwrap_or_default() },
                        overlaps,
                    )?;
                },
                // SAFETY: the caller's promise.
                &Command::Copy { from, to } => self.transfer(|it| unsafe { it.copy(from, to, overlaps) })?,
                Command::Update { to, bytes } => {
                    let from = abi::Buffer { base: recording.data[bytes.clone()].as_ptr() as u64, size: to.size };
                    // SAFETY: the caller's promise, and as many bytes were recorded as the destination has.
                    self.transfer(|it| unsafe { it.copy(from, *to, overlaps) })?;
                }
                // SAFETY: the caller's promise.
                &Command::Fill { to, word } => self.transfer(|it| unsafe { it.fill(to, word, overlaps) })?,
                // SAFETY: the caller's promise.
                Command::Transfer(operation) => self.transfer(|it| unsafe { it.operate(operation, overlaps) })?,
                // SAFETY: the caller's promise.
                Command::Rays(work) => unsafe { self.rays(work, overlaps) }?,
                Command::SetEvent { event, signalled } => event.set((*signalled).into()),
                Command::WaitEvent(event) => self.unseated(|| monitor.wait_until(FOREVER, || event.get() != 0))?,
                Command::ResetQueries(pool, queries) => pool.reset(queries.clone()),
                &Command::BeginQuery(ref pool, query, stream) => pool.begin(query, self.counts(stream)),
                Command::EndQuery(pool, queries, stream) => {
                    pool.end(queries.clone(), self.counts(*stream));
                    monitor.notify();
                }
                Command::BeginOcclusion => self.begin_occlusion()?,
                Command::EndOcclusion(pool, queries) => self.end_occlusion(pool, queries.clone())?,
                Command::WriteTimestamp(pool, queries) => {
                    pool.write(queries.clone(), clock_nanos());
                    monitor.notify();
                }
                Command::CopyQueryResults(pool, readback) => {
                    // SAFETY: the caller's promise. Results that are not ready are no error here.
                    self.unseated(|| unsafe { pool.read(readback, monitor) }).or_else(|_| monitor.check())?;
                }
                // SAFETY: the caller's promise covers secondary command buffers.
                Command::Execute(secondary) => unsafe { self.run_commands(secondary) }?,
            }
        }
        Ok(())
    }

    /// Gives up the seat during `wait`, whose end may depend on another queue's getting one.
    fn unseated(&mut self, wait: impl FnOnce() -> Result) -> Result {
        self.seat = None;
        let outcome = wait();
        self.seat = Some(self.context.workers().take_seat());
        outcome
    }

    /// The running totals that queries subtract, with the transform feedback counters of `stream`.
    fn counts(&self, stream: u32) -> QueryCounters {
        QueryCounters::new(self.renderer.statistics(), self.compute_invocations, stream)
    }

    fn begin_occlusion(&mut self) -> Result {
        headroom().map_err(|_| self.out_of_memory("a query"))?;
        self.samples_passed = Some(Arc::default());
        self.renderer.count_samples(self.samples_passed.clone());
        Ok(())
    }

    fn end_occlusion(&mut self, pool: &Arc<Queries>, queries: Range<usize>) -> Result {
        self.renderer.count_samples(None);
        let ended = self.samples_passed.take().map(|counter| (pool.clone(), queries, counter));
        self.ended_occlusions.try_extend(ended).map_err(|_| self.out_of_memory("a query"))
    }

    /// Makes the ended occlusion queries available. All that was flushed must have finished.
    fn publish_occlusions(&mut self) {
        if self.renderer.is_flushed() && !self.ended_occlusions.is_empty() {
            for (pool, queries, counter) in self.ended_occlusions.drain(..) {
                pool.write_samples(queries, counter.load(Relaxed));
            }
            self.context.monitor.notify();
        }
    }

    /// A current snapshot, which the caller should put back in `last_allocations`.
    #[inline]
    fn take_allocations(&mut self) -> Arc<Allocations> {
        let last = self.last_allocations.take().filter(|last| last.is_current());
        last.unwrap_or_else(|| self.context.address_space.snapshot())
    }

    fn allocations(&mut self) -> &Allocations {
        let current = self.take_allocations();
        self.last_allocations.insert(current)
    }

    /// Makes the sparse pages that have no memory read as zeros again. No work may be running.
    fn discard_unbound_writes(&mut self) {
        if std::mem::take(&mut self.may_have_written) {
            self.allocations().discard_unbound_writes();
        }
    }

    fn lose_device(&self, cause: impl std::fmt::Display) -> vk::Result {
        self.context.monitor.cancellation.fail(cause);
        vk::Result::ERROR_DEVICE_LOST
    }

    fn out_of_memory(&self, work: impl std::fmt::Display) -> vk::Result {
        self.lose_device(format_args!("{work}: {}", out_of_memory_cause()))
    }

    /// # Safety
    /// The sets that are bound, and the resources that the shader uses, must be alive. If the dispatch `overlaps` the
    /// next, they and the shader must stay so until it has finished.
    unsafe fn dispatch(&mut self, shader: Option<&Variants>, grid: Grid, overlaps: bool) -> Result {
        let shader = shader.ok_or_else(|| self.lose_device("a dispatch has no pipeline"))?;
        let allocations = self.take_allocations();
        if overlaps {
            self.keep_until_finished(&allocations)?;
        }
        let dispatcher = &mut self.dispatchers[BindPoint::Compute as usize];
        dispatcher.set_allocations(&allocations);
        // SAFETY: the snapshot keeps its own table alive, and the caller vouches for the others.
        let Ok(program) = (unsafe { shader.choose_for_grid(grid, dispatcher) }) else {
            return Err(self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())));
        };
        if let (Cow::Owned(variant), true) = (&program, overlaps)
            && !self.variants_in_flight.last().is_some_and(|last| Arc::ptr_eq(last, variant))
            && self.variants_in_flight.try_push(variant.clone()).is_err()
        {
            return Err(self.out_of_memory("a command buffer"));
        }
        // SAFETY: as above, and the program is kept for as long as it may run.
        unsafe { if overlaps { dispatcher.start(&program, grid) } else { dispatcher.dispatch(&program, grid) } }
            .map_err(|_| self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())))?;
        self.last_allocations = Some(allocations);
        let invocations = grid.workgroups().wrapping_mul(program.invocations().into());
        self.compute_invocations = self.compute_invocations.wrapping_add(invocations);
        self.context.monitor.check()
    }

    /// # Safety
    /// The target, and that of any pass that is still open, must be alive.
    unsafe fn begin_pass(&mut self, target: &raster::RenderTarget) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            self.end_pass()?;
            self.renderer.begin(target.clone());
        }
        self.pass = Some(PassResources { allocations: self.context.address_space.snapshot() });
        Ok(())
    }

    /// # Safety
    /// The sets that are bound, and the resources that the draw uses, must be alive until the pass ends.
    unsafe fn draw(&mut self, bound: Option<GraphicsBinding>, draw: AnyDraw) -> Result {
        let windows = bound.map_or(&[][..], |(pipeline, _)| pipeline.windows());
        // An earlier pass may be writing the index of such a window.
        if self.follows_passes && windows.iter().any(|it| matches!(it.index.location, Location::Indirect(..))) {
            self.finish()?;
        }
        let Some((PassResources { allocations }, (pipeline, state))) = self.pass.as_ref().zip(bound) else {
            return Err(self.lose_device("a draw is outside any pass"));
        };
        let dispatcher = &mut self.dispatchers[BindPoint::Graphics as usize];
        dispatcher.set_allocations(allocations);
        // SAFETY: the caller's promise, and the pass keeps the table of allocations alive.
        unsafe {
            dispatcher.set_windows(windows);
            match draw {
                AnyDraw::Vertices(draw) if allocations.has_tails() => {
                    (self.padded_vertices.substitute(state, allocations))
                        .and_then(|state| self.renderer.draw(dispatcher, pipeline, &state, draw))
                }
                AnyDraw::Vertices(draw) => self.renderer.draw(dispatcher, pipeline, state, draw),
                AnyDraw::Meshes { count, index } => {
                    self.renderer.draw_meshes(dispatcher, pipeline, state, count, index)
                }
            }
        }
        .map_err(|_| self.out_of_memory(format_args!("a draw with {}", pipeline.name())))
    }

    /// # Safety
    /// As for [`Self::draw`], and the arguments' buffers must be alive.
    unsafe fn draw_indirect(&mut self, bound: Option<GraphicsBinding>, indirect: &IndirectDraws) -> Result {
        // SAFETY: the caller's promise.
        unsafe { indirect.draws().try_for_each(|draw| self.draw(bound, draw).and(self.context.monitor.check())) }
    }

    /// # Safety
    /// The counters must be alive.
    unsafe fn end_feedback(&mut self, counters: &feedback::PerBuffer) -> Result {
        let dispatcher = &mut self.dispatchers[BindPoint::Graphics as usize];
        let buffers = self.renderer.end_feedback(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        // SAFETY: the caller's promise.
        unsafe { feedback::save_counters(counters, buffers) };
        self.context.monitor.check()
    }

    fn barrier(&mut self) -> Result {
        if self.pass.is_some() {
            let dispatcher = &mut self.dispatchers[BindPoint::Graphics as usize];
            self.renderer.flush(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        }
        self.finish()?;
        self.padded_vertices.invalidate();
        self.discard_unbound_writes();
        Ok(())
    }

    fn keep_until_finished(&mut self, allocations: &Arc<Allocations>) -> Result {
        if self.in_flight.last().is_some_and(|last| Arc::ptr_eq(last, allocations)) {
            return Ok(());
        }
        self.in_flight.try_push(allocations.clone()).map_err(|_| self.out_of_memory("a command buffer"))
    }

    /// Waits for the work that has been started. The current pass may have draws that have not.
    #[inline]
    fn finish(&mut self) -> Result {
        let is_idle = self.in_flight.is_empty() && self.pass.is_none() && self.transfers.is_idle();
        if is_idle && self.ended_occlusions.is_empty() { Ok(()) } else { self.wait_for_jobs() }
    }

    fn wait_for_jobs(&mut self) -> Result {
        let outside = self.finish_outside_work();
        let passes = self.renderer.finish(&mut self.dispatchers[BindPoint::Graphics as usize]);
        self.in_flight.clear();
        self.variants_in_flight.clear();
        self.follows_passes = false;
        if self.pass.is_none() {
            self.padded_vertices.clear();
        }
        outside?;
        passes.map_err(|_| self.out_of_memory("a render pass"))?;
        self.publish_occlusions();
        self.context.monitor.check()
    }

    /// Waits for all work but render passes.
    fn finish_outside_work(&mut self) -> Result {
        let outcomes = [
            (self.dispatchers[BindPoint::Compute as usize].finish(), "a dispatch"),
            (self.dispatchers[BindPoint::RayTracing as usize].finish(), "a ray tracing command"),
            (self.transfers.finish(), "a transfer"),
        ];
        outcomes.into_iter().try_for_each(|(outcome, work)| outcome.map_err(|_| self.out_of_memory(work)))
    }

    /// # Safety
    /// The resources that the current pass has used must be alive until it has finished.
    unsafe fn end_pass(&mut self) -> Result {
        let Some(allocations) = self.pass.as_ref().map(|pass| pass.allocations.clone()) else { return Ok(()) };
        self.keep_until_finished(&allocations)?;
        self.pass = None;
        let dispatcher = &mut self.dispatchers[BindPoint::Graphics as usize];
        self.renderer.end(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        self.context.monitor.check()
    }

    /// # Safety
    /// The resources that `work` refers to, and the bound sets, must be alive. If it `overlaps` the next command, they
    /// and `work` must stay so until it has finished.
    unsafe fn rays(&mut self, work: &RayCommand, overlaps: bool) -> Result {
        // Commands on queries are in order with no barrier.
        let overlaps = overlaps && !matches!(work, RayCommand::WriteSize { .. });
        let (allocations, cancellation) = (self.context.address_space.snapshot(), &self.context.monitor.cancellation);
        if overlaps {
            self.keep_until_finished(&allocations)?;
        }
        let dispatcher = &mut self.dispatchers[BindPoint::RayTracing as usize];
        dispatcher.set_allocations(&allocations);
        // SAFETY: the caller's promise, and the snapshot keeps its own table alive.
        unsafe {
            let run = move |dispatcher: &mut Dispatcher| {
                let fail = |fault| cancellation.fail(format_args!("{}: {fault}", work.command()));
                work.run(dispatcher).unwrap_or_else(fail);
                Ok(())
            };
            if overlaps { dispatcher.spawn(work.command(), run) } else { run(dispatcher) }
                .map_err(|_| self.out_of_memory(work.command()))?;
        }
        // The command may have written a query that a host thread is waiting for.
        self.context.monitor.notify();
        self.context.monitor.check()
    }

    fn transfer(&mut self, run: impl FnOnce(&mut RunningTransfers) -> std::result::Result<(), OutOfMemory>) -> Result {
        run(&mut self.transfers).map_err(|_| self.out_of_memory("a transfer"))?;
        self.context.monitor.check()
    }
}
