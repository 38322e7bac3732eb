//! Checked mode: races on workgroup memory, and reads of it that come before any write.
//!
//! Each cell of the memory remembers its latest accesses. Two conflict unless something orders them:
//!
//! - a workgroup's barrier;
//! - within a subgroup, any fence, which is also what a subgroup's barrier is;
//! - a fence and an atomic write by the first one's subgroup, and then an atomic and a fence by the second one's.
//!
//! The last two take more for ordered than the memory model does. That can hide a race, and cannot make one up.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use std::ops::Range;
use tachylite::ir::{Checks, Mode, Op, Shader, Stage, Verb};

/// What an access does, as far as races go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Kind {
    pub fn verb(self) -> Verb {
        match self {
            Self::Read | Self::AtomicRead => Verb::Read,
            Self::Write => Verb::Write,
            Self::AtomicWrite => Verb::Update,
        }
    }

    fn rivals(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::AtomicWrite],
            Self::Write => &[Self::Write, Self::AtomicWrite, Self::Read, Self::AtomicRead],
            Self::AtomicRead => &[Self::Write],
            Self::AtomicWrite => &[Self::Write, Self::Read],
        }
    }
}

/// Who made an access, and when.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    time: u64,
    pub lane: u32,
    /// See [`tachylite::ir::Inst::line`].
    pub line: u32,
}

/// An access that is being made.
pub(super) struct Access {
    pub kind: Kind,
    pub lane: u32,
    pub line: u32,
    pub bytes: Range<u32>,
    /// Whether it depends on what the memory holds.
    pub observes: bool,
    /// Whether it is a write of what the memory holds already.
    pub is_repeat: bool,
}

pub(super) enum Hazard {
    Race(Kind, Visit),
    Uninitialized,
}

#[derive(Clone, Default)]
struct Cell {
    /// For each kind: the latest, the latest by another lane, and the latest by another subgroup.
    visits: [[Visit; 3]; 4],
    written: u64,
    /// Several lanes wrote the same value at once, so any of them may read it back.
    is_unanimous: bool,
}

/// When a subgroup last did each thing.
#[derive(Clone, Default)]
struct Subgroup {
    fenced: u64,
    used_atomic: u64,
    /// Its last fence before an atomic write.
    released: u64,
    /// Its last atomic before a fence.
    acquired: u64,
}

/// Time never starts again, so a workgroup has nothing to clear.
#[derive(Default)]
pub(super) struct Shadow {
    cells: Vec<Cell>,
    /// The bytes of a cell.
    grain: u32,
    subgroups: Vec<Subgroup>,
    subgroup_size: u32,
    now: u64,
    started: u64,
    met: u64,
}

impl Shadow {
    /// Starts a workgroup.
    pub fn begin(&mut self, shader: &Shader, checks: &Checks) -> Result<(), OutOfMemory> {
        let function = shader.entry();
        let accesses = function.values().filter(|&at| matches!(function[at].op, Op::LoadAt | Op::StoreAt));
        let sizes = accesses.map(|at| function[at].access()).filter(|it| it.mode == Mode::Workgroup).map(|it| it.bytes);
        // A kernel's packed structures put words anywhere.
        self.grain = if shader.stage == Stage::Kernel { 1 } else { sizes.fold(4, u8::min).into() };
        self.cells.try_resize(shader.workgroup_bytes.div_ceil(self.grain) as usize, Cell::default())?;
        self.subgroup_size = shader.subgroup_size;
        self.subgroups.resize(shader.invocations().div_ceil(shader.subgroup_size) as usize, Subgroup::default());
        self.barrier();
        self.started = self.now;
        for variable in checks.initialized.iter().map(|&at| &shader.variables[at as usize]) {
            let start = variable.offset.unwrap_or(0);
            let cells = self.cells_of(&(start..start + variable.size));
            self.cells.get_mut(cells).into_iter().flatten().for_each(|cell| cell.written = self.now);
        }
        Ok(())
    }

    pub fn barrier(&mut self) {
        self.now += 1;
        self.met = self.now;
    }

    pub fn fence(&mut self, lanes: impl Iterator<Item = usize>) {
        self.now += 1;
        for lane in lanes {
            let subgroup = &mut self.subgroups[lane / self.subgroup_size as usize];
            (subgroup.fenced, subgroup.acquired) = (self.now, subgroup.used_atomic);
        }
    }

    /// Notes an atomic operation, on memory of any kind.
    pub fn atomic(&mut self, lane: u32, kind: Kind) {
        self.now += 1;
        let subgroup = &mut self.subgroups[(lane / self.subgroup_size) as usize];
        subgroup.used_atomic = self.now;
        if kind == Kind::AtomicWrite {
            subgroup.released = subgroup.fenced;
        }
    }

    fn cells_of(&self, bytes: &Range<u32>) -> Range<usize> {
        (bytes.start / self.grain) as usize..bytes.end.div_ceil(self.grain) as usize
    }

    fn is_ordered(&self, earlier: Visit, lane: u32) -> bool {
        if earlier.time < self.met || earlier.lane == lane {
            return true;
        }
        let [from, to] = [earlier.lane, lane].map(|lane| (lane / self.subgroup_size) as usize);
        let (first, second) = (&self.subgroups[from], &self.subgroups[to]);
        earlier.time < if from == to { first.fenced } else { first.released.min(second.acquired) }
    }

    /// Notes an access, and says what is wrong with it. One that is out of range reaches nothing.
    pub fn access(&mut self, access: &Access) -> Option<Hazard> {
        let (&Access { kind, lane, line, .. }, cells) = (access, self.cells_of(&access.bytes));
        self.now += 1;
        // Padding is never written, and is read along with its neighbours.
        let is_fresh = self.cells.get(cells.clone())?.iter().all(|cell| cell.written < self.started);
        let mut race = None;
        for at in cells {
            let (cell, mut is_unanimous) = (&self.cells[at], false);
            for &rival in kind.rivals() {
                let earlier = cell.visits[rival as usize].into_iter().find(|&it| !self.is_ordered(it, lane));
                match (earlier, kind, rival) {
                    (Some(_), Kind::Write, Kind::Write) if access.is_repeat && !is_fresh => is_unanimous = true,
                    (Some(_), Kind::Read, Kind::Write) if cell.is_unanimous => {}
                    _ => race = race.or(earlier.map(|earlier| Hazard::Race(rival, earlier))),
                }
            }
            let cell = &mut self.cells[at];
            let [latest, of_other_lane, of_other_subgroup] = &mut cell.visits[kind as usize];
            if latest.lane / self.subgroup_size != lane / self.subgroup_size {
                *of_other_subgroup = *latest;
            }
            if latest.lane != lane {
                *of_other_lane = *latest;
            }
            *latest = Visit { time: self.now, lane, line };
            if matches!(kind, Kind::Write | Kind::AtomicWrite) {
                (cell.written, cell.is_unanimous) = (self.now, is_unanimous);
            }
        }
        race.or((is_fresh && access.observes).then_some(Hazard::Uninitialized))
    }
}
