//! The slow path of a [`Window`]: routines that move each component between memory and the frame's buffer, if it is
//! in bounds. They are shared by all windows with the same pattern, and preserve every register but the scratch one.

use super::assembler::{Assembler, FRAME, Mark, Rm, SCRATCH};
use super::machine::{Alu, Cc, Pattern, Window};

/// What a window tells the routine, as 64-bit fields in the frame.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Base,
    Size,
    Offset,
    LaneBits,
}

const FIELD_BYTES: i32 = 64;

pub(super) struct Windows {
    /// Where the fields are in the frame. The buffer follows.
    start: i32,
    routines: Vec<(Pattern, Mark)>,
}

impl Windows {
    pub fn new(start: i32) -> Self {
        Self { start, routines: Vec::new() }
    }

    /// How much of the frame these windows need.
    pub fn frame_bytes(windows: &[Window]) -> u64 {
        let widest = windows.iter().map(|window| window.pattern.span()).max();
        widest.map_or(0, |span| (FIELD_BYTES + span) as u64 + crate::abi::BUFFER_PADDING as u64)
    }

    pub fn field(&self, field: Field) -> Rm {
        Rm::at(FRAME, self.start + 8 * field as i32)
    }

    pub fn buffer(&self) -> i32 {
        self.start + FIELD_BYTES
    }

    pub fn call(&mut self, assembler: &mut Assembler, pattern: Pattern) {
        let known = self.routines.iter().find(|(each, _)| *each == pattern).map(|&(_, mark)| mark);
        let routine = known.unwrap_or_else(|| {
            let mark = assembler.new_mark();
            self.routines.push((pattern, mark));
            mark
        });
        assembler.call(routine);
    }

    pub fn emit_routines(&self, assembler: &mut Assembler) {
        for &(pattern, mark) in &self.routines {
            assembler.bind(mark);
            self.emit_routine(assembler, pattern);
        }
    }

    fn emit_routine(&self, a: &mut Assembler, pattern: Pattern) {
        let saved @ [bits, lane, end, word] = [1, 2, 6, 7];
        let bytes = i32::from(pattern.bytes);
        saved.into_iter().for_each(|register| a.push(register));
        let done = a.new_mark();
        a.load(4, bits, self.field(Field::LaneBits));

        let next_lane = a.mark_here();
        a.alu_immediate(Alu::Cmp, false, Rm::Register(bits), 0);
        a.jump(Some(Cc::EQUAL), done);
        a.trailing_zeros(lane, Rm::Register(bits));
        a.multiply_immediate(lane, Rm::Register(lane), pattern.stride);
        for displacement in (0..pattern.components as i32).map(|component| component * bytes) {
            let buffered = Rm::indexed(FRAME, lane, self.buffer() + displacement);
            let outside = a.new_mark();
            if pattern.is_store {
                a.load(pattern.bytes, word, buffered)
            } else {
                a.load_immediate(word, 0)
            }
            a.lea(false, SCRATCH, Rm::at(lane, displacement));
            a.alu(Alu::Add, false, SCRATCH, self.field(Field::Offset));
            a.lea(true, end, Rm::at(SCRATCH, bytes));
            a.alu(Alu::Cmp, true, end, self.field(Field::Size));
            a.jump(Some(Cc::ABOVE), outside);
            a.alu(Alu::Add, true, SCRATCH, self.field(Field::Base));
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
