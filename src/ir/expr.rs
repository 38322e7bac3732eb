//! IR values with overloaded operators, so that a code generator reads like the arithmetic that it emits.

use super::{Access, Builder, Op, SystemValue, Type, Value, Values};
use std::cell::RefCell;
use std::ops;

/// A [`Builder`] in a cell, so that many [`Expr`]s can emit into it.
pub struct ExprBuilder(RefCell<Builder>);

/// An IR value and its builder. Operators and methods choose the integer or the float operation by the value's type.
/// Integers are signed, except in `/` and `>>`.
#[derive(Clone, Copy)]
pub struct Expr<'c> {
    pub code: &'c ExprBuilder,
    pub value: Value,
}

/// An expression or a literal.
pub trait ToValue: Copy {
    fn to_value(self, code: &ExprBuilder) -> Value;
}

impl ToValue for Expr<'_> {
    fn to_value(self, _: &ExprBuilder) -> Value {
        self.value
    }
}

macro_rules! literals {
    ($($rust:ty => $ty:ident, $bits:expr;)*) => {
        $(impl ToValue for $rust {
            fn to_value(self, code: &ExprBuilder) -> Value {
                code.build(|b| b.constant(Type::$ty, $bits(self).into()))
            }
        })*
    };
}

literals! {
    bool => Bool, u32::from;
    u32 => I32, u32::from;
    i32 => I32, i32::cast_unsigned;
    f32 => F32, f32::to_bits;
}

impl ExprBuilder {
    /// Runs `generate` with an expression builder that emits into `b`.
    pub fn with<T>(b: &mut Builder, generate: impl FnOnce(&Self) -> T) -> T {
        let code = Self(RefCell::new(b.take()));
        let result = generate(&code);
        *b = code.0.into_inner();
        result
    }

    /// Gives `build` the underlying builder. It must not evaluate any [`Expr`] meanwhile.
    pub fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut self.0.borrow_mut())
    }

    pub fn wrap(&self, value: Value) -> Expr<'_> {
        Expr { code: self, value }
    }

    pub fn literal(&self, literal: impl ToValue) -> Expr<'_> {
        self.wrap(literal.to_value(self))
    }

    /// The number `n` as a `ty`.
    pub fn number(&self, ty: Type, n: u8) -> Expr<'_> {
        self.wrap(self.build(|b| if ty.is_float() { b.float(ty, n.into()) } else { b.constant(ty, n.into()) }))
    }

    pub fn emit(&self, op: Op, ty: Type, args: &[Value], imm: u64) -> Expr<'_> {
        self.wrap(self.build(|b| b.emit(op, ty, args, imm)))
    }

    pub fn system(&self, which: SystemValue) -> Expr<'_> {
        self.wrap(self.build(|b| b.system(which)))
    }

    /// Loads up to 32 bits, zero-extended.
    pub fn read(&self, access: Access, handle: impl ToValue, offset: impl ToValue) -> Expr<'_> {
        self.emit(Op::LoadAt, Type::I32, &[handle.to_value(self), offset.to_value(self)], access.encode())
    }

    pub fn write(&self, access: Access, handle: impl ToValue, offset: Expr, word: Expr) {
        self.emit(Op::StoreAt, Type::Void, &[handle.to_value(self), offset.value, word.value], access.encode());
    }

    /// Emits a loop that runs `body` for each index below `count`, which must be at least one. Each iteration gets the
    /// results of the one before, starting with `initial`.
    pub fn repeat<'c, const N: usize>(
        &'c self,
        count: Expr<'c>,
        initial: [Expr<'c>; N],
        body: impl FnOnce(Expr<'c>, [Expr<'c>; N]) -> [Expr<'c>; N],
    ) -> [Expr<'c>; N] {
        let carried = |index: Expr, rest| -> Values { values(rest).into_iter().chain([index.value]).collect() };
        let first = carried(self.literal(0), initial);
        let (done, (again, phis)) = self.build(|b| (b.begin_block(), b.begin_loop(&first)));
        let index = self.wrap(phis[N]);
        let results = body(index, self.wrap_all(&phis));
        let next = index + 1;
        let (is_last, types) = (count.le(next), results.map(Expr::ty));
        self.wrap_all(&self.build(|b| {
            b.branch_if(is_last.value, done, &values(results));
            b.branch(again, &carried(next, results));
            b.end_loop(again);
            b.end_block_of(&types)
        }))
    }

    fn wrap_all<const N: usize>(&self, values: &[Value]) -> [Expr<'_>; N] {
        std::array::from_fn(|at| self.wrap(values[at]))
    }
}

fn values<const N: usize>(exprs: [Expr; N]) -> [Value; N] {
    exprs.map(|expr| expr.value)
}

/// Defines methods of two operands, each from its operation on integers and on floats.
macro_rules! binary {
    ($visibility:vis, $($name:ident: $int:ident, $float:ident;)*) => {
        $($visibility fn $name(self, other: impl ToValue) -> Self {
            self.binary(Op::$int, Op::$float, other)
        })*
    };
}

macro_rules! operators {
    ($($trait:ident $name:ident: $int:ident, $float:ident;)*) => {
        $(impl<T: ToValue> ops::$trait<T> for Expr<'_> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                self.binary(Op::$int, Op::$float, other)
            }
        })*
    };
}

