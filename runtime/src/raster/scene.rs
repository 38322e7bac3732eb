//! The work that waits for a flush.

use super::pipeline::FragmentProgram;
use super::{Draw, Pipeline, Rect, State};
use crate::Program;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi::Header;

/// A job takes primitives until it has this many.
pub(super) const JOB_PRIMITIVES: u32 = 1024;
/// A scene is flushed at this many primitives, few enough that their vertices are still cached for the tiles.
const MOST_PRIMITIVES: u32 = 1 << 16;
const MOST_STEPS: usize = 1 << 12;

/// A draw, with everything that it was given.
#[derive(Clone)]
pub(super) struct Call {
    pub header: Header,
    pub pipeline: Arc<Pipeline>,
    pub state: Arc<State>,
    pub draw: Draw,
    pub vertex: Arc<Program>,
    /// None if primitives are discarded.
    pub fragment: Option<Arc<FragmentProgram>>,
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
    /// The primitives of the instance that came before the strip.
    pub earlier: u32,
}

/// Some runs of one call, for one view.
pub(super) struct Job {
    pub call: usize,
    pub view: u32,
    pub runs: Range<usize>,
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
}

#[derive(Default)]
pub(super) struct Scene {
    pub calls: Vec<Call>,
    pub runs: Vec<Run>,
    /// In the order of the commands.
    pub steps: Vec<Step>,
    pub primitives: u32,
}

impl Scene {
    pub fn is_full(&self) -> bool {
        self.primitives >= MOST_PRIMITIVES || self.steps.len() >= MOST_STEPS
    }

    /// Adds a run of the last call.
    pub fn add_run(&mut self, view: u32, run: Run) {
        let (call, at, count) = (self.calls.len() - 1, self.runs.len(), run.primitives.len() as u32);
        self.runs.push(run);
        self.primitives += count;
        match self.steps.last_mut() {
            Some(Step::Job(job))
                if (job.call, job.view) == (call, view) && job.primitives + count <= JOB_PRIMITIVES =>
            {
                job.runs.end += 1;
                job.primitives += count;
            }
            _ => self.steps.push(Step::Job(Job { call, view, runs: at..at + 1, primitives: count })),
        }
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.runs.clear();
        self.steps.clear();
        self.primitives = 0;
    }
}
