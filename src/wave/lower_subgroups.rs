//! Lowers subgroup operations so that a subgroup can run as several narrower waves.
//!
//! A wave of 32 lanes needs several registers for each value, so many shaders spill at that width. But the lanes of a
//! subgroup only have to be in step at subgroup operations and fences, so a shader with none runs at any width. Where
//! they are rare, as in a reduction after the main loop, each one that crosses waves becomes an *exchange*: a store, a
//! workgroup barrier and a load. Every invocation must reach it, since shuffles also move the values of inactive lanes.

use super::divergence::{Divergence, LaneGroup};
use super::spine::constructs_around;
use super::words;
use crate::ir::{
    Access, Builder, FenceOrder, Function, Mode, Op, OptLevel, PerValue, Shader, SystemValue, Type, Value, rewrite,
};

/// Exchanges are double-buffered, so that a wave may write the next while other waves still read the last.
const BUFFERS: u32 = 2;
/// The words in the widest value.
const WORDS: u32 = 2;

/// The subgroup operations and fences of a shader that involve more than one wave of `lanes` lanes.
pub(super) struct CrossWaveOps<'a> {
    shader: &'a Shader,
    lanes: u32,
    crosses: PerValue<bool>,
}

impl<'a> CrossWaveOps<'a> {
    /// `None` if the shader can run in waves of `lanes` as it is.
    pub fn find(shader: &'a Shader, lanes: u32) -> Option<Self> {
        if lanes >= shader.subgroup_size {
            return None;
        }
        let function = shader.entry();
        let mut crosses = subgroup_fences(function);
        for value in function.values() {
            crosses[value] |= match function[value].op {
                Op::Ballot | Op::Shuffle | Op::ShuffleUp => true,
                Op::ShuffleXor => function[value].imm >= lanes.into(),
                _ => false,
            };
        }
        function.values().any(|value| crosses[value]).then_some(Self { shader, lanes, crosses })
    }

    pub fn contains(&self, value: Value) -> bool {
        self.crosses[value]
    }

    /// Whether every lane of every subgroup is active at each of the operations.
    pub fn are_convergent(&self) -> bool {
        let function = self.shader.entry();
        let together = constructs_around(function, |value| self.crosses[value] || function[value].op == Op::Barrier);
        let divergence = Divergence::new(function, LaneGroup::Workgroup { together: &together });
        let mut open = Vec::new();
        let is_convergent = |value: Value| {
            match function[value].op {
                Op::Block | Op::Loop => open.push(value),
                Op::End => _ = open.pop(),
                _ => {}
            }
            !self.crosses[value] || !open.iter().any(|&block| divergence.has_parked_lanes(block, value))
        };
        self.shader.invocations().is_multiple_of(self.shader.subgroup_size) && function.values().all(is_convergent)
    }

    /// The size of the `exchange` memory that [`Self::lower`] uses.
    pub fn exchange_bytes(&self) -> u32 {
        BUFFERS * WORDS * self.row_bytes()
    }

    /// The size of one row: a word for each invocation, after padding for `shuffle_up` to read below the first.
    fn row_bytes(&self) -> u32 {
        4 * (self.shader.subgroup_size + self.shader.invocations())
    }

