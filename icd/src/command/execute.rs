//! Executes recorded commands on the queue's thread, by handing each to the runtime's dispatcher, rasteriser or
//! transfer engine.
//!
//! A run of dispatches with no barrier between them may overlap, and so may a run of render passes. Any other work
//! starts once all before it has finished.

use super::bindings::Bindings;
use crate::Result;
use crate::block_views::WritableBlocks;
use crate::device::DeviceContext;
use crate::graphics::attachment::Clear;
use crate::memory::read_words;
use crate::monitor::FOREVER;
use crate::pipeline::out_of_memory_cause;
use crate::query::QueryCounters;
use crate::recording::rays::RayCommand;
use crate::recording::{BindPoint, Command, Recording, feedback};
use ash::vk;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::fallible::TryGrow;
use tachylite_runtime::image::{Operation, TransferEngine};
use tachylite_runtime::raster::{self, Draw, Renderer};
use tachylite_runtime::{Allocations, Dispatcher, Grid, Variants, clock_nanos, trace};

/// The queue's execution state, which is reused from one command buffer to the next.
pub struct Executor<'a> {
    context: &'a DeviceContext,
    /// For each [`BindPoint`].
    bindings: [Bindings; BindPoint::COUNT],
    transfers: TransferEngine,
    renderer: Renderer,
    pass: Option<PassResources>,
    /// The tables of allocations of the dispatches and ended passes that may still be running.
    in_flight: Vec<Arc<Allocations>>,
    /// The table of this command buffer's last dispatch, which the next can usually use too.
    last_allocations: Option<Arc<Allocations>>,
    /// Whether conditional rendering is active with a predicate that skips commands.
    skips_commands: bool,
    compute_invocations: u64,
}

