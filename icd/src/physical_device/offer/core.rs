//! The offers of Vulkan 1.0 to 1.4, and of the extensions that were promoted to them.

use super::table::{Offer, offers};
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    core [Matrix Shader] {
        (PhysicalDeviceFeatures2) {
            features.robust_buffer_access,
            features.pipeline_statistics_query,
            features.inherited_queries,
            features.shader_uniform_buffer_array_dynamic_indexing [UniformBufferArrayDynamicIndexing],
            features.shader_storage_buffer_array_dynamic_indexing [StorageBufferArrayDynamicIndexing],
            features.shader_float64 [Float64],
            features.shader_int64 [Int64],
            features.shader_int16 [Int16],
        }
    };
    core [Sampled1D Image1D SampledBuffer ImageBuffer ImageQuery StorageImageExtendedFormats] {
        (PhysicalDeviceFeatures2) {
            features.image_cube_array [ImageCubeArray SampledCubeArray],
            features.sampler_anisotropy,
            features.texture_compression_astc_ldr,
            features.texture_compression_bc,
            features.texture_compression_etc2,
            features.shader_image_gather_extended [ImageGatherExtended],
            features.shader_storage_image_extended_formats,
            features.shader_storage_image_multisample [StorageImageMultisample ImageMSArray],
            features.shader_storage_image_read_without_format [StorageImageReadWithoutFormat],
            features.shader_storage_image_write_without_format [StorageImageWriteWithoutFormat],
            features.shader_sampled_image_array_dynamic_indexing [SampledImageArrayDynamicIndexing],
            features.shader_storage_image_array_dynamic_indexing [StorageImageArrayDynamicIndexing],
            features.shader_resource_min_lod [MinLod],
        }
    };
    core [InputAttachment DerivativeControl] {
        (PhysicalDeviceFeatures2) {
            features.full_draw_index_uint32,
            features.independent_blend,
            features.geometry_shader [Geometry],
            features.tessellation_shader [Tessellation],
            features.shader_tessellation_and_geometry_point_size [TessellationPointSize GeometryPointSize],
            features.sample_rate_shading [SampleRateShading InterpolationFunction],
            features.dual_src_blend,
            features.logic_op,
            features.multi_draw_indirect,
            features.draw_indirect_first_instance,
            features.depth_clamp,
            features.depth_bias_clamp,
            features.fill_mode_non_solid,
            features.depth_bounds,
            features.wide_lines,
            features.large_points,
            features.alpha_to_one,
            features.multi_viewport [MultiViewport],
            features.occlusion_query_precise,
            features.vertex_pipeline_stores_and_atomics,
            features.fragment_stores_and_atomics,
            features.shader_clip_distance [ClipDistance],
            features.shader_cull_distance [CullDistance],
            features.variable_multisample_rate,
        }
    };
    core [
        GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
        GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformQuad
    ] {
        (PhysicalDeviceVulkan12Features) { subgroup_broadcast_dynamic_id }
    };

    // Promoted to Vulkan 1.1.
    VK_KHR_16bit_storage {
        (PhysicalDevice16BitStorageFeatures, PhysicalDeviceVulkan11Features) {
            storage_buffer_16bit_access [StorageBuffer16BitAccess],
            uniform_and_storage_buffer_16bit_access [UniformAndStorageBuffer16BitAccess],
            storage_push_constant16 [StoragePushConstant16],
            storage_input_output16 [StorageInputOutput16],
        }
    };
    VK_KHR_bind_memory2;
    VK_KHR_dedicated_allocation / 3;
    VK_KHR_descriptor_update_template;
    VK_KHR_device_group / 4 [DeviceGroup];
    VK_KHR_external_fence;
    VK_KHR_external_memory;
    VK_KHR_external_semaphore;
    VK_KHR_get_memory_requirements2;
    VK_KHR_maintenance1 / 2;
    VK_KHR_maintenance2;
    VK_KHR_maintenance3;
    VK_KHR_multiview {
        (PhysicalDeviceMultiviewFeatures, PhysicalDeviceVulkan11Features) {
            multiview [MultiView],
            multiview_geometry_shader,
            multiview_tessellation_shader,
        }
    };
    VK_KHR_relaxed_block_layout;
    VK_KHR_shader_draw_parameters {
        (PhysicalDeviceShaderDrawParametersFeatures, PhysicalDeviceVulkan11Features) {
            shader_draw_parameters [DrawParameters],
        }
    };
    VK_KHR_storage_buffer_storage_class;
    VK_KHR_variable_pointers {
        (PhysicalDeviceVariablePointersFeatures, PhysicalDeviceVulkan11Features) {
            variable_pointers_storage_buffer [VariablePointersStorageBuffer],
            variable_pointers [VariablePointers],
        }
    };

    // Promoted to Vulkan 1.2.
    VK_EXT_descriptor_indexing / 2 [ShaderNonUniform] {
        (PhysicalDeviceVulkan12Features) { descriptor_indexing }
        (PhysicalDeviceDescriptorIndexingFeatures, PhysicalDeviceVulkan12Features) {
            shader_uniform_buffer_array_non_uniform_indexing [UniformBufferArrayNonUniformIndexing],
            shader_storage_buffer_array_non_uniform_indexing [StorageBufferArrayNonUniformIndexing],
            shader_sampled_image_array_non_uniform_indexing [SampledImageArrayNonUniformIndexing],
            shader_storage_image_array_non_uniform_indexing [StorageImageArrayNonUniformIndexing],
            shader_uniform_texel_buffer_array_dynamic_indexing [UniformTexelBufferArrayDynamicIndexing],
            shader_storage_texel_buffer_array_dynamic_indexing [StorageTexelBufferArrayDynamicIndexing],
            shader_uniform_texel_buffer_array_non_uniform_indexing [UniformTexelBufferArrayNonUniformIndexing],
            shader_storage_texel_buffer_array_non_uniform_indexing [StorageTexelBufferArrayNonUniformIndexing],
            shader_input_attachment_array_dynamic_indexing [InputAttachmentArrayDynamicIndexing],
            shader_input_attachment_array_non_uniform_indexing [InputAttachmentArrayNonUniformIndexing],
            descriptor_binding_sampled_image_update_after_bind,
            descriptor_binding_storage_image_update_after_bind,
            descriptor_binding_uniform_texel_buffer_update_after_bind,
            descriptor_binding_storage_texel_buffer_update_after_bind,
            descriptor_binding_uniform_buffer_update_after_bind,
            descriptor_binding_storage_buffer_update_after_bind,
            descriptor_binding_update_unused_while_pending,
            descriptor_binding_partially_bound,
            descriptor_binding_variable_descriptor_count,
            runtime_descriptor_array [RuntimeDescriptorArray],
        }
    };
    VK_EXT_host_query_reset {
        (PhysicalDeviceHostQueryResetFeatures, PhysicalDeviceVulkan12Features) { host_query_reset }
    };
    VK_EXT_sampler_filter_minmax / 2 { (PhysicalDeviceVulkan12Features) { sampler_filter_minmax } };
    VK_EXT_scalar_block_layout {
        (PhysicalDeviceScalarBlockLayoutFeatures, PhysicalDeviceVulkan12Features) { scalar_block_layout }
    };
    VK_EXT_separate_stencil_usage;
    VK_EXT_shader_viewport_index_layer [ShaderViewportIndexLayerEXT] {
        (PhysicalDeviceVulkan12Features) {
            shader_output_viewport_index [ShaderViewportIndex],
            shader_output_layer [ShaderLayer],
        }
    };
    VK_KHR_8bit_storage {
        (PhysicalDevice8BitStorageFeatures, PhysicalDeviceVulkan12Features) {
            storage_buffer_8bit_access [StorageBuffer8BitAccess],
            uniform_and_storage_buffer_8bit_access [UniformAndStorageBuffer8BitAccess],
            storage_push_constant8 [StoragePushConstant8],
        }
    };
    VK_KHR_buffer_device_address {
        (PhysicalDeviceBufferDeviceAddressFeatures, PhysicalDeviceVulkan12Features) {
            buffer_device_address [PhysicalStorageBufferAddresses],
        }
    };
    VK_KHR_create_renderpass2;
    VK_KHR_depth_stencil_resolve;
    VK_KHR_draw_indirect_count { (PhysicalDeviceVulkan12Features) { draw_indirect_count } };
    VK_KHR_driver_properties;
    VK_KHR_image_format_list;
    VK_KHR_imageless_framebuffer {
        (PhysicalDeviceImagelessFramebufferFeatures, PhysicalDeviceVulkan12Features) { imageless_framebuffer }
    };
    VK_KHR_sampler_mirror_clamp_to_edge / 3 { (PhysicalDeviceVulkan12Features) { sampler_mirror_clamp_to_edge } };
    VK_KHR_separate_depth_stencil_layouts {
        (PhysicalDeviceSeparateDepthStencilLayoutsFeatures, PhysicalDeviceVulkan12Features) {
            separate_depth_stencil_layouts,
        }
    };
    VK_KHR_shader_atomic_int64 {
        (PhysicalDeviceShaderAtomicInt64Features, PhysicalDeviceVulkan12Features) {
            shader_buffer_int64_atomics [Int64Atomics],
            shader_shared_int64_atomics,
        }
    };
    VK_KHR_shader_float16_int8 {
        (PhysicalDeviceShaderFloat16Int8Features, PhysicalDeviceVulkan12Features) {
            shader_float16 [Float16],
            shader_int8 [Int8],
        }
    };
    VK_KHR_shader_float_controls / 4 [DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE];
    VK_KHR_shader_subgroup_extended_types {
        (PhysicalDeviceShaderSubgroupExtendedTypesFeatures, PhysicalDeviceVulkan12Features) {
            shader_subgroup_extended_types,
        }
    };
    VK_KHR_spirv_1_4;
    VK_KHR_timeline_semaphore / 2 {
        (PhysicalDeviceTimelineSemaphoreFeatures, PhysicalDeviceVulkan12Features) { timeline_semaphore }
    };
    VK_KHR_uniform_buffer_standard_layout {
        (PhysicalDeviceUniformBufferStandardLayoutFeatures, PhysicalDeviceVulkan12Features) {
            uniform_buffer_standard_layout,
        }
    };
    VK_KHR_vulkan_memory_model / 3 {
        (PhysicalDeviceVulkanMemoryModelFeatures, PhysicalDeviceVulkan12Features) {
            vulkan_memory_model [VulkanMemoryModel],
            vulkan_memory_model_device_scope [VulkanMemoryModelDeviceScope],
            vulkan_memory_model_availability_visibility_chains,
        }
    };

    // Promoted to Vulkan 1.3.
    VK_EXT_4444_formats { (PhysicalDevice4444FormatsFeaturesEXT) { format_a4_r4_g4_b4, format_a4_b4_g4_r4 } };
    VK_EXT_extended_dynamic_state { (PhysicalDeviceExtendedDynamicStateFeaturesEXT) { extended_dynamic_state } };
    VK_EXT_extended_dynamic_state2 {
        (PhysicalDeviceExtendedDynamicState2FeaturesEXT) {
            extended_dynamic_state2,
            extended_dynamic_state2_logic_op,
            extended_dynamic_state2_patch_control_points,
        }
    };
    VK_EXT_image_robustness {
        (PhysicalDeviceImageRobustnessFeatures, PhysicalDeviceVulkan13Features) { robust_image_access }
    };
    VK_EXT_inline_uniform_block {
        (PhysicalDeviceInlineUniformBlockFeatures, PhysicalDeviceVulkan13Features) {
            inline_uniform_block,
            descriptor_binding_inline_uniform_block_update_after_bind,
        }
    };
    VK_EXT_pipeline_creation_cache_control / 3 {
        (PhysicalDevicePipelineCreationCacheControlFeatures, PhysicalDeviceVulkan13Features) {
            pipeline_creation_cache_control,
        }
    };
    VK_EXT_pipeline_creation_feedback;
    VK_EXT_private_data { (PhysicalDevicePrivateDataFeatures, PhysicalDeviceVulkan13Features) { private_data } };
    VK_EXT_shader_demote_to_helper_invocation {
        (PhysicalDeviceShaderDemoteToHelperInvocationFeatures, PhysicalDeviceVulkan13Features) {
            shader_demote_to_helper_invocation [DemoteToHelperInvocation],
        }
    };
    VK_EXT_subgroup_size_control / 2 {
        (PhysicalDeviceSubgroupSizeControlFeatures, PhysicalDeviceVulkan13Features) {
            subgroup_size_control,
            compute_full_subgroups,
        }
    };
    VK_EXT_texel_buffer_alignment { (PhysicalDeviceTexelBufferAlignmentFeaturesEXT) { texel_buffer_alignment } };
    VK_EXT_tooling_info;
    VK_KHR_copy_commands2;
    VK_KHR_dynamic_rendering {
        (PhysicalDeviceDynamicRenderingFeatures, PhysicalDeviceVulkan13Features) { dynamic_rendering }
    };
    VK_KHR_format_feature_flags2 / 2;
    VK_KHR_maintenance4 / 2 { (PhysicalDeviceMaintenance4Features, PhysicalDeviceVulkan13Features) { maintenance4 } };
    VK_KHR_shader_integer_dot_product {
        (PhysicalDeviceShaderIntegerDotProductFeatures, PhysicalDeviceVulkan13Features) {
            shader_integer_dot_product [
                DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked
            ],
        }
    };
    VK_KHR_shader_non_semantic_info;
    VK_KHR_shader_terminate_invocation {
        (PhysicalDeviceShaderTerminateInvocationFeatures, PhysicalDeviceVulkan13Features) {
            shader_terminate_invocation,
        }
    };
    VK_KHR_synchronization2 {
        (PhysicalDeviceSynchronization2Features, PhysicalDeviceVulkan13Features) { synchronization2 }
    };
    VK_KHR_zero_initialize_workgroup_memory {
        (PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures, PhysicalDeviceVulkan13Features) {
            shader_zero_initialize_workgroup_memory,
        }
    };

    // Promoted to Vulkan 1.4, some by way of a `KHR` extension of the same name.
    VK_EXT_global_priority / 2;
    VK_EXT_global_priority_query;
    VK_EXT_host_image_copy {
        (PhysicalDeviceHostImageCopyFeatures, PhysicalDeviceVulkan14Features) { host_image_copy }
    };
    VK_EXT_index_type_uint8;
    VK_EXT_line_rasterization;
    VK_EXT_load_store_op_none;
    VK_EXT_pipeline_protected_access {
        (PhysicalDevicePipelineProtectedAccessFeatures, PhysicalDeviceVulkan14Features) { pipeline_protected_access }
    };
    VK_EXT_pipeline_robustness {
        (PhysicalDevicePipelineRobustnessFeatures, PhysicalDeviceVulkan14Features) { pipeline_robustness }
    };
    VK_EXT_vertex_attribute_divisor / 3;
    VK_KHR_dynamic_rendering_local_read {
        (PhysicalDeviceDynamicRenderingLocalReadFeatures, PhysicalDeviceVulkan14Features) {
            dynamic_rendering_local_read,
        }
    };
    VK_KHR_global_priority {
        (PhysicalDeviceGlobalPriorityQueryFeatures, PhysicalDeviceVulkan14Features) { global_priority_query }
    };
    VK_KHR_index_type_uint8 {
        (PhysicalDeviceIndexTypeUint8Features, PhysicalDeviceVulkan14Features) { index_type_uint8 }
    };
    VK_KHR_line_rasterization {
        (PhysicalDeviceLineRasterizationFeatures, PhysicalDeviceVulkan14Features) {
            rectangular_lines,
            bresenham_lines,
            smooth_lines,
            stippled_rectangular_lines,
            stippled_smooth_lines,
            stippled_bresenham_lines,
        }
    };
    VK_KHR_load_store_op_none;
    VK_KHR_maintenance5 { (PhysicalDeviceMaintenance5Features, PhysicalDeviceVulkan14Features) { maintenance5 } };
    VK_KHR_maintenance6 { (PhysicalDeviceMaintenance6Features, PhysicalDeviceVulkan14Features) { maintenance6 } };
    VK_KHR_map_memory2;
    VK_KHR_push_descriptor / 2 { (PhysicalDeviceVulkan14Features) { push_descriptor } };
    VK_KHR_vertex_attribute_divisor {
        (PhysicalDeviceVertexAttributeDivisorFeatures, PhysicalDeviceVulkan14Features) {
            vertex_attribute_instance_rate_divisor,
            vertex_attribute_instance_rate_zero_divisor,
        }
    };

    // Core structures with no supported feature. They are listed so that queries clear them.
    core {
        (PhysicalDeviceProtectedMemoryFeatures, PhysicalDeviceTextureCompressionASTCHDRFeatures) {}
    };
};
