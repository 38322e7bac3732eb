//! A job: a parallel loop over a range of items, which threads claim a task at a time.

use super::cancellation::Cancellation;
use super::label::PipelineName;
use super::scratch::Scratch;
use super::trace::{self, DebugLabel, JobTrace, TaskTimes};
use crate::{FloatMode, OutOfMemory};
use parking_lot::Mutex;
use std::any::Any;
use std::hash::Hash;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A task of small items should take at least this long, to hide the cost of claiming it.
const TASK_NANOS: u64 = 2_000;
/// Such a task is about this fraction of a thread's share of the remaining items, so that uneven work balances out.
const TASKS_PER_THREAD: u64 = 8;

/// What a job does.
pub(super) trait Work: Send + Sync {
    /// The items. It is asked once, when the jobs that this one follows are done.
    fn items(&self) -> Range<u64>;

    /// Does the tasks that it can claim. Each thread that joins the job calls it, perhaps more than once.
    fn run(&self, scratch: &mut Scratch, tasks: &mut Tasks) -> Result<(), OutOfMemory>;
}

impl<Items, Run> Work for (Items, Run)
where
    Items: Fn() -> Range<u64> + Send + Sync,
    Run: Fn(&mut Scratch, &mut Tasks) -> Result<(), OutOfMemory> + Send + Sync,
{
    fn items(&self) -> Range<u64> {
        self.0()
    }

    fn run(&self, scratch: &mut Scratch, tasks: &mut Tasks) -> Result<(), OutOfMemory> {
        self.1(scratch, tasks)
    }
}

/// Names a job, for others to follow or wait for. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobId(pub(super) u64);

/// The jobs of the same graph that must end before a job starts.
#[derive(Clone, Copy)]
pub(super) struct Predecessors {
    pub jobs: [JobId; 2],
    /// This job, and all that were started before it.
    pub all_until: JobId,
}

impl Predecessors {
    pub fn contains(&self, id: JobId) -> bool {
        id <= self.all_until || self.jobs.contains(&id)
    }
}

/// A job that other threads may join.
pub(super) struct Job {
    pub id: JobId,
    pub status: Arc<Status>,
    pub cursor: Cursor,
    pub trace: Option<JobTrace>,
    pub work: Box<dyn Work>,
}

impl Job {
    /// Works on the job until it has no task left or `recall` says to leave. Gives whether this thread ran out of
    /// memory before it had claimed anything, which leaves the job whole for others. Other failures go to the status.
    pub fn take_part(&self, scratch: &mut Scratch, recall: Recall) -> bool {
        let mut tasks = Tasks::new(&self.cursor, &self.status, self.trace.as_ref(), Some(recall));
        match panic::catch_unwind(AssertUnwindSafe(|| tasks.run(&*self.work, scratch))) {
            Ok(Ok(())) => {}
            Ok(Err(OutOfMemory)) if !tasks.has_claimed => return true,
            Ok(Err(OutOfMemory)) => self.status.fail(Failure::OutOfMemory),
            Err(payload) => self.status.fail(Failure::Panic(payload)),
        }
        false
    }

    pub fn tasks_left(&self) -> u64 {
        if self.status.has_stopped() { 0 } else { self.cursor.left() }
    }
}

pub(super) enum Failure {
    OutOfMemory,
    Panic(Box<dyn Any + Send>),
}

/// What the jobs of one graph share: the reasons to start no more tasks.
pub(super) struct Status {
    pub cancellation: Cancellation,
    /// Identifies the graphs that work for one thread: those that it owns, and those that their tasks make.
    pub family: u64,
    has_failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
}

impl Status {
    pub fn new(cancellation: Cancellation, family: u64) -> Self {
        Self { cancellation, family, has_failed: false.into(), failure: None.into() }
    }

