//! Generates the advanced blend operations: Porter and Duff's operators, the blend modes of PDF, and a few others.

use super::blend::{ALPHA, Color};
use super::{AdvancedBlend, AdvancedBlendOp as Op, BlendOverlap};
use crate::ir::Expr;
use std::array::from_fn;

/// A colour without its alpha.
type Rgb<'c> = [Expr<'c>; 3];

impl AdvancedBlend {
    /// The attachment's new colour. `steps` are the distances between the values that its channels hold, if even.
    pub(super) fn apply<'c>(&self, source: Color<'c>, destination: Color<'c>, steps: [f32; 3]) -> Color<'c> {
        let inputs = [(source, self.source_is_premultiplied), (destination, self.destination_is_premultiplied)];
        let result = if self.op < Op::Plus {
            let [source, destination] = inputs.map(|(color, is)| if is { unpremultiply(color) } else { color });
            self.composite(source, destination, steps)
        } else {
            let [source, destination] = inputs.map(|(color, is)| if is { color } else { premultiply(color) });
            from_fn(|at| combine_premultiplied(self.op, source, destination, at))
        };
        if self.destination_is_premultiplied { result } else { unpremultiply(result) }
    }

    /// Sums the colours of the pixel's three parts, weighted by their areas: where both the source and the destination
    /// cover it, where only the source does, and where only the destination does. The result is premultiplied.
    fn composite<'c>(&self, source: Color<'c>, destination: Color<'c>, steps: [f32; 3]) -> Color<'c> {
        let (s, d) = (source[ALPHA], destination[ALPHA]);
        let areas = match self.overlap {
            BlendOverlap::Uncorrelated => [s * d, s * (1.0 - d), d * (1.0 - s)],
            BlendOverlap::Disjoint => [(s + d - 1.0).max(0.0), s.min(1.0 - d), d.min(1.0 - s)],
            BlendOverlap::Conjoint => [s.min(d), (s - d).max(0.0), (d - s).max(0.0)],
        };
        let [source, destination] = [source, destination].map(|[r, g, b, _]| [r, g, b]);
        // Hard mix jumps where the sum reaches one, which must not hang on how the destination was rounded.
        let mixed = if self.op == Op::HardMix { from_fn(|at| destination[at] + steps[at] / 2.0) } else { destination };
        let parts = [mix(self.op, source, mixed), source, destination];
        from_fn(|at| {
            let shown = (0..3).filter(|&part| shown_parts(self.op)[part]);
            let terms = shown.map(|part| if at == ALPHA { areas[part] } else { parts[part][at] * areas[part] });
            terms.reduce(|sum, term| sum + term).unwrap_or(s.like(0.0))
        })
    }
}

