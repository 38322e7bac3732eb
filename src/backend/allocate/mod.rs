//! Register allocation, in one pass over the code.
//!
//! When registers run out, the value whose next use is farthest away is evicted (Belady's rule, as in Braun and Hack,
//! "Register Spilling and Live-Range Splitting for SSA-Form Programs"). Unlike theirs, this allocator assigns registers
//! in the same pass, and pays for that with copies on edges. A value that is ever needed from memory is spilled once,
//! at its definition, and an operand that the instruction can take from memory is not reloaded.

mod labels;
mod liveness;
mod registers;
mod slots;

use super::machine::{InstKind, MachineFunction, MachineInst, Operand};
use super::operands::{Constraint, Location, MachineOp, Reg};
use crate::target::{RegClass, Registers, Target};
use liveness::Liveness;
use registers::{MAX_REGISTERS, NO_REGISTER, RegSet, RegisterFile, as_set, members};

/// Where a value is at some point of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// A register of the value's class.
    Register(u8),
    /// The *home* of a virtual register: its spill slot, or the location of its constant.
    Home(Reg),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub class: RegClass,
    pub to: Place,
    pub from: Place,
}

/// One step of the allocated code.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// The instruction at this position of the function.
    Inst(u32),
    /// A spill or a reload.
    Move(Move),
}

pub(super) struct RegAllocation {
    pub steps: Vec<Step>,
    /// The place of each of the function's operands. Sources that commute may have changed places.
    pub places: Vec<Place>,
    /// The parallel copy of each edge.
    pub copies: Vec<Vec<Move>>,
    /// The home of each virtual register that has one.
    homes: Vec<Option<Location>>,
    /// The slot after the last one that holds values.
    pub spare_slot: u32,
    /// How many values have a slot.
    pub spills: u32,
}

impl RegAllocation {
    pub fn location(&self, place: Place) -> Location {
        match place {
            Place::Register(number) => Location::Register(number),
            Place::Home(reg) => self.homes[reg.index()].expect("a value that is needed from memory has a slot"),
        }
    }
}

/// A loop around the current position.
#[derive(Clone, Copy)]
struct OpenLoop {
    start: u32,
    end: u32,
    /// The registers that are occupied at the loop's header. Temporaries avoid them, to save copies on the back edge.
    expected: RegSet,
}

/// The value in each physical register.
type RegisterState = [Reg; MAX_REGISTERS];

struct RegAllocator<'a, O> {
    code: &'a MachineFunction<O>,
    file: RegisterFile,
    live: Liveness,
    position: u32,
    contents: RegisterState,
    occupied: RegSet,
    /// The physical register of each value, or `NO_REGISTER`.
    location: Vec<u8>,
    /// For a label parameter, the register that it has, or a hint for the one that it should get.
    preferred: Vec<u8>,
    /// How many of each value's uses lie before the current position.
    uses_passed: Vec<u32>,
    needs_slot: Vec<bool>,
    /// Whether a value is a loop's parameter that stays in its slot from one iteration to the next.
    carried_in_slot: Vec<bool>,
    loops: Vec<OpenLoop>,
    labels: labels::JoinStates,
    steps: Vec<Step>,
    places: Vec<Place>,
    copies: Vec<Vec<Move>>,
}

pub(super) fn allocate<O: MachineOp>(code: &MachineFunction<O>, target: &Target) -> RegAllocation {
    let count = code.regs.len();
    let mut allocator = RegAllocator {
        code,
        file: RegisterFile::new(target),
        live: Liveness::new(code),
        position: 0,
        contents: [Reg::NONE; MAX_REGISTERS],
        occupied: 0,
        location: vec![NO_REGISTER; count],
        preferred: vec![NO_REGISTER; count],
        uses_passed: vec![0; count],
        needs_slot: vec![false; count],
        carried_in_slot: vec![false; count],
        loops: Vec::new(),
        labels: labels::JoinStates::new(code.labels.len()),
        steps: Vec::with_capacity(code.insts.len() * 9 / 4),
        places: vec![Place::Home(Reg::NONE); code.operands.len()],
        copies: vec![Vec::new(); code.edges.len()],
    };
    let mut operands = Vec::new();
    for (position, inst) in (0..).zip(&code.insts) {
        allocator.position = position;
        while allocator.loops.pop_if(|current| current.end < position).is_some() {}
        if let InstKind::Label(label) = inst.kind {
            allocator.enter_label(label);
        } else {
            code.operands(inst).clone_into(&mut operands);
            allocator.allocate_inst(inst, &mut operands);
        }
    }
    let (slots, spare_slot) = allocator.assign_slots();
    let RegAllocator { mut steps, places, copies, .. } = allocator;
    steps.retain(|step| !matches!(step, Step::Move(Move { to: Place::Home(reg), .. }) if slots[reg.index()].is_none()));
    let homes = code.regs.iter().zip(&slots).map(|(info, slot)| info.constant.or(slot.map(Location::Slot))).collect();
    RegAllocation { steps, places, copies, homes, spare_slot, spills: slots.iter().flatten().count() as u32 }
}