operators! {
    Add add: Iadd, Fadd;
    Sub sub: Isub, Fsub;
    Mul mul: Imul, Fmul;
    Div div: Udiv, Fdiv;
    BitAnd bitand: And, And;
    BitOr bitor: Or, Or;
    BitXor bitxor: Xor, Xor;
    Shl shl: Shl, Shl;
    Shr shr: Ushr, Ushr;
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Op::Not, self.ty())
    }
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Op::Fneg, self.ty()) } else { self.code.literal(0) - self }
    }
}

impl<'c> Expr<'c> {
    binary! {
        pub,
        min: Smin, Fmin;
        max: Smax, Fmax;
        unsigned_min: Umin, Umin;
        signed_shr: Sshr, Sshr;
        eq: Ieq, Feq;
        ne: Ine, Fne;
        lt: Slt, Flt;
        le: Sle, Fle;
        unsigned_lt: Ult, Ult;
        multiply_halves: MultiplyHalves, MultiplyHalves;
    }

    pub fn ty(self) -> Type {
        self.code.build(|b| b.ty(self.value))
    }

    pub fn constant(self) -> Option<u32> {
        self.code.build(|b| b.as_constant(self.value)).map(|bits| bits as u32)
    }

    pub fn unary(self, op: Op, ty: Type) -> Self {
        self.code.emit(op, ty, &[self.value], 0)
    }

    fn binary(self, on_integers: Op, on_floats: Op, other: impl ToValue) -> Self {
        let op = if self.ty().is_float() { on_floats } else { on_integers };
        let args = [self.value, other.to_value(self.code)];
        self.code.wrap(self.code.build(|b| b.apply(op, &args)))
    }

    pub fn gt(self, other: impl ToValue) -> Self {
        self.code.literal(other).lt(self)
    }

    /// A NaN gives `low`.
    pub fn clamp(self, low: impl ToValue, high: impl ToValue) -> Self {
        self.max(low).min(high)
    }

    pub fn zero_if_nan(self) -> Self {
        self.eq(self).select(self, 0.0)
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl ToValue, addend: impl ToValue) -> Self {
        self.code.emit(Op::Ffma, Type::F32, &[self.value, factor.to_value(self.code), addend.to_value(self.code)], 0)
    }

    /// The polynomial with these coefficients, lowest power first.
    pub fn polynomial(self, coefficients: &[f32]) -> Self {
        let terms = coefficients.iter().rev().map(|&coefficient| self.code.literal(coefficient));
        terms.reduce(|sum, term| self.mul_add(sum, term)).expect("a polynomial has a coefficient")
    }

    pub fn high_bytes(self) -> Self {
        self.unary(Op::HighBytes, Type::I32)
    }

    pub fn abs(self) -> Self {
        self.unary(Op::Fabs, Type::F32)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Op::Fsqrt, Type::F32)
    }

    pub fn floor(self) -> Self {
        self.unary(Op::Floor, Type::F32)
    }

    pub fn ceil(self) -> Self {
        self.unary(Op::Ceil, Type::F32)
    }

    pub fn round(self) -> Self {
        self.unary(Op::RoundEven, Type::F32)
    }

    pub fn recip(self) -> Self {
        self.code.literal(1.0) / self
    }

    pub fn to_float(self) -> Self {
        self.unary(Op::StoF, Type::F32)
    }

    pub fn to_int(self) -> Self {
        self.unary(Op::FtoS, Type::I32)
    }

    pub fn bitcast(self, ty: Type) -> Self {
        self.unary(Op::Bitcast, ty)
    }

    /// `yes` where this condition holds, else `no`.
    pub fn select(self, yes: impl ToValue, no: impl ToValue) -> Self {
        let (yes, no) = (yes.to_value(self.code), no.to_value(self.code));
        self.code.wrap(self.code.build(|b| b.select(self.value, yes, no)))
    }

    /// `choices[self]`, as a chain of selects. An index out of range gives the first choice.
    pub fn pick(self, choices: &[Self]) -> Self {
        (1u32..).zip(&choices[1..]).fold(choices[0], |chosen, (at, &choice)| self.eq(at).select(choice, chosen))
    }

    /// An if/else. Unlike [`Self::select`], it runs only the arm that is needed, and emits only that arm if the
    /// condition is constant.
    pub fn branch<const N: usize>(self, yes: impl FnOnce() -> [Self; N], no: impl FnOnce() -> [Self; N]) -> [Self; N] {
        if let Some(holds) = self.constant() {
            return if holds != 0 { yes() } else { no() };
        }
        let code = self.code;
        let done = code.build(Builder::begin_block);
        self.when([], || {
            let results = values(yes());
            code.build(|b| b.branch(done, &results));
            []
        });
        let results = values(no());
        code.wrap_all(&code.build(|b| b.end_block(done, &results)))
    }

    /// An `if` with no `else`: where the condition is false, the results are `otherwise`.
    pub fn when<const N: usize>(self, otherwise: [Self; N], then: impl FnOnce() -> [Self; N]) -> [Self; N] {
        if let Some(holds) = self.constant() {
            return if holds != 0 { then() } else { otherwise };
        }
        let (code, skip) = (self.code, !self);
        let done = code.build(Builder::begin_block);
        code.build(|b| b.branch_if(skip.value, done, &values(otherwise)));
        let results = values(then());
        code.wrap_all(&code.build(|b| b.end_block(done, &results)))
    }
}
