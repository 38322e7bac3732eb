//! Generates a filter's footprint in one mip level: the texels that it reads, after wrapping, and their weights.

use super::codec::RawTexel;
use super::cube;
use super::descriptor::{DescriptorWords, LevelLayout};
use super::texels::TexelAccess;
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
struct AxisTaps<'c> {
    texels: [Expr<'c>; 2],
    /// Whether each texel is in the border, or off the face of a seamless cube.
    is_outside: [Expr<'c>; 2],
    /// The second texel's weight, out of [`WEIGHT_ONE`].
    weight: Expr<'c>,
    /// Whether the address mode clamps, so that the second texel is always the first or its right neighbour.
    is_clamped: Expr<'c>,
    /// Whether [`fast_axis_taps`] computed this. The second texel then has no weight where clamping makes it the first.
    is_fast_path: Expr<'c>,
}

/// One texel of a footprint.
#[derive(Clone, Copy)]
pub struct Tap<'c> {
    pub position: [Expr<'c>; 3],
    pub is_border: Expr<'c>,
    pub weight: Expr<'c>,
}

/// The texels around a point.
pub struct Footprint<'c> {
    axes: SmallVec<[AxisTaps<'c>; 3]>,
    point: SamplePoint<'c>,
    width: Expr<'c>,
    /// Whether taps off a cube face are taken from the adjacent face.
    crosses_edges: Expr<'c>,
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
        let is_seamless = !sampler.flag(BitField::IS_NON_SEAMLESS) & (point.dimension == Dimension::Cube);
        let crosses_edges = is_seamless & (kind != FilterKind::Nearest);
        let axis_taps = |axis: usize| {
            let extent = layout.extent[axis];
            let (position, size) = (point.position[axis], extent.to_float());
            // Anisotropic taps, and directions that are zero or not finite, can lie far off a cube's face.
            let position = crosses_edges.select(position.clamp(0.0, 1.0), position);
            let scale = sampler.flag(BitField::IS_UNNORMALIZED).select(1.0, size);
            let mode = is_seamless.select(AddressMode::ClampToEdge as u32, sampler.field(BitField::address(axis)));
            let general_axis_taps = || {
                let at = match kind {
                    FilterKind::Nearest => position * scale,
                    _ => position.mul_add(scale, -0.5),
                };
                let weight = (fraction(at) * WEIGHT_ONE as f32).round_even();
                let first = offset.get(axis).map_or(at.floor(), |offset| at.floor() + offset.to_float());
                let marks_outside = crosses_edges | mode.eq(AddressMode::ClampToBorder as u32);
                let [first, second] = [first, first + 1.0].map(|texel| {
                    let inside = wrap(mode, texel, size);
                    let kept = crosses_edges.select(texel, inside);
                    (kept.to_int(), marks_outside & inside.ne(texel))
                });
                [first.0, second.0, first.1, second.1, weight.to_int()]
            };
            let repeats = mode.eq(AddressMode::Repeat as u32);
            let is_fast_path = (repeats | mode.eq(AddressMode::ClampToEdge as u32))
                & !crosses_edges
                & (kind == FilterKind::Linear && offset.is_empty());
            let [first, second, first_is_outside, second_is_outside, weight] =
                is_fast_path.branch(|| fast_axis_taps(position, scale, extent, repeats), general_axis_taps);
            let is_clamped = mode.eq(AddressMode::ClampToEdge as u32) | mode.eq(AddressMode::ClampToBorder as u32);
            AxisTaps {
                texels: [first, second],
                is_outside: [first_is_outside, second_is_outside],
                weight,
                is_clamped,
                is_fast_path,
            }
        };
        Self {
            axes: (0..point.dimension.axes()).map(axis_taps).collect(),
            point,
            width: layout.extent[0],
            crosses_edges,
        }
    }

    /// The number of taps of a linear filter.
    pub fn taps(&self) -> u32 {
        1 << self.axes.len()
    }

    /// The second texel's weight along `axis`, out of [`WEIGHT_ONE`].
    pub fn weight(&self, axis: usize) -> Expr<'c> {
        self.axes[axis].weight
    }

    /// Whether every weight is less than [`WEIGHT_ONE`].
    pub fn weights_fit_bytes(&self) -> Expr<'c> {
        self.axes.iter().fold(self.width.code.literal(true), |all, axis_taps| all & axis_taps.is_fast_path)
    }

    /// The raw texels of all taps, if horizontal neighbours can be read together, which halves the gathers.
    /// `are_integers` says that the caller filters in fixed point, where a tap of zero weight may hold any bits.
    pub fn read_in_pairs(
        &self,
        texels: &TexelAccess<'c>,
        layout: &LevelLayout<'c>,
        are_integers: bool,
    ) -> Option<Vec<RawTexel<'c>>> {
        let (code, across) = (self.width.code, self.axes[0]);
        let bytes = texels.bytes_if_pairs_fit().filter(|_| self.crosses_edges.constant() == Some(0))?;
        let position = |tap: u32| self.tap(code.literal(tap)).position;
        let mut words = Vec::new();
        for first in (0..self.taps()).step_by(4) {
            let rows = [first, (first + 2) % self.taps()];
            let [[top, next_top], [bottom, next_bottom]] = rows.map(|row| texels.pair_at(layout, position(row), bytes));
            let join = |top: RawTexel<'c>, bottom: RawTexel<'c>| [top[0], top[1], bottom[0], bottom[1]];
            let (own, next) = (join(top, bottom), join(next_top, next_bottom));
            let [left, right] = across.texels;
            let at_edge = || {
                let stays = left.eq(right) & !(across.is_fast_path & are_integers);
                from_fn(|at| stays.select(own[at], next[at]))
            };
            let wrapped = || {
                // On the fast path, only the row's last texel wraps, and its neighbour is texel zero.
                let is_apart = across.is_fast_path.select(left.eq(self.width - 1), right.ne(left + 1));
                is_apart.when(next, || {
                    let [top, bottom] = rows.map(|row| {
                        let [x, y, z] = position(row + 1);
                        texels.words_at(layout, [across.is_fast_path.select(0, x), y, z])
                    });
                    join(top, bottom)
                })
            };
            let ([a, b, c, d], zero) = (across.is_clamped.branch(at_edge, wrapped), code.literal(0));
            words.extend([top, [a, b, zero, zero], bottom, [c, d, zero, zero]]);
        }
        Some(words)
    }

    /// Tap `index`, whose bit `n` chooses the first or the second texel along axis `n`.
    pub fn tap(&self, index: Expr<'c>) -> Tap<'c> {
        let code = index.code;
        let mut position = [code.literal(0), code.literal(0), self.point.face];
        let (mut is_outside, mut is_corner, mut weight) = (code.literal(false), code.literal(true), code.literal(1.0));
        for (axis, axis_taps) in self.axes.iter().enumerate() {
            let side = (index >> axis as u32) & 1;
            let share = axis_taps.weight.to_float() * (1.0 / WEIGHT_ONE as f32);
            let share = side.pick(&[code.literal(1.0) - share, share]);
            position[axis] = side.pick(&axis_taps.texels);
            is_outside = is_outside | side.pick(&axis_taps.is_outside);
            is_corner = is_corner & side.pick(&axis_taps.is_outside);
            weight = if axis == 0 { share } else { weight * share };
        }
        let [x, y, z, weight] = self.crosses_edges.when([position[0], position[1], position[2], weight], || {
            let [x, y, face] = cube::cross_edge(position, self.width);
            // The texel off a corner is the average of the other three.
            [x, y, face, is_corner.select(0.0, self.corner_weight().mul_add(1.0 / 3.0, weight))]
        });
        Tap { position: [x, y, z + self.point.layer], is_border: is_outside & !self.crosses_edges, weight }
    }

    /// The weight of the tap that lies off a cube's corner, or zero if there is none.
    fn corner_weight(&self) -> Expr<'c> {
        let [across, down] = [self.axes[0], self.axes[1]].map(|AxisTaps { is_outside, weight, .. }| {
            is_outside[0].select(-weight + WEIGHT_ONE, is_outside[1].select(weight, 0)).to_float()
        });
        across * down * (1.0 / (WEIGHT_ONE * WEIGHT_ONE) as f32)
    }
}

