//! Generates a filter's footprint in one mip level: the texels that it reads, after wrapping, and their weights.

use super::cube;
use super::descriptor::{DescriptorWords, LevelLayout};
use crate::image::state::BitField;
use crate::image::{AddressMode, Sampler};
use crate::ir::{Dimension, Expr, Type};
use crate::math::ROUNDER;
use smallvec::SmallVec;
use std::array::from_fn;

/// A filter weight of 1.0, in fixed point.
pub const WEIGHT_ONE: u32 = 1 << Sampler::WEIGHT_BITS;

/// Where an image is sampled.
#[derive(Clone, Copy)]
pub struct SamplePoint<'c> {
    pub dimension: Dimension,
    /// The coordinates in the image or the cube face. Only as many count as there are axes.
    pub position: [Expr<'c>; 3],
    /// The layer, or a cube's first layer.
    pub layer: Expr<'c>,
    /// A cube's face, else zero.
    pub face: Expr<'c>,
}

/// The kind of filter that a footprint is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FilterKind {
    Nearest,
    Linear,
    /// Like a linear filter, but texels of zero weight are returned too, so the position must not be rounded.
    Gather,
}

/// The two texels on either side of the sample point, along one axis.
#[derive(Clone, Copy)]
pub struct AxisTaps<'c> {
    /// Their indices after wrapping or clamping.
    pub texels: [Expr<'c>; 2],
    /// The first one's index before that. A linear filter's is from -2 to one past the extent.
    pub unwrapped: Expr<'c>,
    /// The second one's weight in a linear filter, which is less than [`WEIGHT_ONE`].
    pub weight: Expr<'c>,
    pub extent: Expr<'c>,
    /// Whether the address mode is to repeat. A linear filter clamps in all others, after mirroring the coordinate.
    pub repeats: Expr<'c>,
    /// Whether a texel may be in the border, or off the face of a seamless cube. If a linear filter neither has those
    /// nor repeats, its second texel has no weight where clamping makes it the first.
    pub has_outside: Expr<'c>,
}

impl<'c> AxisTaps<'c> {
    /// Whether the first (`side` is 0) or the second texel is in the border, or off the face of a seamless cube.
    pub fn is_outside(&self, side: Expr<'c>) -> Expr<'c> {
        self.has_outside & !(self.unwrapped + side).unsigned_lt(self.extent)
    }

    /// Whether either texel is outside.
    pub fn is_at_edge(&self) -> Expr<'c> {
        self.has_outside & !self.unwrapped.unsigned_lt(self.extent - 1)
    }
}

/// One texel of a footprint.
#[derive(Clone, Copy)]
pub struct Tap<'c> {
    pub position: [Expr<'c>; 3],
    pub is_border: Expr<'c>,
}

/// The texels around a point.
pub struct Footprint<'c> {
    pub axes: SmallVec<[AxisTaps<'c>; 3]>,
    pub point: SamplePoint<'c>,
    /// Whether taps off a cube face are taken from the adjacent face.
    pub crosses_edges: Expr<'c>,
}

/// The address mode along an axis. A seamless cube has none of its own.
pub fn address_mode<'c>(sampler: &DescriptorWords<'c>, dimension: Dimension, axis: usize) -> Expr<'c> {
    is_seamless(sampler, dimension).select(AddressMode::ClampToEdge as u32, sampler.field(BitField::address(axis)))
}

fn is_seamless<'c>(sampler: &DescriptorWords<'c>, dimension: Dimension) -> Expr<'c> {
    !sampler.flag(BitField::IS_NON_SEAMLESS) & (dimension == Dimension::Cube)
}

