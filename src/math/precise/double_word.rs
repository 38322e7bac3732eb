//! Double-word ("double-double") arithmetic: nearly twice a float's precision, as the unevaluated sum of two floats.

use crate::ir::{Expr, from_f64, to_f64};
use std::f64::consts;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A constant as the nearest double and the remainder.
pub type SplitConstant = [f64; 2];

pub const PI: SplitConstant = [consts::PI, 1.2246467991473532e-16];
pub const LN_2: SplitConstant = [consts::LN_2, 2.3190468138462996e-17];

/// `high + low`. Where `high` is not finite, it is the value and `low` means nothing.
#[derive(Clone, Copy)]
pub struct DoubleWord<'c> {
    pub high: Expr<'c>,
    pub low: Expr<'c>,
}

impl<'c> From<Expr<'c>> for DoubleWord<'c> {
    fn from(high: Expr<'c>) -> Self {
        Self { high, low: high.like(0.0) }
    }
}

impl<'c> DoubleWord<'c> {
    /// A constant with the width of `model`.
    pub fn constant(model: Expr<'c>, [first, second]: SplitConstant) -> Self {
        let high = to_f64(model.ty(), from_f64(model.ty(), first));
        Self { high: model.like(high), low: model.like(first - high + second) }
    }

    /// The exact sum (Knuth's TwoSum).
    pub fn sum(x: Expr<'c>, y: Expr<'c>) -> Self {
        let high = x + y;
        let taken = high - x;
        Self { high, low: (x - (high - taken)) + (y - taken) }
    }

    /// The exact product (TwoProduct, with a fused multiply-add).
    pub fn product(x: Expr<'c>, y: Expr<'c>) -> Self {
        let high = x * y;
        Self { high, low: x.mul_add(y, -high) }
    }

    /// The same finite number, with `high` correctly rounded (Dekker's FastTwoSum). `low` must be the smaller term.
    pub fn normalized(self) -> Self {
        let high = self.high + self.low;
        Self { high, low: self.low - (high - self.high) }
    }

    pub fn rounded(self) -> Expr<'c> {
        self.high.is_finite().select(self.high + self.low, self.high)
    }

    /// `other` where `condition` holds, else `self`.
    pub fn replace_if(self, condition: Expr<'c>, other: Self) -> Self {
        Self { high: condition.select(other.high, self.high), low: condition.select(other.low, self.low) }
    }
}

impl Add for DoubleWord<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self { low: sum.low + (self.low + other.low), ..sum }
    }
}

impl<'c> Add<Expr<'c>> for DoubleWord<'c> {
    type Output = Self;

    fn add(self, other: Expr<'c>) -> Self {
        let sum = Self::sum(self.high, other);
        Self { low: sum.low + self.low, ..sum }
    }
}

impl Neg for DoubleWord<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for DoubleWord<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for DoubleWord<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self * other.high;
        Self { low: self.high.mul_add(other.low, product.low), ..product }
    }
}

impl<'c> Mul<Expr<'c>> for DoubleWord<'c> {
    type Output = Self;

    fn mul(self, other: Expr<'c>) -> Self {
        let product = Self::product(self.high, other);
        Self { low: self.low.mul_add(other, product.low), ..product }
    }
}

impl Mul<SplitConstant> for DoubleWord<'_> {
    type Output = Self;

    fn mul(self, other: SplitConstant) -> Self {
        self * Self::constant(self.high, other)
    }
}

impl Div for DoubleWord<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        let rest = self.high.minus_product(high, other.high) + self.low.minus_product(high, other.low);
        Self { high, low: rest * inverse }
    }
}
