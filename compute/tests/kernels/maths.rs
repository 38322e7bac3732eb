//! Every function of floats, against MPFR and the standard library. `ULP_CASES=100000` looks harder, and
//! `--nocapture` shows the worst errors.

use crate::mpfr::Real;
use crate::tools::{Modules, source};
use fastrand::Rng;
use std::f64::consts::FRAC_PI_2;
use tachylite::ir::{Type, from_f64, to_f64};
use tachylite_compute::Range;

/// OpenCL's bounds for singles and doubles, or our own where it has none.
#[rustfmt::skip]
const BOUNDS: &[(f64, &[&str])] = &[
    (0.0, &["ceil", "floor", "trunc", "rint", "round", "fabs", "copysign", "fmax", "fmin", "maxmag", "minmag", "max", "min"]),
    (0.0, &["fmod", "remainder", "remquo", "modf", "frexp", "ilogb", "logb", "nextafter", "sign", "step", "clamp"]),
    (0.5, &["sqrt", "fma", "fdim", "ldexp", "fract"]),
    (2.0, &["cbrt", "log1p", "rsqrt", "degrees", "radians", "mad", "mix"]),
    (3.0, &["exp", "exp2", "exp10", "expm1", "log", "log2", "log10"]),
    (4.0, &["acos", "asin", "acosh", "asinh", "cos", "sin", "sincos", "cosh", "sinh", "cospi", "sinpi", "hypot"]),
    (5.0, &["acospi", "asinpi", "atan", "atanpi", "atanh", "tan", "tanh"]),
    (6.0, &["atan2", "atan2pi", "tanpi"]),
    (16.0, &["erf", "erfc", "pow", "pown", "powr", "rootn", "tgamma", "lgamma", "lgamma_r", "smoothstep"]),
];
/// The functions that have `half_` and `native_` forms.
const REDUCED: [&str; 14] =
    ["cos", "exp", "exp2", "exp10", "log", "log2", "log10", "recip", "rsqrt", "sin", "sqrt", "tan", "divide", "powr"];
const EDGES: [f64; 12] = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn round(ty: Type, number: f64) -> f64 {
    to_f64(ty, from_f64(ty, number))
}

fn number(random: &mut Rng, ty: Type) -> f64 {
    let (unit, infinity) = (2.0 * random.f64() - 1.0, from_f64(ty, f64::INFINITY));
    let number = match random.u32(..12) {
        0..3 => to_f64(ty, random.u64(..infinity)).copysign(unit),
        3 => to_f64(ty, random.choice([1, 3, 1 << ty.fraction_bits(), infinity - 1]).unwrap()).copysign(unit),
        4 => (unit * 16.0).round() / 2.0,
        5 => 1.0 + unit * (-50.0 * random.f64()).exp2(),
        6 => (unit * (40.0 * random.f64()).exp2()).round() * FRAC_PI_2,
        7 | 8 => unit,
        _ => unit * random.choice([4.0, 30.0, 200.0, 1100.0]).unwrap(),
    };
    round(ty, number)
}

/// Three floats and an integer each. They start with every pair of edges.
fn cases(ty: Type) -> Vec<[f64; 4]> {
    let mut random = Rng::with_seed(8);
    let count = std::env::var("ULP_CASES").map_or(368, |count| count.parse().unwrap());
    let edges = EDGES.iter().flat_map(|&x| EDGES.map(|y| [x, y, 1.0, f64::from(y as i32)]));
    let others = (0..count).map(|at| {
        let [x, mut y, z] = [(); 3].map(|()| number(&mut random, ty));
        if at % 4 == 0 {
            // A power that is neither zero nor infinite.
            y = round(ty, to_f64(ty, random.u64(..from_f64(ty, f64::INFINITY))).ln() / x.abs().ln());
        }
        [x, y, z, f64::from(random.i32(..) >> random.choice([0, 20, 24, 29]).unwrap())]
    });
    edges.chain(others).collect()
}

fn exponent(x: f64) -> i64 {
    Real::new(x).exponent() - 1
}

