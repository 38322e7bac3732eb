//! Pipeline caches. A pipeline keeps hold of its cache, and adds the code that it compiles when it is first used.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Allocator, New, Object, object};
use crate::physical_device::description;
use ash::vk;
use std::ffi::c_void;
use std::sync::Arc;
use tachylite_runtime::CodeCache;

pub struct PipelineCache(pub Arc<CodeCache>);
object!(PipelineCache, vk::PipelineCache);

/// A `VkPipelineCacheHeaderVersionOne`, which is little-endian on any host.
fn header(device: &Device) -> Vec<u8> {
    let properties = description::core(&device.context.instance.settings);
    let (size, version) = (size_of::<vk::PipelineCacheHeaderVersionOne>(), vk::PipelineCacheHeaderVersion::ONE);
    let words = [size as u32, version.as_raw() as u32, properties.vendor_id, properties.device_id];
    [words.map(u32::to_le_bytes).as_flattened(), &properties.pipeline_cache_uuid].concat()
}

pub unsafe fn create(
    device: &Device,
    info: &vk::PipelineCacheCreateInfo,
    allocator: Allocator,
    out: New<vk::PipelineCache>,
) -> Result {
    // SAFETY: the application passes at least so many bytes.
    let data =
        unsafe { ffi::slice(info.p_initial_data.cast::<u8>(), info.initial_data_size.try_into().unwrap_or(u32::MAX)) };
    let entries = data.strip_prefix(&header(device)[..]).unwrap_or_default();
    device.create(allocator, out, PipelineCache(Arc::new(CodeCache::from_data(entries))))
}

pub unsafe fn data(device: &Device, cache: &PipelineCache, size: &mut usize, out: *mut c_void) -> Result {
    let mut pieces = [header(device).into()].into_iter().chain(cache.0.entries());
    let room = std::mem::take(size);
    if out.is_null() {
        *size = pieces.map(|piece| piece.len()).sum();
        return Ok(());
    }
    pieces.try_for_each(|piece: Arc<[u8]>| {
        if piece.len() > room - *size {
            return Err(vk::Result::INCOMPLETE);
        }
        // SAFETY: the application gave us `room` bytes.
        unsafe { out.cast::<u8>().add(*size).copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
        *size += piece.len();
        Ok(())
    })
}

pub unsafe fn merge(_: vk::Device, cache: &PipelineCache, count: u32, others: *const vk::PipelineCache) -> Result {
    // SAFETY: the array holds live caches.
    unsafe { ffi::slice(others, count).iter().for_each(|&other| cache.0.merge(&PipelineCache::get(other).0)) };
    Ok(())
}
