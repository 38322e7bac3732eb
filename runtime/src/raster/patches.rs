//! The two tessellation stages.
//!
//! The control stage runs on a *batch* of patches as they are drawn, ahead of the scene. Their levels then say exactly
//! how many primitives each makes, so the jobs that evaluate them are even, and a scene stays as small as any other.

use super::Statistics;
use super::mesh::{Mesh, Vertices};
use super::scene::{Call, Piece, Run};
use super::shading::{Kernel, record_of};
use super::tessellator::{Levels, Patterns};
use crate::fallible::{TryGrow, try_collect};
use crate::program::Frame;
use crate::{OutOfMemory, Program};
use parking_lot::Mutex;
use std::ops::Range;
use tachylite::graphics::{DomainPoint, MAX_LANES, Record};

/// A task of the control stage takes runs until it has this many patches.
pub(super) const TASK_PATCHES: u32 = 256;
/// A batch is run at this many patches or words, and the scene is flushed once its patches have as many.
const MAX_PATCHES: usize = 1 << 14;
const MAX_WORDS: usize = 1 << 19;

/// Some runs of one view.
pub(super) struct Task {
    pub view: u32,
    pub runs: Range<usize>,
    pub patches: usize,
}

/// Patches of one call that wait for the control stage.
#[derive(Default)]
pub(super) struct Batch {
    pub runs: Vec<Run>,
    pub tasks: Vec<Task>,
    pub patches: usize,
}

impl Batch {
    pub fn add(&mut self, view: u32, run: Run) -> Result<(), OutOfMemory> {
        let (at, patches) = (self.runs.len(), run.primitives.len());
        self.runs.try_push(run)?;
        self.patches += patches;
        match self.tasks.last_mut() {
            Some(task) if task.view == view && task.patches + patches <= TASK_PATCHES as usize => {
                task.runs.end += 1;
                task.patches += patches;
            }
            _ => self.tasks.try_push(Task { view, runs: at..at + 1, patches })?,
        }
        Ok(())
    }

    pub fn is_full(&self, patch_words: usize) -> bool {
        self.patches >= MAX_PATCHES || self.patches * patch_words >= MAX_WORDS
    }

    pub fn clear(&mut self) {
        self.runs.clear();
        self.tasks.clear();
        self.patches = 0;
    }
}

/// What the tessellator does with a patch.
#[derive(Clone, Copy, Default)]
pub(super) struct Patch {
    pub levels: Levels,
    /// Zero if it is discarded.
    pub primitives: u32,
}

/// What the control stage has made for the scene.
#[derive(Default)]
pub(super) struct Patches {
    pub patches: Vec<Patch>,
    /// What the evaluation kernel reads.
    pub words: Vertices,
}

impl Patches {
    pub fn is_full(&self) -> bool {
        self.patches.len() >= MAX_PATCHES || self.words.used >= MAX_WORDS
    }

    pub fn clear(&mut self) {
        self.patches.clear();
        self.words.used = 0;
    }

    /// Adds room for a batch, and gives each task's share.
    pub fn append(&mut self, batch: &Batch, patch_words: usize) -> Result<Vec<Mutex<Share<'_>>>, OutOfMemory> {
        let (first, first_word) = (self.patches.len(), self.words.used);
        self.patches.try_resize(first + batch.patches, Patch::default())?;
        self.words.append(batch.patches, patch_words)?;
        let (mut patches, mut words) = (&mut self.patches[first..], &mut self.words[first_word..]);
        let share = |task: &Task| {
            let (patches, words) =
                (patches.split_off_mut(..task.patches), words.split_off_mut(..task.patches * patch_words));
            patches.zip(words).map(|(patches, words)| Share { patches, words }).expect("the tasks add up to the batch")
        };
        try_collect(batch.tasks.iter().map(share).map(Mutex::new))
    }
}

/// Where a task leaves its patches.
pub(super) struct Share<'a> {
    patches: &'a mut [Patch],
    words: &'a mut [u32],
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct Tessellating {
    /// What the control kernel leaves.
    rows: Vec<u32>,
    patterns: Patterns,
    points: Vec<DomainPoint>,
    /// For each point of a pattern that is only partly used, where in `points` it is.
    listed: Vec<Option<u32>>,
}

