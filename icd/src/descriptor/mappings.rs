//! Reads the mappings from a shader's bindings to descriptor heaps.

use crate::ffi;
use crate::image::sampler;
use crate::vk::{self, DescriptorMappingSourceEXT as SourceType, SpirvResourceTypeFlagsEXT as Types};
use std::ffi::c_void;
use tachylite::abi::heaps::{HeapIndex, HeapOffset, IndexBits, Location, Mapping, Source};
use tachylite::ir::ResourceKind;

const KINDS: [(Types, ResourceKind); 9] = [
    (Types::SAMPLER, ResourceKind::Sampler),
    (Types::SAMPLED_IMAGE, ResourceKind::SampledImage),
    (Types::READ_ONLY_IMAGE, ResourceKind::ReadOnlyStorageImage),
    (Types::READ_WRITE_IMAGE, ResourceKind::StorageImage),
    (Types::COMBINED_SAMPLED_IMAGE, ResourceKind::CombinedImageSampler),
    (Types::UNIFORM_BUFFER, ResourceKind::UniformBuffer),
    (Types::READ_ONLY_STORAGE_BUFFER, ResourceKind::ReadOnlyStorageBuffer),
    (Types::READ_WRITE_STORAGE_BUFFER, ResourceKind::StorageBuffer),
    (Types::ACCELERATION_STRUCTURE, ResourceKind::AccelerationStructure),
];

/// The mappings in the chain of a shader stage.
pub unsafe fn read(chain: *const c_void) -> Vec<Mapping> {
    // SAFETY: the chain and its array are valid.
    unsafe {
        let info = ffi::find::<vk::ShaderDescriptorSetAndBindingMappingInfoEXT>(chain);
        let mapping = |it: &vk::DescriptorSetAndBindingMappingEXT| {
            Some(Mapping {
                set: it.descriptor_set,
                bindings: it.first_binding..it.first_binding.saturating_add(it.binding_count),
                kinds: KINDS.iter().filter(|row| it.resource_mask.contains(row.0)).map(|row| row.1).collect(),
                source: source(it.source, &it.source_data)?,
            })
        };
        info.iter().flat_map(|info| ffi::slice(info.mappings, info.mapping_count)).filter_map(mapping).collect()
    }
}

/// Each array has the value for the resource, and then that for the sampler of a combined image sampler.
unsafe fn in_heap(
    bases: [u32; 2],
    array_strides: [u32; 2],
    indices: [Option<HeapIndex>; 2],
    embedded: *const vk::SamplerCreateInfo,
) -> Source {
    let [offset, sampler_offset] =
        [0, 1].map(|at| HeapOffset { base: bases[at], array_stride: array_strides[at], index: indices[at] });
    // SAFETY: the create info is null or valid.
    let embedded_sampler = unsafe { embedded.as_ref().map(|info| sampler::read(info).encode()) };
    Source::Descriptor { offset, sampler_offset, embedded_sampler }
}

unsafe fn source(ty: SourceType, data: &vk::DescriptorMappingSourceDataEXT) -> Option<Source> {
    /// The structures of the sources that have an index share the names of most of their members.
    macro_rules! indexed {
        ($it:ident, $locations:expr, $array_strides:expr) => {{
            let (locations, strides) = ($locations, [$it.heap_index_stride, $it.sampler_heap_index_stride]);
            let indices = [0, 1].map(|at| {
                let (location, bits) = match $it.use_combined_image_sampler_index {
                    vk::FALSE => (locations[at], IndexBits::All),
                    _ => (locations[0], [IndexBits::Image, IndexBits::Sampler][at]),
                };
                let is_per_element = ty == SourceType::HEAP_WITH_INDIRECT_INDEX_ARRAY;
                Some(HeapIndex { location, is_per_element, bits, stride: strides[at] })
            });
            in_heap([$it.heap_offset, $it.sampler_heap_offset], $array_strides, indices, $it.embedded_sampler)
        }};
    }
    macro_rules! indirect {
        ($it:ident) => {
            [
                Location::Indirect($it.push_offset, $it.address_offset),
                Location::Indirect($it.sampler_push_offset, $it.sampler_address_offset),
            ]
        };
    }
    // SAFETY: the type says which member of the union is given.
    Some(unsafe {
        match ty {
            SourceType::HEAP_WITH_CONSTANT_OFFSET => {
                let it = data.constant_offset;
                let strides = [it.heap_array_stride, it.sampler_heap_array_stride];
                in_heap([it.heap_offset, it.sampler_heap_offset], strides, [None; 2], it.embedded_sampler)
            }
            SourceType::HEAP_WITH_PUSH_INDEX => {
                let it = data.push_index;
                let locations = [it.push_offset, it.sampler_push_offset].map(Location::Push);
                indexed!(it, locations, [it.heap_array_stride, it.sampler_heap_array_stride])
            }
            SourceType::HEAP_WITH_INDIRECT_INDEX => {
                let it = data.indirect_index;
                indexed!(it, indirect!(it), [it.heap_array_stride, it.sampler_heap_array_stride])
            }
            SourceType::HEAP_WITH_INDIRECT_INDEX_ARRAY => {
                let it = data.indirect_index_array;
                indexed!(it, indirect!(it), [0; 2])
            }
            SourceType::HEAP_WITH_SHADER_RECORD_INDEX => {
                let it = data.shader_record_index;
                let locations = [it.shader_record_offset, it.sampler_shader_record_offset].map(Location::Record);
                indexed!(it, locations, [it.heap_array_stride, it.sampler_heap_array_stride])
            }
            SourceType::RESOURCE_HEAP_DATA => {
                Source::Data(Location::Heap(data.heap_data.push_offset, data.heap_data.heap_offset))
            }
            SourceType::PUSH_DATA => Source::Data(Location::Push(data.push_data_offset)),
            SourceType::SHADER_RECORD_DATA => Source::Data(Location::Record(data.shader_record_data_offset)),
            SourceType::PUSH_ADDRESS => Source::Address(Location::Push(data.push_address_offset)),
            SourceType::SHADER_RECORD_ADDRESS => Source::Address(Location::Record(data.shader_record_address_offset)),
            SourceType::INDIRECT_ADDRESS => Source::Address(Location::Indirect(
                data.indirect_address.push_offset,
                data.indirect_address.address_offset,
            )),
            _ => return None,
        }
    })
}
