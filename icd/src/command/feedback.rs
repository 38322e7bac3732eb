//! The commands of `VK_EXT_transform_feedback`.

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::recording::Command;
use crate::recording::feedback::{BeginInfo, PerBuffer};
use crate::vk;

/// Sets `ranges`, from index `first` on. An offset that is missing is zero.
unsafe fn store_ranges(
    ranges: &mut PerBuffer,
    first: u32,
    buffers: &[vk::Buffer],
    offsets: &[u64],
    size: impl Fn(usize) -> u64,
) {
    for (index, (range, &buffer)) in ranges.iter_mut().skip(first as usize).zip(buffers).enumerate() {
        let offset = offsets.get(index).copied().unwrap_or(0);
        // SAFETY: the buffer is live or null.
        *range = unsafe { Buffer::try_get(buffer) }.map(|buffer| buffer.range(offset, size(index)));
    }
}

pub unsafe fn bind_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
    sizes: *const u64,
) {
    // SAFETY: the arrays are valid, but for the sizes, which may be null.
    unsafe {
        let (buffers, offsets, sizes) =
            (ffi::slice(buffers, count), ffi::slice(offsets, count), ffi::optional_slice(sizes, count));
        let size = |index: usize| sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        store_ranges(&mut commands.drawing.feedback_buffers, first, buffers, offsets, size);
    }
}

unsafe fn counters(first: u32, count: u32, buffers: *const vk::Buffer, offsets: *const u64) -> PerBuffer {
    let mut counters = PerBuffer::default();
    // SAFETY: the arrays are valid or null.
    unsafe {
        let (buffers, offsets) = (ffi::optional_slice(buffers, count), ffi::optional_slice(offsets, count));
        store_ranges(&mut counters, first, buffers, offsets, |_| 4);
    }
    counters
}

pub unsafe fn begin(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    // SAFETY: the arrays are passed on.
    let counters = unsafe { counters(first, count, buffers, offsets) };
    commands.push_boxed(BeginInfo { buffers: commands.drawing.feedback_buffers, counters }, Command::BeginFeedback);
}

pub unsafe fn end(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    // SAFETY: the arrays are passed on.
    commands.push_boxed(unsafe { counters(first, count, buffers, offsets) }, Command::EndFeedback);
}
