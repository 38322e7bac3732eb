//! The hyperbolic functions and their inverses, with Vulkan's accuracy.

use super::exponential::{exp, exp_minus_one, log_one_plus};
use super::{UnaryFn, odd_polynomial, widened};
use crate::ir::Expr;
use std::f32::consts::LN_2;

/// The odd powers of the Taylor series of `sinh(x)`, with a relative error under 3e-8 for `|x| <= 1`.
const SINH: [f32; 5] = [1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362880.0];
/// From here on, `tanh` rounds to one.
const TANH_SATURATES: f32 = 10.0;
/// From here on, adding one is lost to rounding.
const HUGE: f32 = (1 << 24) as f32;

pub(crate) fn sinh(x: Expr) -> Expr {
    odd(x, |x| {
        let [rising, falling] = half_exponentials(x);
        x.gt(1.0).select(rising - falling, odd_polynomial(x, &SINH))
    })
}

pub(crate) fn cosh(x: Expr) -> Expr {
    widened([x], |[x]| {
        let [rising, falling] = half_exponentials(x.abs());
        rising + falling
    })
}

pub(crate) fn tanh(x: Expr) -> Expr {
    odd(x, |x| {
        let x = x.at_most(TANH_SATURATES);
        let excess = exp_minus_one(x + x);
        excess / (excess + 2.0)
    })
}

pub(crate) fn asinh(x: Expr) -> Expr {
    odd(x, |x| {
        let square = x * x;
        // `sqrt(x^2 + 1) - 1`, without the cancellation.
        inverse_hyperbolic(x, square / ((square + 1.0).sqrt() + 1.0))
    })
}

pub(crate) fn acosh(x: Expr) -> Expr {
    widened([x], |[x]| {
        let (below, above) = (x - 1.0, x + 1.0);
        inverse_hyperbolic(below, below.sqrt() * above.sqrt())
    })
}

pub(crate) fn atanh(x: Expr) -> Expr {
    odd(x, |x| log_one_plus((x + x) / (1.0 - x)) * 0.5)
}

/// Extends a function of non-negative numbers to an odd function.
fn odd(x: Expr, positive: UnaryFn) -> Expr {
    widened([x], |[x]| positive(x.abs()).with_sign_of(x))
}

/// `e^x / 2` and `e^-x / 2`.
fn half_exponentials(x: Expr) -> [Expr; 2] {
    // Vulkan defines the precision by a formula that overflows where `e^x` does, a little before these would.
    let rising = exp(x) * 0.5;
    [rising, 0.25 / rising]
}

/// `ln(1 + x + twin)`, the common form of `asinh` and `acosh`. For a huge `x`, `twin` is about equal to it but may have
/// overflowed, so the result is taken as `ln(x) + ln(2)`.
fn inverse_hyperbolic<'c>(x: Expr<'c>, twin: Expr<'c>) -> Expr<'c> {
    let is_huge = x.gt(HUGE);
    log_one_plus(is_huge.select(x, x + twin)) + is_huge.select(LN_2, 0.0)
}
