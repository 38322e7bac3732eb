//! Large allocations from anonymous mappings, with huge pages where possible, and mappings that share their pages.

use super::system::{SharedFile, pages};
use crate::OutOfMemory;
use memmap2::{MmapMut, MmapOptions, MmapRaw};
use std::fs::File;
use std::ops::Range;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed pages, which take up memory only once they are touched.
pub(crate) struct Mapping {
    pages: MmapRaw,
    start: usize,
}

impl Mapping {
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        // Only aligned runs can become huge pages. The slack is never touched, so it costs only address space.
        let slack = if len >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 0 };
        let pages = MmapRaw::from(MmapMut::map_anon(len + slack).map_err(|_| OutOfMemory)?);
        let start = if slack == 0 { 0 } else { pages.as_ptr().align_offset(HUGE_PAGE_BYTES) };
        if slack != 0 {
            pages::prefer_huge(&pages, start, len / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES);
        }
        Ok(Self { pages, start })
    }

    /// Gives an empty file `len` zeros, and maps them.
    pub fn of_file(file: &File, len: usize) -> Result<Self, OutOfMemory> {
        let pages = file.set_len(len as u64).and_then(|()| MmapRaw::map_raw(file)).map_err(|_| OutOfMemory)?;
        Ok(Self { pages, start: 0 })
    }

    /// Maps all of a file.
    pub fn of_shared(file: &SharedFile) -> Result<Self, OutOfMemory> {
        Ok(Self { pages: MmapRaw::map_raw(file.file()).map_err(|_| OutOfMemory)?, start: 0 })
    }

    /// Address space for [`Self::replace`], for which the system sets no memory aside.
    pub fn reserve(len: usize) -> Result<Self, OutOfMemory> {
        let pages = MmapOptions::new().len(len).no_reserve_swap().map_anon().map_err(|_| OutOfMemory)?;
        Ok(Self { pages: pages.into(), start: 0 })
    }

    pub fn len(&self) -> usize {
        self.pages.len() - self.start
    }

    /// Makes some whole pages an alias of those at an offset in a shared mapping, or else fresh zeros.
    ///
    /// # Safety
    /// Both ranges must lie in their mappings, and no reference to the replaced bytes may exist.
    pub unsafe fn replace(&self, range: Range<usize>, source: Option<(&Self, usize)>) -> Result<(), OutOfMemory> {
        let source = source.map(|(source, offset)| source.as_ptr().wrapping_add(offset));
        // SAFETY: the caller's promise.
        unsafe { pages::replace(self.as_ptr().add(range.start), range.len(), source) }.then_some(()).ok_or(OutOfMemory)
    }

    /// Frees some whole pages, which then read as zeros. Any that are aliases keep their contents.
    ///
    /// # Safety
    /// The range must lie in the mapping, and no reference to its bytes may exist.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { pages::discard(self.as_ptr().add(range.start), range.len()) };
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.pages.as_mut_ptr().wrapping_add(self.start)
    }
}
