//! The worker pool, which runs one fork-join job at a time.
//!
//! The thread that has a job *opens* it, works on it too, and then *closes* it. Workers join only an open job, and the
//! owner waits only for those that joined, so a worker that is slow to wake delays nobody.

use super::scratch::Scratch;
use crate::OutOfMemory;
use crate::fallible::{TryGrow, try_collect};
use crate::os::spawn_thread;
use parking_lot::Mutex;
use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a thread spins before it sleeps: about what going to sleep and being woken would cost.
const SPIN_TIME: Duration = Duration::from_micros(50);

type SharedWork<'a> = &'a (dyn Fn(&mut Scratch) + Sync);

/// Worker threads. They use no CPU when idle, and are joined when this is dropped.
pub struct Workers {
    shared: Arc<PoolState>,
    threads: Vec<JoinHandle<()>>,
    /// Held by the thread whose job is open.
    owner: Mutex<()>,
}

#[derive(Default)]
struct PoolState {
    /// From the high bits down: the job's serial number, [`OPEN`], and the number of workers that have joined.
    state: AtomicU64,
    /// The address of the owner's [`SharedWork`], valid while the job is open or a worker is in it.
    job: AtomicPtr<()>,
    stop: AtomicBool,
    opened: Signal,
    emptied: Signal,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

const OPEN: u64 = 1 << 16;
const JOINED: u64 = OPEN - 1;
const NEXT_SERIAL: u64 = OPEN << 1;

impl Workers {
    /// A pool in which `threads` threads, the job's owner among them, share a job. If the system refuses to start
    /// some of them, the pool is smaller.
    pub fn new(threads: usize) -> Self {
        let shared = Arc::new(PoolState::default());
        let spawn = |index| {
            let shared = shared.clone();
            spawn_thread(&format!("tachylite-{index}"), move || shared.work()).ok()
        };
        let threads = (1..threads.min(JOINED as usize)).map_while(spawn).collect();
        Self { shared, threads, owner: Mutex::new(()) }
    }

    /// The process-wide pool. It is started with `threads` threads unless it is already in use.
    pub fn shared(threads: usize) -> Arc<Self> {
        static POOL: Mutex<Weak<Workers>> = Mutex::new(Weak::new());
        let mut pool = POOL.lock();
        pool.upgrade().unwrap_or_else(|| {
            let workers = Arc::new(Self::new(threads));
            *pool = Arc::downgrade(&workers);
            workers
        })
    }

    /// How many threads share a job.
    pub(crate) fn threads(&self) -> usize {
        self.threads.len() + 1
    }

    /// A parallel map that keeps the order. Each item should be worth waking a thread for.
    pub fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> U + Sync,
    ) -> Result<Vec<U>, OutOfMemory> {
        map_with(items, work, |total, each| {
            let next = AtomicU64::new(0);
            let drain =
                || std::iter::repeat_with(|| next.fetch_add(1, SeqCst)).take_while(|&at| at < total).for_each(each);
            if total > 1 { self.share(total as usize - 1, &|_| drain(), drain) } else { drain() }
        })
    }

    /// Wakes up to `wanted` workers, and runs `help` on any that join while this thread runs `work`. If the pool is
    /// busy with another job, only `work` runs. A worker's panic resumes here.
    pub(crate) fn share<T>(&self, wanted: usize, help: SharedWork, work: impl FnOnce() -> T) -> T {
        let Some(_owner) = self.owner.try_lock() else { return work() };
        let shared = &*self.shared;
        shared.job.store((&raw const help).cast_mut().cast(), SeqCst);
        shared.state.fetch_add(NEXT_SERIAL | OPEN, SeqCst);
        shared.opened.wake(wanted);

        let result = panic::catch_unwind(AssertUnwindSafe(work));

        shared.state.fetch_and(!OPEN, SeqCst);
        shared.emptied.wait_until(|| shared.state.load(SeqCst) & JOINED == 0);
        let result = shared.panic.lock().take().map_or(result, Err);
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

/// Maps `items` through `work`, with `for_each` as the parallel loop. The result ends at the first index that the loop
/// skips.
pub(crate) fn map_with<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
    for_each: impl FnOnce(u64, &(dyn Fn(u64) + Sync)),
) -> Result<Vec<U>, OutOfMemory> {
    let slots = try_collect(items.into_iter().map(|item| Mutex::new((Some(item), None))))?;
    for_each(slots.len() as u64, &|index| {
        let (_mode, (item, result)) = (crate::FloatMode::enter(), &mut *slots[index as usize].lock());
        *result = item.take().map(&work);
    });
    let mut results = Vec::new();
    results.try_grow(slots.len())?;
    results.extend(slots.into_iter().map_while(|slot| slot.into_inner().1));
    Ok(results)
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.stop.store(true, SeqCst);
        self.shared.opened.wake(usize::MAX);
        for thread in self.threads.drain(..) {
            // Workers catch their jobs' panics.
            let _ = thread.join();
        }
    }
}

