//! What each format can be used for: nothing, since there are no images, texel buffers or vertices.

use crate::Result;
use crate::ffi::{self, Out};
use ash::vk;

pub fn properties(_: vk::PhysicalDevice, _: vk::Format, out: Out<vk::FormatProperties>) {
    out.write(vk::FormatProperties::default());
}

pub unsafe fn properties2(_: vk::PhysicalDevice, _: vk::Format, out: &mut vk::FormatProperties2) {
    out.format_properties = vk::FormatProperties::default();
    // SAFETY: the chain is valid.
    if let Some(wide) = unsafe { ffi::find_mut::<vk::FormatProperties3>(out.p_next) } {
        *wide = vk::FormatProperties3 { p_next: wide.p_next, ..Default::default() };
    }
}

pub fn image_properties(
    device: vk::PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> Result {
    let info = vk::PhysicalDeviceImageFormatInfo2 { format, ty, tiling, usage, flags, ..Default::default() };
    let mut properties = vk::ImageFormatProperties2::default();
    let result = image_properties2(device, &info, &mut properties);
    out.write(properties.image_format_properties);
    result
}

pub fn image_properties2(
    _: vk::PhysicalDevice,
    _: &vk::PhysicalDeviceImageFormatInfo2,
    out: &mut vk::ImageFormatProperties2,
) -> Result {
    out.image_format_properties = vk::ImageFormatProperties::default();
    Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)
}

#[expect(clippy::too_many_arguments, reason = "the signature is Vulkan's")]
pub fn sparse_properties(
    _: vk::PhysicalDevice,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::SampleCountFlags,
    _: vk::ImageUsageFlags,
    _: vk::ImageTiling,
    count: Out<u32>,
    _: *mut vk::SparseImageFormatProperties,
) {
    count.write(0);
}

pub fn sparse_properties2(
    _: vk::PhysicalDevice,
    _: &vk::PhysicalDeviceSparseImageFormatInfo2,
    count: Out<u32>,
    _: *mut vk::SparseImageFormatProperties2,
) {
    count.write(0);
}
