//! The pixels of X11 visuals, and converting to them from a swapchain's 8-bit blue, green, red and alpha.

use crate::wsi::PIXEL_BYTES;
use x11rb::protocol::xproto::{ImageOrder, Setup, VisualClass, Visualid};

/// How the server wants the pixels of a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PixelFormat {
    /// Two or four.
    pub bytes: u32,
    /// The bits of blue, green and red.
    masks: [u32; 3],
    is_big_endian: bool,
}

impl PixelFormat {
    /// That of a swapchain's images.
    pub const OWN: Self = Self { bytes: PIXEL_BYTES, masks: [0xff, 0xff00, 0xff_0000], is_big_endian: false };

    /// The format of a visual, if its pixels hold their colours in 16 or 32 bits.
    pub fn of(setup: &Setup, id: Visualid) -> Option<Self> {
        let mut depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
        let (depth, visual) =
            depths.find_map(|it| Some((it.depth, it.visuals.iter().find(|visual| visual.visual_id == id)?)))?;
        let bits = setup.pixmap_formats.iter().find(|format| format.depth == depth)?.bits_per_pixel;
        let masks = [visual.blue_mask, visual.green_mask, visual.red_mask];
        let is_big_endian = setup.image_byte_order == ImageOrder::MSB_FIRST;
        let format = Self { bytes: u32::from(bits / 8), masks, is_big_endian };
        let has_colors = [VisualClass::TRUE_COLOR, VisualClass::DIRECT_COLOR].contains(&visual.class);
        // Converting drops alpha, which a depth of 32 has.
        (has_colors && matches!(bits, 16 | 32) && (depth != 32 || format == Self::OWN)).then_some(format)
    }

    /// Converts the pixels of one row, for as long as both slices last.
    pub fn convert(self, from: &[u8], to: &mut [u8]) {
        match (self.bytes, self.is_big_endian) {
            (2, false) => self.convert_with(from, to, |pixel| (pixel as u16).to_le_bytes()),
            (2, true) => self.convert_with(from, to, |pixel| (pixel as u16).to_be_bytes()),
            (_, false) => self.convert_with(from, to, u32::to_le_bytes),
            (_, true) => self.convert_with(from, to, u32::to_be_bytes),
        }
    }

    fn convert_with<const BYTES: usize>(self, from: &[u8], to: &mut [u8], store: impl Fn(u32) -> [u8; BYTES]) {
        let shifts = self.masks.map(|mask| mask.trailing_zeros() % u32::BITS);
        let maxima = [0, 1, 2].map(|at| self.masks[at] >> shifts[at]);
        for (&from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
            let pixel = u32::from_le_bytes(from);
            let channel =
                |at: usize| (maxima[at].wrapping_mul(pixel >> (8 * at) & 0xff).wrapping_add(127) / 255) << shifts[at];
            *to = store(channel(0) | channel(1) | channel(2));
        }
    }
}
