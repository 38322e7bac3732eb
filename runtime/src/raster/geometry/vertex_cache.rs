//! A post-transform vertex cache: removes duplicates from a task's vertex indices, so that most vertices are shaded
//! once.
//!
//! It runs before shading. It gives a list of indices to shade, and for each position of the draw a *slot* in that
//! list.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Topology;
use crate::raster::scene::{DrawCall, PrimitiveRun};
use crate::simd::vectorized;
use std::hint::select_unpredictable;

/// The entries of the direct-mapped table.
const TABLE_LEN: usize = 2048;

#[derive(Default)]
pub(crate) struct VertexCache {
    /// The indices of the vertices to shade.
    pub indices: Vec<u32>,
    /// A candidate slot for each hashed vertex index. It may be stale, so a hit is confirmed against `indices`.
    table: Vec<u32>,
    /// For each position of the current run: first its vertex index, which is then replaced by its slot.
    slots: Vec<u32>,
}

/// The slots of a run's vertices.
pub(crate) struct Slots<'a> {
    /// In order of position. A fan's hub comes last.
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

impl VertexCache {
    /// Adds a run's vertices.
    ///
    /// # Safety
    /// The index buffer must be valid.
    pub unsafe fn add(&mut self, call: &DrawCall, run: &PrimitiveRun) -> Result<Slots<'_>, OutOfMemory> {
        let span = call.state.topology.span(&run.primitives, run.strip_primitives);
        let hub = (call.state.topology == Topology::TriangleFan).then_some(0..1);
        self.table.try_resize(TABLE_LEN, 0)?;
        self.slots.clear();
        // A fan adds its hub, and the branchless loops below write one element past the last vertex.
        self.slots.try_grow(span.len() + 1)?;
        self.indices.try_grow(span.len() + 2)?;
        vectorized!(_simd => {
            if call.draw.indices.is_none() && hub.is_none() {
                // No vertex can come twice.
                self.slots.extend(self.indices.len() as u32..(self.indices.len() + span.len()) as u32);
                // SAFETY: there is no index buffer.
                return unsafe { call.draw.read_vertices(span.clone(), &mut self.indices) };
            }
            for positions in [span.clone()].into_iter().chain(hub) {
                // SAFETY: the caller guarantees that the index buffer is valid.
                unsafe { call.draw.read_vertices(run.strip + positions.start..run.strip + positions.end, &mut self.slots) };
            }
            let (min, max) = self.slots.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
            match (max - min) as usize {
                spread if spread < TABLE_LEN.min(self.slots.len()) => self.add_dense(min, spread + 1),
                _ => self.add_hashed(),
            }
        });
        Ok(Slots { all: &self.slots, first_position: span.start })
    }

    /// Adds indices that all lie in `min..min + count`: marks those that are used, and then compacts them in order.
    /// Unlike hashing, no lookup depends on the one before.
    #[inline(always)]
    fn add_dense(&mut self, min: u32, count: usize) {
        let (table, first) = (&mut self.table[..TABLE_LEN], self.indices.len() as u32);
        let entry = |vertex: u32| (vertex - min) as usize % TABLE_LEN;
        table[..count].fill(0);
        self.slots.iter().for_each(|&vertex| table[entry(vertex)] = 1);
        if table[..count].iter().fold(1, |all, is_used| all & is_used) != 0 {
            self.indices.extend((0..count as u32).map(|at| min + at));
            return self.slots.iter_mut().for_each(|slot| *slot = *slot - min + first);
        }
        let mut len = self.indices.len();
        self.indices.resize(len + count + 1, 0);
        for (at, entry) in (0..).zip(&mut table[..count]) {
            self.indices[len] = min + at;
            len += std::mem::replace(entry, len as u32) as usize;
        }
        self.indices.truncate(len);
        self.slots.iter_mut().for_each(|slot| *slot = table[entry(*slot)]);
    }

    /// Adds arbitrary indices, and finds recent duplicates in the table by their low bits.
    fn add_hashed(&mut self) {
        let (table, mut len) = (&mut self.table[..TABLE_LEN], self.indices.len());
        self.indices.resize(len + self.slots.len() + 1, 0);
        for slot in &mut self.slots {
            // Hits are unpredictable, so this has no branch. Stale entries from other runs only miss.
            let (vertex, entry) = (*slot, &mut table[*slot as usize % TABLE_LEN]);
            self.indices[len] = vertex;
            let known = len.min(*entry as usize);
            let found = select_unpredictable(self.indices[known] == vertex, known, len);
            (*entry, *slot, len) = (found as u32, found as u32, len + usize::from(found == len));
        }
        self.indices.truncate(len);
    }
}
