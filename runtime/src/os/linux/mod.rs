//! Linux.

pub(super) mod pages;
mod shared_file;
mod signals;

pub use shared_file::SharedFile;
pub use signals::ChildProgram;

pub fn read_clock(id: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`. Every Linux has the clocks that are asked for, so the call cannot fail.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn tick_nanos() -> u64 {
    1
}

/// Calls `spawn` so that its thread takes none of the application's signals.
///
/// The kernel gives a signal to any thread that does not block it, so otherwise `sigwait` and `signalfd` would miss it.
pub fn as_guest<T>(spawn: impl FnOnce() -> T) -> T {
    // The thread inherits the mask, which leaves no moment for a signal to slip through.
    let _blocked = signals::BlockedSignals::all_but(&[]);
    spawn()
}
