//! The memory layout of images, which is linear, row after row, unless they can be partly resident.

use crate::abi::{ALLOCATION_SHIFT, SPARSE_PAGE_BITS};

/// The padding in bytes after the last texel of a filtered image whose texels are smaller than this. A filter reads
/// each texel together with the next.
pub const TEXEL_PADDING: u32 = 4;

/// How a level is cut into tiles, each of which fills one sparse page, row after row. The default is linear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiling {
    /// The logarithm of the bytes in a row of a tile, or zero if there are no tiles.
    pub(super) row_bits: u8,
    /// The logarithm of the slices in a tile.
    pub(super) depth_bits: u8,
}

impl Tiling {
    /// Vulkan's standard sparse image block shape for single-sampled texel blocks of a size, if there is one.
    pub fn standard(block_bytes: u32, is_volume: bool) -> Option<Self> {
        const FLAT: [(u8, u8); 5] = [(8, 0), (9, 0), (9, 0), (10, 0), (10, 0)];
        const VOLUME: [(u8, u8); 5] = [(6, 5), (6, 5), (7, 4), (8, 4), (8, 4)];
        let shapes = if is_volume { VOLUME } else { FLAT };
        let &(row_bits, depth_bits) =
            shapes.get(block_bytes.is_power_of_two().then(|| block_bytes.ilog2() as usize)?)?;
        Some(Self { row_bits, depth_bits })
    }

    /// The bytes in a row of a tile, if there are tiles.
    #[inline]
    pub const fn row_bytes(self) -> Option<u32> {
        if self.row_bits == 0 { None } else { Some(1 << self.row_bits) }
    }

    /// The size of a tile, in texel blocks of `block_bytes`.
    pub fn extent(self, block_bytes: u32) -> [u32; 3] {
        let (row, depth) = (1 << self.row_bits, 1 << self.depth_bits);
        [row / block_bytes, (1 << SPARSE_PAGE_BITS) / row / depth, depth]
    }
}

/// The layout of one mip level of one plane, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MipLayout {
    /// Where its first layer or slice starts.
    pub offset: u32,
    /// The stride between rows, or between rows of tiles.
    pub row_pitch: u32,
    /// The stride between array layers, or between the slices of a 3D image or of its tiles.
    pub layer_pitch: u32,
    /// The stride between the samples of a texel.
    pub sample_pitch: u32,
    /// The shape of its tiles.
    pub tiling: Tiling,
}

impl MipLayout {
    /// The byte offset of a sample of the texel at `[x, y, layer or slice]`.
    #[inline]
    pub const fn texel_offset(&self, texel_bytes: u32, [x, y, z]: [u32; 3], sample: u32) -> usize {
        let (start, x, y, z) = (self.offset as usize, x as usize * texel_bytes as usize, y as usize, z as usize);
        let (row_pitch, layer_pitch) = (self.row_pitch as usize, self.layer_pitch as usize);
        let (row_bits, depth_bits) = (self.tiling.row_bits as u32, self.tiling.depth_bits as u32);
        if row_bits == 0 {
            return start + sample as usize * self.sample_pitch as usize + z * layer_pitch + y * row_pitch + x;
        }
        let (slice_bits, y) = (SPARSE_PAGE_BITS - depth_bits, y << row_bits);
        let tile =
            (x >> row_bits << SPARSE_PAGE_BITS) + (y >> slice_bits) * row_pitch + (z >> depth_bits) * layer_pitch;
        start + tile + x % (1 << row_bits) + y % (1 << slice_bits) + ((z % (1 << depth_bits)) << slice_bits)
    }
}

/// Where a plane of a Y′CbCr image lies. That may be in other memory than the descriptor's own texels.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct PlaneAddress {
    pub(super) allocation: u32,
    pub(super) offset: u32,
    pub(super) row_pitch: u32,
    pub(super) layer_pitch: u32,
}

impl PlaneAddress {
    /// A plane whose layout is relative to a device address.
    pub fn new(address: u64, MipLayout { offset, row_pitch, layer_pitch, .. }: MipLayout) -> Self {
        let (allocation, offset) = ((address >> ALLOCATION_SHIFT) as u32, offset.wrapping_add(address as u32));
        Self { allocation, offset, row_pitch, layer_pitch }
    }
}

/// The mip levels of a plane, as shaders read them. It is too large for a descriptor, and so has an allocation of its
/// own. Each array fits in two vector registers, so a per-lane lookup is a permute and not a gather.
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

    /// A Y′CbCr image has only one level, so its table starts with its planes instead.
    pub fn of_planes(planes: [PlaneAddress; 3]) -> Self {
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
