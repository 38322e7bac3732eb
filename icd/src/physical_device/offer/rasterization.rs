//! The offers for the graphics pipeline, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits;
use crate::vk;
use tachylite::graphics::MAX_COLOR_ATTACHMENTS;
use tachylite::ir::{Capture, PrimitiveModes, Slot};

/// What a mesh workgroup's outputs take if it has the most vertices and primitives, with every location.
const MAX_MESH_OUTPUT_BYTES: u32 = PrimitiveModes::MAX_MESH_OUTPUTS * 16 * (Slot::LOCATIONS as u32 + 8);

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_attachment_feedback_loop_dynamic_state {
        (PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT) { attachment_feedback_loop_dynamic_state }
    };
    VK_EXT_attachment_feedback_loop_layout / 2 {
        (PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT) { attachment_feedback_loop_layout }
    };
    VK_EXT_blend_operation_advanced / 2 {
        (PhysicalDeviceBlendOperationAdvancedFeaturesEXT) { advanced_blend_coherent_operations }
    };
    VK_EXT_color_write_enable { (PhysicalDeviceColorWriteEnableFeaturesEXT) { color_write_enable } };
    VK_EXT_depth_bias_control {
        (PhysicalDeviceDepthBiasControlFeaturesEXT) {
            depth_bias_control,
            least_representable_value_force_unorm_representation,
            float_representation,
            depth_bias_exact,
        }
    };
    VK_EXT_depth_clip_control { (PhysicalDeviceDepthClipControlFeaturesEXT) { depth_clip_control } };
    VK_EXT_depth_clip_enable { (PhysicalDeviceDepthClipEnableFeaturesEXT) { depth_clip_enable } };
    VK_EXT_depth_range_unrestricted;
    VK_EXT_dynamic_rendering_unused_attachments {
        (PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT) { dynamic_rendering_unused_attachments }
    };
    VK_EXT_fragment_shader_interlock {
        (PhysicalDeviceFragmentShaderInterlockFeaturesEXT) {
            fragment_shader_sample_interlock [FragmentShaderSampleInterlockEXT],
            fragment_shader_pixel_interlock [FragmentShaderPixelInterlockEXT],
        }
    };
    VK_EXT_legacy_vertex_attributes { (PhysicalDeviceLegacyVertexAttributesFeaturesEXT) { legacy_vertex_attributes } };
    VK_EXT_mesh_shader {
        (PhysicalDeviceMeshShaderFeaturesEXT) {
            task_shader,
            mesh_shader [MeshShadingEXT],
            multiview_mesh_shader,
            mesh_shader_queries,
        }
    };
    VK_EXT_multisampled_render_to_single_sampled {
        (PhysicalDeviceMultisampledRenderToSingleSampledFeaturesEXT) { multisampled_render_to_single_sampled }
    };
    VK_EXT_post_depth_coverage [SampleMaskPostDepthCoverage];
    VK_EXT_primitive_topology_list_restart {
        (PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT) {
            primitive_topology_list_restart,
            primitive_topology_patch_list_restart,
        }
    };
    VK_EXT_primitives_generated_query {
        (PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT) {
            primitives_generated_query,
            primitives_generated_query_with_rasterizer_discard,
            primitives_generated_query_with_non_zero_streams,
        }
    };
    VK_EXT_provoking_vertex {
        (PhysicalDeviceProvokingVertexFeaturesEXT) {
            provoking_vertex_last,
            transform_feedback_preserves_provoking_vertex,
        }
    };
    VK_EXT_rasterization_order_attachment_access {
        (PhysicalDeviceRasterizationOrderAttachmentAccessFeaturesEXT) {
            rasterization_order_color_attachment_access,
            rasterization_order_depth_attachment_access,
            rasterization_order_stencil_attachment_access,
        }
    };
    VK_EXT_sample_locations;
    VK_EXT_shader_stencil_export [StencilExportEXT];
    VK_EXT_transform_feedback {
        (PhysicalDeviceTransformFeedbackFeaturesEXT) {
            transform_feedback [TransformFeedback],
            geometry_streams [GeometryStreams],
        }
    };
    VK_EXT_vertex_input_dynamic_state / 2 {
        (PhysicalDeviceVertexInputDynamicStateFeaturesEXT) { vertex_input_dynamic_state }
    };
    VK_KHR_fragment_shader_barycentric {
        (PhysicalDeviceFragmentShaderBarycentricFeaturesKHR) { fragment_shader_barycentric [FragmentBarycentricKHR] }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceBlendOperationAdvancedPropertiesEXT) {
        advanced_blend_max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        advanced_blend_independent_blend: vk::TRUE,
        advanced_blend_non_premultiplied_src_color: vk::TRUE,
        advanced_blend_non_premultiplied_dst_color: vk::TRUE,
        advanced_blend_correlated_overlap: vk::TRUE,
        advanced_blend_all_operations: vk::TRUE,
    }
    (PhysicalDeviceFragmentShaderBarycentricPropertiesKHR) {}
    (PhysicalDeviceLegacyVertexAttributesPropertiesEXT) { native_unaligned_performance: vk::TRUE }
    (PhysicalDeviceMeshShaderPropertiesEXT) {
        max_task_work_group_total_count: 1 << 22,
        max_task_work_group_count: [1 << 22, 65535, 65535],
        max_task_work_group_invocations: limits::MAX_INVOCATIONS,
        max_task_work_group_size: [limits::MAX_INVOCATIONS; 3],
        max_task_payload_size: PrimitiveModes::MAX_PAYLOAD_BYTES,
        max_task_shared_memory_size: limits::MAX_WORKGROUP_BYTES,
        max_task_payload_and_shared_memory_size: PrimitiveModes::MAX_PAYLOAD_BYTES + limits::MAX_WORKGROUP_BYTES,
        max_mesh_work_group_total_count: 1 << 22,
        max_mesh_work_group_count: [1 << 22, 65535, 65535],
        max_mesh_work_group_invocations: limits::MAX_INVOCATIONS,
        max_mesh_work_group_size: [limits::MAX_INVOCATIONS; 3],
        max_mesh_shared_memory_size: limits::MAX_WORKGROUP_BYTES,
        max_mesh_payload_and_shared_memory_size: PrimitiveModes::MAX_PAYLOAD_BYTES + limits::MAX_WORKGROUP_BYTES,
        max_mesh_output_memory_size: MAX_MESH_OUTPUT_BYTES,
        max_mesh_payload_and_output_memory_size: PrimitiveModes::MAX_PAYLOAD_BYTES + MAX_MESH_OUTPUT_BYTES,
        max_mesh_output_components: 4 * Slot::LOCATIONS as u32,
        max_mesh_output_vertices: PrimitiveModes::MAX_MESH_OUTPUTS,
        max_mesh_output_primitives: PrimitiveModes::MAX_MESH_OUTPUTS,
        max_mesh_output_layers: limits::MAX_IMAGE_LAYERS,
        max_mesh_multiview_view_count: limits::MAX_VIEWS,
        mesh_output_per_vertex_granularity: 1,
        mesh_output_per_primitive_granularity: 1,
        max_preferred_task_work_group_invocations: 32,
        max_preferred_mesh_work_group_invocations: 64,
        // A wave then stores to consecutive elements.
        prefers_local_invocation_vertex_output: vk::TRUE,
        prefers_local_invocation_primitive_output: vk::TRUE,
        prefers_compact_vertex_output: vk::TRUE,
    }
    (PhysicalDeviceSampleLocationsPropertiesEXT) {
        sample_location_sample_counts: limits::SAMPLE_LOCATION_COUNTS,
        max_sample_location_grid_size: limits::SAMPLE_LOCATION_GRID,
        sample_location_coordinate_range: [0.0, 15.0 / 16.0],
        sample_location_sub_pixel_bits: 4,
        variable_sample_locations: vk::TRUE,
    }
    (PhysicalDeviceProvokingVertexPropertiesEXT) {
        provoking_vertex_mode_per_pipeline: vk::TRUE,
        transform_feedback_preserves_triangle_fan_provoking_vertex: vk::TRUE,
    }
    (PhysicalDeviceTransformFeedbackPropertiesEXT) {
        max_transform_feedback_streams: Capture::STREAMS as u32,
        max_transform_feedback_buffers: Capture::BUFFERS as u32,
        max_transform_feedback_buffer_size: limits::MAX_ALLOCATION_BYTES,
        max_transform_feedback_stream_data_size: Capture::MAX_STRIDE,
        max_transform_feedback_buffer_data_size: Capture::MAX_STRIDE,
        max_transform_feedback_buffer_data_stride: Capture::MAX_STRIDE,
        transform_feedback_queries: vk::TRUE,
        transform_feedback_streams_lines_triangles: vk::TRUE,
        transform_feedback_rasterization_stream_select: vk::TRUE,
        transform_feedback_draw: vk::TRUE,
    }
};
