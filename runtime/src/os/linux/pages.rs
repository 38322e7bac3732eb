//! Protects, replaces and frees the pages of a mapping.

use memmap2::{Advice, MmapRaw};

pub fn page_bytes() -> usize {
    // SAFETY: it only reads a setting of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Only advice: a kernel without huge pages refuses it.
pub fn prefer_huge(pages: &MmapRaw, start: usize, len: usize) {
    let _ = pages.advise_range(Advice::HugePage, start, len);
}

/// Makes pages executable or else writable, and says whether that worked.
///
/// # Safety
/// They must be the caller's, and not in use.
pub unsafe fn protect(start: *mut u8, len: usize, is_executable: bool) -> bool {
    let access = libc::PROT_READ | if is_executable { libc::PROT_EXEC } else { libc::PROT_WRITE };
    // SAFETY: the caller's promise.
    unsafe { libc::mprotect(start.cast(), len, access) == 0 }
}

/// Makes pages an alias of those of a shared mapping, or else fresh zeros, and says whether that worked.
///
/// # Safety
/// Both ranges must be the caller's, and no reference to the replaced bytes may exist.
pub unsafe fn replace(start: *mut u8, len: usize, source: Option<*mut u8>) -> bool {
    let (to, access) = (start.cast(), libc::PROT_READ | libc::PROT_WRITE);
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
    // SAFETY: the caller's promise. Given an old size of zero, `mremap` leaves its source in place.
    unsafe {
        to == match source {
            Some(source) => libc::mremap(source.cast(), 0, len, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to),
            None => libc::mmap(to, len, access, private, -1, 0),
        }
    }
}

/// Frees pages, which then read as zeros. Any that are aliases keep their contents.
///
/// # Safety
/// They must be the caller's, and no reference to their bytes may exist.
pub unsafe fn discard(start: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(start.cast(), len, libc::MADV_DONTNEED) };
}
