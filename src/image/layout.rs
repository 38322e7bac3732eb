//! Where texels lie in memory.

/// The order of the texels in one layer or slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tiling {
    /// Row after row.
    #[default]
    Linear,
    /// Rows of 4x4 tiles, each of them row after row, so that a filter's texels mostly share a cache line.
    Tiled,
}

impl Tiling {
    /// The base-2 logarithm of a tile's width and height.
    pub const fn shift(self) -> u32 {
        match self {
            Self::Linear => 0,
            Self::Tiled => 2,
        }
    }

    /// The width and height of a tile. So many texels of a row lie together, and extents are padded to a multiple.
    pub const fn tile_extent(self) -> u32 {
        1 << self.shift()
    }
}

/// The place of one mip level of one plane, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// Where its first layer or slice starts.
    pub offset: u32,
    /// From one row of tiles to the next. In linear tiling that is a row of texels.
    pub row_pitch: u32,
    /// From one array layer, or one slice of a 3D image, to the next.
    pub layer_pitch: u32,
    /// From one sample of a texel to the next.
    pub sample_pitch: u32,
}

impl Level {
    /// Where a sample of the texel at `[x, y, layer or slice]` lies.
    #[inline]
    pub const fn texel_offset(&self, tiling: Tiling, texel_bytes: u32, [x, y, z]: [u32; 3], sample: u32) -> usize {
        let (shift, mask) = (tiling.shift(), tiling.tile_extent() - 1);
        let in_row = ((x & !mask) + (y & mask)) << shift | x & mask;
        self.offset as usize
            + sample as usize * self.sample_pitch as usize
            + z as usize * self.layer_pitch as usize
            + (y >> shift) as usize * self.row_pitch as usize
            + in_row as usize * texel_bytes as usize
    }
}
