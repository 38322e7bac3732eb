//! Expands the accesses that take several instructions: lists of registers, gathers, masked stores and atomics.

use super::{ArmEncoder, in_registers, register};
use crate::backend::aarch64::Extensions;
use crate::backend::aarch64::assembler::{ADDRESS_SCRATCH, Address, OFFSET_SCRATCH, Transfer, VALUE_SCRATCH, Width};
use crate::backend::aarch64::opcodes::{self, Cc, Shift};
use crate::backend::aarch64::ops::{BOUNCE_BUFFER, scratch, scratch_list};
use crate::backend::emit::{Encoder, sequentialize};
use crate::backend::operands::Location;
use crate::target::RegClass;

/// `count` registers from `first` on.
fn list(first: u8, count: usize) -> impl Iterator<Item = Location> {
    (first..).take(count).map(Location::Register)
}

/// The first of some locations, if they are consecutive registers.
fn as_list(locations: &[Location]) -> Option<u8> {
    let Location::Register(first) = locations[0] else { return None };
    list(first, locations.len()).eq(locations.iter().copied()).then_some(first)
}

impl ArmEncoder<'_> {
    pub(super) fn transfer_pair(
        &mut self,
        transfer: Transfer,
        is_atomic: bool,
        pair: [Location; 2],
        address: Address<Location>,
    ) {
        if !is_atomic {
            return self.a.transfer_pair(transfer, Width::Q, pair.map(register), in_registers(address));
        }
        // Only an instruction that names its elements is sure not to tear one when the vector is unaligned.
        let opcode = if transfer == Transfer::Load { opcodes::LD1 } else { opcodes::ST1 };
        for (offset, location) in [0, 16].into_iter().zip(pair) {
            let base = self.a.resolve(in_registers(address.plus(offset)));
            self.a.emit(opcode, register(location), base, 0);
        }
    }

    fn parallel_copy(&mut self, copies: impl Iterator<Item = (Location, Location)>) {
        let spare = Location::Slot(self.frame.spare_slot);
        sequentialize(copies.collect(), spare, |to, from| self.copy(RegClass::Vector, to, from));
    }

    /// The allocator tries to give the members consecutive registers. If it could not, they come by the scratch list.
    pub(super) fn load_structures(&mut self, members: &[Location], address: Address<Location>) {
        let first = as_list(members).unwrap_or(scratch_list(members.len() as u8));
        let base = self.a.resolve(in_registers(address));
        self.a.emit([opcodes::LD2, opcodes::LD3, opcodes::LD4][members.len() - 2], first, base, 0);
        self.parallel_copy(members.iter().copied().zip(list(first, members.len())));
    }

    pub(super) fn store_triples(&mut self, members: [Location; 3], address: Address<Location>) {
        let first = as_list(&members).unwrap_or(scratch_list(3));
        self.parallel_copy(list(first, 3).zip(members));
        let base = self.a.resolve(in_registers(address));
        self.a.emit(opcodes::ST3, first, base, 0);
    }

    pub(super) fn lookup(&mut self, vectors: u8, dst: Location, table: Address<Location>, mut indices: Location) {
        let first = scratch_list(vectors);
        if register(indices) >= first {
            self.copy(RegClass::Vector, dst, indices);
            indices = dst;
        }
        let (load, pick) =
            if vectors == 2 { (opcodes::LD1_2, opcodes::TBL_2) } else { (opcodes::LD1_4, opcodes::TBL_4) };
        let base = self.a.resolve(in_registers(table));
        self.a.emit(load, first, base, 0);
        self.a.emit(pick, register(dst), first, register(indices));
    }

    /// Moves the offsets to general registers two at a time, and loads each lane.
    pub(super) fn gather(&mut self, dst: u8, base: u8, offsets: u8) {
        let pairs = [OFFSET_SCRATCH, VALUE_SCRATCH];
        self.a.emit(opcodes::UMOV_LOW, pairs[0], offsets, 0);
        self.a.emit(opcodes::UMOV_HIGH, pairs[1], offsets, 0);
        for lane in 0..4 {
            let add = [opcodes::ADD_UNSIGNED_WORD, opcodes::ADD.wide_if(true).shifting(Shift::Right, 32)][lane % 2];
            self.a.emit(add, ADDRESS_SCRATCH, base, pairs[lane / 2]);
            // A whole load first, so that the result does not wait for the register's old contents.
            match lane {
                0 => self.a.transfer(Transfer::Load, Width::S, dst, Address::new(ADDRESS_SCRATCH, 0)),
                _ => self.a.transfer_lane(Transfer::Load, Width::S, dst, lane, ADDRESS_SCRATCH),
            }
        }
    }

    /// A masked store of eight words. Idle lanes store to a sink, since branches on a mask are hard to predict.
    pub(super) fn store_active_lanes(&mut self, first_lane: u8, address: Address<Location>, pair: [u8; 2], idle: u8) {
        let (base, sink, chosen) = (self.a.resolve(in_registers(address)), VALUE_SCRATCH, OFFSET_SCRATCH);
        self.a.add_immediate(true, sink, BOUNCE_BUFFER, scratch::SINK);
        for lane in 0..8 {
            let test = opcodes::TST_IMMEDIATE.with_logical_immediate(1 << (usize::from(first_lane) + lane));
            self.a.emit(test.expect("one bit is a run"), 0, idle, 0);
            self.a.add_immediate(true, chosen, base, 4 * lane as i32);
            self.a.emit(opcodes::CSEL.wide_if(true).selecting(Cc::EQUAL), chosen, chosen, sink);
            self.a.transfer_lane(Transfer::Store, Width::S, pair[lane / 4], lane % 4, chosen);
        }
    }

    pub(super) fn atomic(&mut self, wide: bool, old: u8, address: u8, value: u8, expected: Option<u8>) {
        if Extensions::of(self.wave.target).atomics {
            let Some(expected) = expected else {
                return self.a.emit(opcodes::LDADD.wide_access_if(wide), old, address, value);
            };
            self.a.move_scalar(old, expected);
            return self.a.emit(opcodes::CAS.wide_access_if(wide), value, address, old);
        }
        let (retry, done, has_failed) = (self.a.asm_label_here(), self.a.new_asm_label(), OFFSET_SCRATCH);
        self.a.emit(opcodes::LDXR.wide_access_if(wide), old, address, 0);
        let new = if let Some(expected) = expected {
            self.a.emit(opcodes::CMP.wide_if(wide), 0, old, expected);
            self.a.jump_if(Cc::NOT_EQUAL, done);
            value
        } else {
            self.a.emit(opcodes::ADD.wide_if(wide), VALUE_SCRATCH, old, value);
            VALUE_SCRATCH
        };
        self.a.emit(opcodes::STXR.wide_access_if(wide), new, address, has_failed);
        self.a.jump_if_zero(false, false, has_failed, retry);
        self.a.bind(done);
    }
}
