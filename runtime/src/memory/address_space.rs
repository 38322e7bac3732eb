//! A device's table of allocations, through which every descriptor and device address reaches memory.
//!
//! A shader can forge any address, so the table must not change under it, and the memory that the table names must
//! not be freed under it. A dispatch therefore holds a snapshot, which is copied only if an allocation comes or goes
//! meanwhile.

use super::tables::empty_table;
use crate::{Memory, OutOfMemory, fallible, table_of};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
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
    /// The allocations of [`AddressSpace::intern`], by their contents.
    interned: BTreeMap<Box<[u8]>, Weak<Allocation>>,
}

/// The allocation table at one moment. It keeps its memory alive.
#[derive(Clone)]
pub struct Allocations {
    /// The host range of each allocation. The first and the last are null.
    records: Vec<abi::Buffer>,
    /// Keeps alive the memory of each record but the last.
    owners: Vec<Option<Arc<Memory>>>,
    page_maps: SideTable,
    tails: SideTable,
    /// How many changes this table has seen, and how many its address space has.
    changes: u64,
    latest_changes: Arc<AtomicU64>,
}

/// A table that has a record for a few of the allocations, and is empty while it has none.
#[derive(Clone, Default)]
struct SideTable {
    records: Vec<abi::Buffer>,
    used: usize,
}

impl SideTable {
    fn insert(&mut self, index: u32, record: abi::Buffer) -> Result<(), OutOfMemory> {
        let len = self.records.len().max(index as usize + 2);
        self.records.try_reserve(len - self.records.len())?;
        self.records.resize(len, abi::Buffer::default());
        self.used += usize::from(std::mem::replace(&mut self.records[index as usize], record).base == 0);
        Ok(())
    }

    fn remove(&mut self, index: u32) {
        self.used -= usize::from(self.records.get_mut(index as usize).is_some_and(|it| std::mem::take(it).base != 0));
    }

    #[inline]
    fn table(&self) -> abi::Table {
        if self.used == 0 { empty_table() } else { table_of(&self.records) }
    }

    fn indices(&self) -> impl Iterator<Item = usize> {
        let records = if self.used == 0 { &[] } else { &self.records[..] };
        records.iter().enumerate().filter(|(_, record)| record.base != 0).map(|(index, _)| index)
    }
}

impl Default for Allocations {
    fn default() -> Self {
        Self {
            records: vec![abi::Buffer::default(); 2],
            owners: vec![None],
            page_maps: SideTable::default(),
            tails: SideTable::default(),
            changes: 0,
            latest_changes: Arc::default(),
        }
    }
}

impl Allocations {
    /// The numbers and the contents of the tables that describe it, which are valid while `self` is.
    #[inline]
    pub(crate) fn tables(&self) -> [(u32, abi::Table); 3] {
        [
            (abi::ALLOCATION_TABLE, table_of(&self.records)),
            (abi::PAGE_MAP_TABLE, self.page_maps.table()),
            (abi::TAIL_TABLE, self.tails.table()),
        ]
    }

    /// The host memory from a device address to the end of its allocation.
    pub fn resolve(&self, address: u64) -> abi::Buffer {
        let index = abi::allocation_of(address);
        let whole = self.owners.get(index as usize).and_then(Option::as_deref).map(Memory::record).unwrap_or_default();
        whole.subrange(address.wrapping_sub(abi::allocation_address(index)), u64::MAX)
    }

    /// Whether any allocation may be partly resident.
    #[inline]
    pub fn has_page_maps(&self) -> bool {
        self.page_maps.used != 0
    }

    /// Undoes what anything but a shader has written to sparse pages that have no memory.
    pub fn discard_unbound_writes(&self) {
        self.page_maps
            .indices()
            .filter_map(|index| self.owners[index].as_ref())
            .for_each(|it| it.discard_unbound_writes());
    }

    /// Whether any buffer reaches into a [tail](abi::TAIL_TABLE).
    #[inline]
    pub fn has_tails(&self) -> bool {
        self.tails.used != 0
    }

    /// Whether a host range ends in a tail, and so has no padding.
    pub fn ends_in_tail(&self, range: abi::Buffer) -> bool {
        let past_padded = |record: abi::Buffer| (range.base + range.size).wrapping_sub(record.base + record.size);
        self.tails.indices().any(|index| (1..=abi::BUFFER_PADDING as u64).contains(&past_padded(self.records[index])))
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

    /// Gives the table for a change, which makes every snapshot out of date.
    fn edit(&mut self) -> &mut Allocations {
        let allocations = Arc::make_mut(&mut self.current);
        allocations.changes += 1;
        allocations.latest_changes.store(allocations.changes, Relaxed);
        allocations
    }

    /// Checks that there is memory for the copy that [`Self::edit`] makes while a snapshot is held.
    fn check_room(&self) -> Result<(), OutOfMemory> {
        let Allocations { records, owners, page_maps, tails, .. } = &*self.current;
        let bytes = [records, &page_maps.records, &tails.records].map(|it| size_of_val(&it[..])).iter().sum::<usize>();
        if Arc::strong_count(&self.current) > 1 { fallible::room_for(bytes + size_of_val(&owners[..])) } else { Ok(()) }
    }

    fn vacate(&mut self, index: u32) {
        let Allocations { records, owners, page_maps, tails, .. } = self.edit();
        (records[index as usize], owners[index as usize]) = Default::default();
        page_maps.remove(index);
        tails.remove(index);
        self.vacant.push_back(index);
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
        entries.check_room()?;
        let index = entries.take_vacant()?;
        let Allocations { records, owners, page_maps, .. } = entries.edit();
        records[index as usize] = memory.record().subrange(0, memory.padded_len() as u64);
        owners[index as usize] = Some(memory.clone());
        let mapped = memory.page_map().map_or(Ok(()), |map| page_maps.insert(index, map.record()));
        drop(entries);
        let allocation = Allocation { space: self.clone(), memory, index, interned_as: None };
        mapped.map(|()| allocation)
    }

    /// An allocation that holds `bytes`, and is shared by all who ask for the same.
    pub(crate) fn intern(&self, bytes: &[u8]) -> Result<Arc<Allocation>, OutOfMemory> {
        if let Some(known) = self.0.lock().interned.get(bytes).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let mut memory = fallible::headroom().and_then(|()| Memory::new(bytes.len()))?;
        memory.bytes_mut().copy_from_slice(bytes);
        let mut allocation = self.add(memory)?;
        allocation.interned_as = Some(bytes.into());
        let allocation = Arc::new(allocation);
        self.0.lock().interned.insert(bytes.into(), Arc::downgrade(&allocation));
        Ok(allocation)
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
    interned_as: Option<Box<[u8]>>,
}

impl Allocation {
    pub(crate) fn index(&self) -> u32 {
        self.index
    }

    pub(crate) fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// Lets later work reach all of its first `len` bytes. If those include a [tail](abi::TAIL_TABLE), shaders are
    /// slower for as long as the allocation lives.
    pub fn expose(&self, len: u64) -> Result<(), OutOfMemory> {
        if len.min(self.memory.size() as u64) <= self.memory.padded_len() as u64 {
            return Ok(());
        }
        let mut entries = self.space.0.lock();
        entries.check_room()?;
        entries.edit().tails.insert(self.index, abi::Buffer { size: 0, ..self.memory.record() })
    }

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
        entries.vacate(self.index);
        // Another thread may have made its successor already.
        if let Some(bytes) = &self.interned_as
            && entries.interned.get(bytes).is_some_and(|known| known.strong_count() == 0)
        {
            entries.interned.remove(bytes);
        }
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
