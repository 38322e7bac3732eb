//! IR values with overloaded operators, so that a code generator reads like the arithmetic that it emits. Maths,
//! sampling, blending and formats are all written with them. Instructions come out in Rust's order of evaluation.

mod control_flow;
mod floats;

use super::{Access, Builder, Op, SystemValue, Type, Value};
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

/// An expression or a literal. A literal takes the type of the other operand, or has 32 bits if there is none.
pub trait Operand: Copy {
    /// Whether it takes its type from the other operand.
    const IS_LITERAL: bool = true;

    /// Its value beside an operand of type `other`, which is `void` if there is none.
    fn to_value(self, b: &mut Builder, other: Type) -> Value;
}

impl Operand for Expr<'_> {
    const IS_LITERAL: bool = false;

    fn to_value(self, _: &mut Builder, _: Type) -> Value {
        self.value
    }
}

impl Operand for bool {
    fn to_value(self, b: &mut Builder, _: Type) -> Value {
        b.bool(self)
    }
}

impl Operand for i64 {
    fn to_value(self, b: &mut Builder, other: Type) -> Value {
        b.constant(if other.is_int() { other } else { Type::I32 }, self as u64)
    }
}

impl Operand for f64 {
    fn to_value(self, b: &mut Builder, other: Type) -> Value {
        b.float(if other.is_float() { other } else { Type::F32 }, self)
    }
}

macro_rules! narrow_literals {
    ($($narrow:ty => $wide:ty),*) => {
        $(impl Operand for $narrow {
            fn to_value(self, b: &mut Builder, other: Type) -> Value {
                <$wide>::from(self).to_value(b, other)
            }
        })*
    };
}

narrow_literals!(u32 => i64, i32 => i64, f32 => f64);

impl Builder {
    /// The value that `generate` makes of `args`, as expressions.
    pub(crate) fn expr<const N: usize>(
        &mut self,
        args: [Value; N],
        generate: impl for<'c> FnOnce([Expr<'c>; N]) -> Expr<'c>,
    ) -> Value {
        ExprBuilder::with(self, |code| generate(args.map(|arg| code.wrap(arg))).value)
    }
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

    pub fn literal(&self, literal: impl Operand) -> Expr<'_> {
        self.wrap(self.build(|b| literal.to_value(b, Type::Void)))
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
    pub fn read(&self, access: Access, handle: impl Operand, offset: impl Operand) -> Expr<'_> {
        self.emit(Op::LoadAt, Type::I32, &[self.literal(handle).value, self.literal(offset).value], access.encode())
    }

    pub fn write(&self, access: Access, handle: impl Operand, offset: Expr, word: Expr) {
        self.emit(Op::StoreAt, Type::Void, &[self.literal(handle).value, offset.value, word.value], access.encode());
    }

    /// Runs `generate` with the `exact` flag, so that its floats round just as they are written and are never fused.
    pub fn exact<T>(&self, generate: impl FnOnce() -> T) -> T {
        let outer = self.build(|b| std::mem::replace(&mut b.flags.exact, true));
        let result = generate();
        self.build(|b| b.flags.exact = outer);
        result
    }
}

/// Defines methods of two operands, each from its operation on integers and on floats.
macro_rules! binary {
    ($($name:ident: $int:ident, $float:ident;)*) => {
        $(pub fn $name(self, other: impl Operand) -> Self {
            self.binary(if self.ty().is_float() { Op::$float } else { Op::$int }, other)
        })*
    };
}

macro_rules! operators {
    ($($trait:ident $name:ident: $int:ident, $float:ident;)*) => {
        $(impl<T: Operand> ops::$trait<T> for Expr<'_> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                self.binary(if self.ty().is_float() { Op::$float } else { Op::$int }, other)
            }
        }

        impl<'c> ops::$trait<Expr<'c>> for f64 {
            type Output = Expr<'c>;

            fn $name(self, other: Expr<'c>) -> Expr<'c> {
                ops::$trait::$name(other.like(self), other)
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
        self.apply(Op::Not)
    }
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.apply(Op::Fneg) } else { self.like(0) - self }
    }
}

