//! `VkCommandPool`. It only owns its command buffers, each of which has its own memory.

use super::CommandBuffer;
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, Pool, object};
use crate::vk;

pub struct CommandPool(Pool<CommandBuffer>);
object!(CommandPool, vk::CommandPool);

pub fn create(
    device: &Device,
    _: &vk::CommandPoolCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::CommandPool>,
) -> Result {
    device.create(allocator, out, CommandPool(Pool::new(allocator.or(device.allocator))))
}

pub fn reset(_: vk::Device, pool: &mut CommandPool, _: vk::CommandPoolResetFlags) -> Result {
    // SAFETY: the pool owns its buffers, and its external synchronisation covers them.
    pool.0.handles().for_each(|buffer| unsafe { CommandBuffer::get_mut(buffer) }.clear());
    Ok(())
}

/// A pool keeps no memory that its buffers are not using.
pub fn trim(_: vk::Device, _: vk::CommandPool, _: vk::CommandPoolTrimFlags) {}

pub unsafe fn allocate(device: &Device, info: &vk::CommandBufferAllocateInfo, out: *mut vk::CommandBuffer) -> Result {
    let make = |_| Ok(CommandBuffer::new(device.context.clone(), info.level == vk::CommandBufferLevel::SECONDARY));
    // SAFETY: the pool is live and externally synchronised, and there is room for each handle.
    unsafe { CommandPool::get_mut(info.command_pool).0.allocate(info.command_buffer_count, out, make) }
}

pub unsafe fn free(_: vk::Device, pool: &mut CommandPool, count: u32, buffers: *const vk::CommandBuffer) {
    // SAFETY: the array is valid.
    pool.0.free(unsafe { ffi::slice(buffers, count) });
}
