//! Shaded vertices and primitives, on their way from one stage to the next.

use super::Statistics;
use super::listing::Listing;
use super::scene::{Call, Run};
use super::shading::{VertexWork, shade_vertices};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::program::Frame;
use std::ops::{Deref, DerefMut};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::MAX_LANES;

/// The words of shaded vertices. Memory is kept when they are cleared, and need not be zeroed again.
#[derive(Default)]
pub(super) struct Vertices {
    words: Vec<u32>,
    /// How many of them are in use.
    pub used: usize,
}

impl Vertices {
    /// Adds vertices of so many words each. The record has room for them to be padded to whole waves.
    pub fn append(&mut self, count: usize, words: usize) -> Result<Buffer, OutOfMemory> {
        let (start, room) = (self.used, count.next_multiple_of(MAX_LANES) * words);
        if self.words.len() < start + room + BUFFER_PADDING / 4 {
            self.words.try_resize(start + room + BUFFER_PADDING / 4, 0)?;
        }
        self.used += count * words;
        Ok(Buffer { base: self.words[start..].as_mut_ptr().expose_provenance() as u64, size: 4 * room as u64 })
    }

    /// A record for reading all that is in use. Appending left the padding after it.
    pub fn record(&self) -> Buffer {
        Buffer { base: self.words.as_ptr().expose_provenance() as u64, size: 4 * self.used as u64 }
    }
}

impl Deref for Vertices {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.words
    }
}

impl DerefMut for Vertices {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.words
    }
}

/// Whole primitives, as a control or a geometry kernel takes them.
#[derive(Default)]
pub(super) struct Mesh {
    pub vertices: Vertices,
    /// For each primitive, its id and then the offsets of its vertices.
    pub primitives: Vec<u32>,
}

impl Mesh {
    pub fn clear(&mut self) {
        self.vertices.used = 0;
        self.primitives.clear();
    }

    /// Fills whole waves with copies of the first primitive, and gives the number of true ones.
    pub fn pad(&mut self, vertices: usize) -> Result<usize, OutOfMemory> {
        self.primitives.try_grow(MAX_LANES * (1 + vertices))?;
        let count = self.primitives.len() / (1 + vertices);
        (count..count.next_multiple_of(MAX_LANES)).for_each(|_| self.primitives.extend_from_within(..=vertices));
        Ok(count)
    }

    /// Becomes the primitives of some runs, as the vertex shader leaves them.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn assemble(
        &mut self,
        frame: &mut Frame,
        listing: &mut Listing,
        call: &Call,
        view: u32,
        runs: &[Run],
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        self.clear();
        let (state, words) = (&call.state, call.pipeline.vertex_words());
        for runs in runs.chunk_by(|a, b| a.instance == b.instance) {
            let first = self.vertices.used as u32;
            listing.indices.clear();
            for run in runs {
                // SAFETY: the caller's promise.
                let slots = unsafe { listing.add(call, run) }?;
                self.primitives.try_grow(run.primitives.len() * (1 + state.topology.vertices() as usize))?;
                for number in run.primitives.clone() {
                    self.primitives.push(run.earlier.wrapping_add(number));
                    state.topology.for_each_position(number, run.in_strip, state.last_vertex_provokes, |position| {
                        self.primitives.push(4 * (first + slots.at(position) * words as u32));
                    });
                }
            }
            statistics.vertex_invocations += listing.indices.len() as u64;
            let work = VertexWork { indices: &mut listing.indices, instance: runs[0].instance, view };
            // SAFETY: the caller's promise.
            unsafe { shade_vertices(frame, call, work, &mut self.vertices) }?;
        }
        Ok(())
    }
}
