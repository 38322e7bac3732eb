//! Checked mode: watches one workgroup as it runs.

use super::bounds::Bounds;
use super::memory::Memories;
use super::races::{Access, Hazard, Kind, Shadow};
use super::registers::Registers;
use super::reports::{Fault, Identity, Tally, at_line, invocation_name, variable_name};
use super::{Lane, active};
use crate::OutOfMemory;
use smallvec::SmallVec;
use tachylite::ir::{AtomicOp, Check, Checks, Inst, Mode, Op, Shader, Stage, Type, Value};

pub(super) struct Checker<'a> {
    shader: &'a Shader,
    checks: &'a Checks,
    shadow: &'a mut Shadow,
    identities: Vec<Identity>,
    /// After an access has left its workgroup variable, races and uninitialised reads are only its consequences.
    has_strayed: bool,
    pub tally: Tally,
}

impl<'a> Checker<'a> {
    /// Nothing, unless the shader was translated for checked mode.
    pub fn new(shader: &'a Shader, shadow: &'a mut Shadow) -> Result<Option<Self>, OutOfMemory> {
        let Some(checks) = &shader.checks else { return Ok(None) };
        shadow.begin(shader, checks)?;
        let identities = vec![Identity::default(); shader.invocations() as usize];
        Ok(Some(Self { shader, checks, shadow, identities, has_strayed: false, tally: Tally::default() }))
    }

    /// Runs a `check`.
    pub fn check(&mut self, value: Value, lanes: &[Lane], registers: &Registers, memories: &Memories) {
        let (inst, args) = (&self.shader.entry()[value], self.shader.entry().args(value));
        let (check, bounds) =
            (&self.checks.sites[inst.imm as usize], Bounds { shader: self.shader, checks: self.checks, memories });
        for lane in active(lanes) {
            let operands: SmallVec<[u64; 12]> = args.iter().map(|&arg| registers.get(arg, lane)).collect();
            if let Check::Identity = check {
                self.identities[lane][..operands.len()].copy_from_slice(&operands);
            } else if let Err(fault) = bounds.check(check, &operands) {
                self.has_strayed |= fault.in_workgroup;
                self.tally.add(inst.line, self.identities[lane], fault);
            }
        }
    }

    pub fn fence(&mut self, lanes: &[Lane]) {
        self.shadow.fence(active(lanes));
    }

    pub fn barrier(&mut self, line: u32, lanes: &[Lane]) {
        self.shadow.barrier();
        // The lanes of a control kernel's wave are patches, and a ray's barrier is the driver's own.
        let groups = match self.shader.stage {
            Stage::Compute | Stage::Kernel => 1,
            Stage::TessellationControl => self.shader.subgroup_size as usize,
            _ => return,
        };
        for group in 0..groups {
            let members = || (group..self.identities.len()).step_by(groups);
            let (present, all) = (members().filter(|&lane| lanes[lane] == Lane::Active).count(), members().count());
            if let Some(absent) = members().find(|&lane| present != 0 && lanes[lane] != Lane::Active) {
                let detail = format!("is elsewhere while {present} of {all} wait");
                let fault = Fault::new("barrier that not all invocations reach".into(), detail);
                self.tally.add(line, self.identities[absent], fault);
            }
        }
    }

    /// Looks at a `load_at`, `store_at` or `atomic_at` that a lane is about to make.
    pub fn access(&mut self, inst: &Inst, lane: usize, operands: [u64; 4], memories: &Memories) {
        let (access, [handle, offset, operand, expected]) = (inst.access(), operands);
        if access.mode != Mode::Workgroup && access.atomic.is_none() {
            return;
        }
        let held = memories.region(access.mode, handle as u32, lane).read(offset as u32, access.bytes, Type::I64);
        let kind = match access.atomic {
            None if inst.op == Op::LoadAt => Kind::Read,
            None => Kind::Write,
            Some(AtomicOp::Add) if operand == 0 => Kind::AtomicRead,
            Some(AtomicOp::CompareExchange) if held != expected => Kind::AtomicRead,
            Some(_) => Kind::AtomicWrite,
        };
        if access.atomic.is_some() {
            self.shadow.atomic(lane as u32, kind);
        }
        if access.mode != Mode::Workgroup {
            return;
        }
        let access = Access {
            kind,
            lane: lane as u32,
            line: inst.line,
            bytes: offset as u32..(offset as u32).saturating_add(access.bytes.into()),
            observes: kind != Kind::Write && access.atomic != Some(AtomicOp::Exchange),
            is_repeat: held == operand,
        };
        if let Some(hazard) = self.shadow.access(&access).filter(|_| !self.has_strayed) {
            self.tally.add(inst.line, self.identities[lane], self.describe(&access, hazard));
        }
    }

    fn describe(&self, access: &Access, hazard: Hazard) -> Fault {
        let (shader, start) = (self.shader, access.bytes.start);
        let variables = shader.variables.iter().filter(|variable| variable.mode == Mode::Workgroup);
        let mut places =
            variables.filter_map(|it| Some((it, start.checked_sub(it.offset?).filter(|&at| at < it.size)?)));
        let (name, offset, size) = match places.next() {
            Some((variable, offset)) => (variable_name(variable), offset, variable.size),
            None => ("workgroup memory".into(), start, shader.workgroup_bytes),
        };
        let does = format!("{}s {} bytes at offset {offset} of {size}", access.kind.verb().name(), access.bytes.len());
        match hazard {
            Hazard::Uninitialized => {
                Fault::new(format!("uninitialised read of {name}"), does + ", which nothing has written")
            }
            Hazard::Race(kind, other) => {
                let (verb, rival) =
                    (kind.verb().name(), invocation_name(shader.stage, self.identities[other.lane as usize]));
                let detail =
                    format!("{does}, with no barrier since the {verb} by {rival}{}", at_line(shader, other.line));
                Fault::new(format!("race on {name}"), detail)
            }
        }
    }
}
