//! The trigonometric functions and their inverses, with Vulkan's accuracy.

use super::{
    ROUNDER, bits_of, clamp, constant_like, constant_op, has_sign_bit, is_greater, odd_polynomial, op_on_bits,
    polynomial,
};
use super::{op_constant, with_f16_widened, with_sign_of};
use crate::ir::{Builder, Op, Value};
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

pub(crate) fn sin(b: &mut Builder, x: Value) -> Value {
    periodic(b, x, |b, angle| odd_polynomial(b, angle, &SIN))
}

pub(crate) fn cos(b: &mut Builder, x: Value) -> Value {
    periodic(b, x, |b, angle| {
        let square = b.fmul(angle, angle);
        polynomial(b, square, &COS)
    })
}

pub(crate) fn tan(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let (sine, cosine) = (sin(b, x), cos(b, x));
        b.fdiv(sine, cosine)
    })
}

/// Extends `central`, a function on `[-pi/2, pi/2]`, to one that changes sign with every multiple of pi. The reduced
/// angle loses accuracy slowly up to a million or so, and beyond that only the result's range is right.
fn periodic(b: &mut Builder, x: Value, central: fn(&mut Builder, Value) -> Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let biased = polynomial(b, x, &[ROUNDER, FRAC_1_PI]);
        let half_turns = op_constant(b, Op::Fsub, biased, ROUNDER);
        let angle = PI_TERMS.into_iter().fold(x, |rest, term| {
            let term = constant_like(b, x, term);
            b.ffnma(half_turns, term, rest)
        });
        let value = central(b, angle);
        let bounded = clamp(b, value, -1.0, 1.0);
        let count = bits_of(b, biased);
        let sign = b.with_constant(Op::Shl, count, 31);
        op_on_bits(b, Op::Xor, bounded, sign)
    })
}

pub(crate) fn atan(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let slope = b.fabs(x);
        let inverse = constant_op(b, Op::Fdiv, 1.0, slope);
        let (is_steep, ratio) = (is_greater(b, slope, 1.0), b.fmin(inverse, slope));
        let angle = odd_polynomial(b, ratio, &ATAN);
        let angle = complement_if(b, is_steep, FRAC_PI_2, angle);
        with_sign_of(b, angle, x)
    })
}

pub(crate) fn atan2(b: &mut Builder, y: Value, x: Value) -> Value {
    with_f16_widened(b, [y, x], |b, [y, x]| {
        let (rise, run) = (b.fabs(y), b.fabs(x));
        let (short, long) = (b.fmin(run, rise), b.fmax(rise, run));
        let quotient = b.fdiv(short, long);
        // Two infinities make a diagonal, and two zeros lie on the axis.
        let (is_diagonal, is_origin, one) =
            (b.feq(short, long), op_constant(b, Op::Feq, long, 0.0), constant_like(b, x, 1.0));
        let ratio = b.select(is_diagonal, one, quotient);
        let ratio = b.select(is_origin, short, ratio);
        let (is_steep, is_left) = (b.flt(run, rise), has_sign_bit(b, x));
        let angle = odd_polynomial(b, ratio, &ATAN);
        let angle = complement_if(b, is_steep, FRAC_PI_2, angle);
        let angle = complement_if(b, is_left, PI, angle);
        with_sign_of(b, angle, y)
    })
}

pub(crate) fn asin(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let (is_cosine, angle) = small_arc(b, x);
        let angle = complement_if(b, is_cosine, FRAC_PI_2, angle);
        with_sign_of(b, angle, x)
    })
}

pub(crate) fn acos(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let (is_cosine, angle) = small_arc(b, x);
        let (is_sine, is_left) = (b.not(is_cosine), has_sign_bit(b, x));
        let angle = complement_if(b, is_sine, FRAC_PI_2, angle);
        complement_if(b, is_left, PI, angle)
    })
}

/// Whether `|x| > 1/2`; and `acos(|x|)` if so, else `asin(|x|)`.
fn small_arc(b: &mut Builder, x: Value) -> (Value, Value) {
    let magnitude = b.fabs(x);
    let is_cosine = is_greater(b, magnitude, 0.5);
    let haversine = polynomial(b, magnitude, &[0.5, -0.5]);
    let half_angle_sine = b.fsqrt(haversine);
    let sine = b.select(is_cosine, half_angle_sine, magnitude);
    let angle = odd_polynomial(b, sine, &ASIN);
    let doubled = b.fadd(angle, angle);
    (is_cosine, b.select(is_cosine, doubled, angle))
}

/// `total - angle` where `condition` holds, else `angle`.
fn complement_if(b: &mut Builder, condition: Value, total: f32, angle: Value) -> Value {
    let complement = constant_op(b, Op::Fsub, total, angle);
    b.select(condition, complement, angle)
}