fn premultiply([r, g, b, alpha]: Color<'_>) -> Color<'_> {
    [r * alpha, g * alpha, b * alpha, alpha]
}

fn unpremultiply([r, g, b, alpha]: Color<'_>) -> Color<'_> {
    let [r, g, b] = [r, g, b].map(|value| alpha.eq(0.0).select(0.0, value / alpha));
    [r, g, b, alpha]
}

/// Which of the parts of [`AdvancedBlend::composite`] count: Vulkan's X, Y and Z.
fn shown_parts(op: Op) -> [bool; 3] {
    match op {
        Op::Zero => [false, false, false],
        Op::Src | Op::DstAtop => [true, true, false],
        Op::Dst | Op::SrcAtop | Op::Invert | Op::InvertRgb => [true, false, true],
        Op::SrcIn | Op::DstIn => [true, false, false],
        Op::SrcOut => [false, true, false],
        Op::DstOut => [false, false, true],
        Op::Xor => [false, true, true],
        _ => [true, true, true],
    }
}

/// The colour where the source and the destination overlap: Vulkan's f.
fn mix<'c>(op: Op, source: Rgb<'c>, destination: Rgb<'c>) -> Rgb<'c> {
    match op {
        Op::HslHue => with_luminosity(with_saturation(source, destination), destination),
        Op::HslSaturation => with_luminosity(with_saturation(destination, source), destination),
        Op::HslColor => with_luminosity(source, destination),
        Op::HslLuminosity => with_luminosity(destination, source),
        _ => from_fn(|at| mix_component(op, source[at], destination[at])),
    }
}

/// [`mix`] for the operations that treat each component alike.
fn mix_component<'c>(op: Op, s: Expr<'c>, d: Expr<'c>) -> Expr<'c> {
    let multiply_or_screen = |by: Expr<'c>| by.le(0.5).select(2.0 * s * d, 1.0 - 2.0 * (1.0 - s) * (1.0 - d));
    let dodge = |s: Expr<'c>| s.lt(1.0).select((d / (1.0 - s)).min(1.0), 1.0);
    let burn = |s: Expr<'c>| s.gt(0.0).select(1.0 - ((1.0 - d) / s).min(1.0), 0.0);
    match op {
        Op::Dst | Op::DstOver | Op::DstIn | Op::DstAtop => d,
        Op::Multiply => s * d,
        Op::Screen => s + d - s * d,
        Op::Overlay => multiply_or_screen(d),
        Op::Darken => s.min(d),
        Op::Lighten => s.max(d),
        Op::ColorDodge => d.le(0.0).select(0.0, dodge(s)),
        Op::ColorBurn => d.ge(1.0).select(1.0, burn(s)),
        Op::HardLight => multiply_or_screen(s),
        Op::SoftLight => {
            let lighter = d.le(0.25).select(d * ((16.0 * d - 12.0) * d + 3.0), d.sqrt() - d);
            d + (2.0 * s - 1.0) * s.le(0.5).select(d * (1.0 - d), lighter)
        }
        Op::Difference => (d - s).abs(),
        Op::Exclusion => s + d - 2.0 * s * d,
        Op::Invert => 1.0 - d,
        Op::InvertRgb => s * (1.0 - d),
        Op::LinearDodge => (s + d).min(1.0),
        Op::LinearBurn => (s + d - 1.0).max(0.0),
        Op::VividLight => s.lt(0.5).select(burn(2.0 * s), dodge(2.0 * s - 1.0)),
        Op::LinearLight => (2.0 * s + d - 1.0).clamp(0.0, 1.0),
        Op::PinLight => (2.0 * s - 1.0).gt(d).select((2.0 * s - 1.0).max(0.0), d.min(2.0 * s)),
        Op::HardMix => (s + d).lt(1.0).select(0.0, 1.0),
        _ => s,
    }
}

/// The least and the greatest component.
fn extremes([r, g, b]: Rgb<'_>) -> [Expr<'_>; 2] {
    [r.min(g).min(b), r.max(g).max(b)]
}

fn luminosity([r, g, b]: Rgb<'_>) -> Expr<'_> {
    0.30 * r + 0.59 * g + 0.11 * b
}

/// `base` with the saturation of `other`, and any luminosity.
fn with_saturation<'c>(base: Rgb<'c>, other: Rgb<'c>) -> Rgb<'c> {
    let ([min, max], [other_min, other_max]) = (extremes(base), extremes(other));
    base.map(|value| max.gt(min).select((value - min) * (other_max - other_min) / (max - min), 0.0))
}

/// `base` with the luminosity of `other`, drawn towards grey as far as it takes to lie between zero and one.
fn with_luminosity<'c>(base: Rgb<'c>, other: Rgb<'c>) -> Rgb<'c> {
    let shift = luminosity(other) - luminosity(base);
    let color = base.map(|value| value + shift);
    let (grey, [min, max]) = (luminosity(color), extremes(color));
    color.map(|value| {
        let value = min.lt(0.0).select(grey + (value - grey) * grey / (grey - min), value);
        max.gt(1.0).select(grey + (value - grey) * (1.0 - grey) / (max - grey), value)
    })
}

/// Component `at` of the operations from `Plus` on, which ignore the overlap.
fn combine_premultiplied<'c>(op: Op, source: Color<'c>, destination: Color<'c>, at: usize) -> Expr<'c> {
    let (s, d, s_alpha, d_alpha) = (source[at], destination[at], source[ALPHA], destination[ALPHA]);
    let alpha_sum = (s_alpha + d_alpha).min(1.0);
    match (op, at) {
        (Op::Plus, _) => s + d,
        (Op::PlusClamped, _) | (Op::PlusDarker, ALPHA) => (s + d).min(1.0),
        (Op::PlusClampedAlpha, _) => (s + d).min(alpha_sum),
        (Op::PlusDarker, _) => (alpha_sum - ((s_alpha - s) + (d_alpha - d))).max(0.0),
        (Op::Minus, _) => d - s,
        (Op::MinusClamped, _) => (d - s).max(0.0),
        (Op::Contrast, ..ALPHA) => 0.5 * d_alpha + 2.0 * (d - 0.5 * d_alpha) * (s - 0.5 * s_alpha),
        (Op::InvertOvg, ALPHA) => s + d - s * d,
        (Op::InvertOvg, _) => s_alpha * (1.0 - d) + (1.0 - s_alpha) * d,
        (Op::Red, 0) | (Op::Green, 1) | (Op::Blue, 2) => s,
        _ => d,
    }
}
