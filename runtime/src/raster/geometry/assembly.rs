//! Input assembly: which vertices make up each primitive of a topology, and reading the index buffer.
//!
//! A *position* counts the vertices of a draw or a strip in order, before any index is looked up. A *strip* is what
//! lies between two primitive restarts, whatever the topology.

use crate::raster::{Draw, Indices, Topology};
use std::ops::Range;

impl Topology {
    /// The vertices of a rasterised primitive, without adjacent ones.
    pub(crate) fn corners(self) -> usize {
        use Topology::*;
        match self {
            PointList => 1,
            LineList | LineStrip | LineListWithAdjacency | LineStripWithAdjacency => 2,
            _ => 3,
        }
    }

    /// The number of vertices that the first primitive consumes, and that each further one adds.
    fn vertex_counts(self) -> (u32, u32) {
        match self {
            Self::PointList => (1, 1),
            Self::LineList => (2, 2),
            Self::LineStrip => (2, 1),
            Self::TriangleList => (3, 3),
            Self::TriangleStrip | Self::TriangleFan => (3, 1),
            Self::LineListWithAdjacency => (4, 4),
            Self::LineStripWithAdjacency => (4, 1),
            Self::TriangleListWithAdjacency => (6, 6),
            Self::TriangleStripWithAdjacency => (6, 2),
            Self::PatchList(vertices) => (vertices.into(), vertices.into()),
        }
    }

    /// The vertices of a whole primitive, adjacent ones included.
    pub(crate) fn vertices(self) -> u32 {
        self.vertex_counts().0
    }

    pub(crate) fn is_list(self) -> bool {
        self.vertex_counts().0 == self.vertex_counts().1
    }

    /// The number of whole primitives in a strip of `vertices`.
    pub(crate) fn primitives(self, vertices: u32) -> u32 {
        let (first, further) = self.vertex_counts();
        vertices.checked_sub(first).map_or(0, |rest| rest / further + 1)
    }

    /// The positions of the vertices that `primitives` use, in a strip of `strip_primitives`. A fan's hub is not
    /// included.
    pub(crate) fn span(self, primitives: &Range<u32>, strip_primitives: u32) -> Range<u32> {
        let (first, further) = self.vertex_counts();
        let (start, end) = (primitives.start * further, (primitives.end - 1) * further + first);
        if self == Self::TriangleStripWithAdjacency {
            start.saturating_sub(2)..end + u32::from(primitives.end < strip_primitives)
        } else {
            start..end
        }
    }

    /// Calls `visit` with the position of each vertex of a whole primitive, in the order in which a shader sees them.
    #[inline]
    pub(crate) fn for_each_position(
        self,
        primitive: u32,
        strip_primitives: u32,
        last_provokes: bool,
        visit: impl FnMut(u32),
    ) {
        let start = primitive * self.vertex_counts().1;
        match self {
            Self::TriangleStrip | Self::TriangleFan => {
                self.positions(primitive, last_provokes).into_iter().for_each(visit)
            }
            Self::TriangleStripWithAdjacency => {
                let before = if primitive == 0 { 1 } else { start - 2 };
                let after = start + if primitive + 1 == strip_primitives { 5 } else { 6 };
                let positions = match (primitive % 2, last_provokes) {
                    (0, _) => [start, before, start + 2, after, start + 4, start + 3],
                    (_, false) => [start, start + 3, start + 4, after, start + 2, before],
                    (_, true) => [start + 2, before, start, start + 3, start + 4, after],
                };
                positions.into_iter().for_each(visit);
            }
            _ => (start..start + self.vertices()).for_each(visit),
        }
    }

