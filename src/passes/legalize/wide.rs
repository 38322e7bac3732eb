//! Legalises 64-bit integers, as pairs of 32-bit words.

use super::convert::{pair_to_double, split_double};
use super::word::{self, sign_mask};
use crate::ir::{Builder, Op, Type, Value, Values};
use smallvec::smallvec;

#[derive(Clone, Copy)]
pub(super) struct WordPair {
    pub low: Value,
    pub high: Value,
}

impl From<&[Value]> for WordPair {
    fn from(pieces: &[Value]) -> Self {
        Self { low: pieces[0], high: pieces[1] }
    }
}

impl From<WordPair> for Values {
    fn from(pair: WordPair) -> Self {
        smallvec![pair.low, pair.high]
    }
}

impl WordPair {
    pub(super) fn zero_extended(b: &mut Builder, low: Value) -> Self {
        Self { low, high: b.i32(0) }
    }

    /// The halves of a 64-bit value.
    pub(super) fn unpack(b: &mut Builder, value: Value) -> Self {
        Self { low: b.low(value), high: b.high(value) }
    }

    /// All ones where `condition` holds, else `self`.
    pub(super) fn saturate_if(self, b: &mut Builder, condition: Value) -> Self {
        let all_ones = b.i32(u32::MAX);
        select(b, condition, Self::twice(all_ones), self)
    }

    fn twice(word: Value) -> Self {
        Self { low: word, high: word }
    }
}

/// Any integer operation. One with a single operand ignores `y`.
pub(super) fn arithmetic(b: &mut Builder, op: Op, x: WordPair, y: WordPair) -> Values {
    let result = match op {
        Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => return smallvec![compare(b, op, x, y)],
        Op::Iadd => add(b, x, y),
        Op::Isub => subtract(b, x, y),
        Op::Imul => multiply(b, x, y),
        Op::Umulhi => unsigned_high_product(b, x, y),
        Op::Smulhi => signed_high_product(b, x, y),
        Op::Udiv => divide(b, x, y).0,
        Op::Urem => divide(b, x, y).1,
        Op::Sdiv | Op::Srem => divide_magnitudes(b, op, x, y),
        Op::Smin | Op::Smax | Op::Umin | Op::Umax => {
            let is_less = compare(b, if matches!(op, Op::Smin | Op::Smax) { Op::Slt } else { Op::Ult }, x, y);
            if matches!(op, Op::Smin | Op::Umin) { select(b, is_less, x, y) } else { select(b, is_less, y, x) }
        }
        Op::Shl | Op::Ushr | Op::Sshr => shift(b, op, x, y.low),
        Op::Popcount | Op::Clz | Op::Ctz => count_bits(b, op, x),
        Op::BitReverse => each(b, op, WordPair { low: x.high, high: x.low }, y),
        Op::And | Op::Or | Op::Xor | Op::Not => each(b, op, x, y),
        _ => unreachable!("{op:?} is not an operation on integers"),
    };
    result.into()
}

/// `op` of the low halves, and of the high halves.
fn each(b: &mut Builder, op: Op, x: WordPair, y: WordPair) -> WordPair {
    WordPair { low: word::arithmetic(b, op, x.low, y.low), high: word::arithmetic(b, op, x.high, y.high) }
}

fn select(b: &mut Builder, condition: Value, yes: WordPair, no: WordPair) -> WordPair {
    WordPair { low: b.select(condition, yes.low, no.low), high: b.select(condition, yes.high, no.high) }
}

fn compare(b: &mut Builder, op: Op, x: WordPair, y: WordPair) -> Value {
    let (low_op, high_op) = match op {
        Op::Ieq | Op::Ine => {
            let halves = each(b, op, x, y);
            return b.apply(if op == Op::Ieq { Op::And } else { Op::Or }, &[halves.low, halves.high]);
        }
        Op::Slt => (Op::Ult, Op::Slt),
        Op::Sle => (Op::Ule, Op::Slt),
        _ => (op, Op::Ult),
    };
    let (low, high) = (word::arithmetic(b, low_op, x.low, y.low), word::arithmetic(b, high_op, x.high, y.high));
    let is_tie = b.ieq(x.high, y.high);
    b.select(is_tie, low, high)
}

fn add(b: &mut Builder, x: WordPair, y: WordPair) -> WordPair {
    let sum = each(b, Op::Iadd, x, y);
    let wrapped = b.ult(sum.low, y.low);
    let carry = b.bool_to_int(Type::I32, wrapped);
    WordPair { high: b.iadd(sum.high, carry), ..sum }
}

fn subtract(b: &mut Builder, x: WordPair, y: WordPair) -> WordPair {
    let difference = each(b, Op::Isub, x, y);
    let wrapped = b.ult(x.low, y.low);
    let borrow = b.bool_to_int(Type::I32, wrapped);
    WordPair { high: b.isub(difference.high, borrow), ..difference }
}

fn full_product(b: &mut Builder, x: Value, y: Value) -> WordPair {
    WordPair { low: b.imul(x, y), high: b.umulhi(x, y) }
}

fn multiply(b: &mut Builder, x: WordPair, y: WordPair) -> WordPair {
    let product = full_product(b, x.low, y.low);
    let (first, second) = (b.imul(x.low, y.high), b.imul(x.high, y.low));
    let cross = b.iadd(first, second);
    WordPair { high: b.iadd(product.high, cross), ..product }
}

