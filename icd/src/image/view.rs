//! Image views and buffer views. Each is a descriptor, ready to be copied into a set.

use super::attachment::Attachment;
use super::ycbcr::Conversion;
use super::{Image, aspects, format_of, span, swizzle};
use crate::Result;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, object};
use crate::vk;
use std::sync::Arc;
use tachylite::abi::BufferDescriptor;
use tachylite::image::{Format, ImageDescriptor, View};
use tachylite_runtime::image::RegionError;

const ATTACHMENT_USAGE: vk::ImageUsageFlags = vk::ImageUsageFlags::from_bits_truncate(
    vk::ImageUsageFlags::COLOR_ATTACHMENT.bits()
        | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT.bits()
        | vk::ImageUsageFlags::INPUT_ATTACHMENT.bits(),
);

pub struct ImageView {
    descriptor: ImageDescriptor,
    /// The descriptor as a storage image, which differs for a sliced view of a 3D image.
    storage_descriptor: ImageDescriptor,
    pub attachment: Arc<Attachment>,
}
object!(ImageView, vk::ImageView);

impl ImageView {
    pub fn descriptor(&self, ty: vk::DescriptorType) -> ImageDescriptor {
        if ty == vk::DescriptorType::STORAGE_IMAGE { self.storage_descriptor } else { self.descriptor }
    }

    pub unsafe fn new(device: &Device, info: &vk::ImageViewCreateInfo) -> Result<Self> {
        let format = format_of(device, info.format)?;
        // SAFETY: the create info is valid, and its image is live.
        unsafe { Self::of_image(Image::get(info.image), format, info) }
            .map_err(|error| device.context.messengers.fail(format_args!("an image view cannot be created: {error}")))
    }

    unsafe fn of_image(
        image: &Image,
        format: Format,
        info: &vk::ImageViewCreateInfo,
    ) -> std::result::Result<Self, RegionError> {
        // SAFETY: the chain is valid, and its conversion is live.
        let (conversion, min_lod, slices) = unsafe {
            (
                ffi::find::<vk::SamplerYcbcrConversionInfo>(info.next)
                    .and_then(|it| Conversion::try_get(it.conversion)),
                ffi::find::<vk::ImageViewMinLodCreateInfoEXT>(info.next).map_or(0.0, |it| it.min_lod),
                ffi::find::<vk::ImageViewSlicedCreateInfoEXT>(info.next),
            )
        };
        let conversion = conversion.filter(|_| format.info().ycbcr.is_some());
        let (range, shape) = (info.subresource_range, image.shape());
        let aspect = aspects(range.aspect_mask).next().ok_or(RegionError::NoSuchAspect)?;
        let levels = span(range.base_mip_level, range.level_count, shape.levels);
        let depth = shape.layers.max(shape.extent[2].unbounded_shr(levels.start));
        let is_volume = info.view_type == vk::ImageViewType::_3D;
        let layers = if is_volume { 0..depth } else { span(range.base_array_layer, range.layer_count, depth) };
        let swizzle = conversion.map_or(swizzle(info.components), |it| it.swizzle);
        let describe = |layers| image.texels.view(aspect, format, swizzle, levels.clone(), layers);
        let mut descriptor = describe(layers.clone())?;
        descriptor.state.set_min_lod(min_lod - levels.start as f32);
        if let Some(conversion) = conversion {
            descriptor.state.set_conversion(&conversion.state);
        }
        let storage_descriptor =
            slices.map_or(Ok(descriptor), |slices| describe(span(slices.slice_offset, slices.slice_count, depth)))?;

        let attachment = if image.usage.intersects(ATTACHMENT_USAGE) {
            Attachment::new(image, aspect, format, levels.start, layers)?
        } else {
            Attachment::default()
        };
        Ok(Self { descriptor, storage_descriptor, attachment: Arc::new(attachment) })
    }
}

pub unsafe fn create_image_view(
    device: &Device,
    info: &vk::ImageViewCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::ImageView>,
) -> Result {
    // SAFETY: the create info is valid.
    device.create(allocator, out, unsafe { ImageView::new(device, info) }?)
}

pub fn of_texel_buffer(device: &Device, format: vk::Format, texels: BufferDescriptor) -> Result<ImageDescriptor> {
    let format = format_of(device, format)?;
    Ok(ImageDescriptor::new(&View::packed(format, [texels.size / format.info().block_bytes, 1, 1]), texels))
}

pub struct BufferView(pub ImageDescriptor);
object!(BufferView, vk::BufferView);

pub unsafe fn create_buffer_view(
    device: &Device,
    info: &vk::BufferViewCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::BufferView>,
) -> Result {
    // SAFETY: the buffer is live.
    let texels = unsafe { Buffer::get(info.buffer) }.descriptor(info.offset, info.range);
    device.create(allocator, out, BufferView(of_texel_buffer(device, info.format, texels)?))
}
