//! Generates the addressing, loads and stores of single texels.

use super::codec::{Codec, RawTexel, Texel};
use super::descriptor::{DescriptorWords, LevelLayout};
use crate::image::Format;
use crate::image::state::{BitField, Word};
use crate::ir::{Access, Expr, Mode, Type};
use std::array::from_fn;

/// Access to the texels of a view.
#[derive(Clone, Copy)]
pub struct TexelAccess<'c> {
    pub view: DescriptorWords<'c>,
    pub codec: Codec<'c>,
    access: Access,
}

/// A texel's byte offset, and whether its coordinates are in range. Keeping the two apart leaves the offset affine
/// where the coordinates are, so that neighbouring lanes load as a vector.
#[derive(Clone, Copy)]
pub struct TexelAddress<'c> {
    pub offset: Expr<'c>,
    pub exists: Expr<'c>,
}

impl<'c> TexelAccess<'c> {
    pub fn new(view: DescriptorWords<'c>, mode: Mode, volatile: bool) -> Self {
        let volatile = volatile && !mode.is_read_only();
        Self { view, codec: Codec::new(&view), access: Access { volatile, ..Access::new(mode, Type::I32) } }
    }

    /// The same view, once it is known to have `format`.
    pub fn with_format(&self, format: Format) -> Self {
        Self::new(self.view.with_format(format), self.access.mode, self.access.volatile)
    }

    /// Addresses a texel by integer coordinates. The first `axes` are spatial, and any further one is the layer.
    pub fn locate(
        &self,
        coordinates: &[Expr<'c>],
        axes: usize,
        level: Option<Expr<'c>>,
        sample: Option<Expr<'c>>,
    ) -> TexelAddress<'c> {
        let (view, zero) = (&self.view, self.view.code.literal(0));
        let layout = view.level_layout(level.unwrap_or(zero), axes);
        let (mut position, mut exists) = ([zero; 3], view.code.literal(true));
        for (at, &coordinate) in coordinates.iter().enumerate() {
            let axis = if at < axes { at } else { 2 };
            position[axis] = coordinate;
            exists = exists & coordinate.unsigned_lt(layout.extent[axis]);
        }
        let limits = [(level, view.word(Word::Levels)), (sample, view.field(BitField::SAMPLES))];
        for (index, limit) in limits {
            if let Some(index) = index.filter(|index| index.constant() != Some(0)) {
                exists = exists & index.unsigned_lt(limit);
            }
        }
        let offset = view.texel_offset(&layout, position) + sample.unwrap_or(zero) * view.word(Word::SamplePitch);
        TexelAddress { offset, exists }
    }

    /// Loads and decodes a texel, with missing channels filled in. A texel out of range reads as zero bits.
    pub fn load(&self, address: TexelAddress<'c>, ty: Type) -> Texel<'c> {
        let words = self.read_words(address.offset).map(|word| address.exists.select(word, 0));
        self.codec.complete(self.codec.decode(words, ty))
    }

    /// The words of a texel that is known to exist.
    pub fn words_at(&self, layout: &LevelLayout<'c>, position: [Expr<'c>; 3]) -> RawTexel<'c> {
        self.read_words(self.view.texel_offset(layout, position))
    }

    /// The first word of a texel that is known to exist.
    pub fn word_at(&self, layout: &LevelLayout<'c>, position: [Expr<'c>; 3]) -> Expr<'c> {
        self.read(self.view.texel_offset(layout, position), 4)
    }

    /// The words of the texel of size `bytes` at `offset`, and of whatever follows it in memory.
    pub fn pair_at(&self, offset: Expr<'c>, bytes: u32) -> [RawTexel<'c>; 2] {
        let zero = self.view.code.literal(0);
        if bytes < 4 {
            let both = self.read(offset, 2 * bytes as u8);
            return [both & ((1u32 << (8 * bytes)) - 1), both >> (8 * bytes)].map(|word| [word, zero, zero, zero]);
        }
        [offset, offset + bytes].map(|offset| self.read_words(offset))
    }

    pub fn store(&self, address: TexelAddress<'c>, texel: Texel<'c>) {
        let (code, handle, words) = (self.view.code, self.view.texels(), self.codec.encode(texel));
        address.exists.when([], || {
            for PartialAccess { exists, start, bytes } in self.pieces() {
                exists.when([], || {
                    let value = (start >> 2).pick(&words) >> ((start & 3) * 8);
                    code.write(Access { bytes, ..self.access }, handle, address.offset + start, value);
                    []
                });
            }
            []
        });
    }

    fn read(&self, offset: Expr<'c>, bytes: u8) -> Expr<'c> {
        self.view.code.read(Access { bytes, ..self.access }, self.view.texels(), offset)
    }

    fn read_words(&self, offset: Expr<'c>) -> RawTexel<'c> {
        let zero = self.view.code.literal(0);
        self.pieces().into_iter().fold([zero; 4], |words, PartialAccess { exists, start, bytes }| {
            let [piece] = exists.when([zero], || [self.read(offset + start, bytes) << ((start & 3) * 8)]);
            from_fn(|at| words[at] | (start >> 2).eq(at as u32).select(piece, 0))
        })
    }

    /// The accesses that cover a texel and nothing else: whole words, then two bytes, then one.
    fn pieces(&self) -> [PartialAccess<'c>; 6] {
        let size = self.codec.bytes;
        let word = |start: u32| PartialAccess { exists: size.gt(start + 3), start: size.code.literal(start), bytes: 4 };
        let rest = |bytes: u8| PartialAccess {
            exists: (size & u32::from(bytes)).ne(0),
            start: size & !(2 * u32::from(bytes) - 1),
            bytes,
        };
        [word(0), word(4), word(8), word(12), rest(2), rest(1)]
    }
}

/// One memory access of a texel, which is made only if `exists` holds.
struct PartialAccess<'c> {
    exists: Expr<'c>,
    start: Expr<'c>,
    bytes: u8,
}
