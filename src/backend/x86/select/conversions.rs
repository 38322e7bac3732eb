//! Instruction selection for conversions between types, in vector registers.

use super::permute::SWAP_MIDDLE;
use super::{Regs, Selector};
use crate::backend::x86::vex::{self, Length};
use crate::ir::{Op, Type, Value};

impl Selector<'_> {
    pub(super) fn select_conversion(&mut self, value: Value) -> Regs {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (to_double, from_double) = (inst.ty == Type::F64, self.function[args[0]].ty == Type::F64);
        let mut source = self.vectors(args[0]);
        if inst.op == Op::FtoU {
            // The instructions give all ones for whatever is out of range, but negatives and NaNs must give zero.
            let (max, zero) = (vex::VMAXPS.double_if(from_double), self.splat_constant(0));
            source = self.each_register(args[0], |s, at| s.binary(max, source[at], zero));
        }
        let vex = match (inst.op, to_double || from_double) {
            (Op::StoF, false) => vex::VCVTDQ2PS,
            (Op::StoF, true) => vex::VCVTDQ2PD,
            (Op::UtoF, false) => vex::VCVTUDQ2PS,
            (Op::UtoF, true) => vex::VCVTUDQ2PD,
            (Op::FtoS, false) => vex::VCVTTPS2DQ,
            (Op::FtoS, true) => vex::VCVTTPD2DQ,
            (Op::FtoU, false) => vex::VCVTTPS2UDQ,
            (Op::FtoU, true) => vex::VCVTTPD2UDQ,
            _ if to_double => vex::VCVTPS2PD,
            _ => vex::VCVTPD2PS,
        };
        let (extract_half, insert_half) = match self.isa.whole {
            Length::Zmm => (vex::VEXTRACTF32X8, vex::VINSERTF32X8),
            _ => (vex::VEXTRACTF128, vex::VINSERTF128),
        };
        self.each_register(value, |s, at| match (to_double, from_double) {
            (true, _) => {
                let half = if at % 2 == 0 { source[at / 2] } else { s.extract(extract_half, source[at / 2], 1) };
                s.unary(vex, half, 0)
            }
            (_, true) => {
                let [low, high] = [0, 1].map(|half| s.unary(vex, source[2 * at + half], 0));
                s.binary_with(insert_half, low, high, 1)
            }
            _ => s.unary(vex, source[at], 0),
        })
    }

    pub(super) fn pack_half(&mut self, value: Value) -> Regs {
        let floats = self.vectors(self.function.args(value)[0]);
        self.each_register(value, |s, part| {
            let halves = s.extract(vex::VCVTPS2PH, floats[part], 0);
            s.unary(vex::VPMOVZXWD, halves, 0)
        })
    }

    pub(super) fn unpack_half(&mut self, value: Value) -> Regs {
        let bits = self.function.args(value)[0];
        let of_word =
            |op, operand| self.function.matches_constant(bits, op).filter(|it| it.1 == operand).map(|it| it.0);
        let (low, high) = (of_word(Op::And, 0xffff), of_word(Op::Ushr, 16));
        if let Some(word) = low.or(high).filter(|&word| self.varying[word] && !self.isa.has_avx512) {
            let sorted = self.sort_halves(value, word);
            return self.each_register(value, |s, part| {
                let halves = if high.is_some() { s.extract(vex::VEXTRACTF128, sorted[part], 1) } else { sorted[part] };
                s.unary(vex::VCVTPH2PS, halves, 0)
            });
        }
        // `vpmovdw` drops the high halves by itself.
        let bits = low.filter(|_| self.isa.has_avx512).unwrap_or(bits);
        let rounded = self.function.matches(bits, Op::PackHalf);
        let source = self.vectors(rounded.map_or(bits, |[floats]| floats));
        self.each_register(value, |s, part| {
            let halves = match rounded {
                Some(_) => s.extract(vex::VCVTPS2PH, source[part], 0),
                None if s.isa.has_avx512 => s.extract(vex::VPMOVDW, source[part], 0),
                None => {
                    let twice = s.binary(vex::VPACKUSDW, source[part], source[part]);
                    s.unary(vex::VPERMQ, twice, SWAP_MIDDLE)
                }
            };
            s.unary(vex::VCVTPH2PS, halves, 0)
        })
    }

    /// The low halves of each register's words, followed by their high halves. Texels have two channels to a word, so
    /// the result is kept for the other half, if that is unpacked before any control flow.
    fn sort_halves(&mut self, value: Value, word: Value) -> Regs {
        if let Some(&(_, sorted)) = self.sorted_halves.get(&word).filter(|&&(at, _)| at > self.last_control) {
            return sorted;
        }
        let order = self.lane_constant(|lane| [0x0504_0100, 0x0d0c_0908, 0x0706_0302, 0x0f0e_0b0a][lane % 4]);
        let words = self.vectors(word);
        let sorted = self.each_register(value, |s, part| {
            let in_quads = s.binary(vex::VPSHUFB, words[part], order);
            s.unary(vex::VPERMQ, in_quads, SWAP_MIDDLE)
        });
        self.sorted_halves.insert(word, (value, sorted));
        sorted
    }
}
