//! The buffers and counter buffers of transform feedback.

use crate::memory::read_words;
use tachylite::abi;
use tachylite::ir::Capture;
use tachylite_runtime::raster::{FeedbackBuffer, FeedbackBuffers};

/// An optional buffer range for each transform feedback binding.
pub type PerBuffer = [Option<abi::Buffer>; Capture::BUFFERS];

/// The bound buffers and the counter buffers at `vkCmdBeginTransformFeedbackEXT`.
pub struct BeginInfo {
    pub buffers: PerBuffer,
    pub counters: PerBuffer,
}

impl BeginInfo {
    /// The buffers, each with the byte offset read from its counter buffer, or zero if it has none.
    ///
    /// # Safety
    /// The counters must be alive.
    pub unsafe fn buffers(&self) -> FeedbackBuffers {
        std::array::from_fn(|binding| {
            // SAFETY: the caller's promise.
            let [offset] =
                self.counters[binding].and_then(|counter| unsafe { read_words(counter) }).unwrap_or_default();
            self.buffers[binding].map(|range| FeedbackBuffer { range, offset })
        })
    }
}

/// Writes the byte offset that each buffer has reached to its counter buffer.
///
/// # Safety
/// The counters must be alive.
pub unsafe fn save_counters(counters: &PerBuffer, buffers: FeedbackBuffers) {
    for (counter, buffer) in counters.iter().zip(buffers) {
        if let Some(counter) = counter.filter(|counter| counter.size == 4) {
            // SAFETY: the caller's promise.
            unsafe { (counter.base as *mut u32).write_unaligned(buffer.unwrap_or_default().offset) };
        }
    }
}