impl<'c> Footprint<'c> {
    /// With a nearest filter, only the first tap means anything. `offset` is in texels, or empty.
    pub fn new(
        sampler: &DescriptorWords<'c>,
        layout: &LevelLayout<'c>,
        point: SamplePoint<'c>,
        offset: &[Expr<'c>],
        kind: FilterKind,
    ) -> Self {
        let crosses_edges = is_seamless(sampler, point.dimension) & (kind != FilterKind::Nearest);
        let axis_taps = |axis: usize| {
            let extent = layout.extent[axis];
            let coordinate = Coordinate {
                position: point.position[axis],
                offset: offset.get(axis).map(|offset| offset.to_float()),
                scale: sampler.flag(BitField::IS_UNNORMALIZED).select(1.0, extent.to_float()),
                extent,
                mode: address_mode(sampler, point.dimension, axis),
                crosses_edges,
            };
            let [first, second, unwrapped, weight] = match kind {
                FilterKind::Linear => coordinate.in_fixed_point(),
                _ => coordinate.in_floats(kind),
            };
            AxisTaps {
                texels: [first, second],
                unwrapped,
                weight,
                extent,
                repeats: coordinate.is(AddressMode::Repeat),
                has_outside: crosses_edges | coordinate.is(AddressMode::ClampToBorder),
            }
        };
        Self { axes: (0..point.dimension.axes()).map(axis_taps).collect(), point, crosses_edges }
    }

    /// The number of taps of a linear filter.
    pub fn taps(&self) -> u32 {
        1 << self.axes.len()
    }

    /// Whether a linear filter gives all the weight to its first tap.
    pub fn is_centred(&self) -> Expr<'c> {
        self.axes.iter().fold(self.crosses_edges.code.literal(0), |any, axis| any | axis.weight).eq(0)
    }

    /// Tap `index`, whose bit `n` chooses the first or the second texel along axis `n`.
    pub fn tap(&self, index: Expr<'c>) -> Tap<'c> {
        let code = index.code;
        let (mut position, mut is_outside) = ([code.literal(0), code.literal(0), self.point.face], code.literal(false));
        for (axis, taps) in self.axes.iter().enumerate() {
            let side = (index >> axis as u32) & 1;
            position[axis] = self.crosses_edges.select(taps.unwrapped + side, side.pick(&taps.texels));
            is_outside = is_outside | taps.is_outside(side);
        }
        let [x, y, z] =
            (self.crosses_edges & is_outside).when(position, || cube::cross_edge(position, self.axes[0].extent));
        Tap { position: [x, y, z + self.point.layer], is_border: is_outside & !self.crosses_edges }
    }

    /// Whether a tap lies off the corner of a seamless cube. Such a texel is the average of the other three.
    pub fn has_corner(&self) -> Expr<'c> {
        self.axes.iter().fold(self.crosses_edges, |all, axis| all & axis.is_at_edge())
    }

    /// The weight of each tap of a linear filter, as a float.
    pub fn weights(&self) -> SmallVec<[Expr<'c>; 8]> {
        let code = self.crosses_edges.code;
        let share = |tap: u32, axis: usize| {
            let second = self.axes[axis].weight.to_float() * (1.0 / WEIGHT_ONE as f32);
            if tap >> axis & 1 == 0 { 1.0 - second } else { second }
        };
        let weight = |tap| (1..self.axes.len()).fold(share(tap, 0), |product, axis| product * share(tap, axis));
        if self.point.dimension != Dimension::Cube {
            return (0..self.taps()).map(weight).collect();
        }
        let weights: [Expr; 4] = from_fn(|tap| weight(tap as u32));
        let shared_out = self.has_corner().when(weights, || {
            let is_outside = |axis: usize, tap: usize| self.axes[axis].is_outside(code.literal(tap as u32 >> axis & 1));
            let is_corner: [Expr; 4] = from_fn(|tap| is_outside(0, tap) & is_outside(1, tap));
            let corner = (1..4).fold(weights[0], |found, tap| is_corner[tap].select(weights[tap], found));
            from_fn(|tap| is_corner[tap].select(0.0, corner.mul_add(1.0 / 3.0, weights[tap])))
        });
        shared_out.into_iter().collect()
    }
}

/// One coordinate of a sample, and all that decides its texels.
struct Coordinate<'c> {
    position: Expr<'c>,
    /// Texels to add, as a float.
    offset: Option<Expr<'c>>,
    /// The texels in a unit of `position`.
    scale: Expr<'c>,
    extent: Expr<'c>,
    mode: Expr<'c>,
    crosses_edges: Expr<'c>,
}

