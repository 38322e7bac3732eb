//! Compares each function with the standard library's in double precision. Given constants, the builder folds a whole
//! routine to its result.

use super::*;
use crate::ir::{Builder, Op, OptLevel, from_f64, to_f64};
use Type::{F16, F32, F64};
use spirv::FPRoundingMode;

const EDGES: [f64; 8] = [0.0, -0.0, 1.0, -1.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn fold<const N: usize>(ty: Type, args: [f64; N], build: impl for<'c> FnOnce([Expr<'c>; N]) -> Expr<'c>) -> f64 {
    let mut b = Builder::new(OptLevel::Fold, 64);
    let args = args.map(|arg| b.float(ty, arg));
    let result = b.expr(args, build);
    assert!(!b.flags.exact, "the flags were not restored");
    let bits = b.as_constant(result).unwrap();
    if b.ty(result).is_float() { to_f64(b.ty(result), bits) } else { bits as i32 as f64 }
}

fn round(ty: Type, number: f64) -> f64 {
    to_f64(ty, from_f64(ty, number))
}

/// The edge cases, about `count` numbers spread over all bit patterns, and as many spread over `-range..range`.
fn samples(ty: Type, count: u64, range: f64) -> impl Iterator<Item = f64> {
    let spread = move |at: u64| at.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let extremes = [1, 3, (1 << ty.fraction_bits()) - 1, from_f64(ty, f64::INFINITY) - 1];
    let patterns = (0..count).map(move |at| spread(at) >> (64 - ty.bits())).chain(extremes);
    let even = (0..count).map(move |at| round(ty, spread(at) as i64 as f64 / i64::MAX as f64 * range));
    patterns.map(move |bits| to_f64(ty, bits)).chain(even).chain(EDGES)
}

fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// The error in ULPs of the true value. Zeros, infinities and NaNs must match exactly.
fn ulps(ty: Type, got: f64, want: f64) -> f64 {
    let nearest = round(ty, want);
    if want == 0.0 || !nearest.is_finite() {
        return if same(got, nearest) { 0.0 } else { f64::INFINITY };
    }
    let below = from_f64(ty, want.abs()) - u64::from(nearest.abs() > want.abs());
    (got - want).abs() / (to_f64(ty, below + 1) - to_f64(ty, below))
}

/// Vulkan's `sinh` and `cosh` inherit the range of `exp`.
fn overflowing_with_exp(x: f64, exact: f64) -> f64 {
    if x.abs().exp() > f32::MAX.into() { exact * f64::INFINITY } else { exact }
}

#[test]
fn hyperbolic_functions_overflow_with_exp() {
    assert_eq!([sinh as UnaryFn, cosh].map(|function| fold(F32, [89.0], |[x]| function(x))), [f64::INFINITY; 2]);
}

