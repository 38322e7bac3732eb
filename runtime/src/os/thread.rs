//! Starts the driver's threads.

use super::system;
use crate::fallible;
use std::io;
use std::thread::{Builder, JoinHandle};

/// Any thread may compile shaders, so each gets the stack that a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Starts a thread that stays out of the application's way.
pub fn spawn_thread(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // A thread allocates as it starts, and aborts if its stack took the last of the memory.
    fallible::room_for(STACK_BYTES).map_err(|_| io::ErrorKind::OutOfMemory)?;
    system::as_guest(|| Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(run))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Which of SIGINT, SIGTERM, SIGUSR1, a real-time signal and SIGSEGV this thread blocks.
    fn blocked() -> [bool; 5] {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
        let mask = u64::from_str_radix(mask, 16).unwrap();
        [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGRTMAX(), libc::SIGSEGV]
            .map(|it| mask >> (it - 1) & 1 != 0)
    }

    #[test]
    fn a_thread_blocks_the_applications_signals_and_its_parent_keeps_its_mask() {
        let before = blocked();
        spawn_thread("test", || assert_eq!(blocked(), [true, true, true, true, false])).unwrap().join().unwrap();
        assert_eq!(blocked(), before);
    }
}
