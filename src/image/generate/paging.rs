//! Generates the search for a compressed image's texel in the [page cache](crate::image::pages).

use super::descriptor::LevelLayout;
use super::texels::TexelAccess;
use crate::image::pages::{MAX_SQUARE_TEXEL_BYTES, PageRequest, PageTag, ROW_TEXELS, TAGS, WIDTH};
use crate::image::state::BitField;
use crate::ir::{Access, Expr, Mode, Service, Type};
use std::array::from_fn;

/// 2³² over the golden ratio, for Fibonacci hashing.
const GOLDEN: u32 = 0x9e37_79b9;

impl<'c> TexelAccess<'c> {
    /// The byte offset in the page cache of a texel that is known to be in range. On a miss the runtime decodes it. The
    /// offset is valid until the next search, which may evict the page.
    pub fn find_in_cache(&self, layout: &LevelLayout<'c>, [x, y, z]: [Expr<'c>; 3]) -> Expr<'c> {
        let (view, code) = (&self.view, self.view.code);
        let height_bits = self.codec.bytes.le(MAX_SQUARE_TEXEL_BYTES).select(WIDTH.ilog2(), WIDTH.ilog2() - 1);
        let [address, allocation] = view.address();
        let layer = address + view.texel_offset(layout, [code.literal(0), code.literal(0), z]);
        // A `PageKey`. Its last word holds the page's column, its row and the format.
        let key = [layer, allocation, (x / WIDTH) | ((y >> height_bits) << 12) | (view.field(BitField::FORMAT) << 24)];
        // The index of the one tag that can hold this key: the table is direct-mapped.
        let tag = (((layer ^ (allocation * GOLDEN)) * GOLDEN + key[2]) * GOLDEN) >> (u32::BITS - TAGS.ilog2());
        let start = tag * size_of::<PageTag>() as u32;
        let access = Access { is_bounded: true, ..Access::new(Mode::PageCache, Type::I32) };
        let [found @ .., offset]: [Expr; 4] = from_fn(|word| code.read(access, 0, start + 4 * word as u32));
        let is_found = (0..key.len()).fold(code.literal(true), |all, word| all & found[word].eq(key[word]));
        let [page] = (!is_found).when([offset], || {
            let ([width, height, _], [a, b, c]) = (layout.extent, key);
            // In the order of `PageRequest`.
            let words: [Expr; size_of::<PageRequest>() / 4] =
                [a, b, c, tag, view.texels(), layout.row_pitch, width | height << 16, x | y << 16];
            self.scratch.request(Service::DecodePage, &words);
            [self.scratch.result(code, Type::I32, 0)]
        });
        let row = y & ((code.literal(1) << height_bits) - 1);
        page + (row * ROW_TEXELS + (x & (WIDTH - 1))) * self.codec.bytes
    }
}
