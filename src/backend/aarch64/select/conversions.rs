//! Instruction selection for conversions, and for the arithmetic on halves that `legalize` wrapped in them.

use super::float_ranges::Nans;
use super::{MAX_REGS, Regs, Selector, repeated};
use crate::backend::aarch64::opcodes::{self, Opcode};
use crate::backend::operands::Reg;
use crate::ir::{Op, Type, Value, from_f64, to_f64};

/// The least float that overflows a signed word.
const OVERFLOW: f64 = (1u32 << 31) as f64;

impl Selector<'_> {
    /// `None` if it is not a conversion.
    pub(super) fn select_conversion(&mut self, value: Value) -> Option<Regs> {
        let (inst, &source) = (&self.function[value], self.function.args(value).first()?);
        let (to_double, from_double) = (inst.ty == Type::F64, self.function[source].ty == Type::F64);
        Some(match inst.op {
            Op::StoF if to_double => self.widen(value, opcodes::SXTL_2D, Some(opcodes::SCVTF)),
            Op::UtoF if to_double => self.widen(value, opcodes::UXTL_2D, Some(opcodes::UCVTF)),
            Op::StoF => self.chain(value, source, &[opcodes::SCVTF]),
            Op::UtoF => self.chain(value, source, &[opcodes::UCVTF]),
            Op::FtoS => self.float_to_signed(value),
            Op::FtoU if from_double => {
                self.narrow_by(value, source, &[opcodes::FCVTZU.double_if(true), opcodes::UQXTN_2S])
            }
            Op::FtoU => self.chain(value, source, &[opcodes::FCVTZU]),
            Op::Fconvert if to_double => self.widen(value, opcodes::FCVTL.double_if(true), None),
            Op::Fconvert => self.narrow_by(value, source, &[opcodes::FCVTN.double_if(true)]),
            Op::Low | Op::High => {
                let whole = self.vectors(source);
                self.narrow(value, if inst.op == Op::Low { opcodes::UZP1_4S } else { opcodes::UZP2_4S }, |_, at| {
                    whole[at]
                })
            }
            Op::Pack => {
                let [low, high] = self.operands(value);
                self.interleave(value, low, high)
            }
            Op::PackHalf if let Some(regs) = self.half_arithmetic(source) => regs,
            Op::PackHalf => self.chain(value, source, &[opcodes::FCVTN, opcodes::UXTL_4S]),
            Op::UnpackHalf => self.unpack_half(value, source),
            _ => return None,
        })
    }

    /// The registers of a 64-bit `value`, from vectors of its low and its high words.
    pub(super) fn interleave(&mut self, value: Value, low: Regs, high: Regs) -> Regs {
        self.each_register(value, |s, at| {
            s.binary([opcodes::ZIP1_4S, opcodes::ZIP2_4S][at % 2], low[at / 2], high[at / 2])
        })
    }

    /// Makes doubles of words: `extend` widens half a register, and `convert` follows it.
    fn widen(&mut self, value: Value, extend: Opcode, convert: Option<Opcode>) -> Regs {
        let [narrow] = self.operands(value);
        self.each_register(value, |s, at| {
            let wide = s.unary(extend.upper_half_if(at % 2 == 1), narrow[at / 2]);
            convert.map_or(wide, |convert| s.unary(convert.double_if(true), wide))
        })
    }

    /// Computes each part of `value` by joining what `half` gives for the two registers of a 64-bit source.
    pub(super) fn narrow(&mut self, value: Value, join: Opcode, half: impl Fn(&mut Self, usize) -> Reg) -> Regs {
        self.each_register(value, |s, part| {
            let low = half(s, 2 * part);
            let high = if s.varying[value] { half(s, 2 * part + 1) } else { low };
            s.binary(join, low, high)
        })
    }

    /// Makes words of doubles, by steps that leave two in the low half of a register.
    fn narrow_by(&mut self, value: Value, source: Value, steps: &[Opcode]) -> Regs {
        let wide = self.vectors(source);
        self.narrow(value, opcodes::ZIP1_2D, |s, at| steps.iter().fold(wide[at], |reg, &step| s.unary(step, reg)))
    }

    /// Arm saturates, and makes zero of a NaN. The IR gives the minimum in both cases.
    fn float_to_signed(&mut self, value: Value) -> Regs {
        let rounded = self.function.args(value)[0];
        let (ty, range) = (self.function[rounded].ty, self.ranges[rounded]);
        // Singles near the limit are whole, so whether one overflows can be seen before it is rounded.
        let roundings = [(Op::Floor, opcodes::FCVTMS), (Op::Ceil, opcodes::FCVTPS), (Op::RoundEven, opcodes::FCVTNS)];
        let folded = roundings.into_iter().find_map(|(op, opcode)| Some((self.function.matches(rounded, op)?, opcode)));
        let ([source], opcode) = folded.filter(|_| ty == Type::F32).unwrap_or(([rounded], opcodes::FCVTZS));
        let saturated = match ty {
            Type::F64 => self.narrow_by(value, source, &[opcode.double_if(true), opcodes::SQXTN_2S]),
            _ => self.chain(value, source, &[opcode]),
        };
        if range.nans == Nans::None && range.max < OVERFLOW {
            return saturated;
        }
        let (floats, limit) = (self.vectors(source), self.vector_constant(repeated(from_f64(ty, OVERFLOW), ty)));
        let compare = |s: &mut Self, at: usize| s.binary(opcodes::FCMGT.double_if(ty == Type::F64), limit, floats[at]);
        let fits = if ty == Type::F64 {
            self.narrow(value, opcodes::UZP1_4S, compare)
        } else {
            self.each_register(value, compare)
        };
        let minimum = self.vector_constant([1 << 31; 4]);
        self.each_register(value, |s, at| s.blend(fits[at], saturated[at], minimum))
    }

    fn unpack_half(&mut self, value: Value, bits: Value) -> Regs {
        let function = self.function;
        let (source, narrow) = match function[bits].op {
            Op::PackHalf if self.half_operation(function.args(bits)[0]).is_none() => {
                (function.args(bits)[0], opcodes::FCVTN)
            }
            Op::Ushr if let Some((word, 16)) = function.matches_constant(bits, Op::Ushr) => {
                (word, opcodes::SHRN_4H_BY_16)
            }
            Op::And if let Some((word, 0xffff)) = function.matches_constant(bits, Op::And) => (word, opcodes::XTN_4H),
            _ => (bits, opcodes::XTN_4H),
        };
        self.chain(value, source, &[narrow, opcodes::FCVTL])
    }

    /// Whether a single is a half that was widened, or a constant that a half can hold.
    fn is_half(&self, single: Value) -> bool {
        let inst = &self.function[single];
        let is_exact = |number| to_f64(Type::F16, from_f64(Type::F16, number)) == number;
        inst.op == Op::UnpackHalf || (inst.op, inst.ty) == (Op::Const, Type::F32) && is_exact(to_f64(inst.ty, inst.imm))
    }

    fn has_half_operands(&self, value: Value) -> bool {
        self.extensions.halves && self.function.args(value).iter().all(|&arg| self.is_half(arg))
    }

    /// The two operands of `value` as halves, each in the low bits of a word, if they are halves and the CPU can
    /// compute with those.
    pub(super) fn half_operands(&mut self, value: Value) -> Option<[Regs; 2]> {
        let (function, args) = (self.function, self.function.args(value));
        self.has_half_operands(value).then(|| {
            [args[0], args[1]].map(|single| match function.constant(single) {
                Some(bits) => {
                    [self.vector_constant([from_f64(Type::F16, to_f64(Type::F32, bits)) as u32; 4]); MAX_REGS]
                }
                None => self.vectors(function.args(single)[0]),
            })
        })
    }

    /// The instruction on halves that gives the same bits as rounding `single` to a half, if there is one.
    ///
    /// Rounding twice is harmless for these, since a single has more than twice a half's digits, and they keep the
    /// upper half of a word zero. A fused multiply-add lacks the first property, and a division the second.
    fn half_operation(&self, single: Value) -> Option<Opcode> {
        let opcode = match self.function[single].op {
            Op::Fadd => opcodes::FADD_8H,
            Op::Fsub => opcodes::FSUB_8H,
            Op::Fmul => opcodes::FMUL_8H,
            _ => return None,
        };
        self.has_half_operands(single).then_some(opcode)
    }

    fn half_arithmetic(&mut self, single: Value) -> Option<Regs> {
        let (opcode, [a, b]) = (self.half_operation(single)?, self.half_operands(single)?);
        Some(self.each_register(single, |s, at| s.binary(opcode, a[at], b[at])))
    }
}
