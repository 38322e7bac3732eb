//! A thread's copy of one tile of the attachments. Each is loaded when something first needs it, and stored if it has
//! changed, so a clear costs no read and a pass moves each pixel once.

use super::{Plane, Rect, Target};
use crate::{Memory, OutOfMemory};
use tachylite::graphics::{Formats, TileLayout};

const ATTACHMENTS: usize = TileLayout::STENCIL + 1;

impl Target {
    pub(super) fn formats(&self) -> Formats {
        let format = |plane: Option<Plane>| plane.map(|plane| plane.format);
        Formats { colors: self.colors.map(format), depth: format(self.depth), stencil: format(self.stencil) }
    }

    pub(super) fn plane(&self, attachment: usize) -> Option<&Plane> {
        match attachment {
            TileLayout::DEPTH => self.depth.as_ref(),
            TileLayout::STENCIL => self.stencil.as_ref(),
            color => self.colors.get(color)?.as_ref(),
        }
    }
}

pub(super) struct Tile<'a> {
    pub memory: &'a mut Memory,
    pub layout: TileLayout,
    target: &'a Target,
    /// Its pixels that lie in the target's area.
    pub pixels: Rect,
    pub layer: u32,
    /// A bit for each attachment that is present, and for each that has changed.
    loaded: u32,
    changed: u32,
}

impl<'a> Tile<'a> {
    /// Starts with no pixels. `memory` is replaced if it is too small.
    pub fn new(target: &'a Target, memory: &'a mut Option<Memory>) -> Result<Self, OutOfMemory> {
        let layout = TileLayout::new(&target.formats());
        let bytes = 4 * layout.sheet(0, 0, target.samples) as usize;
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
        // SAFETY: `new` made the memory large enough for every sheet, it is aligned, and no kernel is running.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.memory.as_ptr().cast::<u32>().add(start),
                TileLayout::SHEET_WORDS as usize,
            )
        }
    }

    /// Makes sure that the attachments in `used` are present, and notes that those in `changed` will change.
    pub fn prepare(&mut self, used: u32, changed: u32) {
        self.transfer::<false>(used & !self.loaded);
        self.loaded |= used;
        self.changed |= changed;
    }

    /// Writes back what has changed.
    pub fn store(&mut self) {
        self.transfer::<true>(self.changed);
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
        for attachment in (0..ATTACHMENTS).filter(|attachment| attachments >> attachment & 1 != 0) {
            let Some(plane) = self.target.plane(attachment) else { continue };
            let texel_bytes = plane.format.info().block_bytes;
            for sample in 0..self.target.samples {
                for word in 0..TileLayout::sheets_of(plane.format) {
                    let texels = Texels { plane, texel_bytes, pixels: self.pixels, layer: self.layer, sample, word };
                    let sheet = self.sheet(attachment, word, sample);
                    match texel_bytes - 4 * word {
                        1 => texels.transfer::<STORES, 1>(sheet),
                        2 => texels.transfer::<STORES, 2>(sheet),
                        3 => texels.transfer::<STORES, 3>(sheet),
                        _ => texels.transfer::<STORES, 4>(sheet),
                    }
                }
            }
        }
    }
}

#[inline]
fn word_of(x: i32, y: i32) -> usize {
    TileLayout::pixel(x as u32 % TileLayout::EXTENT, y as u32 % TileLayout::EXTENT) as usize
}

/// One word of one sample of some texels.
struct Texels<'a> {
    plane: &'a Plane,
    texel_bytes: u32,
    pixels: Rect,
    layer: u32,
    sample: u32,
    word: u32,
}

impl Texels<'_> {
    /// Moves `BYTES` of each texel to or from a sheet.
    fn transfer<const STORES: bool, const BYTES: usize>(&self, sheet: &mut [u32]) {
        let (Plane { memory, level, tiling, .. }, Rect { min, max }) = (*self.plane, self.pixels);
        let offset = |x: i32, y: i32| {
            level.texel_offset(tiling, self.texel_bytes, [x as u32, y as u32, self.layer], self.sample)
        };
        // Four texels lie together in either tiling, and two in a sheet.
        let (run_bytes, has_whole_runs) =
            (offset(4, 0) - offset(0, 0), self.texel_bytes == 4 && (min[0] | max[0]) % 4 == 0);
        let copy = |texel: usize, word: *mut u32, bytes: usize| {
            let (texel, word) = ((memory.base as *mut u8).wrapping_add(texel), word.cast::<u8>());
            // SAFETY: the row was checked against the plane's memory, which is valid during a pass, and the callers
            // pass words of the sheet.
            unsafe {
                if STORES {
                    texel.copy_from_nonoverlapping(word, bytes)
                } else {
                    word.copy_from_nonoverlapping(texel, bytes)
                }
            }
        };
        for y in (min[1]..max[1]).filter(|&y| (offset(max[0] - 1, y) + self.texel_bytes as usize) as u64 <= memory.size)
        {
            if has_whole_runs {
                let (start, words) = (offset(min[0], y), &mut sheet[word_of(min[0], y)..]);
                for (run, words) in words.chunks_mut(word_of(4, 0)).take((max[0] - min[0]) as usize / 4).enumerate() {
                    copy(start + run * run_bytes, words[..2].as_mut_ptr(), 8);
                    copy(start + run * run_bytes + 8, words[4..6].as_mut_ptr(), 8);
                }
                continue;
            }
            for x in min[0]..max[0] {
                let word = &mut sheet[word_of(x, y)];
                if !STORES {
                    *word = 0;
                }
                copy(offset(x, y) + 4 * self.word as usize, word, BYTES);
            }
        }
    }
}
