//! The one memory heap, which is the host's memory. All the instances of a process share it.

use super::limits::MAX_ALLOCATION_BYTES;
use crate::Result;
use crate::vk;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tachylite_runtime::fallible::headroom;
use tachylite_runtime::os::{MemoryLimits, SharedFile};

/// The indices of the memory types.
pub const PRIVATE_TYPE: u32 = 0;
pub const SHARED_TYPE: u32 = 1;

pub const ALL_TYPES: u32 = 1 << PRIVATE_TYPE | (SharedFile::IS_AVAILABLE as u32) << SHARED_TYPE;

static USAGE: AtomicU64 = AtomicU64::new(0);

fn limits() -> Option<MemoryLimits> {
    headroom().ok().and_then(|()| MemoryLimits::read())
}

/// The heap size: the memory of the machine or the container, or the maximum allocation size if that is unknown.
pub fn size() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| limits().map_or(MAX_ALLOCATION_BYTES, |limits| limits.total));
    *BYTES
}

/// The process's heap usage and budget in bytes, for `VK_EXT_memory_budget`.
pub fn usage_and_budget() -> (u64, u64) {
    let usage = USAGE.load(Relaxed);
    // Vulkan does not allow a budget of zero.
    (usage, limits().map_or(size(), |limits| (usage + limits.available).clamp(1, size())))
}

/// A number of bytes that count towards heap usage until this is dropped.
pub struct HeapReservation(u64);

impl HeapReservation {
    /// Fails if usage would exceed the heap size. Without this check the OS would overcommit, and kill the process
    /// later.
    pub fn new(bytes: u64) -> Result<Self> {
        let add = |usage: u64| usage.checked_add(bytes).filter(|&usage| usage <= size());
        USAGE.try_update(Relaxed, Relaxed, add).map(|_| Self(bytes)).map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
    }
}

impl Drop for HeapReservation {
    fn drop(&mut self) {
        USAGE.fetch_sub(self.0, Relaxed);
    }
}
