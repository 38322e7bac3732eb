//! Creates and destroys a device together with its queues.
//!
//! A queue uses every kind of object, and every object uses the device, so `device` holds only the queues' handles.

use crate::Result;
use crate::device::{Device, DeviceContext};
use crate::extensions::enable_extensions;
use crate::ffi::{self, HostAllocator, Object, OutHandle, Owned};
use crate::messages::Messengers;
use crate::physical_device::queue_families::{FAMILIES, QUEUES_PER_FAMILY};
use crate::physical_device::{PhysicalDevice, offer};
use crate::queue::Queue;
use crate::vk;
use std::sync::Arc;

/// The family and the index of each queue that is asked for. There may be none.
fn wanted_queues(messengers: &Messengers, infos: &[vk::DeviceQueueCreateInfo]) -> Result<Vec<[u32; 2]>> {
    let mut wanted: Vec<[u32; 2]> = Vec::new();
    for &vk::DeviceQueueCreateInfo { queue_family_index: family, queue_count: count, .. } in infos {
        if family as usize >= FAMILIES.len() || count > QUEUES_PER_FAMILY || wanted.contains(&[family, 0]) {
            messengers.error(format_args!(
                "{count} queues of family {family} cannot be created: there are {} families of {QUEUES_PER_FAMILY} \
                 queues, and each may be named once",
                FAMILIES.len()
            ));
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        wanted.extend((0..count).map(|index| [family, index]));
    }
    Ok(wanted)
}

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
    // SAFETY: the array is valid.
    let wanted =
        wanted_queues(messengers, unsafe { ffi::slice(info.queue_create_infos, info.queue_create_info_count) })?;
    let context = Arc::new(DeviceContext::new(&physical.instance, extensions));
    let allocator = allocator.or(physical.instance.allocator);
    let start = |number| Owned::new(allocator, Queue::start(context.clone(), number == 0)?);
    let started = (0..wanted.len()).map(start).collect::<Result<Vec<_>>>()?;
    let queues = wanted.into_iter().zip(started.iter().map(Owned::handle)).collect();
    out.create(allocator, Device { context, capabilities: offer::capabilities(), allocator, queues })?;
    crate::usage_log::note_created();
    // `destroy` takes them back.
    started.into_iter().for_each(std::mem::forget);
    Ok(())
}

pub unsafe fn destroy(device: vk::Device, _: HostAllocator) {
    // SAFETY: the application gives the handle up, and with it those of the queues.
    unsafe {
        let queues = Device::try_get(device).into_iter().flat_map(|device| &device.queues);
        queues.for_each(|&(_, queue)| ffi::destroy::<Queue>(queue));
        ffi::destroy::<Device>(device);
    }
}
