//! Expands the 32-bit integer operations that vector units lack. Leading and trailing zeros come from the exponent of a
//! conversion to float.

use super::division::of_magnitudes;
use crate::ir::{Builder, Op, Type, Value};

const F32_FRACTION_BITS: u64 = 23;
const F32_BIAS: u32 = 127;

/// Any integer operation on words. One with a single operand ignores `y`.
pub(super) fn arithmetic(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    match (op, b.as_constant(y)) {
        (Op::Sdiv | Op::Srem, Some(_)) => of_magnitudes(b, op, x, y, |b, op, x, y| b.apply(op, &[x, y])),
        (Op::Popcount, _) => popcount(b, x),
        (Op::Clz, _) => leading_zeros(b, x),
        (Op::Ctz, _) => trailing_zeros(b, x),
        (Op::BitReverse, _) => reverse(b, x),
        (Op::Sdot4 | Op::Udot4 | Op::Sudot4, _) => dot_product(b, [(x, op != Op::Udot4), (y, op == Op::Sdot4)]),
        (Op::UmulhiHalves | Op::SmaxHalves | Op::Sdot2, _) => on_halves(b, op, x, y),
        (Op::Not, _) => b.not(x),
        _ => b.apply(op, &[x, y]),
    }
}

/// All ones where `x` is negative, else zero.
pub(super) fn sign_mask(b: &mut Builder, x: Value) -> Value {
    b.with_constant(Op::Sshr, x, 31)
}

/// Negates `x` where `mask` is all ones.
pub(super) fn negate_by(b: &mut Builder, x: Value, mask: Value) -> Value {
    let flipped = b.xor(x, mask);
    b.isub(flipped, mask)
}

/// The dot product of the bytes of two words, each given with whether its bytes are signed.
fn dot_product(b: &mut Builder, factors: [(Value, bool); 2]) -> Value {
    let zero = b.i32(0);
    (0..4).fold(zero, |sum, byte| {
        let [x, y] = factors.map(|(word, is_signed)| {
            let at_top = b.with_constant(Op::Shl, word, 24 - 8 * byte);
            b.with_constant(if is_signed { Op::Sshr } else { Op::Ushr }, at_top, 24)
        });
        let product = b.imul(x, y);
        b.iadd(sum, product)
    })
}

/// An operation on the 16-bit halves of two words.
fn on_halves(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    b.expr([x, y], |words| {
        let extend = if op == Op::UmulhiHalves { Op::Ushr } else { Op::Sshr };
        let [[x_low, x_high], [y_low, y_high]] = words.map(|word| [word << 16, word].map(|it| it.binary(extend, 16)));
        match op {
            Op::UmulhiHalves => (x_low * y_low) >> 16 | (x_high * y_high) & 0xffff_0000u32,
            Op::SmaxHalves => x_low.max(y_low) & 0xffff | x_high.max(y_high) << 16,
            _ => x_low * y_low + x_high * y_high,
        }
    })
}

/// A mask of every other field of `width` bits, starting with the lowest, such as `0x5555_5555` for width one.
fn even_fields(width: u64) -> u64 {
    u64::from(u32::MAX) / ((1 << width) + 1)
}

/// The even and the odd fields of `width` bits, both in the even positions.
fn split_fields(b: &mut Builder, x: Value, width: u64) -> [Value; 2] {
    [x, b.with_constant(Op::Ushr, x, width)].map(|fields| b.with_constant(Op::And, fields, even_fields(width)))
}

fn popcount(b: &mut Builder, x: Value) -> Value {
    let per_byte = [1, 2, 4].into_iter().fold(x, |counts, width| {
        let [lower, upper] = split_fields(b, counts, width);
        b.iadd(lower, upper)
    });
    let sums = b.with_constant(Op::Imul, per_byte, 0x0101_0101);
    b.with_constant(Op::Ushr, sums, 24)
}

fn reverse(b: &mut Builder, x: Value) -> Value {
    [1, 2, 4, 8, 16].into_iter().fold(x, |bits, width| {
        let [lower, upper] = split_fields(b, bits, width);
        let raised = b.with_constant(Op::Shl, lower, width);
        b.or(raised, upper)
    })
}

/// The sign and exponent fields of a single.
fn exponent_of(b: &mut Builder, x: Value) -> Value {
    let bits = b.bitcast(Type::I32, x);
    b.with_constant(Op::Ushr, bits, F32_FRACTION_BITS)
}

fn leading_zeros(b: &mut Builder, x: Value) -> Value {
    // With the bit below the leading one clear, conversion cannot round up to the next power of two.
    let below = b.with_constant(Op::Ushr, x, 1);
    let keep = b.not(below);
    let thinned = b.and(x, keep);
    let float = b.stof(Type::F32, thinned);
    let (top, exponent) = (b.i32(F32_BIAS + 31), exponent_of(b, float));
    let count = b.isub(top, exponent);
    let count = b.with_constant(Op::Smax, count, 0);
    b.with_constant(Op::Smin, count, 32)
}

fn trailing_zeros(b: &mut Builder, x: Value) -> Value {
    let zero = b.i32(0);
    let negated = b.isub(zero, x);
    let lowest = b.and(x, negated);
    let float = b.stof(Type::F32, lowest);
    let magnitude = b.fabs(float);
    let exponent = exponent_of(b, magnitude);
    let count = b.with_constant(Op::Isub, exponent, F32_BIAS.into());
    b.with_constant(Op::Umin, count, 32)
}
