//! The C boundary: arguments, arrays, structure chains and handles become Rust values here.

mod call;
pub mod export;
mod object;
mod pool;

pub use call::{FirstArgument, Return, guard, refuse_unsupported, required};
pub(crate) use object::object;
pub use object::{Handle, HostAllocator, Object, OutHandle, Owned, destroy, header, is_ours};
pub use pool::Pool;

use crate::Result;
use crate::vk;
use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use tachylite_runtime::OutOfMemory;

/// A type that a command can take in place of the C argument `Raw`.
pub trait FromRaw<Raw> {
    /// Whether a command with such an argument creates an object. If so, it first checks that memory is available for
    /// the small infallible allocations that follow.
    const CREATES_OBJECT: bool = false;

    /// # Safety
    /// Vulkan must promise of `raw` what the Rust type does, for as long as the value is used.
    unsafe fn from_raw(raw: Raw) -> Self;
}

impl<T> FromRaw<T> for T {
    unsafe fn from_raw(raw: T) -> T {
        raw
    }
}

impl<T> FromRaw<*const T> for &T {
    unsafe fn from_raw(raw: *const T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &*required(raw.cast_mut()) }
    }
}

impl<T> FromRaw<*mut T> for &mut T {
    unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *required(raw) }
    }
}

/// An output parameter, which may be uninitialised.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

impl<T> FromRaw<*mut T> for Out<'_, T> {
    unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *required(raw).cast() }
    }
}

/// A C array. The pointer is ignored if the count is zero, and otherwise [`required`].
///
/// # Safety
/// `items` must be null or point to `count` items.
pub unsafe fn slice<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(required(items.cast_mut()), count as usize) } }
}

/// As [`slice()`], for `size` bytes.
///
/// # Safety
/// As for [`slice()`].
pub unsafe fn bytes<'a>(data: *const c_void, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(required(data.cast_mut()).cast(), size) } }
}

/// A C array that Vulkan lets be null whatever the count. It is then empty.
///
/// # Safety
/// As for [`slice()`].
pub unsafe fn optional_slice<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if items.is_null() { &[] } else { unsafe { slice(items, count) } }
}

/// An array for a command to return handles in, filled with null ones.
///
/// # Safety
/// `out` must be null or have room for `count` handles.
pub unsafe fn null_handles<'a, H: Handle>(out: *mut H, count: u32) -> &'a mut [H] {
    if count == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise, and null is all zeros.
    unsafe {
        required(out).write_bytes(0, count as usize);
        std::slice::from_raw_parts_mut(out, count as usize)
    }
}

/// The result of a command that has run out of the host's memory.
pub fn no_memory(_: OutOfMemory) -> vk::Result {
    vk::Result::ERROR_OUT_OF_HOST_MEMORY
}

/// A C string, where null is empty.
///
/// # Safety
/// `text` must be null or NUL-terminated.
pub unsafe fn string<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if text.is_null() { Cow::Borrowed("") } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// As much of `text` as fits in a fixed-size C string.
pub fn fixed_string<const N: usize>(text: impl AsRef<[u8]>) -> vk::StringArray<N> {
    let text = text.as_ref();
    vk::StringArray::from_bytes(&text[..text.len().min(N - 1)])
}

/// Allocates a vector fallibly, for a capacity that the application chose.
pub fn try_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
    Ok(items)
}

/// Vulkan's two-call enumeration: counts `items` if `out` is null, and otherwise fills in as many as fit.
///
/// # Safety
/// `out` must be null or have room for `count` results.
pub unsafe fn enumerate_with<I, T>(
    items: impl IntoIterator<Item = I>,
    count: &mut u32,
    out: *mut T,
    mut fill: impl FnMut(I, &mut T),
) -> Result {
    let mut items = items.into_iter();
    if out.is_null() {
        *count = items.count() as u32;
        return Ok(());
    }
    let room = std::mem::take(count);
    for item in items.by_ref().take(room as usize) {
        // SAFETY: the index is below the count that the caller gave.
        fill(item, unsafe { &mut *out.add(*count as usize) });
        *count += 1;
    }
    items.next().map_or(Ok(()), |_| Err(vk::Result::INCOMPLETE))
}

/// [`enumerate_with`], for results that have no `sType` or `pNext` to keep.
///
/// # Safety
/// As for [`enumerate_with`].
pub unsafe fn enumerate<T>(items: impl IntoIterator<Item = T>, count: &mut u32, out: *mut T) -> Result {
    // SAFETY: the caller's promise.
    unsafe { enumerate_with(items, count, out.cast(), |item, out: Out<T>| _ = out.write(item)) }
}

/// The structures of a `pNext` chain, each with its type.
///
/// # Safety
/// `next` must be null or the start of a valid chain, for as long as the iterator is used.
pub unsafe fn chain(next: *const c_void) -> impl Iterator<Item = (vk::StructureType, *mut c_void)> {
    let mut next = next.cast::<vk::BaseInStructure>();
    std::iter::from_fn(move || {
        let node = next;
        // SAFETY: the caller's promise.
        let base = unsafe { node.as_ref() }?;
        next = base.next;
        Some((base.s_type, node.cast_mut().cast()))
    })
}

/// The `sType` of a Vulkan structure, which the bindings give only as its default value's first member.
///
/// # Safety
/// `T` must be a structure that starts with `sType`.
unsafe fn structure_type<T: Default>() -> vk::StructureType {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&T::default()) }
}

/// The structure of type `T` in an input chain.
///
/// # Safety
/// As for [`chain`], and `T` must start with `sType`.
pub unsafe fn find<'a, T: Default>(next: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise, and a structure is of the type that it says.
    unsafe { chain(next).find(|&(ty, _)| ty == structure_type::<T>()).map(|(_, node)| &*node.cast()) }
}

/// The structure of type `T` in an output chain.
///
/// # Safety
/// As for [`find`].
pub unsafe fn find_mut<'a, T: Default>(next: *mut c_void) -> Option<&'a mut T> {
    // SAFETY: the caller's promise, and a structure is of the type that it says.
    unsafe { chain(next).find(|&(ty, _)| ty == structure_type::<T>()).map(|(_, node)| &mut *node.cast()) }
}

/// The `sType` and the size of a Vulkan structure, for handling the nodes of a `pNext` chain generically.
#[derive(Clone, Copy)]
pub struct StructLayout {
    pub ty: fn() -> vk::StructureType,
    pub size: usize,
}

impl StructLayout {
    /// The start of the members that follow `sType` and `pNext`.
    pub const START: usize = size_of::<vk::BaseOutStructure>();

    /// Zeroes every member after `sType` and `pNext`.
    ///
    /// # Safety
    /// `node` must point to a writable structure with this layout.
    pub unsafe fn clear(self, node: *mut c_void) {
        // SAFETY: the caller's promise.
        unsafe { node.cast::<u8>().add(Self::START).write_bytes(0, self.size - Self::START) };
    }
}

/// The [`StructLayout`] of a structure in `vk`.
macro_rules! struct_layout {
    ($structure:ident) => {
        $crate::ffi::StructLayout { ty: || vk::$structure::default().s_type, size: size_of::<vk::$structure>() }
    };
}
pub(crate) use struct_layout;
