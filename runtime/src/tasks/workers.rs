//! The worker threads, and the list of jobs that they choose from.
//!
//! A thread that waits for a job also works on the jobs of its own graph, and then on the rest of that graph's family.
//! So no job needs a worker in order to finish, and a worker that is slow to wake delays nobody. The list is locked to
//! join or leave a job, but not to claim a task.

use super::job::{Failure, Job, JobId, Predecessors, Recall, Status};
use super::scratch::Scratch;
use crate::os::spawn_thread;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a thread spins before it sleeps: about what going to sleep and being woken would cost.
const SPIN_TIME: Duration = Duration::from_micros(50);
/// How often a thread tries the lock before it queues for it. The lock is held very briefly.
const LOCK_ATTEMPTS: u32 = 100;
/// Each thread that offers or joins a job wakes this many more, so that no one thread pays for waking them all.
const WAKE_FANOUT: u64 = 2;

/// One device's share of a pool of worker threads. They use no CPU when idle, and end with the pool's last share.
pub struct Workers {
    pool: Arc<Pool>,
    share: Arc<Share>,
}

/// The counters change only while the list is locked.
struct Share {
    max_workers: usize,
    workers: AtomicUsize,
    /// The number of [`Seat`]s that are taken.
    seats: AtomicUsize,
    /// When a worker last joined one of its jobs, in [`JobList::turns`].
    last_turn: AtomicU64,
}

impl Share {
    /// Whether another worker may join. One place is always kept for a waiting thread, seated or not.
    fn has_room(&self) -> bool {
        self.workers.load(Relaxed) + self.seats.load(Relaxed).max(1) <= self.max_workers
    }
}

/// A place among the threads of a share, held by a thread that gives it jobs and works on them. Several queues thus
/// use no more threads than one does.
pub struct Seat<'a>(&'a Workers);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let board = &self.0.pool.board;
        let list = board.lock();
        let had_displaced_a_worker = self.0.share.seats.fetch_sub(1, Relaxed) > 1;
        board.vacated.wake_all();
        board.unlock(list, had_displaced_a_worker);
    }
}

#[derive(Default)]
struct Pool {
    board: Arc<Board>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// What the workers share with the threads that give them jobs.
#[derive(Default)]
struct Board {
    list: Mutex<JobList>,
    /// For workers: a job has become ready.
    offered: Event,
    /// For waiting threads: a job has become ready, has ended, or has lost its last thread.
    progressed: Event,
    /// For threads that want a seat: one has been given up.
    vacated: Event,
    /// Goes up when threads should choose again: a job has become ready while another device has jobs, or while threads
    /// are running ahead in younger ones; or a seat has taken a worker's place.
    recalls: AtomicU64,
}

#[derive(Default)]
struct JobList {
    /// The jobs that have not ended, oldest first.
    entries: Vec<Entry>,
    turns: u64,
    is_stopping: bool,
}

struct Entry {
    job: Arc<Job>,
    share: Arc<Share>,
    after: Predecessors,
    /// Whether the jobs that it follows have ended.
    is_ready: bool,
    /// The number of threads that are in the job.
    threads: usize,
    /// Whether a thread has lacked the memory to join. From then on only the waiting thread tries, and only alone.
    is_short_of_memory: bool,
}

impl Workers {
    /// A pool of its own, in which `threads` threads, the waiting one among them, share the jobs. If the system refuses
    /// to start some of them, the pool is smaller.
    pub fn new(threads: usize) -> Self {
        Self::within(Arc::default(), threads)
    }

    /// A share of the process's pool, which grows to the largest share. At most `threads` threads, the waiting one
    /// among them, work on its jobs at once.
    pub fn shared(threads: usize) -> Arc<Self> {
        static POOL: Mutex<Weak<Pool>> = Mutex::new(Weak::new());
        let mut known = POOL.lock();
        let pool = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&pool);
        Arc::new(Self::within(pool, threads))
    }

    fn within(pool: Arc<Pool>, threads: usize) -> Self {
        let spawn = |index| {
            let board = pool.board.clone();
            spawn_thread(&format!("tachylite-{index}"), move || board.serve()).ok()
        };
        let mut started = pool.threads.lock();
        let missing = started.len() + 1..threads;
        started.extend(missing.map_while(spawn));
        let max_workers = started.len().min(threads.saturating_sub(1));
        drop(started);
        Self { pool, share: Arc::new(Share { max_workers, workers: 0.into(), seats: 0.into(), last_turn: 0.into() }) }
    }

    /// How many threads may work on its jobs at once.
    pub(crate) fn threads(&self) -> usize {
        self.share.max_workers + 1
    }

