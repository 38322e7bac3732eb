//! The limits of Vulkan 1.0, and the numbers that other modules share with them.

use ash::vk;
use tachylite::abi;
use tachylite::image::Sampler;
use tachylite_runtime::Memory;

pub const MAX_BOUND_SETS: u32 = 8;
/// The limit on descriptors of any kind, in a set or in a stage.
pub const MAX_DESCRIPTORS: u32 = 1 << 20;
pub const MAX_PUSH_DESCRIPTORS: u32 = 32;
pub const MAX_INLINE_UNIFORM_BYTES: u32 = 1 << 20;
pub const MAX_INLINE_UNIFORM_BLOCKS: u32 = 64;
pub const MAX_ALLOCATION_BYTES: u64 = Memory::MAX_LEN as u64;
pub const MAX_INVOCATIONS: u32 = 1024;
pub const BUFFER_OFFSET_ALIGNMENT: u64 = 16;

pub const MAX_IMAGE_SIDE: u32 = 16384;
pub const MAX_VOLUME_SIDE: u32 = 4096;
pub const MAX_IMAGE_LAYERS: u32 = 2048;
pub const MAX_SAMPLES: u32 = 8;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(2 * MAX_SAMPLES - 1);

pub fn limits() -> vk::PhysicalDeviceLimits {
    vk::PhysicalDeviceLimits {
        max_uniform_buffer_range: 1 << 30,
        max_storage_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_push_constants_size: abi::PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: u32::MAX,
        buffer_image_granularity: 1,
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

        max_compute_shared_memory_size: 64 << 10,
        max_compute_work_group_count: [i32::MAX as u32, 65535, 65535],
        max_compute_work_group_invocations: MAX_INVOCATIONS,
        max_compute_work_group_size: [MAX_INVOCATIONS; 3],
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        discrete_queue_priorities: 2,

        // Images and graphics. The limits of optional features that are not offered stay at their defaults.
        max_image_dimension1_d: MAX_IMAGE_SIDE,
        max_image_dimension2_d: MAX_IMAGE_SIDE,
        max_image_dimension3_d: MAX_VOLUME_SIDE,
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
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: Sampler::WEIGHT_BITS,
        mipmap_precision_bits: Sampler::WEIGHT_BITS,
        max_vertex_input_attributes: 32,
        max_vertex_input_bindings: 32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: 128,
        max_fragment_input_components: 128,
        max_fragment_output_attachments: 8,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: 1,
        max_viewports: 1,
        max_viewport_dimensions: [MAX_IMAGE_SIDE; 2],
        viewport_bounds_range: [-32768.0, 32768.0],
        max_framebuffer_width: MAX_IMAGE_SIDE,
        max_framebuffer_height: MAX_IMAGE_SIDE,
        max_framebuffer_layers: MAX_IMAGE_LAYERS,
        max_color_attachments: 8,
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
        point_size_range: [1.0; 2],
        line_width_range: [1.0; 2],
        standard_sample_locations: vk::TRUE,
        ..Default::default()
    }
}
