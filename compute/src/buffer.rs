//! Memory that kernels and shaders work on.

use crate::{Error, Result, ensure};
use bytemuck::Pod;
use tachylite_runtime::Memory;

/// Bytes that a run may read and write in place.
pub struct Buffer(pub(crate) Memory);

impl Buffer {
    /// The maximum size of a buffer.
    pub const MAX_BYTES: usize = Memory::MAX_LEN;

    /// Allocates a buffer of `bytes` zeros.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        ensure!(bytes <= Self::MAX_BYTES, "a buffer of {bytes} bytes passes the limit of {}", Self::MAX_BYTES);
        Memory::new(bytes).map(Self).map_err(Error::new)
    }

    /// A copy of `items`.
    pub fn from_slice<T: Pod>(items: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(size_of_val(items))?;
        buffer.0.bytes_mut().copy_from_slice(bytemuck::cast_slice(items));
        Ok(buffer)
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The contents as items of `T`. Trailing bytes that do not fill an item are left out.
    ///
    /// # Panics
    /// If `T` is zero-sized, or aligned to more than 64 bytes.
    pub fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        let len = self.size() / size_of::<T>() * size_of::<T>();
        bytemuck::cast_slice_mut(&mut self.0.bytes_mut()[..len])
    }
}
