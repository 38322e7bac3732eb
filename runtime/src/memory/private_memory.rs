//! Allocates the private memory of a workgroup, which may take gigabytes, only if the system really has that much.

use crate::os::MemoryLimits;
use crate::{Memory, OutOfMemory};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// While all threads together hold no more than this, the system's limits are not read.
const MAX_UNCHECKED_BYTES: u64 = 64 << 20;

static HELD_BYTES: AtomicU64 = AtomicU64::new(0);

/// Zeroed memory that a shader may touch all of. Linux overcommits and kills the process later, so an allocation is
/// refused beforehand if the machine or the container lacks the memory.
pub(crate) struct PrivateMemory {
    pub memory: Memory,
    _held: HeldBytes,
}

/// Counts towards [`HELD_BYTES`] until it is dropped.
struct HeldBytes(u64);

impl PrivateMemory {
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        let (bytes, others) = (len as u64, HELD_BYTES.fetch_add(len as u64, Relaxed));
        let held = HeldBytes(bytes);
        // What other threads hold may not have been touched yet, so it may still count as available.
        let fits = |limits: MemoryLimits| bytes <= limits.available && others + bytes <= limits.total / 4 * 3;
        if others + bytes > MAX_UNCHECKED_BYTES && !MemoryLimits::read().is_none_or(fits) {
            return Err(OutOfMemory);
        }
        Ok(Self { memory: Memory::of_any_size(len)?, _held: held })
    }
}

impl Drop for HeldBytes {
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
