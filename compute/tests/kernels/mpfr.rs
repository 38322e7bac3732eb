//! Reference values from the system's MPFR, 4.2 or later.

use libloading::Library;
use std::ffi::{c_int, c_long, c_void};
use std::sync::LazyLock;
use tachylite::ir::{Type, from_f64, to_f64};

const PRECISION: c_long = 100;
const NEAREST: c_int = 0;

// SAFETY: loading MPFR runs no code of consequence.
static MPFR: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libmpfr.so.6") }.expect("scripts/test installs MPFR"));

/// Calls `mpfr_NAME`. Each use gives the arguments and the result the types that `mpfr.h` has for them.
macro_rules! call {
    ($name:expr, ($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        let name = format!("mpfr_{}", $name);
        // SAFETY: the signature is the function's, and every number is initialised before any other use.
        unsafe { MPFR.get::<unsafe extern "C" fn($($ty),*) -> $result>(name.as_bytes()).expect(&name)($($argument),*) }
    }};
}

/// An `mpfr_t`.
#[repr(C)]
pub struct Real(c_long, c_int, c_long, *mut c_void);

impl Drop for Real {
    fn drop(&mut self) {
        call!("clear", (self => &mut Real) -> ());
    }
}

impl Real {
    pub fn new(number: f64) -> Self {
        let mut real = Self(0, 0, 0, std::ptr::null_mut());
        call!("init2", (&mut real => &mut Real, PRECISION => c_long) -> ());
        call!("set_d", (&mut real => &mut Real, number => f64, NEAREST => c_int) -> c_int);
        real
    }

    /// A function of one, two or three reals.
    pub fn of(name: &str, operands: &[f64]) -> Self {
        let (mut out, operands) = (Self::new(0.0), Vec::from_iter(operands.iter().copied().map(Self::new)));
        match &operands[..] {
            [x] => call!(name, (&mut out => &mut Real, x => &Real, NEAREST => c_int) -> c_int),
            [x, y] => call!(name, (&mut out => &mut Real, x => &Real, y => &Real, NEAREST => c_int) -> c_int),
            [x, y, z] => {
                call!(name, (&mut out => &mut Real, x => &Real, y => &Real, z => &Real, NEAREST => c_int) -> c_int)
            }
            _ => unreachable!(),
        };
        out
    }

    /// A function of this and an integer.
    pub fn with_integer(&self, name: &str, n: c_long) -> Self {
        let mut out = Self::new(0.0);
        call!(name, (&mut out => &mut Real, self => &Real, n => c_long, NEAREST => c_int) -> c_int);
        out
    }

    pub fn lgamma(x: f64) -> (Self, c_int) {
        let (mut out, mut sign, x) = (Self::new(0.0), 0, Self::new(x));
        call!("lgamma", (&mut out => &mut Real, &mut sign => &mut c_int, &x => &Real, NEAREST => c_int) -> c_int);
        (out, sign)
    }

    /// The low bits of the quotient that goes with a remainder.
    pub fn quotient(x: f64, y: f64) -> c_long {
        let (mut out, mut bits, x, y) = (Self::new(0.0), 0, Self::new(x), Self::new(y));
        call!("remquo", (&mut out => &mut Real, &mut bits => &mut c_long, &x => &Real, &y => &Real, NEAREST => c_int) -> c_int);
        bits
    }

    /// The exponent that goes with a significand from a half up to one.
    pub fn exponent(&self) -> c_long {
        call!("get_exp", (self => &Real) -> c_long)
    }

    pub fn to_f64(&self) -> f64 {
        call!("get_d", (self => &Real, NEAREST => c_int) -> f64)
    }

    /// How far `got`, a `ty`, is from this, in units of the last place. Zeros, infinities and NaNs must be just right.
    pub fn ulps_to(&self, got: f64, ty: Type) -> f64 {
        let nearest = to_f64(ty, from_f64(ty, self.to_f64()));
        let is_ordinary = call!("regular_p", (self => &Real) -> c_int) != 0;
        if !is_ordinary || !nearest.is_finite() || !got.is_finite() {
            return if got.to_bits() == nearest.to_bits() || got.is_nan() && nearest.is_nan() {
                0.0
            } else {
                f64::INFINITY
            };
        }
        let least_exponent = 3 - (1 << (ty.bits() - ty.fraction_bits() - 2));
        let last_place = self.exponent().max(least_exponent) - 1 - c_long::from(ty.fraction_bits());
        let mut error = Self::new(0.0);
        call!("sub_d", (&mut error => &mut Real, self => &Real, got => f64, NEAREST => c_int) -> c_int);
        error.with_integer("div_2si", last_place).to_f64().abs()
    }
}
