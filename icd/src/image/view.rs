//! Image views and buffer views. Each is a descriptor, ready to be copied into a set.

use super::attachment::Attachment;
use super::{Image, aspects, format_of, span};
use crate::Result;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{HostAllocator, Object, OutHandle, object};
use crate::vk;
use std::sync::Arc;
use tachylite::image::{Format, ImageDescriptor, Swizzle, View};
use tachylite_runtime::image::RegionError;

const ATTACHMENT_USAGE: vk::ImageUsageFlags = vk::ImageUsageFlags::from_bits_truncate(
    vk::ImageUsageFlags::COLOR_ATTACHMENT.bits()
        | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT.bits()
        | vk::ImageUsageFlags::INPUT_ATTACHMENT.bits(),
);

pub struct ImageView {
    pub descriptor: ImageDescriptor,
    pub attachment: Arc<Attachment>,
}
object!(ImageView, vk::ImageView);

fn swizzle(vk::ComponentMapping { r, g, b, a }: vk::ComponentMapping) -> [Swizzle; 4] {
    std::array::from_fn(|component| match [r, g, b, a][component] {
        vk::ComponentSwizzle::ZERO => Swizzle::Zero,
        vk::ComponentSwizzle::ONE => Swizzle::One,
        vk::ComponentSwizzle::R => Swizzle::R,
        vk::ComponentSwizzle::G => Swizzle::G,
        vk::ComponentSwizzle::B => Swizzle::B,
        vk::ComponentSwizzle::A => Swizzle::A,
        _ => Swizzle::IDENTITY[component],
    })
}

impl ImageView {
    fn new(image: &Image, format: Format, info: &vk::ImageViewCreateInfo) -> std::result::Result<Self, RegionError> {
        let (range, shape) = (info.subresource_range, image.shape());
        let aspect = aspects(range.aspect_mask).next().ok_or(RegionError::NoSuchAspect)?;
        let levels = span(range.base_mip_level, range.level_count, shape.levels);
        let depth = image.texels.texel_box(aspect, levels.start)?.extent()[2];
        let is_volume = info.view_type == vk::ImageViewType::_3D;
        let layers = if is_volume { 0..depth } else { span(range.base_array_layer, range.layer_count, depth) };
        let descriptor = image.texels.view(aspect, format, swizzle(info.components), levels.clone(), layers.clone())?;

        let attachment = if image.usage.intersects(ATTACHMENT_USAGE) {
            Attachment::new(image, format, levels.start, layers)?
        } else {
            Attachment::default()
        };
        Ok(Self { descriptor, attachment: Arc::new(attachment) })
    }
}

pub unsafe fn create_image_view(
    device: &Device,
    info: &vk::ImageViewCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::ImageView>,
) -> Result {
    // SAFETY: the image is live.
    let view = ImageView::new(unsafe { Image::get(info.image) }, format_of(device, info.format)?, info)
        .map_err(|error| device.context.messengers.fail(format_args!("an image view cannot be created: {error}")))?;
    device.create(allocator, out, view)
}

pub struct BufferView(pub ImageDescriptor);
object!(BufferView, vk::BufferView);

pub unsafe fn create_buffer_view(
    device: &Device,
    info: &vk::BufferViewCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::BufferView>,
) -> Result {
    let format = format_of(device, info.format)?;
    // SAFETY: the buffer is live.
    let texels = unsafe { Buffer::get(info.buffer) }.descriptor(info.offset, info.range);
    let view = View::packed(format, [texels.size / format.info().block_bytes, 1, 1]);
    device.create(allocator, out, BufferView(ImageDescriptor::new(&view, texels)))
}
