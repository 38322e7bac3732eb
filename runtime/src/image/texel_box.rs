//! Boxes of texels, checked on creation to lie inside their memory. Transfers and attachments are given as these.

use std::fmt;
use std::ops::Range;
use tachylite::abi;
use tachylite::image::{Format, FormatInfo, MipLayout, Numeric, Swizzle, View};

/// The memory of an attachment: one mip level of one plane of an image. Texels outside `memory` are not accessed.
#[derive(Clone, Copy, Debug)]
pub struct AttachmentPlane {
    /// The memory, to which the level's offset is relative.
    pub memory: abi::Buffer,
    /// The format of the plane: never one of depth and stencil together.
    pub format: Format,
    /// Its pitches, and the offset of the first layer that is drawn to.
    pub level: MipLayout,
}

/// Why a part of an image cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionError {
    /// The image lacks the plane.
    NoSuchAspect,
    /// The image lacks the level.
    NoSuchLevel,
    /// The texels or layers are not all in the image.
    OutsideImage,
    /// The texels are not all in the memory.
    OutsideMemory,
    /// Formats, extents or sample counts do not match.
    Incompatible,
    /// There is no memory for the table of the image's levels.
    OutOfMemory,
}

impl fmt::Display for RegionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoSuchAspect => "the image lacks the aspect",
            Self::NoSuchLevel => "the image lacks the mip level",
            Self::OutsideImage => "the texels or layers are not all inside the image",
            Self::OutsideMemory => "the texels are not all inside the memory that is bound",
            Self::Incompatible => "the formats, extents or sample counts do not go together",
            Self::OutOfMemory => "out of host memory",
        })
    }
}

impl std::error::Error for RegionError {}

/// A box of texels in one mip level of one plane, or in a buffer. Its unit is the texel block, and its third axis is
/// the layer or depth slice.
#[derive(Clone, Copy, Debug)]
pub struct TexelBox {
    pub(super) memory: abi::Buffer,
    pub(super) format: Format,
    pub(super) block_bytes: u32,
    pub(super) samples: u32,
    pub(super) origin: [u32; 3],
    pub(super) extent: [u32; 3],
    level: MipLayout,
    /// The texels by which the level's last compressed blocks reach past its width and its height.
    overhang: [u32; 2],
}

/// One row of one sample of a [`TexelBox`], relative to its origin.
#[derive(Clone, Copy)]
pub(super) struct RowIndex {
    pub y: u32,
    pub z: u32,
    pub sample: u32,
}

impl TexelBox {
    /// Texels in a buffer. `pitch` is Vulkan's `bufferRowLength` and `bufferImageHeight`, in blocks.
    pub fn in_buffer(
        memory: abi::Buffer,
        format: Format,
        pitch: [u32; 2],
        extent: [u32; 3],
    ) -> Result<Self, RegionError> {
        // A saturated pitch is harmless: either it is never used, or it fails the bounds check.
        let row_pitch = pitch[0].saturating_mul(format.info().block_bytes);
        let level = MipLayout { row_pitch, layer_pitch: row_pitch.saturating_mul(pitch[1]), ..MipLayout::default() };
        Self::new(memory, format, 1, level, extent)
    }

    pub(super) fn new(
        memory: abi::Buffer,
        format: Format,
        samples: u32,
        level: MipLayout,
        extent: [u32; 3],
    ) -> Result<Self, RegionError> {
        let block_bytes = format.info().block_bytes;
        let [width, height, layers] = extent;
        let steps = |count: u32, pitch: u32| u128::from(count.saturating_sub(1)) * u128::from(pitch);
        let end = match level.tiling.row_bytes() {
            Some(_) => {
                level.texel_offset(block_bytes, extent.map(|side| side.saturating_sub(1)), 0) as u128
                    + u128::from(block_bytes)
            }
            None => {
                u128::from(level.offset)
                    + steps(samples, level.sample_pitch)
                    + steps(layers, level.layer_pitch)
                    + steps(height, level.row_pitch)
                    + u128::from(width) * u128::from(block_bytes)
            }
        };
        if end > memory.size.into() {
            return Err(RegionError::OutsideMemory);
        }
        Ok(Self { memory, format, block_bytes, samples, origin: [0; 3], extent, level, overhang: [0; 2] })
    }

    pub(super) fn with_overhang(self, overhang: [u32; 2]) -> Self {
        Self { overhang, ..self }
    }

    /// The format of its blocks.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Its size in blocks.
    pub fn extent(&self) -> [u32; 3] {
        self.extent
    }

    /// The samples in each texel.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The same blocks, in another format with the same block size.
    pub fn reinterpret(self, format: Format) -> Result<Self, RegionError> {
        let fits = format.info().block_bytes == self.block_bytes;
        fits.then_some(Self { format, ..self }).ok_or(RegionError::Incompatible)
    }

