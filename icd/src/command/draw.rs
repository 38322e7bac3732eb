//! The commands that bind vertex and index buffers, and the draws.
//!
//! Recording a draw links the current shaders and resolves the current state, so executing it only binds the results.

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::graphics::state::store;
use crate::recording::Command;
use crate::recording::indirect::{ByteCountDraw, DrawKind, IndirectDraws};
use crate::vk;
use tachylite::abi;
use tachylite_runtime::raster::{Draw, Indices};

fn push_draw(commands: &mut CommandBuffer, draw: Command) {
    push_state(commands);
    commands.push(draw);
}

/// Records the shaders and the state for a draw, if they have changed.
fn push_state(commands: &mut CommandBuffer) {
    if commands.drawing.is_recorded {
        return;
    }
    let cached = commands.drawing.cached_state();
    // A new state allocates, and so does a new combination of shader objects.
    if (cached.is_none() || commands.drawing.setup().pipeline.is_none()) && !commands.check_memory(0) {
        return;
    }
    match commands.drawing.setup().link() {
        Ok(linked) => {
            let state = cached.unwrap_or_else(|| commands.drawing.resolve_state());
            commands.drawing.is_recorded = true;
            commands.push(Command::BindGraphics(linked, state));
        }
        Err(cause) => commands.refuse(cause),
    }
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
    let ranges = buffers.iter().zip(offsets).enumerate().map(|(index, (&buffer, &offset))| {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        // SAFETY: the buffer is live or null.
        unsafe { Buffer::try_get(buffer) }.map(|buffer| buffer.range(offset, size)).unwrap_or_default()
    });
    store(&mut commands.drawing.edit_inputs().vertex_buffers, first, ranges);
    if !strides.is_empty() {
        commands.drawing.update(|it| &mut it.strides, |all| store(all, first, strides.iter().map(|&it| it as u32)));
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
        vk::IndexType::UINT8 => 1,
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

/// The items of a C array that lie `stride` bytes apart, each after its index.
unsafe fn strided<T>(items: *const T, count: u32, stride: u32) -> impl Iterator<Item = (u32, T)> {
    (0..count).map(move |index| {
        let item = ffi::required(items.cast_mut()).wrapping_byte_add(index as usize * stride as usize);
        // SAFETY: the array is valid.
        (index, unsafe { item.read_unaligned() })
    })
}

pub unsafe fn multi(
    commands: &mut CommandBuffer,
    draw_count: u32,
    draws: *const vk::MultiDrawInfoEXT,
    instances: u32,
    first_instance: u32,
    stride: u32,
) {
    // SAFETY: the array is valid.
    for (index, it) in unsafe { strided(draws, draw_count, stride) } {
        let (first, count) = (it.first_vertex, it.vertex_count);
        push_draw(commands, Command::Draw(Draw { indices: None, first, count, first_instance, instances, index }));
    }
}

pub unsafe fn multi_indexed(
    commands: &mut CommandBuffer,
    draw_count: u32,
    draws: *const vk::MultiDrawIndexedInfoEXT,
    instances: u32,
    first_instance: u32,
    stride: u32,
    shared_offset: *const i32,
) {
    // SAFETY: the array is valid, and the offset is null or valid.
    let (draws, shared_offset) = unsafe { (strided(draws, draw_count, stride), shared_offset.as_ref().copied()) };
    for (index, it) in draws {
        let (first, count, vertex_offset) = (it.first_index, it.index_count, shared_offset.unwrap_or(it.vertex_offset));
        let indices = Some(Indices { vertex_offset, ..commands.drawing.indices() });
        push_draw(commands, Command::Draw(Draw { indices, first, count, first_instance, instances, index }));
    }
}

pub fn meshes(commands: &mut CommandBuffer, width: u32, height: u32, depth: u32) {
    push_draw(commands, Command::DrawMeshes([width, height, depth]));
}

/// Names the commands that take one kind of arguments from a buffer.
pub trait IndirectArguments {
    fn kind(commands: &CommandBuffer) -> DrawKind;
}

impl IndirectArguments for vk::DrawIndirectCommand {
    fn kind(_: &CommandBuffer) -> DrawKind {
        DrawKind::Plain
    }
}

impl IndirectArguments for vk::DrawIndexedIndirectCommand {
    fn kind(commands: &CommandBuffer) -> DrawKind {
        DrawKind::Indexed(commands.drawing.indices())
    }
}

impl IndirectArguments for vk::DrawMeshTasksIndirectCommandEXT {
    fn kind(_: &CommandBuffer) -> DrawKind {
        DrawKind::Meshes
    }
}

fn push_indirect<T: IndirectArguments>(
    commands: &mut CommandBuffer,
    arguments: abi::Buffer,
    count: Option<abi::Buffer>,
    max_count: u32,
    stride: u32,
) {
    let kind = T::kind(commands);
    push_state(commands);
    commands.push_boxed(IndirectDraws { kind, arguments, stride, max_count, count }, Command::DrawIndirect);
}

pub fn indirect<T: IndirectArguments>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    push_indirect::<T>(commands, buffer.range(offset, vk::WHOLE_SIZE), None, count, stride);
}

pub fn indirect_count<T: IndirectArguments>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count: &Buffer,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    let count = Some(count.range(count_offset, vk::WHOLE_SIZE));
    push_indirect::<T>(commands, buffer.range(offset, vk::WHOLE_SIZE), count, max_count, stride);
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
