//! Where wave code keeps things in the frame.

use super::phases::Storage;
use crate::abi::{FRAME_ALIGN, WORKGROUP_MEMORY_OFFSET};
use crate::ir::Shader;

/// The most words that a loop over the lanes reads and writes for each: an offset, and three 64-bit values.
pub(super) const STASH_ROWS: u32 = 7;

/// Offsets from the start of the frame, and sizes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub lanes: u32,
    pub workgroup_bytes: u32,
    pub data_bytes: u32,
    uniform_slots: u64,
    stash: u64,
    slots: u64,
    slot_bytes: u64,
    pub private: u64,
    /// For one invocation.
    pub private_bytes: u32,
    pub private_per_wave: bool,
    pub end: u64,
}

impl Frame {
    pub fn new(shader: &Shader, lanes: u32, storage: Storage) -> Self {
        let mut end = WORKGROUP_MEMORY_OFFSET as u64;
        let mut take = |bytes: u64| {
            let start = end;
            end = (start + bytes).next_multiple_of(FRAME_ALIGN as u64);
            start
        };
        let padded = u64::from(shader.invocations().next_multiple_of(lanes));
        // An odd number of cache lines, so that a wave's slots do not all fall into one set of the cache.
        let slot_bytes = (4 * padded).next_multiple_of(64) | 64;
        let owners = if storage.private_per_wave { padded } else { lanes.into() };
        take(shader.workgroup_bytes.into());
        Self {
            lanes,
            workgroup_bytes: shader.workgroup_bytes,
            data_bytes: shader.data.len() as u32,
            uniform_slots: take(4 * u64::from(storage.uniform_slots)),
            stash: take((STASH_ROWS * 4 * lanes).into()),
            slots: take(slot_bytes * u64::from(storage.slots)),
            slot_bytes,
            private: take(owners * u64::from(shader.private_bytes)),
            private_bytes: shader.private_bytes,
            private_per_wave: storage.private_per_wave,
            end,
        }
    }

    pub fn uniform_slot(&self, slot: u64) -> u64 {
        self.uniform_slots + 4 * slot
    }

    /// A word for each invocation of the workgroup.
    pub fn slot(&self, slot: u64) -> u64 {
        self.slots + self.slot_bytes * slot
    }

    /// A word for each lane, through which vectors pass to scalar code and back.
    pub fn stash_row(&self, row: u32) -> u64 {
        debug_assert!(row < STASH_ROWS);
        self.stash + 4 * u64::from(row * self.lanes)
    }
}
