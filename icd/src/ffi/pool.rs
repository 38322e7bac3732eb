//! The objects that a descriptor pool or a command pool owns.

use super::Handle;
use super::{HostAllocator, Object, Owned};
use crate::Result;
use crate::vk;
use rustc_hash::FxHashMap;
use tachylite_runtime::fallible::headroom;

pub struct Pool<T: Object> {
    allocator: HostAllocator,
    objects: FxHashMap<u64, Owned<T>>,
}

impl<T: Object> Pool<T> {
    pub fn new(allocator: HostAllocator) -> Self {
        Self { allocator, objects: FxHashMap::default() }
    }

    pub fn handles(&self) -> impl ExactSizeIterator<Item = T::Handle> {
        self.objects.values().map(Owned::handle)
    }

    /// Creates `count` objects by calling `make` with each index. If any fails, all are freed and every handle is null.
    ///
    /// # Safety
    /// `out` must have room for `count` handles.
    pub unsafe fn allocate(&mut self, count: u32, out: *mut T::Handle, make: impl Fn(usize) -> Result<T>) -> Result {
        // SAFETY: the caller's promise.
        let handles = unsafe { super::null_handles(out, count) };
        self.objects.try_reserve(handles.len()).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        let result = handles.iter_mut().enumerate().try_for_each(|(index, handle)| {
            headroom().map_err(super::no_memory)?;
            let object = Owned::new(self.allocator, make(index)?)?;
            *handle = object.handle();
            self.objects.insert(handle.to_bits(), object);
            Ok(())
        });
        if result.is_err() {
            self.free(handles);
            handles.fill(T::Handle::from_bits(0));
        }
        result
    }

    /// Destroys the objects, skipping null handles.
    pub fn free(&mut self, handles: &[T::Handle]) {
        for handle in handles {
            self.objects.remove(&handle.to_bits());
        }
    }

    pub fn clear(&mut self) {
        self.objects.clear();
    }
}
