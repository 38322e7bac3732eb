//! Finds how values differ between the lanes that run together, and which branches can split those lanes.
//!
//! A *partial* branch is one that only some of the lanes in its target take. They wait, *parked*, at the target's end
//! until the others have got there. A branch is partial if its condition varies, or if it leaves a block in which
//! lanes are parked.

use crate::ir::{Effect, Function, Op, PerValue, SystemValue, Type, Uses, Value};

/// How a value differs between lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// `base + lane * stride` modulo 2^32, where the base is a multiple of `2^zeros`. With stride zero the value is
    /// uniform, and may have any type.
    Affine {
        stride: u32,
        zeros: u32,
    },
    Varying,
}

const UNIFORM: Shape = Shape::Affine { stride: 0, zeros: 0 };
/// Most functions are settled after so many sweeps, and never need their uses listed.
const MAX_PLAIN_SWEEPS: u32 = 4;

impl Shape {
    pub fn is_uniform(self) -> bool {
        self.stride() == Some(0)
    }

    pub fn stride(self) -> Option<u32> {
        if let Self::Affine { stride, .. } = self { Some(stride) } else { None }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Affine { stride, zeros }, Self::Affine { stride: same, zeros: more }) if stride == same => {
                Self::Affine { stride, zeros: zeros.min(more) }
            }
            _ => Self::Varying,
        }
    }
}

/// The lanes that run together.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// A wave of so many lanes.
    Wave { lanes: u32, subgroup_size: u32 },
    /// A whole workgroup, which moves as one only through the marked constructs.
    Workgroup { together: &'a PerValue<bool> },
}

pub(super) struct Divergence {
    shapes: PerValue<Option<Shape>>,
    partial: PerValue<bool>,
    parked_from: PerValue<Option<Value>>,
    loses_lanes: PerValue<bool>,
}

impl Divergence {
    pub fn new(function: &Function, scope: Scope) -> Self {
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

    /// An affine value equals what its instruction makes of the bases of its operands.
    pub fn shape(&self, value: Value) -> Shape {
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
    pub fn holds_lanes(&self, block: Value, position: Value) -> bool {
        self.parked_from[block].is_some_and(|from| from < position)
    }

    /// Whether some of the lanes that enter a construct may be parked outside it when the others go on.
    pub fn loses_lanes(&self, construct: Value) -> bool {
        self.loses_lanes[construct]
    }

    /// One pass from the optimistic side. Says whether it learned something about code that it had passed.
    fn sweep(&mut self, function: &Function, scope: Scope) -> bool {
        let mut again = false;
        let mut open = Vec::new();
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Block => open.push(value),
                Op::Loop => {
                    open.push(value);
                    function.phis(value).zip(args).for_each(|(phi, &arg)| _ = self.widen(phi, self.shape(arg)));
                }
                Op::End => _ = open.pop(),
                Op::Branch => {
                    let target = inst.label();
                    let between = &open[open.iter().rposition(|&at| at == target).expect("a target is open") + 1..];
                    let from_within = matches!(scope, Scope::Workgroup { together }
                        if together[target] && between.iter().any(|&at| !together[at]));
                    if !self.partial[value]
                        && (from_within
                            || !self.shape(args[0]).is_uniform()
                            || between.iter().any(|&block| self.holds_lanes(block, value)))
                    {
                        self.partial[value] = true;
                        between.iter().for_each(|&construct| self.loses_lanes[construct] = true);
                        let from = between.iter().copied().find(|&at| function[at].op == Op::Loop).unwrap_or(value);
                        self.parked_from[target] = Some(self.parked_from[target].map_or(from, |known| known.min(from)));
                        again |= from != value;
                    }
                    for (phi, &arg) in function.phis(target).zip(&args[1..]) {
                        let shape = if self.partial[value] { Shape::Varying } else { self.shape(arg) };
                        again |= self.widen(phi, shape) && phi < value;
                    }
                }
                Op::Phi => {}
                _ if inst.ty == Type::Void => {}
                _ => _ = self.widen(value, self.transfer(function, scope, value)),
            }
        }
        again
    }

    /// Follows the shapes of the `phi`s to all that depends on them. A sweep gets only one step further around a loop,
    /// so a chain of `phi`s, as in a shift register, would take a sweep for each.
    fn propagate(&mut self, function: &Function, scope: Scope, uses: &Uses) {
        let mut pending: Vec<Value> = function.find_all(Op::Phi).collect();
        while let Some(value) = pending.pop() {
            let shape = self.shape(value);
            for next in uses.dependants(function, value) {
                let inst = &function[next];
                match inst.op {
                    Op::Branch if !shape.is_uniform() && !self.partial[next] => {
                        pending.extend(function.phis(inst.label()).filter(|&phi| self.widen(phi, Shape::Varying)));
                    }
                    _ if inst.ty == Type::Void => {}
                    Op::Phi => pending.extend(self.widen(next, shape).then_some(next)),
                    _ => pending.extend(self.widen(next, self.transfer(function, scope, next)).then_some(next)),
                }
            }
        }
    }

