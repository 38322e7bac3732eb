//! Vulkan 1.3 mandates graphics, which this driver lacks. Its commands exist, and fail with a message.

use crate::Result;
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::ffi::{Allocator, New, Object};
use crate::messenger::Messengers;
use crate::queue::Queue;
use ash::vk::{self, Handle};

fn report(messengers: &Messengers, what: &str) -> vk::Result {
    messengers.fail(format_args!("{what} is not supported: this driver has only compute pipelines"))
}

/// The first argument of a command that can be refused.
pub trait Refuse {
    /// # Safety
    /// The handle must be live.
    unsafe fn refuse(self, command: &str);
}

impl Refuse for vk::Device {
    unsafe fn refuse(self, command: &str) {
        // SAFETY: the caller's promise.
        let _ = report(&unsafe { Device::get(self) }.context.messengers, command);
    }
}

impl Refuse for vk::Queue {
    unsafe fn refuse(self, command: &str) {
        // SAFETY: the caller's promise.
        let _ = report(&unsafe { Queue::get(self) }.context().messengers, command);
    }
}

impl Refuse for vk::CommandBuffer {
    unsafe fn refuse(self, command: &str) {
        // SAFETY: the caller's promise, and recording is externally synchronised.
        let commands = unsafe { CommandBuffer::get_mut(self) };
        commands.fail(report(&commands.context.messengers, command));
    }
}

pub fn create<Info, H: Handle>(device: &Device, _: *const Info, _: Allocator, _: New<H>) -> Result {
    Err(report(&device.context.messengers, &format!("creating a VK_OBJECT_TYPE_{:?}", H::TYPE)))
}

/// The handle can only be null.
pub fn destroy<H: Handle>(_: vk::Device, _: H, _: Allocator) {}

pub unsafe fn create_graphics_pipelines(
    device: &Device,
    _: vk::PipelineCache,
    count: u32,
    _: *const vk::GraphicsPipelineCreateInfo,
    _: Allocator,
    out: *mut vk::Pipeline,
) -> Result {
    // SAFETY: there is room for `count` handles, and null is all zeros.
    unsafe { out.write_bytes(0, count as usize) };
    Err(report(&device.context.messengers, "vkCreateGraphicsPipelines"))
}
