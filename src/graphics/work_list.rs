//! Generates the reads of a fragment kernel's work list, which has an entry for each wave to shade, and the kernel's
//! accesses to the tile.
//!
//! A wave is either a stamp, whose lanes are neighbouring pixels of one primitive, or *packed*, so that each lane has a
//! pixel and a primitive of its own. One kernel takes both. It branches around the few steps that differ, and they
//! share the shader's code.

use super::stage::{BufferElement, buffer_size};
use super::{KernelBuffer, PackedLane, TileLayout, WaveEntry};
use crate::ir::{Access, Expr, ExprBuilder, Mode, SystemValue, Type, Value, Values};
use std::mem::offset_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaveKind {
    Stamp,
    Packed,
}

/// The form of a kernel's work list.
#[derive(Clone, Copy)]
pub(super) struct WorkList {
    pub layout: TileLayout,
    pub lanes: u32,
    pub samples: u32,
    pub per_sample: bool,
    pub has_packed_waves: bool,
}

/// One entry of the list, as generated code reads it.
#[derive(Clone, Copy)]
pub(super) struct FragmentWave {
    list: WorkList,
    entry: BufferElement,
    is_packed: Value,
}

impl WorkList {
    /// A [`WaveEntry`] and a coverage mask for each sample, or with sample shading one mask and the sample's index.
    fn entry_bytes(&self) -> u32 {
        size_of::<WaveEntry>() as u32 + 4 * if self.per_sample { 2 } else { self.samples }
    }

    pub fn len<'c>(&self, code: &'c ExprBuilder) -> Expr<'c> {
        buffer_size(code, KernelBuffer::Work) / self.entry_bytes()
    }

    pub fn wave(self, number: Expr) -> FragmentWave {
        let (code, bytes) = (number.code, self.entry_bytes());
        let entry = BufferElement::new(KernelBuffer::Work, number * bytes, bytes as usize);
        let place = entry.field(code, Type::I32, offset_of!(WaveEntry, place));
        let is_packed = (place & WaveEntry::PACKED).ne(0) & self.has_packed_waves;
        FragmentWave { list: self, entry, is_packed: is_packed.value }
    }
}

/// An access to the tile that needs no bounds check.
fn tile_access() -> Access {
    Access { is_bounded: true, ..Access::new(Mode::Storage, Type::I32) }
}

