//! Runs the tessellation control and evaluation shaders.
//!
//! The control stage runs on a *batch* of patches as they are drawn, before they join the scene. Their tessellation
//! levels then give each patch's exact number of primitives, so evaluation tasks are even in size, and a scene's size
//! is bounded as it is without tessellation.

use super::tessellator::{PatternCache, TessellationLevels, Tessellator};
use super::vertex_shader::PrimitiveList;
use crate::fallible::{TryGrow, try_collect};
use crate::raster::Statistics;
use crate::raster::kernels::{KernelRunner, record_of};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, PatchSlice, PrimitiveRun};
use crate::shader::program::Frame;
use crate::{OutOfMemory, Program};
use parking_lot::Mutex;
use std::ops::Range;
use tachylite::graphics::{DomainPoint, KernelBuffer, MAX_LANES, Tessellation};

/// The limit on the patches in one task of the control stage.
pub(crate) const TASK_PATCHES: u32 = 256;
/// A batch runs when it has this many patches or output words, and the scene is flushed at the same limits.
const MAX_PATCHES: usize = 1 << 14;
const MAX_WORDS: usize = 1 << 19;

impl DrawCall<'_> {
    fn tessellation(&self) -> Option<(&Tessellation, Tessellator)> {
        self.pipeline.tessellation().map(|link| (link, Tessellator::new(link, self.state.domain_is_lower_left)))
    }
}

/// One thread's unit of work in the control stage: consecutive runs of a batch, all of one view.
pub(crate) struct ControlTask {
    pub view: u32,
    pub runs: Range<usize>,
    pub patches: usize,
}

/// Patches of one call that wait for the control stage.
#[derive(Default)]
pub(crate) struct PatchBatch {
    pub runs: Vec<PrimitiveRun>,
    pub tasks: Vec<ControlTask>,
    pub patches: usize,
}

