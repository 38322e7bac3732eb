//! The storage for a command buffer's push descriptors (`VK_KHR_push_descriptor`), as tables that shaders read.

use tachylite::abi;
use tachylite_runtime::fallible::TryGrow;
use tachylite_runtime::{Memory, OutOfMemory};

/// The size of the first chunk. Each further one is twice as large, until it has doubled [`MAX_DOUBLINGS`] times.
const FIRST_CHUNK_BYTES: usize = 4 << 10;
const MAX_DOUBLINGS: usize = 8;

/// An arena of tables. They lie end to end in chunks that never move.
#[derive(Default)]
pub struct PushedTables {
    chunks: Vec<Memory>,
    /// The bytes of the last chunk that are in use.
    used: usize,
}

impl PushedTables {
    /// Gives a copy of a table, which is valid as long as the arena.
    ///
    /// # Safety
    /// The table must be valid, and nothing may be writing it.
    pub unsafe fn add(&mut self, table: abi::Table) -> Result<abi::Table, OutOfMemory> {
        // With the null record that ends it.
        let bytes = (table.len as usize + 1) * table.stride as usize;
        if self.chunks.last().is_none_or(|chunk| self.used + bytes > chunk.size()) {
            let chunk = Memory::new(bytes.max(FIRST_CHUNK_BYTES << self.chunks.len().min(MAX_DOUBLINGS)))?;
            self.chunks.try_push(chunk)?;
            self.used = 0;
        }
        let copy = self.chunks.last().expect("there is a chunk with room").as_ptr().wrapping_add(self.used);
        // SAFETY: the caller vouches for the table, and these bytes of the chunk are not in use.
        unsafe { copy.copy_from_nonoverlapping(table.records as *const u8, bytes) };
        self.used += bytes.next_multiple_of(Memory::ALIGN);
        Ok(abi::Table { records: copy as u64, ..table })
    }
}
