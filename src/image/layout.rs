//! Where texels lie in memory: row after row.

/// How many bytes must follow the last texel of an image that is filtered, if a texel is narrower than that. A filter
/// reads each texel together with the next.
pub const TEXEL_PADDING: u32 = 4;

/// The place of one mip level of one plane, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// Where its first layer or slice starts.
    pub offset: u32,
    /// From one row to the next.
    pub row_pitch: u32,
    /// From one array layer, or one slice of a 3D image, to the next.
    pub layer_pitch: u32,
    /// From one sample of a texel to the next.
    pub sample_pitch: u32,
}

impl Level {
    /// Where a sample of the texel at `[x, y, layer or slice]` lies.
    #[inline]
    pub const fn texel_offset(&self, texel_bytes: u32, [x, y, z]: [u32; 3], sample: u32) -> usize {
        self.offset as usize
            + sample as usize * self.sample_pitch as usize
            + z as usize * self.layer_pitch as usize
            + y as usize * self.row_pitch as usize
            + x as usize * texel_bytes as usize
    }
}

/// The levels of a plane, as shaders read them. Each field fits in two vector registers, so finding it takes no gather.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct LevelTable {
    pub(super) offsets: [u32; LevelTable::LEVELS],
    pub(super) row_pitches: [u32; LevelTable::LEVELS],
    pub(super) layer_pitches: [u32; LevelTable::LEVELS],
}

impl LevelTable {
    /// The most levels that an image may have.
    pub const LEVELS: usize = 16;

    /// The table of these levels.
    pub fn new(levels: &[Level]) -> Self {
        let column = |field: fn(&Level) -> u32| std::array::from_fn(|at| levels.get(at).map_or(0, field));
        Self {
            offsets: column(|level| level.offset),
            row_pitches: column(|level| level.row_pitch),
            layer_pitches: column(|level| level.layer_pitch),
        }
    }
}