#[test]
fn unary_functions_are_within_their_bounds() {
    type UnaryCase = (&'static str, UnaryFn, fn(f64) -> f64, f64, f64);
    let cases: [UnaryCase; 15] = [
        ("exp2", exp2, f64::exp2, 160.0, 2.5),
        ("exp", exp, f64::exp, 4.0, 7.0),
        ("exp", exp, f64::exp, 110.0, 7.0),
        ("log2", log2, f64::log2, 4.0, 5.0),
        ("log", log, f64::ln, 4.0, 5.0),
        ("asin", asin, f64::asin, 1.0, 5.0),
        ("acos", acos, f64::acos, 1.0, 4.0),
        ("atan", atan, f64::atan, 4.0, 4.0),
        ("sinh", sinh, |x| overflowing_with_exp(x, x.sinh()), 90.0, 7.0),
        ("cosh", cosh, |x| overflowing_with_exp(x, x.cosh()), 90.0, 7.0),
        ("tanh", tanh, f64::tanh, 1.0, 4.0),
        ("asinh", asinh, f64::asinh, 4.0, 5.0),
        ("acosh", acosh, |x| if x < 1.0 { f64::NAN } else { x.acosh() }, 4.0, 5.0),
        ("atanh", atanh, f64::atanh, 1.0, 5.0),
        ("inverse_sqrt", inverse_sqrt, |x| 1.0 / x.sqrt(), 4.0, 1.5),
    ];
    for (name, function, reference, range, bound) in cases {
        for (ty, count, bound) in [(F32, 1500, bound), (F16, 200, 0.51)] {
            for x in samples(ty, count, range) {
                let error = ulps(ty, fold(ty, [x], |[x]| function(x)), reference(x));
                assert!(error <= bound, "{name}({x:e}) as {ty} is {error} ULP off");
            }
        }
    }
}

#[test]
fn exponentials_and_logarithms_meet_vulkans_tighter_bounds() {
    for x in samples(F32, 3000, 4.0).filter(|x| (1e-3..8.0).contains(x)) {
        assert!(ulps(F32, fold(F32, [x], |[x]| exp(x)), x.exp()) <= 2.6, "exp({x})");
        for (function, want) in [(log as UnaryFn, x.ln()), (log2, x.log2())] {
            let got = fold(F32, [x], |[x]| function(x));
            let fraction_of_bound = if (0.5..=2.0).contains(&x) {
                (got - want).abs() * f64::from(1 << 21)
            } else {
                ulps(F32, got, want) / 3.0
            };
            assert!(fraction_of_bound < 0.7, "the logarithm of {x} is {got}, not {want}");
        }
    }
}

#[test]
fn trigonometric_functions_are_accurate_for_large_angles_and_bounded_beyond() {
    for x in samples(F32, 1000, 4.0).chain(samples(F32, 1000, 1e4)) {
        let [sine, cosine, tangent] = [sin, cos, tan].map(|function| fold(F32, [x], |[x]| function(x)));
        if !x.is_finite() {
            assert!(sine.is_nan() && cosine.is_nan() && tangent.is_nan());
            continue;
        }
        assert!(sine.abs() <= 1.0 && cosine.abs() <= 1.0, "{x}");
        if x.abs() <= 1e4 {
            assert!((sine - x.sin()).abs() < 2.5e-7 && (cosine - x.cos()).abs() < 2.5e-7, "{x}");
            assert!((tangent - x.tan()).abs() * x.cos().powi(2) < 4e-7, "{x}");
        }
        if x.abs() < 1e-5 {
            assert!(same(sine, x) && cosine == 1.0 && same(tangent, x), "{x}");
        }
    }
}

fn pairs(ty: Type, range: f64) -> impl Iterator<Item = [f64; 2]> {
    samples(ty, 14, range).flat_map(move |x| samples(ty, 14, range).map(move |y| [x, y]))
}

#[test]
fn atan2_knows_every_quadrant() {
    for [y, x] in pairs(F32, 4.0) {
        assert!(ulps(F32, fold(F32, [y, x], |[y, x]| atan2(y, x)), y.atan2(x)) <= 4.0, "atan2({y}, {x})");
    }
}

#[test]
fn powers_lose_accuracy_only_with_the_exponent() {
    let whole =
        [[-3.0, 2.0], [-1.5, 7.0], [0.99, 200.0], [0.0, 2.5], [0.0, -1.0]].map(|pair| pair.map(|x| round(F32, x)));
    for [x, y] in pairs(F32, 9.0).filter(|[x, y]| *x > 0.0 && x.is_finite() && y.is_finite()).chain(whole) {
        let bound = 3.0 + 4.0 * (y * x.abs().log2()).abs().min(150.0) + y.abs().min(256.0);
        assert!(ulps(F32, fold(F32, [x, y], |[x, y]| pow(x, y)), x.powf(y)) <= bound, "pow({x}, {y})");
    }
}

#[test]
fn exact_functions_are_exact() {
    for ty in [F16, F32, F64] {
        for x in samples(ty, 150, 9.0) {
            let check = |function: UnaryFn, want: f64| {
                let got = fold(ty, [x], |[x]| function(x));
                assert!(same(got, want), "{x:e} as {ty} gives {got:e}, not {want:e}");
            };
            check(|x| x.is_nan(), x.is_nan().into());
            check(|x| x.is_infinite(), x.is_infinite().into());
            check(fract, round(ty, x - x.floor()));
            check(|x| modf(x)[0], if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x));
            check(|x| modf(x)[1], x.trunc());
            if !x.is_nan() {
                check(fsign, if x == 0.0 { x } else { x.signum() });
            }
            let (mut significand, mut exponent) = (x, 0.0);
            while x != 0.0 && x.is_finite() && !(0.5..1.0).contains(&significand.abs()) {
                let step = if significand.abs() < 0.5 { -1.0 } else { 1.0 };
                (significand, exponent) = (significand / f64::exp2(step), exponent + step);
            }
            check(|x| frexp(x)[0], significand);
            check(|x| frexp(x)[1], exponent);
        }
    }
}

