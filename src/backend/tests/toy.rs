//! A made-up target with few registers, mask registers, and an operation for each role and effect.

use crate::backend::machine::{InstKind, MachineFunction};
use crate::backend::operands::{ANY, CALL, DEF, EARLY_DEF, PURE, READS, REG, Reg, WRITES, machine_ops};
use crate::target::{CallingConvention, Registers, Target};

pub(super) const TOY: Target = Target {
    allocatable: Registers { scalar: 0b11_0110, vector: 0b1111, mask: 0b1110 },
    frame_register: 3,
    convention: CallingConvention {
        argument: 2,
        callee_saved: Registers { scalar: 0b10_1010, vector: 0b1000, mask: 0 },
    },
    ..Target::AVX2
};

machine_ops! {
    /// Operands may be of any class. `at` is the index of the first in the function's list, by which the simulator
    /// finds their classes.
    pub(super) enum ToyOp<R> {
        Add { at: usize } (dst: R = DEF, left: R = REG.tied(0).commuting_if(true), right: R = ANY) => PURE;
        Select { at: usize } (dst: R = DEF, mask: R = REG, yes: R = REG.tied(0), no: R = ANY.tied(1)) => PURE;
        Split { at: usize } (low: R = DEF, high: R = DEF, src: R = REG) => PURE;
        Rotate { at: usize } (dst: R = EARLY_DEF, left: R = REG, right: Option<R> = ANY) => PURE;
        Divide { at: usize } (dst: R = DEF, left: R = REG, right: R = ANY)
            => PURE.clobbering(Registers { scalar: 0b110, vector: 0, mask: 0b10 });
        Load { at: usize } (dst: R = DEF, address: R = REG) => READS;
        Store { at: usize } (value: R = REG) => WRITES;
        Call { at: usize } (dst: R = DEF, first: R = ANY, second: R = ANY) => CALL;
        Test { at: usize } (value: R = REG) => PURE;
    }
}

pub(super) type ToyFunction = MachineFunction<ToyOp<()>>;

impl<R> ToyOp<R> {
    pub fn without_operands(self) -> ToyOp<()> {
        self.map_operands(&mut |_, _| ())
    }

    /// Its index in the function's list of operands, and its operands.
    pub fn operands(self) -> (usize, Vec<R>) {
        use ToyOp::*;
        let mut operands = Vec::new();
        let (Add { at, .. }
        | Select { at, .. }
        | Split { at, .. }
        | Rotate { at, .. }
        | Divide { at, .. }
        | Load { at, .. }
        | Store { at, .. }
        | Call { at, .. }
        | Test { at, .. }) = self.map_operands(&mut |operand, _| operands.push(operand));
        (at, operands)
    }
}

/// Appends the operation that `op` makes for its `at`.
pub(super) fn push(code: &mut ToyFunction, op: impl FnOnce(usize) -> ToyOp<Reg>) {
    code.push(InstKind::Op(op(code.operands.len())));
}
