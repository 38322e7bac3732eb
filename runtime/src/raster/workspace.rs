//! The rasteriser's parallel loop, which lends each thread that joins it a reusable workspace.

use super::Statistics;
use super::geometry::job::GeometryScratch;
use super::tiles::stamps::Stamps;
use crate::fallible::{self, TryGrow};
use crate::shader::program::Frame;
use crate::{Dispatcher, FloatMode, Memory, OutOfMemory};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An upper bound on the fixed-size lists that a new workspace allocates.
const NEW_WORKSPACE_BYTES: usize = 256 << 10;

/// One thread's scratch memory and counters.
#[derive(Default)]
pub(super) struct Workspace {
    pub geometry: GeometryScratch,
    pub stamps: Stamps,
    pub tile: Option<Memory>,
    pub statistics: Statistics,
}

#[derive(Default)]
pub(super) struct WorkspacePool {
    /// The workspaces that no thread is using.
    idle: Mutex<Vec<Workspace>>,
}

impl WorkspacePool {
    /// Runs `work` on this thread and, if it is `worth_sharing`, on workers. Each call claims task indices below
    /// `count` from its iterator, in order, and may stop early. Gives the number of tasks that were claimed.
    pub fn share(
        &self,
        dispatcher: &mut Dispatcher,
        count: usize,
        worth_sharing: bool,
        work: impl Fn(&mut Frame, &mut Workspace, &mut dyn Iterator<Item = usize>) -> Result<(), OutOfMemory> + Sync,
    ) -> Result<usize, OutOfMemory> {
        let (next, result, cancellation) = (AtomicUsize::new(0), Mutex::new(Ok(())), dispatcher.cancellation().clone());
        dispatcher.share(if worth_sharing { count } else { 1 }, &|frame| {
            let _mode = FloatMode::enter();
            let mut tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&task| task < count && !cancellation.is_cancelled());
            let outcome = self.take_workspace().and_then(|mut workspace| {
                work(frame, &mut workspace, &mut tasks)?;
                self.idle.lock().try_push(workspace)
            });
            if outcome.is_err() {
                // The other threads stop too.
                next.store(count, Relaxed);
                *result.lock() = outcome;
            }
        });
        result.into_inner().map(|()| next.into_inner().min(count))
    }

    fn take_workspace(&self) -> Result<Workspace, OutOfMemory> {
        let idle = self.idle.lock().pop();
        idle.map_or_else(|| fallible::room_for(NEW_WORKSPACE_BYTES).map(|()| Workspace::default()), Ok)
    }

    /// Adds what the threads have counted to `total`.
    pub fn collect(&mut self, total: &mut Statistics) {
        self.idle.get_mut().iter_mut().for_each(|workspace| *total += std::mem::take(&mut workspace.statistics));
    }
}
