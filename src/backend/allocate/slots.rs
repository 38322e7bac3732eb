//! Assigns spill slots by linear scan, so that values whose live ranges do not overlap share a slot.

use super::RegAllocator;
use crate::backend::operands::{MachineOp, Reg};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

impl<O: MachineOp> RegAllocator<'_, O> {
    /// The slot of each value that needs one, and the number of slots.
    pub(super) fn assign_slots(&self) -> (Vec<Option<u32>>, u32) {
        let (mut start, mut end) = (self.live.start.clone(), self.live.end.clone());
        let mut is_unclaimed = self.carried_in_slot.clone();
        // Every branch to a label writes its parameters, so their slots are in use from the first branch to the last.
        for (label, &(first, last)) in (0..).zip(&self.live.edges_span) {
            for param in self.code.params(label).iter().map(|param| param.index()) {
                (start[param], end[param]) = (start[param].min(first), end[param].max(last));
            }
        }
        let mut spilled: Vec<usize> = (0..start.len()).filter(|&reg| self.needs_slot[reg]).collect();
        spilled.sort_by_key(|&reg| start[reg]);

        let mut slots = vec![None; start.len()];
        let mut count = 0;
        let mut taken_until = BinaryHeap::new();
        for reg in spilled {
            // The next iteration's value of a spilled loop parameter takes the parameter's own slot, which saves a copy
            // on the back edge. It must be defined inside the loop, after the parameter's last use, and must not have
            // to keep a slot as the parameter of an inner loop. Only one value may claim the slot.
            let param = self.live.passed_to[reg];
            if param != Reg::NONE
                && self.live.end[param.index()] <= start[reg]
                && start[reg] > self.live.start[param.index()]
                && !self.carried_in_slot[reg]
                && std::mem::take(&mut is_unclaimed[param.index()])
            {
                slots[reg] = slots[param.index()];
                continue;
            }
            let slot = match taken_until.peek() {
                Some(&Reverse((until, slot))) if until < start[reg] => {
                    taken_until.pop();
                    slot
                }
                _ => {
                    count += 1;
                    count - 1
                }
            };
            taken_until.push(Reverse((end[reg], slot)));
            slots[reg] = Some(slot);
        }
        (slots, count)
    }
}
