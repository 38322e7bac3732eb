//! Vertex and index buffers, and the draws. A draw's whole state is worked out as it is recorded.

use super::feedback::PerBuffer;
use super::{Command, CommandBuffer};
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::graphics::settings::Settings;
use crate::graphics::vertex_input::PerBinding;
use crate::memory::words;
use crate::pipeline::GraphicsPipeline;
use ash::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::raster::{Draw, Indices, State};

/// The most pipelines whose states are remembered.
const RECENT_STATES: usize = 16;

/// What a draw's state depends on, besides its pipeline.
#[derive(Default)]
pub struct Inputs {
    pub settings: Settings,
    vertex_buffers: PerBinding<abi::Buffer>,
    /// Whether an occlusion query may be active.
    pub counts_samples: bool,
}

/// What a command buffer has bound for drawing.
#[derive(Default)]
pub struct Drawing {
    pipeline: Option<Arc<GraphicsPipeline>>,
    indices: Option<Indices>,
    pub feedback_buffers: PerBuffer,
    inputs: Inputs,
    /// States that were made from the present inputs, so that draws which switch between pipelines share them.
    recent: Vec<(Arc<GraphicsPipeline>, Arc<State>)>,
    /// Whether the recording has the present pipeline and state.
    is_recorded: bool,
}

impl Drawing {
    pub fn bind(&mut self, pipeline: &Arc<GraphicsPipeline>) {
        if !self.pipeline.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, pipeline)) {
            (self.pipeline, self.is_recorded) = (Some(pipeline.clone()), false);
        }
    }

    pub fn edit(&mut self) -> &mut Inputs {
        self.recent.clear();
        self.is_recorded = false;
        &mut self.inputs
    }

    /// The state of the present pipeline and inputs, if it has been made.
    fn known_state(&self) -> Option<&Arc<State>> {
        let pipeline = self.pipeline.as_ref()?;
        self.recent.iter().find(|(recent, _)| Arc::ptr_eq(recent, pipeline)).map(|(_, state)| state)
    }

    /// The command that binds the present pipeline and state, if there is a pipeline.
    fn binding(&mut self) -> Option<Command> {
        let pipeline = self.pipeline.as_ref()?;
        let state = self.known_state().cloned().unwrap_or_else(|| {
            let Inputs { settings, vertex_buffers, counts_samples } = &self.inputs;
            let state = Arc::new(pipeline.fixed_function.state(settings, vertex_buffers, *counts_samples));
            self.recent.truncate(RECENT_STATES - 1);
            self.recent.push((pipeline.clone(), state.clone()));
            state
        });
        Some(Command::BindGraphics(pipeline.shaders.clone(), state))
    }

    /// With no buffer bound, every index reads as zero.
    fn indices(&self) -> Indices {
        self.indices.unwrap_or(Indices { buffer: abi::Buffer::default(), bytes: 4, vertex_offset: 0 })
    }
}

/// Draws whose arguments are in a buffer.
pub struct Indirect {
    indices: Option<Indices>,
    arguments: abi::Buffer,
    stride: u32,
    most: u32,
    /// Where the number of draws is, if it may be less than the most.
    count: Option<abi::Buffer>,
}

impl Indirect {
    /// The draws, as far as their arguments are in the buffer.
    ///
    /// # Safety
    /// The buffers must be alive while the iterator is.
    pub unsafe fn draws(&self) -> impl Iterator<Item = Draw> {
        // SAFETY: the caller's promise.
        let count = self.count.map_or(self.most, |count| unsafe { words(count) }.map_or(0, |[count]| count));
        (0..count.min(self.most)).map_while(|index| {
            let arguments = self.arguments.subrange(u64::from(index) * u64::from(self.stride), vk::WHOLE_SIZE);
            let Some(indices) = self.indices else {
                // SAFETY: the caller's promise.
                let [count, instances, first, first_instance] = unsafe { words(arguments) }?;
                return Some(Draw { indices: None, first, count, first_instance, instances, index });
            };
            // SAFETY: the caller's promise.
            let [count, instances, first, vertex_offset, first_instance] = unsafe { words(arguments) }?;
            let indices = Some(Indices { vertex_offset: vertex_offset.cast_signed(), ..indices });
            Some(Draw { indices, first, count, first_instance, instances, index })
        })
    }
}

/// A draw of as many vertices as transform feedback has captured.
pub struct Captured {
    counter: abi::Buffer,
    /// The bytes before the first vertex.
    skipped: u32,
    stride: u32,
    first_instance: u32,
    instances: u32,
}

