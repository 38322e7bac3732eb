//! The system's clocks, by the readings that other code in the process gets from them.

/// A clock that never goes back.
#[derive(Clone, Copy, Debug)]
pub enum HostClock {
    /// `CLOCK_MONOTONIC`.
    Monotonic,
    /// `CLOCK_MONOTONIC_RAW`, whose rate is never adjusted.
    MonotonicRaw,
}

impl HostClock {
    /// The clock's reading, in nanoseconds.
    pub fn nanos(self) -> u64 {
        let id = match self {
            Self::Monotonic => libc::CLOCK_MONOTONIC,
            Self::MonotonicRaw => libc::CLOCK_MONOTONIC_RAW,
        };
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a `timespec`. Every Linux has both clocks, so the call cannot fail.
        unsafe { libc::clock_gettime(id, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
}
