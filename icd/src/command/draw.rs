//! The commands that bind vertex and index buffers, and the draws.
//!
//! Recording a draw links the current shaders and resolves the current state, so executing it only binds the results.

use super::feedback::PerBuffer;
use super::{Command, CommandBuffer};
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::graphics::state::GraphicsState;
use crate::graphics::vertex_input::PerBinding;
use crate::memory::read_words;
use crate::pipeline::GraphicsPipeline;
use ash::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::raster::{self, Draw, DrawState, Indices};

/// The capacity of [`GraphicsBindings::state_cache`].
const MAX_CACHED_STATES: usize = 16;

/// The command buffer's contribution to a draw's state. The pipeline supplies the rest.
#[derive(Default)]
pub struct StateInputs {
    pub dynamic_state: GraphicsState,
    vertex_buffers: PerBinding<abi::Buffer>,
    /// Whether an occlusion query may be active.
    pub counts_samples: bool,
}

/// What the rasteriser needs to draw with a pipeline and the current [`StateInputs`].
struct ResolvedState {
    pipeline: Arc<GraphicsPipeline>,
    linked: Arc<raster::Pipeline>,
    state: Arc<DrawState>,
}

/// What a command buffer has bound for drawing.
#[derive(Default)]
pub struct GraphicsBindings {
    pipeline: Option<Arc<GraphicsPipeline>>,
    indices: Option<Indices>,
    pub feedback_buffers: PerBuffer,
    inputs: StateInputs,
    /// An entry for each recently bound pipeline, so that draws which alternate between pipelines share them. Any
    /// change to `inputs` clears it.
    state_cache: Vec<ResolvedState>,
    /// Whether the recording already binds the current pipeline and state. This is an inverted dirty flag.
    is_recorded: bool,
}

impl GraphicsBindings {
    pub fn bind(&mut self, pipeline: &Arc<GraphicsPipeline>) {
        if !self.pipeline.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, pipeline)) {
            (self.pipeline, self.is_recorded) = (Some(pipeline.clone()), false);
        }
    }

    /// Gives the inputs for modification, and invalidates the states that were resolved from them.
    pub fn edit(&mut self) -> &mut StateInputs {
        self.state_cache.clear();
        self.is_recorded = false;
        &mut self.inputs
    }

    /// The cached state for the current pipeline, if there is one.
    fn cached_state(&self) -> Option<&ResolvedState> {
        let pipeline = self.pipeline.as_ref()?;
        self.state_cache.iter().find(|cached| Arc::ptr_eq(&cached.pipeline, pipeline))
    }

    /// Links the current shaders and resolves the current state, or says why nothing can be drawn.
    fn resolve(&mut self) -> Result<&ResolvedState, &'static str> {
        let pipeline = self.pipeline.clone().ok_or("a draw has no pipeline")?;
        let StateInputs { dynamic_state, vertex_buffers, counts_samples } = &self.inputs;
        let state = Arc::new(pipeline.state.over(dynamic_state).to_draw_state(vertex_buffers, *counts_samples));
        let linked = pipeline.shaders.link()?;
        self.state_cache.truncate(MAX_CACHED_STATES - 1);
        Ok(self.state_cache.push_mut(ResolvedState { pipeline, linked, state }))
    }

    /// The bound index buffer. With none, every index reads as zero.
    fn indices(&self) -> Indices {
        self.indices.unwrap_or(Indices { buffer: abi::Buffer::default(), bytes: 4, vertex_offset: 0 })
    }
}

/// The arguments of `vkCmdDraw[Indexed]Indirect[Count]`.
pub struct IndirectDraws {
    indices: Option<Indices>,
    arguments: abi::Buffer,
    stride: u32,
    max_count: u32,
    /// The count buffer, for the `Count` commands.
    count: Option<abi::Buffer>,
}