#[test]
fn ldexp_rounds_once() {
    let scale =
        |ty, x, int, exponent: i64| fold(ty, [x], |[x]| ldexp(x, x.code.emit(Op::Const, int, &[], exponent as u64)));
    for (ty, int, range) in [(F16, Type::I8, 45), (F32, Type::I32, 290)] {
        for (x, exponent) in samples(ty, 1500, 2.0).zip((-range..range).cycle()) {
            assert!(same(scale(ty, x, int, exponent), round(ty, x * (exponent as f64).exp2())), "{x} {exponent}");
        }
    }
    assert_eq!(scale(F64, 5e-324, Type::I16, 2097), 2f64.powi(1023));
    assert_eq!(scale(F64, f64::MAX, Type::I32, -2098), 5e-324);
    assert_eq!(scale(F64, 1.0, Type::I64, 1 << 40), f64::INFINITY);
    assert_eq!(scale(F32, 1.0, Type::I32, i32::MIN.into()), 0.0);
}

#[test]
fn nmin_and_nmax_ignore_nans_and_order_zeros() {
    for ty in [F16, F32, F64] {
        for [x, y] in pairs(ty, 2.0) {
            let numbers = || [x, y].into_iter().filter(|each| !each.is_nan());
            let [min, max] = [nmin, nmax].map(|function| fold(ty, [x, y], |[x, y]| function(x, y)));
            assert!(same(min, numbers().min_by(f64::total_cmp).unwrap_or(f64::NAN)), "{x} {y}");
            assert!(same(max, numbers().max_by(f64::total_cmp).unwrap_or(f64::NAN)), "{x} {y}");
        }
    }
}

#[test]
fn remainders_take_their_signs_from_different_operands() {
    for ty in [F16, F32, F64] {
        for (args, want) in [([7.5, 2.0], [1.5, 1.5]), ([-7.5, 2.0], [0.5, -1.5]), ([7.5, -2.0], [-0.5, 1.5])] {
            assert_eq!([fmod, frem].map(|function| fold(ty, args, |[x, y]| function(x, y))), want);
        }
    }
}

#[test]
fn quantizing_flushes_denormal_halves() {
    for (x, want) in [(1.0001, 1.0), (-1e-5, -0.0), (7e4, f64::INFINITY), (f64::NAN, f64::NAN), (-0.25, -0.25)] {
        assert!(same(fold(F32, [x], |[x]| quantize_to_f16(x)), want), "{x}");
    }
}

#[test]
fn directed_conversions_give_the_two_neighbours() {
    use FPRoundingMode::{RTE, RTN, RTP, RTZ};
    for (from, to) in [(F32, F16), (F64, F16), (F64, F32)] {
        for x in samples(from, 300, 9.0).filter(|x| !x.is_nan()) {
            let [nearest, down, up, inwards] =
                [RTE, RTN, RTP, RTZ].map(|mode| fold(from, [x], |[x]| convert_rounded(x, to, mode)));
            assert!(same(nearest, round(to, x)) && down <= x && x <= up, "{x}");
            assert_eq!(from_f64(to, down).abs_diff(from_f64(to, up)), u64::from(nearest != x), "{x}");
            assert!(same(inwards, if x < 0.0 { up } else { down }), "{x}");
        }
    }
}
