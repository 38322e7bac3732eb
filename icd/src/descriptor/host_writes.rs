//! Writes descriptors to host memory, from which the application fills its descriptor buffers and heaps.

use super::layout::{DescriptorClass, RECORD_BYTES};
use super::update::read_image;
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Object, Out};
use crate::image::sampler::{self, Sampler};
use crate::image::view::{self, ImageView};
use crate::vk;
use std::ffi::c_void;
use tachylite::abi::heaps::Heap;
use tachylite::abi::{BufferDescriptor, ImageDescriptor};

fn buffer(address: u64, size: u64) -> BufferDescriptor {
    BufferDescriptor::new(address, if address == 0 { 0 } else { size.try_into().unwrap_or(u32::MAX) })
}

/// Copies the first `size` bytes of `value`, or all of it if it is smaller.
///
/// # Safety
/// `out` must have room for `size` bytes, and `T` no padding.
unsafe fn write_bytes<T>(value: &T, out: *mut c_void, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { ffi::required(out).copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>())) }
}

/// `vkGetDescriptorEXT`
pub unsafe fn for_buffer(device: &Device, info: &vk::DescriptorGetInfoEXT, size: usize, out: *mut c_void) {
    let mut descriptor = ImageDescriptor::from(BufferDescriptor::NULL);
    // SAFETY: the type says which member of the union is given, and a pointer there is null or valid.
    unsafe {
        match DescriptorClass::of(info.type_) {
            DescriptorClass::Image { has_view: false, .. } => {
                let sampler = info.data.sampler.as_ref().and_then(|&it| Sampler::try_get(it));
                sampler.inspect(|sampler| descriptor.state.set_sampler(&sampler.0));
            }
            DescriptorClass::Image { has_sampler, .. } if !info.data.sampled_image.is_null() => {
                descriptor = read_image(info.data.sampled_image, info.type_, true, has_sampler);
            }
            DescriptorClass::TexelBuffer if let Some(it) = info.data.uniform_texel_buffer.as_ref() => {
                descriptor =
                    view::of_texel_buffer(device, it.format, buffer(it.address, it.range)).unwrap_or(descriptor);
            }
            DescriptorClass::Buffer if let Some(it) = info.data.uniform_buffer.as_ref() => {
                descriptor = buffer(it.address, it.range).into();
            }
            DescriptorClass::AccelerationStructure => descriptor = buffer(info.data.acceleration_structure, 0).into(),
            _ => {}
        }
        write_bytes(&descriptor, out, size.min(RECORD_BYTES as usize));
    }
}

unsafe fn resource(device: &Device, info: &vk::ResourceDescriptorInfoEXT) -> Result<ImageDescriptor> {
    // SAFETY: the type says which member of the union is given, and that is null or valid.
    unsafe {
        Ok(match DescriptorClass::of(info.type_) {
            DescriptorClass::Image { .. } if let Some(it) = info.data.image.as_ref() => {
                ImageView::new(device, &*ffi::required(it.view.cast_mut()))?.descriptor(info.type_)
            }
            DescriptorClass::TexelBuffer if let Some(it) = info.data.texel_buffer.as_ref() => {
                view::of_texel_buffer(device, it.format, buffer(it.address_range.address, it.address_range.size))?
            }
            DescriptorClass::Buffer | DescriptorClass::AccelerationStructure
                if let Some(range) = info.data.address_range.as_ref() =>
            {
                buffer(range.address, range.size).into()
            }
            _ => BufferDescriptor::NULL.into(),
        })
    }
}

/// `vkWriteResourceDescriptorsEXT`
pub unsafe fn for_resource_heap(
    device: &Device,
    count: u32,
    infos: *const vk::ResourceDescriptorInfoEXT,
    ranges: *const vk::HostAddressRangeEXT,
) -> Result {
    tachylite_runtime::fallible::headroom().map_err(ffi::no_memory)?;
    // SAFETY: the arrays are valid, and so is the memory of each range.
    unsafe {
        ffi::slice(infos, count).iter().zip(ffi::slice(ranges, count)).try_for_each(|(info, range)| {
            let size = range.size.min(Heap::Resource.descriptor_bytes() as usize);
            resource(device, info).map(|descriptor| write_bytes(&descriptor, range.address, size))
        })
    }
}

/// `vkWriteSamplerDescriptorsEXT`
pub unsafe fn for_sampler_heap(
    _: vk::Device,
    count: u32,
    infos: *const vk::SamplerCreateInfo,
    ranges: *const vk::HostAddressRangeEXT,
) -> Result {
    // SAFETY: the arrays are valid, and so is the memory of each range.
    unsafe {
        for (info, range) in ffi::slice(infos, count).iter().zip(ffi::slice(ranges, count)) {
            write_bytes(&sampler::read(info).encode(), range.address, range.size);
        }
    }
    Ok(())
}

pub fn size_in_heap(_: vk::PhysicalDevice, ty: vk::DescriptorType) -> u64 {
    if ty == vk::DescriptorType::SAMPLER { Heap::Sampler } else { Heap::Resource }.descriptor_bytes().into()
}

/// A sampler's descriptor holds its border colour, so the index means nothing, and any that is asked for is granted.
pub fn register_border_color(
    _: vk::Device,
    _: &vk::SamplerCustomBorderColorCreateInfoEXT,
    is_requested: vk::Bool32,
    index: Out<u32>,
) -> Result {
    if is_requested == vk::FALSE {
        index.write(0);
    }
    Ok(())
}

pub fn unregister_border_color(_: vk::Device, _: u32) {}
