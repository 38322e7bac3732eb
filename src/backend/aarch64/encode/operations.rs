//! Expands each machine operation into instructions, now that its operands have locations.

use super::{ArmEncoder, SlowPath, in_registers, register};
use crate::abi::Header;
use crate::backend::aarch64::assembler::{ADDRESS_SCRATCH, Address, Transfer, Width};
use crate::backend::aarch64::opcodes::{self, Cc};
use crate::backend::aarch64::ops::{ArmOp, BOUNCE_BUFFER, FRAME, POOL};
use crate::backend::emit::Encoder;
use crate::backend::operands::Location;
use crate::target::RegClass;
use std::mem::offset_of;

impl ArmEncoder<'_> {
    /// Encodes what an operation has in line, and returns its slow path if it has one.
    pub(super) fn fast_path(&mut self, op: ArmOp<Location>) -> Option<SlowPath> {
        match op {
            ArmOp::Unary { opcode, dst, src } => self.a.emit(opcode, register(dst), register(src), 0),
            ArmOp::Binary { opcode, dst, left, right } => {
                self.a.emit(opcode, register(dst), register(left), register(right))
            }
            ArmOp::MultiplyAdd { opcode, dst, left, right, addend } => {
                self.a.emit(opcode.with_addend(register(addend)), register(dst), register(left), register(right))
            }
            ArmOp::Accumulate { opcode, dst, accumulator, left, right } => {
                self.copy(RegClass::Vector, dst, accumulator);
                self.a.emit(opcode, register(dst), register(left), right.map_or(0, register));
            }
            // There is a form that overwrites each of the three sources.
            ArmOp::Blend { dst, mask, yes, no } => {
                let (opcode, left, right) = match dst {
                    _ if dst == no => (opcodes::BIT_16B, yes, mask),
                    _ if dst == yes => (opcodes::BIF_16B, no, mask),
                    _ => {
                        self.copy(RegClass::Vector, dst, mask);
                        (opcodes::BSL_16B, yes, no)
                    }
                };
                self.a.emit(opcode, register(dst), register(left), register(right));
            }
            ArmOp::Test { .. } => unreachable!("a test is encoded with its branch"),
            ArmOp::Set { dst, condition } => {
                self.set_flags(condition);
                self.a.emit(opcodes::CSET_UNLESS.selecting(condition.cc.inverted()), register(dst), 0, 0);
            }
            ArmOp::Choose { dst, condition, yes, no } => {
                self.set_flags(condition);
                let opcode = opcodes::CSEL.wide_if(true).selecting(condition.cc);
                self.a.emit(opcode, register(dst), register(yes), register(no));
            }
            ArmOp::FrameAddress { offset, dst } => self.a.add_immediate(true, register(dst), FRAME, offset),
            ArmOp::DataAddress { dst } => {
                self.a.add_immediate(true, register(dst), POOL, size_of_val(self.pool) as i32)
            }

            ArmOp::Load { width, dst, address } => {
                self.a.transfer(Transfer::Load, width, register(dst), in_registers(address))
            }
            ArmOp::LoadPair { is_atomic, first, second, address } => {
                self.transfer_pair(Transfer::Load, is_atomic, [first, second], address)
            }
            ArmOp::LoadTwo { a, b, address } => self.load_structures(&[a, b], address),
            ArmOp::LoadThree { a, b, c, address } => self.load_structures(&[a, b, c], address),
            ArmOp::LoadFour { a, b, c, d, address } => self.load_structures(&[a, b, c, d], address),
            ArmOp::Gather { dst, base, offsets } => self.gather(register(dst), register(base), register(offsets)),
            ArmOp::Lookup { vectors, dst, table, indices } => self.lookup(vectors, dst, table, indices),
            ArmOp::Store { width, lane: 0, address, value } => {
                self.a.transfer(Transfer::Store, width, register(value), in_registers(address))
            }
            ArmOp::Store { width, lane, address, value } => {
                let base = self.a.resolve(in_registers(address));
                self.a.transfer_lane(Transfer::Store, width, register(value), lane.into(), base);
            }
            ArmOp::StorePair { is_atomic, address, first, second, idle_lanes, .. } => {
                let store = |e: &mut Self| e.transfer_pair(Transfer::Store, is_atomic, [first, second], address);
                let Some(idle_lanes) = idle_lanes else {
                    store(self);
                    return None;
                };
                return Some(self.with_slow_path(op, |e, slow| {
                    e.a.jump_if_zero(false, false, register(idle_lanes), slow);
                    store(e);
                }));
            }
            ArmOp::StoreTriples { address, a, b, c } => self.store_triples([a, b, c], address),
            ArmOp::Atomic { wide, dst, address, value, expected } => {
                self.atomic(wide, register(dst), register(address), register(value), expected.map(register))
            }
            ArmOp::Fence { opcode } => self.a.bare(opcode),

            ArmOp::BeginAccess { check, address, base, size, offset, idle_lanes } => {
                let check = self.bounds_checks[check as usize];
                return Some(self.with_slow_path(op, |e, slow| {
                    if let Some(idle_lanes) = idle_lanes.filter(|_| check.needs_all_lanes) {
                        e.a.jump_if_zero(false, false, register(idle_lanes), slow);
                    }
                    e.check_bounds(check, [address, base, size].map(register), offset.map(register), slow);
                }));
            }
            ArmOp::EndAccess { address, .. } => {
                return Some(self.with_slow_path(op, |e, slow| {
                    e.a.emit(opcodes::CMP.wide_if(true), 0, register(address), BOUNCE_BUFFER);
                    e.a.jump_if(Cc::EQUAL, slow);
                }));
            }

            ArmOp::Poll {} => {
                self.load_from_header(offset_of!(Header, cancel));
                self.a.transfer(Transfer::Load, Width::W, ADDRESS_SCRATCH, Address::new(ADDRESS_SCRATCH, 0));
                self.a.jump_if_zero(false, false, ADDRESS_SCRATCH, self.exit);
            }
            ArmOp::CallHost {} => {
                self.a.move_scalar(self.wave.target.convention.argument, FRAME);
                self.load_from_header(offset_of!(Header, host));
                self.a.emit(opcodes::BLR, 0, ADDRESS_SCRATCH, 0);
            }
        }
        None
    }

    /// Encodes the slow path of an operation.
    pub(super) fn out_of_line(&mut self, op: ArmOp<Location>) {
        match op {
            ArmOp::StorePair { first_lane, address, first, second, idle_lanes: Some(idle_lanes), .. } => {
                self.store_active_lanes(first_lane, address, [first, second].map(register), register(idle_lanes))
            }
            ArmOp::BeginAccess { check, address, base, size, offset, idle_lanes } => {
                let (check, registers) = (self.bounds_checks[check as usize], [address, base, size].map(register));
                self.redirect_to_bounce_buffer(check, registers, offset.map(register), idle_lanes.map(register));
            }
            ArmOp::EndAccess { check, .. } => self.call_routine(self.bounds_checks[check as usize].pattern),
            _ => unreachable!("{op:?} has no slow path"),
        }
    }

    fn load_from_header(&mut self, offset: usize) {
        self.a.transfer(Transfer::Load, Width::X, ADDRESS_SCRATCH, Address::new(FRAME, offset as i32));
    }
}
