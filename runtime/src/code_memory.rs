//! Generated code, in pages that are never writable and executable at once.

use crate::OutOfMemory;
use memmap2::{Mmap, MmapMut};
use std::fs::File;
use std::io::Write;

/// Page-aligned bytes that can be read and executed.
pub(crate) struct CodeMemory(Mmap);

impl CodeMemory {
    pub fn new(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        // A shader's constant data comes last, and is fetched like any other buffer.
        let mut pages = MmapMut::map_anon(bytes.len() + tachylite::abi::BUFFER_PADDING).map_err(|_| OutOfMemory)?;
        pages[..bytes.len()].copy_from_slice(bytes);
        pages.make_exec().map(Self).map_err(|_| OutOfMemory)
    }

    /// Tells `perf` what to call this code, in the file where it looks for such names.
    pub fn add_to_perf_map(&self, name: &str) {
        let line = format!("{:x} {:x} {name}\n", self.0.as_ptr().addr(), self.0.len());
        let map = File::options().create(true).append(true).open(format!("/tmp/perf-{}.map", std::process::id()));
        // A profile that lacks a name is no reason to fail a pipeline.
        let _ = map.and_then(|mut map| map.write_all(line.as_bytes()));
    }

    /// Calls the code at offset zero.
    ///
    /// # Safety
    /// It must be a C function of one pointer that this CPU can run, and `argument` must be what it expects.
    pub unsafe fn call(&self, argument: *mut u8) {
        // SAFETY: the caller vouches for the code.
        unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut u8)>(self.0.as_ptr())(argument) }
    }
}
