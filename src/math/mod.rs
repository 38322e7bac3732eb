//! Mathematical functions, generated from the IR's operations so that every back end gives the same bits.
//!
//! Those in [`precise`] have OpenCL's accuracy. The others have Vulkan's, are free of branches, and are correct for
//! infinities, NaNs, signed zeros and denormals. The transcendental ones take singles and halves, the rest every width.
//! Polynomials are minimax fits (Lawson's algorithm), rounded to singles one coefficient at a time.

mod basic;
mod conversions;
mod exponential;
mod hyperbolic;
pub(crate) mod precise;
mod representation;
#[cfg(test)]
mod tests;
mod trigonometric;

pub(crate) use basic::{
    fmod, fract, frem, fsign, inverse_sqrt, is_inf, is_nan, max_number, min_number, modf, nmax, nmin,
};
pub(crate) use conversions::{convert_rounded, float_to_integer, integer_to_float, saturate_integer};
pub(crate) use exponential::{exp, exp2, log, log2, pow};
pub(crate) use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub(crate) use representation::{frexp, ldexp, quantize_to_f16};
pub(crate) use trigonometric::{acos, asin, atan, atan2, cos, sin, tan};

use crate::ir::{Builder, Op, Type, Value};

/// Adding this to a single of magnitude below 2^22 rounds it to an integer, which is left in the sum's low bits.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// Builds code with the `exact` flag, so that later passes do not fuse it: its error analysis depends on each rounding.
fn with_exact_flag<T>(b: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
    let outer = std::mem::replace(&mut b.flags.exact, true);
    let result = build(b);
    b.flags.exact = outer;
    result
}

/// Like [`with_exact_flag`], but computes halves as singles.
fn with_f16_widened<const N: usize>(
    b: &mut Builder,
    args: [Value; N],
    build: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    with_exact_flag(b, |b| {
        let ty = b.ty(args[0]);
        let args = args.map(|arg| if ty == Type::F16 { b.fconvert(Type::F32, arg) } else { arg });
        let result = build(b, args);
        b.fconvert(ty, result)
    })
}

/// A constant of the same type as `model`.
fn constant_like(b: &mut Builder, model: Value, number: f32) -> Value {
    b.float(b.ty(model), number.into())
}

/// `op(x, number)`.
fn op_constant(b: &mut Builder, op: Op, x: Value, number: f32) -> Value {
    b.with_float(op, x, number.into())
}

/// `op(number, x)`. In this order, `fmin` and `fmax` propagate a NaN in `x`.
fn constant_op(b: &mut Builder, op: Op, number: f32, x: Value) -> Value {
    let constant = constant_like(b, x, number);
    b.apply(op, &[constant, x])
}

fn is_greater(b: &mut Builder, x: Value, bound: f32) -> Value {
    let bound = constant_like(b, x, bound);
    b.flt(bound, x)
}

fn clamp(b: &mut Builder, x: Value, low: f32, high: f32) -> Value {
    let capped = constant_op(b, Op::Fmin, high, x);
    constant_op(b, Op::Fmax, low, capped)
}

/// The polynomial in `x` with these coefficients, lowest power first, by Horner's rule.
fn polynomial(b: &mut Builder, x: Value, coefficients: &[f32]) -> Value {
    let (&highest, rest) = coefficients.split_last().expect("a polynomial has a coefficient");
    let highest = constant_like(b, x, highest);
    rest.iter().rfold(highest, |sum, &coefficient| {
        let coefficient = constant_like(b, x, coefficient);
        b.ffma(x, sum, coefficient)
    })
}

/// A polynomial with only the odd powers of `x`.
fn odd_polynomial(b: &mut Builder, x: Value, coefficients: &[f32]) -> Value {
    let square = b.fmul(x, x);
    let factor = polynomial(b, square, coefficients);
    b.fmul(x, factor)
}

fn bits_of(b: &mut Builder, x: Value) -> Value {
    b.bitcast(b.ty(x).as_int(), x)
}

/// The integer operation `op` of a float's bits and `operand`, as a float.
fn op_on_bits(b: &mut Builder, op: Op, x: Value, operand: Value) -> Value {
    let bits = bits_of(b, x);
    let result = b.apply(op, &[bits, operand]);
    b.bitcast(b.ty(x), result)
}

fn has_sign_bit(b: &mut Builder, x: Value) -> Value {
    let bits = bits_of(b, x);
    b.with_constant(Op::Slt, bits, 0)
}

/// `magnitude`, which is not negative, with the sign of `x`.
fn with_sign_of(b: &mut Builder, magnitude: Value, x: Value) -> Value {
    let bits = bits_of(b, x);
    let sign = b.with_constant(Op::And, bits, 1 << (b.ty(x).bits() - 1));
    op_on_bits(b, Op::Or, magnitude, sign)
}
