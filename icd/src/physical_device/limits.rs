//! The limits of Vulkan 1.0, and the numbers that other modules share with them.

use crate::vk;
use tachylite::abi;
use tachylite::graphics::{self, MAX_COLOR_ATTACHMENTS};
use tachylite::image::Sampler;
use tachylite::ir::{PrimitiveModes, Slot};
use tachylite_runtime::os::SharedFile;
use tachylite_runtime::{AddressSpace, Memory, raster};

pub const MAX_BOUND_SETS: u32 = 8;
/// The limit on descriptors of any kind, in a set or in a stage.
pub const MAX_DESCRIPTORS: u32 = 1 << 20;
pub const MAX_PUSH_DESCRIPTORS: u32 = 32;
/// The levels of command buffers that a secondary one may have below it. Executing and freeing them recurses.
pub const MAX_NESTING: u32 = 32;
pub const MAX_INLINE_UNIFORM_BYTES: u32 = 1 << 20;
pub const MAX_INLINE_UNIFORM_BLOCKS: u32 = 64;
pub const MAX_ALLOCATION_BYTES: u64 = Memory::MAX_LEN as u64;
pub const MAX_INVOCATIONS: u32 = 1024;
pub const MAX_WORKGROUP_BYTES: u32 = 64 << 10;
pub const MAX_VIEWS: u32 = 16;
pub const BUFFER_OFFSET_ALIGNMENT: u64 = 16;

pub const MAX_IMAGE_SIDE: u32 = 16384;
pub const MAX_VOLUME_SIDE: u32 = 4096;
pub const MAX_IMAGE_LAYERS: u32 = 2048;
pub const MAX_SAMPLES: u32 = graphics::MAX_SAMPLES as u32;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_bits_truncate(2 * MAX_SAMPLES - 1);
/// The sample counts that may have custom locations. These are the same in every pixel.
pub const SAMPLE_LOCATION_COUNTS: vk::SampleCountFlags = SAMPLE_COUNTS.difference(vk::SampleCountFlags::_1);
pub const SAMPLE_LOCATION_GRID: vk::Extent2D = vk::Extent2D { width: 1, height: 1 };
/// Depth can be averaged too.
pub const STENCIL_RESOLVE_MODES: vk::ResolveModeFlags =
    vk::ResolveModeFlags::SAMPLE_ZERO.union(vk::ResolveModeFlags::MIN).union(vk::ResolveModeFlags::MAX);

pub const MAX_VERTEX_BINDINGS: usize = 32;

