//! The scheduling of work on threads, and the means to stop it.

pub(crate) mod cancellation;
pub(crate) mod label;
pub(crate) mod message_log;
pub(crate) mod scratch;
pub(crate) mod watchdog;
pub(crate) mod workers;
