//! The scheduler, and the means to stop and to trace what it runs.
//!
//! All parallel work is a *job*: a loop whose items threads claim a *task* at a time. A thread adds jobs to its
//! [`graph::TaskGraph`], each after the jobs that it depends on, and the [`workers`] serve the graphs of all devices.

pub(crate) mod cancellation;
pub(crate) mod epoch;
pub(crate) mod graph;
pub(crate) mod job;
pub(crate) mod label;
pub(crate) mod message_log;
pub(crate) mod scratch;
pub(crate) mod serial_queues;
pub mod trace;
pub(crate) mod watchdog;
pub(crate) mod workers;
