//! Generates sampling and gathering: level of detail, anisotropy, layer and face selection, and mipmap filtering.

use super::codec::Texel;
use super::cube::Face;
use super::filter::Filtering;
use super::footprint::{FilterKind, Footprint, SamplePoint, WEIGHT_ONE};
use crate::image::state::{ANISOTROPY_STEP, BitField, Word};
use crate::image::{LevelTable, Reduction, Sampler};
use crate::ir::{Dimension, Expr, Type};

use crate::math::ROUNDER;
use std::array::from_fn;

pub const CUBE_FACES: u32 = 6;

/// The operands of a sample or a gather. Absent ones are `None` or empty; see [`crate::ir::ImageOperand`].
#[derive(Clone, Copy)]
pub struct SampleOperands<'a, 'c> {
    pub dimension: Dimension,
    pub coordinates: &'a [Expr<'c>],
    pub lod: Option<Expr<'c>>,
    pub gradients: &'a [Expr<'c>],
    pub bias: Option<Expr<'c>>,
    pub min_lod: Option<Expr<'c>>,
    pub offset: &'a [Expr<'c>],
}

type Vector<'c> = [Expr<'c>; 3];

/// A pixel's footprint in the texture, as a line of equally spaced isotropic probes. Without anisotropic filtering
/// there is a single probe.
struct Probes<'c> {
    /// The level of detail of each probe, before bias and clamping.
    lod: Expr<'c>,
    count: Expr<'c>,
    /// The footprint's major axis, along which the probes lie. It is zero if there is only one.
    major_axis: Vector<'c>,
}

/// The first three of `components`, padded with the last.
fn vector<'c>(components: &[Expr<'c>]) -> Vector<'c> {
    from_fn(|at| components[at.min(components.len() - 1)])
}

