//! Code layout: finds the jumps that can be inverted or dropped so that the common path falls through.

use crate::x86::allocate::RegAllocation;
use crate::x86::machine::{MachineFunction, Opcode};

/// If the branch at `position` only skips code that leaves the loop: the position just after that code. Such an exit
/// belongs out of line, since it runs once, and the branch around it would be taken in all the other iterations.
pub(super) fn skipped_exit(
    code: &MachineFunction,
    allocation: &RegAllocation,
    position: usize,
    loop_label: usize,
) -> Option<usize> {
    let insts = &allocation.insts;
    let edge = insts[position].inst.imm as usize;
    let is_control = |op| matches!(op, Opcode::Label | Opcode::Jump | Opcode::Branch(..));
    let jump = (position + 1..insts.len()).find(|&at| is_control(insts[at].inst.op))?;
    let (last, next) = (&insts[jump].inst, &insts.get(jump + 1)?.inst);
    // Labels are numbered in the order in which their constructs open.
    let leaves = last.op == Opcode::Jump && code.edges[last.imm as usize].label < loop_label;
    (leaves && next.op == Opcode::Label && next.imm as usize == code.edges[edge].label).then_some(jump + 1)
}

/// If the instruction at `position` is a branch that only skips a loop's back edge: the loop's label. The two can
/// become one inverted branch to the loop's header.
pub(super) fn skipped_back_edge(code: &MachineFunction, allocation: &RegAllocation, position: usize) -> Option<usize> {
    let [branch, jump] = allocation.insts[position..].first_chunk()?.each_ref().map(|placed| &placed.inst);
    if !matches!((branch.op, jump.op), (Opcode::Branch(..), Opcode::Jump)) {
        return None;
    }
    let [exit, back] = [branch, jump].map(|inst| inst.imm as usize);
    let label = code.edges[back].label;
    let is_bare = allocation.copies[exit].is_empty() && allocation.copies[back].is_empty();
    // An edge into a loop is followed by the loop's label, which nothing falls past.
    (is_bare && code.labels[label].is_loop && falls_into(code, allocation, position + 2, code.edges[exit].label))
        .then_some(label)
}

/// Whether control falls through from `position` to `label` with no code between.
pub(super) fn falls_into(code: &MachineFunction, allocation: &RegAllocation, position: usize, label: usize) -> bool {
    for placed in &allocation.insts[position..] {
        let inst = &placed.inst;
        match inst.op {
            Opcode::Label if inst.imm as usize == label => return true,
            Opcode::Label if !code.labels[inst.imm as usize].is_loop => {}
            Opcode::DefineParam if allocation.slots[placed.defines.index()].is_none() => {}
            _ => return false,
        }
    }
    false
}