impl<'c> Coordinate<'c> {
    fn is(&self, mode: AddressMode) -> Expr<'c> {
        self.mode.eq(mode as u32)
    }

    /// For a linear filter: the [`AxisTaps`] fields `texels`, `unwrapped` and `weight`. It wraps the coordinate instead
    /// of each texel's index, and rounds it once to a number of steps of weight.
    fn in_fixed_point(&self) -> [Expr<'c>; 4] {
        const TEXEL: f32 = WEIGHT_ONE as f32;
        let (last, repeats) = (self.extent - 1, self.is(AddressMode::Repeat));
        let has_border = self.is(AddressMode::ClampToBorder);
        let position = self.offset.map_or(self.position, |offset| self.position + offset / self.scale);
        let [position] = self
            .is(AddressMode::MirroredRepeat)
            .when([position], || [1.0 - fraction(position * 0.5).mul_add(2.0, -1.0).abs()]);
        let position = self.is(AddressMode::MirrorClampToEdge).select(position.abs(), position);
        let rounded = repeats.select(fraction(position), position).mul_add(self.scale * TEXEL, ROUNDER - TEXEL / 2.0);
        // How far a position may lie past the centre of the outermost texel: until both taps are in the border, or up
        // to the edge of a cube's face.
        let margin = has_border.select(2.0 * TEXEL, self.crosses_edges.select(TEXEL / 2.0, 0.0));
        let clamped = rounded.clamp(-margin + ROUNDER, last.to_float().mul_add(TEXEL, margin + ROUNDER));
        let steps = repeats.select(rounded, clamped).bitcast(Type::I32) - ROUNDER.to_bits();
        let unwrapped = steps.signed_shr(Sampler::WEIGHT_BITS);
        let (next, may_leave) = (unwrapped + 1, has_border | self.crosses_edges);
        // Left of the first texel is -1, which as an unsigned number is past the last.
        let first = repeats.select(unwrapped.unsigned_min(last), may_leave.select(unwrapped.clamp(0, last), unwrapped));
        let second =
            repeats.select(next.lt(self.extent).select(next, 0), has_border.select(next.max(0), next).min(last));
        [first, second, unwrapped, steps & (WEIGHT_ONE - 1)]
    }

    /// The same fields for the filters that have no weights.
    fn in_floats(&self, kind: FilterKind) -> [Expr<'c>; 4] {
        // Directions that are zero or not finite can lie far off a cube's face.
        let position = self.crosses_edges.select(self.position.clamp(0.0, 1.0), self.position);
        let at = if kind == FilterKind::Nearest { position * self.scale } else { position.mul_add(self.scale, -0.5) };
        let (texel, size) = (self.offset.map_or(at.floor(), |offset| at.floor() + offset), self.extent.to_float());
        let [first, second] = [texel, texel + 1.0].map(|texel| self.wrap(texel, size).to_int());
        [first, second, texel.clamp(-2.0, size).to_int(), size.code.literal(0)]
    }

    /// The specification's wrapping operation. Texel coordinates stay whole floats, which avoids an integer division.
    fn wrap(&self, texel: Expr<'c>, size: Expr<'c>) -> Expr<'c> {
        let is_mirrored = self.is(AddressMode::MirroredRepeat);
        let period = is_mirrored.select(size + size, size);
        let repeated = ((texel + 0.5) * period.recip()).floor().mul_add(-period, texel);
        let repeated = is_mirrored.select(repeated.min(period - 1.0 - repeated), repeated);
        let once = self.is(AddressMode::MirrorClampToEdge).select(texel.max(-texel - 1.0), texel);
        (self.is(AddressMode::Repeat) | is_mirrored).select(repeated, once).clamp(0.0, size - 1.0)
    }
}

/// The fractional part of a coordinate. That of a NaN or an infinity is zero, which keeps taps inside the image.
fn fraction(coordinate: Expr) -> Expr {
    (coordinate - coordinate.floor()).max(0.0)
}
