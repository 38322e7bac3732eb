//! The memory layout of an image: planes follow each other, and so do the mip levels within a plane. A level holds all
//! its layers for sample 0, then for sample 1, and so on.
//!
//! In an image that may be partly resident, every level is whole tiles, however small it is. So there is no mip tail.

use super::RegionError;
use crate::Memory;
use tachylite::image::{Format, LevelTable, MipLayout, TEXEL_PADDING, Tiling};

const CACHE_LINE: u64 = 64;
/// Rows whose pitch is a multiple of this map to a few cache sets, and evict each other.
const CACHE_CONFLICT_PITCH: u64 = 512;

/// The row pitch that avoids cache set conflicts: a cache line past the multiple. Slightly longer rows get that pitch
/// too, because `maintenance4` promises that a larger image never needs less memory.
fn padded_pitch(row_bytes: u64) -> u64 {
    match row_bytes / CACHE_CONFLICT_PITCH {
        0 => row_bytes,
        multiple => row_bytes.max(multiple * CACHE_CONFLICT_PITCH + CACHE_LINE),
    }
}

/// Selects a plane of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// Colours, or compressed blocks of them.
    Color,
    /// Depth.
    Depth,
    /// Stencil.
    Stencil,
    /// One plane of a multi-planar Y′CbCr format.
    Plane(usize),
}

/// The parameters that decide an image's layout.
#[derive(Clone, Copy, Debug)]
pub struct ImageShape {
    /// The format.
    pub format: Format,
    /// The width, height and depth of the first level.
    pub extent: [u32; 3],
    /// The number of array layers, which is one for a 3D image.
    pub layers: u32,
    /// The number of levels.
    pub levels: u32,
    /// The samples in a texel.
    pub samples: u32,
    /// Whether rows may be padded to avoid cache set conflicts.
    pub spreads_rows: bool,
}

impl ImageShape {
    /// The width and height of a level of a plane, and its depth or the number of layers.
    pub(super) fn texels(&self, aspect: Aspect, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.extent.map(|side| side.unbounded_shr(level).max(1));
        let [across, down] = match (aspect, &self.format.info().ycbcr) {
            (Aspect::Plane(1..), Some(layout)) => layout.subsampling,
            _ => [1; 2],
        };
        [width.div_ceil(across), height.div_ceil(down), depth.saturating_mul(self.layers)]
    }

    /// The same in blocks of `format`.
    pub(super) fn blocks(&self, aspect: Aspect, format: Format, level: u32) -> [u32; 3] {
        let ([width, height, depth], [across, down]) = (self.texels(aspect, level), format.info().block_extent);
        [width.div_ceil(across), height.div_ceil(down), depth]
    }
}

#[derive(Clone)]
pub(super) struct PlaneLayout {
    pub aspect: Aspect,
    pub format: Format,
    pub levels: Vec<MipLayout>,
    /// The offset past its last byte.
    pub end: u64,
}

/// Where the texels of an image lie. Offsets are meaningless if it is larger than [`Memory::MAX_LEN`].
#[derive(Clone)]
pub struct ImageLayout {
    pub(super) shape: ImageShape,
    pub(super) planes: Vec<PlaneLayout>,
    pub(super) size: u64,
    /// Whether each plane has memory of its own, and so starts at offset zero.
    pub(super) is_disjoint: bool,
}

impl ImageLayout {
    /// Lays an image out, with no more levels than a [`LevelTable`] holds.
    pub fn new(shape: ImageShape) -> Self {
        Self::with_planes(shape, false, |_| Tiling::default())
    }

    /// Lays out a single-sampled image in tiles of the standard sparse block shapes, if its format has them.
    pub fn tiled(shape: ImageShape, is_volume: bool) -> Option<Self> {
        let info = shape.format.info();
        let is_plain = shape.samples == 1 && info.ycbcr.is_none() && matches!(info.block_extent, [1, 1] | [4, 4]);
        let layout = Self::with_planes(shape, false, |it| {
            Tiling::standard(it.info().block_bytes, is_volume).unwrap_or_default()
        });
        (is_plain && layout.tiles().count() == layout.planes.len()).then_some(layout)
    }

    /// The aspect of each tiled plane, and the size of its tiles in texels.
    pub fn tiles(&self) -> impl Iterator<Item = (Aspect, [u32; 3])> {
        self.planes.iter().filter_map(|plane| {
            let (tiling, info) = (plane.levels.first()?.tiling, plane.format.info());
            let [width, height, depth] = tiling.row_bytes().map(|_| tiling.extent(info.block_bytes))?;
            Some((plane.aspect, [width * info.block_extent[0], height * info.block_extent[1], depth]))
        })
    }

