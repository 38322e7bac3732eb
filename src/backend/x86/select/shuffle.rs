//! Instruction selection for subgroup shuffles.

use super::{Regs, Selector};
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{Shift, X86Op};
use crate::backend::x86::vex;
use crate::ir::{Op, Value};

impl Selector<'_> {
    pub(super) fn select_shuffle(&mut self, value: Value) -> Regs {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (size, imm) = (self.subgroup_size as usize, inst.imm as usize);
        let source = self.vectors(args[0]);
        let second = args.get(1).map_or(source, |&arg| self.vectors(arg));
        let fixed = args.get(1).and_then(|&index| self.function.constant(index));
        self.each_register(value, |s, part| match inst.op {
            Op::ShuffleXor => s.permute(&source, part, Reg::NONE, |lane| Some(lane ^ imm)),
            Op::ShuffleUp => s.permute(&source, part, second[part], |lane| (lane % size >= imm).then(|| lane - imm)),
            _ if let Some(index) = fixed => {
                s.permute(&source, part, Reg::NONE, |lane| Some(lane / size * size + index as usize % size))
            }
            _ => s.table_lookup(&source[part / (size / 8) * (size / 8)..][..size / 8], second[part]),
        })
    }

    /// One part of a constant permutation of the wave. `from` gives each lane's source lane, or `None` for `fill`.
    ///
    /// In a shift, a butterfly or a broadcast, no two lanes read the same position of different registers. So the
    /// source registers are blended first, and one permute moves the words.
    fn permute(&mut self, source: &Regs, part: usize, fill: Reg, from: impl Fn(usize) -> Option<usize>) -> Reg {
        let from: [Option<usize>; 8] = std::array::from_fn(|lane| from(8 * part + lane));
        let mut merged = Reg::NONE;
        for (other, &reg) in source[..self.parts()].iter().enumerate() {
            let positions =
                from.iter().flatten().filter(|&lane| lane / 8 == other).fold(0, |all, lane| all | 1 << (lane % 8));
            merged = self.blend_lanes(positions, reg, merged);
        }
        let indices: [u32; 8] = std::array::from_fn(|lane| (from[lane].unwrap_or(lane) % 8) as u32);
        if (0..).zip(indices).any(|(lane, index)| lane != index) {
            let stays_in_half = (0..).zip(indices).all(|(lane, index)| lane / 4 == index / 4);
            let indices = self.vector_constant(indices);
            merged = if stays_in_half {
                self.binary(vex::VPERMILPS, merged, indices)
            } else {
                self.binary(vex::VPERMD, indices, merged)
            };
        }
        let moved = (0..8).filter(|&lane| from[lane].is_some()).fold(0, |all, lane| all | 1 << lane);
        self.blend_lanes(moved, merged, fill)
    }

    /// `chosen` in the lanes whose bits are set, and `other`, if there is one, in the rest.
    fn blend_lanes(&mut self, lanes: u8, chosen: Reg, other: Reg) -> Reg {
        match lanes {
            0 => other,
            _ if lanes == u8::MAX || other == Reg::NONE => chosen,
            _ => self.binary_with(vex::VPBLENDD, chosen, other, !lanes),
        }
    }

    /// Selects words by `indices` from a table of one, two or four registers, modulo its length.
    pub(super) fn table_lookup(&mut self, table: &[Reg], indices: Reg) -> Reg {
        if let [only] = *table {
            return self.binary(vex::VPERMD, indices, only);
        }
        let (low, high) = table.split_at(table.len() / 2);
        let [low, high] = [low, high].map(|half| self.table_lookup(half, indices));
        let deciding_bit = (4 * table.len()).ilog2() as u8;
        let is_high = self.shift_lanes(Shift::Left, indices, 31 - deciding_bit);
        self.vector_result(|dst| X86Op::Blend { dst, no: low, yes: high, mask: is_high })
    }
}
