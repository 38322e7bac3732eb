//! Instruction selection for uniform integers and conditions, in general registers and the flags.

use super::Selector;
use crate::ir::{Op, Type, Value};
use crate::x86::machine::{Alu, Cc, FlagTest, Opcode, Reg, Shift};
use crate::x86::vex;

impl Selector<'_> {
    pub(super) fn select_scalar(&mut self, value: Value) -> Reg {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        let wide = inst.ty == Type::I64;
        match inst.op {
            Op::FrameAddress => return self.scalar_result(Opcode::Address, &[Reg::FRAME], inst.imm as i32),
            Op::DataAddress => return self.scalar_result(Opcode::DataAddress, &[], 0),
            Op::LaneBits => return self.lane_bits(args[0]),
            Op::AnyLane | Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => {
                let (test, cc, operands) = self.condition(value);
                return self.scalar_result(Opcode::Set(test, cc), &operands, 0);
            }
            Op::Select => {
                let (test, cc, [a, b]) = self.condition(args[0]);
                let [yes, no] = [1, 2].map(|at| self.scalar(args[at]));
                return self.scalar_result(Opcode::Cmov(test, cc), &[a, b, yes, no], 0);
            }
            _ => {}
        }
        let a = self.scalar(args[0]);
        let b = args.get(1).map_or(Reg::NONE, |&arg| self.scalar(arg));
        let shift = |selector: &mut Self, kind| match function.constant(args[1]) {
            Some(count) => selector.scalar_result(Opcode::Shift { kind, wide }, &[a], count as i32 & 31),
            None => selector.scalar_result(Opcode::Shift { kind, wide }, &[a, b], 0),
        };
        let choose = |selector: &mut Self, cc, yes, no| {
            selector.scalar_result(Opcode::Cmov(FlagTest::Compare { wide }, cc), &[a, b, yes, no], 0)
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
            Op::Imul => self.scalar_result(Opcode::Multiply, &[a, b], 0),
            Op::Umulhi | Op::Smulhi => {
                self.scalar_result(Opcode::MultiplyHigh { signed: inst.op == Op::Smulhi }, &[a, b], 0)
            }
            Op::Shl => shift(self, Shift::Left),
            Op::Ushr => shift(self, Shift::Right),
            Op::Sshr => shift(self, Shift::Arithmetic),
            Op::Smin => choose(self, Cc::LESS, a, b),
            Op::Smax => choose(self, Cc::LESS, b, a),
            Op::Umin => choose(self, Cc::BELOW, a, b),
            Op::Umax => choose(self, Cc::BELOW, b, a),
            Op::Clz => self.scalar_result(Opcode::LeadingZeros, &[a], 0),
            Op::Ctz => self.scalar_result(Opcode::TrailingZeros, &[a], 0),
            Op::Low => self.scalar_result(Opcode::Truncate, &[a], 0),
            Op::High => self.high_word(a),
            Op::Pack => {
                let high = self.scalar_result(Opcode::Shift { kind: Shift::Left, wide }, &[b], 32);
                self.alu(Alu::Or, wide, a, high)
            }
            op => unreachable!("{op:?} is not legal on scalars"),
        }
    }

    pub(super) fn alu(&mut self, op: Alu, wide: bool, a: Reg, b: Reg) -> Reg {
        self.scalar_result(Opcode::Alu { op, wide }, &[a, b], 0)
    }

    pub(super) fn alu_constant(&mut self, op: Alu, a: Reg, bits: u32) -> Reg {
        let constant = self.immediate(bits);
        self.alu(op, false, a, constant)
    }

    pub(super) fn high_word(&mut self, reg: Reg) -> Reg {
        self.scalar_result(Opcode::Shift { kind: Shift::Right, wide: true }, &[reg], 32)
    }

    pub(super) fn lane_bits(&mut self, mask: Value) -> Reg {
        let parts = self.vectors(mask);
        let mut bits = Reg::NONE;
        for (at, &part) in parts[..self.parts()].iter().enumerate() {
            let own = self.scalar_result(Opcode::Vector(vex::VMOVMSKPS), &[Reg::NONE, part], 0);
            bits = if at == 0 {
                own
            } else {
                let moved = self.scalar_result(Opcode::Shift { kind: Shift::Left, wide: false }, &[own], 8 * at as i32);
                self.alu(Alu::Or, false, moved, bits)
            };
        }
        bits
    }

    /// The test, condition code and operands that put a uniform boolean into the flags. Flags are not allocated, so a
    /// comparison is repeated at each use.
    pub(super) fn condition(&mut self, mut value: Value) -> (FlagTest, Cc, [Reg; 2]) {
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
        let (test, cc, operands) = if let Some(cc) = compared {
            let test = FlagTest::Compare { wide: function[args[0]].ty == Type::I64 };
            let [a, b] = [0, 1].map(|at| self.scalar(args[at]));
            if self.code.is_constant(a) { (test, cc.mirrored(), [b, a]) } else { (test, cc, [a, b]) }
        } else if let Some(&opposite) =
            function.matches(value, Op::AnyLane).and_then(|[mask]| self.complements.get(&mask))
        {
            let all =
                opposite[1..self.parts()].iter().fold(opposite[0], |all, &part| self.binary(vex::VPAND, all, part));
            (FlagTest::Lanes, Cc::BELOW.inverted(), [all, self.vector_constant([u32::MAX; 8])])
        } else if function[value].op == Op::AnyLane {
            let parts = self.vectors(args[0]);
            let any = parts[1..self.parts()].iter().fold(parts[0], |any, &part| self.binary(vex::VPOR, any, part));
            (FlagTest::Lanes, Cc::NOT_EQUAL, [any, any])
        } else {
            (FlagTest::Compare { wide: false }, Cc::NOT_EQUAL, [self.scalar(value), self.immediate(0)])
        };
        (test, if inverted { cc.inverted() } else { cc }, operands)
    }
}
