//! Type and operation legalisation: rewrites lowered code with only what the target supports, keeping every bit of
//! every result. The legal values that stand for an original value are its *pieces*.
//!
//! | Type | Becomes |
//! |---|---|
//! | `i8`, `i16` | an `i32`, zero-extended |
//! | `f16` | its bits in an `i32`, with arithmetic in `f32` |
//! | `i64` | two `i32`s, packed only around an `atomic_at` |
//!
//! On `i32`, bit counts, bit reversal, dot products and conversions between floats and unsigned integers are expanded
//! unless the target has them. So is signed division by a constant; other division is left until `wave` calls
//! [`divide`]. The conversions that every target must have are between floats and signed 32-bit integers, and between
//! float widths. Loads, stores and shuffles move an `i32` or an `f32`. Nothing here adds control flow.

mod convert;
mod division;
mod half;
mod movement;
mod narrow;
#[cfg(test)]
mod tests;
mod wide;
mod word;

use crate::Target;
use crate::ir::{Builder, Effect, Function, Op, OptLevel, PerValue, Rewriter, Type, Value, Values};
use smallvec::{SmallVec, smallvec};
use wide::WordPair;

pub(crate) use division::{BroadcastFn, divide};

pub(crate) fn legalize(function: &Function, target: &Target, opt_level: OptLevel) -> Function {
    if function.values().all(|value| is_legal(function, value, target)) {
        return function.clone();
    }
    let mut legalizer =
        Legalizer { target, r: Rewriter::new(function, opt_level), highs: PerValue::new(function, Value(0)) };
    for value in function.values() {
        if legalizer.r.visit(value) {
            legalizer.instruction(value);
        }
    }
    legalizer.r.b.finish()
}

fn is_legal(function: &Function, value: Value, target: &Target) -> bool {
    let (ty, args) = (function[value].ty, function.args(value));
    let is_native = |ty| matches!(ty, Type::Void | Type::Bool | Type::I32 | Type::F32 | Type::F64);
    let is_word = |ty| matches!(ty, Type::I32 | Type::F32);
    is_native(ty)
        && args.iter().all(|&arg| is_native(function[arg].ty))
        && match function[value].op {
            op @ (Op::Popcount
            | Op::Clz
            | Op::Ctz
            | Op::BitReverse
            | Op::UtoF
            | Op::FtoU
            | Op::UmulhiHalves
            | Op::SmaxHalves
            | Op::Sdot2
            | Op::Sdot4
            | Op::Udot4
            | Op::Sudot4) => target.native_ops.contains(&op),
            Op::Uconvert | Op::Sconvert => false,
            Op::Sdiv | Op::Srem => function.constant(args[1]).is_none(),
            Op::LoadAt | Op::SetInactive | Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => is_word(ty),
            Op::StoreAt => is_word(function[args[2]].ty),
            _ => true,
        }
}

/// The types of the values that stand for one of type `ty`.
fn piece_types(ty: Type) -> SmallVec<[Type; 2]> {
    match ty {
        Type::I64 => smallvec![Type::I32; 2],
        Type::I8 | Type::I16 | Type::F16 => smallvec![Type::I32],
        _ => smallvec![ty],
    }
}

struct Legalizer<'a> {
    target: &'a Target,
    /// Maps each old value to its first piece.
    r: Rewriter<'a>,
    /// The second piece of each old `i64`.
    highs: PerValue<Value>,
}

impl Legalizer<'_> {
    /// The pieces of old values, concatenated.
    fn pieces(&mut self, values: &[Value]) -> Values {
        let mut pieces = Values::new();
        for &value in values {
            let (ty, constant) = (self.r.old[value].ty, self.r.old.constant(value));
            pieces.push(match constant {
                Some(bits) => self.r.b.constant(piece_types(ty)[0], bits),
                None => self.r.get(value),
            });
            if ty == Type::I64 {
                pieces.push(constant.map_or(self.highs[value], |bits| self.r.b.constant(Type::I32, bits >> 32)));
            }
        }
        pieces
    }

    /// Records the pieces of old values: the inverse of [`Self::pieces`].
    fn define(&mut self, values: impl IntoIterator<Item = Value>, pieces: &[Value]) {
        let mut at = 0;
        for value in values {
            let count = piece_types(self.r.old[value].ty).len();
            self.r.set(value, pieces[at]);
            self.highs[value] = pieces[at + count - 1];
            at += count;
        }
    }

    fn instruction(&mut self, value: Value) {
        let old = self.r.old;
        let inst = &old[value];
        let ends_block = inst.op == Op::End && old[inst.label()].op == Op::Block;
        if !ends_block && is_legal(old, value, self.target) {
            return self.r.copy(value);
        }
        let args = self.pieces(old.args(value));
        match inst.op {
            Op::Loop => {
                let (label, phis) = self.r.b.begin_loop(&args);
                self.r.set_label(value, label);
                self.define(old.phis(value), &phis);
            }
            Op::End => {
                let phis = old.phis(inst.label());
                let types: Vec<Type> = phis.clone().flat_map(|phi| piece_types(old[phi].ty)).collect();
                let results = self.r.b.end_block_of(&types);
                self.define(phis, &results);
            }
            Op::Branch => self.r.b.branch_if(args[0], self.r.label(inst.label()), &args[1..]),
            Op::StoreAt => movement::store(&mut self.r.b, inst.access(), old[old.args(value)[2]].ty, &args),
            op => {
                let b = &mut self.r.b;
                let result = match op {
                    Op::LoadAt => movement::load(b, inst.access(), inst.ty, &args),
                    Op::AtomicAt => movement::atomic(b, inst, &args),
                    _ if inst.effect() == Effect::Arithmetic => {
                        arithmetic(b, op, inst.ty, old[old.args(value)[0]].ty, &args)
                    }
                    _ => movement::across_lanes(b, inst, &args),
                };
                self.define([value], &result);
            }
        }
    }
}

/// The pieces of an arithmetic result of type `ty`, given those of operands whose first is of type `from`.
fn arithmetic(b: &mut Builder, op: Op, ty: Type, from: Type, args: &[Value]) -> Values {
    match op {
        Op::Select => {
            let (yes, no) = args[1..].split_at(args.len() / 2);
            yes.iter().zip(no).map(|(&yes, &no)| b.select(args[0], yes, no)).collect()
        }
        Op::Pack => args.into(),
        Op::Low => smallvec![args[0]],
        Op::High => smallvec![args[1]],
        Op::Bitcast | Op::Uconvert | Op::Sconvert | Op::Fconvert | Op::StoF | Op::UtoF | Op::FtoS | Op::FtoU => {
            convert::convert(b, op, ty, from, args)
        }
        _ => {
            // An operation with one operand ignores the second.
            let (first, last) = (args[0], args[args.len() - 1]);
            match from {
                Type::I64 => wide::arithmetic(b, op, WordPair::from(args), WordPair::from(&args[args.len() - 2..])),
                Type::I32 => smallvec![word::arithmetic(b, op, first, last)],
                Type::F16 => smallvec![half::arithmetic(b, op, args)],
                _ => smallvec![narrow::arithmetic(b, op, from, first, last)],
            }
        }
    }
}
