//! The multisampled images behind [replicated](RenderTarget::samples) attachments.
//!
//! A pass of one scene keeps those samples in its tiles, and needs none. A longer pass must keep them between scenes.
//! Vulkan would let it resolve them each time, but the picture would then depend on where the scenes end.

use super::tiles::resolve::Resolves;
use super::{AttachmentPlane, RenderTarget};
use crate::fallible::TryGrow;
use crate::{Memory, OutOfMemory};
use tachylite::graphics::TileLayout;
use tachylite::image::MipLayout;

/// A target whose replicated attachments have been replaced by multisampled images.
pub(super) struct Expansion {
    pub target: RenderTarget,
    pub images: Vec<Memory>,
    /// What fills the images from the original target.
    pub copies: Resolves,
}

impl RenderTarget {
    /// A bit for each attachment that is replicated.
    pub(super) fn replicated(&self) -> u32 {
        let is_replicated = |at| self.samples > 1 && self.plane(at).is_some_and(|it| it.level.sample_pitch == 0);
        (0..TileLayout::ATTACHMENTS).fold(0, |bits, at| bits | u32::from(is_replicated(at)) << at)
    }

    /// Allocates an image for each replicated attachment. The render area must not be empty.
    pub(super) fn expand(&self) -> Result<Expansion, OutOfMemory> {
        let (mut target, mut images, mut copies) = (self.clone(), Vec::new(), Resolves::default());
        let [width, height] = self.area.max.map(i32::cast_unsigned);
        let layers = self.view_mask.checked_ilog2().map_or(self.layers, |last| last + 1);
        let times = |bytes: u32, count| bytes.checked_mul(count).ok_or(OutOfMemory);
        for (at, plane) in target.colors.iter_mut().chain([&mut target.depth, &mut target.stencil]).enumerate() {
            let Some(plane) = plane.as_mut().filter(|_| self.replicated() >> at & 1 != 0) else { continue };
            let row_pitch = times(plane.format.info().block_bytes, width)?;
            let layer_pitch = times(row_pitch, height)?;
            let level = MipLayout {
                offset: 0,
                row_pitch,
                layer_pitch,
                sample_pitch: times(layer_pitch, layers.max(1))?,
                ..MipLayout::default()
            };
            let image = Memory::new(times(level.sample_pitch, self.samples)? as usize)?;
            *plane = AttachmentPlane { memory: image.record(), level, ..*plane };
            copies.add_copy(at, *plane, self.samples)?;
            images.try_push(image)?;
        }
        Ok(Expansion { target, images, copies })
    }
}
