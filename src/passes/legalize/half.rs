//! Legalises `f16`: a value is its bits in an `i32`, and arithmetic is done in `f32`.

use crate::ir::{Builder, Op, Type, Value, Values};

const SIGN: u64 = 0x8000;

/// Any float operation on halves.
pub(super) fn arithmetic(b: &mut Builder, op: Op, args: &[Value]) -> Value {
    // Operations that only move bits must not make a signalling NaN quiet, as a conversion would.
    match op {
        Op::Fneg => b.with_constant(Op::Xor, args[0], SIGN),
        Op::Fabs => b.with_constant(Op::And, args[0], SIGN - 1),
        Op::Fmin | Op::Fmax => {
            let ordered = if op == Op::Fmin { [args[0], args[1]] } else { [args[1], args[0]] };
            let first_wins = arithmetic(b, Op::Flt, &ordered);
            b.select(first_wins, args[0], args[1])
        }
        _ => {
            let singles: Values = args.iter().map(|&arg| b.unpack_half(arg)).collect();
            let result = b.apply(op, &singles);
            if b.ty(result) == Type::Bool { result } else { b.pack_half(result) }
        }
    }
}
