//! The bins: the output of one thread's geometry tasks, which the tiles then read.
//!
//! Unlike the usual list for each tile, primitives are binned by *row* of tiles, each with the range of columns that it
//! touches. So even a huge primitive has few entries. A task's primitives mostly lie close together, so most tiles of a
//! row skip the whole task.

use super::setup::{PrimitiveDetails, ScreenPrimitive};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Rect;
use crate::raster::output_buffer::OutputBuffer;
use fearless_simd::{prelude::*, u8x64};
use std::ops::Range;
use tachylite::graphics::TileLayout;

/// The number of entries that a tile tests with one vector comparison.
const SCAN_WIDTH: usize = u64::BITS as usize;

/// An inclusive range of tile columns.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TileColumns(pub u8, pub u8);

impl TileColumns {
    #[inline(always)]
    pub fn of(rect: Rect) -> Self {
        Self(tile_of(rect.min[0]) as u8, tile_of(rect.max[0] - 1) as u8)
    }

    pub fn contains(self, column: u8) -> bool {
        (self.0 <= column) & (column <= self.1)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }
}

const _: () = assert!(crate::raster::MAX_PIXELS / TileLayout::EXTENT <= 1 << u8::BITS);

fn tile_of(pixel: i32) -> u32 {
    pixel as u32 / TileLayout::EXTENT
}

/// A row of tiles in one layer: the layer times 256, plus the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TileRow(u32);

impl TileRow {
    pub fn all_of(rect: Rect, layer: u32) -> impl Iterator<Item = Self> {
        (tile_of(rect.min[1])..tile_of(rect.max[1] - 1) + 1).map(move |row| Self(layer << 8 | row))
    }

    pub fn layer(self) -> u32 {
        self.0 >> 8
    }

    /// The pixels of one of its tiles.
    pub fn tile(self, column: u8) -> Rect {
        let min = [column, self.0 as u8].map(|at| i32::from(at) * TileLayout::EXTENT as i32);
        Rect { min, max: min.map(|at| at + TileLayout::EXTENT as i32) }
    }
}

/// Says that a primitive touches some columns of one row of tiles.
#[derive(Clone, Copy)]
pub(crate) struct BinEntry {
    row: TileRow,
    primitive: u32,
    columns: TileColumns,
}

/// The work of one step of the scene in one row of tiles.
#[derive(Clone)]
pub(crate) struct Segment {
    pub row: TileRow,
    pub step: u32,
    pub columns: TileColumns,
    /// Empty, unless the step is a geometry task.
    pub entries: Range<u32>,
}

/// The primitives that one task has emitted to one stream.
#[derive(Clone)]
pub(crate) struct CapturedPrimitives {
    pub step: u32,
    pub stream: u32,
    /// In [`Bins::captured_vertices`].
    pub vertices: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Bins {
    pub vertices: OutputBuffer,
    pub primitives: Vec<ScreenPrimitive>,
    pub details: Vec<PrimitiveDetails>,
    pub entries: Vec<BinEntry>,
    /// The first and the last column of each entry of the finished tasks, as separate arrays for vector loads. Each is
    /// padded by [`SCAN_WIDTH`].
    columns: [Vec<u8>; 2],
    /// Scratch space for sorting.
    unsorted: Vec<BinEntry>,
    pub segments: Vec<Segment>,
    /// Once the segments are sorted: each row that has any, with the columns that they touch and their range.
    pub rows: Vec<(TileRow, TileColumns, Range<usize>)>,
    /// For transform feedback: the first word of each captured vertex, primitive by primitive.
    pub captured_vertices: Vec<u32>,
    pub captured: Vec<CapturedPrimitives>,
    /// Whether a primitive was dropped for lack of memory. The task then fails at its end, which keeps error handling
    /// out of the binning loops.
    is_out_of_memory: bool,
}

impl Bins {
    /// Adds a primitive that lies within `bounds`, which is not empty. `fill` makes it in place: copying it would load
    /// across the stores that built it, and stall.
    #[inline(always)]
    pub fn add(&mut self, bounds: Rect, layer: u32, fill: impl FnOnce(&mut ScreenPrimitive)) {
        let (number, columns) = (self.primitives.len(), TileColumns::of(bounds));
        if self.primitives.try_grow(1).is_err() {
            self.is_out_of_memory = true;
            return;
        }
        self.primitives.extend_from_slice(&[ScreenPrimitive::ZERO]);
        fill(&mut self.primitives[number]);
        for row in TileRow::all_of(bounds, layer) {
            self.is_out_of_memory |=
                self.entries.try_push(BinEntry { row, primitive: number as u32, columns }).is_err();
        }
    }

    /// Adds the details of a primitive that is not plain, and gives their index.
    pub fn add_details(&mut self, details: PrimitiveDetails) -> usize {
        let index = self.details.len();
        self.is_out_of_memory |= self.details.try_push(details).is_err();
        index
    }