impl IndirectDraws {
    /// Reads the draws, stopping at the first whose arguments lie outside the buffer.
    ///
    /// # Safety
    /// The buffers must be alive while the iterator is.
    pub unsafe fn draws(&self) -> impl Iterator<Item = Draw> {
        // SAFETY: the caller's promise.
        let count = self.count.map_or(self.max_count, |count| unsafe { read_words(count) }.map_or(0, |[count]| count));
        (0..count.min(self.max_count)).map_while(|index| {
            let arguments = self.arguments.subrange(u64::from(index) * u64::from(self.stride), vk::WHOLE_SIZE);
            let Some(indices) = self.indices else {
                // SAFETY: the caller's promise.
                let [count, instances, first, first_instance] = unsafe { read_words(arguments) }?;
                return Some(Draw { indices: None, first, count, first_instance, instances, index });
            };
            // SAFETY: the caller's promise.
            let [count, instances, first, vertex_offset, first_instance] = unsafe { read_words(arguments) }?;
            let indices = Some(Indices { vertex_offset: vertex_offset.cast_signed(), ..indices });
            Some(Draw { indices, first, count, first_instance, instances, index })
        })
    }
}

/// The arguments of `vkCmdDrawIndirectByteCountEXT`, which draws the vertices that transform feedback captured.
pub struct ByteCountDraw {
    counter: abi::Buffer,
    /// Subtracted from the counter before it is divided by the stride.
    counter_offset: u32,
    stride: u32,
    first_instance: u32,
    instances: u32,
}

impl ByteCountDraw {
    /// # Safety
    /// The counter must be alive.
    pub unsafe fn draw(&self) -> Draw {
        // SAFETY: the caller's promise.
        let [bytes] = unsafe { read_words(self.counter) }.unwrap_or_default();
        let count = bytes.saturating_sub(self.counter_offset).checked_div(self.stride).unwrap_or(0);
        Draw { count, first_instance: self.first_instance, instances: self.instances, ..Draw::default() }
    }
}

fn push_draw(commands: &mut CommandBuffer, draw: Command) {
    push_state(commands);
    commands.push(draw);
}

/// Records the pipeline and the state for a draw, if they have changed.
fn push_state(commands: &mut CommandBuffer) {
    if commands.drawing.is_recorded {
        return;
    }
    let bind = |it: &ResolvedState| Command::BindGraphics(it.linked.clone(), it.state.clone());
    let command = match commands.drawing.cached_state().map(bind) {
        Some(command) => command,
        None if !commands.check_memory(0) => return,
        None => match commands.drawing.resolve() {
            Ok(resolved) => bind(resolved),
            Err(cause) => return commands.refuse(cause),
        },
    };
    commands.drawing.is_recorded = true;
    commands.push(command);
}

pub unsafe fn bind_vertex_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    // SAFETY: the caller's arrays are valid, and sizes and strides may be null.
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
    let StateInputs { dynamic_state, vertex_buffers, .. } = commands.drawing.edit();
    let bindings = vertex_buffers.iter_mut().zip(&mut dynamic_state.strides).skip(first as usize);
    for (index, ((range, stride), (&buffer, &offset))) in bindings.zip(buffers.iter().zip(offsets)).enumerate() {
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
    max_count: u32,
    stride: u32,
) {
    let indices = INDEXED.then(|| commands.drawing.indices());
    push_state(commands);
    commands.push_boxed(IndirectDraws { indices, arguments, stride, max_count, count }, Command::DrawIndirect);
}

pub fn indirect<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    push_indirect::<INDEXED>(commands, buffer.range(offset, vk::WHOLE_SIZE), None, count, stride);
}

pub fn indirect_count<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count: &Buffer,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    let count = Some(count.range(count_offset, vk::WHOLE_SIZE));
    push_indirect::<INDEXED>(commands, buffer.range(offset, vk::WHOLE_SIZE), count, max_count, stride);
}

pub fn indirect_byte_count(
    commands: &mut CommandBuffer,
    instances: u32,
    first_instance: u32,
    counter: &Buffer,
    offset: u64,
    counter_offset: u32,
    stride: u32,
) {
    let counter = counter.range(offset, 4);
    push_draw(
        commands,
        Command::DrawIndirectByteCount(ByteCountDraw { counter, counter_offset, stride, first_instance, instances }),
    );
}
