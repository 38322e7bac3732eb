//! Exponentials, logarithms and powers with Vulkan's accuracy, by range reduction and a polynomial.

use super::{ROUNDER, bits_of, clamp, constant_like, is_nan, op_constant, op_on_bits, polynomial, with_f16_widened};
use crate::ir::{Builder, Op, Type, Value, to_f64};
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

const FRACTION_BITS: u64 = 23;
const BIAS: f32 = 127.0;
/// The largest constant integer exponent for which [`pow`] uses multiplications.
const MAX_FACTORS: f64 = 256.0;

pub(crate) fn exp2(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let x = clamp(b, x, -151.0, 128.0);
        let biased = op_constant(b, Op::Fadd, x, ROUNDER + 2.0 * BIAS);
        let whole = op_constant(b, Op::Fsub, biased, ROUNDER + 2.0 * BIAS);
        let fraction = b.fsub(x, whole);
        let near_one = polynomial(b, fraction, &EXP2);
        scale(b, near_one, biased)
    })
}

pub(crate) fn exp(b: &mut Builder, x: Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        let x = clamp(b, x, -105.0, 90.0);
        let (biased, rest) = reduce(b, x, 2.0 * BIAS);
        let near_one = polynomial(b, rest, &EXP);
        scale(b, near_one, biased)
    })
}

/// `e^x - 1`, accurate near zero too, for `|x| < 87`.
pub(super) fn exp_minus_one(b: &mut Builder, x: Value) -> Value {
    let (biased, rest) = reduce(b, x, BIAS);
    let slope = polynomial(b, rest, &EXP_SLOPE);
    let small = b.fmul(rest, slope);
    let exponent = bits_of(b, biased);
    let power = power_of_two(b, exponent);
    let base = op_constant(b, Op::Fsub, power, 1.0);
    b.ffma(small, power, base)
}

/// Writes `x` as `n * ln(2) + rest`, and gives `ROUNDER + bias + n` and `rest`.
fn reduce(b: &mut Builder, x: Value, bias: f32) -> (Value, Value) {
    let biased = polynomial(b, x, &[ROUNDER + bias, LOG2_E]);
    let (whole, ln_2) = (op_constant(b, Op::Fsub, biased, ROUNDER + bias), constant_like(b, x, LN_2));
    (biased, b.ffnma(whole, ln_2, x))
}

/// `x * 2^n`, given `ROUNDER + 2 * BIAS + n`. The power is applied as two factors, so that the result can be denormal
/// or infinite.
fn scale(b: &mut Builder, x: Value, biased: Value) -> Value {
    let both = bits_of(b, biased);
    let first = b.with_constant(Op::Ushr, both, 1);
    [first, b.isub(both, first)].into_iter().fold(x, |product, exponent| {
        let factor = power_of_two(b, exponent);
        b.fmul(product, factor)
    })
}

fn power_of_two(b: &mut Builder, biased_exponent: Value) -> Value {
    let bits = b.with_constant(Op::Shl, biased_exponent, FRACTION_BITS);
    b.bitcast(Type::F32, bits)
}

pub(crate) fn log2(b: &mut Builder, x: Value) -> Value {
    logarithm(b, x, |b, exponent, fraction| {
        let slope = polynomial(b, fraction, &LOG2);
        b.ffma(fraction, slope, exponent)
    })
}

pub(crate) fn log(b: &mut Builder, x: Value) -> Value {
    logarithm(b, x, |b, exponent, fraction| {
        let slope = polynomial(b, fraction, &LOG);
        let whole = op_constant(b, Op::Fmul, exponent, LN_2);
        b.ffma(fraction, slope, whole)
    })
}

/// `ln(1 + x)`, accurate near zero too.
pub(super) fn log_one_plus(b: &mut Builder, x: Value) -> Value {
    let sum = op_constant(b, Op::Fadd, x, 1.0);
    let kept = op_constant(b, Op::Fsub, sum, 1.0);
    let lost = b.fsub(x, kept);
    let (rough, correction) = (log(b, sum), b.fdiv(lost, sum));
    let (at_an_end, corrected) = (is_nan(b, correction), b.fadd(rough, correction));
    b.select(at_an_end, rough, corrected)
}

/// Splits `x` into `2^exponent * (1 + fraction)` for `combine`, and handles zeros, negative numbers, infinity and NaN.
fn logarithm(b: &mut Builder, x: Value, combine: fn(&mut Builder, Value, Value) -> Value) -> Value {
    with_f16_widened(b, [x], |b, [x]| {
        // A denormal is normalised, which leaves its exponent field negative.
        let is_denormal = op_constant(b, Op::Flt, x, f32::MIN_POSITIVE);
        let raised = op_constant(b, Op::Fmul, x, (1 << FRACTION_BITS) as f32);
        let (bits, raised_bits) = (bits_of(b, x), bits_of(b, raised));
        let lowered_bits = b.with_constant(Op::Isub, raised_bits, FRACTION_BITS << FRACTION_BITS);
        let bits = b.select(is_denormal, lowered_bits, bits);

        let centred = b.with_constant(Op::Isub, bits, FRAC_1_SQRT_2.to_bits().into());
        let exponent = b.with_constant(Op::Sshr, centred, FRACTION_BITS);
        let exponent = b.stof(Type::F32, exponent);
        let excess = b.with_constant(Op::And, centred, (1 << FRACTION_BITS) - 1);
        let min_significand = constant_like(b, x, FRAC_1_SQRT_2);
        let near_one = op_on_bits(b, Op::Iadd, min_significand, excess);
        let fraction = op_constant(b, Op::Fsub, near_one, 1.0);
        let finite = combine(b, exponent, fraction);

        // The bound is below the logarithm of any finite number, and is `x` itself for infinity and NaN, which so pass
        // through.
        let bound = op_constant(b, Op::Fsub, x, f32::MAX);
        let positive = b.fmax(finite, bound);
        let (nan, pole) = (constant_like(b, x, f32::NAN), constant_like(b, x, f32::NEG_INFINITY));
        let (is_negative, is_outside) = (op_constant(b, Op::Flt, x, 0.0), op_constant(b, Op::Fle, x, 0.0));
        let outside = b.select(is_negative, nan, pole);
        b.select(is_outside, outside, positive)
    })
}

/// `exp2(y * log2(x))`, or a product where `y` is a small whole constant.
pub(crate) fn pow(b: &mut Builder, x: Value, y: Value) -> Value {
    with_f16_widened(b, [x, y], |b, [x, y]| match b.as_constant(y).map(|bits| to_f64(b.ty(y), bits)) {
        Some(count) if (1.0..=MAX_FACTORS).contains(&count) && count.fract() == 0.0 => {
            integer_power(b, x, count as u32)
        }
        _ => {
            let logarithm = log2(b, x);
            let exponent = b.fmul(logarithm, y);
            exp2(b, exponent)
        }
    })
}

/// `x` to the power `count`, by repeated squaring.
fn integer_power(b: &mut Builder, x: Value, count: u32) -> Value {
    (0..count.ilog2()).rfold(x, |power, bit| {
        let square = b.fmul(power, power);
        if count >> bit & 1 == 1 { b.fmul(square, x) } else { square }
    })
}
