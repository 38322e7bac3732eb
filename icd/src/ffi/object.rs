//! Vulkan objects. A handle is the address of a [`ObjectHeader`], which the Rust value follows.

use super::call::refuse_null_handle;
use super::{FromRaw, required};
use crate::Result;
use crate::vk;
use parking_lot::Mutex;
use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// What the loader expects to find at a dispatchable handle, before it stores its own pointer there.
const LOADER_MAGIC: usize = 0x01cd_c0de;

/// A dispatchable or non-dispatchable handle, as the 64-bit number that Vulkan uses for a handle of any type.
pub trait Handle: Copy {
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

impl<H: vk::Handle<Repr: TryFrom<u64> + TryInto<u64>>> Handle for H {
    fn from_bits(bits: u64) -> Self {
        bits.try_into().map_or_else(|_| H::null(), H::from_raw)
    }

    fn to_bits(self) -> u64 {
        self.as_raw().try_into().unwrap_or(0)
    }
}

/// What every object starts with.
#[repr(C)]
pub struct ObjectHeader {
    loader_data: std::cell::UnsafeCell<usize>,
    allocator: HostAllocator,
    /// The values of `VK_EXT_private_data`, each after the key of its slot.
    pub private_data: Mutex<Vec<(u64, u64)>>,
}

/// The header of an object of any type.
///
/// # Safety
/// The handle must be live.
pub unsafe fn header<'a>(handle: u64) -> &'a ObjectHeader {
    // SAFETY: the caller's promise.
    unsafe { &*required(handle as *mut ObjectHeader) }
}

/// Whether a non-dispatchable handle was created by this driver, rather than by the loader.
///
/// # Safety
/// `handle` must be the address of a live object, of at least pointer size.
pub unsafe fn is_ours(handle: u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (handle as *const usize).read() == LOADER_MAGIC }
}

/// The allocation that a handle points to.
#[repr(C)]
struct ObjectStorage<T> {
    header: ObjectHeader,
    value: T,
}

/// The Rust value behind one type of handle. [`object!`] implements it.
pub trait Object: Sized {
    type Handle: Handle;
    const SCOPE: vk::SystemAllocationScope;

    /// The object's address, or `None` for the null handle.
    fn address(handle: Self::Handle) -> Option<NonNull<Self>> {
        let storage = NonNull::new(handle.to_bits() as *mut u8)?;
        NonNull::new(storage.as_ptr().wrapping_add(std::mem::offset_of!(ObjectStorage<Self>, value)).cast())
    }

    /// # Safety
    /// The handle must be null or live.
    unsafe fn try_get<'a>(handle: Self::Handle) -> Option<&'a Self> {
        // SAFETY: the caller's promise.
        Self::address(handle).map(|object| unsafe { object.as_ref() })
    }

    /// # Safety
    /// The handle must be live.
    unsafe fn get<'a>(handle: Self::Handle) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { Self::try_get(handle) }.unwrap_or_else(|| refuse_null_handle::<Self::Handle>())
    }

    /// # Safety
    /// The handle must be live, and externally synchronised.
    unsafe fn get_mut<'a>(handle: Self::Handle) -> &'a mut Self {
        // SAFETY: the caller's promise.
        unsafe { Self::address(handle).unwrap_or_else(|| refuse_null_handle::<Self::Handle>()).as_mut() }
    }
}

/// Ties a Rust type to a handle type, so that commands can take `&T`, `&mut T` or `Option<&T>` for the handle.
macro_rules! object {
    ($object:ty, $handle:ty) => {
        $crate::ffi::object!($object, $handle, OBJECT);
    };
    ($object:ty, $handle:ty, $scope:ident) => {
        impl $crate::ffi::Object for $object {
            type Handle = $handle;
            const SCOPE: vk::SystemAllocationScope = vk::SystemAllocationScope::$scope;
        }
        $crate::ffi::object!(
            @argument $object, $handle: &$object => get, &mut $object => get_mut, Option<&$object> => try_get
        );
    };
    (@argument $object:ty, $handle:ty: $($argument:ty => $getter:ident),*) => {$(
        impl $crate::ffi::FromRaw<$handle> for $argument {
            unsafe fn from_raw(handle: $handle) -> Self {
                // SAFETY: the caller's promise.
                unsafe { <$object as $crate::ffi::Object>::$getter(handle) }
            }
        }
    )*};
}
pub(crate) use object;

