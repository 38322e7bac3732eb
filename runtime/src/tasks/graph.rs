//! A task graph: the jobs that one thread has started, and the order among them.

use super::cancellation::Cancellation;
use super::job::{Cursor, Failure, Job, JobId, Predecessors, Status, Tasks, Work};
use super::scratch::Scratch;
use super::trace::{self, JobTrace};
use super::workers::Workers;
use crate::OutOfMemory;
use crate::fallible::{TryGrow, headroom, try_collect};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

/// Work that is expected to take less than this is not worth moving to other cores.
pub(crate) const SHARE_NANOS: u64 = 10_000;
/// With this many jobs unfinished, adding another first waits for the oldest.
const MAX_PENDING_JOBS: usize = 64;
/// A trace that is taken on one thread has its loops cut as for this many, to show how far they could be shared.
const TRACED_THREADS: usize = 32;

/// How a job is to be run.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    /// What a trace calls its tasks.
    pub name: &'a dyn Display,
    /// The jobs of the same graph that must end before it starts.
    pub after: [JobId; 2],
    /// A job of the same graph that must end before it starts, as must all that were started before that one.
    pub after_all: JobId,
    /// With fewer items than this and nothing to wait for, it runs at once on the calling thread.
    pub min_shared_items: u64,
    /// The expected time of an item, if a task may have several. Otherwise each item is a task.
    pub item_nanos: Option<u64>,
}

impl<'a> Plan<'a> {
    /// For items that are each worth waking a thread for.
    pub fn new(name: &'a dyn Display) -> Self {
        Self { name, after: Default::default(), after_all: JobId::default(), min_shared_items: 2, item_nanos: None }
    }

    /// For a job that the calling thread should not stop for, however few its items.
    pub fn in_background(name: &'a dyn Display) -> Self {
        Self { min_shared_items: 0, ..Self::new(name) }
    }

    /// For items that each take about `nanos`.
    pub fn of_small_items(name: &'a dyn Display, nanos: u64) -> Self {
        Self { min_shared_items: SHARE_NANOS.div_ceil(nanos.max(1)).max(2), item_nanos: Some(nanos), ..Self::new(name) }
    }

    /// The same plan, but not shared unless it `is_large`.
    pub fn shared_if(self, is_large: bool) -> Self {
        Self { min_shared_items: if is_large { self.min_shared_items } else { u64::MAX }, ..self }
    }
}

/// Jobs run while the graph's thread goes on, and it joins in when it waits. Once one has failed no more tasks start,
/// and the next wait reports it: as an error, or by resuming its panic. Dropping the graph waits for its jobs.
pub(crate) struct TaskGraph {
    workers: Arc<Workers>,
    status: Arc<Status>,
    /// Whether its thread, while it waits, also works for the other graphs of its family.
    helps_family: bool,
    /// The jobs that have not been waited for, oldest first. One that is known to have ended is dropped early.
    pending: VecDeque<(JobId, Option<Arc<Job>>)>,
    /// The working memory of the graph's own thread.
    pub scratch: Scratch,
}

impl TaskGraph {
    pub fn new(workers: Arc<Workers>, cancellation: Cancellation) -> Self {
        Self::in_family(workers, cancellation, trace::new_node(), true)
    }

    fn in_family(workers: Arc<Workers>, cancellation: Cancellation, family: u64, helps_family: bool) -> Self {
        let status = Arc::new(Status::new(cancellation, family));
        Self { workers, status, helps_family, pending: VecDeque::new(), scratch: Scratch::default() }
    }

    /// Another graph for the same thread, which is waited for separately.
    pub fn sibling(&self) -> Self {
        Self::in_family(self.workers.clone(), self.cancellation().clone(), self.status.family, self.helps_family)
    }

    /// Makes graphs for the parts of one piece of this graph's work. Their threads keep to that work.
    fn child_maker(&self) -> impl Fn() -> Self + Send + Sync + use<> {
        let (workers, status) = (self.workers.clone(), self.status.clone());
        move || Self::in_family(workers.clone(), status.cancellation.clone(), status.family, false)
    }

    pub fn threads(&self) -> usize {
        self.workers.threads()
    }

    /// The number of threads that work should be divided for.
    pub fn planned_threads(&self) -> usize {
        if trace::is_on() && self.threads() == 1 { TRACED_THREADS } else { self.threads() }
    }

