//! The work that waits for a flush.

use super::pipeline::CallKernels;
use super::tessellator::Tessellator;
use super::{Draw, Pipeline, Rect, State, Topology};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi::Header;
use tachylite::graphics::Tessellation;

/// A job takes primitives until it has this many, or fewer if a geometry shader may emit much for each.
pub(super) const JOB_PRIMITIVES: u32 = 1024;
/// A scene is flushed at this many primitives, few enough that their vertices are still cached for the tiles.
const MAX_PRIMITIVES: u32 = 1 << 16;
const MAX_STEPS: usize = 1 << 12;

/// A draw, with everything that it was given.
#[derive(Clone)]
pub(super) struct Call {
    pub header: Header,
    pub pipeline: Arc<Pipeline>,
    pub state: Arc<State>,
    pub draw: Draw,
    pub kernels: CallKernels,
    /// How the primitives that reach the rasteriser are joined.
    pub topology: Topology,
    /// Whether transform feedback is active.
    pub is_captured: bool,
}

impl Call {
    pub fn tessellation(&self) -> Option<(&Tessellation, Tessellator)> {
        self.pipeline.tessellation().map(|link| (link, Tessellator::new(link, self.state.domain_is_lower_left)))
    }
}

/// Consecutive primitives of one strip of one instance.
#[derive(Clone)]
pub(super) struct Run {
    /// Counted from the draw's first.
    pub instance: u32,
    /// The position in the draw at which the strip starts.
    pub strip: u32,
    /// Counted from the strip's first.
    pub primitives: Range<u32>,
    /// All the primitives of the strip.
    pub in_strip: u32,
    /// The primitives of the instance that came before the strip.
    pub earlier: u32,
}

/// Consecutive primitives that the tessellator makes of one patch.
pub(super) struct Piece {
    /// Its number among the patches, and the word at which it starts there.
    pub patch: u32,
    pub word: u32,
    pub primitives: Range<u32>,
}

/// Some parts of one call, for one view: pieces if it tessellates, and otherwise runs.
pub(super) struct Job {
    pub call: usize,
    pub view: u32,
    pub parts: Range<usize>,
    pub primitives: u32,
}

pub(super) struct Clear {
    pub attachment: usize,
    pub words: [u32; 4],
    pub rect: Rect,
    pub layers: Range<u32>,
}

pub(super) enum Step {
    Job(Job),
    Clear(Clear),
    /// The last step of a pass that has resolves, for some of its layers.
    Resolve(Range<u32>),
}

#[derive(Default)]
pub(super) struct Scene {
    pub calls: Vec<Call>,
    pub runs: Vec<Run>,
    pub pieces: Vec<Piece>,
    /// In the order of the commands.
    pub steps: Vec<Step>,
    pub primitives: u32,
    /// The work of the jobs, where a full one counts as [`JOB_PRIMITIVES`].
    pub load: u32,
}

impl Scene {
    pub fn is_full(&self) -> bool {
        // A call with no whole primitive, or whose patches are all discarded, adds no step.
        self.primitives >= MAX_PRIMITIVES || self.steps.len().max(self.calls.len()) >= MAX_STEPS
    }

    /// Adds a run of the last call.
    pub fn add_run(&mut self, view: u32, run: Run) -> Result<(), OutOfMemory> {
        self.add_part(view, self.runs.len(), run.primitives.len() as u32)?;
        self.runs.try_push(run)
    }

    /// Adds a piece of the last call.
    pub fn add_piece(&mut self, view: u32, piece: Piece) -> Result<(), OutOfMemory> {
        self.add_part(view, self.pieces.len(), piece.primitives.len() as u32)?;
        self.pieces.try_push(piece)
    }

    fn add_part(&mut self, view: u32, at: usize, count: u32) -> Result<(), OutOfMemory> {
        let call = self.calls.len() - 1;
        let most = self.calls[call].pipeline.job_primitives;
        self.primitives += count;
        self.load += count * (JOB_PRIMITIVES / most);
        match self.steps.last_mut() {
            Some(Step::Job(job)) if (job.call, job.view) == (call, view) && job.primitives + count <= most => {
                job.parts.end += 1;
                job.primitives += count;
            }
            _ => self.steps.try_push(Step::Job(Job { call, view, parts: at..at + 1, primitives: count }))?,
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.runs.clear();
        self.steps.clear();
        self.pieces.clear();
        (self.primitives, self.load) = (0, 0);
    }
}
