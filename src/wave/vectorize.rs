//! Translates each instruction other than control flow into wave code, under the mask that [`super::predication`]
//! gives.
//!
//! A uniform or affine value becomes a scalar, its value in the first lane, and is expanded into a vector only where a
//! user needs that.

use super::divergence::{Divergence, VectorShape};
use super::frame::FrameLayout;
use super::group_accesses::{AccessGroup, AccessGroups};
use super::handles;
use super::lane_patterns::LanePatterns;
use super::lanes::{affine_vector, waterfall_loop};
use super::lazy_clearing::clear_for;
use super::likely_strides::likely_strides;
use super::matrix_product::MicroKernel;
use super::memory::{AccessOffset, LaneOffsets, WaveAccess};
use super::range_analysis::RangeAnalysis;
use crate::Target;
use crate::abi::Header;
use crate::ir::{
    Access, Builder, FenceOrder, Mode, Op, OptLevel, PerValue, Rewriter, Shader, SystemValue, Type, Value, Values,
};
use crate::passes::legalize::{BroadcastFn, divide};
use smallvec::SmallVec;
use std::mem::offset_of;

pub(super) struct Vectorizer<'a> {
    pub rewriter: Rewriter<'a>,
    pub divergence: &'a Divergence,
    pub frame: &'a FrameLayout,
    pub target: &'a Target,
    subgroup_size: u32,
    ranges: RangeAnalysis,
    likely_strides: PerValue<Option<u32>>,
    lane_patterns: Option<LanePatterns>,
    groups: AccessGroups,
    is_used: PerValue<bool>,
    /// Whether an atomic operation may release earlier writes to other workgroups.
    has_release_fence: bool,
}

impl<'a> Vectorizer<'a> {
    pub fn new(shader: &'a Shader, divergence: &'a Divergence, frame: &'a FrameLayout, target: &'a Target) -> Self {
        let function = shader.entry();
        let mut is_used = PerValue::new(function, false);
        function.values().flat_map(|value| function.args(value)).for_each(|&arg| is_used[arg] = true);
        let mut b = Builder::new(OptLevel::Simplify, 2 * function.len());
        handles::resolve_constant_handles(&mut b, function);
        Self {
            rewriter: Rewriter::onto(function, b),
            divergence,
            frame,
            target,
            subgroup_size: shader.subgroup_size,
            ranges: RangeAnalysis::new(function, divergence, frame.lanes),
            likely_strides: likely_strides(function, divergence, frame.lanes),
            lane_patterns: LanePatterns::of(shader, divergence, frame.lanes),
            groups: AccessGroups::new(function, divergence),
            is_used,
            has_release_fence: function
                .find_all(Op::Fence)
                .any(|it| function[it].fence_order() == FenceOrder::AcquireRelease),
        }
    }

    /// Whether a branch to `construct` must poll for cancellation.
    pub fn needs_poll(&self, construct: Value) -> bool {
        self.rewriter.old[construct].op == Op::Loop && !self.ranges.is_short[construct]
    }

    /// The new value for an old one, expanded into a vector.
    pub fn vector(&mut self, value: Value) -> Value {
        self.offset(value).vector(&mut self.rewriter.b)
    }

    fn offset(&mut self, value: Value) -> LaneOffsets {
        let new = self.rewriter.get(value);
        self.divergence.shape(value).stride().map_or(
            LaneOffsets::Varying { offsets: new, likely_contiguous: false },
            |stride| LaneOffsets::Affine { first: new, stride },
        )
    }

