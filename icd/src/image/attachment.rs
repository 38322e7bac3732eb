//! The part of an image that a view gives a render pass.

use super::Image;
use crate::vk;
use std::ops::Range;
use tachylite::image::Format;
use tachylite_runtime::image::{self, RegionError, TexelBox};
use tachylite_runtime::raster::AttachmentId;

/// An image view as an attachment: its base mip level, with every aspect of the image, whatever the view's aspect mask.
#[derive(Default)]
pub struct Attachment {
    color: Option<TexelBox>,
    depth: Option<TexelBox>,
    stencil: Option<TexelBox>,
    /// Whether its image can be sampled or copied from.
    pub is_readable: bool,
    /// Whether a pass may sample its image while it draws to it.
    pub allows_feedback_loop: bool,
}

impl Attachment {
    /// An attachment over some array layers or 3D slices of one mip level, with colours reinterpreted as `format`.
    /// Those are the plane that `viewed` names, if it does.
    pub fn new(
        image: &Image,
        viewed: image::Aspect,
        format: Format,
        level: u32,
        layers: Range<u32>,
    ) -> Result<Self, RegionError> {
        let plane = |aspect| image.texels.texel_box(aspect, level).ok().map(|it| it.layers(layers.clone())).transpose();
        let color = if matches!(viewed, image::Aspect::Plane(_)) { viewed } else { image::Aspect::Color };
        Ok(Self {
            color: plane(color)?.map(|blocks| blocks.reinterpret(format)).transpose()?,
            depth: plane(image::Aspect::Depth)?,
            stencil: plane(image::Aspect::Stencil)?,
            is_readable: image.usage.intersects(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_SRC),
            allows_feedback_loop: image.usage.contains(vk::ImageUsageFlags::ATTACHMENT_FEEDBACK_LOOP_EXT),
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
