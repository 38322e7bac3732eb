//! What a pass's attachments contribute to the choice of a fragment kernel.

use super::RenderTarget;
use crate::memory::tables::AddressMap;
use tachylite::PreparedShader;
use tachylite::graphics::{Formats, TileInputs, TileLayout};

#[derive(Clone, Copy, Default)]
pub(super) struct AttachmentKey {
    pub formats: Formats,
    /// The host address of each attachment's first texel, by which its descriptors are recognised.
    pub first_texels: [u64; TileLayout::ATTACHMENTS],
}

impl AttachmentKey {
    pub fn new(target: &RenderTarget) -> Self {
        let first_texel = |at| target.plane(at).map_or(0, |plane| plane.memory.base + u64::from(plane.level.offset));
        Self { formats: target.formats(), first_texels: std::array::from_fn(first_texel) }
    }

    /// Those of a shader's input attachments whose descriptors are views of these attachments.
    pub fn tile_inputs(&self, shader: &PreparedShader, addresses: AddressMap) -> TileInputs {
        TileInputs::new(shader, |handle| {
            let view = addresses.image_state(handle);
            let (format, first_texel) = (view.format()?, addresses.buffer(handle).base + u64::from(view.offset()));
            let mut attachments = self.formats.all().zip(self.first_texels);
            Some((attachments.position(|it| it == (Some(format), first_texel))?, format))
        })
    }
}