impl Expr<'_> {
    binary! {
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
        umulhi_halves: UmulhiHalves, UmulhiHalves;
        smax_halves: SmaxHalves, SmaxHalves;
        sdot2: Sdot2, Sdot2;
    }

    pub fn ty(self) -> Type {
        self.code.build(|b| b.ty(self.value))
    }

    pub fn constant(self) -> Option<u32> {
        self.code.build(|b| b.as_constant(self.value)).map(|bits| bits as u32)
    }

    /// `operand` as an expression. A literal gets this one's type.
    pub fn like(self, operand: impl Operand) -> Self {
        self.code.wrap(self.code.build(|b| operand.to_value(b, b.ty(self.value))))
    }

    /// An operation of one operand, whose result has the type `ty`.
    pub fn unary(self, op: Op, ty: Type) -> Self {
        self.code.emit(op, ty, &[self.value], 0)
    }

    /// An operation of one operand, whose result has the type that the table of operations gives, or else this one's.
    pub fn apply(self, op: Op) -> Self {
        self.code.wrap(self.code.build(|b| b.apply(op, &[self.value])))
    }

    /// [`Self::apply`] for two operands.
    pub fn binary(self, op: Op, other: impl Operand) -> Self {
        let args = [self.value, self.like(other).value];
        self.code.wrap(self.code.build(|b| b.apply(op, &args)))
    }

    pub fn gt(self, other: impl Operand) -> Self {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl Operand) -> Self {
        self.like(other).le(self)
    }

    /// A NaN gives `low`.
    pub fn clamp(self, low: impl Operand, high: impl Operand) -> Self {
        self.max(low).min(high)
    }

    /// The minimum. Unlike [`Self::min`], which gives the bound for a NaN, it keeps the NaN.
    pub fn at_most(self, bound: impl Operand) -> Self {
        self.like(bound).min(self)
    }

    /// The maximum. Unlike [`Self::max`], which gives the bound for a NaN, it keeps the NaN.
    pub fn at_least(self, bound: impl Operand) -> Self {
        self.like(bound).max(self)
    }

    pub fn high_bytes(self) -> Self {
        self.apply(Op::HighBytes)
    }

    pub fn bitcast(self, ty: Type) -> Self {
        self.unary(Op::Bitcast, ty)
    }

    /// `yes` where this condition holds, else `no`.
    pub fn select<Yes: Operand, No: Operand>(self, yes: Yes, no: No) -> Self {
        let (yes, no) = if Yes::IS_LITERAL && !No::IS_LITERAL {
            let no = self.code.literal(no);
            (no.like(yes), no)
        } else {
            let yes = self.code.literal(yes);
            (yes, yes.like(no))
        };
        self.code.wrap(self.code.build(|b| b.select(self.value, yes.value, no.value)))
    }

    /// `other` where `condition` holds, else `self`.
    pub fn replace_if(self, condition: Self, other: impl Operand) -> Self {
        condition.select(other, self)
    }

    /// `choices[self]`, as a chain of selects. An index out of range gives the first choice.
    pub fn pick(self, choices: &[Self]) -> Self {
        (1u32..).zip(&choices[1..]).fold(choices[0], |chosen, (at, &choice)| self.eq(at).select(choice, chosen))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Level, OptLevel, Shader, Stage, verify};

    /// The text of the instructions that `generate` makes of a parameter of type `ty`.
    fn text(ty: Type, generate: impl for<'c> FnOnce(Expr<'c>) -> Expr<'c>) -> String {
        let mut b = Builder::new(OptLevel::Fold, 8);
        let x = b.emit(Op::Param, ty, &[], 0);
        let result = b.expr([x], |[x]| generate(x));
        b.emit(Op::Return, Type::Void, &[result], 0);
        let shader = Shader { functions: vec![b.finish()], ..Shader::new("main", Stage::Compute, 8) };
        verify(&shader, Level::Translated).unwrap();
        shader.to_string()
    }

    #[test]
    fn a_literal_takes_the_type_of_the_other_operand() {
        for ty in [Type::F16, Type::F32, Type::F64] {
            let code = text(ty, |x| x.lt(0.5f32).select(2.0, 1.0 - x));
            assert!(code.contains(&format!("%2: {ty} = fsub 1.0, %0\n%3: {ty} = select %1, 2.0, %2")), "{code}");
        }
        assert!(text(Type::I64, |x| x & -2).contains("i64 = and %0, -2"));
        assert!(text(Type::I64, |x| x & u32::MAX).contains("i64 = and %0, 0xffffffff"));
        assert!(text(Type::F64, |x| x.is_nan().select(1.0, 0.0)).contains("f32 = select"));
    }

    #[test]
    fn only_at_most_and_at_least_keep_a_nan() {
        let mut b = Builder::new(OptLevel::Fold, 8);
        ExprBuilder::with(&mut b, |code| {
            let nan = code.literal(f32::NAN);
            let results = [nan.min(1.0), nan.max(1.0), nan.at_most(1.0), nan.at_least(1.0)];
            assert_eq!(results.map(|it| it.float_constant().unwrap().is_nan()), [false, false, true, true]);
        });
    }
}
