//! Reports running out of memory as an error, where Rust's own collections would abort.
//!
//! There are two tools. A list whose length follows the application's input grows through [`TryGrow`]. Work that makes
//! many allocations of its own, such as creating an object or compiling a shader, first asks the allocator for one
//! block as large as all of them, and gives that back untouched: see [`headroom`], [`room_for`] and [`Claim`].

use std::collections::TryReserveError;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Enough for one command's bookkeeping. From 64 KiB on, glibc would tidy its heap at each `free`.
const HEADROOM_BYTES: usize = 60 << 10;
/// What a large allocation must leave free, for the small ones that all threads make before their next check.
const MARGIN_BYTES: usize = 1 << 20;

/// The host refused to give memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("out of memory")
    }
}

impl std::error::Error for OutOfMemory {}

impl From<TryReserveError> for OutOfMemory {
    fn from(_: TryReserveError) -> Self {
        Self
    }
}

/// Tests whether `bytes` can be allocated now, by allocating and freeing them.
fn probe(bytes: usize) -> Result<(), OutOfMemory> {
    let mut block = Vec::<u8>::new();
    block.try_reserve_exact(bytes)?;
    // An allocation that nothing uses would be optimised away.
    std::hint::black_box(block.as_ptr());
    Ok(())
}

/// Fails unless there is memory for a few small allocations. It costs about as much as one of them.
pub fn headroom() -> Result<(), OutOfMemory> {
    probe(HEADROOM_BYTES)
}

/// Fails unless there is memory for allocations of `bytes` in all, and for a few small ones after them.
pub fn room_for(bytes: usize) -> Result<(), OutOfMemory> {
    probe(bytes.saturating_add(if bytes < HEADROOM_BYTES { HEADROOM_BYTES } else { MARGIN_BYTES }))
}

/// As [`room_for`], for long-running work such as a compile. Live claims add up, so that concurrent work cannot count
/// on the same free memory twice.
#[must_use]
pub struct Claim(usize);

static CLAIMED_BYTES: AtomicUsize = AtomicUsize::new(0);

impl Claim {
    /// Claims the work's expected peak memory.
    pub fn new(bytes: usize) -> Result<Self, OutOfMemory> {
        let (others, claim) = (CLAIMED_BYTES.fetch_add(bytes, Relaxed), Self(bytes));
        room_for(others.saturating_add(bytes)).map(|()| claim)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED_BYTES.fetch_sub(self.0, Relaxed);
    }
}

/// Fallible forms of the methods that grow a [`Vec`]. While there is capacity they cost no more than the originals.
pub trait TryGrow<T> {
    /// Makes room for `count` more items, which may then be added in the ordinary way.
    fn try_grow(&mut self, count: usize) -> Result<(), OutOfMemory>;

    /// As [`Vec::push`].
    fn try_push(&mut self, item: T) -> Result<(), OutOfMemory>;

    /// As [`Vec::extend`].
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), OutOfMemory>;

    /// As [`Vec::resize`].
    fn try_resize(&mut self, len: usize, item: T) -> Result<(), OutOfMemory>
    where
        T: Clone;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline(always)]
    fn try_grow(&mut self, count: usize) -> Result<(), OutOfMemory> {
        if count > self.capacity() - self.len() { reallocate(self, count) } else { Ok(()) }
    }

    #[inline(always)]
    fn try_push(&mut self, item: T) -> Result<(), OutOfMemory> {
        if self.len() == self.capacity() {
            reallocate(self, 1)?;
        }
        self.push(item);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), OutOfMemory> {
        let mut items = items.into_iter();
        let (min, max) = items.size_hint();
        self.try_grow(min)?;
        if max != Some(min) {
            return items.try_for_each(|item| self.try_push(item));
        }
        self.extend(items);
        Ok(())
    }

    #[inline]
    fn try_resize(&mut self, len: usize, item: T) -> Result<(), OutOfMemory>
    where
        T: Clone,
    {
        self.try_grow(len.saturating_sub(self.len()))?;
        self.resize(len, item);
        Ok(())
    }
}

#[cold]
#[inline(never)]
fn reallocate<T>(items: &mut Vec<T>, count: usize) -> Result<(), OutOfMemory> {
    items.try_reserve(count)?;
    if items.capacity() * size_of::<T>() < HEADROOM_BYTES { Ok(()) } else { probe(MARGIN_BYTES) }
}

/// As [`Iterator::collect`].
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let mut all = Vec::new();
    all.try_extend(items).map(|()| all)
}

/// As [`Box::new`].
pub fn try_box<T>(value: T) -> Result<Box<T>, OutOfMemory> {
    let mut one = Vec::new();
    one.try_reserve_exact(1)?;
    one.push(value);
    // SAFETY: a slice of one item is allocated with the layout of that item.
    Ok(unsafe { Box::from_raw(Box::into_raw(one.into_boxed_slice()).cast()) })
}
