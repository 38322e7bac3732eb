//! The device's extensions, features and SPIR-V capabilities. All three derive from one table, `OFFERS`, so they agree.

use crate::Result;
use crate::extensions::{Extension, extension};
use crate::ffi::{self, StructLayout, struct_layout};
use crate::messages::Messengers;
use ash::{ext, khr, vk};
use std::ffi::c_void;
use tachylite::spirv::{Capabilities, Capability};

/// A supported extension or part of core Vulkan, with the features and capabilities that it brings.
struct Offer {
    extension: Option<Extension>,
    capabilities: &'static [Capability],
    features: &'static [&'static [Features]],
}

/// The supported members of one feature structure, as byte offsets.
struct Features {
    /// The structure's name without `Vk`, for messages.
    structure: &'static str,
    layout: StructLayout,
    offsets: &'static [usize],
    capabilities: &'static [Capability],
}

/// An offer is `extension [capabilities] { (Structure, ..) { feature [capabilities], .. } .. };`. A feature that is in
/// several structures is listed once, under all of them. `core` in place of an extension stands for core Vulkan.
macro_rules! offers {
    ($(
        $vendor:ident $(:: $name:ident)? $([$($capability:ident)*])? $({ $(($($structure:ident),+) $features:tt)* })?;
    )*) => {
        &[$(Offer {
            extension: offers!(@extension $vendor $($name)?),
            capabilities: &[$($(Capability::$capability),*)?],
            features: &[$($(&[$(offers!(@features $structure $features)),+]),*)?],
        }),*]
    };
    (@extension core) => { None };
    (@extension $vendor:ident $name:ident) => { Some(extension!($vendor::$name)) };
    (@features $structure:ident { $($($member:ident).+ $([$($capability:ident)*])?),* $(,)? }) => {
        Features {
            structure: stringify!($structure),
            layout: struct_layout!($structure),
            offsets: &[$(std::mem::offset_of!(vk::$structure, $($member).+)),*],
            capabilities: &[$($($(Capability::$capability,)*)?)*],
        }
    };
}

