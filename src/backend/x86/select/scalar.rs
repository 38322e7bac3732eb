//! Instruction selection for uniform integers and conditions, in general registers and the flags.

use super::Selector;
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{Address, Alu, BitCount, Cc, Condition, Shift, X86Op};
use crate::ir::{Op, Type, Value};

impl Selector<'_> {
    pub(super) fn select_scalar(&mut self, value: Value) -> Reg {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let wide = inst.ty == Type::I64;
        match inst.op {
            Op::FrameAddress => {
                return self
                    .scalar_result(|dst| X86Op::Lea { dst, address: Address::new(Reg::FRAME, inst.imm as i32) });
            }
            Op::DataAddress => return self.scalar_result(|dst| X86Op::DataAddress { dst }),
            Op::LaneBits => return self.lane_bits(args[0]),
            Op::AnyLane | Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => {
                let condition = self.condition(value);
                return self.scalar_result(|dst| X86Op::Set { dst, condition });
            }
            Op::Select => {
                let condition = self.condition(args[0]);
                let [yes, no] = [1, 2].map(|at| self.scalar(args[at]));
                return self.scalar_result(|dst| X86Op::Cmov { dst, condition, yes, no });
            }
            _ => {}
        }
        let a = self.scalar(args[0]);
        let b = args.get(1).map_or(Reg::NONE, |&arg| self.scalar(arg));
        let shift = |selector: &mut Self, kind| match function.constant(args[1]) {
            Some(count) => selector.shift_immediate(kind, wide, a, count as u8 & 31),
            None => selector.scalar_result(|dst| X86Op::Shift { kind, wide, dst, src: a, count: b }),
        };
        let choose = |selector: &mut Self, cc, yes, no| {
            selector.scalar_result(|dst| X86Op::Cmov { dst, condition: Condition::compare(wide, a, cc, b), yes, no })
        };
        match inst.op {
            Op::Iadd => self.alu(Alu::Add, wide, a, b),
            Op::Isub => self.alu(Alu::Sub, wide, a, b),
            Op::And => self.alu(Alu::And, wide, a, b),
            Op::Or => self.alu(Alu::Or, wide, a, b),
            Op::Xor => self.alu(Alu::Xor, wide, a, b),
            Op::Not => {
                // A wide operation extends the immediate's sign.
                let ones = self.immediate(inst.ty.mask() as u32);
                self.alu(Alu::Xor, wide, a, ones)
            }
            Op::Imul => self.scalar_result(|dst| X86Op::Multiply { dst, left: a, right: b }),
            Op::Udiv => self.scalar_result(|dst| X86Op::Divide { dst, left: a, right: b }),
            Op::Umulhi | Op::Smulhi => {
                self.scalar_result(|dst| X86Op::MultiplyHigh { signed: inst.op == Op::Smulhi, dst, left: a, right: b })
            }
            Op::Shl => shift(self, Shift::Left),
            Op::Ushr => shift(self, Shift::Right),
            Op::Sshr => shift(self, Shift::Arithmetic),
            Op::Smin => choose(self, Cc::LESS, a, b),
            Op::Smax => choose(self, Cc::LESS, b, a),
            Op::Umin => choose(self, Cc::BELOW, a, b),
            Op::Umax => choose(self, Cc::BELOW, b, a),
            Op::Clz => self.scalar_result(|dst| X86Op::CountBits { count: BitCount::LeadingZeros, dst, src: a }),
            Op::Ctz => self.scalar_result(|dst| X86Op::CountBits { count: BitCount::TrailingZeros, dst, src: a }),
            Op::Low => self.scalar_result(|dst| X86Op::Truncate { dst, src: a }),
            Op::High => self.high_word(a),
            Op::Pack if function.constant(args[1]) == Some(0) && !self.code.is_constant(a) => a,
            Op::Pack => {
                let high = self.shift_immediate(Shift::Left, wide, b, 32);
                self.alu(Alu::Or, wide, a, high)
            }
            op => unreachable!("{op:?} is not legal on scalars"),
        }
    }

    pub(super) fn alu(&mut self, op: Alu, wide: bool, left: Reg, right: Reg) -> Reg {
        self.scalar_result(|dst| X86Op::Alu { op, wide, dst, left, right })
    }

    pub(super) fn shift_immediate(&mut self, kind: Shift, wide: bool, src: Reg, count: u8) -> Reg {
        self.scalar_result(|dst| X86Op::ShiftImmediate { kind, wide, count, dst, src })
    }

    pub(super) fn alu_constant(&mut self, op: Alu, a: Reg, bits: u32) -> Reg {
        let constant = self.immediate(bits);
        self.alu(op, false, a, constant)
    }

    pub(super) fn high_word(&mut self, reg: Reg) -> Reg {
        self.shift_immediate(Shift::Right, true, reg, 32)
    }

    /// The condition under which a uniform boolean is true. Flags are not allocated, so a comparison is repeated at
    /// each use.
    pub(super) fn condition(&mut self, mut value: Value) -> Condition<Reg> {
        let function = self.function;
        let mut inverted = false;
        while let Some([opposite]) = function.matches(value, Op::Not) {
            (value, inverted) = (opposite, !inverted);
        }
        let args = function.args(value);
        let compared = match function[value].op {
            Op::Ieq => Some(Cc::EQUAL),
            Op::Ine => Some(Cc::NOT_EQUAL),
            Op::Slt => Some(Cc::LESS),
            Op::Sle => Some(Cc::LESS_OR_EQUAL),
            Op::Ult => Some(Cc::BELOW),
            Op::Ule => Some(Cc::BELOW_OR_EQUAL),
            _ => None,
        };
        let condition = if let Some(cc) = compared {
            let wide = function[args[0]].ty == Type::I64;
            let [a, b] = [0, 1].map(|at| self.scalar(args[at]));
            let (left, cc, right) = if self.code.is_constant(a) { (b, cc.mirrored(), a) } else { (a, cc, b) };
            Condition::compare(wide, left, cc, right)
        } else if function[value].op == Op::AnyLane {
            self.any_lane(args[0])
        } else if let Some(&mask) = self.broadcasts.get(&value) {
            self.any_of(&[mask])
        } else {
            Condition::compare(false, self.scalar(value), Cc::NOT_EQUAL, self.immediate(0))
        };
        if inverted { condition.inverted() } else { condition }
    }
}
