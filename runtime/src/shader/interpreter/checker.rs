//! Checked mode: observes one workgroup as the interpreter runs it, and collects its violations.

use super::bounds::BoundsChecker;
use super::lanes::{LaneState, active};
use super::memory::Memories;
use super::races::{AccessKind, Hazard, ShadowAccess, ShadowMemory};
use super::registers::Registers;
use super::reports::{InvocationId, Violation, Violations, at_line, invocation_name, variable_name};
use crate::OutOfMemory;
use smallvec::SmallVec;
use tachylite::ir::{AtomicOp, Check, Checks, Inst, Mode, Op, Shader, Stage, Type, Value};

pub(super) struct Checker<'a> {
    shader: &'a Shader,
    checks: &'a Checks,
    shadow: &'a mut ShadowMemory,
    invocation_ids: Vec<InvocationId>,
    /// After an access has left its workgroup variable, races and uninitialised reads are only its consequences.
    has_overrun: bool,
    pub violations: Violations,
}

impl<'a> Checker<'a> {
    /// `None` unless the shader was translated for checked mode.
    pub fn new(shader: &'a Shader, shadow: &'a mut ShadowMemory) -> Result<Option<Self>, OutOfMemory> {
        let Some(checks) = &shader.checks else { return Ok(None) };
        shadow.begin(shader, checks)?;
        let invocation_ids = vec![InvocationId::default(); shader.invocations() as usize];
        Ok(Some(Self { shader, checks, shadow, invocation_ids, has_overrun: false, violations: Violations::default() }))
    }

    /// Runs a `check`.
    pub fn check(&mut self, value: Value, lanes: &[LaneState], registers: &Registers, memories: &Memories) {
        let (inst, args) = (&self.shader.entry()[value], self.shader.entry().args(value));
        let (check, bounds) = (
            &self.checks.sites[inst.imm as usize],
            BoundsChecker { shader: self.shader, checks: self.checks, memories },
        );
        for lane in active(lanes) {
            let operands: SmallVec<[u64; 12]> = args.iter().map(|&arg| registers.get(arg, lane)).collect();
            if let Check::Identity = check {
                self.invocation_ids[lane][..operands.len()].copy_from_slice(&operands);
            } else if let Err(violation) = bounds.check(check, &operands) {
                self.has_overrun |= violation.in_workgroup;
                self.violations.add(inst.line, self.invocation_ids[lane], violation);
            }
        }
    }

    pub fn fence(&mut self, lanes: &[LaneState]) {
        self.shadow.fence(active(lanes));
    }

    /// Orders all earlier accesses before later ones, and reports a barrier that only some invocations reach.
    pub fn barrier(&mut self, line: u32, lanes: &[LaneState]) {
        self.shadow.barrier();
        // In a tessellation control kernel, each lane position is a patch with a barrier of its own. The barriers of
        // ray tracing stages are added by the compiler, and are not checked.
        let groups = match self.shader.stage {
            Stage::Compute | Stage::Kernel => 1,
            Stage::TessellationControl => self.shader.subgroup_size as usize,
            _ => return,
        };
        for group in 0..groups {
            let members = || (group..self.invocation_ids.len()).step_by(groups);
            let (present, all) =
                (members().filter(|&lane| lanes[lane] == LaneState::Active).count(), members().count());
            if let Some(absent) = members().find(|&lane| present != 0 && lanes[lane] != LaneState::Active) {
                let detail = format!("is elsewhere while {present} of {all} wait");
                let violation = Violation::new("barrier that not all invocations reach".into(), detail);
                self.violations.add(line, self.invocation_ids[absent], violation);
            }
        }
    }

    /// Checks for races a `load_at`, `store_at` or `atomic_at` that a lane is about to execute.
    pub fn access(&mut self, inst: &Inst, lane: usize, operands: [u64; 4], memories: &Memories) {
        let (access, [handle, offset, operand, expected]) = (inst.access(), operands);
        if access.mode != Mode::Workgroup && access.atomic.is_none() {
            return;
        }
        let held = memories.region(access.mode, handle as u32, lane).read(offset as u32, access.bytes, Type::I64);
        let kind = match access.atomic {
            None if inst.op == Op::LoadAt => AccessKind::Read,
            None => AccessKind::Write,
            Some(AtomicOp::Add) if operand == 0 => AccessKind::AtomicRead,
            Some(AtomicOp::CompareExchange) if held != expected => AccessKind::AtomicRead,
            Some(_) => AccessKind::AtomicWrite,
        };
        if access.atomic.is_some() {
            self.shadow.atomic(lane as u32, kind);
        }
        if access.mode != Mode::Workgroup {
            return;
        }
        let access = ShadowAccess {
            kind,
            lane: lane as u32,
            line: inst.line,
            bytes: offset as u32..(offset as u32).saturating_add(access.bytes.into()),
            observes: kind != AccessKind::Write && access.atomic != Some(AtomicOp::Exchange),
            is_repeat: held == operand,
        };
        if let Some(hazard) = self.shadow.access(&access).filter(|_| !self.has_overrun) {
            self.violations.add(inst.line, self.invocation_ids[lane], self.describe(&access, hazard));
        }
    }

    fn describe(&self, access: &ShadowAccess, hazard: Hazard) -> Violation {
        let (shader, start) = (self.shader, access.bytes.start);
        let variables = shader.variables.iter().filter(|variable| variable.mode == Mode::Workgroup);
        let mut containing =
            variables.filter_map(|it| Some((it, start.checked_sub(it.offset?).filter(|&at| at < it.size)?)));
        let (name, offset, size) = match containing.next() {
            Some((variable, offset)) => (variable_name(variable), offset, variable.size),
            None => ("workgroup memory".into(), start, shader.workgroup_bytes),
        };
        let does =
            format!("{}s {} bytes at offset {offset} of {size}", access.kind.access_type().name(), access.bytes.len());
        match hazard {
            Hazard::Uninitialized => {
                Violation::new(format!("uninitialised read of {name}"), does + ", which nothing has written")
            }
            Hazard::Race(kind, other) => {
                let (verb, rival) = (
                    kind.access_type().name(),
                    invocation_name(shader.stage, self.invocation_ids[other.lane as usize]),
                );
                let detail =
                    format!("{does}, with no barrier since the {verb} by {rival}{}", at_line(shader, other.line));
                Violation::new(format!("race on {name}"), detail)
            }
        }
    }
}
