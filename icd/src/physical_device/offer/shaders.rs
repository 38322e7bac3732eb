//! The offers for what shaders can do, beyond Vulkan 1.4.

use super::table::{Offer, offers};
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_shader_atomic_float {
        (PhysicalDeviceShaderAtomicFloatFeaturesEXT) {
            shader_buffer_float32_atomics,
            shader_buffer_float32_atomic_add [AtomicFloat32AddEXT],
            shader_buffer_float64_atomics,
            shader_buffer_float64_atomic_add [AtomicFloat64AddEXT],
            shader_shared_float32_atomics,
            shader_shared_float32_atomic_add,
            shader_shared_float64_atomics,
            shader_shared_float64_atomic_add,
            shader_image_float32_atomics,
            shader_image_float32_atomic_add,
        }
    };
    VK_EXT_shader_image_atomic_int64 {
        (PhysicalDeviceShaderImageAtomicInt64FeaturesEXT) { shader_image_int64_atomics [Int64ImageEXT] }
    };
    VK_KHR_workgroup_memory_explicit_layout {
        (PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR) {
            workgroup_memory_explicit_layout [WorkgroupMemoryExplicitLayoutKHR],
            workgroup_memory_explicit_layout_scalar_block_layout,
            workgroup_memory_explicit_layout_8bit_access [WorkgroupMemoryExplicitLayout8BitAccessKHR],
            workgroup_memory_explicit_layout_16bit_access [WorkgroupMemoryExplicitLayout16BitAccessKHR],
        }
    };
    VK_KHR_shader_clock [ShaderClockKHR] {
        (PhysicalDeviceShaderClockFeaturesKHR) { shader_subgroup_clock, shader_device_clock }
    };
};
