//! Exponentials, logarithms and powers with Vulkan's accuracy, by range reduction and a polynomial.

use super::{BinaryFn, ROUNDER, widened};
use crate::ir::{Expr, Op, Type};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// `2^x` for `|x| <= 1/2`, with a relative error under 1e-7.
#[expect(clippy::approx_constant, reason = "the fit is only near the Taylor series")]
const EXP2: [f32; 6] = [1.0, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269406];
/// `e^x` for `|x| <= ln(2)/2`, with a relative error under 1e-7.
const EXP: [f32; 6] = [1.0, 0.9999997, 0.4999915, 0.16667648, 0.041897826, 0.008289707];
/// The Taylor series of `(e^x - 1) / x`, with a relative error under 2e-8 in the same range.
const EXP_SLOPE: [f32; 7] = [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
/// `log2(1 + x) / x` for `1 + x` within a factor of `sqrt(2)` of one, with a relative error under 2e-7.
const LOG2: [f32; 8] = [1.4426949, -0.721352, 0.48092556, -0.36026993, 0.2870813, -0.2485699, 0.233998, -0.14654727];
/// `ln(1 + x) / x`, likewise.
const LOG: [f32; 8] = [1.0, -0.5000032, 0.33334714, -0.24971287, 0.1990692, -0.17242661, 0.16180108, -0.10083518];

const FRACTION_BITS: u32 = 23;
const BIAS: f32 = 127.0;
/// The largest constant integer exponent for which [`pow`] uses multiplications.
const MAX_FACTORS: f64 = 256.0;

pub(crate) fn exp2(x: Expr) -> Expr {
    widened([x], |[x]| {
        let x = x.at_most(128.0).at_least(-151.0);
        let biased = x + (ROUNDER + 2.0 * BIAS);
        let whole = biased - (ROUNDER + 2.0 * BIAS);
        scale((x - whole).polynomial(&EXP2), biased)
    })
}

pub(crate) fn exp(x: Expr) -> Expr {
    widened([x], |[x]| {
        let [biased, rest] = reduce(x.at_most(90.0).at_least(-105.0), 2.0 * BIAS);
        scale(rest.polynomial(&EXP), biased)
    })
}

/// `e^x - 1`, accurate near zero too, for `|x| < 87`.
pub(super) fn exp_minus_one(x: Expr) -> Expr {
    let [biased, rest] = reduce(x, BIAS);
    let (small, power) = (rest * rest.polynomial(&EXP_SLOPE), power_of_two(biased.bits()));
    small.mul_add(power, power - 1.0)
}

/// Writes `x` as `n * ln(2) + rest`, and gives `ROUNDER + bias + n` and `rest`.
fn reduce(x: Expr, bias: f32) -> [Expr; 2] {
    let biased = x.mul_add(LOG2_E, ROUNDER + bias);
    [biased, x.minus_product(biased - (ROUNDER + bias), LN_2)]
}

/// `x * 2^n`, given `ROUNDER + 2 * BIAS + n`. The power is applied as two factors, so that the result can be denormal
/// or infinite.
fn scale<'c>(x: Expr<'c>, biased: Expr<'c>) -> Expr<'c> {
    let both = biased.bits();
    let first = both >> 1;
    let second = both - first;
    x * power_of_two(first) * power_of_two(second)
}

fn power_of_two(biased_exponent: Expr) -> Expr {
    (biased_exponent << FRACTION_BITS).bitcast(Type::F32)
}

pub(crate) fn log2(x: Expr) -> Expr {
    logarithm(x, |exponent, fraction| fraction.mul_add(fraction.polynomial(&LOG2), exponent))
}

pub(crate) fn log(x: Expr) -> Expr {
    logarithm(x, |exponent, fraction| fraction.mul_add(fraction.polynomial(&LOG), exponent * LN_2))
}

/// `ln(1 + x)`, accurate near zero too.
pub(super) fn log_one_plus(x: Expr) -> Expr {
    let sum = x + 1.0;
    let lost = x - (sum - 1.0);
    let (rough, correction) = (log(sum), lost / sum);
    correction.is_nan().select(rough, rough + correction)
}

/// Splits `x` into `2^exponent * (1 + fraction)` for `combine`, and handles zeros, negative numbers, infinity and NaN.
fn logarithm(x: Expr, combine: BinaryFn) -> Expr {
    widened([x], |[x]| {
        // A denormal is normalised, which leaves its exponent field negative.
        let (is_denormal, raised) = (x.lt(f32::MIN_POSITIVE), x * f64::from(1 << FRACTION_BITS));
        let bits = x.bits().replace_if(is_denormal, raised.bits() - (FRACTION_BITS << FRACTION_BITS));

        let centred = bits - FRAC_1_SQRT_2.to_bits();
        let exponent = centred.signed_shr(FRACTION_BITS).to_float();
        let near_one = x.like(FRAC_1_SQRT_2).on_bits(Op::Iadd, centred & ((1 << FRACTION_BITS) - 1));
        let finite = combine(exponent, near_one - 1.0);

        // The bound is below the logarithm of any finite number, and is `x` itself for infinity and NaN, which so pass
        // through.
        let positive = finite.max(x - f32::MAX);
        let (is_negative, is_outside) = (x.lt(0.0), x.le(0.0));
        positive.replace_if(is_outside, is_negative.select(f32::NAN, f32::NEG_INFINITY))
    })
}

/// `exp2(y * log2(x))`, or a product where `y` is a small whole constant.
pub(crate) fn pow<'c>(x: Expr<'c>, y: Expr<'c>) -> Expr<'c> {
    widened([x, y], |[x, y]| match y.float_constant() {
        Some(count) if (1.0..=MAX_FACTORS).contains(&count) && count.fract() == 0.0 => integer_power(x, count as u32),
        _ => exp2(log2(x) * y),
    })
}

/// `x` to the power `count`, by repeated squaring.
fn integer_power(x: Expr, count: u32) -> Expr {
    (0..count.ilog2()).rfold(x, |power, bit| if count >> bit & 1 == 1 { power * power * x } else { power * power })
}
