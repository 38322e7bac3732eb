//! A device's table of allocations, through which every descriptor and device address reaches memory.
//!
//! A shader can forge any address, so the table must not change under it, and the memory that the table names must
//! not be freed under it. A dispatch therefore holds a snapshot, which is copied only if an allocation comes or goes
//! meanwhile.

use crate::{Memory, OutOfMemory, fallible, table_of};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tachylite::abi;

/// A freed entry is reused only after this many others have been freed. Until then a stale descriptor or address reads
/// zero, instead of reaching whatever was allocated next.
const QUARANTINE: usize = 1024;

/// The allocations of one device. Clones share the table.
#[derive(Clone, Default)]
pub struct AddressSpace(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    current: Arc<Allocations>,
    /// The free entries, oldest first. Its capacity covers every entry, so that freeing memory cannot fail.
    vacant: VecDeque<u32>,
}

/// The allocation table at one moment. It keeps its memory alive.
#[derive(Clone)]
pub struct Allocations {
    /// The host range of each allocation. The first and the last are null.
    records: Vec<abi::Buffer>,
    /// Keeps alive the memory of each record but the last.
    owners: Vec<Option<Arc<Memory>>>,
    /// How many changes this table has seen, and how many its address space has.
    changes: u64,
    latest_changes: Arc<AtomicU64>,
}

impl Default for Allocations {
    fn default() -> Self {
        Self {
            records: vec![abi::Buffer::default(); 2],
            owners: vec![None],
            changes: 0,
            latest_changes: Arc::default(),
        }
    }
}

impl Allocations {
    /// The table for [`abi::ALLOCATION_TABLE`], valid while `self` is.
    pub fn table(&self) -> abi::Table {
        table_of(&self.records)
    }

    /// Whether a new snapshot would be the same. Asking takes no lock.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.latest_changes.load(Relaxed) == self.changes
    }
}

impl Entries {
    fn take_vacant(&mut self) -> Result<u32, OutOfMemory> {
        if self.vacant.len() > QUARANTINE {
            return self.vacant.pop_front().ok_or(OutOfMemory);
        }
        let Allocations { records, owners, .. } = Arc::make_mut(&mut self.current);
        if records.len() >> abi::HANDLE_INDEX_BITS != 0 {
            return Err(OutOfMemory);
        }
        let room = self.vacant.try_reserve(owners.len() - self.vacant.len());
        room.and(records.try_reserve(1)).and(owners.try_reserve(1)).map_err(|_| OutOfMemory)?;
        records.push(abi::Buffer::default());
        owners.push(None);
        Ok(owners.len() as u32 - 1)
    }

    fn set(&mut self, index: u32, memory: Option<Arc<Memory>>) {
        let allocations = Arc::make_mut(&mut self.current);
        allocations.records[index as usize] = memory.as_deref().map(Memory::record).unwrap_or_default();
        allocations.owners[index as usize] = memory;
        allocations.changes += 1;
        allocations.latest_changes.store(allocations.changes, Relaxed);
    }
}

impl AddressSpace {
    /// The limit on an application's allocations. The rest of the table is for the driver's own.
    pub const MAX_ALLOCATIONS: u32 = 1 << (abi::HANDLE_INDEX_BITS - 1);

    /// Allocates `len` bytes that later dispatches can reach.
    pub fn allocate(&self, len: usize) -> Result<Allocation, OutOfMemory> {
        self.add(Memory::new(len)?)
    }

    /// Makes memory an allocation that later dispatches can reach.
    pub fn add(&self, memory: Memory) -> Result<Allocation, OutOfMemory> {
        let memory = Arc::new(memory);
        let mut entries = self.0.lock();
        if Arc::strong_count(&entries.current) > 1 {
            // A snapshot is held, so the table will be copied.
            let Allocations { records, owners, .. } = &*entries.current;
            fallible::room_for(size_of_val(&records[..]) + size_of_val(&owners[..]))?;
        }
        let index = entries.take_vacant()?;
        entries.set(index, Some(memory.clone()));
        Ok(Allocation { space: self.clone(), memory, index })
    }

    /// The table as it is now.
    pub fn snapshot(&self) -> Arc<Allocations> {
        self.0.lock().current.clone()
    }
}

/// Memory that has a device address. Dropping it empties its entry in the table.
pub struct Allocation {
    space: AddressSpace,
    memory: Arc<Memory>,
    index: u32,
}

impl Allocation {
    /// The host memory.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// A descriptor of the whole allocation, with its device address.
    pub fn descriptor(&self) -> abi::BufferDescriptor {
        abi::BufferDescriptor::new(abi::allocation_address(self.index), self.memory.size() as u32)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut entries = self.space.0.lock();
        entries.set(self.index, None);
        entries.vacant.push_back(self.index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_is_current_until_memory_is_allocated_or_freed() {
        let space = AddressSpace::default();
        let (before, allocation, after) = (space.snapshot(), space.allocate(4).unwrap(), space.snapshot());
        assert!(!before.is_current() && after.is_current());
        drop(allocation);
        assert!(!after.is_current() && space.snapshot().is_current());
    }

    #[test]
    fn a_snapshot_outlives_changes() {
        let space = AddressSpace::default();
        let allocation = space.allocate(100).unwrap();
        let (record, watcher) = (allocation.memory().record(), Arc::downgrade(allocation.memory()));

        let snapshot = space.snapshot();
        drop(allocation);
        let null = abi::Buffer::default();
        assert_eq!(snapshot.records, [null, record, null]);
        assert_eq!(space.snapshot().records, [null; 3]);
        assert!(watcher.upgrade().is_some());
        drop(snapshot);
        assert!(watcher.upgrade().is_none());
    }

    #[test]
    fn an_entry_is_reused_after_its_quarantine() {
        let space = AddressSpace::default();
        let indices: Vec<_> = (0..2 * QUARANTINE + 2).map(|_| space.allocate(1).unwrap().index as usize).collect();
        assert_eq!(indices, Vec::from_iter((1..=QUARANTINE + 1).chain(1..=QUARANTINE + 1)));
    }
}