impl PatchBatch {
    pub fn add(&mut self, view: u32, run: PrimitiveRun) -> Result<(), OutOfMemory> {
        let (at, patches) = (self.runs.len(), run.primitives.len());
        self.runs.try_push(run)?;
        self.patches += patches;
        match self.tasks.last_mut() {
            Some(task) if task.view == view && task.patches + patches <= TASK_PATCHES as usize => {
                task.runs.end += 1;
                task.patches += patches;
            }
            _ => self.tasks.try_push(ControlTask { view, runs: at..at + 1, patches })?,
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

/// A patch's tessellation levels, and the number of primitives that they make.
#[derive(Clone, Copy, Default)]
pub(crate) struct Patch {
    pub levels: TessellationLevels,
    /// Zero if it is discarded.
    pub primitives: u32,
}

/// The control stage's output for the whole scene.
#[derive(Default)]
pub(crate) struct Patches {
    pub patches: Vec<Patch>,
    /// For each patch, its id and then the outputs that the evaluation kernel reads.
    pub words: OutputBuffer,
}

impl Patches {
    pub fn is_full(&self) -> bool {
        self.patches.len() >= MAX_PATCHES || self.words.used >= MAX_WORDS
    }

    pub fn clear(&mut self) {
        self.patches.clear();
        self.words.used = 0;
    }

    /// Adds room for a batch's output, and gives each task's part of it.
    pub fn append(
        &mut self,
        batch: &PatchBatch,
        patch_words: usize,
    ) -> Result<Vec<Mutex<ControlOutput<'_>>>, OutOfMemory> {
        let (first, first_word) = (self.patches.len(), self.words.used);
        self.patches.try_resize(first + batch.patches, Patch::default())?;
        self.words.append(batch.patches, patch_words)?;
        let (mut patches, mut words) = (&mut self.patches[first..], &mut self.words[first_word..]);
        let output = |task: &ControlTask| {
            let (patches, words) =
                (patches.split_off_mut(..task.patches), words.split_off_mut(..task.patches * patch_words));
            patches
                .zip(words)
                .map(|(patches, words)| ControlOutput { patches, words })
                .expect("the tasks add up to the batch")
        };
        try_collect(batch.tasks.iter().map(output).map(Mutex::new))
    }
}

/// The part of [`Patches`] that one task writes.
pub(crate) struct ControlOutput<'a> {
    patches: &'a mut [Patch],
    words: &'a mut [u32],
}

/// One thread's scratch memory for tessellation.
#[derive(Default)]
pub(crate) struct TessellationScratch {
    /// The control kernel's output. For each wave, it has a row for each word, with a column for each patch.
    rows: Vec<u32>,
    patterns: PatternCache,
    points: Vec<DomainPoint>,
    /// When only a slice of a pattern is drawn: for each of the pattern's points, its number among the slice's
    /// `points`.
    point_slots: Vec<Option<u32>>,
}

impl TessellationScratch {
    /// Runs the control shader on a list of patches, and copies their levels and outputs to `output`.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn control(
        &mut self,
        frame: &mut Frame,
        (call, program): (&DrawCall, &Program),
        view: u32,
        inputs: &mut PrimitiveList,
        output: &mut ControlOutput,
    ) -> Result<(), OutOfMemory> {
        let (link, tessellator) = call.tessellation().expect("the call tessellates");
        let (count, lanes) = (inputs.pad(call.state.topology.vertices() as usize)?, link.lanes as usize);
        let (waves, wave_words) = (count.div_ceil(lanes), link.rows as usize * lanes);
        self.rows.clear();
        self.rows.try_resize(waves * wave_words, 0)?;
        let records = [
            (KernelBuffer::Work, record_of(&mut inputs.primitives)?),
            (KernelBuffer::Inputs, inputs.vertices.record()),
            (KernelBuffer::Vertices, record_of(&mut self.rows)?),
        ];
        // SAFETY: the caller vouches for the call's memory, and the buffers are borrowed here.
        unsafe { KernelRunner { frame, program, call }.run_on_primitives(count, view, waves as u32, &records) }?;

        let ids = inputs.primitives.iter().step_by(1 + call.state.topology.vertices() as usize);
        let results = output.patches.iter_mut().zip(output.words.chunks_exact_mut(link.patch_words()));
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

    /// Collects the domain points that slices of patches need. `visit` gets a patch's id, some of its primitives, and
    /// the base to add to their point numbers to index the collected points.
    pub fn tessellate(
        &mut self,
        call: &DrawCall,
        patches: &Patches,
        slices: &[PatchSlice],
        mut visit: impl FnMut(u32, &[[u16; 3]], u32) -> Result<(), OutOfMemory>,
    ) -> Result<(), OutOfMemory> {
        let (_, tessellator) = call.tessellation().expect("the call tessellates");
        self.points.clear();
        for slice in slices {
            let pattern = self.patterns.get(tessellator, patches.patches[slice.patch as usize].levels)?;
            self.points.try_grow(pattern.points.len())?;
            let (id, first) = (patches.words[slice.word as usize], self.points.len() as u32);
            let point = |place| DomainPoint { patch: 4 * slice.word, coordinates: place };
            if slice.primitives.len() == pattern.primitives.len() {
                self.points.extend(pattern.points.iter().copied().map(point));
                visit(id, &pattern.primitives, first)?;
                continue;
            }
            self.point_slots.clear();
            self.point_slots.try_resize(pattern.points.len(), None)?;
            for primitive in &pattern.primitives[slice.primitives.start as usize..slice.primitives.end as usize] {
                let slots = primitive.map(usize::from).map(|at| {
                    *self.point_slots[at].get_or_insert_with(|| {
                        self.points.push(point(pattern.points[at]));
                        self.points.len() as u32 - 1 - first
                    }) as u16
                });
                visit(id, &[slots], first)?;
            }
        }
        Ok(())
    }

    /// Runs the evaluation shader on the collected points, and appends a vertex of `words` words for each.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn evaluate(
        &mut self,
        mut kernel: KernelRunner,
        view: u32,
        patches: &Patches,
        (vertices, words): (&mut OutputBuffer, usize),
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let count = self.points.len();
        statistics.evaluation_invocations += count as u64;
        self.points.try_resize(count.next_multiple_of(MAX_LANES), self.points[count - 1])?;
        let records = [
            (KernelBuffer::Work, record_of(&mut self.points)?),
            (KernelBuffer::Inputs, patches.words.record()),
            (KernelBuffer::Vertices, vertices.append(count, words)?),
        ];
        // SAFETY: the caller vouches for the call's memory, and the buffers are borrowed here.
        unsafe { kernel.run_on_primitives(count, view, 1, &records) }
    }
}
