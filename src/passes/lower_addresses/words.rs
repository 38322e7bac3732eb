//! Accesses of any size to private memory, which is made of words.

use crate::ir::{Builder, Inst, Mode, Op, Type, Value};
use rustc_hash::FxHashSet;

/// The parts of variables that are accessed in pieces of less than 64 bits. Wider accesses to them are split, so that
/// they can still be promoted.
#[derive(Default)]
pub struct Pieces {
    /// A variable and a pair of words, or none if that is not constant.
    pairs: FxHashSet<(u32, Option<u32>)>,
    variables: FxHashSet<u32>,
}

impl Pieces {
    pub fn note(&mut self, variable: u32, offset: Option<u32>, ty: Type) {
        if ty.bytes() < 8 {
            self.pairs.insert((variable, offset.map(|offset| offset / 8)));
            self.variables.insert(variable);
        }
    }

    pub fn splits(&self, variable: u32, offset: Option<u32>) -> bool {
        let Some(offset) = offset else { return self.variables.contains(&variable) };
        !offset.is_multiple_of(8) || [None, Some(offset / 8)].iter().any(|&pair| self.pairs.contains(&(variable, pair)))
    }
}

/// A place in a function variable, aligned for what is there.
#[derive(Clone, Copy)]
pub struct Place {
    pub variable: u64,
    pub variable_size: u32,
    pub offset: Value,
    pub is_split: bool,
}

impl Place {
    /// Does what a `load`, a `store` or an `atomic` with these further operands would.
    pub fn access(self, b: &mut Builder, inst: &Inst, operands: &[Value]) -> Option<Value> {
        let old = (inst.op != Op::Store).then(|| self.load(b, inst.ty));
        let new = match (old, inst.access().atomic) {
            (Some(old), Some(op)) => b.after_atomic(op, old, operands[0], operands[1]),
            (Some(_), None) => return old,
            _ => operands[0],
        };
        self.store(b, new);
        old
    }

    fn word(self, b: &mut Builder, index: u32) -> Value {
        let (start, offset) = (b.variable(Mode::Function, self.variable), b.with_constant(Op::And, self.offset, !3));
        let first = b.emit(Op::DerefElement, b.ty(start), &[start, offset], 1);
        b.member(first, 4 * index)
    }

    /// How far up its word a narrow value lies.
    fn shift(self, b: &mut Builder, ty: Type) -> Value {
        let byte = b.with_constant(Op::And, self.offset, (4 - ty.bytes()).into());
        b.with_constant(Op::Shl, byte, 3)
    }

    fn load(self, b: &mut Builder, ty: Type) -> Value {
        let first = self.word(b, 0);
        match ty.bytes() {
            8 if self.is_split => {
                let [low, high] = [first, self.word(b, 1)].map(|word| b.load(Type::I32, word));
                b.pack(ty, low, high)
            }
            4.. => b.load(ty, first),
            _ => {
                let (word, shift) = (b.load(Type::I32, first), self.shift(b, ty));
                let lowered = b.ushr(word, shift);
                let bits = b.uconvert(ty.as_int(), lowered);
                b.bitcast(ty, bits)
            }
        }
    }

    fn store(self, b: &mut Builder, value: Value) {
        let (ty, first) = (b.ty(value), self.word(b, 0));
        match ty.bytes() {
            8 if self.is_split => {
                let (second, low, high) = (self.word(b, 1), b.low(value), b.high(value));
                b.store(first, low);
                b.store(second, high);
            }
            4.. => b.store(first, value),
            bytes => {
                let bits = b.bitcast(ty.as_int(), value);
                let (bits, shift) = (b.uconvert(Type::I32, bits), self.shift(b, ty));
                let mut word = b.shl(bits, shift);
                if bytes != self.variable_size || b.as_constant(self.offset) != Some(0) {
                    let (old, ones) = (b.load(Type::I32, first), b.i32(ty.mask() as u32));
                    let field = b.shl(ones, shift);
                    let others = b.not(field);
                    let kept = b.and(old, others);
                    word = b.or(kept, word);
                }
                b.store(first, word);
            }
        }
    }
}
