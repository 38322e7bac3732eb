//! Proves an allocation right by abstract interpretation, as regalloc2's checker does. It tracks the set of virtual
//! registers whose value each register and slot is sure to hold, and intersects the sets where paths meet.

use crate::backend::allocate::{Move, Place, RegAllocation, Step};
use crate::backend::machine::{InstKind, MachineFunction, MachineInst, Operand};
use crate::backend::operands::{Constraint, Location, MachineOp, Reg};
use crate::target::{RegClass, Target};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// A location, with its class if it is a register. The classes share the slots.
pub(super) type Cell = (Option<RegClass>, Location);
type State = FxHashMap<Cell, BTreeSet<Reg>>;

pub(super) fn cell(class: RegClass, location: Location) -> Cell {
    (matches!(location, Location::Register(_)).then_some(class), location)
}

/// Whether an operation overwrites a cell, other than with a result.
pub(super) fn is_clobbered(op: impl MachineOp, target: &Target, cell: Cell) -> bool {
    let (effects, (Some(class), Location::Register(number))) = (op.effects(), cell) else { return false };
    let by_call = if effects.is_call { !target.convention.callee_saved.of(class) } else { 0 };
    (effects.clobbers.of(class) | by_call) >> number & 1 != 0
}

struct Checker<'a, O> {
    code: &'a MachineFunction<O>,
    allocation: &'a RegAllocation,
    target: &'a Target,
    /// What holds on all the edges to each label that have been followed so far.
    labels: Vec<Option<State>>,
}

pub(super) fn check<O: MachineOp>(
    code: &MachineFunction<O>,
    allocation: &RegAllocation,
    target: &Target,
) -> Result<(), String> {
    let mut checker = Checker { code, allocation, target, labels: vec![None; code.labels.len()] };
    // The sets only shrink, so an error in an early pass is one at the fixed point too.
    loop {
        let before = checker.labels.clone();
        checker.pass()?;
        if checker.labels == before {
            return Ok(());
        }
    }
}

impl<O: MachineOp> Checker<'_, O> {
    fn cell(&self, class: RegClass, place: Place) -> Cell {
        cell(class, self.allocation.location(place))
    }

    fn pass(&mut self) -> Result<(), String> {
        let code = self.code;
        let constants = (1..).map(Reg).zip(&code.regs[1..]);
        let mut state: State =
            constants.filter_map(|(reg, info)| Some((cell(info.class, info.constant?), [reg].into()))).collect();
        for &step in &self.allocation.steps {
            let (position, inst) = match step {
                Step::Inst(position) => (position, &code.insts[position as usize]),
                Step::Move(copy) => {
                    self.copy(&mut state, &[copy]);
                    continue;
                }
            };
            self.apply(&mut state, inst).map_err(|error| format!("instruction {position}: {error}"))?;
            if let Some(edge) = inst.edge() {
                self.follow(state.clone(), edge);
            }
            if let InstKind::Label(label) = inst.kind {
                state = self.labels[label as usize].clone().ok_or("a label has no edge")?;
            }
        }
        Ok(())
    }

    /// Carries out a parallel copy.
    fn copy(&self, state: &mut State, copies: &[Move]) {
        let read = |copy: &Move| state.get(&self.cell(copy.class, copy.from)).cloned().unwrap_or_default();
        let written: Vec<_> = copies.iter().map(|copy| (self.cell(copy.class, copy.to), read(copy))).collect();
        state.extend(written);
    }

    /// Checks an instruction's operands, and applies its clobbers and results.
    fn apply(&self, state: &mut State, inst: &MachineInst<O>) -> Result<(), String> {
        let (operands, places) = (self.code.operands(inst), &self.allocation.places[inst.operand_range()]);
        let cells: Vec<_> = operands
            .iter()
            .zip(places)
            .map(|(operand, &place)| self.cell(self.code.class(operand.reg), place))
            .collect();
        let holds = |at: usize, reg| state.get(&cells[at]).is_some_and(|held| held.contains(&reg));
        let mut expected: Vec<_> = operands.iter().map(|operand| operand.reg).collect();
        for (at, &Operand { reg, role }) in operands.iter().enumerate() {
            if role.commutes && holds(at, expected[at + 1]) && holds(at + 1, reg) {
                expected.swap(at, at + 1);
            }
            let is_allocatable = matches!(cells[at], (Some(class), Location::Register(number))
                if self.target.allocatable.of(class) >> number & 1 != 0);
            if role.constraint != Constraint::Any && !is_allocatable && reg != Reg::FRAME {
                return Err(format!("{reg:?} is in {:?}, which is no allocatable register", cells[at]));
            }
            if !role.is_def() && !holds(at, expected[at]) {
                return Err(format!("{:?} is not in {:?}", expected[at], cells[at]));
            }
            let must_differ = |other: usize| {
                role.constraint == Constraint::EarlyDef || role.is_def() && operands[other].role.is_def()
            };
            if (0..cells.len()).any(|other| other != at && cells[other] == cells[at] && must_differ(other)) {
                return Err(format!("the result {reg:?} shares {:?}", cells[at]));
            }
        }
        if let InstKind::Op(op) = inst.kind {
            state.retain(|&cell, _| !is_clobbered(op, self.target, cell));
        }
        for (operand, &cell) in operands.iter().zip(&cells).filter(|(operand, _)| operand.role.is_def()) {
            // Any other copy is from an earlier iteration.
            state.values_mut().for_each(|held| _ = held.remove(&operand.reg));
            state.insert(cell, [operand.reg].into());
        }
        Ok(())
    }

    /// Takes an edge: after its copies, whatever holds an argument also holds its parameter.
    fn follow(&mut self, mut state: State, edge: u32) {
        self.copy(&mut state, &self.allocation.copies[edge as usize]);
        let label = self.code.destination(edge);
        let (params, args) = (self.code.params(label), self.code.args(edge));
        for held in state.values_mut() {
            let passed: Vec<_> = params.iter().zip(args).filter(|(_, arg)| held.contains(arg)).collect();
            held.retain(|reg| !params.contains(reg));
            held.extend(passed.into_iter().map(|(param, _)| param));
        }
        let known = self.labels[label as usize].get_or_insert_with(|| state.clone());
        known.retain(|cell, held| {
            held.retain(|reg| state.get(cell).is_some_and(|other| other.contains(reg)));
            !held.is_empty()
        });
    }
}
