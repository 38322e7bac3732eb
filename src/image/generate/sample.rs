//! Sampling and gathering: from a shader's coordinates to levels of detail and points in them.

use super::codec::Texel;
use super::cube::Face;
use super::filter::Filtering;
use super::footprint::{Point, WHOLE};
use crate::image::state::{Field, Word};
use crate::image::{LevelTable, Reduction, Sampler};
use crate::ir::{Dimension, Expr, Type};

use crate::math::ROUNDER;
use std::array::from_fn;

pub const CUBE_FACES: u32 = 6;

/// The operands of a sample or a gather. Those that it lacks are empty; see [`crate::ir::ImageOperand`].
#[derive(Clone, Copy)]
pub struct Lookup<'a, 'c> {
    pub dimension: Dimension,
    pub coordinates: &'a [Expr<'c>],
    pub lod: Option<Expr<'c>>,
    pub gradients: &'a [Expr<'c>],
    pub bias: Option<Expr<'c>>,
    pub min_lod: Option<Expr<'c>>,
    pub offset: &'a [Expr<'c>],
}

type Vector<'c> = [Expr<'c>; 3];

/// The area that a sample stands for, as a row of equal parts.
struct Coverage<'c> {
    /// The level of detail of each part, before bias and clamping.
    lod: Expr<'c>,
    parts: Expr<'c>,
    /// From one end of the row to the other.
    length: Vector<'c>,
}

/// The first three of `components`, padded with the last.
fn vector<'c>(components: &[Expr<'c>]) -> Vector<'c> {
    from_fn(|at| components[at.min(components.len() - 1)])
}

