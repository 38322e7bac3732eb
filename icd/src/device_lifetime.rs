//! Creates and destroys a device together with its queue.
//!
//! The queue uses every kind of object, and every object uses the device, so `device` holds only the queue's handle.

use crate::Result;
use crate::device::{Device, DeviceContext};
use crate::extensions::enable_extensions;
use crate::ffi::{self, HostAllocator, Object, OutHandle, Owned};
use crate::physical_device::{PhysicalDevice, offer};
use crate::queue::Queue;
use crate::vk;
use std::sync::Arc;

pub unsafe fn create(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Device>,
) -> Result {
    let messengers = &physical.instance.messengers;
    // SAFETY: the structure's pointers are valid.
    let extensions = unsafe {
        offer::check_features(messengers, info.next)?;
        if let Some(&features) = info.enabled_features.as_ref() {
            let features = vk::PhysicalDeviceFeatures2 { features, ..Default::default() };
            offer::check_features(messengers, (&raw const features).cast())?;
        }
        let (names, count) = (info.enabled_extension_names, info.enabled_extension_count);
        enable_extensions(messengers, names, count, offer::extensions())?
    };
    let context = Arc::new(DeviceContext::new(&physical.instance));
    let allocator = allocator.or(physical.instance.allocator);
    let queue = Owned::new(allocator, Queue::start(context.clone())?)?;
    let capabilities = offer::capabilities();
    out.create(allocator, Device { context, capabilities, allocator, extensions, queue: queue.handle() })?;
    // `destroy` takes it back.
    std::mem::forget(queue);
    Ok(())
}

pub unsafe fn destroy(device: vk::Device, _: HostAllocator) {
    // SAFETY: the application gives the handle up, and with it that of the queue.
    unsafe {
        ffi::destroy::<Queue>(Device::try_get(device).map(|device| device.queue).unwrap_or_default());
        ffi::destroy::<Device>(device);
    }
}
