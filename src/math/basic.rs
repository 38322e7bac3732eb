//! The math functions that need no polynomial approximation.

use super::widened;
use crate::ir::{Expr, Op};

pub(crate) fn inverse_sqrt(x: Expr) -> Expr {
    widened([x], |[x]| 1.0 / x.sqrt())
}

/// `x - floor(x)`.
pub(crate) fn fract(x: Expr) -> Expr {
    x.code.exact(|| x - x.floor())
}

/// The fractional and the integer part of `x`, both with its sign.
pub(crate) fn modf(x: Expr) -> [Expr; 2] {
    x.code.exact(|| {
        let whole = x.trunc();
        [(x - whole).replace_if(x.eq(whole), x.like(0.0).with_sign_of(x)), whole]
    })
}

/// One with the sign of `x`, or `x` itself if it is a zero.
pub(crate) fn fsign(x: Expr) -> Expr {
    x.eq(0.0).select(x, x.like(1.0).with_sign_of(x))
}

/// `x - y * floor(x / y)`.
pub(crate) fn fmod<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    widened([x, y], |[x, y]| x.minus_product((x / y).floor(), y))
}

/// `x - y * trunc(x / y)`.
pub(crate) fn frem<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    widened([x, y], |[x, y]| x.minus_product((x / y).trunc(), y))
}

/// The minimum, ignoring a NaN as GPUs do. Given zeros of both signs, it may return either.
pub(crate) fn min_number<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    ignoring_nan(x, y, Op::Fmin)
}

/// The maximum, ignoring a NaN as GPUs do. Given zeros of both signs, it may return either.
pub(crate) fn max_number<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    ignoring_nan(x, y, Op::Fmax)
}

/// `pick` already ignores a NaN in its first operand, so only the second is tested. A constant goes second, so that the
/// test folds away.
fn ignoring_nan<'c>(x: Expr<'c>, y: Expr<'c>, pick: Op) -> Expr<'c> {
    let (x, y) = if x.constant().is_some() { (y, x) } else { (x, y) };
    x.binary(pick, y).replace_if(y.is_nan(), x)
}

/// The minimum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmin<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    min_or_max(x, y, Op::Fmin, Op::Or)
}

/// The maximum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmax<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    min_or_max(x, y, Op::Fmax, Op::And)
}

/// The minimum or maximum by `pick`. Equal operands are combined bitwise by `tie`, which orders signed zeros.
fn min_or_max<'c>(x: Expr<'c>, y: Expr<'c>, pick: Op, tie: Op) -> Expr<'c> {
    let picked = x.binary(pick, y);
    if y.float_constant().is_some_and(|y| y.abs() > 0.0) {
        return picked;
    }
    let (is_missing, is_tied, y_bits) = (y.is_nan(), x.eq(y), y.bits());
    picked.replace_if(is_missing, x).replace_if(is_tied, x.on_bits(tie, y_bits))
}
