//! Generates the reads of an image descriptor, and the addressing of mip levels and texels that follows from it.

use crate::abi::{ALLOCATION_SHIFT, SPARSE_PAGE_BITS};
use crate::image::state::{BitField, PLACES, VIEW_WORDS, WORDS, Word, mask};
use crate::image::{
    ComponentGroup, DescriptorState, Format, ImageDescriptor, LevelTable, PlaneAddress, StaticState, Swizzle,
};
use crate::ir::{Access, Expr, ExprBuilder, Mode, Type};
use std::array::from_fn;
use std::mem::offset_of;

/// A descriptor's [`DescriptorState`] as values of the generated code. Each word is a constant or a load; dead code
/// elimination removes the unused loads.
#[derive(Clone, Copy)]
pub struct DescriptorWords<'c> {
    pub code: &'c ExprBuilder,
    handle: Expr<'c>,
    words: [Expr<'c>; WORDS],
}

/// The extent and memory layout of one mip level of a view.
#[derive(Clone, Copy)]
pub struct LevelLayout<'c> {
    /// The width, the height, and the depth or the number of layers.
    pub extent: [Expr<'c>; 3],
    offset: Expr<'c>,
    pub row_pitch: Expr<'c>,
    layer_pitch: Expr<'c>,
}

/// The words that describe a format.
const FORMAT_WORDS: [Word; 3] = [Word::Texel, Word::ChannelOffsets, Word::ChannelBits];

/// The side of a compressed block, in the images that can be partly resident.
const TILED_BLOCK_SIDE: u32 = 4;

fn read_word<'c>(mode: Mode, handle: Expr<'c>, offset: Expr<'c>) -> Expr<'c> {
    handle.code.read(Access::new(mode, Type::I32), handle, offset)
}

impl<'c> DescriptorWords<'c> {
    /// The descriptor behind `handle`, with the words of `static_state` as constants.
    pub fn new(handle: Expr<'c>, static_state: Option<StaticState>) -> Self {
        let code = handle.code;
        let read = |(at, shift, bits): (usize, u32, u32)| {
            let (mode, offset) = match at.checked_sub(VIEW_WORDS) {
                Some(at) => (Mode::Sampler, 4 * at),
                None => (Mode::Descriptor, offset_of!(ImageDescriptor, state) + 4 * at),
            };
            (read_word(mode, handle, code.literal(offset as u32)) >> shift) & mask(bits)
        };
        let words = from_fn(|at| match static_state.as_ref().and_then(|static_state| static_state.0.get(at)) {
            Some(&word) => code.literal(word),
            None => read(PLACES[at]),
        });
        Self { code, handle, words }
    }

    /// A descriptor whose whole state is constant, and which has no texels.
    pub fn constant(code: &'c ExprBuilder, state: &DescriptorState) -> Self {
        Self { code, handle: code.literal(0), words: from_fn(|at| code.literal(state.word(at))) }
    }

    /// The same descriptor, as a linear view with `format` as a constant in place of its own.
    pub fn with_format(self, format: Format) -> Self {
        self.with_constants(&FORMAT_WORDS, |state| state.set_format(format))
    }

    /// The same descriptor as a view of one level, with no component mapping.
    pub fn unswizzled(self) -> Self {
        self.with_constants(&[Word::Arrangement], |state| state.set_swizzle(Swizzle::IDENTITY))
    }

    /// The same descriptor with another value in a field.
    pub fn with_field(mut self, field: BitField, value: u32) -> Self {
        self.words[field.word as usize] =
            self.word(field.word) & !(mask(field.bits) << field.shift) | value << field.shift;
        self
    }

    /// The same descriptor with a border of zeros.
    pub fn without_border(self) -> Self {
        self.with_constants(&[Word::BorderR, Word::BorderG, Word::BorderB, Word::BorderA], |_| ())
    }

    /// A view of some chroma of a Y′CbCr view, and the index of the allocation that its offsets are in.
    pub fn chroma_plane(&self, group: &ComponentGroup, subsampling: [u32; 2]) -> (Self, Expr<'c>) {
        let start = group.plane * size_of::<PlaneAddress>();
        let read = |field: usize| self.read_level_table(self.code.literal((start + field) as u32));
        let mut plane = self.unswizzled().with_constants(&FORMAT_WORDS, |state| state.set_components(group));
        for (side, factor) in [Word::Width, Word::Height].into_iter().zip(subsampling) {
            plane.words[side as usize] = (self.word(side) + (factor - 1)) / factor;
        }
        let layer_pitch = read(offset_of!(PlaneAddress, layer_pitch));
        plane.words[Word::Offset as usize] =
            read(offset_of!(PlaneAddress, offset)) + self.word(Word::BaseLayer) * layer_pitch;
        plane.words[Word::RowPitch as usize] = read(offset_of!(PlaneAddress, row_pitch));
        plane.words[Word::LayerPitch as usize] = layer_pitch;
        (plane, read(offset_of!(PlaneAddress, allocation)))
    }

    fn read_level_table(&self, offset: Expr<'c>) -> Expr<'c> {
        read_word(Mode::LevelTable, self.word(Word::LevelTable), offset)
    }

    /// Replaces some words with those that `describe` sets in an empty state.
    fn with_constants(mut self, words: &[Word], describe: impl FnOnce(&mut DescriptorState)) -> Self {
        let mut state = DescriptorState::default();
        describe(&mut state);
        for &word in words {
            self.words[word as usize] = self.code.literal(state.word(word as usize));
        }
        self
    }

    pub fn word(&self, word: Word) -> Expr<'c> {
        self.words[word as usize]
    }

