//! The IR interpreter, which runs lowered IR on any CPU. It is also the oracle for generated code, so it is kept
//! simple.
//!
//! A whole workgroup runs in lock step, which leaves a barrier nothing to do. A lane that branches out of a block
//! waits at the block's `end`, and when no lane is active, execution skips to the first place where one waits.
//!
//! Checked mode runs here too: a [`Checker`] observes the accesses, and changes no result.

mod bounds;
mod checker;
mod lanes;
mod matrices;
mod memory;
mod races;
mod registers;
mod reports;
#[cfg(test)]
mod tests;

use crate::shader::services;
use crate::tasks::cancellation::CancelFlag;
use crate::{OutOfMemory, fallible};
use checker::Checker;
use lanes::{LaneState, active};
use memory::{Memories, WorkgroupStorage};
use races::ShadowMemory;
use registers::Registers;
use std::sync::atomic::{Ordering, fence};
use tachylite::abi::{Header, Request};
use tachylite::backend::FrameFn;
use tachylite::ir::{Effect, Function, Op, Service, Shader, SystemValue, Value, evaluate};

/// Upper bounds on the memory of the temporary tables that each workgroup allocates.
const BYTES_PER_INSTRUCTION: usize = 64;
const BYTES_PER_LANE: usize = 128;

/// What running a workgroup needs, kept so that the next one can reuse the allocations.
#[derive(Default)]
pub(crate) struct Scratch {
    registers: Registers,
    shadow: ShadowMemory,
}

/// Runs the workgroup that `header` names. `name` gives the shader's name for reports.
///
/// # Safety
///
/// Every address in `header`, and in the tables that it leads to, must be valid as [`tachylite::abi`] describes.
pub(crate) unsafe fn run_workgroup(
    shader: &Shader,
    name: impl Fn() -> String,
    header: &Header,
    scratch: &mut Scratch,
) -> Result<(), OutOfMemory> {
    fallible::room_for(shader.entry().len() * BYTES_PER_INSTRUCTION + shader.invocations() as usize * BYTES_PER_LANE)?;
    let invocations = shader.invocations() as usize;
    let mut lanes = vec![LaneState::Active; invocations];
    lanes.resize(invocations.next_multiple_of(shader.subgroup_size as usize), LaneState::Absent);
    scratch.registers.prepare(shader.entry(), lanes.len())?;
    let storage = WorkgroupStorage::new(shader)?;
    // SAFETY: the caller vouches for the header.
    let memories = unsafe { Memories::new(shader, header, &storage) };
    let (function, subgroup_size) = (shader.entry(), shader.subgroup_size as usize);
    let (registers, checker) = (&mut scratch.registers, Checker::new(shader, &mut scratch.shadow)?);
    let mut interpreter = Interpreter { function, header, subgroup_size, memories, registers, lanes, checker };
    let mut position = Some(Value(0));
    while let Some(value) = position {
        position = interpreter.step(value);
    }
    for (key, finding) in interpreter.checker.into_iter().flat_map(|it| it.violations.into_findings(shader, &name)) {
        // SAFETY: the caller vouches for the header.
        unsafe { CancelFlag::of(header) }.message_log.add_finding(key, finding);
    }
    Ok(())
}

struct Interpreter<'a> {
    function: &'a Function,
    header: &'a Header,
    subgroup_size: usize,
    memories: Memories<'a>,
    registers: &'a mut Registers,
    lanes: Vec<LaneState>,
    checker: Option<Checker<'a>>,
}

