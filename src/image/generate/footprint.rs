//! Finds the texels of one level that a filter reads, and their weights.

use super::codec::Words;
use super::cube;
use super::descriptor::{Descriptor, Surface};
use super::texels::Texels;
use crate::image::state::Field;
use crate::image::{AddressMode, Sampler};
use crate::ir::{Dimension, Expr, Type};
use crate::math::ROUNDER;
use smallvec::SmallVec;
use std::array::from_fn;

/// The sum of a filter's weights along one axis.
pub const WHOLE: u32 = 1 << Sampler::WEIGHT_BITS;

/// Where an image is sampled.
#[derive(Clone, Copy)]
pub struct Point<'c> {
    pub dimension: Dimension,
    /// In the image or the face, along as many axes as that has.
    pub position: [Expr<'c>; 3],
    /// The layer, or a cube's first layer.
    pub layer: Expr<'c>,
    /// A cube's face, else zero.
    pub face: Expr<'c>,
}

/// What a footprint is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Nearest,
    Linear,
    /// Like a linear filter, but the texels show even where they have no weight, so the position may not be rounded.
    Gather,
}

/// The two neighbours along one axis.
#[derive(Clone, Copy)]
struct Span<'c> {
    texels: [Expr<'c>; 2],
    /// Whether each is the border, or off a seamless face.
    is_outside: [Expr<'c>; 2],
    /// The second one's share of [`WHOLE`].
    weight: Expr<'c>,
    /// Whether the second is always the first or the one after it.
    is_clamped: Expr<'c>,
    /// Whether it also has no weight where it is the first.
    is_plain: Expr<'c>,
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
    spans: SmallVec<[Span<'c>; 3]>,
    point: Point<'c>,
    width: Expr<'c>,
    /// Whether texels off a face come from the next one.
    crosses_edges: Expr<'c>,
}

impl<'c> Footprint<'c> {
    /// With a nearest filter, only the first tap means anything. `offset` is in texels, or empty.
    pub fn new(
        sampler: &Descriptor<'c>,
        surface: &Surface<'c>,
        point: Point<'c>,
        offset: &[Expr<'c>],
        kind: Kind,
    ) -> Self {
        let is_seamless = !sampler.flag(Field::HAS_SEAMS) & (point.dimension == Dimension::Cube);
        let crosses_edges = is_seamless & (kind != Kind::Nearest);
        let span = |axis: usize| {
            let extent = surface.extent[axis];
            let (position, size) = (point.position[axis], extent.to_float());
            // Anisotropic taps, and directions that are zero or not finite, can lie far off a cube's face.
            let position = crosses_edges.select(position.clamp(0.0, 1.0), position);
            let scale = sampler.flag(Field::IS_UNNORMALIZED).select(1.0, size);
            let mode = is_seamless.select(AddressMode::ClampToEdge as u32, sampler.field(Field::address(axis)));
            let any_span = || {
                let at = match kind {
                    Kind::Nearest => position * scale,
                    _ => position.mul_add(scale, -0.5),
                };
                let weight = (fraction(at) * WHOLE as f32).round();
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
            let is_plain = (repeats | mode.eq(AddressMode::ClampToEdge as u32))
                & !crosses_edges
                & (kind == Kind::Linear && offset.is_empty());
            let [first, second, first_is_outside, second_is_outside, weight] =
                is_plain.branch(|| plain_span(position, scale, extent, repeats), any_span);
            let is_clamped = mode.eq(AddressMode::ClampToEdge as u32) | mode.eq(AddressMode::ClampToBorder as u32);
            Span {
                texels: [first, second],
                is_outside: [first_is_outside, second_is_outside],
                weight,
                is_clamped,
                is_plain,
            }
        };
        Self { spans: (0..point.dimension.axes()).map(span).collect(), point, width: surface.extent[0], crosses_edges }
    }

    /// The texels of a linear filter.
    pub fn taps(&self) -> u32 {
        1 << self.spans.len()
    }

    /// The second neighbour's share of [`WHOLE`] along an axis.
    pub fn weight(&self, axis: usize) -> Expr<'c> {
        self.spans[axis].weight
    }

    /// Whether every weight is short of [`WHOLE`].
    pub fn weights_fit_bytes(&self) -> Expr<'c> {
        self.spans.iter().fold(self.width.code.literal(true), |all, span| all & span.is_plain)
    }

    /// The words of every tap, if they can be read two at a time, which halves the gathers. With `are_integers`, a
    /// tap of no weight may have any bits.
    pub fn read_in_pairs(
        &self,
        texels: &Texels<'c>,
        surface: &Surface<'c>,
        are_integers: bool,
    ) -> Option<Vec<Words<'c>>> {
        let (code, across) = (self.width.code, self.spans[0]);
        let bytes = texels.bytes_if_pairs_fit().filter(|_| self.crosses_edges.constant() == Some(0))?;
        let position = |tap: u32| self.tap(code.literal(tap)).position;
        let mut words = Vec::new();
        for first in (0..self.taps()).step_by(4) {
            let rows = [first, (first + 2) % self.taps()];
            let [[top, next_top], [bottom, next_bottom]] =
                rows.map(|row| texels.pair_at(surface, position(row), bytes));
            let join = |top: Words<'c>, bottom: Words<'c>| [top[0], top[1], bottom[0], bottom[1]];
            let (own, next) = (join(top, bottom), join(next_top, next_bottom));
            let [left, right] = across.texels;
            let at_edge = || {
                let stays = left.eq(right) & !(across.is_plain & are_integers);
                from_fn(|at| stays.select(own[at], next[at]))
            };
            let wrapped = || {
                // Where a plain span repeats, only its last texel lacks the next, and that needs only the first.
                let is_apart = across.is_plain.select(left.eq(self.width - 1), right.ne(left + 1));
                is_apart.when(next, || {
                    let [top, bottom] = rows.map(|row| {
                        let [x, y, z] = position(row + 1);
                        texels.words_at(surface, [across.is_plain.select(0, x), y, z])
                    });
                    join(top, bottom)
                })
            };
            let ([a, b, c, d], zero) = (across.is_clamped.branch(at_edge, wrapped), code.literal(0));
            words.extend([top, [a, b, zero, zero], bottom, [c, d, zero, zero]]);
        }
        Some(words)
    }

    /// The texel that is the second neighbour along the axes whose bits are set in `index`.
    pub fn tap(&self, index: Expr<'c>) -> Tap<'c> {
        let code = index.code;
        let mut position = [code.literal(0), code.literal(0), self.point.face];
        let (mut is_outside, mut is_corner, mut weight) = (code.literal(false), code.literal(true), code.literal(1.0));
        for (axis, span) in self.spans.iter().enumerate() {
            let side = (index >> axis as u32) & 1;
            let share = span.weight.to_float() * (1.0 / WHOLE as f32);
            let share = side.pick(&[code.literal(1.0) - share, share]);
            position[axis] = side.pick(&span.texels);
            is_outside = is_outside | side.pick(&span.is_outside);
            is_corner = is_corner & side.pick(&span.is_outside);
            weight = if axis == 0 { share } else { weight * share };
        }
        let [x, y, z, weight] = self.crosses_edges.when([position[0], position[1], position[2], weight], || {
            let [x, y, face] = cube::cross_edge(position, self.width);
            // The texel off a corner is the average of the other three.
            [x, y, face, is_corner.select(0.0, self.corner_weight().mul_add(1.0 / 3.0, weight))]
        });
        Tap { position: [x, y, z + self.point.layer], is_border: is_outside & !self.crosses_edges, weight }
    }

    fn corner_weight(&self) -> Expr<'c> {
        let [across, down] = [self.spans[0], self.spans[1]].map(|Span { is_outside, weight, .. }| {
            is_outside[0].select(-weight + WHOLE, is_outside[1].select(weight, 0)).to_float()
        });
        across * down * (1.0 / (WHOLE * WHOLE) as f32)
    }
}

/// The fractional part of a coordinate. That of a NaN or an infinity is zero, which keeps taps inside the image and
/// their weights finite.
fn fraction(coordinate: Expr) -> Expr {
    (coordinate - coordinate.floor()).max(0.0)
}

/// The words of a [`Span`] that repeats or is clamped to the edge, which most are, in fixed point.
fn plain_span<'c>(position: Expr<'c>, scale: Expr<'c>, extent: Expr<'c>, repeats: Expr<'c>) -> [Expr<'c>; 5] {
    let (last, inside) = (extent - 1, position.code.literal(false));
    let position = repeats.select(fraction(position), position);
    let rounded = position.mul_add(scale * WHOLE as f32, ROUNDER - (WHOLE / 2) as f32);
    let rounded = repeats.select(rounded, rounded.clamp(ROUNDER, last.to_float().mul_add(WHOLE as f32, ROUNDER)));
    let steps = rounded.bitcast(Type::I32) - ROUNDER.to_bits();
    let first = steps.signed_shr(Sampler::WEIGHT_BITS);
    let second = first + 1;
    // Left of the first texel is -1, which as an unsigned number is past the last.
    let wrapped = [first.unsigned_min(last), second.lt(extent).select(second, 0)];
    let [first, second] = [(wrapped[0], first), (wrapped[1], second.min(last))]
        .map(|(wrapped, clamped)| repeats.select(wrapped, clamped));
    [first, second, inside, inside, steps & (WHOLE - 1)]
}

/// The texel of the image that stands for any texel. Both are whole floats, which spares an integer division.
fn wrap<'c>(mode: Expr<'c>, texel: Expr<'c>, size: Expr<'c>) -> Expr<'c> {
    let is = |wanted: AddressMode| mode.eq(wanted as u32);
    let is_mirrored = is(AddressMode::MirroredRepeat);
    let period = is_mirrored.select(size + size, size);
    let repeated = ((texel + 0.5) * period.recip()).floor().mul_add(-period, texel);
    let repeated = is_mirrored.select(repeated.min(period - 1.0 - repeated), repeated);
    let once = is(AddressMode::MirrorClampToEdge).select(texel.max(-texel - 1.0), texel);
    (is(AddressMode::Repeat) | is_mirrored).select(repeated, once).clamp(0.0, size - 1.0)
}
