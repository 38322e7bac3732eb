//! Instruction selection for arithmetic in vector registers.
//!
//! Float operands keep their order, since the first NaN wins, unless one is a constant other than a NaN.

use super::{Regs, Selector, repeated};
use crate::backend::operands::Reg;
use crate::backend::vector_values::{lane_table, leading_registers};
use crate::backend::x86::ops::{Shift, X86Op};
use crate::backend::x86::vex::{self, Vex};
use crate::ir::{Op, Type, Value, to_f64};
use crate::target::RegClass;

/// The sign bit of each byte of a word.
const TOP_BITS: u32 = 0x8080_8080;

impl Selector<'_> {
    pub(super) fn select_vector(&mut self, value: Value) -> Regs {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let (sign, lanes) = (1 << (inst.ty.bits() - 1), self.isa.lanes());
        let is_dot_product = |value| matches!(function[value].op, Op::Sdot4 | Op::Udot4 | Op::Sudot4);
        match inst.op {
            Op::Lane => self.each_register(value, |s, part| {
                s.lane_constant(|lane| ((lanes * part + lane) as u32).wrapping_mul(inst.imm as u32))
            }),
            Op::LaneTable => {
                let table = lane_table(function, value);
                self.each_register(value, |s, part| s.lane_constant(|lane| table[lanes * part + lane]))
            }
            Op::Select if let Some(leading) = leading_registers(function, value, lanes) => {
                let [yes, no] = [1, 2].map(|at| self.vectors(args[at]));
                self.each_register(value, |_, part| if part < leading { yes[part] } else { no[part] })
            }
            Op::Splat | Op::Bitcast => self.vectors(args[0]),
            Op::And | Op::Or | Op::Xor | Op::Not | Op::Select if self.vector_class(value) == RegClass::Mask => {
                self.mask_logic(value)
            }
            Op::And | Op::Or | Op::Xor | Op::Not => self.logic(value),
            Op::Select => self.blend(value),
            Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => self.compare_integers(value),
            Op::Feq | Op::Fne | Op::Flt | Op::Fle => self.compare_floats(value),

            Op::Iadd if let Some(at) = args.iter().position(|&arg| is_dot_product(arg) && self.can_fuse(arg)) => {
                let addend = self.vectors(args[1 - at]);
                self.dot_product(args[at], Some(addend))
            }
            _ if is_dot_product(value) => self.dot_product(value, None),
            _ if let Some(vex) = self.lanewise_instruction(value) => self.lanewise(value, vex),
            Op::MultiplyHalves => self.lanewise(value, vex::VPMULLW),
            Op::UmulhiHalves => self.lanewise(value, vex::VPMULHUW),
            Op::SmaxHalves => self.lanewise(value, vex::VPMAXSW),
            Op::Sdot2 => self.lanewise(value, vex::VPMADDWD),
            Op::HighBytes => {
                let words = self.vectors(args[0]);
                self.each_register(value, |s, at| s.shift_halves(Shift::Right, words[at], 8))
            }
            Op::Umulhi => self.multiply_high(value, vex::VPMULUDQ),
            Op::Smulhi => self.multiply_high(value, vex::VPMULDQ),
            Op::Shl => self.shift(value, Shift::Left, vex::VPSLLVD),
            Op::Ushr => self.shift(value, Shift::Right, vex::VPSRLVD),
            Op::Sshr => self.shift(value, Shift::Arithmetic, vex::VPSRAVD),
            Op::Clz => self.lanewise_unary(value, vex::VPLZCNTD, 0),

            Op::Fsqrt => self.lanewise_unary(value, vex::VSQRTPS.double_if(inst.ty == Type::F64), 0),
            Op::Ffma => self.fused(value, vex::VFMADD132PS),
            Op::Ffms => self.fused(value, vex::VFMSUB132PS),
            Op::Ffnma => self.fused(value, vex::VFNMADD132PS),
            Op::Fneg => self.with_bits(value, vex::VPXOR, sign),
            Op::Fabs => self.with_bits(value, vex::VPAND, sign - 1),
            Op::RoundEven => self.round(value, 0),
            Op::Floor => self.round(value, 1),
            Op::Ceil => self.round(value, 2),
            Op::Trunc => self.round(value, 3),

            Op::StoF | Op::UtoF | Op::FtoS | Op::FtoU | Op::Fconvert => self.select_conversion(value),
            Op::Low | Op::High => {
                let whole = self.vectors(args[0]);
                let which = usize::from(inst.op == Op::High);
                self.each_register(value, |s, part| s.every_other_word(whole[2 * part], whole[2 * part + 1], which))
            }
            Op::Pack => {
                let [low, high] = [0, 1].map(|at| self.vectors(args[at]));
                self.interleave(value, low, high)
            }
            Op::PackHalf => self.pack_half(value),
            Op::UnpackHalf => self.unpack_half(value),
            op => unreachable!("{op:?} is not legal on vectors"),
        }
    }

    /// The instruction for a value, if it is arithmetic on two operands with an element for each lane.
    pub(super) fn lanewise_instruction(&self, value: Value) -> Option<Vex> {
        let float = |vex: Vex| vex.double_if(self.function[value].ty == Type::F64);
        Some(match self.function[value].op {
            Op::Iadd => vex::VPADDD,
            Op::Isub => vex::VPSUBD,
            Op::Imul => vex::VPMULLD,
            Op::Smin => vex::VPMINSD,
            Op::Smax => vex::VPMAXSD,
            Op::Umin => vex::VPMINUD,
            Op::Umax => vex::VPMAXUD,
            Op::Fadd => float(vex::VADDPS),
            Op::Fsub => float(vex::VSUBPS),
            Op::Fmul => float(vex::VMULPS),
            Op::Fdiv => float(vex::VDIVPS),
            Op::Fmin => float(vex::VMINPS),
            Op::Fmax => float(vex::VMAXPS),
            _ => return None,
        })
    }

    /// Whether a value is a constant other than a NaN.
    fn is_non_nan_constant(&self, value: Value) -> bool {
        let ty = self.function[value].ty;
        self.function.constant(value).is_some_and(|bits| !to_f64(ty, bits).is_nan())
    }

    /// The first two operands, with a constant second if the operation allows: only the second may be in memory.
    pub(super) fn operand_pair(&mut self, value: Value) -> [Regs; 2] {
        let args = self.function.args(value);
        let commutes = matches!(self.function[value].op, Op::Fadd | Op::Fmul | Op::Ffma | Op::Ffms | Op::Ffnma);
        if commutes && self.is_non_nan_constant(args[0]) { [1, 0] } else { [0, 1] }.map(|at| self.vectors(args[at]))
    }

    pub(super) fn lanewise(&mut self, value: Value, vex: Vex) -> Regs {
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
            s.blend_lanes(0xaaaa, odd, even)
        })
    }

    /// Shifts each 16-bit half of each word.
    fn shift_halves(&mut self, kind: Shift, src: Reg, count: u8) -> Reg {
        self.shift_by(vex::VPSLLW_GROUP, kind.vector_extension(), src, count)
    }

    /// A dot product of packed bytes, plus any addend.
    fn dot_product(&mut self, value: Value, addend: Option<Regs>) -> Regs {
        let (op, [a, b]) = (self.function[value].op, self.operand_pair(value));
        // Bytes whose top bits are masked off, such as 4-bit weights, are the same whether signed or unsigned.
        let are_small = [0, 1].map(|at| {
            let masked = self.function.matches_constant(self.function.args(value)[at], Op::And);
            masked.is_some_and(|(_, kept)| kept & u64::from(TOP_BITS) == 0)
        });
        let (op, a, b, is_unsigned_small) = match (op, are_small) {
            (Op::Sdot4 | Op::Sudot4, [_, true]) | (Op::Udot4, [true, true]) => (Op::Sudot4, a, b, true),
            (Op::Sdot4, [true, _]) => (Op::Sudot4, b, a, true),
            (Op::Udot4, [true, _]) => (Op::Sudot4, a, b, false),
            (Op::Udot4, [_, true]) => (Op::Sudot4, b, a, false),
            _ => (op, a, b, false),
        };
        self.each_register(value, |s, at| {
            let addend = addend.map(|regs| regs[at]);
            if s.isa.has_vnni {
                return s.vnni_dot_product(op, a[at], b[at], addend);
            }
            if is_unsigned_small {
                // `vpmaddubsw` saturates each pair's sum, which cannot overflow with factors below 128.
                let (pairs, ones) = (s.binary(vex::VPMADDUBSW, b[at], a[at]), s.splat_constant(0x0001_0001));
                let sum = s.binary(vex::VPMADDWD, pairs, ones);
                return addend.map_or(sum, |addend| s.binary(vex::VPADDD, sum, addend));
            }
            let [[a_even, a_odd], [b_even, b_odd]] =
                [(a[at], op != Op::Udot4), (b[at], op == Op::Sdot4)].map(|(word, is_signed)| {
                    let extend = if is_signed { Shift::Arithmetic } else { Shift::Right };
                    [s.shift_halves(Shift::Left, word, 8), word].map(|high_bytes| s.shift_halves(extend, high_bytes, 8))
                });
            let (even, odd) = (s.binary(vex::VPMADDWD, a_even, b_even), s.binary(vex::VPMADDWD, a_odd, b_odd));
            [odd].into_iter().chain(addend).fold(even, |sum, term| s.binary(vex::VPADDD, sum, term))
        })
    }

    /// `vpdpbusd` multiplies unsigned bytes by signed ones. Bytes of the wrong kind are moved into range by flipping
    /// their top bits, and a second product takes that bias out.
    fn vnni_dot_product(&mut self, op: Op, a: Reg, b: Reg, addend: Option<Reg>) -> Reg {
        let (zero, top_bits) = (self.splat_constant(0), self.splat_constant(TOP_BITS));
        let dot = |s: &mut Self, first, [second, third]: [Reg; 2]| {
            s.vector_result(|dst| X86Op::Ternary { vex: vex::VPDPBUSD, dst, first, second, third })
        };
        let (factors, bias) = match op {
            Op::Sdot4 => ([self.binary(vex::VPXOR, a, top_bits), b], [top_bits, b]),
            Op::Udot4 => ([a, self.binary(vex::VPXOR, b, top_bits)], [a, top_bits]),
            _ => return dot(self, addend.unwrap_or(zero), [b, a]),
        };
        let (biased, bias) = (dot(self, addend.unwrap_or(zero), factors), dot(self, zero, bias));
        self.binary(vex::VPSUBD, biased, bias)
    }
}