    /// Appends to `selected` the primitives of those `entries` that touch `column`.
    #[inline(always)]
    pub fn select<'a, S: Simd>(
        &'a self,
        simd: S,
        entries: &Range<u32>,
        column: u8,
        selected: &mut Vec<&'a ScreenPrimitive>,
    ) -> Result<(), OutOfMemory> {
        let (column, end) = (u8x64::splat(simd, column), entries.end as usize);
        // A branch for each entry would be unpredictable, so they are compared as vectors.
        for first in (entries.start as usize..end).step_by(SCAN_WIDTH) {
            let load = |end: usize| u8x64::from_slice(simd, &self.columns[end][first..][..SCAN_WIDTH]);
            let mut found = column.max(load(0)).min(load(1)).simd_eq(column).to_bitmask();
            found &= u64::MAX >> SCAN_WIDTH.saturating_sub(end - first);
            selected.try_grow(SCAN_WIDTH)?;
            while found != 0 {
                selected
                    .push(&self.primitives[self.entries[first + found.trailing_zeros() as usize].primitive as usize]);
                found &= found - 1;
            }
        }
        Ok(())
    }

    /// Sorts a task's entries, which start at `first`, and makes a segment for each row that they touch.
    pub fn finish_task(&mut self, step: u32, first: usize) -> Result<(), OutOfMemory> {
        if self.is_out_of_memory {
            return Err(OutOfMemory);
        }
        sort_by_row(&mut self.entries[first..], &mut self.unsorted)?;
        for (end, columns) in self.columns.iter_mut().enumerate() {
            columns.truncate(first);
            columns.try_grow(self.entries.len() - first + SCAN_WIDTH)?;
            columns.extend(self.entries[first..].iter().map(|entry| [entry.columns.0, entry.columns.1][end]));
            columns.extend([0; SCAN_WIDTH]);
        }
        let mut start = first as u32;
        for entries in self.entries[first..].chunk_by(|a, b| a.row == b.row) {
            let columns = entries.iter().fold(entries[0].columns, |all, entry| all.union(entry.columns));
            let end = start + entries.len() as u32;
            self.segments.try_push(Segment { row: entries[0].row, step, columns, entries: start..end })?;
            start = end;
        }
        Ok(())
    }

    /// Adds the segments of a step that covers a rectangle, which is not empty, with no primitives.
    pub fn add_area(&mut self, step: u32, rect: Rect, layers: &Range<u32>) -> Result<(), OutOfMemory> {
        let (rows, columns) = (layers.clone().flat_map(|layer| TileRow::all_of(rect, layer)), TileColumns::of(rect));
        self.segments.try_extend(rows.map(|row| Segment { row, step, columns, entries: 0..0 }))
    }

    /// Sorts the segments by row and then in command order, and lists the rows.
    pub fn sort_segments(&mut self) -> Result<(), OutOfMemory> {
        self.segments.sort_unstable_by_key(|segment| u64::from(segment.row.0) << 32 | u64::from(segment.step));
        self.rows.clear();
        let mut start = 0;
        for segments in self.segments.chunk_by(|a, b| a.row == b.row) {
            let columns = segments.iter().fold(segments[0].columns, |all, segment| all.union(segment.columns));
            self.rows.try_push((segments[0].row, columns, start..start + segments.len()))?;
            start += segments.len();
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.vertices.used = 0;
        self.captured_vertices.clear();
        self.captured.clear();
        self.primitives.clear();
        self.details.clear();
        self.entries.clear();
        self.segments.clear();
    }
}

/// Sorts by row and then by primitive. It uses a counting sort where the rows lie close together, as those of one layer
/// do.
fn sort_by_row(entries: &mut [BinEntry], unsorted: &mut Vec<BinEntry>) -> Result<(), OutOfMemory> {
    const MAX_ROWS: usize = 64;
    let (first, last) =
        entries.iter().fold((u32::MAX, 0), |(first, last), it| (first.min(it.row.0), last.max(it.row.0)));
    if first >= last {
        return Ok(());
    }
    if entries.len() < MAX_ROWS || (last - first) as usize >= MAX_ROWS {
        // A stable sort would allocate.
        entries.sort_unstable_by_key(|entry| u64::from(entry.row.0) << 32 | u64::from(entry.primitive));
        return Ok(());
    }
    let mut starts = [0; MAX_ROWS];
    let rank = |entry: &BinEntry| (entry.row.0 - first) as usize % MAX_ROWS;
    entries.iter().for_each(|entry| starts[rank(entry)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    unsorted.clear();
    unsorted.try_grow(entries.len())?;
    unsorted.extend_from_slice(entries);
    for entry in unsorted {
        entries[starts[rank(entry)]] = *entry;
        starts[rank(entry)] += 1;
    }
    Ok(())
}
