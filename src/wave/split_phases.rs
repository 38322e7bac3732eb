//! Implements barriers by loop fission, as pocl and MCUDA do. The code of one invocation becomes the code of a
//! workgroup, as [`Spine`] plans it: loops over the waves (*phases*) inside control flow that the workgroup runs once.
//!
//! Unlike those, it allows invocations to disagree on a branch of the spine. The workgroup then goes everywhere that
//! any of them does. An invocation that has branched records the block that it is parked at, and skips the phases until
//! that block ends. So no stack is switched, and a barrier that some invocations never reach cannot hang.

use super::lazy_clearing::Watermarks;
use super::spine::{Spine, ValueStorage};
use super::words;
use crate::ir::{
    Access, Builder, FenceOrder, Function, Label, Mode, Op, OptLevel, PerValue, Rewriter, Shader, SystemValue, Type,
    Value, Values,
};

/// The frame memory that the phases need.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PhaseMemory {
    /// The words that each invocation saves across barriers.
    pub slots: u32,
    /// The words that are saved once for the workgroup.
    pub uniform_slots: u32,
    /// Whether each wave needs its own private memory. With no barrier, waves run one after another and can share it.
    pub private_per_wave: bool,
    pub watermarks: Watermarks,
}

/// The phase that is being emitted.
struct Phase {
    /// The exit block of the loop over the waves, and that loop; `None` if the workgroup is a single wave.
    waves: Option<(Label, Label)>,
    /// The index of the wave's first invocation.
    first: Value,
    /// A branch to this ends an invocation's part in the phase.
    body: Label,
}

struct PhaseSplitter<'a> {
    rewriter: Rewriter<'a>,
    spine: Spine,
    lanes: u32,
    invocations: u32,
    phase: Option<Phase>,
    /// Incremented at each start and end of a phase. An old value's new value is valid only in the epoch that set it.
    epoch: u32,
    /// The epoch in which each old value was last defined or restored.
    mapped_in: PerValue<u32>,
    /// The open blocks of the spine.
    open_blocks: Vec<Value>,
    /// The slot in which an invocation records the block that it is parked at; zero while it runs.
    parked_slot: u32,
    /// The uniform slot that says whether any invocation is still running.
    running_slot: u32,
}

pub(super) fn split_into_phases(shader: &Shader, lanes: u32) -> (Function, PhaseMemory) {
    let function = shader.entry();
    let spine = Spine::new(function, shader.invocations() <= lanes);
    let parks = function.values().any(|value| spine.contains[value] && spine.divergence.is_divergent(value));
    let mut uniform_slots = spine.uniform_slots + u32::from(parks);
    let watermarks = Watermarks::choose(shader, &spine.divergence, &mut uniform_slots);
    let storage = PhaseMemory {
        slots: spine.slots + u32::from(parks),
        uniform_slots,
        watermarks,
        private_per_wave: function.find_all(Op::Barrier).next().is_some(),
    };
    let mut splitter = PhaseSplitter {
        rewriter: Rewriter::new(function, OptLevel::Simplify),
        lanes,
        invocations: shader.invocations(),
        phase: None,
        epoch: 1,
        mapped_in: PerValue::new(function, 0),
        open_blocks: Vec::new(),
        parked_slot: spine.slots,
        running_slot: spine.uniform_slots,
        spine,
    };
    let done = splitter.rewriter.b.begin_block();
    let zero = splitter.rewriter.b.i32(0);
    watermarks.workgroup.inspect(|&slot| splitter.save(ValueStorage::UniformSlot(slot), zero));
    if parks {
        splitter.set_parked(0, Value(0));
    }
    if shader.cleared_bytes() > 0 {
        let first = splitter.begin_phase(Value(0));
        match watermarks.private {
            Some(slot) => splitter.save(ValueStorage::UniformSlot(slot), zero),
            None => clear_private_memory(&mut splitter.rewriter.b, first, shader.cleared_bytes()),
        }
    }
    splitter.translate(done);
    let mut b = splitter.rewriter.b;
    b.end_block(done, &[]);
    b.emit(Op::Return, Type::Void, &[], 0);
    (b.finish(), storage)
}

