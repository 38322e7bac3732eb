//! Loses a device whose shader does not end.
//!
//! Each frame has a pulse, which beats as a workgroup starts and as it ends. A thread looks at the pulses a few times
//! in each timeout, so a workgroup pays two plain stores and nobody reads a clock for it.

use crate::label::Label;
use crate::os::spawn_thread;
use crate::{Cancellation, fallible};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;
use tachylite::abi::Header;

/// The looks in one timeout. Time is counted in looks, so a process that was stopped or asleep has not used it up.
const LOOKS: u32 = 8;

static PULSES: Mutex<Vec<Weak<Beats>>> = Mutex::new(Vec::new());

/// Only the frame's own thread writes it, so it shares its cache lines with nothing else.
#[repr(align(128))]
#[derive(Default)]
struct Beats {
    /// Odd while a workgroup runs.
    count: AtomicU64,
    /// The address of the flag that would stop it.
    flag: AtomicU64,
    label: AtomicU64,
    /// The address of the frame's header.
    header: AtomicU64,
}

pub(crate) struct Pulse(Arc<Beats>);

impl Pulse {
    pub fn new() -> Self {
        let (beats, mut pulses) = (Arc::default(), PULSES.lock());
        if pulses.len() == pulses.capacity() {
            pulses.retain(|pulse| pulse.strong_count() != 0);
        }
        pulses.push(Arc::downgrade(&beats));
        Self(beats)
    }

    /// Says what the workgroups that follow belong to.
    pub fn prepare(&self, header: u64, flag: u64, label: &Label) {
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

/// What messages call the shader that this thread is running in the frame of `header`.
pub(crate) fn running_shader(header: &Header) -> Option<String> {
    let address = std::ptr::from_ref(header).addr() as u64;
    let is_running = |beats: &Arc<Beats>| beats.header.load(Relaxed) == address && beats.count.load(Relaxed) % 2 == 1;
    let beats = PULSES.lock().iter().filter_map(Weak::upgrade).find(is_running)?;
    Label::text(beats.label.load(Relaxed))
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
            while dropped.recv_timeout(timeout / LOOKS) == Err(RecvTimeoutError::Timeout) {
                // Skipping a look only delays the timeout.
                if fallible::headroom().is_err() {
                    continue;
                }
                if let Some(shader) = running.look(cancellation.address()).and_then(Label::text) {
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
            // It could only have panicked in an application's callback.
            let _ = thread.join();
        }
    }
}

/// The workgroups that ran at the last look, each by its pulse and its count, with the looks since it was first seen.
#[derive(Default)]
struct Running(Vec<(Arc<Beats>, u64, u32)>);

impl Running {
    /// The label of a workgroup that has run for the whole timeout, if any has.
    fn look(&mut self, flag: u64) -> Option<u64> {
        let pulses: Vec<_> = PULSES.lock().iter().filter_map(Weak::upgrade).collect();
        let aged = |beats: Arc<Beats>| {
            let count = beats.count.load(Relaxed);
            let before = self.0.iter().find(|(known, then, _)| Arc::ptr_eq(known, &beats) && *then == count);
            let age = before.map_or(0, |(.., age)| age.saturating_add(1));
            (count % 2 == 1 && beats.flag.load(Relaxed) == flag).then_some((beats, count, age))
        };
        self.0 = pulses.into_iter().filter_map(aged).collect();
        self.0.iter().find(|&&(.., age)| age >= LOOKS)?;
        // A shader that waits for another is as old as that or older, and got its pulse first.
        self.0.iter().rfind(|&&(.., age)| age >= LOOKS / 2).map(|(beats, ..)| beats.label.load(Relaxed))
    }
}
