//! The machine IR: a flat list of instructions in SSA form, whose labels have parameters instead of `phi`s.
//!
//! Control flow stays as structured as in the IR, and the steps that all targets share rely on that:
//!
//! - Labels are numbered in the order in which their constructs open.
//! - A label is reached only by edges; nothing falls into it.
//! - A loop has one back edge, which is a jump and its last instruction. All other edges go forwards.
//! - A value leaves a construct only as the argument of an edge.

use super::operands::{Location, MachineOp, MemoryEffect, Reg, Role};
use crate::target::{RegClass, Target};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct RegInfo {
    pub class: RegClass,
    /// Where a constant is when it is not in a register. It has no defining instruction, and is never spilled.
    pub constant: Option<Location>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub reg: Reg,
    pub role: Role,
}

/// `O` is the target's [`MachineOp`]. The numbers index [`MachineFunction::labels`] and [`MachineFunction::edges`].
#[derive(Clone, Copy, Debug)]
pub(super) enum InstKind<O> {
    Op(O),
    Label(u32),
    Jump {
        edge: u32,
    },
    /// Takes the edge if the test holds.
    Branch {
        test: O,
        edge: u32,
    },
    Return,
}

#[derive(Clone, Debug)]
pub(super) struct MachineInst<O> {
    pub kind: InstKind<O>,
    operands: Range<u32>,
}

impl<O> MachineInst<O> {
    /// Its range of [`MachineFunction::operands`].
    pub fn operand_range(&self) -> Range<usize> {
        self.operands.start as usize..self.operands.end as usize
    }