    /// The same texels, read and written without the sRGB transfer function if their format has it.
    pub fn without_srgb(self) -> Self {
        let linear = FormatInfo { numeric: Numeric::Unorm, ..*self.format.info() };
        let twin = Format::ALL.iter().find(|it| self.format.info().numeric == Numeric::Srgb && *it.info() == linear);
        Self { format: twin.copied().unwrap_or(self.format), ..self }
    }

    /// Its layers as an attachment. The x and y of its origin are ignored.
    pub fn plane(&self) -> AttachmentPlane {
        let level = MipLayout { offset: self.level.texel_offset(0, [0, 0, self.origin[2]], 0) as u32, ..self.level };
        AttachmentPlane { memory: self.memory, format: self.format, level }
    }

    /// A box within it. `origin` is relative to its own.
    pub fn sub_box(self, origin: [u32; 3], extent: [u32; 3]) -> Result<Self, RegionError> {
        if (0..3).any(|axis| u64::from(origin[axis]) + u64::from(extent[axis]) > self.extent[axis].into()) {
            return Err(RegionError::OutsideImage);
        }
        Ok(Self { origin: std::array::from_fn(|axis| self.origin[axis] + origin[axis]), extent, ..self })
    }

    /// A range of its layers.
    pub fn layers(self, layers: Range<u32>) -> Result<Self, RegionError> {
        let count = layers.end.checked_sub(layers.start).ok_or(RegionError::OutsideImage)?;
        self.sub_box([0, 0, layers.start], [self.extent[0], self.extent[1], count])
    }

    /// An image view of its layers. A view starts at x = y = 0, so it extends from there to the box's far corner.
    pub(super) fn view(&self) -> View {
        let ([x, y, base_layer], block) = (self.origin, self.format.info().block_extent);
        let [width, height] = [0, 1].map(|axis| match ([x, y][axis] + self.extent[axis], block[axis]) {
            (texels, 1) => texels,
            (blocks, side) => (blocks * side).saturating_sub(self.overhang[axis]),
        });
        View {
            format: self.format,
            swizzle: Swizzle::IDENTITY,
            samples: self.samples,
            extent: [width, height, self.extent[2]],
            base_layer,
            base_level: 0,
            levels: 1,
            level_table: 0,
            first_level: self.level,
        }
    }

    pub(super) fn row_count(&self) -> u64 {
        u64::from(self.extent[1]) * u64::from(self.extent[2]) * u64::from(self.samples)
    }

    /// The row with an index below [`Self::row_count`].
    pub(super) fn row(&self, index: u64) -> RowIndex {
        let [_, height, layers] = self.extent.map(u64::from);
        let layer = index / height;
        RowIndex { y: (index % height) as u32, z: (layer % layers) as u32, sample: (layer / layers) as u32 }
    }

    /// The address of block `x` of a row, and how many of the row's blocks lie together from there on.
    #[inline]
    pub(super) fn run_at(&self, RowIndex { y, z, sample }: RowIndex, x: u32) -> (*mut u8, u32) {
        let at = [self.origin[0] + x, self.origin[1] + y, self.origin[2] + z];
        let in_tile = self
            .level
            .tiling
            .row_bytes()
            .map(|bytes| bytes / self.block_bytes)
            .map_or(u32::MAX, |width| width - at[0] % width);
        let start = (self.memory.base as *mut u8).wrapping_add(self.level.texel_offset(self.block_bytes, at, sample));
        (start, in_tile.min(self.extent[0] - x))
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.extent[0] as usize * self.block_bytes as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_must_end_inside_its_memory() {
        let fits = |size, pitch, extent| {
            TexelBox::in_buffer(abi::Buffer { base: 64, size }, Format::R16_UINT, pitch, extent).is_ok()
        };
        // The last row and the last layer need no padding.
        let size = 2 * (10 * 5 + 10 * 2 + 4);
        assert!(fits(size, [10, 5], [4, 3, 2]));
        assert!(!fits(size - 1, [10, 5], [4, 3, 2]));
        assert!(fits(8, [u32::MAX; 2], [4, 1, 1]));
        assert!(!fits(crate::Memory::MAX_LEN as u64, [1 << 16, 1 << 15], [1, 1, 2]));
    }

    #[test]
    fn a_sub_box_cannot_wrap_around() {
        let whole =
            TexelBox::in_buffer(abi::Buffer { base: 64, size: 16 }, Format::R8_UINT, [4, 4], [4, 4, 1]).unwrap();
        assert_eq!(whole.sub_box([1, 2, 0], [3, 2, 1]).unwrap().run_at(whole.row(1), 0), (77 as *mut u8, 3));
        assert_eq!(whole.sub_box([u32::MAX, 0, 0], [2, 1, 1]).unwrap_err(), RegionError::OutsideImage);
    }
}
