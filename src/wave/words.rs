//! Splits values into 32-bit words and joins them again, for saving them in the frame. `legalize` has already
//! widened 8 and 16-bit values to words.

use crate::ir::{Builder, Op, Type, Value, Values};

/// The type of each word of a `ty`. An `f32` stays a float, which keeps it in vector registers.
pub(super) fn word_type(ty: Type) -> Type {
    if ty == Type::F32 { ty } else { Type::I32 }
}

pub(super) fn split(b: &mut Builder, value: Value) -> Values {
    match b.ty(value) {
        Type::Bool => Values::from_slice(&[b.bool_to_int(Type::I32, value)]),
        Type::I64 | Type::F64 => Values::from_slice(&[b.low(value), b.high(value)]),
        _ => Values::from_slice(&[value]),
    }
}

/// The inverse of [`split`]. `word(b, i)` supplies word `i`.
pub(super) fn join(b: &mut Builder, ty: Type, mut word: impl FnMut(&mut Builder, u32) -> Value) -> Value {
    let first = word(b, 0);
    match ty {
        Type::Bool => b.with_constant(Op::Ine, first, 0),
        Type::I64 | Type::F64 => {
            let second = word(b, 1);
            b.pack(ty, first, second)
        }
        _ => b.bitcast(ty, first),
    }
}
