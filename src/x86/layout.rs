//! Decides what lies in the straight path of the code.

use super::allocate::Allocation;
use super::machine::{Code, Opcode};

/// If the branch at `position` only skips code that leaves the loop: the position just after that code. Such an exit
/// belongs out of line, since it runs once and the branch would be taken on every other iteration.
pub(super) fn skipped_exit(code: &Code, allocation: &Allocation, position: usize, loop_label: usize) -> Option<usize> {
    let insts = &allocation.insts;
    let edge = insts[position].inst.imm as usize;
    let is_control = |op| matches!(op, Opcode::Label | Opcode::Jump | Opcode::Branch(..));
    let jump = (position + 1..insts.len()).find(|&at| is_control(insts[at].inst.op))?;
    let (last, next) = (&insts[jump].inst, &insts.get(jump + 1)?.inst);
    // Labels are numbered in the order in which their constructs open.
    let leaves = last.op == Opcode::Jump && code.edges[last.imm as usize].label < loop_label;
    (leaves && next.op == Opcode::Label && next.imm as usize == code.edges[edge].label).then_some(jump + 1)
}

/// Whether the code from `position` on gets to `label` without doing anything.
pub(super) fn falls_into(code: &Code, allocation: &Allocation, position: usize, label: usize) -> bool {
    for placed in &allocation.insts[position..] {
        let inst = &placed.inst;
        match inst.op {
            Opcode::Label if inst.imm as usize == label => return true,
            Opcode::Label if !code.labels[inst.imm as usize].is_loop => {}
            Opcode::Arrive if allocation.slots[placed.defines.index()].is_none() => {}
            _ => return false,
        }
    }
    false
}