    /// The offset and the size of each row of the tiles that cover a box of texels. Layers count as the third axis.
    pub fn tile_rows(
        &self,
        aspect: Aspect,
        level: u32,
        origin: [u32; 3],
        extent: [u32; 3],
    ) -> Result<impl Iterator<Item = (u64, u64)> + use<>, RegionError> {
        let (_, tile) = self.tiles().find(|&(tiled, _)| tiled == aspect).ok_or(RegionError::NoSuchAspect)?;
        let (MipLayout { offset, row_pitch, layer_pitch, .. }, texels) =
            (self.level(aspect, level)?, self.shape.texels(aspect, level));
        let [across, down, deep] = [0, 1, 2]
            .map(|axis| origin[axis] / tile[axis]..origin[axis].saturating_add(extent[axis]).div_ceil(tile[axis]));
        if [&across, &down, &deep]
            .into_iter()
            .zip(texels)
            .zip(tile)
            .any(|((tiles, texels), side)| tiles.end > texels.div_ceil(side))
        {
            return Err(RegionError::OutsideImage);
        }
        let [start, len] =
            [across.start, across.len() as u32].map(|tiles| u64::from(tiles) * Memory::SPARSE_PAGE_BYTES as u64);
        Ok(deep.flat_map(move |z| {
            down.clone().map(move |y| (start + u64::from(offset + z * layer_pitch + y * row_pitch), len))
        }))
    }

    /// Lays an image out whose planes are bound to memory one by one. Each lies as an image of its own format would.
    pub fn disjoint(shape: ImageShape) -> Self {
        Self::with_planes(shape, shape.format.info().ycbcr.is_some(), |_| Tiling::default())
    }

    fn with_planes(shape: ImageShape, is_disjoint: bool, tiling_of: impl Fn(Format) -> Tiling) -> Self {
        let shape = ImageShape { levels: shape.levels.min(LevelTable::MAX_LEVELS as u32), ..shape };
        let mut layout = Self { shape, planes: Vec::new(), size: 0, is_disjoint };
        let info = shape.format.info();
        let numbered = (0..).map(Aspect::Plane).zip(info.ycbcr.map_or([None; 3], |layout| layout.planes));
        for (aspect, format) in
            [(Aspect::Depth, info.depth), (Aspect::Stencil, info.stencil)].into_iter().chain(numbered)
        {
            if let Some(format) = format {
                layout.add_plane(aspect, format, tiling_of(format));
            }
        }
        if layout.planes.is_empty() {
            layout.add_plane(Aspect::Color, shape.format, tiling_of(shape.format));
        }
        layout
    }

