//! Checked mode: a happens-before race detector for workgroup memory, which also finds uninitialised reads.
//!
//! Each cell of the memory has a shadow with its latest accesses, stamped by a logical clock. Two conflicting accesses
//! race unless one of these orders them:
//!
//! - a workgroup's barrier;
//! - within a subgroup, any fence, which is also what a subgroup's barrier is;
//! - a fence and then an atomic write by the earlier subgroup, and an atomic and then a fence by the later one.
//!
//! The last two rules are more lenient than Vulkan's memory model, so they can miss a race but never invent one.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use std::ops::Range;
use tachylite::ir::{AccessType, Checks, Mode, Op, Shader, Stage};

/// What an access does, as far as races go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn access_type(self) -> AccessType {
        match self {
            Self::Read | Self::AtomicRead => AccessType::Read,
            Self::Write => AccessType::Write,
            Self::AtomicWrite => AccessType::Atomic,
        }
    }

    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::AtomicWrite],
            Self::Write => &[Self::Write, Self::AtomicWrite, Self::Read, Self::AtomicRead],
            Self::AtomicRead => &[Self::Write],
            Self::AtomicWrite => &[Self::Write, Self::Read],
        }
    }
}

/// The lane that made an earlier access, and its logical time.
#[derive(Clone, Copy, Default)]
pub(super) struct PastAccess {
    time: u64,
    pub lane: u32,
    /// See [`tachylite::ir::Inst::line`].
    pub line: u32,
}

/// An access that is being made.
pub(super) struct ShadowAccess {
    pub kind: AccessKind,
    pub lane: u32,
    pub line: u32,
    pub bytes: Range<u32>,
    /// Whether its result depends on the memory's contents.
    pub observes: bool,
    /// Whether it writes the value that the memory already holds.
    pub is_repeat: bool,
}

pub(super) enum Hazard {
    Race(AccessKind, PastAccess),
    Uninitialized,
}

#[derive(Clone, Default)]
struct ShadowCell {
    /// For each kind of access: the latest, the latest by another lane, and the latest by another subgroup.
    history: [[PastAccess; 3]; 4],
    /// The time of the latest write.
    written: u64,
    /// Several lanes wrote the same value without ordering. That is benign, and any lane may read it back.
    has_same_value_writes: bool,
}

/// The logical times of a subgroup's latest fence and atomic.
#[derive(Clone, Default)]
struct SubgroupClocks {
    fenced: u64,
    used_atomic: u64,
    /// Its last fence before an atomic write.
    released: u64,
    /// Its last atomic before a fence.
    acquired: u64,
}

/// The shadow of workgroup memory. The clock is never reset, so starting a workgroup need not clear the cells.
#[derive(Default)]
pub(super) struct ShadowMemory {
    cells: Vec<ShadowCell>,
    /// The size of a cell: that of the shader's smallest access.
    cell_bytes: u32,
    subgroups: Vec<SubgroupClocks>,
    subgroup_size: u32,
    now: u64,
    started: u64,
    last_barrier: u64,
}

impl ShadowMemory {
    /// Starts a workgroup.
    pub fn begin(&mut self, shader: &Shader, checks: &Checks) -> Result<(), OutOfMemory> {
        let function = shader.entry();
        let accesses = function.values().filter(|&at| matches!(function[at].op, Op::LoadAt | Op::StoreAt));
        let sizes = accesses.map(|at| function[at].access()).filter(|it| it.mode == Mode::Workgroup).map(|it| it.bytes);
        // An OpenCL kernel's packed structures may put words at any alignment.
        self.cell_bytes = if shader.stage == Stage::Kernel { 1 } else { sizes.fold(4, u8::min).into() };
        self.cells.try_resize(shader.workgroup_bytes.div_ceil(self.cell_bytes) as usize, ShadowCell::default())?;
        self.subgroup_size = shader.subgroup_size;
        self.subgroups.resize(shader.invocations().div_ceil(shader.subgroup_size) as usize, SubgroupClocks::default());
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
        self.last_barrier = self.now;
    }

    pub fn fence(&mut self, lanes: impl Iterator<Item = usize>) {
        self.now += 1;
        for lane in lanes {
            let subgroup = &mut self.subgroups[lane / self.subgroup_size as usize];
            (subgroup.fenced, subgroup.acquired) = (self.now, subgroup.used_atomic);
        }
    }

    /// Notes an atomic operation, on memory of any kind.
    pub fn atomic(&mut self, lane: u32, kind: AccessKind) {
        self.now += 1;
        let subgroup = &mut self.subgroups[(lane / self.subgroup_size) as usize];
        subgroup.used_atomic = self.now;
        if kind == AccessKind::AtomicWrite {
            subgroup.released = subgroup.fenced;
        }
    }

    fn cells_of(&self, bytes: &Range<u32>) -> Range<usize> {
        (bytes.start / self.cell_bytes) as usize..bytes.end.div_ceil(self.cell_bytes) as usize
    }

    fn is_ordered(&self, earlier: PastAccess, lane: u32) -> bool {
        if earlier.time < self.last_barrier || earlier.lane == lane {
            return true;
        }
        let [from, to] = [earlier.lane, lane].map(|lane| (lane / self.subgroup_size) as usize);
        let (first, second) = (&self.subgroups[from], &self.subgroups[to]);
        earlier.time < if from == to { first.fenced } else { first.released.min(second.acquired) }
    }

    /// Records an access, and gives its hazard, if any. An out-of-range access is ignored.
    pub fn access(&mut self, access: &ShadowAccess) -> Option<Hazard> {
        let (&ShadowAccess { kind, lane, line, .. }, cells) = (access, self.cells_of(&access.bytes));
        self.now += 1;
        // A read counts as uninitialised only if all its cells are, since padding is read along with its neighbours.
        let is_unwritten = self.cells.get(cells.clone())?.iter().all(|cell| cell.written < self.started);
        let mut race = None;
        for at in cells {
            let (cell, mut has_same_value_writes) = (&self.cells[at], false);
            for &conflict in kind.conflicts() {
                let earlier = cell.history[conflict as usize].into_iter().find(|&it| !self.is_ordered(it, lane));
                match (earlier, kind, conflict) {
                    (Some(_), AccessKind::Write, AccessKind::Write) if access.is_repeat && !is_unwritten => {
                        has_same_value_writes = true
                    }
                    (Some(_), AccessKind::Read, AccessKind::Write) if cell.has_same_value_writes => {}
                    _ => race = race.or(earlier.map(|earlier| Hazard::Race(conflict, earlier))),
                }
            }
            let cell = &mut self.cells[at];
            let [latest, of_other_lane, of_other_subgroup] = &mut cell.history[kind as usize];
            if latest.lane / self.subgroup_size != lane / self.subgroup_size {
                *of_other_subgroup = *latest;
            }
            if latest.lane != lane {
                *of_other_lane = *latest;
            }
            *latest = PastAccess { time: self.now, lane, line };
            if matches!(kind, AccessKind::Write | AccessKind::AtomicWrite) {
                (cell.written, cell.has_same_value_writes) = (self.now, has_same_value_writes);
            }
        }
        race.or((is_unwritten && access.observes).then_some(Hazard::Uninitialized))
    }
}