/// What must stay alive until a render pass ends. Draws are binned, and may not run before then.
struct PassResources {
    allocations: Arc<Allocations>,
    block_views: Vec<Arc<WritableBlocks>>,
    /// The views, moved here from `block_views`, that were bound during a draw. Their blocks are decoded when the pass
    /// ends.
    written: Vec<Arc<WritableBlocks>>,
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
                | BindDynamicBuffers(..)
                | PushConstants { .. }
                | Label(_)
        )
    }

    fn is_dispatch(&self) -> bool {
        matches!(self, Self::Dispatch(_) | Self::DispatchIndirect(_))
    }

    /// Whether it may start while earlier passes are running. The renderer keeps their tiles in order, and a barrier
    /// starts the current pass's draws before it waits.
    fn overlaps_passes(&self) -> bool {
        use Command::*;
        matches!(self, BeginPass(_) | Clear(_) | ClearAttachment(_) | EndPass | Execute(_) | Barrier)
            || matches!(self, Draw(_) | DrawIndirect(_) | DrawIndirectByteCount(_))
    }
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a DeviceContext) -> Self {
        let settings = &context.instance.settings;
        let dispatcher = || Dispatcher::new(context.workers().clone(), context.monitor.cancellation.clone());
        Self {
            context,
            bindings: std::array::from_fn(|_| Bindings::new(dispatcher())),
            transfers: TransferEngine::new(dispatcher(), settings.into()),
            renderer: Renderer::new(settings.into()),
            pass: None,
            in_flight: Vec::new(),
            last_allocations: None,
            skips_commands: false,
            compute_invocations: 0,
        }
    }

    /// Runs a recording. An error means that the device is lost.
    ///
    /// # Safety
    /// The buffers, images and descriptor sets that it uses must be alive.
    pub unsafe fn run(&mut self, recording: &Recording) -> Result {
        self.skips_commands = false;
        trace::command_buffer(|| {
            // SAFETY: the caller keeps the resources alive during this call, and all work is finished within it.
            let run = || unsafe { self.run_commands(recording).and_then(|()| self.end_pass()) };
            let outcome = catch_unwind(AssertUnwindSafe(run));
            let finished = self.finish();
            self.last_allocations = None;
            outcome.unwrap_or_else(|payload| resume_unwind(payload)).and(finished)
        })
    }

    /// # Safety
    /// As for [`Self::run`], until the pass, if any, has ended and all work has finished. The recording must live as long.
    unsafe fn run_commands(&mut self, recording: &Recording) -> Result {
        // Bindings are not inherited between command buffers, and the sets of an earlier one may have been freed.
        self.bindings.iter_mut().for_each(Bindings::clear);
        let monitor = &self.context.monitor;
        let (mut shader, mut graphics) = (None, None);
        // Whether the last dispatch may still be running, because another comes next.
        let mut overlaps = false;
        for (index, command) in recording.commands.iter().enumerate() {
            if command.is_dispatch() {
                if !overlaps {
                    self.finish()?;
                }
                overlaps = recording.commands[index + 1..]
                    .iter()
                    .find(|it| !it.sets_state())
                    .is_some_and(Command::is_dispatch);
            } else if !command.sets_state() && !command.overlaps_passes() {
                self.finish()?;
            }
            match command {
                _ if self.skips_commands && command.is_conditional() => {}
                Command::SetCondition(it) => {
                    // SAFETY: the caller's promise.
                    self.skips_commands = it.as_ref().is_some_and(|it| unsafe { it.is_false() })
                }
                Command::BindCompute(bound) => shader = Some(&**bound),
                Command::BindGraphics(pipeline, state) => graphics = Some((pipeline, state)),
                &Command::BindSet { point, index, set } => self.bindings[point as usize].bind_set(index, set),
                Command::BindDynamicBuffers(point, records) => {
                    self.bindings[*point as usize].bind_dynamic_buffers(&recording.dynamic_buffers[records.clone()]);
                }
                Command::PushConstants { point, offset, bytes } => {
                    let values = &recording.data[bytes.clone()];
                    let constants = self.bindings[*point as usize].dispatcher.push_constants_mut();
                    constants[*offset..][..values.len()].copy_from_slice(values);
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
                &Command::Draw(draw) => unsafe { self.draw(graphics, draw) }?,
                // SAFETY: the caller's promise.
                Command::DrawIndirect(indirect) => unsafe {
                    indirect.draws().try_for_each(|draw| self.draw(graphics, draw).and(monitor.check()))?;
                },
                // SAFETY: the caller's promise.
                Command::DrawIndirectByteCount(captured) => unsafe { self.draw(graphics, captured.draw()) }?,
                // SAFETY: the caller's promise, and no buffer has 4 GiB.
                Command::BeginFeedback(start) => unsafe { self.renderer.begin_feedback(start.buffers()) },
                // SAFETY: the caller's promise.
                Command::EndFeedback(counters) => unsafe { self.end_feedback(counters) }?,
                Command::Barrier => self.barrier()?,
                Command::Label(label) => label.apply(),
                // SAFETY: the caller's promise.
                Command::EndPass => unsafe { self.end_pass() }?,
                // SAFETY: the caller's promise.
                &Command::Dispatch(grid) => unsafe { self.dispatch(shader, grid, overlaps) }?,
                // SAFETY: the caller's promise.
                &Command::DispatchIndirect(arguments) => unsafe {
                    self.dispatch(
                        shader,
                        Grid { base: [0; 3], count: read_words(arguments).unwrap_or_default() },
                        overlaps,
                    )?;
                },
                // SAFETY: the caller's promise.
                &Command::Copy { from, to } => unsafe { self.dispatcher().copy(from, to) },
                Command::Update { to, bytes } => {
                    let from = abi::Buffer { base: recording.data[bytes.clone()].as_ptr() as u64, size: to.size };
                    // SAFETY: the caller's promise, and as many bytes were recorded as the destination has.
                    unsafe { self.dispatcher().copy(from, *to) };
                }
                // SAFETY: the caller's promise.
                &Command::Fill { to, word } => unsafe { self.dispatcher().fill(to, word) },
                // SAFETY: the caller's promise.
                Command::Transfer(operation) => unsafe { self.transfer(operation) }?,
                // SAFETY: the caller's promise.
                Command::Rays(work) => unsafe { self.rays(work) }?,
                Command::SetEvent { event, signalled } => event.set((*signalled).into()),
                Command::WaitEvent(event) => monitor.wait_until(FOREVER, || event.get() != 0)?,
                Command::ResetQueries(pool, queries) => pool.reset(queries.clone()),
                &Command::BeginQuery(ref pool, query, stream) => pool.begin(query, self.counts(stream)),
                Command::EndQuery(pool, queries, stream) => {
                    pool.end(queries.clone(), self.counts(*stream));
                    monitor.notify();
                }
                Command::WriteTimestamp(pool, queries) => {
                    pool.write(queries.clone(), clock_nanos());
                    monitor.notify();
                }
                Command::CopyQueryResults(pool, readback) => {
                    // SAFETY: the caller's promise. Results that are not ready are no error here.
                    unsafe { pool.read(readback, monitor) }.or_else(|_| monitor.check())?;
                }
                // SAFETY: the caller's promise covers secondary command buffers.
                Command::Execute(secondary) => unsafe { self.run_commands(secondary) }?,
            }
        }
        Ok(())
    }

    /// A dispatcher for work that needs the worker threads but no descriptors.
    fn dispatcher(&self) -> &Dispatcher {
        &self.bindings[BindPoint::Compute as usize].dispatcher
    }

    /// The running totals that queries subtract, with the transform feedback counters of `stream`.
    fn counts(&self, stream: u32) -> QueryCounters {
        QueryCounters::new(self.renderer.statistics(), self.compute_invocations, stream)
    }

    fn lose_device(&self, cause: impl std::fmt::Display) -> vk::Result {
        self.context.monitor.cancellation.fail(cause);
        vk::Result::ERROR_DEVICE_LOST
    }

    fn out_of_memory(&self, work: impl std::fmt::Display) -> vk::Result {
        self.lose_device(format_args!("{work}: {}", out_of_memory_cause()))
    }

    /// # Safety
    /// The sets that are bound, and the resources that the shader uses, must be alive. If the dispatch `overlaps` the next,
    /// they and the shader must stay so until it has finished.
    unsafe fn dispatch(&mut self, shader: Option<&Variants>, grid: Grid, overlaps: bool) -> Result {
        let shader = shader.ok_or_else(|| self.lose_device("a dispatch has no pipeline"))?;
        let allocations = self.last_allocations.take().filter(|last| last.is_current());
        let allocations = allocations.unwrap_or_else(|| self.context.address_space.snapshot());
        if overlaps {
            self.keep_until_finished(&allocations)?;
        }
        let dispatcher = &mut self.bindings[BindPoint::Compute as usize].dispatcher;
        dispatcher.set_table(abi::ALLOCATION_TABLE, allocations.table());
        // SAFETY: the caller's promise, and the snapshot keeps its own table alive.
        let Ok(program) = (unsafe { shader.choose_for_grid(grid, dispatcher) }) else {
            return Err(self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())));
        };
        // SAFETY: as above.
        unsafe { if overlaps { dispatcher.start(program, grid) } else { dispatcher.dispatch(program, grid) } }
            .map_err(|_| self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())))?;
        if shader.uses_images() {
            // SAFETY: the caller's promise.
            unsafe { self.decode_bound(BindPoint::Compute) }?;
        }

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
        let (allocations, block_views) = (self.context.address_space.snapshot(), self.context.block_views.live());
        self.pass = Some(PassResources { allocations, block_views, written: Vec::new() });
        Ok(())
    }

    /// # Safety
    /// The sets that are bound, and the resources that the draw uses, must be alive until the pass ends.
    unsafe fn draw(
        &mut self,
        bound: Option<(&Arc<raster::LinkedShaders>, &Arc<raster::DrawState>)>,
        draw: Draw,
    ) -> Result {
        let Some((pass, (pipeline, state))) = self.pass.as_mut().zip(bound) else {
            return Err(self.lose_device("a draw is outside any pass"));
        };
        let bindings = &mut self.bindings[BindPoint::Graphics as usize];
        // SAFETY: the caller's promise.
        pass.written.extend(pass.block_views.extract_if(.., |blocks| unsafe { bindings.has_view_of(blocks.texels) }));
        bindings.dispatcher.set_table(abi::ALLOCATION_TABLE, pass.allocations.table());
        // SAFETY: the caller's promise, and the pass keeps the table of allocations alive.
        unsafe { self.renderer.draw(&mut bindings.dispatcher, pipeline, state, draw) }
            .map_err(|_| self.out_of_memory(format_args!("a draw with {}", pipeline.name())))
    }

    /// # Safety
    /// The counters must be alive.
    unsafe fn end_feedback(&mut self, counters: &feedback::PerBuffer) -> Result {
        let dispatcher = &mut self.bindings[BindPoint::Graphics as usize].dispatcher;
        let buffers = self.renderer.end_feedback(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        // SAFETY: the caller's promise.
        unsafe { feedback::save_counters(counters, buffers) };
        self.context.monitor.check()
    }

    fn barrier(&mut self) -> Result {
        if self.pass.is_some() {
            let dispatcher = &mut self.bindings[BindPoint::Graphics as usize].dispatcher;
            self.renderer.flush(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        }
        self.finish()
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
        if self.in_flight.is_empty() && self.pass.is_none() { Ok(()) } else { self.wait_for_jobs() }
    }

    fn wait_for_jobs(&mut self) -> Result {
        let dispatches = self.bindings[BindPoint::Compute as usize].dispatcher.finish();
        let passes = self.renderer.finish(&mut self.bindings[BindPoint::Graphics as usize].dispatcher);
        self.in_flight.clear();
        dispatches.map_err(|_| self.out_of_memory("a dispatch"))?;
        passes.map_err(|_| self.out_of_memory("a render pass"))?;
        self.context.monitor.check()
    }

    /// # Safety
    /// The resources that the current pass has used must be alive until it has finished.
    unsafe fn end_pass(&mut self) -> Result {
        let Some(allocations) = self.pass.as_ref().map(|pass| pass.allocations.clone()) else { return Ok(()) };
        self.keep_until_finished(&allocations)?;
        let written = self.pass.take().map(|pass| pass.written).unwrap_or_default();
        let dispatcher = &mut self.bindings[BindPoint::Graphics as usize].dispatcher;
        self.renderer.end(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        // SAFETY: the caller's promise.
        unsafe { self.decode(&written) }.and(self.context.monitor.check())
    }

    /// # Safety
    /// The resources that `work` refers to, and the bound sets, must be alive.
    unsafe fn rays(&mut self, work: &RayCommand) -> Result {
        let allocations = self.context.address_space.snapshot();
        let Bindings { dispatcher, .. } = &mut self.bindings[BindPoint::RayTracing as usize];
        dispatcher.set_table(abi::ALLOCATION_TABLE, allocations.table());
        // SAFETY: the caller's promise, and the snapshot keeps its own table alive.
        unsafe {
            work.run(dispatcher).map_err(|fault| self.lose_device(format_args!("{}: {fault}", work.command())))?;
            if work.runs_shaders() {
                self.decode_bound(BindPoint::RayTracing)?;
            }
        }
        // The command may have written a query that a host thread is waiting for.
        self.context.monitor.notify();
        self.context.monitor.check()
    }

    /// Refreshes the decoded copy of each compressed image that a bind point's shaders can write.
    ///
    /// # Safety
    /// The sets that are bound there must be alive.
    unsafe fn decode_bound(&mut self, point: BindPoint) -> Result {
        let mut written = self.context.block_views.live();
        // SAFETY: the caller's promise.
        unsafe {
            written.retain(|blocks| self.bindings[point as usize].has_view_of(blocks.texels));
            self.decode(&written)
        }
    }

    /// Refreshes the decoded copies of compressed blocks that a shader may have written.
    ///
    /// # Safety
    /// Nothing else may be accessing those images.
    unsafe fn decode(&mut self, written: &[Arc<WritableBlocks>]) -> Result {
        for blocks in written {
            self.finish()?;
            let Some(_memory) = blocks.memory.upgrade() else { continue };
            // SAFETY: the caller's promise, and the image's memory is held.
            blocks.decoding.iter().try_for_each(|operation| unsafe { self.transfer(operation) })?;
        }
        Ok(())
    }

    /// # Safety
    /// The operation's memory must be alive.
    unsafe fn transfer(&mut self, operation: &Operation) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.run(operation) }.map_err(|_| self.out_of_memory("a transfer of an image"))?;
        self.context.monitor.check()
    }
}
