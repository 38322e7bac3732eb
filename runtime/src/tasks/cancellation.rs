//! Cancelling a device's work, and recording the fault that lost the device.

use crate::tasks::message_log::{Message, MessageLog};
use std::fmt::Display;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use tachylite::abi;

/// A flag that makes running shaders return early. Clones share it, and it is never reset.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<CancelFlag>);

/// The state behind a [`Cancellation`]. Generated code polls `raised`, which must therefore be the first word.
#[repr(C)]
#[derive(Default)]
pub(crate) struct CancelFlag {
    raised: AtomicU32,
    cause: OnceLock<String>,
    pub message_log: MessageLog,
}

impl Cancellation {
    /// A flag that sends the device's messages to `listener`, on any thread. The listener gets the cause of the first
    /// fault before that fault raises the flag.
    pub fn reporting(listener: impl Fn(Message) + Send + Sync + 'static) -> Self {
        Self(Arc::new(CancelFlag { message_log: MessageLog::new(Box::new(listener)), ..CancelFlag::default() }))
    }

    /// Sends the listener the new findings of checked mode.
    pub fn report_findings(&self) {
        self.0.message_log.report();
    }

    /// Raises the flag.
    pub fn cancel(&self) {
        self.0.raised.store(1, Release);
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

impl CancelFlag {
    /// # Safety
    /// The header must have the [`Cancellation::address`] of a flag that is alive.
    pub unsafe fn of(header: &abi::Header) -> &Self {
        // SAFETY: the caller guarantees that the address is that of a live flag.
        unsafe { &*(header.cancel as *const Self) }
    }

    /// Whoever sees the flag raised also sees its cause.
    pub fn is_raised(&self) -> bool {
        self.raised.load(Acquire) != 0
    }

    /// Records and reports the first fault, and raises the flag. Later faults may be mere consequences, and are
    /// ignored.
    #[cold]
    pub fn fail(&self, cause: impl Display) {
        if !self.is_raised() {
            self.cause.get_or_init(|| {
                // The cause may be that there is no memory, even for its text.
                let cause = crate::fallible::headroom().map(|()| cause.to_string()).unwrap_or_default();
                self.message_log.send(Message::Lost(&cause));
                cause
            });
            self.raised.store(1, Release);
        }
    }
}
