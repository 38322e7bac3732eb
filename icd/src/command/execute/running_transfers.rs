//! Runs a queue's transfers, which may overlap other work and each other.
//!
//! Transfers that touch the same memory keep their order, with or without a barrier: one command can be several
//! operations, and it costs little to forgive the applications that forget one.

use std::sync::Arc;
use tachylite::abi::Buffer;
use tachylite_runtime::image::{Operation, TransferEngine};
use tachylite_runtime::{Compiler, Dispatcher, OutOfMemory};

/// A transfer that writes fewer bytes is done at once, since handing it to another thread would cost more.
const MIN_SPAWNED_BYTES: u64 = 256 << 10;
/// Each transfer is compared with those that may be running, so they are kept few.
const MAX_RUNNING: usize = 32;

type Outcome = Result<(), OutOfMemory>;

/// In each method, a transfer that `overlaps` the next command may still be running when the method returns. What it
/// is given must then stay valid until [`Self::finish`] has returned.
pub struct RunningTransfers {
    dispatcher: Dispatcher,
    engine: Arc<TransferEngine>,
    /// What each transfer that may be running reads and writes.
    running: Vec<[Buffer; 2]>,
}

fn intersect(first: Buffer, second: Buffer) -> bool {
    first.base < second.base + second.size && second.base < first.base + first.size
}

impl RunningTransfers {
    pub fn new(dispatcher: Dispatcher, compiler: Compiler) -> Self {
        Self { dispatcher, engine: Arc::new(TransferEngine::new(compiler)), running: Vec::with_capacity(MAX_RUNNING) }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn finish(&mut self) -> Outcome {
        self.running.clear();
        self.dispatcher.finish()
    }

    /// # Safety
    /// The memory of both ranges must be valid.
    pub unsafe fn copy(&mut self, from: Buffer, to: Buffer, overlaps: bool) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe {
            self.run((from, to, to.size), overlaps, move |dispatcher| {
                dispatcher.copy(from, to);
                Ok(())
            })
        }
    }

    /// # Safety
    /// The range's memory must be valid.
    pub unsafe fn fill(&mut self, to: Buffer, word: u32, overlaps: bool) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe {
            self.run((to, to, to.size), overlaps, move |dispatcher| {
                dispatcher.fill(to, word);
                Ok(())
            })
        }
    }

    /// # Safety
    /// The operation's memory must be valid.
    pub unsafe fn operate(&mut self, operation: &Operation, overlaps: bool) -> Outcome {
        let engine = self.engine.clone();
        // SAFETY: the caller's promise.
        unsafe { self.run(operation.footprint(), overlaps, move |dispatcher| engine.run(dispatcher, operation)) }
    }

    /// # Safety
    /// If it `overlaps`, what `work` borrows must stay valid until [`Self::finish`] has returned.
    unsafe fn run(
        &mut self,
        (read, written, bytes): (Buffer, Buffer, u64),
        overlaps: bool,
        work: impl Fn(&mut Dispatcher) -> Outcome + Send + Sync,
    ) -> Outcome {
        let conflicts =
            |&[from, to]: &[Buffer; 2]| intersect(to, read) || intersect(to, written) || intersect(from, written);
        if self.running.len() == MAX_RUNNING || self.running.iter().any(conflicts) {
            self.finish()?;
        }
        if !overlaps || bytes < MIN_SPAWNED_BYTES {
            return work(&mut self.dispatcher);
        }
        self.running.push([read, written]);
        // SAFETY: the caller's promise.
        unsafe { self.dispatcher.spawn("transfer", work) }
    }
}