    /// Waits for a seat. Each but the first takes the place of a worker, which leaves after its current task.
    pub fn take_seat(&self) -> Seat<'_> {
        let board = &self.pool.board;
        let mut list = board.lock();
        while self.share.seats.load(Relaxed) == self.threads() {
            list = board.wait_for(&board.vacated, list);
        }
        if self.share.seats.fetch_add(1, Relaxed) != 0 {
            board.recalls.fetch_add(1, Relaxed);
        }
        drop(list);
        Seat(self)
    }

    /// Lists a job, which starts once those that it comes `after` have ended. The caller must keep `job` until
    /// [`Self::work_until_ended`] has returned for it, so that no worker is the last to drop it.
    pub(super) fn offer(&self, job: &Arc<Job>, after: Predecessors) {
        let (board, job, share) = (&self.pool.board, job.clone(), self.share.clone());
        let mut list = board.lock();
        list.entries.push(Entry { job, share, after, is_ready: false, threads: 0, is_short_of_memory: false });
        let wanted = board.start_ready_jobs(&mut list);
        if wanted != 0 {
            board.progressed.wake_all();
        }
        drop(list);
        board.offered.wake(wanted.min(WAKE_FANOUT));
    }

    /// Works on the jobs of a graph, oldest first, until those up to `last` have ended. If it `helps_family`, it works
    /// on those of related graphs while it has none of its own.
    pub(super) fn work_until_ended(&self, graph: &Arc<Status>, last: JobId, helps_family: bool, scratch: &mut Scratch) {
        let board = &*self.pool.board;
        let is_own = |entry: &Entry| Arc::ptr_eq(&entry.job.status, graph);
        let is_open = |entry: &Entry| entry.has_tasks() && (entry.threads == 0 || !entry.is_short_of_memory);
        // A job that was stopped before any thread joined it is ended by joining it.
        let is_abandoned = |entry: &Entry| entry.is_ready && entry.threads == 0;
        let wants_help = |it: &Entry| {
            helps_family && it.job.status.family == graph.family && it.has_tasks() && !it.is_short_of_memory
        };
        let mut list = board.lock();
        while list.entries.iter().any(|entry| is_own(entry) && entry.job.id <= last) {
            let own = list.entries.iter().position(|it| is_own(it) && (is_abandoned(it) || is_open(it)));
            list = match own.or_else(|| list.entries.iter().position(wants_help)) {
                Some(index) => board.take_part(list, index, scratch),
                None => board.wait_for(&board.progressed, list),
            };
        }
        // This thread may have readied a job and counted on doing it, or left one unfinished.
        let wants_workers = list.next_for_worker().is_some();
        board.unlock(list, wants_workers);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut list = self.board.lock();
        list.is_stopping = true;
        self.board.offered.count_one();
        drop(list);
        self.board.offered.sleepers.notify_all();
        for thread in self.threads.get_mut().drain(..) {
            // Workers catch their jobs' panics.
            let _ = thread.join();
        }
    }
}

impl Entry {
    fn has_tasks(&self) -> bool {
        self.is_ready && self.job.tasks_left() != 0
    }
}

impl JobList {
    /// The job that a free worker should join: the oldest of the device that has the fewest workers, or among equals
    /// has waited longest.
    fn next_for_worker(&self) -> Option<usize> {
        let wants_worker =
            |(_, entry): &(usize, &Entry)| entry.share.has_room() && !entry.is_short_of_memory && entry.has_tasks();
        let rank = |(_, it): &(usize, &Entry)| (it.share.workers.load(Relaxed), it.share.last_turn.load(Relaxed));
        self.entries.iter().enumerate().filter(wants_worker).min_by_key(rank).map(|(index, _)| index)
    }
}

type Locked<'a> = MutexGuard<'a, JobList>;