const OFFERS: &[Offer] = offers! {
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
            features.texture_compression_bc,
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
    khr::_16bit_storage {
        (PhysicalDevice16BitStorageFeatures, PhysicalDeviceVulkan11Features) {
            storage_buffer16_bit_access [StorageBuffer16BitAccess],
            uniform_and_storage_buffer16_bit_access [UniformAndStorageBuffer16BitAccess],
            storage_push_constant16 [StoragePushConstant16],
            storage_input_output16 [StorageInputOutput16],
        }
    };
    khr::bind_memory2;
    khr::dedicated_allocation;
    khr::descriptor_update_template;
    khr::device_group [DeviceGroup];
    khr::external_fence;
    khr::external_memory;
    khr::external_semaphore;
    khr::get_memory_requirements2;
    khr::maintenance1;
    khr::maintenance2;
    khr::maintenance3;
    khr::multiview {
        (PhysicalDeviceMultiviewFeatures, PhysicalDeviceVulkan11Features) {
            multiview [MultiView],
            multiview_geometry_shader,
            multiview_tessellation_shader,
        }
    };
    khr::relaxed_block_layout;
    khr::shader_draw_parameters {
        (PhysicalDeviceShaderDrawParametersFeatures, PhysicalDeviceVulkan11Features) {
            shader_draw_parameters [DrawParameters],
        }
    };
    khr::storage_buffer_storage_class;
    khr::variable_pointers {
        (PhysicalDeviceVariablePointersFeatures, PhysicalDeviceVulkan11Features) {
            variable_pointers_storage_buffer [VariablePointersStorageBuffer],
            variable_pointers [VariablePointers],
        }
    };

    // Promoted to Vulkan 1.2.
    ext::descriptor_indexing [ShaderNonUniform] {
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
    ext::host_query_reset {
        (PhysicalDeviceHostQueryResetFeatures, PhysicalDeviceVulkan12Features) { host_query_reset }
    };
    ext::sampler_filter_minmax { (PhysicalDeviceVulkan12Features) { sampler_filter_minmax } };
    ext::scalar_block_layout {
        (PhysicalDeviceScalarBlockLayoutFeatures, PhysicalDeviceVulkan12Features) { scalar_block_layout }
    };
    ext::separate_stencil_usage;
    ext::shader_viewport_index_layer [ShaderViewportIndexLayerEXT] {
        (PhysicalDeviceVulkan12Features) {
            shader_output_viewport_index [ShaderViewportIndex],
            shader_output_layer [ShaderLayer],
        }
    };
    khr::_8bit_storage {
        (PhysicalDevice8BitStorageFeatures, PhysicalDeviceVulkan12Features) {
            storage_buffer8_bit_access [StorageBuffer8BitAccess],
            uniform_and_storage_buffer8_bit_access [UniformAndStorageBuffer8BitAccess],
            storage_push_constant8 [StoragePushConstant8],
        }
    };
    khr::buffer_device_address {
        (PhysicalDeviceBufferDeviceAddressFeatures, PhysicalDeviceVulkan12Features) {
            buffer_device_address [PhysicalStorageBufferAddresses],
        }
    };
    khr::create_renderpass2;
    khr::depth_stencil_resolve;
    khr::draw_indirect_count { (PhysicalDeviceVulkan12Features) { draw_indirect_count } };
    khr::driver_properties;
    khr::image_format_list;
    khr::imageless_framebuffer {
        (PhysicalDeviceImagelessFramebufferFeatures, PhysicalDeviceVulkan12Features) { imageless_framebuffer }
    };
    khr::sampler_mirror_clamp_to_edge { (PhysicalDeviceVulkan12Features) { sampler_mirror_clamp_to_edge } };
    khr::separate_depth_stencil_layouts {
        (PhysicalDeviceSeparateDepthStencilLayoutsFeatures, PhysicalDeviceVulkan12Features) {
            separate_depth_stencil_layouts,
        }
    };
    khr::shader_atomic_int64 {
        (PhysicalDeviceShaderAtomicInt64Features, PhysicalDeviceVulkan12Features) {
            shader_buffer_int64_atomics [Int64Atomics],
            shader_shared_int64_atomics,
        }
    };
    khr::shader_float16_int8 {
        (PhysicalDeviceShaderFloat16Int8Features, PhysicalDeviceVulkan12Features) {
            shader_float16 [Float16],
            shader_int8 [Int8],
        }
    };
    khr::shader_float_controls [DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE];
    khr::shader_subgroup_extended_types {
        (PhysicalDeviceShaderSubgroupExtendedTypesFeatures, PhysicalDeviceVulkan12Features) {
            shader_subgroup_extended_types,
        }
    };
    khr::spirv_1_4;
    khr::timeline_semaphore {
        (PhysicalDeviceTimelineSemaphoreFeatures, PhysicalDeviceVulkan12Features) { timeline_semaphore }
    };
    khr::uniform_buffer_standard_layout {
        (PhysicalDeviceUniformBufferStandardLayoutFeatures, PhysicalDeviceVulkan12Features) {
            uniform_buffer_standard_layout,
        }
    };
    khr::vulkan_memory_model {
        (PhysicalDeviceVulkanMemoryModelFeatures, PhysicalDeviceVulkan12Features) {
            vulkan_memory_model [VulkanMemoryModel],
            vulkan_memory_model_device_scope [VulkanMemoryModelDeviceScope],
            vulkan_memory_model_availability_visibility_chains,
        }
    };

    // Promoted to Vulkan 1.3.
    ext::_4444_formats { (PhysicalDevice4444FormatsFeaturesEXT) { format_a4r4g4b4, format_a4b4g4r4 } };
    ext::extended_dynamic_state { (PhysicalDeviceExtendedDynamicStateFeaturesEXT) { extended_dynamic_state } };
    ext::extended_dynamic_state2 {
        (PhysicalDeviceExtendedDynamicState2FeaturesEXT) {
            extended_dynamic_state2,
            extended_dynamic_state2_logic_op,
            extended_dynamic_state2_patch_control_points,
        }
    };
    ext::image_robustness {
        (PhysicalDeviceImageRobustnessFeatures, PhysicalDeviceVulkan13Features) { robust_image_access }
    };
    ext::inline_uniform_block {
        (PhysicalDeviceInlineUniformBlockFeatures, PhysicalDeviceVulkan13Features) {
            inline_uniform_block,
            descriptor_binding_inline_uniform_block_update_after_bind,
        }
    };
    ext::pipeline_creation_cache_control {
        (PhysicalDevicePipelineCreationCacheControlFeatures, PhysicalDeviceVulkan13Features) {
            pipeline_creation_cache_control,
        }
    };
    ext::pipeline_creation_feedback;
    ext::private_data { (PhysicalDevicePrivateDataFeatures, PhysicalDeviceVulkan13Features) { private_data } };
    ext::shader_demote_to_helper_invocation {
        (PhysicalDeviceShaderDemoteToHelperInvocationFeatures, PhysicalDeviceVulkan13Features) {
            shader_demote_to_helper_invocation [DemoteToHelperInvocation],
        }
    };
    ext::subgroup_size_control {
        (PhysicalDeviceSubgroupSizeControlFeatures, PhysicalDeviceVulkan13Features) {
            subgroup_size_control,
            compute_full_subgroups,
        }
    };
    ext::texel_buffer_alignment { (PhysicalDeviceTexelBufferAlignmentFeaturesEXT) { texel_buffer_alignment } };
    ext::tooling_info;
    khr::copy_commands2;
    khr::dynamic_rendering {
        (PhysicalDeviceDynamicRenderingFeatures, PhysicalDeviceVulkan13Features) { dynamic_rendering }
    };
    khr::format_feature_flags2;
    khr::maintenance4 { (PhysicalDeviceMaintenance4Features, PhysicalDeviceVulkan13Features) { maintenance4 } };
    khr::shader_integer_dot_product {
        (PhysicalDeviceShaderIntegerDotProductFeatures, PhysicalDeviceVulkan13Features) {
            shader_integer_dot_product [
                DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked
            ],
        }
    };
    khr::shader_non_semantic_info;
    khr::shader_terminate_invocation {
        (PhysicalDeviceShaderTerminateInvocationFeatures, PhysicalDeviceVulkan13Features) {
            shader_terminate_invocation,
        }
    };
    khr::synchronization2 {
        (PhysicalDeviceSynchronization2Features, PhysicalDeviceVulkan13Features) { synchronization2 }
    };
    khr::zero_initialize_workgroup_memory {
        (PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures, PhysicalDeviceVulkan13Features) {
            shader_zero_initialize_workgroup_memory,
        }
    };

    // Not in Vulkan 1.3.
    ext::conditional_rendering {
        (PhysicalDeviceConditionalRenderingFeaturesEXT) { conditional_rendering, inherited_conditional_rendering }
    };
    ext::custom_border_color {
        (PhysicalDeviceCustomBorderColorFeaturesEXT) { custom_border_colors, custom_border_color_without_format }
    };
    ext::depth_clip_enable { (PhysicalDeviceDepthClipEnableFeaturesEXT) { depth_clip_enable } };
    ext::device_fault { (PhysicalDeviceFaultFeaturesEXT) { device_fault } };
    ext::image_2d_view_of_3d {
        (PhysicalDeviceImage2DViewOf3DFeaturesEXT) { image2_d_view_of3_d, sampler2_d_view_of3_d }
    };
    ext::index_type_uint8 { (PhysicalDeviceIndexTypeUint8FeaturesKHR) { index_type_uint8 } };
    ext::line_rasterization {
        (PhysicalDeviceLineRasterizationFeaturesKHR) {
            rectangular_lines,
            bresenham_lines,
            smooth_lines,
            stippled_rectangular_lines,
            stippled_smooth_lines,
            stippled_bresenham_lines,
        }
    };
    ext::load_store_op_none;
    ext::memory_budget;
    ext::non_seamless_cube_map { (PhysicalDeviceNonSeamlessCubeMapFeaturesEXT) { non_seamless_cube_map } };
    ext::provoking_vertex {
        (PhysicalDeviceProvokingVertexFeaturesEXT) {
            provoking_vertex_last,
            transform_feedback_preserves_provoking_vertex,
        }
    };
    ext::robustness2 {
        (PhysicalDeviceRobustness2FeaturesEXT) { robust_buffer_access2, robust_image_access2, null_descriptor }
    };
    ext::shader_atomic_float {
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
    ext::shader_image_atomic_int64 {
        (PhysicalDeviceShaderImageAtomicInt64FeaturesEXT) { shader_image_int64_atomics [Int64ImageEXT] }
    };
    ext::transform_feedback {
        (PhysicalDeviceTransformFeedbackFeaturesEXT) {
            transform_feedback [TransformFeedback],
            geometry_streams [GeometryStreams],
        }
    };
    ext::vertex_attribute_divisor {
        (PhysicalDeviceVertexAttributeDivisorFeaturesKHR) {
            vertex_attribute_instance_rate_divisor,
            vertex_attribute_instance_rate_zero_divisor,
        }
    };
    khr::maintenance5 { (PhysicalDeviceMaintenance5FeaturesKHR) { maintenance5 } };
    khr::pipeline_executable_properties {
        (PhysicalDevicePipelineExecutablePropertiesFeaturesKHR) { pipeline_executable_info }
    };
    khr::push_descriptor;
    khr::workgroup_memory_explicit_layout {
        (PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR) {
            workgroup_memory_explicit_layout [WorkgroupMemoryExplicitLayoutKHR],
            workgroup_memory_explicit_layout_scalar_block_layout,
            workgroup_memory_explicit_layout8_bit_access [WorkgroupMemoryExplicitLayout8BitAccessKHR],
            workgroup_memory_explicit_layout16_bit_access [WorkgroupMemoryExplicitLayout16BitAccessKHR],
        }
    };

    // Ray tracing.
    khr::acceleration_structure {
        (PhysicalDeviceAccelerationStructureFeaturesKHR) {
            acceleration_structure,
            acceleration_structure_indirect_build,
            descriptor_binding_acceleration_structure_update_after_bind,
        }
    };
    khr::deferred_host_operations;
    khr::pipeline_library;
    khr::ray_query { (PhysicalDeviceRayQueryFeaturesKHR) { ray_query [RayQueryKHR RayTraversalPrimitiveCullingKHR] } };
    khr::ray_tracing_pipeline {
        (PhysicalDeviceRayTracingPipelineFeaturesKHR) {
            ray_tracing_pipeline [RayTracingKHR],
            ray_tracing_pipeline_trace_rays_indirect,
            ray_traversal_primitive_culling [RayTraversalPrimitiveCullingKHR],
        }
    };
    khr::shader_clock [ShaderClockKHR] {
        (PhysicalDeviceShaderClockFeaturesKHR) { shader_subgroup_clock, shader_device_clock }
    };

    // Presentation.
    khr::swapchain;
    khr::swapchain_mutable_format;

    // Core structures with no supported feature. They are listed so that queries clear them.
    core {
        (PhysicalDeviceProtectedMemoryFeatures, PhysicalDeviceSamplerYcbcrConversionFeatures,
        PhysicalDeviceTextureCompressionASTCHDRFeatures) {}
    };
};

fn all_features() -> impl Iterator<Item = &'static Features> {
    OFFERS.iter().flat_map(|offer| offer.features).copied().flatten()
}

/// The layout of a known feature structure, and the offsets of its supported members.
fn features_of(ty: vk::StructureType) -> Option<(StructLayout, Vec<usize>)> {
    let parts = || all_features().filter(|features| features.layout.ty == ty);
    Some((parts().next()?.layout, parts().flat_map(|features| features.offsets).copied().collect()))
}

/// The device extensions.
pub fn extensions() -> impl Iterator<Item = Extension> + Clone {
    OFFERS.iter().filter_map(|offer| offer.extension)
}

/// The SPIR-V capabilities that the device accepts.
pub fn capabilities() -> Capabilities {
    let of_features = all_features().flat_map(|features| features.capabilities);
    OFFERS.iter().flat_map(|offer| offer.capabilities).chain(of_features).copied().collect()
}

/// Fills in the feature structures of an output chain.
pub unsafe fn fill_features(chain: *mut c_void) {
    // SAFETY: the chain is valid, so each node has the layout that its `sType` implies.
    unsafe {
        for (ty, node) in ffi::chain(chain) {
            let Some((layout, offered)) = features_of(ty) else { continue };
            layout.clear(node);
            offered.into_iter().for_each(|offset| node.byte_add(offset).cast::<vk::Bool32>().write(vk::TRUE));
        }
    }
}

/// Checks that the feature structures of an input chain ask only for what is offered.
pub unsafe fn check_features(messengers: &Messengers, chain: *const c_void) -> Result {
    // SAFETY: the chain is valid, and every member of a feature structure after `pNext` is a `VkBool32`.
    unsafe {
        for (ty, node) in ffi::chain(chain) {
            let Some((layout, offered)) = features_of(ty) else { continue };
            let mut members = (StructLayout::START..layout.end).step_by(size_of::<vk::Bool32>());
            let is_refused = |at| node.byte_add(at).cast::<vk::Bool32>().read() != vk::FALSE && !offered.contains(&at);
            if let Some((index, it)) = members.position(is_refused).zip(all_features().find(|it| it.layout.ty == ty)) {
                let (number, structure) = (index + 1, it.structure);
                messengers.error(format_args!("the device does not offer feature number {number} of Vk{structure}"));
                return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_and_capabilities_agree() {
        let mut promoted = vk::PhysicalDeviceVariablePointersFeatures::default();
        let mut core = vk::PhysicalDeviceVulkan11Features::default().protected_memory(true);
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut promoted).push_next(&mut core);
        // SAFETY: `ash` built the chain.
        unsafe { fill_features((&raw mut all).cast()) };
        let features = all.features;
        let table = capabilities();
        for (feature, capability, offered) in [
            (promoted.variable_pointers, Capability::VariablePointers, true),
            (core.variable_pointers, Capability::VariablePointers, true),
            (core.storage_input_output16, Capability::StorageInputOutput16, true),
            (features.shader_int64, Capability::Int64, true),
            (features.sparse_residency_buffer, Capability::SparseResidency, false),
        ] {
            assert_eq!((feature == vk::TRUE, table.contains(capability)), (offered, offered), "{capability:?}");
        }
        assert_eq!(core.protected_memory, vk::FALSE);
    }

    #[test]
    fn the_offers_bring_exactly_the_capabilities_that_the_compiler_implements() {
        assert_eq!(capabilities(), Capabilities::vulkan());
    }

    #[test]
    fn a_feature_that_is_not_offered_is_refused() {
        let check = |features: vk::PhysicalDeviceVulkan11Features| {
            // SAFETY: the chain is this one structure.
            unsafe { check_features(&Messengers::default(), (&raw const features).cast()) }
        };
        let offered = vk::PhysicalDeviceVulkan11Features::default().variable_pointers(true);
        assert_eq!(check(offered), Ok(()));
        assert_eq!(check(offered.protected_memory(true)), Err(vk::Result::ERROR_FEATURE_NOT_PRESENT));
    }
}
