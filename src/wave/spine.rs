//! Plans how barriers split a workgroup's code into phases. [`super::split_phases`] carries out the plan.
//!
//! The constructs that contain a barrier make up the *spine*, which the workgroup runs once, as a whole. The spine's
//! openers, `end`s and uniform branches are its *events*. The code between two events or barriers is a *phase*: a loop
//! over the waves. A value that a later phase needs is rematerialised if that is cheap, and saved in the frame if not.

use super::divergence::{Divergence, LaneGroup};
use crate::ir::{Effect, Function, Op, PerValue, Type, Value};

/// The maximum instructions that rematerialising a value may take.
const MAX_REMATERIALIZED: u32 = 40;

/// How a value gets to the phases that use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueStorage {
    /// No other phase needs it.
    Local,
    /// It is a constant or a uniform `phi` of the spine, and so visible in every phase.
    Spine,
    /// Each phase that needs it computes it again from its operands.
    Rematerialized,
    /// It is saved for each invocation, starting at this slot.
    Slot(u32),
    /// It is saved once for the workgroup, starting at this uniform slot.
    UniformSlot(u32),
}

pub(super) struct Spine {
    /// Whether a construct belongs to the spine.
    pub contains: PerValue<bool>,
    pub divergence: Divergence,
    /// The phase that each instruction runs in, or that ends with it.
    pub phase: PerValue<u32>,
    pub storage_of: PerValue<ValueStorage>,
    pub slots: u32,
    pub uniform_slots: u32,
}

/// Marks the blocks and loops that contain an instruction for which `is_wanted` holds.
pub(super) fn constructs_around(function: &Function, is_wanted: impl Fn(Value) -> bool) -> PerValue<bool> {
    let mut contains = PerValue::new(function, false);
    let mut open = Vec::new();
    for value in function.values() {
        match function[value].op {
            Op::Block | Op::Loop => open.push(value),
            Op::End => _ = open.pop(),
            _ if is_wanted(value) => open.iter().for_each(|&construct| contains[construct] = true),
            _ => {}
        }
    }
    contains
}

impl Spine {
    /// With `one_wave`, the workgroup is a single wave, so barriers need no waiting and the spine is empty.
    pub fn new(function: &Function, one_wave: bool) -> Self {
        let contains = constructs_around(function, |value| !one_wave && function[value].op == Op::Barrier);
        let mut spine = Self {
            divergence: Divergence::new(function, LaneGroup::Workgroup { together: &contains }),
            contains,
            phase: PerValue::new(function, 0),
            storage_of: PerValue::new(function, ValueStorage::Local),
            slots: 0,
            uniform_slots: 0,
        };
        if !one_wave && spine.number_phases(function) {
            spine.assign_storage(function);
        }
        spine
    }

    /// Whether the workgroup as a whole runs this instruction, between two phases.
    pub fn is_event(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        match inst.op {
            Op::Block | Op::Loop => self.contains[value],
            Op::End => self.contains[inst.label()],
            Op::Branch => self.contains[inst.label()] && !self.divergence.is_partial(value),
            op => op == Op::Return,
        }
    }

    /// Assigns each instruction to a phase, and returns whether there is any barrier.
    fn number_phases(&mut self, function: &Function) -> bool {
        let (mut phase, mut barrier_ahead, mut any_barrier) = (0, false, false);
        for value in function.values() {
            let inst = &function[value];
            let is_event = self.is_event(function, value);
            // Pure code after a barrier may as well run before it. Then a loop that ends with a barrier needs no
            // phase just to pass its values on.
            if barrier_ahead && !is_event && !inst.is_pure() && !matches!(inst.op, Op::Nop | Op::Fence | Op::Barrier) {
                (phase, barrier_ahead) = (phase + 1, false);
            }
            self.phase[value] = phase;
            if is_event {
                (phase, barrier_ahead) = (phase + 1, false);
            }
            barrier_ahead |= inst.op == Op::Barrier;
            any_barrier |= barrier_ahead;
        }
        any_barrier
    }