    /// Translates one instruction for the lanes in `mask`.
    pub fn translate(&mut self, value: Value, mask: Value) {
        let function = self.rewriter.old;
        let (inst, args) = (&function[value], function.args(value));
        let new = match inst.op {
            Op::LoadAt | Op::StoreAt | Op::AtomicAt => return self.access(value, mask),
            Op::Save | Op::Restore | Op::SaveUniform | Op::RestoreUniform => return self.slot(value, mask),
            Op::MatrixMultiplyAdd => {
                let args: Values = args.iter().map(|&arg| self.vector(arg)).collect();
                let kernel = MicroKernel { product: inst.matrix_product(), frame: self.frame, target: self.target };
                let results = kernel.emit(&mut self.rewriter.b, &args, mask);
                return self.rewriter.set_all(function.projs(value), &results);
            }
            Op::RequestAt => {
                let (frame, first) = (self.frame, self.rewriter.get(args[0]));
                self.with_uniform(args[1], mask, &[], |b, offset, mask| {
                    super::request::request(b, frame, inst.imm, first, offset, mask);
                    Values::new()
                });
                return;
            }
            Op::BufferSize => self.with_uniform(args[0], mask, &[Type::I32], |b, handle, _| {
                Values::from_slice(&[handles::buffer(b, handle).size])
            })[0],
            Op::BufferOrigin => self.with_uniform(args[0], mask, &[Type::I32], |b, handle, _| {
                Values::from_slice(&[handles::origin(b, handle)[usize::from(inst.imm != 0)]])
            })[0],
            // A base with 32 trailing zeros is zero.
            _ if inst.ty == Type::I32
                && matches!(self.divergence.shape(value), VectorShape::Affine { align_log2: 32, .. }) =>
            {
                self.rewriter.b.i32(0)
            }
            _ if let Some(outcome) = self.ranges.outcome[value] => self.rewriter.b.bool(outcome),
            Op::System => system_value(&mut self.rewriter.b, SystemValue::ALL[inst.imm as usize]),
            Op::Ballot => self.ballot(args[0], mask),
            Op::SetInactive => {
                let [active, inactive] = [0, 1].map(|at| self.vector(args[at]));
                self.rewriter.b.select(mask, active, inactive)
            }
            Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem if self.divergence.shape(args[1]).is_uniform() => {
                let (dividend, broadcast): (_, BroadcastFn) = match self.divergence.shape(value) {
                    VectorShape::Varying => (self.vector(args[0]), |b, scalar| affine_vector(b, scalar, 0)),
                    VectorShape::Affine { .. } => (self.rewriter.get(args[0]), |_, scalar| scalar),
                };
                let divisor = self.rewriter.get(args[1]);
                divide(&mut self.rewriter.b, inst.op, dividend, divisor, Some(broadcast))
            }
            op => {
                let args = match self.divergence.shape(value) {
                    VectorShape::Varying => args.iter().map(|&arg| self.vector(arg)).collect(),
                    VectorShape::Affine { .. } => self.rewriter.args(value),
                };
                let b = &mut self.rewriter.b;
                match op {
                    Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem => divide(b, op, args[0], args[1], None),
                    _ => b.emit(op, inst.ty, &args, inst.imm),
                }
            }
        };
        self.rewriter.set(value, new);
    }

    fn ballot(&mut self, condition: Value, mask: Value) -> Value {
        let condition = self.vector(condition);
        let b = &mut self.rewriter.b;
        let voters = b.and(mask, condition);
        let bits = b.emit(Op::LaneBits, Type::I32, &[voters], 0);
        if self.frame.lanes == self.subgroup_size {
            return bits;
        }
        let (bits, lane) = (affine_vector(b, bits, 0), b.emit(Op::Lane, Type::I32, &[], 1));
        let first = b.with_constant(Op::And, lane, (!(self.subgroup_size - 1)).into());
        let own = b.ushr(bits, first);
        b.with_constant(Op::And, own, (1 << self.subgroup_size) - 1)
    }

    /// Runs `body` with `key`, such as a handle, as a scalar: once if it is uniform, and else in a waterfall loop.
    fn with_uniform(
        &mut self,
        key: Value,
        mask: Value,
        types: &[Type],
        body: impl FnOnce(&mut Builder, Value, Value) -> Values,
    ) -> Values {
        if self.divergence.shape(key).is_uniform() {
            let key = self.rewriter.get(key);
            return body(&mut self.rewriter.b, key, mask);
        }
        let keys = self.vector(key);
        waterfall_loop(&mut self.rewriter.b, self.frame, mask, keys, types, body)
    }

