//! Functions of a float's representation: `ldexp`, `frexp` and quantising to half precision.

use crate::ir::{Expr, Op, Type, to_f64};

/// The width of a float type's fraction, and the bias of its exponent.
fn format(ty: Type) -> (u32, i64) {
    let fraction_bits = ty.fraction_bits();
    (fraction_bits, (1 << (ty.bits() - fraction_bits - 2)) - 1)
}

/// `x * 2^exponent`, rounded once. The exponent is a signed integer of any width.
pub(crate) fn ldexp<'c>(x: Expr<'c>, exponent: Expr<'c>) -> Expr<'c> {
    let ty = x.ty();
    let (fraction_bits, bias) = format(ty);
    let exponent = if exponent.ty() == Type::I64 { exponent.min(4 * bias).max(-4 * bias) } else { exponent };
    let mut rest = exponent.unary(Op::Sconvert, Type::I32);
    // Three normal powers of two span the whole range. The most extreme goes last, so that a product that an earlier
    // factor had to round underflows to zero, and nothing is rounded twice.
    let steps: [Expr; 3] = std::array::from_fn(|_| {
        let step = rest.min(bias).max(1 - bias);
        rest = rest - step;
        step
    });
    steps.into_iter().filter(|step| step.constant() != Some(0)).rfold(x, |product, step| {
        let factor = ((step + bias).unary(Op::Uconvert, ty.as_int()) << fraction_bits).bitcast(ty);
        x.code.exact(|| product * factor)
    })
}

/// The significand, of magnitude in `[0.5, 1)`, and the 32-bit exponent. Zeros, infinities and NaNs give themselves
/// and zero.
pub(crate) fn frexp(x: Expr) -> [Expr; 2] {
    let (fraction_bits, bias) = format(x.ty());
    let (magnitude, hidden_bit) = (x.abs(), 1i64 << fraction_bits);
    let is_denormal = magnitude.lt(to_f64(x.ty(), hidden_bit as u64));
    let bits = magnitude.replace_if(is_denormal, x.code.exact(|| magnitude * hidden_bit as f64)).bits();

    let field = (bits >> fraction_bits).unary(Op::Uconvert, Type::I32);
    let exponent = field - is_denormal.select(bias - 1 + i64::from(fraction_bits), bias - 1);
    let significand = x.like(0.5).on_bits(Op::Or, bits & (hidden_bit - 1)).with_sign_of(x);

    let is_ordinary = magnitude.lt(f64::INFINITY) & x.ne(0.0);
    [is_ordinary.select(significand, x), is_ordinary.select(exponent, 0)]
}

/// The nearest half, in the type of `x`. SPIR-V wants a denormal half flushed to zero.
pub(crate) fn quantize_to_f16(x: Expr) -> Expr {
    let rounded = x.to_float_of(Type::F16).to_float_of(x.ty());
    rounded.replace_if(rounded.abs().lt(half::f16::MIN_POSITIVE.to_f32_const()), x.like(0.0).with_sign_of(x))
}
