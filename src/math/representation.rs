//! Functions of a float's representation: `ldexp`, `frexp` and quantising to half precision.

use super::{bits_of, constant_like, op_constant, op_on_bits, with_exact_flag, with_sign_of};
use crate::ir::{Builder, Op, Type, Value};

/// The width of a float type's fraction, and the bias of its exponent.
fn format(ty: Type) -> (u64, i64) {
    let fraction_bits = ty.fraction_bits();
    (fraction_bits.into(), (1 << (ty.bits() - fraction_bits - 2)) - 1)
}

fn clamp_signed(b: &mut Builder, value: Value, low: i64, high: i64) -> Value {
    let capped = b.with_constant(Op::Smin, value, high as u64);
    b.with_constant(Op::Smax, capped, low as u64)
}

/// `x * 2^exponent`, rounded once. The exponent is a signed integer of any width.
pub(crate) fn ldexp(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let ty = b.ty(x);
    let (fraction_bits, bias) = format(ty);
    let exponent = if b.ty(exponent) == Type::I64 { clamp_signed(b, exponent, -4 * bias, 4 * bias) } else { exponent };
    let mut rest = b.sconvert(Type::I32, exponent);
    // Three normal powers of two span the whole range. The most extreme goes last, so that a product that an earlier
    // factor had to round underflows to zero, and nothing is rounded twice.
    let steps: [Value; 3] = std::array::from_fn(|_| {
        let step = clamp_signed(b, rest, 1 - bias, bias);
        rest = b.isub(rest, step);
        step
    });
    steps.into_iter().rfold(x, |product, step| {
        if b.as_constant(step) == Some(0) {
            return product;
        }
        let biased = b.with_constant(Op::Iadd, step, bias as u64);
        let biased = b.uconvert(ty.as_int(), biased);
        let bits = b.with_constant(Op::Shl, biased, fraction_bits);
        let factor = b.bitcast(ty, bits);
        with_exact_flag(b, |b| b.fmul(product, factor))
    })
}

/// The significand, of magnitude in `[0.5, 1)`, and the 32-bit exponent. Zeros, infinities and NaNs give themselves
/// and zero.
pub(crate) fn frexp(b: &mut Builder, x: Value) -> (Value, Value) {
    let ty = b.ty(x);
    let (fraction_bits, bias) = format(ty);
    let (magnitude, min_normal) = (b.fabs(x), b.constant(ty, 1 << fraction_bits));
    let is_denormal = b.flt(magnitude, min_normal);
    let raised = with_exact_flag(b, |b| op_constant(b, Op::Fmul, magnitude, (1u64 << fraction_bits) as f32));
    let normal = b.select(is_denormal, raised, magnitude);
    let bits = bits_of(b, normal);

    let field = b.with_constant(Op::Ushr, bits, fraction_bits);
    let field = b.uconvert(Type::I32, field);
    let [plain_bias, raised_bias] = [0, fraction_bits as u32].map(|extra| b.i32(bias as u32 - 1 + extra));
    let bias = b.select(is_denormal, raised_bias, plain_bias);
    let exponent = b.isub(field, bias);

    let (half, fraction) = (constant_like(b, x, 0.5), b.with_constant(Op::And, bits, (1 << fraction_bits) - 1));
    let significand = op_on_bits(b, Op::Or, half, fraction);
    let significand = with_sign_of(b, significand, x);

    let (is_finite, is_not_zero) = (op_constant(b, Op::Flt, magnitude, f32::INFINITY), op_constant(b, Op::Fne, x, 0.0));
    let (is_ordinary, zero) = (b.and(is_finite, is_not_zero), b.i32(0));
    (b.select(is_ordinary, significand, x), b.select(is_ordinary, exponent, zero))
}

/// The nearest half, in the type of `x`. SPIR-V wants a denormal half flushed to zero.
pub(crate) fn quantize_to_f16(b: &mut Builder, x: Value) -> Value {
    let half = b.fconvert(Type::F16, x);
    let rounded = b.fconvert(b.ty(x), half);
    let (magnitude, zero) = (b.fabs(rounded), constant_like(b, x, 0.0));
    let is_denormal = op_constant(b, Op::Flt, magnitude, half::f16::MIN_POSITIVE.to_f32_const());
    let zero = with_sign_of(b, zero, x);
    b.select(is_denormal, zero, rounded)
}