    /// The parameters of the layout.
    pub fn shape(&self) -> &ImageShape {
        &self.shape
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The size of the memory that a plane is bound to: its own if the image is disjoint, and else the image's.
    pub fn binding_size(&self, aspect: Option<Aspect>) -> u64 {
        let plane = self.planes.iter().find(|plane| self.is_disjoint && Some(plane.aspect) == aspect);
        // Programs expect a plane to fit twice into twice its size.
        plane.map_or(self.size, |plane| plane.end.checked_next_multiple_of(Memory::ALIGN as u64).unwrap_or(u64::MAX))
    }

    /// The offset and pitches of one mip level of one plane.
    pub fn level(&self, aspect: Aspect, level: u32) -> Result<MipLayout, RegionError> {
        self.planes[self.plane_index(aspect)?].levels.get(level as usize).copied().ok_or(RegionError::NoSuchLevel)
    }

    /// The bytes of one array layer of one level of a plane, with no padding between its rows.
    pub fn packed_size(&self, aspect: Aspect, level: u32) -> Result<u64, RegionError> {
        let format = self.planes[self.plane_index(aspect)?].format;
        let [width, height, slices] = self.shape.blocks(aspect, format, level).map(u64::from);
        Ok(width * height * (slices / u64::from(self.shape.layers)) * u64::from(format.info().block_bytes))
    }

    pub(super) fn plane_index(&self, aspect: Aspect) -> Result<usize, RegionError> {
        self.planes.iter().position(|plane| plane.aspect == aspect).ok_or(RegionError::NoSuchAspect)
    }

    fn add_plane(&mut self, aspect: Aspect, format: Format, tiling: Tiling) {
        let (is_tiled, block_bytes) = (tiling.row_bytes().is_some(), format.info().block_bytes);
        let mut end = if self.is_disjoint { 0 } else { self.size };
        let lay_out = |level| {
            let (unit, unit_bytes) = match is_tiled {
                true => (tiling.extent(block_bytes), Memory::SPARSE_PAGE_BYTES as u64),
                false => ([1; 3], block_bytes.into()),
            };
            let blocks = self.shape.blocks(aspect, format, level);
            let [width, height, layers] = [0, 1, 2].map(|axis| u64::from(blocks[axis].div_ceil(unit[axis])));
            let (row_bytes, is_spread) = (width * unit_bytes, self.shape.spreads_rows && height > 1 && !is_tiled);
            let row_pitch = if is_spread { padded_pitch(row_bytes) } else { row_bytes };
            let layer_pitch = row_pitch.saturating_mul(height);
            let sample_pitch = layer_pitch.saturating_mul(layers);
            let offset = end.checked_next_multiple_of(Memory::ALIGN as u64).unwrap_or(u64::MAX);
            end = offset.saturating_add(sample_pitch.saturating_mul(self.shape.samples.into()));
            let [offset, row_pitch, layer_pitch, sample_pitch] =
                [offset, row_pitch, layer_pitch, sample_pitch].map(|bytes| bytes as u32);
            MipLayout { offset, row_pitch, layer_pitch, sample_pitch, tiling }
        };
        let levels = (0..self.shape.levels).map(lay_out).collect();
        // The luma of a packed 4:2:2 format is read as texels of half a block.
        if block_bytes < TEXEL_PADDING && !is_tiled || format.info().ycbcr.is_some() {
            end = end.saturating_add(TEXEL_PADDING.into());
        }
        self.size = self.size.max(end);
        self.planes.push(PlaneLayout { aspect, format, levels, end });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(format: Format, extent: [u32; 3]) -> ImageShape {
        ImageShape { format, extent, layers: 2, levels: 2, samples: 1, spreads_rows: true }
    }

    #[test]
    fn planes_follow_each_other_and_crowded_rows_are_spread() {
        let layout = ImageLayout::new(shape(Format::D24_UNORM_S8_UINT, [128, 5, 1]));
        let level = |aspect, level| layout.level(aspect, level).map(|it| [it.offset, it.row_pitch, it.layer_pitch]);
        assert_eq!(level(Aspect::Depth, 0), Ok([0, 576, 2880]));
        assert_eq!(level(Aspect::Depth, 1), Ok([5760, 256, 512]));
        assert_eq!(level(Aspect::Stencil, 0), Ok([6784, 128, 640]));
        assert_eq!(level(Aspect::Stencil, 2), Err(RegionError::NoSuchLevel));
        assert_eq!(level(Aspect::Color, 0), Err(RegionError::NoSuchAspect));
        assert_eq!(layout.size(), 8064 + 256 + 4);
    }

    #[test]
    fn disjoint_planes_lie_as_images_of_their_own_do() {
        let layout = ImageLayout::disjoint(shape(Format::G8_B8R8_2PLANE_420_UNORM, [512, 8, 1]));
        let chroma = ImageLayout::new(shape(Format::R8G8_UNORM, [256, 4, 1]));
        assert_eq!(layout.level(Aspect::Plane(1), 0), chroma.level(Aspect::Color, 0));
        assert_eq!(layout.binding_size(Some(Aspect::Plane(1))), chroma.size().next_multiple_of(Memory::ALIGN as u64));
    }

    #[test]
    fn a_compressed_image_is_only_its_blocks() {
        assert_eq!(ImageLayout::new(shape(Format::BC1_RGB_SRGB_BLOCK, [64, 64, 1])).size(), 2 * (256 + 64) * 8);
    }

    #[test]
    fn a_larger_image_never_needs_less_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        for &format in Format::ALL {
            for grown in 0..6 {
                let mut counts = [1100, 600, 4, 4, 12, 8].map(|max| random.u32(1..=max));
                let (spreads_rows, mut before) = (grown == 0 || random.bool(), 0);
                for count in 1..=[1100, 40, 10, 10, 12, 8][grown] {
                    counts[grown] = count;
                    let [width, height, depth, layers, levels, samples] = counts;
                    let shape =
                        ImageShape { layers, levels, samples, spreads_rows, ..shape(format, [width, height, depth]) };
                    let size = ImageLayout::new(shape).size();
                    assert!(size >= before, "{shape:?}");
                    before = size;
                }
            }
        }
    }

    #[test]
    fn an_absurd_size_does_not_wrap() {
        assert_eq!(ImageLayout::new(shape(Format::R64_UINT, [u32::MAX; 3])).size(), u64::MAX);
    }
}
