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
            Self::PatchList(vertices) => (vertices.into(), vertices.into()),
        }
    }

    /// The vertices of a whole primitive, adjacent ones included.
    pub(super) fn vertices(self) -> u32 {
        self.steps().0
    }

    pub(super) fn is_list(self) -> bool {
        self.steps().0 == self.steps().1
    }

    /// The primitives that so many vertices make.
    pub(super) fn primitives(self, vertices: u32) -> u32 {
        let (first, further) = self.steps();
        vertices.checked_sub(first).map_or(0, |rest| rest / further + 1)
    }

    /// The positions in their strip, which has so many primitives, of the vertices that some of those take, but for the
    /// first of a fan.
    pub(super) fn span(self, primitives: &Range<u32>, in_strip: u32) -> Range<u32> {
        let (first, further) = self.steps();
        let (start, end) = (primitives.start * further, (primitives.end - 1) * further + first);
        if self == Self::TriangleStripWithAdjacency {
            start.saturating_sub(2)..end + u32::from(primitives.end < in_strip)
        } else {
            start..end
        }
    }

    /// Calls `visit` with the position of each vertex of a whole primitive, in the order in which a shader sees them.
    #[inline]
    pub(super) fn for_each_position(self, primitive: u32, in_strip: u32, last_provokes: bool, visit: impl FnMut(u32)) {
        let start = primitive * self.steps().1;
        match self {
            Self::TriangleStrip | Self::TriangleFan => {
                self.positions(primitive, last_provokes).into_iter().for_each(visit)
            }
            Self::TriangleStripWithAdjacency => {
                let before = if primitive == 0 { 1 } else { start - 2 };
                let after = start + if primitive + 1 == in_strip { 5 } else { 6 };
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

    /// The positions in its strip of a primitive's corners, in winding order, with the one that provokes first or last.
    /// A line or a point repeats its last.
    #[inline]
    pub(super) fn positions(self, primitive: u32, last_provokes: bool) -> [u32; 3] {
        let (start, odd) = (primitive * self.steps().1, primitive & 1);
        let in_strip = if last_provokes { [odd, 1 - odd, 2] } else { [0, 1 + odd, 2 - odd] };
        match self {
            Self::PointList | Self::PatchList(_) => [start; 3],
            Self::LineList | Self::LineStrip => [start, start + 1, start + 1],
            Self::LineListWithAdjacency | Self::LineStripWithAdjacency => [start + 1, start + 2, start + 2],
            Self::TriangleList => [start, start + 1, start + 2],
            Self::TriangleStrip => in_strip.map(|step| start + step),
            Self::TriangleFan if last_provokes => [0, start + 1, start + 2],
            Self::TriangleFan => [start + 1, start + 2, 0],
            Self::TriangleListWithAdjacency => [start, start + 2, start + 4],
            Self::TriangleStripWithAdjacency => in_strip.map(|step| start + 2 * step),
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

    /// Appends the vertex at each of some positions of the draw.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline(always)]
    pub(super) unsafe fn read_vertices(&self, positions: Range<u32>, vertices: &mut Vec<u32>) {
        let (base, end) = (self.base_vertex(), vertices.len() + positions.len());
        let Some(indices) = self.indices else { return vertices.extend(positions.map(|at| at.wrapping_add(base))) };
        let offset = |position: u32| {
            ((u64::from(self.first) + u64::from(position)) * u64::from(indices.bytes)).min(indices.buffer.size) as usize
        };
        let (start, len) = (offset(positions.start), offset(positions.end) - offset(positions.start));
        if len != 0 {
            // SAFETY: the bytes lie in the buffer.
            let bytes = unsafe { std::slice::from_raw_parts((indices.buffer.base as *const u8).add(start), len) };
            match indices.bytes {
                4 => vertices
                    .extend(bytes.as_chunks().0.iter().map(|&index| base.wrapping_add(u32::from_le_bytes(index)))),
                2 => vertices.extend(
                    bytes.as_chunks().0.iter().map(|&index| base.wrapping_add(u16::from_le_bytes(index).into())),
                ),
                _ => vertices.extend(bytes.iter().map(|&index| base.wrapping_add(index.into()))),
            }
        }
        // An index past the buffer is zero.
        vertices.resize(end, base);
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
