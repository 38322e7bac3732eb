//! Exponentials, logarithms, powers, roots and the hyperbolic functions.

use super::double_word::{DoubleWord, LN_2, SplitConstant};
use super::inverse_factorial;
use crate::ir::Expr;
use crate::math;
use std::f64::consts;

const LN_10: SplitConstant = [consts::LN_10, -2.1707562233822494e-16];
const LOG2_E: SplitConstant = [consts::LOG2_E, 2.0355273740931033e-17];
const LOG10_E: SplitConstant = [consts::LOG10_E, 1.098319650216765e-17];
const THIRD: SplitConstant = [1.0 / 3.0, 1.850371707708594e-17];

/// Cody-Waite range reduction. Returns `n` and `e^r - 1`, where `x = n * ln(2) + r` and `r` is small.
fn reduce(x: DoubleWord) -> (Expr, Expr) {
    let ln_2 = DoubleWord::constant(x.high, LN_2);
    let n = (x.high * consts::LOG2_E).round_even();
    let (r, error) = (x.high.minus_product(n, ln_2.high), x.low.minus_product(n, ln_2.low));
    let curve = r * r * r.series(2..r.by_width(8, 14), inverse_factorial);
    (n.to_int(), r + (error.mul_add(r + curve, error) + curve))
}

/// `e^x * 2^doublings`.
pub(super) fn scaled_exp(x: DoubleWord, doublings: i64) -> Expr {
    let (ty, saturated) = (x.high.ty(), x.high.by_width(110.0, 760.0));
    let low = x.high.abs().lt(saturated).select(x.low, x.low.like(0.0));
    let (n, excess) = reduce(DoubleWord { high: x.high.at_most(saturated).at_least(-saturated), low });
    // The power of two is applied as two factors, so that the result can be denormal or infinite.
    let first = n.signed_shr(1);
    (excess + 1.0) * first.power_of_two(ty) * (n - first + doublings).power_of_two(ty)
}

pub(crate) fn exp(x: Expr) -> Expr {
    scaled_exp(x.into(), 0)
}

pub(crate) fn exp2(x: Expr) -> Expr {
    scaled_exp(DoubleWord::constant(x, LN_2) * x, 0)
}

pub(crate) fn exp10(x: Expr) -> Expr {
    scaled_exp(DoubleWord::constant(x, LN_10) * x, 0)
}

pub(crate) fn expm1(x: Expr) -> Expr {
    let (n, excess) = reduce(x.at_most(x.by_width(89.0, 710.0)).at_least(-40.0).into());
    let half = (n - 1).power_of_two(x.ty());
    (half.mul_add(excess, half - 0.5) * 2.0).replace_if(x.abs().lt(1e-18), x)
}

/// The natural logarithm.
pub(super) fn ln(x: Expr) -> DoubleWord {
    let [significand, exponent] = math::frexp(x);
    let is_low = significand.lt(consts::FRAC_1_SQRT_2);
    let (m, exponent) = (significand.replace_if(is_low, significand * 2.0), exponent.replace_if(is_low, exponent - 1));
    // ln(m) = 2 (s + s^3 / 3 + s^5 / 5 + ...)
    let s = DoubleWord::from(m - 1.0) / DoubleWord::sum(m, m.like(1.0));
    let square = s * s;
    let tail = square.high * square.high.series(2..x.by_width(7, 13), |n| 1.0 / f64::from(2 * n + 1));
    let half = s + s * square * (DoubleWord::constant(x, THIRD) + tail);
    let whole = DoubleWord::constant(x, LN_2) * exponent.to_float_of(x.ty());
    let sum = (whole + DoubleWord { high: half.high * 2.0, low: half.low * 2.0 }).normalized();
    let high =
        sum.high.replace_if(!x.is_finite(), x).replace_if(x.eq(0.0), f64::NEG_INFINITY).replace_if(x.lt(0.0), f64::NAN);
    DoubleWord { high, ..sum }
}

pub(crate) fn log(x: Expr) -> Expr {
    ln(x).high
}

pub(crate) fn log2(x: Expr) -> Expr {
    (ln(x) * LOG2_E).rounded()
}

pub(crate) fn log10(x: Expr) -> Expr {
    (ln(x) * LOG10_E).rounded()
}

