//! Generates sampler Y′CbCr conversions. Luma and chroma are each sampled as an ordinary image, and then converted.
//!
//! Vulkan requires constant indices for these samplers, so only variants convert, and the general path does not.

use super::codec::Texel;
use super::filter::Filtering;
use super::footprint::{FilterKind, Footprint};
use super::sample::SampleOperands;
use crate::image::state::{BitField, Word};
use crate::image::ycbcr::LUMA;
use crate::image::{ColorModel, Format, YcbcrLayout};
use crate::ir::{Dimension, Expr, Type};
use std::array::from_fn;

/// The luma coefficients of red and of blue, for each model from [`ColorModel::Bt709`] on.
const KR_KB: [[f64; 2]; 3] = [[0.2126, 0.0722], [0.299, 0.114], [0.2627, 0.0593]];

impl<'c> Filtering<'c> {
    /// [`Self::sample`], through the view's conversion if it has one.
    pub fn sample_and_convert(&self, operands: SampleOperands<'_, 'c>) -> Texel<'c> {
        let view = &self.texels.view;
        let format = view.field(BitField::FORMAT).constant().and_then(|id| Format::from_id(id as u8));
        let applies = self.ty == Type::F32
            && operands.dimension == Dimension::Two
            && self.reference.is_none()
            && !self.texels.is_residency;
        let Some(layout) = format.and_then(|format| format.info().ycbcr).filter(|_| applies) else {
            return self.sample(operands);
        };
        // There is one level, and one filter for both minification and magnification.
        let operands = SampleOperands { lod: None, gradients: &[], bias: None, min_lod: None, offset: &[], ..operands };
        let mut texel = Self { texels: self.texels.of_luma(), ..*self }.sample(operands);
        for group in layout.chroma.iter().flatten() {
            let plane = Self { texels: self.texels.of_chroma(group, layout.subsampling), ..*self };
            let chroma = self.reconstruct(&plane, &layout, operands);
            texel = from_fn(|at| if group.channels[at].bits == 0 { texel[at] } else { chroma[at] });
        }
        let texel = self.texels.codec.swizzle(view, texel);
        let model = view.field(BitField::COLOR_MODEL);
        model.ne(ColorModel::RgbIdentity as u32).when(texel, || {
            let bits = layout.luma.channels[LUMA].bits;
            let expanded = expand_range(texel, bits, view.flag(BitField::IS_NARROW));
            (ColorModel::Bt709 as u32..)
                .zip(KR_KB)
                .fold(expanded, |others, (number, shares)| model.eq(number).when(others, || to_rgb(expanded, shares)))
        })
    }

    /// The chroma that `plane` has where luma is sampled.
    fn reconstruct(&self, plane: &Self, layout: &YcbcrLayout, operands: SampleOperands<'_, 'c>) -> Texel<'c> {
        let (view, is_linear) = (&self.texels.view, self.sampler.flag(BitField::MAG_FILTER));
        let luma_texel = [Word::Width, Word::Height].map(|side| view.word(side).to_float().recip());
        let sample_at = |position: [Expr<'c>; 2]| {
            let mut coordinates = operands.coordinates.to_vec();
            for axis in 0..2 {
                // A nearest filter may ignore the chroma location, so each texel takes the chroma of its block.
                let is_cosited =
                    !view.flag(BitField::chroma_at_midpoint(axis)) & is_linear & (layout.subsampling[axis] > 1);
                coordinates[axis] = is_cosited.select(luma_texel[axis].mul_add(0.5, position[axis]), position[axis]);
            }
            plane.sample(SampleOperands { coordinates: &coordinates, ..operands })
        };
        // Explicit reconstruction is the implicit kind at the centre of each luma texel that the filter reads.
        let explicit = || {
            let (level, point) = (view.base_level_layout(), self.point(operands));
            let footprint = Footprint::new(&self.sampler, &level, point, &[], FilterKind::Linear);
            let (weights, taps) = (footprint.weights(), view.code.literal(footprint.taps()));
            self.reduce(taps, taps, |index| {
                let position = footprint.tap(index).position;
                (sample_at(from_fn(|axis| (position[axis].to_float() + 0.5) * luma_texel[axis])), index.pick(&weights))
            })
        };
        let explicit_reconstruction = view.flag(BitField::IS_EXPLICIT) & is_linear & (layout.subsampling[0] > 1);
        explicit_reconstruction.branch(explicit, || sample_at(from_fn(|axis| operands.coordinates[axis])))
    }
}

/// Range expansion, from codes of `bits` bits to luma in 0..1 and chroma in ±0.5.
fn expand_range<'c>([cr, luma, cb, alpha]: Texel<'c>, bits: u8, is_narrow_range: Expr<'c>) -> Texel<'c> {
    // The largest code, scaled down so that the constants for 8 bits apply.
    let max_code = f64::from((1u32 << bits) - 1) / f64::from(1u32 << (bits - 8));
    let expand = |value: Expr<'c>, zero: f64, span: f64| value.mul_add(max_code / span, -zero / span);
    let chroma = |value| is_narrow_range.select(expand(value, 128.0, 224.0), expand(value, 128.0, max_code));
    [chroma(cr), is_narrow_range.select(expand(luma, 16.0, 219.0), luma), chroma(cb), alpha]
}

fn to_rgb<'c>([cr, luma, cb, alpha]: Texel<'c>, [red, blue]: [f64; 2]) -> Texel<'c> {
    let (green, [red_span, blue_span]) = (1.0 - red - blue, [red, blue].map(|share| 2.0 - 2.0 * share));
    let without_red = cr.mul_add(-red * red_span / green, luma);
    [cr.mul_add(red_span, luma), cb.mul_add(-blue * blue_span / green, without_red), cb.mul_add(blue_span, luma), alpha]
}