/// Zeroes a wave's private memory. `wave` is the local invocation index of its first lane.
pub(crate) fn clear_private_memory(b: &mut Builder, wave: Value, bytes: u32) {
    if bytes == 0 {
        return;
    }
    let zero = b.i32(0);
    let done = b.begin_block();
    let (repeat, offset) = b.begin_loop(&[zero]);
    b.emit(Op::StoreAt, Type::Void, &[wave, offset[0], zero], Access::new(Mode::Private, Type::I32).encode());
    let next = b.with_constant(Op::Iadd, offset[0], 4);
    let is_last = b.with_constant(Op::Ieq, next, bytes.into());
    b.branch_if(is_last, done, &[]);
    b.branch(repeat, &[next]);
    b.end_loop(repeat);
    b.end_block_of(&[]);
}

impl PhaseSplitter<'_> {
    fn translate(&mut self, done: Label) {
        let function = self.rewriter.old;
        let (mut inner_loops_end, mut guarded_end) = (Value(0), None);
        for value in function.values() {
            if value.0 > 0 && self.spine.phase[value] != self.spine.phase[Value(value.0 - 1)] {
                self.end_phase();
            }
            let inst = &function[value];
            if self.spine.is_event(function, value) {
                self.event(value, done);
                continue;
            }
            let is_rematerialized = self.spine.storage_of[value] == ValueStorage::Rematerialized;
            let is_idle = self.phase.is_none() && matches!(inst.op, Op::Barrier | Op::Fence);
            if !self.rewriter.visit(value) || is_rematerialized {
                continue;
            }
            if is_idle {
                // One thread runs all the waves, so between phases one fence serves them all.
                if inst.op == Op::Fence && inst.fence_order() != FenceOrder::Workgroup {
                    self.rewriter.copy(value);
                }
                continue;
            }
            let guard = self.leading_guard(value);
            let first = self.begin_phase(value);
            if let Some((op, bound)) = guard {
                self.stop_at_bound(op, bound, first);
                guarded_end = Some(inst.label());
            }
            if inst.op == Op::Loop && value >= inner_loops_end {
                // Restore values before the loop, since `opt_licm` cannot hoist a `restore` out of it later.
                inner_loops_end = inst.label();
                let used = function.body(value).flat_map(|at| function.args(at)).filter(|&&arg| arg < value);
                used.for_each(|&arg| _ = self.fetch(arg));
            }
            match inst.op {
                Op::Branch if self.spine.contains[inst.label()] => self.park(value),
                _ => self.copy(value, first),
            }
            match inst.op {
                Op::End if function[inst.label()].op == Op::Block => {
                    function.phis(inst.label()).for_each(|phi| self.defined(phi))
                }
                Op::MatrixMultiplyAdd => function.projs(value).for_each(|result| self.defined(result)),
                _ => self.defined(value),
            }
            if guarded_end == Some(value) {
                self.end_phase();
            }
        }
        self.end_phase();
    }

    /// Recognises a phase that starts with `if (local_index < bound)` for a uniform bound, as each step of a reduction
    /// does. Returns `(op, bound)` such that `op(bound, index)` means that this index and all later ones skip `block`.
    fn leading_guard(&self, block: Value) -> Option<(Op, Value)> {
        let function = self.rewriter.old;
        if self.phase.is_some() || function[block].op != Op::Block || function.phis(block).len() > 0 {
            return None;
        }
        let branch = function.body(block).find(|&at| !function[at].is_pure() && function[at].op != Op::Nop)?;
        let condition = *function
            .args(branch)
            .first()
            .filter(|_| function[branch].op == Op::Branch && function[branch].label() == block)?;
        let is_index = |value: Value| function[value].is_system(SystemValue::LocalIndex);
        let (op, bound) = match (function[condition].op, function.args(condition)) {
            (op @ (Op::Ule | Op::Ult | Op::Sle | Op::Slt), &[bound, index]) if is_index(index) => (op, bound),
            (Op::Ine, &[index, bound]) if is_index(index) => (Op::Ult, bound),
            _ => return None,
        };
        (self.spine.storage_of[bound] != ValueStorage::Local && self.spine.divergence.shape(bound).is_uniform())
            .then_some((op, bound))
    }

    /// Exits the loop over the waves at the first wave that lies wholly past `bound`.
    fn stop_at_bound(&mut self, op: Op, bound: Value, first: Value) {
        if let Some(Phase { waves: Some((done, _)), .. }) = self.phase {
            let bound = self.fetch(bound);
            let is_past = self.rewriter.b.emit(op, Type::Bool, &[bound, first], 0);
            self.rewriter.b.branch_if(is_past, done, &[]);
        }
    }

    /// Copies an instruction that is not part of the spine.
    fn copy(&mut self, value: Value, first: Value) {
        let inst = &self.rewriter.old[value];
        let mut args = self.fetch_all(self.rewriter.old.args(value));
        let b = &mut self.rewriter.b;
        let new = match inst.op {
            _ if inst.is_system(SystemValue::LocalIndex) => local_index(b, first),
            Op::Barrier => b.emit(Op::Fence, Type::Void, &[], 0),
            Op::LoadAt | Op::StoreAt | Op::AtomicAt | Op::RequestAt
                if inst.op == Op::RequestAt || inst.access().mode.is_per_invocation() =>
            {
                // For private memory, the handle operand identifies the wave.
                args[0] = first;
                b.emit(inst.op, inst.ty, &args, inst.imm)
            }
            _ => return self.rewriter.copy(value),
        };
        self.rewriter.set(value, new);
    }

    /// Records that an old value has just been translated, and saves it if a later phase needs it.
    fn defined(&mut self, value: Value) {
        self.mapped_in[value] = self.epoch;
        let new = self.rewriter.get(value);
        self.save(self.spine.storage_of[value], new);
    }

    /// Translates a control-flow instruction of the spine, which runs between phases.
    fn event(&mut self, value: Value, done: Label) {
        let function = self.rewriter.old;
        let inst = &function[value];
        let construct = if matches!(inst.op, Op::End | Op::Branch) { inst.label() } else { value };
        let args = function.args(value);
        let mut spine_args = Values::new();
        if let Some((_, passed)) = function.edge(value) {
            self.pass_to_slots(construct, passed, value);
            self.end_phase();
            if inst.op == Op::Branch && function[construct].op == Op::Loop {
                self.stop_if_all_parked(value);
            }
            for (phi, &arg) in function.phis(construct).zip(passed) {
                if self.spine.storage_of[phi] == ValueStorage::Spine {
                    spine_args.push(self.fetch(arg));
                }
            }
        }
        self.end_phase();
        let spine_phis: Values = match inst.op {
            Op::Return => Values::new(),
            _ => function.phis(construct).filter(|&phi| self.spine.storage_of[phi] == ValueStorage::Spine).collect(),
        };
        match inst.op {
            Op::Block => {
                self.open_blocks.push(value);
                let label = self.rewriter.b.begin_block();
                self.rewriter.set_label(value, label);
            }
            Op::Loop => {
                let (label, phis) = self.rewriter.b.begin_loop(&spine_args);
                self.rewriter.set_label(value, label);
                self.rewriter.set_all(spine_phis.into_iter(), &phis);
            }
            Op::Branch => {
                let condition = self.fetch(args[0]);
                self.rewriter.b.branch_if(condition, self.rewriter.label(construct), &spine_args);
            }
            Op::End => {
                // The workgroup can fall through to here only when all of its invocations are parked.
                let next = self.innermost_parking_block(value).map_or(done, |block| self.rewriter.label(block));
                self.rewriter.b.branch(next, &[]);
                if function[construct].op == Op::Loop {
                    return self.rewriter.b.end_loop(self.rewriter.label(construct));
                }
                self.open_blocks.pop();
                let results = self.rewriter.b.end_block_of(&self.rewriter.types(spine_phis.iter().copied()));
                self.rewriter.set_all(spine_phis.into_iter(), &results);
                let mut rest = (value.0..function.end().0).map(|at| function[Value(at)].op);
                if self.spine.divergence.is_divergent(construct)
                    && !rest.all(|op| matches!(op, Op::End | Op::Const | Op::Nop | Op::Return))
                {
                    self.resume(construct);
                }
            }
            _ => {}
        }
    }

    /// Writes the values that a branch passes to the slots of its target's `phi`s, as a parallel copy.
    fn pass_to_slots(&mut self, construct: Value, passed: &[Value], position: Value) {
        let mut moves = Vec::new();
        for (phi, &arg) in self.rewriter.old.phis(construct).zip(passed) {
            let storage = self.spine.storage_of[phi];
            if storage != ValueStorage::Spine && storage != self.spine.storage_of[arg] {
                self.begin_phase(position);
                moves.push((storage, self.fetch(arg)));
            }
        }
        moves.into_iter().for_each(|(storage, value)| self.save(storage, value));
    }

    /// Translates a partial branch to a block of the spine.
    fn park(&mut self, branch: Value) {
        let function = self.rewriter.old;
        let (block, args) = (function[branch].label(), function.args(branch));
        let condition = self.fetch(args[0]);
        let stays = self.rewriter.b.begin_block();
        let not_taken = self.rewriter.b.not(condition);
        self.rewriter.b.branch_if(not_taken, stays, &[]);
        self.pass_to_slots(block, &args[1..], branch);
        self.set_parked(parking_number(block), branch);
        let body = self.phase.as_ref().expect("a partial branch lies in a phase").body;
        self.rewriter.b.branch(body, &[]);
        self.rewriter.b.end_block_of(&[]);
    }

    fn set_parked(&mut self, number: u32, position: Value) {
        self.begin_phase(position);
        let number = self.rewriter.b.i32(number);
        self.save(ValueStorage::Slot(self.parked_slot), number);
    }

    /// Lets the invocations that are parked at `block` run again.
    fn resume(&mut self, block: Value) {
        self.begin_phase(Value(0));
        let parked_at = self.restore(ValueStorage::Slot(self.parked_slot), Type::I32);
        let b = &mut self.rewriter.b;
        let (is_here, zero) = (b.with_constant(Op::Ieq, parked_at, parking_number(block).into()), b.i32(0));
        let parked_at = b.select(is_here, zero, parked_at);
        self.save(ValueStorage::Slot(self.parked_slot), parked_at);
        self.end_phase();
    }

    /// Leaves a loop of the spine once all invocations are parked.
    fn stop_if_all_parked(&mut self, back_edge: Value) {
        let Some(block) = self.innermost_parking_block(back_edge) else { return };
        let running = ValueStorage::UniformSlot(self.running_slot);
        let (no, yes) = (self.rewriter.b.bool(false), self.rewriter.b.bool(true));
        self.save(running, no);
        self.begin_phase(back_edge);
        self.save(running, yes);
        self.end_phase();
        let any = self.restore(running, Type::Bool);
        let none = self.rewriter.b.not(any);
        self.rewriter.b.branch_if(none, self.rewriter.label(block), &[]);
    }

    /// The innermost block of the spine at which invocations may be parked.
    fn innermost_parking_block(&self, position: Value) -> Option<Value> {
        self.open_blocks.iter().copied().rfind(|&block| self.spine.divergence.has_parked_lanes(block, position))
    }

    /// Starts a phase for the invocations that are running at `position`, unless a phase is already open. Returns the
    /// index of the wave's first invocation.
    fn begin_phase(&mut self, position: Value) -> Value {
        if let Some(phase) = &self.phase {
            return phase.first;
        }
        self.epoch += 1;
        let b = &mut self.rewriter.b;
        let (mut first, count) = (b.i32(0), b.i32(self.invocations));
        let waves = (self.invocations > self.lanes).then(|| {
            let done = b.begin_block();
            let (repeat, carried) = b.begin_loop(&[first]);
            first = carried[0];
            let finished = b.ule(count, first);
            b.branch_if(finished, done, &[]);
            (done, repeat)
        });
        let body = b.begin_block();
        if !self.invocations.is_multiple_of(self.lanes) {
            let index = local_index(b, first);
            let is_padding = b.ule(count, index);
            b.branch_if(is_padding, body, &[]);
        }
        self.phase = Some(Phase { waves, first, body });
        if self.innermost_parking_block(position).is_some() {
            let is_parked = self.restore(ValueStorage::Slot(self.parked_slot), Type::Bool);
            self.rewriter.b.branch_if(is_parked, body, &[]);
        }
        first
    }

    /// Ends the open phase, if any.
    fn end_phase(&mut self) {
        let Some(Phase { waves, first, body }) = self.phase.take() else { return };
        self.epoch += 1;
        let b = &mut self.rewriter.b;
        b.end_block(body, &[]);
        if let Some((_, repeat)) = waves {
            let next = b.with_constant(Op::Iadd, first, self.lanes.into());
            b.branch(repeat, &[next]);
            b.end_loop(repeat);
            b.end_block_of(&[]);
        }
    }

    fn fetch_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.fetch(value)).collect()
    }

    /// The new value for an old one, restored or rematerialised if it comes from another phase.
    fn fetch(&mut self, value: Value) -> Value {
        let (storage, known) = (self.spine.storage_of[value], self.rewriter.get(value));
        if matches!(storage, ValueStorage::Local | ValueStorage::Spine)
            || (self.mapped_in[value] == self.epoch && self.rewriter.b.is_visible(known))
        {
            return known;
        }
        if storage == ValueStorage::Rematerialized {
            self.copy(value, self.wave());
        } else {
            let restored = self.restore(storage, self.rewriter.old[value].ty);
            self.rewriter.set(value, restored);
        }
        self.mapped_in[value] = self.epoch;
        self.rewriter.get(value)
    }

    /// The index of the wave's first invocation. Between phases it is a dummy, since only uniform values are used
    /// there.
    fn wave(&self) -> Value {
        self.phase.as_ref().map_or(Value(0), |phase| phase.first)
    }

    fn save(&mut self, storage: ValueStorage, value: Value) {
        let (op, slot, wave) = match storage {
            ValueStorage::Slot(slot) => (Op::Save, slot, Some(self.wave())),
            ValueStorage::UniformSlot(slot) => (Op::SaveUniform, slot, None),
            _ => return,
        };
        let b = &mut self.rewriter.b;
        for (word, slot) in words::split(b, value).into_iter().zip(slot..) {
            let args: Values = wave.into_iter().chain([word]).collect();
            b.emit(op, Type::Void, &args, slot.into());
        }
    }

    fn restore(&mut self, storage: ValueStorage, ty: Type) -> Value {
        let (op, slot, wave) = match storage {
            ValueStorage::Slot(slot) => (Op::Restore, slot, Some(self.wave())),
            ValueStorage::UniformSlot(slot) => (Op::RestoreUniform, slot, None),
            _ => unreachable!("only slots are restored"),
        };
        words::join(&mut self.rewriter.b, ty, |b, word| {
            b.emit(op, words::word_type(ty), wave.as_slice(), (slot + word).into())
        })
    }
}

fn local_index(b: &mut Builder, first: Value) -> Value {
    let lane = b.emit(Op::Lane, Type::I32, &[], 1);
    b.iadd(first, lane)
}

/// The nonzero number that identifies a block in `PhaseSplitter::parked_slot`.
fn parking_number(block: Value) -> u32 {
    block.0 + 1
}
