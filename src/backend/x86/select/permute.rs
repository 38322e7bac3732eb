//! Instruction selection for moving words between lanes: subgroup shuffles, table lookups and transposition.

use super::{Regs, Selector};
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{Shift, X86Op};
use crate::backend::x86::vex;
use crate::ir::{Op, Value};
use smallvec::SmallVec;

/// As a `vpermq` immediate: exchanges the middle two of the four 64-bit elements.
pub(super) const SWAP_MIDDLE: u8 = 0b11_01_10_00;
/// As `vshufps` immediates: the even and the odd words of both operands.
pub(super) const EVEN_AND_ODD: [u8; 2] = [0b10_00_10_00, 0b11_01_11_01];
/// As `vshufps` immediates: the low and the high pairs of words of both operands.
const LOW_AND_HIGH: [u8; 2] = [0b01_00_01_00, 0b11_10_11_10];

impl Selector<'_> {
    pub(super) fn select_shuffle(&mut self, value: Value) -> Regs {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (size, imm, lanes) = (self.subgroup_size as usize, inst.imm as usize, self.isa.lanes());
        let source = self.vectors(args[0]);
        let second = args.get(1).map_or(source, |&arg| self.vectors(arg));
        let fixed = args.get(1).and_then(|&index| self.function.constant(index));
        self.each_register(value, |s, part| match inst.op {
            Op::ShuffleXor => s.shuffle(&source, part, Reg::NONE, |lane| Some(lane ^ imm)),
            Op::ShuffleUp => s.shuffle(&source, part, second[part], |lane| (lane % size >= imm).then(|| lane - imm)),
            _ if let Some(index) = fixed => {
                s.shuffle(&source, part, Reg::NONE, |lane| Some(lane / size * size + index as usize % size))
            }
            _ if size < lanes => {
                // The register holds two subgroups, so each index is moved into its own.
                let (low_bits, starts) =
                    (s.splat_constant(size as u32 - 1), s.lane_constant(|lane| (lane & size) as u32));
                let within = s.binary(vex::VPAND, second[part], low_bits);
                let indices = s.binary(vex::VPOR, within, starts);
                s.table_lookup(&source[part..=part], indices)
            }
            _ => s.table_lookup(&source[part / (size / lanes) * (size / lanes)..][..size / lanes], second[part]),
        })
    }

    /// One part of a constant permutation of the wave. `from` gives each lane's source lane, or `None` for `fill`.
    fn shuffle(&mut self, source: &Regs, part: usize, fill: Reg, from: impl Fn(usize) -> Option<usize>) -> Reg {
        let lanes = self.isa.lanes();
        let from = |lane: usize| from(lanes * part + lane);
        if self.isa.has_avx512 {
            return self.permute(|lane| from(lane).map_or((fill, lane), |from| (source[from / lanes], from % lanes)));
        }
        // In a shift, a butterfly or a broadcast, no two lanes read the same position of different registers. So the
        // source registers are blended first, and one permute moves the words.
        let mut merged = Reg::NONE;
        for (other, &reg) in source[..self.parts()].iter().enumerate() {
            let read = (0..lanes).filter_map(from).filter(|lane| lane / lanes == other);
            merged = self.blend_lanes(read.fold(0, |all, lane| all | 1 << (lane % lanes)), reg, merged);
        }
        if merged != Reg::NONE {
            merged = self.permute(|lane| (merged, from(lane).unwrap_or(lane) % lanes));
        }
        let moved = (0..lanes).filter(|&lane| from(lane).is_some()).fold(0, |all, lane| all | 1 << lane);
        self.blend_lanes(moved, merged, fill)
    }

    /// The vector in which each lane has the word that `from` names by its register and its position. Only AVX-512 can
    /// read more than one register, and takes a two-table permute for each further one.
    pub(super) fn permute(&mut self, from: impl Fn(usize) -> (Reg, usize)) -> Reg {
        let lanes = self.isa.lanes();
        let mut from: SmallVec<[(Reg, usize); 16]> = (0..lanes).map(from).collect();
        while let (first, Some(&(second, _))) = (from[0].0, from.iter().find(|&&(reg, _)| reg != from[0].0)) {
            let indices =
                self.lane_constant(|lane| (from[lane].1 + if from[lane].0 == second { lanes } else { 0 }) as u32);
            let both = self.table_lookup(&[first, second], indices);
            for (lane, word) in from.iter_mut().enumerate().filter(|(_, (reg, _))| [first, second].contains(reg)) {
                *word = (both, lane);
            }
        }
        let (source, moves) = (from[0].0, || from.iter().enumerate().map(|(to, &(_, from))| (to, from)));
        if moves().all(|(to, from)| to == from) {
            return source;
        }
        let indices = self.lane_constant(|lane| from[lane].1 as u32);
        match moves().all(|(to, from)| to / 4 == from / 4) {
            true => self.binary(vex::VPERMILPS, source, indices),
            false => self.binary(vex::VPERMD, indices, source),
        }
    }

    /// Selects words by `indices` from a table of one, two or four registers, modulo its length.
    pub(super) fn table_lookup(&mut self, table: &[Reg], indices: Reg) -> Reg {
        match *table {
            [only] => self.binary(vex::VPERMD, indices, only),
            [first, third] if self.isa.has_avx512 => {
                self.vector_result(|dst| X86Op::Ternary { vex: vex::VPERMT2D, dst, first, second: indices, third })
            }
            _ => {
                let (low, high) = table.split_at(table.len() / 2);
                let [low, high] = [low, high].map(|half| self.table_lookup(half, indices));
                let deciding_bit = (4 * table.len()).ilog2() as u8;
                let is_high = self.shift_lanes(Shift::Left, indices, 31 - deciding_bit);
                self.vector_result(|dst| X86Op::Blend { wide: false, dst, no: low, yes: high, mask: is_high })
            }
        }
    }

    /// The even (`which` is 0) or odd words of two registers, in order.
    pub(super) fn every_other_word(&mut self, first: Reg, second: Reg, which: usize) -> Reg {
        let lanes = self.isa.lanes();
        if self.isa.has_avx512 {
            return self.permute(|lane| ([first, second][2 * lane / lanes], (2 * lane + which) % lanes));
        }
        let mixed = self.binary_with(vex::VSHUFPS, first, second, EVEN_AND_ODD[which]);
        self.unary(vex::VPERMQ, mixed, SWAP_MIDDLE)
    }

    /// The two registers whose even words are `even`, and whose odd words are `odd`.
    pub(super) fn zip(&mut self, even: Reg, odd: Reg) -> [Reg; 2] {
        let lanes = self.isa.lanes();
        if self.isa.has_avx512 {
            return [0, lanes].map(|first| self.permute(|lane| ([even, odd][lane % 2], (first + lane) / 2)));
        }
        let [even, odd] = [even, odd].map(|words| self.unary(vex::VPERMQ, words, SWAP_MIDDLE));
        [vex::VUNPCKLPS, vex::VUNPCKHPS].map(|vex| self.binary(vex, even, odd))
    }

    /// The registers of a 64-bit `value`, from vectors of its low and its high words.
    pub(super) fn interleave(&mut self, value: Value, low: Regs, high: Regs) -> Regs {
        let mut pair = [Reg::NONE; 2];
        self.each_register(value, |s, at| {
            if at % 2 == 0 {
                pair = s.zip(low[at / 2], high[at / 2]);
            }
            pair[at % 2]
        })
    }

    /// Transposes the 4×4 words in each 128 bits. The first two results need only half of the work.
    pub(super) fn transpose(&mut self, [a, b, c, d]: [Reg; 4]) -> [Reg; 4] {
        let [[first, second], [third, fourth]] = [vex::VUNPCKLPS, vex::VUNPCKHPS].map(|unpack| {
            let (of_ab, of_cd) = (self.binary(unpack, a, b), self.binary(unpack, c, d));
            LOW_AND_HIGH.map(|pairs| self.binary_with(vex::VSHUFPS, of_ab, of_cd, pairs))
        });
        [first, second, third, fourth]
    }
}
