//! Lists the vertices that some runs of a draw use, most of them only once.

use super::Topology;
use super::scene::{Call, Run};
use std::hint::select_unpredictable;

/// The entries of the table that finds a vertex that was already listed.
const RECENT_VERTICES: usize = 2048;

#[derive(Default)]
pub(super) struct Listing {
    /// The vertices to shade.
    pub indices: Vec<u32>,
    /// By the low bits of an index, where in `indices` it may be.
    recent: Vec<u32>,
    /// For each position of a run, where in `indices` its vertex is.
    slots: Vec<u32>,
}

impl Listing {
    /// Adds a run's vertices. The result says where in the list the one at a position of the strip is.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline]
    pub unsafe fn add(&mut self, call: &Call, run: &Run) -> impl Fn(u32) -> u32 {
        self.recent.resize(RECENT_VERTICES, 0);
        let recent = &mut self.recent[..RECENT_VERTICES];
        let span = call.state.topology.span(&run.primitives, run.in_strip);
        let hub = (call.state.topology == Topology::TriangleFan).then_some(0..1);
        let mut listed = self.indices.len();
        self.indices.resize(listed + span.len() + 1, 0);
        self.slots.clear();
        for positions in [span.clone()].into_iter().chain(hub) {
            let list = |index: u32| {
                // Whether a vertex is new is a toss-up, so this has no branch. What other jobs left does no harm.
                let slot = &mut recent[index as usize % RECENT_VERTICES];
                self.indices[listed] = index;
                let known = listed.min(*slot as usize);
                let found = select_unpredictable(self.indices[known] == index, known, listed);
                (*slot, listed) = (found as u32, listed + usize::from(found == listed));
                self.slots.push(*slot);
            };
            // SAFETY: the caller's promise.
            unsafe { call.draw.for_each_vertex(run.strip + positions.start..run.strip + positions.end, list) };
        }
        self.indices.truncate(listed);
        // A position before the span can only be the hub.
        let slots = &self.slots[..];
        move |position| slots[(position.wrapping_sub(span.start) as usize).min(slots.len() - 1)]
    }
}
