//! Turns the regions of copies into boxes of texels, which are checked against their images and their memory.

use super::{Image, aspects, span};
use crate::vk;
use tachylite::abi;
use tachylite_runtime::image::{Aspect, RegionError, TexelBox};

pub type RegionResult<T = ()> = Result<T, RegionError>;

/// The layers that `part` names, or all the slices of a 3D image.
pub fn layers(image: &Image, aspect: Aspect, part: vk::ImageSubresourceLayers) -> RegionResult<TexelBox> {
    let level = image.texels.texel_box(aspect, part.mip_level)?;
    if image.is_volume {
        Ok(level)
    } else {
        level.layers(span(part.base_array_layer, part.layer_count, level.extent()[2]))
    }
}

/// The part of `layers` that starts at `offset`, in texels, and has a size of `blocks`, in texel blocks.
fn subregion(layers: TexelBox, offset: vk::Offset3D, blocks: [u32; 3]) -> RegionResult<TexelBox> {
    let [across, down] = layers.format().info().block_extent;
    let [x, y, z] = [offset.x, offset.y, offset.z].map(i32::cast_unsigned);
    layers.sub_box([x / across, y / down, z], blocks)
}

/// The texel blocks that cover a region which is given in texels.
fn blocks(
    image: &Image,
    aspect: Aspect,
    part: vk::ImageSubresourceLayers,
    offset: vk::Offset3D,
    extent: vk::Extent3D,
) -> RegionResult<TexelBox> {
    let layers = layers(image, aspect, part)?;
    let [across, down] = layers.format().info().block_extent;
    let depth = if image.is_volume { extent.depth } else { layers.extent()[2] };
    subregion(layers, offset, [extent.width.div_ceil(across), extent.height.div_ceil(down), depth])
}

/// Calls `record` for each aspect, with the region in `memory` and the region in the image.
pub fn buffer_region(
    memory: abi::Buffer,
    image: &Image,
    region: &vk::BufferImageCopy2,
    mut record: impl FnMut(TexelBox, TexelBox) -> RegionResult,
) -> RegionResult {
    aspects(region.image_subresource.aspect_mask).try_for_each(|aspect| {
        let in_image = blocks(image, aspect, region.image_subresource, region.image_offset, region.image_extent)?;
        let (format, extent) = (in_image.format(), in_image.extent());
        let pitch = [0, 1].map(|axis| match [region.buffer_row_length, region.buffer_image_height][axis] {
            0 => extent[axis],
            texels => texels.div_ceil(format.info().block_extent[axis]),
        });
        record(
            TexelBox::in_buffer(memory.subrange(region.buffer_offset, vk::WHOLE_SIZE), format, pitch, extent)?,
            in_image,
        )
    })
}

/// Calls `record` for each aspect, with the region in the source and the region in the target. The target's aspect may
/// differ, as when depth is copied to colour.
pub fn image_region(
    source: &Image,
    target: &Image,
    region: &vk::ImageCopy2,
    mut record: impl FnMut(TexelBox, TexelBox) -> RegionResult,
) -> RegionResult {
    let (read, written) = (region.src_subresource, region.dst_subresource);
    aspects(read.aspect_mask).zip(aspects(written.aspect_mask)).try_for_each(|(from, to)| {
        let from = blocks(source, from, read, region.src_offset, region.extent)?;
        record(from, subregion(layers(target, to, written)?, region.dst_offset, from.extent())?)
    })
}
