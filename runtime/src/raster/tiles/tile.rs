//! A thread's working copy of one tile of the attachments, in the *sheets* that [`TileLayout`] describes.
//!
//! Only the spans that are used are loaded, and only those that changed are stored. A clear is just noted: a span that
//! nothing then draws to goes from the clear value straight to memory. So a tile costs in proportion to what is drawn.

use super::spans::{self, Spans};
use super::transfer::{CellWords, SHEET_CELLS, Transfer, Window};
use crate::raster::{AttachmentId, AttachmentPlane, Rect, RenderTarget};
use crate::simd::{bits, vectorized_wide};
use crate::{Memory, OutOfMemory};
use fearless_simd::{Level, prelude::*, u32x16};
use tachylite::graphics::{Formats, MAX_SAMPLES, TileLayout};

const ATTACHMENTS: usize = TileLayout::ATTACHMENTS;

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

    /// The size of the attachments in the render area.
    pub(crate) fn bytes(&self) -> u64 {
        let [width, height] = [0, 1].map(|axis| (self.area.max[axis] - self.area.min[axis]).max(0) as u64);
        let layers = if self.view_mask == 0 { self.layers } else { self.view_mask.count_ones() };
        let texel: u32 = (0..ATTACHMENTS).filter_map(|at| self.plane(at)).map(|it| it.format.info().block_bytes).sum();
        (width * height * u64::from(texel * self.samples)).saturating_mul(layers.into())
    }

    pub(crate) fn plane(&self, attachment: usize) -> Option<&AttachmentPlane> {
        match attachment {
            TileLayout::DEPTH => self.depth.as_ref(),
            TileLayout::STENCIL => self.stencil.as_ref(),
            color => self.colors.get(color)?.as_ref(),
        }
    }
}

/// Where the present contents of each of an attachment's spans are. Those that are in no set are only in memory.
#[derive(Clone, Copy, Default)]
struct Residency {
    /// In the sheets.
    loaded: Spans,
    /// Those of `loaded` that differ from memory.
    changed: Spans,
    /// Nowhere yet: they have `clear_value` in every sample.
    cleared: Spans,
    clear_value: [u32; 4],
}

pub(super) struct Tile<'a> {
    pub(super) memory: &'a mut Memory,
    pub(super) layout: TileLayout,
    pub(super) target: &'a RenderTarget,
    /// The instruction set for vector code.
    pub(super) level: Level,
    /// A bit for each attachment that the target has, and the size of each one's texels.
    attachments: u32,
    texel_bytes: [u32; ATTACHMENTS],
    /// The framebuffer coordinates of the top left pixel.
    pub(super) origin: [i32; 2],
    pub(super) layer: u32,
    /// The pixels within the render area, relative to `origin`.
    pixels: Rect,
    residency: [Residency; ATTACHMENTS],
    /// The spans of the depth sheets that may have changed since someone took them out of this set.
    pub(super) new_depths: Spans,
}

impl<'a> Tile<'a> {
    /// Starts with no pixels. `memory` is replaced if it is too small.
    pub fn new(target: &'a RenderTarget, memory: &'a mut Option<Memory>, level: Level) -> Result<Self, OutOfMemory> {
        let layout = TileLayout::new(&target.formats());
        // Kernels rely on room for the maximum sample count, whatever their pipeline states. Untouched pages cost
        // nothing.
        let bytes = 4 * layout.sheet(0, 0, MAX_SAMPLES as u32) as usize;
        memory.take_if(|memory| memory.size() < bytes);
        let memory = match memory {
            Some(memory) => memory,
            none => none.insert(Memory::new(bytes)?),
        };
        let texel_bytes = std::array::from_fn(|at| target.plane(at).map_or(0, |it| it.format.info().block_bytes));
        let attachments = (0..).zip(texel_bytes).fold(0, |set, (at, bytes)| set | u32::from(bytes != 0) << at);
        let (origin, layer, pixels, residency, new_depths) = Default::default();
        Ok(Self {
            memory,
            layout,
            target,
            level,
            attachments,
            texel_bytes,
            origin,
            layer,
            pixels,
            residency,
            new_depths,
        })
    }

