//! Wave code for atomic operations. They take effect lane by lane, lowest first.

use super::frame::{FrameLayout, STAGING_ROWS};
use super::lanes::{self, for_each_lane};
use super::memory::{LaneOffsets, WaveAccess};
use super::words;
use crate::ir::{Access, AtomicOp, Builder, Mode, Op, Type, Value, Values};

impl WaveAccess {
    /// Emits an atomic operation for the lanes in `mask`. Gives the old contents if they are `wanted`, and else zero.
    /// A volatile one writes even if it changes nothing, as a release must.
    pub fn atomic(
        &self,
        b: &mut Builder,
        frame: &FrameLayout,
        [value, expected]: [Value; 2],
        wanted: bool,
        mask: Value,
    ) -> Value {
        let ty = b.ty(value);
        let offsets = self.offset.vector(b);
        let mask = self.in_bounds(b, offsets, ty.bytes(), mask);
        let misalignment = b.with_constant(Op::And, offsets, (ty.bytes() - 1).into());
        let is_aligned = b.with_constant(Op::Ieq, misalignment, 0);
        let mask = b.and(mask, is_aligned);
        if let (LaneOffsets::Affine { stride: 0, .. }, Type::I32) = (self.offset, ty)
            && self.access.mode.is_buffer()
            // A sum of floats depends on how it is grouped.
            && let Some(combiner) = self.access.atomic.and_then(AtomicOp::combiner).filter(|&op| op != Op::Fadd)
        {
            return self.atomic_combined(b, frame, [value, expected], combiner, wanted, mask);
        }
        let done = b.begin_block();
        // Histograms in workgroup memory: each addition takes less than a turn of the loop over the lanes.
        let is_counter = !wanted && self.access.atomic == Some(AtomicOp::Add) && ty == Type::I32;
        if is_counter && self.access.mode == Mode::Workgroup && matches!(self.offset, LaneOffsets::Varying { .. }) {
            lanes::unrolled_if_full(b, frame, mask, [offsets, value], done, |b, [offset, value]| {
                self.at(offset).atomic_scalar(b, frame, offset, value, value);
            });
        }
        let count = ty.bytes() as usize / 4;
        let inputs: Values =
            [offsets].into_iter().chain(words::split(b, value)).chain(words::split(b, expected)).collect();
        let outputs = if wanted { count as u32 } else { 0 };
        let old = for_each_lane(b, frame, mask, &inputs, outputs, |b, lane| {
            let [value, expected] =
                [1, 1 + count].map(|first| words::join(b, ty, |_, word| lane[first + word as usize]));
            let old = self.at(lane[0]).atomic_scalar(b, frame, lane[0], value, expected);
            words::split(b, old)
        });
        let old = b.end_block(done, &old);
        if wanted { words::join(b, ty, |_, word| old[word as usize]) } else { b.constant(ty, 0) }
    }

    /// For lanes that share one address: they combine their operands in the frame first, so that the wave needs only
    /// one locked instruction. Each lane's result is the old contents combined with the operands of the lower lanes.
    fn atomic_combined(
        &self,
        b: &mut Builder,
        frame: &FrameLayout,
        operands: [Value; 2],
        combiner: Op,
        wanted: bool,
        mask: Value,
    ) -> Value {
        let LaneOffsets::Affine { first: offset, .. } = self.offset else { unreachable!("the lanes share a word") };
        let (identity, zero, all) = (b.constant(Type::I32, combiner.identity(Type::I32)), b.i32(0), b.bool(true));
        let (access, start) = (Access { mode: Mode::Private, ..self.access }, frame.staging_row(STAGING_ROWS - 1));
        let total = Self::in_frame(b, access, start, LaneOffsets::Affine { first: zero, stride: 0 });
        total.store(b, frame, &[identity], true, all);
        let of_lower_lanes = total.atomic(b, frame, operands, wanted, mask);

        let (done, is_empty) = (b.begin_block(), lanes::none(b, mask));
        b.branch_if(is_empty, done, &[zero]);
        let total = total.load(b, &[Type::I32])[0];
        let old = self.at(offset).atomic_scalar(b, frame, offset, total, zero);
        let old = b.end_block(done, &[old])[0];
        let old = lanes::affine_vector(b, old, 0);
        let seen = b.apply(combiner, &[old, of_lower_lanes]);
        b.select(mask, seen, zero)
    }

    /// One scalar atomic operation. Those that the CPU lacks become a compare-exchange loop.
    fn atomic_scalar(
        &self,
        b: &mut Builder,
        frame: &FrameLayout,
        offset: Value,
        value: Value,
        expected: Value,
    ) -> Value {
        let (ty, all) = (b.ty(value), b.bool(true));
        let op = self.access.atomic.expect("an update is atomic");
        let plain = Self { access: Access { bytes: 4, ..self.access }, ..*self };
        let read = |b: &mut Builder| {
            let words = plain.load(b, &[words::word_type(ty); 2][..ty.bytes() as usize / 4]);
            words::join(b, ty, |_, word| words[word as usize])
        };
        let locked = |b: &mut Builder, op: AtomicOp, value: Value, expected: Value| {
            b.emit(
                Op::ScalarAtomic,
                b.ty(value),
                &[self.base, offset, value, expected],
                Access { atomic: Some(op), ..self.access }.encode(),
            )
        };
        if !self.access.mode.is_buffer() {
            // One thread runs the workgroup, so plain arithmetic is atomic enough.
            let old = read(b);
            let new = b.after_atomic(op, old, value, expected);
            let words = words::split(b, new);
            plain.store(b, frame, &words, true, all);
            return old;
        }
        if matches!(op, AtomicOp::Add | AtomicOp::CompareExchange) {
            return locked(b, op, value, expected);
        }
        let done = b.begin_block();
        let (retry, _) = b.begin_loop(&[]);
        let old = read(b);
        let new = b.after_atomic(op, old, value, expected);
        let [old_bits, new_bits] = [old, new].map(|value| {
            let words = words::split(b, value);
            words::join(b, ty.as_int(), |_, word| words[word as usize])
        });
        if ty.bytes() == 4 && !self.access.volatile {
            // Minima, maxima and flags seldom change, so skip the locked write. An aligned 32-bit load is atomic, and
            // the fence of an acquire follows it.
            let is_same = b.ieq(new_bits, old_bits);
            b.branch_if(is_same, done, &[old]);
        }
        let seen = locked(b, AtomicOp::CompareExchange, new_bits, old_bits);
        let succeeded = b.ieq(seen, old_bits);
        b.branch_if(succeeded, done, &[old]);
        b.branch(retry, &[]);
        b.end_loop(retry);
        b.end_block_of(&[ty])[0]
    }
}
