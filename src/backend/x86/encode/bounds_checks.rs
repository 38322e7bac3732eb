//! Emits each [`BoundsCheck`] and its slow path. If the check fails, the access is redirected to a *bounce buffer* in
//! the frame. A subroutine fills that buffer before a load, or drains it after a store, copying only the components
//! that are in bounds. Accesses with the same pattern share a subroutine, which preserves every register except
//! `SCRATCH`.

use super::{X86Encoder, register};
use crate::backend::emit::Encoder;
use crate::backend::operands::Location;
use crate::backend::x86::assembler::{AsmLabel, Assembler, FRAME, Rm, SCRATCH};
use crate::backend::x86::ops::{AccessPattern, Alu, BitCount, BoundsCheck, Cc};
use crate::target::RegClass;

/// The arguments of a subroutine, each 64 bits in the frame.
#[derive(Clone, Copy)]
enum SubroutineArg {
    Base,
    Size,
    Offset,
    LaneBits,
}

const ARG_BYTES: i32 = 64;

/// The layout of the bounce buffer, and the subroutines that have been called so far.
pub(in crate::backend::x86) struct BounceBuffer {
    /// The frame offset of the arguments. The buffer follows them.
    start: i32,
    subroutines: Vec<(AccessPattern, AsmLabel)>,
}

impl BounceBuffer {
    pub fn new(start: i32) -> Self {
        Self { start, subroutines: Vec::new() }
    }

    /// The frame memory that the arguments and the buffer need for these checks.
    pub fn frame_bytes(checks: &[BoundsCheck]) -> u64 {
        let widest = checks.iter().map(|check| check.pattern.span()).max();
        widest.map_or(0, |span| (ARG_BYTES + span) as u64 + crate::abi::BUFFER_PADDING as u64)
    }

    fn arg(&self, arg: SubroutineArg) -> Rm {
        Rm::at(FRAME, self.start + 8 * arg as i32)
    }

    fn buffer(&self) -> i32 {
        self.start + ARG_BYTES
    }

    pub fn call(&mut self, assembler: &mut Assembler, pattern: AccessPattern) {
        let known = self.subroutines.iter().find(|(each, _)| *each == pattern).map(|&(_, label)| label);
        let subroutine = known.unwrap_or_else(|| {
            let label = assembler.new_asm_label();
            self.subroutines.push((pattern, label));
            label
        });
        assembler.call(subroutine);
    }

    pub fn emit_subroutines(&self, assembler: &mut Assembler) {
        for &(pattern, label) in &self.subroutines {
            assembler.bind(label);
            self.emit_subroutine(assembler, pattern);
        }
    }

    fn emit_subroutine(&self, a: &mut Assembler, pattern: AccessPattern) {
        // `rcx`, `rdx`, `rsi` and `rdi`.
        let saved @ [bits, lane, end, word] = [1, 2, 6, 7];
        let bytes = i32::from(pattern.bytes);
        saved.into_iter().for_each(|register| a.push(register));
        let done = a.new_asm_label();
        a.load(4, bits, self.arg(SubroutineArg::LaneBits));

        let next_lane = a.asm_label_here();
        a.alu_immediate(Alu::Cmp, false, Rm::Register(bits), 0);
        a.jump(Some(Cc::EQUAL), done);
        a.count_bits(BitCount::TrailingZeros, lane, Rm::Register(bits));
        a.multiply_immediate(lane, Rm::Register(lane), pattern.stride);
        for displacement in (0..pattern.components as i32).map(|component| component * bytes) {
            let buffered = Rm::indexed(FRAME, lane, self.buffer() + displacement);
            let outside = a.new_asm_label();
            if pattern.is_store {
                a.load(pattern.bytes, word, buffered)
            } else {
                a.load_immediate(word, 0)
            }
            a.lea(false, SCRATCH, Rm::at(lane, displacement));
            a.alu(Alu::Add, false, SCRATCH, self.arg(SubroutineArg::Offset));
            a.lea(true, end, Rm::at(SCRATCH, bytes));
            a.alu(Alu::Cmp, true, end, self.arg(SubroutineArg::Size));
            a.jump(Some(Cc::ABOVE), outside);
            a.alu(Alu::Add, true, SCRATCH, self.arg(SubroutineArg::Base));
            if pattern.is_store {
                a.store(pattern.bytes, Rm::at(SCRATCH, 0), word)
            } else {
                a.load(pattern.bytes, word, Rm::at(SCRATCH, 0))
            }
            a.bind(outside);
            if !pattern.is_store {
                a.store(pattern.bytes, buffered, word);
            }
        }
        a.lea(false, SCRATCH, Rm::at(bits, -1));
        a.alu(Alu::And, false, bits, Rm::Register(SCRATCH));
        a.jump(None, next_lane);

        a.bind(done);
        saved.into_iter().rev().for_each(|register| a.pop(register));
        a.ret();
    }
}

impl X86Encoder<'_> {
    /// Computes the offset of the end of an access that starts at `offset`.
    pub(super) fn end_offset(&mut self, check: BoundsCheck, dst: Location, offset: Location) {
        let end = register(dst);
        let span = check.pattern.span();
        match offset {
            Location::Immediate(offset)
                if let Some(sum) = offset.wrapping_add(check.constant).checked_add(span as u32) =>
            {
                self.a.load_immediate(end, sum)
            }
            Location::Register(offset) if check.constant == 0 => self.a.lea(true, end, Rm::at(offset, span)),
            _ => {
                if let Location::Register(offset) = offset {
                    self.a.lea(false, end, Rm::at(offset, check.constant as i32));
                } else {
                    self.copy(RegClass::Scalar, dst, offset);
                    self.a.alu_immediate(Alu::Add, false, Rm::Register(end), check.constant as i32);
                }
                self.a.alu_immediate(Alu::Add, true, Rm::Register(end), span);
            }
        }
    }

    /// The slow path: changes the end offset so that the access goes to the bounce buffer. That offset is never within
    /// the memory's size, which is how `EndAccess` knows that the buffer must be drained.
    pub(super) fn redirect_to_bounce_buffer(
        &mut self,
        check: BoundsCheck,
        dst: Location,
        base: Location,
        size: Location,
        lane_bits: Location,
    ) {
        let end = register(dst);
        let span = check.pattern.span();
        for (arg, location, addend) in [
            (SubroutineArg::Base, base, check.displacement),
            (SubroutineArg::Size, size, 0),
            (SubroutineArg::Offset, dst, -span),
            (SubroutineArg::LaneBits, lane_bits, 0),
        ] {
            let from = match location {
                Location::Register(from) if addend == 0 => from,
                _ => {
                    self.copy(RegClass::Scalar, Location::Register(SCRATCH), location);
                    if addend != 0 {
                        self.a.alu_immediate(Alu::Add, true, Rm::Register(SCRATCH), addend);
                    }
                    SCRATCH
                }
            };
            self.a.store(8, self.bounce_buffer.arg(arg), from);
        }
        if !check.pattern.is_store {
            self.bounce_buffer.call(&mut self.a, check.pattern);
        }
        self.a.lea(true, end, Rm::at(FRAME, self.bounce_buffer.buffer() + span));
        self.a.alu(Alu::Sub, true, end, self.bounce_buffer.arg(SubroutineArg::Base));
    }
}
