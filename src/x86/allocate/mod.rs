//! Register allocation, in one pass over the code.
//!
//! When registers run out, the value whose next use is farthest away gives up its own (Belady's rule, as in Braun and
//! Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs"). Unlike theirs, this allocator assigns
//! registers in the same pass, and pays for that with copies on edges. A value that is ever needed from memory is
//! stored once, where it is defined, and an operand that may be in memory is never reloaded.

mod labels;
mod liveness;
mod slots;

use super::assembler::{CALLEE_SAVED, FRAME, SCRATCH, STACK, VECTOR_SCRATCH};
use super::machine::{Class, Code, Inst, MAX_SOURCES, Opcode, Place, Reg};
use liveness::Liveness;

/// A set of registers: the general ones in the low half, and the vector ones in the high.
type Set = u32;
const NOWHERE: u8 = u8::MAX;

/// An instruction with its operands placed.
pub(super) struct Placed {
    pub inst: Inst<Place>,
    /// The value that it defines, which is to be stored afterwards if it has a slot.
    pub defines: Reg,
}

/// One of the copies that happen at once on an edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct Copy {
    pub class: Class,
    pub to: Place,
    pub from: Place,
}

pub(super) struct Allocation {
    pub insts: Vec<Placed>,
    /// The copies of each edge.
    pub copies: Vec<Vec<Copy>>,
    /// The number of each register's slot, if it has one.
    pub slots: Vec<Option<u32>>,
    pub slot_count: u32,
}

/// The loop being allocated.
#[derive(Clone, Copy)]
struct Loop {
    start: u32,
    end: u32,
    /// The registers that the next iteration expects values in.
    expected: Set,
}

struct Allocator<'a> {
    code: &'a Code,
    live: Liveness,
    position: u32,
    /// The value in each register.
    contents: [Reg; 32],
    occupied: Set,
    /// The register of each value.
    location: Vec<u8>,
    /// For a label parameter, the register that it has or would best get.
    preferred: Vec<u8>,
    /// How many of each value's uses lie behind.
    uses_passed: Vec<u32>,
    needs_slot: Vec<bool>,
    /// Whether a value is a loop's parameter that stays in its slot from one iteration to the next.
    carried_in_slot: Vec<bool>,
    loops: Vec<Loop>,
    labels: labels::Labels,
    insts: Vec<Placed>,
    copies: Vec<Vec<Copy>>,
}

pub(super) fn allocate(code: &Code) -> Allocation {
    let count = code.regs.len();
    let mut allocator = Allocator {
        code,
        live: Liveness::new(code),
        position: 0,
        contents: [Reg::NONE; 32],
        occupied: 0,
        location: vec![NOWHERE; count],
        preferred: vec![NOWHERE; count],
        uses_passed: vec![0; count],
        needs_slot: vec![false; count],
        carried_in_slot: vec![false; count],
        loops: Vec::new(),
        labels: labels::Labels::new(code),
        insts: Vec::with_capacity(code.insts.len() * 5 / 4),
        copies: vec![Vec::new(); code.edges.len()],
    };
    for (position, inst) in (0..).zip(&code.insts) {
        allocator.position = position;
        while allocator.loops.pop_if(|current| current.end < position).is_some() {}
        if inst.op == Opcode::Label { allocator.arrive(inst) } else { allocator.place(*inst) }
    }
    let (slots, slot_count) = allocator.assign_slots();
    Allocation { insts: allocator.insts, copies: allocator.copies, slots, slot_count }
}

fn registers_of(class: Class) -> Set {
    match class {
        Class::Scalar => 0xffff & !(1 << SCRATCH | 1 << STACK | 1 << FRAME),
        Class::Vector => (0xffff & !(1 << VECTOR_SCRATCH)) << 16,
    }
}

fn members(mut set: Set) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8);
        set &= set.wrapping_sub(1);
        lowest
    })
}

fn as_set(register: u8) -> Set {
    1u32.unbounded_shl(register.into())
}

fn in_register(register: u8) -> Place {
    Place::Register(register % 16)
}

