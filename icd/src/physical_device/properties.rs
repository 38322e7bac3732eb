//! The device's identity and properties.

use super::build_uuid::build_uuid;
use super::limits::{self, BUFFER_OFFSET_ALIGNMENT, MAX_DESCRIPTORS, MAX_INLINE_UNIFORM_BLOCKS};
use super::offer::{
    self,
    table::{PropertyGroup, property_groups},
};
use super::stages::ALL_STAGES;
use crate::API_VERSION;
use crate::ffi::{self, fixed_string};
use crate::vk;
use std::ffi::c_void;
use tachylite_runtime::os::SharedFile;
use tachylite_runtime::{SUBGROUP_SIZES, Settings, raster};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Khronos has assigned us neither a vendor nor a driver number.
const UNASSIGNED: u32 = 0;

/// A UUID made of `text`, truncated or padded with zeros.
fn uuid(text: &str) -> [u8; vk::UUID_SIZE] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

pub fn driver_uuid() -> [u8; vk::UUID_SIZE] {
    uuid(&format!("tachy {VERSION}"))
}

/// The properties of Vulkan 1.0.
pub fn core(settings: &Settings) -> vk::PhysicalDeviceProperties {
    let [major, minor, patch] =
        [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")]
            .map(|part| part.parse().unwrap_or(0));
    vk::PhysicalDeviceProperties {
        api_version: API_VERSION,
        driver_version: vk::make_version(major, minor, patch),
        vendor_id: UNASSIGNED,
        device_id: 0,
        device_type: vk::PhysicalDeviceType::CPU,
        device_name: fixed_string(format!("Tachylite ({})", settings.backend.name())),
        pipeline_cache_uuid: build_uuid().into(),
        limits: limits::limits(),
        sparse_properties: vk::PhysicalDeviceSparseProperties {
            residency_standard_2d_block_shape: SharedFile::IS_AVAILABLE.into(),
            residency_standard_3d_block_shape: SharedFile::IS_AVAILABLE.into(),
            residency_non_resident_strict: SharedFile::IS_AVAILABLE.into(),
            ..Default::default()
        },
    }
}

const SUBGROUP_OPERATIONS: vk::SubgroupFeatureFlags =
    vk::SubgroupFeatureFlags::from_bits_truncate((vk::SubgroupFeatureFlags::QUAD.bits() << 1) - 1)
        .union(vk::SubgroupFeatureFlags::ROTATE)
        .union(vk::SubgroupFeatureFlags::ROTATE_CLUSTERED);

const PROPERTY_GROUPS: &[PropertyGroup] = property_groups! { |settings|
    (PhysicalDeviceIDProperties, PhysicalDeviceVulkan11Properties) {
        device_uuid: uuid("tachylite cpu").into(),
        driver_uuid: driver_uuid().into(),
    }
    (PhysicalDeviceSubgroupProperties, PhysicalDeviceVulkan11Properties) { subgroup_size: settings.subgroup_size }
    (PhysicalDeviceSubgroupProperties) {
        supported_stages: ALL_STAGES,
        supported_operations: SUBGROUP_OPERATIONS,
        quad_operations_in_all_stages: vk::TRUE,
    }
    (PhysicalDeviceVulkan11Properties) {
        subgroup_supported_stages: ALL_STAGES,
        subgroup_supported_operations: SUBGROUP_OPERATIONS,
        subgroup_quad_operations_in_all_stages: vk::TRUE,
    }
    (PhysicalDeviceMultiviewProperties, PhysicalDeviceVulkan11Properties) {
        max_multiview_view_count: limits::MAX_VIEWS,
        max_multiview_instance_index: i32::MAX as u32,
    }
    (PhysicalDeviceMaintenance3Properties, PhysicalDeviceVulkan11Properties) {
        max_per_set_descriptors: MAX_DESCRIPTORS,
        max_memory_allocation_size: limits::MAX_ALLOCATION_BYTES,
    }

    (PhysicalDeviceDriverProperties, PhysicalDeviceVulkan12Properties) {
        driver_id: vk::DriverId::from_raw(UNASSIGNED as i32),
        driver_name: fixed_string("Tachylite"),
        driver_info: fixed_string(format!("Tachylite {VERSION}")),
        conformance_version: {
            let [major, minor, subminor, patch] = settings.conformance_version;
            vk::ConformanceVersion { major, minor, subminor, patch }
        },
    }
    (PhysicalDeviceFloatControlsProperties, PhysicalDeviceVulkan12Properties) {
        denorm_behavior_independence: vk::ShaderFloatControlsIndependence::ALL,
        rounding_mode_independence: vk::ShaderFloatControlsIndependence::ALL,
        shader_signed_zero_inf_nan_preserve_float16: vk::TRUE,
        shader_signed_zero_inf_nan_preserve_float32: vk::TRUE,
        shader_signed_zero_inf_nan_preserve_float64: vk::TRUE,
        shader_denorm_preserve_float16: vk::TRUE,
        shader_denorm_preserve_float32: vk::TRUE,
        shader_denorm_preserve_float64: vk::TRUE,
        shader_rounding_mode_rte_float16: vk::TRUE,
        shader_rounding_mode_rte_float32: vk::TRUE,
        shader_rounding_mode_rte_float64: vk::TRUE,
    }
    (PhysicalDeviceDescriptorIndexingProperties, PhysicalDeviceVulkan12Properties) {
        max_update_after_bind_descriptors_in_all_pools: u32::MAX,
        robust_buffer_access_update_after_bind: vk::TRUE,
        quad_divergent_implicit_lod: vk::TRUE,
        max_per_stage_descriptor_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_update_after_bind_resources: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_input_attachments: MAX_DESCRIPTORS,
    }
    (PhysicalDeviceDepthStencilResolveProperties, PhysicalDeviceVulkan12Properties) {
        supported_depth_resolve_modes: limits::STENCIL_RESOLVE_MODES | vk::ResolveModeFlags::AVERAGE,
        supported_stencil_resolve_modes: limits::STENCIL_RESOLVE_MODES,
        independent_resolve_none: vk::TRUE,
        independent_resolve: vk::TRUE,
    }
    (PhysicalDeviceTimelineSemaphoreProperties, PhysicalDeviceVulkan12Properties) {
        max_timeline_semaphore_value_difference: u64::MAX,
    }
    (PhysicalDeviceVulkan12Properties) { framebuffer_integer_color_sample_counts: limits::SAMPLE_COUNTS }
    (PhysicalDeviceSamplerFilterMinmaxProperties, PhysicalDeviceVulkan12Properties) {
        filter_minmax_single_component_formats: vk::TRUE,
        filter_minmax_image_component_mapping: vk::TRUE,
    }

    (PhysicalDeviceSubgroupSizeControlProperties, PhysicalDeviceVulkan13Properties) {
        min_subgroup_size: SUBGROUP_SIZES[0],
        max_subgroup_size: SUBGROUP_SIZES[SUBGROUP_SIZES.len() - 1],
        max_compute_workgroup_subgroups: limits::MAX_INVOCATIONS / SUBGROUP_SIZES[0],
        required_subgroup_size_stages: ALL_STAGES,
    }
    (PhysicalDeviceInlineUniformBlockProperties, PhysicalDeviceVulkan13Properties) {
        max_inline_uniform_block_size: limits::MAX_INLINE_UNIFORM_BYTES,
        max_per_stage_descriptor_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_descriptor_set_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_descriptor_set_update_after_bind_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
    }
    (PhysicalDeviceVulkan13Properties) {
        max_inline_uniform_total_size: limits::MAX_INLINE_UNIFORM_BYTES * MAX_INLINE_UNIFORM_BLOCKS,
    }
    (PhysicalDeviceTexelBufferAlignmentProperties, PhysicalDeviceVulkan13Properties) {
        storage_texel_buffer_offset_alignment_bytes: BUFFER_OFFSET_ALIGNMENT,
        storage_texel_buffer_offset_single_texel_alignment: vk::TRUE,
        uniform_texel_buffer_offset_alignment_bytes: BUFFER_OFFSET_ALIGNMENT,
        uniform_texel_buffer_offset_single_texel_alignment: vk::TRUE,
    }
    (PhysicalDeviceMaintenance4Properties, PhysicalDeviceVulkan13Properties) {
        max_buffer_size: limits::MAX_ALLOCATION_BYTES,
    }
    (PhysicalDeviceShaderIntegerDotProductProperties, PhysicalDeviceVulkan13Properties) {
        integer_dot_product4x_8bit_packed_unsigned_accelerated: vk::TRUE,
        integer_dot_product4x_8bit_packed_signed_accelerated: vk::TRUE,
        integer_dot_product4x_8bit_packed_mixed_signedness_accelerated: vk::TRUE,
        integer_dot_product_accumulating_saturating4x_8bit_packed_unsigned_accelerated: vk::TRUE,
        integer_dot_product_accumulating_saturating4x_8bit_packed_signed_accelerated: vk::TRUE,
        integer_dot_product_accumulating_saturating4x_8bit_packed_mixed_signedness_accelerated: vk::TRUE,
    }

    (PhysicalDeviceLineRasterizationProperties, PhysicalDeviceVulkan14Properties) {
        line_sub_pixel_precision_bits: raster::SUBPIXEL_BITS,
    }
    (PhysicalDeviceVertexAttributeDivisorPropertiesEXT, PhysicalDeviceVertexAttributeDivisorProperties,
    PhysicalDeviceVulkan14Properties) { max_vertex_attrib_divisor: u32::MAX }
    (PhysicalDeviceVertexAttributeDivisorProperties, PhysicalDeviceVulkan14Properties) {
        supports_non_zero_first_instance: vk::TRUE,
    }
    (PhysicalDevicePushDescriptorProperties, PhysicalDeviceVulkan14Properties) {
        max_push_descriptors: limits::MAX_PUSH_DESCRIPTORS,
    }
    (PhysicalDeviceMaintenance5Properties, PhysicalDeviceVulkan14Properties) { polygon_mode_point_size: vk::TRUE }
    (PhysicalDeviceVulkan14Properties) {
        dynamic_rendering_local_read_depth_stencil_attachments: vk::TRUE,
        dynamic_rendering_local_read_multisampled_attachments: vk::TRUE,
    }
    (PhysicalDeviceMaintenance6Properties, PhysicalDeviceVulkan14Properties) {
        block_texel_view_compatible_multiple_layers: vk::TRUE,
        max_combined_image_sampler_descriptor_count: 1,
    }
    // Every access is bounded, so what a pipeline asks for makes no difference.
    (PhysicalDevicePipelineRobustnessProperties, PhysicalDeviceVulkan14Properties) {
        default_robustness_storage_buffers: vk::PipelineRobustnessBufferBehavior::ROBUST_BUFFER_ACCESS_2,
        default_robustness_uniform_buffers: vk::PipelineRobustnessBufferBehavior::ROBUST_BUFFER_ACCESS_2,
        default_robustness_vertex_inputs: vk::PipelineRobustnessBufferBehavior::ROBUST_BUFFER_ACCESS_2,
        default_robustness_images: vk::PipelineRobustnessImageBehavior::ROBUST_IMAGE_ACCESS_2,
    }
    (PhysicalDeviceHostImageCopyProperties, PhysicalDeviceVulkan14Properties) {
        optimal_tiling_layout_uuid: uuid("tachylite packed").into(),
        identical_memory_type_requirements: vk::TRUE,
    }

    (PhysicalDevicePointClippingProperties, PhysicalDeviceProtectedMemoryProperties) {}
};

/// The layouts in which the host may copy an image. They are all the same to the driver.
const HOST_COPY_LAYOUTS: &[vk::ImageLayout] = {
    use vk::ImageLayout as Layout;
    &[
        Layout::GENERAL,
        Layout::COLOR_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        Layout::SHADER_READ_ONLY_OPTIMAL,
        Layout::TRANSFER_SRC_OPTIMAL,
        Layout::TRANSFER_DST_OPTIMAL,
        Layout::PREINITIALIZED,
        Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
        Layout::DEPTH_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_READ_ONLY_OPTIMAL,
        Layout::STENCIL_ATTACHMENT_OPTIMAL,
        Layout::STENCIL_READ_ONLY_OPTIMAL,
        Layout::READ_ONLY_OPTIMAL,
        Layout::ATTACHMENT_OPTIMAL,
        Layout::RENDERING_LOCAL_READ,
        Layout::PRESENT_SRC_KHR,
        Layout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
    ]
};

/// The count and the address of an array that the application provides.
type LayoutArray<'a> = (&'a mut u32, &'a mut *mut vk::ImageLayout);

/// The arrays for the layouts of host copies, if the structure has them.
///
/// # Safety
/// `node` must be a structure of type `ty`, which nothing else accesses while the result lives.
unsafe fn layout_arrays<'a>(ty: vk::StructureType, node: *mut c_void) -> Option<[LayoutArray<'a>; 2]> {
    macro_rules! arrays_of {
        ($structure:ident) => {{
            // SAFETY: the caller's promise.
            let it = unsafe { &mut *node.cast::<vk::$structure>() };
            Some([
                (&mut it.copy_src_layout_count, &mut it.copy_src_layouts),
                (&mut it.copy_dst_layout_count, &mut it.copy_dst_layouts),
            ])
        }};
    }
    match ty {
        vk::StructureType::PHYSICAL_DEVICE_HOST_IMAGE_COPY_PROPERTIES => {
            arrays_of!(PhysicalDeviceHostImageCopyProperties)
        }
        vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_4_PROPERTIES => arrays_of!(PhysicalDeviceVulkan14Properties),
        _ => None,
    }
}

/// Fills in the property structures of an output chain.
pub unsafe fn fill(chain: *mut c_void, settings: &Settings) {
    // SAFETY: the chain is valid, so each node has the layout that its `sType` implies.
    unsafe {
        for (ty, node) in ffi::chain(chain) {
            // These members are inputs, which must survive the clearing.
            let given = layout_arrays(ty, node).map(|arrays| arrays.map(|(count, layouts)| (*count, *layouts)));
            let mut groups =
                PROPERTY_GROUPS.iter().chain(offer::properties()).filter(|part| (part.layout.ty)() == ty).peekable();
            if let Some(first) = groups.peek() {
                first.layout.clear(node);
            }
            groups.for_each(|part| (part.fill)(node, settings));
            for ((count, layouts), given) in
                layout_arrays(ty, node).into_iter().flatten().zip(given.into_iter().flatten())
            {
                (*count, *layouts) = given;
                let _ = ffi::enumerate(HOST_COPY_LAYOUTS.iter().copied(), count, *layouts);
            }
        }
        if let Some(underlying) = ffi::find_mut::<vk::PhysicalDeviceLayeredApiPropertiesListKHR>(chain) {
            underlying.layered_api_count = 0;
        }
    }
}
