//! Decides what lies in the straight path of the code.

use crate::x86::allocate::Allocation;
use crate::x86::machine::{Code, Opcode};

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

/// If the instruction at `position` is a branch that only skips a loop's back edge: the loop's label.
pub(super) fn skipped_back_edge(code: &Code, allocation: &Allocation, position: usize) -> Option<usize> {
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