/// The fractional part of a coordinate. That of a NaN or an infinity is zero, which keeps taps inside the image and
/// their weights finite.
fn fraction(coordinate: Expr) -> Expr {
    (coordinate - coordinate.floor()).max(0.0)
}

/// The fixed-point fast path for the commonest address modes, repeat and clamp to edge. Returns the [`AxisTaps`] fields
/// `texels`, `is_outside` and `weight`.
fn fast_axis_taps<'c>(position: Expr<'c>, scale: Expr<'c>, extent: Expr<'c>, repeats: Expr<'c>) -> [Expr<'c>; 5] {
    let (last, inside) = (extent - 1, position.code.literal(false));
    let position = repeats.select(fraction(position), position);
    let rounded = position.mul_add(scale * WEIGHT_ONE as f32, ROUNDER - (WEIGHT_ONE / 2) as f32);
    let rounded = repeats.select(rounded, rounded.clamp(ROUNDER, last.to_float().mul_add(WEIGHT_ONE as f32, ROUNDER)));
    let steps = rounded.bitcast(Type::I32) - ROUNDER.to_bits();
    let first = steps.signed_shr(Sampler::WEIGHT_BITS);
    let second = first + 1;
    // Left of the first texel is -1, which as an unsigned number is past the last.
    let wrapped = [first.unsigned_min(last), second.lt(extent).select(second, 0)];
    let [first, second] = [(wrapped[0], first), (wrapped[1], second.min(last))]
        .map(|(wrapped, clamped)| repeats.select(wrapped, clamped));
    [first, second, inside, inside, steps & (WEIGHT_ONE - 1)]
}

/// The specification's wrapping operation. Texel coordinates stay whole floats, which avoids an integer division.
fn wrap<'c>(mode: Expr<'c>, texel: Expr<'c>, size: Expr<'c>) -> Expr<'c> {
    let is = |wanted: AddressMode| mode.eq(wanted as u32);
    let is_mirrored = is(AddressMode::MirroredRepeat);
    let period = is_mirrored.select(size + size, size);
    let repeated = ((texel + 0.5) * period.recip()).floor().mul_add(-period, texel);
    let repeated = is_mirrored.select(repeated.min(period - 1.0 - repeated), repeated);
    let once = is(AddressMode::MirrorClampToEdge).select(texel.max(-texel - 1.0), texel);
    (is(AddressMode::Repeat) | is_mirrored).select(repeated, once).clamp(0.0, size - 1.0)
}