/// The true result, where OpenCL defines one.
fn reference(name: &str, ty: Type, [x, y, z, n]: [f64; 4]) -> Option<Real> {
    let (is_ordinary, of_two) = (x.is_finite() && x != 0.0, |name| Real::of(name, &[x, y]));
    let is_tame = [x, y, z].iter().all(|number| (0.01..10.0).contains(number));
    Some(Real::new(match name {
        "atan2" | "atan2pi" | "copysign" | "fmod" | "remainder" | "hypot" | "pow" => return Some(of_two(name)),
        "powr" if !x.is_nan() && !y.is_nan() => return Some(of_two(name)),
        "powr" => f64::NAN,
        "remquo" => return Some(of_two("remainder")),
        "divide" => return Some(of_two("div")),
        "fdim" => return Some(of_two("dim")),
        "maxmag" | "minmag" if x.abs() != y.abs() && !x.is_nan() && !y.is_nan() => {
            if (x.abs() > y.abs()) == (name == "maxmag") { x } else { y }
        }
        "fmax" | "maxmag" => return Some(of_two("max")),
        "fmin" | "minmag" => return Some(of_two("min")),
        "max" | "min" => return (is_ordinary && y.is_finite()).then(|| of_two(name)),
        "fma" => return Some(Real::of(name, &[x, y, z])),
        "mad" => return is_tame.then(|| Real::of("fma", &[x, y, z])),
        "mix" => (is_tame && x < y).then_some(libm::fma(y - x, z, x))?,
        "smoothstep" => {
            (is_tame && x < y).then(|| ((z - x) / (y - x)).clamp(0.0, 1.0)).map(|t| t * t * (3.0 - 2.0 * t))?
        }
        "clamp" => (is_ordinary && y <= z && z != 0.0).then(|| x.clamp(y, z))?,
        "step" => f64::from(u8::from(y.partial_cmp(&x) != Some(std::cmp::Ordering::Less))),
        "sign" if x.is_nan() => 0.0,
        "sign" => {
            if x == 0.0 {
                x
            } else {
                x.signum()
            }
        }
        "ldexp" => return Some(Real::new(x).with_integer("mul_2si", (n as i64).clamp(-5000, 5000))),
        "pown" => return Some(Real::new(x).with_integer("pow_si", n as i64)),
        "rootn" => return Some(Real::new(x).with_integer("rootn_si", n as i64)),
        "lgamma" | "lgamma_r" => return Some(Real::lgamma(x).0),
        "tgamma" => return Some(Real::of("gamma", &[x])),
        "sincos" => return Some(Real::of("sin", &[x])),
        "rsqrt" if x != 0.0 => return Some(Real::of("rec_sqrt", &[x])),
        "rsqrt" | "recip" => 1.0 / x,
        "ceil" => x.ceil(),
        "floor" => x.floor(),
        "trunc" => x.trunc(),
        "rint" => x.round_ties_even(),
        "round" => x.round(),
        "fabs" => x.abs(),
        "degrees" => x.to_degrees(),
        "radians" => x.to_radians(),
        "fract" | "modf" if x == 0.0 || x.is_infinite() => 0f64.copysign(x),
        "fract" => {
            if x.is_nan() {
                x
            } else {
                (x - x.floor()).min(to_f64(ty, from_f64(ty, 1.0) - 1))
            }
        }
        "modf" => x.fract().copysign(x),
        "frexp" if is_ordinary => return Some(Real::new(x).with_integer("div_2si", exponent(x) + 1)),
        "frexp" => x,
        "ilogb" | "logb" if is_ordinary => exponent(x) as f64,
        "ilogb" => f64::from(if x == 0.0 { i32::MIN } else { i32::MAX }),
        "logb" => x.abs().log2(),
        "nextafter" if x.is_nan() || y.is_nan() => f64::NAN,
        "nextafter" if x == y => y,
        "nextafter" if x == 0.0 => to_f64(ty, 1).copysign(y),
        "nextafter" => to_f64(ty, if (y > x) == (x > 0.0) { from_f64(ty, x) + 1 } else { from_f64(ty, x) - 1 }),
        _ => return Some(Real::of(name, &[x])),
    }))
}

