//! Writing descriptors: one by one, by copying, or through a template.

use super::layout::DescriptorClass;
use super::set::{BufferRange, DescriptorSet, DescriptorValue};
use crate::Result;
use crate::acceleration_structure;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, object};
use crate::image::sampler::Sampler;
use crate::image::view::{BufferView, ImageView};
use crate::vk;
use std::ffi::c_void;
use tachylite::abi::{BufferDescriptor, ImageDescriptor};

/// Builds an image descriptor. Reads only the handles that the descriptor type uses, since the others may be garbage.
pub(super) unsafe fn read_image(
    info: *const vk::DescriptorImageInfo,
    ty: vk::DescriptorType,
    has_view: bool,
    has_sampler: bool,
) -> ImageDescriptor {
    // SAFETY: the handles that the descriptor type uses are live or null.
    let (view, sampler) = unsafe {
        (
            has_view.then(|| ImageView::try_get((&raw const (*info).image_view).read_unaligned())).flatten(),
            has_sampler.then(|| Sampler::try_get((&raw const (*info).sampler).read_unaligned())).flatten(),
        )
    };
    let mut descriptor = view.map_or_else(|| BufferDescriptor::NULL.into(), |view| view.descriptor(ty));
    if let Some(sampler) = sampler {
        descriptor.state.set_sampler(&sampler.0);
    }
    descriptor
}

/// Applies one update template entry, whose offset and stride refer to `data`. A `VkWriteDescriptorSet` is converted to
/// such an entry too.
unsafe fn apply(set: &DescriptorSet, entry: &vk::DescriptorUpdateTemplateEntry, data: *const c_void) {
    let targets = set.layout.elements(entry.dst_binding, entry.dst_array_element);
    for (index, target) in targets.take(entry.descriptor_count as usize).enumerate() {
        let item = ffi::required(data.cast_mut())
            .wrapping_byte_add(entry.offset)
            .wrapping_byte_add(index.wrapping_mul(entry.stride));
        // SAFETY: the data holds a value of the entry's type for each element, and the elements are not in use.
        unsafe {
            let element = match DescriptorClass::of(entry.descriptor_type) {
                DescriptorClass::AccelerationStructure => {
                    let structure = item.cast::<vk::AccelerationStructureKHR>().read_unaligned();
                    DescriptorValue::Buffer(acceleration_structure::descriptor(structure).into())
                }
                DescriptorClass::Buffer | DescriptorClass::DynamicBuffer => {
                    let info = item.cast::<vk::DescriptorBufferInfo>().read_unaligned();
                    let rest = Buffer::try_get(info.buffer)
                        .map_or(BufferDescriptor::NULL, |buffer| buffer.descriptor(info.offset, vk::WHOLE_SIZE));
                    DescriptorValue::Buffer(BufferRange { rest, size: rest.subrange(0, info.range).size })
                }
                DescriptorClass::Mutable => return,
                DescriptorClass::InlineBlock => DescriptorValue::Byte(*data.cast::<u8>().add(entry.offset + index)),
                DescriptorClass::Image { has_view, has_sampler } => {
                    let has_sampler = has_sampler && target.0.immutable_samplers.is_empty();
                    DescriptorValue::Image(&read_image(item.cast(), entry.descriptor_type, has_view, has_sampler))
                }
                DescriptorClass::TexelBuffer => {
                    let view = BufferView::try_get(item.cast::<vk::BufferView>().read_unaligned());
                    DescriptorValue::Image(&view.map_or_else(|| BufferDescriptor::NULL.into(), |view| view.0))
                }
            };
            set.write(target, element);
        }
    }
}

/// Applies a write to `set`, ignoring its `dstSet`.
pub unsafe fn write(set: &DescriptorSet, write: &vk::WriteDescriptorSet) {
    let (data, stride) = match DescriptorClass::of(write.descriptor_type) {
        DescriptorClass::AccelerationStructure => {
            // SAFETY: the chain is valid.
            let Some(list) = (unsafe { ffi::find::<vk::WriteDescriptorSetAccelerationStructureKHR>(write.next) })
            else {
                return;
            };
            (list.acceleration_structures.cast(), size_of::<vk::AccelerationStructureKHR>())
        }
        DescriptorClass::Buffer | DescriptorClass::DynamicBuffer => {
            (write.buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>())
        }
        DescriptorClass::Image { .. } => (write.image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
        DescriptorClass::TexelBuffer => (write.texel_buffer_view.cast(), size_of::<vk::BufferView>()),
        // A write names the type that it gives a mutable descriptor.
        DescriptorClass::Mutable => return,
        DescriptorClass::InlineBlock => {
            // SAFETY: the chain is valid.
            match unsafe { ffi::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.next) } {
                Some(block) => (block.data, 1),
                None => return,
            }
        }
    };
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride,
    };
    // SAFETY: the array of the write's type is valid.
    unsafe { apply(set, &entry, data) }
}

pub unsafe fn update_sets(
    _: vk::Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) {
    // SAFETY: the arrays name live sets, and descriptors that nobody else is using.
    unsafe {
        for each in ffi::slice(writes, write_count) {
            write(DescriptorSet::get(each.dst_set), each);
        }
        for copy in ffi::slice(copies, copy_count) {
            let (from, to) = (DescriptorSet::get(copy.src_set), DescriptorSet::get(copy.dst_set));
            let (source, target) =
                ((copy.src_binding, copy.src_array_element), (copy.dst_binding, copy.dst_array_element));
            to.copy(target, from, source, copy.descriptor_count);
        }
    }
}

pub struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Used only by templates for push descriptors.
    pub bind_point: vk::PipelineBindPoint,
}
object!(Template, vk::DescriptorUpdateTemplate);

impl Template {
    pub unsafe fn apply(&self, set: &DescriptorSet, data: *const c_void) {
        // SAFETY: the data is laid out as the entries say.
        self.entries.iter().for_each(|entry| unsafe { apply(set, entry, data) });
    }
}

pub unsafe fn create_template(
    device: &Device,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::DescriptorUpdateTemplate>,
) -> Result {
    // SAFETY: the structure's array is valid.
    let given = unsafe { ffi::slice(info.descriptor_update_entries, info.descriptor_update_entry_count) };
    let mut entries = ffi::try_vec(given.len())?;
    entries.extend_from_slice(given);
    device.create(allocator, out, Template { entries, bind_point: info.pipeline_bind_point })
}

pub unsafe fn update_with_template(_: vk::Device, set: &DescriptorSet, template: &Template, data: *const c_void) {
    // SAFETY: the arguments are passed on.
    unsafe { template.apply(set, data) }
}