    /// The positions of a primitive's vertices in its strip, in winding order, with the provoking vertex first or last.
    /// A line or a point repeats its last vertex.
    #[inline]
    pub(crate) fn positions(self, primitive: u32, last_provokes: bool) -> [u32; 3] {
        let (start, odd) = (primitive * self.vertex_counts().1, primitive & 1);
        let order = if last_provokes { [odd, 1 - odd, 2] } else { [0, 1 + odd, 2 - odd] };
        match self {
            Self::PointList | Self::PatchList(_) => [start; 3],
            Self::LineList | Self::LineStrip => [start, start + 1, start + 1],
            Self::LineListWithAdjacency | Self::LineStripWithAdjacency => [start + 1, start + 2, start + 2],
            Self::TriangleList => [start, start + 1, start + 2],
            Self::TriangleStrip => order.map(|step| start + step),
            Self::TriangleFan if last_provokes => [0, start + 1, start + 2],
            Self::TriangleFan => [start + 1, start + 2, 0],
            Self::TriangleListWithAdjacency => [start, start + 2, start + 4],
            Self::TriangleStripWithAdjacency => order.map(|step| start + 2 * step),
        }
    }
}

impl Draw {
    /// The bytes of the indices at `positions`, as far as they lie in the buffer.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline(always)]
    unsafe fn index_bytes(&self, indices: Indices, positions: Range<u32>) -> &[u8] {
        let offset = |position: u32| {
            ((u64::from(self.first) + u64::from(position)) * u64::from(indices.bytes)).min(indices.buffer.size) as usize
        };
        let start = offset(positions.start);
        match offset(positions.end) - start {
            0 => &[],
            // SAFETY: the bytes lie in the buffer.
            len => unsafe { std::slice::from_raw_parts((indices.buffer.base as *const u8).add(start), len) },
        }
    }

    /// What the shader sees as the base vertex.
    pub(crate) fn base_vertex(&self) -> u32 {
        self.indices.map_or(self.first, |indices| indices.vertex_offset as u32)
    }

    /// Appends the vertex index of each of `positions`.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline(always)]
    pub(crate) unsafe fn read_vertices(&self, positions: Range<u32>, vertices: &mut Vec<u32>) {
        let (base, end) = (self.base_vertex(), vertices.len() + positions.len());
        let Some(indices) = self.indices else { return vertices.extend(positions.map(|at| at.wrapping_add(base))) };
        // SAFETY: the caller's promise.
        let bytes = unsafe { self.index_bytes(indices, positions) };
        match indices.bytes {
            4 => vertices.extend(bytes.as_chunks().0.iter().map(|&index| base.wrapping_add(u32::from_le_bytes(index)))),
            2 => vertices
                .extend(bytes.as_chunks().0.iter().map(|&index| base.wrapping_add(u16::from_le_bytes(index).into()))),
            _ => vertices.extend(bytes.iter().map(|&index| base.wrapping_add(index.into()))),
        }
        // An index past the buffer is zero.
        vertices.resize(end, base);
    }

    /// The position of the first primitive restart index from `start` on, or else the end of the draw.
    ///
    /// # Safety
    /// The index buffer must be valid.
    pub(crate) unsafe fn strip_end(&self, start: u32) -> u32 {
        let Some(indices) = self.indices else { return self.count };
        // SAFETY: the caller's promise.
        let bytes = unsafe { self.index_bytes(indices, start..self.count) };
        let found = match indices.bytes {
            4 => first_restart::<4>(bytes),
            2 => first_restart::<2>(bytes),
            _ => first_restart::<1>(bytes),
        };
        found.map_or(self.count, |at| start + at as u32)
    }
}

/// The number of the first index of `SIZE` bytes that is all ones.
fn first_restart<const SIZE: usize>(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    let (indices, is_restart) = (bytes.as_chunks::<SIZE>().0, |index: &[u8; SIZE]| *index == [u8::MAX; SIZE]);
    // With no early exit inside a block, it is tested as vectors.
    let has_none = |block: &&[_; BLOCK]| !block.iter().fold(false, |any, index| any | is_restart(index));
    let skipped = BLOCK * indices.as_chunks().0.iter().take_while(has_none).count();
    indices[skipped..].iter().position(is_restart).map(|at| skipped + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_found_in_any_block_and_only_where_an_index_starts() {
        for at in 0..100 {
            let mut bytes = [[0, u8::MAX], [u8::MAX, 0]].as_flattened().repeat(50);
            assert_eq!(first_restart::<2>(&bytes), None);
            bytes[2 * at..][..2].fill(u8::MAX);
            assert_eq!(first_restart::<2>(&bytes), Some(at));
        }
    }
}
