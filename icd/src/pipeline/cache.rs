//! Pipeline caches. A cache holds only its header, and every pipeline is compiled afresh.

use crate::Result;
use crate::device::Device;
use crate::ffi::{Allocator, New, object};
use crate::physical_device::description;
use ash::vk;
use std::ffi::c_void;

pub struct PipelineCache;
object!(PipelineCache, vk::PipelineCache);

pub fn create(
    device: &Device,
    _: &vk::PipelineCacheCreateInfo,
    allocator: Allocator,
    out: New<vk::PipelineCache>,
) -> Result {
    device.create(allocator, out, PipelineCache)
}

pub unsafe fn data(device: &Device, _: vk::PipelineCache, size: &mut usize, out: *mut c_void) -> Result {
    const HEADER_BYTES: usize = size_of::<vk::PipelineCacheHeaderVersionOne>();
    if !out.is_null() {
        if *size < HEADER_BYTES {
            *size = 0;
            return Err(vk::Result::INCOMPLETE);
        }
        let properties = description::core(&device.context.instance.settings);
        let header = vk::PipelineCacheHeaderVersionOne {
            header_size: HEADER_BYTES as u32,
            header_version: vk::PipelineCacheHeaderVersion::ONE,
            vendor_id: properties.vendor_id,
            device_id: properties.device_id,
            pipeline_cache_uuid: properties.pipeline_cache_uuid,
        };
        // SAFETY: the application gave us at least that many bytes.
        unsafe { out.cast::<vk::PipelineCacheHeaderVersionOne>().write_unaligned(header) };
    }
    *size = HEADER_BYTES;
    Ok(())
}

pub fn merge(_: vk::Device, _: vk::PipelineCache, _: u32, _: *const vk::PipelineCache) -> Result {
    Ok(())
}
