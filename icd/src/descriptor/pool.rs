//! Descriptor pools. Each set has its own memory, so a pool limits only the number of sets and never fragments.

use super::{DescriptorSet, DescriptorSetLayout};
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, Pool, object};
use crate::vk;

pub struct DescriptorPool {
    sets: Pool<DescriptorSet>,
    max_sets: usize,
}
object!(DescriptorPool, vk::DescriptorPool);

pub fn create(
    device: &Device,
    info: &vk::DescriptorPoolCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::DescriptorPool>,
) -> Result {
    let sets = Pool::new(allocator.or(device.allocator));
    device.create(allocator, out, DescriptorPool { sets, max_sets: info.max_sets as usize })
}

pub fn reset(_: vk::Device, pool: &mut DescriptorPool, _: vk::DescriptorPoolResetFlags) -> Result {
    pool.sets.clear();
    Ok(())
}

pub unsafe fn allocate(device: &Device, info: &vk::DescriptorSetAllocateInfo, out: *mut vk::DescriptorSet) -> Result {
    // SAFETY: the structure is valid, the pool is externally synchronised, and there is room for each handle.
    unsafe {
        let pool = DescriptorPool::get_mut(info.descriptor_pool);
        let layouts = ffi::slice(info.set_layouts, info.descriptor_set_count);
        let counts = ffi::find::<vk::DescriptorSetVariableDescriptorCountAllocateInfo>(info.next);
        let counts = counts.map_or(&[][..], |info| ffi::slice(info.descriptor_counts, info.descriptor_set_count));
        let room = pool.max_sets - pool.sets.handles().len();
        pool.sets.allocate(info.descriptor_set_count, out, |index| {
            if index >= room {
                return Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY);
            }
            let layout = DescriptorSetLayout::get(layouts[index]).0.clone();
            DescriptorSet::new(layout, counts.get(index).copied().unwrap_or(0), &device.context.address_space)
        })
    }
}

pub unsafe fn free(_: vk::Device, pool: &mut DescriptorPool, count: u32, sets: *const vk::DescriptorSet) -> Result {
    // SAFETY: the array is valid.
    pool.sets.free(unsafe { ffi::slice(sets, count) });
    Ok(())
}
