//! Divergence analysis: finds how values differ between the lanes that run together, and which branches split those
//! lanes. It is an optimistic data-flow analysis over uniform, affine and varying values, as in Sampaio et al.,
//! "Divergence Analysis". It also tracks alignment, which keeps values affine through masks, shifts and divisions.
//!
//! A branch is *partial* if only some of the lanes inside its target may take it. Those lanes wait, *parked*, at the
//! target's end until the others get there. So a branch is partial if its condition varies, or if it leaves a block in
//! which lanes are parked.

use crate::ir::{Effect, Function, Op, PerValue, SystemValue, Type, Uses, Value};

/// How a value differs between lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VectorShape {
    /// `base + lane * stride` modulo 2^32, where the base is a multiple of `2^align_log2`. With stride zero the value
    /// is uniform, and may have any type.
    Affine {
        stride: u32,
        align_log2: u32,
    },
    Varying,
}

const UNIFORM: VectorShape = VectorShape::Affine { stride: 0, align_log2: 0 };
/// Most functions reach the fixed point within this many sweeps, and never need def-use chains.
const MAX_PLAIN_SWEEPS: u32 = 4;

impl VectorShape {
    pub fn is_uniform(self) -> bool {
        self.stride() == Some(0)
    }

    pub fn stride(self) -> Option<u32> {
        if let Self::Affine { stride, .. } = self { Some(stride) } else { None }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Affine { stride, align_log2 }, Self::Affine { stride: same, align_log2: more })
                if stride == same =>
            {
                Self::Affine { stride, align_log2: align_log2.min(more) }
            }
            _ => Self::Varying,
        }
    }
}

/// The lanes that run together.
#[derive(Clone, Copy)]
pub(super) enum LaneGroup<'a> {
    /// One wave.
    Wave { lanes: u32, subgroup_size: u32 },
    /// A whole workgroup, which runs in step only through the constructs that are marked in `together`.
    Workgroup { together: &'a PerValue<bool> },
}

pub(super) struct Divergence {
    /// `None` is the bottom of the lattice: not reached yet.
    shapes: PerValue<Option<VectorShape>>,
    partial: PerValue<bool>,
    /// For a block, the earliest position at which lanes may become parked at it.
    parked_from: PerValue<Option<Value>>,
    loses_lanes: PerValue<bool>,
}

impl Divergence {
    pub fn new(function: &Function, scope: LaneGroup) -> Self {
        let mut divergence = Self {
            shapes: PerValue::new(function, None),
            partial: PerValue::new(function, false),
            parked_from: PerValue::new(function, None),
            loses_lanes: PerValue::new(function, false),
        };
        let (mut sweeps, mut uses) = (1, None);
        while divergence.sweep(function, scope) {
            if sweeps >= MAX_PLAIN_SWEEPS {
                divergence.propagate(function, scope, uses.get_or_insert_with(|| Uses::new(function)));
            }
            sweeps += 1;
        }
        divergence
    }

    /// An affine value's base is its instruction applied to the bases of its operands, so wave code computes only that.
    pub fn shape(&self, value: Value) -> VectorShape {
        self.shapes[value].unwrap_or(UNIFORM)
    }

    pub fn is_partial(&self, branch: Value) -> bool {
        self.partial[branch]
    }

    /// Whether lanes arrive at a block's end at different times.
    pub fn is_divergent(&self, block: Value) -> bool {
        self.parked_from[block].is_some()
    }

    /// Whether lanes may already be parked in `block` when the instruction at `position` starts.
    pub fn has_parked_lanes(&self, block: Value, position: Value) -> bool {
        self.parked_from[block].is_some_and(|from| from < position)
    }

    /// Whether some of the lanes that enter a construct may be parked outside it when the others go on.
    pub fn loses_lanes(&self, construct: Value) -> bool {
        self.loses_lanes[construct]
    }

