//! Device addresses: the high half picks an allocation from a table, and the low half is an offset into it.
//!
//! A shader can forge any address, so the table must not change under it, and the memory that the table names must
//! not be freed under it. A dispatch therefore holds a snapshot, which is copied only if an allocation comes or goes
//! meanwhile.

use crate::{Memory, OutOfMemory};
use parking_lot::Mutex;
use std::sync::Arc;
use tachylite::abi;

/// The allocations of one device that have addresses.
#[derive(Default)]
pub struct AddressSpace(Mutex<Arc<Allocations>>);

/// The allocation table at one moment. It keeps its memory alive.
#[derive(Clone)]
pub struct Allocations {
    /// The first and the last are null.
    records: Vec<abi::Buffer>,
    /// The memory of each record but the last.
    owners: Vec<Option<Arc<Memory>>>,
    vacant: Vec<u32>,
}

impl Default for Allocations {
    fn default() -> Self {
        Self { records: vec![abi::Buffer::default(); 2], owners: vec![None], vacant: Vec::new() }
    }
}

impl Allocations {
    /// The table for [`abi::ALLOCATION_TABLE`], valid while `self` is.
    pub fn table(&self) -> abi::Table {
        abi::Table { records: self.records.as_ptr() as u64, len: self.owners.len() as u64 }
    }

    fn grow(&mut self) -> Result<u32, OutOfMemory> {
        if self.records.len() >> abi::HANDLE_INDEX_BITS != 0 {
            return Err(OutOfMemory);
        }
        self.records.try_reserve(1).and(self.owners.try_reserve(1)).map_err(|_| OutOfMemory)?;
        self.records.push(abi::Buffer::default());
        self.owners.push(None);
        Ok(self.owners.len() as u32 - 1)
    }

    fn set(&mut self, index: u32, memory: Option<Arc<Memory>>) {
        self.records[index as usize] = memory.as_deref().map(Memory::record).unwrap_or_default();
        self.owners[index as usize] = memory;
    }
}

impl AddressSpace {
    /// Makes `memory` reachable by later dispatches, and returns the address of its first byte.
    pub fn insert(&self, memory: Arc<Memory>) -> Result<u64, OutOfMemory> {
        let mut current = self.0.lock();
        let allocations = Arc::make_mut(&mut current);
        let index = allocations.vacant.pop().map_or_else(|| allocations.grow(), Ok)?;
        allocations.set(index, Some(memory));
        Ok(u64::from(abi::handle(abi::ALLOCATION_TABLE, index)) << 32)
    }

    /// Undoes the [`Self::insert`] that returned `address`.
    pub fn remove(&self, address: u64) {
        let index = (address >> 32) as u32 - abi::handle(abi::ALLOCATION_TABLE, 0);
        let mut current = self.0.lock();
        let allocations = Arc::make_mut(&mut current);
        allocations.set(index, None);
        allocations.vacant.push(index);
    }

    /// The table as it is now.
    pub fn snapshot(&self) -> Arc<Allocations> {
        self.0.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_outlives_changes() {
        let space = AddressSpace::default();
        let memory = Arc::new(Memory::new(100).unwrap());
        let (record, watcher) = (memory.record(), Arc::downgrade(&memory));
        let address = space.insert(memory).unwrap();
        assert_eq!(address, 1 << 32);

        let snapshot = space.snapshot();
        space.remove(address);
        let null = abi::Buffer::default();
        assert_eq!(snapshot.records, [null, record, null]);
        assert_eq!(space.snapshot().records, [null; 3]);
        assert!(watcher.upgrade().is_some());
        drop(snapshot);
        assert!(watcher.upgrade().is_none());

        assert_eq!(space.insert(Arc::new(Memory::new(1).unwrap())), Ok(address));
    }
}
