//! The trigonometric functions and their inverses, with Vulkan's accuracy.

use super::{ROUNDER, UnaryFn, odd_polynomial, widened};
use crate::ir::{Expr, Op};
use std::f32::consts::{FRAC_1_PI, FRAC_PI_2, PI};

/// The odd powers of `sin(x)` for `|x| <= pi/2`, with a relative error under 1e-8.
const SIN: [f32; 5] = [1.0, -0.1666666, 0.008333069, -0.00019809772, 2.6060748e-6];
/// The even powers of `cos(x)` for `|x| <= pi/2`, with an absolute error under 6e-8.
const COS: [f32; 5] = [1.0, -0.4999993, 0.041663963, -0.0013855709, 2.3189034e-5];
/// The odd powers of `atan(x)` for `|x| <= 1`, with a relative error under 2e-7.
const ATAN: [f32; 8] = [1.0, -0.33332393, 0.19974229, -0.14041407, 0.09968682, -0.06020597, 0.024736002, -0.004823059];
/// The odd powers of `asin(x)` for `|x| <= 1/2`, with a relative error under 1e-7.
const ASIN: [f32; 5] = [1.0, 0.16665563, 0.07540941, 0.040006824, 0.050011568];

/// Pi as two terms, for Cody-Waite reduction. Both are positive, so that subtracting zero times each keeps a -0.
const PI_TERMS: [f32; 2] = [PI.next_down(), (std::f64::consts::PI - PI.next_down() as f64) as f32];

pub(crate) fn sin(x: Expr) -> Expr {
    periodic(x, |angle| odd_polynomial(angle, &SIN))
}

pub(crate) fn cos(x: Expr) -> Expr {
    periodic(x, |angle| (angle * angle).polynomial(&COS))
}

pub(crate) fn tan(x: Expr) -> Expr {
    widened([x], |[x]| sin(x) / cos(x))
}

/// Extends `central`, a function on `[-pi/2, pi/2]`, to one that changes sign with every multiple of pi. The reduced
/// angle loses accuracy slowly up to a million or so, and beyond that only the result's range is right.
fn periodic(x: Expr, central: UnaryFn) -> Expr {
    widened([x], |[x]| {
        let biased = x.mul_add(FRAC_1_PI, ROUNDER);
        let half_turns = biased - ROUNDER;
        let angle = PI_TERMS.into_iter().fold(x, |rest, term| rest.minus_product(half_turns, term));
        central(angle).at_most(1.0).at_least(-1.0).on_bits(Op::Xor, biased.bits() << 31)
    })
}

pub(crate) fn atan(x: Expr) -> Expr {
    widened([x], |[x]| {
        let slope = x.abs();
        let (inverse, is_steep) = (1.0 / slope, slope.gt(1.0));
        complement_if(is_steep, FRAC_PI_2, odd_polynomial(inverse.min(slope), &ATAN)).with_sign_of(x)
    })
}

pub(crate) fn atan2<'c>(y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
    widened([y, x], |[y, x]| {
        let (rise, run) = (y.abs(), x.abs());
        let (short, long) = (run.min(rise), rise.max(run));
        // Two infinities make a diagonal, and two zeros lie on the axis.
        let (quotient, is_diagonal, is_origin) = (short / long, short.eq(long), long.eq(0.0));
        let ratio = quotient.replace_if(is_diagonal, 1.0).replace_if(is_origin, short);
        let (is_steep, is_left) = (run.lt(rise), x.has_sign_bit());
        let angle = complement_if(is_steep, FRAC_PI_2, odd_polynomial(ratio, &ATAN));
        complement_if(is_left, PI, angle).with_sign_of(y)
    })
}

pub(crate) fn asin(x: Expr) -> Expr {
    widened([x], |[x]| {
        let [is_cosine, angle] = small_arc(x);
        complement_if(is_cosine, FRAC_PI_2, angle).with_sign_of(x)
    })
}

pub(crate) fn acos(x: Expr) -> Expr {
    widened([x], |[x]| {
        let [is_cosine, angle] = small_arc(x);
        let (is_sine, is_left) = (!is_cosine, x.has_sign_bit());
        complement_if(is_left, PI, complement_if(is_sine, FRAC_PI_2, angle))
    })
}

/// Whether `|x| > 1/2`; and `acos(|x|)` if so, else `asin(|x|)`.
fn small_arc(x: Expr) -> [Expr; 2] {
    let magnitude = x.abs();
    let (is_cosine, half_angle_sine) = (magnitude.gt(0.5), magnitude.mul_add(-0.5, 0.5).sqrt());
    let angle = odd_polynomial(is_cosine.select(half_angle_sine, magnitude), &ASIN);
    [is_cosine, is_cosine.select(angle + angle, angle)]
}

/// `total - angle` where `condition` holds, else `angle`.
fn complement_if<'c>(condition: Expr<'c>, total: f32, angle: Expr<'c>) -> Expr<'c> {
    angle.replace_if(condition, f64::from(total) - angle)
}
