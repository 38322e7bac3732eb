//! The memory layout of images, which is linear: row after row.

use crate::abi::ALLOCATION_SHIFT;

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

/// Where the chroma of a Y′CbCr view lies. That may be in other memory than the descriptor's own texels.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct ChromaPlane {
    pub(super) allocation: u32,
    pub(super) offset: u32,
    pub(super) row_pitch: u32,
    pub(super) layer_pitch: u32,
}

impl ChromaPlane {
    /// A plane whose layout is relative to a device address.
    pub fn new(address: u64, MipLayout { offset, row_pitch, layer_pitch, .. }: MipLayout) -> Self {
        let (allocation, offset) = ((address >> ALLOCATION_SHIFT) as u32, offset.wrapping_add(address as u32));
        Self { allocation, offset, row_pitch, layer_pitch }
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

    /// A Y′CbCr view has only one level, so its table starts with its chroma planes instead.
    pub fn of_chroma(planes: [ChromaPlane; 2]) -> Self {
        let mut table = Self::new(&[]);
        bytemuck::bytes_of_mut(&mut table)[..size_of_val(&planes)].copy_from_slice(bytemuck::bytes_of(&planes));
        table
    }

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
