//! Register allocation, in one pass over the code.
//!
//! When registers run out, the value whose next use is farthest away is evicted (Belady's rule, as in Braun and Hack,
//! "Register Spilling and Live-Range Splitting for SSA-Form Programs"). Unlike theirs, this allocator assigns registers
//! in the same pass, and pays for that with copies on edges. A value that is ever needed from memory is spilled once,
//! at its definition, and an operand that the instruction can take from memory is not reloaded.

mod labels;
mod liveness;
mod slots;

use super::assembler::{CALLEE_SAVED, FRAME, SCRATCH, STACK, VECTOR_SCRATCH};
use super::machine::{Location, MAX_SOURCES, MachineFunction, MachineInst, Opcode, Reg, RegClass};
use liveness::Liveness;

/// A bit set of physical registers: general registers in the low half, and vector registers in the high half.
type RegSet = u32;
const NO_REGISTER: u8 = u8::MAX;

/// An instruction whose operands have locations.
pub(super) struct AllocatedInst {
    pub inst: MachineInst<Location>,
    /// The virtual register that it defines. If that has a spill slot, a store follows the instruction.
    pub defines: Reg,
}

/// One move of an edge's parallel copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct EdgeCopy {
    pub class: RegClass,
    pub to: Location,
    pub from: Location,
}

pub(super) struct RegAllocation {
    pub insts: Vec<AllocatedInst>,
    /// The copies of each edge.
    pub copies: Vec<Vec<EdgeCopy>>,
    /// The spill slot of each virtual register, if it has one.
    pub slots: Vec<Option<u32>>,
    pub slot_count: u32,
}

/// A loop around the current position.
#[derive(Clone, Copy)]
struct OpenLoop {
    start: u32,
    end: u32,
    /// The registers that are occupied at the loop's header. Temporaries avoid them, to save copies on the back edge.
    expected: RegSet,
}

struct RegAllocator<'a> {
    code: &'a MachineFunction,
    live: Liveness,
    position: u32,
    /// The value in each physical register.
    contents: [Reg; 32],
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
    insts: Vec<AllocatedInst>,
    copies: Vec<Vec<EdgeCopy>>,
}

pub(super) fn allocate(code: &MachineFunction) -> RegAllocation {
    let count = code.regs.len();
    let mut allocator = RegAllocator {
        code,
        live: Liveness::new(code),
        position: 0,
        contents: [Reg::NONE; 32],
        occupied: 0,
        location: vec![NO_REGISTER; count],
        preferred: vec![NO_REGISTER; count],
        uses_passed: vec![0; count],
        needs_slot: vec![false; count],
        carried_in_slot: vec![false; count],
        loops: Vec::new(),
        labels: labels::JoinStates::new(code),
        insts: Vec::with_capacity(code.insts.len() * 5 / 4),
        copies: vec![Vec::new(); code.edges.len()],
    };
    for (position, inst) in (0..).zip(&code.insts) {
        allocator.position = position;
        while allocator.loops.pop_if(|current| current.end < position).is_some() {}
        if inst.op == Opcode::Label { allocator.enter_label(inst) } else { allocator.allocate_inst(*inst) }
    }
    let (slots, slot_count) = allocator.assign_slots();
    RegAllocation { insts: allocator.insts, copies: allocator.copies, slots, slot_count }
}

fn registers_of(class: RegClass) -> RegSet {
    match class {
        RegClass::Scalar => 0xffff & !(1 << SCRATCH | 1 << STACK | 1 << FRAME),
        RegClass::Vector => (0xffff & !(1 << VECTOR_SCRATCH)) << 16,
    }
}

fn members(mut set: RegSet) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        lowest
    })
}

fn as_set(register: u8) -> RegSet {
    1u32.unbounded_shl(register.into())
}

fn in_register(register: u8) -> Location {
    Location::Register(register % 16)
}

impl RegAllocator<'_> {
    fn class(&self, reg: Reg) -> RegClass {
        self.code.regs[reg.index()].class
    }

    /// Allocates one instruction: reloads the sources that need registers, frees the dead ones, and places the result.
    fn allocate_inst(&mut self, mut inst: MachineInst<Reg>) {
        let is_loaded = |allocator: &Self, reg: Reg| allocator.location[reg.index()] != NO_REGISTER;
        if matches!(inst.op, Opcode::Vector(vex) if vex.commutes()) && !is_loaded(self, inst.src[0]) {
            inst.src.swap(0, 1);
        }
        let mut in_use = inst.src.iter().fold(0, |set, reg| set | as_set(self.location[reg.index()]));
        let may_be_memory = inst.op.memory_sources();
        for (at, &reg) in inst.src.iter().enumerate() {
            if reg.is_virtual() && !is_loaded(self, reg) && may_be_memory >> at & 1 == 0 {
                let register = self.free_register(self.class(reg), in_use, 0);
                let from = self.spill_location(reg);
                self.push(Opcode::Move(self.class(reg)), in_register(register), from, Reg::NONE);
                self.occupy(register, reg);
                in_use |= as_set(register);
            }
        }
        let src = inst.src.map(|reg| match self.location[reg.index()] {
            NO_REGISTER => self.spill_location(reg),
            register => in_register(register),
        });
        if let Opcode::Jump | Opcode::Branch(..) = inst.op {
            self.leave_by_edge(inst.imm as usize);
        }
        let overwritable = inst.op.tied_sources().iter().map(|&at| inst.src[at]);
        let best = overwritable
            .filter(|reg| self.live.end[reg.index()] <= self.position)
            .map(|reg| self.location[reg.index()]);
        let best = best.map(as_set).find(|&set| set != 0).unwrap_or(0);
        self.code.uses(&inst).for_each(|reg| self.uses_passed[reg.index()] += 1);
        for reg in inst.src {
            if self.live.end[reg.index()] <= self.position {
                self.vacate(self.location[reg.index()]);
            }
        }
        if inst.op == Opcode::CallHost {
            let kept = CALLEE_SAVED.into_iter().fold(0, |set, register| set | as_set(register));
            members(self.occupied & !kept).for_each(|register| self.vacate(register));
        }
        let mut dst = Location::None;
        if inst.dst != Reg::NONE {
            let param = self.live.passed_to[inst.dst.index()];
            let wanted = as_set(self.preferred[param.index()]) & !self.occupied;
            let forbidden = if inst.op.is_early_clobber() { in_use } else { 0 };
            let register = self.free_register(self.class(inst.dst), forbidden, if wanted != 0 { wanted } else { best });
            if param != Reg::NONE
                && self.live.start[param.index()] > self.position
                && self.preferred[param.index()] == NO_REGISTER
            {
                self.preferred[param.index()] = register;
            }
            self.occupy(register, inst.dst);
            dst = in_register(register);
        }
        self.insts
            .push(AllocatedInst { inst: MachineInst { op: inst.op, dst, src, imm: inst.imm }, defines: inst.dst });
    }

    fn push(&mut self, op: Opcode, dst: Location, from: Location, defines: Reg) {
        let mut src = [Location::None; MAX_SOURCES];
        src[0] = from;
        self.insts.push(AllocatedInst { inst: MachineInst { op, dst, src, imm: 0 }, defines });
    }

    /// Where a value is when it is not in a register. Asking marks the value as spilled, unless it is a constant.
    fn spill_location(&mut self, reg: Reg) -> Location {
        self.needs_slot[reg.index()] = !self.code.is_constant(reg);
        self.code.regs[reg.index()].spill_location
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
        let allowed = registers_of(class) & !forbidden;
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
