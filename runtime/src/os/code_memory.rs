//! Generated code, in pages that are never writable and executable at once.
//!
//! The kernel allows a process about 65,000 mappings, and unmapping pages splits the mapping around them. So code
//! lies in shared chunks that stay mapped and executable, and freeing it only discards the contents of its pages.

use super::instruction_cache::Published;
use super::system::pages::{self, page_bytes};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use memmap2::{MmapMut, MmapRaw};
use parking_lot::Mutex;
use std::fs::File;
use std::io::{ErrorKind, Write};
use tachylite::backend::FrameFn;

/// A bit for each page of a chunk.
type PageSet = u128;
const CHUNK_PAGES: usize = PageSet::BITS as usize;

static CHUNKS: Mutex<Vec<Chunk>> = Mutex::new(Vec::new());

/// A mapping of [`CHUNK_PAGES`] pages, or a larger one that holds a single shader.
struct Chunk {
    mapping: MmapRaw,
    used: PageSet,
}

/// Page-aligned bytes that can be read and executed.
pub(crate) struct CodeMemory {
    address: usize,
    len: usize,
    published: Published,
}

/// Whether the system's policy forbids generated code, which makes compiling fail however much memory there is.
pub fn is_executable_memory_refused() -> bool {
    MmapMut::map_anon(1).and_then(MmapMut::make_exec).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// The set of `count` pages from page `first` on.
fn page_run(first: usize, count: usize) -> PageSet {
    PageSet::MAX >> CHUNK_PAGES.saturating_sub(count) << first
}

impl Chunk {
    fn new(pages: usize) -> Result<Self, OutOfMemory> {
        let mut mapping = MmapMut::map_anon(pages.max(CHUNK_PAGES) * page_bytes()).map_err(|_| OutOfMemory)?;
        // Linux merges the parts of a split mapping only if they share an `anon_vma`, which the first write creates.
        mapping[0] = 0;
        Ok(Self { mapping: mapping.make_exec().map_err(|_| OutOfMemory)?.into(), used: 0 })
    }

    /// Takes a run of free pages, and gives its address.
    fn take(&mut self, pages: usize) -> Option<usize> {
        if pages.min(CHUNK_PAGES) > self.used.count_zeros() as usize {
            return None;
        }
        let first = (0..=CHUNK_PAGES.saturating_sub(pages)).find(|&first| self.used & page_run(first, pages) == 0)?;
        self.used |= page_run(first, pages);
        Some(self.mapping.as_ptr().expose_provenance() + first * page_bytes())
    }
}

impl CodeMemory {
    pub fn new(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        // A shader's constant data comes last, and is fetched like any other buffer.
        let mut code = Self::allocate((bytes.len() + tachylite::abi::BUFFER_PADDING).div_ceil(page_bytes()))?;
        code.set_executable(false)?;
        // SAFETY: the pages are ours alone, writable, and long enough.
        let copy = unsafe { std::slice::from_raw_parts_mut(code.as_ptr(), bytes.len()) };
        copy.copy_from_slice(bytes);
        code.published = Published::new(copy);
        code.set_executable(true)?;
        Ok(code)
    }

    fn allocate(pages: usize) -> Result<Self, OutOfMemory> {
        let mut chunks = CHUNKS.lock();
        loop {
            // No listed chunk is empty, so only the one added below can suit code that needs a whole chunk.
            if let Some(address) = chunks.iter_mut().rev().find_map(|chunk| chunk.take(pages)) {
                return Ok(Self { address, len: pages * page_bytes(), published: Published::default() });
            }
            chunks.try_push(Chunk::new(pages)?)?;
        }
    }

    fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    fn set_executable(&self, is_executable: bool) -> Result<(), OutOfMemory> {
        // SAFETY: the pages are ours alone, and nothing runs them yet.
        unsafe { pages::protect(self.as_ptr(), self.len, is_executable) }.then_some(()).ok_or(OutOfMemory)
    }

    /// Names this code for `perf`, in `/tmp/perf-PID.map`.
    pub fn add_to_perf_map(&self, name: &str) {
        let line = format!("{:x} {:x} {name}\n", self.address, self.len);
        let map = File::options().create(true).append(true).open(format!("/tmp/perf-{}.map", std::process::id()));
        // A profile that lacks a name is no reason to fail a pipeline.
        let _ = map.and_then(|mut map| map.write_all(line.as_bytes()));
    }

    /// Calls the code at offset zero.
    ///
    /// # Safety
    /// It must be a [`FrameFn`] that this CPU can run, and `argument` must be what it expects.
    pub unsafe fn call(&self, argument: *mut u8) {
        self.published.synchronize();
        // SAFETY: the caller vouches for the code.
        unsafe { std::mem::transmute::<*mut u8, FrameFn>(self.as_ptr())(argument) }
    }
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        let mut chunks = CHUNKS.lock();
        let offset_in = |chunk: &Chunk| self.address.wrapping_sub(chunk.mapping.as_ptr().addr());
        let index = chunks.iter().rposition(|chunk| offset_in(chunk) < chunk.mapping.len());
        let index = index.expect("a chunk is listed while it holds code");
        let (offset, chunk) = (offset_in(&chunks[index]), &mut chunks[index]);
        chunk.used &= !page_run(offset / page_bytes(), self.len / page_bytes());
        if chunk.used == 0 {
            chunks.remove(index);
        } else {
            // SAFETY: nothing uses these pages any more. If the kernel refuses, they only stay resident.
            unsafe { pages::discard(self.as_ptr(), self.len) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freeing_code_splits_no_mapping_and_spares_its_neighbours() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut make = |number: usize| {
            let pages = if number.is_multiple_of(500) { CHUNK_PAGES + 3 } else { random.usize(1..4) };
            let bytes = vec![number as u8; pages * page_bytes() - random.usize(..100)];
            (CodeMemory::new(&bytes).unwrap(), bytes)
        };
        let mut all: Vec<_> = (0..3000).map(&mut make).collect();
        all.retain(|(_, bytes)| bytes[0] % 2 == 1);
        if cfg!(unix) {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            assert!(maps.lines().count() < 500 && !maps.contains(" rwx"), "{maps}");
        }

        all.extend((0..1000).map(make));
        for (code, bytes) in &all {
            // SAFETY: the code is readable, and at least so long.
            assert!(unsafe { std::slice::from_raw_parts(code.as_ptr(), bytes.len()) } == bytes);
        }
    }
}
