//! Host memory that shaders can reach: zeroed, aligned and padded.

use crate::OutOfMemory;
use crate::os::{Mapping, SharedFile};
use std::alloc::{self, Layout};
use std::fs::File;
use std::ptr::NonNull;
use tachylite::abi;

/// From this size on, memory comes from the kernel, which zeroes pages only when they are touched.
const MAP_THRESHOLD: usize = 128 << 10;

/// Bytes that are aligned to [`Memory::ALIGN`]. Unless they are imported, they start as zeros and have
/// [`abi::BUFFER_PADDING`] after them.
pub struct Memory {
    start: NonNull<u8>,
    len: usize,
    pub(super) backing: Backing,
}

pub(super) enum Backing {
    Heap(Layout),
    Kernel {
        _mapping: Mapping,
    },
    /// Pages that other processes and sparse resources can map too.
    Shared(Mapping),
    /// The address range of a sparse resource, with its [page map](abi::PAGE_MAP_TABLE) if it may be partly resident.
    Sparse(Mapping, Option<Box<Memory>>),
    /// The application's own, with no padding.
    Borrowed,
}

// SAFETY: a `Memory` owns its bytes, and a shared reference to it gives only raw pointers.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// The guaranteed alignment.
    pub const ALIGN: usize = abi::FRAME_ALIGN;
    /// The largest size, since shaders use 32-bit offsets.
    pub const MAX_LEN: usize = u32::MAX as usize - (Self::ALIGN - 1);

    /// The size of a page of a sparse resource.
    pub const SPARSE_PAGE_BYTES: usize = 1 << abi::SPARSE_PAGE_BITS;

    /// Allocates `len` bytes.
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        if len > Self::MAX_LEN {
            return Err(OutOfMemory);
        }
        Self::of_any_size(len)
    }

    /// As [`Self::new`], without the limit of [`Self::MAX_LEN`]: for memory that is not addressed by a single 32-bit
    /// offset.
    pub(crate) fn of_any_size(len: usize) -> Result<Self, OutOfMemory> {
        let padded = len + abi::BUFFER_PADDING;
        let (start, backing) = if len < MAP_THRESHOLD { from_heap(padded)? } else { from_kernel(padded)? };
        Ok(Self { start: NonNull::new(start).ok_or(OutOfMemory)?, len, backing })
    }

    /// Allocates `len` bytes in an empty file, through which another process can read them.
    ///
    /// # Safety
    /// While the memory lives, nothing may write to the file in any other way, or shorten it.
    pub unsafe fn in_file(file: &File, len: usize) -> Result<Self, OutOfMemory> {
        if len > Self::MAX_LEN {
            return Err(OutOfMemory);
        }
        let mapping = Mapping::of_file(file, len + abi::BUFFER_PADDING)?;
        let start = NonNull::new(mapping.as_ptr()).ok_or(OutOfMemory)?;
        Ok(Self { start, len, backing: Backing::Kernel { _mapping: mapping } })
    }

    /// The size of the file that [`Self::shared`] needs for `len` bytes.
    pub fn shared_file_len(len: usize) -> usize {
        (len.min(Self::MAX_LEN) + abi::BUFFER_PADDING).next_multiple_of(Self::SPARSE_PAGE_BYTES)
    }

    /// The first `len` bytes of a file.
    ///
    /// # Safety
    /// Others may write the bytes at any time, so [`Self::bytes_mut`] must not be used.
    pub unsafe fn shared(file: &SharedFile, len: usize) -> Result<Self, OutOfMemory> {
        let mapping = Mapping::of_shared(file)?;
        let start = (mapping.len() >= Self::shared_file_len(len)).then(|| mapping.as_ptr()).ok_or(OutOfMemory)?;
        Self::of_parts(start, len, Backing::Shared(mapping))
    }

    /// The application's own memory. Shaders reach its last bytes only as a [tail](abi::TAIL_TABLE).
    ///
    /// # Safety
    /// The bytes must be aligned, and stay valid while anything accesses them. [`Self::bytes_mut`] must not be used.
    pub unsafe fn borrowed(start: *mut u8, len: usize) -> Result<Self, OutOfMemory> {
        Self::of_parts(start, len, Backing::Borrowed)
    }

    pub(super) fn of_parts(start: *mut u8, len: usize, backing: Backing) -> Result<Self, OutOfMemory> {
        Ok(Self { start: NonNull::new(start).filter(|_| len <= Self::MAX_LEN).ok_or(OutOfMemory)?, len, backing })
    }

    /// How many of its bytes have [`abi::BUFFER_PADDING`] after them.
    pub fn padded_len(&self) -> usize {
        if matches!(self.backing, Backing::Borrowed) { self.len.saturating_sub(abi::BUFFER_PADDING) } else { self.len }
    }

    /// The first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.len
    }

    /// The contents.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) }
    }

    /// The host range of the whole memory, as a table holds it.
    pub fn record(&self) -> abi::Buffer {
        abi::Buffer { base: self.as_ptr() as u64, size: self.len as u64 }
    }
}

fn from_heap(len: usize) -> Result<(*mut u8, Backing), OutOfMemory> {
    let layout = Layout::from_size_align(len, Memory::ALIGN).map_err(|_| OutOfMemory)?;
    // SAFETY: the padding keeps the size above zero.
    Ok((unsafe { alloc::alloc_zeroed(layout) }, Backing::Heap(layout)))
}

fn from_kernel(len: usize) -> Result<(*mut u8, Backing), OutOfMemory> {
    let mapping = Mapping::new(len)?;
    Ok((mapping.as_ptr(), Backing::Kernel { _mapping: mapping }))
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: `from_heap` allocated the bytes with this layout.
            unsafe { alloc::dealloc(self.as_ptr(), layout) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_aligned_zeroed_and_padded() {
        for len in [0, 1, MAP_THRESHOLD - 1, MAP_THRESHOLD, 2 << 20, (2 << 20) + 4095] {
            let memory = Memory::new(len).unwrap();
            assert_eq!(memory.as_ptr().align_offset(Memory::ALIGN), 0);
            // SAFETY: the padding belongs to the allocation.
            let padded = unsafe { std::slice::from_raw_parts(memory.as_ptr(), len + abi::BUFFER_PADDING) };
            assert!(padded.iter().all(|&byte| byte == 0));
        }
    }

    #[test]
    fn four_gibibytes_are_refused() {
        assert!(Memory::new(1 << 32).is_err());
        assert!(Memory::new(usize::MAX).is_err());
    }
}
