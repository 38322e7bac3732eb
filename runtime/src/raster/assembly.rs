//! Which vertices make up which primitives.

use super::{Draw, Topology};
use std::ops::Range;

impl Topology {
    /// The vertices that a primitive uses.
    pub(super) fn corners(self) -> usize {
        use Topology::*;
        match self {
            PointList => 1,
            LineList | LineStrip | LineListWithAdjacency | LineStripWithAdjacency => 2,
            _ => 3,
        }
    }

    /// The vertices that the first primitive takes, and that each further one does.
    fn steps(self) -> (u32, u32) {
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
        }
    }

    pub(super) fn is_list(self) -> bool {
        self.steps().0 == self.steps().1
    }

    /// The primitives that so many vertices make.
    pub(super) fn primitives(self, vertices: u32) -> u32 {
        let (first, further) = self.steps();
        vertices.checked_sub(first).map_or(0, |rest| rest / further + 1)
    }

    /// The positions in their strip of the vertices that some primitives take, but for the first of a fan.
    pub(super) fn span(self, primitives: &Range<u32>) -> Range<u32> {
        let (first, further) = self.steps();
        primitives.start * further..(primitives.end - 1) * further + first
    }

    /// The positions in its strip of a primitive's vertices, in winding order from the one that provokes by default.
    /// A line or a point repeats its last.
    #[inline]
    pub(super) fn positions(self, primitive: u32) -> [u32; 3] {
        let (start, odd) = (primitive * self.steps().1, primitive & 1);
        match self {
            Self::PointList => [start; 3],
            Self::LineList | Self::LineStrip => [start, start + 1, start + 1],
            Self::LineListWithAdjacency | Self::LineStripWithAdjacency => [start + 1, start + 2, start + 2],
            Self::TriangleList => [start, start + 1, start + 2],
            Self::TriangleStrip => [start, start + 1 + odd, start + 2 - odd],
            Self::TriangleFan => [start + 1, start + 2, 0],
            Self::TriangleListWithAdjacency => [start, start + 2, start + 4],
            Self::TriangleStripWithAdjacency => [start, start + 2 + 2 * odd, start + 4 - 2 * odd],
        }
    }
}

impl Draw {
    /// The index at a position of the draw, as it is stored.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline]
    unsafe fn stored_index(&self, position: u32) -> Option<u32> {
        let indices = self.indices?;
        let offset = (u64::from(self.first) + u64::from(position)) * u64::from(indices.bytes);
        if offset + u64::from(indices.bytes) > indices.buffer.size {
            return Some(0);
        }
        let address = indices.buffer.base + offset;
        // SAFETY: the index lies in the buffer.
        Some(unsafe {
            match indices.bytes {
                4 => (address as *const u32).read_unaligned(),
                2 => (address as *const u16).read_unaligned().into(),
                _ => (address as *const u8).read().into(),
            }
        })
    }

    /// What the shader sees as the base vertex.
    pub(super) fn base_vertex(&self) -> u32 {
        self.indices.map_or(self.first, |indices| indices.vertex_offset as u32)
    }

    /// Calls `visit` with the vertex at each of some positions of the draw.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline]
    pub(super) unsafe fn for_each_vertex(&self, positions: Range<u32>, mut visit: impl FnMut(u32)) {
        let base = self.base_vertex();
        // SAFETY: the caller's promise.
        positions
            .for_each(|position| visit(unsafe { self.stored_index(position) }.unwrap_or(position).wrapping_add(base)));
    }

    /// The position at which the strip that starts at `start` ends, if primitives restart.
    ///
    /// # Safety
    /// The index buffer must be valid.
    pub(super) unsafe fn strip_end(&self, start: u32) -> u32 {
        let Some(indices) = self.indices else { return self.count };
        let restart = Some(u32::MAX >> (32 - 8 * indices.bytes));
        // SAFETY: the caller's promise.
        (start..self.count).find(|&position| unsafe { self.stored_index(position) } == restart).unwrap_or(self.count)
    }
}
