//! Instruction selection for stores, eight lanes at a time. They leave the bytes between lanes untouched.
//!
//! `st2` and `st4` go unused. Their sources would first have to move to consecutive registers, and then zips and a
//! plain store cost less.

use super::{Regs, Selector};
use crate::backend::aarch64::assembler::{Address, Width};
use crate::backend::aarch64::opcodes;
use crate::backend::aarch64::ops::{AccessPattern, ArmOp};
use crate::backend::operands::Reg;
use crate::ir::Value;
use smallvec::SmallVec;

impl Selector<'_> {
    fn store(&mut self, width: Width, address: Address<Reg>, value: Reg, lane: usize) {
        self.effect(ArmOp::Store { width, lane: lane as u8, address, value });
    }

    pub(super) fn store_pair(&mut self, address: Address<Reg>, [first, second]: [Reg; 2]) {
        self.effect(ArmOp::StorePair { first_lane: 0, is_atomic: false, address, first, second, idle_lanes: None });
    }

    fn components(&mut self, values: &[Value]) -> SmallVec<[Regs; 4]> {
        values.iter().map(|&value| self.vectors(value)).collect()
    }

    pub(super) fn store_lanes(&mut self, value: Value) {
        let args = self.function.args(value);
        let (mask, values) = (args[3], &args[4..]);
        let pattern = self.pattern(value, values.len());
        let is_contiguous = (pattern.components, pattern.bytes, pattern.stride) == (1, 4, 4);
        let idle_lanes = (self.function.constant(mask) != Some(1)).then(|| self.idle_lanes(mask));
        let (address, end_access) =
            self.begin_access(args, pattern, idle_lanes, idle_lanes.is_some() && !is_contiguous);
        if pattern.stride == 0 {
            for (offset, &value) in (0..).step_by(4).zip(values) {
                let (width, reg) = match self.is_scalar(value) {
                    true => (Width::scalar(pattern.bytes), self.scalar(value)),
                    false => (Width::vector(pattern.bytes), self.vectors(value)[0]),
                };
                self.store(width, address.plus(offset), reg, 0);
            }
        } else {
            let (components, is_atomic) = (self.components(values), self.is_atomic(value));
            for part in (0..self.parts()).step_by(2) {
                let address = address.plus(4 * part * pattern.stride as usize);
                if is_contiguous {
                    let (first_lane, first, second) = (4 * part as u8, components[0][part], components[0][part + 1]);
                    self.effect(ArmOp::StorePair { first_lane, is_atomic, address, first, second, idle_lanes });
                } else {
                    self.store_strided(address, pattern, &components, part);
                }
            }
        }
        if let Some(end_access) = end_access {
            self.effect(end_access);
        }
    }

    /// Stores the two parts from `first` on.
    fn store_strided(&mut self, address: Address<Reg>, pattern: AccessPattern, components: &[Regs], first: usize) {
        let lane = |lane: usize| address.plus(lane * pattern.stride as usize);
        let parts = [(first, lane(0)), (first + 1, lane(4))];
        match (components, pattern.bytes, pattern.stride) {
            ([words], 1, 1) | ([words], 2, 2) => {
                let halfwords = self.binary(opcodes::UZP1_8H, words[first], words[first + 1]);
                let packed = if pattern.bytes == 1 { self.unary(opcodes::XTN_8B, halfwords) } else { halfwords };
                self.store(Width::vector(8 * pattern.bytes), address, packed, 0);
            }
            ([a, b], 4, 8) => {
                for (part, address) in parts {
                    let pairs = [opcodes::ZIP1_4S, opcodes::ZIP2_4S].map(|zip| self.binary(zip, a[part], b[part]));
                    self.store_pair(address, pairs);
                }
            }
            ([a, b, c], 4, 12) => {
                for (part, address) in parts {
                    self.effect(ArmOp::StoreTriples { address, a: a[part], b: b[part], c: c[part] });
                }
            }
            ([a, b, c, d], 4, 16) => {
                for (part, address) in parts {
                    let rows = self.transpose([a, b, c, d].map(|regs| regs[part]));
                    self.store_pair(address, [rows[0], rows[1]]);
                    self.store_pair(address.plus(32), [rows[2], rows[3]]);
                }
            }
            _ => self.store_rows(std::array::from_fn(lane), pattern.bytes, components, first),
        }
    }

    pub(super) fn scatter_rows(&mut self, value: Value) {
        let (args, bytes) = (self.function.args(value), self.function[value].access().bytes);
        let components = self.components(&args[2..]);
        for part in (0..self.parts()).step_by(2) {
            let lanes = self.row_addresses(args[0], self.function[args[1]].imm, 4 * part);
            self.store_rows(lanes, bytes.into(), &components, part);
        }
    }

    /// Stores the components of the two parts from `first` on, a lane at a time, lowest first.
    fn store_rows(&mut self, lanes: [Address<Reg>; 8], bytes: u32, components: &[Regs], first: usize) {
        for (part, lanes) in (first..).zip(lanes.as_chunks::<4>().0) {
            match components {
                [a, b, c, d] => {
                    let rows = self.transpose([a, b, c, d].map(|regs| regs[part]));
                    (0..4).for_each(|lane| self.store(Width::Q, lanes[lane], rows[lane], 0));
                }
                [a, b, third @ ..] => {
                    let pairs = [opcodes::ZIP1_4S, opcodes::ZIP2_4S].map(|zip| self.binary(zip, a[part], b[part]));
                    for (lane, &address) in lanes.iter().enumerate() {
                        self.store(Width::D, address, pairs[lane / 2], lane % 2);
                        third.iter().for_each(|c| self.store(Width::S, address.plus(8), c[part], lane));
                    }
                }
                _ => (0..4).for_each(|lane| {
                    self.store(Width::vector(bytes), lanes[lane], components[0][part], lane * 4 / bytes as usize)
                }),
            }
        }
    }
}
