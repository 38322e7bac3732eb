//! A scene: the clears and draws that wait for a flush, with the draws divided into geometry tasks.

pub(super) use super::draw_list::DrawCall;

use super::draw_list::DrawList;
use super::output_buffer::OutputBuffer;
use super::state::TASK_PRIMITIVES;
use super::{LinkedShaders, Rect, RenderTarget};
use crate::fallible::TryGrow;
use crate::{Grid, OutOfMemory};
use fearless_simd::Level;
use std::ops::Range;

/// A scene is flushed at this many primitives, few enough that their vertices are still cached for the tiles.
const MAX_PRIMITIVES: u32 = 1 << 16;
/// But every scene loads and stores the tiles that it touches. So one with large attachments goes on until its bins
/// would take about this many times their memory, up to a limit.
const BINS_PER_ATTACHMENT_BYTE: u64 = 2;
const MAX_BIN_BYTES: u64 = 1 << 28;
/// About what the bins hold for a primitive, apart from a vertex.
const PRIMITIVE_BYTES: u64 = 128;
const MAX_STEPS: usize = 1 << 12;
/// A scene is also flushed once its task shaders' payloads have this many words.
const MAX_PAYLOAD_WORDS: usize = 1 << 20;

/// Consecutive primitives of one strip, in one instance or in several. Without primitive restart, the whole draw is one
/// strip.
#[derive(Clone)]
pub(super) struct PrimitiveRun {
    /// Relative to the draw's first instance. There are several only if the run has all of an instance's primitives,
    /// and the vertex shader is the last stage before rasterisation.
    pub instances: Range<u32>,
    /// The position in the draw at which the strip starts.
    pub strip: u32,
    /// Relative to the strip's first primitive.
    pub primitives: Range<u32>,
    /// The number of primitives in the whole strip.
    pub strip_primitives: u32,
    /// The primitive id of the strip's first primitive.
    pub first_id: u32,
}

/// Consecutive primitives that the tessellator makes of one patch.
pub(super) struct PatchSlice {
    /// The patch's index in `Patches::patches`, and its first word in `Patches::words`.
    pub patch: u32,
    pub word: u32,
    pub primitives: Range<u32>,
}

/// Consecutive workgroups of a grid of mesh workgroups.
pub(super) struct MeshRun {
    pub grid: Grid,
    pub workgroups: Range<u64>,
    /// The words of [`Scene::payloads`] that the grid's task workgroup left.
    pub payload: Range<usize>,
}

/// One thread's unit of geometry work, from one call and one view. `parts` indexes the scene's patch slices if the call
/// tessellates, its mesh runs if the call has a mesh shader, and otherwise its primitive runs.
pub(super) struct GeometryTask {
    pub call: usize,
    pub view: u32,
    pub parts: Range<usize>,
    pub primitives: u32,
}

/// What stays the same throughout a task.
#[derive(Clone, Copy)]
pub(super) struct GeometryContext<'a> {
    pub call: &'a DrawCall<'a>,
    pub target: &'a RenderTarget,
    /// The instruction set for vector code.
    pub level: Level,
    pub view: u32,
    /// The task's index among the scene's steps.
    pub step: u32,
}

pub(super) struct ClearRect {
    pub attachment: usize,
    pub words: [u32; 4],
    pub rect: Rect,
    pub layers: Range<u32>,
}

pub(super) enum SceneStep {
    Geometry(GeometryTask),
    Clear(ClearRect),
    /// The last step of a pass that has resolves. It holds the layers to resolve.
    Resolve(Range<u32>),
}

#[derive(Default)]
pub(super) struct Scene {
    pub calls: DrawList,
    pub runs: Vec<PrimitiveRun>,
    pub slices: Vec<PatchSlice>,
    pub mesh_runs: Vec<MeshRun>,
    pub payloads: OutputBuffer,
    /// In the order of the commands.
    pub steps: Vec<SceneStep>,
    pub primitives: u32,
    /// An estimate of the memory that its bins will take.
    pub bin_bytes: u64,
    /// An estimate of the tasks' work, in which a full task counts as [`TASK_PRIMITIVES`].
    pub load: u32,
    /// Whether any task has a tessellation or geometry shader.
    pub amplifies: bool,
}

impl Scene {
    pub fn is_full(&self, attachment_bytes: u64) -> bool {
        let max_bytes = if self.amplifies { 0 } else { attachment_bytes.saturating_mul(BINS_PER_ATTACHMENT_BYTE) };
        let is_large = self.primitives >= MAX_PRIMITIVES && self.bin_bytes >= max_bytes.min(MAX_BIN_BYTES);
        // A call with no whole primitive, or whose patches are all discarded, adds no step.
        is_large || self.steps.len().max(self.calls.len()) >= MAX_STEPS || self.payloads.used >= MAX_PAYLOAD_WORDS
    }

    /// Adds a run of the last call, whose shaders are `pipeline`.
    #[inline]
    pub fn add_run(&mut self, pipeline: &LinkedShaders, view: u32, run: PrimitiveRun) -> Result<(), OutOfMemory> {
        self.add_part(pipeline, view, self.runs.len(), (run.primitives.len() * run.instances.len()) as u32)?;
        self.runs.try_push(run)
    }

    /// Adds a patch slice of the last call, whose shaders are `pipeline`.
    pub fn add_slice(&mut self, pipeline: &LinkedShaders, view: u32, slice: PatchSlice) -> Result<(), OutOfMemory> {
        self.add_part(pipeline, view, self.slices.len(), slice.primitives.len() as u32)?;
        self.slices.try_push(slice)
    }

    /// Adds a mesh run of the last call, whose shaders are `pipeline`. It counts as `primitives`.
    pub fn add_mesh_run(
        &mut self,
        pipeline: &LinkedShaders,
        view: u32,
        run: MeshRun,
        primitives: u32,
    ) -> Result<(), OutOfMemory> {
        self.add_part(pipeline, view, self.mesh_runs.len(), primitives)?;
        self.mesh_runs.try_push(run)
    }

    /// Keeps a payload for the scene's mesh runs, and gives its range.
    pub fn add_payload(&mut self, payload: &[u32]) -> Result<Range<usize>, OutOfMemory> {
        let range = self.payloads.used..self.payloads.used + payload.len();
        self.payloads.append(payload.len(), 1)?;
        self.payloads[range.clone()].copy_from_slice(payload);
        Ok(range)
    }

    #[inline]
    fn add_part(&mut self, pipeline: &LinkedShaders, view: u32, at: usize, count: u32) -> Result<(), OutOfMemory> {
        let (call, max) = (self.calls.len() - 1, pipeline.task_primitives);
        self.amplifies |= pipeline.amplifies();
        self.primitives += count;
        self.bin_bytes += u64::from(count) * (PRIMITIVE_BYTES + 4 * pipeline.words.count as u64);
        self.load += if max == TASK_PRIMITIVES { count } else { count * (TASK_PRIMITIVES / max) };
        match self.steps.last_mut() {
            Some(SceneStep::Geometry(task))
                if (task.call, task.view) == (call, view) && task.primitives + count <= max =>
            {
                task.parts.end += 1;
                task.primitives += count;
            }
            _ => self.steps.try_push(SceneStep::Geometry(GeometryTask {
                call,
                view,
                parts: at..at + 1,
                primitives: count,
            }))?,
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.runs.clear();
        self.steps.clear();
        self.slices.clear();
        self.mesh_runs.clear();
        self.payloads.used = 0;
        (self.primitives, self.bin_bytes, self.load, self.amplifies) = (0, 0, 0, false);
    }
}