    /// One forward pass. Returns whether something changed behind the current position, so that another is needed.
    fn sweep(&mut self, function: &Function, scope: LaneGroup) -> bool {
        let mut again = false;
        let mut open = Vec::new();
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Block => open.push(value),
                Op::Loop => {
                    open.push(value);
                    function.phis(value).zip(args).for_each(|(phi, &arg)| _ = self.join_into(phi, self.shape(arg)));
                }
                Op::End => _ = open.pop(),
                Op::Branch => {
                    let target = inst.label();
                    let between = &open[open.iter().rposition(|&at| at == target).expect("a target is open") + 1..];
                    let from_within = matches!(scope, LaneGroup::Workgroup { together }
                        if together[target] && between.iter().any(|&at| !together[at]));
                    if !self.partial[value]
                        && (from_within
                            || !self.shape(args[0]).is_uniform()
                            || between.iter().any(|&block| self.has_parked_lanes(block, value)))
                    {
                        self.partial[value] = true;
                        between.iter().for_each(|&construct| self.loses_lanes[construct] = true);
                        // A lane that parks inside a loop is already parked at the loop's start in later iterations.
                        let from = between.iter().copied().find(|&at| function[at].op == Op::Loop).unwrap_or(value);
                        self.parked_from[target] = Some(self.parked_from[target].map_or(from, |known| known.min(from)));
                        again |= from != value;
                    }
                    for (phi, &arg) in function.phis(target).zip(&args[1..]) {
                        let shape = if self.partial[value] { VectorShape::Varying } else { self.shape(arg) };
                        again |= self.join_into(phi, shape) && phi < value;
                    }
                }
                Op::Phi => {}
                _ if inst.ty == Type::Void => {}
                _ => _ = self.join_into(value, self.transfer(function, scope, value)),
            }
        }
        again
    }

    /// Propagates the shapes of the `phi`s with a worklist. A sweep gets only one step further around a loop, so a
    /// chain of `phi`s, as in a shift register, would take a sweep for each.
    fn propagate(&mut self, function: &Function, scope: LaneGroup, uses: &Uses) {
        let mut pending: Vec<Value> = function.find_all(Op::Phi).collect();
        while let Some(value) = pending.pop() {
            let shape = self.shape(value);
            for next in uses.dependants(function, value) {
                let inst = &function[next];
                match inst.op {
                    Op::Branch if !shape.is_uniform() && !self.partial[next] => {
                        pending.extend(
                            function.phis(inst.label()).filter(|&phi| self.join_into(phi, VectorShape::Varying)),
                        );
                    }
                    _ if inst.ty == Type::Void => {}
                    Op::Phi => pending.extend(self.join_into(next, shape).then_some(next)),
                    _ => pending.extend(self.join_into(next, self.transfer(function, scope, next)).then_some(next)),
                }
            }
        }
    }

    /// Joins `shape` into the value's shape, and returns whether that changed.
    fn join_into(&mut self, value: Value, shape: VectorShape) -> bool {
        let joined = Some(self.shapes[value].map_or(shape, |known| known.join(shape)));
        std::mem::replace(&mut self.shapes[value], joined) != joined
    }

    /// The transfer function: an instruction's shape, from its operands'.
    fn transfer(&self, function: &Function, scope: LaneGroup, value: Value) -> VectorShape {
        let (inst, args) = (&function[value], function.args(value));
        let all_uniform = args.iter().all(|&arg| self.shape(arg).is_uniform());
        let plain = if all_uniform { UNIFORM } else { VectorShape::Varying };
        match (inst.op, scope) {
            (Op::Const, _) => VectorShape::Affine { stride: 0, align_log2: (inst.imm as u32).trailing_zeros() },
            (Op::Lane, _) => VectorShape::Affine { stride: inst.imm as u32, align_log2: 32 },
            (_, LaneGroup::Wave { lanes, .. }) if inst.is_system(SystemValue::LocalIndex) => {
                VectorShape::Affine { stride: 1, align_log2: lanes.ilog2() }
            }
            _ if inst.is_system(SystemValue::LocalIndex) => VectorShape::Varying,
            (Op::Ballot, LaneGroup::Wave { lanes, subgroup_size }) if lanes == subgroup_size => UNIFORM,
            (Op::LoadAt, _) if inst.access().mode.is_per_invocation() => VectorShape::Varying,
            (Op::LoadAt, LaneGroup::Workgroup { .. }) if inst.access().volatile => VectorShape::Varying,
            (
                Op::Ballot
                | Op::SetInactive
                | Op::Shuffle
                | Op::ShuffleXor
                | Op::ShuffleUp
                | Op::AtomicAt
                | Op::Proj
                | Op::Restore,
                _,
            ) => VectorShape::Varying,
            (Op::Select, _) if self.shape(args[0]).is_uniform() => self.shape(args[1]).join(self.shape(args[2])),
            (op, LaneGroup::Wave { lanes, .. })
                if let [a, b] = *args
                    && function[a].ty == Type::I32
                    && op.info().effect == Effect::Arithmetic =>
            {
                affine_result(op, self.shape(a), self.shape(b), function.constant(b), lanes).unwrap_or(plain)
            }
            _ => plain,
        }
    }
}

