//! Instruction selection for subgroup shuffles and small tables. Moving whole parts takes no instruction.

use super::{Regs, Selector};
use crate::backend::aarch64::assembler::Address;
use crate::backend::aarch64::opcodes;
use crate::backend::aarch64::ops::{ArmOp, scratch};
use crate::backend::operands::Reg;
use crate::ir::{Op, Value};

/// The words of the longest table that one `tbl` reads.
const MAX_TABLE_WORDS: u32 = 16;

impl Selector<'_> {
    pub(super) fn select_shuffle(&mut self, value: Value) -> Regs {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (size, imm, source) = (self.wave.shader.subgroup_size as usize, inst.imm as usize, self.vectors(args[0]));
        let parts = size / 4;
        match inst.op {
            Op::ShuffleXor => self.each_register(value, |s, part| {
                let reg = source[part ^ (imm / 4)];
                let reg = if imm & 1 != 0 { s.unary(opcodes::REV64_4S, reg) } else { reg };
                if imm & 2 != 0 { s.binary(opcodes::EXT.starting_at(2), reg, reg) } else { reg }
            }),
            Op::ShuffleUp => {
                let fill = self.vectors(args[1])[0];
                self.each_register(value, |s, part| {
                    let below = |distance| if distance <= part % parts { source[part - distance] } else { fill };
                    let (low, high) = (below(imm / 4 + 1), below(imm / 4));
                    if imm % 4 == 0 { high } else { s.binary(opcodes::EXT.starting_at(4 - imm % 4), low, high) }
                })
            }
            _ if let Some(index) = self.function.constant(args[1]) => {
                let (index, mut all) = (index as usize % size, Reg::NONE);
                self.each_register(value, |s, part| {
                    if part % parts == 0 {
                        all = s.unary(opcodes::DUP_LANE.of_lane(index % 4), source[part + index / 4]);
                    }
                    all
                })
            }
            // A table must be in consecutive registers, and loading it into them costs less than moving it.
            _ => {
                let start = (self.wave.frame_bytes as i32).wrapping_add(scratch::FIXED_BYTES + scratch::SHUFFLED);
                let (table, indices) = (Address::new(Reg::FRAME, start), self.vectors(args[1]));
                for part in (0..self.parts()).step_by(2) {
                    self.store_pair(table.plus(16 * part), [source[part], source[part + 1]]);
                }
                self.each_register(value, |s, part| {
                    s.look_up(table.plus(part / parts * 4 * size), size as u32, indices[part])
                })
            }
        }
    }

    pub(super) fn table_lookup(&mut self, value: Value) {
        let (len, args) = (self.function[value].imm as u32, self.function.args(value));
        let (table, indices) = (Address::new(self.scalar(args[0]), 0), self.vectors(args[1]));
        self.regs[value] = self.each_register(value, |s, part| s.look_up(table, len, indices[part]));
    }

    /// Selects words by `indices` from a table of 8, 16 or 32, modulo its length.
    fn look_up(&mut self, table: Address<Reg>, len: u32, indices: Reg) -> Reg {
        let [low_bits, word_size, bytes_of_word, skipped] =
            [len - 1, 0x0404_0404, 0x0302_0100, 0x0404_0404 * MAX_TABLE_WORDS]
                .map(|word| self.vector_constant([word; 4]));
        let wrapped = self.binary(opcodes::AND_16B, indices, low_bits);
        let bytes = self.accumulate(opcodes::MLA_4S, bytes_of_word, wrapped, Some(word_size));
        let vectors = (len.min(MAX_TABLE_WORDS) / 4) as u8;
        let pick = |s: &mut Self, table, indices| s.vector_result(|dst| ArmOp::Lookup { vectors, dst, table, indices });
        let low = pick(self, table, bytes);
        if len <= MAX_TABLE_WORDS {
            return low;
        }
        let upper_bytes = self.binary(opcodes::EOR_16B, bytes, skipped);
        let high = pick(self, table.plus(4 * MAX_TABLE_WORDS as usize), upper_bytes);
        self.binary(opcodes::ORR_16B, low, high)
    }
}