    /// Replaces the operations with exchanges. [`Self::are_convergent`] must hold.
    pub fn lower(&self) -> Function {
        let (function, size, mut count) = (self.shader.entry(), self.shader.subgroup_size, 0);
        rewrite(function, OptLevel::Simplify, |rewriter, value| {
            if !self.crosses[value] {
                return None;
            }
            let (inst, args) = (&function[value], rewriter.args(value));
            let b = &mut rewriter.b;
            if inst.op == Op::Fence {
                if inst.fence_order() != FenceOrder::Workgroup {
                    b.emit(Op::Fence, Type::Void, &[], inst.imm);
                }
                return Some(barrier(b));
            }
            if let (Op::Ballot, Some(vote)) = (inst.op, b.as_constant(args[0])) {
                return Some(b.i32(if vote == 0 { 0 } else { u32::MAX >> (32 - size) }));
            }
            count += 1;
            let start = count % BUFFERS * WORDS * self.row_bytes() + 4 * size;
            let index = b.system(SystemValue::LocalIndex);
            let first = b.with_constant(Op::And, index, (!(size - 1)).into());
            Some(match inst.op {
                Op::Ballot => {
                    let bits = b.emit(Op::Ballot, Type::I32, &args, 0);
                    let own_first = b.with_constant(Op::And, index, (!(self.lanes - 1)).into());
                    let [own, all] = [own_first, first].map(|lane| b.with_constant(Op::Ushr, lane, 3));
                    write(b, own, start, self.lanes / 8, bits);
                    barrier(b);
                    read(b, all, start, size / 8, Type::I32)
                }
                Op::Shuffle => {
                    let lane = b.with_constant(Op::And, args[1], (size - 1).into());
                    let source = b.iadd(first, lane);
                    self.exchange(b, args[0], start, source, 0)
                }
                Op::ShuffleUp => {
                    let below = self.exchange(b, args[0], start, index, (inst.imm as u32).min(size));
                    let lane = b.with_constant(Op::And, index, (size - 1).into());
                    let is_outside = b.with_constant(Op::Ult, lane, inst.imm);
                    b.select(is_outside, args[1], below)
                }
                _ => {
                    let within_wave = inst.imm % u64::from(self.lanes);
                    let source = b.with_constant(Op::Xor, index, inst.imm - within_wave);
                    let other = self.exchange(b, args[0], start, source, 0);
                    if within_wave == 0 { other } else { b.emit(Op::ShuffleXor, inst.ty, &[other], within_wave) }
                }
            })
        })
    }

    /// Gives the `value` of invocation `source - distance`, passed through the buffer at `start`.
    fn exchange(&self, b: &mut Builder, value: Value, start: u32, source: Value, distance: u32) -> Value {
        let (ty, index) = (b.ty(value), b.system(SystemValue::LocalIndex));
        let [own, source] = [index, source].map(|index| b.with_constant(Op::Shl, index, 2));
        for (word, row) in words::split(b, value).into_iter().zip(0..) {
            write(b, own, start + row * self.row_bytes(), 4, word);
        }
        barrier(b);
        words::join(b, ty, |b, row| {
            read(b, source, start + row * self.row_bytes() - 4 * distance, 4, words::word_type(ty))
        })
    }
}

/// The fences that may order the lanes of a subgroup: those with no barrier next to them.
fn subgroup_fences(function: &Function) -> PerValue<bool> {
    let mut is_alone = PerValue::new(function, false);
    let (mut fence, mut has_barrier) = (None, false);
    for value in function.values() {
        match function[value].op {
            Op::Fence => fence = Some(value),
            Op::Barrier => has_barrier = true,
            op if op == Op::Nop || function[value].is_pure() => {}
            _ => {
                if let Some(fence) = fence.take() {
                    is_alone[fence] = !has_barrier;
                }
                has_barrier = false;
            }
        }
    }
    is_alone
}

fn barrier(b: &mut Builder) -> Value {
    b.emit(Op::Barrier, Type::Void, &[], 0)
}

fn access(bytes: u32) -> u64 {
    Access { bytes: bytes as u8, ..Access::new(Mode::Exchange, Type::I32) }.encode()
}

fn write(b: &mut Builder, offset: Value, start: u32, bytes: u32, value: Value) {
    let args = [b.i32(0), b.with_constant(Op::Iadd, offset, start.into()), value];
    b.emit(Op::StoreAt, Type::Void, &args, access(bytes));
}

fn read(b: &mut Builder, offset: Value, start: u32, bytes: u32, ty: Type) -> Value {
    let args = [b.i32(0), b.with_constant(Op::Iadd, offset, start.into())];
    b.emit(Op::LoadAt, ty, &args, access(bytes))
}
