//! Translates arithmetic, comparisons, logic and bit operations, component by component.

use super::Result;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass::{self, Bool, Float, Int};
use crate::ir::{Builder, Expr, Op, Stage, Type, Value, Values, to_f64};
use crate::math::{self, precise};
use smallvec::smallvec;
use spirv::Op as Spv;

/// How a binary instruction maps to its IR operation: with the operands swapped, the result inverted, or both.
#[derive(Clone, Copy)]
enum OperandForm {
    Direct,
    Swapped,
    Negated,
    SwappedAndNegated,
}

/// The instructions that are one IR operation on two operands.
fn binary(op: Spv) -> Option<(Op, ScalarClass, OperandForm)> {
    use OperandForm::*;
    Some(match op {
        Spv::IAdd => (Op::Iadd, Int, Direct),
        Spv::ISub => (Op::Isub, Int, Direct),
        Spv::IMul => (Op::Imul, Int, Direct),
        Spv::UDiv => (Op::Udiv, Int, Direct),
        Spv::SDiv => (Op::Sdiv, Int, Direct),
        Spv::UMod => (Op::Urem, Int, Direct),
        Spv::SRem => (Op::Srem, Int, Direct),
        Spv::BitwiseAnd => (Op::And, Int, Direct),
        Spv::BitwiseOr => (Op::Or, Int, Direct),
        Spv::BitwiseXor => (Op::Xor, Int, Direct),
        Spv::FAdd => (Op::Fadd, Float, Direct),
        Spv::FSub => (Op::Fsub, Float, Direct),
        Spv::FMul => (Op::Fmul, Float, Direct),
        Spv::FDiv => (Op::Fdiv, Float, Direct),
        Spv::LogicalAnd => (Op::And, Bool, Direct),
        Spv::LogicalOr => (Op::Or, Bool, Direct),
        Spv::LogicalNotEqual => (Op::Xor, Bool, Direct),
        Spv::LogicalEqual => (Op::Xor, Bool, Negated),
        Spv::IEqual => (Op::Ieq, Int, Direct),
        Spv::INotEqual => (Op::Ine, Int, Direct),
        Spv::ULessThan => (Op::Ult, Int, Direct),
        Spv::SLessThan => (Op::Slt, Int, Direct),
        Spv::ULessThanEqual => (Op::Ule, Int, Direct),
        Spv::SLessThanEqual => (Op::Sle, Int, Direct),
        Spv::UGreaterThan => (Op::Ult, Int, Swapped),
        Spv::SGreaterThan => (Op::Slt, Int, Swapped),
        Spv::UGreaterThanEqual => (Op::Ule, Int, Swapped),
        Spv::SGreaterThanEqual => (Op::Sle, Int, Swapped),
        Spv::FOrdEqual => (Op::Feq, Float, Direct),
        Spv::FUnordNotEqual => (Op::Fne, Float, Direct),
        Spv::FOrdLessThan => (Op::Flt, Float, Direct),
        Spv::FOrdLessThanEqual => (Op::Fle, Float, Direct),
        Spv::FOrdGreaterThan => (Op::Flt, Float, Swapped),
        Spv::FOrdGreaterThanEqual => (Op::Fle, Float, Swapped),
        Spv::FUnordGreaterThanEqual => (Op::Flt, Float, Negated),
        Spv::FUnordGreaterThan => (Op::Fle, Float, Negated),
        Spv::FUnordLessThanEqual => (Op::Flt, Float, SwappedAndNegated),
        Spv::FUnordLessThan => (Op::Fle, Float, SwappedAndNegated),
        _ => return None,
    })
}

/// Float division. Three or more `f32`s with one divisor are multiplied by its reciprocal, which is within the error
/// that Vulkan allows. Shorter vectors are often indices, where an exact quotient matters more.
fn divide(b: &mut Builder, x: &[Value], y: &[Value]) -> Values {
    if y.len() < 3 || y.iter().any(|&divisor| divisor != y[0]) || b.ty(y[0]) != Type::F32 || b.flags.exact {
        return x.iter().zip(y).map(|(&x, &y)| b.fdiv(x, y)).collect();
    }
    let one = b.float(Type::F32, 1.0);
    let reciprocal = b.fdiv(one, y[0]);
    x.iter().map(|&x| b.fmul(x, reciprocal)).collect()
}