pub(crate) fn log1p(x: Expr) -> Expr {
    let sum = DoubleWord::sum(x, x.like(1.0));
    let rough = ln(sum.high);
    DoubleWord { low: rough.low + sum.low / sum.high, ..rough }.rounded().replace_if(x.eq(0.0), x)
}

/// The power that is defined as `e^(y ln(x))`.
pub(crate) fn powr<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    scaled_exp(ln(x) * y, 0)
}

pub(crate) fn pow<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let magnitude = powr(x.abs(), y).replace_if(x.eq(-1.0) & y.is_infinite(), 1.0);
    let (is_whole, half) = (y.trunc().eq(y), y * 0.5);
    let signed = magnitude.replace_if(is_whole & half.trunc().ne(half), magnitude.times_sign_of(x));
    signed.replace_if(x.lt(0.0) & x.is_finite() & !is_whole, f64::NAN).replace_if(x.eq(1.0) | y.eq(0.0), 1.0)
}

/// A 32-bit integer, exactly, in the float type of `model`. One single could not hold all its bits.
fn integer_as_double_word<'c>(n: Expr<'c>, model: Expr<'c>) -> DoubleWord<'c> {
    DoubleWord::sum((n & !0xff).to_float_of(model.ty()), (n & 0xff).to_float_of(model.ty()))
}

pub(crate) fn pown<'c>(x: Expr<'c>, n: Expr<'c>) -> Expr<'c> {
    let magnitude = scaled_exp(ln(x.abs()) * integer_as_double_word(n, x), 0);
    magnitude.replace_if((n & 1).ne(0), magnitude.times_sign_of(x)).replace_if(n.eq(0), 1.0)
}

pub(crate) fn rootn<'c>(x: Expr<'c>, n: Expr<'c>) -> Expr<'c> {
    let (magnitude, is_odd) = (scaled_exp(ln(x.abs()) / integer_as_double_word(n, x), 0), (n & 1).ne(0));
    magnitude.replace_if(is_odd, magnitude.times_sign_of(x)).replace_if(n.eq(0) | x.lt(0.0) & !is_odd, f64::NAN)
}

pub(crate) fn cbrt(x: Expr) -> Expr {
    scaled_exp(ln(x.abs()) * THIRD, 0).times_sign_of(x)
}

pub(crate) fn sinh(x: Expr) -> Expr {
    let (rising, square) = (scaled_exp(x.abs().into(), -1), x * x);
    let near_zero = (x * square).mul_add(square.series(1..x.by_width(6, 10), |n| inverse_factorial(2 * n + 1)), x);
    (rising - 0.25 / rising).times_sign_of(x).replace_if(square.lt(1.0), near_zero)
}

pub(crate) fn cosh(x: Expr) -> Expr {
    let rising = scaled_exp(x.abs().into(), -1);
    rising + 0.25 / rising
}

pub(crate) fn tanh(x: Expr) -> Expr {
    let excess = expm1(x.abs().at_most(20.0) * 2.0);
    (excess / (excess + 2.0)).times_sign_of(x)
}

/// `ln(1 + excess)`, the common form of `asinh` and `acosh`. For a huge `x` it is `ln(2 x)`, which is used instead
/// because `excess` may have overflowed.
fn inverse_hyperbolic<'c>(x: Expr<'c>, excess: Expr<'c>) -> Expr<'c> {
    let is_huge = x.gt(1e18);
    log1p(is_huge.select(x, excess)) + x.like(0.0).replace_if(is_huge, consts::LN_2)
}

pub(crate) fn asinh(x: Expr) -> Expr {
    inverse_hyperbolic(x.abs(), x.abs() + x * x / (x.mul_add(x, 1.0).sqrt() + 1.0)).times_sign_of(x)
}

pub(crate) fn acosh(x: Expr) -> Expr {
    inverse_hyperbolic(x, x - 1.0 + x.mul_add(x, -1.0).sqrt()).replace_if(x.lt(1.0), f64::NAN)
}

pub(crate) fn atanh(x: Expr) -> Expr {
    let magnitude = x.abs();
    (log1p(magnitude * 2.0 / (1.0 - magnitude)) * 0.5).times_sign_of(x).replace_if(magnitude.gt(1.0), f64::NAN)
}
