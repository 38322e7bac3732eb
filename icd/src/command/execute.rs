//! Runs recordings, on the queue's thread.

use super::{Command, Recording};
use crate::Result;
use crate::descriptor::{BoundSet, DYNAMIC_TABLE};
use crate::device::DeviceContext;
use crate::pipeline::NO_EXECUTABLE_MEMORY;
use crate::query::Counts;
use crate::sync::FOREVER;
use ash::vk;
use std::sync::LazyLock;
use std::time::Instant;
use tachylite::abi;
use tachylite_runtime::image::{Operation, TransferEngine};
use tachylite_runtime::{Dispatcher, Grid, Variants, Workers};

/// What timestamps count from.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub struct Executor<'a> {
    context: &'a DeviceContext,
    dispatcher: Dispatcher,
    transfers: TransferEngine,
    /// The set, if any, behind each table.
    sets: [Option<BoundSet>; abi::TABLE_COUNT],
    /// The records of the dynamic table, the closing one included.
    dynamic_buffers: Vec<abi::Buffer>,
    counts: Counts,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a DeviceContext) -> Self {
        let settings = &context.instance.settings;
        let dispatcher = || Dispatcher::new(Workers::shared(settings.threads), context.monitor.cancellation.clone());
        Self {
            context,
            dispatcher: dispatcher(),
            transfers: TransferEngine::new(dispatcher(), settings.compiler_options(), settings.backend),
            sets: Default::default(),
            dynamic_buffers: Vec::new(),
            counts: Counts::default(),
        }
    }

    /// Runs a recording. An error means that the device is lost.
    ///
    /// # Safety
    /// The buffers, images and descriptor sets that it uses must be alive.
    pub unsafe fn run(&mut self, recording: &Recording) -> Result {
        // Nothing that an earlier recording bound is inherited, and it may be gone.
        self.dispatcher.clear_tables();
        self.sets.fill(None);
        self.dynamic_buffers.clear();
        let monitor = &self.context.monitor;
        let mut shader = None;
        for command in &recording.commands {
            match command {
                Command::BindShader(bound) => shader = Some(&**bound),
                &Command::BindSet { index, set } => {
                    self.dispatcher.set_table(index, set.table);
                    self.sets[index as usize] = Some(set);
                }
                &Command::BindDynamicBuffer { index, record } => self.bind_dynamic_buffer(index as usize, record),
                Command::PushConstants { offset, bytes } => {
                    let values = &recording.data[bytes.clone()];
                    self.dispatcher.push_constants_mut()[*offset..][..values.len()].copy_from_slice(values);
                }
                // SAFETY: the caller's promise.
                &Command::Dispatch(grid) => unsafe { self.dispatch(shader, grid) }?,
                // SAFETY: the caller's promise.
                &Command::DispatchIndirect(arguments) => unsafe {
                    let mut count = [0u32; 3];
                    copy(arguments, abi::Buffer { base: &raw mut count as u64, size: size_of_val(&count) as u64 });
                    self.dispatch(shader, Grid { base: [0; 3], count })?;
                },
                // SAFETY: the caller's promise.
                &Command::Copy { from, to } => unsafe { copy(from, to) },
                Command::Update { to, bytes } => {
                    let from = abi::Buffer { base: recording.data[bytes.clone()].as_ptr() as u64, size: to.size };
                    // SAFETY: the caller's promise, and as many bytes were recorded as the destination has.
                    unsafe { copy(from, *to) };
                }
                // SAFETY: the caller's promise.
                &Command::Fill { to, word } => unsafe { fill(to, word) },
                // SAFETY: the caller's promise.
                Command::Transfer(operation) => unsafe { self.transfer(operation) }?,
                Command::SetEvent { event, signalled } => event.set((*signalled).into()),
                Command::WaitEvent(event) => monitor.wait_until(FOREVER, || event.get() != 0)?,
                Command::ResetQueries(pool, queries) => pool.reset(queries.clone()),
                Command::BeginQuery(pool, query) => pool.begin(*query, self.counts),
                Command::EndQuery(pool, query) => {
                    pool.end(*query, self.counts);
                    monitor.notify();
                }
                Command::WriteTimestamp(pool, query) => {
                    pool.write_timestamp(*query, EPOCH.elapsed().as_nanos() as u64);
                    monitor.notify();
                }
                Command::CopyQueryResults(pool, readback) => {
                    // SAFETY: the caller's promise. Results that are not ready are no error here.
                    unsafe { pool.read(readback, monitor) }.or_else(|_| monitor.check())?;
                }
                // SAFETY: the caller's promise covers secondary command buffers.
                Command::Execute(secondary) => unsafe { self.run(secondary) }?,
            }
        }
        Ok(())
    }

    fn bind_dynamic_buffer(&mut self, index: usize, record: abi::Buffer) {
        let records = &mut self.dynamic_buffers;
        records.resize(records.len().max(index + 2), abi::Buffer::default());
        records[index] = record;
        let table = abi::Table { records: records.as_ptr() as u64, len: records.len() as u64 - 1 };
        self.dispatcher.set_table(DYNAMIC_TABLE, table);
    }

    fn lose_device(&self, cause: &str) -> vk::Result {
        self.context.messengers.error(format_args!("the device is lost: {cause}"));
        vk::Result::ERROR_DEVICE_LOST
    }

    /// # Safety
    /// The sets that are bound, and the resources that the shader uses, must be alive.
    unsafe fn dispatch(&mut self, shader: Option<&Variants>, grid: Grid) -> Result {
        let shader = shader.ok_or_else(|| self.lose_device("a dispatch has no pipeline"))?;
        let statics_of = |handle: u32| {
            let table = handle >> abi::HANDLE_INDEX_BITS;
            // SAFETY: the caller's promise.
            let statics =
                self.sets[table as usize].and_then(|set| unsafe { set.statics(handle - abi::handle(table, 0)) });
            statics.unwrap_or_default()
        };
        let program = shader.choose(statics_of).map_err(|_| self.lose_device(NO_EXECUTABLE_MEMORY))?;
        let allocations = self.context.address_space.snapshot();
        self.dispatcher.set_table(abi::ALLOCATION_TABLE, allocations.table());
        // SAFETY: the caller's promise, and the snapshot keeps its own table alive.
        unsafe { self.dispatcher.dispatch(program, grid) }
            .map_err(|_| self.lose_device("no memory to run a shader in"))?;
        if shader.uses_images() {
            // SAFETY: the caller's promise.
            unsafe { self.decode_written_blocks() }?;
        }

        let invocations = grid.workgroups().wrapping_mul(program.invocations().into());
        self.counts.compute_invocations = self.counts.compute_invocations.wrapping_add(invocations);
        self.context.monitor.check()
    }

    /// Decodes the compressed blocks that a shader may have written through the sets that are bound.
    ///
    /// # Safety
    /// Those sets must be alive.
    unsafe fn decode_written_blocks(&mut self) -> Result {
        for blocks in self.context.block_views.live() {
            let Some(_memory) = blocks.memory.upgrade() else { continue };
            // SAFETY: the caller's promise, and the image's memory is held.
            unsafe {
                if self.sets.iter().flatten().any(|set| set.has_view_of(blocks.texels)) {
                    blocks.decoding.iter().try_for_each(|operation| self.transfer(operation))?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The operation's memory must be alive.
    unsafe fn transfer(&mut self, operation: &Operation) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.run(operation) }.map_err(|_| self.lose_device(NO_EXECUTABLE_MEMORY))?;
        self.context.monitor.check()
    }
}

/// Copies as many bytes as both ranges have.
///
/// # Safety
/// Both must be alive.
unsafe fn copy(from: abi::Buffer, to: abi::Buffer) {
    // SAFETY: the caller's promise. A null range is empty, and an empty copy touches nothing.
    unsafe { (to.base as *mut u8).copy_from(from.base as *const u8, from.size.min(to.size) as usize) }
}

/// Fills the whole words of a range.
///
/// # Safety
/// It must be alive.
unsafe fn fill(to: abi::Buffer, word: u32) {
    if to.size != 0 {
        // SAFETY: the caller's promise, and nothing else may use the range during the command.
        unsafe { std::slice::from_raw_parts_mut(to.base as *mut [u8; 4], to.size as usize / 4) }
            .fill(word.to_ne_bytes());
    }
}
