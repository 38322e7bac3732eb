//! The commands that copy, clear, blit and resolve images.
//!
//! Each region is converted to its `VK_KHR_copy_commands2` form, checked against its images, and recorded as one
//! [`Operation`] for each aspect.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::ffi::{self, Object};
use crate::graphics::attachment::resolve_mode;
use crate::image::region::{RegionResult, buffer_region, image_region, layers};
use crate::image::{Image, aspects, sampler, span};
use crate::recording::Command;
use crate::vk;
use tachylite::image::BlitRegion;
use tachylite_runtime::image::{Aspect, Operation, TexelBox};

/// Converts a region to its `VK_KHR_copy_commands2` form, so that one function serves both versions of a command.
pub trait ToVersion2<Version2>: Copy {
    fn to_version2(self) -> Version2;
}

macro_rules! to_version2_impls {
    ($($old:ident => $new:ident { $($member:ident),* })*) => {$(
        impl<'a> ToVersion2<vk::$new> for vk::$old {
            fn to_version2(self) -> vk::$new {
                vk::$new { $($member: self.$member,)* ..Default::default() }
            }
        }
    )*};
}

to_version2_impls! {
    ImageCopy => ImageCopy2 { src_subresource, src_offset, dst_subresource, dst_offset, extent }
    ImageResolve => ImageResolve2 { src_subresource, src_offset, dst_subresource, dst_offset, extent }
    ImageResolve2 => ImageCopy2 { src_subresource, src_offset, dst_subresource, dst_offset, extent }
    ImageBlit => ImageBlit2 { src_subresource, src_offsets, dst_subresource, dst_offsets }
    BufferImageCopy => BufferImageCopy2 {
        buffer_offset, buffer_row_length, buffer_image_height, image_subresource, image_offset, image_extent
    }
}

impl<T: Copy> ToVersion2<T> for T {
    fn to_version2(self) -> T {
        self
    }
}

/// Calls `record` for each region of a C array. A region that does not fit its image fails the recording.
unsafe fn each_region<Input: ToVersion2<Version2>, Version2>(
    commands: &mut CommandBuffer,
    what: &str,
    (count, regions): (u32, *const Input),
    record: impl Fn(&mut CommandBuffer, Version2) -> RegionResult,
) {
    // SAFETY: the array is valid.
    for (index, &region) in unsafe { ffi::slice(regions, count) }.iter().enumerate() {
        if let Err(error) = record(commands, region.to_version2()) {
            return commands.refuse(format_args!("region {index} of {what}: {error}"));
        }
    }
}

fn push(commands: &mut CommandBuffer, operation: RegionResult<Operation>) -> RegionResult {
    operation.map(|operation| commands.push_boxed(operation, Command::Transfer))
}

