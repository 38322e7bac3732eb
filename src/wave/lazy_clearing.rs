//! Clears large private or workgroup memory on demand, where a shader seems to use little of it.
//!
//! Such memory has a *watermark*, below which it is valid, and which starts at zero. An access that would pass it first
//! clears more. So a stack costs as much as its depth, whatever its declared size.

use super::divergence::Divergence;
use super::frame::FrameLayout;
use super::lanes;
use super::memory::{AccessOffset, LaneOffsets, WaveAccess};
use crate::ir::{Access, Builder, Mode, Op, Shader, Type, Value};
use crate::passes::LARGE_ARRAY_BYTES;

/// Less workgroup memory is quick to clear at once.
const MIN_LAZY_WORKGROUP_BYTES: u32 = 4 << 10;
/// Workgroup memory is cleared on demand if it has this many bytes for each access that an invocation can make.
const MIN_BYTES_PER_ACCESS: u32 = 32;
/// Each access that may clear takes dozens of instructions, which the estimate of a compile's work leaves out.
const MAX_LAZY_ACCESSES: u32 = 256;
/// How many vectors are cleared at a time.
const VECTORS: u32 = 4;

/// The uniform slots of the watermarks, for the memories that have one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Watermarks {
    pub private: Option<u32>,
    pub workgroup: Option<u32>,
}

impl Watermarks {
    /// Takes the slots from `next_slot` on. The test is not added to cheap accesses in a loop that all lanes run to its
    /// end, which is how a whole array is usually filled or read.
    pub fn choose(shader: &Shader, divergence: &Divergence, next_slot: &mut u32) -> Self {
        let (function, may_be_lazy) = (shader.entry(), !shader.is_stage_kernel());
        let mut is_private_lazy = may_be_lazy && shader.cleared_bytes() >= LARGE_ARRAY_BYTES;
        let (mut private_accesses, mut workgroup_accesses, mut loops) = (0, 0u32, Vec::new());
        for value in function.values() {
            let (inst, is_in_loop) = (&function[value], !loops.is_empty());
            match inst.op {
                Op::Loop => loops.push(value),
                Op::End => _ = loops.pop_if(|&mut start| start == inst.label()),
                // After a barrier each wave has private memory of its own, and the runtime knows no watermark.
                Op::Barrier | Op::RequestAt => is_private_lazy = false,
                Op::LoadAt | Op::StoreAt | Op::AtomicAt => match inst.access().mode {
                    Mode::Workgroup => {
                        workgroup_accesses = if is_in_loop { u32::MAX } else { workgroup_accesses.saturating_add(1) }
                    }
                    mode if mode.is_per_invocation() => {
                        let has_all_lanes = loops.last().is_some_and(|&it| !divergence.loses_lanes(it));
                        let is_sweep = has_all_lanes && divergence.shape(function.args(value)[1]).is_uniform();
                        private_accesses += 1;
                        is_private_lazy &= !is_sweep && private_accesses <= MAX_LAZY_ACCESSES;
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        let ample = workgroup_accesses.saturating_mul(shader.invocations() * MIN_BYTES_PER_ACCESS);
        let is_workgroup_lazy = may_be_lazy
            && workgroup_accesses <= MAX_LAZY_ACCESSES
            && shader.workgroup_bytes >= ample.max(MIN_LAZY_WORKGROUP_BYTES);
        let [private, workgroup] = [is_private_lazy, is_workgroup_lazy].map(|is_lazy| {
            *next_slot += u32::from(is_lazy);
            is_lazy.then(|| *next_slot - 1)
        });
        Self { private, workgroup }
    }
}

/// If the memory of an access has a watermark, raises that past what the lanes of `mask` are about to touch.
pub(super) fn clear_for(
    b: &mut Builder,
    frame: &FrameLayout,
    mode: Mode,
    handle: Value,
    at: AccessOffset,
    mask: Value,
) {
    let (slot, size, stride) = match (frame.watermarks.private, frame.watermarks.workgroup) {
        (Some(slot), _) if mode.is_per_invocation() => (slot, frame.private_bytes, 0),
        (_, Some(slot)) if mode == Mode::Workgroup => (slot, frame.workgroup_bytes, 4),
        _ => return,
    };
    // The frame has room for the whole of the last word.
    let mut padded = *frame;
    padded.workgroup_bytes = frame.workgroup_bytes.next_multiple_of(4);
    let (zero, all, step) = (b.i32(0), b.bool(true), (stride * frame.lanes).max(4));
    let (access, place) = (Access::new(mode, Type::I32), LaneOffsets::Affine { first: zero, stride: 0 });
    let slot = WaveAccess::in_frame(b, access, frame.uniform_slot(slot.into()), place);
    let offsets = at.dynamic.plus(b, at.constant);

    let done = b.begin_block();
    let (repeat, _) = b.begin_loop(&[]);
    let watermark = slot.load(b, &[Type::I32])[0];
    let is_enough = if let LaneOffsets::Affine { first, stride: 0 } = offsets {
        let limit = WaveAccess::offset_limit(b, watermark, at.extent);
        b.ult(first, limit)
    } else {
        let offsets = offsets.vector(b);
        let valid = WaveAccess { size: Some(watermark), ..slot }.in_bounds(b, offsets, at.extent, mask);
        let beyond = lanes::without(b, mask, valid);
        lanes::none(b, beyond)
    };
    b.branch_if(is_enough, done, &[]);
    let is_unfinished = b.with_constant(Op::Ult, watermark, size.into());
    let is_finished = b.not(is_unfinished);
    b.branch_if(is_finished, done, &[]);
    for constant in (0..VECTORS).map(|vector| vector * step) {
        let dynamic = LaneOffsets::Affine { first: watermark, stride };
        let next = AccessOffset { dynamic, upper_bound: u32::MAX, constant, extent: 4 };
        WaveAccess::new(b, &padded, access, handle, next).store(b, frame, &[zero], false, all);
    }
    let raised = b.with_constant(Op::Iadd, watermark, (VECTORS * step).into());
    slot.store(b, frame, &[raised], true, all);
    b.branch(repeat, &[]);
    b.end_loop(repeat);
    b.end_block_of(&[]);
}
