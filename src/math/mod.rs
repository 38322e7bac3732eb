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

pub(crate) use basic::{fmod, fract, frem, fsign, inverse_sqrt, max_number, min_number, modf, nmax, nmin};
pub(crate) use conversions::{convert_rounded, float_to_integer, integer_to_float, saturate_integer};
pub(crate) use exponential::{exp, exp2, log, log2, pow};
pub(crate) use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub(crate) use representation::{frexp, ldexp, quantize_to_f16};
pub(crate) use trigonometric::{acos, asin, atan, atan2, cos, sin, tan};

use crate::ir::{Expr, Type};

pub(crate) type UnaryFn = for<'c> fn(Expr<'c>) -> Expr<'c>;
pub(crate) type BinaryFn = for<'c> fn(Expr<'c>, Expr<'c>) -> Expr<'c>;

/// Adding this to a single of magnitude below 2^22 rounds it to an integer, which is left in the sum's low bits.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// A half as a single, and anything else as it is.
fn widen_half(x: Expr) -> Expr {
    if x.ty() == Type::F16 { x.to_float_of(Type::F32) } else { x }
}

/// Applies `function`, with halves computed as singles. It is `exact`, since its error analysis depends on each
/// rounding.
fn widened<'c, const N: usize>(args: [Expr<'c>; N], function: impl FnOnce([Expr<'c>; N]) -> Expr<'c>) -> Expr<'c> {
    args[0].code.exact(|| function(args.map(widen_half)).to_float_of(args[0].ty()))
}

/// A polynomial with only the odd powers of `x`.
fn odd_polynomial<'c>(x: Expr<'c>, coefficients: &[f32]) -> Expr<'c> {
    x * (x * x).polynomial(coefficients)
}