impl Translator<'_> {
    pub fn alu(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        if op == Spv::FDiv && self.shader.stage != Stage::Kernel {
            let [x, y] = self.vectors(&mut operands, Float)?;
            return Ok(divide(&mut self.b, &x, &y));
        }
        if let Some((op, class, form)) = binary(op) {
            return self.map(operands, class, &|b, [x, y]| {
                let args =
                    if matches!(form, OperandForm::Swapped | OperandForm::SwappedAndNegated) { [y, x] } else { [x, y] };
                let result = b.apply(op, &args);
                if matches!(form, OperandForm::Negated | OperandForm::SwappedAndNegated) {
                    b.not(result)
                } else {
                    result
                }
            });
        }
        match op {
            Spv::SNegate => self.map(operands, Int, &|b, [x]| negate(b, x)),
            Spv::FNegate => self.map(operands, Float, &|b, [x]| b.fneg(x)),
            Spv::Not => self.map(operands, Int, &|b, [x]| b.not(x)),
            Spv::LogicalNot => self.map(operands, Bool, &|b, [x]| b.not(x)),
            Spv::SMod => self.map(operands, Int, &|b, [x, y]| signed_modulo(b, x, y)),
            Spv::FRem | Spv::FMod if self.shader.stage == Stage::Kernel => {
                self.map(operands, Float, &|b, args: [_; 2]| {
                    precise::build_widened(b, &args, |x| {
                        vec![if op == Spv::FRem { precise::fmod(x[0], x[1]) } else { precise::modulo(x[0], x[1]) }]
                    })[0]
                })
            }
            Spv::IsFinite | Spv::IsNormal | Spv::SignBitSet => self.map_expr(operands, Float, &|[x]| classify(op, x)),
            Spv::Ordered => self.map_expr(operands, Float, &|[x, y]| !(x.is_nan() | y.is_nan())),
            Spv::Unordered => self.map_expr(operands, Float, &|[x, y]| x.is_nan() | y.is_nan()),
            Spv::FRem => self.map_expr(operands, Float, &|[x, y]| math::frem(x, y)),
            Spv::FMod => self.map_expr(operands, Float, &|[x, y]| math::fmod(x, y)),
            Spv::IsNan => self.map_expr(operands, Float, &|[x]| x.is_nan()),
            Spv::IsInf => self.map_expr(operands, Float, &|[x]| x.is_infinite()),
            Spv::FOrdNotEqual | Spv::LessOrGreater => self.map(operands, Float, &|b, [x, y]| less_or_greater(b, x, y)),
            Spv::FUnordEqual => self.map(operands, Float, &|b, [x, y]| {
                let differs = less_or_greater(b, x, y);
                b.not(differs)
            }),
            Spv::Any | Spv::All => {
                let (vector, op) =
                    (self.vector(operands.word()?, Bool)?, if op == Spv::Any { Op::Or } else { Op::And });
                Ok(smallvec![fold(&mut self.b, op, &vector)])
            }
            Spv::ShiftLeftLogical => self.shift(Op::Shl, operands),
            Spv::ShiftRightLogical => self.shift(Op::Ushr, operands),
            Spv::ShiftRightArithmetic => self.shift(Op::Sshr, operands),
            Spv::BitReverse => self.map(operands, Int, &|b, [x]| b.bit_reverse(x)),
            Spv::BitCount => {
                let to = self.component(ty, Int)?;
                self.map(operands, Int, &|b, [x]| {
                    let count = b.popcount(x);
                    b.uconvert(to, count)
                })
            }
            Spv::BitFieldInsert => self.insert_bit_field(operands),
            Spv::BitFieldSExtract | Spv::BitFieldUExtract => {
                self.extract_bit_field(op == Spv::BitFieldSExtract, operands)
            }
            Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended => {
                let [x, y] = self.vectors(&mut operands, Int)?;
                let (mut low, high): (Values, Values) =
                    x.iter().zip(y).map(|(&x, y)| extended(&mut self.b, op, x, y)).unzip();
                low.extend(high);
                Ok(low)
            }
            _ => fail!("the instruction is not supported"),
        }
    }

    fn shift(&mut self, op: Op, mut operands: Operands) -> Result<Values> {
        let bases = self.vector(operands.word()?, Int)?;
        let (ty, counts) = (self.b.ty(bases[0]), self.vector_of(operands.word()?, Int, bases.len())?);
        let shifted = bases.iter().zip(counts).map(|(&base, count)| {
            let count = self.b.uconvert(ty, count);
            self.b.apply(op, &[base, count])
        });
        Ok(shifted.collect())
    }

    /// A bit field's offset and count, as values of type `ty`.
    fn bit_field(&mut self, ty: Type, mut operands: Operands) -> Result<[Value; 2]> {
        let field = [self.scalar(operands.word()?, Int)?, self.scalar(operands.word()?, Int)?];
        Ok(field.map(|number| self.b.uconvert(ty, number)))
    }

    fn insert_bit_field(&mut self, mut operands: Operands) -> Result<Values> {
        let [bases, inserts] = self.vectors(&mut operands, Int)?;
        let [offset, count] = self.bit_field(self.b.ty(bases[0]), operands)?;
        let b = &mut self.b;
        let ones = low_ones(b, count);
        let field = b.shl(ones, offset);
        let rest = b.not(field);
        let results = bases.iter().zip(inserts).map(|(&base, insert)| {
            let shifted = b.shl(insert, offset);
            let (kept, new) = (b.and(base, rest), b.and(shifted, field));
            b.or(kept, new)
        });
        Ok(results.collect())
    }

    fn extract_bit_field(&mut self, signed: bool, mut operands: Operands) -> Result<Values> {
        let bases = self.vector(operands.word()?, Int)?;
        let ty = self.b.ty(bases[0]);
        let [offset, count] = self.bit_field(ty, operands)?;
        let b = &mut self.b;
        let results = bases.iter().map(|&base| {
            if !signed {
                let (shifted, ones) = (b.ushr(base, offset), low_ones(b, count));
                return b.and(shifted, ones);
            }
            let (width, zero) = (b.constant(ty, ty.bits().into()), b.constant(ty, 0));
            let unused = b.isub(width, count);
            let above = b.isub(unused, offset);
            let at_top = b.shl(base, above);
            let (field, empty) = (b.sshr(at_top, unused), b.ieq(count, zero));
            b.select(empty, zero, field)
        });
        Ok(results.collect())
    }

    pub fn integer_dot(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let to = self.component(ty, Int)?;
        let (packed, first, second) = match op {
            Spv::SDot | Spv::SDotAccSat => (Op::Sdot4, Op::Sconvert, Op::Sconvert),
            Spv::UDot | Spv::UDotAccSat => (Op::Udot4, Op::Uconvert, Op::Uconvert),
            _ => (Op::Sudot4, Op::Sconvert, Op::Uconvert),
        };
        let [x, y] = self.vectors(&mut operands, Int)?;
        let b = &mut self.b;
        let sum = match (&x[..], &y[..]) {
            // A scalar holds four packed bytes.
            (&[x], &[y]) if [b.ty(x), b.ty(y)] == [Type::I32; 2] => {
                let word = b.apply(packed, &[x, y]);
                b.emit(first, to, &[word], 0)
            }
            _ => {
                let product = |(&x, &y): (&Value, &Value)| {
                    let (x, y) = (b.emit(first, to, &[x], 0), b.emit(second, to, &[y], 0));
                    b.imul(x, y)
                };
                let products: Values = x.iter().zip(&y).map(product).collect();
                fold(b, Op::Iadd, &products)
            }
        };
        if matches!(op, Spv::SDot | Spv::UDot | Spv::SUDot) {
            return Ok(smallvec![sum]);
        }
        let accumulator = self.scalar(operands.word()?, ScalarClass::Exactly(to))?;
        Ok(smallvec![saturating_add(&mut self.b, first == Op::Sconvert, sum, accumulator)])
    }
}

