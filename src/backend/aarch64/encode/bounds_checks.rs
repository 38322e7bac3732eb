//! Emits each [`BoundsCheck`] and its slow path. If the check fails, the access is redirected to a *bounce buffer* in
//! the frame. A routine fills that buffer before a load, or drains it after a store, copying only the components that
//! are in bounds. Accesses with the same pattern share a routine, which changes only scratch registers.

use super::ArmEncoder;
use crate::abi::BUFFER_PADDING;
use crate::backend::aarch64::assembler::{
    ADDRESS_SCRATCH, Address, AsmLabel, Assembler, Transfer, VALUE_SCRATCH, Width, ZERO,
};
use crate::backend::aarch64::opcodes::{self, Cc};
use crate::backend::aarch64::ops::{AccessPattern, BOUNCE_BUFFER, BoundsCheck, all_lanes, scratch};

/// The frame memory that the encoder needs, with a bounce buffer for these checks.
pub(in crate::backend::aarch64) fn scratch_bytes(checks: &[BoundsCheck]) -> u64 {
    let widest = checks.iter().map(|check| check.pattern.span()).max().unwrap_or(0);
    (scratch::FIXED_BYTES + widest) as u64 + BUFFER_PADDING as u64
}

/// Loads or stores pairs of registers, from `start` in the scratch memory on.
fn transfer_pairs(a: &mut Assembler, transfer: Transfer, start: i32, registers: &[u8]) {
    for (offset, &pair) in (start..).step_by(16).zip(registers.as_chunks().0) {
        a.transfer_pair(transfer, Width::X, pair, Address::new(BOUNCE_BUFFER, offset));
    }
}

impl ArmEncoder<'_> {
    /// A register with the offset of an access's first lane: `offset` itself, or else `spare`.
    fn first_offset(&mut self, check: BoundsCheck, offset: Option<u8>, spare: u8) -> u8 {
        match offset {
            Some(offset) if check.constant == 0 => return offset,
            Some(offset) => self.a.add_immediate(false, spare, offset, check.constant as i32),
            None => self.a.move_immediate(spare, check.constant),
        }
        spare
    }

    /// Jumps to `slow` if the access ends past `size`, and else sets `address` to its start.
    pub(super) fn check_bounds(
        &mut self,
        check: BoundsCheck,
        [address, base, size]: [u8; 3],
        offset: Option<u8>,
        slow: AsmLabel,
    ) {
        let span = check.pattern.span();
        if offset.is_none()
            && let Some(compare) =
                opcodes::CMP_IMMEDIATE.with_arithmetic_immediate(u64::from(check.constant) + span as u64)
        {
            self.a.emit(compare, 0, size, 0);
            self.a.jump_if(Cc::LOWER, slow);
            return self.a.add_immediate(true, address, base, check.constant as i32);
        }
        let offset = self.first_offset(check, offset, address);
        self.a.add_immediate(true, ADDRESS_SCRATCH, offset, span);
        self.a.emit(opcodes::CMP.wide_if(true), 0, ADDRESS_SCRATCH, size);
        self.a.jump_if(Cc::HIGHER, slow);
        self.a.emit(opcodes::ADD.wide_if(true), address, base, offset);
    }

    /// The slow path: notes the access for its routine, and sets `address` to the bounce buffer.
    pub(super) fn redirect_to_bounce_buffer(
        &mut self,
        check: BoundsCheck,
        [address, base, size]: [u8; 3],
        offset: Option<u8>,
        idle_lanes: Option<u8>,
    ) {
        let arguments = [base, size, self.first_offset(check, offset, VALUE_SCRATCH), idle_lanes.unwrap_or(ZERO)];
        transfer_pairs(&mut self.a, Transfer::Store, scratch::ARGUMENTS, &arguments);
        if !check.pattern.is_store {
            self.call_routine(check.pattern);
        }
        self.a.move_scalar(address, BOUNCE_BUFFER);
    }

    pub(super) fn call_routine(&mut self, pattern: AccessPattern) {
        let known = self.routines.iter().find(|(each, _)| *each == pattern).map(|&(_, label)| label);
        let routine = known.unwrap_or_else(|| {
            let label = self.a.new_asm_label();
            self.routines.push((pattern, label));
            label
        });
        self.a.call(routine);
    }

    pub(super) fn emit_routines(&mut self) {
        for &(pattern, label) in &self.routines {
            self.a.bind(label);
            emit_routine(&mut self.a, pattern);
        }
    }
}

fn emit_routine(a: &mut Assembler, pattern: AccessPattern) {
    let borrowed @ [base, size, first, lanes, buffered, offset] = [0, 1, 2, 3, 4, 5];
    let (temporary, width, bytes) = (ADDRESS_SCRATCH, Width::scalar(pattern.bytes), pattern.bytes as i32);
    transfer_pairs(a, Transfer::Store, scratch::SAVED, &borrowed);
    transfer_pairs(a, Transfer::Load, scratch::ARGUMENTS, &[base, size, first, lanes]);
    a.move_immediate(temporary, all_lanes(pattern.lanes));
    a.emit(opcodes::BIC, lanes, temporary, lanes);

    let (next_lane, done) = (a.asm_label_here(), a.new_asm_label());
    a.jump_if_zero(true, false, lanes, done);
    a.emit(opcodes::RBIT, buffered, lanes, 0);
    a.emit(opcodes::CLZ, buffered, buffered, 0);
    a.move_immediate(temporary, pattern.stride);
    a.emit(opcodes::MUL, buffered, buffered, temporary);
    let (in_memory, in_buffer) =
        (Address::new(base, 0).indexed(offset), Address::new(BOUNCE_BUFFER, 0).indexed(buffered));
    let (from, to) = if pattern.is_store { (in_buffer, in_memory) } else { (in_memory, in_buffer) };
    for component in 0..pattern.components {
        let outside = a.new_asm_label();
        if component > 0 {
            a.add_immediate(false, buffered, buffered, bytes);
        }
        if !pattern.is_store {
            a.transfer(Transfer::Store, width, ZERO, in_buffer);
        }
        a.emit(opcodes::ADD, offset, first, buffered);
        a.add_immediate(true, temporary, offset, bytes);
        a.emit(opcodes::CMP.wide_if(true), 0, temporary, size);
        a.jump_if(Cc::HIGHER, outside);
        a.transfer(Transfer::Load, width, temporary, from);
        a.transfer(Transfer::Store, width, temporary, to);
        a.bind(outside);
    }
    a.add_immediate(false, temporary, lanes, -1);
    a.emit(opcodes::AND, lanes, lanes, temporary);
    a.jump(next_lane);

    a.bind(done);
    transfer_pairs(a, Transfer::Load, scratch::SAVED, &borrowed);
    a.bare(opcodes::RET);
}
