//! The integer functions and the conversions, against 128-bit arithmetic.

use crate::tools::{Modules, source};
use fastrand::Rng;
use std::sync::LazyLock;
use tachylite::ir::{Type, from_f64, to_f64};
use tachylite_compute::Range;

const CASES: usize = 256;

static MODULES: LazyLock<Modules> = LazyLock::new(|| Modules::new(&source("integers.cl"), &[]).halved());

#[derive(Clone, Copy)]
struct Int {
    name: &'static str,
    bits: u32,
}

fn types() -> [Int; 8] {
    let names = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"];
    std::array::from_fn(|at| Int { name: names[at], bits: 8 << (at / 2) })
}

impl Int {
    fn min(self) -> i128 {
        if self.name.starts_with('u') { 0 } else { -1 << (self.bits - 1) }
    }

    fn wrap(self, number: i128) -> i128 {
        number.wrapping_sub(self.min()).rem_euclid(1 << self.bits) + self.min()
    }

    fn saturate(self, number: i128) -> i128 {
        number.clamp(self.min(), self.min() + (1 << self.bits) - 1)
    }
}

/// Often beside a power of two.
fn bits(random: &mut Rng) -> u64 {
    let number = match random.u32(..3) {
        0 => random.u64(..) >> random.u32(..64),
        1 => (1u64 << random.choice([0, 7, 8, 15, 16, 24, 31, 32, 53, 63]).unwrap())
            .wrapping_add_signed(random.i64(-2..2)),
        _ => random.u64(..),
    };
    if random.bool() { number } else { !number }
}

#[test]
fn integer_functions_are_exact() {
    let mut random = Rng::with_seed(1);
    let cases: Vec<u64> = (0..4 * CASES).map(|_| bits(&mut random)).collect();
    for ty in types() {
        let range = Range::new([CASES as u32]);
        let [_, results] = MODULES.run(&format!("functions_{}", ty.name), &range, [&cases, &[0; 32 * CASES]]);
        for (case, got) in cases.chunks(4).zip(results.chunks(32)) {
            let [x, y, z] = [0, 1, 2].map(|at| ty.wrap(case[at].into()));
            let (width, ones) = (ty.bits, (1 << ty.bits) - 1);
            let (high, turn) = (ty.wrap(x.wrapping_mul(y) >> width), y.rem_euclid(width.into()));
            let extras = |wide: bool, number: i128| if wide { number } else { 0 };
            let want = [
                x.abs(),
                (x - y).abs(),
                ty.saturate(x + y),
                ty.saturate(x - y),
                (x + y) >> 1,
                (x + y + 1) >> 1,
                x.max(y).min(z),
                ((x & ones).leading_zeros() - (128 - width)).into(),
                x.trailing_zeros().min(width).into(),
                (x & ones).count_ones().into(),
                high,
                ty.wrap(high + z),
                ty.saturate(x.saturating_mul(y).saturating_add(z)),
                x.max(y),
                x.min(y),
                ty.wrap((x & ones) << turn | (x & ones) >> (i128::from(width) - turn)),
                x & !z | y & z,
                extras(width < 64, x << width | y & ones),
                extras(width == 32, ty.wrap((x >> 8) * (y >> 8))),
                extras(width == 32, ty.wrap((x >> 8) * (y >> 8) + z)),
            ];
            assert_eq!(got[..want.len()], want.map(|number| number as u64), "{} of {x}, {y}, {z}", ty.name);
        }
    }
}

/// The floats that rounding to nearest, to zero, up and down give, where `compare` orders a float with the true value.
fn rounded(ty: Type, nearest: f64, compare: impl Fn(f64) -> std::cmp::Ordering) -> [f64; 4] {
    let (bits, is_negative) = (from_f64(ty, nearest), nearest.is_sign_negative());
    let (nearest, step) =
        (to_f64(ty, bits), |up: bool| to_f64(ty, if up == is_negative { bits - 1 } else { bits + 1 }));
    let up = if compare(nearest).is_lt() { step(true) } else { nearest };
    let down = if compare(nearest).is_gt() { step(false) } else { nearest };
    [nearest, if is_negative { up } else { down }, up, down]
}

#[test]
fn conversions_round_and_saturate() {
    let mut random = Rng::with_seed(2);
    let integers: Vec<u64> = (0..CASES).map(|_| bits(&mut random)).collect();
    let mut reals: Vec<f64> = integers.iter().map(|&n| n as i64 as f64 + f64::from(random.i8(-4..4)) / 4.0).collect();
    reals[..7].copy_from_slice(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, 2f64.powi(64), 1e-50, -2.5]);
    let real_bits: Vec<u64> = reals.iter().map(|x| x.to_bits()).collect();
    for ty in types() {
        let buffers = [&integers[..], &real_bits, &[0; 32 * CASES], &[0; 16 * CASES]];
        let [.., wholes, floats] =
            MODULES.run(&format!("conversions_{}", ty.name), &Range::new([CASES as u32]), buffers);
        for (at, (&bits, &x)) in integers.iter().zip(&reals).enumerate() {
            let sources = [x, (x as f32).into(), to_f64(Type::F16, from_f64(Type::F16, x)), x.abs() % 100.0];
            let from_floats = sources.into_iter().flat_map(|x| [x.round_ties_even(), x.trunc(), x.ceil(), x.floor()]);
            let unbounded = from_floats.map(|x| x as i128).chain(types().map(|from| from.wrap(bits.into())));
            for (place, (number, &got)) in unbounded.zip(&wholes[32 * at..]).enumerate() {
                let is_defined = x.is_finite() || !(12..16).contains(&place);
                assert!(
                    !is_defined || got == ty.saturate(number) as u64,
                    "{}, {place}: {x} or {bits:#x} gave {got:#x}",
                    ty.name
                );
            }

            let n = ty.wrap(bits.into());
            let nearest = [(Type::F64, n as f64), (Type::F32, (n as f32).into()), (Type::F16, n as f64)];
            let from_integer =
                nearest.into_iter().flat_map(|(to, nearest)| rounded(to, nearest, |it| (it as i128).cmp(&n)));
            let narrowed = (!x.is_nan()).then(|| rounded(Type::F32, x, |it| it.total_cmp(&x)));
            let want: Vec<u64> = from_integer.chain(narrowed.into_iter().flatten()).map(f64::to_bits).collect();
            assert_eq!(floats[16 * at..][..want.len()], want, "{} {n}, or {x}", ty.name);
        }
    }
}
