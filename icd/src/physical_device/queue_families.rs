//! The queue families. Every queue can run any command, and all share the device's threads. The compute and
//! transfer families exist for applications that look for a dedicated queue of either kind.

use crate::ffi;
use crate::vk::{self, QueueFlags as Flags, QueueGlobalPriority as Priority};
use tachylite_runtime::os::SharedFile;

pub const QUEUES_PER_FAMILY: u32 = 2;

pub const FAMILIES: [Flags; 3] = [
    Flags::GRAPHICS.union(Flags::COMPUTE).union(Flags::TRANSFER),
    Flags::COMPUTE.union(Flags::TRANSFER),
    Flags::TRANSFER,
];

/// Any priority is granted, and none changes the scheduling.
const PRIORITIES: [Priority; 4] = [Priority::LOW, Priority::MEDIUM, Priority::HIGH, Priority::REALTIME];

fn family_properties(queue_flags: Flags) -> vk::QueueFamilyProperties {
    vk::QueueFamilyProperties {
        queue_flags: if SharedFile::IS_AVAILABLE { queue_flags | Flags::SPARSE_BINDING } else { queue_flags },
        queue_count: QUEUES_PER_FAMILY,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
    }
}

pub unsafe fn properties(_: vk::PhysicalDevice, count: &mut u32, out: *mut vk::QueueFamilyProperties) {
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate(FAMILIES.map(family_properties), count, out) };
}

pub unsafe fn properties2(_: vk::PhysicalDevice, count: &mut u32, out: *mut vk::QueueFamilyProperties2) {
    let fill = |flags, out: &mut vk::QueueFamilyProperties2| {
        out.queue_family_properties = family_properties(flags);
        // SAFETY: the chain is valid.
        if let Some(it) = unsafe { ffi::find_mut::<vk::QueueFamilyGlobalPriorityProperties>(out.next) } {
            it.priority_count = PRIORITIES.len() as u32;
            it.priorities[..PRIORITIES.len()].copy_from_slice(&PRIORITIES);
        }
        // SAFETY: as above.
        if let Some(it) = unsafe { ffi::find_mut::<vk::QueueFamilyOwnershipTransferPropertiesKHR>(out.next) } {
            // Queue family ownership is not tracked, so no family needs a transfer.
            it.optimal_image_transfer_to_queue_families = (1 << FAMILIES.len()) - 1;
        }
    };
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate_with(FAMILIES, count, out, fill) };
}