    /// If a load indexes a read-only table that fits in registers: each lane's index, and the table's length.
    fn table_indices(&mut self, group: &AccessGroup, access: Access) -> Option<(Value, u32)> {
        let dynamic = group.dynamic.filter(|&dynamic| self.divergence.shape(dynamic) == VectorShape::Varying)?;
        let (index, shift) = self.rewriter.old.matches_constant(dynamic, Op::Shl)?;
        let len = self.target.table_lengths.iter().copied().find(|len| self.ranges.upper_bound[dynamic] < 4 * len)?;
        let fits = access.mode.is_read_only() && access.bytes == 4 && group.constant < 1 << 31;
        (fits && (2..32).contains(&shift)).then(|| {
            let index = self.vector(index);
            (self.rewriter.b.with_constant(Op::Shl, index, shift - 2), len)
        })
    }

    /// The lane pattern that a load is likely to have, if testing for it is the best that can be done.
    fn likely_distances(&self, group: &AccessGroup, access: Access) -> Option<Vec<i32>> {
        let dynamic = group.dynamic.filter(|&dynamic| self.divergence.shape(dynamic) == VectorShape::Varying)?;
        // A gather tests for consecutive words by itself, a register at a time.
        let is_contiguous = group.members.len() == 1 && self.likely_strides[dynamic] == Some(4);
        self.lane_patterns.as_ref().filter(|_| !is_contiguous)?.of_load(dynamic, access)
    }

    /// Translates a load, store or atomic, together with the rest of its group if it is the leader.
    fn access(&mut self, value: Value, mask: Value) {
        let Some(group) = self.groups.led_by(value).cloned() else { return };
        let (function, frame) = (self.rewriter.old, self.frame);
        let (inst, args) = (&function[value], function.args(value));
        let mut access = inst.access();
        access.volatile |= inst.op == Op::AtomicAt && access.mode.is_buffer() && self.has_release_fence;
        let location = AccessOffset {
            dynamic: match group.dynamic {
                Some(dynamic) => match self.offset(dynamic) {
                    LaneOffsets::Varying { offsets, .. } => {
                        LaneOffsets::Varying { offsets, likely_contiguous: self.likely_strides[dynamic] == Some(4) }
                    }
                    affine => affine,
                },
                None => LaneOffsets::Affine { first: self.rewriter.b.i32(0), stride: 0 },
            },
            upper_bound: group.dynamic.map_or(0, |dynamic| self.ranges.upper_bound[dynamic]),
            constant: group.constant,
            extent: u32::from(access.bytes) * group.members.len() as u32,
        };
        let handle = self.rewriter.get(args[0]);
        clear_for(&mut self.rewriter.b, frame, access.mode, handle, location, mask);
        let wave_access = |b: &mut Builder, handle| WaveAccess::new(b, frame, access, handle, location);
        match inst.op {
            Op::LoadAt => {
                let types: SmallVec<[Type; 16]> =
                    group.members.iter().map(|member| member.map_or(inst.ty, |read| function[read].ty)).collect();
                let table = self.table_indices(&group, access);
                let distances = self.likely_distances(&group, access);
                let loaded = self.with_uniform(args[0], mask, &types, |b, handle, mask| {
                    let memory = wave_access(b, handle);
                    match table {
                        Some((indices, len)) => memory.table_lookup(b, &types, group.constant, indices, len),
                        None => load_group(b, frame, memory, &group, &types, distances.as_deref(), mask),
                    }
                });
                for (member, new) in group.members.into_iter().zip(loaded) {
                    member.inspect(|&read| self.rewriter.set(read, new));
                }
            }
            Op::StoreAt => {
                let written: Values = group.members.iter().flatten().map(|&write| function.args(write)[2]).collect();
                let is_uniform = written.iter().chain(&args[..2]).all(|&old| self.divergence.shape(old).is_uniform());
                let values: Values = written
                    .iter()
                    .map(|&old| if is_uniform { self.rewriter.get(old) } else { self.vector(old) })
                    .collect();
                self.with_uniform(args[0], mask, &[], |b, handle, mask| {
                    match wave_access(b, handle) {
                        memory if access.bytes < 4 && values.len() > 1 => memory.store_packed(b, frame, &values, mask),
                        memory => memory.store(b, frame, &values, is_uniform, mask),
                    }
                    Values::new()
                });
            }
            _ => {
                let (operands, wanted) = ([2, 3].map(|at| self.vector(args[at])), self.is_used[value]);
                let old = self.with_uniform(args[0], mask, &[inst.ty], |b, handle, mask| {
                    Values::from_slice(&[wave_access(b, handle).atomic(b, frame, operands, wanted, mask)])
                });
                self.rewriter.set(value, old[0]);
            }
        }
    }

