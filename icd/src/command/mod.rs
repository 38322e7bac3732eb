//! Command buffers. Commands are recorded as plain values, which `execute` runs on the queue's thread.

pub mod barriers;
mod bindings;
pub mod buffers;
pub mod condition;
pub mod descriptors;
pub mod dispatch;
pub mod draw;
pub mod dynamic;
mod execute;
pub mod feedback;
pub mod pass;
pub mod pool;
pub mod queries;
pub mod rays;
pub mod transfer;

pub use execute::Executor;

use crate::Result;
use crate::descriptor::{BoundSet, DescriptorSet};
use crate::device::DeviceContext;
use crate::ffi::{self, Object, object};
use crate::graphics::attachment::Clear;
use crate::graphics::render_pass;
use crate::messenger::Messengers;
use crate::pipeline::{Kind, Pipeline};
use crate::query::{Queries, Readback};
use crate::sync::Counter;
use ash::vk;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::fallible::{TryGrow, room_for, try_box};
use tachylite_runtime::image::Operation;
use tachylite_runtime::raster::{self, Draw, Target};
use tachylite_runtime::{Grid, OutOfMemory, Variants};

/// A kind of pipeline. Each has descriptors and push constants of its own.
#[derive(Clone, Copy)]
enum BindPoint {
    Compute,
    Graphics,
    RayTracing,
}

impl BindPoint {
    const COUNT: usize = Self::RayTracing as usize + 1;
}

impl From<vk::PipelineBindPoint> for BindPoint {
    fn from(point: vk::PipelineBindPoint) -> Self {
        match point {
            vk::PipelineBindPoint::COMPUTE => Self::Compute,
            vk::PipelineBindPoint::RAY_TRACING_KHR => Self::RayTracing,
            _ => Self::Graphics,
        }
    }
}

/// One step of a recording. Outside passes each finishes before the next starts, so barriers leave no trace there.
///
/// Buffers, images and descriptor sets appear as host addresses: Vulkan has the application keep them alive.
enum Command {
    BindShader(Arc<Variants>),
    BindGraphics(Arc<raster::Pipeline>, Arc<raster::State>),
    /// The index is that of the set's table.
    BindSet {
        point: BindPoint,
        index: u32,
        set: BoundSet,
    },
    /// The whole table, with its closing record, is in [`Recording::dynamic_buffers`].
    BindDynamicBuffers(BindPoint, Range<usize>),
    /// The bytes are in [`Recording::data`].
    PushConstants {
        point: BindPoint,
        offset: usize,
        bytes: Range<usize>,
    },
    BeginPass(Box<Target>),
    /// The clear with which a pass begins.
    Clear(Clear),
    ClearAttachment(Clear),
    Draw(Draw),
    DrawIndirect(Box<draw::Indirect>),
    DrawCaptured(draw::Captured),
    BeginFeedback(Box<feedback::Start>),
    /// With the counters to keep.
    EndFeedback(Box<feedback::PerBuffer>),
    SetCondition(Option<condition::Condition>),
    /// Finishes the draws so far.
    Flush,
    EndPass,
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
    Rays(Box<rays::Work>),
    SetEvent {
        event: Counter,
        signalled: bool,
    },
    WaitEvent(Counter),
    ResetQueries(Arc<Queries>, Range<usize>),
    /// The last number, here and at the end, is the stream of a transform feedback query.
    BeginQuery(Arc<Queries>, usize, u32),
    /// With multiview, this and a timestamp fill a query for each view.
    EndQuery(Arc<Queries>, Range<usize>, u32),
    WriteTimestamp(Arc<Queries>, Range<usize>),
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
    /// The table of dynamic buffers, as it stood after each change. Draws use theirs long after the next is bound.
    dynamic_buffers: Vec<abi::BufferDescriptor>,
}

/// Where a bind point's latest descriptors are in a [`Recording`].
#[derive(Default)]
struct Latest {
    pushed_set: Option<usize>,
    /// Without the closing record.
    dynamic_buffers: Range<usize>,
}

pub struct CommandBuffer {
    context: Arc<DeviceContext>,
    /// What has been recorded since the last begin.
    recording: Recording,
    /// The first failure since then, which ending reports.
    status: Result,
    ended: Option<Arc<Recording>>,
    is_secondary: bool,
    /// For each [`BindPoint`].
    latest: [Latest; BindPoint::COUNT],
    ray_pipeline: Option<Arc<tachylite_runtime::rays::Pipeline>>,
    ray_stack_bytes: u32,
    drawing: draw::Drawing,
    pass: Option<pass::Pass>,
    render_pass: Option<render_pass::Instance>,
}
object!(CommandBuffer, vk::CommandBuffer);

