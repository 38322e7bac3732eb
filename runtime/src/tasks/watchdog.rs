//! The watchdog: reports a device as lost when one of its shaders runs past the timeout.
//!
//! Each frame has a heartbeat: a counter that goes up as a workgroup starts and again as it ends. A thread polls the
//! counters a few times in each timeout, so a workgroup pays two plain stores and reads no clock.

use crate::os::spawn_thread;
use crate::tasks::label::ShaderLabel;
use crate::{Cancellation, fallible};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;
use tachylite::abi::Header;

/// Time is counted in polls, so a process that was stopped or suspended has not used up its timeout.
const POLLS_PER_TIMEOUT: u32 = 8;

static HEARTBEATS: Mutex<Vec<Weak<HeartbeatState>>> = Mutex::new(Vec::new());

/// Only the frame's own thread writes it. The alignment prevents false sharing.
#[repr(align(128))]
#[derive(Default)]
struct HeartbeatState {
    /// Odd while a workgroup runs.
    count: AtomicU64,
    /// The address of the workgroup's cancellation flag, which identifies its device.
    flag: AtomicU64,
    label: AtomicU64,
    /// The address of the frame's header.
    header: AtomicU64,
}

pub(crate) struct Heartbeat(Arc<HeartbeatState>);

impl Heartbeat {
    pub fn new() -> Self {
        let (state, mut heartbeats) = (Arc::default(), HEARTBEATS.lock());
        if heartbeats.len() == heartbeats.capacity() {
            heartbeats.retain(|heartbeat| heartbeat.strong_count() != 0);
        }
        heartbeats.push(Arc::downgrade(&state));
        Self(state)
    }

    /// Records the frame, device and shader of the workgroups that follow.
    pub fn prepare(&self, header: u64, flag: u64, label: &ShaderLabel) {
        // A panic may have ended a workgroup with no second beat.
        self.0.count.store(self.0.count.load(Relaxed).next_multiple_of(2), Relaxed);
        self.0.flag.store(flag, Relaxed);
        self.0.label.store(label.number(), Relaxed);
        self.0.header.store(header, Relaxed);
    }

    #[inline]
    pub fn beat(&self) {
        self.0.count.store(self.0.count.load(Relaxed) + 1, Relaxed);
    }
}

/// The description of the shader that this thread is running in the frame of `header`.
pub(crate) fn running_shader(header: &Header) -> Option<String> {
    let address = std::ptr::from_ref(header).addr() as u64;
    let is_running =
        |state: &Arc<HeartbeatState>| state.header.load(Relaxed) == address && state.count.load(Relaxed) % 2 == 1;
    let state = HEARTBEATS.lock().iter().filter_map(Weak::upgrade).find(is_running)?;
    ShaderLabel::text(state.label.load(Relaxed))
}

/// Watches the shaders of one [`Cancellation`] until it is dropped.
pub struct Watchdog(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    /// With no timeout, nothing is watched.
    pub fn start(cancellation: Cancellation, timeout: Option<Duration>) -> std::io::Result<Self> {
        let Some(timeout) = timeout else { return Ok(Self(None)) };
        let (alive, dropped) = mpsc::channel();
        let thread = spawn_thread("tachylite-watch", move || {
            let mut running = Running::default();
            while dropped.recv_timeout(timeout / POLLS_PER_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                // Skipping a poll only delays the timeout.
                if fallible::headroom().is_err() {
                    continue;
                }
                if let Some(shader) = running.poll(cancellation.address()).and_then(ShaderLabel::text) {
                    let seconds = timeout.as_secs_f64();
                    cancellation
                        .fail(format_args!("{shader} has run for {seconds} s without ending (TACHYLITE_TIMEOUT)"));
                }
            }
        })?;
        Ok(Self(Some((alive, thread))))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            // The thread can only have panicked in an application's callback.
            let _ = thread.join();
        }
    }
}

/// The workgroups that were running at the last poll: each one's heartbeat, its count, and its age in polls.
#[derive(Default)]
struct Running(Vec<(Arc<HeartbeatState>, u64, u32)>);

impl Running {
    /// The label of a workgroup that has run for the whole timeout, if any has.
    fn poll(&mut self, flag: u64) -> Option<u64> {
        let heartbeats: Vec<_> = HEARTBEATS.lock().iter().filter_map(Weak::upgrade).collect();
        let aged = |state: Arc<HeartbeatState>| {
            let count = state.count.load(Relaxed);
            let before = self.0.iter().find(|(known, then, _)| Arc::ptr_eq(known, &state) && *then == count);
            let age = before.map_or(0, |(.., age)| age.saturating_add(1));
            (count % 2 == 1 && state.flag.load(Relaxed) == flag).then_some((state, count, age))
        };
        self.0 = heartbeats.into_iter().filter_map(aged).collect();
        self.0.iter().find(|&&(.., age)| age >= POLLS_PER_TIMEOUT)?;
        // Blame the innermost of nested ray tracing shaders. A caller is at least as old as its callee, and registered
        // its heartbeat first.
        self.0.iter().rfind(|&&(.., age)| age >= POLLS_PER_TIMEOUT / 2).map(|(state, ..)| state.label.load(Relaxed))
    }
}
