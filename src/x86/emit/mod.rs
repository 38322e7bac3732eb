//! Lays out allocated code: the body, then its rarely run parts, then the constants.

mod copies;
mod layout;
mod operations;
mod windows;

use super::allocate::{Allocation, Placed};
use super::assembler::{Assembler, CALLEE_SAVED, FRAME, Mark, Rm, SCRATCH, VECTOR_SCRATCH};
use super::machine::{Alu, Cc, Class, Code, Inst, Opcode, Place, Reg, Test};
use super::vex;
use crate::abi::{BUFFER_PADDING, FRAME_ALIGN};
use crate::wave::Wave;
use layout::{skipped_back_edge, skipped_exit};
use rustc_hash::FxHashMap;
use std::ops::Range;
use windows::Windows;

const NARROW: Test = Test::Compare { wide: false };
const WIDE: Test = Test::Compare { wide: true };
const SLOT_BYTES: u64 = 32;
const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
/// `rdi`.
const FIRST_ARGUMENT: u8 = 7;

/// Code that lies out of line.
struct Detour {
    entry: Mark,
    way: Way,
}

enum Way {
    /// The rare way through an instruction, and where it rejoins.
    Through(Inst<Place>, Mark),
    /// Instructions that end by leaving a loop.
    Exit(Range<usize>),
}

struct Emitter<'a> {
    a: Assembler,
    code: &'a Code,
    allocation: &'a Allocation,
    lanes: u32,
    windows: Windows,
    slots_start: u64,
    labels: Vec<Mark>,
    detours: Vec<Detour>,
    exit: Mark,
    pool: Mark,
    data: Mark,
}

pub(super) fn emit(wave: &Wave, code: &Code, allocation: &Allocation) -> super::Code {
    let mut a = Assembler::default();
    a.bytes.reserve(8 * allocation.insts.len());
    let slots_start = (wave.frame_bytes + Windows::frame_bytes(&code.windows)).next_multiple_of(FRAME_ALIGN as u64);
    let mut emitter = Emitter {
        code,
        allocation,
        lanes: wave.lanes,
        windows: Windows::new(wave.frame_bytes as i32),
        slots_start,
        labels: code.labels.iter().map(|_| a.new_mark()).collect(),
        detours: Vec::new(),
        exit: a.new_mark(),
        pool: a.new_mark(),
        data: a.new_mark(),
        a,
    };
    emitter.body();
    let instructions = emitter.a.instructions;
    while let Some(detour) = emitter.detours.pop() {
        emitter.detour(detour);
    }
    let Emitter { mut a, windows, pool, data, .. } = emitter;
    windows.emit_routines(&mut a);

    let text_len = a.bytes.len();
    a.align(FRAME_ALIGN);
    a.bind(pool);
    a.bytes.extend(code.pool.iter().flatten().flat_map(|word| word.to_le_bytes()));
    a.bind(data);
    a.bytes.extend(wave.shader.data.iter().chain(&[0; BUFFER_PADDING]));
    // The spare slot comes last.
    let frame_bytes = (slots_start + SLOT_BYTES * (u64::from(allocation.slot_count) + 1)) as usize;
    let spills = allocation.slots.iter().flatten().count() as u32;
    super::Code {
        bytes: a.finish(),
        text_len,
        frame_bytes,
        private_bytes: wave.private_bytes as usize,
        spills,
        instructions,
    }
}

fn register(place: Place) -> u8 {
    match place {
        Place::Register(register) => register,
        Place::None => 0,
        _ => unreachable!("the allocator keeps this operand in a register"),
    }
}