    fn widen(&mut self, value: Value, shape: Shape) -> bool {
        let joined = Some(self.shapes[value].map_or(shape, |known| known.join(shape)));
        std::mem::replace(&mut self.shapes[value], joined) != joined
    }

    fn transfer(&self, function: &Function, scope: Scope, value: Value) -> Shape {
        let (inst, args) = (&function[value], function.args(value));
        let all_uniform = args.iter().all(|&arg| self.shape(arg).is_uniform());
        let plain = if all_uniform { UNIFORM } else { Shape::Varying };
        match (inst.op, scope) {
            (Op::Const, _) => Shape::Affine { stride: 0, zeros: (inst.imm as u32).trailing_zeros() },
            (Op::Lane, _) => Shape::Affine { stride: inst.imm as u32, zeros: 32 },
            _ if inst.is_system(SystemValue::LocalIndex) => Shape::Varying,
            (Op::Ballot, Scope::Wave { lanes, subgroup_size }) if lanes == subgroup_size => UNIFORM,
            (Op::LoadAt, _) if inst.access().mode.is_per_invocation() => Shape::Varying,
            (Op::LoadAt, Scope::Workgroup { .. }) if inst.access().volatile => Shape::Varying,
            (
                Op::Ballot
                | Op::SetInactive
                | Op::Shuffle
                | Op::ShuffleXor
                | Op::ShuffleUp
                | Op::AtomicAt
                | Op::Restore,
                _,
            ) => Shape::Varying,
            (Op::Select, _) if self.shape(args[0]).is_uniform() => self.shape(args[1]).join(self.shape(args[2])),
            (op, Scope::Wave { lanes, .. })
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

/// What is known of a binary operation on 32-bit integers, beyond its being uniform if its operands are.
fn affine_result(op: Op, a: Shape, b: Shape, constant: Option<u64>, lanes: u32) -> Option<Shape> {
    let (Shape::Affine { stride, zeros }, Shape::Affine { stride: b_stride, zeros: b_zeros }) = (a, b) else {
        return None;
    };
    let affine = |stride, zeros: u32| Some(Shape::Affine { stride, zeros: zeros.min(32) });
    // The low bits in which the lanes differ, if the base has none of them set, so that no lane carries out of them.
    let own_bits = |stride: u32, zeros: u32| {
        let bits = 32 - stride.checked_mul(lanes - 1)?.leading_zeros();
        (bits <= zeros).then_some(bits)
    };
    let constant = constant.map(|bits| bits as u32);
    match op {
        Op::Iadd => affine(stride.wrapping_add(b_stride), zeros.min(b_zeros)),
        Op::Isub => affine(stride.wrapping_sub(b_stride), zeros.min(b_zeros)),
        Op::Imul if stride == 0 && b_stride == 0 => affine(0, zeros + b_zeros),
        Op::Imul => affine(stride.wrapping_mul(constant?), zeros + b_zeros),
        Op::Shl => affine(stride.wrapping_shl(constant?), zeros + constant? % 32),
        Op::Ushr => {
            let (count, bits) = (constant? % 32, own_bits(stride, zeros)?);
            let exact = count >= bits || count <= stride.trailing_zeros();
            exact.then(|| Shape::Affine { stride: stride >> count, zeros: zeros.saturating_sub(count) })
        }
        Op::And if b_stride == 0 && own_bits(stride, zeros)? <= b_zeros => affine(0, zeros.max(b_zeros)),
        Op::And if own_bits(stride, zeros)? <= constant?.trailing_ones() => {
            affine(stride, (constant? & u32::MAX.unbounded_shl(zeros)).trailing_zeros())
        }
        Op::Or | Op::Xor | Op::Urem if b_stride == 0 && own_bits(stride, zeros)? <= b_zeros => {
            affine(stride, zeros.min(b_zeros))
        }
        Op::Udiv | Op::Ult | Op::Slt if b_stride == 0 && own_bits(stride, zeros)? <= b_zeros.min(31) => Some(UNIFORM),
        Op::Ule | Op::Sle if stride == 0 && own_bits(b_stride, b_zeros)? <= zeros.min(31) => Some(UNIFORM),
        _ => None,
    }
}
