//! The storage behind pipeline caches: compiled code by key, and its serialised form.

use crate::OutOfMemory;
use crate::fallible::{room_for, try_collect};
use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// A hash of everything that a result depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(u128);

impl Key {
    /// Extends the key with a further dependency.
    pub fn and(self, what: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        (self, what).hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// The key of a program. It is never one that [`Self::for_data`] gives, so data cannot pass for machine code.
    pub fn for_code(self) -> Self {
        Self(self.0 | 1)
    }

    /// The key of a value of the caller's own type.
    pub fn for_data(self) -> Self {
        Self(self.0 & !1)
    }
}

/// Machine code and bound shaders, by key. Any thread may use it.
///
/// Serialised, it is a sequence of entries, each with a checksum, a length, a key and a value. The checksum guards
/// against damage and not against forgery: whoever can write the data can run code, as with a library on disk.
#[derive(Default)]
pub struct CodeCache(RwLock<BTreeMap<Key, Arc<[u8]>>>);

/// An upper bound on the B-tree's memory for each entry, given that nodes may be half empty.
const BYTES_PER_KEY: usize = 3 * size_of::<(Key, Arc<[u8]>)>();

const CHECKSUM: usize = size_of::<u128>();
const LENGTH: usize = size_of::<u64>();
const VALUE_START: usize = CHECKSUM + LENGTH + size_of::<Key>();

impl CodeCache {
    /// A cache of the entries in `data`, up to the first that is damaged or cut short.
    ///
    /// # Safety
    /// Programs that are compiled with the cache run the machine code in it. If any is run, `data` must have come from
    /// [`Self::entries`]: it may be damaged, but not forged.
    pub unsafe fn from_data(mut data: &[u8]) -> Result<Self, OutOfMemory> {
        // The map's overhead for an entry is no more than the entry's own size.
        room_for(2 * data.len())?;
        Ok(Self(RwLock::new(std::iter::from_fn(|| take_entry(&mut data)).collect())))
    }

    /// As [`Self::from_data`], but gives `None` if any of the data is damaged.
    ///
    /// # Safety
    /// As for [`Self::from_data`].
    pub unsafe fn from_whole_data(data: &[u8]) -> Result<Option<Self>, OutOfMemory> {
        // SAFETY: the caller's promise.
        let cache = unsafe { Self::from_data(data) }?;
        let is_whole = cache.0.read().values().map(|entry| entry.len()).sum::<usize>() == data.len();
        Ok(is_whole.then_some(cache))
    }

    /// The serialised entries. Concatenated, they are the input of [`Self::from_data`].
    pub fn entries(&self) -> Result<Vec<Arc<[u8]>>, OutOfMemory> {
        try_collect(self.0.read().values().cloned())
    }

    /// Adds the entries of another cache.
    pub fn merge(&self, other: &Self) -> Result<(), OutOfMemory> {
        let entries = try_collect(other.0.read().iter().map(|(&key, entry)| (key, entry.clone())))?;
        room_for(entries.len() * BYTES_PER_KEY)?;
        self.0.write().extend(entries);
        Ok(())
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let entry = self.0.read().get(&key)?.clone();
        postcard::from_bytes(&entry[VALUE_START..]).ok()
    }

    pub(crate) fn insert(&self, key: Key, value: &impl Serialize) {
        let mut entry = postcard::to_extend(value, vec![0; VALUE_START]).expect("a vector takes any value");
        let len = entry.len() as u64;
        entry[CHECKSUM..VALUE_START].copy_from_slice(&[&len.to_le_bytes()[..], &key.0.to_le_bytes()].concat());
        let checksum = xxh3_128(&entry[CHECKSUM..]);
        entry[..CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        self.0.write().insert(key, entry.into());
    }
}

fn take_entry(data: &mut &[u8]) -> Option<(Key, Arc<[u8]>)> {
    let len = u64::from_le_bytes(*data.get(CHECKSUM..)?.first_chunk()?);
    let entry = data.split_off(..usize::try_from(len).ok()?)?;
    let (&checksum, rest) = entry.split_first_chunk()?;
    let key = Key(u128::from_le_bytes(*rest.get(LENGTH..)?.first_chunk()?));
    (u128::from_le_bytes(checksum) == xxh3_128(rest)).then(|| (key, entry.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_is_cut_or_changed_gives_only_what_is_whole() {
        let (cache, keys) = (CodeCache::default(), [1, 2].map(Key));
        keys.iter().for_each(|&key| cache.insert(key, &format!("{key:?}")));
        let entries = cache.entries().unwrap();
        let data = entries.concat();
        let found = |data: &[u8]| {
            // SAFETY: nothing is run.
            let cache = unsafe { CodeCache::from_data(data) }.unwrap();
            keys.iter().filter_map(|&key| cache.get::<String>(key)).collect::<Vec<_>>()
        };
        assert_eq!(found(&data), ["Key(1)", "Key(2)"]);
        for at in 0..data.len() {
            let whole = &["Key(1)"][..usize::from(at >= entries[0].len())];
            assert_eq!(found(&data[..at]), whole);
            for bit in 0..8 {
                let mut changed = data.clone();
                changed[at] ^= 1 << bit;
                assert_eq!(found(&changed), whole);
            }
        }
    }
}