impl Interpreter<'_> {
    /// Runs an instruction, and gives the next one. At least one lane is active, or waits at this instruction.
    fn step(&mut self, value: Value) -> Option<Value> {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::Const | Op::Nop | Op::Phi | Op::Proj => {}
            Op::Return => return None,
            Op::Branch => return self.branch(value),
            Op::Block | Op::Loop => {
                function.phis(value).for_each(|phi| self.registers.fill(phi, |_, _| 0));
                if inst.op == Op::Loop {
                    self.registers.copy_to_phis(args, function.phis(value), 0..self.lanes.len());
                }
            }
            Op::End => self
                .lanes
                .iter_mut()
                .filter(|lane| **lane == LaneState::Waiting(value))
                .for_each(|lane| *lane = LaneState::Active),
            Op::StoreLoadFence => fence(Ordering::SeqCst),
            Op::Fence | Op::Barrier => {
                fence(Ordering::SeqCst);
                match &mut self.checker {
                    Some(checker) if inst.op == Op::Fence => checker.fence(&self.lanes),
                    Some(checker) => checker.barrier(inst.line, &self.lanes),
                    None => {}
                }
            }
            Op::Check => {
                self.checker.iter_mut().for_each(|it| it.check(value, &self.lanes, self.registers, &self.memories))
            }
            Op::LoadAt | Op::StoreAt | Op::AtomicAt => self.access(value),
            Op::MatrixMultiplyAdd => {
                matrices::multiply_add(function, value, self.subgroup_size, &self.lanes, self.registers)
            }
            Op::RequestAt => return self.request(value),
            op if inst.effect() == Effect::Arithmetic => {
                let from = function[args[0]].ty;
                self.registers.map(value, args, |_, operands| evaluate(op, inst.ty, from, operands));
            }
            Op::System => {
                let ([x, y, z], [width, height, depth]) = (self.header.workgroup_id, self.header.workgroup_count);
                self.registers.fill(value, |_, lane| {
                    u64::from(match SystemValue::ALL[inst.imm as usize] {
                        SystemValue::LocalIndex => lane as u32,
                        SystemValue::WorkgroupIdX => x,
                        SystemValue::WorkgroupIdY => y,
                        SystemValue::WorkgroupIdZ => z,
                        SystemValue::WorkgroupCountX => width,
                        SystemValue::WorkgroupCountY => height,
                        SystemValue::WorkgroupCountZ => depth,
                    })
                });
            }
            Op::BufferSize => {
                self.registers.map(value, args, |_, [handle]| self.memories.addresses().buffer(handle as u32).size)
            }
            Op::BufferOrigin => self.registers.map(value, args, |_, [handle]| {
                self.memories.addresses().origin(handle as u32)[usize::from(inst.imm != 0)].into()
            }),
            _ => self.subgroup_op(value),
        }
        Some(value.next())
    }

    /// Takes a branch in the lanes where its condition holds, and gives the next instruction.
    fn branch(&mut self, value: Value) -> Option<Value> {
        let (target, args) = (self.function[value].label(), self.function.args(value));
        let takes = |&lane: &usize| self.lanes[lane] == LaneState::Active && self.registers.get(args[0], lane) != 0;
        let taking: Vec<usize> = (0..self.lanes.len()).filter(takes).collect();
        self.registers.copy_to_phis(&args[1..], self.function.phis(target), taking.iter().copied());
        if self.function[target].op == Op::Loop {
            return (!self.memories.is_cancelled()).then_some(target.next());
        }
        for lane in taking {
            self.lanes[lane] = LaneState::Waiting(self.function[target].label());
        }
        let waits =
            self.lanes.iter().filter_map(|&lane| if let LaneState::Waiting(end) = lane { Some(end) } else { None });
        if self.lanes.contains(&LaneState::Active) { Some(value.next()) } else { waits.min() }
    }

    fn access(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (access, everywhere) = (inst.access(), inst.is_pure());
        self.registers.map(value, args, |lane, operands @ [handle, offset, operand, expected]| {
            if !everywhere && self.lanes[lane] != LaneState::Active {
                return 0;
            }
            if let Some(checker) = self.checker.as_mut().filter(|_| !everywhere) {
                checker.access(inst, lane, operands, &self.memories);
            }
            let (region, offset) = (self.memories.region(access.mode, handle as u32, lane), offset as u32);
            match (inst.op, access.atomic) {
                (_, Some(atomic)) => region.update(offset, atomic, inst.ty, operand, expected),
                (Op::LoadAt, _) => region.read(offset, access.bytes, inst.ty),
                _ => {
                    region.write(offset, access.bytes, operand);
                    0
                }
            }
        });
    }

    /// Has the runtime serve the active lanes, and gives the next instruction.
    fn request(&mut self, value: Value) -> Option<Value> {
        let (service, words) = Service::decode(self.function[value].imm).expect("the immediate is a service");
        let offset = |lane| self.registers.get(self.function.args(value)[1], lane) as u32;
        let invocations = active(&self.lanes)
            .filter_map(|lane| Some((lane, self.memories.private_words(lane, offset(lane), words)?)));
        if matches!(service, Service::Image | Service::DecodePage) {
            // These are served only through the host entry, to which each invocation is a wave of one lane.
            for (lane, own) in invocations {
                let (first, address) = (lane as u32, bytemuck::cast(own.address()));
                let request = Request { service: service as u32, words, lanes: 1, first, active: 1, address };
                let mut header = Header { request, ..*self.header };
                // SAFETY: this thread is running the header's workgroup, and its `host` is such a function.
                unsafe { std::mem::transmute::<usize, FrameFn>(header.host as usize)((&raw mut header).cast()) };
            }
        } else {
            let level = crate::Backend::Interpreter.simd_level();
            let waves = invocations.map(|(lane, words)| services::WaveWords::of_one(lane, words));
            // SAFETY: this thread is running the header's workgroup.
            unsafe { services::serve(self.header, level, service, waves) };
        }
        (!self.memories.is_cancelled()).then_some(value.next())
    }

    /// Runs a subgroup operation.
    fn subgroup_op(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (size, distance) = (self.subgroup_size, inst.imm as usize);
        let is_active = |lane: usize| self.lanes[lane] == LaneState::Active;
        self.registers.fill(value, |registers, lane| {
            let operand = |at: usize, lane| registers.get(args[at], lane);
            let first = lane - lane % size;
            match inst.op {
                Op::Ballot => (first..first + size)
                    .rfold(0, |bits, other| bits << 1 | u64::from(is_active(other) && operand(0, other) != 0)),
                Op::SetInactive => operand(if is_active(lane) { 0 } else { 1 }, lane),
                Op::Shuffle => operand(0, first + operand(1, lane) as usize % size),
                Op::ShuffleXor => operand(0, lane ^ distance),
                Op::ShuffleUp if lane - first >= distance => operand(0, lane - distance),
                Op::ShuffleUp => operand(1, lane),
                op => unreachable!("lowered code has no {op:?}"),
            }
        });
    }
}
