//! What every wait is made of: counters, and the device's one condition variable.

use crate::Result;
use crate::messages::Messengers;
use crate::vk;
use parking_lot::{Condvar, Mutex, RwLock};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use tachylite_runtime::os::SharedFile;
use tachylite_runtime::{Cancellation, Memory, Message, OutOfMemory};

/// The timeout that never passes.
pub const FOREVER: u64 = u64::MAX;

/// While a device has shared counters, a wait tests its condition this often: after an eighth of the time that it has
/// lasted, within these bounds.
const POLL_INTERVALS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(2)];

thread_local! {
    /// Whether this thread is inside [`Monitor::execute`].
    static IS_EXECUTING: Cell<bool> = const { Cell::new(false) };
}

/// A mutex and a condition variable, with which threads wait for any condition on a device's counters and queries.
pub struct Monitor {
    lock: Mutex<()>,
    changed: Condvar,
    /// Each queue's thread holds this for reading while it executes a command buffer.
    executing: RwLock<()>,
    /// Whether it has had counters that other devices and processes can change, which they do with no notice.
    must_poll: AtomicBool,
    /// Raised when the device is lost or destroyed. It ends every wait and every shader.
    pub cancellation: Cancellation,
}

impl Monitor {
    /// Creates a monitor whose device sends shader messages and the cause of its loss to `messengers`.
    pub fn new(messengers: Arc<Messengers>) -> Self {
        let report = move |message: Message| messengers.forward(message);
        let cancellation = Cancellation::reporting(report);
        Self {
            lock: Mutex::default(),
            changed: Condvar::new(),
            executing: RwLock::default(),
            must_poll: false.into(),
            cancellation,
        }
    }

    /// Waits for up to `timeout` nanoseconds. Whoever makes the condition true must then call [`Self::notify`].
    pub fn wait_until(&self, timeout: u64, mut condition: impl FnMut() -> bool) -> Result {
        let start = Instant::now();
        let deadline = start.checked_add(Duration::from_nanos(timeout)).filter(|_| timeout != FOREVER);
        let mut guard = self.lock.lock();
        while !self.cancellation.is_cancelled() {
            if condition() {
                return Ok(());
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(vk::Result::TIMEOUT);
            }
            let next_poll = || Instant::now() + (start.elapsed() / 8).clamp(POLL_INTERVALS[0], POLL_INTERVALS[1]);
            match deadline.into_iter().chain(self.must_poll.load(SeqCst).then(next_poll)).min() {
                Some(wake) => _ = self.changed.wait_until(&mut guard, wake),
                None => self.changed.wait(&mut guard),
            }
        }
        // A queue's thread may need the lock before it stops.
        drop(guard);
        self.check()
    }

    /// Makes the waiters test their conditions again.
    pub fn notify(&self) {
        // Taking the lock prevents a lost wake-up: a waiter holds it from its test until it sleeps.
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    /// Raises a counter to at least `value`, and tells the waiters.
    pub fn signal(&self, counter: &Counter, value: u64) {
        counter.cell().fetch_max(value, SeqCst);
        self.notify();
    }

    /// The two counters in a file of [`Counter::FILE_BYTES`].
    pub fn shared_counters(&self, file: SharedFile) -> std::result::Result<[Counter; 2], OutOfMemory> {
        // SAFETY: the memory is accessed only through atomics.
        let shared = Arc::new((unsafe { Memory::shared(&file, size_of::<[u64; 2]>()) }?, file));
        self.must_poll.store(true, SeqCst);
        Ok([0, 1].map(|index| Counter(Arc::new(Storage::Shared(shared.clone(), index)))))
    }

    /// Stops the device for good.
    pub fn lose_device(&self) {
        self.cancellation.cancel();
        self.notify();
    }

    /// Runs `work`, which uses the application's resources. A loss is reported only after it has returned.
    pub fn execute<T>(&self, work: impl FnOnce() -> T) -> T {
        let _executing = self.executing.read();
        IS_EXECUTING.set(true);
        let result = work();
        IS_EXECUTING.set(false);
        result
    }

    /// Fails if the device is lost. The application may then free what its command buffers use, so this first waits
    /// until none is being executed. A queue that is executing one does not wait, or two would wait for each other.
    pub fn check(&self) -> Result {
        if !self.cancellation.is_cancelled() {
            return Ok(());
        }
        if !IS_EXECUTING.get() {
            drop(self.executing.write());
        }
        Err(vk::Result::ERROR_DEVICE_LOST)
    }
}

/// A semaphore's value, or for a fence or an event 1 when signalled and 0 when not. A queue holds a clone, so the
/// application may destroy the object as soon as it sees the signal.
#[derive(Clone)]
pub struct Counter(Arc<Storage>);

enum Storage {
    Local(AtomicU64),
    /// A file and its mapping, and the index of the counter in it.
    Shared(Arc<(Memory, SharedFile)>, usize),
}

impl Counter {
    pub const FILE_BYTES: usize = Memory::SPARSE_PAGE_BYTES;

    pub fn new(value: u64) -> Self {
        Self(Arc::new(Storage::Local(AtomicU64::new(value))))
    }

    fn cell(&self) -> &AtomicU64 {
        match &*self.0 {
            Storage::Local(cell) => cell,
            // SAFETY: the memory is aligned, and has room for both counters.
            Storage::Shared(shared, index) => unsafe {
                AtomicU64::from_ptr(shared.0.as_ptr().cast::<u64>().add(*index))
            },
        }
    }

    pub fn file(&self) -> Option<&SharedFile> {
        if let Storage::Shared(shared, _) = &*self.0 { Some(&shared.1) } else { None }
    }

    pub fn get(&self) -> u64 {
        self.cell().load(SeqCst)
    }

    /// Adds one without waking anybody, and gives the new value.
    pub fn increment(&self) -> u64 {
        self.cell().fetch_add(1, SeqCst) + 1
    }

    /// Sets the value without waking anybody.
    pub fn set(&self, value: u64) {
        self.cell().store(value, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;

    #[test]
    fn a_loss_is_reported_only_after_execution_has_stopped() {
        let (monitor, has_stopped) = (Monitor::new(Arc::default()), Counter::new(0));
        let lose = || {
            monitor.lose_device();
            assert!(monitor.check().is_err());
            (0..1000).for_each(|_| thread::yield_now());
            monitor.signal(&has_stopped, 1);
        };
        thread::scope(|scope| {
            scope.spawn(|| monitor.execute(lose));
            assert_eq!(monitor.wait_until(FOREVER, || false), Err(vk::Result::ERROR_DEVICE_LOST));
            assert_eq!(has_stopped.get(), 1);
        });
    }
}
