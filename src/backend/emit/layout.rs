//! Block layout: finds the jumps that can be inverted or dropped so that the common path falls through. A position here
//! is an index of the allocation's steps.

use crate::backend::allocate::{RegAllocation, Step};
use crate::backend::machine::{InstKind, MachineFunction, MachineInst};
use crate::backend::operands::MachineOp;

pub(super) struct Layout<'a, O> {
    pub code: &'a MachineFunction<O>,
    pub allocation: &'a RegAllocation,
}

impl<'a, O: MachineOp> Layout<'a, O> {
    /// The instruction at a position, unless a spill, a reload or the end is there.
    pub fn inst(&self, at: usize) -> Option<&'a MachineInst<O>> {
        match *self.allocation.steps.get(at)? {
            Step::Inst(position) => Some(&self.code.insts[position as usize]),
            Step::Move(_) => None,
        }
    }

    fn kind(&self, at: usize) -> Option<InstKind<O>> {
        self.inst(at).map(|inst| inst.kind)
    }

    /// If the branch that takes `edge` only skips code that leaves the loop: the position just after that code. Such an
    /// exit belongs out of line, since it runs once, and the branch around it would be taken in all the other
    /// iterations.
    pub fn skipped_exit(&self, branch: usize, edge: u32, loop_label: u32) -> Option<usize> {
        let ends_block = |&at: &usize| {
            matches!(self.kind(at), Some(InstKind::Label(_) | InstKind::Jump { .. } | InstKind::Branch { .. }))
        };
        let jump = (branch + 1..self.allocation.steps.len()).find(ends_block)?;
        let (InstKind::Jump { edge: exit }, InstKind::Label(next)) = (self.kind(jump)?, self.kind(jump + 1)?) else {
            return None;
        };
        // A construct around the loop has a lower number.
        (self.code.destination(exit) < loop_label && next == self.code.destination(edge)).then_some(jump + 1)
    }

    /// If the branch that takes `exit` only skips a loop's back edge: the loop's label. The two can become one inverted
    /// branch to the loop's header.
    pub fn skipped_back_edge(&self, branch: usize, exit: u32) -> Option<u32> {
        let InstKind::Jump { edge: back } = self.kind(branch + 1)? else { return None };
        let label = self.code.destination(back);
        let is_bare = [exit, back].iter().all(|&edge| self.allocation.copies[edge as usize].is_empty());
        // An edge into a loop is followed by the loop's label, which nothing falls past.
        (is_bare && self.code.is_loop(label) && self.falls_into(branch + 2, self.code.destination(exit)))
            .then_some(label)
    }

    /// Whether control falls through from a position to `label` with no code between.
    pub fn falls_into(&self, mut at: usize, label: u32) -> bool {
        while let Some(InstKind::Label(next)) = self.kind(at) {
            if next == label || self.code.is_loop(next) {
                return next == label;
            }
            at += 1;
        }
        false
    }
}
