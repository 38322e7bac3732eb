//! Command buffers. Each `vkCmd*` function adds to a [`Recording`], which `execute` runs on the queue's thread.

pub mod barriers;
pub mod beginning;
pub mod buffers;
pub mod condition;
mod current_pass;
pub mod descriptor_memory;
pub mod descriptors;
pub mod dispatch;
pub mod draw;
pub mod dynamic;
mod execute;
pub mod feedback;
pub mod generated;
mod graphics_bindings;
pub mod labels;
pub mod pass;
pub mod pool;
pub mod queries;
pub mod rays;
pub mod transfer;

pub use execute::Executor;

use crate::Result;
use crate::descriptor::DescriptorSet;
use crate::device::DeviceContext;
use crate::ffi::{self, Object, object};
use crate::graphics::render_pass;
use crate::messages::Messengers;
use crate::physical_device::limits::{MAX_BOUND_SETS, MAX_NESTING};
use crate::physical_device::stages;
use crate::pipeline::shader_object::{ShaderKind, ShaderObject};
use crate::pipeline::{Pipeline, PipelineKind};
use crate::recording::{BindPoint, Command, Recording};
use crate::vk::{self, PipelineStageFlags2 as Stages};
use current_pass::CurrentPass;
use graphics_bindings::GraphicsBindings;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi::BufferDescriptor;
use tachylite::ir::Stage;
use tachylite_runtime::OutOfMemory;
use tachylite_runtime::fallible::{TryGrow, room_for, try_box};

/// The stages whose work is done tile by tile.
const TILE_STAGES: Stages = Stages::EARLY_FRAGMENT_TESTS
    .union(Stages::FRAGMENT_SHADER)
    .union(Stages::LATE_FRAGMENT_TESTS)
    .union(Stages::COLOR_ATTACHMENT_OUTPUT)
    .union(Stages::BOTTOM_OF_PIPE);

pub struct CommandBuffer {
    context: Arc<DeviceContext>,
    /// What has been recorded since the last begin.
    recording: Recording,
    /// The first error since the last begin, which `vkEndCommandBuffer` returns.
    status: Result,
    /// The finished recording, while the command buffer is executable.
    ended: Option<Arc<Recording>>,
    is_secondary: bool,
    /// For each [`BindPoint`], a set for each layout that has been pushed with, the latest last. A push writes to one,
    /// and records a copy.
    push_sets: [Vec<DescriptorSet>; BindPoint::ALL.len()],
    /// The device address of each bound descriptor buffer.
    descriptor_buffers: [u64; MAX_BOUND_SETS as usize],
    /// The range of each bound descriptor heap.
    heaps: [BufferDescriptor; 2],
    ray_pipeline: Option<Arc<tachylite_runtime::rays::Pipeline>>,
    ray_stack_bytes: u32,
    drawing: GraphicsBindings,
    pass: Option<CurrentPass>,
    render_pass: Option<render_pass::RenderPassInstance>,
}
object!(CommandBuffer, vk::CommandBuffer);

