//! Emits allocated code: the prologue, body and epilogue, then the out-of-line code, then the constant pool and the
//! shader's constant data.

mod bounds_checks;
mod layout;
mod operations;
mod parallel_copy;

use super::allocate::{AllocatedInst, RegAllocation};
use super::assembler::{AsmLabel, Assembler, CALLEE_SAVED, FRAME, Rm, SCRATCH, VECTOR_SCRATCH};
use super::machine::{Alu, Cc, FlagTest, Location, MachineFunction, MachineInst, Opcode, Reg, RegClass};
use super::vex;
use crate::abi::{BUFFER_PADDING, FRAME_ALIGN};
use crate::wave::Wave;
use bounds_checks::BounceBuffer;
use layout::{skipped_back_edge, skipped_exit};
use rustc_hash::FxHashMap;
use std::ops::Range;

const NARROW: FlagTest = FlagTest::Compare { wide: false };
const WIDE: FlagTest = FlagTest::Compare { wide: true };
const SLOT_BYTES: u64 = 32;
const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
/// `rdi`.
const FIRST_ARGUMENT: u8 = 7;

/// Rarely run code that is emitted after the body.
struct OutOfLine {
    entry: AsmLabel,
    kind: OutOfLineKind,
}

enum OutOfLineKind {
    /// The slow path of an instruction, or the edge copies of a branch, and the label at which it continues.
    SlowPath(MachineInst<Location>, AsmLabel),
    /// Instructions that end by leaving a loop.
    LoopExit(Range<usize>),
}

struct Emitter<'a> {
    a: Assembler,
    code: &'a MachineFunction,
    allocation: &'a RegAllocation,
    lanes: u32,
    bounce_buffer: BounceBuffer,
    slots_start: u64,
    labels: Vec<AsmLabel>,
    out_of_line: Vec<OutOfLine>,
    exit: AsmLabel,
    pool: AsmLabel,
    data: AsmLabel,
}

