//! The offers for the other ways of giving shaders and state than as one whole pipeline.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::build_uuid::shader_binary_uuid;
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_extended_dynamic_state3 / 2 {
        (PhysicalDeviceExtendedDynamicState3FeaturesEXT) {
            extended_dynamic_state3_tessellation_domain_origin,
            extended_dynamic_state_3depth_clamp_enable,
            extended_dynamic_state3_polygon_mode,
            extended_dynamic_state3_rasterization_samples,
            extended_dynamic_state3_sample_mask,
            extended_dynamic_state3_alpha_to_coverage_enable,
            extended_dynamic_state3_alpha_to_one_enable,
            extended_dynamic_state3_logic_op_enable,
            extended_dynamic_state3_color_blend_enable,
            extended_dynamic_state3_color_blend_equation,
            extended_dynamic_state3_color_write_mask,
            extended_dynamic_state3_rasterization_stream,
            extended_dynamic_state_3depth_clip_enable,
            extended_dynamic_state3_sample_locations_enable,
            extended_dynamic_state3_color_blend_advanced,
            extended_dynamic_state3_provoking_vertex_mode,
            extended_dynamic_state3_line_rasterization_mode,
            extended_dynamic_state3_line_stipple_enable,
            extended_dynamic_state_3depth_clip_negative_one_to_one,
        }
    };
    VK_EXT_graphics_pipeline_library { (PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT) { graphics_pipeline_library } };
    VK_EXT_pipeline_library_group_handles {
        (PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT) { pipeline_library_group_handles }
    };
    VK_EXT_shader_object { (PhysicalDeviceShaderObjectFeaturesEXT) { shader_object } };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |settings|
    (PhysicalDeviceExtendedDynamicState3PropertiesEXT) { dynamic_primitive_topology_unrestricted: vk::TRUE }
    (PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT) {
        graphics_pipeline_library_fast_linking: vk::TRUE,
        graphics_pipeline_library_independent_interpolation_decoration: vk::TRUE,
    }
    (PhysicalDeviceShaderObjectPropertiesEXT) {
        shader_binary_uuid: shader_binary_uuid(settings).into(),
        shader_binary_version: 1,
    }
};
