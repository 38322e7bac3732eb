//! Large allocations from anonymous `mmap`, with huge pages where possible, and memory that other processes can map.

use crate::OutOfMemory;
use memmap2::{MmapMut, MmapRaw};
use std::fs::File;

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

    pub fn as_ptr(&self) -> *mut u8 {
        self.pages.as_mut_ptr().wrapping_add(self.start)
    }
}
