//! Generates the reads of a linear filter in a variant. Each texel is read together with its right neighbour, which
//! halves the gathers. Only the lanes whose taps are not side by side, at an edge, read again.

use super::codec::RawTexel;
use super::descriptor::LevelLayout;
use super::footprint::Footprint;
use super::texels::TexelAccess;
use crate::ir::Expr;
use std::array::from_fn;

/// The four taps in one layer or slice, in the order of [`Footprint::tap`].
pub type Square<'c> = [RawTexel<'c>; 4];

/// The reads of one layer or slice of a footprint, whose format and sampler are known.
pub struct PairReader<'a, 'c> {
    pub texels: &'a TexelAccess<'c>,
    pub layout: &'a LevelLayout<'c>,
    pub footprint: &'a Footprint<'c>,
    /// The index of the square's first tap.
    pub first: u32,
    /// Whether a tap of zero weight may hold any bits, because none decode to an infinity or a NaN.
    pub ignores_unweighted: bool,
}

impl<'c> PairReader<'_, 'c> {
    /// `None` if the state is not known, or texels of this size cannot be read in pairs.
    pub fn read(&self) -> Option<Square<'c>> {
        let bytes = self.texels.codec.bytes.constant().filter(|bytes| matches!(bytes, 1 | 2 | 4 | 8))?;
        let crosses_edges = self.footprint.crosses_edges.constant()? != 0;
        self.footprint.axes[0].repeats.constant()?;
        Some(if crosses_edges { self.on_cube(bytes) } else { self.in_rows(bytes) })
    }

    /// The position of a tap of the square. In 1D both rows are the same.
    fn position(&self, tap: u32) -> [Expr<'c>; 3] {
        self.footprint.tap(self.texels.view.code.literal((self.first + tap) % self.footprint.taps())).position
    }

    fn in_rows(&self, bytes: u32) -> Square<'c> {
        let (texels, layout, across) = (self.texels, self.layout, self.footprint.axes[0]);
        let [top, bottom] = [0, 2].map(|tap| texels.view.texel_offset(layout, self.position(tap)));
        let bottom = self.footprint.axes.get(1).map_or(bottom, |down| {
            (!(down.repeats | down.has_outside) & self.ignores_unweighted).select(top + layout.row_pitch, bottom)
        });
        let [[top, next_top], [bottom, next_bottom]] = [top, bottom].map(|offset| texels.pair_at(offset, bytes));
        let (own, next): ([_; 4], [_; 4]) = (pack(&[top, bottom]), pack(&[next_top, next_bottom]));
        let [left, right] = across.texels;
        let clamped = || {
            let stays = left.eq(right) & (across.has_outside | !self.ignores_unweighted);
            from_fn(|at| stays.select(own[at], next[at]))
        };
        let wrapped = || {
            left.eq(across.extent - 1).when(next, || {
                pack(&[0, 2].map(|tap| {
                    let [x, y, z] = self.position(tap);
                    texels.words_at(layout, [x.like(0), y, z])
                }))
            })
        };
        let [right_top, right_bottom] = unpack(&across.repeats.branch(wrapped, clamped));
        [top, right_top, bottom, right_bottom]
    }

    fn on_cube(&self, bytes: u32) -> Square<'c> {
        let (texels, layout, point) = (self.texels, self.layout, self.footprint.point);
        let (code, [across, down]) = (texels.view.code, [0, 1].map(|axis| self.footprint.axes[axis]));
        let top = texels.view.texel_offset(layout, [across.unwrapped, down.unwrapped, point.face + point.layer]);
        let rows = [top, top + layout.row_pitch];
        let [[a, b], [c, d]] = rows.map(|offset| texels.pair_at(offset, bytes));
        let square = [a, b, c, d];
        let words: [_; 8] = (across.is_at_edge() | down.is_at_edge()).when(pack(&square), || {
            pack(&[0, 1, 2, 3].map(|tap: u32| {
                let is_outside = across.is_outside(code.literal(tap & 1)) | down.is_outside(code.literal(tap >> 1));
                // A pair that starts before the image's first texel has not been read.
                let is_missing = is_outside | rows[tap as usize / 2].lt(0) & (tap & 1 == 1);
                is_missing.when(square[tap as usize], || texels.words_at(layout, self.position(tap)))
            }))
        });
        unpack(&words)
    }
}

/// The first two words of each texel, as the results of a branch.
fn pack<'c, const WORDS: usize>(texels: &[RawTexel<'c>]) -> [Expr<'c>; WORDS] {
    from_fn(|at| texels[at / 2][at % 2])
}

/// The inverse of [`pack`].
fn unpack<'c, const TEXELS: usize>(words: &[Expr<'c>]) -> [RawTexel<'c>; TEXELS] {
    let zero = words[0].like(0);
    from_fn(|at| [words[2 * at], words[2 * at + 1], zero, zero])
}
