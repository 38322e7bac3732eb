//! The offers for descriptors and commands that lie in the application's memory, and for importing that memory.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits::{BUFFER_OFFSET_ALIGNMENT, MAX_ALLOCATION_BYTES, MAX_BOUND_SETS, MAX_DESCRIPTORS};
use crate::physical_device::stages::{ALL_STAGES, RAY_STAGES};
use crate::vk;
use tachylite::abi::heaps::Heap;
use tachylite::abi::{ImageDescriptor, PUSH_CONSTANT_BYTES};
use tachylite_runtime::os::SharedFile;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_descriptor_buffer {
        (PhysicalDeviceDescriptorBufferFeaturesEXT) {
            descriptor_buffer,
            descriptor_buffer_image_layout_ignored,
            descriptor_buffer_push_descriptors,
        }
    };
    VK_EXT_descriptor_heap { (PhysicalDeviceDescriptorHeapFeaturesEXT) { descriptor_heap [DescriptorHeapEXT] } };
    VK_EXT_device_generated_commands {
        (PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT) {
            device_generated_commands,
            dynamic_generated_pipeline_layout,
        }
    };
    VK_EXT_external_memory_host;
    VK_EXT_queue_family_foreign;
    VK_KHR_copy_memory_indirect {
        (PhysicalDeviceCopyMemoryIndirectFeaturesKHR) { indirect_memory_copy, indirect_memory_to_image_copy }
    };
};

/// The size of every kind of descriptor in a descriptor buffer.
const RECORD: usize = size_of::<ImageDescriptor>();
const RESOURCE: u64 = Heap::Resource.descriptor_bytes() as u64;
const SAMPLER: u64 = Heap::Sampler.descriptor_bytes() as u64;

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceDescriptorBufferPropertiesEXT) {
        combined_image_sampler_descriptor_single_array: vk::TRUE,
        bufferless_push_descriptors: vk::TRUE,
        allow_sampler_image_view_post_submit_creation: vk::TRUE,
        descriptor_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        max_descriptor_buffer_bindings: MAX_BOUND_SETS,
        max_resource_descriptor_buffer_bindings: MAX_BOUND_SETS,
        max_sampler_descriptor_buffer_bindings: MAX_BOUND_SETS,
        max_embedded_immutable_sampler_bindings: MAX_BOUND_SETS,
        max_embedded_immutable_samplers: MAX_DESCRIPTORS,
        sampler_descriptor_size: RECORD,
        combined_image_sampler_descriptor_size: RECORD,
        sampled_image_descriptor_size: RECORD,
        storage_image_descriptor_size: RECORD,
        uniform_texel_buffer_descriptor_size: RECORD,
        robust_uniform_texel_buffer_descriptor_size: RECORD,
        storage_texel_buffer_descriptor_size: RECORD,
        robust_storage_texel_buffer_descriptor_size: RECORD,
        uniform_buffer_descriptor_size: RECORD,
        robust_uniform_buffer_descriptor_size: RECORD,
        storage_buffer_descriptor_size: RECORD,
        robust_storage_buffer_descriptor_size: RECORD,
        input_attachment_descriptor_size: RECORD,
        acceleration_structure_descriptor_size: RECORD,
        max_sampler_descriptor_buffer_range: MAX_ALLOCATION_BYTES,
        max_resource_descriptor_buffer_range: MAX_ALLOCATION_BYTES,
        sampler_descriptor_buffer_address_space_size: MAX_ALLOCATION_BYTES,
        resource_descriptor_buffer_address_space_size: MAX_ALLOCATION_BYTES,
        descriptor_buffer_address_space_size: MAX_ALLOCATION_BYTES,
    }
    (PhysicalDeviceDescriptorHeapPropertiesEXT) {
        sampler_heap_alignment: SAMPLER,
        resource_heap_alignment: RESOURCE,
        max_sampler_heap_size: MAX_DESCRIPTORS as u64 * SAMPLER,
        max_resource_heap_size: MAX_ALLOCATION_BYTES / 2,
        sampler_descriptor_size: SAMPLER,
        image_descriptor_size: RESOURCE,
        buffer_descriptor_size: RESOURCE,
        sampler_descriptor_alignment: SAMPLER,
        image_descriptor_alignment: RESOURCE,
        buffer_descriptor_alignment: RESOURCE,
        max_push_data_size: PUSH_CONSTANT_BYTES as u64,
        max_descriptor_heap_embedded_samplers: MAX_DESCRIPTORS,
        sampler_ycbcr_conversion_count: 1,
        sparse_descriptor_heaps: SharedFile::IS_AVAILABLE.into(),
    }
    (PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT) {
        max_indirect_pipeline_count: 1 << 16,
        max_indirect_shader_object_count: 1 << 16,
        max_indirect_sequence_count: 1 << 24,
        max_indirect_commands_token_count: 128,
        max_indirect_commands_token_offset: (1 << 16) - 1,
        max_indirect_commands_indirect_stride: 1 << 16,
        supported_indirect_commands_input_modes: vk::IndirectCommandsInputModeFlagsEXT::all(),
        supported_indirect_commands_shader_stages: ALL_STAGES,
        supported_indirect_commands_shader_stages_pipeline_binding: ALL_STAGES,
        supported_indirect_commands_shader_stages_shader_binding: ALL_STAGES.difference(RAY_STAGES),
        device_generated_commands_transform_feedback: vk::TRUE,
        device_generated_commands_multi_draw_indirect_count: vk::TRUE,
    }
    (PhysicalDeviceCopyMemoryIndirectPropertiesKHR) {
        supported_queues: vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER,
    }
    (PhysicalDeviceExternalMemoryHostPropertiesEXT) { min_imported_host_pointer_alignment: 4096 }
};
