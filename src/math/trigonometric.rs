//! The circular functions and their inverses.

use super::{ROUNDER, bits_of, clamp, exceeds, has_sign_bit, like, odd_polynomial, on_bits, onto, polynomial};
use super::{widened, with, with_sign_of};
use crate::ir::{Builder, Op, Value};
use std::f32::consts::{FRAC_1_PI, FRAC_PI_2, PI};

/// The odd powers of `sin(x)` for `|x| <= pi/2`, within 1e-8 of its value.
const SIN: [f32; 5] = [1.0, -0.1666666, 0.008333069, -0.00019809772, 2.6060748e-6];
/// The even powers of `cos(x)` for `|x| <= pi/2`, within 6e-8.
const COS: [f32; 5] = [1.0, -0.4999993, 0.041663963, -0.0013855709, 2.3189034e-5];
/// The odd powers of `atan(x)` for `|x| <= 1`, within 2e-7 of its value.
const ATAN: [f32; 8] = [1.0, -0.33332393, 0.19974229, -0.14041407, 0.09968682, -0.06020597, 0.024736002, -0.004823059];
/// The odd powers of `asin(x)` for `|x| <= 1/2`, within 1e-7 of its value.
const ASIN: [f32; 5] = [1.0, 0.16665563, 0.07540941, 0.040006824, 0.050011568];

/// Pi as a sum. Both terms are positive, so that taking away none of them keeps a negative zero.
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
    widened(b, [x], |b, [x]| {
        let (sine, cosine) = (sin(b, x), cos(b, x));
        b.fdiv(sine, cosine)
    })
}

/// Extends a function of `[-pi/2, pi/2]` to one that changes sign with every half turn. The angle loses accuracy
/// slowly up to a million or so, and beyond that only the result's range is right.
fn periodic(b: &mut Builder, x: Value, central: fn(&mut Builder, Value) -> Value) -> Value {
    widened(b, [x], |b, [x]| {
        let biased = polynomial(b, x, &[ROUNDER, FRAC_1_PI]);
        let half_turns = with(b, Op::Fsub, biased, ROUNDER);
        let angle = PI_TERMS.into_iter().fold(x, |rest, term| {
            let term = like(b, x, term);
            b.ffnma(half_turns, term, rest)
        });
        let value = central(b, angle);
        let bounded = clamp(b, value, -1.0, 1.0);
        let count = bits_of(b, biased);
        let sign = b.with_constant(Op::Shl, count, 31);
        on_bits(b, Op::Xor, bounded, sign)
    })
}

pub(crate) fn atan(b: &mut Builder, x: Value) -> Value {
    widened(b, [x], |b, [x]| {
        let slope = b.fabs(x);
        let inverse = onto(b, Op::Fdiv, 1.0, slope);
        let (is_steep, ratio) = (exceeds(b, slope, 1.0), b.fmin(inverse, slope));
        let angle = odd_polynomial(b, ratio, &ATAN);
        let angle = complement_if(b, is_steep, FRAC_PI_2, angle);
        with_sign_of(b, angle, x)
    })
}

pub(crate) fn atan2(b: &mut Builder, y: Value, x: Value) -> Value {
    widened(b, [y, x], |b, [y, x]| {
        let (rise, run) = (b.fabs(y), b.fabs(x));
        let (short, long) = (b.fmin(run, rise), b.fmax(rise, run));
        let quotient = b.fdiv(short, long);
        // Two infinities make a diagonal, and two zeros lie on the axis.
        let (is_diagonal, is_origin, one) = (b.feq(short, long), with(b, Op::Feq, long, 0.0), like(b, x, 1.0));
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
    widened(b, [x], |b, [x]| {
        let (is_cosine, angle) = small_arc(b, x);
        let angle = complement_if(b, is_cosine, FRAC_PI_2, angle);
        with_sign_of(b, angle, x)
    })
}

pub(crate) fn acos(b: &mut Builder, x: Value) -> Value {
    widened(b, [x], |b, [x]| {
        let (is_cosine, angle) = small_arc(b, x);
        let (is_sine, is_left) = (b.not(is_cosine), has_sign_bit(b, x));
        let angle = complement_if(b, is_sine, FRAC_PI_2, angle);
        complement_if(b, is_left, PI, angle)
    })
}

/// Whether `|x|` is over a half; and its arccosine if so, else its arcsine.
fn small_arc(b: &mut Builder, x: Value) -> (Value, Value) {
    let magnitude = b.fabs(x);
    let is_cosine = exceeds(b, magnitude, 0.5);
    let haversine = polynomial(b, magnitude, &[0.5, -0.5]);
    let half_angle_sine = b.fsqrt(haversine);
    let sine = b.select(is_cosine, half_angle_sine, magnitude);
    let angle = odd_polynomial(b, sine, &ASIN);
    let doubled = b.fadd(angle, angle);
    (is_cosine, b.select(is_cosine, doubled, angle))
}

fn complement_if(b: &mut Builder, condition: Value, total: f32, angle: Value) -> Value {
    let complement = onto(b, Op::Fsub, total, angle);
    b.select(condition, complement, angle)
}
