//! Instruction selection for loads, eight lanes at a time. They may read a little past what they need, into
//! `BUFFER_PADDING`.

use super::{Element, MAX_REGS, Selector};
use crate::backend::aarch64::assembler::{Address, Width};
use crate::backend::aarch64::opcodes;
use crate::backend::aarch64::ops::{AccessPattern, ArmOp};
use crate::backend::operands::Reg;
use crate::backend::vector_values::lane_table;
use crate::ir::{Op, Type, Value, Values};
use crate::target::RegClass;

/// For each of two parts, the register of each component.
type Components = [[Reg; 4]; 2];

impl Selector<'_> {
    fn load_words(&mut self, words: usize, address: Address<Reg>) -> Reg {
        let width = Width::vector(4 * words.next_power_of_two() as u32);
        self.vector_result(|dst| ArmOp::Load { width, dst, address })
    }

    /// Loads the uniform values of consecutive words. Singles share a register.
    fn load_uniforms(&mut self, values: &[Value], bytes: u32, address: Address<Reg>) {
        for (offset, values) in (0..).step_by(16).zip(values.chunks(4)) {
            let reg = self.load_words(values.len(), address.plus(offset));
            for (lane, &value) in values.iter().enumerate() {
                if self.function[value].ty.is_float() {
                    self.elements.insert(value, Element { reg, lane });
                    self.regs[value] = [self.unary(opcodes::DUP_LANE.of_lane(lane), reg); MAX_REGS];
                } else {
                    let (width, address) = (Width::scalar(bytes), address.plus(offset + 4 * lane));
                    self.regs[value][0] = self.scalar_result(|dst| ArmOp::Load { width, dst, address });
                }
            }
        }
    }

    /// Also loads the singles that directly follow it, both in the code and in memory.
    pub(super) fn load_invariant(&mut self, first: Value) {
        if self.elements.contains_key(&first) {
            return;
        }
        let (function, inst, args) = (self.function, &self.function[first], self.function.args(first));
        let continues = |&(value, offset): &(Value, u64)| {
            let next = &function[value];
            let is_single = inst.ty == Type::F32 && next.ty == Type::F32;
            value == first
                || is_single && (next.op, next.imm) == (Op::LoadInvariant, offset) && function.args(value) == args
        };
        let following = (first.0..function.end().0).map(Value).zip((inst.imm..).step_by(4));
        let values: Values = following.take_while(continues).take(4).map(|(value, _)| value).collect();
        let address = self.address(args[0], args[1]).plus(inst.imm as usize);
        self.load_uniforms(&values, inst.ty.bytes(), address);
    }

    pub(super) fn load_lanes(&mut self, value: Value) {
        let components: Values = self.function.projs(value).collect();
        let pattern = self.pattern(value, components.len());
        let (address, _) = self.begin_access(self.function.args(value), pattern, None, false);
        if pattern.stride == 0 {
            return self.load_uniforms(&components, pattern.bytes, address);
        }
        for part in (0..self.parts()).step_by(2) {
            let loaded =
                self.load_strided(address.plus(4 * part * pattern.stride as usize), pattern, self.is_atomic(value));
            self.define_components(value, part, loaded);
        }
    }

    fn define_components(&mut self, value: Value, first_part: usize, loaded: Components) {
        for (part, regs) in (first_part..).zip(loaded) {
            self.function.projs(value).zip(regs).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    fn load_strided(&mut self, address: Address<Reg>, pattern: AccessPattern, is_atomic: bool) -> Components {
        let AccessPattern { components, bytes, stride, .. } = pattern;
        let lane = |lane: usize| address.plus(lane * stride as usize);
        let widen =
            |s: &mut Self, halfwords| [opcodes::UXTL_4S, opcodes::UXTL2_4S].map(|it| [s.unary(it, halfwords); 4]);
        let words = match (components, bytes, stride) {
            (1, 1, 1) => {
                let bytes = self.load_words(2, address);
                let halfwords = self.unary(opcodes::UXTL_8H, bytes);
                return widen(self, halfwords);
            }
            (1, 2, 2) => {
                let halfwords = self.load_words(4, address);
                return widen(self, halfwords);
            }
            (1, _, 4) => {
                let load = |[first, second]: [Reg; 2]| ArmOp::LoadPair { is_atomic, first, second, address };
                self.results(RegClass::Vector, load).map(|reg| [reg; 4])
            }
            (1 | 2, _, 8) => [lane(0), lane(4)].map(|address| {
                let [a, b] = self.results(RegClass::Vector, |[a, b]| ArmOp::LoadTwo { a, b, address });
                [a, b, Reg::NONE, Reg::NONE]
            }),
            (1..=3, _, 12) => [lane(0), lane(4)].map(|address| {
                let [a, b, c] = self.results(RegClass::Vector, |[a, b, c]| ArmOp::LoadThree { a, b, c, address });
                [a, b, c, Reg::NONE]
            }),
            (3 | 4, _, 16) => [lane(0), lane(4)]
                .map(|address| self.results(RegClass::Vector, |[a, b, c, d]| ArmOp::LoadFour { a, b, c, d, address })),
            _ => self.load_rows(std::array::from_fn(lane), components as usize),
        };
        if bytes == 4 {
            return words;
        }
        let low_bytes = self.vector_constant([(1 << (8 * bytes)) - 1; 4]);
        words.map(|[word, ..]| [self.binary(opcodes::AND_16B, word, low_bytes); 4])
    }

    /// Loads each lane's words at once, and transposes them.
    fn load_rows(&mut self, lanes: [Address<Reg>; 8], words: usize) -> Components {
        [0, 4].map(|first| {
            let rows = std::array::from_fn(|lane| self.load_words(words, lanes[first + lane]));
            self.transpose(rows)
        })
    }

    pub(super) fn gather_rows(&mut self, value: Value) {
        for part in (0..self.parts()).step_by(2) {
            let lanes = self.row_addresses(self.function.args(value)[0], self.function[value].imm, 4 * part);
            let loaded = self.load_rows(lanes, self.function.projs(value).len());
            self.define_components(value, part, loaded);
        }
    }

    pub(super) fn load_pattern(&mut self, value: Value) {
        let (args, words) = (self.function.args(value), self.function.projs(value).len());
        let address = self.address(args[0], args[1]);
        for (part, offsets) in lane_table(self.function, args[2]).chunks(4).enumerate() {
            let mut row = |lane: usize| self.load_words(words, address.plus(offsets[lane] as usize));
            let components = if offsets.iter().all(|&offset| offset == offsets[0]) {
                let shared = row(0);
                std::array::from_fn(|word| self.unary(opcodes::DUP_LANE.of_lane(word), shared))
            } else {
                let rows = std::array::from_fn(row);
                self.transpose(rows)
            };
            self.function.projs(value).zip(components).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    /// The hint that the offsets may be consecutive goes unused: with four lanes, the test costs as much as it saves.
    pub(super) fn gather(&mut self, value: Value) {
        let args = self.function.args(value);
        let (base, offsets) = (self.scalar(args[0]), self.vectors(args[1]));
        self.regs[value] = self
            .each_register(value, |s, part| s.vector_result(|dst| ArmOp::Gather { dst, base, offsets: offsets[part] }));
    }
}
