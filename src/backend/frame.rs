//! The back end's part of the frame, after that of the wave code: the encoder's scratch memory, then the spill slots.

use crate::abi::FRAME_ALIGN;
use crate::wave::Wave;

/// Offsets are from the start of the frame. They wrap in one larger than [`crate::abi::MAX_FRAME_BYTES`], whose code
/// must not be run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    scratch_start: u64,
    slots_start: u64,
    /// The size of a vector register, so that a slot holds a value of any class.
    slot_bytes: u64,
    /// The last slot. It holds no value from one machine instruction to the next.
    pub spare_slot: u32,
}

impl Frame {
    pub fn new(wave: &Wave, scratch_bytes: u64, spare_slot: u32) -> Self {
        Self {
            scratch_start: wave.frame_bytes,
            slots_start: (wave.frame_bytes + scratch_bytes).next_multiple_of(FRAME_ALIGN as u64),
            slot_bytes: 4 * u64::from(wave.target.register_lanes.min(wave.lanes)),
            spare_slot,
        }
    }

    pub fn scratch_offset(&self) -> i32 {
        self.scratch_start as i32
    }

    pub fn slot_offset(&self, slot: u32) -> i32 {
        (self.slots_start + self.slot_bytes * u64::from(slot)) as i32
    }

    /// The size of the whole frame.
    pub fn bytes(&self) -> u64 {
        self.slots_start + self.slot_bytes * (u64::from(self.spare_slot) + 1)
    }
}
