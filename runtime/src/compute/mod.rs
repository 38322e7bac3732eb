//! Compute dispatches, and transfers of buffers.

pub(crate) mod buffers;
pub(crate) mod dispatch;