    pub(super) fn move_to(&mut self, tile: Rect, layer: u32) {
        (self.origin, self.layer) = (tile.min, layer);
        self.pixels = self.relative(tile.intersect(self.target.area));
        bits(self.attachments).for_each(|attachment| self.residency[attachment] = Residency::default());
        self.new_depths = Spans::MAX;
    }

    /// A rectangle of the framebuffer, relative to the tile.
    #[inline(always)]
    pub(super) fn relative(&self, Rect { min, max }: Rect) -> Rect {
        let moved = |[x, y]: [i32; 2]| [x.saturating_sub(self.origin[0]), y.saturating_sub(self.origin[1])];
        Rect { min: moved(min), max: moved(max) }
    }

    /// The tile's memory from the first sheet of one sample of an attachment on.
    #[inline(always)]
    pub(super) fn sheets(&mut self, attachment: usize, sample: u32) -> &mut [CellWords] {
        let start = self.layout.sheet(attachment, 0, sample) / TileLayout::CELL_PIXELS;
        &mut bytemuck::cast_slice_mut(self.memory.bytes_mut()).as_chunks_mut().0[start as usize..]
    }

    #[inline(always)]
    pub(super) fn loaded(&self, attachment: usize) -> Spans {
        self.residency[attachment].loaded
    }

    /// Brings some spans of an attachment into its sheets.
    ///
    /// # Safety
    /// The target's memory must be valid.
    #[inline(always)]
    pub(super) unsafe fn load(&mut self, attachment: usize, spans: Spans) {
        let missing = spans & !self.loaded(attachment);
        if missing != 0 {
            // SAFETY: the caller vouches for the target.
            unsafe { self.load_missing(attachment, missing) };
        }
    }

    /// # Safety
    /// The target's memory must be valid.
    #[inline(never)]
    unsafe fn load_missing(&mut self, attachment: usize, spans: Spans) {
        let Residency { cleared, clear_value, .. } = self.residency[attachment];
        let (level, words) = (self.level, self.texel_bytes[attachment].div_ceil(4) as usize);
        for sample in 0..self.target.samples {
            // SAFETY: the caller vouches for the target.
            unsafe {
                self.transfer(attachment, self.target.plane(attachment), sample, Transfer::Load, spans & !cleared)
            };
            let sheets = self.sheets(attachment, sample).chunks_mut(SHEET_CELLS);
            for (sheet, word) in sheets.zip(clear_value).take(words) {
                vectorized_wide!(level, simd => fill(simd, sheet, spans & cleared, word));
            }
        }
        self.overwrite(attachment, spans & cleared);
        self.residency[attachment].loaded |= spans;
    }

    /// Notes that some spans of an attachment's sheets get new contents. Any that are not loaded must get them in
    /// every sample.
    #[inline(always)]
    pub(super) fn overwrite(&mut self, attachment: usize, spans: Spans) {
        let Residency { loaded, changed, cleared, .. } = &mut self.residency[attachment];
        (*loaded, *changed, *cleared) = (*loaded | spans, *changed | spans, *cleared & !spans);
        if attachment == TileLayout::DEPTH {
            self.new_depths |= spans;
        }
    }

