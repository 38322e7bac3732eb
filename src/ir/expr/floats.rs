//! The methods of expressions that make or take floats, of any width.

use super::{Expr, Operand};
use crate::ir::{Op, Type, to_f64};
use std::ops::Range;

/// Defines methods that are one operation whose result has the operand's type.
macro_rules! unary {
    ($($name:ident: $op:ident;)*) => {
        $(pub fn $name(self) -> Self {
            self.apply(Op::$op)
        })*
    };
}

impl Expr<'_> {
    unary! {
        abs: Fabs;
        sqrt: Fsqrt;
        floor: Floor;
        ceil: Ceil;
        trunc: Trunc;
        round_even: RoundEven;
    }

    /// The number, if this float is a constant.
    pub fn float_constant(self) -> Option<f64> {
        self.code.build(|b| Some(to_f64(b.ty(self.value), b.as_constant(self.value)?)))
    }

    /// One of two choices, by this float's width.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.ty() == Type::F64 { double } else { single }
    }

    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl Operand, addend: impl Operand) -> Self {
        self.code.emit(Op::Ffma, self.ty(), &[self.value, self.like(factor).value, self.like(addend).value], 0)
    }

    /// `self - x * factor`, rounded once.
    pub fn minus_product(self, x: Self, factor: impl Operand) -> Self {
        self.code.emit(Op::Ffnma, self.ty(), &[x.value, self.like(factor).value, self.value], 0)
    }

    /// The polynomial with these coefficients, lowest power first.
    pub fn polynomial(self, coefficients: &[f32]) -> Self {
        self.series(0..coefficients.len() as u32, |n| coefficients[n as usize].into())
    }

    /// The polynomial whose coefficients, lowest power first, `coefficient` gives for `terms`. It uses Horner's rule.
    pub fn series(self, terms: Range<u32>, coefficient: impl Fn(u32) -> f64) -> Self {
        let coefficients = terms.rev().map(|n| self.like(coefficient(n)));
        coefficients.reduce(|sum, next| self.mul_add(sum, next)).expect("a series has a term")
    }

    /// The single that is nearest to this signed integer.
    pub fn to_float(self) -> Self {
        self.unary(Op::StoF, Type::F32)
    }

    /// The float of type `ty` that is nearest to this float or signed integer.
    pub fn to_float_of(self, ty: Type) -> Self {
        self.unary(if self.ty().is_float() { Op::Fconvert } else { Op::StoF }, ty)
    }

    /// Truncates to a signed 32-bit integer.
    pub fn to_int(self) -> Self {
        self.unary(Op::FtoS, Type::I32)
    }

    /// The same bits, as an integer.
    pub fn bits(self) -> Self {
        self.bitcast(self.ty().as_int())
    }

    /// The integer operation `op` of this float's bits and `operand`, as a float.
    pub fn on_bits(self, op: Op, operand: Self) -> Self {
        self.bits().binary(op, operand).bitcast(self.ty())
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    pub fn zero_if_nan(self) -> Self {
        self.eq(self).select(self, 0.0)
    }

    pub fn has_sign_bit(self) -> Self {
        self.bits().lt(0)
    }

    /// This, which must not be negative, with the sign of `other`.
    pub fn with_sign_of(self, other: Self) -> Self {
        self.on_bits(Op::Or, other.sign_bit())
    }

    /// This, negated if `other` has its sign bit set.
    pub fn times_sign_of(self, other: Self) -> Self {
        self.on_bits(Op::Xor, other.sign_bit())
    }

    fn sign_bit(self) -> Self {
        self.bits() & (1i64 << (self.ty().bits() - 1))
    }

    /// Two to the power of this integer, which must be the exponent of a normal single or double of type `ty`.
    pub fn power_of_two(self, ty: Type) -> Self {
        if ty == Type::F32 {
            return ((self + 127) << 23).bitcast(ty);
        }
        self.code.emit(Op::Pack, ty, &[self.like(0).value, ((self + 1023) << 20).value], 0)
    }
}
