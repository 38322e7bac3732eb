//! OpenCL's functions whose results are exact or correctly rounded: remainders, rounding, exponents and `fma`.

use crate::ir::{Expr, Type, from_f64, to_f64};
use crate::math;

/// The bits of a quotient that one step of a division finds.
const STEP_BITS: i64 = 20;
/// The bits of its quotient that [`remquo`] gives.
const QUOTIENT_BITS: i64 = 7;

/// The remainder of `|x| / |y|`, and the low bits of the quotient.
fn long_division<'c>(x: Expr<'c>, y: Expr<'c>) -> [Expr<'c>; 2] {
    let (divisor, exponent) = (y.abs(), |of: Expr<'c>| math::frexp(of)[1]);
    let dividend = x.abs().replace_if(x.is_infinite() | !divisor.gt(0.0), f64::NAN);
    let min_exponent = exponent(divisor) + STEP_BITS;
    x.code.iterate(
        [dividend, min_exponent.like(0)],
        |[rest, _]| rest.ge(divisor),
        |[rest, quotient]| {
            let shift = (exponent(rest) - min_exponent).at_least(0);
            let scaled = math::ldexp(divisor, shift);
            // The rounded quotient may be one too large. Either way, the remainder is exact.
            let guess = (rest / scaled).trunc();
            let digits = guess.replace_if(rest.minus_product(guess, scaled).lt(0.0), guess - 1.0);
            [rest.minus_product(digits, scaled), quotient + (digits.to_int() << shift.at_most(QUOTIENT_BITS))]
        },
    )
}

/// The remainder that has the sign of `x`.
pub(crate) fn fmod<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    long_division(x, y)[0].times_sign_of(x)
}

/// The remainder that has the sign of `y`.
pub(crate) fn modulo<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    let rest = fmod(x, y);
    rest.replace_if((rest.has_sign_bit() ^ y.has_sign_bit()) & rest.ne(0.0), rest + y).abs().times_sign_of(y)
}

/// The remainder for the nearest integer quotient, and that quotient's sign and low bits.
pub(crate) fn remquo<'c>(x: Expr<'c>, y: Expr<'c>) -> [Expr<'c>; 2] {
    let [rest, quotient] = long_division(x, y);
    let over = y.abs() - rest;
    let rounds_up = rest.gt(over) | rest.eq(over) & (quotient & 1).ne(0);
    let quotient = quotient.replace_if(rounds_up, quotient + 1) & ((1 << QUOTIENT_BITS) - 1);
    [
        rest.replace_if(rounds_up, -over).times_sign_of(x),
        quotient.replace_if(x.has_sign_bit() ^ y.has_sign_bit(), -quotient),
    ]
}

/// The nearest integer, with halves away from zero.
pub(crate) fn round(x: Expr) -> Expr {
    let whole = x.trunc();
    whole.replace_if((x - whole).abs().ge(0.5), whole + x.like(1.0).times_sign_of(x))
}

/// `x - floor(x)`, kept below one, and `floor(x)`.
pub(crate) fn fract(x: Expr) -> [Expr; 2] {
    let below_one = to_f64(x.ty(), from_f64(x.ty(), 1.0) - 1);
    let fraction = (x - x.floor()).at_most(below_one);
    [fraction.replace_if(x.eq(0.0) | x.is_infinite(), x.like(0.0).times_sign_of(x)), x.floor()]
}

pub(crate) fn ilogb(x: Expr) -> Expr {
    let exponent = math::frexp(x)[1] - 1;
    exponent.replace_if(x.eq(0.0), i64::from(i32::MIN)).replace_if(!x.is_finite(), i64::from(i32::MAX))
}

pub(crate) fn logb(x: Expr) -> Expr {
    ilogb(x).to_float_of(x.ty()).replace_if(x.eq(0.0), f64::NEG_INFINITY).replace_if(!x.is_finite(), x.abs())
}

pub(crate) fn nextafter<'c>(x: Expr<'c>, toward: Expr<'c>) -> Expr<'c> {
    let bits = x.bits();
    let stepped = (x.lt(toward) ^ x.has_sign_bit()).select(bits + 1, bits - 1).bitcast(x.ty());
    let smallest = bits.like(1).bitcast(x.ty()).times_sign_of(toward);
    stepped
        .replace_if(x.eq(0.0), smallest)
        .replace_if(x.eq(toward), toward)
        .replace_if(x.is_nan() | toward.is_nan(), x + toward)
}

/// `x * y + z`, rounded once at any width.
pub(crate) fn fma<'c>(x: Expr<'c>, y: Expr<'c>, z: Expr<'c>) -> Expr<'c> {
    let wide = if x.ty() == Type::F16 { Type::F64 } else { x.ty() };
    x.to_float_of(wide).mul_add(y.to_float_of(wide), z.to_float_of(wide)).to_float_of(x.ty())
}
