//! The memory layout of images, which is linear: row after row.

/// The padding in bytes after the last texel of a filtered image whose texels are smaller than this. A filter reads
/// each texel together with the next.
pub const TEXEL_PADDING: u32 = 4;

/// The layout of one mip level of one plane, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MipLayout {
    /// Where its first layer or slice starts.
    pub offset: u32,
    /// The stride between rows.
    pub row_pitch: u32,
    /// The stride between array layers, or between the slices of a 3D image.
    pub layer_pitch: u32,
    /// The stride between the samples of a texel.
    pub sample_pitch: u32,
}

impl MipLayout {
    /// The byte offset of a sample of the texel at `[x, y, layer or slice]`.
    #[inline]
    pub const fn texel_offset(&self, texel_bytes: u32, [x, y, z]: [u32; 3], sample: u32) -> usize {
        self.offset as usize
            + sample as usize * self.sample_pitch as usize
            + z as usize * self.layer_pitch as usize
            + y as usize * self.row_pitch as usize
            + x as usize * texel_bytes as usize
    }
}

/// The mip levels of a plane, as shaders read them. Each array fits in two vector registers, so a per-lane lookup is a
/// permute and not a gather.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct LevelTable {
    pub(super) offsets: [u32; LevelTable::MAX_LEVELS],
    pub(super) row_pitches: [u32; LevelTable::MAX_LEVELS],
    pub(super) layer_pitches: [u32; LevelTable::MAX_LEVELS],
}

impl LevelTable {
    /// The maximum number of mip levels in an image.
    pub const MAX_LEVELS: usize = 16;

    /// The table of these levels.
    pub fn new(levels: &[MipLayout]) -> Self {
        let column = |field: fn(&MipLayout) -> u32| std::array::from_fn(|at| levels.get(at).map_or(0, field));
        Self {
            offsets: column(|level| level.offset),
            row_pitches: column(|level| level.row_pitch),
            layer_pitches: column(|level| level.layer_pitch),
        }
    }
}
