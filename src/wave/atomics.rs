//! Atomic operations for a whole wave. They take effect lane by lane, lowest first.

use super::frame::{Frame, STASH_ROWS};
use super::lanes::{self, for_each_lane};
use super::memory::{Offset, Target};
use super::words;
use crate::ir::{Access, AtomicOp, Builder, Mode, Op, Type, Value, Values};

impl Target {
    /// Carries out an atomic operation. Gives the old contents if they are `wanted`.
    pub fn update(
        &self,
        b: &mut Builder,
        frame: &Frame,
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
        if let (Offset::Affine { stride: 0, .. }, Type::I32) = (self.offset, ty)
            && self.access.mode.is_buffer()
            // A sum of floats depends on how it is grouped.
            && let Some(combiner) = self.access.atomic.and_then(AtomicOp::combiner).filter(|&op| op != Op::Fadd)
        {
            return self.update_together(b, frame, [value, expected], combiner, wanted, mask);
        }
        let count = ty.bytes() as usize / 4;
        let inputs: Values =
            [offsets].into_iter().chain(words::split(b, value)).chain(words::split(b, expected)).collect();
        let outputs = if wanted { count as u32 } else { 0 };
        let old = for_each_lane(b, frame, mask, &inputs, outputs, |b, lane| {
            let [value, expected] =
                [1, 1 + count].map(|first| words::join(b, ty, |_, word| lane[first + word as usize]));
            let old = self.at(lane[0]).update_one(b, frame, lane[0], value, expected);
            words::split(b, old)
        });
        if wanted { words::join(b, ty, |_, word| old[word as usize]) } else { b.constant(ty, 0) }
    }

    /// The lanes combine their operands in the frame, so that the word which they share is locked only once.
    fn update_together(
        &self,
        b: &mut Builder,
        frame: &Frame,
        operands: [Value; 2],
        combiner: Op,
        wanted: bool,
        mask: Value,
    ) -> Value {
        let Offset::Affine { first: offset, .. } = self.offset else { unreachable!("the lanes share a word") };
        let (identity, zero, all) = (b.constant(Type::I32, combiner.identity(Type::I32)), b.i32(0), b.bool(true));
        let (access, start) = (Access { mode: Mode::Private, ..self.access }, frame.stash_row(STASH_ROWS - 1));
        let total = Self::in_frame(b, access, start, Offset::Affine { first: zero, stride: 0 });
        total.store(b, frame, &[identity], true, all);
        let of_lower_lanes = total.update(b, frame, operands, wanted, mask);

        let (done, is_empty) = (b.begin_block(), lanes::none(b, mask));
        b.branch_if(is_empty, done, &[zero]);
        let total = total.load(b, &[Type::I32])[0];
        let old = self.at(offset).update_one(b, frame, offset, total, zero);
        let old = b.end_block(done, &[old])[0];
        let old = lanes::spread(b, old, 0);
        let seen = b.apply(combiner, &[old, of_lower_lanes]);
        b.select(mask, seen, zero)
    }

    fn update_one(&self, b: &mut Builder, frame: &Frame, offset: Value, value: Value, expected: Value) -> Value {
        let (ty, all) = (b.ty(value), b.bool(true));
        let op = self.access.atomic.expect("an update is atomic");
        let plain = Self { access: Access { bytes: 4, ..self.access }, ..*self };
        let read = |b: &mut Builder| {
            let words = plain.load(b, &[words::word_type(ty); 2][..ty.bytes() as usize / 4]);
            words::join(b, ty, |_, word| words[word as usize])
        };
        let locked = |b: &mut Builder, op: AtomicOp, value: Value, expected: Value| {
            b.emit(
                Op::Locked,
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
        if ty.bytes() == 4 {
            // Minima, maxima and flags seldom change. A word is read whole, and x86 orders that read well enough.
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
