//! Width-generic expressions. An [`Expr`] takes only 32-bit literals; a [`Number`] wraps one so that a literal takes
//! the type of the other operand.

use crate::ir::{Builder, Expr, ExprBuilder, Op, Type, Value};
use std::ops::{self, Range};

/// A value of any type. Its operators and comparisons mean what those of [`Expr`] do.
#[derive(Clone, Copy)]
pub(crate) struct Number<'c>(Expr<'c>);

/// A [`Number`], or a literal that takes the type of one.
pub(crate) trait IntoNumber<'c>: Copy {
    fn with_type_of(self, other: Number<'c>) -> Number<'c>;
}

impl<'c> IntoNumber<'c> for Number<'c> {
    fn with_type_of(self, _: Self) -> Self {
        self
    }
}

impl<'c> IntoNumber<'c> for f64 {
    fn with_type_of(self, other: Number<'c>) -> Number<'c> {
        other.with(|b, model| b.float(b.ty(model), self))
    }
}

impl<'c> IntoNumber<'c> for i64 {
    fn with_type_of(self, other: Number<'c>) -> Number<'c> {
        other.with(|b, model| b.constant(b.ty(model), self as u64))
    }
}

macro_rules! operators {
    ($($trait:ident $name:ident),*) => {
        $(impl<'c, T: IntoNumber<'c>> ops::$trait<T> for Number<'c> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                Self(self.0.$name(self.like(other).0))
            }
        }

        impl<'c> ops::$trait<Number<'c>> for f64 {
            type Output = Number<'c>;

            fn $name(self, other: Number<'c>) -> Number<'c> {
                other.like(self).$name(other)
            }
        })*
    };
}

operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr);

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { Self(-self.0) } else { self.like(0) - self }
    }
}

macro_rules! comparisons {
    ($($name:ident)*) => {
        $(pub fn $name(self, other: impl IntoNumber<'c>) -> Self {
            Self(self.0.$name(self.like(other).0))
        })*
    };
}

impl<'c> Number<'c> {
    comparisons!(eq ne lt le gt);

    pub fn new(code: &'c ExprBuilder, value: Value) -> Self {
        Self(code.wrap(value))
    }

    pub fn value(self) -> Value {
        self.0.value
    }

    /// Applies `build`, which works on the raw builder, to this value.
    pub fn with(self, build: impl FnOnce(&mut Builder, Value) -> Value) -> Self {
        let Expr { code, value } = self.0;
        Self::new(code, code.build(|b| build(b, value)))
    }

    /// Like [`Self::with`], for two results.
    pub fn with_two(self, build: impl FnOnce(&mut Builder, Value) -> (Value, Value)) -> [Self; 2] {
        let Expr { code, value } = self.0;
        <[Value; 2]>::from(code.build(|b| build(b, value))).map(|value| Self::new(code, value))
    }

    pub fn ty(self) -> Type {
        self.0.ty()
    }