impl CommandBuffer {
    fn new(context: Arc<DeviceContext>, is_secondary: bool) -> Self {
        let (recording, ended, latest, drawing, pass, render_pass) = Default::default();
        Self {
            context,
            recording,
            status: Ok(()),
            ended,
            is_secondary,
            latest,
            ray_pipeline: None,
            ray_stack_bytes: 0,
            drawing,
            pass,
            render_pass,
        }
    }

    fn clear(&mut self) {
        *self = Self::new(self.context.clone(), self.is_secondary);
    }

    /// Spoils the recording, and says why.
    fn refuse(&mut self, cause: impl Display) {
        self.fail(self.context.messengers.fail(cause));
    }

    /// Inside a pass, has the draws so far finish before the next command.
    fn flush(&mut self) {
        if self.pass.is_some() {
            self.push(Command::Flush);
        }
    }

    /// Spoils the recording, and frees it. Until the buffer is reset, commands return at once.
    #[cold]
    pub fn fail(&mut self, error: vk::Result) {
        self.status = self.status.and(Err(error));
        (self.recording, self.latest) = Default::default();
    }

    pub fn has_failed(&self) -> bool {
        self.status.is_err()
    }

    pub fn messengers(&self) -> &Messengers {
        &self.context.messengers
    }

    /// What an allocation gave. If it failed, so does the recording.
    fn allocated<T>(&mut self, outcome: std::result::Result<T, OutOfMemory>) -> Option<T> {
        outcome.map_err(|error| self.fail(ffi::no_memory(error))).ok()
    }

    /// Whether there is memory for lists of so many bytes, and a few small ones. If not, the recording fails.
    fn has_room_for(&mut self, bytes: usize) -> bool {
        self.allocated(room_for(bytes)).is_some()
    }

    /// The finished recording.
    pub fn executable(&self) -> Result<Arc<Recording>> {
        let unfinished = || self.context.messengers.fail("a command buffer was used without having ended successfully");
        self.ended.clone().ok_or_else(unfinished)
    }

    fn push(&mut self, command: Command) {
        if !self.has_failed() {
            let pushed = self.recording.commands.try_push(command);
            self.allocated(pushed);
        }
    }

    /// Records a command that keeps its arguments out of line.
    fn push_boxed<T>(&mut self, arguments: T, command: impl FnOnce(Box<T>) -> Command) {
        if !self.has_failed()
            && let Some(arguments) = self.allocated(try_box(arguments))
        {
            self.push(command(arguments));
        }
    }

    /// Records a command that carries a copy of `bytes`.
    fn push_with_data(&mut self, bytes: &[u8], command: impl FnOnce(Range<usize>) -> Command) {
        let data = &mut self.recording.data;
        if let Err(error) = data.try_grow(bytes.len()) {
            return self.fail(ffi::no_memory(error));
        }
        let range = data.len()..data.len() + bytes.len();
        data.extend_from_slice(bytes);
        self.push(command(range));
    }
}

pub unsafe fn begin(buffer: &mut CommandBuffer, info: &vk::CommandBufferBeginInfo) -> Result {
    buffer.clear();
    // SAFETY: a secondary command buffer's inheritance is valid, and its pass is if it continues one.
    unsafe {
        if buffer.is_secondary
            && let Some(inherited) = info.p_inheritance_info.as_ref()
        {
            buffer.drawing.edit().counts_samples = inherited.occlusion_query_enable != vk::FALSE;
            let continues = info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
            buffer.pass = continues.then(|| pass::Pass::inherited(inherited));
        }
    }
    Ok(())
}

pub fn end(buffer: &mut CommandBuffer) -> Result {
    buffer.has_room_for(0);
    buffer.status?;
    buffer.ended = Some(Arc::new(std::mem::take(&mut buffer.recording)));
    Ok(())
}

pub fn reset(buffer: &mut CommandBuffer, _: vk::CommandBufferResetFlags) -> Result {
    buffer.clear();
    Ok(())
}

pub unsafe fn execute_commands(commands: &mut CommandBuffer, count: u32, secondaries: *const vk::CommandBuffer) {
    // SAFETY: the array holds other live command buffers.
    for secondary in unsafe { ffi::slice(secondaries, count).iter().map(|&handle| CommandBuffer::get(handle)) } {
        match secondary.executable() {
            Ok(recording) => commands.push(Command::Execute(recording)),
            Err(error) => commands.fail(error),
        }
    }
}

/// A device group has one device.
pub fn set_device_mask(_: vk::CommandBuffer, _: u32) {}

pub fn bind_pipeline(commands: &mut CommandBuffer, _: vk::PipelineBindPoint, pipeline: &Pipeline) {
    match &pipeline.kind {
        Kind::Compute(shader) => commands.push(Command::BindShader(shader.clone())),
        Kind::RayTracing(pipeline) => commands.ray_pipeline = Some(pipeline.clone()),
        Kind::Graphics(pipeline) => commands.drawing.bind(pipeline),
    }
}
