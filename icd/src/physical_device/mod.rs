//! The physical device, and the queries on it.

pub mod build_uuid;
pub mod cooperative_matrix;
pub mod external;
pub mod format;
pub mod heap;
pub mod limits;
pub mod offer;
pub mod properties;
pub mod queue_families;
pub mod stages;

use crate::Result;
use crate::extensions::enumerate_extensions;
use crate::ffi::{self, Out, object};
use crate::instance_config::InstanceConfig;
use crate::vk;
use std::ffi::c_char;
use std::sync::Arc;

pub struct PhysicalDevice {
    pub instance: Arc<InstanceConfig>,
}
object!(PhysicalDevice, vk::PhysicalDevice, INSTANCE);

fn memory_properties() -> vk::PhysicalDeviceMemoryProperties {
    use vk::MemoryPropertyFlags as Flags;
    let property_flags = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let mut memory = vk::PhysicalDeviceMemoryProperties::default();
    (memory.memory_type_count, memory.memory_heap_count) = (heap::ALL_TYPES.count_ones(), 1);
    memory.memory_types[..memory.memory_type_count as usize].fill(vk::MemoryType { property_flags, heap_index: 0 });
    memory.memory_heaps[0] = vk::MemoryHeap { size: heap::size(), flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    memory
}

pub unsafe fn extensions(
    _: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> Result {
    // SAFETY: the arguments are passed on.
    unsafe { enumerate_extensions(offer::extensions(), layer, count, out) }
}

pub fn layers(_: vk::PhysicalDevice, count: Out<u32>, _: *mut vk::LayerProperties) -> Result {
    count.write(0);
    Ok(())
}

pub fn tools(_: vk::PhysicalDevice, count: Out<u32>, _: *mut vk::PhysicalDeviceToolProperties) -> Result {
    count.write(0);
    Ok(())
}

pub fn multisample_properties(
    _: vk::PhysicalDevice,
    samples: vk::SampleCountFlags,
    out: &mut vk::MultisamplePropertiesEXT,
) {
    let has_locations = limits::SAMPLE_LOCATION_COUNTS.intersects(samples);
    out.max_sample_location_grid_size = if has_locations { limits::SAMPLE_LOCATION_GRID } else { Default::default() };
}

pub fn features(device: vk::PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut features = vk::PhysicalDeviceFeatures2::default();
    // SAFETY: the chain is this one structure.
    unsafe { features2(device, &mut features) };
    out.write(features.features);
}

pub unsafe fn features2(_: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures2) {
    // Some programs leave the head's type unset.
    out.s_type = vk::StructureType::PHYSICAL_DEVICE_FEATURES_2;
    // SAFETY: the chain is valid.
    unsafe { offer::fill_features(std::ptr::from_mut(out).cast()) }
}

pub fn properties(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceProperties>) {
    out.write(properties::core(&device.instance.settings));
}

pub unsafe fn properties2(device: &PhysicalDevice, out: &mut vk::PhysicalDeviceProperties2) {
    out.properties = properties::core(&device.instance.settings);
    // SAFETY: the chain is valid.
    unsafe { properties::fill(out.next, &device.instance.settings) }
}

pub fn memory(_: vk::PhysicalDevice, out: Out<vk::PhysicalDeviceMemoryProperties>) {
    out.write(memory_properties());
}

pub unsafe fn memory2(_: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceMemoryProperties2) {
    out.memory_properties = memory_properties();
    // SAFETY: the chain is valid.
    if let Some(budget) = unsafe { ffi::find_mut::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>(out.next) } {
        (budget.heap_usage, budget.heap_budget) = Default::default();
        (budget.heap_usage[0], budget.heap_budget[0]) = heap::usage_and_budget();
    }
}
