//! Expands each machine operation into x86 instructions, now that its operands have locations.

use super::{SlowPath, VZEROUPPER, X86Encoder, register};
use crate::abi::Header;
use crate::backend::emit::Encoder;
use crate::backend::operands::Location;
use crate::backend::x86::assembler::{Evex, FRAME, Rm, SCRATCH, VECTOR_SCRATCH};
use crate::backend::x86::ops::{Address, Alu, Cc, Condition, Shift, X86Op};
use crate::backend::x86::vex;
use crate::target::RegClass;
use std::mem::offset_of;

fn memory(Address { base, index, displacement }: Address<Location>) -> Rm {
    Rm::Memory { base: register(base), index: index.map(register), displacement }
}

impl X86Encoder<'_> {
    /// Encodes what an operation has in line, and returns its slow path if it has one.
    pub(super) fn fast_path(&mut self, op: X86Op<Location>) -> Option<SlowPath> {
        match op {
            X86Op::Unary { vex, imm, dst, src } => self.compute(vex, register(dst), 0, src, imm, Evex::default()),
            X86Op::Binary { vex, imm, dst, left, right } => {
                self.compute(vex, register(dst), register(left), right, imm, Evex::default())
            }
            X86Op::Extract { vex, imm, dst, src } => self.a.vex(vex, register(src), 0, self.rm(dst), imm),
            X86Op::VectorShift { vex, extension, count, dst, src } => {
                self.a.vex(vex, extension, register(dst), self.rm(src), count)
            }
            X86Op::Blend { wide, dst, no, yes, mask } => self.blend(wide, dst, no, yes, mask),
            X86Op::Masked { vex, imm, dst, mask, kept, left, right } => {
                self.masked(vex, imm, dst, mask, kept, (left, right))
            }
            X86Op::Ternary { vex, dst, first, second, third } => self.ternary(vex, 0, dst, [first, second, third]),
            X86Op::TernaryLogic { table, dst, first, second, third } => {
                self.ternary_logic(table, dst, [first, second, third])
            }
            X86Op::Fused { vex, dst, left, right, addend } => self.fused(vex, dst, left, right, addend),
            X86Op::Broadcast { dst, src } => self.broadcast(dst, src),
            X86Op::Load { vex, imm, dst, address, merged } => {
                self.a.vex(vex, register(dst), merged.map_or(0, register), memory(address), imm)
            }
            X86Op::Store { vex, imm, address, value, mask } => {
                let evex = Evex { mask: mask.map_or(0, register), ..Evex::default() };
                self.a.evex(vex, register(value), 0, memory(address), imm, evex)
            }
            X86Op::StoreMasked { address, value, lane_bits, .. } => {
                return Some(self.slow_path_if(self.is_partial(lane_bits), op, |e, _| {
                    e.a.vex(vex::VMOVUPS_STORE, register(value), 0, memory(address), 0)
                }));
            }
            X86Op::GatherInstruction { dst, pending, address } => {
                self.gather_instruction(dst, pending, memory(address))
            }
            X86Op::Gather { displacement, dst, base, offsets, steps: None } => {
                self.gather(dst, base, offsets, displacement)
            }
            X86Op::Gather { displacement, dst, base, offsets, steps: Some(steps) } => {
                let differ = self.test_consecutive(offsets, steps);
                return Some(self.slow_path_if(differ, op, |e, _| {
                    e.a.vex(vex::VMOVD_OUT, register(offsets), 0, Rm::Register(SCRATCH), 0);
                    e.a.vex(vex::VMOVUPS, register(dst), 0, Rm::indexed(register(base), SCRATCH, displacement), 0);
                }));
            }

            X86Op::Alu { op, wide, dst, left, right } => self.alu(op, wide, dst, left, right),
            X86Op::Multiply { dst, left, right: Location::Immediate(by) } => {
                self.a.multiply_immediate(register(dst), self.rm(left), by)
            }
            X86Op::Multiply { dst, left, right } => {
                let (first, second) = if dst == right { (right, left) } else { (left, right) };
                self.copy(RegClass::Scalar, dst, first);
                self.a.scalar(false, &[0x0f, 0xaf], register(dst), self.rm(second));
            }
            X86Op::MultiplyHigh { signed, dst, left, right } => {
                let widen = if signed { 0x63 } else { 0x8b };
                self.a.scalar(signed, &[widen], SCRATCH, self.rm(left));
                self.a.scalar(signed, &[widen], register(dst), self.rm(right));
                self.a.scalar(true, &[0x0f, 0xaf], register(dst), Rm::Register(SCRATCH));
                self.shift_immediate(Shift::Right, true, register(dst), 32);
            }
            X86Op::Divide { dst, left, right } => {
                // `div` works on `edx:eax`, so `rdx` is saved, and the divisor, which may be there, goes to memory.
                const RDX: u8 = 2;
                const DIV: (u8, u8) = (0xf7, 6);
                let divisor = Location::Slot(self.frame.spare_slot);
                self.copy(RegClass::Scalar, divisor, right);
                self.copy(RegClass::Scalar, Location::Register(SCRATCH), left);
                self.a.push(RDX);
                self.a.load_immediate(RDX, 0);
                self.a.scalar(false, &[DIV.0], DIV.1, self.rm(divisor));
                self.a.pop(RDX);
                self.copy(RegClass::Scalar, dst, Location::Register(SCRATCH));
            }
            X86Op::ShiftImmediate { kind, wide, count, dst, src } => {
                self.copy(RegClass::Scalar, dst, src);
                self.shift_immediate(kind, wide, register(dst), count);
            }
            X86Op::Shift { kind, wide, dst, src, count } => {
                let vex = [vex::SHLX, vex::SHRX, vex::SARX][kind as usize].wide_if(wide);
                self.a.vex(vex, register(dst), register(count), self.rm(src), 0);
            }
            X86Op::CountBits { count, dst, src } => self.a.count_bits(count, register(dst), self.rm(src)),
            X86Op::Truncate { dst, src } => self.a.load(4, register(dst), self.rm(src)),
            X86Op::Test { .. } => unreachable!("a test is encoded with its branch"),
            X86Op::Set { dst, condition } => {
                self.test(condition)(&mut self.a);
                self.a.scalar(false, &[0x0f, 0x90 | condition.cc.0], 0, Rm::Register(SCRATCH));
                self.a.load(1, register(dst), Rm::Register(SCRATCH));
            }
            X86Op::Cmov { dst, condition, yes, no } => {
                self.test(condition)(&mut self.a);
                let (cc, moved, kept) =
                    if dst == yes { (condition.cc.inverted(), no, yes) } else { (condition.cc, yes, no) };
                self.copy(RegClass::Scalar, dst, kept);
                self.a.scalar(true, &[0x0f, 0x40 | cc.0], register(dst), self.rm(moved));
            }
            X86Op::Lea { dst, address } => self.a.lea(true, register(dst), memory(address)),
            X86Op::DataAddress { dst } => self.a.lea(true, register(dst), Rm::Relative(self.data_start, 0)),
            X86Op::LoadScalar { bytes, dst, address } => self.a.load(bytes, register(dst), memory(address)),
            X86Op::Prefetch { address } => self.a.scalar(false, &[0x0f, 0x18], 1, memory(address)),
            X86Op::StoreScalar { bytes, address, value } => self.a.store(bytes, memory(address), register(value)),
            X86Op::Atomic { wide, dst, address, value, expected } => {
                const LOCK: u8 = 0xf0;
                let (first, opcode, reg) = match expected {
                    None => (value, 0xc1, SCRATCH),
                    Some(expected) => (expected, 0xb1, register(value)),
                };
                self.copy(RegClass::Scalar, Location::Register(SCRATCH), first);
                self.a.legacy(Some(LOCK), wide, &[0x0f, opcode], reg, memory(address), &[]);
                self.copy(RegClass::Scalar, dst, Location::Register(SCRATCH));
            }
            X86Op::StoreLoadFence {} => {
                const MFENCE: [u8; 3] = [0x0f, 0xae, 0xf0];
                self.a.raw(&MFENCE);
            }

            X86Op::BeginAccess { check, end, size, offset, lane_bits, .. } => {
                let check = self.bounds_checks[check as usize];
                self.end_offset(check, end, offset);
                return Some(self.slow_path_if(Condition::compare(true, end, Cc::ABOVE, size), op, |e, path| {
                    if check.needs_all_lanes {
                        e.jump_if(e.is_partial(lane_bits), path.entry);
                    }
                }));
            }
            X86Op::EndAccess { end, size, .. } => {
                return Some(self.slow_path_if(Condition::compare(true, end, Cc::ABOVE, size), op, |_, _| {}));
            }

            X86Op::Poll {} => {
                self.a.load(8, SCRATCH, Rm::at(FRAME, offset_of!(Header, cancel) as i32));
                self.a.jump_aligned(Some(Cc::NOT_EQUAL), self.exit, |a| {
                    a.alu_immediate(Alu::Cmp, false, Rm::at(SCRATCH, 0), 0)
                });
            }
            X86Op::CallHost {} => {
                const CALL_INDIRECT: (u8, u8) = (0xff, 2);
                self.a.raw(&VZEROUPPER);
                self.a.load(8, self.wave.target.convention.argument, Rm::Register(FRAME));
                // With the return address and the saved registers, one more word aligns the stack.
                self.a.push(SCRATCH);
                let host = Rm::at(FRAME, offset_of!(Header, host) as i32);
                self.a.scalar(false, &[CALL_INDIRECT.0], CALL_INDIRECT.1, host);
                self.a.pop(SCRATCH);
            }
        }
        None
    }

    /// Encodes the slow path of an operation.
    pub(super) fn out_of_line(&mut self, op: X86Op<Location>) {
        match op {
            X86Op::StoreMasked { address, value, mask, .. } => {
                self.copy(RegClass::Vector, Location::Register(VECTOR_SCRATCH), mask);
                self.a.vex(vex::VMASKMOVPS_STORE, register(value), VECTOR_SCRATCH, memory(address), 0);
            }
            X86Op::Gather { displacement, dst, base, offsets, .. } => self.gather(dst, base, offsets, displacement),
            X86Op::BeginAccess { check, end, base, size, lane_bits, .. } => {
                self.redirect_to_bounce_buffer(self.bounds_checks[check as usize], end, base, size, lane_bits)
            }
            X86Op::EndAccess { check, .. } => {
                self.bounce_buffer.call(&mut self.a, self.bounds_checks[check as usize].pattern)
            }
            _ => unreachable!("{op:?} has no slow path"),
        }
    }

    fn alu(&mut self, op: Alu, wide: bool, dst: Location, left: Location, right: Location) {
        match right {
            Location::Immediate(bits) if op == Alu::Add && dst != left => {
                self.a.lea(wide, register(dst), Rm::at(register(left), bits as i32))
            }
            Location::Register(index) if op == Alu::Add && dst != left => {
                self.a.lea(wide, register(dst), Rm::indexed(register(left), index, 0))
            }
            _ if dst == right && op != Alu::Sub => self.alu_in_place(op, wide, dst, left),
            _ => {
                let result = if dst == right { Location::Register(SCRATCH) } else { dst };
                self.copy(RegClass::Scalar, result, left);
                self.alu_in_place(op, wide, result, right);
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
