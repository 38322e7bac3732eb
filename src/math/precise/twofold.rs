//! Numbers of nearly twice a float's precision, as the sum of two floats.

use super::Number;
use crate::ir::{from_f64, to_f64};
use std::f64::consts;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A constant as the nearest double and what that leaves.
pub type Constant = [f64; 2];

pub const PI: Constant = [consts::PI, 1.2246467991473532e-16];
pub const LN_2: Constant = [consts::LN_2, 2.3190468138462996e-17];

/// `high + low`. Where `high` is not finite, it is the value and `low` means nothing.
#[derive(Clone, Copy)]
pub struct Twofold<'c> {
    pub high: Number<'c>,
    pub low: Number<'c>,
}

impl<'c> From<Number<'c>> for Twofold<'c> {
    fn from(high: Number<'c>) -> Self {
        Self { high, low: high.like(0.0) }
    }
}

impl<'c> Twofold<'c> {
    /// A constant with the width of `model`.
    pub fn constant(model: Number<'c>, [first, second]: Constant) -> Self {
        let high = to_f64(model.ty(), from_f64(model.ty(), first));
        Self { high: model.like(high), low: model.like(first - high + second) }
    }

    /// The exact sum.
    pub fn sum(x: Number<'c>, y: Number<'c>) -> Self {
        let high = x + y;
        let taken = high - x;
        Self { high, low: (x - (high - taken)) + (y - taken) }
    }

    /// The exact product.
    pub fn product(x: Number<'c>, y: Number<'c>) -> Self {
        let high = x * y;
        Self { high, low: x.mul_add(y, -high) }
    }

    /// The same finite number, with `high` as near to it as can be. `low` must be the smaller.
    pub fn normalized(self) -> Self {
        let high = self.high + self.low;
        Self { high, low: self.low - (high - self.high) }
    }

    pub fn rounded(self) -> Number<'c> {
        self.high.is_finite().select(self.high + self.low, self.high)
    }

    /// This, but `other` where `condition` holds.
    pub fn unless(self, condition: Number<'c>, other: Self) -> Self {
        Self { high: condition.select(other.high, self.high), low: condition.select(other.low, self.low) }
    }
}

impl Add for Twofold<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self { low: sum.low + (self.low + other.low), ..sum }
    }
}

impl<'c> Add<Number<'c>> for Twofold<'c> {
    type Output = Self;

    fn add(self, other: Number<'c>) -> Self {
        let sum = Self::sum(self.high, other);
        Self { low: sum.low + self.low, ..sum }
    }
}

impl Neg for Twofold<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Twofold<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Twofold<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self * other.high;
        Self { low: self.high.mul_add(other.low, product.low), ..product }
    }
}

impl<'c> Mul<Number<'c>> for Twofold<'c> {
    type Output = Self;

    fn mul(self, other: Number<'c>) -> Self {
        let product = Self::product(self.high, other);
        Self { low: self.low.mul_add(other, product.low), ..product }
    }
}

impl Mul<Constant> for Twofold<'_> {
    type Output = Self;

    fn mul(self, other: Constant) -> Self {
        self * Self::constant(self.high, other)
    }
}

impl Div for Twofold<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        let rest = self.high.minus_product(high, other.high) + self.low.minus_product(high, other.low);
        Self { high, low: rest * inverse }
    }
}
