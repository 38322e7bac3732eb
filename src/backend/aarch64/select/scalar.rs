//! Instruction selection for uniform integers and conditions, in general registers and the flags.

use super::Selector;
use crate::backend::aarch64::opcodes::{self, Cc, Opcode, Shift};
use crate::backend::aarch64::ops::{ArmOp, Condition, all_lanes};
use crate::backend::operands::Reg;
use crate::ir::{Op, Type, Value};

const SHIFTS: [(Op, Shift, Opcode); 3] = [
    (Op::Shl, Shift::Left, opcodes::LSL),
    (Op::Ushr, Shift::Right, opcodes::LSR),
    (Op::Sshr, Shift::Arithmetic, opcodes::ASR),
];

impl Selector<'_> {
    /// Computes a uniform value in a general register. `None` if it needs vector instructions.
    pub(super) fn select_scalar(&mut self, value: Value) -> Option<Reg> {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        if args.iter().any(|&arg| function[arg].ty.is_float()) {
            return None;
        }
        let wide = inst.ty == Type::I64;
        let extreme = |s: &mut Self, cc| {
            let (condition, yes, no) = (s.compare([args[0], args[1]], cc), s.scalar(args[0]), s.scalar(args[1]));
            s.scalar_result(|dst| ArmOp::Choose { dst, condition, yes, no })
        };
        let chain = |s: &mut Self, steps: &[Opcode]| {
            let source = s.scalar(args[0]);
            steps.iter().fold(source, |reg, &opcode| s.scalar_unary(opcode, reg))
        };
        Some(match inst.op {
            Op::FrameAddress => self.scalar_result(|dst| ArmOp::FrameAddress { offset: inst.imm as i32, dst }),
            Op::DataAddress => self.scalar_result(|dst| ArmOp::DataAddress { dst }),
            Op::LaneBits => self.lane_bits(args[0]),
            Op::AnyLane | Op::Ieq | Op::Ine | Op::Slt | Op::Sle | Op::Ult | Op::Ule => self.materialize(value),
            Op::Select => {
                let (condition, yes, no) = (self.condition(args[0]), self.scalar(args[1]), self.scalar(args[2]));
                self.scalar_result(|dst| ArmOp::Choose { dst, condition, yes, no })
            }
            Op::Iadd | Op::Isub | Op::And | Op::Or | Op::Xor => self.alu(inst.op, wide, [args[0], args[1]]),
            Op::Not if inst.ty == Type::Bool => chain(self, &[opcodes::EOR_IMMEDIATE]),
            Op::Not => {
                let bits = self.scalar(args[0]);
                self.scalar_binary(opcodes::MVN.wide_if(wide), bits, bits)
            }
            Op::Imul => self.on_scalars(opcodes::MUL.wide_if(wide), [args[0], args[1]]),
            Op::Udiv => self.on_scalars(opcodes::UDIV, [args[0], args[1]]),
            Op::Umulhi | Op::Smulhi => {
                let opcode = if inst.op == Op::Umulhi { opcodes::UMULL } else { opcodes::SMULL };
                let product = self.on_scalars(opcode, [args[0], args[1]]);
                self.scalar_unary(Opcode::shift_immediate(Shift::Right, true, 32), product)
            }
            op if let Some(&(_, shift, opcode)) = SHIFTS.iter().find(|(each, ..)| *each == op) => {
                match function.constant(args[1]) {
                    Some(count) => chain(self, &[Opcode::shift_immediate(shift, wide, count as u32 % inst.ty.bits())]),
                    None => self.on_scalars(opcode.wide_if(wide), [args[0], args[1]]),
                }
            }
            Op::Smin => extreme(self, Cc::LESS),
            Op::Smax => extreme(self, Cc::GREATER),
            Op::Umin => extreme(self, Cc::LOWER),
            Op::Umax => extreme(self, Cc::HIGHER),
            Op::Clz => chain(self, &[opcodes::CLZ]),
            Op::Ctz => chain(self, &[opcodes::RBIT, opcodes::CLZ]),
            Op::BitReverse => chain(self, &[opcodes::RBIT]),
            // A 32-bit addition of zero, which clears the high half.
            Op::Low => chain(self, &[opcodes::ADD_IMMEDIATE]),
            Op::High => chain(self, &[Opcode::shift_immediate(Shift::Right, true, 32)]),
            Op::Pack if function.constant(args[1]) == Some(0) => self.scalar(args[0]),
            Op::Pack => self.on_scalars(opcodes::ORR.wide_if(true).shifting(Shift::Left, 32), [args[0], args[1]]),
            _ => return None,
        })
    }

    fn on_scalars(&mut self, opcode: Opcode, sources: [Value; 2]) -> Reg {
        let [left, right] = sources.map(|source| self.scalar(source));
        self.scalar_binary(opcode, left, right)
    }

    /// An addition, a subtraction or a logical operation, with an immediate, a shift or a product folded in if it can
    /// be.
    fn alu(&mut self, op: Op, wide: bool, [a, b]: [Value; 2]) -> Reg {
        let (opcode, with_immediate) = match op {
            Op::Iadd => (opcodes::ADD, opcodes::ADD_IMMEDIATE),
            Op::Isub => (opcodes::SUB, opcodes::SUB_IMMEDIATE),
            Op::And => (opcodes::AND, opcodes::AND_IMMEDIATE),
            Op::Or => (opcodes::ORR, opcodes::ORR_IMMEDIATE),
            _ => (opcodes::EOR, opcodes::EOR_IMMEDIATE),
        };
        let (is_sum, ty) = (matches!(op, Op::Iadd | Op::Isub), self.function[a].ty);
        let immediate = self.function.constant(b).and_then(|bits| match op {
            Op::Iadd if ty.signed(bits) < 0 => {
                opcodes::SUB_IMMEDIATE.with_arithmetic_immediate(bits.wrapping_neg() & ty.mask())
            }
            _ if is_sum => with_immediate.with_arithmetic_immediate(bits),
            _ => with_immediate.with_logical_immediate(bits as u32).filter(|_| !wide),
        });
        if let Some(opcode) = immediate {
            let source = self.scalar(a);
            return self.scalar_unary(opcode.wide_if(wide), source);
        }
        for [plain, folded] in [[a, b], [b, a]].into_iter().take(if op == Op::Isub { 1 } else { 2 }) {
            for (shift_op, shift, _) in SHIFTS {
                if let Some((shifted, count)) = self.foldable_shift(folded, shift_op) {
                    return self.on_scalars(opcode.wide_if(wide).shifting(shift, count), [plain, shifted]);
                }
            }
            if let Some([x, y]) = self.foldable(folded, Op::Imul).filter(|_| is_sum) {
                let opcode = if op == Op::Iadd { opcodes::MADD } else { opcodes::MSUB }.wide_if(wide);
                let [left, right, addend] = [x, y, plain].map(|source| self.scalar(source));
                return self.scalar_result(|dst| ArmOp::MultiplyAdd { opcode, dst, left, right, addend });
            }
        }
        self.on_scalars(opcode.wide_if(wide), [a, b])
    }

    pub(super) fn lane_bits(&mut self, mask: Value) -> Reg {
        let parts = self.vectors(mask);
        self.bits_of(&parts[..self.parts()])
    }

    /// A bit for each lane of the wave that is not in the mask.
    pub(super) fn idle_lanes(&mut self, mask: Value) -> Reg {
        let parts = self.vectors(mask);
        let (active, all) = (self.bits_of(&parts[..self.parts()]), all_lanes(self.wave.lanes));
        match opcodes::EOR_IMMEDIATE.with_logical_immediate(all) {
            Some(opcode) => self.scalar_unary(opcode, active),
            None => self.scalar_binary(opcodes::MVN, active, active),
        }
    }

    /// A bit for each lane of a mask. NEON has nothing like x86's `movmskps`, so each lane is narrowed to 16 bits and
    /// masked to the bit of its own number, and the lanes are summed.
    fn bits_of(&mut self, parts: &[Reg]) -> Reg {
        let own_bits = |s: &mut Self, pair: &[Reg], first: u32| {
            let weights = std::array::from_fn(|word| 0x0002_0001 << (first + 2 * word as u32));
            let (narrow, weights) = (s.binary(opcodes::UZP1_8H, pair[0], pair[1]), s.vector_constant(weights));
            s.binary(opcodes::AND_16B, narrow, weights)
        };
        let weighted = match parts.len() {
            2 => own_bits(self, parts, 0),
            4 => {
                let (low, high) = (own_bits(self, parts, 0), own_bits(self, &parts[2..], 8));
                self.binary(opcodes::ORR_16B, low, high)
            }
            _ => {
                let (low, high) = (self.bits_of(&parts[..4]), self.bits_of(&parts[4..]));
                return self.scalar_binary(opcodes::ORR.shifting(Shift::Left, 16), low, high);
            }
        };
        let sum = self.unary(opcodes::ADDV_8H, weighted);
        self.scalar_unary(opcodes::UMOV_WORD, sum)
    }

    /// Combines registers, whose number is a power of two, as a balanced tree.
    fn reduce(&mut self, opcode: Opcode, regs: &[Reg]) -> Reg {
        let (low, high) = regs.split_at(regs.len() / 2);
        if low.is_empty() {
            return high[0];
        }
        let [low, high] = [low, high].map(|half| self.reduce(opcode, half));
        self.binary(opcode, low, high)
    }

    /// A comparison, as zero or one in a general register.
    pub(super) fn materialize(&mut self, value: Value) -> Reg {
        let condition = self.condition(value);
        self.scalar_result(|dst| ArmOp::Set { dst, condition })
    }

    /// The condition under which a uniform boolean is true. The register allocator does not track the flags, so a
    /// comparison is repeated at each use.
    pub(super) fn condition(&mut self, value: Value) -> Condition<Reg> {
        let (function, mut value, mut inverted) = (self.function, value, false);
        while let Some([opposite]) = function.matches(value, Op::Not) {
            (value, inverted) = (opposite, !inverted);
        }
        let args = function.args(value);
        let mut compare = |cc| self.compare([args[0], args[1]], cc);
        let condition = match function[value].op {
            Op::Ieq | Op::Feq => compare(Cc::EQUAL),
            Op::Ine | Op::Fne => compare(Cc::NOT_EQUAL),
            Op::Slt => compare(Cc::LESS),
            Op::Sle => compare(Cc::LESS_OR_EQUAL),
            Op::Ult => compare(Cc::LOWER),
            Op::Ule | Op::Fle => compare(Cc::LOWER_OR_SAME),
            Op::Flt => compare(Cc::MINUS),
            Op::AnyLane => self.any_lane(args[0]),
            _ => Condition { test: opcodes::CMP_IMMEDIATE, cc: Cc::NOT_EQUAL, left: self.scalar(value), right: None },
        };
        if inverted { condition.inverted() } else { condition }
    }

    fn compare(&mut self, [a, b]: [Value; 2], cc: Cc) -> Condition<Reg> {
        let ty = self.function[a].ty;
        if ty.is_float() {
            let [left, right] = [a, b].map(|float| self.vectors(float)[0]);
            return Condition { test: opcodes::FCMP.double_if(ty == Type::F64), cc, left, right: Some(right) };
        }
        let (a, b, cc) = if self.function.constant(a).is_some() { (b, a, cc.mirrored()) } else { (a, b, cc) };
        let immediate = self.function.constant(b).and_then(|bits| {
            let negated = || opcodes::CMN_IMMEDIATE.with_arithmetic_immediate(bits.wrapping_neg() & ty.mask());
            opcodes::CMP_IMMEDIATE.with_arithmetic_immediate(bits).or_else(negated)
        });
        let (left, right) = (self.scalar(a), immediate.is_none().then(|| self.scalar(b)));
        Condition { test: immediate.unwrap_or(opcodes::CMP).wide_if(ty == Type::I64), cc, left, right }
    }

    /// Narrows a mask to 64 bits, and tests those in a general register.
    fn any_lane(&mut self, mask: Value) -> Condition<Reg> {
        let parts = self.parts();
        let (test, narrow) = if let Some(&opposite) = self.complements.get(&mask) {
            // Some lane is set unless the complement is all ones, which `cmn` with 1 tests.
            let all = self.reduce(opcodes::AND_16B, &opposite[..parts]);
            (opcodes::CMN_IMMEDIATE.with_arithmetic_immediate(1).expect("one fits"), self.unary(opcodes::XTN_4H, all))
        } else {
            // `addhn` adds and narrows at once, and the high half of the sum of two masks is their union.
            let regs = self.vectors(mask);
            let [low, high] = [0, parts / 2].map(|first| self.reduce(opcodes::ORR_16B, &regs[first..][..parts / 2]));
            (opcodes::CMP_IMMEDIATE, self.binary(opcodes::ADDHN_4H, low, high))
        };
        let left = self.scalar_unary(opcodes::UMOV_LOW, narrow);
        Condition { test: test.wide_if(true), cc: Cc::NOT_EQUAL, left, right: None }
    }
}
