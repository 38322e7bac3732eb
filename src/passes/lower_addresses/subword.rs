//! Emulates loads and stores of any size in private memory, which can only be accessed in whole words.

use crate::ir::{Builder, Inst, Mode, Op, Type, Value};
use rustc_hash::FxHashSet;

/// Records where variables are accessed in pieces of less than 64 bits. A 64-bit access that overlaps such a piece is
/// split into words, so that the variable can still be promoted to SSA.
#[derive(Default)]
pub struct NarrowAccesses {
    /// A variable and the index of an 8-byte unit in it; `None` if the offset is not constant.
    pairs: FxHashSet<(u32, Option<u32>)>,
    variables: FxHashSet<u32>,
}

impl NarrowAccesses {
    pub fn note(&mut self, variable: u32, offset: Option<u32>, ty: Type) {
        if ty.bytes() < 8 {
            self.pairs.insert((variable, offset.map(|offset| offset / 8)));
            self.variables.insert(variable);
        }
    }

    /// Whether a 64-bit access at `offset` must be split.
    pub fn splits(&self, variable: u32, offset: Option<u32>) -> bool {
        let Some(offset) = offset else { return self.variables.contains(&variable) };
        !offset.is_multiple_of(8) || [None, Some(offset / 8)].iter().any(|&pair| self.pairs.contains(&(variable, pair)))
    }
}

/// A naturally aligned location in a function variable.
#[derive(Clone, Copy)]
pub struct PrivateLocation {
    pub variable: u64,
    pub variable_size: u32,
    pub offset: Value,
    /// Whether a 64-bit access is made as two words.
    pub is_split: bool,
}

impl PrivateLocation {
    /// Emits the equivalent of `inst`, a `load`, `store` or `atomic`. `operands` are those after the pointer.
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

    /// The bit position of a narrow value in its word.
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
