//! Compute dispatches.

pub(crate) mod dispatch;
