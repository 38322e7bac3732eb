//! Instruction selection for integers and masks in vector registers.

use super::{Regs, Selector};
use crate::backend::aarch64::opcodes::{self, Opcode};
use crate::backend::operands::Reg;
use crate::backend::vector_values::{lane_table, leading_registers};
use crate::ir::{Op, Value};

const BYTE_SIGNS: u32 = 0x8080_8080;

impl Selector<'_> {
    pub(super) fn select_integer(&mut self, value: Value) -> Regs {
        let (inst, args) = (&self.function[value], self.function.args(value));
        if let Some(sources) = self.as_bit_select(value) {
            let [mask, yes, no] = sources.map(|source| self.vectors(source));
            return self.each_register(value, |s, at| s.blend(mask[at], yes[at], no[at]));
        }
        let mut lanewise = |opcode| self.lanewise(value, opcode, [args[0], args[1]]);
        match inst.op {
            Op::Imul => lanewise(opcodes::MUL_4S),
            Op::MultiplyHalves => lanewise(opcodes::MUL_8H),
            Op::SmaxHalves => lanewise(opcodes::SMAX_8H),
            Op::Smin => lanewise(opcodes::SMIN_4S),
            Op::Smax => lanewise(opcodes::SMAX_4S),
            Op::Umin => lanewise(opcodes::UMIN_4S),
            Op::Umax => lanewise(opcodes::UMAX_4S),
            Op::Xor => lanewise(opcodes::EOR_16B),
            Op::Slt => self.lanewise(value, opcodes::CMGT_4S, [args[1], args[0]]),
            Op::Sle => self.lanewise(value, opcodes::CMGE_4S, [args[1], args[0]]),
            Op::Ult => self.lanewise(value, opcodes::CMHI_4S, [args[1], args[0]]),
            Op::Ule => self.lanewise(value, opcodes::CMHS_4S, [args[1], args[0]]),
            Op::Ieq | Op::Ine => self.equality(value),
            Op::Lane => self.each_register(value, |s, part| {
                s.vector_constant(std::array::from_fn(|lane| ((4 * part + lane) as u32).wrapping_mul(inst.imm as u32)))
            }),
            Op::LaneTable => {
                let table = lane_table(self.function, value);
                self.each_register(value, |s, part| {
                    s.vector_constant(std::array::from_fn(|lane| table[4 * part + lane]))
                })
            }
            Op::Select if let Some(leading) = leading_registers(self.function, value, 4) => {
                let [yes, no] = [1, 2].map(|at| self.vectors(args[at]));
                self.each_register(value, |_, part| if part < leading { yes[part] } else { no[part] })
            }
            Op::Splat | Op::Bitcast => self.vectors(args[0]),
            Op::Iadd => self.add(value),
            Op::Isub => match self.foldable(args[1], Op::Imul) {
                Some([x, y]) => self.accumulating(value, opcodes::MLS_4S, args[0], x, Some(y)),
                None => self.lanewise(value, opcodes::SUB_4S, [args[0], args[1]]),
            },
            Op::Umulhi => self.multiply_long(value, [opcodes::UMULL_2D, opcodes::UMULL2_2D], opcodes::UZP2_4S),
            Op::Smulhi => self.multiply_long(value, [opcodes::SMULL_2D, opcodes::SMULL2_2D], opcodes::UZP2_4S),
            Op::UmulhiHalves => self.multiply_long(value, [opcodes::UMULL_4S, opcodes::UMULL2_4S], opcodes::UZP2_8H),
            Op::Sdot2 => self.multiply_long(value, [opcodes::SMULL_4S, opcodes::SMULL2_4S], opcodes::ADDP_4S),
            Op::Sdot4 | Op::Udot4 | Op::Sudot4 => self.dot_product(value, value, None),
            Op::And
                if self.function.constant(args[1]) == Some(0xff)
                    && let Some((word, count @ (8 | 16))) = self.foldable_shift(args[0], Op::Ushr) =>
            {
                // An index past the table gives zero.
                let picked = self.vector_constant(std::array::from_fn(|lane| !0xff | (4 * lane as u32 + count / 8)));
                let words = self.vectors(word);
                self.each_register(value, |s, at| s.binary(opcodes::TBL_1, words[at], picked))
            }
            Op::And => self.logical(value, opcodes::AND_16B, opcodes::BIC_16B),
            Op::Or => self.or(value),
            Op::Not => {
                let opposite = self.vectors(args[0]);
                let regs = self.complement(value, opposite);
                self.complements.get(&args[0]).copied().unwrap_or(regs)
            }
            Op::Shl | Op::Ushr | Op::Sshr => self.shift(value),
            Op::HighBytes => self.chain(value, args[0], &[opcodes::USHR_8H_BY_8]),
            Op::Popcount => self.chain(value, args[0], &[opcodes::CNT_16B, opcodes::UADDLP_8H, opcodes::UADDLP_4S]),
            Op::Clz => self.chain(value, args[0], &[opcodes::CLZ_4S]),
            Op::Ctz => self.chain(value, args[0], &[opcodes::RBIT_16B, opcodes::REV32_16B, opcodes::CLZ_4S]),
            Op::BitReverse => self.chain(value, args[0], &[opcodes::RBIT_16B, opcodes::REV32_16B]),
            Op::Select => self.select_lanes(value),
            op => unreachable!("{op:?} is not legal on vectors"),
        }
    }

    fn accumulating(&mut self, value: Value, opcode: Opcode, sum: Value, left: Value, right: Option<Value>) -> Regs {
        let (sum, left, right) = (self.vectors(sum), self.vectors(left), right.map(|right| self.vectors(right)));
        self.each_register(value, |s, at| s.accumulate(opcode, sum[at], left[at], right.map(|right| right[at])))
    }

    /// An addition, with the instruction that computes an addend folded in if it can be.
    fn add(&mut self, value: Value) -> Regs {
        let [a, b] = [0, 1].map(|at| self.function.args(value)[at]);
        // The later addend first, since the earlier is likelier to be a running sum.
        for [sum, term] in [[a.min(b), a.max(b)], [a.max(b), a.min(b)]] {
            if !self.is_foldable[term] || self.varying[term] != self.varying[value] {
                continue;
            }
            let args = self.function.args(term);
            let constants = |at: [usize; 2]| at.map(|at| self.function.constant(args[at]));
            return match self.function[term].op {
                Op::Imul => self.accumulating(value, opcodes::MLA_4S, sum, args[0], Some(args[1])),
                Op::Sdot4 | Op::Udot4 | Op::Sudot4 => self.dot_product(value, term, Some(sum)),
                op @ (Op::Ushr | Op::Sshr) if let Some((shifted, count)) = self.foldable_shift(term, op) => {
                    let opcode = if op == Op::Ushr { opcodes::USRA_4S } else { opcodes::SSRA_4S };
                    self.accumulating(value, opcode.right_by(count), sum, shifted, None)
                }
                // A true lane of a mask is minus one.
                Op::Select if constants([1, 2]) == [Some(1), Some(0)] => {
                    self.lanewise(value, opcodes::SUB_4S, [sum, args[0]])
                }
                _ => continue,
            };
        }
        self.lanewise(value, opcodes::ADD_4S, [a, b])
    }

    /// Takes the whole products of the low and of the high half of each register, and narrows them with `join`.
    fn multiply_long(&mut self, value: Value, halves: [Opcode; 2], join: Opcode) -> Regs {
        let [a, b] = self.operands(value);
        self.each_register(value, |s, at| {
            let [low, high] = halves.map(|opcode| s.binary(opcode, a[at], b[at]));
            s.binary(join, low, high)
        })
    }

    /// Computes `value` as the dot product `dot`, plus `sum` if there is one.
    fn dot_product(&mut self, value: Value, dot: Value, sum: Option<Value>) -> Regs {
        let (op, [a, b], sum) = (self.function[dot].op, self.operands(dot), sum.map(|sum| self.vectors(sum)));
        self.each_register(value, |s, at| {
            let sum = sum.map(|sum| sum[at]);
            if op != Op::Sudot4 {
                return s.add_dot_product(op == Op::Sdot4, sum, a[at], b[at]);
            }
            // Flipping the sign of an unsigned byte lowers it by 128, which a second product makes good.
            let signs = s.vector_constant([BYTE_SIGNS; 4]);
            let lowered = s.binary(opcodes::EOR_16B, b[at], signs);
            let (rough, excess) =
                (s.add_dot_product(true, sum, a[at], lowered), s.add_dot_product(true, None, a[at], signs));
            s.binary(opcodes::SUB_4S, rough, excess)
        })
    }

    fn add_dot_product(&mut self, is_signed: bool, sum: Option<Reg>, a: Reg, b: Reg) -> Reg {
        if self.extensions.dot_products {
            let sum = sum.unwrap_or_else(|| self.vector_constant([0; 4]));
            return self.accumulate(if is_signed { opcodes::SDOT } else { opcodes::UDOT }, sum, a, Some(b));
        }
        let (halves, add_pairs) = match is_signed {
            true => ([opcodes::SMULL_8H, opcodes::SMULL2_8H], opcodes::SADDLP_4S),
            false => ([opcodes::UMULL_8H, opcodes::UMULL2_8H], opcodes::UADDLP_4S),
        };
        let [low, high] = halves.map(|opcode| {
            let products = self.binary(opcode, a, b);
            self.unary(add_pairs, products)
        });
        let dot = self.binary(opcodes::ADDP_4S, low, high);
        sum.map_or(dot, |sum| self.binary(opcodes::ADD_4S, sum, dot))
    }

    /// The mask and the two choices, if `value` takes each bit from one of two values.
    fn as_bit_select(&self, value: Value) -> Option<[Value; 3]> {
        let function = self.function;
        let terms = function.matches(value, Op::Xor).or_else(|| function.matches(value, Op::Or))?;
        let either_way = |[a, b]: [Value; 2]| [[a, b], [b, a]];
        let factors = |term| function.matches(term, Op::And).into_iter().flat_map(either_way);
        either_way(terms).into_iter().find_map(|[plain, inverted]| {
            let mut masks = factors(inverted).filter_map(|[not, no]| Some((function.matches(not, Op::Not)?, no)));
            masks.find_map(|([mask], no)| factors(plain).find(|[it, _]| *it == mask).map(|[_, yes]| [mask, yes, no]))
        })
    }

    /// `inverting` is the form of `plain` that inverts its second source.
    fn logical(&mut self, value: Value, plain: Opcode, inverting: Opcode) -> Regs {
        let args = self.function.args(value);
        let Some((opposite, other)) =
            [1, 0].into_iter().find_map(|at| Some((*self.complements.get(&args[at])?, args[1 - at])))
        else {
            return self.lanewise(value, plain, [args[0], args[1]]);
        };
        let other = self.vectors(other);
        self.each_register(value, |s, at| s.binary(inverting, other[at], opposite[at]))
    }

    /// A union, which is a "shift left and insert" where it puts a field above some low bits, as a rotation does.
    fn or(&mut self, value: Value) -> Regs {
        let (function, args) = (self.function, self.function.args(value));
        for [low, high] in [[args[0], args[1]], [args[1], args[0]]] {
            let Some((field, count)) = self.foldable_shift(high, Op::Shl) else { continue };
            let low = match function[low].op {
                Op::And
                    if let Some((whole, kept)) = function.matches_constant(low, Op::And)
                        && kept >> count == 0 =>
                {
                    if kept + 1 == 1 << count {
                        whole
                    } else {
                        low
                    }
                }
                Op::Ushr
                    if function
                        .matches_constant(low, Op::Ushr)
                        .is_some_and(|(_, by)| by % 32 + u64::from(count) >= 32) =>
                {
                    low
                }
                Op::PackHalf if count >= 16 => low,
                _ => continue,
            };
            return self.accumulating(value, opcodes::SLI_4S.left_by(count), low, field, None);
        }
        self.logical(value, opcodes::ORR_16B, opcodes::ORN_16B)
    }

    fn shift(&mut self, value: Value) -> Regs {
        let (op, args) = (self.function[value].op, self.function.args(value));
        if let Some(count) = self.function.constant(args[1]) {
            let opcode = match (op, count as u32 % 32) {
                (_, 0) => return self.vectors(args[0]),
                (Op::Shl, count) => opcodes::SHL_4S.left_by(count),
                (Op::Ushr, count) => opcodes::USHR_4S.right_by(count),
                (_, count) => opcodes::SSHR_4S.right_by(count),
            };
            return self.chain(value, args[0], &[opcode]);
        }
        let is_in_range = self.function.matches_constant(args[1], Op::And).is_some_and(|(_, bits)| bits < 32);
        let ([shifted, counts], low_bits) = (self.operands(value), self.vector_constant([31; 4]));
        let mut count = Reg::NONE;
        self.each_register(value, |s, at| {
            if at == 0 || counts[at] != counts[at - 1] {
                count = if is_in_range { counts[at] } else { s.binary(opcodes::AND_16B, counts[at], low_bits) };
                // There is only a left shift, which goes right for a negative count.
                count = if op == Op::Shl { count } else { s.unary(opcodes::NEG_4S, count) };
            }
            s.binary(if op == Op::Sshr { opcodes::SSHL_4S } else { opcodes::USHL_4S }, shifted[at], count)
        })
    }

    fn equality(&mut self, value: Value) -> Regs {
        let (wants_equal, args) = (self.function[value].op == Op::Ieq, self.function.args(value));
        let with_zero = self.function.constant(args[1]) == Some(0);
        let (opcode, sources) = match self.foldable(args[0], Op::And) {
            Some(tested) if with_zero => (opcodes::CMTST_4S, tested),
            _ if with_zero && !wants_equal => (opcodes::CMTST_4S, [args[0]; 2]),
            _ => (opcodes::CMEQ_4S, [args[0], args[1]]),
        };
        let regs = self.lanewise(value, opcode, sources);
        if wants_equal == (opcode == opcodes::CMEQ_4S) { regs } else { self.complement(value, regs) }
    }

    fn select_lanes(&mut self, value: Value) -> Regs {
        let args = self.function.args(value);
        let (mut mask, yes, no) = match self.complements.get(&args[0]) {
            Some(&opposite) => (opposite, args[2], args[1]),
            None => (self.vectors(args[0]), args[1], args[2]),
        };
        if self.function[value].ty.bits() == 64 && self.varying[args[0]] {
            mask = self.interleave(value, mask, mask);
        }
        let zeros = [yes, no].map(|arm| self.function.constant(arm) == Some(0));
        let [yes, no] = [yes, no].map(|arm| self.vectors(arm));
        self.each_register(value, |s, at| match zeros {
            [_, true] => s.binary(opcodes::AND_16B, yes[at], mask[at]),
            [true, _] => s.binary(opcodes::BIC_16B, no[at], mask[at]),
            _ => s.blend(mask[at], yes[at], no[at]),
        })
    }
}
