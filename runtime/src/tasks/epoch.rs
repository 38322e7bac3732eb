//! Counts the moments at which memory that shaders only read may have changed.
//!
//! A write is ordered before a shader's read only if it is ordered before the start of the shader's job. So a copy of
//! such memory stays right for every shader that starts in the *epoch* in which it was made.

use std::sync::atomic::{AtomicU64, Ordering};

static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Starts a new epoch. Whatever starts work calls this once the work that it follows has ended.
pub(crate) fn advance() {
    EPOCH.fetch_add(1, Ordering::Release);
}

pub(crate) fn current() -> u64 {
    EPOCH.load(Ordering::Acquire)
}
