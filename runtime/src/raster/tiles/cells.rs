//! The fragments that wait to be shaded, as a list of cells, and the removal of those that later ones replace.
//!
//! Code that handles masks of samples takes their maximum number as `SAMPLES`: one, or else [`MAX_SAMPLES`].
//!
//! [`MAX_SAMPLES`]: tachylite::graphics::MAX_SAMPLES

use super::spans::{self, Spans};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use tachylite::graphics::TileLayout;

/// The width and the height of a cell.
pub(super) const EXTENT: i32 = 4;
/// The cells in a row of a tile.
pub(super) const COLUMNS: usize = TileLayout::EXTENT as usize / EXTENT as usize;
/// The cells in a tile.
pub(super) const COUNT: usize = COLUMNS * COLUMNS;
/// The pixels in a cell.
pub(super) const PIXELS: usize = TileLayout::CELL_PIXELS as usize;

/// The column and the row in the tile of each cell's first pixel.
pub(super) static POSITIONS: [[f32; 2]; COUNT] = {
    let (mut positions, mut cell) = ([[0.0; 2]; COUNT], 0);
    while cell < COUNT {
        let [x, y] = TileLayout::pixel_at((cell * PIXELS) as u32);
        (positions[cell], cell) = ([x as f32, y as f32], cell + 1);
    }
    positions
};

/// For each sample, a bit for each pixel of a cell.
pub(super) type Masks<const SAMPLES: usize> = [u16; SAMPLES];

/// The samples of one cell that one primitive covers.
#[derive(Clone, Copy)]
pub(super) struct CoveredCell<const SAMPLES: usize> {
    pub primitive: u16,
    /// The cell's index in a sheet.
    pub place: u8,
    pub masks: Masks<SAMPLES>,
}

impl<const SAMPLES: usize> CoveredCell<SAMPLES> {
    pub const EMPTY: Self = Self { primitive: 0, place: 0, masks: [0; SAMPLES] };

    /// The pixels that have any sample covered.
    #[inline(always)]
    pub fn pixels(&self) -> u16 {
        if SAMPLES == 1 {
            return self.masks[0];
        }
        let all: u128 = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.masks));
        let four = all as u64 | (all >> 64) as u64;
        let two = four as u32 | (four >> 32) as u32;
        two as u16 | (two >> 16) as u16
    }
}

/// Makes sure that a list has `len` items. The lists of a tile are written past their ends and then lengthened by one
/// or by zero, which takes no branch, so they keep their lengths apart from their memory.
#[inline(always)]
pub(super) fn make_room<T: Clone>(items: &mut Vec<T>, len: usize, filler: T) -> Result<(), OutOfMemory> {
    if items.len() < len { items.try_resize(len, filler) } else { Ok(()) }
}

/// Hidden-surface removal. It goes through a tile's cells from the last to the first, and remembers which samples a
/// later fragment replaces. All the fragments have passed their tests in order, so this holds for any depth function.
pub(super) struct Replaced<const SAMPLES: usize>([Masks<SAMPLES>; COUNT]);

impl<const SAMPLES: usize> Replaced<SAMPLES> {
    pub fn none() -> Self {
        Self([[0; SAMPLES]; COUNT])
    }

    /// Takes in the cells of one draw. If they `can_be_hidden`, they lose the samples that are replaced later.
    #[inline(always)]
    pub fn visit(&mut self, cells: &mut [CoveredCell<SAMPLES>], can_be_hidden: bool, replaces: bool) {
        let [hidden, replacing] = [can_be_hidden, replaces].map(|is| if is { u16::MAX } else { 0 });
        for cell in cells.iter_mut().rev() {
            let (own, later) = (cell.masks, self.0[usize::from(cell.place)]);
            for sample in 0..SAMPLES {
                cell.masks[sample] = own[sample] & !(later[sample] & hidden);
                self.0[usize::from(cell.place)][sample] = later[sample] | own[sample] & replacing;
            }
        }
    }

    /// Those of `candidates` in which all `samples` of every pixel are replaced.
    pub fn whole_spans(&self, candidates: Spans, samples: usize) -> Spans {
        let is_whole = |span: usize| {
            let masks =
                self.0[span * spans::CELLS..][..spans::CELLS].iter().flat_map(|masks| masks.iter().take(samples));
            masks.fold(u16::MAX, |all, mask| all & mask) == u16::MAX
        };
        spans::each(candidates).fold(0, |whole, span| whole | Spans::from(is_whole(span)) << span)
    }
}