pub unsafe fn copy_buffer_to_image<Input: ToVersion2<vk::BufferImageCopy2>>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    image: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: *const Input,
) {
    let record = |commands: &mut _, region: vk::BufferImageCopy2| {
        buffer_region(buffer.range(0, vk::WHOLE_SIZE), image, &region, |from, to| {
            push(commands, Operation::copy(from, to))
        })
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a copy from a buffer to an image", (count, regions), record) }
}

pub unsafe fn copy_image_to_buffer<Input: ToVersion2<vk::BufferImageCopy2>>(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    buffer: &Buffer,
    count: u32,
    regions: *const Input,
) {
    let record = |commands: &mut _, region: vk::BufferImageCopy2| {
        buffer_region(buffer.range(0, vk::WHOLE_SIZE), image, &region, |to, from| {
            push(commands, Operation::copy(from, to))
        })
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a copy from an image to a buffer", (count, regions), record) }
}

pub unsafe fn copy_image<Input: ToVersion2<vk::ImageCopy2>>(
    commands: &mut CommandBuffer,
    source: &Image,
    _: vk::ImageLayout,
    target: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: *const Input,
) {
    let record = |commands: &mut _, region: vk::ImageCopy2| {
        image_region(source, target, &region, |from, to| push(commands, Operation::copy(from, to)))
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a copy between images", (count, regions), record) }
}

pub unsafe fn resolve_image<Input: ToVersion2<vk::ImageResolve2>>(
    commands: &mut CommandBuffer,
    source: &Image,
    _: vk::ImageLayout,
    target: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: *const Input,
) {
    // SAFETY: the array is valid.
    unsafe { resolve(commands, [source, target], (count, regions), &Default::default()) }
}

unsafe fn resolve<Input: ToVersion2<vk::ImageResolve2>>(
    commands: &mut CommandBuffer,
    [source, target]: [&Image; 2],
    regions: (u32, *const Input),
    options: &vk::ResolveImageModeInfoKHR,
) {
    let skips_srgb = options.flags.contains(vk::ResolveImageFlagsKHR::SKIP_TRANSFER_FUNCTION);
    let record = |commands: &mut _, region: vk::ImageResolve2| {
        image_region(source, target, &region.to_version2(), |from, to| {
            let [from, to] = [from, to].map(|texels| if skips_srgb { texels.without_srgb() } else { texels });
            let is_stencil = from.format().info().stencil.is_some();
            let mode = if is_stencil { options.stencil_resolve_mode } else { options.resolve_mode };
            push(commands, Operation::resolve(from, to, resolve_mode(mode)))
        })
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a resolve", regions, record) }
}

pub unsafe fn blit_image<Input: ToVersion2<vk::ImageBlit2>>(
    commands: &mut CommandBuffer,
    source: &Image,
    _: vk::ImageLayout,
    target: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: *const Input,
    filter: vk::Filter,
) {
    let corners = |image: &Image, layers: TexelBox, [near, far]: [vk::Offset3D; 2]| {
        let [front, back] = if image.is_volume { [near.z, far.z] } else { [0, layers.extent()[2].cast_signed()] };
        [[near.x, near.y, front], [far.x, far.y, back]]
    };
    let record = |commands: &mut _, blit: vk::ImageBlit2| {
        aspects(blit.src_subresource.aspect_mask).try_for_each(|aspect| {
            let (from, to) =
                (layers(source, aspect, blit.src_subresource)?, layers(target, aspect, blit.dst_subresource)?);
            let region = BlitRegion {
                source: corners(source, from, blit.src_offsets),
                target: corners(target, to, blit.dst_offsets),
            };
            push(commands, Operation::blit(from, to, region, sampler::filter(filter), source.is_volume))
        })
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a blit", (count, regions), record) }
}

pub unsafe fn copy_buffer_to_image2(commands: &mut CommandBuffer, info: &vk::CopyBufferToImageInfo2) {
    // SAFETY: the handles are live and the array is valid.
    unsafe {
        let (buffer, image) = (Buffer::get(info.src_buffer), Image::get(info.dst_image));
        copy_buffer_to_image(commands, buffer, image, info.dst_image_layout, info.region_count, info.regions);
    }
}

pub unsafe fn copy_image_to_buffer2(commands: &mut CommandBuffer, info: &vk::CopyImageToBufferInfo2) {
    // SAFETY: the handles are live and the array is valid.
    unsafe {
        let (image, buffer) = (Image::get(info.src_image), Buffer::get(info.dst_buffer));
        copy_image_to_buffer(commands, image, info.src_image_layout, buffer, info.region_count, info.regions);
    }
}

pub unsafe fn copy_image2(commands: &mut CommandBuffer, info: &vk::CopyImageInfo2) {
    let &vk::CopyImageInfo2 { src_image_layout, dst_image_layout, region_count, regions, .. } = info;
    // SAFETY: the images are live and the array is valid.
    unsafe {
        let (source, target) = (Image::get(info.src_image), Image::get(info.dst_image));
        copy_image(commands, source, src_image_layout, target, dst_image_layout, region_count, regions);
    }
}

pub unsafe fn resolve_image2(commands: &mut CommandBuffer, info: &vk::ResolveImageInfo2) {
    // SAFETY: the images are live, and the array and the chain are valid.
    unsafe {
        let (images, options) = ([info.src_image, info.dst_image].map(|it| Image::get(it)), ffi::find(info.next));
        resolve(commands, images, (info.region_count, info.regions), options.unwrap_or(&Default::default()));
    }
}

pub unsafe fn blit_image2(commands: &mut CommandBuffer, info: &vk::BlitImageInfo2) {
    let &vk::BlitImageInfo2 { src_image_layout, dst_image_layout, region_count, regions, filter, .. } = info;
    // SAFETY: the images are live and the array is valid.
    unsafe {
        let (source, target) = (Image::get(info.src_image), Image::get(info.dst_image));
        blit_image(commands, source, src_image_layout, target, dst_image_layout, region_count, regions, filter);
    }
}

unsafe fn clear(
    commands: &mut CommandBuffer,
    image: &Image,
    ranges: (u32, *const vk::ImageSubresourceRange),
    color_of: impl Fn(Aspect) -> [u32; 4],
) {
    let record = |commands: &mut _, range: vk::ImageSubresourceRange| {
        let vk::ImageSubresourceRange { aspect_mask, base_array_layer, layer_count, .. } = range;
        for mip_level in span(range.base_mip_level, range.level_count, image.shape().levels) {
            let part = vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };
            for aspect in aspects(aspect_mask) {
                push(commands, Operation::clear(layers(image, aspect, part)?, color_of(aspect)))?;
            }
        }
        Ok(())
    };
    // SAFETY: the array is valid.
    unsafe { each_region(commands, "a clear", ranges, record) }
}

pub unsafe fn clear_color(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    color: &vk::ClearColorValue,
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    // SAFETY: the array is valid, and every member of the `VkClearColorValue` union is four 32-bit words.
    unsafe { clear(commands, image, (count, ranges), |_| color.uint32) }
}

pub unsafe fn clear_depth_stencil(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    value: &vk::ClearDepthStencilValue,
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    let color_of =
        |aspect| [if aspect == Aspect::Depth { value.depth.to_bits() } else { value.stencil & 0xff }, 0, 0, 0];
    // SAFETY: the array is valid.
    unsafe { clear(commands, image, (count, ranges), color_of) }
}