    pub fn fail(&self, failure: Failure) {
        self.failure.lock().get_or_insert(failure);
        self.has_failed.store(true, Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Takes the first failure. No job may be running.
    pub fn take_failure(&self) -> Option<Failure> {
        self.has_failed.store(false, Relaxed);
        self.failure.lock().take()
    }

    fn has_stopped(&self) -> bool {
        self.has_failed() || self.cancellation.is_cancelled()
    }
}

/// Hands out a job's items in order: singly, or by guided self-scheduling, in ranges that shrink with what remains.
#[repr(align(128))] // The counter bounces between cores, so it shares its cache lines with nothing else.
pub(super) struct Cursor {
    next: AtomicU64,
    end: AtomicU64,
    threads: u64,
    item_nanos: Option<u64>,
    min_len: AtomicU64,
}

impl Cursor {
    /// A cursor with no items yet.
    pub fn new(threads: usize, item_nanos: Option<u64>) -> Self {
        Self { next: 0.into(), end: 0.into(), threads: threads as u64, item_nanos, min_len: 1.into() }
    }

    /// Sets the items, before any thread claims.
    pub fn open(&self, items: Range<u64>) {
        super::epoch::advance();
        let fair_share = (items.end - items.start) / self.threads;
        let min_len = self.item_nanos.map_or(1, |nanos| (TASK_NANOS / nanos.max(1)).min(fair_share).max(1));
        self.next.store(items.start, Relaxed);
        self.end.store(items.end, Relaxed);
        self.min_len.store(min_len, Relaxed);
    }

    /// An upper bound on the tasks that are unclaimed.
    fn left(&self) -> u64 {
        self.end.load(Relaxed).saturating_sub(self.next.load(Relaxed))
    }

    fn claim(&self) -> Option<Range<u64>> {
        let end = self.end.load(Relaxed);
        if self.item_nanos.is_none() {
            let item = self.next.fetch_add(1, Relaxed);
            return (item < end).then(|| item..item + 1);
        }
        let (parts, min_len) = (self.threads * TASKS_PER_THREAD, self.min_len.load(Relaxed));
        let after = |start: u64| end.min(start + ((end - start) / parts).max(min_len));
        let start = self.next.fetch_update(Relaxed, Relaxed, |start| (start < end).then(|| after(start))).ok()?;
        Some(start..after(start))
    }
}

/// Calls a thread out of its job, between two tasks, once the counter has left the value that it was `seen` to have.
#[derive(Clone, Copy)]
pub(super) struct Recall<'a> {
    pub counter: &'a AtomicU64,
    pub seen: u64,
}

/// One thread's source of tasks. It runs dry when the job is exhausted, cancelled or has failed, or when the
/// thread is recalled. Every task that is claimed must be done.
pub(crate) struct Tasks<'a> {
    cursor: &'a Cursor,
    status: &'a Status,
    recall: Option<Recall<'a>>,
    has_claimed: bool,
    times: Option<TaskTimes<'a>>,
}

impl<'a> Tasks<'a> {
    pub(super) fn new(
        cursor: &'a Cursor,
        status: &'a Status,
        trace: Option<&'a JobTrace>,
        recall: Option<Recall<'a>>,
    ) -> Self {
        Self { cursor, status, recall, has_claimed: false, times: trace.map(TaskTimes::new) }
    }

    pub(super) fn run(&mut self, work: &dyn Work, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        let _mode = FloatMode::enter();
        let result = work.run(scratch, self);
        if let Some(times) = self.times.take() {
            times.write();
        }
        result
    }

    /// The items of the next task.
    pub fn claim(&mut self) -> Option<Range<u64>> {
        let is_recalled = self.has_claimed && self.recall.is_some_and(|it| it.counter.load(Relaxed) != it.seen);
        if is_recalled || self.status.has_stopped() {
            return None;
        }
        let items = self.cursor.claim()?;
        self.has_claimed = true;
        if let Some(times) = &mut self.times {
            times.start_task();
        }
        Some(items)
    }

    /// As [`Self::claim`], for a job whose items are handed out singly.
    pub fn claim_one(&mut self) -> Option<usize> {
        debug_assert!(self.cursor.item_nanos.is_none());
        self.claim().map(|items| items.start as usize)
    }

    /// Ends the job early, for all threads. The items that have been claimed are a prefix.
    pub fn drop_the_rest(&self) {
        self.cursor.next.fetch_max(self.cursor.end.load(Relaxed), Relaxed);
    }

    /// Tells the trace, if there is one, that the current task does a draw.
    #[inline]
    pub fn note_draw(&mut self, pipeline: &PipelineName, label: &DebugLabel) {
        if let Some(times) = &mut self.times {
            times.note_draw(pipeline, label);
        }
    }

    /// Tells the trace, if there is one, that the current task follows the earlier tasks with the same `key`.
    #[inline]
    pub fn note_chain(&mut self, key: impl Hash) {
        if let Some(times) = &mut self.times {
            times.note_chain(key);
        }
    }

    /// Does a job's only task, which starts jobs of its own. A trace shows its parts, as it does a queue's.
    pub(super) fn run_in_parts<T>(&mut self, work: impl FnOnce() -> T) -> T {
        trace::in_parts(self.times.take(), work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(items: Range<u64>, threads: usize, nanos: Option<u64>) -> Vec<Range<u64>> {
        let cursor = Cursor::new(threads, nanos);
        cursor.open(items);
        std::iter::from_fn(|| cursor.claim()).collect()
    }

    #[test]
    fn tasks_cover_the_items_once_in_order() {
        for (threads, nanos) in [(2, Some(0)), (2, Some(500)), (3, Some(1_000_000)), (1000, Some(1)), (2, None)] {
            assert!(tasks(5..315, threads, nanos).into_iter().flatten().eq(5..315));
        }
    }

    #[test]
    fn a_few_heavy_items_are_handed_out_singly() {
        assert_eq!(tasks(0..3, 4, Some(1_000_000)), [0..1, 1..2, 2..3]);
    }
}
