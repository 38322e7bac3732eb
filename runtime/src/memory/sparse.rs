//! The memory of sparse resources: a range of addresses into which pages of other memory are mapped.
//!
//! A page with no memory is backed by private zeros, so every access is safe and reads need no test. Shaders are kept
//! from writing there by their [guards](tachylite::Guards). What the runtime's own code writes is discarded afterwards.

use super::host::{Backing, Memory};
use crate::OutOfMemory;
use crate::os::Mapping;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use tachylite::abi;

const PAGE: usize = Memory::SPARSE_PAGE_BYTES;

/// Why pages cannot be bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindError {
    /// The range is not whole pages of a sparse resource.
    OutsideResource,
    /// The source is not whole pages of memory that can be shared.
    OutsideMemory,
    /// The system allows no more mappings.
    TooManyMappings,
}

impl std::fmt::Display for BindError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::OutsideResource => "the range is not whole pages of a sparse resource",
            Self::OutsideMemory => "the memory is not whole pages of the type that sparse resources need",
            Self::TooManyMappings => "the system refused another mapping; its limit is vm.max_map_count",
        })
    }
}

/// The pages that `len` bytes at `offset` touch, if they start on one and end within `limit` bytes.
fn whole_pages(offset: u64, len: u64, limit: usize) -> Option<Range<usize>> {
    let end = offset.checked_add(len)?.checked_next_multiple_of(PAGE as u64)?;
    (offset.is_multiple_of(PAGE as u64) && end <= limit as u64).then_some(offset as usize..end as usize)
}

impl Memory {
    /// The largest sparse resource.
    pub const MAX_SPARSE_LEN: usize = Self::MAX_LEN / PAGE * PAGE;

    /// Whole pages for `len` bytes, none of which has memory. Unless it `may_be_partial`, all are bound before use.
    ///
    /// # Safety
    /// Its pages may be aliases, so [`Self::bytes_mut`] must not be used.
    pub unsafe fn sparse(len: usize, may_be_partial: bool) -> Result<Self, OutOfMemory> {
        let len = whole_pages(0, len as u64, Self::MAX_SPARSE_LEN).ok_or(OutOfMemory)?.end;
        let mut page_map = may_be_partial.then(|| Self::new(len / PAGE).map(Box::new)).transpose()?;
        page_map.iter_mut().for_each(|map| map.bytes_mut().fill(1));
        let mapping = Mapping::reserve(len + abi::BUFFER_PADDING)?;
        Self::of_parts(mapping.as_ptr(), len, Backing::Sparse(mapping, page_map))
    }

    pub(super) fn page_map(&self) -> Option<&Self> {
        if let Backing::Sparse(_, map) = &self.backing { map.as_deref() } else { None }
    }

    fn unbound_flags(&self) -> &[AtomicU8] {
        // SAFETY: the map has so many bytes, and is never borrowed in any other way.
        self.page_map().map_or(&[], |map| unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), map.size()) })
    }

    /// Binds `len` bytes at `offset` to those at an offset in shared memory, or to none.
    pub fn bind_pages(&self, offset: u64, len: u64, source: Option<(&Self, u64)>) -> Result<(), BindError> {
        let (Backing::Sparse(mapping, _), Some(range)) = (&self.backing, whole_pages(offset, len, self.size())) else {
            return Err(BindError::OutsideResource);
        };
        let source = source.map(|(memory, offset)| match &memory.backing {
            Backing::Shared(pages) if let Some(range) = whole_pages(offset, len, pages.len()) => {
                Ok((pages, range.start))
            }
            _ => Err(BindError::OutsideMemory),
        });
        let source = source.transpose()?;
        if !range.is_empty() {
            // SAFETY: both ranges were checked, and sparse memory is never borrowed.
            unsafe { mapping.replace(range.clone(), source) }.map_err(|_| BindError::TooManyMappings)?;
        }
        let flags = self.unbound_flags().get(range.start / PAGE..range.end / PAGE).unwrap_or_default();
        flags.iter().for_each(|flag| flag.store(source.is_none().into(), Relaxed));
        Ok(())
    }

    /// Makes every page that has no memory read as zeros again.
    pub(super) fn discard_unbound_writes(&self) {
        let (Backing::Sparse(mapping, _), mut start) = (&self.backing, 0) else { return };
        for run in self.unbound_flags().chunk_by(|a, b| a.load(Relaxed) == b.load(Relaxed)) {
            let end = start + run.len() * PAGE;
            if run[0].load(Relaxed) != 0 {
                // SAFETY: the map has an entry for each page of the mapping, and sparse memory is never borrowed.
                unsafe { mapping.discard(start..end) };
            }
            start = end;
        }
    }
}
