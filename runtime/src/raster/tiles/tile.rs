//! A thread's working copy of one tile of the attachments. Each attachment is loaded when first needed and stored only
//! if changed, so a clear costs no read and a scene moves each pixel once.
//!
//! The copy is made of *sheets*, as [`TileLayout`] describes: one 32-bit word of one sample, for every pixel of the
//! tile.

use crate::raster::{AttachmentId, AttachmentPlane, Rect, RenderTarget};
use crate::simd::{prefetch_line, vectorized};
use crate::{Memory, OutOfMemory};
use fearless_simd::{prelude::*, u32x4, u64x2};
use std::ptr::{read_unaligned, write_unaligned};
use tachylite::graphics::{Formats, MAX_SAMPLES, TileLayout};

/// A tile's rows are too short for the hardware prefetcher, so they are prefetched this far ahead.
const ROWS_AHEAD: usize = 6;

impl AttachmentId {
    /// Its number in a [`TileLayout`].
    pub(crate) fn number(self) -> usize {
        match self {
            Self::Color(color) => color,
            Self::Depth => TileLayout::DEPTH,
            Self::Stencil => TileLayout::STENCIL,
        }
    }
}

impl RenderTarget {
    pub(crate) fn formats(&self) -> Formats {
        let format = |plane: Option<AttachmentPlane>| plane.map(|plane| plane.format);
        Formats { colors: self.colors.map(format), depth: format(self.depth), stencil: format(self.stencil) }
    }

    pub(crate) fn plane(&self, attachment: usize) -> Option<&AttachmentPlane> {
        match attachment {
            TileLayout::DEPTH => self.depth.as_ref(),
            TileLayout::STENCIL => self.stencil.as_ref(),
            color => self.colors.get(color)?.as_ref(),
        }
    }
}

pub(crate) struct Tile<'a> {
    pub memory: &'a mut Memory,
    pub layout: TileLayout,
    target: &'a RenderTarget,
    /// The tile's pixels within the render area.
    pub pixels: Rect,
    pub layer: u32,
    /// A bit for each attachment that is loaded, and for each that has changed.
    loaded: u32,
    changed: u32,
}

impl<'a> Tile<'a> {
    /// Starts with no pixels. `memory` is replaced if it is too small.
    pub fn new(target: &'a RenderTarget, memory: &'a mut Option<Memory>) -> Result<Self, OutOfMemory> {
        let layout = TileLayout::new(&target.formats());
        // Kernels rely on room for the maximum sample count, whatever their pipeline states. Untouched pages cost
        // nothing.
        let bytes = 4 * layout.sheet(0, 0, MAX_SAMPLES as u32) as usize;
        memory.take_if(|memory| memory.size() < bytes);
        let memory = match memory {
            Some(memory) => memory,
            none => none.insert(Memory::new(bytes)?),
        };
        Ok(Self { memory, layout, target, pixels: Rect::default(), layer: 0, loaded: 0, changed: 0 })
    }

    pub fn move_to(&mut self, pixels: Rect, layer: u32) {
        (self.pixels, self.layer, self.loaded, self.changed) = (pixels.intersect(self.target.area), layer, 0, 0);
    }

    fn sheet(&mut self, attachment: usize, word: u32, sample: u32) -> &mut [u32] {
        let start = self.layout.sheet(attachment, word, sample) as usize;
        &mut bytemuck::cast_slice_mut(self.memory.bytes_mut())[start..][..TileLayout::SHEET_WORDS as usize]
    }

    /// Loads the attachments in `used` if necessary, and marks those in `changed` as dirty.
    pub fn prepare(&mut self, used: u32, changed: u32) {
        self.transfer::<false>(used & !self.loaded);
        self.loaded |= used;
        self.changed |= changed;
    }

    /// Writes back the dirty attachments, except those in `discarded`.
    pub fn store(&mut self, discarded: u32) {
        self.transfer::<true>(self.changed & !discarded);
    }

    /// Writes an attachment's first sample to a plane of its format.
    pub fn store_first_sample(&mut self, attachment: usize, plane: &AttachmentPlane) {
        self.transfer_sample::<true>(attachment, plane, 0);
    }

    pub fn clear(&mut self, attachment: usize, words: [u32; 4], rect: Rect) {
        let rect = rect.intersect(self.pixels);
        let Some(plane) = self.target.plane(attachment).filter(|_| !rect.is_empty()) else { return };
        let is_whole = rect == self.pixels;
        self.loaded |= u32::from(is_whole) << attachment;
        self.prepare(1 << attachment, 1 << attachment);
        for sample in 0..self.target.samples {
            for (word, bits) in (0..TileLayout::sheets_of(plane.format)).zip(words) {
                let sheet = self.sheet(attachment, word, sample);
                if is_whole {
                    sheet.fill(bits);
                    continue;
                }
                for y in rect.min[1]..rect.max[1] {
                    (rect.min[0]..rect.max[0]).for_each(|x| sheet[word_of(x, y)] = bits);
                }
            }
        }
    }

    fn transfer<const STORES: bool>(&mut self, attachments: u32) {
        for attachment in crate::simd::bits(attachments) {
            let Some(plane) = self.target.plane(attachment) else { continue };
            (0..self.target.samples).for_each(|sample| self.transfer_sample::<STORES>(attachment, plane, sample));
        }
    }