/// Combines values from left to right. There must be at least one.
pub fn fold(b: &mut Builder, op: Op, values: &[Value]) -> Value {
    values[1..].iter().fold(values[0], |left, &right| b.apply(op, &[left, right]))
}

pub fn negate(b: &mut Builder, x: Value) -> Value {
    let zero = b.constant(b.ty(x), 0);
    b.isub(zero, x)
}

/// `OpSMod`: the remainder that has the sign of `y`.
fn signed_modulo(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(y);
    if let Some(divisor @ 1..) = b.as_constant(y).filter(|divisor| divisor >> (ty.bits() - 1) == 0) {
        if divisor.is_power_of_two() {
            return b.with_constant(Op::And, x, divisor - 1);
        }
        let remainder = b.srem(x, y);
        let sign = b.with_constant(Op::Sshr, remainder, (ty.bits() - 1).into());
        let correction = b.and(sign, y);
        return b.iadd(remainder, correction);
    }
    let remainder = b.srem(x, y);
    let signs = b.xor(remainder, y);
    let (differ, nonzero) = (b.with_constant(Op::Slt, signs, 0), b.with_constant(Op::Ine, remainder, 0));
    let (wrong_side, moved) = (b.and(differ, nonzero), b.iadd(remainder, y));
    b.select(wrong_side, moved, remainder)
}

