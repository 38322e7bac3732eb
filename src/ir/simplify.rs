//! Algebraic simplification, which the builder applies to each new instruction. No rule changes a result's bits, so
//! floats have few rules. The builder has already moved the constant of a commutative operation to the right.

use super::{Builder, Op, Type, Value, evaluate, to_f64};

/// A simpler way to compute `op` of `args`, if there is one.
pub(super) fn simplify(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    match *args {
        [x] => unary(b, op, ty, x),
        [x, y] if op == Op::Pack => {
            let ([low], [high]) = (b.function().matches(x, Op::Low)?, b.function().matches(y, Op::High)?);
            (low == high && b.ty(low) == ty).then_some(low)
        }
        [x, y] if x == y => equal_operands(b, op, ty, x),
        [x, y] if let Some(constant) = b.as_constant(y) => with_constant(b, op, x, constant),
        [x, y]
            if op == Op::Slt
                && let Some([condition, yes, no]) = b.function().matches(y, Op::Select) =>
        {
            let [limit, yes, no] = [b.as_constant(x)?, b.as_constant(yes)?, b.as_constant(no)?];
            let [yes, no] = [yes, no].map(|arm| b.bool(evaluate(op, ty, b.ty(x), [limit, arm, 0]) != 0));
            Some(b.select(condition, yes, no))
        }
        [x, y] if matches!(op, Op::Iadd | Op::Or) => {
            // `(x & a) + (x & b)` is `x & (a | b)` for disjoint masks: an index that was split and is joined again.
            let [(left, first), (right, second)] =
                [b.function().matches_constant(x, Op::And)?, b.function().matches_constant(y, Op::And)?];
            (left == right && first & second == 0).then(|| b.with_constant(Op::And, left, first | second))
        }
        [x, y, zero] if op == Op::Ffma && b.as_constant(zero) == Some(1 << (ty.bits() - 1)) => Some(b.fmul(x, y)),
        [condition, yes, no] if op == Op::Select => select(b, condition, yes, no),
        _ => None,
    }
}

fn unary(b: &mut Builder, op: Op, ty: Type, x: Value) -> Option<Value> {
    let inner = b.function()[x].op;
    let operand = |at: usize| b.function().args(x)[at];
    Some(match (op, inner) {
        (Op::Not, Op::Not) | (Op::Fneg, Op::Fneg) | (Op::Low, Op::Pack) => operand(0),
        (Op::High, Op::Pack) => operand(1),
        (Op::Fabs, Op::Fabs) | (Op::Splat | Op::AnyLane, Op::Const) => x,
        (Op::AnyLane, Op::Splat) => operand(0),
        (Op::Bitcast, Op::Bitcast) | (Op::Fabs, Op::Fneg) => b.emit(op, ty, &[operand(0)], 0),
        (Op::Not, Op::Ieq) => b.ine(operand(0), operand(1)),
        (Op::Not, Op::Ine) => b.ieq(operand(0), operand(1)),
        (Op::Not, Op::Feq) => b.fne(operand(0), operand(1)),
        (Op::Not, Op::Fne) => b.feq(operand(0), operand(1)),
        (Op::Not, Op::Slt) => b.sle(operand(1), operand(0)),
        (Op::Not, Op::Sle) => b.slt(operand(1), operand(0)),
        (Op::Not, Op::Ult) => b.ule(operand(1), operand(0)),
        (Op::Not, Op::Ule) => b.ult(operand(1), operand(0)),
        (Op::Uconvert, Op::Uconvert | Op::Sconvert) if b.ty(operand(0)) == ty && ty.bits() < b.ty(x).bits() => {
            operand(0)
        }
        _ => return None,
    })
}

fn equal_operands(b: &mut Builder, op: Op, ty: Type, x: Value) -> Option<Value> {
    Some(match op {
        Op::And | Op::Or | Op::Smin | Op::Smax | Op::Umin | Op::Umax | Op::Fmin | Op::Fmax => x,
        Op::Isub | Op::Xor | Op::Ine | Op::Slt | Op::Ult => b.constant(ty, 0),
        Op::Ieq | Op::Sle | Op::Ule => b.bool(true),
        _ => return None,
    })
}

