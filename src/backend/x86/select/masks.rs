//! Instruction selection for what makes and uses masks: comparisons, blends and tests. Here AVX2 and AVX-512 differ
//! most.

use super::{Regs, Selector, result_class};
use crate::backend::operands::{Location, Reg};
use crate::backend::x86::ops::{Alu, Cc, Condition, FlagTest, Shift, X86Op, all_lanes};
use crate::backend::x86::vex::{self, Vex};
use crate::ir::{Op, Type, Value};
use crate::target::RegClass;

/// A comparison as one instruction: it, its immediate, and its sources.
type Comparison = (Vex, u8, [Regs; 2]);

impl Selector<'_> {
    /// A mask register with the lanes whose bits are set.
    pub(super) fn mask_constant(&mut self, lanes: u32) -> Reg {
        self.code.constant(Location::Immediate(lanes), RegClass::Mask)
    }

    pub(super) fn mask_unary(&mut self, vex: Vex, src: Reg, imm: u8) -> Reg {
        let vex = vex.for_lanes(self.isa.lanes());
        self.result(RegClass::Mask, |dst| X86Op::Unary { vex, imm, dst, src })
    }

    pub(super) fn mask_binary(&mut self, vex: Vex, left: Reg, right: Reg) -> Reg {
        let vex = vex.for_lanes(self.isa.lanes());
        self.result(RegClass::Mask, |dst| X86Op::Binary { vex, imm: 0, dst, left, right })
    }

    /// Logic on mask registers. A comparison that only an `and` uses is made under the other mask.
    pub(super) fn mask_logic(&mut self, value: Value) -> Regs {
        let (op, args) = (self.function[value].op, self.function.args(value));
        let first = self.vectors(args[0]);
        if op == Op::Not {
            self.complements.insert(value, first);
            return self.each_register(value, |s, at| s.mask_unary(vex::KNOTW, first[at], 0));
        }
        let second = self.vectors(args[1]);
        if op == Op::Select {
            let third = self.vectors(args[2]);
            return self.each_register(value, |s, at| {
                let yes = s.mask_binary(vex::KANDW, first[at], second[at]);
                let no = s.mask_binary(vex::KANDNW, first[at], third[at]);
                s.mask_binary(vex::KORW, yes, no)
            });
        }
        for (own, mask) in [(args[1], first), (args[0], second)].into_iter().filter(|_| op == Op::And) {
            if self.can_fuse(own)
                && let Some((vex, imm, [left, right])) = self.word_comparison(own)
            {
                return self
                    .each_register(value, |s, at| s.masked(vex, imm, mask[at], None, Some(left[at]), right[at]));
            }
            if let Some(&opposite) = self.complements.get(&own) {
                return self.each_register(value, |s, at| s.mask_binary(vex::KANDNW, opposite[at], mask[at]));
            }
        }
        let vex = match op {
            Op::And => vex::KANDW,
            Op::Or => vex::KORW,
            _ => vex::KXORW,
        };
        self.each_register(value, |s, at| s.mask_binary(vex, first[at], second[at]))
    }

    /// AVX-512's instruction for a value, if that is a comparison of 32-bit operands.
    fn word_comparison(&mut self, value: Value) -> Option<Comparison> {
        let (function, op) = (self.function, self.function[value].op);
        // The predicate, and the one for swapped operands.
        let (vex, predicates) = match op {
            Op::Ieq => (vex::VPCMPD, [0, 0]),
            Op::Ine => (vex::VPCMPD, [4, 4]),
            Op::Slt => (vex::VPCMPD, [1, 6]),
            Op::Sle => (vex::VPCMPD, [2, 5]),
            Op::Ult => (vex::VPCMPUD, [1, 6]),
            Op::Ule => (vex::VPCMPUD, [2, 5]),
            Op::Feq | Op::Fne | Op::Flt | Op::Fle if function[function.args(value)[0]].ty == Type::F32 => {
                return Some(self.float_comparison(value));
            }
            _ => return None,
        };
        if let (Op::Ieq | Op::Ine, Some((tested, 0))) = (op, function.matches_constant(value, op))
            && function[tested].op == Op::And
            && self.can_fuse(tested)
        {
            return Some((if op == Op::Ieq { vex::VPTESTNMD } else { vex::VPTESTMD }, 0, self.operand_pair(tested)));
        }
        Some(self.with_constant_second(value, vex, predicates))
    }

    fn float_comparison(&mut self, value: Value) -> Comparison {
        let predicates = match self.function[value].op {
            Op::Feq => [0, 0],
            Op::Fne => [4, 4],
            Op::Flt => [1, 14],
            _ => [2, 13],
        };
        let vex = if self.isa.has_avx512 { vex::VCMPPS_MASK } else { vex::VCMPPS };
        let double = self.function[self.function.args(value)[0]].ty == Type::F64;
        self.with_constant_second(value, vex.double_if(double), predicates)
    }

    /// Only the second source may be in memory, so a constant goes there.
    fn with_constant_second(&mut self, value: Value, vex: Vex, [predicate, mirrored]: [u8; 2]) -> Comparison {
        let [a, b] = self.operand_pair(value);
        let is_first_constant = self.function.constant(self.function.args(value)[0]).is_some();
        if is_first_constant { (vex, mirrored, [b, a]) } else { (vex, predicate, [a, b]) }
    }

    pub(super) fn compare_integers(&mut self, value: Value) -> Regs {
        if self.isa.has_avx512 {
            let (vex, imm, [a, b]) = self.word_comparison(value).expect("legal integers are words");
            return self.each_register(value, |s, at| s.binary_with(vex, a[at], b[at], imm));
        }
        let op = self.function[value].op;
        let [a, b] = self.operand_pair(value);
        let regs = self.each_register(value, |s, at| {
            let (a, b) = (a[at], b[at]);
            match op {
                Op::Slt => s.binary(vex::VPCMPGTD, b, a),
                Op::Sle => s.binary(vex::VPCMPGTD, a, b),
                Op::Ule | Op::Ult => {
                    // `a <= b` if `a` is the minimum, and `a >= b` if it is the maximum.
                    let extreme = s.binary(if op == Op::Ule { vex::VPMINUD } else { vex::VPMAXUD }, a, b);
                    s.binary(vex::VPCMPEQD, extreme, a)
                }
                _ => s.binary(vex::VPCMPEQD, a, b),
            }
        });
        if matches!(op, Op::Ine | Op::Sle | Op::Ult) { self.complement(value, regs) } else { regs }
    }

    pub(super) fn compare_floats(&mut self, value: Value) -> Regs {
        let double = self.function[self.function.args(value)[0]].ty == Type::F64;
        let (vex, predicate, [a, b]) = self.float_comparison(value);
        let compare = |s: &mut Self, at: usize| s.binary_with(vex, a[at], b[at], predicate);
        self.each_register(value, |s, part| {
            if !double {
                return compare(s, part);
            }
            let (low, high) = (compare(s, 2 * part), compare(s, 2 * part + 1));
            if !s.isa.has_avx512 {
                return s.every_other_word(low, high, 0);
            }
            let high = s.mask_unary(vex::KSHIFTLW, high, s.isa.lanes() as u8 / 2);
            s.mask_binary(vex::KORW, low, high)
        })
    }

    fn masked(&mut self, vex: Vex, imm: u8, mask: Reg, kept: Option<Reg>, left: Option<Reg>, right: Reg) -> Reg {
        self.result(result_class(vex), |dst| X86Op::Masked { vex, imm, dst, mask, kept, left, right })
    }

    pub(super) fn blend(&mut self, value: Value) -> Regs {
        let args = self.function.args(value);
        let (mask, yes, no) = match self.complements.get(&args[0]) {
            Some(&opposite) => (opposite, args[2], args[1]),
            None => (self.vectors(args[0]), args[1], args[2]),
        };
        let wide = self.halves(value) == 2;
        let mask = if wide { self.widen_mask(value, mask) } else { mask };
        let zeros = [yes, no].map(|arm| self.function.constant(arm) == Some(0));
        let fusable = self.lanewise_instruction(yes).filter(|_| self.isa.has_avx512 && !wide && self.can_fuse(yes));
        let no = self.vectors(no);
        if let Some(vex) = fusable {
            let [left, right] = self.operand_pair(yes);
            let kept = |at: usize| (!zeros[1]).then_some(no[at]);
            return self.each_register(value, |s, at| s.masked(vex, 0, mask[at], kept(at), Some(left[at]), right[at]));
        }
        let yes = self.vectors(yes);
        self.each_register(value, |s, at| match (s.isa.has_avx512, zeros) {
            (true, [_, true]) if !wide => s.masked(vex::VMOVUPS, 0, mask[at], None, None, yes[at]),
            (false, [_, true]) => s.binary(vex::VPAND, mask[at], yes[at]),
            (false, [true, _]) => s.binary(vex::VPANDN, mask[at], no[at]),
            _ => s.vector_result(|dst| X86Op::Blend { wide, dst, no: no[at], yes: yes[at], mask: mask[at] }),
        })
    }

    /// A mask for each register of the 64-bit `value`.
    fn widen_mask(&mut self, value: Value, mask: Regs) -> Regs {
        if !self.isa.has_avx512 {
            return self.interleave(value, mask, mask);
        }
        self.each_register(value, |s, at| match at % 2 {
            0 => mask[at / 2],
            _ => s.mask_unary(vex::KSHIFTRW, mask[at / 2], s.isa.lanes() as u8 / 2),
        })
    }

    /// `chosen` in the lanes of a register whose bits are set, and `other`, if there is one, in the rest.
    pub(super) fn blend_lanes(&mut self, lanes: u32, chosen: Reg, other: Reg) -> Reg {
        let all = all_lanes(self.isa.lanes() as u32);
        match lanes & all {
            0 => other,
            lanes if lanes == all || other == Reg::NONE => chosen,
            lanes if self.isa.has_avx512 => {
                let mask = self.mask_constant(lanes);
                self.vector_result(|dst| X86Op::Blend { wide: false, dst, no: other, yes: chosen, mask })
            }
            _ => self.binary_with(vex::VPBLENDD, chosen, other, !lanes as u8),
        }
    }

    /// One part of a mask, as a scalar with a bit for each lane.
    pub(super) fn part_bits(&mut self, part: Reg) -> Reg {
        let vex = if self.isa.has_avx512 { vex::KMOVW_OUT } else { vex::VMOVMSKPS };
        self.scalar_result(|dst| X86Op::Unary { vex, imm: 0, dst, src: part })
    }

    pub(super) fn lane_bits(&mut self, mask: Value) -> Reg {
        let parts = self.vectors(mask);
        let first = self.part_bits(parts[0]);
        (1..self.parts()).fold(first, |bits, at| {
            let own = self.part_bits(parts[at]);
            let moved = self.shift_immediate(Shift::Left, false, own, (self.isa.lanes() * at) as u8);
            self.alu(Alu::Or, false, moved, bits)
        })
    }

    /// The condition that a mask has some lane.
    pub(super) fn any_lane(&mut self, mask: Value) -> Condition<Reg> {
        let Some(&opposite) = self.complements.get(&mask) else {
            let parts = self.vectors(mask);
            return self.any_of(&parts[..self.parts()]);
        };
        let (rest, cc) = (&opposite[1..self.parts()], Cc::BELOW.inverted());
        if self.isa.has_avx512 {
            let all = rest.iter().fold(opposite[0], |all, &part| self.mask_binary(vex::KANDW, all, part));
            return Condition { test: FlagTest::Masks, cc, left: all, right: all };
        }
        let all = rest.iter().fold(opposite[0], |all, &part| self.binary(vex::VPAND, all, part));
        Condition { test: FlagTest::Lanes, cc, left: all, right: self.splat_constant(u32::MAX) }
    }

    /// The condition that some of a mask's parts has some lane.
    pub(super) fn any_of(&mut self, parts: &[Reg]) -> Condition<Reg> {
        let cc = Cc::NOT_EQUAL;
        if self.isa.has_avx512 {
            // A wave has at most two parts of sixteen lanes.
            return Condition { test: FlagTest::Masks, cc, left: parts[0], right: parts[parts.len() - 1] };
        }
        let any = parts[1..].iter().fold(parts[0], |any, &part| self.binary(vex::VPOR, any, part));
        Condition { test: FlagTest::Lanes, cc, left: any, right: any }
    }
}