impl Tessellating {
    /// Runs the control shader on a mesh of patches.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn control(
        &mut self,
        frame: &mut Frame,
        (call, program): (&Call, &Program),
        view: u32,
        mesh: &mut Mesh,
        share: &mut Share,
    ) -> Result<(), OutOfMemory> {
        let (link, tessellator) = call.tessellation().expect("the call tessellates");
        let (count, lanes) = (mesh.pad(call.state.topology.vertices() as usize)?, link.lanes as usize);
        let (waves, wave_words) = (count.div_ceil(lanes), link.rows as usize * lanes);
        self.rows.clear();
        self.rows.try_resize(waves * wave_words, 0)?;
        let records = [
            (Record::Work, record_of(&mut mesh.primitives)?),
            (Record::Inputs, mesh.vertices.record()),
            (Record::Vertices, record_of(&mut self.rows)?),
        ];
        // SAFETY: the caller's promise, and the records name what is borrowed here.
        unsafe { Kernel { frame, program, call }.run_on_primitives(count, view, waves as u32, &records) }?;

        let ids = mesh.primitives.iter().step_by(1 + call.state.topology.vertices() as usize);
        let results = share.patches.iter_mut().zip(share.words.chunks_exact_mut(link.patch_words()));
        for (number, ((patch, words), &id)) in results.zip(ids).enumerate() {
            let column = &self.rows[number / lanes * wave_words + number % lanes..];
            let word = |row: u32| column[row as usize * lanes];
            if let Some(levels) = tessellator.levels(link.levels.map(|row| f32::from_bits(word(row)))) {
                *patch = Patch { levels, primitives: tessellator.primitives(levels) };
                words[0] = id;
                words[1..].iter_mut().zip(&link.sources).for_each(|(place, &row)| *place = word(row));
            }
        }
        Ok(())
    }

    /// Lists the points that pieces of patches need. `visit` gets each piece's patch id and primitives, and what to add
    /// to their points to find them in the list.
    pub fn tessellate(
        &mut self,
        call: &Call,
        patches: &Patches,
        pieces: &[Piece],
        mut visit: impl FnMut(u32, &[[u16; 3]], u32) -> Result<(), OutOfMemory>,
    ) -> Result<(), OutOfMemory> {
        let (_, tessellator) = call.tessellation().expect("the call tessellates");
        self.points.clear();
        for piece in pieces {
            let pattern = self.patterns.get(tessellator, patches.patches[piece.patch as usize].levels)?;
            self.points.try_grow(pattern.points.len())?;
            let (id, first) = (patches.words[piece.word as usize], self.points.len() as u32);
            let point = |place| DomainPoint { patch: 4 * piece.word, place };
            if piece.primitives.len() == pattern.primitives.len() {
                self.points.extend(pattern.points.iter().copied().map(point));
                visit(id, &pattern.primitives, first)?;
                continue;
            }
            self.listed.clear();
            self.listed.try_resize(pattern.points.len(), None)?;
            for primitive in &pattern.primitives[piece.primitives.start as usize..piece.primitives.end as usize] {
                let slots = primitive.map(usize::from).map(|at| {
                    *self.listed[at].get_or_insert_with(|| {
                        self.points.push(point(pattern.points[at]));
                        self.points.len() as u32 - 1 - first
                    }) as u16
                });
                visit(id, &[slots], first)?;
            }
        }
        Ok(())
    }

    /// Runs the evaluation shader on the points that were listed, and adds the vertices of so many `words`.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn evaluate(
        &mut self,
        mut kernel: Kernel,
        view: u32,
        patches: &Patches,
        (vertices, words): (&mut Vertices, usize),
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let count = self.points.len();
        statistics.evaluation_invocations += count as u64;
        self.points.try_resize(count.next_multiple_of(MAX_LANES), self.points[count - 1])?;
        let records = [
            (Record::Work, record_of(&mut self.points)?),
            (Record::Inputs, patches.words.record()),
            (Record::Vertices, vertices.append(count, words)?),
        ];
        // SAFETY: the caller's promise, and the records name what is borrowed here.
        unsafe { kernel.run_on_primitives(count, view, 1, &records) }
    }
}