fn with_constant(b: &mut Builder, op: Op, x: Value, constant: u64) -> Option<Value> {
    let ty = b.ty(x);
    let width = u64::from(ty.bits());
    let log2 = constant.trailing_zeros().into();
    let is_shift = matches!(op, Op::Shl | Op::Ushr | Op::Sshr);
    let inner = b.function().matches_constant(x, op);
    Some(match op {
        _ if is_shift && constant >= width => b.with_constant(op, x, constant % width),
        Op::Iadd | Op::Or | Op::Xor | Op::Umax | Op::Shl | Op::Ushr | Op::Sshr if constant == 0 => x,
        Op::Imul | Op::And | Op::Umin | Op::Umulhi | Op::Smulhi if constant == 0 => b.constant(ty, 0),
        Op::Ult if constant == 0 => b.bool(false),
        Op::Or if constant == ty.mask() => b.constant(ty, constant),
        Op::Xor if constant == ty.mask() => b.not(x),
        Op::And if possible_bits(b, x) & !constant == 0 => x,
        Op::And if possible_bits(b, x) & constant == 0 => b.constant(ty, 0),
        Op::Isub => b.with_constant(Op::Iadd, x, constant.wrapping_neg()),
        Op::Iadd | Op::Imul | Op::And | Op::Or | Op::Xor if let Some((y, other)) = inner => {
            b.with_constant(op, y, evaluate(op, ty, ty, [other, constant, 0]))
        }
        _ if is_shift
            && let Some((y, other)) = inner
            && other < width - constant =>
        {
            b.with_constant(op, y, other + constant)
        }
        Op::Shl
            if let Some((y, dropped)) = b.function().matches_constant(x, Op::Ushr)
                && dropped == constant =>
        {
            b.with_constant(Op::And, y, u64::MAX << constant)
        }
        Op::Shl
            if let Some((y, kept)) = b.function().matches_constant(x, Op::And)
                && (!kept << constant) & ty.mask() == 0 =>
        {
            b.with_constant(op, y, constant)
        }
        Op::Imul if constant.is_power_of_two() => b.with_constant(Op::Shl, x, log2),
        Op::Udiv if constant.is_power_of_two() => b.with_constant(Op::Ushr, x, log2),
        Op::Urem if constant.is_power_of_two() => b.with_constant(Op::And, x, constant - 1),
        Op::Ieq | Op::Ine if let Some([condition, yes, no]) = b.function().matches(x, Op::Select) => {
            let (yes, no) = (b.as_constant(yes)?, b.as_constant(no)?);
            let [yes, no] = [yes, no].map(|arm| b.bool((arm == constant) == (op == Op::Ieq)));
            b.select(condition, yes, no)
        }
        Op::Fdiv if ty == Type::F32 && constant.trailing_zeros() >= 23 => {
            // Only a power of two has an exact reciprocal.
            let reciprocal = (1.0 / to_f64(ty, constant)) as f32;
            reciprocal.is_normal().then(|| b.with_constant(Op::Fmul, x, reciprocal.to_bits().into()))?
        }
        _ => return None,
    })
}

/// A mask of the bits that may be set in `x`, judged from its defining instruction alone.
fn possible_bits(b: &Builder, x: Value) -> u64 {
    let (function, ty) = (b.function(), b.ty(x));
    match function[x].op {
        op @ (Op::And | Op::Shl | Op::Ushr) if let Some((_, constant)) = function.matches_constant(x, op) => {
            evaluate(op, ty, ty, [ty.mask(), constant, 0])
        }
        Op::PackHalf => 0xffff,
        Op::LoadAt => u64::MAX >> (64 - 8 * function[x].access().bytes) & ty.mask(),
        _ => ty.mask(),
    }
}

fn select(b: &mut Builder, condition: Value, yes: Value, no: Value) -> Option<Value> {
    if yes == no {
        return Some(yes);
    }
    if let Some([opposite]) = b.function().matches(condition, Op::Not) {
        return Some(b.select(opposite, no, yes));
    }
    // `fmin` and `fmax` are defined as exactly these selects.
    match b.function().matches(condition, Op::Flt).filter(|_| b.ty(yes) != Type::F16) {
        Some(compared) if compared == [yes, no] => return Some(b.fmin(yes, no)),
        Some(compared) if compared == [no, yes] => return Some(b.fmax(yes, no)),
        _ => {}
    }
    if b.ty(yes) != Type::Bool {
        return None;
    }
    Some(match (b.as_constant(yes), b.as_constant(no)) {
        (Some(1), _) => b.or(condition, no),
        (_, Some(0)) => b.and(condition, yes),
        (Some(_), _) => {
            let opposite = b.not(condition);
            b.and(opposite, no)
        }
        (_, Some(_)) => {
            let opposite = b.not(condition);
            b.or(opposite, yes)
        }
        _ => return None,
    })
}
