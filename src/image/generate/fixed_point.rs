//! Generates linear filters of 8-bit UNORM and sRGB channels, in integers.
//!
//! A word holds one channel of two taps, one above the other, in its 16-bit halves. Another holds their weights, so a
//! dot product weighs and adds both. The weights of a sample are made by splitting [`TOTAL_WEIGHT`] between the mip
//! levels, and then along each axis. They therefore add up exactly, a flat colour stays the same, and the sums of both
//! levels are converted to floats once.

use super::codec::Texel;
use super::descriptor::LevelLayout;
use super::filter::Filtering;
use super::footprint::{FilterKind, Footprint, SamplePoint, WEIGHT_ONE, address_mode};
use super::pairs::PairReader;
use crate::image::state::BitField;
use crate::image::{AddressMode, Numeric, Reduction};
use crate::ir::{Dimension, Expr};
use std::array::from_fn;

/// The largest power of two that a signed half holds.
const TOTAL_WEIGHT: u32 = 1 << 14;
const BOTH_HALVES: u32 = 0x0001_0001;
const LOW_HALF: u32 = 0xffff;
/// The byte of a texel that no sRGB format encodes.
const ALPHA_BYTE: usize = 3;
/// What [`srgb_to_linear`] makes of 255.
const LINEAR_WHITE: u32 = 32112;

impl<'c> Filtering<'c> {
    /// Whether a linear filter is done by [`Self::in_fixed_point`].
    pub(super) fn allows_fixed_point(&self, dimension: Dimension) -> Expr<'c> {
        let has_border = |axis| address_mode(&self.sampler, dimension, axis).eq(AddressMode::ClampToBorder as u32);
        let is_plain = self.texels.codec.has_unorm_bytes()
            & self.sampler.field(BitField::REDUCTION).eq(Reduction::Average as u32)
            & (self.ty.is_float() && self.reference.is_none());
        (0..dimension.axes()).fold(is_plain, |all, axis| all & !has_border(axis))
    }

    /// Filters mip level `first`, and the next if that has a `next_weight`, which is out of [`WEIGHT_ONE`].
    pub(super) fn in_fixed_point(
        &self,
        point: SamplePoint<'c>,
        offset: &[Expr<'c>],
        first: Expr<'c>,
        next_weight: Expr<'c>,
    ) -> Texel<'c> {
        let (code, codec) = (first.code, &self.texels.codec);
        let next_share = next_weight * (TOTAL_WEIGHT / WEIGHT_ONE);
        let sums = self.repeat(next_weight.gt(0).select(2, 1), 2, [code.literal(0); 4], |level, sums| {
            let layout = self.texels.view.level_layout(first + level, point.dimension.axes());
            let footprint = Footprint::new(&self.sampler, &layout, point, offset, FilterKind::Linear);
            let share = level.pick(&[-next_share + TOTAL_WEIGHT, next_share]);
            let Some(depth) = footprint.axes.get(2) else {
                return self.add_square(&layout, &footprint, code.literal(0), share, sums);
            };
            self.repeat(code.literal(2), 2, sums, |slice, sums| {
                self.add_square(&layout, &footprint, slice * 4, slice.pick(&split(share, depth.weight)), sums)
            })
        });
        codec.arrange_bytes(from_fn(|byte| {
            let unit = |white: u32| 1.0 / (white * TOTAL_WEIGHT) as f32;
            sums[byte].to_float() * self.is_encoded(byte).select(unit(LINEAR_WHITE), unit(u8::MAX.into()))
        }))
    }

    /// Whether a byte of the texels is an sRGB colour.
    fn is_encoded(&self, byte: usize) -> Expr<'c> {
        self.texels.codec.is(&[Numeric::Srgb]) & (byte != ALPHA_BYTE)
    }

    /// Adds to `sums` each byte of the four taps from `first` on, with weights that add up to `share`.
    fn add_square(
        &self,
        layout: &LevelLayout<'c>,
        footprint: &Footprint<'c>,
        first: Expr<'c>,
        share: Expr<'c>,
        sums: Texel<'c>,
    ) -> Texel<'c> {
        let (code, texels) = (first.code, &self.texels);
        let in_pairs = |first| PairReader { texels, layout, footprint, first, ignores_unweighted: true }.read();
        let words =
            first.constant().and_then(in_pairs).map(|square| square.map(|texel| texel[0])).unwrap_or_else(|| {
                self.repeat(code.literal(4), 4, [code.literal(0); 4], |tap, words| {
                    let word = texels.word_at(layout, footprint.tap(first + tap).position);
                    from_fn(|at| tap.eq(at as u32).select(word, words[at]))
                })
            });
        column_weights(footprint, share).into_iter().enumerate().fold(sums, |sums, (column, weights)| {
            let (top, bottom) = (words[column], words[column + 2]);
            let halves = [top & LOW_HALF | bottom << 16, top >> 16 | bottom & !LOW_HALF];
            from_fn(|byte| {
                let (word, is_low) = (halves[byte / 2], byte % 2 == 0);
                let plain = || [if is_low { word & (0xff * BOTH_HALVES) } else { word.high_bytes() }];
                let raised =
                    || if is_low { word.multiply_halves(0x100 * BOTH_HALVES) } else { word & (0xff00 * BOTH_HALVES) };
                let [values] = self.is_encoded(byte).branch(|| [srgb_to_linear(raised())], plain);
                sums[byte] + values.sdot2(weights)
            })
        })
    }
}

/// Splits a share of the weight between two texels, of which the second has `weight` out of [`WEIGHT_ONE`].
fn split<'c>(share: Expr<'c>, weight: Expr<'c>) -> [Expr<'c>; 2] {
    let second = share.umulhi_halves(weight * ((1 << 16) / WEIGHT_ONE));
    [share - second, second]
}

/// The weights of a square's left and right columns, each with the top tap's in the low half.
fn column_weights<'c>(footprint: &Footprint<'c>, share: Expr<'c>) -> [Expr<'c>; 2] {
    let rows = footprint.axes.get(1).map_or(share, |down| {
        let [top, bottom] = split(share, down.weight);
        top | bottom << 16
    });
    let columns = split(rows, footprint.axes[0].weight * BOTH_HALVES);
    footprint.has_corner().when(columns, || {
        let (first_side, [across, down]) = (share.like(0), [0, 1].map(|axis| footprint.axes[axis]));
        let is_left = across.is_outside(first_side);
        let corner = is_left.select(columns[0], columns[1]) & down.is_outside(first_side).select(LOW_HALF, !LOW_HALF);
        // Every tap gains a third, and the corner gives up four. It keeps the remainder, for one of the three texels.
        let third = corner.umulhi_halves(LOW_HALF / 3 * BOTH_HALVES);
        let gained = third | third << 16 | third >> 16;
        [columns[0] + gained - is_left.select(third << 2, 0), columns[1] + gained - is_left.select(0, third << 2)]
    })
}

/// The sRGB EOTF of the high byte of each half, from zero to [`LINEAR_WHITE`]. It multiplies by the greater of the
/// toe's slope and a cubic, which was fitted in this arithmetic. The error is under 0.4 of an 8-bit step, both in the
/// encoded and in the linear scale.
fn srgb_to_linear(encoded: Expr) -> Expr {
    let [toe, constant, linear, square, cube] = [2593, 1521, 15432, 21261, 5817].map(|term: u32| term * BOTH_HALVES);
    let slope = encoded.like(square) - encoded.umulhi_halves(cube);
    let slope = [linear, constant].into_iter().fold(slope, |sum, term| encoded.umulhi_halves(sum) + term);
    encoded.umulhi_halves(slope.smax_halves(toe))
}