    pub fn cancellation(&self) -> &Cancellation {
        &self.status.cancellation
    }

    /// Starts a job. `items` is called once the jobs that it follows have ended, and must be quick. Each thread that
    /// joins calls `work`, which does the tasks that it can claim. If memory runs out, no job is left running.
    ///
    /// # Safety
    /// What the closures borrow must stay valid until the job has been waited for, even if this thread unwinds.
    pub unsafe fn start<'a>(
        &mut self,
        plan: Plan,
        items: impl Fn() -> Range<u64> + Send + Sync + 'a,
        work: impl Fn(&mut Scratch, &mut Tasks) -> Result<(), OutOfMemory> + Send + Sync + 'a,
    ) -> Result<JobId, OutOfMemory> {
        if self.pending.len() >= MAX_PENDING_JOBS {
            self.wait(self.pending[0].0)?;
        }
        let after = Predecessors { jobs: plan.after, all_until: plan.after_all };
        let is_ready = !self.pending.iter().any(|&(id, _)| after.contains(id));
        let is_small = is_ready && Some(items()).is_some_and(|it| it.end - it.start < plan.min_shared_items);
        if is_small || headroom().is_err() {
            if !is_ready {
                self.finish()?;
            }
            let result = self.run_alone(plan, &(items, work));
            return result.map(|()| JobId::default()).or_else(|error| self.finish().and(Err(error)));
        }
        let work: Box<dyn Work + 'a> = Box::new((items, work));
        // SAFETY: only the lifetime changes. The job is dropped when it is waited for, and the caller keeps what it
        // borrows until then.
        let work = unsafe { std::mem::transmute::<Box<dyn Work + 'a>, Box<dyn Work>>(work) };

        let (id, starter) = (JobId(trace::new_node()), trace::suspend());
        let nodes = self.pending.iter().filter(|&&(id, _)| after.contains(id)).map(|(id, _)| id.0).chain(starter);
        let job = Arc::new(Job {
            id,
            status: self.status.clone(),
            cursor: Cursor::new(self.planned_threads(), plan.item_nanos),
            trace: JobTrace::shared(plan.name, id.0, nodes),
            work,
        });
        self.workers.offer(&job, after);
        // With no workers, putting the job off would only let its inputs leave the cache.
        let is_done_now = self.threads() == 1;
        if is_done_now {
            self.workers.work_until_ended(&self.status, id, false, &mut self.scratch);
        }
        self.pending.push_back((id, (!is_done_now).then_some(job)));
        trace::resume([]);
        Ok(id)
    }

    /// Starts a job of one task, which gets a graph of its own for the jobs that it starts, and gives that back.
    ///
    /// # Safety
    /// As for [`Self::start`].
    pub unsafe fn spawn(
        &mut self,
        name: &dyn Display,
        work: impl Fn(Self) -> (Self, Result<(), OutOfMemory>) + Send + Sync,
    ) -> Result<(), OutOfMemory> {
        let new_child = self.child_maker();
        let task = move |scratch: &mut Scratch, tasks: &mut Tasks| {
            headroom()?;
            if tasks.claim().is_none() {
                return Ok(());
            }
            let mut child = new_child();
            std::mem::swap(scratch, &mut child.scratch);
            tasks.run_in_parts(|| {
                let (mut child, result) = work(child);
                let finished = child.finish();
                std::mem::swap(scratch, &mut child.scratch);
                result.and(finished)
            })
        };
        // SAFETY: the caller's promise.
        unsafe { self.start(Plan::in_background(name), || 0..1, task) }.map(drop)
    }

    fn run_alone(&mut self, plan: Plan, work: &dyn Work) -> Result<(), OutOfMemory> {
        let (cursor, trace) = (Cursor::new(1, plan.item_nanos), JobTrace::alone(plan.name));
        cursor.open(work.items());
        Tasks::new(&cursor, &self.status, trace.as_ref(), None).run(work, &mut self.scratch)
    }

    /// Waits for a job and all that were started before it. After a failure it waits for all jobs.
    pub fn wait(&mut self, last: JobId) -> Result<(), OutOfMemory> {
        self.retire(last);
        if !self.status.has_failed() {
            return Ok(());
        }
        self.retire(JobId(u64::MAX));
        match self.status.take_failure() {
            Some(Failure::Panic(payload)) => std::panic::resume_unwind(payload),
            _ => Err(OutOfMemory),
        }
    }

    /// Waits for all jobs.
    #[inline]
    pub fn finish(&mut self) -> Result<(), OutOfMemory> {
        if self.pending.is_empty() { Ok(()) } else { self.wait(JobId(u64::MAX)) }
    }

    fn retire(&mut self, last: JobId) {
        let count = self.pending.partition_point(|(id, _)| *id <= last);
        if count != 0 {
            trace::suspend();
            self.workers.work_until_ended(&self.status, last, self.helps_family, &mut self.scratch);
            trace::resume(self.pending.iter().take(count).map(|(id, _)| id.0));
            self.pending.drain(..count);
        }
    }

    /// Runs a job over `items`, and waits for it and all others.
    pub fn run(
        &mut self,
        plan: Plan,
        items: u64,
        work: impl Fn(&mut Scratch, &mut Tasks) -> Result<(), OutOfMemory> + Sync,
    ) -> Result<(), OutOfMemory> {
        // SAFETY: `start` does not unwind once it has offered the job, and `finish` waits before it does.
        unsafe { self.start(plan, move || 0..items, &work) }?;
        self.finish()
    }

    /// Calls `work` with each index below `total`, unless cancelled. It does not wait for the graph's other jobs.
    pub fn for_each(&self, plan: Plan, total: u64, work: impl Fn(u64) + Sync) {
        let cancellation = self.cancellation();
        let run = |items: Range<u64>| items.take_while(|_| !cancellation.is_cancelled()).for_each(&work);
        if total < plan.min_shared_items || headroom().is_err() {
            let _slice = trace::slice(plan.name);
            let _mode = crate::FloatMode::enter();
            return run(0..total);
        }
        let result = self.child_maker()().run(plan, total, |_, tasks| {
            std::iter::from_fn(|| tasks.claim()).for_each(run);
            Ok(())
        });
        result.expect("only the work itself could fail");
    }

    /// A parallel map that keeps the order. If cancelled, the result may be short.
    pub fn map<T: Send, U: Send>(
        &self,
        plan: Plan,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> U + Sync,
    ) -> Result<Vec<U>, OutOfMemory> {
        let slots = try_collect(items.into_iter().map(|item| Mutex::new((Some(item), None))))?;
        self.for_each(plan, slots.len() as u64, |index| {
            let (item, result) = &mut *slots[index as usize].lock();
            *result = item.take().map(&work);
        });
        let mut results = Vec::new();
        results.try_grow(slots.len())?;
        results.extend(slots.into_iter().map_while(|slot| slot.into_inner().1));
        Ok(results)
    }
}

