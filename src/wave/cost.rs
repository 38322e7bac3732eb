//! Estimates the time that a workgroup takes in waves of some width, on a target.
//!
//! Wider waves share their scalar work and their chains of dependent instructions among more lanes. They also spill
//! more, leave more lanes idle, and span rows of the workgroup, which turns plain loads into gathers. The unit of time
//! is that in which a core issues one vector instruction. Only the ratios between widths matter.

use super::divergence::{Divergence, LaneGroup, VectorShape};
use super::lane_patterns::LanePatterns;
use super::likely_strides::likely_strides;
use crate::Target;
use crate::abi::rays::PACKET_RAYS;
use crate::ir::{Effect, Function, Mode, Op, PerValue, Service, Shader, Type, Value};
use crate::target::RegClass;
use rustc_hash::FxHashSet;

/// The assumed trip count of a loop, and the deepest nesting that counts.
const LOOP_WEIGHT: f32 = 8.0;
const MAX_WEIGHTED_DEPTH: usize = 4;
/// A scalar instruction, which has units of its own.
const SCALAR: f32 = 0.5;
/// The bounds check and the address of an access, or the test of a mask and its branch.
const OVERHEAD: f32 = 2.0;
/// One lane of a gather or a scatter.
const GATHERED_LANE: f32 = 1.5;
/// The share of memory bandwidth that a lane's word of a storage buffer takes, at any width.
const STREAMED_LANE: f32 = 1.5;
/// A scalar loop over the lanes, as for an atomic, and each turn of it.
const LANE_LOOP: f32 = 24.0;
const LANE_TURN: f32 = 6.0;
/// Tracing the rays of a query. A packet that is not full costs nearly as much.
const RAY_PACKET: f32 = 4000.0;
/// A subgroup operation between waves: a store and a load, and saving what lives across its barrier.
const EXCHANGE: f32 = 16.0;
/// A cycle of latency on the critical path.
const EXPOSED_CYCLE: f32 = 2.5;
/// The part of that which shows where a loop's next iteration, or the next wave, does not depend on it.
const OVERLAPPED: f32 = 0.25;
/// What spilling adds to an instruction if no value is in a register.
const SPILL: f32 = 2.0;
/// How much longer divergent code takes each time the wave doubles, since it runs while any lane needs it.
const DIVERGENCE_GROWTH: f32 = 1.08;
/// An instruction on 512 bits, relative to a shorter one. Most cores have fewer units of that width.
const LONG_REGISTER: f32 = 1.3;
/// What each further register of a value must gain, since it makes the code larger and slower to compile.
const CODE_GROWTH: f32 = 0.05;

