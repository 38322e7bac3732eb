//! The buffer that a stage kernel writes its output to, and that the next stage reads.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use std::ops::{Deref, DerefMut};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::MAX_LANES;

/// A growing array of words that holds shaded vertices, patches or tags. A kernel writes whole waves, so the array is
/// longer than the part in use. Setting `used` to zero empties it without zeroing its memory again.
#[derive(Default)]
pub(crate) struct OutputBuffer {
    words: Vec<u32>,
    /// The number of words in use.
    pub used: usize,
}

impl OutputBuffer {
    /// Adds `count` items of `words` words. Gives the buffer for a kernel to write them to, padded to whole waves.
    pub fn append(&mut self, count: usize, words: usize) -> Result<Buffer, OutOfMemory> {
        let (start, room) = (self.used, count.next_multiple_of(MAX_LANES) * words);
        if self.words.len() < start + room + BUFFER_PADDING / 4 {
            self.words.try_resize(start + room + BUFFER_PADDING / 4, 0)?;
        }
        self.used += count * words;
        Ok(Buffer { base: self.words[start..].as_mut_ptr().expose_provenance() as u64, size: 4 * room as u64 })
    }

    /// The buffer of all the words in use. `append` has left the padding after it.
    pub fn record(&self) -> Buffer {
        Buffer { base: self.words.as_ptr().expose_provenance() as u64, size: 4 * self.used as u64 }
    }
}

impl Deref for OutputBuffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.words
    }
}

impl DerefMut for OutputBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.words
    }
}