    /// The edge that it may take.
    pub fn edge(&self) -> Option<u32> {
        match self.kind {
            InstKind::Jump { edge } | InstKind::Branch { edge, .. } => Some(edge),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct LabelInfo {
    /// A range of [`MachineFunction::lists`].
    params: Range<usize>,
    is_loop: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    label: u32,
    /// A range of [`MachineFunction::lists`].
    args: Range<usize>,
}

/// A function with virtual registers.
#[derive(Debug)]
pub(super) struct MachineFunction<O> {
    pub insts: Vec<MachineInst<O>>,
    pub operands: Vec<Operand>,
    pub regs: Vec<RegInfo>,
    pub labels: Vec<LabelInfo>,
    pub edges: Vec<Edge>,
    /// The storage for label parameters and edge arguments.
    lists: Vec<Reg>,
    constants: FxHashMap<(Location, RegClass), Reg>,
}

impl<O: MachineOp> MachineFunction<O> {
    /// An empty function, with room for about `capacity` instructions.
    pub fn new(target: &Target, capacity: usize) -> Self {
        // The first two registers are `Reg::NONE` and `Reg::FRAME`, which have fixed locations.
        let fixed = [Location::Immediate(0), Location::Register(target.frame_register)];
        Self {
            insts: Vec::with_capacity(capacity),
            operands: Vec::with_capacity(3 * capacity),
            regs: fixed.map(|location| RegInfo { class: RegClass::Scalar, constant: Some(location) }).into(),
            labels: Vec::new(),
            edges: Vec::new(),
            lists: Vec::new(),
            constants: FxHashMap::default(),
        }
    }

    pub fn new_reg(&mut self, class: RegClass) -> Reg {
        self.regs.push(RegInfo { class, constant: None });
        Reg(self.regs.len() as u32 - 1)
    }

    /// The one virtual register of the constant at `location`.
    pub fn constant(&mut self, location: Location, class: RegClass) -> Reg {
        *self.constants.entry((location, class)).or_insert_with(|| {
            self.regs.push(RegInfo { class, constant: Some(location) });
            Reg(self.regs.len() as u32 - 1)
        })
    }

    pub fn new_label(&mut self, params: &[Reg], is_loop: bool) -> u32 {
        let params = self.new_list(params);
        self.labels.push(LabelInfo { params, is_loop });
        self.labels.len() as u32 - 1
    }

    /// An edge for one jump or branch to take.
    pub fn new_edge(&mut self, label: u32, args: &[Reg]) -> u32 {
        let args = self.new_list(args);
        self.edges.push(Edge { label, args });
        self.edges.len() as u32 - 1
    }

    fn new_list(&mut self, regs: &[Reg]) -> Range<usize> {
        self.lists.extend_from_slice(regs);
        self.lists.len() - regs.len()..self.lists.len()
    }

    /// Appends an instruction.
    pub fn push(&mut self, kind: InstKind<O::With<Reg>>) {
        let start = self.operands.len() as u32;
        let take = |reg, role| {
            debug_assert!(reg != Reg::NONE);
            self.operands.push(Operand { reg, role });
        };
        let kind = match kind {
            InstKind::Op(op) => InstKind::Op(O::strip(op, take)),
            InstKind::Branch { test, edge } => InstKind::Branch { test: O::strip(test, take), edge },
            InstKind::Label(label) => InstKind::Label(label),
            InstKind::Jump { edge } => InstKind::Jump { edge },
            InstKind::Return => InstKind::Return,
        };
        self.insts.push(MachineInst { kind, operands: start..self.operands.len() as u32 });
    }

    pub fn class(&self, reg: Reg) -> RegClass {
        self.regs[reg.index()].class
    }

    pub fn is_constant(&self, reg: Reg) -> bool {
        self.regs[reg.index()].constant.is_some()
    }

    pub fn params(&self, label: u32) -> &[Reg] {
        &self.lists[self.labels[label as usize].params.clone()]
    }

    pub fn is_loop(&self, label: u32) -> bool {
        self.labels[label as usize].is_loop
    }

    /// The label that an edge goes to.
    pub fn destination(&self, edge: u32) -> u32 {
        self.edges[edge as usize].label
    }

    pub fn args(&self, edge: u32) -> &[Reg] {
        &self.lists[self.edges[edge as usize].args.clone()]
    }

    pub fn operands(&self, inst: &MachineInst<O>) -> &[Operand] {
        &self.operands[inst.operand_range()]
    }

    /// Calls `visit` with each virtual register that an instruction reads, as a source or as its edge's argument.
    pub fn for_each_use(&self, inst: &MachineInst<O>, mut visit: impl FnMut(Reg)) {
        for &Operand { reg, role } in self.operands(inst) {
            if !role.is_def() && reg.is_virtual() {
                visit(reg);
            }
        }
        if let Some(edge) = inst.edge() {
            self.args(edge).iter().copied().filter(|reg| reg.is_virtual()).for_each(visit);
        }
    }

    /// Calls `visit` with each virtual register that an instruction defines, as a result or as its label's parameter.
    pub fn for_each_def(&self, inst: &MachineInst<O>, mut visit: impl FnMut(Reg)) {
        for &Operand { reg, role } in self.operands(inst) {
            if role.is_def() {
                visit(reg);
            }
        }
        if let InstKind::Label(label) = inst.kind {
            self.params(label).iter().copied().for_each(visit);
        }
    }

    /// Dead code elimination. Instruction selection emits several forms of some values, and relies on this to drop
    /// those that are not used. An operation with no result is there for its effect, even if that is only a hint.
    pub fn remove_dead_code(&mut self) {
        let mut used = vec![false; self.regs.len()];
        let mut keep = vec![false; self.insts.len()];
        for (inst, keep) in self.insts.iter().zip(&mut keep).rev() {
            let (mut has_result, mut is_used) = (false, false);
            self.for_each_def(inst, |reg| (has_result, is_used) = (true, is_used || used[reg.index()]));
            *keep = is_used
                || !has_result
                || !matches!(inst.kind, InstKind::Op(op) if op.effects().memory < MemoryEffect::Writes);
            if *keep {
                self.for_each_use(inst, |reg| used[reg.index()] = true);
            }
        }
        let mut keep = keep.into_iter();
        self.insts.retain(|_| keep.next() == Some(true));
    }
}
