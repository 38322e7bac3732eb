//! The math functions that need no polynomial approximation.

use super::{
    bits_of, constant_like, constant_op, op_constant, op_on_bits, with_exact_flag, with_f16_widened, with_sign_of,
};
use crate::ir::{Builder, Op, Value, to_f64};

pub(crate) fn is_nan(b: &mut Builder, x: Value) -> Value {
    b.fne(x, x)
}

pub(crate) fn is_inf(b: &mut Builder, x: Value) -> Value {
    let magnitude = b.fabs(x);
    op_constant(b, Op::Feq, magnitude, f32::INFINITY)
}

pub(crate) fn inverse_sqrt(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let root = b.fsqrt(x);
        constant_op(b, Op::Fdiv, 1.0, root)
    })
}

/// `x - floor(x)`.
pub(crate) fn fract(b: &mut Builder, x: Value) -> Value {
    with_exact_flag(b, |b| {
        let whole = b.floor(x);
        b.fsub(x, whole)
    })
}

/// The fractional and the integer part of `x`, both with its sign.
pub(crate) fn modf(b: &mut Builder, x: Value) -> (Value, Value) {
    with_exact_flag(b, |b| {
        let whole = b.trunc(x);
        let difference = b.fsub(x, whole);
        let (is_whole, zero) = (b.feq(x, whole), constant_like(b, x, 0.0));
        let zero = with_sign_of(b, zero, x);
        (b.select(is_whole, zero, difference), whole)
    })
}

/// One with the sign of `x`, or `x` itself if it is a zero.
pub(crate) fn fsign(b: &mut Builder, x: Value) -> Value {
    let (is_zero, one) = (op_constant(b, Op::Feq, x, 0.0), constant_like(b, x, 1.0));
    let unit = with_sign_of(b, one, x);
    b.select(is_zero, x, unit)
}

/// `x - y * floor(x / y)`.
pub(crate) fn fmod(b: &mut Builder, x: Value, y: Value) -> Value {
    remainder(b, x, y, Builder::floor)
}

/// `x - y * trunc(x / y)`.
pub(crate) fn frem(b: &mut Builder, x: Value, y: Value) -> Value {
    remainder(b, x, y, Builder::trunc)
}

fn remainder(b: &mut Builder, x: Value, y: Value, round: fn(&mut Builder, Value) -> Value) -> Value {
    with_f16_widened(b, [x, y], |b, [x, y]| {
        let quotient = b.fdiv(x, y);
        let whole = round(b, quotient);
        b.ffnma(whole, y, x)
    })
}

/// The minimum, ignoring a NaN as GPUs do. Given zeros of both signs, it may return either.
pub(crate) fn min_number(b: &mut Builder, x: Value, y: Value) -> Value {
    ignoring_nan(b, x, y, Builder::fmin)
}

/// The maximum, ignoring a NaN as GPUs do. Given zeros of both signs, it may return either.
pub(crate) fn max_number(b: &mut Builder, x: Value, y: Value) -> Value {
    ignoring_nan(b, x, y, Builder::fmax)
}

/// `pick` already ignores a NaN in its first operand, so only the second is tested. A constant goes second, so that the
/// test folds away.
fn ignoring_nan(b: &mut Builder, x: Value, y: Value, pick: fn(&mut Builder, Value, Value) -> Value) -> Value {
    let (x, y) = if b.as_constant(x).is_some() { (y, x) } else { (x, y) };
    let (picked, missing) = (pick(b, x, y), is_nan(b, y));
    b.select(missing, x, picked)
}

/// The minimum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmin(b: &mut Builder, x: Value, y: Value) -> Value {
    min_or_max(b, x, y, Builder::fmin, Op::Or)
}

/// The maximum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmax(b: &mut Builder, x: Value, y: Value) -> Value {
    min_or_max(b, x, y, Builder::fmax, Op::And)
}

/// The minimum or maximum by `pick`. Equal operands are combined bitwise by `tie`, which orders signed zeros.
fn min_or_max(b: &mut Builder, x: Value, y: Value, pick: fn(&mut Builder, Value, Value) -> Value, tie: Op) -> Value {
    let picked = pick(b, x, y);
    if b.as_constant(y).is_some_and(|bits| to_f64(b.ty(y), bits).abs() > 0.0) {
        return picked;
    }
    let (missing, equal, y_bits) = (is_nan(b, y), b.feq(x, y), bits_of(b, y));
    let (unequal, tied) = (b.select(missing, x, picked), op_on_bits(b, tie, x, y_bits));
    b.select(equal, tied, unequal)
}
