//! Instruction selection for arithmetic in vector registers.
//!
//! Float operands keep their order, since the first NaN wins, unless one is a constant other than a NaN.

use super::{Regs, Selector, repeated};
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{Shift, X86Op};
use crate::backend::x86::vex::{self, Vex};
use crate::ir::{Op, Type, Value, to_f64};

/// As a `vpermq` immediate: exchanges the middle two of the four 64-bit elements.
pub(super) const SWAP_MIDDLE: u8 = 0b11_01_10_00;
/// As `vshufps` immediates: the even and the odd words of both operands.
pub(super) const EVEN_AND_ODD: [u8; 2] = [0b10_00_10_00, 0b11_01_11_01];

impl Selector<'_> {
    pub(super) fn select_vector(&mut self, value: Value) -> Regs {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let double = inst.ty == Type::F64;
        let sign = 1 << (inst.ty.bits() - 1);
        match inst.op {
            Op::Lane => self.each_register(value, |s, part| {
                s.vector_constant(std::array::from_fn(|lane| ((8 * part + lane) as u32).wrapping_mul(inst.imm as u32)))
            }),
            Op::Splat | Op::Bitcast => self.vectors(args[0]),
            Op::Iadd => self.lanewise(value, vex::VPADDD),
            Op::Isub => self.lanewise(value, vex::VPSUBD),
            Op::Imul => self.lanewise(value, vex::VPMULLD),
            Op::MultiplyHalves => self.lanewise(value, vex::VPMULLW),
            Op::UmulhiHalves => self.lanewise(value, vex::VPMULHUW),
            Op::SmaxHalves => self.lanewise(value, vex::VPMAXSW),
            Op::Sdot2 => self.lanewise(value, vex::VPMADDWD),
            Op::HighBytes => {
                let (words, bytes) = (
                    self.vectors(args[0]),
                    self.vector_constant(std::array::from_fn(|lane| 0x8003_8001 + lane as u32 % 4 * 0x0004_0004)),
                );
                self.each_register(value, |s, at| s.binary(vex::VPSHUFB, words[at], bytes))
            }
            Op::Umulhi => self.multiply_high(value, vex::VPMULUDQ),
            Op::Smulhi => self.multiply_high(value, vex::VPMULDQ),
            Op::Smin => self.lanewise(value, vex::VPMINSD),
            Op::Smax => self.lanewise(value, vex::VPMAXSD),
            Op::Umin => self.lanewise(value, vex::VPMINUD),
            Op::Umax => self.lanewise(value, vex::VPMAXUD),
            Op::And => self.and(value),
            Op::Or => self.lanewise(value, vex::VPOR),
            Op::Xor => self.lanewise(value, vex::VPXOR),
            Op::Not => {
                let opposite = self.vectors(args[0]);
                self.complement(value, opposite)
            }
            Op::Shl => self.shift(value, Shift::Left, vex::VPSLLVD),
            Op::Ushr => self.shift(value, Shift::Right, vex::VPSRLVD),
            Op::Sshr => self.shift(value, Shift::Arithmetic, vex::VPSRAVD),
            Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => self.compare_integers(value),
            Op::Select => self.blend(value),

            Op::Fadd => self.lanewise(value, vex::VADDPS.double_if(double)),
            Op::Fsub => self.lanewise(value, vex::VSUBPS.double_if(double)),
            Op::Fmul => self.lanewise(value, vex::VMULPS.double_if(double)),
            Op::Fdiv => self.lanewise(value, vex::VDIVPS.double_if(double)),
            Op::Fmin => self.lanewise(value, vex::VMINPS.double_if(double)),
            Op::Fmax => self.lanewise(value, vex::VMAXPS.double_if(double)),
            Op::Fsqrt => self.lanewise_unary(value, vex::VSQRTPS.double_if(double), 0),
            Op::Ffma => self.fused(value, vex::VFMADD132PS),
            Op::Ffms => self.fused(value, vex::VFMSUB132PS),
            Op::Ffnma => self.fused(value, vex::VFNMADD132PS),
            Op::Fneg => self.with_bits(value, vex::VPXOR, sign),
            Op::Fabs => self.with_bits(value, vex::VPAND, sign - 1),
            Op::RoundEven => self.round(value, 0),
            Op::Floor => self.round(value, 1),
            Op::Ceil => self.round(value, 2),
            Op::Trunc => self.round(value, 3),
            Op::Feq => self.compare_floats(value, 0, 0),
            Op::Fne => self.compare_floats(value, 4, 4),
            Op::Flt => self.compare_floats(value, 1, 14),
            Op::Fle => self.compare_floats(value, 2, 13),

            Op::StoF if double => self.widening(value, vex::VCVTDQ2PD),
            Op::StoF => self.lanewise_unary(value, vex::VCVTDQ2PS, 0),
            Op::FtoS if function[args[0]].ty == Type::F64 => self.narrowing(value, vex::VCVTTPD2DQ),
            Op::FtoS => self.lanewise_unary(value, vex::VCVTTPS2DQ, 0),
            Op::Fconvert if double => self.widening(value, vex::VCVTPS2PD),
            Op::Fconvert => self.narrowing(value, vex::VCVTPD2PS),
            Op::Low | Op::High => {
                let whole = self.vectors(args[0]);
                let which = usize::from(inst.op == Op::High);
                self.each_register(value, |s, part| s.every_other_word(whole[2 * part], whole[2 * part + 1], which))
            }
            Op::Pack => {
                let [low, high] = [0, 1].map(|at| self.vectors(args[at]));
                self.interleave(value, low, high)
            }
            Op::PackHalf => {
                let floats = self.vectors(args[0]);
                self.each_register(value, |s, part| {
                    let halves = s.round_to_halves(floats[part]);
                    s.unary(vex::VPMOVZXWD, halves, 0)
                })
            }
            Op::UnpackHalf => self.unpack_half(value),
            op => unreachable!("{op:?} is not legal on vectors"),
        }
    }

    /// Whether a value is a constant other than a NaN.
    fn is_non_nan_constant(&self, value: Value) -> bool {
        let ty = self.function[value].ty;
        self.function.constant(value).is_some_and(|bits| !to_f64(ty, bits).is_nan())
    }

    /// The first two operands, with a constant second if the operation allows: only the second may be in memory.
    fn operand_pair(&mut self, value: Value) -> [Regs; 2] {
        let args = self.function.args(value);
        let commutes = matches!(self.function[value].op, Op::Fadd | Op::Fmul | Op::Ffma | Op::Ffms | Op::Ffnma);
        if commutes && self.is_non_nan_constant(args[0]) { [1, 0] } else { [0, 1] }.map(|at| self.vectors(args[at]))
    }

    fn lanewise(&mut self, value: Value, vex: Vex) -> Regs {
        let [a, b] = self.operand_pair(value);
        self.each_register(value, |s, at| s.binary(vex, a[at], b[at]))
    }

    fn lanewise_unary(&mut self, value: Value, vex: Vex, imm: u8) -> Regs {
        let a = self.vectors(self.function.args(value)[0]);
        self.each_register(value, |s, at| s.unary(vex, a[at], imm))
    }

    /// A bitwise operation of the first operand and a constant.
    fn with_bits(&mut self, value: Value, vex: Vex, bits: u64) -> Regs {
        let a = self.vectors(self.function.args(value)[0]);
        let constant = self.vector_constant(repeated(bits, self.function[value].ty));
        self.each_register(value, |s, at| s.binary(vex, a[at], constant))
    }

    fn round(&mut self, value: Value, mode: u8) -> Regs {
        const QUIET: u8 = 8;
        let vex = if self.function[value].ty == Type::F64 { vex::VROUNDPD } else { vex::VROUNDPS };
        self.lanewise_unary(value, vex, mode | QUIET)
    }

    fn fused(&mut self, value: Value, vex: Vex) -> Regs {
        let vex = vex.wide_if(self.function[value].ty == Type::F64);
        let ([a, b], c) = (self.operand_pair(value), self.vectors(self.function.args(value)[2]));
        self.each_register(value, |s, at| {
            s.vector_result(|dst| X86Op::Fused { vex, dst, left: a[at], right: b[at], addend: c[at] })
        })
    }

    fn multiply_high(&mut self, value: Value, vex: Vex) -> Regs {
        const ODD_TWICE: u8 = 0b11_11_01_01;
        let [a, b] = self.operand_pair(value);
        let is_constant = self.function.constant(self.function.args(value)[1]).is_some();
        self.each_register(value, |s, at| {
            let odd_a = s.unary(vex::VPSHUFD, a[at], ODD_TWICE);
            let odd_b = if is_constant { b[at] } else { s.unary(vex::VPSHUFD, b[at], ODD_TWICE) };
            let (even, odd) = (s.binary(vex, a[at], b[at]), s.binary(vex, odd_a, odd_b));
            let even = s.unary(vex::VPSHUFD, even, ODD_TWICE);
            s.binary_with(vex::VPBLENDD, even, odd, 0b1010_1010)
        })
    }

    fn shift(&mut self, value: Value, kind: Shift, vex: Vex) -> Regs {
        let count = self.function.args(value)[1];
        let [a, counts] = self.operand_pair(value);
        if let Some(count) = self.function.constant(count) {
            return self.each_register(value, |s, at| s.shift_lanes(kind, a[at], count as u8 & 31));
        }
        let is_in_range = self.function.matches_constant(count, Op::And).is_some_and(|(_, bits)| bits < 32);
        let low_bits = self.vector_constant([31; 8]);
        self.each_register(value, |s, at| {
            let count = if is_in_range { counts[at] } else { s.binary(vex::VPAND, counts[at], low_bits) };
            s.binary(vex, a[at], count)
        })
    }

    /// Computes `value` as the inverse of `opposite`, and records that for users that can take `opposite` directly.
    fn complement(&mut self, value: Value, opposite: Regs) -> Regs {
        self.complements.insert(value, opposite);
        let ones = self.vector_constant([u32::MAX; 8]);
        self.each_register(value, |s, at| s.binary(vex::VPXOR, opposite[at], ones))
    }

    fn and(&mut self, value: Value) -> Regs {
        let args = self.function.args(value);
        let Some((opposite, other)) =
            [1, 0].into_iter().find_map(|at| Some((*self.complements.get(&args[at])?, args[1 - at])))
        else {
            return self.lanewise(value, vex::VPAND);
        };
        let other = self.vectors(other);
        self.each_register(value, |s, at| s.binary(vex::VPANDN, opposite[at], other[at]))
    }

    fn compare_integers(&mut self, value: Value) -> Regs {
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

    /// `predicate` is the immediate of `vcmpps`, and `mirrored` is the one for swapped operands.
    fn compare_floats(&mut self, value: Value, predicate: u8, mirrored: u8) -> Regs {
        let first = self.function.args(value)[0];
        let double = self.function[first].ty == Type::F64;
        let [a, b] = self.operand_pair(value);
        let (a, b, predicate) =
            if self.function.constant(first).is_some() { (b, a, mirrored) } else { (a, b, predicate) };
        let compare = |s: &mut Self, at: usize| s.binary_with(vex::VCMPPS.double_if(double), a[at], b[at], predicate);
        self.each_register(value, |s, part| {
            if !double {
                return compare(s, part);
            }
            let (low, high) = (compare(s, 2 * part), compare(s, 2 * part + 1));
            s.every_other_word(low, high, 0)
        })
    }

    fn blend(&mut self, value: Value) -> Regs {
        let args = self.function.args(value);
        let (mut mask, yes, no) = match self.complements.get(&args[0]) {
            Some(&opposite) => (opposite, args[2], args[1]),
            None => (self.vectors(args[0]), args[1], args[2]),
        };
        if self.halves(value) == 2 {
            mask = self.interleave(value, mask, mask);
        }
        let zeros = [yes, no].map(|arm| self.function.constant(arm) == Some(0));
        let [yes, no] = [yes, no].map(|arm| self.vectors(arm));
        self.each_register(value, |s, at| match zeros {
            [_, true] => s.binary(vex::VPAND, mask[at], yes[at]),
            [true, _] => s.binary(vex::VPANDN, mask[at], no[at]),
            _ => s.vector_result(|dst| X86Op::Blend { dst, no: no[at], yes: yes[at], mask: mask[at] }),
        })
    }

    /// The even (`which` is 0) or odd words of sixteen, in order.
    pub(super) fn every_other_word(&mut self, first: Reg, second: Reg, which: usize) -> Reg {
        let mixed = self.binary_with(vex::VSHUFPS, first, second, EVEN_AND_ODD[which]);
        self.unary(vex::VPERMQ, mixed, SWAP_MIDDLE)
    }

    /// The registers of a 64-bit `value`, from vectors of its low and its high words.
    fn interleave(&mut self, value: Value, low: Regs, high: Regs) -> Regs {
        let mut spread = [Reg::NONE; 2];
        self.each_register(value, |s, at| {
            if at % 2 == 0 {
                spread = [low[at / 2], high[at / 2]].map(|words| s.unary(vex::VPERMQ, words, SWAP_MIDDLE));
            }
            s.binary([vex::VUNPCKLPS, vex::VUNPCKHPS][at % 2], spread[0], spread[1])
        })
    }

    fn widening(&mut self, value: Value, vex: Vex) -> Regs {
        let narrow = self.vectors(self.function.args(value)[0]);
        self.each_register(value, |s, at| {
            let four = if at % 2 == 0 { narrow[at / 2] } else { s.upper_half(narrow[at / 2]) };
            s.unary(vex, four, 0)
        })
    }

    fn narrowing(&mut self, value: Value, vex: Vex) -> Regs {
        let wide = self.vectors(self.function.args(value)[0]);
        self.each_register(value, |s, part| {
            let [low, high] = [0, 1].map(|half| s.unary(vex, wide[2 * part + half], 0));
            s.binary_with(vex::VINSERTF128, low, high, 1)
        })
    }

    /// Converts eight floats to eight halves, packed into 128 bits.
    fn round_to_halves(&mut self, floats: Reg) -> Reg {
        self.vector_result(|dst| X86Op::Extract { vex: vex::VCVTPS2PH, imm: 0, dst, src: floats })
    }

    fn unpack_half(&mut self, value: Value) -> Regs {
        let bits = self.function.args(value)[0];
        let rounded = self.function.matches(bits, Op::PackHalf);
        let source = self.vectors(rounded.map_or(bits, |[floats]| floats));
        self.each_register(value, |s, part| {
            let halves = if rounded.is_some() {
                s.round_to_halves(source[part])
            } else {
                let twice = s.binary(vex::VPACKUSDW, source[part], source[part]);
                s.unary(vex::VPERMQ, twice, SWAP_MIDDLE)
            };
            s.unary(vex::VCVTPH2PS, halves, 0)
        })
    }
}
