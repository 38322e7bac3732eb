//! The hyperbolic functions and their inverses, with Vulkan's accuracy.

use super::exponential::{exp, exp_minus_one, log_one_plus};
use super::{constant_like, constant_op, is_greater, odd_polynomial, op_constant, with_f16_widened, with_sign_of};
use crate::ir::{Builder, Op, Value};
use std::f32::consts::LN_2;

/// The odd powers of the Taylor series of `sinh(x)`, with a relative error under 3e-8 for `|x| <= 1`.
const SINH: [f32; 5] = [1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362880.0];
/// From here on, `tanh` rounds to one.
const TANH_SATURATES: f32 = 10.0;
/// From here on, adding one is lost to rounding.
const HUGE: f32 = (1 << 24) as f32;

pub(crate) fn sinh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let (rising, falling) = half_exponentials(b, x);
        let (is_large, large, small) = (is_greater(b, x, 1.0), b.fsub(rising, falling), odd_polynomial(b, x, &SINH));
        b.select(is_large, large, small)
    })
}

pub(crate) fn cosh(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let magnitude = b.fabs(x);
        let (rising, falling) = half_exponentials(b, magnitude);
        b.fadd(rising, falling)
    })
}

pub(crate) fn tanh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let x = constant_op(b, Op::Fmin, TANH_SATURATES, x);
        let doubled = b.fadd(x, x);
        let numerator = exp_minus_one(b, doubled);
        let denominator = op_constant(b, Op::Fadd, numerator, 2.0);
        b.fdiv(numerator, denominator)
    })
}

pub(crate) fn asinh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        // `sqrt(x^2 + 1) - 1`, without the cancellation.
        let square = b.fmul(x, x);
        let sum = op_constant(b, Op::Fadd, square, 1.0);
        let root = b.fsqrt(sum);
        let conjugate = op_constant(b, Op::Fadd, root, 1.0);
        let excess = b.fdiv(square, conjugate);
        inverse_hyperbolic(b, x, excess)
    })
}

pub(crate) fn acosh(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let (below, above) = (op_constant(b, Op::Fsub, x, 1.0), op_constant(b, Op::Fadd, x, 1.0));
        let roots = [below, above].map(|factor| b.fsqrt(factor));
        let root = b.fmul(roots[0], roots[1]);
        inverse_hyperbolic(b, below, root)
    })
}

pub(crate) fn atanh(b: &mut Builder, x: Value) -> Value {
    odd(b, x, |b, x| {
        let (doubled, gap) = (b.fadd(x, x), constant_op(b, Op::Fsub, 1.0, x));
        let ratio = b.fdiv(doubled, gap);
        let logarithm = log_one_plus(b, ratio);
        op_constant(b, Op::Fmul, logarithm, 0.5)
    })
}

/// Extends a function of non-negative numbers to an odd function.
fn odd(b: &mut Builder, x: Value, positive: fn(&mut Builder, Value) -> Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let magnitude = b.fabs(x);
        let result = positive(b, magnitude);
        with_sign_of(b, result, x)
    })
}

/// `e^x / 2` and `e^-x / 2`.
fn half_exponentials(b: &mut Builder, x: Value) -> (Value, Value) {
    // Vulkan defines the precision by a formula that overflows where `e^x` does, a little before these would.
    let whole = exp(b, x);
    let rising = op_constant(b, Op::Fmul, whole, 0.5);
    (rising, constant_op(b, Op::Fdiv, 0.25, rising))
}

/// `ln(1 + x + twin)`, the common form of `asinh` and `acosh`. For a huge `x`, `twin` is about equal to it but may have
/// overflowed, so the result is taken as `ln(x) + ln(2)`.
fn inverse_hyperbolic(b: &mut Builder, x: Value, twin: Value) -> Value {
    let (is_huge, sum) = (is_greater(b, x, HUGE), b.fadd(x, twin));
    let argument = b.select(is_huge, x, sum);
    let logarithm = log_one_plus(b, argument);
    let (ln_2, zero) = (constant_like(b, x, LN_2), constant_like(b, x, 0.0));
    let doubling = b.select(is_huge, ln_2, zero);
    b.fadd(logarithm, doubling)
}
