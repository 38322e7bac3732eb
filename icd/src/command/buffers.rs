//! The commands that copy, update and fill buffers.

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::recording::Command;
use crate::vk;
use std::ffi::c_void;

fn copy(commands: &mut CommandBuffer, from: &Buffer, to: &Buffer, region: vk::BufferCopy2) {
    let (from, to) = (from.range(region.src_offset, region.size), to.range(region.dst_offset, region.size));
    commands.push(Command::Copy { from, to });
}

pub unsafe fn copy_buffer(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    // SAFETY: the array is valid.
    for &vk::BufferCopy { src_offset, dst_offset, size } in unsafe { ffi::slice(regions, count) } {
        copy(commands, from, to, vk::BufferCopy2 { src_offset, dst_offset, size, ..Default::default() });
    }
}

pub unsafe fn copy_buffer2(commands: &mut CommandBuffer, info: &vk::CopyBufferInfo2) {
    // SAFETY: the buffers are live and the array is valid.
    let (from, to, regions) = unsafe {
        (Buffer::get(info.src_buffer), Buffer::get(info.dst_buffer), ffi::slice(info.regions, info.region_count))
    };
    regions.iter().for_each(|&region| copy(commands, from, to, region));
}

pub unsafe fn update_buffer(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    size: u64,
    data: *const c_void,
) {
    let to = buffer.range(offset, size);
    // SAFETY: the application passes `size` bytes, and `to` is at most that long.
    commands.push_with_data(unsafe { ffi::slice(data.cast(), to.size as u32) }, |bytes| Command::Update { to, bytes });
}

pub fn fill_buffer(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, size: u64, word: u32) {
    commands.push(Command::Fill { to: buffer.range(offset, size), word });
}