/// The error of what a function stores through its pointer.
fn second_error(name: &str, ty: Type, [x, y, ..]: [f64; 4], other: f64, count: f64) -> f64 {
    let wrong = |is_wrong: bool| if is_wrong { f64::INFINITY } else { 0.0 };
    match name {
        "sincos" => Real::of("cos", &[x]).ulps_to(other, ty),
        "fract" => Real::new(x.floor()).ulps_to(other, ty),
        "modf" => Real::new(x.trunc()).ulps_to(other, ty),
        "frexp" => wrong(count as i64 != if x.is_finite() && x != 0.0 { exponent(x) + 1 } else { 0 }),
        "lgamma_r" if x <= 0.0 && x.fract() == 0.0 => wrong(count != 0.0),
        "lgamma_r" if x.is_finite() => wrong(count != f64::from(Real::lgamma(x).1)),
        "remquo" if x.is_finite() && y.abs() > 0.0 => wrong(count as i64 != Real::quotient(x, y) % 128),
        _ => 0.0,
    }
}

/// The largest error of the kernel for `name`, whose values are those of `function`, with its case and its result.
fn worst_error(modules: &Modules, name: &str, function: &str, ty: Type, cases: &[[f64; 4]]) -> (f64, [f64; 4], f64) {
    let bits: Vec<u64> = cases.as_flattened().iter().map(|number| number.to_bits()).collect();
    let [results] = modules.run(&format!("test_{name}"), &Range::new([cases.len() as u32]), [&bits]);
    let errors = cases.iter().zip(results.as_chunks::<4>().0).filter_map(|(&case, result)| {
        let ([got, other, count, _], want) = (result.map(f64::from_bits), reference(function, ty, case)?);
        let error = match name {
            // OpenCL has no bound for it. Beside its zeros, ours is that of a result of one.
            "lgamma" | "lgamma_r" if got.abs() < 1.0 => {
                (got - want.to_f64()).abs() * f64::from(ty.fraction_bits()).exp2()
            }
            "ilogb" => want.ulps_to(got, Type::F64),
            _ => want.ulps_to(got, ty),
        };
        Some((error.max(second_error(name, ty, case, other, count)), case, got))
    });
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some case has a defined result")
}

fn check(ty: Type, arguments: &[&str]) {
    let (modules, cases) = (Modules::new(&source("maths.cl"), arguments).halved(), cases(ty));
    let mut failures = Vec::new();
    let mut check = |name: &str, function: &str, bound: f64, cases: &[[f64; 4]]| {
        let (error, case, got) = worst_error(&modules, name, function, ty, cases);
        println!("{name} of {ty}: {error:.2} ULP");
        failures.extend((error > bound).then(|| format!("{name}{case:?} is {got:e}, which is {error} ULP off")));
    };
    for &(bound, names) in BOUNDS {
        // For halves, OpenCL's bounds are of one ULP or more.
        let bound = |name| if ty == Type::F16 && name != "mad" { bound.min(1.0) } else { bound };
        names.iter().for_each(|&name| check(name, name, bound(name), &cases));
    }
    for name in REDUCED.into_iter().filter(|_| ty == Type::F32) {
        check(&format!("half_{name}"), name, 8192.0, &cases);
        let usual = cases.iter().copied().filter(|case| case[..2].iter().all(|number| (0.01..1.5).contains(number)));
        check(&format!("native_{name}"), name, 64.0, &usual.collect::<Vec<_>>());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn halves_are_within_their_bounds() {
    check(Type::F16, &["-DT=half"]);
}

#[test]
fn singles_are_within_their_bounds() {
    check(Type::F32, &["-DT=float", "-DREDUCED"]);
}

#[test]
fn doubles_are_within_their_bounds() {
    check(Type::F64, &["-DT=double"]);
}