    /// Sets the samples of an attachment that lie in `rect`, a rectangle of the framebuffer, to a texel.
    ///
    /// # Safety
    /// The target's memory must be valid.
    pub(super) unsafe fn clear(&mut self, attachment: usize, texel: [u32; 4], rect: Rect) {
        let rect = self.relative(rect).intersect(self.pixels);
        if rect.is_empty() {
            return;
        }
        // What lies outside the render area is never stored, so a clear that reaches its border may go on.
        let extended = Rect {
            min: [0, 1].map(|axis| if rect.min[axis] == self.pixels.min[axis] { 0 } else { rect.min[axis] }),
            max: [0, 1].map(|axis| match rect.max[axis] {
                end if end == self.pixels.max[axis] => TileLayout::EXTENT as i32,
                end => end,
            }),
        };
        let (touched, old) = (spans::touching(rect), self.residency[attachment]);
        let (whole, partial) = (touched & spans::within(extended), touched & !spans::within(extended));
        let with_old_value = if whole != 0 && old.clear_value != texel { old.cleared & !whole } else { 0 };
        // SAFETY: the caller vouches for the target.
        unsafe { self.load(attachment, partial | with_old_value) };
        self.overwrite(attachment, partial);
        if whole != 0 {
            let Residency { loaded, changed, cleared, clear_value } = &mut self.residency[attachment];
            (*loaded, *changed, *cleared, *clear_value) =
                (*loaded & !whole, *changed & !whole, *cleared | whole, texel);
        }
        let words = self.texel_bytes[attachment].div_ceil(4) as usize;
        for (sample, span) in
            (0..self.target.samples).flat_map(|sample| spans::each(partial).map(move |it| (sample, it)))
        {
            let Rect { min, max } = spans::pixels_of(span).intersect(rect);
            for (sheet, word) in self.sheets(attachment, sample).chunks_mut(SHEET_CELLS).zip(texel).take(words) {
                for y in min[1] as u32..max[1] as u32 {
                    (min[0] as u32..max[0] as u32)
                        .for_each(|x| sheet.as_flattened_mut()[TileLayout::pixel(x, y) as usize] = word);
                }
            }
        }
    }

    /// Brings memory up to date, except for the attachments in `discarded`.
    ///
    /// # Safety
    /// The target's memory must be valid.
    pub(super) unsafe fn store(&mut self, discarded: u32) {
        for attachment in bits(self.attachments & !discarded) {
            let (plane, changed) = (self.target.plane(attachment), self.residency[attachment].changed);
            // SAFETY: the caller vouches for the target.
            (0..self.target.samples)
                .for_each(|sample| unsafe { self.store_sample(attachment, sample, changed, plane) });
        }
    }

    /// The spans in the render area that have not just been cleared.
    pub(super) fn uncleared(&self, attachment: usize) -> Spans {
        if self.pixels.is_empty() { 0 } else { spans::touching(self.pixels) & !self.residency[attachment].cleared }
    }

    /// Writes one sample of an attachment to a plane of its format: the cleared spans, and those of `loaded`.
    ///
    /// # Safety
    /// The plane's memory must be valid.
    pub(super) unsafe fn store_sample(
        &mut self,
        attachment: usize,
        sample: u32,
        loaded: Spans,
        plane: Option<&AttachmentPlane>,
    ) {
        let Residency { cleared, clear_value, .. } = self.residency[attachment];
        // SAFETY: the caller vouches for the plane.
        unsafe {
            self.transfer(attachment, plane, sample, Transfer::Store, loaded);
            self.transfer(attachment, plane, sample, Transfer::Fill(clear_value), cleared);
        }
    }

    /// # Safety
    /// The plane's memory must be valid.
    unsafe fn transfer(
        &mut self,
        attachment: usize,
        plane: Option<&AttachmentPlane>,
        sample: u32,
        transfer: Transfer,
        spans: Spans,
    ) {
        let origin = [self.origin[0] as u32, self.origin[1] as u32, self.layer];
        if let Some(plane) = plane.filter(|_| spans != 0)
            && let Some(window) = Window::new(plane, self.texel_bytes[attachment], origin, sample, self.pixels)
        {
            // SAFETY: the caller vouches for the plane.
            unsafe { window.transfer(self.level, transfer, spans, self.sheets(attachment, sample)) };
        }
    }
}

#[inline(always)]
fn fill<S: Simd>(simd: S, sheet: &mut [CellWords], spans: Spans, word: u32) {
    for span in spans::each(spans) {
        for cell in &mut sheet[span * spans::CELLS..][..spans::CELLS] {
            u32x16::splat(simd, word).store_array(cell);
        }
    }
}
