//! Large allocations from anonymous `mmap`, with huge pages where possible, and mappings that share their pages.

use super::SharedFile;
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
        #[cfg(target_os = "linux")]
        if slack != 0 {
            // Only advice: a kernel without huge pages refuses it.
            let _ = pages.advise_range(memmap2::Advice::HugePage, start, len / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES);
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
        Ok(Self { pages: MmapRaw::map_raw(&file.0).map_err(|_| OutOfMemory)?, start: 0 })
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
        let (to, len) = (self.as_ptr().wrapping_add(range.start).cast(), range.len());
        // SAFETY: only this mapping's pages change. Given an old size of zero, `mremap` leaves its source in place.
        let mapped = unsafe {
            match source {
                Some((source, offset)) => libc::mremap(
                    source.as_ptr().add(offset).cast(),
                    0,
                    len,
                    libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
                    to,
                ),
                None => {
                    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
                    libc::mmap(to, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
                }
            }
        };
        if mapped == to { Ok(()) } else { Err(OutOfMemory) }
    }

    /// Frees some whole pages, which then read as zeros. Any that are aliases keep their contents.
    ///
    /// # Safety
    /// The range must lie in the mapping, and no reference to its bytes may exist.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(self.as_ptr().add(range.start).cast(), range.len(), libc::MADV_DONTNEED) };
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.pages.as_mut_ptr().wrapping_add(self.start)
    }
}
