//! What one thread's geometry jobs leave for the tiles.
//!
//! Primitives are sorted by rows of tiles, each with the columns that it touches. That keeps a primitive's entries few
//! even when it is huge, and since a job's primitives mostly lie together, most tiles of a row skip the whole job.

use super::Rect;
use super::feedback::Captured;
use super::mesh::Vertices;
use super::setup::Shape;
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use fearless_simd::{prelude::*, u8x64};
use std::ops::Range;
use tachylite::graphics::TileLayout;

/// The entries that a tile tests at once.
const SCANNED: usize = u64::BITS as usize;

/// The first and the last column of tiles.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Columns(pub u8, pub u8);

impl Columns {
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

const _: () = assert!(super::MAX_PIXELS / TileLayout::EXTENT <= 1 << u8::BITS);

fn tile_of(pixel: i32) -> u32 {
    pixel as u32 / TileLayout::EXTENT
}

/// A row of tiles in one layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Row(u32);

impl Row {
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

#[derive(Clone, Copy)]
pub(super) struct Entry {
    row: Row,
    shape: u32,
    columns: Columns,
}

/// What one step of the scene does in one row.
#[derive(Clone)]
pub(super) struct Segment {
    pub row: Row,
    pub step: u32,
    pub columns: Columns,
    /// For a job: which bins have its results, and its entries there.
    pub bins: u32,
    pub entries: Range<u32>,
}

#[derive(Default)]
pub(super) struct Bins {
    pub vertices: Vertices,
    pub shapes: Vec<Shape>,
    /// For each piece of a clipped primitive: the weights of the second and third vertex at each corner.
    pub weights: Vec<[[f32; 2]; 3]>,
    pub entries: Vec<Entry>,
    /// The first and the last column of each entry of the finished jobs, and then [`SCANNED`] more.
    columns: [Vec<u8>; 2],
    unsorted: Vec<Entry>,
    pub segments: Vec<Segment>,
    /// For transform feedback, the word at which each vertex of each primitive starts.
    pub captured_vertices: Vec<u32>,
    pub captured: Vec<Captured>,
    /// Whether a shape was dropped for lack of memory. The job then fails at its end, which keeps results out of the
    /// loops that bin.
    is_exhausted: bool,
}

impl Bins {
    /// Adds a shape that lies within `bounds`, which is not empty.
    #[inline(always)]
    pub fn add(&mut self, shape: Shape, bounds: Rect, layer: u32) {
        let (number, columns) = (self.shapes.len() as u32, Columns::of(bounds));
        let mut entries = Row::all_of(bounds, layer).map(|row| Entry { row, shape: number, columns });
        if self.shapes.try_push(shape).and_then(|()| entries.try_for_each(|it| self.entries.try_push(it))).is_err() {
            self.is_exhausted = true;
        }
    }

    /// Adds the weights of a piece of a clipped primitive.
    pub fn add_weights(&mut self, weights: Option<[[f32; 2]; 3]>) {
        self.is_exhausted |= self.weights.try_extend(weights).is_err();
    }

    /// Adds the shapes that some entries have in a column to `selected`.
    #[inline(always)]
    pub fn select<'a, S: Simd>(
        &'a self,
        simd: S,
        entries: &Range<u32>,
        column: u8,
        selected: &mut Vec<&'a Shape>,
    ) -> Result<(), OutOfMemory> {
        let (column, end) = (u8x64::splat(simd, column), entries.end as usize);
        // Which entries those are can be a toss-up, so many are tested for each branch.
        for first in (entries.start as usize..end).step_by(SCANNED) {
            let load = |end: usize| u8x64::from_slice(simd, &self.columns[end][first..][..SCANNED]);
            let mut found = column.max(load(0)).min(load(1)).simd_eq(column).to_bitmask();
            found &= u64::MAX >> SCANNED.saturating_sub(end - first);
            selected.try_grow(SCANNED)?;
            while found != 0 {
                selected.push(&self.shapes[self.entries[first + found.trailing_zeros() as usize].shape as usize]);
                found &= found - 1;
            }
        }
        Ok(())
    }

    /// Sorts the entries from `first` on, which are all of one job, into its segments.
    pub fn finish_job(&mut self, step: u32, first: usize) -> Result<(), OutOfMemory> {
        if self.is_exhausted {
            return Err(OutOfMemory);
        }
        sort_by_row(&mut self.entries[first..], &mut self.unsorted)?;
        for (end, columns) in self.columns.iter_mut().enumerate() {
            columns.truncate(first);
            columns.try_grow(self.entries.len() - first + SCANNED)?;
            columns.extend(self.entries[first..].iter().map(|entry| [entry.columns.0, entry.columns.1][end]));
            columns.extend([0; SCANNED]);
        }
        let mut start = first as u32;
        for entries in self.entries[first..].chunk_by(|a, b| a.row == b.row) {
            let columns = entries.iter().fold(entries[0].columns, |all, entry| all.union(entry.columns));
            let end = start + entries.len() as u32;
            self.segments.try_push(Segment { row: entries[0].row, step, columns, bins: 0, entries: start..end })?;
            start = end;
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.vertices.used = 0;
        self.captured_vertices.clear();
        self.captured.clear();
        self.shapes.clear();
        self.weights.clear();
        self.entries.clear();
        self.segments.clear();
    }
}

/// Sorts by row and then by shape. It counts where the rows lie close together, as those of one layer do.
fn sort_by_row(entries: &mut [Entry], unsorted: &mut Vec<Entry>) -> Result<(), OutOfMemory> {
    const MAX_ROWS: usize = 64;
    let (first, last) =
        entries.iter().fold((u32::MAX, 0), |(first, last), it| (first.min(it.row.0), last.max(it.row.0)));
    if first >= last {
        return Ok(());
    }
    if entries.len() < MAX_ROWS || (last - first) as usize >= MAX_ROWS {
        // A stable sort would allocate.
        entries.sort_unstable_by_key(|entry| u64::from(entry.row.0) << 32 | u64::from(entry.shape));
        return Ok(());
    }
    let mut places = [0; MAX_ROWS];
    let rank = |entry: &Entry| (entry.row.0 - first) as usize % MAX_ROWS;
    entries.iter().for_each(|entry| places[rank(entry)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    unsorted.clear();
    unsorted.try_grow(entries.len())?;
    unsorted.extend_from_slice(entries);
    for entry in unsorted {
        entries[places[rank(entry)]] = *entry;
        places[rank(entry)] += 1;
    }
    Ok(())
}
