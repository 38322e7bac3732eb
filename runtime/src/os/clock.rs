//! The system's clocks, by the readings that other code in the process gets from them.

use super::system;

/// A clock that never goes back.
#[derive(Clone, Copy, Debug)]
pub enum HostClock {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    #[cfg(unix)]
    Monotonic,
    /// `CLOCK_MONOTONIC_RAW`, whose rate is never adjusted.
    #[cfg(unix)]
    MonotonicRaw,
    /// `QueryPerformanceCounter`.
    #[cfg(windows)]
    PerformanceCounter,
}

impl HostClock {
    /// The clock's reading, in its own ticks.
    pub fn read(self) -> u64 {
        match self {
            #[cfg(unix)]
            Self::Monotonic => system::read_clock(libc::CLOCK_MONOTONIC),
            #[cfg(unix)]
            Self::MonotonicRaw => system::read_clock(libc::CLOCK_MONOTONIC_RAW),
            #[cfg(windows)]
            Self::PerformanceCounter => system::performance_counter(),
        }
    }

    /// The length of a tick of any of the clocks, in nanoseconds, rounded up.
    pub fn tick_nanos() -> u64 {
        system::tick_nanos()
    }
}
