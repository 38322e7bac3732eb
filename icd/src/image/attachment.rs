//! The part of an image that a view gives a render pass.

use super::Image;
use ash::vk;
use std::ops::Range;
use tachylite::image::Format;
use tachylite_runtime::image::{self, Operation, RegionError, TexelBox};
use tachylite_runtime::raster::AttachmentId;

/// An image view as an attachment: its base mip level, with every aspect of the image, whatever the view's aspect mask.
#[derive(Default)]
pub struct Attachment {
    color: Option<TexelBox>,
    depth: Option<TexelBox>,
    stencil: Option<TexelBox>,
    /// For an uncompressed view of a compressed image, the transfers that refresh the image's decoded copy.
    pub decoding: Vec<Operation>,
    /// Whether its image can be sampled or copied from.
    pub is_readable: bool,
}

impl Attachment {
    /// An attachment over some array layers or 3D slices of one mip level, with colours reinterpreted as `format`.
    pub fn new(image: &Image, format: Format, level: u32, layers: Range<u32>) -> Result<Self, RegionError> {
        let plane = |aspect| image.texels.texel_box(aspect, level).ok().map(|it| it.layers(layers.clone())).transpose();
        let blocks = plane(image::Aspect::Color)?;
        let decoding = blocks.into_iter().flat_map(|blocks| image.texels.decode(level, blocks));
        Ok(Self {
            color: blocks.map(|blocks| blocks.reinterpret(format)).transpose()?,
            depth: plane(image::Aspect::Depth)?,
            stencil: plane(image::Aspect::Stencil)?,
            decoding: decoding.collect::<Result<_, _>>()?,
            is_readable: image.usage.intersects(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_SRC),
        })
    }

    pub fn plane(&self, aspect: AttachmentId) -> Option<TexelBox> {
        match aspect {
            AttachmentId::Color(_) => self.color,
            AttachmentId::Depth => self.depth,
            AttachmentId::Stencil => self.stencil,
        }
    }
}
