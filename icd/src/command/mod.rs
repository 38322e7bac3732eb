//! Command buffers. `record` and `transfer` turn commands into plain values, which `execute` runs on the queue's thread.

mod execute;
pub mod pool;
pub mod record;
pub mod transfer;

pub use execute::Executor;

use crate::Result;
use crate::descriptor::{BoundSet, DescriptorSet};
use crate::device::DeviceContext;
use crate::ffi::object;
use crate::query::{Queries, Readback};
use crate::sync::Counter;
use ash::vk;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::image::Operation;
use tachylite_runtime::{Grid, Variants};

/// One step of a recording. Each finishes before the next starts, so barriers leave no trace.
///
/// Buffers, images and descriptor sets appear as host addresses: Vulkan has the application keep them alive.
enum Command {
    BindShader(Arc<Variants>),
    /// The index is that of the set's table.
    BindSet {
        index: u32,
        set: BoundSet,
    },
    BindDynamicBuffer {
        index: u32,
        record: abi::Buffer,
    },
    /// The bytes are in [`Recording::data`].
    PushConstants {
        offset: usize,
        bytes: Range<usize>,
    },
    Dispatch(Grid),
    DispatchIndirect(abi::Buffer),
    Copy {
        from: abi::Buffer,
        to: abi::Buffer,
    },
    /// The bytes are in [`Recording::data`].
    Update {
        to: abi::Buffer,
        bytes: Range<usize>,
    },
    Fill {
        to: abi::Buffer,
        word: u32,
    },
    Transfer(Box<Operation>),
    SetEvent {
        event: Counter,
        signalled: bool,
    },
    WaitEvent(Counter),
    ResetQueries(Arc<Queries>, Range<usize>),
    BeginQuery(Arc<Queries>, usize),
    EndQuery(Arc<Queries>, usize),
    WriteTimestamp(Arc<Queries>, usize),
    CopyQueryResults(Arc<Queries>, Box<Readback>),
    Execute(Arc<Recording>),
}

/// The contents of a command buffer.
#[derive(Default)]
pub struct Recording {
    commands: Vec<Command>,
    data: Vec<u8>,
    /// The push descriptors, as they stood after each push.
    pushed_sets: Vec<DescriptorSet>,
}

pub struct CommandBuffer {
    pub context: Arc<DeviceContext>,
    /// What has been recorded since the last begin.
    recording: Recording,
    /// The first failure since then, which ending reports.
    status: Result,
    ended: Option<Arc<Recording>>,
}
object!(CommandBuffer, vk::CommandBuffer);

impl CommandBuffer {
    fn new(context: Arc<DeviceContext>) -> Self {
        Self { context, recording: Recording::default(), status: Ok(()), ended: None }
    }

    fn clear(&mut self) {
        (self.recording, self.status, self.ended) = (Recording::default(), Ok(()), None);
    }

    /// Spoils the recording.
    pub fn fail(&mut self, error: vk::Result) {
        self.status = self.status.and(Err(error));
    }

    /// The finished recording.
    pub fn executable(&self) -> Result<Arc<Recording>> {
        let unfinished = || self.context.messengers.fail("a command buffer was used without having ended successfully");
        self.ended.clone().ok_or_else(unfinished)
    }

    fn push(&mut self, command: Command) {
        match self.recording.commands.try_reserve(1) {
            Ok(()) => self.recording.commands.push(command),
            Err(_) => self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
        }
    }

    /// Records a command that carries a copy of `bytes`.
    fn push_with_data(&mut self, bytes: &[u8], command: impl FnOnce(Range<usize>) -> Command) {
        let data = &mut self.recording.data;
        if data.try_reserve(bytes.len()).is_err() {
            return self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
        }
        let range = data.len()..data.len() + bytes.len();
        data.extend_from_slice(bytes);
        self.push(command(range));
    }
}

pub fn begin(buffer: &mut CommandBuffer, _: &vk::CommandBufferBeginInfo) -> Result {
    buffer.clear();
    Ok(())
}

pub fn end(buffer: &mut CommandBuffer) -> Result {
    buffer.status?;
    buffer.ended = Some(Arc::new(std::mem::take(&mut buffer.recording)));
    Ok(())
}

pub fn reset(buffer: &mut CommandBuffer, _: vk::CommandBufferResetFlags) -> Result {
    buffer.clear();
    Ok(())
}