/// An approximate `log2` of a non-negative number, accurate enough for a level of detail. It is exact at powers of two,
/// and always finite.
fn approximate_log2(number: Expr<'_>) -> Expr<'_> {
    let bits = number.bitcast(Type::I32);
    let (exponent, one) = (((bits >> 23) - 127).to_float(), 1f32.to_bits());
    let fraction = (bits & 0x7f_ffff | one).bitcast(Type::F32) - 1.0;
    fraction.polynomial(&[1.422_863_8, -0.582_085_5, 0.159_221_7]).mul_add(fraction, exponent)
}

impl<'c> Filtering<'c> {
    pub fn sample(&self, operands: SampleOperands<'_, 'c>) -> Texel<'c> {
        let (point, Probes { lod, count, major_axis }) = (self.point(operands), self.probes(operands));
        let lod = lod + self.bias(operands);
        let share = count.to_float().recip();
        let is_anisotropic = self.is_anisotropic(operands);
        let texel = self.reduce(count, is_anisotropic.select(Sampler::MAX_ANISOTROPY as u32, 1), |probe| {
            let along = (probe.to_float() + 0.5).mul_add(share, -0.5);
            let moved = |axis: usize| major_axis[axis].mul_add(along, point.position[axis]);
            let position = from_fn(|axis| is_anisotropic.select(moved(axis), point.position[axis]));
            (self.filter_mipmaps(SamplePoint { position, ..point }, operands, lod), share)
        });
        self.finish(texel)
    }

    /// One `component` of four texels; see [`Self::gather`].
    pub fn gather_component(
        &self,
        operands: SampleOperands<'_, 'c>,
        offsets: &[Expr<'c>],
        component: Expr<'c>,
    ) -> Texel<'c> {
        let (code, is_hidden) = (component.code, self.texels.view.hides_level(component.like(0)));
        self.gather(self.point(operands), operands.offset, offsets, |texel| {
            component.pick(&self.finish(texel.map(|channel| is_hidden.select(code.number(self.ty, 0), channel))))
        })
    }

    /// `OpImageQueryLod`: the mip level that a sample would read, fractional if levels are blended, and the unclamped
    /// level of detail.
    pub fn query_lod(&self, operands: SampleOperands<'_, 'c>) -> [Expr<'c>; 2] {
        let levels = self.texels.view.word(Word::Levels);
        // A null descriptor has no levels, and every query of it gives zero.
        let lod = levels.eq(0).select(0.0, self.probes(operands).lod + self.bias(operands));
        let level = self.level_of(lod, operands);
        [self.sampler.flag(BitField::MIP_FILTER).select(level, (level - 0.5).ceil().abs()), lod]
    }

    fn bias(&self, operands: SampleOperands<'_, 'c>) -> Expr<'c> {
        let bias = operands.bias.into_iter().fold(self.sampler.float(Word::LodBias), |sum, bias| sum + bias);
        bias.clamp(-Sampler::MAX_LOD_BIAS, Sampler::MAX_LOD_BIAS)
    }

    /// The minimum and the maximum level of detail.
    fn lod_limits(&self, operands: SampleOperands<'_, 'c>) -> [Expr<'c>; 2] {
        let [min, max] = [Word::MinLod, Word::MaxLod].map(|word| self.sampler.float(word));
        [operands.min_lod.map_or(min, |given| given.max(min)), max]
    }

    /// The view's mip level for a level of detail. The limits are clamped first, which leaves one clamp per lane.
    fn level_of(&self, lod: Expr<'c>, operands: SampleOperands<'_, 'c>) -> Expr<'c> {
        let view = &self.texels.view;
        let first = view.flag(BitField::HAS_MIN_LOD).select(view.float(Word::ViewMinLod), 0.0);
        let last = (view.word(Word::Levels) - 1).to_float();
        let [min, max] = self.lod_limits(operands).map(|limit| limit.min(last).max(first));
        lod.clamp(min, max)
    }

    /// Fills in missing channels, and applies the view's component mapping.
    fn finish(&self, texel: Texel<'c>) -> Texel<'c> {
        self.texels.codec.swizzle(&self.texels.view, self.texels.codec.complete(texel))
    }

    /// Selects the array layer and the cube face, and projects a direction onto its face.
    pub(super) fn point(
        &self,
        SampleOperands { dimension, coordinates, .. }: SampleOperands<'_, 'c>,
    ) -> SamplePoint<'c> {
        let zero = self.sampler.code.literal(0);
        let stride = if dimension == Dimension::Cube { CUBE_FACES } else { 1 };
        let last = (self.texels.view.word(Word::Depth) / stride - 1).to_float();
        let layer =
            coordinates.get(dimension.coordinates()).map_or(zero, |layer| layer.round_even().clamp(0.0, last).to_int());
        let point = SamplePoint { dimension, position: vector(coordinates), layer: layer * stride, face: zero };
        if dimension != Dimension::Cube {
            return point;
        }
        let face = Face::of(point.position);
        let oriented = face.orient(point.position);
        let position = oriented.map(|component| component.mul_add(0.5 / oriented[2], 0.5));
        SamplePoint { position, face: face.layer(), ..point }
    }

    /// The derivatives of a [`SamplePoint::position`] in x and in y.
    fn gradients(operands: SampleOperands<'_, 'c>) -> [Vector<'c>; 2] {
        let (in_x, in_y) = operands.gradients.split_at(operands.dimension.coordinates());
        let gradients = [vector(in_x), vector(in_y)];
        if operands.dimension != Dimension::Cube {
            return gradients;
        }
        let face = Face::of(vector(operands.coordinates));
        let at = face.orient(vector(operands.coordinates));
        let scale = (at[2] * at[2]).recip() * 0.5;
        gradients.map(|gradient| {
            let change = face.orient(gradient);
            from_fn(|axis| (at[2] * change[axis] - at[axis] * change[2]) * scale)
        })
    }

    /// The specification's scale factor and anisotropy operations.
    fn probes(&self, operands: SampleOperands<'_, 'c>) -> Probes<'c> {
        let (code, sampler) = (self.sampler.code, &self.sampler);
        let (zero, one) = (code.literal(0.0), code.literal(1));
        if operands.gradients.is_empty() {
            return Probes { lod: operands.lod.unwrap_or(zero), count: one, major_axis: [zero; 3] };
        }
        let (gradients, extent) = (Self::gradients(operands), self.texels.view.base_level_layout().extent);
        // Lengths stay squared until the logarithm.
        let [in_x, in_y] = gradients.map(|gradient| {
            let texels = (0..operands.dimension.axes()).map(|axis| gradient[axis] * extent[axis].to_float());
            texels
                .fold(None, |sum, along| Some(sum.map_or(along * along, |sum| along.mul_add(along, sum))))
                .unwrap_or(zero)
        });
        let major = in_x.max(in_y);
        let [probe_length_squared, count] = self.is_anisotropic(operands).when([major, one], || {
            let max_anisotropy =
                sampler.word(Word::MaxAnisotropy).to_float().mul_add(ANISOTROPY_STEP, 1.0).min(Sampler::MAX_ANISOTROPY);
            // Probes that are narrower than a texel would add nothing.
            let ratio = (major / in_x.min(in_y).max(1.0)).clamp(1.0, max_anisotropy * max_anisotropy);
            // A linear filter reaches a texel to either side, so probes that are up to 1.5 apart leave no gap.
            [major / ratio, (ratio.sqrt() + 0.5).to_int()]
        });
        let lod = approximate_log2(probe_length_squared) * 0.5;
        let longer = |axis: usize| in_x.lt(in_y).select(gradients[1][axis], gradients[0][axis]);
        Probes { lod, count, major_axis: from_fn(|axis| count.eq(1).select(0.0, longer(axis))) }
    }

    fn is_anisotropic(&self, operands: SampleOperands<'_, 'c>) -> Expr<'c> {
        let applies = self.ty.is_float() && operands.dimension != Dimension::One && !operands.gradients.is_empty();
        self.sampler.flag(BitField::IS_ANISOTROPIC) & applies
    }

    /// Whether a linear filter would give all its weight to one texel, as it does all over the screen when a pass reads
    /// an earlier one's picture. Only images like those, in 2D and with one level, are worth the test.
    fn is_on_texel(&self, point: SamplePoint<'c>, operands: SampleOperands<'_, 'c>, is_linear: Expr<'c>) -> Expr<'c> {
        let (view, applies) = (&self.texels.view, point.dimension == Dimension::Two && self.reference.is_none());
        let is_picture = !view.flag(BitField::IS_MIPMAPPED) & !self.is_anisotropic(operands) & applies;
        (is_picture & is_linear & self.ty.is_float()).when([view.code.literal(false)], || {
            let layout = view.base_level_layout();
            [Footprint::new(&self.sampler, &layout, point, operands.offset, FilterKind::Linear).is_centred()]
        })[0]
    }

    /// Filters one mip level, or blends two, at the level of detail `lod`.
    fn filter_mipmaps(&self, point: SamplePoint<'c>, operands: SampleOperands<'_, 'c>, lod: Expr<'c>) -> Texel<'c> {
        let (sampler, view) = (&self.sampler, &self.texels.view);
        let [min, max] = self.lod_limits(operands);
        let is_linear =
            lod.clamp(min, max).gt(0.0).select(sampler.flag(BitField::MIN_FILTER), sampler.flag(BitField::MAG_FILTER));
        let is_linear = is_linear & !self.is_on_texel(point, operands, is_linear);
        let is_mipmapped = view.flag(BitField::IS_MIPMAPPED);
        let blends = is_mipmapped & sampler.flag(BitField::MIP_FILTER) & self.ty.is_float();
        let level = self.level_of(lod, operands);
        let steps = level.mul_add(WEIGHT_ONE as f32, ROUNDER).bitcast(Type::I32);
        let first = blends.select(steps >> Sampler::WEIGHT_BITS, (level - 0.5).ceil().to_int());
        let first = is_mipmapped.select(first & (LevelTable::MAX_LEVELS as u32 - 1), 0);
        let next_weight = blends.select(steps & (WEIGHT_ONE - 1), 0);
        let allows_fixed_point = self.allows_fixed_point(point.dimension);
        (is_linear & allows_fixed_point).branch(
            || self.in_fixed_point(point, operands.offset, first, next_weight),
            || self.in_floats(point, operands.offset, first, next_weight, is_linear & !allows_fixed_point),
        )
    }

    /// What [`Self::in_fixed_point`] does, for any format and filter.
    fn in_floats(
        &self,
        point: SamplePoint<'c>,
        offset: &[Expr<'c>],
        first: Expr<'c>,
        next_weight: Expr<'c>,
        is_linear: Expr<'c>,
    ) -> Texel<'c> {
        let fraction = next_weight.to_float() * (1.0 / WEIGHT_ONE as f32);
        let reduction = self.sampler.field(BitField::REDUCTION);
        let [is_average, is_min] = [Reduction::Average, Reduction::Min].map(|kind| reduction.eq(kind as u32));
        self.repeat(next_weight.gt(0).select(2, 1), 2, [first.code.number(self.ty, 0); 4], |index, finer| {
            let layout = self.texels.view.level_layout(first + index, point.dimension.axes());
            let texel = self.level(&layout, point, offset, is_linear);
            if !self.ty.is_float() {
                return texel;
            }
            from_fn(|at| {
                let (new, old) = (texel[at], finer[at]);
                let average = new.mul_add(fraction, old * (1.0 - fraction));
                index.eq(0).select(new, is_average.select(average, is_min.select(new.min(old), new.max(old))))
            })
        })
    }
}