impl Allocator<'_> {
    fn class(&self, reg: Reg) -> Class {
        self.code.regs[reg.index()].class
    }

    fn place(&mut self, mut inst: Inst<Reg>) {
        let is_loaded = |allocator: &Self, reg: Reg| allocator.location[reg.index()] != NOWHERE;
        if matches!(inst.op, Opcode::Vector(vex) if vex.commutes()) && !is_loaded(self, inst.src[0]) {
            inst.src.swap(0, 1);
        }
        let mut in_use = inst.src.iter().fold(0, |set, reg| set | as_set(self.location[reg.index()]));
        let flexible = inst.op.flexible_sources();
        for (at, &reg) in inst.src.iter().enumerate() {
            if reg.is_virtual() && !is_loaded(self, reg) && flexible >> at & 1 == 0 {
                let register = self.free_register(self.class(reg), in_use, 0);
                let from = self.home(reg);
                self.push(Opcode::Move(self.class(reg)), in_register(register), from, Reg::NONE);
                self.occupy(register, reg);
                in_use |= as_set(register);
            }
        }
        let src = inst.src.map(|reg| match self.location[reg.index()] {
            NOWHERE => self.home(reg),
            register => in_register(register),
        });
        if let Opcode::Jump | Opcode::Branch(..) = inst.op {
            self.depart(inst.imm as usize);
        }
        let overwritable = inst.op.overwritten_sources().iter().map(|&at| inst.src[at]);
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
        let mut dst = Place::None;
        if inst.dst != Reg::NONE {
            let param = self.live.passed_to[inst.dst.index()];
            let wanted = as_set(self.preferred[param.index()]) & !self.occupied;
            let forbidden = if inst.op.clobbers_early() { in_use } else { 0 };
            let register = self.free_register(self.class(inst.dst), forbidden, if wanted != 0 { wanted } else { best });
            if param != Reg::NONE
                && self.live.start[param.index()] > self.position
                && self.preferred[param.index()] == NOWHERE
            {
                self.preferred[param.index()] = register;
            }
            self.occupy(register, inst.dst);
            dst = in_register(register);
        }
        self.insts.push(Placed { inst: Inst { op: inst.op, dst, src, imm: inst.imm }, defines: inst.dst });
    }

    fn push(&mut self, op: Opcode, dst: Place, from: Place, defines: Reg) {
        let mut src = [Place::None; MAX_SOURCES];
        src[0] = from;
        self.insts.push(Placed { inst: Inst { op, dst, src, imm: 0 }, defines });
    }

    /// Where a value is found when it is in no register.
    fn home(&mut self, reg: Reg) -> Place {
        self.needs_slot[reg.index()] = !self.code.is_constant(reg);
        self.code.regs[reg.index()].home
    }

    fn occupy(&mut self, register: u8, reg: Reg) {
        self.contents[usize::from(register)] = reg;
        self.location[reg.index()] = register;
        self.occupied |= as_set(register);
    }

    fn vacate(&mut self, register: u8) {
        if self.occupied & as_set(register) != 0 {
            let reg = std::mem::take(&mut self.contents[usize::from(register)]);
            self.location[reg.index()] = NOWHERE;
            self.occupied &= !as_set(register);
        }
    }

    /// An empty register that is not `forbidden`, and `wanted` if possible.
    fn free_register(&mut self, class: Class, forbidden: Set, wanted: Set) -> u8 {
        let allowed = registers_of(class) & !forbidden;
        let free = allowed & !self.occupied;
        let expected = self.loops.last().map_or(0, |current| current.expected);
        if let Some(set) = [free & wanted, free & !expected, free].into_iter().find(|&set| set != 0) {
            return set.trailing_zeros() as u8;
        }
        let victim = members(allowed).max_by_key(|&register| self.distance(self.contents[usize::from(register)]));
        let victim = victim.expect("an instruction uses only a few registers");
        self.vacate(victim);
        victim
    }

    /// How long a value can do without its register.
    fn distance(&self, reg: Reg) -> u64 {
        const PAST_THE_LOOP: u64 = 1 << 32;
        let all =
            &self.live.uses[self.live.first_use[reg.index()] as usize..self.live.first_use[reg.index() + 1] as usize];
        let (behind, ahead) = all.split_at(self.uses_passed[reg.index()] as usize);
        let (start, end) = self.loops.last().map_or((0, u32::MAX), |current| (current.start, current.end));
        let is_used_next_time = self.live.start[reg.index()] < start && behind.last().is_some_and(|&last| last > start);
        let distance = match ahead.first() {
            Some(&next) if next <= end => u64::from(next - self.position),
            _ if is_used_next_time => u64::from(end - self.position) + 1,
            Some(&next) => PAST_THE_LOOP + u64::from(next),
            None => 2 * PAST_THE_LOOP,
        };
        // What is in memory already costs no store.
        if self.code.is_constant(reg) || self.needs_slot[reg.index()] { 4 * distance } else { distance }
    }
}
