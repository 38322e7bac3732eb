//! The error functions `erf` and `erfc`.

use super::double_word::DoubleWord;
use super::exponential::scaled_exp;
use super::{alternating, inverse_factorial};
use crate::ir::Expr;
use std::f64::consts::FRAC_2_SQRT_PI;

/// A Chebyshev fit of `(1 + 2 x) e^(x^2) erfc(x)` in powers of `(x - 4) / (x + 4)`, within 2e-17 from zero to 28.
#[rustfmt::skip]
const DOUBLE: [f64; 23] = [
    1.2329951186255526, -0.1396211168405629, 0.01537965210262074, 0.06809705425473732, -0.10103906603635213,
    0.09373283499679412, -0.06633036581152939, 0.03716751556249286, -0.016197734059115006, 0.005031969755895426,
    -0.00075777334141333, -0.00019925550755614952, 0.000150622243948303, -2.4403169244974074e-05,
    -1.1224789135154701e-05, 5.7178872846321855e-06, 3.0135049944875397e-07, -8.351619688696847e-07,
    6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09, -1.3670989863347383e-08,
    -1.8206098680308682e-09,
];
/// The same, within 2e-7 from zero to 11.
#[rustfmt::skip]
const SINGLE: [f64; 10] = [
    1.232995077, -0.139620675, 0.015383803, 0.06808092, -0.101112769, 0.093862738, -0.065837926, 0.03693492,
    -0.017468255, 0.004702135,
];

/// `erfc(|x|)`.
fn tail(x: Expr) -> Expr {
    let (fit, vanishes) = x.by_width((&SINGLE[..], 11.0), (&DOUBLE[..], 28.0));
    let x = x.abs().at_most(vanishes);
    let scaled = ((x - 4.0) / (x + 4.0)).series(0..fit.len() as u32, |n| fit[n as usize]);
    scaled / x.mul_add(2.0, 1.0) * scaled_exp(DoubleWord::product(x, -x), 0)
}

pub(crate) fn erfc(x: Expr) -> Expr {
    let tail = tail(x);
    tail.replace_if(x.lt(0.0), 2.0 - tail).replace_if(x.eq(0.0), 1.0)
}

pub(crate) fn erf(x: Expr) -> Expr {
    let coefficient = |n| FRAC_2_SQRT_PI * alternating(n) * inverse_factorial(n) / f64::from(2 * n + 1);
    let near_zero = x * (x * x).series(0..x.by_width(10, 18), coefficient);
    (1.0 - tail(x)).times_sign_of(x).replace_if(x.abs().lt(1.0), near_zero)
}
