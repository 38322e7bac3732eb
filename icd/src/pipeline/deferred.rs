//! `VK_KHR_deferred_host_operations`. No command is actually deferred, so an operation is always complete.

use crate::Result;
use crate::device::Device;
use crate::ffi::{HostAllocator, OutHandle, object};
use crate::vk;

pub struct DeferredOperation;
object!(DeferredOperation, vk::DeferredOperationKHR);

pub fn create(device: &Device, allocator: HostAllocator, out: OutHandle<vk::DeferredOperationKHR>) -> Result {
    device.create(allocator, out, DeferredOperation)
}

/// Both `vkDeferredOperationJoinKHR` and `vkGetDeferredOperationResultKHR`.
pub fn finished(_: vk::Device, _: &DeferredOperation) -> Result {
    Ok(())
}

pub fn max_concurrency(_: vk::Device, _: &DeferredOperation) -> u32 {
    0
}
