//! Bounds-checked access to an application's memory, by the runtime's own code.
//!
//! Shaders and the application may write such memory at any time, so it is never borrowed: values are copied out, and
//! then checked like any other input.

use crate::simd::prefetch_line;
use bytemuck::Pod;
use std::marker::PhantomData;
use tachylite::abi;

/// A range of an application's memory.
#[derive(Clone, Copy)]
pub(crate) struct ByteSpan<'a> {
    base: *mut u8,
    len: usize,
    lifetime: PhantomData<&'a ()>,
}

// SAFETY: a span gives only copies of plain data, and nothing relies on what they hold.
unsafe impl Send for ByteSpan<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for ByteSpan<'_> {}

impl ByteSpan<'_> {
    /// # Safety
    /// The memory must be readable and writable for the span's lifetime.
    pub unsafe fn new(buffer: abi::Buffer) -> Self {
        Self { base: buffer.base as *mut u8, len: buffer.size as usize, lifetime: PhantomData }
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// The bytes from `offset` on. They are empty if it is out of bounds.
    #[inline]
    pub fn skip(self, offset: usize) -> Self {
        Self { base: self.base.wrapping_add(offset), len: self.len.saturating_sub(offset), ..self }
    }

    /// The `len` bytes at `offset`, if all are in bounds.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self { base: self.base.wrapping_add(offset), len, ..self })
    }

    #[inline]
    pub fn get<T: Pod>(self, offset: usize) -> Option<T> {
        // SAFETY: the bytes are in the span, and any are a valid `T`.
        self.part(offset, size_of::<T>()).map(|bytes| unsafe { bytes.base.cast::<T>().read_unaligned() })
    }

    /// Three values that lie `stride` bytes apart, with one check. They are zeros unless all are in bounds.
    #[inline(always)]
    pub fn get_three<T: Pod>(self, offset: usize, stride: usize) -> [T; 3] {
        let Some(all) = self.part(offset, stride.saturating_mul(2).saturating_add(size_of::<T>())) else {
            return [T::zeroed(); 3];
        };
        let first = all.base.cast::<T>();
        // SAFETY: all up to the end of the last is in the span, and any bytes are a valid `T`.
        unsafe {
            [
                first.read_unaligned(),
                first.byte_add(stride).read_unaligned(),
                first.byte_add(2 * stride).read_unaligned(),
            ]
        }
    }

    /// Reads as a shader does: out of bounds, it gives zeros.
    #[inline]
    pub fn get_or_zero<T: Pod>(self, offset: usize) -> T {
        self.get(offset).unwrap_or_else(T::zeroed)
    }

    /// Writes as a shader does: out of bounds, it does nothing.
    #[inline]
    pub fn set<T: Pod>(self, offset: usize, value: T) {
        if let Some(bytes) = self.part(offset, size_of::<T>()) {
            // SAFETY: the bytes are in the span.
            unsafe { bytes.base.cast::<T>().write_unaligned(value) }
        }
    }

    /// Prefetches `lines` cache lines from `offset` on. They need not be in the span.
    #[inline(always)]
    pub fn prefetch(self, offset: usize, lines: usize) {
        for line in 0..lines {
            prefetch_line(self.base.wrapping_add(offset + 64 * line));
        }
    }

    /// Copies all of `source` to the start, if it fits. They may overlap.
    pub fn copy_from(self, source: ByteSpan) -> Option<()> {
        // SAFETY: both ranges are in their spans.
        self.part(0, source.len).map(|bytes| unsafe { bytes.base.copy_from(source.base, source.len) })
    }
}
