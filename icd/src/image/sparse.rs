//! The queries on images that may be partly resident.

use super::{Image, layout_of};
use crate::device::Device;
use crate::ffi::{self, Object};
use crate::physical_device::format::{image_support, tiled_layout};
use crate::vk;
use tachylite::image::Format;
use tachylite_runtime::image::{Aspect, ImageLayout};

/// The properties of each plane, if the layout has tiles.
fn plane_properties(layout: Option<&ImageLayout>) -> Vec<vk::SparseImageFormatProperties> {
    let describe = |(aspect, [width, height, depth]): (Aspect, [u32; 3])| vk::SparseImageFormatProperties {
        aspect_mask: match aspect {
            Aspect::Depth => vk::ImageAspectFlags::DEPTH,
            Aspect::Stencil => vk::ImageAspectFlags::STENCIL,
            Aspect::Color | Aspect::Plane(_) => vk::ImageAspectFlags::COLOR,
        },
        image_granularity: vk::Extent3D { width, height, depth },
        flags: vk::SparseImageFormatFlags::empty(),
    };
    layout.into_iter().flat_map(ImageLayout::tiles).map(describe).collect()
}

fn of_format(info: &vk::PhysicalDeviceSparseImageFormatInfo2) -> Vec<vk::SparseImageFormatProperties> {
    let &vk::PhysicalDeviceSparseImageFormatInfo2 { format, type_, tiling, usage, samples, .. } = info;
    let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
    // SAFETY: there is no chain.
    let support = unsafe {
        image_support(&vk::PhysicalDeviceImageFormatInfo2 { format, type_, tiling, usage, flags, ..Default::default() })
    };
    let format =
        Format::from_raw(format.as_raw()).filter(|_| support.is_some_and(|it| it.sample_counts.contains(samples)));
    plane_properties(format.and_then(|format| tiled_layout(format, type_)).as_ref())
}

#[expect(clippy::too_many_arguments, reason = "the signature is Vulkan's")]
pub unsafe fn format_properties(
    _: vk::PhysicalDevice,
    format: vk::Format,
    type_: vk::ImageType,
    samples: vk::SampleCountFlags,
    usage: vk::ImageUsageFlags,
    tiling: vk::ImageTiling,
    count: &mut u32,
    out: *mut vk::SparseImageFormatProperties,
) {
    let info = vk::PhysicalDeviceSparseImageFormatInfo2 { format, type_, samples, usage, tiling, ..Default::default() };
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate(of_format(&info), count, out) };
}

pub unsafe fn format_properties2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSparseImageFormatInfo2,
    count: &mut u32,
    out: *mut vk::SparseImageFormatProperties2,
) {
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate_with(of_format(info), count, out, |it, out| out.properties = it) };
}

fn of_layout(layout: Option<&ImageLayout>) -> impl Iterator<Item = vk::SparseImageMemoryRequirements> {
    // A mip tail that starts past the last level is none.
    let image_mip_tail_first_lod = layout.map_or(0, |it| it.shape().levels);
    plane_properties(layout).into_iter().map(move |format_properties| vk::SparseImageMemoryRequirements {
        format_properties,
        image_mip_tail_first_lod,
        ..Default::default()
    })
}

pub unsafe fn requirements(_: vk::Device, image: &Image, count: &mut u32, out: *mut vk::SparseImageMemoryRequirements) {
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate(of_layout(Some(image.texels.layout())), count, out) };
}

unsafe fn enumerate2(layout: Option<&ImageLayout>, count: &mut u32, out: *mut vk::SparseImageMemoryRequirements2) {
    // SAFETY: the application's array has room for `count`.
    let _ = unsafe { ffi::enumerate_with(of_layout(layout), count, out, |it, out| out.memory_requirements = it) };
}

pub unsafe fn requirements2(
    _: vk::Device,
    info: &vk::ImageSparseMemoryRequirementsInfo2,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements2,
) {
    // SAFETY: the image is live, and the array is passed on.
    unsafe { enumerate2(Some(Image::get(info.image).texels.layout()), count, out) }
}

pub unsafe fn requirements_for_info(
    device: &Device,
    info: &vk::DeviceImageMemoryRequirements,
    count: &mut u32,
    out: *mut vk::SparseImageMemoryRequirements2,
) {
    // SAFETY: the create info is valid, and the array is passed on.
    unsafe { enumerate2(layout_of(device, &*ffi::required(info.create_info.cast_mut())).as_ref().ok(), count, out) }
}
