//! Sets of a tile's spans. A *span* of 16×4 pixels is the unit in which attachments are loaded, cleared and stored.

use crate::raster::Rect;
use tachylite::graphics::TileLayout;

/// A bit for each span of a tile, in the order of a sheet.
pub(super) type Spans = u64;

/// The width and the height of a span.
pub(super) const EXTENT: [i32; 2] = [16, 4];
/// The spans in a row of them.
pub(super) const COLUMNS: usize = TileLayout::EXTENT as usize / EXTENT[0] as usize;
/// The cells in a span.
pub(super) const CELLS: usize = (TileLayout::SPAN_PIXELS / TileLayout::CELL_PIXELS) as usize;

/// The spans whose columns and rows lie in `rect`.
#[inline(always)]
fn numbered(Rect { min, max }: Rect) -> Spans {
    const FIRST_COLUMN: Spans = Spans::MAX / ((1 << COLUMNS) - 1);
    let below = |bits: i32| !Spans::MAX.unbounded_shl(bits as u32);
    let rows = below(max[1] * COLUMNS as i32) & !below(min[1] * COLUMNS as i32);
    (FIRST_COLUMN & rows) * (below(max[0]) & !below(min[0]))
}

/// The spans that have a pixel in `rect`, which is part of the tile and not empty.
#[inline(always)]
pub(super) fn touching(rect: Rect) -> Spans {
    numbered(Rect { min: span_of(rect.min, 0), max: span_of(rect.max, 1) })
}

/// The spans that have all their pixels in `rect`, which is part of the tile.
pub(super) fn within(rect: Rect) -> Spans {
    numbered(Rect { min: span_of(rect.min, 1), max: span_of(rect.max, 0) })
}

/// A position in spans, rounded up if `up` is one.
#[inline(always)]
fn span_of([x, y]: [i32; 2], up: i32) -> [i32; 2] {
    [(x + up * (EXTENT[0] - 1)) >> EXTENT[0].ilog2(), (y + up * (EXTENT[1] - 1)) >> EXTENT[1].ilog2()]
}

/// The pixels of a span, within the tile.
#[inline(always)]
pub(super) fn pixels_of(span: usize) -> Rect {
    let min = [(span % COLUMNS) as i32 * EXTENT[0], (span / COLUMNS) as i32 * EXTENT[1]];
    Rect { min, max: [min[0] + EXTENT[0], min[1] + EXTENT[1]] }
}

/// The spans of a set, in order.
#[inline(always)]
pub(super) fn each(mut spans: Spans) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let lowest = (spans != 0).then(|| spans.trailing_zeros() as usize);
            spans &= spans.wrapping_sub(1);
            lowest
        },
    )
}
