//! Mathematical functions, written with the IR's operations so that every back end gives the same bits.
//!
//! Those in [`precise`] have the accuracy of OpenCL. The others have that of Vulkan, are free of branches, and are
//! right for infinities, NaNs, signed zeros and denormals. The transcendental ones take singles and halves, the rest
//! every width. Polynomials are minimax fits (Lawson's iteration), rounded to singles one coefficient at a time.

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

/// Builds code that later passes may not fuse: its rounding is part of its design.
fn exactly<T>(b: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
    let outer = std::mem::replace(&mut b.flags.exact, true);
    let result = build(b);
    b.flags.exact = outer;
    result
}

/// Like [`exactly`], but takes halves through singles.
fn widened<const N: usize>(
    b: &mut Builder,
    args: [Value; N],
    build: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    exactly(b, |b| {
        let ty = b.ty(args[0]);
        let args = args.map(|arg| if ty == Type::F16 { b.fconvert(Type::F32, arg) } else { arg });
        let result = build(b, args);
        b.fconvert(ty, result)
    })
}

/// A constant of the same type as `model`.
fn like(b: &mut Builder, model: Value, number: f32) -> Value {
    b.float(b.ty(model), number.into())
}

/// `op` of `x` and a constant.
fn with(b: &mut Builder, op: Op, x: Value, number: f32) -> Value {
    b.with_float(op, x, number.into())
}

/// `op` of a constant and `x`. In this order, `fmin` and `fmax` keep a NaN.
fn onto(b: &mut Builder, op: Op, number: f32, x: Value) -> Value {
    let constant = like(b, x, number);
    b.apply(op, &[constant, x])
}

fn exceeds(b: &mut Builder, x: Value, bound: f32) -> Value {
    let bound = like(b, x, bound);
    b.flt(bound, x)
}

fn clamp(b: &mut Builder, x: Value, low: f32, high: f32) -> Value {
    let capped = onto(b, Op::Fmin, high, x);
    onto(b, Op::Fmax, low, capped)
}

/// The polynomial in `x` with these coefficients, lowest power first.
fn polynomial(b: &mut Builder, x: Value, coefficients: &[f32]) -> Value {
    let (&highest, rest) = coefficients.split_last().expect("a polynomial has a coefficient");
    let highest = like(b, x, highest);
    rest.iter().rfold(highest, |sum, &coefficient| {
        let coefficient = like(b, x, coefficient);
        b.ffma(x, sum, coefficient)
    })
}

/// The same in the odd powers of `x`.
fn odd_polynomial(b: &mut Builder, x: Value, coefficients: &[f32]) -> Value {
    let square = b.fmul(x, x);
    let factor = polynomial(b, square, coefficients);
    b.fmul(x, factor)
}

fn bits_of(b: &mut Builder, x: Value) -> Value {
    b.bitcast(b.ty(x).as_int(), x)
}

/// The integer operation `op` of a float's bits and `operand`, as a float.
fn on_bits(b: &mut Builder, op: Op, x: Value, operand: Value) -> Value {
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
    on_bits(b, Op::Or, magnitude, sign)
}