    fn transfer_sample<const STORES: bool>(&mut self, attachment: usize, plane: &AttachmentPlane, sample: u32) {
        let (texel_bytes, Rect { min, max }) = (plane.format.info().block_bytes, self.pixels);
        for word in 0..TileLayout::sheets_of(plane.format) {
            let texels = TexelWords { plane, texel_bytes, pixels: self.pixels, layer: self.layer, sample, word };
            let sheet = self.sheet(attachment, word, sample);
            if texel_bytes == 4 && (min[0] | max[0]) % 4 == 0 && (min[1] | max[1]) % 2 == 0 {
                return vectorized!(simd => texels.transfer_quads::<_, STORES>(simd, sheet));
            }
            match texel_bytes - 4 * word {
                1 => texels.transfer::<STORES, 1>(sheet),
                2 => texels.transfer::<STORES, 2>(sheet),
                3 => texels.transfer::<STORES, 3>(sheet),
                _ => texels.transfer::<STORES, 4>(sheet),
            }
        }
    }
}

#[inline]
fn word_of(x: i32, y: i32) -> usize {
    TileLayout::pixel(x as u32 % TileLayout::EXTENT, y as u32 % TileLayout::EXTENT) as usize
}

/// The part of an attachment's memory that one sheet mirrors: one word of one sample of each pixel.
struct TexelWords<'a> {
    plane: &'a AttachmentPlane,
    texel_bytes: u32,
    pixels: Rect,
    layer: u32,
    sample: u32,
    word: u32,
}

impl TexelWords<'_> {
    /// The address of a row's first texel, if all of the row lies in the plane's memory.
    #[inline(always)]
    fn row(&self, y: i32) -> Option<*mut u8> {
        let (AttachmentPlane { memory, level, .. }, Rect { min, max }) = (self.plane, self.pixels);
        let start = level.texel_offset(self.texel_bytes, [min[0] as u32, y as u32, self.layer], self.sample);
        let end = start as u64 + (max[0] - min[0]) as u64 * u64::from(self.texel_bytes);
        (end <= memory.size).then_some((memory.base as *mut u8).wrapping_add(start))
    }

    /// Moves `BYTES` of each texel to or from a sheet.
    fn transfer<const STORES: bool, const BYTES: usize>(&self, sheet: &mut [u32]) {
        let Rect { min, max } = self.pixels;
        for (y, row) in (min[1]..max[1]).filter_map(|y| Some((y, self.row(y)?))) {
            for (at, x) in (min[0]..max[0]).enumerate() {
                let texel =
                    row.wrapping_add(at * self.texel_bytes as usize + 4 * self.word as usize).cast::<[u8; BYTES]>();
                let (word, mut bytes) = (&mut sheet[word_of(x, y)], [0; 4]);
                if STORES {
                    // SAFETY: the row lies in the plane's memory, which is valid during a pass.
                    unsafe { texel.write(std::array::from_fn(|byte| word.to_le_bytes()[byte])) };
                } else {
                    // SAFETY: as above.
                    bytes[..BYTES].copy_from_slice(&unsafe { texel.read() });
                    *word = u32::from_le_bytes(bytes);
                }
            }
        }
    }

    /// The fast path for 32-bit texels, where the pixels make whole 4×2 blocks. A sheet holds those as two 2×2 quads.
    #[inline(always)]
    fn transfer_quads<S: Simd, const STORES: bool>(&self, simd: S, sheet: &mut [u32]) {
        let Rect { min, max } = self.pixels;
        // Swaps the second half of `first` with the first half of `second`, which turns two rows into two quads and
        // back.
        let exchange = |first: [u32; 4], second: [u32; 4]| {
            let first: u64x2<S> = u32x4::load_array(simd, first).bitcast();
            let second: u64x2<S> = u32x4::load_array(simd, second).bitcast();
            [
                first.zip_low(second).bitcast::<u32x4<S>>().to_array(),
                first.zip_high(second).bitcast::<u32x4<S>>().to_array(),
            ]
        };
        let ahead = ROWS_AHEAD * self.plane.level.row_pitch as usize;
        for y in (min[1]..max[1]).step_by(2) {
            let (Some(upper), Some(lower)) = (self.row(y), self.row(y + 1)) else { continue };
            let stamps = sheet[word_of(min[0], y)..].chunks_mut(word_of(4, 0));
            for (at, words) in stamps.take((max[0] - min[0]) as usize / 4).enumerate() {
                let (upper, lower) = (upper.wrapping_add(16 * at), lower.wrapping_add(16 * at));
                prefetch_line(if at % 2 == 0 { upper } else { lower }.wrapping_add(ahead));
                let (upper, lower, quads) = (upper.cast(), lower.cast(), &mut words.as_chunks_mut().0[..2]);
                // SAFETY: both rows lie in the plane's memory, which is valid during a pass.
                unsafe {
                    if STORES {
                        let rows = exchange(quads[0], quads[1]);
                        write_unaligned(upper, rows[0]);
                        write_unaligned(lower, rows[1]);
                    } else {
                        quads.copy_from_slice(&exchange(read_unaligned(upper), read_unaligned(lower)));
                    }
                }
            }
        }
    }
}