    fn assign_storage(&mut self, function: &Function) {
        let mut cost = PerValue::new(function, 0);
        let mut needed = PerValue::new(function, false);
        let mut depth_off_spine = 0;
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            let is_event = self.is_event(function, value);
            match inst.op {
                Op::Const => self.storage_of[value] = ValueStorage::Spine,
                Op::Block | Op::Loop if !is_event => depth_off_spine += 1,
                Op::End if !is_event => depth_off_spine -= 1,
                Op::Block | Op::Loop => self.place_phis(function, value),
                _ if depth_off_spine == 0 && self.may_rematerialize(function, value) => {
                    let total = 1 + args.iter().map(|&arg| cost[arg]).sum::<u32>();
                    if total <= MAX_REMATERIALIZED {
                        (cost[value], self.storage_of[value]) = (total, ValueStorage::Rematerialized);
                    }
                }
                _ => {}
            }
            args.iter().for_each(|&arg| needed[arg] |= self.phase[arg] != self.phase[value]);
            if is_event && let Some((construct, passed)) = function.edge(value) {
                let to_spine = function
                    .phis(construct)
                    .zip(passed)
                    .filter(|&(phi, _)| self.storage_of[phi] == ValueStorage::Spine);
                to_spine.for_each(|(_, &arg)| needed[arg] = true);
                args[..args.len() - passed.len()].iter().for_each(|&condition| needed[condition] = true);
            }
        }
        for value in function.values().rev() {
            match self.storage_of[value] {
                ValueStorage::Rematerialized if needed[value] => {
                    function.args(value).iter().for_each(|&arg| needed[arg] = true)
                }
                ValueStorage::Local if needed[value] => self.storage_of[value] = self.new_slot(function, value),
                _ => {}
            }
        }
        self.share_exit_slots(function);
    }

    fn place_phis(&mut self, function: &Function, construct: Value) {
        for phi in function.phis(construct) {
            let is_uniform = self.divergence.shape(phi).is_uniform();
            self.storage_of[phi] = if is_uniform { ValueStorage::Spine } else { self.new_slot(function, phi) };
        }
    }

    /// Slot coalescing: a block with a single branch to it, such as a loop's exit, reuses the slots of the values
    /// passed.
    fn share_exit_slots(&mut self, function: &Function) {
        let mut branches_to = PerValue::new(function, 0u32);
        function.find_all(Op::Branch).for_each(|branch| branches_to[function[branch].label()] += 1);
        for branch in function.find_all(Op::Branch) {
            let block = function[branch].label();
            if function[block].op != Op::Block || branches_to[block] != 1 || !self.is_event(function, branch) {
                continue;
            }
            for (phi, &arg) in function.phis(block).zip(&function.args(branch)[1..]) {
                if let (ValueStorage::Slot(_), ValueStorage::Slot(_)) = (self.storage_of[phi], self.storage_of[arg])
                    && arg > block
                {
                    self.storage_of[phi] = self.storage_of[arg];
                }
            }
        }
    }

    /// Uniform pure values are rematerialised. So is integer arithmetic on the invocation's index, because an address
    /// that was saved and restored would no longer be known to be affine.
    fn may_rematerialize(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_uniform = |value: Value| self.divergence.shape(value).is_uniform();
        let is_at_hand = |&arg: &Value| is_uniform(arg) || self.storage_of[arg] == ValueStorage::Rematerialized;
        let is_index = inst.effect() == Effect::Arithmetic && matches!(inst.ty, Type::I32 | Type::Bool);
        inst.op == Op::System
            || inst.is_pure() && (is_uniform(value) || is_index && function.args(value).iter().all(is_at_hand))
    }

    fn new_slot(&mut self, function: &Function, value: Value) -> ValueStorage {
        let words = function[value].ty.bytes() / 4;
        if self.divergence.shape(value).is_uniform() {
            self.uniform_slots += words;
            ValueStorage::UniformSlot(self.uniform_slots - words)
        } else {
            self.slots += words;
            ValueStorage::Slot(self.slots - words)
        }
    }
}
