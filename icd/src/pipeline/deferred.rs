//! Deferred operations. A command that is given one finishes before it returns, so none is ever pending.

use crate::Result;
use crate::device::Device;
use crate::ffi::{Allocator, New, object};
use ash::vk;

pub struct DeferredOperation;
object!(DeferredOperation, vk::DeferredOperationKHR);

pub fn create(device: &Device, allocator: Allocator, out: New<vk::DeferredOperationKHR>) -> Result {
    device.create(allocator, out, DeferredOperation)
}

/// Joining one, and asking for its result.
pub fn finished(_: vk::Device, _: &DeferredOperation) -> Result {
    Ok(())
}

pub fn useful_threads(_: vk::Device, _: &DeferredOperation) -> u32 {
    0
}
