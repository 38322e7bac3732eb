//! Instruction selection for float arithmetic and comparisons.

use super::float_ranges::Nans;
use super::{Element, MAX_REGS, Regs, Selector, repeated};
use crate::backend::aarch64::opcodes::{self, Opcode};
use crate::backend::operands::Location;
use crate::ir::{Op, Type, Value};
use crate::target::RegClass;

impl Selector<'_> {
    /// `None` if it is not such an operation.
    pub(super) fn select_float(&mut self, value: Value) -> Option<Regs> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let double = inst.ty == Type::F64;
        let binary = |s: &mut Self, opcode: Opcode, sources| s.lanewise(value, opcode.double_if(double), sources);
        let unary = |s: &mut Self, opcode: Opcode| s.chain(value, args[0], &[opcode.double_if(double)]);
        Some(match inst.op {
            Op::Fadd => binary(self, opcodes::FADD, [args[0], args[1]]),
            Op::Fsub => binary(self, opcodes::FSUB, [args[0], args[1]]),
            Op::Fdiv => binary(self, opcodes::FDIV, [args[0], args[1]]),
            Op::Fmul => {
                let (opcode, [a, b]) = self.factors([args[0], args[1]], opcodes::FMUL, opcodes::FMUL_BY_LANE);
                self.each_register(value, |s, at| s.binary(opcode, a[at], b[at]))
            }
            Op::Ffma | Op::Ffms | Op::Ffnma => self.fused(value),
            Op::Fmin | Op::Fmax => self.min_or_max(value),
            Op::Fsqrt => unary(self, opcodes::FSQRT),
            Op::Fneg => unary(self, opcodes::FNEG),
            Op::Fabs if let Some(sources) = self.foldable(args[0], Op::Fsub) => binary(self, opcodes::FABD, sources),
            Op::Fabs => unary(self, opcodes::FABS),
            Op::RoundEven => unary(self, opcodes::FRINTN),
            Op::Floor => unary(self, opcodes::FRINTM),
            Op::Ceil => unary(self, opcodes::FRINTP),
            Op::Trunc => unary(self, opcodes::FRINTZ),
            Op::Feq => self.compare_floats(value, opcodes::FCMEQ, opcodes::FCMEQ_8H),
            Op::Flt => self.compare_floats(value, opcodes::FCMGT, opcodes::FCMGT_8H),
            Op::Fle => self.compare_floats(value, opcodes::FCMGE, opcodes::FCMGE_8H),
            Op::Fne => {
                let equal = self.compare_floats(value, opcodes::FCMEQ, opcodes::FCMEQ_8H);
                self.complement(value, equal)
            }
            _ => return None,
        })
    }

    /// The word of a register that holds a uniform single, if it was loaded to one or is a constant.
    fn element(&mut self, value: Value) -> Option<Element> {
        let Some(bits) = self.function.constant(value) else { return self.elements.get(&value).copied() };
        let (known, entry) = &mut self.constant_elements;
        let lane = known.len() % 4;
        Some(*known.entry(bits as u32).or_insert_with(|| {
            if lane == 0 {
                *entry = self.pool.len();
                self.pool.push([0; 4]);
            }
            self.pool[*entry][lane] = bits as u32;
            Element { reg: self.code.constant(Location::Pool(*entry as u32), RegClass::Vector), lane }
        }))
    }

    /// The instruction and the sources for a product. It is the form `by_lane` if a factor is an element.
    fn factors(&mut self, [a, b]: [Value; 2], plain: Opcode, by_lane: Opcode) -> (Opcode, [Regs; 2]) {
        let double = self.function[a].ty == Type::F64;
        for [whole, single] in [[a, b], [b, a]] {
            if !double && let Some(Element { reg, lane }) = self.element(single) {
                return (by_lane.by_lane(lane), [self.vectors(whole), [reg; MAX_REGS]]);
            }
        }
        (plain.double_if(double), [a, b].map(|factor| self.vectors(factor)))
    }

    fn fused(&mut self, value: Value) -> Regs {
        let (function, inst, args) = (self.function, &self.function[value], self.function.args(value));
        let mut subtracts = inst.op == Op::Ffnma;
        let factors = [args[0], args[1]].map(|factor| {
            let negated = function.matches(factor, Op::Fneg);
            subtracts ^= negated.is_some();
            negated.map_or(factor, |[factor]| factor)
        });
        let addend = match function.constant(args[2]) {
            _ if inst.op != Op::Ffms => self.vectors(args[2]),
            Some(bits) => [self.vector_constant(repeated(bits ^ 1 << (inst.ty.bits() - 1), inst.ty)); MAX_REGS],
            None => self.chain(value, args[2], &[opcodes::FNEG.double_if(inst.ty == Type::F64)]),
        };
        let (opcode, [a, b]) = match subtracts {
            true => self.factors(factors, opcodes::FMLS, opcodes::FMLS_BY_LANE),
            false => self.factors(factors, opcodes::FMLA, opcodes::FMLA_BY_LANE),
        };
        self.each_register(value, |s, at| s.accumulate(opcode, addend[at], a[at], Some(b[at])))
    }

    /// The IR's minimum and maximum give their second operand unless the first is strictly better. Arm's order the
    /// zeros, and either ignore a quiet NaN or pass on any, so in general it takes a comparison and a blend.
    fn min_or_max(&mut self, value: Value) -> Regs {
        let (function, inst, args) = (self.function, &self.function[value], self.function.args(value));
        let (is_min, double) = (inst.op == Op::Fmin, inst.ty == Type::F64);
        let (first, second) = (self.ranges[args[0]], self.ranges[args[1]]);
        let negative_zero = 1 << (inst.ty.bits() - 1);
        let [winning_zero, losing_zero] = if is_min { [negative_zero, 0] } else { [0, negative_zero] };
        let zeros_agree = !first.may_be_zero()
            || !second.may_be_zero()
            || function.constant(args[0]) == Some(losing_zero)
            || function.constant(args[1]) == Some(winning_zero);
        let native = match (first.nans, second.nans) {
            (Nans::None, Nans::None | Nans::Default) => Some([opcodes::FMAX, opcodes::FMIN]),
            (Nans::Default | Nans::Quiet, Nans::None) => Some([opcodes::FMAXNM, opcodes::FMINNM]),
            _ => None,
        };
        if let Some(opcodes) = native.filter(|_| zeros_agree) {
            return self.lanewise(value, opcodes[usize::from(is_min)].double_if(double), [args[0], args[1]]);
        }
        let [a, b] = self.operands(value);
        self.each_register(value, |s, at| {
            let (greater, lesser) = if is_min { (b[at], a[at]) } else { (a[at], b[at]) };
            let first_wins = s.binary(opcodes::FCMGT.double_if(double), greater, lesser);
            match function.constant(args[1]) {
                Some(0) => s.binary(opcodes::AND_16B, a[at], first_wins),
                _ => s.blend(first_wins, a[at], b[at]),
            }
        })
    }

    /// Compares the second operand with the first.
    fn compare_floats(&mut self, value: Value, opcode: Opcode, on_halves: Opcode) -> Regs {
        if let Some([a, b]) = self.half_operands(value) {
            return self.each_register(value, |s, at| {
                let narrow = s.binary(on_halves, b[at], a[at]);
                s.binary(opcodes::TRN1_8H, narrow, narrow)
            });
        }
        let (double, [a, b]) = (self.function[self.function.args(value)[0]].ty == Type::F64, self.operands(value));
        let compare = |s: &mut Self, at: usize| s.binary(opcode.double_if(double), b[at], a[at]);
        if !double || !self.varying[value] {
            return self.each_register(value, compare);
        }
        self.narrow(value, opcodes::UZP1_4S, compare)
    }
}
