//! `VkPipelineCache`. A pipeline keeps a reference to its cache, and adds the variants that it compiles later, at draw
//! or dispatch time.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, no_memory, object};
use crate::physical_device::properties;
use crate::vk;
use parking_lot::Mutex;
use std::ffi::c_void;
use std::sync::Arc;
use tachylite_runtime::CodeCache;
use tachylite_runtime::fallible::headroom;

pub struct PipelineCache {
    pub code: Arc<CodeCache>,
    /// The entries as of the first `vkGetPipelineCacheData` since the last command that modified the cache. Vulkan
    /// requires later queries to return the same data, even if draws and dispatches have compiled more.
    snapshot: Mutex<Option<Vec<Arc<[u8]>>>>,
}
object!(PipelineCache, vk::PipelineCache);

impl PipelineCache {
    /// Drops the snapshot, so that the next query sees every entry.
    pub fn mark_modified(&self) {
        *self.snapshot.lock() = None;
    }
}

/// A `VkPipelineCacheHeaderVersionOne`, which is little-endian on any host.
fn header(device: &Device) -> Vec<u8> {
    let properties = properties::core(&device.context.instance.settings);
    let (size, version) = (size_of::<vk::PipelineCacheHeaderVersionOne>(), vk::PipelineCacheHeaderVersion::ONE);
    let words = [size as u32, version.as_raw() as u32, properties.vendor_id, properties.device_id];
    [words.map(u32::to_le_bytes).as_flattened(), &properties.pipeline_cache_uuid.0].concat()
}

pub unsafe fn create(
    device: &Device,
    info: &vk::PipelineCacheCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::PipelineCache>,
) -> Result {
    // SAFETY: the application passes at least so many bytes.
    let data = unsafe {
        ffi::optional_slice(info.initial_data.cast::<u8>(), info.initial_data_size.try_into().unwrap_or(u32::MAX))
    };
    let entries = data.strip_prefix(&header(device)[..]).unwrap_or_default();
    // SAFETY: Vulkan requires the data to have come from `vkGetPipelineCacheData`.
    let code = Arc::new(unsafe { CodeCache::from_data(entries) }.map_err(no_memory)?);
    device.create(allocator, out, PipelineCache { code, snapshot: Mutex::default() })
}

pub unsafe fn data(device: &Device, cache: &PipelineCache, size: &mut usize, out: *mut c_void) -> Result {
    headroom().map_err(no_memory)?;
    let (header, mut snapshot) = (header(device), cache.snapshot.lock());
    let entries = match &mut *snapshot {
        Some(entries) => entries,
        none => none.insert(cache.code.entries().map_err(no_memory)?),
    };
    let mut pieces = [&header[..]].into_iter().chain(entries.iter().map(|entry| &entry[..]));
    let room = std::mem::take(size);
    if out.is_null() {
        *size = pieces.map(|piece| piece.len()).sum();
        return Ok(());
    }
    pieces.try_for_each(|piece| {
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
    let mut others = unsafe { ffi::slice(others, count).iter().map(|&other| PipelineCache::get(other)) };
    let merged = others.try_for_each(|other| cache.code.merge(&other.code));
    cache.mark_modified();
    merged.map_err(no_memory)
}