/// Reads the word at a byte offset in the tile, which must be in bounds.
pub(super) fn read_tile(offset: Expr<'_>) -> Expr<'_> {
    offset.code.read(tile_access(), KernelBuffer::Tile.handle(), offset)
}

/// Writes the word at a byte offset in the tile, which must be in bounds.
pub(super) fn write_tile(offset: Expr, word: Expr) {
    offset.code.write(tile_access(), KernelBuffer::Tile.handle(), offset, word);
}

/// [`TileLayout::pixel_at`] in generated code.
fn pixel_at(index: Expr<'_>) -> [Expr<'_>; 2] {
    [index & 1 | index >> 1 & 2 | index >> 2 & 0x3c, index >> 1 & 1 | index >> 2 & 2 | index >> 6 & 0x3c]
}

impl FragmentWave {
    /// Emits `generate` for each kind of wave that the list can have, under a branch on this wave's kind, and merges
    /// the results.
    pub fn by_kind<'c>(&self, code: &'c ExprBuilder, generate: impl Fn(WaveKind) -> Vec<Expr<'c>>) -> Vec<Expr<'c>> {
        if !self.list.has_packed_waves {
            return generate(WaveKind::Stamp);
        }
        let values = |kind| -> Values { generate(kind).iter().map(|expr| expr.value).collect() };
        let done = code.build(|b| b.begin_block());
        (!code.wrap(self.is_packed)).when([], || {
            let results = values(WaveKind::Stamp);
            code.build(|b| b.branch(done, &results));
            []
        });
        let results = values(WaveKind::Packed);
        code.build(|b| b.end_block(done, &results)).into_iter().map(|value| code.wrap(value)).collect()
    }

    fn word<'c>(&self, code: &'c ExprBuilder, field: usize) -> Expr<'c> {
        self.entry.field(code, Type::I32, field)
    }

    /// Each lane's [`PackedLane`].
    fn packed_lane<'c>(&self, code: &'c ExprBuilder) -> Expr<'c> {
        let last = buffer_size(code, KernelBuffer::Lanes) - 4 * self.list.lanes;
        let first = (self.word(code, offset_of!(WaveEntry, place)) & !WaveEntry::PACKED).unsigned_min(last);
        let access = Access { is_bounded: true, ..Access::new(Mode::Uniform, Type::I32) };
        code.read(access, KernelBuffer::Lanes.handle(), first + code.system(SystemValue::LocalIndex) * 4)
    }

    /// The number of each lane's primitive. For a packed wave, [`WaveKind::Stamp`] gives that of one of its lanes.
    pub fn primitive<'c>(&self, code: &'c ExprBuilder, kind: WaveKind) -> Expr<'c> {
        match kind {
            WaveKind::Stamp => self.word(code, offset_of!(WaveEntry, primitive)),
            WaveKind::Packed => self.packed_lane(code) >> PackedLane::PRIMITIVE_SHIFT,
        }
    }

    /// The column and the row of each lane's pixel in the tile, as floats.
    pub fn position<'c>(&self, code: &'c ExprBuilder, kind: WaveKind) -> [Expr<'c>; 2] {
        if kind == WaveKind::Packed {
            return pixel_at(self.packed_lane(code)).map(Expr::to_float);
        }
        let in_stamp = pixel_at(code.system(SystemValue::LocalIndex));
        [0, 1].map(|axis| {
            self.entry.field(code, Type::F32, offset_of!(WaveEntry, position) + 4 * axis) + in_stamp[axis].to_float()
        })
    }

    /// For each sample, or with sample shading for the wave's own, the lanes in which it is covered.
    pub fn covered<'c>(&self, code: &'c ExprBuilder, kind: WaveKind) -> Vec<Expr<'c>> {
        let bits = |sample: u32| match kind {
            WaveKind::Stamp => {
                let mask = self.word(code, size_of::<WaveEntry>() + 4 * sample as usize);
                mask & (code.literal(1) << code.system(SystemValue::LocalIndex))
            }
            WaveKind::Packed => self.packed_lane(code) & (1u32 << (PackedLane::COVERAGE_SHIFT + sample)),
        };
        (0..if self.list.per_sample { 1 } else { self.list.samples }).map(|sample| bits(sample).ne(0)).collect()
    }

    /// A bit for each sample of a list like that of [`Self::covered`].
    pub fn coverage_mask<'c>(&self, covered: &[Expr<'c>]) -> Expr<'c> {
        let code = covered[0].code;
        (0..).zip(covered).fold(code.literal(0), |bits, (number, is_covered)| {
            bits | is_covered.select(code.literal(1) << self.shaded_sample(code).unwrap_or(code.literal(number)), 0)
        })
    }

    /// With sample shading, the wave's sample.
    pub fn shaded_sample<'c>(&self, code: &'c ExprBuilder) -> Option<Expr<'c>> {
        self.list.per_sample.then(|| self.word(code, size_of::<WaveEntry>() + 4))
    }

    /// Each lane's byte offset from the start of a sheet. Whatever the list holds, it stays within the tile.
    fn tile_offset<'c>(&self, code: &'c ExprBuilder, kind: WaveKind) -> Expr<'c> {
        let WorkList { layout, lanes, samples, per_sample, .. } = self.list;
        if kind == WaveKind::Packed {
            return (self.packed_lane(code) & (TileLayout::PIXELS - 1)) * 4;
        }
        let last = 4 * (layout.sheet(0, 0, if per_sample { samples - 1 } else { 0 }) + TileLayout::PIXELS - lanes);
        self.word(code, offset_of!(WaveEntry, place)).unsigned_min(last) + code.system(SystemValue::LocalIndex) * 4
    }

    /// Reads a word of an attachment in any `sample` of the wave's pixels. A sample out of range gives zero.
    pub fn read_sample<'c>(&self, attachment: usize, word: u32, sample: Expr<'c>) -> Expr<'c> {
        let (code, WorkList { layout, lanes, samples, .. }) = (sample.code, self.list);
        let sample_bytes = 4 * layout.sheets * TileLayout::SHEET_WORDS;
        let sheet = sample.unsigned_min(samples - 1) * sample_bytes + 4 * layout.sheet(attachment, word, 0);
        let read = |kind| {
            // With sample shading, a stamp's place lies in the sheets of its own sample.
            let pixel = self.shaded_sample(code).map_or_else(
                || self.tile_offset(code, kind),
                |own| {
                    let first = self.word(code, offset_of!(WaveEntry, place)) - own * sample_bytes;
                    first.unsigned_min(4 * (TileLayout::PIXELS - lanes)) + code.system(SystemValue::LocalIndex) * 4
                },
            );
            vec![read_tile(pixel + sheet)]
        };
        sample.unsigned_lt(samples).select(self.by_kind(code, read)[0], 0)
    }

    /// One sample of the wave's pixels, numbered as [`Self::covered`] lists them.
    pub fn pixels(self, sample: u32) -> WavePixels {
        WavePixels { wave: self, sample }
    }
}

/// One sample of a wave's pixels, in the tile's memory.
#[derive(Clone, Copy)]
pub(super) struct WavePixels {
    wave: FragmentWave,
    sample: u32,
}

impl WavePixels {
    /// The byte offset in the tile of this sample's sheet for one word of an attachment.
    fn sheet(&self, attachment: usize, word: u32) -> u32 {
        4 * self.wave.list.layout.sheet(attachment, word, self.sample)
    }

    /// Reads a texel of `words` words.
    pub fn read<'c>(&self, code: &'c ExprBuilder, attachment: usize, words: u32) -> Vec<Expr<'c>> {
        self.wave.by_kind(code, |kind| {
            let offset = self.wave.tile_offset(code, kind);
            (0..words).map(|word| read_tile(offset + self.sheet(attachment, word))).collect()
        })
    }

    /// Writes a texel in the lanes where `is_written` holds. One thread owns the tile, so no store needs a mask.
    pub fn write<'c>(&self, attachment: usize, texel: &[Expr<'c>], is_written: Expr<'c>) {
        let code = is_written.code;
        self.wave.by_kind(code, |kind| {
            let mut offset = self.wave.tile_offset(code, kind);
            if kind == WaveKind::Packed {
                // Another lane may have the same pixel, so idle lanes write to the padding after the sheet.
                offset = is_written.select(offset, 4 * TileLayout::PIXELS);
            }
            for (word, &new) in (0..).zip(texel) {
                let offset = offset + self.sheet(attachment, word);
                write_tile(
                    offset,
                    if kind == WaveKind::Packed { new } else { is_written.select(new, read_tile(offset)) },
                );
            }
            Vec::new()
        });
    }
}
