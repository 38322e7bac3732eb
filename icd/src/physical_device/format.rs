//! What each format can be used for. No image or texel buffer can be created in any of them.

use crate::Result;
use crate::ffi::{self, Out};
use ash::vk;

fn features(format: vk::Format) -> vk::FormatProperties {
    let optimal_tiling_features = match format {
        // Vulkan mandates these, and programs look for a render target's format even if they only compute.
        vk::Format::R8G8B8A8_UNORM | vk::Format::B8G8R8A8_UNORM => vk::FormatFeatureFlags::COLOR_ATTACHMENT,
        _ => vk::FormatFeatureFlags::empty(),
    };
    vk::FormatProperties { optimal_tiling_features, ..Default::default() }
}

pub fn properties(_: vk::PhysicalDevice, format: vk::Format, out: Out<vk::FormatProperties>) {
    out.write(features(format));
}

pub unsafe fn properties2(_: vk::PhysicalDevice, format: vk::Format, out: &mut vk::FormatProperties2) {
    let features = features(format);
    out.format_properties = features;
    // SAFETY: the chain is valid.
    if let Some(wide) = unsafe { ffi::find_mut::<vk::FormatProperties3>(out.p_next) } {
        let widen = |flags: vk::FormatFeatureFlags| vk::FormatFeatureFlags2::from_raw(flags.as_raw().into());
        wide.linear_tiling_features = widen(features.linear_tiling_features);
        wide.optimal_tiling_features = widen(features.optimal_tiling_features);
        wide.buffer_features = widen(features.buffer_features);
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
