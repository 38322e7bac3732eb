//! The check of a [`Window`], and its slow path: routines that move each component between memory and the frame's
//! buffer, if it is in bounds. They are shared by all windows with the same pattern, and preserve every register but
//! the scratch one.

use super::{Emitter, NARROW, WIDE, register};
use crate::x86::assembler::{Assembler, FRAME, Mark, Rm, SCRATCH};
use crate::x86::machine::{Alu, Cc, Class, Inst, Pattern, Place, Window, all_lanes};

/// What a window tells the routine, as 64-bit fields in the frame.
#[derive(Clone, Copy)]
enum Field {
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

    fn field(&self, field: Field) -> Rm {
        Rm::at(FRAME, self.start + 8 * field as i32)
    }

    fn buffer(&self) -> i32 {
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

impl Emitter<'_> {
    pub(super) fn open_window(&mut self, inst: &Inst<Place>) {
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

    /// Makes a window end where the frame's buffer does. That is never within the memory's size, which is how closing
    /// the window tells.
    pub(super) fn redirect_window(&mut self, inst: &Inst<Place>) {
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
