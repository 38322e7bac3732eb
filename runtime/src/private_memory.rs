//! Memory for the variables of a workgroup, where those may be gigabytes.

use crate::os::MemoryLimits;
use crate::{Memory, OutOfMemory};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// While all threads together hold less, the system is not asked how much it has.
const MAX_UNCHECKED_BYTES: u64 = 64 << 20;

static HELD_BYTES: AtomicU64 = AtomicU64::new(0);

/// Zeroed memory that a shader may touch all of. The kernel grants more than it has and ends the process later, so
/// this is refused beforehand if the machine or the container lacks it.
pub(crate) struct PrivateMemory {
    pub memory: Memory,
    _reservation: Reservation,
}

struct Reservation(u64);

impl PrivateMemory {
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        let (bytes, others) = (len as u64, HELD_BYTES.fetch_add(len as u64, Relaxed));
        let reservation = Reservation(bytes);
        // What other threads hold may not have been touched yet, so it may still count as available.
        let fits = |limits: MemoryLimits| bytes <= limits.available && others + bytes <= limits.total / 4 * 3;
        if others + bytes > MAX_UNCHECKED_BYTES && !MemoryLimits::read().is_none_or(fits) {
            return Err(OutOfMemory);
        }
        Ok(Self { memory: Memory::of_any_size(len)?, _reservation: reservation })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_the_machine_has_is_refused() {
        assert!(PrivateMemory::new(MemoryLimits::read().unwrap().total as usize).is_err());
    }
}
