//! Protects and frees the pages of a mapping.

use memmap2::MmapRaw;
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::{PAGE_EXECUTE_READ, PAGE_READWRITE, VirtualProtect, VirtualUnlock};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub fn page_bytes() -> usize {
    4096
}

/// Large pages need a privilege that programs lack.
pub fn prefer_huge(_: &MmapRaw, _start: usize, _len: usize) {}

/// Makes pages executable or else writable, and says whether that worked.
///
/// # Safety
/// They must be the caller's, and not in use.
pub unsafe fn protect(start: *mut u8, len: usize, is_executable: bool) -> bool {
    let access = if is_executable { PAGE_EXECUTE_READ } else { PAGE_READWRITE };
    // SAFETY: the caller's promise. The flush is for Arm machines, which translate x86 code.
    unsafe {
        VirtualProtect(start.cast(), len, access, &mut 0) != 0
            && FlushInstructionCache(GetCurrentProcess(), start.cast(), len) != 0
    }
}

/// Always fails: only sparse resources need it, and they are [not offered](super::SharedFile::IS_AVAILABLE).
///
/// # Safety
/// As on Linux.
pub unsafe fn replace(_start: *mut u8, _len: usize, _source: Option<*mut u8>) -> bool {
    false
}

/// Takes pages out of the working set. Unlike on Linux they keep their contents, which only sparse resources would mind.
///
/// # Safety
/// They must be the caller's.
pub unsafe fn discard(start: *mut u8, len: usize) {
    // SAFETY: for pages that are not locked, this is all that the call does.
    unsafe { VirtualUnlock(start.cast(), len) };
}
