//! Bounded access to an application's memory, by the runtime's own code.
//!
//! Shaders and the application may write such memory at any time, so it is never borrowed: values are copied out, and
//! then checked like any other input.

use crate::simd::prefetch_line;
use bytemuck::Pod;
use smallvec::SmallVec;
use std::marker::PhantomData;
use tachylite::image::{State, Statics};
use tachylite::{Bound, abi};

/// A range of an application's memory.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    base: *mut u8,
    len: usize,
    lifetime: PhantomData<&'a ()>,
}

// SAFETY: a span gives only copies of plain data, and nothing relies on what they hold.
unsafe impl Send for Span<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span<'_> {}

impl Span<'_> {
    /// # Safety
    /// The memory must be readable and writable for the span's lifetime.
    pub unsafe fn new(buffer: abi::Buffer) -> Self {
        Self { base: buffer.base as *mut u8, len: buffer.size as usize, lifetime: PhantomData }
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// What follows `offset`, which is nothing if that lies outside.
    #[inline]
    pub fn skip(self, offset: usize) -> Self {
        Self { base: self.base.wrapping_add(offset), len: self.len.saturating_sub(offset), ..self }
    }

    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self { base: self.base.wrapping_add(offset), len, ..self })
    }

    #[inline]
    pub fn get<T: Pod>(self, offset: usize) -> Option<T> {
        // SAFETY: the bytes are in the span, and any are a valid `T`.
        self.part(offset, size_of::<T>()).map(|place| unsafe { place.base.cast::<T>().read_unaligned() })
    }

    /// Reads as a shader does: out of bounds, it gives zeros.
    #[inline]
    pub fn get_or_zero<T: Pod>(self, offset: usize) -> T {
        self.get(offset).unwrap_or_else(T::zeroed)
    }

    /// Writes as a shader does: out of bounds, it does nothing.
    #[inline]
    pub fn set<T: Pod>(self, offset: usize, value: T) {
        if let Some(place) = self.part(offset, size_of::<T>()) {
            // SAFETY: the bytes are in the span.
            unsafe { place.base.cast::<T>().write_unaligned(value) }
        }
    }

    /// Says that some cache lines will soon be read. They need not be in the span.
    #[inline(always)]
    pub fn prefetch(self, offset: usize, lines: usize) {
        for line in 0..lines {
            prefetch_line(self.base.wrapping_add(offset + 64 * line));
        }
    }

    /// Copies all of `source` to the start, if it fits. They may overlap.
    pub fn copy_from(self, source: Span) -> Option<()> {
        // SAFETY: both ranges are in their spans.
        self.part(0, source.len).map(|place| unsafe { place.base.copy_from(source.base, source.len) })
    }
}

/// The table of some records, of which the last is the null one that closes it.
pub(crate) fn table_of(records: &[abi::Buffer]) -> abi::Table {
    abi::Table { records: records.as_ptr() as u64, len: records.len() as u64 - 1 }
}

/// Follows pointers and device addresses, as shaders do.
#[derive(Clone, Copy)]
pub(crate) struct Addresses<'a>(&'a [abi::Table; abi::TABLE_COUNT]);

impl<'a> Addresses<'a> {
    /// # Safety
    /// The tables, and the buffers that are reached through them, must be valid as [`abi`] describes.
    pub unsafe fn new(tables: &'a [abi::Table; abi::TABLE_COUNT]) -> Self {
        Self(tables)
    }

    /// The static words of each image descriptor that a shader names.
    pub fn statics(self, shader: &Bound) -> SmallVec<[Statics; 8]> {
        shader
            .image_handles()
            .iter()
            .map(|&handle| self.state(handle).as_ref().map(State::statics).unwrap_or_default())
            .collect()
    }

    fn state(self, handle: u32) -> Option<State> {
        // The application may be writing a descriptor that the shader will not use. Its record changes only once, from
        // null, but may be seen with its size and without its address.
        let place = self.span(u64::from(handle) << 32).part(0, size_of::<State>()).filter(|it| !it.base.is_null())?;
        // SAFETY: the bytes are in the span, and a state is made of words.
        Some(unsafe { place.base.cast::<State>().read_unaligned() })
    }

    /// The record that a handle selects.
    #[inline]
    pub fn record(self, handle: u32) -> abi::Buffer {
        let table = self.0[(handle >> abi::HANDLE_INDEX_BITS) as usize];
        let index = u64::from(handle % (1 << abi::HANDLE_INDEX_BITS)).min(table.len);
        // SAFETY: the promise of `new`, and a table has `len + 1` records.
        unsafe { (table.records as *const abi::Buffer).add(index as usize).read() }
    }

    /// From an address to the end of its buffer.
    #[inline]
    pub fn span(self, address: u64) -> Span<'a> {
        // SAFETY: the promise of `new`.
        unsafe { Span::new(self.record((address >> 32) as u32)) }.skip(address as u32 as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_descriptor_has_no_state() {
        let records = [abi::Buffer { base: 0, size: size_of::<State>() as u64 }, abi::Buffer::default()];
        let tables = [table_of(&records); abi::TABLE_COUNT];
        // SAFETY: the table is closed, and its record is not followed.
        assert!(unsafe { Addresses::new(&tables) }.state(0).is_none());
    }
}