impl<O: MachineOp> RegAllocator<'_, O> {
    /// Allocates one instruction: reloads the sources that need registers, frees the dead and the clobbered, and places
    /// the results. `operands` is a copy of the instruction's, in which sources may change places.
    fn allocate_inst(&mut self, inst: &MachineInst<O>, operands: &mut [Operand]) {
        let in_use = self.load_sources(operands);
        let first = inst.operand_range().start;
        // The register of the best tied source that dies here, and its rank.
        let mut tied = (0, u8::MAX);
        for (at, &Operand { reg, role }) in operands.iter().enumerate().filter(|(_, operand)| !operand.role.is_def()) {
            let register = self.location[reg.index()];
            self.places[first + at] = self.place(reg, register);
            if let Some(rank) = role.tie
                && rank < tied.1
                && register != NO_REGISTER
                && self.dies_here(reg)
            {
                tied = (as_set(register), rank);
            }
        }
        if let Some(edge) = inst.edge() {
            self.leave_by_edge(edge);
        }
        self.code.for_each_use(inst, |reg| self.uses_passed[reg.index()] += 1);
        for &Operand { reg, role } in &*operands {
            if !role.is_def() && self.dies_here(reg) {
                self.vacate(self.location[reg.index()]);
            }
        }
        self.steps.push(Step::Inst(self.position));
        let InstKind::Op(op) = inst.kind else { return };
        let clobbered = self.clobbered_by(op);
        members(self.occupied & clobbered).for_each(|register| self.vacate(register));
        let (mut results, mut wanted, mut run): (RegSet, _, _) = (0, tied.0, 1);
        for (at, &Operand { reg, role }) in operands.iter().enumerate().filter(|(_, operand)| operand.role.is_def()) {
            let forbidden = if role.constraint == Constraint::EarlyDef { in_use & !tied.0 | clobbered } else { 0 };
            if role.run > 1 {
                let free = self.file.of_class(self.code.class(reg)) & !self.occupied;
                run = role.run.into();
                wanted = (1..run).fold(free, |starts, offset| starts & free >> offset);
            }
            let register = self.define(reg, forbidden | results, wanted);
            self.places[first + at] = self.place(reg, register);
            results |= as_set(register);
            wanted = if results.count_ones() < run { as_set(register + 1) } else { tied.0 };
        }
        for register in members(results) {
            if self.dies_here(self.contents[usize::from(register)]) {
                self.vacate(register);
            }
        }
    }

    /// Reloads the sources that must be in registers, and returns the registers of all the sources.
    fn load_sources(&mut self, operands: &mut [Operand]) -> RegSet {
        let mut in_use = 0;
        for at in 0..operands.len() {
            let Operand { reg, role } = operands[at];
            // The second of a pair can usually stay in memory, which saves a reload.
            if role.commutes && self.location[reg.index()] == NO_REGISTER {
                operands[at].reg = std::mem::replace(&mut operands[at + 1].reg, reg);
            }
            in_use |= as_set(self.location[operands[at].reg.index()]);
        }
        for &Operand { reg, role } in &*operands {
            if role.constraint == Constraint::Register && reg.is_virtual() && self.location[reg.index()] == NO_REGISTER
            {
                let class = self.code.class(reg);
                let register = self.free_register(class, in_use, 0);
                let (to, from) = (self.place(reg, register), self.place(reg, NO_REGISTER));
                self.steps.push(Step::Move(Move { class, to, from }));
                self.occupy(register, reg);
                in_use |= as_set(register);
            }
        }
        in_use
    }

    fn dies_here(&self, reg: Reg) -> bool {
        self.live.end[reg.index()] <= self.position
    }

    fn clobbered_by(&self, op: O) -> RegSet {
        let effects = op.effects();
        let named = if effects.clobbers == Registers::NONE { 0 } else { self.file.set_of(effects.clobbers) };
        if effects.is_call { named | !self.file.callee_saved } else { named }
    }

    /// Gives a result a register: that of the label parameter which it is passed to if possible, or else `tied`.
    fn define(&mut self, reg: Reg, forbidden: RegSet, tied: RegSet) -> u8 {
        let param = self.live.passed_to[reg.index()];
        let wanted = as_set(self.preferred[param.index()]) & !self.occupied;
        let register = self.free_register(self.code.class(reg), forbidden, if wanted != 0 { wanted } else { tied });
        if param != Reg::NONE
            && self.live.start[param.index()] > self.position
            && self.preferred[param.index()] == NO_REGISTER
        {
            self.preferred[param.index()] = register;
        }
        self.occupy(register, reg);
        self.spill(reg);
        register
    }

    /// Spills a value that has just been defined. The step is dropped in the end, unless the value has got a slot.
    fn spill(&mut self, reg: Reg) {
        let from = self.place(reg, self.location[reg.index()]);
        self.steps.push(Step::Move(Move { class: self.code.class(reg), to: Place::Home(reg), from }));
    }

    /// The place of a value that is in `register`. With `NO_REGISTER` that is its home, and asking gets it a slot
    /// unless it is a constant.
    fn place(&mut self, reg: Reg, register: u8) -> Place {
        if register != NO_REGISTER {
            return Place::Register(self.file.number(self.code.class(reg), register));
        }
        self.needs_slot[reg.index()] = !self.code.is_constant(reg);
        Place::Home(reg)
    }

    fn occupy(&mut self, register: u8, reg: Reg) {
        self.contents[usize::from(register)] = reg;
        self.location[reg.index()] = register;
        self.occupied |= as_set(register);
    }

    fn vacate(&mut self, register: u8) {
        if self.occupied & as_set(register) != 0 {
            let reg = std::mem::take(&mut self.contents[usize::from(register)]);
            self.location[reg.index()] = NO_REGISTER;
            self.occupied &= !as_set(register);
        }
    }

    /// A free register that is not `forbidden`, and is `wanted` if possible. Evicts a value if need be.
    fn free_register(&mut self, class: RegClass, forbidden: RegSet, wanted: RegSet) -> u8 {
        let allowed = self.file.of_class(class) & !forbidden;
        let free = allowed & !self.occupied;
        let expected = self.loops.last().map_or(0, |current| current.expected);
        if let Some(set) = [free & wanted, free & !expected, free].into_iter().find(|&set| set != 0) {
            return set.trailing_zeros() as u8;
        }
        let victim =
            members(allowed).max_by_key(|&register| self.next_use_distance(self.contents[usize::from(register)]));
        let victim = victim.expect("an instruction uses only a few registers");
        self.vacate(victim);
        victim
    }

    /// How good a value is to evict: the distance to its next use, with uses after the current loop counted as far
    /// away.
    fn next_use_distance(&self, reg: Reg) -> u64 {
        const PAST_THE_LOOP: u64 = 1 << 32;
        let all =
            &self.live.uses[self.live.first_use[reg.index()] as usize..self.live.first_use[reg.index() + 1] as usize];
        let (behind, ahead) = all.split_at(self.uses_passed[reg.index()] as usize);
        let (start, end) = self.loops.last().map_or((0, u32::MAX), |current| (current.start, current.end));
        let is_used_next_time = self.live.start[reg.index()] < start && behind.last().is_some_and(|&last| last > start);
        let next_use_distance = match ahead.first() {
            Some(&next) if next <= end => u64::from(next - self.position),
            _ if is_used_next_time => u64::from(end - self.position) + 1,
            Some(&next) => PAST_THE_LOOP + u64::from(next),
            None => 2 * PAST_THE_LOOP,
        };
        // Constants and values that are spilled already cost no store to evict.
        if self.code.is_constant(reg) || self.needs_slot[reg.index()] {
            4 * next_use_distance
        } else {
            next_use_distance
        }
    }
}
