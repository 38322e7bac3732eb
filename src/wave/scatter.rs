//! Wave code for stores that cannot be strided. Where lanes write to the same address, the highest lane wins.

use super::frame::FrameLayout;
use super::lanes::{self, for_each_lane};
use super::memory::{LaneOffsets, WaveAccess};
use crate::ir::{Builder, Op, Type, Value, Values};

impl WaveAccess {
    /// Stores consecutive components at any offsets. It tries, in order: one scalar store if all lanes share the
    /// address, a contiguous store if a run-time test allows, a branch-free scatter, and a loop over the lanes.
    pub fn scatter(&self, b: &mut Builder, frame: &FrameLayout, values: &[Value], mask: Value) {
        let (offsets, bytes) = (self.offset.vector(b), u32::from(self.access.bytes));
        let done = b.begin_block();
        if let LaneOffsets::Affine { stride: 0, .. } = self.offset {
            let last = lanes::highest_lane(b, mask, done);
            let words: Values = values.iter().map(|&value| lanes::extract_lane(b, frame, value, last)).collect();
            let all = b.bool(true);
            self.store(b, frame, &words, true, all);
            b.end_block(done, &[]);
            return;
        }
        if matches!(self.offset, LaneOffsets::Varying { likely_contiguous: true, .. })
            && bytes * values.len() as u32 == 4
        {
            let (sparse, zero) = (b.begin_block(), b.i32(0));
            let first = lanes::extract_lane(b, frame, offsets, zero);
            let offset = LaneOffsets::Affine { first, stride: 4 };
            let consecutive = offset.vector(b);
            let differs = b.ine(offsets, consecutive);
            let is_sparse = lanes::any(b, differs);
            b.branch_if(is_sparse, sparse, &[]);
            if self.size.is_none() {
                // Only active lanes are known to be in bounds. Idle ones may lead them, at offsets that have wrapped.
                let has_wrapped = b.with_constant(Op::Slt, first, 0);
                b.branch_if(has_wrapped, sparse, &[]);
            }
            Self { offset, ..*self }.store(b, frame, values, false, mask);
            b.branch(done, &[]);
            b.end_block_of(&[]);
        }
        let inside = self.in_bounds(b, offsets, bytes * values.len() as u32, mask);
        // The branch-free scatter repeats stores, which a volatile access must not. It also drops whole lanes, although
        // a lane that is out of bounds may have some components in bounds.
        let by_lane = b.begin_block();
        let needs_loop = if values.len() == 1 || self.size.is_none() || self.access.volatile {
            b.bool(self.access.volatile)
        } else {
            let out_of_bounds = lanes::without(b, mask, inside);
            lanes::any(b, out_of_bounds)
        };
        b.branch_if(needs_loop, by_lane, &[]);
        let mut rows: Values = [offsets].iter().chain(values).copied().collect();
        if b.as_constant(inside) != Some(1) {
            // Inactive and out-of-bounds lanes repeat the highest valid lane's store, which saves a branch for each
            // lane.
            let last = lanes::highest_lane(b, inside, done);
            for row in &mut rows {
                let word = lanes::extract_lane(b, frame, *row, last);
                let everywhere = lanes::affine_vector(b, word, 0);
                *row = b.select(inside, *row, everywhere);
            }
        }
        let staged = lanes::stage_vector(b, frame, rows[0]);
        rows[0] = b.i32(staged as u32);
        rows.insert(0, self.base);
        b.emit(Op::ScatterRows, Type::Void, &rows, self.access.encode());
        b.branch(done, &[]);
        b.end_block_of(&[]);

        let inputs: Values =
            [offsets].into_iter().chain(values.iter().map(|&value| b.bitcast(Type::I32, value))).collect();
        for_each_lane(b, frame, mask, &inputs, 0, |b, lane| {
            let all = b.bool(true);
            self.checked_at(lane[0]).store(b, frame, &lane[1..], true, all);
            Values::new()
        });
        b.end_block(done, &[]);
    }
}