impl CommandBuffer {
    fn new(context: Arc<DeviceContext>, is_secondary: bool) -> Self {
        let (recording, ended, push_sets, descriptor_buffers, heaps, pass, render_pass) = Default::default();
        let mut drawing = GraphicsBindings::default();
        drawing.edit_inputs().depth_is_unrestricted = context.extensions.contains(&"VK_EXT_depth_range_unrestricted");
        Self {
            context,
            recording,
            status: Ok(()),
            ended,
            is_secondary,
            push_sets,
            descriptor_buffers,
            heaps,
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

    /// Reports `cause` as an error, and fails the recording.
    fn refuse(&mut self, cause: impl Display) {
        self.fail(self.context.messengers.fail(cause));
    }

    /// Makes all earlier work finish before the next command.
    fn barrier(&mut self) {
        if !matches!(self.recording.commands.last(), Some(Command::Barrier)) {
            self.push(Command::Barrier);
        }
    }

    /// Makes all earlier work finish before any later work, but for the geometry of later passes.
    fn barrier_except_geometry(&mut self) {
        if !matches!(self.recording.commands.last(), Some(Command::Barrier | Command::BarrierExceptGeometry)) {
            self.push(Command::BarrierExceptGeometry);
        }
    }

    /// Records the barrier that a dependency needs, given its destination stages.
    fn barrier_before(&mut self, waiting: Stages) {
        if self.pass.is_none() && TILE_STAGES.contains(waiting) {
            self.barrier_except_geometry()
        } else {
            self.barrier()
        }
    }

    /// Frees the recording and remembers `error`. Later `vkCmd*` calls return at once, and the command buffer cannot be
    /// submitted, until it is reset.
    #[cold]
    pub fn fail(&mut self, error: vk::Result) {
        self.status = self.status.and(Err(error));
        (self.recording, self.ended, self.push_sets) = Default::default();
    }

    pub fn has_failed(&self) -> bool {
        self.status.is_err()
    }

    pub fn messengers(&self) -> &Messengers {
        &self.context.messengers
    }

    /// Unwraps the result of an allocation, and fails the recording if memory ran out.
    fn check_allocation<T>(&mut self, outcome: std::result::Result<T, OutOfMemory>) -> Option<T> {
        outcome.map_err(|error| self.fail(ffi::no_memory(error))).ok()
    }

    /// Checks, ahead of infallible allocations, that `bytes` and a small margin are available. If not, fails the
    /// recording.
    fn check_memory(&mut self, bytes: usize) -> bool {
        self.check_allocation(room_for(bytes)).is_some()
    }

    /// The finished recording, while the command buffer is executable.
    pub fn executable(&self) -> Result<Arc<Recording>> {
        let unfinished = || self.context.messengers.fail("a command buffer was used without having ended successfully");
        self.ended.clone().ok_or_else(unfinished)
    }

    fn push(&mut self, command: Command) {
        if !self.has_failed() {
            let pushed = self.recording.commands.try_push(command);
            self.check_allocation(pushed);
        }
    }

    /// Records a command that keeps its arguments out of line.
    fn push_boxed<T>(&mut self, arguments: T, command: impl FnOnce(Box<T>) -> Command) {
        if !self.has_failed()
            && let Some(arguments) = self.check_allocation(try_box(arguments))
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

pub fn end(buffer: &mut CommandBuffer) -> Result {
    buffer.check_memory(0);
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
            Ok(recording) if recording.nesting > MAX_NESTING => {
                commands.refuse(format_args!("secondary command buffers may be nested {MAX_NESTING} levels deep"))
            }
            Ok(recording) => {
                commands.recording.nesting = commands.recording.nesting.max(recording.nesting + 1);
                commands.push(Command::Execute(recording));
            }
            Err(error) => commands.fail(error),
        }
    }
}

/// A device group has one device.
pub fn set_device_mask(_: vk::CommandBuffer, _: u32) {}

pub fn bind_pipeline(commands: &mut CommandBuffer, _: vk::PipelineBindPoint, pipeline: &Pipeline) {
    match &pipeline.kind {
        PipelineKind::Compute(shader) => commands.push(Command::BindCompute(shader.clone())),
        PipelineKind::RayTracing(pipeline) => commands.ray_pipeline = Some(pipeline.clone()),
        PipelineKind::Graphics(pipeline) => commands.drawing.bind_pipeline(pipeline),
    }
}

pub unsafe fn bind_shaders(
    commands: &mut CommandBuffer,
    count: u32,
    stages: *const vk::ShaderStageFlags,
    shaders: *const vk::ShaderEXT,
) {
    // SAFETY: the stages are valid, and the shaders are null or an array of live or null handles.
    let (stages, shaders) = unsafe { (ffi::slice(stages, count), ffi::optional_slice(shaders, count)) };
    for (index, &stage) in stages.iter().enumerate() {
        // SAFETY: as above.
        let shader = shaders.get(index).and_then(|&shader| unsafe { ShaderObject::try_get(shader) });
        match (stages::compiler_stage(stage), shader.map(|it| &it.kind)) {
            (_, Some(ShaderKind::Compute(shader))) => commands.push(Command::BindCompute(shader.clone())),
            (Some(stage), Some(ShaderKind::Graphics(shader))) => commands.drawing.bind_shader(stage, Some(shader)),
            (Some(stage), None) if stage != Stage::Compute => commands.drawing.bind_shader(stage, None),
            _ => {}
        }
    }
}
