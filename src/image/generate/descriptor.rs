//! Generates the reads of an image descriptor, and the addressing of mip levels and texels that follows from it.

use crate::image::state::{BitField, WORDS, Word};
use crate::image::{
    ChromaPlane, ComponentGroup, DescriptorState, Format, ImageDescriptor, LevelTable, StaticState, Swizzle,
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

/// Loads a word of the descriptor itself, as opposed to its texels.
fn read_word<'c>(handle: Expr<'c>, offset: Expr<'c>) -> Expr<'c> {
    handle.code.read(Access::new(Mode::Descriptor, Type::I32), handle, offset)
}

impl<'c> DescriptorWords<'c> {
    /// The descriptor behind `handle`, with the words of `static_state` as constants. The other words are loaded side
    /// by side, so that the loads can be merged.
    pub fn new(handle: Expr<'c>, static_state: Option<StaticState>) -> Self {
        let code = handle.code;
        let words = from_fn(|at| match static_state.as_ref().and_then(|static_state| static_state.0.get(at)) {
            Some(&word) => code.literal(word),
            None => read_word(handle, code.literal((offset_of!(ImageDescriptor, state) + 4 * at) as u32)),
        });
        Self { code, handle, words }
    }

    /// A descriptor whose whole state is constant, and which has no texels.
    pub fn constant(code: &'c ExprBuilder, state: &DescriptorState) -> Self {
        Self { code, handle: code.literal(0), words: state.0.map(|word| code.literal(word)) }
    }

    /// The same descriptor, with `format` as a constant in place of its own.
    pub fn with_format(self, format: Format) -> Self {
        self.with_constants(&FORMAT_WORDS, |state| state.set_format(format))
    }

    /// The same descriptor as a view of one level, with no component mapping.
    pub fn unswizzled(self) -> Self {
        self.with_constants(&[Word::Arrangement], |state| state.set_swizzle(Swizzle::IDENTITY))
    }

    /// A view of chroma plane `index` of a Y′CbCr view, and the index of the allocation that its offsets are in.
    pub fn chroma_plane(&self, index: usize, group: &ComponentGroup, subsampling: [u32; 2]) -> (Self, Expr<'c>) {
        let start = offset_of!(ImageDescriptor, levels) + index * size_of::<ChromaPlane>();
        let read = |field: usize| read_word(self.handle, self.code.literal((start + field) as u32));
        let mut plane = self.unswizzled().with_constants(&FORMAT_WORDS, |state| state.set_components(group));
        for (side, factor) in [Word::Width, Word::Height].into_iter().zip(subsampling) {
            plane.words[side as usize] = (self.word(side) + (factor - 1)) / factor;
        }
        plane.words[Word::Offset as usize] = read(offset_of!(ChromaPlane, offset));
        plane.words[Word::RowPitch as usize] = read(offset_of!(ChromaPlane, row_pitch));
        plane.words[Word::LayerPitch as usize] = read(offset_of!(ChromaPlane, layer_pitch));
        (plane, read(offset_of!(ChromaPlane, allocation)))
    }

    /// Replaces some words with those that `describe` sets in an empty state.
    fn with_constants(mut self, words: &[Word], describe: impl FnOnce(&mut DescriptorState)) -> Self {
        let mut state = DescriptorState::default();
        describe(&mut state);
        for &word in words {
            self.words[word as usize] = self.code.literal(state.0[word as usize]);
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
        [start, start + 4].map(|offset| read_word(self.handle, self.code.literal(offset)))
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
                    offset_of!(ImageDescriptor, levels.offsets),
                    offset_of!(ImageDescriptor, levels.row_pitches),
                    offset_of!(ImageDescriptor, levels.layer_pitches),
                ]
                .map(|field| read_word(self.handle, entry + field as u32));
                let skipped = self.flag(BitField::HAS_BASE_LAYER).select(self.word(Word::BaseLayer) * layer_pitch, 0);
                let [width, height, depth] =
                    from_fn(|axis| if axis < axes { (first.extent[axis] >> level).max(1) } else { first.extent[axis] });
                [width, height, depth, offset + skipped, row_pitch, layer_pitch]
            });
        LevelLayout { extent: [width, height, depth], offset, row_pitch, layer_pitch }
    }

    /// Generates what [`crate::image::MipLayout::texel_offset`] computes. Each axis is a separate term, so a filter's
    /// taps share subexpressions.
    pub fn texel_offset(&self, layout: &LevelLayout<'c>, [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        (layout.offset + z * layout.layer_pitch + x * self.field(BitField::TEXEL_BYTES)) + y * layout.row_pitch
    }
}
