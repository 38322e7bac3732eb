//! Plans how a workgroup is cut into phases.
//!
//! The constructs that contain a barrier make up the *spine*, which the workgroup runs once, as a whole. The code
//! between two of the spine's events is a *phase*: a loop over the waves. A value that a later phase needs is computed
//! again if that is cheap, and saved if not.

use super::divergence::{Divergence, Scope};
use crate::ir::{Effect, Function, Op, PerValue, Type, Value};

/// The most instructions that computing a value again may take.
const MAX_RECOMPUTED: u32 = 40;

/// Where a phase finds a value that it did not define.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// No other phase needs it.
    Local,
    /// It is a constant or a uniform `phi` of the spine, visible as it is.
    Spine,
    /// It is computed from its operands.
    Recomputed,
    /// It is saved for each invocation, starting at this word.
    Slot(u32),
    /// It is saved once for the workgroup, starting at this word.
    UniformSlot(u32),
}

pub(super) struct Spine {
    /// Whether a construct belongs to the spine.
    pub contains: PerValue<bool>,
    pub divergence: Divergence,
    /// The phase that each instruction runs in, or that ends with it.
    pub phase: PerValue<u32>,
    pub homes: PerValue<Home>,
    pub slots: u32,
    pub uniform_slots: u32,
}

/// Marks the blocks and loops that contain an instruction which `is_wanted`.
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
    /// With `one_wave`, barriers have nobody to wait for and the spine is empty.
    pub fn new(function: &Function, one_wave: bool) -> Self {
        let contains = constructs_around(function, |value| !one_wave && function[value].op == Op::Barrier);
        let mut spine = Self {
            divergence: Divergence::new(function, Scope::Workgroup { together: &contains }),
            contains,
            phase: PerValue::new(function, 0),
            homes: PerValue::new(function, Home::Local),
            slots: 0,
            uniform_slots: 0,
        };
        if !one_wave && spine.number_phases(function) {
            spine.find_homes(function);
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

    /// Says whether there is any barrier.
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

    fn find_homes(&mut self, function: &Function) {
        let mut cost = PerValue::new(function, 0);
        let mut needed = PerValue::new(function, false);
        let mut depth_off_spine = 0;
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            let is_event = self.is_event(function, value);
            match inst.op {
                Op::Const => self.homes[value] = Home::Spine,
                Op::Block | Op::Loop if !is_event => depth_off_spine += 1,
                Op::End if !is_event => depth_off_spine -= 1,
                Op::Block | Op::Loop => self.place_phis(function, value),
                _ if depth_off_spine == 0 && self.may_recompute(function, value) => {
                    let total = 1 + args.iter().map(|&arg| cost[arg]).sum::<u32>();
                    if total <= MAX_RECOMPUTED {
                        (cost[value], self.homes[value]) = (total, Home::Recomputed);
                    }
                }
                _ => {}
            }
            args.iter().for_each(|&arg| needed[arg] |= self.phase[arg] != self.phase[value]);
            if is_event && let Some((construct, passed)) = function.edge(value) {
                let to_spine = function.phis(construct).zip(passed).filter(|&(phi, _)| self.homes[phi] == Home::Spine);
                to_spine.for_each(|(_, &arg)| needed[arg] = true);
                args[..args.len() - passed.len()].iter().for_each(|&condition| needed[condition] = true);
            }
        }
        for value in function.values().rev() {
            match self.homes[value] {
                Home::Recomputed if needed[value] => function.args(value).iter().for_each(|&arg| needed[arg] = true),
                Home::Local if needed[value] => self.homes[value] = self.new_slot(function, value),
                _ => {}
            }
        }
        self.share_exit_slots(function);
    }

    fn place_phis(&mut self, function: &Function, construct: Value) {
        for phi in function.phis(construct) {
            let is_uniform = self.divergence.shape(phi).is_uniform();
            self.homes[phi] = if is_uniform { Home::Spine } else { self.new_slot(function, phi) };
        }
    }

    /// What a loop carries can stay where it is after the loop, if that is all that its exit passes on.
    fn share_exit_slots(&mut self, function: &Function) {
        let mut branches_to = PerValue::new(function, 0u32);
        function.find_all(Op::Branch).for_each(|branch| branches_to[function[branch].label()] += 1);
        for branch in function.find_all(Op::Branch) {
            let block = function[branch].label();
            if function[block].op != Op::Block || branches_to[block] != 1 || !self.is_event(function, branch) {
                continue;
            }
            for (phi, &arg) in function.phis(block).zip(&function.args(branch)[1..]) {
                if let (Home::Slot(_), Home::Slot(_)) = (self.homes[phi], self.homes[arg])
                    && arg > block
                {
                    self.homes[phi] = self.homes[arg];
                }
            }
        }
    }

    /// Whatever is uniform and pure, and integer arithmetic on the invocation's index: a saved address would no longer
    /// be known to be affine.
    fn may_recompute(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_uniform = |value: Value| self.divergence.shape(value).is_uniform();
        let is_at_hand = |&arg: &Value| is_uniform(arg) || self.homes[arg] == Home::Recomputed;
        let is_index = inst.effect() == Effect::Arithmetic && matches!(inst.ty, Type::I32 | Type::Bool);
        inst.op == Op::System
            || inst.is_pure() && (is_uniform(value) || is_index && function.args(value).iter().all(is_at_hand))
    }

    fn new_slot(&mut self, function: &Function, value: Value) -> Home {
        let words = function[value].ty.bytes() / 4;
        if self.divergence.shape(value).is_uniform() {
            self.uniform_slots += words;
            Home::UniformSlot(self.uniform_slots - words)
        } else {
            self.slots += words;
            Home::Slot(self.slots - words)
        }
    }
}
