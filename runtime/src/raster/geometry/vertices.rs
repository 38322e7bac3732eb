//! Buffers of shaded vertices and assembled primitives, which pass from one shader stage to the next.

use super::vertex_cache::VertexCache;
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Statistics;
use crate::raster::scene::{DrawCall, PrimitiveRun};
use crate::raster::tiles::shading::{VertexWork, shade_vertices};
use crate::shader::program::Frame;
use std::ops::{Deref, DerefMut};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::MAX_LANES;

/// The words of shaded vertices. Clearing keeps the memory, so that it need not be zeroed again.
#[derive(Default)]
pub(crate) struct Vertices {
    words: Vec<u32>,
    /// The number of words in use.
    pub used: usize,
}

impl Vertices {
    /// Adds `count` vertices of `words` words. Gives the buffer for a kernel to write them to, padded to whole waves.
    pub fn append(&mut self, count: usize, words: usize) -> Result<Buffer, OutOfMemory> {
        let (start, room) = (self.used, count.next_multiple_of(MAX_LANES) * words);
        if self.words.len() < start + room + BUFFER_PADDING / 4 {
            self.words.try_resize(start + room + BUFFER_PADDING / 4, 0)?;
        }
        self.used += count * words;
        Ok(Buffer { base: self.words[start..].as_mut_ptr().expose_provenance() as u64, size: 4 * room as u64 })
    }

    /// The buffer of all the words in use. `append` has left the padding after it.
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

/// The input primitives of a tessellation control or a geometry kernel.
#[derive(Default)]
pub(crate) struct PrimitiveList {
    pub vertices: Vertices,
    /// For each primitive, its id and then the byte offsets of its vertices.
    pub primitives: Vec<u32>,
}

impl PrimitiveList {
    pub fn clear(&mut self) {
        self.vertices.used = 0;
        self.primitives.clear();
    }

    /// Pads the list to whole waves with copies of the first primitive, and gives the number of real primitives.
    pub fn pad(&mut self, vertices: usize) -> Result<usize, OutOfMemory> {
        self.primitives.try_grow(MAX_LANES * (1 + vertices))?;
        let count = self.primitives.len() / (1 + vertices);
        (count..count.next_multiple_of(MAX_LANES)).for_each(|_| self.primitives.extend_from_within(..=vertices));
        Ok(count)
    }

    /// Replaces the contents with the primitives of `runs`, and runs the vertex shader on their vertices.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn assemble(
        &mut self,
        frame: &mut Frame,
        vertex_cache: &mut VertexCache,
        call: &DrawCall,
        view: u32,
        runs: &[PrimitiveRun],
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        self.clear();
        let (state, words) = (&call.state, call.pipeline.vertex_words());
        for runs in runs.chunk_by(|a, b| a.instance == b.instance) {
            let first = self.vertices.used as u32;
            vertex_cache.indices.clear();
            for run in runs {
                // SAFETY: the caller guarantees that the call's index buffer is valid.
                let slots = unsafe { vertex_cache.add(call, run) }?;
                self.primitives.try_grow(run.primitives.len() * (1 + state.topology.vertices() as usize))?;
                for number in run.primitives.clone() {
                    self.primitives.push(run.first_id.wrapping_add(number));
                    state.topology.for_each_position(
                        number,
                        run.strip_primitives,
                        state.last_vertex_provokes,
                        |position| {
                            self.primitives.push(4 * (first + slots.at(position) * words as u32));
                        },
                    );
                }
            }
            statistics.vertex_invocations += vertex_cache.indices.len() as u64;
            let work = VertexWork { indices: &mut vertex_cache.indices, instance: runs[0].instance, view };
            // SAFETY: the caller guarantees that the call's memory is valid.
            unsafe { shade_vertices(frame, call, work, &mut self.vertices) }?;
        }
        Ok(())
    }
}
