//! The hyperbolic functions and their inverses.

use super::exponential::{exp, exp_minus_one, log_one_plus};
use super::{exceeds, like, odd_polynomial, onto, widened, with, with_sign_of};
use crate::ir::{Builder, Op, Value};
use std::f32::consts::LN_2;

/// The odd powers of the Taylor series of `sinh(x)`, within 3e-8 of its value for `|x| <= 1`.
const SINH: [f32; 5] = [1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362880.0];
/// From here on, `tanh` rounds to one.
const TANH_SATURATES: f32 = 10.0;
/// From here on, adding one changes nothing that matters.
const HUGE: f32 = (1 << 24) as f32;

pub(crate) fn sinh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let (rising, falling) = half_exponentials(b, x);
        let (is_large, large, small) = (exceeds(b, x, 1.0), b.fsub(rising, falling), odd_polynomial(b, x, &SINH));
        b.select(is_large, large, small)
    })
}

pub(crate) fn cosh(b: &mut Builder, x: Value) -> Value {
    widened(b, [x], |b, [x]| {
        let magnitude = b.fabs(x);
        let (rising, falling) = half_exponentials(b, magnitude);
        b.fadd(rising, falling)
    })
}

pub(crate) fn tanh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let x = onto(b, Op::Fmin, TANH_SATURATES, x);
        let doubled = b.fadd(x, x);
        let numerator = exp_minus_one(b, doubled);
        let denominator = with(b, Op::Fadd, numerator, 2.0);
        b.fdiv(numerator, denominator)
    })
}

pub(crate) fn asinh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        // `sqrt(x^2 + 1) - 1`, without the cancellation.
        let square = b.fmul(x, x);
        let sum = with(b, Op::Fadd, square, 1.0);
        let root = b.fsqrt(sum);
        let conjugate = with(b, Op::Fadd, root, 1.0);
        let excess = b.fdiv(square, conjugate);
        area(b, x, excess)
    })
}

pub(crate) fn acosh(b: &mut Builder, x: Value) -> Value {
    widened(b, [x], |b, [x]| {
        let (below, above) = (with(b, Op::Fsub, x, 1.0), with(b, Op::Fadd, x, 1.0));
        let roots = [below, above].map(|factor| b.fsqrt(factor));
        let root = b.fmul(roots[0], roots[1]);
        area(b, below, root)
    })
}

pub(crate) fn atanh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let (doubled, gap) = (b.fadd(x, x), onto(b, Op::Fsub, 1.0, x));
        let ratio = b.fdiv(doubled, gap);
        let logarithm = log_one_plus(b, ratio);
        with(b, Op::Fmul, logarithm, 0.5)
    })
}

/// Extends a function of numbers that are not negative to an odd one.
fn odd(b: &mut Builder, x: Value, positive: fn(&mut Builder, Value) -> Value) -> Value {
    widened(b, [x], |b, [x]| {
        let magnitude = b.fabs(x);
        let result = positive(b, magnitude);
        with_sign_of(b, result, x)
    })
}

/// `e^x / 2` and `e^-x / 2`.
fn half_exponentials(b: &mut Builder, x: Value) -> (Value, Value) {
    // Vulkan defines the precision by a formula that overflows where `e^x` does, a little before these would.
    let whole = exp(b, x);
    let rising = with(b, Op::Fmul, whole, 0.5);
    (rising, onto(b, Op::Fdiv, 0.25, rising))
}

/// `ln(1 + x + twin)`, where `twin` is as good as `x` once that is huge, but may have overflowed.
fn area(b: &mut Builder, x: Value, twin: Value) -> Value {
    let (is_huge, sum) = (exceeds(b, x, HUGE), b.fadd(x, twin));
    let argument = b.select(is_huge, x, sum);
    let logarithm = log_one_plus(b, argument);
    let (ln_2, zero) = (like(b, x, LN_2), like(b, x, 0.0));
    let doubling = b.select(is_huge, ln_2, zero);
    b.fadd(logarithm, doubling)
}