impl Board {
    fn lock(&self) -> Locked<'_> {
        let attempt = |_| {
            let locked = self.list.try_lock();
            if locked.is_none() {
                std::hint::spin_loop();
            }
            locked
        };
        (0..LOCK_ATTEMPTS).find_map(attempt).unwrap_or_else(|| self.list.lock())
    }

    /// Unlocks the list, and then calls idle workers if they are wanted.
    fn unlock(&self, list: Locked, wants_workers: bool) {
        if wants_workers {
            self.offered.count_one();
            drop(list);
            self.offered.wake(WAKE_FANOUT);
        }
    }

    /// A worker's life.
    fn serve(&self) {
        let (mut list, mut scratch) = (self.lock(), Scratch::default());
        while !list.is_stopping {
            let Some(index) = list.next_for_worker() else {
                list = self.wait_for(&self.offered, list);
                continue;
            };
            let share = list.entries[index].share.clone();
            list.turns += 1;
            share.last_turn.store(list.turns, Relaxed);
            share.workers.fetch_add(1, Relaxed);
            list = self.take_part(list, index, &mut scratch);
            share.workers.fetch_sub(1, Relaxed);
        }
    }

    /// Joins a job, works on it with the list unlocked, and leaves it. The last thread to leave an exhausted job ends
    /// it.
    fn take_part<'a>(&'a self, mut list: Locked<'a>, index: usize, scratch: &mut Scratch) -> Locked<'a> {
        let entry = &mut list.entries[index];
        entry.threads += 1;
        let (job, is_last_attempt) = (entry.job.clone(), entry.is_short_of_memory);
        let recall = Recall { counter: &self.recalls, seen: self.recalls.load(Relaxed) };
        // The task that this thread is about to claim needs no other.
        let has_more = |it: &Entry| it.is_ready && it.job.tasks_left() > u64::from(it.job.id == job.id);
        let wants_workers = list.next_for_worker().is_some() && list.entries.iter().any(has_more);
        self.unlock(list, wants_workers);

        let lacked_memory = job.take_part(scratch, recall);
        if lacked_memory && is_last_attempt {
            job.status.fail(Failure::OutOfMemory);
        }

        let mut list = self.lock();
        let index =
            list.entries.iter().position(|it| it.job.id == job.id).expect("a job is listed while it has threads");
        drop(job);
        let entry = &mut list.entries[index];
        entry.threads -= 1;
        entry.is_short_of_memory |= lacked_memory;
        if entry.threads == 0 {
            if !entry.has_tasks() {
                list.entries.remove(index);
                // The workers that the next jobs want are woken by this thread, when it chooses again.
                self.start_ready_jobs(&mut list);
            }
            self.progressed.wake_all();
        }
        list
    }

    /// Opens the jobs that no longer wait for any other, and gives the number of workers that they could use. A job
    /// that turns out to have no items ends at once.
    fn start_ready_jobs(&self, list: &mut JobList) -> u64 {
        let (mut wanted, mut is_overtaken, mut index) = (0, false, 0);
        while index < list.entries.len() {
            let (older, rest) = list.entries.split_at_mut(index);
            let (entry, younger) = rest.split_first_mut().expect("the index is in the list");
            let holds_up =
                |it: &Entry| entry.after.contains(it.job.id) && Arc::ptr_eq(&it.job.status, &entry.job.status);
            if !entry.is_ready && !older.iter().rev().any(holds_up) {
                let items = entry.job.work.items();
                if items.is_empty() {
                    list.entries.remove(index);
                    continue;
                }
                entry.is_ready = true;
                entry.job.cursor.open(items);
                wanted += entry.job.tasks_left().min(entry.share.max_workers as u64);
                is_overtaken |= entry.job.tasks_left() > 1 && younger.iter().any(|it| it.threads != 0);
            }
            index += 1;
        }
        if wanted != 0 {
            self.offered.count_one();
            if is_overtaken || list.entries.iter().any(|it| !Arc::ptr_eq(&it.share, &list.entries[0].share)) {
                self.recalls.fetch_add(1, Relaxed);
            }
        }
        wanted
    }

    /// Unlocks the list until the event has happened, spinning briefly before it sleeps. It may return early.
    fn wait_for<'a>(&'a self, event: &Event, list: Locked<'a>) -> Locked<'a> {
        let seen = event.count.load(Relaxed);
        drop(list);
        let (start, has_happened) = (Instant::now(), || event.count.load(Relaxed) != seen);
        while !(0..16).inspect(|_| std::hint::spin_loop()).any(|_| has_happened()) && start.elapsed() < SPIN_TIME {}
        let mut list = self.lock();
        if !has_happened() {
            event.sleepers.wait(&mut list);
        }
        list
    }
}

/// Something that threads wait for. It is counted while the list is locked, so none can miss it on its way to sleep.
#[repr(align(128))] // Idle threads poll the count, which must not slow down the lock.
#[derive(Default)]
struct Event {
    count: AtomicU64,
    sleepers: Condvar,
}

impl Event {
    fn count_one(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    /// Counts the event, and wakes every sleeper.
    fn wake_all(&self) {
        self.count_one();
        self.sleepers.notify_all();
    }

    /// Wakes up to `count` sleepers. It costs one load while there are none.
    fn wake(&self, count: u64) {
        let _ = (0..count).all(|_| self.sleepers.notify_one());
    }
}