/// The logarithm of a number that is not negative, to a small part of a step between levels. It is exact at powers of
/// two, and finite.
fn rough_log2(number: Expr<'_>) -> Expr<'_> {
    let bits = number.bitcast(Type::I32);
    let (exponent, one) = (((bits >> 23) - 127).to_float(), 1f32.to_bits());
    let fraction = (bits & 0x7f_ffff | one).bitcast(Type::F32) - 1.0;
    fraction.polynomial(&[1.422_863_8, -0.582_085_5, 0.159_221_7]).mul_add(fraction, exponent)
}

impl<'c> Filtering<'c> {
    pub fn sample(&self, lookup: Lookup<'_, 'c>) -> Texel<'c> {
        let (point, Coverage { lod, parts, length }) = (self.point(lookup), self.coverage(lookup));
        let lod = lod + self.bias(lookup);
        let share = parts.to_float().recip();
        let texel = self.reduce(parts, Sampler::MAX_ANISOTROPY as u32, |part| {
            let along = (part.to_float() + 0.5).mul_add(share, -0.5);
            let moved = |axis: usize| length[axis].mul_add(along, point.position[axis]);
            let position = from_fn(|axis| parts.eq(1).select(point.position[axis], moved(axis)));
            (self.between_levels(Point { position, ..point }, lookup, lod), share)
        });
        self.finish(texel)
    }

    /// One `component` of four texels; see [`Self::gather`].
    pub fn gather_component(&self, lookup: Lookup<'_, 'c>, offsets: &[Expr<'c>], component: Expr<'c>) -> Texel<'c> {
        self.gather(self.point(lookup), lookup.offset, offsets, |texel| component.pick(&self.finish(texel)))
    }

    /// The level that a sample would read, with the next one's share as a fraction, and its level of detail unclamped.
    pub fn query_lod(&self, lookup: Lookup<'_, 'c>) -> [Expr<'c>; 2] {
        let levels = self.texels.view.word(Word::Levels);
        // A null descriptor has no levels, and every query of it gives zero.
        let lod = levels.eq(0).select(0.0, self.coverage(lookup).lod + self.bias(lookup));
        let level = self.level_of(lod, lookup);
        [self.sampler.flag(Field::MIP_FILTER).select(level, (level - 0.5).ceil().abs()), lod]
    }

    fn bias(&self, lookup: Lookup<'_, 'c>) -> Expr<'c> {
        let bias = lookup.bias.into_iter().fold(self.sampler.float(Word::LodBias), |sum, bias| sum + bias);
        bias.clamp(-Sampler::MAX_LOD_BIAS, Sampler::MAX_LOD_BIAS)
    }

    /// The least and the greatest level of detail.
    fn lod_limits(&self, lookup: Lookup<'_, 'c>) -> [Expr<'c>; 2] {
        let [least, greatest] = [Word::MinLod, Word::MaxLod].map(|word| self.sampler.float(word));
        [lookup.min_lod.map_or(least, |given| given.max(least)), greatest]
    }

    /// The level of the view for a level of detail. Clamping the limits leaves one clamp to do in each lane.
    fn level_of(&self, lod: Expr<'c>, lookup: Lookup<'_, 'c>) -> Expr<'c> {
        let last = (self.texels.view.word(Word::Levels) - 1).to_float();
        let [least, greatest] = self.lod_limits(lookup).map(|limit| limit.min(last).max(0.0));
        lod.clamp(least, greatest)
    }

    fn finish(&self, texel: Texel<'c>) -> Texel<'c> {
        self.texels.codec.swizzle(&self.texels.view, self.texels.codec.complete(texel))
    }

    fn point(&self, Lookup { dimension, coordinates, .. }: Lookup<'_, 'c>) -> Point<'c> {
        let zero = self.sampler.code.literal(0);
        let stride = if dimension == Dimension::Cube { CUBE_FACES } else { 1 };
        let last = (self.texels.view.word(Word::Depth) / stride - 1).to_float();
        let layer =
            coordinates.get(dimension.coordinates()).map_or(zero, |layer| layer.round().clamp(0.0, last).to_int());
        let point = Point { dimension, position: vector(coordinates), layer: layer * stride, face: zero };
        if dimension != Dimension::Cube {
            return point;
        }
        let face = Face::of(point.position);
        let oriented = face.orient(point.position);
        let position = oriented.map(|component| (component / oriented[2]).mul_add(0.5, 0.5));
        Point { position, face: face.layer(), ..point }
    }

    /// The derivatives of a [`Point::position`] in x and in y.
    fn gradients(lookup: Lookup<'_, 'c>) -> [Vector<'c>; 2] {
        let (in_x, in_y) = lookup.gradients.split_at(lookup.dimension.coordinates());
        let gradients = [vector(in_x), vector(in_y)];
        if lookup.dimension != Dimension::Cube {
            return gradients;
        }
        let face = Face::of(vector(lookup.coordinates));
        let at = face.orient(vector(lookup.coordinates));
        let scale = (at[2] * at[2]).recip() * 0.5;
        gradients.map(|gradient| {
            let change = face.orient(gradient);
            from_fn(|axis| (at[2] * change[axis] - at[axis] * change[2]) * scale)
        })
    }

    fn coverage(&self, lookup: Lookup<'_, 'c>) -> Coverage<'c> {
        let (code, sampler) = (self.sampler.code, &self.sampler);
        let (zero, one) = (code.literal(0.0), code.literal(1));
        if lookup.gradients.is_empty() {
            return Coverage { lod: lookup.lod.unwrap_or(zero), parts: one, length: [zero; 3] };
        }
        let (gradients, extent) = (Self::gradients(lookup), self.texels.view.first_surface().extent);
        // Lengths stay squared until the logarithm.
        let [in_x, in_y] = gradients.map(|gradient| {
            let texels = (0..lookup.dimension.axes()).map(|axis| gradient[axis] * extent[axis].to_float());
            texels
                .fold(None, |sum, along| Some(sum.map_or(along * along, |sum| along.mul_add(along, sum))))
                .unwrap_or(zero)
        });
        let major = in_x.max(in_y);
        let is_anisotropic =
            sampler.flag(Field::IS_ANISOTROPIC) & (self.ty.is_float() && lookup.dimension != Dimension::One);
        let [part, parts] = is_anisotropic.when([major, one], || {
            let most = sampler.float(Word::MaxAnisotropy).min(Sampler::MAX_ANISOTROPY);
            // Parts that are narrower than a texel would add nothing.
            let ratio = (major / in_x.min(in_y).max(1.0)).clamp(1.0, most * most);
            [major / ratio, ratio.sqrt().ceil().to_int()]
        });
        let lod = rough_log2(part) * 0.5;
        Coverage { lod, parts, length: from_fn(|axis| in_x.lt(in_y).select(gradients[1][axis], gradients[0][axis])) }
    }

    fn between_levels(&self, point: Point<'c>, lookup: Lookup<'_, 'c>, lod: Expr<'c>) -> Texel<'c> {
        let (sampler, view) = (&self.sampler, &self.texels.view);
        let [least, greatest] = self.lod_limits(lookup);
        let is_linear =
            lod.clamp(least, greatest).gt(0.0).select(sampler.flag(Field::MIN_FILTER), sampler.flag(Field::MAG_FILTER));
        let is_mipmapped = view.flag(Field::IS_MIPMAPPED);
        let blends = is_mipmapped & sampler.flag(Field::MIP_FILTER) & self.ty.is_float();
        let level = self.level_of(lod, lookup);
        let steps = level.mul_add(WHOLE as f32, ROUNDER).bitcast(Type::I32);
        let first = blends.select(steps >> Sampler::WEIGHT_BITS, (level - 0.5).ceil().to_int());
        let (first, weight) = (is_mipmapped.select(first & (LevelTable::LEVELS as u32 - 1), 0), steps & (WHOLE - 1));
        let fraction = weight.to_float() * (1.0 / WHOLE as f32);
        let reduction = sampler.field(Field::REDUCTION);
        let [is_average, is_min] = [Reduction::Average, Reduction::Min].map(|kind| reduction.eq(kind as u32));
        self.repeat((blends & weight.gt(0)).select(2, 1), 2, [lod.code.number(self.ty, 0); 4], |index, finer| {
            let texel =
                self.level(&view.surface(first + index, point.dimension.axes()), point, lookup.offset, is_linear);
            if !self.ty.is_float() {
                return texel;
            }
            from_fn(|at| {
                let (new, old) = (texel[at], finer[at]);
                let average = new.mul_add(fraction, old * (lod.code.literal(1.0) - fraction));
                index.eq(0).select(new, is_average.select(average, is_min.select(new.min(old), new.max(old))))
            })
        })
    }
}
