//! Copies of the vertex buffers that end where imported host memory does. Vertex kernels read a little past the end of
//! a buffer, and that memory has no padding.

use std::sync::Arc;
use tachylite::abi::Buffer;
use tachylite_runtime::fallible::{TryGrow, headroom};
use tachylite_runtime::raster::DrawState;
use tachylite_runtime::{Allocations, Memory, OutOfMemory};

#[derive(Default)]
pub struct PaddedVertices {
    /// Each copy after its original.
    copies: Vec<(Buffer, Memory)>,
    /// How many of them were made before the last barrier, and so may be out of date.
    stale: usize,
}

impl PaddedVertices {
    /// `state` with copies in place of the buffers that need them. They are valid until [`Self::clear`].
    ///
    /// # Safety
    /// The memory of the vertex buffers must be valid.
    #[cold]
    pub unsafe fn substitute(
        &mut self,
        state: &Arc<DrawState>,
        allocations: &Allocations,
    ) -> Result<Arc<DrawState>, OutOfMemory> {
        let mut state = state.clone();
        for at in 0..state.sources.len() {
            let original = state.sources[at].buffer;
            if allocations.ends_in_tail(original) {
                headroom()?;
                // SAFETY: the caller's promise.
                Arc::make_mut(&mut state).sources[at].buffer = unsafe { self.copy_of(original) }?;
            }
        }
        Ok(state)
    }

    unsafe fn copy_of(&mut self, original: Buffer) -> Result<Buffer, OutOfMemory> {
        let ends_with =
            |whole: Buffer| whole.size >= original.size && whole.base + whole.size == original.base + original.size;
        if let Some((whole, copy)) = self.copies[self.stale..].iter().find(|(whole, _)| ends_with(*whole)) {
            return Ok(copy.record().subrange(whole.size - original.size, original.size));
        }
        let copy = Memory::new(original.size as usize)?;
        // SAFETY: the caller vouches for the original, and the copy is as large.
        unsafe { copy.as_ptr().copy_from_nonoverlapping(original.base as *const u8, copy.size()) };
        let record = copy.record();
        self.copies.try_push((original, copy)).map(|()| record)
    }

    pub fn invalidate(&mut self) {
        self.stale = self.copies.len();
    }

    pub fn clear(&mut self) {
        self.copies.clear();
        self.stale = 0;
    }
}