impl Drop for TaskGraph {
    fn drop(&mut self) {
        self.retire(JobId(u64::MAX));
    }
}

impl Workers {
    /// A parallel map that keeps the order. Each item should be worth waking a thread for. A trace shows them as
    /// `name`.
    pub fn map<T: Send, U: Send>(
        self: &Arc<Self>,
        name: &str,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> U + Sync,
    ) -> Result<Vec<U>, OutOfMemory> {
        headroom()?;
        TaskGraph::new(self.clone(), Cancellation::default()).map(Plan::new(&name), items, work)
    }
}

/// Runs closures on the workers, one after another, while the thread that adds them goes on. Dropping it waits for
/// them.
pub struct JobChain {
    graph: TaskGraph,
    last: JobId,
}

impl JobChain {
    /// A chain that skips its closures once it is cancelled.
    pub fn new(workers: Arc<Workers>, cancellation: Cancellation) -> Self {
        Self { graph: TaskGraph::new(workers, cancellation), last: JobId::default() }
    }

    /// Adds `work`, which a trace shows as `name`. If that panics, later closures are skipped.
    pub fn push(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), OutOfMemory> {
        let (plan, work) = (Plan { after_all: self.last, ..Plan::in_background(&name) }, Mutex::new(Some(work)));
        let task = move |_: &mut Scratch, tasks: &mut Tasks| {
            tasks.claim().and_then(|_| work.lock().take()).into_iter().for_each(|work| work());
            Ok(())
        };
        // SAFETY: the job borrows nothing.
        self.last = self.last.max(unsafe { self.graph.start(plan, || 0..1, task) }?);
        Ok(())
    }

    /// Waits for the closures, and runs those that no worker has taken.
    pub fn finish(&mut self) -> Result<(), OutOfMemory> {
        self.graph.finish()
    }
}

#[cfg(test)]
mod tests;
