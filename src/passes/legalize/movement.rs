//! Legalises memory accesses and shuffles, so that each moves one 32-bit word.

use super::narrow::truncate;
use super::wide::WordPair;
use crate::ir::{Access, Builder, Inst, Op, Type, Value, Values};
use smallvec::smallvec;

/// The words that hold the pieces of a `ty`.
fn to_words(b: &mut Builder, ty: Type, pieces: &[Value]) -> Values {
    match ty {
        Type::Bool => smallvec![b.bool_to_int(Type::I32, pieces[0])],
        Type::F64 => WordPair::unpack(b, pieces[0]).into(),
        _ => pieces.into(),
    }
}

/// The inverse of [`to_words`].
fn from_words(b: &mut Builder, ty: Type, words: Values) -> Values {
    match ty {
        Type::Bool => smallvec![b.with_constant(Op::Ine, words[0], 0)],
        Type::F64 => smallvec![b.pack(ty, words[0], words[1])],
        _ => words,
    }
}

/// The immediate of an access to each word, and each word's offset.
fn word_accesses(b: &mut Builder, access: Access, ty: Type, offset: Value) -> (u64, Values) {
    let second = (ty.bits() == 64).then(|| b.with_constant(Op::Iadd, offset, 4));
    (Access { bytes: access.bytes.min(4), ..access }.encode(), std::iter::once(offset).chain(second).collect())
}

pub(super) fn load(b: &mut Builder, access: Access, ty: Type, args: &[Value]) -> Values {
    let (imm, offsets) = word_accesses(b, access, ty, args[1]);
    let mut words: Values =
        offsets.iter().map(|&offset| b.emit(Op::LoadAt, Type::I32, &[args[0], offset], imm)).collect();
    if u32::from(access.bytes) > ty.bytes() {
        words[0] = truncate(b, ty, words[0]);
    }
    from_words(b, ty, words)
}

pub(super) fn store(b: &mut Builder, access: Access, ty: Type, args: &[Value]) {
    let (imm, offsets) = word_accesses(b, access, ty, args[1]);
    for (offset, word) in offsets.into_iter().zip(to_words(b, ty, &args[2..])) {
        b.emit(Op::StoreAt, Type::Void, &[args[0], offset, word], imm);
    }
}

/// An atomic operation on an `i64`, which cannot be split.
pub(super) fn atomic(b: &mut Builder, inst: &Inst, args: &[Value]) -> Values {
    let [value, expected] = [2, 4].map(|at| b.pack(inst.ty, args[at], args[at + 1]));
    let old = b.emit(Op::AtomicAt, inst.ty, &[args[0], args[1], value, expected], inst.imm);
    WordPair::unpack(b, old).into()
}

/// `set_inactive` or a shuffle.
pub(super) fn across_lanes(b: &mut Builder, inst: &Inst, args: &[Value]) -> Values {
    let (moved, second) = args.split_at(super::piece_types(inst.ty).len());
    let seconds = match inst.op {
        Op::SetInactive | Op::ShuffleUp => to_words(b, inst.ty, second),
        Op::Shuffle => smallvec![second[0]; 2],
        Op::ShuffleXor => Values::new(),
        op => unreachable!("lowered code has no {op:?} of {}", inst.ty),
    };
    let words = to_words(b, inst.ty, moved).into_iter().enumerate().map(|(at, word)| {
        let args: Values = std::iter::once(word).chain(seconds.get(at).copied()).collect();
        b.emit(inst.op, Type::I32, &args, inst.imm)
    });
    let words = words.collect();
    from_words(b, inst.ty, words)
}
