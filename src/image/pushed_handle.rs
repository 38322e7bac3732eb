//! Handles that the push constants alone decide, as when a draw pushes its index into an array of samplers.
//!
//! The runtime works such a handle out before the shader runs. A variant is then specialised for its descriptor, as for
//! a constant handle, where any other dynamic index needs a [`super::Routine`].

use crate::abi::PUSH_CONSTANT_BYTES;
use crate::ir::{Effect, Function, Mode, Op, Type, Value, evaluate};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;

/// The longest expression. It counts a value once for each use, and every draw may have to evaluate it.
const MAX_TERMS: usize = 48;

/// The expression of a handle, in postfix order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PushedHandle(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Term {
    Constant(u64),
    /// These bytes of the push constants.
    Load(Range<usize>),
    /// An arithmetic operation, with the types of its result and of its first operand.
    Operation {
        op: Op,
        ty: Type,
        from: Type,
        operands: usize,
    },
}

impl PushedHandle {
    /// The expression of `handle`, if that is arithmetic on push constants.
    pub fn of(function: &Function, handle: Value) -> Option<Self> {
        let (mut terms, mut pending) = (Vec::new(), vec![handle]);
        while let Some(value) = pending.pop() {
            let (inst, args) = (&function[value], function.args(value));
            terms.push(match inst.op {
                _ if terms.len() == MAX_TERMS => return None,
                Op::Const => Term::Constant(inst.imm),
                Op::LoadAt if inst.access().mode == Mode::PushConstant => {
                    let start = function.constant(args[1])? as usize;
                    let bytes = start..start + inst.access().bytes as usize;
                    (bytes.end <= PUSH_CONSTANT_BYTES).then_some(Term::Load(bytes))?
                }
                op if inst.effect() == Effect::Arithmetic => {
                    pending.extend(args);
                    Term::Operation { op, ty: inst.ty, from: function[args[0]].ty, operands: args.len() }
                }
                _ => return None,
            });
        }
        terms.reverse();
        Some(Self(terms)).filter(|found| found.words() != 0)
    }

    /// The words of the push constants that it reads, as one bit for each.
    pub fn words(&self) -> u64 {
        const { assert!(PUSH_CONSTANT_BYTES / 4 <= u64::BITS as usize) };
        self.0.iter().fold(0, |words, term| match term {
            Term::Load(bytes) => bytes.clone().fold(words, |words, byte| words | 1 << (byte / 4)),
            _ => words,
        })
    }

    /// The handle. Bytes past the end of `push_constants` are zeros.
    pub fn evaluate(&self, push_constants: &[u8]) -> u32 {
        let mut stack = SmallVec::<[u64; 8]>::new();
        for term in &self.0 {
            let bits = match *term {
                Term::Constant(bits) => bits,
                Term::Load(ref bytes) => {
                    bytes.clone().rfold(0, |bits, at| bits << 8 | push_constants.get(at).map_or(0, |&it| u64::from(it)))
                }
                Term::Operation { op, ty, from, operands } => {
                    let mut args = [0; 3];
                    args[..operands].iter_mut().rev().for_each(|arg| *arg = stack.pop().expect("it follows them"));
                    evaluate(op, ty, from, args)
                }
            };
            stack.push(bits);
        }
        stack[0] as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Shader;

    /// The expression of the last value that `text` defines.
    fn last(text: &str) -> Option<PushedHandle> {
        let shader: Shader = format!("{text}\nreturn").parse().unwrap();
        let function = shader.entry();
        PushedHandle::of(function, function.values().rfind(|&it| function[it].ty == Type::I32).unwrap())
    }

    #[test]
    fn a_handle_follows_the_push_constants_that_it_reads() {
        let text = "%0: i16 = load_at [push_constant 2] 0, 6
            %1: i32 = load_at [push_constant 4] 0, 12
            %2: i32 = uconvert %0
            %3: i32 = isub %2, %1
            %4: bool = ult %3, 1000
            %5: i32 = select %4, %3, 7";
        let handle = last(text).unwrap();
        assert_eq!(handle.words(), 0b1010);
        assert_eq!(handle.evaluate(&[9, 9, 9, 9, 9, 9, 2, 1, 9, 9, 9, 9, 8, 0, 0, 0]), 250);
        assert_eq!(handle.evaluate(&[9, 9, 9, 9, 9, 9, 2, 1]), 258);
        assert_eq!(handle.evaluate(&[0, 0, 0, 0, 0, 0, 0, 4]), 7);
    }

    #[test]
    fn other_handles_have_no_expression() {
        let doubling: String = (0..40).map(|at| format!("\n%{}: i32 = imul %{at}, %{at}", at + 1)).collect();
        for text in [
            "%0: i32 = load_at [uniform 4] 0x20000000, 0",
            "%0: i32 = load_at [push_constant 4] 0, 254",
            "%0: i32 = system [local_index]\n%1: i32 = load_at [push_constant 4] 0, %0",
            "%0: i32 = system [local_index]\n%1: i32 = load_at [push_constant 4] 0, 0\n%2: i32 = iadd %0, %1",
            &format!("%0: i32 = load_at [push_constant 4] 0, 0{doubling}"),
        ] {
            assert_eq!(last(text), None, "{text}");
        }
    }
}
