//! Commands of features that the device does not offer. They exist, and fail with a message.

use crate::Result;
use crate::device::Device;
use crate::ffi::{Allocator, New, Object};
use crate::messenger::Messengers;
use crate::queue::Queue;
use ash::vk::{self, Handle};

fn report(messengers: &Messengers, what: &str) -> vk::Result {
    messengers.fail(format_args!("{what} is not supported: the device does not offer its feature"))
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

pub fn create<Info, H: Handle>(device: &Device, _: *const Info, _: Allocator, _: New<H>) -> Result {
    Err(report(&device.context.messengers, &format!("creating a VK_OBJECT_TYPE_{:?}", H::TYPE)))
}

/// The handle can only be null.
pub fn destroy<H: Handle>(_: vk::Device, _: H, _: Allocator) {}
