//! Shares tasks out among the threads, and lends each its working memory.

use super::Statistics;
use super::geometry::Geometry;
use super::stamps::Stamps;
use crate::program::Frame;
use crate::{Dispatcher, FloatMode, Memory, OutOfMemory};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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
            let (_mode, mut workspace) = (FloatMode::enter(), self.idle.lock().pop().unwrap_or_default());
            let mut tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&task| task < count && !cancellation.is_cancelled());
            if let Err(error) = work(frame, &mut workspace, &mut tasks) {
                *result.lock() = Err(error);
            }
            self.idle.lock().push(workspace);
        });
        result.into_inner().map(|()| next.into_inner().min(count))
    }

    /// Adds what the threads have counted to `total`.
    pub fn collect(&mut self, total: &mut Statistics) {
        self.idle.get_mut().iter_mut().for_each(|workspace| *total += std::mem::take(&mut workspace.statistics));
    }
}
