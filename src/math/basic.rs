//! Functions that need no approximation.

use super::{bits_of, exactly, like, on_bits, onto, widened, with, with_sign_of};
use crate::ir::{Builder, Op, Value, to_f64};

pub(crate) fn is_nan(b: &mut Builder, x: Value) -> Value {
    b.fne(x, x)
}

pub(crate) fn is_inf(b: &mut Builder, x: Value) -> Value {
    let magnitude = b.fabs(x);
    with(b, Op::Feq, magnitude, f32::INFINITY)
}

pub(crate) fn inverse_sqrt(b: &mut Builder, x: Value) -> Value {
    widened(b, [x], |b, [x]| {
        let root = b.fsqrt(x);
        onto(b, Op::Fdiv, 1.0, root)
    })
}

/// `x - floor(x)`.
pub(crate) fn fract(b: &mut Builder, x: Value) -> Value {
    exactly(b, |b| {
        let whole = b.floor(x);
        b.fsub(x, whole)
    })
}

/// The fraction and the whole part of `x`, both with its sign.
pub(crate) fn modf(b: &mut Builder, x: Value) -> (Value, Value) {
    exactly(b, |b| {
        let whole = b.trunc(x);
        let difference = b.fsub(x, whole);
        let (is_whole, zero) = (b.feq(x, whole), like(b, x, 0.0));
        let zero = with_sign_of(b, zero, x);
        (b.select(is_whole, zero, difference), whole)
    })
}

/// A zero itself, and otherwise one with the sign of `x`.
pub(crate) fn fsign(b: &mut Builder, x: Value) -> Value {
    let (is_zero, one) = (with(b, Op::Feq, x, 0.0), like(b, x, 1.0));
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
    widened(b, [x, y], |b, [x, y]| {
        let quotient = b.fdiv(x, y);
        let whole = round(b, quotient);
        b.ffnma(whole, y, x)
    })
}

/// The minimum, ignoring a NaN as GPUs do. Of two zeros it is either.
pub(crate) fn min_number(b: &mut Builder, x: Value, y: Value) -> Value {
    ignoring_nan(b, x, y, Builder::fmin)
}

/// The maximum, ignoring a NaN as GPUs do. Of two zeros it is either.
pub(crate) fn max_number(b: &mut Builder, x: Value, y: Value) -> Value {
    ignoring_nan(b, x, y, Builder::fmax)
}

/// `pick` already ignores a NaN in its first operand. A constant goes second, so that the test of that one folds away.
fn ignoring_nan(b: &mut Builder, x: Value, y: Value, pick: fn(&mut Builder, Value, Value) -> Value) -> Value {
    let (x, y) = if b.as_constant(x).is_some() { (y, x) } else { (x, y) };
    let (picked, missing) = (pick(b, x, y), is_nan(b, y));
    b.select(missing, x, picked)
}

/// The minimum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmin(b: &mut Builder, x: Value, y: Value) -> Value {
    extreme(b, x, y, Builder::fmin, Op::Or)
}

/// The maximum, ignoring a NaN. Negative zero is below positive zero.
pub(crate) fn nmax(b: &mut Builder, x: Value, y: Value) -> Value {
    extreme(b, x, y, Builder::fmax, Op::And)
}

fn extreme(b: &mut Builder, x: Value, y: Value, pick: fn(&mut Builder, Value, Value) -> Value, tie: Op) -> Value {
    let picked = pick(b, x, y);
    if b.as_constant(y).is_some_and(|bits| to_f64(b.ty(y), bits).abs() > 0.0) {
        return picked;
    }
    let (missing, equal, y_bits) = (is_nan(b, y), b.feq(x, y), bits_of(b, y));
    let (unequal, tied) = (b.select(missing, x, picked), on_bits(b, tie, x, y_bits));
    b.select(equal, tied, unequal)
}
