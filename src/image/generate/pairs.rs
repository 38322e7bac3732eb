//! Generates the reads of a linear filter in a variant. Each texel is read together with its right neighbour, which
//! halves the gathers. Only the lanes whose taps are not side by side, at an edge, read again.

use super::codec::RawTexel;
use super::descriptor::LevelLayout;
use super::footprint::{AxisTaps, Footprint};
use super::texels::TexelAccess;
use crate::image::pages::ROW_TEXELS;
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
    /// `None` if the state is not known, or these texels cannot be read in pairs.
    pub fn read(&self) -> Option<Square<'c>> {
        let bytes = self.texels.codec.bytes.constant().filter(|bytes| matches!(bytes, 1 | 2 | 4 | 8))?;
        self.texels.view.is_tiled().constant().filter(|&is_tiled| is_tiled == 0 && !self.texels.is_residency)?;
        let crosses_edges = self.footprint.crosses_edges.constant()? != 0;
        self.footprint.axes[0].repeats.constant()?;
        match (crosses_edges, self.texels.is_compressed().constant()? != 0) {
            (true, is_compressed) => Some(self.on_cube(bytes, is_compressed)),
            (false, false) => Some(self.in_rows(bytes)),
            (false, true) => {
                // A page's apron suits repeating, and clamping wherever the tap that it stands for has no weight.
                let suits = |axis: &AxisTaps<'c>| axis.repeats | !axis.has_outside & self.ignores_unweighted;
                let is_enough = self.footprint.axes.iter().take(2).all(|axis| suits(axis).constant() == Some(1));
                is_enough.then(|| self.in_page(self.position(0), bytes))
            }
        }
    }

    /// The square of a compressed image's texels that starts at `position`.
    fn in_page(&self, position: [Expr<'c>; 3], bytes: u32) -> Square<'c> {
        let (top, cache) = (self.texels.find_in_cache(self.layout, position), self.texels.in_cache());
        let [[a, b], [c, d]] = [top, top + ROW_TEXELS * bytes].map(|offset| cache.pair_at(offset, bytes));
        [a, b, c, d]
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

    fn on_cube(&self, bytes: u32, is_compressed: bool) -> Square<'c> {
        let (texels, layout, point) = (self.texels, self.layout, self.footprint.point);
        let (code, [across, down]) = (texels.view.code, [0, 1].map(|axis| self.footprint.axes[axis]));
        let layer = point.face + point.layer;
        let top = texels.view.texel_offset(layout, [across.unwrapped, down.unwrapped, layer]);
        let rows = [top, top + layout.row_pitch];
        let square = if is_compressed {
            self.in_page([across.texels[0], down.texels[0], layer], bytes)
        } else {
            let [[a, b], [c, d]] = rows.map(|offset| texels.pair_at(offset, bytes));
            [a, b, c, d]
        };
        // A square that starts before the face has no page, and a pair that starts before the image is not read.
        let is_misread = |tap: u32| match is_compressed {
            true => (across.unwrapped | down.unwrapped).lt(0),
            false => rows[tap as usize / 2].lt(0) & (tap & 1 == 1),
        };
        let words: [_; 8] = (across.is_at_edge() | down.is_at_edge()).when(pack(&square), || {
            pack(&[0, 1, 2, 3].map(|tap: u32| {
                let is_outside = across.is_outside(code.literal(tap & 1)) | down.is_outside(code.literal(tap >> 1));
                (is_outside | is_misread(tap))
                    .when(square[tap as usize], || texels.words_at(layout, self.position(tap)))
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