    pub fn float(&self, word: Word) -> Expr<'c> {
        self.word(word).bitcast(Type::F32)
    }

    pub fn field(&self, field: BitField) -> Expr<'c> {
        (self.word(field.word) >> field.shift) & ((1u32 << field.bits) - 1)
    }

    pub fn flag(&self, field: BitField) -> Expr<'c> {
        self.field(field).ne(0)
    }

    /// Whether the view's minimum level of detail rules out fetching or gathering from a level.
    pub fn hides_level(&self, level: Expr<'c>) -> Expr<'c> {
        self.flag(BitField::HAS_MIN_LOD) & level.lt(self.float(Word::ViewMinLod).to_int())
    }

    /// The handle of the texel memory.
    pub fn texels(&self) -> Expr<'c> {
        self.handle
    }

    /// The device address of the texel memory, low half first.
    pub fn address(&self) -> [Expr<'c>; 2] {
        let start = offset_of!(ImageDescriptor, texels.address) as u32;
        [start, start + 4].map(|offset| read_word(Mode::Descriptor, self.handle, self.code.literal(offset)))
    }

    pub fn base_level_layout(&self) -> LevelLayout<'c> {
        LevelLayout {
            extent: [Word::Width, Word::Height, Word::Depth].map(|word| self.word(word)),
            offset: self.word(Word::Offset),
            row_pitch: self.word(Word::RowPitch),
            layer_pitch: self.word(Word::LayerPitch),
        }
    }

    /// Mip level `level` of the view. Only the first `axes` axes shrink with the level.
    pub fn level_layout(&self, level: Expr<'c>, axes: usize) -> LevelLayout<'c> {
        let first = self.base_level_layout();
        if level.constant() == Some(0) {
            return first;
        }
        let [width, height, depth] = first.extent;
        let otherwise = [width, height, depth, first.offset, first.row_pitch, first.layer_pitch];
        let [width, height, depth, offset, row_pitch, layer_pitch] =
            self.flag(BitField::IS_MIPMAPPED).when(otherwise, || {
                let entry = ((self.word(Word::BaseLevel) + level) & (LevelTable::MAX_LEVELS as u32 - 1)) * 4;
                let [offset, row_pitch, layer_pitch] = [
                    offset_of!(LevelTable, offsets),
                    offset_of!(LevelTable, row_pitches),
                    offset_of!(LevelTable, layer_pitches),
                ]
                .map(|field| self.read_level_table(entry + field as u32));
                let skipped = self.flag(BitField::HAS_BASE_LAYER).select(self.word(Word::BaseLayer) * layer_pitch, 0);
                let [width, height, depth] =
                    from_fn(|axis| if axis < axes { (first.extent[axis] >> level).max(1) } else { first.extent[axis] });
                [width, height, depth, offset + skipped, row_pitch, layer_pitch]
            });
        LevelLayout { extent: [width, height, depth], offset, row_pitch, layer_pitch }
    }

    pub fn is_tiled(&self) -> Expr<'c> {
        self.flag(BitField::TILE_ROW_BITS)
    }

    /// Generates what [`crate::image::MipLayout::texel_offset`] computes. Each axis is a separate term, so a filter's
    /// taps share subexpressions.
    pub fn texel_offset(&self, layout: &LevelLayout<'c>, [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        let bytes = self.field(BitField::TEXEL_BYTES);
        let linear = || [(layout.offset + z * layout.layer_pitch + x * bytes) + y * layout.row_pitch];
        self.is_tiled().branch(|| [self.tiled_offset(layout, [x * bytes, y, z])], linear)[0]
    }

    /// The offset of byte `x` of a row.
    fn tiled_offset(&self, layout: &LevelLayout<'c>, [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        let [row_bits, depth_bits] = [BitField::TILE_ROW_BITS, BitField::TILE_DEPTH_BITS].map(|it| self.field(it));
        let (slice_bits, y, z) = (-depth_bits + SPARSE_PAGE_BITS, y << row_bits, z + self.word(Word::BaseLayer));
        let low = |value: Expr<'c>, bits: Expr<'c>| value & ((bits.like(1) << bits) - 1);
        let across = (x >> row_bits << SPARSE_PAGE_BITS) + low(x, row_bits);
        let down = (y >> slice_bits) * layout.row_pitch + low(y, slice_bits);
        let deep = (z >> depth_bits) * layout.layer_pitch + (low(z, depth_bits) << slice_bits);
        (layout.offset + deep + across) + down
    }

    /// Whether a texel lies in a sparse page that has no memory.
    pub fn is_unbound(&self, layout: &LevelLayout<'c>, position @ [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        let in_blocks = || {
            let block = [x / TILED_BLOCK_SIDE * self.field(BitField::BLOCK_BYTES), y / TILED_BLOCK_SIDE, z];
            [self.tiled_offset(layout, block)]
        };
        let [offset] = self.flag(BitField::IS_COMPRESSED).branch(in_blocks, || [self.texel_offset(layout, position)]);
        let [low, high] = self.address();
        (low + offset).is_unbound_in(high >> (ALLOCATION_SHIFT - 32))
    }
}
