//! Copying and filling buffers, with the workers if they are large.

use crate::Dispatcher;
use crate::memory::span::ByteSpan;
use crate::tasks::graph::Plan;
use std::ops::Range;
use tachylite::abi::Buffer;

/// A thread's piece is a multiple of this many bytes, so a small transfer stays on the queue's thread, in its cache.
const PIECE_ALIGN: usize = 1 << 20;

impl Dispatcher {
    /// Copies as many bytes as both ranges have, unless cancelled. They may overlap.
    ///
    /// # Safety
    /// The memory of both ranges must be valid.
    pub unsafe fn copy(&self, from: Buffer, to: Buffer) {
        let (len, overlaps) = (from.size.min(to.size), from.base.abs_diff(to.base) < from.size.min(to.size));
        // SAFETY: the caller guarantees that both ranges are valid.
        let [from, to] = [from, to].map(|buffer| unsafe { ByteSpan::new(buffer) });
        let copy = |piece: Range<usize>| {
            from.part(piece.start, piece.len()).and_then(|bytes| to.skip(piece.start).copy_from(bytes));
        };
        if overlaps { copy(0..len as usize) } else { self.for_each_piece(len as usize, copy) }
    }

    /// Fills the whole words of a range, unless cancelled.
    ///
    /// # Safety
    /// The range's memory must be valid, and nothing else may use it meanwhile.
    pub unsafe fn fill(&self, to: Buffer, word: u32) {
        self.for_each_piece(to.size as usize, |piece| {
            let start = (to.base as *mut [u8; 4]).wrapping_byte_add(piece.start);
            // SAFETY: the caller guarantees exclusive use of the range, and no other thread has this piece.
            unsafe { std::slice::from_raw_parts_mut(start, piece.len() / 4) }.fill(word.to_ne_bytes());
        });
    }

    /// Cuts `len` bytes into at most one piece for each thread, since long runs are copied fastest. None is empty.
    fn for_each_piece(&self, len: usize, work: impl Fn(Range<usize>) + Sync) {
        let piece_len = len.div_ceil(self.threads()).next_multiple_of(PIECE_ALIGN).max(PIECE_ALIGN);
        self.graph.for_each(Plan::new(&"buffer transfer"), len.div_ceil(piece_len) as u64, |index| {
            let start = index as usize * piece_len;
            work(start..len.min(start + piece_len));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancellation, Memory, Workers};

    #[test]
    fn pieces_meet_and_stay_inside_their_range() {
        let dispatcher = Dispatcher::new(Workers::new(3).into(), Cancellation::default());
        for len in [0, 7, PIECE_ALIGN, 2 * PIECE_ALIGN + 7] {
            let mut memory = Memory::new(2 * len + 9).unwrap();
            let range = |start: usize| Buffer { base: memory.record().base + start as u64, size: len as u64 };
            // SAFETY: the ranges lie in the memory, which nothing else uses.
            unsafe {
                dispatcher.fill(range(4), u32::from_ne_bytes([1, 2, 3, 4]));
                dispatcher.copy(range(4), range(len + 8));
                dispatcher.copy(range(4), range(5));
            }
            let (mut expected, words) = (vec![0; 2 * len + 9], [1, 2, 3, 4].repeat(len / 4));
            expected[4..][..words.len()].copy_from_slice(&words);
            expected.copy_within(4..4 + len, len + 8);
            expected.copy_within(4..4 + len, 5);
            assert!(memory.bytes_mut() == expected, "{len} bytes");
        }
    }
}