    /// One of two choices, by this float's width.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.ty() == Type::F64 { double } else { single }
    }

    /// A literal of the same type.
    pub fn like(self, literal: impl IntoNumber<'c>) -> Self {
        literal.with_type_of(self)
    }

    /// An integer constant of type `ty`. `self` only supplies the builder.
    pub fn integer(self, ty: Type, bits: i64) -> Self {
        self.with(|b, _| b.constant(ty, bits as u64))
    }

    pub fn binary(self, op: Op, other: impl IntoNumber<'c>) -> Self {
        let other = self.like(other);
        self.with(|b, x| b.apply(op, &[x, other.value()]))
    }

    pub fn convert(self, op: Op, ty: Type) -> Self {
        Self(self.0.unary(op, ty))
    }

    pub fn ge(self, other: impl IntoNumber<'c>) -> Self {
        self.like(other).le(self)
    }

    /// The minimum of this and `bound`. A NaN in `self` is propagated.
    pub fn min(self, bound: impl IntoNumber<'c>) -> Self {
        Self(self.like(bound).0.min(self.0))
    }

    /// The maximum of this and `bound`. A NaN in `self` is propagated.
    pub fn max(self, bound: impl IntoNumber<'c>) -> Self {
        Self(self.like(bound).0.max(self.0))
    }

    /// `yes` where this condition holds, else `no`.
    pub fn select(self, yes: Self, no: Self) -> Self {
        Self(self.0.select(yes.0, no.0))
    }

    /// `other` where `condition` holds, else `self`.
    pub fn replace_if(self, condition: Self, other: impl IntoNumber<'c>) -> Self {
        condition.select(self.like(other), self)
    }

    /// Runs `then` only where this condition holds.
    pub fn when<const N: usize>(self, otherwise: [Self; N], then: impl FnOnce() -> [Self; N]) -> [Self; N] {
        self.0.when(otherwise.map(|each| each.0), || then().map(|each| each.0)).map(Self)
    }

    /// A `while` loop: applies `step` to `state` for as long as `condition` holds.
    pub fn iterate<const N: usize>(
        state: [Self; N],
        condition: impl FnOnce([Self; N]) -> Self,
        step: impl FnOnce([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let (code, types) = (state[0].0.code, state.map(Self::ty));
        let wrap = |values: &[Value]| std::array::from_fn(|at| Self::new(code, values[at]));
        let (done, (again, phis)) = code.build(|b| (b.begin_block(), b.begin_loop(&state.map(Self::value))));
        let stops = !condition(wrap(&phis));
        code.build(|b| b.branch_if(stops.value(), done, &phis));
        let next = step(wrap(&phis)).map(Self::value);
        wrap(&code.build(|b| {
            b.branch(again, &next);
            b.end_loop(again);
            b.end_block_of(&types)
        }))
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl IntoNumber<'c>, addend: impl IntoNumber<'c>) -> Self {
        let (factor, addend) = (self.like(factor), self.like(addend));
        self.with(|b, x| b.ffma(x, factor.value(), addend.value()))
    }

    /// `self - x * factor`, rounded once.
    pub fn minus_product(self, x: Self, factor: impl IntoNumber<'c>) -> Self {
        let factor = self.like(factor);
        self.with(|b, minuend| b.ffnma(x.value(), factor.value(), minuend))
    }

    /// The polynomial whose coefficients, lowest power first, `coefficient` gives for `terms`.
    pub fn series(self, terms: Range<u32>, coefficient: impl Fn(u32) -> f64) -> Self {
        let coefficients = terms.rev().map(|n| self.like(coefficient(n)));
        coefficients.reduce(|sum, next| self.mul_add(sum, next)).expect("a series has a term")
    }

    pub fn abs(self) -> Self {
        self.with(Builder::fabs)
    }

    pub fn sqrt(self) -> Self {
        self.with(Builder::fsqrt)
    }

    pub fn floor(self) -> Self {
        self.with(Builder::floor)
    }

    pub fn trunc(self) -> Self {
        self.with(Builder::trunc)
    }

    pub fn round_even(self) -> Self {
        self.with(Builder::round_even)
    }

    pub fn to_int(self) -> Self {
        self.convert(Op::FtoS, Type::I32)
    }

    pub fn to_float(self, ty: Type) -> Self {
        self.convert(if self.ty().is_float() { Op::Fconvert } else { Op::StoF }, ty)
    }

    pub fn bits(self) -> Self {
        self.convert(Op::Bitcast, self.ty().as_int())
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

    pub fn has_sign_bit(self) -> Self {
        self.bits().lt(0)
    }

    /// This, negated if `other` has its sign bit set.
    pub fn times_sign_of(self, other: Self) -> Self {
        let sign = other.bits() & (1 << (self.ty().bits() - 1));
        (self.bits() ^ sign).convert(Op::Bitcast, self.ty())
    }

    /// Two to the power of this integer, which must be the exponent of a normal number of type `ty`.
    pub fn power_of_two(self, ty: Type) -> Self {
        if ty == Type::F32 {
            return ((self + 127) << 23).convert(Op::Bitcast, ty);
        }
        let zero = self.like(0);
        ((self + 1023) << 20).with(|b, high| b.pack(ty, zero.value(), high))
    }
}
