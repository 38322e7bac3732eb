//! The layout of the frame after its header: workgroup memory, subgroup exchange memory, values saved across barriers,
//! the staging area, the factors of a matrix product and private memory. The back end's spill slots follow.

use super::lazy_clearing::Watermarks;
use super::matrix_product::packed_bytes;
use super::split_phases::PhaseMemory;
use crate::abi::{FRAME_ALIGN, Header, WORKGROUP_MEMORY_OFFSET};
use crate::ir::{Builder, Op, Shader, Type, Value};
use std::mem::offset_of;

/// The rows of the staging area. A loop over the lanes needs up to seven: an offset, and three 64-bit values.
pub(super) const STAGING_ROWS: u32 = 7;
/// A thread keeps its frame between dispatches, and code addresses it with 32-bit displacements. So a workgroup that
/// needs more private memory than this gets a separate allocation.
const MAX_PRIVATE_BYTES_IN_FRAME: u64 = 32 << 20;

/// Offsets from the start of the frame, and sizes.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameLayout {
    pub lanes: u32,
    pub workgroup_bytes: u32,
    /// The size of the shader's constant data, which lies with the code.
    pub data_bytes: u32,
    pub exchange: u64,
    pub exchange_bytes: u32,
    uniform_slots: u64,
    staging: u64,
    /// Where the packed factors of a matrix product start.
    pub matrices: u64,
    slots: u64,
    slot_bytes: u64,
    /// Where private memory starts, unless it lies outside the frame.
    pub private: Option<u64>,
    /// The size of private memory if it lies outside the frame, and else zero.
    pub outside_bytes: u64,
    /// The size of one invocation's private memory.
    pub private_bytes: u32,
    private_per_wave: bool,
    pub watermarks: Watermarks,
    /// The size of all that is laid out here.
    pub end: u64,
}

impl FrameLayout {
    pub fn new(shader: &Shader, lanes: u32, storage: PhaseMemory, exchange_bytes: u32) -> Self {
        let mut end = WORKGROUP_MEMORY_OFFSET as u64;
        let mut take = |bytes: u64| {
            let start = end;
            end = (start + bytes).next_multiple_of(FRAME_ALIGN as u64);
            start
        };
        let padded = u64::from(shader.invocations().next_multiple_of(lanes));
        // An odd number of cache lines, so that a wave's slots do not all map to the same cache set.
        let slot_bytes = (4 * padded).next_multiple_of(64) | 64;
        let owners = if storage.private_per_wave { padded } else { lanes.into() };
        let all_private = owners * u64::from(shader.private_bytes);
        let is_inside = all_private <= MAX_PRIVATE_BYTES_IN_FRAME;
        take(shader.workgroup_bytes.into());
        Self {
            lanes,
            workgroup_bytes: shader.workgroup_bytes,
            data_bytes: shader.data.len() as u32,
            exchange: take(exchange_bytes.into()),
            exchange_bytes,
            uniform_slots: take(4 * u64::from(storage.uniform_slots)),
            staging: take((STAGING_ROWS * 4 * lanes).into()),
            matrices: take(packed_bytes(shader.entry(), lanes).into()),
            slots: take(slot_bytes * u64::from(storage.slots)),
            slot_bytes,
            private: is_inside.then(|| take(all_private)),
            outside_bytes: if is_inside { 0 } else { all_private },
            private_bytes: shader.private_bytes,
            private_per_wave: storage.private_per_wave,
            watermarks: storage.watermarks,
            end,
        }
    }

    /// The low 32 bits of the offset of a wave's private memory. `wave` is the local invocation index of its first
    /// lane.
    pub fn private_offset(&self, b: &mut Builder, wave: Value) -> Value {
        b.with_constant(Op::Imul, wave, self.private_stride())
    }

    /// The host address of a wave's private memory. `wave` is the local invocation index of its first lane.
    pub fn private_address(&self, b: &mut Builder, wave: Value) -> Value {
        let (low, zero) = (self.private_offset(b, wave), b.i32(0));
        let (start, high) = match self.private {
            Some(start) => (b.emit(Op::FrameAddress, Type::I64, &[], start), zero),
            None => {
                let header = b.emit(Op::FrameAddress, Type::I64, &[], 0);
                let start =
                    b.emit(Op::LoadInvariant, Type::I64, &[header, zero], offset_of!(Header, private_memory) as u64);
                (start, b.with_constant(Op::Umulhi, wave, self.private_stride()))
            }
        };
        let offset = b.pack(Type::I64, low, high);
        b.iadd(start, offset)
    }

    fn private_stride(&self) -> u64 {
        if self.private_per_wave { self.private_bytes.into() } else { 0 }
    }

    /// The offset of a word that is saved across barriers once for the workgroup.
    pub fn uniform_slot(&self, slot: u64) -> u64 {
        self.uniform_slots + 4 * slot
    }

    /// The offset of an array with a word for each invocation, saved across barriers.
    pub fn slot(&self, slot: u64) -> u64 {
        self.slots + self.slot_bytes * slot
    }

    /// The offset of a row of the staging area: a word for each lane, through which vectors pass to scalar code and
    /// back.
    pub fn staging_row(&self, row: u32) -> u64 {
        debug_assert!(row < STAGING_ROWS);
        self.staging + 4 * u64::from(row * self.lanes)
    }
}
