//! `VK_EXT_host_image_copy`: synchronous copies on the calling thread. Large ones also use the workers.
//!
//! `VK_HOST_IMAGE_COPY_MEMCPY_BIT` leaves the form of the data to the driver. Here it is rows with no padding, as in
//! any other copy of a whole subresource, so the flag changes nothing.

use super::Image;
use super::region::{RegionResult, buffer_region, image_region};
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Object, no_memory};
use crate::vk;
use std::ffi::c_void;
use tachylite::abi;
use tachylite_runtime::fallible::headroom;
use tachylite_runtime::image::{Operation, TexelBox, TransferEngine};
use tachylite_runtime::{Cancellation, Dispatcher, Memory};

/// Takes a source and a destination.
type CopyTexels<'a> = &'a mut dyn FnMut(TexelBox, TexelBox) -> RegionResult;

/// Calls `copy_region` for each region, and stops with an error at the first that is out of bounds.
///
/// # Safety
/// The memory of the boxes that it copies must be valid, and nothing else may use what is written.
unsafe fn each_region<Region>(
    device: &Device,
    regions: &[Region],
    copy_region: impl Fn(&Region, CopyTexels) -> RegionResult,
) -> Result {
    headroom().map_err(no_memory)?;
    // A cancellation flag of their own lets host copies complete after the device is lost.
    let mut dispatcher = Dispatcher::new(device.context.workers().clone(), Cancellation::default());
    let (engine, mut outcome) = (TransferEngine::new((&device.context.instance.settings).into()), Ok(()));
    for (index, region) in regions.iter().enumerate() {
        let mut copy = |from, to| {
            // SAFETY: the caller's promise.
            Operation::copy(from, to).map(|it| outcome = outcome.and(unsafe { engine.run(&mut dispatcher, &it) }))
        };
        copy_region(region, &mut copy)
            .map_err(|why| device.context.messengers.fail(format_args!("region {index}: {why}")))?;
    }
    device.context.address_space.snapshot().discard_unbound_writes();
    outcome.map_err(no_memory)
}

/// The application's memory from `start` on. Vulkan gives no size, so this assumes that of the largest allocation.
fn host_memory(start: *const c_void) -> abi::Buffer {
    abi::Buffer { base: ffi::required(start.cast_mut()) as u64, size: Memory::MAX_LEN as u64 }
}

/// A `VkMemoryToImageCopy` or a `VkImageToMemoryCopy`, whose members have the same names, as a copy with a buffer.
macro_rules! as_buffer_image_copy {
    ($region:ident) => {
        vk::BufferImageCopy2 {
            buffer_row_length: $region.memory_row_length,
            buffer_image_height: $region.memory_image_height,
            image_subresource: $region.image_subresource,
            image_offset: $region.image_offset,
            image_extent: $region.image_extent,
            ..Default::default()
        }
    };
}

pub unsafe fn memory_to_image(device: &Device, info: &vk::CopyMemoryToImageInfo) -> Result {
    // SAFETY: the image is live and not in use, and each region's memory is as large as the region says.
    unsafe {
        let image = Image::get(info.dst_image);
        each_region(device, ffi::slice(info.regions, info.region_count), |region, copy| {
            buffer_region(host_memory(region.host_pointer), image, &as_buffer_image_copy!(region), copy)
        })
    }
}

pub unsafe fn image_to_memory(device: &Device, info: &vk::CopyImageToMemoryInfo) -> Result {
    // SAFETY: the image is live, and each region's memory is as large as the region says.
    unsafe {
        let image = Image::get(info.src_image);
        each_region(device, ffi::slice(info.regions, info.region_count), |region, copy| {
            buffer_region(host_memory(region.host_pointer), image, &as_buffer_image_copy!(region), |to, from| {
                copy(from, to)
            })
        })
    }
}

pub unsafe fn image_to_image(device: &Device, info: &vk::CopyImageToImageInfo) -> Result {
    // SAFETY: the images are live, the target is not in use, and the array is valid.
    unsafe {
        let (source, target) = (Image::get(info.src_image), Image::get(info.dst_image));
        each_region(device, ffi::slice(info.regions, info.region_count), |region, copy| {
            image_region(source, target, region, copy)
        })
    }
}

/// Every `VkImageLayout` has the same memory layout, so a transition does nothing.
pub fn transition(_: vk::Device, _: u32, _: *const vk::HostImageLayoutTransitionInfo) -> Result {
    Ok(())
}
