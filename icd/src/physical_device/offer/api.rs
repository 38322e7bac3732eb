//! The offers for the API's objects and commands, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits::{MAX_DESCRIPTORS, MAX_NESTING};
use crate::vk;
use tachylite_runtime::os::SharedFile;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_calibrated_timestamps / 2;
    VK_EXT_conditional_rendering / 2 {
        (PhysicalDeviceConditionalRenderingFeaturesEXT) { conditional_rendering, inherited_conditional_rendering }
    };
    VK_EXT_device_fault / 2 { (PhysicalDeviceFaultFeaturesEXT) { device_fault } };
    VK_EXT_memory_budget;
    VK_EXT_memory_priority { (PhysicalDeviceMemoryPriorityFeaturesEXT) { memory_priority } };
    VK_EXT_multi_draw { (PhysicalDeviceMultiDrawFeaturesEXT) { multi_draw } };
    VK_EXT_mutable_descriptor_type { (PhysicalDeviceMutableDescriptorTypeFeaturesEXT) { mutable_descriptor_type } };
    VK_EXT_nested_command_buffer {
        (PhysicalDeviceNestedCommandBufferFeaturesEXT) {
            nested_command_buffer,
            nested_command_buffer_rendering,
            nested_command_buffer_simultaneous_use,
        }
    };
    VK_EXT_pageable_device_local_memory {
        (PhysicalDevicePageableDeviceLocalMemoryFeaturesEXT) { pageable_device_local_memory }
    };
    VK_EXT_robustness2;
    VK_EXT_zero_initialize_device_memory {
        (PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT) { zero_initialize_device_memory }
    };
    VK_KHR_calibrated_timestamps;
    VK_KHR_maintenance7 { (PhysicalDeviceMaintenance7FeaturesKHR) { maintenance7 } };
    VK_KHR_maintenance8 { (PhysicalDeviceMaintenance8FeaturesKHR) { maintenance8 } };
    VK_KHR_maintenance9 { (PhysicalDeviceMaintenance9FeaturesKHR) { maintenance9 } };
    VK_KHR_maintenance10 { (PhysicalDeviceMaintenance10FeaturesKHR) { maintenance10 } };
    VK_KHR_pipeline_executable_properties {
        (PhysicalDevicePipelineExecutablePropertiesFeaturesKHR) { pipeline_executable_info }
    };
    VK_KHR_pipeline_library;
    VK_KHR_robustness2 {
        (PhysicalDeviceRobustness2FeaturesKHR) { robust_buffer_access2, robust_image_access2, null_descriptor }
    };
    VK_KHR_unified_image_layouts { (PhysicalDeviceUnifiedImageLayoutsFeaturesKHR) { unified_image_layouts } };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceMaintenance7PropertiesKHR) {
        separate_depth_stencil_attachment_access: vk::TRUE,
        max_descriptor_set_total_uniform_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_total_storage_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_total_buffers_dynamic: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: MAX_DESCRIPTORS,
    }
    (PhysicalDeviceMaintenance9PropertiesKHR) {
        image_2d_view_of_3d_sparse: SharedFile::IS_AVAILABLE.into(),
        default_vertex_attribute_value: vk::DefaultVertexAttributeValueKHR::ZERO_ZERO_ZERO_ZERO,
    }
    (PhysicalDeviceMaintenance10PropertiesKHR) {
        rgba4_opaque_black_swizzled: vk::TRUE,
        resolve_srgb_format_applies_transfer_function: vk::TRUE,
        resolve_srgb_format_supports_transfer_function_control: vk::TRUE,
    }
    (PhysicalDeviceMultiDrawPropertiesEXT) { max_multi_draw_count: 2048 }
    (PhysicalDeviceNestedCommandBufferPropertiesEXT) { max_command_buffer_nesting_level: MAX_NESTING }
    (PhysicalDeviceRobustness2PropertiesKHR) {
        robust_storage_buffer_access_size_alignment: 1,
        robust_uniform_buffer_access_size_alignment: 1,
    }
};