/// The time of a legalised shader's workgroup. `is_exchange` marks the subgroup operations that cross waves.
pub(super) fn workgroup_cost(shader: &Shader, target: &Target, lanes: u32, is_exchange: impl Fn(Value) -> bool) -> f32 {
    let function = shader.entry();
    let divergence =
        Divergence::new(function, LaneGroup::Wave { lanes, subgroup_size: shader.subgroup_size.min(lanes) });
    let strides = likely_strides(function, &divergence, lanes);
    let patterns = LanePatterns::of(shader, &divergence, lanes);
    let registers = target.registers_per_value(lanes) as f32;
    let vector = registers * if lanes.min(target.register_lanes) > 8 { LONG_REGISTER } else { 1.0 };
    let growth = DIVERGENCE_GROWTH.powi(lanes.ilog2() as i32 - 3);

    // Sampling is a chain of more instructions than a core's window holds, so no later iteration or wave overlaps it.
    let samples = function.find_all(Op::LoadAt).any(|load| function[load].access().mode == Mode::Texture);
    let overlapped = if samples { 1.0 } else { OVERLAPPED };

    let mut pressure = Pressure::new(function, target);
    // When each value is ready, in weighted cycles.
    let mut ready = PerValue::new(function, 0.0f32);
    // Whether a value depends on a vector that some loop carries from one iteration to the next.
    let mut is_carried = PerValue::new(function, false);
    let (mut work, mut critical_path) = (0.0, 0.0f32);
    // For each open construct: how often its code runs, and whether only some lanes need that.
    let (mut open, mut last_block) = (vec![(1.0, false)], Value(0));
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        let (weight, is_divergent) = open[open.len() - 1];
        let is_varying = |value| divergence.shape(value) == VectorShape::Varying;
        let (cost, latency) = match inst.op {
            Op::Block => {
                open.push((weight, is_divergent || divergence.is_divergent(value)));
                last_block = value;
                (0.0, 0.0)
            }
            Op::Loop => {
                let trips = if pressure.depth() < MAX_WEIGHTED_DEPTH { LOOP_WEIGHT } else { 1.0 };
                open.push((weight * trips, is_divergent));
                (0.0, 0.0)
            }
            Op::End => {
                open.pop();
                (0.0, 0.0)
            }
            Op::Const | Op::Nop | Op::Phi | Op::Proj => (0.0, 0.0),
            _ if is_exchange(value) => (EXCHANGE + 2.0 * vector, 0.0),
            Op::Branch if divergence.is_partial(value) => (OVERHEAD + vector * args.len() as f32, 2.0),
            Op::RequestAt if matches!(Service::decode(inst.imm), Some((Service::Proceed, _))) => {
                (RAY_PACKET * lanes.div_ceil(PACKET_RAYS) as f32, 0.0)
            }
            Op::AtomicAt | Op::RequestAt => (LANE_LOOP + LANE_TURN * lanes as f32, 0.0),
            Op::LoadAt | Op::StoreAt => {
                let moves = match (divergence.shape(args[1]).stride(), strides[args[1]]) {
                    (Some(0), _) if inst.access().mode.is_per_invocation() => vector,
                    (Some(0), _) => -0.5 * OVERHEAD,
                    (Some(..=4), _) => vector,
                    (Some(..=16), _) => 3.0 * vector,
                    (Some(_), _) => GATHERED_LANE * lanes as f32 / 3.0,
                    (None, Some(4)) => 6.0 * vector,
                    (None, _)
                        if inst.op == Op::LoadAt
                            && let Some(distances) =
                                patterns.as_ref().and_then(|it| it.of_load(args[1], inst.access())) =>
                    {
                        let lines = FxHashSet::from_iter(distances.iter().map(|distance| distance / 16)).len();
                        vector + GATHERED_LANE * lines as f32 / 3.0
                    }
                    (None, _) => GATHERED_LANE * lanes as f32,
                };
                let is_streamed = matches!(inst.access().mode, Mode::Storage | Mode::Global)
                    && !divergence.shape(args[1]).is_uniform();
                (OVERHEAD + moves + if is_streamed { STREAMED_LANE * lanes as f32 } else { 0.0 }, 5.0)
            }
            op => {
                let is_float = inst.ty.is_float();
                let (issues, latency) = match op {
                    Op::Fdiv | Op::Fsqrt => (target.division_cost as f32, 12.0),
                    _ if is_float || inst.effect() != Effect::Arithmetic || op == Op::Imul => (1.0, 3.0),
                    _ => (1.0, 1.0),
                };
                let each = if is_varying(value) {
                    vector * inst.ty.bits().div_ceil(32) as f32
                } else if is_float {
                    1.0
                } else {
                    SCALAR
                };
                (issues * each, latency)
            }
        };
        let spilled = pressure.advance(value, is_varying(value), registers);
        if inst.op == Op::Loop && divergence.is_divergent(last_block) {
            // Lanes leave at different times, so the mask and the results of those that have left stay live.
            pressure.hold(function.phis(last_block).len() as u32 + u32::from(target.mask_class() == RegClass::Vector));
        }
        let spills = if is_varying(value) { SPILL * vector * spilled } else { 0.0 };
        let weight = if is_divergent { weight * growth } else { weight };
        work += weight * (cost + spills);
        // A `phi` is ready no sooner than what decided the branches before it.
        let start =
            if inst.op == Op::Phi { critical_path } else { args.iter().map(|&arg| ready[arg]).fold(0.0, f32::max) };
        is_carried[value] = pressure.depth() > 0
            && (inst.op == Op::Phi && is_varying(value) || args.iter().any(|&arg| is_carried[arg]));
        ready[value] = start + weight * latency * if is_carried[value] { 1.0 } else { overlapped };
        critical_path = critical_path.max(ready[value]);
    }
    shader.invocations().div_ceil(lanes) as f32
        * (work + EXPOSED_CYCLE * critical_path)
        * (1.0 + CODE_GROWTH * (registers - 1.0))
}

/// Counts the live vectors that the innermost open loop defines. Those from outside it cost little to keep in memory.
struct Pressure<'a> {
    function: &'a Function,
    target: &'a Target,
    last_use: PerValue<Value>,
    /// For a value that is counted, the depth of its loop.
    counted_at: PerValue<Option<usize>>,
    /// For the function and each open loop, the live words of an invocation.
    live: Vec<u32>,
}

impl<'a> Pressure<'a> {
    fn new(function: &'a Function, target: &'a Target) -> Self {
        let mut last_use = PerValue::new(function, Value(0));
        for value in function.values() {
            function.args(value).iter().for_each(|&arg| last_use[arg] = value);
        }
        Self { function, target, last_use, counted_at: PerValue::new(function, None), live: vec![0] }
    }

    /// How many loops are open.
    fn depth(&self) -> usize {
        self.live.len() - 1
    }

    /// Counts some more words as live until the innermost loop ends.
    fn hold(&mut self, words: u32) {
        *self.live.last_mut().expect("the function has a count") += words;
    }

    /// Moves past an instruction, and gives the fraction of the live vectors, of `registers` a word, that do not fit.
    fn advance(&mut self, value: Value, is_varying: bool, registers: f32) -> f32 {
        let (function, inst) = (self.function, &self.function[value]);
        let words = |value: Value| function[value].ty.bits().div_ceil(32);
        for &arg in function.args(value).iter().filter(|&&arg| self.last_use[arg] == value) {
            if let Some(depth) = self.counted_at[arg].take() {
                self.live[depth] -= words(arg);
            }
        }
        match inst.op {
            Op::Loop => self.live.push(0),
            Op::End if function[inst.label()].op == Op::Loop => _ = self.live.pop(),
            _ => {}
        }
        let depth = self.depth();
        let is_elsewhere = inst.ty == Type::Bool && self.target.mask_class() != RegClass::Vector;
        if is_varying && !is_elsewhere && self.last_use[value] > value {
            self.counted_at[value] = Some(depth);
            self.live[depth] += words(value);
        }
        let (needed, room) =
            (self.live[depth] as f32 * registers, self.target.allocatable.count(RegClass::Vector) as f32);
        1.0 - room / needed.max(room)
    }
}