impl Captured {
    /// # Safety
    /// The counter must be alive.
    pub unsafe fn draw(&self) -> Draw {
        // SAFETY: the caller's promise.
        let [bytes] = unsafe { words(self.counter) }.unwrap_or_default();
        let count = bytes.saturating_sub(self.skipped).checked_div(self.stride).unwrap_or(0);
        Draw { count, first_instance: self.first_instance, instances: self.instances, ..Draw::default() }
    }
}

fn push_draw(commands: &mut CommandBuffer, draw: Command) {
    push_state(commands);
    commands.push(draw);
}

/// Records the pipeline and the state for a draw, if they have changed.
fn push_state(commands: &mut CommandBuffer) {
    if !commands.drawing.is_recorded && (commands.drawing.known_state().is_some() || commands.has_room_for(0)) {
        let Some(binding) = commands.drawing.binding() else {
            return commands.refuse("a draw has no pipeline");
        };
        commands.drawing.is_recorded = true;
        commands.push(binding);
    }
}

pub unsafe fn bind_vertex_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    // SAFETY: the arrays are passed on, and the others are optional.
    unsafe { bind_vertex_buffers2(commands, first, count, buffers, offsets, std::ptr::null(), std::ptr::null()) }
}

pub unsafe fn bind_vertex_buffers2(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
    sizes: *const u64,
    strides: *const u64,
) {
    // SAFETY: the arrays are valid, but for the last two, which may be null.
    let (buffers, offsets, [sizes, strides]) = unsafe {
        (
            ffi::slice(buffers, count),
            ffi::slice(offsets, count),
            [sizes, strides].map(|it| ffi::optional_slice(it, count)),
        )
    };
    let Inputs { settings, vertex_buffers, .. } = commands.drawing.edit();
    let places = vertex_buffers.iter_mut().zip(&mut settings.strides).skip(first as usize);
    for (index, ((range, stride), (&buffer, &offset))) in places.zip(buffers.iter().zip(offsets)).enumerate() {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        // SAFETY: the buffer is live or null.
        *range = unsafe { Buffer::try_get(buffer) }.map(|buffer| buffer.range(offset, size)).unwrap_or_default();
        *stride = strides.get(index).map_or(*stride, |&stride| stride as u32);
    }
}

pub fn bind_index_buffer(commands: &mut CommandBuffer, buffer: Option<&Buffer>, offset: u64, ty: vk::IndexType) {
    bind_index_buffer2(commands, buffer, offset, vk::WHOLE_SIZE, ty);
}

pub fn bind_index_buffer2(
    commands: &mut CommandBuffer,
    buffer: Option<&Buffer>,
    offset: u64,
    size: u64,
    ty: vk::IndexType,
) {
    let bytes = match ty {
        vk::IndexType::UINT8_EXT => 1,
        vk::IndexType::UINT16 => 2,
        _ => 4,
    };
    let buffer = buffer.map(|buffer| buffer.range(offset, size)).unwrap_or_default();
    commands.drawing.indices = Some(Indices { buffer, bytes, vertex_offset: 0 });
}

pub fn direct(commands: &mut CommandBuffer, count: u32, instances: u32, first: u32, first_instance: u32) {
    push_draw(commands, Command::Draw(Draw { indices: None, first, count, first_instance, instances, index: 0 }));
}

pub fn indexed(
    commands: &mut CommandBuffer,
    count: u32,
    instances: u32,
    first: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    let indices = Some(Indices { vertex_offset, ..commands.drawing.indices() });
    push_draw(commands, Command::Draw(Draw { indices, first, count, first_instance, instances, index: 0 }));
}

fn push_indirect<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    arguments: abi::Buffer,
    count: Option<abi::Buffer>,
    most: u32,
    stride: u32,
) {
    let indices = INDEXED.then(|| commands.drawing.indices());
    push_state(commands);
    commands.push_boxed(Indirect { indices, arguments, stride, most, count }, Command::DrawIndirect);
}

pub fn indirect<const INDEXED: bool>(commands: &mut CommandBuffer, buffer: &Buffer, at: u64, count: u32, stride: u32) {
    push_indirect::<INDEXED>(commands, buffer.range(at, vk::WHOLE_SIZE), None, count, stride);
}

pub fn counted<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    at: u64,
    count: &Buffer,
    count_at: u64,
    most: u32,
    stride: u32,
) {
    let count = Some(count.range(count_at, vk::WHOLE_SIZE));
    push_indirect::<INDEXED>(commands, buffer.range(at, vk::WHOLE_SIZE), count, most, stride);
}

pub fn captured(
    commands: &mut CommandBuffer,
    instances: u32,
    first_instance: u32,
    counter: &Buffer,
    at: u64,
    skipped: u32,
    stride: u32,
) {
    let counter = counter.range(at, 4);
    push_draw(commands, Command::DrawCaptured(Captured { counter, skipped, stride, first_instance, instances }));
}
