//! Lists the vertices that some runs of a draw use, most of them only once.

use super::Topology;
use super::scene::{Call, Run};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::simd::vectorized;
use std::hint::select_unpredictable;

/// The entries of the table that finds a vertex that was already listed.
const TABLE_LEN: usize = 2048;

#[derive(Default)]
pub(super) struct Listing {
    /// The vertices to shade.
    pub indices: Vec<u32>,
    /// For some vertices, where in `indices` they may be.
    table: Vec<u32>,
    /// For each position of a run, its vertex, and later where in `indices` that is.
    slots: Vec<u32>,
}

/// Where in the list the vertices of a run are.
pub(super) struct Slots<'a> {
    /// By position, and then that of a fan's hub.
    pub all: &'a [u32],
    first_position: u32,
}

impl Slots<'_> {
    #[inline]
    pub fn at(&self, position: u32) -> u32 {
        // A position before the first can only be the hub.
        self.all[(position.wrapping_sub(self.first_position) as usize).min(self.all.len() - 1)]
    }
}

impl Listing {
    /// Adds a run's vertices.
    ///
    /// # Safety
    /// The index buffer must be valid.
    pub unsafe fn add(&mut self, call: &Call, run: &Run) -> Result<Slots<'_>, OutOfMemory> {
        let span = call.state.topology.span(&run.primitives, run.in_strip);
        let hub = (call.state.topology == Topology::TriangleFan).then_some(0..1);
        self.table.try_resize(TABLE_LEN, 0)?;
        self.slots.clear();
        // The loops below write one place past the vertices, which may include a hub.
        self.slots.try_grow(span.len() + 1)?;
        self.indices.try_grow(span.len() + 2)?;
        vectorized!(_simd => {
            for positions in [span.clone()].into_iter().chain(hub) {
                // SAFETY: the caller's promise.
                unsafe { call.draw.read_vertices(run.strip + positions.start..run.strip + positions.end, &mut self.slots) };
            }
            let (least, most) = self.slots.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
            match (most - least) as usize {
                spread if spread < TABLE_LEN.min(self.slots.len()) => self.list_close(least, spread + 1),
                _ => self.list_scattered(),
            }
        });
        Ok(Slots { all: &self.slots, first_position: span.start })
    }

    /// Lists vertices that all lie among `count` from the `least` on, in their order. No step waits for the one before.
    #[inline(always)]
    fn list_close(&mut self, least: u32, count: usize) {
        let (table, first) = (&mut self.table[..TABLE_LEN], self.indices.len() as u32);
        let entry = |vertex: u32| (vertex - least) as usize % TABLE_LEN;
        table[..count].fill(0);
        self.slots.iter().for_each(|&vertex| table[entry(vertex)] = 1);
        if table[..count].iter().fold(1, |all, is_used| all & is_used) != 0 {
            self.indices.extend((0..count as u32).map(|at| least + at));
            return self.slots.iter_mut().for_each(|slot| *slot = *slot - least + first);
        }
        let mut listed = self.indices.len();
        self.indices.resize(listed + count + 1, 0);
        for (at, entry) in (0..).zip(&mut table[..count]) {
            self.indices[listed] = least + at;
            listed += std::mem::replace(entry, listed as u32) as usize;
        }
        self.indices.truncate(listed);
        self.slots.iter_mut().for_each(|slot| *slot = table[entry(*slot)]);
    }

    /// Lists any vertices, and finds those that were listed lately by the low bits of their index.
    fn list_scattered(&mut self) {
        let (table, mut listed) = (&mut self.table[..TABLE_LEN], self.indices.len());
        self.indices.resize(listed + self.slots.len() + 1, 0);
        for slot in &mut self.slots {
            // Whether a vertex is new is a toss-up, so this has no branch. What other runs left does no harm.
            let (vertex, entry) = (*slot, &mut table[*slot as usize % TABLE_LEN]);
            self.indices[listed] = vertex;
            let known = listed.min(*entry as usize);
            let found = select_unpredictable(self.indices[known] == vertex, known, listed);
            (*entry, *slot, listed) = (found as u32, found as u32, listed + usize::from(found == listed));
        }
        self.indices.truncate(listed);
    }
}
