//! Moves spans between an attachment's rows in memory and a tile's sheets.

use super::spans::{self, Spans};
use crate::raster::{AttachmentPlane, Rect};
use crate::simd::{deinterleave_four, interleave_four, prefetch_line, vectorized_wide};
use fearless_simd::{Level, prelude::*, u8x16, u16x16, u32x8, u32x16, u64x8};
use tachylite::graphics::TileLayout;

/// The words of a cell in one sheet.
pub(super) type CellWords = [u32; TileLayout::CELL_PIXELS as usize];
/// The stride between sheets, in cells.
pub(super) const SHEET_CELLS: usize = (TileLayout::SHEET_WORDS / TileLayout::CELL_PIXELS) as usize;

/// A tile's rows are too short for the hardware prefetcher, so spans are prefetched this far ahead.
const SPANS_AHEAD: usize = 2 * spans::COLUMNS;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Transfer {
    /// From memory to the sheets.
    Load,
    /// From the sheets to memory.
    Store,
    /// Writes this texel to memory, and leaves the sheets alone.
    Fill([u32; 4]),
}

/// The part of an attachment's memory that a tile mirrors, for one sample.
pub(super) struct Window {
    /// The address of the tile's top left texel, which need not be one of `pixels`.
    origin: *mut u8,
    row_pitch: usize,
    texel_bytes: usize,
    /// The texels that may be accessed, relative to the tile.
    pixels: Rect,
}

impl Window {
    /// The texels of `pixels`, which is relative to the tile at `origin`. `None` unless they are all in the plane's
    /// memory.
    pub fn new(plane: &AttachmentPlane, texel_bytes: u32, origin: [u32; 3], sample: u32, pixels: Rect) -> Option<Self> {
        let start = plane.level.texel_offset(texel_bytes, origin, sample);
        // The smallest tile of a sparse image is as large as ours, so ours lies within one.
        const { assert!(TileLayout::EXTENT <= 64) };
        let (row_pitch, texel_bytes) =
            (plane.level.tiling.row_bytes().unwrap_or(plane.level.row_pitch) as usize, texel_bytes as usize);
        let [width, height] = pixels.max.map(|end| end as usize);
        let is_inside =
            !pixels.is_empty() && (start + (height - 1) * row_pitch + width * texel_bytes) as u64 <= plane.memory.size;
        let origin = (plane.memory.base as *mut u8).wrapping_add(start);
        is_inside.then_some(Self { origin, row_pitch, texel_bytes, pixels })
    }

    #[inline(always)]
    fn texel(&self, [x, y]: [i32; 2]) -> *mut u8 {
        self.origin.wrapping_add(y as usize * self.row_pitch + x as usize * self.texel_bytes)
    }

    /// Transfers the texels of some spans. `sheets` starts at the sheet of the texels' first word.
    ///
    /// # Safety
    /// The plane's memory must be valid.
    pub unsafe fn transfer(&self, level: Level, transfer: Transfer, spans: Spans, sheets: &mut [CellWords]) {
        let whole = if self.texel_bytes.is_power_of_two() { spans & spans::within(self.pixels) } else { 0 };
        // SAFETY: the caller vouches for the memory, and the whole spans lie in `pixels`.
        unsafe {
            vectorized_wide!(level, simd => match self.texel_bytes {
                1 => self.transfer_whole::<_, 1>(simd, transfer, whole, sheets),
                2 => self.transfer_whole::<_, 2>(simd, transfer, whole, sheets),
                4 => self.transfer_whole::<_, 4>(simd, transfer, whole, sheets),
                8 => self.transfer_whole::<_, 8>(simd, transfer, whole, sheets),
                _ => self.transfer_whole::<_, 16>(simd, transfer, whole, sheets),
            });
            for span in spans::each(spans & !whole) {
                self.transfer_texels(transfer, spans::pixels_of(span).intersect(self.pixels), sheets);
            }
        }
    }

    /// The slow path, for spans that the render area cuts and for texels of odd sizes.
    ///
    /// # Safety
    /// The plane's memory must be valid, and `rect` within `pixels`.
    unsafe fn transfer_texels(&self, transfer: Transfer, Rect { min, max }: Rect, sheets: &mut [CellWords]) {
        for (y, x) in (min[1]..max[1]).flat_map(|y| (min[0]..max[0]).map(move |x| (y, x))) {
            let mut words = if let Transfer::Fill(words) = transfer { words } else { [0; 4] };
            let own = sheets.as_flattened_mut()[TileLayout::pixel(x as u32, y as u32) as usize..].iter_mut();
            let own = own.step_by(TileLayout::SHEET_WORDS as usize).take(self.texel_bytes.div_ceil(4));
            let (texel, bytes) = (self.texel([x, y]), self.texel_bytes.min(size_of_val(&words)));
            if let Transfer::Load = transfer {
                // SAFETY: the texel is one of `pixels`.
                unsafe { texel.copy_to_nonoverlapping(words.as_mut_ptr().cast(), bytes) };
                own.zip(words).for_each(|(own, word)| *own = word);
                continue;
            }
            if let Transfer::Store = transfer {
                own.zip(&mut words).for_each(|(own, word)| *word = *own);
            }
            // SAFETY: as above.
            unsafe { texel.copy_from_nonoverlapping(words.as_ptr().cast(), bytes) };
        }
    }