impl Emitter<'_> {
    fn body(&mut self) {
        CALLEE_SAVED.into_iter().for_each(|register| self.a.push(register));
        self.a.load(8, FRAME, Rm::Register(FIRST_ARGUMENT));
        let (code, allocation) = (self.code, self.allocation);
        let mut loops: Vec<usize> = Vec::new();
        let mut position = 0;
        while let Some(Placed { inst, .. }) = allocation.insts.get(position) {
            if let (Opcode::Branch(test, cc), Some(&innermost)) = (inst.op, loops.last())
                && let Some(after) = skipped_exit(code, allocation, position, innermost)
            {
                let entry = self.a.new_mark();
                self.branch(test, inst.src[0], inst.src[1], cc.inverted(), entry);
                self.detours.push(Detour { entry, way: Way::Exit(position + 1..after) });
                self.edge_copies(inst.imm as usize);
                position = after;
                continue;
            }
            if let Some(label) = skipped_back_edge(code, allocation, position)
                && let Opcode::Branch(test, cc) = inst.op
            {
                self.branch(test, inst.src[0], inst.src[1], cc.inverted(), self.labels[label]);
                loops.pop();
                position += 2;
                continue;
            }
            match inst.op {
                Opcode::Label if code.labels[inst.imm as usize].is_loop => loops.push(inst.imm as usize),
                Opcode::Jump => _ = loops.pop_if(|&mut label| label == code.edges[inst.imm as usize].label),
                _ => {}
            }
            self.instruction(position, true);
            position += 1;
        }
        self.a.bind(self.exit);
        self.a.raw(&VZEROUPPER);
        CALLEE_SAVED.into_iter().rev().for_each(|register| self.a.pop(register));
        self.a.ret();
    }

    /// Where a value's slot is in the frame. A spare one stands for no value.
    fn slot_offset(&self, reg: Reg) -> i32 {
        let slot = self.allocation.slots[reg.index()].unwrap_or(self.allocation.slot_count);
        (self.slots_start + SLOT_BYTES * u64::from(slot)) as i32
    }

    fn rm(&self, place: Place) -> Rm {
        match place {
            Place::Slot(reg) => Rm::at(FRAME, self.slot_offset(reg)),
            Place::Pool(entry) => Rm::Relative(self.pool, 32 * entry as i32),
            _ => Rm::Register(register(place)),
        }
    }

    /// Leaves the flags alone.
    fn copy(&mut self, class: Class, to: Place, from: Place) {
        match (to, from) {
            _ if to == from => {}
            (Place::Register(to), Place::Immediate(bits)) => self.a.load_immediate(to, bits),
            (Place::Register(to), _) if class == Class::Scalar => self.a.load(8, to, self.rm(from)),
            (Place::Register(to), Place::Pool(entry)) if self.code.pool[entry as usize] == [0; 8] => self.zero(to),
            (Place::Register(to), _) => self.a.vex(vex::VMOVUPS, to, 0, self.rm(from), 0),
            (_, Place::Register(from)) if class == Class::Scalar => self.a.store(8, self.rm(to), from),
            (_, Place::Register(from)) => self.a.vex(vex::VMOVUPS_STORE, from, 0, self.rm(to), 0),
            _ => {
                let scratch = Place::Register(if class == Class::Scalar { SCRATCH } else { VECTOR_SCRATCH });
                self.copy(class, scratch, from);
                self.copy(class, to, scratch);
            }
        }
    }

    fn zero(&mut self, register: u8) {
        self.a.vex(vex::VPXOR, register, register, Rm::Register(register), 0);
    }

    fn edge_copies(&mut self, edge: usize) {
        for class in [Class::Scalar, Class::Vector] {
            let copies = self.allocation.copies[edge].iter().filter(|copy| copy.class == class);
            // Values may share a slot, and then they must go by one name.
            let mut names: FxHashMap<u32, Place> = FxHashMap::default();
            let mut name = |place: Place| match place {
                Place::Slot(reg) if let Some(slot) = self.allocation.slots[reg.index()] => {
                    *names.entry(slot).or_insert(place)
                }
                _ => place,
            };
            let copies = copies.map(|copy| (name(copy.to), name(copy.from))).collect();
            copies::in_order(copies, Place::Slot(Reg::NONE), |to, from| self.copy(class, to, from));
        }
    }

    /// Emits the instruction at `position`. Unless it is `in_line`, the next one does not follow it.
    fn instruction(&mut self, position: usize, in_line: bool) {
        let Placed { inst, defines } = &self.allocation.insts[position];
        self.operation(inst, in_line.then_some(position + 1));
        if self.allocation.slots[defines.index()].is_some() {
            self.copy(self.code.regs[defines.index()].class, Place::Slot(*defines), inst.dst);
        }
    }

    /// What sets the flags for a test.
    fn test(&self, test: Test, a: Place, b: Place) -> impl Fn(&mut Assembler) + use<> {
        let (first, second) = (self.rm(a), if let Place::Immediate(bits) = b { Err(bits) } else { Ok(self.rm(b)) });
        move |assembler| match (test, second) {
            (Test::Compare { wide }, Ok(second)) => assembler.alu(Alu::Cmp, wide, register(a), second),
            (Test::Compare { wide }, Err(bits)) => assembler.alu_immediate(Alu::Cmp, wide, first, bits as i32),
            (Test::Bits, _) => assembler.vex(vex::VPTEST, register(a), 0, second.unwrap_or(first), 0),
            (Test::Lanes, _) => assembler.vex(vex::VTESTPS, register(a), 0, second.unwrap_or(first), 0),
        }
    }

    fn branch(&mut self, test: Test, a: Place, b: Place, cc: Cc, target: Mark) {
        let test = self.test(test, a, b);
        self.a.jump_within_line(Some(cc), target, test);
    }

    /// Branches to the rare way through `inst`, and gives the mark at which that rejoins.
    fn detour_if(&mut self, test: Test, a: Place, b: Place, cc: Cc, inst: &Inst<Place>) -> Mark {
        let (entry, back) = (self.a.new_mark(), self.a.new_mark());
        self.branch(test, a, b, cc, entry);
        self.detours.push(Detour { entry, way: Way::Through(*inst, back) });
        back
    }

    fn detour(&mut self, Detour { entry, way }: Detour) {
        self.a.bind(entry);
        let (inst, back) = match way {
            Way::Through(inst, back) => (inst, back),
            Way::Exit(positions) => return positions.for_each(|position| self.instruction(position, false)),
        };
        match inst.op {
            Opcode::StoreMasked => self.store_masked(&inst),
            Opcode::Gather => self.gather(&inst),
            Opcode::OpenWindow => self.redirect_window(&inst),
            Opcode::CloseWindow => self.windows.call(&mut self.a, self.code.windows[inst.imm as usize].pattern),
            _ => self.edge_copies(inst.imm as usize),
        }
        self.a.jump(None, back);
    }
}
