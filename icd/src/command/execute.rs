//! Runs recordings, on the queue's thread.

use super::bindings::Bindings;
use super::{BindPoint, Command, Recording, feedback};
use crate::Result;
use crate::device::DeviceContext;
use crate::graphics::attachment::Clear;
use crate::image::view::WritableBlocks;
use crate::memory::words;
use crate::pipeline::memory_shortage;
use crate::query::Counts;
use crate::sync::FOREVER;
use ash::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::image::{Operation, TransferEngine};
use tachylite_runtime::raster::{self, Draw, Renderer};
use tachylite_runtime::{Allocations, Dispatcher, Grid, Variants, Workers, clock_nanos};

pub struct Executor<'a> {
    context: &'a DeviceContext,
    /// For each [`BindPoint`].
    bindings: [Bindings; BindPoint::COUNT],
    transfers: TransferEngine,
    renderer: Renderer,
    pass: Option<Pass>,
    /// Whether conditional rendering discards commands.
    discards: bool,
    compute_invocations: u64,
}

/// What the draws of a pass need of the device.
struct Pass {
    allocations: Arc<Allocations>,
    block_views: Vec<Arc<WritableBlocks>>,
    /// Those of the views that a draw may have written through.
    written: Vec<Arc<WritableBlocks>>,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a DeviceContext) -> Self {
        let settings = &context.instance.settings;
        let dispatcher = || Dispatcher::new(Workers::shared(settings.threads), context.monitor.cancellation.clone());
        Self {
            context,
            bindings: std::array::from_fn(|_| Bindings::new(dispatcher())),
            transfers: TransferEngine::new(dispatcher(), settings.into()),
            renderer: Renderer::new(settings.into()),
            pass: None,
            discards: false,
            compute_invocations: 0,
        }
    }

    /// Runs a recording. An error means that the device is lost.
    ///
    /// # Safety
    /// The buffers, images and descriptor sets that it uses must be alive.
    pub unsafe fn run(&mut self, recording: &Recording) -> Result {
        self.discards = false;
        // SAFETY: the caller's promise. No pass outlives it, even one that the application forgot to end.
        unsafe { self.run_commands(recording).and_then(|()| self.end_pass()) }
    }

    /// # Safety
    /// As for [`Self::run`], until the pass, if any, has ended. The recording must live as long.
    unsafe fn run_commands(&mut self, recording: &Recording) -> Result {
        // Nothing that an earlier recording bound is inherited, and it may be gone.
        self.bindings.iter_mut().for_each(Bindings::clear);
        let monitor = &self.context.monitor;
        let (mut shader, mut graphics) = (None, None);
        for command in &recording.commands {
            match command {
                _ if self.discards && command.is_conditional() => {}
                // SAFETY: the caller's promise.
                Command::SetCondition(it) => self.discards = it.as_ref().is_some_and(|it| unsafe { it.discards() }),
                Command::BindShader(bound) => shader = Some(&**bound),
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
                Command::DrawCaptured(captured) => unsafe { self.draw(graphics, captured.draw()) }?,
                // SAFETY: the caller's promise, and no buffer has 4 GiB.
                Command::BeginFeedback(start) => unsafe { self.renderer.begin_feedback(start.buffers()) },
                // SAFETY: the caller's promise.
                Command::EndFeedback(counters) => unsafe { self.end_feedback(counters) }?,
                Command::Flush => self.flush()?,
                // SAFETY: the caller's promise.
                Command::EndPass => unsafe { self.end_pass() }?,
                // SAFETY: the caller's promise.
                &Command::Dispatch(grid) => unsafe { self.dispatch(shader, grid) }?,
                // SAFETY: the caller's promise.
                &Command::DispatchIndirect(arguments) => unsafe {
                    self.dispatch(shader, Grid { base: [0; 3], count: words(arguments).unwrap_or_default() })?;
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

    /// For work that needs the threads and no tables.
    fn dispatcher(&self) -> &Dispatcher {
        &self.bindings[BindPoint::Compute as usize].dispatcher
    }

    fn counts(&self, stream: u32) -> Counts {
        Counts::new(self.renderer.statistics(), self.compute_invocations, stream)
    }

    fn lose_device(&self, cause: impl std::fmt::Display) -> vk::Result {
        self.context.monitor.cancellation.fail(cause);
        vk::Result::ERROR_DEVICE_LOST
    }

    fn out_of_memory(&self, work: impl std::fmt::Display) -> vk::Result {
        self.lose_device(format_args!("{work}: {}", memory_shortage()))
    }

    /// # Safety
    /// The sets that are bound, and the resources that the shader uses, must be alive.
    unsafe fn dispatch(&mut self, shader: Option<&Variants>, grid: Grid) -> Result {
        let shader = shader.ok_or_else(|| self.lose_device("a dispatch has no pipeline"))?;
        let allocations = self.context.address_space.snapshot();
        let dispatcher = &mut self.bindings[BindPoint::Compute as usize].dispatcher;
        dispatcher.set_table(abi::ALLOCATION_TABLE, allocations.table());
        // SAFETY: the caller's promise, and the snapshot keeps its own table alive.
        let Ok(program) = (unsafe { shader.choose_for_grid(grid, dispatcher) }) else {
            return Err(self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())));
        };
        // SAFETY: as above.
        unsafe { dispatcher.dispatch(program, grid) }
            .map_err(|_| self.out_of_memory(format_args!("a dispatch with {}", shader.pipeline())))?;
        if shader.uses_images() {
            // SAFETY: the caller's promise.
            unsafe { self.decode_bound(BindPoint::Compute) }?;
        }

        let invocations = grid.workgroups().wrapping_mul(program.invocations().into());
        self.compute_invocations = self.compute_invocations.wrapping_add(invocations);
        self.context.monitor.check()
    }

    /// # Safety
    /// The target, and that of any pass that is still open, must be alive.
    unsafe fn begin_pass(&mut self, target: &raster::Target) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            self.end_pass()?;
            self.renderer.begin(target.clone());
        }
        let (allocations, block_views) = (self.context.address_space.snapshot(), self.context.block_views.live());
        self.pass = Some(Pass { allocations, block_views, written: Vec::new() });
        Ok(())
    }

    /// # Safety
    /// The sets that are bound, and the resources that the draw uses, must be alive until the pass ends.
    unsafe fn draw(&mut self, bound: Option<(&Arc<raster::Pipeline>, &Arc<raster::State>)>, draw: Draw) -> Result {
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

    fn flush(&mut self) -> Result {
        if self.pass.is_some() {
            let dispatcher = &mut self.bindings[BindPoint::Graphics as usize].dispatcher;
            self.renderer.flush(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        }
        self.context.monitor.check()
    }

    /// # Safety
    /// What the pass, if there is one, has used must be alive.
    unsafe fn end_pass(&mut self) -> Result {
        let Some(pass) = self.pass.take() else { return Ok(()) };
        let dispatcher = &mut self.bindings[BindPoint::Graphics as usize].dispatcher;
        self.renderer.end(dispatcher).map_err(|_| self.out_of_memory("a render pass"))?;
        // SAFETY: the caller's promise.
        unsafe { self.decode(&pass.written) }.and(self.context.monitor.check())
    }

    /// # Safety
    /// What the work names, and the sets that are bound, must be alive.
    unsafe fn rays(&mut self, work: &super::rays::Work) -> Result {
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
        // It may have written a query.
        self.context.monitor.notify();
        self.context.monitor.check()
    }

    /// Decodes the compressed blocks that the shaders of a bind point can write.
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

    /// Decodes compressed blocks that a shader may have written.
    ///
    /// # Safety
    /// Nothing else may be using them.
    unsafe fn decode(&mut self, written: &[Arc<WritableBlocks>]) -> Result {
        for blocks in written {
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