    /// # Safety
    /// The plane's memory must be valid, its texels of `BYTES`, and the spans within `pixels`.
    #[inline(always)]
    unsafe fn transfer_whole<S: Simd, const BYTES: usize>(
        &self,
        simd: S,
        transfer: Transfer,
        spans: Spans,
        sheets: &mut [CellWords],
    ) {
        let zero = u32x16::splat(simd, 0);
        for span in spans::each(spans) {
            let first_row = self.texel(spans::pixels_of(span).min);
            if spans >> span >> SPANS_AHEAD & 1 != 0 {
                let ahead = self.texel(spans::pixels_of(span + SPANS_AHEAD).min);
                for row in 0..spans::EXTENT[1] as usize {
                    for line in 0..(spans::EXTENT[0] as usize * BYTES).div_ceil(CACHE_LINE) {
                        prefetch_line(ahead.wrapping_add(row * self.row_pitch + line * CACHE_LINE));
                    }
                }
            }
            // Half a cell is two quads, side by side. So each half of the span's cells makes two rows.
            for half in 0..2 {
                let upper = first_row.wrapping_add(2 * half * self.row_pitch);
                let lower = upper.wrapping_add(self.row_pitch);
                let (mut upper_words, mut lower_words) = ([zero; 4], [zero; 4]);
                if let Transfer::Load = transfer {
                    // SAFETY: the rows lie in `pixels`.
                    (upper_words, lower_words) =
                        unsafe { (read_row::<S, BYTES>(simd, upper), read_row::<S, BYTES>(simd, lower)) };
                }
                for word in 0..BYTES.div_ceil(4) {
                    let cells = &mut sheets[word * SHEET_CELLS + span * spans::CELLS..][..spans::CELLS];
                    match transfer {
                        Transfer::Load => rows_to_quads(upper_words[word], lower_words[word], cells, half),
                        Transfer::Store => (upper_words[word], lower_words[word]) = quads_to_rows(simd, cells, half),
                        Transfer::Fill(words) => {
                            upper_words[word] = u32x16::splat(simd, words[word]);
                            lower_words[word] = upper_words[word];
                        }
                    }
                }
                if !matches!(transfer, Transfer::Load) {
                    // SAFETY: as above.
                    unsafe {
                        write_row::<S, BYTES>(upper_words, upper);
                        write_row::<S, BYTES>(lower_words, lower);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn quads_to_rows<S: Simd>(simd: S, cells: &[CellWords], half: usize) -> (u32x16<S>, u32x16<S>) {
    let mut quads = [u32x8::splat(simd, 0); spans::CELLS];
    for (quads, cell) in quads.iter_mut().zip(cells) {
        *quads = u32x8::from_slice(simd, &cell[8 * half..][..8]);
    }
    let (left, right): (u64x8<S>, u64x8<S>) =
        (quads[0].combine(quads[1]).bitcast(), quads[2].combine(quads[3]).bitcast());
    let (upper, lower) = left.deinterleave(right);
    (upper.bitcast(), lower.bitcast())
}

#[inline(always)]
fn rows_to_quads<S: Simd>(upper: u32x16<S>, lower: u32x16<S>, cells: &mut [CellWords], half: usize) {
    let (left, right) = upper.bitcast::<u64x8<S>>().interleave(lower.bitcast::<u64x8<S>>());
    let ((first, second), (third, fourth)) =
        (left.bitcast::<u32x16<S>>().split(), right.bitcast::<u32x16<S>>().split());
    for (quads, cell) in [first, second, third, fourth].into_iter().zip(cells) {
        quads.store_slice(&mut cell[8 * half..][..8]);
    }
}

/// Reads sixteen texels, as a vector for each of their words.
///
/// # Safety
/// They must be readable.
#[inline(always)]
unsafe fn read_row<S: Simd, const BYTES: usize>(simd: S, row: *const u8) -> [u32x16<S>; 4] {
    let mut words = [u32x16::splat(simd, 0); 4];
    if BYTES < 4 {
        let halves = if BYTES == 1 {
            // SAFETY: the caller vouches for the row.
            let (low, high) = u8x16::load_array(simd, unsafe { row.cast::<[u8; 16]>().read() }).widen();
            low.combine(high)
        } else {
            // SAFETY: as above.
            u16x16::load_array(simd, unsafe { row.cast::<[u16; 16]>().read_unaligned() })
        };
        let (low, high) = halves.widen();
        words[0] = low.combine(high);
    }
    for (at, words) in words.iter_mut().enumerate().take(BYTES / 4) {
        // SAFETY: as above.
        *words = u32x16::load_array(simd, unsafe { row.cast::<[u32; 16]>().add(at).read_unaligned() });
    }
    match BYTES {
        8 => (words[0], words[1]) = words[0].deinterleave(words[1]),
        16 => words = deinterleave_four(words),
        _ => {}
    }
    words
}

/// The inverse of [`read_row`].
///
/// # Safety
/// The texels must be writable.
#[inline(always)]
unsafe fn write_row<S: Simd, const BYTES: usize>(mut words: [u32x16<S>; 4], row: *mut u8) {
    match BYTES {
        8 => (words[0], words[1]) = words[0].interleave(words[1]),
        16 => words = interleave_four(words),
        _ => {}
    }
    for (at, words) in words.iter().enumerate().take(BYTES / 4) {
        // SAFETY: the caller vouches for the row.
        unsafe { row.cast::<[u32; 16]>().add(at).write_unaligned(words.to_array()) };
    }
    let (low, high) = words[0].split();
    let halves = low.narrow(high);
    let (low, high) = halves.split();
    match BYTES {
        // SAFETY: as above.
        1 => unsafe { row.cast::<[u8; 16]>().write(low.narrow(high).to_array()) },
        // SAFETY: as above.
        2 => unsafe { row.cast::<[u16; 16]>().write_unaligned(halves.to_array()) },
        _ => {}
    }
}
