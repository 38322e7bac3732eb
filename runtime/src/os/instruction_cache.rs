//! Makes written code visible to instruction fetch. x86 does that by itself.
//!
//! On Arm it takes two steps. The writer cleans the data cache and invalidates the instruction caches of all cores.
//! Then each thread that is to run the code must discard what its core has already fetched from those addresses.

/// Shows that some code has left the data cache.
#[derive(Clone, Copy, Default)]
pub(super) struct Published {
    /// How many pieces of code had been published with this one.
    #[cfg(target_arch = "aarch64")]
    count: u64,
}

#[cfg(target_arch = "aarch64")]
impl Published {
    /// The writer's step.
    pub fn new(code: &[u8]) -> Self {
        use std::sync::atomic::{AtomicU64, Ordering::AcqRel};
        static COUNT: AtomicU64 = AtomicU64::new(0);
        unsafe extern "C" {
            /// From the C compiler's support library. It knows the caches' line sizes, and which need the work.
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        let range = code.as_ptr_range();
        // SAFETY: the bytes are mapped, and it does not change them.
        unsafe { __clear_cache(range.start, range.end) };
        Self { count: COUNT.fetch_add(1, AcqRel) + 1 }
    }

    /// The step of a thread that is about to run the code. It empties the pipeline, so it is skipped if the thread has
    /// taken it since the code was published. Moving to another core has the same effect.
    pub fn synchronize(self) {
        thread_local!(static SYNCHRONIZED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        if SYNCHRONIZED.get() < self.count {
            // SAFETY: this is only a barrier.
            unsafe { std::arch::asm!("isb", options(nostack, preserves_flags)) };
            SYNCHRONIZED.set(self.count);
        }
    }
}

#[cfg(not(target_arch = "aarch64"))]
impl Published {
    pub fn new(_code: &[u8]) -> Self {
        Self {}
    }

    pub fn synchronize(self) {}
}
