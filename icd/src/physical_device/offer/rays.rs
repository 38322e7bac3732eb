//! The offers for ray tracing, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits::MAX_DESCRIPTORS;
use crate::vk;
use tachylite_runtime::rays;

pub const OFFERS: &[Offer] = offers! {
    VK_KHR_acceleration_structure / 13 {
        (PhysicalDeviceAccelerationStructureFeaturesKHR) {
            acceleration_structure,
            acceleration_structure_indirect_build,
            descriptor_binding_acceleration_structure_update_after_bind,
        }
    };
    VK_KHR_deferred_host_operations / 4;
    VK_KHR_ray_query { (PhysicalDeviceRayQueryFeaturesKHR) { ray_query [RayQueryKHR RayTraversalPrimitiveCullingKHR] } };
    VK_KHR_ray_tracing_maintenance1 {
        (PhysicalDeviceRayTracingMaintenance1FeaturesKHR) {
            ray_tracing_maintenance1 [RayCullMaskKHR],
            ray_tracing_pipeline_trace_rays_indirect2,
        }
    };
    VK_KHR_ray_tracing_pipeline {
        (PhysicalDeviceRayTracingPipelineFeaturesKHR) {
            ray_tracing_pipeline [RayTracingKHR],
            ray_tracing_pipeline_trace_rays_indirect,
            ray_traversal_primitive_culling [RayTraversalPrimitiveCullingKHR],
        }
    };
    VK_KHR_ray_tracing_position_fetch {
        (PhysicalDeviceRayTracingPositionFetchFeaturesKHR) {
            ray_tracing_position_fetch [RayQueryPositionFetchKHR RayTracingPositionFetchKHR],
        }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceAccelerationStructurePropertiesKHR) {
        max_geometry_count: 1 << 24,
        max_instance_count: rays::MAX_INSTANCES,
        max_primitive_count: rays::MAX_PRIMITIVES,
        max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        min_acceleration_structure_scratch_offset_alignment: 8,
    }
    (PhysicalDeviceRayTracingPipelinePropertiesKHR) {
        shader_group_handle_size: rays::HANDLE_BYTES as u32,
        max_ray_recursion_depth: rays::MAX_RECURSION,
        max_shader_group_stride: 1 << 16,
        shader_group_base_alignment: rays::HANDLE_BYTES as u32,
        max_ray_dispatch_invocation_count: 1 << 30,
        shader_group_handle_alignment: 16,
        // The limit is in bytes, but in the worst case each byte is an 8-bit scalar that is stored in a word.
        max_ray_hit_attribute_size: tachylite::abi::rays::ATTRIBUTE_WORDS as u32,
    }
};
