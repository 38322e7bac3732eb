//! Expands each machine instruction into x86 instructions, now that its operands have locations.

use super::layout::falls_into;
use super::{Emitter, FIRST_ARGUMENT, NARROW, OutOfLine, OutOfLineKind, VZEROUPPER, WIDE, register};
use crate::abi::Header;
use crate::x86::assembler::{FRAME, Rm, SCRATCH, VECTOR_SCRATCH};
use crate::x86::machine::{Alu, Cc, FlagTest, Location, MachineInst, Opcode, Reg, RegClass, Shift, all_lanes};
use crate::x86::vex::{self, Vex};
use std::mem::offset_of;

fn address(inst: &MachineInst<Location>) -> Rm {
    let index = (inst.src[1] != Location::None).then(|| register(inst.src[1]));
    Rm::Memory { base: register(inst.src[0]), index, displacement: inst.imm }
}

impl Emitter<'_> {
    /// `next` is the position of the instruction that this one falls through to; `None` in out-of-line code.
    pub(super) fn operation(&mut self, inst: &MachineInst<Location>, next: Option<usize>) {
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
            Opcode::Broadcast if let Location::Register(_) = a => {
                self.a.vex(vex::VMOVD, to(), 0, self.rm(a), 0);
                self.a.vex(vex::VBROADCASTSS, to(), 0, self.rm(dst), 0);
            }
            Opcode::Broadcast => self.a.vex(vex::VBROADCASTSS, to(), 0, self.rm(a), 0),
            Opcode::Load(vex, imm) => self.a.vex(vex, to(), register(c), address(inst), imm),
            Opcode::Store(vex, imm) => self.a.vex(vex, register(c), 0, address(inst), imm),
            Opcode::StoreMasked => {
                let back =
                    self.slow_path_if(NARROW, e, Location::Immediate(all_lanes(self.lanes)), Cc::NOT_EQUAL, inst);
                self.a.vex(vex::VMOVUPS_STORE, register(c), 0, address(inst), 0);
                self.a.bind(back);
            }
            Opcode::Gather if c == Location::None => self.gather(inst),
            Opcode::Gather => self.gather_unless_contiguous(inst),

            Opcode::Alu { op, wide } => self.alu(op, wide, inst),
            Opcode::Multiply if let Location::Immediate(by) = b => self.a.multiply_immediate(to(), self.rm(a), by),
            Opcode::Multiply => {
                let (first, second) = if dst == b { (b, a) } else { (a, b) };
                self.copy(RegClass::Scalar, dst, first);
                self.a.scalar(false, &[0x0f, 0xaf], to(), self.rm(second));
            }
            Opcode::MultiplyHigh { signed } => {
                let widen = if signed { 0x63 } else { 0x8b };
                self.a.scalar(signed, &[widen], SCRATCH, self.rm(a));
                self.a.scalar(signed, &[widen], to(), self.rm(b));
                self.a.scalar(true, &[0x0f, 0xaf], to(), Rm::Register(SCRATCH));
                self.shift_immediate(Shift::Right, true, to(), 32);
            }
            Opcode::Shift { kind, wide } if b == Location::None => {
                self.copy(RegClass::Scalar, dst, a);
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
            Opcode::Cmov(test, cc) => {
                self.test(test, a, b)(&mut self.a);
                let (cc, moved, kept) = if dst == c { (cc.inverted(), d, c) } else { (cc, c, d) };
                self.copy(RegClass::Scalar, dst, kept);
                self.a.scalar(true, &[0x0f, 0x40 | cc.0], to(), self.rm(moved));
            }
            Opcode::Address => self.a.lea(true, to(), address(inst)),
            Opcode::DataAddress => self.a.lea(true, to(), Rm::Relative(self.data, 0)),
            Opcode::LoadScalar { bytes } => self.a.load(bytes, to(), address(inst)),
            Opcode::Prefetch => self.a.scalar(false, &[0x0f, 0x18], 1, address(inst)),
            Opcode::StoreScalar { bytes } => self.a.store(bytes, address(inst), register(c)),
            Opcode::Atomic { wide } => {
                const LOCK: u8 = 0xf0;
                let (first, opcode, reg) =
                    if d == Location::None { (c, 0xc1, SCRATCH) } else { (d, 0xb1, register(c)) };
                self.copy(RegClass::Scalar, Location::Register(SCRATCH), first);
                self.a.legacy(Some(LOCK), wide, &[0x0f, opcode], reg, address(inst), &[]);
                self.copy(RegClass::Scalar, dst, Location::Register(SCRATCH));
            }
            Opcode::StoreLoadFence => {
                const MFENCE: [u8; 3] = [0x0f, 0xae, 0xf0];
                self.a.raw(&MFENCE);
            }

            Opcode::BeginAccess => self.begin_access(inst),
            Opcode::EndAccess => {
                let back = self.slow_path_if(WIDE, a, b, Cc::ABOVE, inst);
                self.a.bind(back);
            }

            Opcode::Poll => {
                self.a.load(8, SCRATCH, Rm::at(FRAME, offset_of!(Header, cancel) as i32));
                self.a.jump_aligned(Some(Cc::NOT_EQUAL), self.exit, |a| {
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
                    self.a.jump_aligned(None, self.labels[label], |_| {});
                }
            }
            Opcode::Branch(test, cc) => {
                let mut target = self.labels[self.code.edges[inst.imm as usize].label];
                if !self.allocation.copies[inst.imm as usize].is_empty() {
                    let kind = OutOfLineKind::SlowPath(*inst, target);
                    target = self.a.new_asm_label();
                    self.out_of_line.push(OutOfLine { entry: target, kind });
                }
                self.branch(test, a, b, cc, target);
            }
            Opcode::Return if next != Some(self.allocation.insts.len()) => self.a.jump(None, self.exit),
            Opcode::Return | Opcode::DefineParam => {}
            Opcode::Move(class) => self.copy(class, dst, a),
        }
    }

    pub(super) fn store_masked(&mut self, inst: &MachineInst<Location>) {
        self.copy(RegClass::Vector, Location::Register(VECTOR_SCRATCH), inst.src[3]);
        self.a.vex(vex::VMASKMOVPS_STORE, register(inst.src[2]), VECTOR_SCRATCH, address(inst), 0);
    }

    /// Gathers with a load and a blend for each lane. That beats `vpgatherdd` on AMD's processors, and several times
    /// over on Intel's with the microcode mitigation for Gather Data Sampling.
    pub(super) fn gather(&mut self, inst: &MachineInst<Location>) {
        let (to, base) = (register(inst.dst), register(inst.src[0]));
        let offsets = self.slot_offset(Reg::NONE);
        self.copy(RegClass::Vector, Location::Slot(Reg::NONE), inst.src[1]);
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

    /// A plain load if the offsets turn out to be those of consecutive words, with the gather as the slow path.
    fn gather_unless_contiguous(&mut self, inst: &MachineInst<Location>) {
        let [base, offsets, steps, ..] = inst.src;
        self.a.vex(vex::VBROADCASTSS, VECTOR_SCRATCH, 0, self.rm(offsets), 0);
        self.a.vex(vex::VPADDD, VECTOR_SCRATCH, VECTOR_SCRATCH, self.rm(steps), 0);
        self.a.vex(vex::VPXOR, VECTOR_SCRATCH, VECTOR_SCRATCH, self.rm(offsets), 0);
        let scratch = Location::Register(VECTOR_SCRATCH);
        let back = self.slow_path_if(FlagTest::Bits, scratch, scratch, Cc::NOT_EQUAL, inst);
        self.a.vex(vex::VMOVD_OUT, register(offsets), 0, Rm::Register(SCRATCH), 0);
        self.a.vex(vex::VMOVUPS, register(inst.dst), 0, Rm::indexed(register(base), SCRATCH, inst.imm), 0);
        self.a.bind(back);
    }

    /// Picks the 132, 213 or 231 form, by which source the result overwrites. Each keeps the order in which NaNs win.
    fn fused(&mut self, form_132: Vex, inst: &MachineInst<Location>) {
        let (dst, [a, b, c, ..]) = (inst.dst, inst.src);
        let form = |step: u8| {
            let mut vex = form_132;
            vex.opcode += step;
            vex
        };
        if dst == a && dst != c {
            let addend = if let Location::Register(_) = c { c } else { Location::Register(VECTOR_SCRATCH) };
            self.copy(RegClass::Vector, addend, c);
            self.a.vex(form_132, register(dst), register(addend), self.rm(b), 0);
        } else if dst == b && dst != c {
            self.a.vex(form(0x10), register(dst), register(a), self.rm(c), 0);
        } else {
            self.copy(RegClass::Vector, dst, c);
            self.a.vex(form(0x20), register(dst), register(a), self.rm(b), 0);
        }
    }

    fn alu(&mut self, op: Alu, wide: bool, inst: &MachineInst<Location>) {
        let (dst, [a, b, ..]) = (inst.dst, inst.src);
        match b {
            Location::Immediate(bits) if op == Alu::Add && dst != a => {
                self.a.lea(wide, register(dst), Rm::at(register(a), bits as i32))
            }
            Location::Register(index) if op == Alu::Add && dst != a => {
                self.a.lea(wide, register(dst), Rm::indexed(register(a), index, 0))
            }
            _ if dst == b && op != Alu::Sub => self.alu_in_place(op, wide, dst, a),
            _ => {
                let result = if dst == b { Location::Register(SCRATCH) } else { dst };
                self.copy(RegClass::Scalar, result, a);
                self.alu_in_place(op, wide, result, b);
                self.copy(RegClass::Scalar, dst, result);
            }
        }
    }

    fn alu_in_place(&mut self, op: Alu, wide: bool, to: Location, operand: Location) {
        match operand {
            Location::Immediate(bits) => self.a.alu_immediate(op, wide, self.rm(to), bits as i32),
            _ => self.a.alu(op, wide, register(to), self.rm(operand)),
        }
    }

    fn shift_immediate(&mut self, kind: Shift, wide: bool, register: u8, count: u8) {
        self.a.legacy(None, wide, &[0xc1], [4, 5, 7][kind as usize], Rm::Register(register), &[count]);
    }
}
