//! Generates the addressing, loads and stores of single texels.

use super::codec::{Codec, RawTexel, Texel};
use super::descriptor::{DescriptorWords, LevelLayout};
use super::request_words::RequestWords;
use crate::image::state::{BitField, Word};
use crate::image::{ComponentGroup, Format, Swizzle};
use crate::ir::{Access, Expr, Mode, Type};
use std::array::from_fn;

/// Access to the texels of a view.
#[derive(Clone, Copy)]
pub struct TexelAccess<'c> {
    pub view: DescriptorWords<'c>,
    pub codec: Codec<'c>,
    pub scratch: RequestWords,
    /// The memory that is read and written, and its handle.
    access: Access,
    handle: Expr<'c>,
    /// Whether it is what [`Self::of_residency`] gives.
    pub is_residency: bool,
}

/// A texel's byte offset, and whether its coordinates are in range. Keeping the two apart leaves the offset affine
/// where the coordinates are, so that neighbouring lanes load as a vector.
#[derive(Clone, Copy)]
pub struct TexelAddress<'c> {
    pub offset: Expr<'c>,
    pub exists: Expr<'c>,
    /// What a compressed image needs instead of the offset.
    layout: LevelLayout<'c>,
    position: [Expr<'c>; 3],
}

impl<'c> TexelAccess<'c> {
    pub fn new(view: DescriptorWords<'c>, mode: Mode, volatile: bool, scratch: RequestWords) -> Self {
        let volatile = volatile && !mode.is_read_only();
        let access = Access { volatile, ..Access::new(mode, Type::I32) };
        Self { view, codec: Codec::new(&view), scratch, access, handle: view.texels(), is_residency: false }
    }

    /// Whether the texels are read through the page cache. Storage images never are.
    pub fn is_compressed(&self) -> Expr<'c> {
        self.view.flag(BitField::IS_COMPRESSED) & (self.access.mode == Mode::Texture)
    }

    /// Access to the page cache, at the offsets that [`Self::find_in_cache`] gives.
    pub fn in_cache(&self) -> Self {
        Self { access: Access::new(Mode::PageCache, Type::I32), handle: self.handle.like(0), ..*self }
    }

    /// The same view, once it is known to have `format`.
    pub fn with_format(&self, format: Format) -> Self {
        Self::new(self.view.with_format(format), self.access.mode, self.access.volatile, self.scratch)
    }

    /// The luma of a Y′CbCr view, as an image of its own.
    pub fn of_luma(&self) -> Self {
        Self { view: self.view.unswizzled(), ..*self }
    }

    /// An image of the same shape, whose red is one where the view's texel has no memory, and else zero.
    pub fn of_residency(&self) -> Self {
        let view = (0..4).fold(self.view, |view, at| view.with_field(BitField::swizzle(at), Swizzle::R as u32));
        Self { view, codec: Codec::of(view.code, Format::R32_SFLOAT), is_residency: true, ..*self }
    }

    /// Some chroma of a Y′CbCr view, as an image of its own. Its reads are bounded by its allocation.
    pub fn of_chroma(&self, group: &ComponentGroup, subsampling: [u32; 2]) -> Self {
        let (view, allocation) = self.view.chroma_plane(group, subsampling);
        Self { handle: allocation, ..Self::new(view, Mode::Global, false, self.scratch) }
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
        TexelAddress { offset, exists, layout, position }
    }

    /// Loads and decodes a texel, with missing channels filled in. A texel out of range reads as zero bits.
    pub fn load(&self, address: TexelAddress<'c>, ty: Type) -> Texel<'c> {
        let TexelAddress { offset, exists, layout, position } = address;
        let words = (self.is_compressed() | self.is_residency).branch(
            || exists.when([offset.like(0); 4], || self.indirect_words(&layout, position)),
            || self.read_words(offset).map(|word| exists.select(word, 0)),
        );
        let texel = self.codec.decode(words, ty);
        if self.is_residency { [texel[0]; 4] } else { self.codec.complete(texel) }
    }

    /// The words of a texel that is known to exist.
    pub fn words_at(&self, layout: &LevelLayout<'c>, position: [Expr<'c>; 3]) -> RawTexel<'c> {
        let plain = || self.read_words(self.view.texel_offset(layout, position));
        (self.is_compressed() | self.is_residency).branch(|| self.indirect_words(layout, position), plain)
    }

    /// The first word of a texel that is known to exist.
    pub fn word_at(&self, layout: &LevelLayout<'c>, position: [Expr<'c>; 3]) -> Expr<'c> {
        let plain = || [self.read(self.view.texel_offset(layout, position), 4)];
        self.is_compressed().branch(|| [self.indirect_words(layout, position)[0]], plain)[0]
    }

    /// The words of a texel that is not read from the view's memory: one of residency, or one of a compressed image.
    /// That has at most two, and the bits past its end may be any.
    fn indirect_words(&self, layout: &LevelLayout<'c>, position: [Expr<'c>; 3]) -> RawTexel<'c> {
        if self.is_residency {
            return [self.view.is_unbound(layout, position).select(1f32.to_bits(), 0); 4];
        }
        let (offset, cache) = (self.find_in_cache(layout, position), self.in_cache());
        [cache.read(offset, 4), cache.read(offset + 4, 4), offset.like(0), offset.like(0)]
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
        self.view.code.read(Access { bytes, ..self.access }, self.handle, offset)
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
