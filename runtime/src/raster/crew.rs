//! Shares tasks out among the threads, and lends each its working memory.

use super::Statistics;
use super::geometry::Geometry;
use super::stamps::Stamps;
use crate::fallible::{self, TryGrow};
use crate::program::Frame;
use crate::{Dispatcher, FloatMode, Memory, OutOfMemory};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A bound on the lists of fixed length that a workspace starts with.
const NEW_WORKSPACE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Workspace {
    pub geometry: Geometry,
    pub stamps: Stamps,
    pub tile: Option<Memory>,
    pub statistics: Statistics,
}

#[derive(Default)]
pub(super) struct Crew {
    /// Working memory that no thread has at present.
    idle: Mutex<Vec<Workspace>>,
}

impl Crew {
    /// Runs `work` on this thread and, if it is `worth_sharing`, on others. Each takes tasks, in order, until it has had
    /// enough or none of `count` is left. Gives the number that were taken.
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
