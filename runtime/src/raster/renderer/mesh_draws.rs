//! Adds draws of mesh workgroups to the scene.
//!
//! Like a tessellation control shader, a task shader runs ahead of the scene, a batch at a time. The grids that it
//! launches then bound the primitives, so geometry tasks are even and a scene is no larger than any other.

use super::Renderer;
use crate::fallible::TryGrow;
use crate::raster::draw_list::NewDraw;
use crate::raster::geometry::mesh_shader::{COUNT_WORDS, run_task_shader};
use crate::raster::kernels::KernelRunner;
use crate::raster::scene::MeshRun;
use crate::raster::state::TASK_PRIMITIVES;
use crate::raster::{Draw, DrawState, LinkedShaders, Topology};
use crate::tasks::graph::Plan;
use crate::{Dispatcher, Grid, OutOfMemory};
use std::ops::Range;
use std::sync::Arc;
use tachylite::ir::PrimitiveKind;

/// A thread takes this many task workgroups at a time: its *share* of a batch.
const SHARE_WORKGROUPS: u64 = 16;
/// The limit on a batch's shares, and on the words that it may put out.
const MAX_SHARES: usize = 256;
const MAX_BATCH_WORDS: usize = 1 << 20;

impl Renderer {
    /// Draws a grid of task workgroups, or of mesh workgroups if there is no task shader. `index` is the `DrawIndex`.
    ///
    /// # Safety
    /// As for [`Self::draw`].
    pub unsafe fn draw_meshes(
        &mut self,
        dispatcher: &mut Dispatcher,
        pipeline: &Arc<LinkedShaders>,
        state: &Arc<DrawState>,
        count: [u32; 3],
        index: u32,
    ) -> Result<(), OutOfMemory> {
        let Some(layout) = pipeline.mesh().filter(|_| !count.contains(&0)) else { return Ok(()) };
        let topology = match layout.emits {
            PrimitiveKind::Points => Topology::PointList,
            PrimitiveKind::Lines => Topology::LineList,
            _ => Topology::TriangleList,
        };
        let (grid, draw, counter) =
            (Grid { base: [0; 3], count }, &Draw { index, ..Draw::default() }, self.samples_passed.clone());
        let new = NewDraw { pipeline, state, draw, topology, is_captured: false, samples_passed: counter.as_ref() };
        // SAFETY: the caller guarantees that the tables are valid.
        unsafe { self.add_call(dispatcher, new) }?;
        for view in self.views() {
            match pipeline.payload_words() {
                // SAFETY: the caller's promise.
                Some(words) => unsafe { self.add_task_grid(dispatcher, new, view, grid, COUNT_WORDS + words) },
                None => self.add_mesh_grid(dispatcher, new, view, grid, &[]),
            }?;
        }
        if self.scene.is_full(self.attachment_bytes) { self.flush(dispatcher) } else { Ok(()) }
    }

    /// Runs a grid of task workgroups, each of which puts out `words`, and adds the grids that they launch.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn add_task_grid(
        &mut self,
        dispatcher: &mut Dispatcher,
        new: NewDraw,
        view: u32,
        grid: Grid,
        words: usize,
    ) -> Result<(), OutOfMemory> {
        let shares = (MAX_BATCH_WORDS / (SHARE_WORKGROUPS as usize * words)).clamp(1, MAX_SHARES);
        let (total, mut first) = (grid.workgroups(), 0);
        while first < total && !dispatcher.cancellation().is_cancelled() {
            let batch = first..total.min(first + shares as u64 * SHARE_WORKGROUPS);
            first = batch.end;
            // SAFETY: the caller's promise.
            for share in 0..unsafe { self.run_task_batch(dispatcher, view, grid, batch) }? {
                let output = std::mem::take(self.task_outputs[share].get_mut());
                for launch in output.chunks_exact(words) {
                    let (&count, payload) = launch.split_first_chunk().expect("a launch starts with its counts");
                    self.add_mesh_grid(dispatcher, new, view, Grid { base: [0; 3], count }, payload)?;
                }
                *self.task_outputs[share].get_mut() = output;
            }
        }
        Ok(())
    }

    /// Runs a batch of the last call's task workgroups, and gives the number of its shares.
    ///
    /// # Safety
    /// The memory that the scene's calls name must be valid.
    unsafe fn run_task_batch(
        &mut self,
        dispatcher: &mut Dispatcher,
        view: u32,
        grid: Grid,
        batch: Range<u64>,
    ) -> Result<usize, OutOfMemory> {
        let shares = (batch.end - batch.start).div_ceil(SHARE_WORKGROUPS) as usize;
        self.task_outputs.try_extend((self.task_outputs.len()..shares).map(|_| Default::default()))?;
        // A cancelled job leaves some shares out.
        self.task_outputs[..shares].iter_mut().for_each(|output| output.get_mut().clear());
        // SAFETY: the caller's promise.
        let call = &unsafe {
            self.compile_calls(dispatcher).and_then(|()| self.scene.calls.resolve(self.scene.calls.len() - 1))
        }?;
        let (program, outputs) = (call.kernels.task.as_ref().expect("the call has a task shader"), &self.task_outputs);
        dispatcher.graph.run(Plan::new(&"task shader").shared_if(shares > 1), shares as u64, |scratch, tasks| {
            let frame = scratch.get()?;
            while let Some(share) = tasks.claim_one() {
                tasks.note_draw(call.pipeline.name(), call.label);
                let first = batch.start + share as u64 * SHARE_WORKGROUPS;
                let (kernel, workgroups) =
                    (KernelRunner { frame, program, call }, first..batch.end.min(first + SHARE_WORKGROUPS));
                // SAFETY: the caller's promise.
                unsafe { run_task_shader(kernel, view, (grid, workgroups), &mut outputs[share].lock()) }?;
            }
            Ok(())
        })?;
        self.statistics.task_invocations += (batch.end - batch.start) * u64::from(program.invocations());
        Ok(shares)
    }

    fn add_mesh_grid(
        &mut self,
        dispatcher: &mut Dispatcher,
        new: NewDraw,
        view: u32,
        grid: Grid,
        payload: &[u32],
    ) -> Result<(), OutOfMemory> {
        let layout = new.pipeline.mesh().expect("the call has a mesh shader");
        // What a workgroup may put in the bins, or else a measure of its work.
        let primitives = layout.max_primitives.max(layout.max_vertices).max(layout.invocations / 4).max(1);
        let (total, mut first, mut kept) = (grid.workgroups(), 0, None);
        while first < total && !dispatcher.cancellation().is_cancelled() {
            if self.scene.is_full(self.attachment_bytes) {
                self.flush_within_call(dispatcher, new)?;
                kept = None;
            }
            let range = kept.map_or_else(|| self.scene.add_payload(payload), Ok)?;
            let count = (total - first).min((TASK_PRIMITIVES / primitives).into());
            let run = MeshRun { grid, workgroups: first..first + count, payload: range.clone() };
            self.scene.add_mesh_run(new.pipeline, view, run, count as u32 * primitives)?;
            (first, kept) = (first + count, Some(range));
        }
        Ok(())
    }
}
