//! Dependencies between single tasks: work with the same key runs in order, and on one thread at a time.
//!
//! Work is first added to its key's queue, and a task is then started for it. The task serves the whole queue, or ends
//! at once if another thread is doing so. So no thread waits, and the next work finds its data in the CPU's cache.

use crate::OutOfMemory;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use std::hash::Hash;

/// A queue of `Work` for each `Key`.
pub(crate) struct SerialQueues<Key, Work>(Mutex<FxHashMap<Key, Queue<Work>>>);

struct Queue<Work> {
    is_served: bool,
    waiting: SmallVec<[Work; 1]>,
}

impl<Key: Copy + Eq + Hash, Work> SerialQueues<Key, Work> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Adds each piece of work to the end of its queue.
    pub fn extend(&self, work: impl ExactSizeIterator<Item = (Key, Work)>) -> Result<(), OutOfMemory> {
        let mut queues = self.0.lock();
        queues.try_reserve(work.len())?;
        for (key, work) in work {
            let queue = queues.entry(key).or_insert_with(|| Queue { is_served: false, waiting: SmallVec::new() });
            queue.waiting.try_reserve(1).map_err(|_| OutOfMemory)?;
            queue.waiting.push(work);
        }
        Ok(())
    }

    /// Drops the work that failed or cancelled tasks have left. No thread may be serving.
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// The next work of a queue, unless another thread serves it. With `None`, this thread no longer does.
    fn pop(&self, key: Key, is_own: bool) -> Option<Work> {
        match self.0.lock().entry(key) {
            Entry::Occupied(queue) if queue.get().is_served && !is_own => None,
            Entry::Occupied(queue) if queue.get().waiting.is_empty() => queue.remove().waiting.pop(),
            Entry::Occupied(mut queue) => {
                queue.get_mut().is_served = true;
                Some(queue.get_mut().waiting.remove(0))
            }
            Entry::Vacant(_) => None,
        }
    }
}

/// One thread's source of work from [`SerialQueues`]. It must be used until it runs dry.
pub(crate) struct QueueServer<'a, Key, Work> {
    queues: &'a SerialQueues<Key, Work>,
    /// The queue that this thread serves, and the work that it has popped but not yet taken.
    key: Option<Key>,
    next: Option<Work>,
}

impl<'a, Key: Copy + Eq + Hash, Work> QueueServer<'a, Key, Work> {
    pub fn new(queues: &'a SerialQueues<Key, Work>) -> Self {
        Self { queues, key: None, next: None }
    }

    /// The next work, to look at or to take. The last that was taken must be done. `claim` gives the key of a new task.
    pub fn next(&mut self, mut claim: impl FnMut() -> Option<Key>) -> &mut Option<Work> {
        while self.next.is_none() {
            let own = self.key.take();
            let Some(key) = own.or_else(&mut claim) else { break };
            self.next = self.queues.pop(key, own.is_some());
            self.key = self.next.is_some().then_some(key);
        }
        &mut self.next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_leaves_its_work_to_the_thread_that_serves_its_queue() {
        let queues = SerialQueues::new();
        let (mut first, mut second) = (QueueServer::new(&queues), QueueServer::new(&queues));
        let take = |server: &mut QueueServer<_, _>, keys: &str| {
            let mut keys = keys.chars();
            server.next(|| keys.next()).take()
        };
        queues.extend([('a', 1), ('b', 2), ('a', 3)].into_iter()).unwrap();
        assert_eq!([take(&mut first, "a"), take(&mut second, "ab"), take(&mut second, "")], [Some(1), Some(2), None]);
        queues.extend([('a', 4), ('b', 5)].into_iter()).unwrap();
        assert_eq!([""; 3].map(|keys| take(&mut first, keys)), [Some(3), Some(4), None]);
        assert_eq!([take(&mut second, "ab"), take(&mut second, "")], [Some(5), None]);
        assert!(queues.0.lock().is_empty());
    }
}