impl PoolState {
    fn work(&self) {
        let mut scratch = Scratch::default();
        let mut last_serial = 0;
        while !self.stop.load(SeqCst) {
            // A job that closed before this worker saw it still ends the wait, so it spins afresh for the next one.
            self.opened.wait_until(|| self.state.load(SeqCst) / NEXT_SERIAL != last_serial || self.stop.load(SeqCst));
            let joined = self.state.fetch_update(SeqCst, SeqCst, |state| (state & OPEN != 0).then_some(state + 1));
            let (Ok(state) | Err(state)) = joined;
            last_serial = state / NEXT_SERIAL;
            if joined.is_err() {
                continue;
            }
            // SAFETY: the owner stored its job before it opened it, and stays in `share` until this worker leaves.
            let job = unsafe { *self.job.load(SeqCst).cast::<SharedWork>() };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(&mut scratch))) {
                *self.panic.lock() = Some(payload);
            }
            if self.state.fetch_sub(1, SeqCst) & (OPEN | JOINED) == 1 {
                self.emptied.wake(1);
            }
        }
    }
}

/// Lets threads wait for a condition on atomics, spinning briefly before they sleep. Waking costs one load while no
/// thread sleeps.
#[derive(Default)]
struct Signal {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    condvar: parking_lot::Condvar,
}

impl Signal {
    fn wait_until(&self, condition: impl Fn() -> bool) {
        if condition() {
            return;
        }
        let start = Instant::now();
        while start.elapsed() < SPIN_TIME {
            for _ in 0..16 {
                if condition() {
                    return;
                }
                std::hint::spin_loop();
            }
        }
        let mut guard = self.lock.lock();
        self.sleepers.fetch_add(1, SeqCst);
        self.condvar.wait_while(&mut guard, |()| !condition());
        self.sleepers.fetch_sub(1, SeqCst);
    }

    /// Wakes up to `count` sleepers, after their condition has become true.
    fn wake(&self, count: usize) {
        let sleepers = self.sleepers.load(SeqCst);
        if sleepers != 0 {
            // A thread that has counted itself but is not yet asleep holds the lock.
            drop(self.lock.lock());
            for _ in 0..count.min(sleepers) {
                self.condvar.notify_one();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn every_worker_joins_a_job_that_lasts() {
        let workers = Workers::new(4);
        let (everybody, helpers) = (Barrier::new(4), AtomicUsize::new(0));
        for round in 1..=50 {
            let help = |_: &mut Scratch| {
                everybody.wait();
                helpers.fetch_add(1, SeqCst);
            };
            workers.share(3, &help, || everybody.wait());
            assert_eq!(helpers.load(SeqCst), 3 * round);
        }
    }

    #[test]
    fn a_workers_panic_reaches_the_owner_and_spares_the_pool() {
        let workers = Workers::new(2);
        let both = Barrier::new(2);
        let fail = |_: &mut Scratch| {
            both.wait();
            panic::resume_unwind(Box::new(7));
        };
        let payload = panic::catch_unwind(AssertUnwindSafe(|| workers.share(1, &fail, || both.wait()))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7));
        workers.share(1, &|_| _ = both.wait(), || both.wait());
    }

    #[test]
    fn a_busy_pool_leaves_a_second_job_to_its_owner() {
        let workers = Workers::new(2);
        assert_eq!(workers.share(1, &|_| {}, || workers.share(1, &|_| unreachable!(), || 5)), 5);
    }
}