pub fn limits() -> vk::PhysicalDeviceLimits {
    let (locations, distances) = (u32::from(Slot::LOCATIONS), u32::from(Slot::DISTANCES));
    let (pixels, subpixel) = (raster::MAX_PIXELS, 1.0 / (1 << raster::SUBPIXEL_BITS) as f32);
    vk::PhysicalDeviceLimits {
        max_uniform_buffer_range: 1 << 30,
        max_storage_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_push_constants_size: abi::PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: AddressSpace::MAX_ALLOCATIONS,
        buffer_image_granularity: 1,
        // Half of the smallest address space that a 64-bit Arm kernel gives a process.
        sparse_address_space_size: if SharedFile::IS_AVAILABLE { 1 << 38 } else { 0 },
        min_memory_map_alignment: Memory::ALIGN,
        min_texel_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        min_uniform_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        min_storage_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        optimal_buffer_copy_offset_alignment: Memory::ALIGN as u64,
        optimal_buffer_copy_row_pitch_alignment: Memory::ALIGN as u64,
        non_coherent_atom_size: Memory::ALIGN as u64,

        max_bound_descriptor_sets: MAX_BOUND_SETS,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DESCRIPTORS / 2,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: MAX_DESCRIPTORS,

        max_compute_shared_memory_size: MAX_WORKGROUP_BYTES,
        max_compute_work_group_count: [i32::MAX as u32, 65535, 65535],
        max_compute_work_group_invocations: MAX_INVOCATIONS,
        max_compute_work_group_size: [MAX_INVOCATIONS; 3],
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        discrete_queue_priorities: 2,

        // Images and graphics. The limits of optional features that are not offered stay at their defaults.
        max_image_dimension_1d: MAX_IMAGE_SIDE,
        max_image_dimension_2d: MAX_IMAGE_SIDE,
        max_image_dimension_3d: MAX_VOLUME_SIDE,
        max_image_dimension_cube: MAX_IMAGE_SIDE,
        max_image_array_layers: MAX_IMAGE_LAYERS,
        max_texel_buffer_elements: 1 << 27,
        max_sampler_allocation_count: MAX_DESCRIPTORS,
        max_sampler_lod_bias: Sampler::MAX_LOD_BIAS,
        max_sampler_anisotropy: Sampler::MAX_ANISOTROPY,
        min_texel_offset: -32,
        max_texel_offset: 31,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        sub_pixel_precision_bits: raster::SUBPIXEL_BITS,
        sub_texel_precision_bits: Sampler::WEIGHT_BITS,
        mipmap_precision_bits: Sampler::WEIGHT_BITS,
        max_vertex_input_attributes: locations,
        max_vertex_input_bindings: MAX_VERTEX_BINDINGS as u32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: 4 * locations,
        max_tessellation_generation_level: raster::MAX_LEVEL,
        max_tessellation_patch_size: PrimitiveModes::MAX_PATCH_VERTICES,
        max_tessellation_control_per_vertex_input_components: 4 * locations,
        max_tessellation_control_per_vertex_output_components: 4 * locations,
        max_tessellation_control_per_patch_output_components: 4 * locations,
        max_tessellation_control_total_output_components: 4096,
        max_tessellation_evaluation_input_components: 4 * locations,
        max_tessellation_evaluation_output_components: 4 * locations,
        max_geometry_shader_invocations: PrimitiveModes::MAX_INVOCATIONS,
        max_geometry_input_components: 4 * locations,
        max_geometry_output_components: 4 * locations,
        max_geometry_output_vertices: PrimitiveModes::MAX_EMITTED_VERTICES,
        max_geometry_total_output_components: 1024,
        max_fragment_input_components: 4 * locations,
        max_fragment_output_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_viewports: raster::MAX_VIEWPORTS as u32,
        max_viewport_dimensions: [pixels; 2],
        viewport_bounds_range: [-2.0 * pixels as f32, 2.0 * pixels as f32],
        viewport_sub_pixel_bits: raster::SUBPIXEL_BITS,
        max_framebuffer_width: pixels,
        max_framebuffer_height: pixels,
        max_framebuffer_layers: MAX_IMAGE_LAYERS,
        max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        framebuffer_color_sample_counts: SAMPLE_COUNTS,
        framebuffer_depth_sample_counts: SAMPLE_COUNTS,
        framebuffer_stencil_sample_counts: SAMPLE_COUNTS,
        framebuffer_no_attachments_sample_counts: SAMPLE_COUNTS,
        sampled_image_color_sample_counts: SAMPLE_COUNTS,
        sampled_image_integer_sample_counts: SAMPLE_COUNTS,
        sampled_image_depth_sample_counts: SAMPLE_COUNTS,
        sampled_image_stencil_sample_counts: SAMPLE_COUNTS,
        storage_image_sample_counts: SAMPLE_COUNTS,
        max_sample_mask_words: 1,
        max_clip_distances: distances,
        max_cull_distances: distances,
        max_combined_clip_and_cull_distances: distances,
        min_interpolation_offset: -2.0,
        max_interpolation_offset: 2.0,
        sub_pixel_interpolation_offset_bits: raster::SUBPIXEL_BITS,
        point_size_range: [1.0, raster::MAX_WIDTH],
        line_width_range: [1.0, raster::MAX_WIDTH],
        point_size_granularity: 2.0 * subpixel,
        line_width_granularity: 2.0 * subpixel,
        strict_lines: vk::TRUE,
        standard_sample_locations: vk::TRUE,
    }
}
