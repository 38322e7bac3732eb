//! Commands of features that the device does not offer. They exist, and fail with a message.

use crate::Result;
use crate::ffi::{FirstArgument, HostAllocator, OutHandle};
use ash::vk::{self, Handle};

/// # Safety
/// The handle must be null or live.
pub unsafe fn refuse(handle: impl FirstArgument) -> Result {
    // SAFETY: the caller's promise.
    if let Some(messengers) = unsafe { handle.messengers() } {
        messengers.error("it is not supported: the device does not offer its feature");
    }
    Err(vk::Result::ERROR_UNKNOWN)
}

pub unsafe fn create<Info, H: Handle>(device: vk::Device, _: *const Info, _: HostAllocator, _: OutHandle<H>) -> Result {
    // SAFETY: the device is live.
    unsafe { refuse(device) }
}

/// No such object can be created, so the handle is null.
pub fn destroy<H: Handle>(_: vk::Device, _: H, _: HostAllocator) {}