/// An application's allocation callbacks, or the default heap.
#[derive(Clone, Copy)]
pub struct HostAllocator(Option<vk::AllocationCallbacks>);

// SAFETY: the callbacks are called only from within commands, as the application expects.
unsafe impl Send for HostAllocator {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostAllocator {}

impl FromRaw<*const vk::AllocationCallbacks> for HostAllocator {
    unsafe fn from_raw(raw: *const vk::AllocationCallbacks) -> Self {
        // SAFETY: the pointer is null or valid, and callbacks must work for as long as their objects live.
        Self(unsafe { raw.cast::<vk::AllocationCallbacks>().as_ref() }.copied())
    }
}

impl HostAllocator {
    /// These callbacks if there are any, and otherwise the parent object's.
    pub fn or(self, parent: Self) -> Self {
        Self(self.0.or(parent.0))
    }

    fn allocate(self, layout: Layout, scope: vk::SystemAllocationScope) -> *mut u8 {
        // SAFETY: the callback is the application's own, and the layout is never zero-sized, since it includes a
        // header.
        unsafe {
            match self.0 {
                Some(vk::AllocationCallbacks { allocation: Some(allocate), user_data, .. }) => {
                    allocate(user_data, layout.size(), layout.align(), scope).cast()
                }
                _ => alloc::alloc(layout),
            }
        }
    }

    /// # Safety
    /// The memory must be from [`Self::allocate`], with the same layout.
    unsafe fn free(self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.0 {
                Some(vk::AllocationCallbacks { free: Some(free), user_data, .. }) => {
                    free(user_data, memory.cast());
                }
                _ => alloc::dealloc(memory, layout),
            }
        }
    }
}

/// Owns an object, as a `Box` would, while the application uses it by its handle.
pub struct Owned<T: Object>(NonNull<ObjectStorage<T>>);

impl<T: Object> Owned<T> {
    pub fn new(allocator: HostAllocator, value: T) -> Result<Self> {
        let memory = allocator.allocate(Layout::new::<ObjectStorage<T>>(), T::SCOPE);
        let storage = NonNull::new(memory.cast()).ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        let header = ObjectHeader { loader_data: LOADER_MAGIC.into(), allocator, private_data: Mutex::default() };
        // SAFETY: the memory was just allocated for a slot.
        unsafe { storage.write(ObjectStorage { header, value }) };
        Ok(Self(storage))
    }

    pub fn handle(&self) -> T::Handle {
        Handle::from_bits(self.0.as_ptr() as u64)
    }
}

impl<T: Object> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made the slot, and nothing else frees it.
        unsafe {
            let allocator = self.0.as_ref().header.allocator;
            self.0.drop_in_place();
            allocator.free(self.0.as_ptr().cast(), Layout::new::<ObjectStorage<T>>());
        }
    }
}

/// The output parameter for a new object's handle. It is set to null first, and stays so if creation fails.
pub struct OutHandle<'a, H>(&'a mut H);

impl<H: Handle> FromRaw<*mut H> for OutHandle<'_, H> {
    const CREATES_OBJECT: bool = true;

    unsafe fn from_raw(raw: *mut H) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            required(raw).write(H::from_bits(0));
            Self(&mut *raw)
        }
    }
}

impl<H> OutHandle<'_, H> {
    /// Hands `value` to the application, which gives it back to [`destroy`].
    pub fn create<T: Object<Handle = H>>(self, allocator: HostAllocator, value: T) -> Result {
        *self.0 = std::mem::ManuallyDrop::new(Owned::new(allocator, value)?).handle();
        Ok(())
    }
}

/// Destroys an object from [`OutHandle::create`], with the allocator that is stored in its header.
///
/// # Safety
/// The handle must be null or live, and is not used again.
pub unsafe fn destroy<T: Object>(handle: T::Handle) {
    drop(NonNull::new(handle.to_bits() as *mut ObjectStorage<T>).map(Owned));
}
