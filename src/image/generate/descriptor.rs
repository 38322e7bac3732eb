//! A descriptor's state, as generated code sees it.

use crate::image::state::{Field, WORDS, Word};
use crate::image::{Format, ImageDescriptor, LevelTable, State, StaticState};
use crate::ir::{Access, Code, Expr, Mode, Type};
use std::array::from_fn;
use std::mem::offset_of;

/// The words of a state. Each is a constant or a read; those that go unused are swept away.
#[derive(Clone, Copy)]
pub struct Descriptor<'c> {
    pub code: &'c Code,
    handle: Expr<'c>,
    words: [Expr<'c>; WORDS],
}

/// The geometry of one level of a view.
#[derive(Clone, Copy)]
pub struct Surface<'c> {
    /// The third is a depth or a number of layers.
    pub extent: [Expr<'c>; 3],
    offset: Expr<'c>,
    row_pitch: Expr<'c>,
    layer_pitch: Expr<'c>,
}

/// A word of a descriptor's own bytes.
fn read_word<'c>(handle: Expr<'c>, offset: Expr<'c>) -> Expr<'c> {
    handle.code.read(Access::new(Mode::Descriptor, Type::I32), handle, offset)
}

impl<'c> Descriptor<'c> {
    /// The state behind a handle. All of it is read in one place, so that the reads merge.
    pub fn new(handle: Expr<'c>, static_state: Option<StaticState>) -> Self {
        let code = handle.code;
        let words = from_fn(|at| match static_state.as_ref().and_then(|static_state| static_state.0.get(at)) {
            Some(&word) => code.literal(word),
            None => read_word(handle, code.literal((offset_of!(ImageDescriptor, state) + 4 * at) as u32)),
        });
        Self { code, handle, words }
    }

    /// A state that is known in full, and has no memory.
    pub fn constant(code: &'c Code, state: &State) -> Self {
        Self { code, handle: code.literal(0), words: state.0.map(|word| code.literal(word)) }
    }

    /// The same memory, taken to hold another format.
    pub fn with_format(mut self, format: Format) -> Self {
        let mut state = State::default();
        state.set_format(format);
        for word in [Word::Texel, Word::ChannelOffsets, Word::ChannelBits] {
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

    pub fn field(&self, field: Field) -> Expr<'c> {
        (self.word(field.word) >> field.shift) & ((1u32 << field.bits) - 1)
    }

    pub fn flag(&self, field: Field) -> Expr<'c> {
        self.field(field).ne(0)
    }

    /// The handle of the texel memory.
    pub fn texels(&self) -> Expr<'c> {
        self.handle
    }

    pub fn first_surface(&self) -> Surface<'c> {
        Surface {
            extent: [Word::Width, Word::Height, Word::Depth].map(|word| self.word(word)),
            offset: self.word(Word::Offset),
            row_pitch: self.word(Word::RowPitch),
            layer_pitch: self.word(Word::LayerPitch),
        }
    }

    /// A level of the view, in which the first `axes` axes have shrunk.
    pub fn surface(&self, level: Expr<'c>, axes: usize) -> Surface<'c> {
        let first = self.first_surface();
        if level.constant() == Some(0) {
            return first;
        }
        let [width, height, depth] = first.extent;
        let otherwise = [width, height, depth, first.offset, first.row_pitch, first.layer_pitch];
        let [width, height, depth, offset, row_pitch, layer_pitch] =
            self.flag(Field::IS_MIPMAPPED).when(otherwise, || {
                let entry = ((self.word(Word::BaseLevel) + level) & (LevelTable::LEVELS as u32 - 1)) * 4;
                let [offset, row_pitch, layer_pitch] = [
                    offset_of!(ImageDescriptor, levels.offsets),
                    offset_of!(ImageDescriptor, levels.row_pitches),
                    offset_of!(ImageDescriptor, levels.layer_pitches),
                ]
                .map(|field| read_word(self.handle, entry + field as u32));
                let skipped = self.flag(Field::SKIPS_LAYERS).select(self.word(Word::BaseLayer) * layer_pitch, 0);
                let [width, height, depth] =
                    from_fn(|axis| if axis < axes { (first.extent[axis] >> level).max(1) } else { first.extent[axis] });
                [width, height, depth, offset + skipped, row_pitch, layer_pitch]
            });
        Surface { extent: [width, height, depth], offset, row_pitch, layer_pitch }
    }

    /// What [`crate::image::Level::texel_offset`] computes. Each axis has its own term, which a filter's texels share.
    pub fn texel_offset(&self, surface: &Surface<'c>, [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        (surface.offset + z * surface.layer_pitch + x * self.field(Field::TEXEL_BYTES)) + y * surface.row_pitch
    }
}
