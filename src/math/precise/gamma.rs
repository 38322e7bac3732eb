//! The gamma function and its logarithm, in double precision whatever the width.

use super::double_word::{DoubleWord, SplitConstant};
use super::exponential::{ln, scaled_exp};
use super::trigonometric::sincospi;
use crate::ir::{Expr, Type};

const LN_PI: SplitConstant = [1.1447298858494002, 1.0265951162707826e-17];
const LN_SQRT_TWO_PI: SplitConstant = [0.9189385332046728, -3.8782941580672414e-17];
/// Stirling's series, in odd powers of `1 / x`.
#[rustfmt::skip]
const STIRLING: [f64; 8] = [
    1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0, 1.0 / 156.0,
    -3617.0 / 122400.0,
];
/// From this argument on, Stirling's series is accurate enough. Smaller ones are shifted up by the recurrence.
const STIRLING_MIN: u8 = 12;

fn ln_of_double_word(x: DoubleWord) -> DoubleWord {
    let rough = ln(x.high);
    DoubleWord { low: rough.low + x.low / x.high, ..rough }
}

/// `ln(gamma(1 + x))`, for an `x` that is not negative.
fn ln_factorial(x: Expr) -> DoubleWord {
    let (is_large, raised) = (x.ge(f64::from(STIRLING_MIN)), |by: u8| DoubleWord::sum(x, x.like(f64::from(by))));
    let passed =
        (2..STIRLING_MIN).fold(raised(1), |product, by| product * raised(by)).replace_if(is_large, x.like(1.0).into());
    let z = raised(STIRLING_MIN).replace_if(is_large, raised(1));
    let inverse = 1.0 / z.high;
    let series = inverse * (inverse * inverse).series(0..STIRLING.len() as u32, |n| STIRLING[n as usize]);
    (z + x.like(-0.5)) * (ln_of_double_word(z) + x.like(-1.0)) + x.like(-0.5) + DoubleWord::constant(x, LN_SQRT_TWO_PI)
        - ln_of_double_word(passed)
        + series
}

/// `ln(|gamma(x)|)` for a finite `x` that is not a pole; and a number with the sign of `gamma(x)`, or zero at a pole.
fn logarithm_and_sign(x: Expr) -> (DoubleWord, Expr) {
    let x = x.to_float_of(Type::F64);
    // Negative arguments use the reflection formula, except tiny ones: there `gamma(x)` is `1 / x`, and a denormal sine
    // would have lost its precision.
    let (is_reflected, factorial) = (x.lt(-1e-20), ln_factorial(x.abs()));
    let divisor = x.replace_if(is_reflected, sincospi(x)[0]);
    let dividend = factorial.replace_if(is_reflected, DoubleWord::constant(x, LN_PI) - factorial);
    let logarithm = dividend - ln(divisor.abs());
    (DoubleWord::sum(logarithm.high, logarithm.low), divisor)
}

/// The logarithm of the magnitude, and the sign as an integer.
pub(crate) fn lgamma(x: Expr) -> [Expr; 2] {
    let (logarithm, sign) = logarithm_and_sign(x);
    let magnitude = logarithm.high.replace_if(!logarithm.high.is_finite(), f64::INFINITY).to_float_of(x.ty());
    let sign = x.code.literal(0).replace_if(sign.lt(0.0), -1).replace_if(sign.gt(0.0), 1);
    [magnitude.replace_if(x.eq(1.0) | x.eq(2.0), 0.0).replace_if(x.is_nan(), x), sign]
}

pub(crate) fn tgamma(x: Expr) -> Expr {
    let (logarithm, sign) = logarithm_and_sign(x.at_most(200.0));
    let value = scaled_exp(logarithm, 0).times_sign_of(sign).to_float_of(x.ty());
    value.replace_if(x.eq(0.0), 1.0 / x).replace_if(x.lt(0.0) & x.trunc().eq(x), f64::NAN)
}
