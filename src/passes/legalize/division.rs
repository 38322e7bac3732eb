//! Expands 32-bit integer division, which vector units lack. `wave` calls this after divergence analysis, since the
//! best method depends on whether the divisor is uniform.

use super::convert::{saturated_word, unsigned_to_float};
use super::word::{negate_by, sign_mask};
use crate::ir::{Builder, Op, Type, Value};

/// Emits a signed or unsigned quotient or remainder. If `broadcast` is given, `y` is a uniform scalar.
pub(crate) fn divide(b: &mut Builder, op: Op, x: Value, y: Value, broadcast: Option<BroadcastFn>) -> Value {
    let quotient = match (op, b.as_constant(y), broadcast) {
        (Op::Udiv | Op::Urem, Some(divisor @ 1..), _) => by_constant(b, x, divisor),
        (Op::Udiv | Op::Urem, _, Some(broadcast)) => return by_uniform(b, op, x, y, broadcast),
        (Op::Udiv | Op::Urem, ..) => unsigned_quotient(b, x, y),
        (.., Some(broadcast)) => return of_magnitudes(b, op, x, y, |b, op, x, y| by_uniform(b, op, x, y, broadcast)),
        _ => signed_quotient(b, x, y),
    };
    if matches!(op, Op::Udiv | Op::Sdiv) {
        return quotient;
    }
    let multiple = b.imul(quotient, y);
    b.isub(x, multiple)
}

/// Turns a scalar into a vector if the dividend is a vector, and otherwise leaves it alone.
pub(crate) type BroadcastFn = fn(&mut Builder, Value) -> Value;

/// A signed quotient or remainder, from the `unsigned` one of the magnitudes.
pub(super) fn of_magnitudes(
    b: &mut Builder,
    op: Op,
    x: Value,
    y: Value,
    unsigned: impl FnOnce(&mut Builder, Op, Value, Value) -> Value,
) -> Value {
    let (x_sign, y_sign) = (sign_mask(b, x), sign_mask(b, y));
    let (x, y) = (negate_by(b, x, x_sign), negate_by(b, y, y_sign));
    let (op, sign) = if op == Op::Sdiv { (Op::Udiv, b.xor(x_sign, y_sign)) } else { (Op::Urem, x_sign) };
    let magnitude = unsigned(b, op, x, y);
    negate_by(b, magnitude, sign)
}

/// Multiplies by a magic number, after Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
fn by_constant(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let shift = u64::from(divisor.ilog2());
    if divisor.is_power_of_two() {
        return b.with_constant(Op::Ushr, dividend, shift);
    }
    let multiplier = (1u64 << (32 + shift)).div_ceil(divisor);
    let rough = if multiplier * divisor - (1 << (32 + shift)) <= 1 << shift {
        b.with_constant(Op::Umulhi, dividend, multiplier)
    } else {
        // The multiplier needs 33 bits, so its top bit becomes an addition.
        let high = b.with_constant(Op::Umulhi, dividend, (((2 << shift) - divisor) << 32) / divisor + 1);
        let rest = b.isub(dividend, high);
        let half = b.with_constant(Op::Ushr, rest, 1);
        b.iadd(half, high)
    };
    b.with_constant(Op::Ushr, rough, shift)
}

/// Multiplies by a fixed-point reciprocal of a uniform divisor, which can be hoisted out of loops. The estimate is at
/// most one too small, and is then corrected.
fn by_uniform(b: &mut Builder, op: Op, x: Value, y: Value, broadcast: BroadcastFn) -> Value {
    let (all_ones, zero, by_zero) = (b.i32(u32::MAX), b.i32(0), b.with_constant(Op::Ieq, y, 0));
    // This is the one `udiv` that reaches a back end: it is scalar, and its divisor is not zero.
    let nonzero = b.with_constant(Op::Umax, y, 1);
    let (reciprocal, undefined) = (b.udiv(all_ones, nonzero), b.select(by_zero, all_ones, zero));
    let [y, reciprocal, undefined] = [y, reciprocal, undefined].map(|scalar| broadcast(b, scalar));
    let rough = b.umulhi(x, reciprocal);
    let multiple = b.imul(rough, y);
    let rest = b.isub(x, multiple);
    if op == Op::Urem {
        let less = b.isub(rest, y);
        return b.umin(rest, less);
    }
    let is_short = b.ule(y, rest);
    let correction = b.select(is_short, all_ones, zero);
    let quotient = b.isub(rough, correction);
    b.or(quotient, undefined)
}

/// Divides in double precision. A double holds any `u32`, and rounding never takes the quotient across an integer.
fn unsigned_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|word| unsigned_to_float(b, Type::F64, word));
    let quotient = b.fdiv(x, y);
    saturated_word(b, quotient)
}

fn signed_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let [dividend, divisor] = [x, y].map(|word| b.stof(Type::F64, word));
    let quotient = b.fdiv(dividend, divisor);
    let whole = b.ftos(Type::I32, quotient);
    let (by_zero, sign, all_ones) = (b.with_constant(Op::Ieq, y, 0), sign_mask(b, x), b.i32(u32::MAX));
    let defined = negate_by(b, all_ones, sign);
    b.select(by_zero, defined, whole)
}