/// `x * y + z`, which always fits.
fn multiply_add(b: &mut Builder, x: Value, y: Value, z: Value) -> WordPair {
    let (product, z) = (full_product(b, x, y), WordPair::zero_extended(b, z));
    add(b, product, z)
}

fn unsigned_high_product(b: &mut Builder, x: WordPair, y: WordPair) -> WordPair {
    let carry = b.umulhi(x.low, y.low);
    let first = multiply_add(b, x.high, y.low, carry);
    let second = multiply_add(b, x.low, y.high, first.low);
    let (top, carry) = (multiply_add(b, x.high, y.high, first.high), WordPair::zero_extended(b, second.high));
    add(b, top, carry)
}

fn signed_high_product(b: &mut Builder, x: WordPair, y: WordPair) -> WordPair {
    let unsigned = unsigned_high_product(b, x, y);
    [(x, y), (y, x)].into_iter().fold(unsigned, |product, (one, other)| {
        let sign = WordPair::twice(sign_mask(b, one.high));
        let excess = each(b, Op::And, other, sign);
        subtract(b, product, excess)
    })
}

/// The unsigned quotient and remainder.
///
/// Each round estimates the quotient of the remainder in double precision, always from below and to about 49 bits.
/// After two rounds the remainder is less than twice the divisor, and one conditional subtraction finishes.
fn divide(b: &mut Builder, x: WordPair, y: WordPair) -> (WordPair, WordPair) {
    // Far enough below one that the four roundings in an estimate cannot make it too large.
    const UNDER_ONE: f64 = 1.0 - 4.0 * f64::EPSILON;
    let (under_one, divisor) = (b.float(Type::F64, UNDER_ONE), pair_to_double(b, y, false));
    let reciprocal = b.fdiv(under_one, divisor);
    let mut remainder = x;
    let [first, second] = [(); 2].map(|()| {
        let dividend = pair_to_double(b, remainder, false);
        let estimate = b.fmul(dividend, reciprocal);
        let part = split_double(b, estimate, false);
        let taken = multiply(b, part, y);
        remainder = subtract(b, remainder, taken);
        part
    });
    let (fits_again, reduced) = (compare(b, Op::Ule, y, remainder), subtract(b, remainder, y));
    let last = b.bool_to_int(Type::I32, fits_again);
    let small = WordPair { low: b.iadd(second.low, last), high: b.i32(0) };
    let (quotient, divisor_bits) = (add(b, first, small), b.or(y.low, y.high));
    let by_zero = b.with_constant(Op::Ieq, divisor_bits, 0);
    (quotient.saturate_if(b, by_zero), select(b, fits_again, reduced, remainder))
}

/// Negates `x` where `mask` is all ones.
fn negate_by(b: &mut Builder, x: WordPair, mask: Value) -> WordPair {
    let flipped = each(b, Op::Xor, x, WordPair::twice(mask));
    subtract(b, flipped, WordPair::twice(mask))
}

fn divide_magnitudes(b: &mut Builder, op: Op, x: WordPair, y: WordPair) -> WordPair {
    let (x_sign, y_sign) = (sign_mask(b, x.high), sign_mask(b, y.high));
    let (x, y) = (negate_by(b, x, x_sign), negate_by(b, y, y_sign));
    let (quotient, remainder) = divide(b, x, y);
    let (magnitude, sign) = if op == Op::Sdiv { (quotient, b.xor(x_sign, y_sign)) } else { (remainder, x_sign) };
    negate_by(b, magnitude, sign)
}

fn shift(b: &mut Builder, op: Op, x: WordPair, count: Value) -> WordPair {
    // Bits cross from the source half into the target half.
    let (source, target, along, against) =
        if op == Op::Shl { (x.low, x.high, Op::Shl, Op::Ushr) } else { (x.high, x.low, Op::Ushr, Op::Shl) };
    let crossing = match b.as_constant(count).map(|count| count % 32) {
        Some(0) => b.i32(0),
        Some(count) => b.with_constant(against, source, 32 - count),
        // In two steps, since a shift by 32 would be none at all.
        None => {
            let (started, rest) = (b.with_constant(against, source, 1), b.not(count));
            b.apply(against, &[started, rest])
        }
    };
    let (moved, staying) = (b.apply(op, &[source, count]), b.apply(along, &[target, count]));
    let (merged, fill) = (b.or(staying, crossing), if op == Op::Sshr { sign_mask(b, source) } else { b.i32(0) });
    let whole_word = b.with_constant(Op::And, count, 32);
    let is_far = b.with_constant(Op::Ine, whole_word, 0);
    let (source, target) = (b.select(is_far, fill, moved), b.select(is_far, moved, merged));
    if op == Op::Shl { WordPair { low: source, high: target } } else { WordPair { low: target, high: source } }
}

fn count_bits(b: &mut Builder, op: Op, x: WordPair) -> WordPair {
    let counts = each(b, op, x, x);
    let mut count = b.iadd(counts.low, counts.high);
    if op != Op::Popcount {
        let nearer = if op == Op::Clz { counts.high } else { counts.low };
        let is_empty = b.with_constant(Op::Ieq, nearer, 32);
        count = b.select(is_empty, count, nearer);
    }
    WordPair::zero_extended(b, count)
}
