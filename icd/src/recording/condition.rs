//! The predicate of conditional rendering.

use crate::memory::read_words;
use tachylite::abi;

pub struct Condition {
    pub predicate: abi::Buffer,
    pub is_inverted: bool,
}

impl Condition {
    /// Reads the predicate, and returns whether conditional commands are to be skipped.
    ///
    /// # Safety
    /// The predicate's buffer must be alive.
    pub unsafe fn is_false(&self) -> bool {
        // SAFETY: the caller's promise.
        (unsafe { read_words(self.predicate) }.unwrap_or_default() == [0]) != self.is_inverted
    }
}
