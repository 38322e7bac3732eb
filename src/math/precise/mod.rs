//! The math functions with OpenCL's accuracy, which is bounded in ULPs over their whole range, for every float width.
//!
//! One routine serves singles and doubles: a series gets as many terms as the width needs, and the few steps that need
//! extra precision use a [`double_word::DoubleWord`]. Halves are computed as singles.

mod double_word;
mod erf;
mod exact;
mod exponential;
mod gamma;
mod reduction;
mod trigonometric;
mod vectors;

pub(crate) use erf::*;
pub(crate) use exact::*;
pub(crate) use exponential::*;
pub(crate) use gamma::*;
pub(crate) use trigonometric::*;
pub(crate) use vectors::*;

use crate::ir::{Builder, Expr, ExprBuilder, Type, Value, Values};

/// Generates `function` of `args` with the `exact` flag, so that it rounds just as it is written.
pub(crate) fn build(
    b: &mut Builder,
    args: &[Value],
    function: impl for<'c> FnOnce(&[Expr<'c>]) -> Vec<Expr<'c>>,
) -> Values {
    ExprBuilder::with(b, |code| {
        let args: Vec<_> = args.iter().map(|&arg| code.wrap(arg)).collect();
        code.exact(|| function(&args)).into_iter().map(|result| result.value).collect()
    })
}

/// Like [`build`], but computes halves as singles.
pub(crate) fn build_widened(
    b: &mut Builder,
    args: &[Value],
    function: impl for<'c> FnOnce(&[Expr<'c>]) -> Vec<Expr<'c>>,
) -> Values {
    let ty = b.ty(args[0]);
    let args: Values =
        args.iter().map(|&arg| if b.ty(arg) == Type::F16 { b.fconvert(Type::F32, arg) } else { arg }).collect();
    let results = build(b, &args, function);
    results.into_iter().map(|result| if b.ty(result).is_float() { b.fconvert(ty, result) } else { result }).collect()
}

fn inverse_factorial(n: u32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

/// `(-1)^n`.
fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}
