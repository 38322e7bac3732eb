//! Writing descriptors: one by one, by copying, or through a template.

use super::layout::Kind;
use super::set::{BufferDescriptor, DescriptorSet, Element};
use crate::Result;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{self, Allocator, New, Object, object};
use ash::vk;
use std::ffi::c_void;

/// Applies one template entry, whose offset and stride are into `data`. Every write becomes one of these.
unsafe fn apply(set: &DescriptorSet, entry: &vk::DescriptorUpdateTemplateEntry, data: *const c_void) {
    let data = data.wrapping_byte_add(entry.offset);
    let targets = set.layout.elements(entry.dst_binding, entry.dst_array_element);
    for (index, target) in targets.take(entry.descriptor_count as usize).enumerate() {
        // SAFETY: the data holds a value of the entry's type for each element, and the elements are not in use.
        unsafe {
            let element = match Kind::of(entry.descriptor_type) {
                Kind::Buffer | Kind::DynamicBuffer => {
                    let info = data.byte_add(index * entry.stride).cast::<vk::DescriptorBufferInfo>().read_unaligned();
                    let range = |size| Buffer::try_get(info.buffer).map(|it| it.range(info.offset, size));
                    let (rest, range) = range(vk::WHOLE_SIZE).zip(range(info.range)).unwrap_or_default();
                    Element::Buffer(BufferDescriptor { rest, range: range.size })
                }
                Kind::InlineBlock => Element::Byte(*data.cast::<u8>().add(index)),
                Kind::Opaque => return,
            };
            set.write(target, element);
        }
    }
}

/// Applies a write to `set`, whichever set it names.
pub unsafe fn write(set: &DescriptorSet, write: &vk::WriteDescriptorSet) {
    let entry = vk::DescriptorUpdateTemplateEntry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride: size_of::<vk::DescriptorBufferInfo>(),
    };
    // SAFETY: the chain is valid, and `apply` reads only the data of the write's type.
    unsafe {
        let inline = ffi::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.p_next);
        let inline = inline.filter(|_| Kind::of(write.descriptor_type) == Kind::InlineBlock);
        apply(set, &entry, inline.map_or(write.p_buffer_info.cast(), |block| block.p_data));
    }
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
            let sources = from.layout.elements(copy.src_binding, copy.src_array_element);
            let targets = to.layout.elements(copy.dst_binding, copy.dst_array_element);
            for (source, target) in sources.zip(targets).take(copy.descriptor_count as usize) {
                if let Some(element) = from.read(source) {
                    to.write(target, element);
                }
            }
        }
    }
}

pub struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// What a template for push descriptors binds to.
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
    allocator: Allocator,
    out: New<vk::DescriptorUpdateTemplate>,
) -> Result {
    // SAFETY: the structure's array is valid.
    let given = unsafe { ffi::slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count) };
    let mut entries = ffi::try_vec(given.len())?;
    entries.extend_from_slice(given);
    device.create(allocator, out, Template { entries, bind_point: info.pipeline_bind_point })
}

pub unsafe fn update_with_template(_: vk::Device, set: &DescriptorSet, template: &Template, data: *const c_void) {
    // SAFETY: the arguments are passed on.
    unsafe { template.apply(set, data) }
}
