//! Lays out allocated code: the body, then its rarely run parts, then the constants.

use super::allocate::{Allocation, Placed};
use super::assembler::{Assembler, CALLEE_SAVED, FRAME, Mark, Rm, SCRATCH, VECTOR_SCRATCH};
use super::layout::{falls_into, skipped_back_edge, skipped_exit};
use super::machine::{Alu, Cc, Class, Code, Inst, Opcode, Place, Reg, Shift, Test, all_lanes};
use super::vex::{self, Vex};
use super::windows::{Field, Windows};
use crate::abi::{BUFFER_PADDING, FRAME_ALIGN, Header};
use crate::wave::Wave;
use std::mem::offset_of;
use std::ops::Range;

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
    super::Code { bytes: a.finish(), text_len, frame_bytes, spills, instructions }
}

fn register(place: Place) -> u8 {
    match place {
        Place::Register(register) => register,
        Place::None => 0,
        _ => unreachable!("the allocator keeps this operand in a register"),
    }
}

fn address(inst: &Inst<Place>) -> Rm {
    let index = (inst.src[1] != Place::None).then(|| register(inst.src[1]));
    Rm::Memory { base: register(inst.src[0]), index, displacement: inst.imm }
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
            let mut names: Vec<(u32, Place)> = Vec::new();
            let mut name = |place: Place| match place {
                Place::Slot(reg) if let Some(slot) = self.allocation.slots[reg.index()] => {
                    let at = names.partition_point(|&(known, _)| known < slot);
                    if names.get(at).is_none_or(|&(known, _)| known != slot) {
                        names.insert(at, (slot, place));
                    }
                    names[at].1
                }
                _ => place,
            };
            let copies = copies.map(|copy| (name(copy.to), name(copy.from))).collect();
            super::copies::in_order(copies, Place::Slot(Reg::NONE), |to, from| self.copy(class, to, from));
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

    fn operation(&mut self, inst: &Inst<Place>, next: Option<usize>) {
        let (dst, [a, b, c, d, e]) = (inst.dst, inst.src);
        let to = || register(dst);
        match inst.op {
            Opcode::Vector(vex) => self.a.vex(vex, to(), register(a), self.rm(b), inst.imm as u8),
            Opcode::Extract(vex) => self.a.vex(vex, register(a), 0, self.rm(dst), inst.imm as u8),
            Opcode::VectorShift(kind) => {
                self.a.vex(vex::VPSLLD_GROUP, [6, 2, 4][kind as usize], to(), self.rm(a), inst.imm as u8)
            }
            Opcode::Blend => self.a.vex(vex::VBLENDVPS, to(), register(a), self.rm(b), register(c) << 4),
            Opcode::Fused(vex) => self.fused(vex, inst),
            Opcode::Broadcast if let Place::Register(_) = a => {
                self.a.vex(vex::VMOVD, to(), 0, self.rm(a), 0);
                self.a.vex(vex::VBROADCASTSS, to(), 0, self.rm(dst), 0);
            }
            Opcode::Broadcast => self.a.vex(vex::VBROADCASTSS, to(), 0, self.rm(a), 0),
            Opcode::Load(vex, imm) => self.a.vex(vex, to(), register(c), address(inst), imm),
            Opcode::Store(vex, imm) => self.a.vex(vex, register(c), 0, address(inst), imm),
            Opcode::StoreMasked => {
                let back = self.detour_if(NARROW, e, Place::Immediate(all_lanes(self.lanes)), Cc::NOT_EQUAL, inst);
                self.a.vex(vex::VMOVUPS_STORE, register(c), 0, address(inst), 0);
                self.a.bind(back);
            }
            Opcode::Gather if c == Place::None => self.gather(inst),
            Opcode::Gather => self.gather_unless_dense(inst),

            Opcode::Alu { op, wide } => self.alu(op, wide, inst),
            Opcode::Multiply if let Place::Immediate(by) = b => self.a.multiply_immediate(to(), self.rm(a), by),
            Opcode::Multiply => {
                let (first, second) = if dst == b { (b, a) } else { (a, b) };
                self.copy(Class::Scalar, dst, first);
                self.a.scalar(false, &[0x0f, 0xaf], to(), self.rm(second));
            }
            Opcode::MultiplyHigh { signed } => {
                let widen = if signed { 0x63 } else { 0x8b };
                self.a.scalar(signed, &[widen], SCRATCH, self.rm(a));
                self.a.scalar(signed, &[widen], to(), self.rm(b));
                self.a.scalar(true, &[0x0f, 0xaf], to(), Rm::Register(SCRATCH));
                self.shift_immediate(Shift::Right, true, to(), 32);
            }
            Opcode::Shift { kind, wide } if b == Place::None => {
                self.copy(Class::Scalar, dst, a);
                self.shift_immediate(kind, wide, to(), inst.imm as u8);
            }
            Opcode::Shift { kind, wide } => {
                self.a.vex(
                    [vex::SHLX, vex::SHRX, vex::SARX][kind as usize].wide_if(wide),
                    to(),
                    register(b),
                    self.rm(a),
                    0,
                );
            }
            Opcode::LeadingZeros => self.a.leading_zeros(to(), self.rm(a)),
            Opcode::TrailingZeros => self.a.trailing_zeros(to(), self.rm(a)),
            Opcode::Truncate => self.a.load(4, to(), self.rm(a)),
            Opcode::Set(test, cc) => {
                self.test(test, a, b)(&mut self.a);
                self.a.scalar(false, &[0x0f, 0x90 | cc.0], 0, Rm::Register(SCRATCH));
                self.a.load(1, to(), Rm::Register(SCRATCH));
            }
            Opcode::Choose(test, cc) => {
                self.test(test, a, b)(&mut self.a);
                let (cc, moved, kept) = if dst == c { (cc.inverted(), d, c) } else { (cc, c, d) };
                self.copy(Class::Scalar, dst, kept);
                self.a.scalar(true, &[0x0f, 0x40 | cc.0], to(), self.rm(moved));
            }
            Opcode::Address => self.a.lea(true, to(), address(inst)),
            Opcode::DataAddress => self.a.lea(true, to(), Rm::Relative(self.data, 0)),
            Opcode::LoadScalar { bytes } => self.a.load(bytes, to(), address(inst)),
            Opcode::Prefetch => self.a.scalar(false, &[0x0f, 0x18], 1, address(inst)),
            Opcode::StoreScalar { bytes } => self.a.store(bytes, address(inst), register(c)),
            Opcode::Locked { wide } => {
                const LOCK: u8 = 0xf0;
                let (first, opcode, reg) = if d == Place::None { (c, 0xc1, SCRATCH) } else { (d, 0xb1, register(c)) };
                self.copy(Class::Scalar, Place::Register(SCRATCH), first);
                self.a.legacy(Some(LOCK), wide, &[0x0f, opcode], reg, address(inst), &[]);
                self.copy(Class::Scalar, dst, Place::Register(SCRATCH));
            }

            Opcode::OpenWindow => self.open_window(inst),
            Opcode::CloseWindow => {
                let back = self.detour_if(WIDE, a, b, Cc::ABOVE, inst);
                self.a.bind(back);
            }

            Opcode::Poll => {
                self.a.load(8, SCRATCH, Rm::at(FRAME, offset_of!(Header, cancel) as i32));
                self.a.jump_within_line(Some(Cc::NOT_EQUAL), self.exit, |a| {
                    a.alu_immediate(Alu::Cmp, false, Rm::at(SCRATCH, 0), 0)
                });
            }
            Opcode::CallHost => {
                const CALL_INDIRECT: (u8, u8) = (0xff, 2);
                self.a.raw(&VZEROUPPER);
                self.a.load(8, FIRST_ARGUMENT, Rm::Register(FRAME));
                // With the return address and the saved registers, one more word aligns the stack.
                self.a.push(SCRATCH);
                self.a.scalar(
                    false,
                    &[CALL_INDIRECT.0],
                    CALL_INDIRECT.1,
                    Rm::at(FRAME, offset_of!(Header, host) as i32),
                );
                self.a.pop(SCRATCH);
            }
            Opcode::Label => {
                if self.code.labels[inst.imm as usize].is_loop {
                    self.a.align(16);
                }
                self.a.bind(self.labels[inst.imm as usize]);
            }
            Opcode::Jump => {
                self.edge_copies(inst.imm as usize);
                let label = self.code.edges[inst.imm as usize].label;
                if !next.is_some_and(|next| falls_into(self.code, self.allocation, next, label)) {
                    self.a.jump_within_line(None, self.labels[label], |_| {});
                }
            }
            Opcode::Branch(test, cc) => {
                let mut target = self.labels[self.code.edges[inst.imm as usize].label];
                if !self.allocation.copies[inst.imm as usize].is_empty() {
                    let way = Way::Through(*inst, target);
                    target = self.a.new_mark();
                    self.detours.push(Detour { entry: target, way });
                }
                self.branch(test, a, b, cc, target);
            }
            Opcode::Return if next != Some(self.allocation.insts.len()) => self.a.jump(None, self.exit),
            Opcode::Return | Opcode::Arrive => {}
            Opcode::Move(class) => self.copy(class, dst, a),
        }
    }

    /// Loads one lane at a time. That beats `vpgatherdd` on AMD's processors, and several times over on those of Intel's
    /// whose microcode guards against Gather Data Sampling.
    fn gather(&mut self, inst: &Inst<Place>) {
        let (to, base) = (register(inst.dst), register(inst.src[0]));
        let offsets = self.slot_offset(Reg::NONE);
        self.copy(Class::Vector, Place::Slot(Reg::NONE), inst.src[1]);
        for lane in 0..8 {
            self.a.load(4, SCRATCH, Rm::at(FRAME, offsets + 4 * lane));
            self.a.vex(
                vex::VBROADCASTSS,
                if lane == 0 { to } else { VECTOR_SCRATCH },
                0,
                Rm::indexed(base, SCRATCH, inst.imm),
                0,
            );
            if lane > 0 {
                self.a.vex(vex::VPBLENDD, to, to, Rm::Register(VECTOR_SCRATCH), 1 << lane);
            }
        }
    }

    fn gather_unless_dense(&mut self, inst: &Inst<Place>) {
        let [base, offsets, steps, ..] = inst.src;
        self.a.vex(vex::VBROADCASTSS, VECTOR_SCRATCH, 0, self.rm(offsets), 0);
        self.a.vex(vex::VPADDD, VECTOR_SCRATCH, VECTOR_SCRATCH, self.rm(steps), 0);
        self.a.vex(vex::VPXOR, VECTOR_SCRATCH, VECTOR_SCRATCH, self.rm(offsets), 0);
        let scratch = Place::Register(VECTOR_SCRATCH);
        let back = self.detour_if(Test::Bits, scratch, scratch, Cc::NOT_EQUAL, inst);
        self.a.vex(vex::VMOVD_OUT, register(offsets), 0, Rm::Register(SCRATCH), 0);
        self.a.vex(vex::VMOVUPS, register(inst.dst), 0, Rm::indexed(register(base), SCRATCH, inst.imm), 0);
        self.a.bind(back);
    }

    /// Picks the form that overwrites a factor or the addend. Every choice keeps the order in which NaNs win.
    fn fused(&mut self, form_132: Vex, inst: &Inst<Place>) {
        let (dst, [a, b, c, ..]) = (inst.dst, inst.src);
        let form = |step: u8| {
            let mut vex = form_132;
            vex.opcode += step;
            vex
        };
        if dst == a && dst != c {
            let addend = if let Place::Register(_) = c { c } else { Place::Register(VECTOR_SCRATCH) };
            self.copy(Class::Vector, addend, c);
            self.a.vex(form_132, register(dst), register(addend), self.rm(b), 0);
        } else if dst == b && dst != c {
            self.a.vex(form(0x10), register(dst), register(a), self.rm(c), 0);
        } else {
            self.copy(Class::Vector, dst, c);
            self.a.vex(form(0x20), register(dst), register(a), self.rm(b), 0);
        }
    }

    fn alu(&mut self, op: Alu, wide: bool, inst: &Inst<Place>) {
        let (dst, [a, b, ..]) = (inst.dst, inst.src);
        match b {
            Place::Immediate(bits) if op == Alu::Add && dst != a => {
                self.a.lea(wide, register(dst), Rm::at(register(a), bits as i32))
            }
            Place::Register(index) if op == Alu::Add && dst != a => {
                self.a.lea(wide, register(dst), Rm::indexed(register(a), index, 0))
            }
            _ if dst == b && op != Alu::Sub => self.alu_in_place(op, wide, dst, a),
            _ => {
                let result = if dst == b { Place::Register(SCRATCH) } else { dst };
                self.copy(Class::Scalar, result, a);
                self.alu_in_place(op, wide, result, b);
                self.copy(Class::Scalar, dst, result);
            }
        }
    }

    fn alu_in_place(&mut self, op: Alu, wide: bool, to: Place, operand: Place) {
        match operand {
            Place::Immediate(bits) => self.a.alu_immediate(op, wide, self.rm(to), bits as i32),
            _ => self.a.alu(op, wide, register(to), self.rm(operand)),
        }
    }

    fn shift_immediate(&mut self, kind: Shift, wide: bool, register: u8, count: u8) {
        self.a.legacy(None, wide, &[0xc1], [4, 5, 7][kind as usize], Rm::Register(register), &[count]);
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

    fn open_window(&mut self, inst: &Inst<Place>) {
        let window = self.code.windows[inst.imm as usize];
        let (end, [_, size, offset, lane_bits, _]) = (register(inst.dst), inst.src);
        let span = window.pattern.span();
        match offset {
            Place::Register(offset) if window.constant == 0 => self.a.lea(true, end, Rm::at(offset, span)),
            _ => {
                if let Place::Register(offset) = offset {
                    self.a.lea(false, end, Rm::at(offset, window.constant as i32));
                } else {
                    self.copy(Class::Scalar, inst.dst, offset);
                    self.a.alu_immediate(Alu::Add, false, Rm::Register(end), window.constant as i32);
                }
                self.a.alu_immediate(Alu::Add, true, Rm::Register(end), span);
            }
        }
        let back = self.detour_if(WIDE, inst.dst, size, Cc::ABOVE, inst);
        if window.needs_all_lanes {
            let entry = self.detours[self.detours.len() - 1].entry;
            self.branch(NARROW, lane_bits, Place::Immediate(all_lanes(self.lanes)), Cc::NOT_EQUAL, entry);
        }
        self.a.bind(back);
    }

    fn detour(&mut self, Detour { entry, way }: Detour) {
        self.a.bind(entry);
        let (inst, back) = match way {
            Way::Through(inst, back) => (inst, back),
            Way::Exit(positions) => return positions.for_each(|position| self.instruction(position, false)),
        };
        match inst.op {
            Opcode::StoreMasked => {
                self.copy(Class::Vector, Place::Register(VECTOR_SCRATCH), inst.src[3]);
                self.a.vex(vex::VMASKMOVPS_STORE, register(inst.src[2]), VECTOR_SCRATCH, address(&inst), 0);
            }
            Opcode::Gather => self.gather(&inst),
            Opcode::OpenWindow => self.redirect_window(&inst),
            Opcode::CloseWindow => self.windows.call(&mut self.a, self.code.windows[inst.imm as usize].pattern),
            _ => self.edge_copies(inst.imm as usize),
        }
        self.a.jump(None, back);
    }

    /// Makes a window end where the frame's buffer does. That is never within the memory's size, which is how closing
    /// the window tells.
    fn redirect_window(&mut self, inst: &Inst<Place>) {
        let window = self.code.windows[inst.imm as usize];
        let (end, [base, size, _, lane_bits, _]) = (register(inst.dst), inst.src);
        let span = window.pattern.span();
        for (field, place, addend) in [
            (Field::Base, base, window.displacement),
            (Field::Size, size, 0),
            (Field::Offset, inst.dst, -span),
            (Field::LaneBits, lane_bits, 0),
        ] {
            let from = match place {
                Place::Register(from) if addend == 0 => from,
                _ => {
                    self.copy(Class::Scalar, Place::Register(SCRATCH), place);
                    if addend != 0 {
                        self.a.alu_immediate(Alu::Add, true, Rm::Register(SCRATCH), addend);
                    }
                    SCRATCH
                }
            };
            self.a.store(8, self.windows.field(field), from);
        }
        if !window.pattern.is_store {
            self.windows.call(&mut self.a, window.pattern);
        }
        self.a.lea(true, end, Rm::at(FRAME, self.windows.buffer() + span));
        self.a.alu(Alu::Sub, true, end, self.windows.field(Field::Base));
    }
}