/// `OpIsFinite`, `OpIsNormal` or `OpSignBitSet`.
fn classify(op: Spv, x: Expr) -> Expr {
    x.code.exact(|| match op {
        Spv::IsFinite => x.is_finite(),
        Spv::IsNormal => x.is_finite() & x.abs().ge(to_f64(x.ty(), 1 << x.ty().fraction_bits())),
        _ => x.has_sign_bit(),
    })
}

fn less_or_greater(b: &mut Builder, x: Value, y: Value) -> Value {
    let (less, greater) = (b.flt(x, y), b.flt(y, x));
    b.or(less, greater)
}

/// A value whose low `count` bits are set. The count may be the whole width.
fn low_ones(b: &mut Builder, count: Value) -> Value {
    let ty = b.ty(count);
    let all = b.constant(ty, u64::MAX);
    let high = b.shl(all, count);
    let (low, partial) = (b.not(high), b.with_constant(Op::Ult, count, ty.bits().into()));
    b.select(partial, low, all)
}

/// The two members of the result of an extended addition, subtraction or multiplication.
fn extended(b: &mut Builder, op: Spv, x: Value, y: Value) -> (Value, Value) {
    let (low, wrapped) = match op {
        Spv::UMulExtended => return (b.imul(x, y), b.umulhi(x, y)),
        Spv::SMulExtended => return (b.imul(x, y), b.smulhi(x, y)),
        Spv::ISubBorrow => (b.isub(x, y), b.ult(x, y)),
        _ => {
            let sum = b.iadd(x, y);
            (sum, b.ult(sum, x))
        }
    };
    (low, b.bool_to_int(b.ty(x), wrapped))
}

pub fn saturating_add(b: &mut Builder, signed: bool, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    if !signed {
        let room = b.not(x);
        let added = b.umin(y, room);
        return b.iadd(x, added);
    }
    let sum = b.iadd(x, y);
    let (from_x, from_y) = (b.xor(sum, x), b.xor(sum, y));
    let from_both = b.and(from_x, from_y);
    let overflowed = b.with_constant(Op::Slt, from_both, 0);
    let sign = b.with_constant(Op::Sshr, x, (ty.bits() - 1).into());
    let extreme = b.with_constant(Op::Xor, sign, ty.mask() >> 1);
    b.select(overflowed, extreme, sum)
}
