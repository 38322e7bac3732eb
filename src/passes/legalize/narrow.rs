//! Legalises 8 and 16-bit integers, as zero-extended 32-bit words.

use super::word;
use crate::ir::{Builder, Op, Type, Value};

/// Sign-extends `x`, of type `ty`, to 32 bits.
pub(super) fn sign_extend(b: &mut Builder, ty: Type, x: Value) -> Value {
    if ty.bits() >= 32 {
        return x;
    }
    let unused = u64::from(32 - ty.bits());
    let raised = b.with_constant(Op::Shl, x, unused);
    b.with_constant(Op::Sshr, raised, unused)
}

/// Keeps the low bits of a word that make up a `ty`.
pub(super) fn truncate(b: &mut Builder, ty: Type, x: Value) -> Value {
    if ty.bits() >= 32 { x } else { b.with_constant(Op::And, x, ty.mask()) }
}

/// Any integer operation on operands of type `ty`. One with a single operand ignores `y`.
pub(super) fn arithmetic(b: &mut Builder, op: Op, ty: Type, x: Value, y: Value) -> Value {
    use Op::*;
    let width = u64::from(ty.bits());
    let is_signed = matches!(op, Smulhi | Sdiv | Srem | Smin | Smax | Sshr | Slt | Sle);
    let x = if is_signed { sign_extend(b, ty, x) } else { x };
    let y = match op {
        Shl | Ushr | Sshr => b.with_constant(And, y, width - 1),
        _ if is_signed => sign_extend(b, ty, y),
        _ => y,
    };
    let x = if op == Ctz { b.with_constant(Or, x, 1 << width) } else { x };
    let result = word::arithmetic(b, if matches!(op, Umulhi | Smulhi) { Imul } else { op }, x, y);
    match op {
        Umulhi => b.with_constant(Ushr, result, width),
        Smulhi => {
            let high = b.with_constant(Ushr, result, width);
            truncate(b, ty, high)
        }
        Clz => b.with_constant(Isub, result, 32 - width),
        BitReverse => b.with_constant(Ushr, result, 32 - width),
        Ieq | Ine | Slt | Sle | Ult | Ule | And | Or | Xor | Umin | Umax | Ushr | Urem | Popcount | Ctz => result,
        _ => truncate(b, ty, result),
    }
}