/// The transfer function of a binary operation on 32-bit integers. `None` means that no special rule applies.
fn affine_result(op: Op, a: VectorShape, b: VectorShape, constant: Option<u64>, lanes: u32) -> Option<VectorShape> {
    let (
        VectorShape::Affine { stride, align_log2 },
        VectorShape::Affine { stride: b_stride, align_log2: b_align_log2 },
    ) = (a, b)
    else {
        return None;
    };
    let affine = |stride, align_log2: u32| Some(VectorShape::Affine { stride, align_log2: align_log2.min(32) });
    // The number of low bits in which the lanes differ, if those bits are zero in the base, so that no lane carries out
    // of them.
    let lane_bits = |stride: u32, align_log2: u32| {
        let bits = 32 - stride.checked_mul(lanes - 1)?.leading_zeros();
        (bits <= align_log2).then_some(bits)
    };
    let constant = constant.map(|bits| bits as u32);
    match op {
        Op::Iadd => affine(stride.wrapping_add(b_stride), align_log2.min(b_align_log2)),
        Op::Isub => affine(stride.wrapping_sub(b_stride), align_log2.min(b_align_log2)),
        Op::Imul if stride == 0 && b_stride == 0 => affine(0, align_log2 + b_align_log2),
        Op::Imul => affine(stride.wrapping_mul(constant?), align_log2 + b_align_log2),
        Op::Shl => affine(stride.wrapping_shl(constant?), align_log2 + constant? % 32),
        Op::Ushr => {
            let (count, bits) = (constant? % 32, lane_bits(stride, align_log2)?);
            let exact = count >= bits || count <= stride.trailing_zeros();
            exact.then(|| VectorShape::Affine { stride: stride >> count, align_log2: align_log2.saturating_sub(count) })
        }
        Op::And if b_stride == 0 && lane_bits(stride, align_log2)? <= b_align_log2 => {
            affine(0, align_log2.max(b_align_log2))
        }
        Op::And if lane_bits(stride, align_log2)? <= constant?.trailing_ones() => {
            affine(stride, (constant? & u32::MAX.unbounded_shl(align_log2)).trailing_zeros())
        }
        Op::Or | Op::Xor | Op::Urem if b_stride == 0 && lane_bits(stride, align_log2)? <= b_align_log2 => {
            affine(stride, align_log2.min(b_align_log2))
        }
        Op::Udiv | Op::Ult | Op::Slt if b_stride == 0 && lane_bits(stride, align_log2)? <= b_align_log2.min(31) => {
            Some(UNIFORM)
        }
        Op::Ule | Op::Sle if stride == 0 && lane_bits(b_stride, b_align_log2)? <= align_log2.min(31) => Some(UNIFORM),
        _ => None,
    }
}
