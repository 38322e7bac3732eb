//! Commands of features that the device does not offer. They exist, and fail with a message.

use crate::Result;
use crate::ffi::{HostAllocator, OutHandle, refuse_unsupported};
use crate::vk::{self, Handle};

pub unsafe fn create<Info, H: Handle>(device: vk::Device, _: *const Info, _: HostAllocator, _: OutHandle<H>) -> Result {
    // SAFETY: the device is live.
    unsafe { refuse_unsupported(device) }
}

/// No such object can be created, so the handle is null.
pub fn destroy<H: Handle>(_: vk::Device, _: H, _: HostAllocator) {}
