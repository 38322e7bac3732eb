//! The offers for the API's objects and commands, beyond Vulkan 1.3.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits;
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_conditional_rendering / 2 {
        (PhysicalDeviceConditionalRenderingFeaturesEXT) { conditional_rendering, inherited_conditional_rendering }
    };
    VK_EXT_device_fault / 2 { (PhysicalDeviceFaultFeaturesEXT) { device_fault } };
    VK_EXT_memory_budget;
    VK_EXT_robustness2 {
        (PhysicalDeviceRobustness2FeaturesEXT) { robust_buffer_access2, robust_image_access2, null_descriptor }
    };
    VK_KHR_maintenance5 { (PhysicalDeviceMaintenance5Features) { maintenance5 } };
    VK_KHR_pipeline_executable_properties {
        (PhysicalDevicePipelineExecutablePropertiesFeaturesKHR) { pipeline_executable_info }
    };
    VK_KHR_push_descriptor / 2;
    VK_KHR_pipeline_library;
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceMaintenance5Properties) { polygon_mode_point_size: vk::TRUE }
    (PhysicalDevicePushDescriptorProperties) { max_push_descriptors: limits::MAX_PUSH_DESCRIPTORS }
    (PhysicalDeviceRobustness2PropertiesEXT) {
        robust_storage_buffer_access_size_alignment: 1,
        robust_uniform_buffer_access_size_alignment: 1,
    }
};
