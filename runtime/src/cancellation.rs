//! Stopping a device's work, and saying why.

use crate::journal::{Journal, Message};
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tachylite::abi;

/// A flag that makes shaders return early. Clones share it, and it is never lowered.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Flag>);

/// Shaders know it by the address of its first word.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Flag {
    raised: AtomicU32,
    cause: OnceLock<String>,
    pub journal: Journal,
}

impl Cancellation {
    /// A flag whose shaders `listener` hears from, on any thread. It learns the cause of the first fault before anybody
    /// can see the flag raised.
    pub fn reporting(listener: impl Fn(Message) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Flag { journal: Journal::new(Box::new(listener)), ..Flag::default() }))
    }

    /// Tells the listener what checked mode has found since the last call, and had not found before.
    pub fn report_findings(&self) {
        self.0.journal.report();
    }

    /// Raises the flag.
    pub fn cancel(&self) {
        self.0.raised.store(1, Relaxed);
    }

    /// Raises the flag because of a fault.
    pub fn fail(&self, cause: impl Display) {
        self.0.fail(cause);
    }

    /// Whether the flag is raised.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_raised()
    }

    /// The first fault, if there was one.
    pub fn cause(&self) -> Option<&str> {
        self.0.cause.get().map(String::as_str)
    }

    /// What [`abi::Header::cancel`] holds, valid while `self` is.
    pub(crate) fn address(&self) -> u64 {
        Arc::as_ptr(&self.0) as u64
    }
}

impl Flag {
    /// # Safety
    /// The header must have the [`Cancellation::address`] of a flag that is alive.
    pub unsafe fn of(header: &abi::Header) -> &Self {
        // SAFETY: the caller's promise.
        unsafe { &*(header.cancel as *const Self) }
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Relaxed) != 0
    }

    /// What goes wrong after the flag is raised may be no more than a consequence, and is not reported.
    #[cold]
    pub fn fail(&self, cause: impl Display) {
        if !self.is_raised() {
            self.cause.get_or_init(|| {
                // The cause may be that there is no memory, even for its text.
                let cause = crate::fallible::headroom().map(|()| cause.to_string()).unwrap_or_default();
                self.journal.tell(Message::Lost(&cause));
                cause
            });
            self.raised.store(1, Relaxed);
        }
    }
}