pub(super) fn emit(wave: &Wave, code: &MachineFunction, allocation: &RegAllocation) -> super::Code {
    let mut a = Assembler::default();
    a.bytes.reserve(8 * allocation.insts.len());
    let slots_start =
        (wave.frame_bytes + BounceBuffer::frame_bytes(&code.bounds_checks)).next_multiple_of(FRAME_ALIGN as u64);
    let mut emitter = Emitter {
        code,
        allocation,
        lanes: wave.lanes,
        bounce_buffer: BounceBuffer::new(wave.frame_bytes as i32),
        slots_start,
        labels: code.labels.iter().map(|_| a.new_asm_label()).collect(),
        out_of_line: Vec::new(),
        exit: a.new_asm_label(),
        pool: a.new_asm_label(),
        data: a.new_asm_label(),
        a,
    };
    emitter.body();
    let instructions = emitter.a.instructions;
    while let Some(block) = emitter.out_of_line.pop() {
        emitter.emit_out_of_line(block);
    }
    let Emitter { mut a, bounce_buffer, pool, data, .. } = emitter;
    bounce_buffer.emit_routines(&mut a);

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

fn register(location: Location) -> u8 {
    match location {
        Location::Register(register) => register,
        Location::None => 0,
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
        while let Some(AllocatedInst { inst, .. }) = allocation.insts.get(position) {
            if let (Opcode::Branch(test, cc), Some(&innermost)) = (inst.op, loops.last())
                && let Some(after) = skipped_exit(code, allocation, position, innermost)
            {
                let entry = self.a.new_asm_label();
                self.branch(test, inst.src[0], inst.src[1], cc.inverted(), entry);
                self.out_of_line.push(OutOfLine { entry, kind: OutOfLineKind::LoopExit(position + 1..after) });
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

    /// The frame offset of a value's spill slot. `Reg::NONE` gets a spare slot, for temporary use.
    fn slot_offset(&self, reg: Reg) -> i32 {
        let slot = self.allocation.slots[reg.index()].unwrap_or(self.allocation.slot_count);
        (self.slots_start + SLOT_BYTES * u64::from(slot)) as i32
    }

    fn rm(&self, location: Location) -> Rm {
        match location {
            Location::Slot(reg) => Rm::at(FRAME, self.slot_offset(reg)),
            Location::Pool(entry) => Rm::Relative(self.pool, 32 * entry as i32),
            _ => Rm::Register(register(location)),
        }
    }

    /// A move between any two locations. It leaves the flags alone.
    fn copy(&mut self, class: RegClass, to: Location, from: Location) {
        match (to, from) {
            _ if to == from => {}
            (Location::Register(to), Location::Immediate(bits)) => self.a.load_immediate(to, bits),
            (Location::Register(to), _) if class == RegClass::Scalar => self.a.load(8, to, self.rm(from)),
            (Location::Register(to), Location::Pool(entry)) if self.code.pool[entry as usize] == [0; 8] => {
                self.zero(to)
            }
            (Location::Register(to), _) => self.a.vex(vex::VMOVUPS, to, 0, self.rm(from), 0),
            (_, Location::Register(from)) if class == RegClass::Scalar => self.a.store(8, self.rm(to), from),
            (_, Location::Register(from)) => self.a.vex(vex::VMOVUPS_STORE, from, 0, self.rm(to), 0),
            _ => {
                let scratch = Location::Register(if class == RegClass::Scalar { SCRATCH } else { VECTOR_SCRATCH });
                self.copy(class, scratch, from);
                self.copy(class, to, scratch);
            }
        }
    }

    fn zero(&mut self, register: u8) {
        self.a.vex(vex::VPXOR, register, register, Rm::Register(register), 0);
    }

    fn edge_copies(&mut self, edge: usize) {
        for class in [RegClass::Scalar, RegClass::Vector] {
            let copies = self.allocation.copies[edge].iter().filter(|copy| copy.class == class);
            // Values may share a slot. The parallel copy must see that as one location, so pick one name for each slot.
            let mut names: FxHashMap<u32, Location> = FxHashMap::default();
            let mut name = |location: Location| match location {
                Location::Slot(reg) if let Some(slot) = self.allocation.slots[reg.index()] => {
                    *names.entry(slot).or_insert(location)
                }
                _ => location,
            };
            let copies = copies.map(|copy| (name(copy.to), name(copy.from))).collect();
            parallel_copy::sequentialize(copies, Location::Slot(Reg::NONE), |to, from| self.copy(class, to, from));
        }
    }

    /// Emits the instruction at `position`, and the spill of its result. Unless it is `in_line`, it cannot fall
    /// through.
    fn instruction(&mut self, position: usize, in_line: bool) {
        let AllocatedInst { inst, defines } = &self.allocation.insts[position];
        self.operation(inst, in_line.then_some(position + 1));
        if self.allocation.slots[defines.index()].is_some() {
            self.copy(self.code.regs[defines.index()].class, Location::Slot(*defines), inst.dst);
        }
    }

    /// A closure that emits the instruction which sets the flags. It may be called again after padding.
    fn test(&self, test: FlagTest, a: Location, b: Location) -> impl Fn(&mut Assembler) + use<> {
        let (first, second) = (self.rm(a), if let Location::Immediate(bits) = b { Err(bits) } else { Ok(self.rm(b)) });
        move |assembler| match (test, second) {
            (FlagTest::Compare { wide }, Ok(second)) => assembler.alu(Alu::Cmp, wide, register(a), second),
            (FlagTest::Compare { wide }, Err(bits)) => assembler.alu_immediate(Alu::Cmp, wide, first, bits as i32),
            (FlagTest::Bits, _) => assembler.vex(vex::VPTEST, register(a), 0, second.unwrap_or(first), 0),
            (FlagTest::Lanes, _) => assembler.vex(vex::VTESTPS, register(a), 0, second.unwrap_or(first), 0),
        }
    }

    fn branch(&mut self, test: FlagTest, a: Location, b: Location, cc: Cc, target: AsmLabel) {
        let test = self.test(test, a, b);
        self.a.jump_aligned(Some(cc), target, test);
    }

    /// Emits a conditional branch to the slow path of `inst`. The caller must bind the returned label, where that
    /// rejoins.
    fn slow_path_if(
        &mut self,
        test: FlagTest,
        a: Location,
        b: Location,
        cc: Cc,
        inst: &MachineInst<Location>,
    ) -> AsmLabel {
        let (entry, back) = (self.a.new_asm_label(), self.a.new_asm_label());
        self.branch(test, a, b, cc, entry);
        self.out_of_line.push(OutOfLine { entry, kind: OutOfLineKind::SlowPath(*inst, back) });
        back
    }

    fn emit_out_of_line(&mut self, OutOfLine { entry, kind }: OutOfLine) {
        self.a.bind(entry);
        let (inst, back) = match kind {
            OutOfLineKind::SlowPath(inst, back) => (inst, back),
            OutOfLineKind::LoopExit(positions) => {
                return positions.for_each(|position| self.instruction(position, false));
            }
        };
        match inst.op {
            Opcode::StoreMasked => self.store_masked(&inst),
            Opcode::Gather => self.gather(&inst),
            Opcode::BeginAccess => self.redirect_to_bounce_buffer(&inst),
            Opcode::EndAccess => {
                self.bounce_buffer.call(&mut self.a, self.code.bounds_checks[inst.imm as usize].pattern)
            }
            _ => self.edge_copies(inst.imm as usize),
        }
        self.a.jump(None, back);
    }
}