    /// Translates the save or restore of a word that lives across a barrier.
    fn slot(&mut self, value: Value, mask: Value) {
        let function = self.rewriter.old;
        let (inst, args) = (&function[value], function.args(value));
        let is_uniform = matches!(inst.op, Op::SaveUniform | Op::RestoreUniform);
        let (start, offset) = if is_uniform {
            (self.frame.uniform_slot(inst.imm), LaneOffsets::Affine { first: self.rewriter.b.i32(0), stride: 0 })
        } else {
            let wave = self.rewriter.get(args[0]);
            (
                self.frame.slot(inst.imm),
                LaneOffsets::Affine { first: self.rewriter.b.with_constant(Op::Shl, wave, 2), stride: 4 },
            )
        };
        let wave_access =
            WaveAccess::in_frame(&mut self.rewriter.b, Access::new(Mode::Private, Type::I32), start, offset);
        if inst.ty == Type::Void {
            let saved = args[args.len() - 1];
            // A value that is uniform in the workgroup may still be a vector here, if it passed through a blend.
            let is_scalar = is_uniform && self.divergence.shape(saved).is_uniform();
            let saved = if is_scalar { self.rewriter.get(saved) } else { self.vector(saved) };
            wave_access.store(&mut self.rewriter.b, self.frame, &[saved], is_scalar, mask);
        } else {
            let restored = wave_access.load(&mut self.rewriter.b, &[inst.ty]);
            self.rewriter.set(value, restored[0]);
        }
    }
}

/// Loads each component of a group, gaps included. `distances` are its likely lane pattern.
fn load_group(
    b: &mut Builder,
    frame: &FrameLayout,
    memory: WaveAccess,
    group: &AccessGroup,
    types: &[Type],
    distances: Option<&[i32]>,
    mask: Value,
) -> Values {
    let is_narrow = memory.access.bytes < 4;
    let load = |b: &mut Builder| match is_narrow && types.len() > 1 {
        true => {
            let present = Vec::from_iter((0..types.len()).filter(|&at| group.members[at].is_some()));
            memory.load_packed(b, frame, &present, mask)
        }
        false => memory.load_rows(b, frame, types, mask),
    };
    let words = match distances {
        Some(distances) => memory.load_patterned(b, distances, &types[..memory.packed_words(types.len())], mask, load),
        None if types.len() == 1 => return load(b),
        None => load(b),
    };
    if is_narrow { (0..types.len()).map(|at| memory.unpack(b, &words, at)).collect() } else { words }
}

fn system_value(b: &mut Builder, which: SystemValue) -> Value {
    let (id, count) = (offset_of!(Header, workgroup_id), offset_of!(Header, workgroup_count));
    let offset = match which {
        SystemValue::LocalIndex => unreachable!("phases turn the local index into a lane number"),
        SystemValue::WorkgroupIdX => id,
        SystemValue::WorkgroupIdY => id + 4,
        SystemValue::WorkgroupIdZ => id + 8,
        SystemValue::WorkgroupCountX => count,
        SystemValue::WorkgroupCountY => count + 4,
        SystemValue::WorkgroupCountZ => count + 8,
    };
    let args = [b.emit(Op::FrameAddress, Type::I64, &[], 0), b.i32(0)];
    b.emit(Op::LoadInvariant, Type::I32, &args, offset as u64)
}
