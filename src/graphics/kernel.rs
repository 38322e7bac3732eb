//! The memory that kernels share with the rasteriser.

use super::{COLOR_ATTACHMENTS, Formats};
use crate::abi::{RUNTIME_TABLE, handle};
use crate::image::Format;
use crate::ir::Slot;

/// No kernel has more lanes. Lists of vertices and primitives are padded to a multiple.
pub const MAX_LANES: usize = 32;

/// The records of [`RUNTIME_TABLE`]. A fragment kernel does not check that its stamps, primitives and vertices are at
/// least one each, nor that the tile has room for [`super::MAX_SAMPLES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// [`VertexArguments`], [`PrimitiveArguments`] or [`FragmentArguments`].
    Arguments,
    /// The indices of the vertices, the primitives, the [`DomainPoint`]s or the [`Stamp`]s.
    Work,
    /// Shaded vertices, as the [`super::Linkage`] lays them out; or a control shader's rows.
    Vertices,
    /// What the stage before has made: shaded vertices, or patches.
    Inputs,
    /// The tags of the vertices that a geometry shader emits.
    Tags,
    /// [`Primitive`]s.
    Primitives,
    /// The tile, as [`TileLayout`] lays it out.
    Tile,
    /// Where each lane leaves its count of the samples that passed.
    Counts,
    /// The elements of the attribute at location zero. The other locations follow.
    Attributes,
}

impl Record {
    pub(super) const fn handle(self) -> u32 {
        handle(RUNTIME_TABLE, self as u32)
    }
}

/// The arguments of a vertex kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct VertexArguments {
    /// The number of vertices, at least one.
    pub count: u32,
    /// The instance, with the base.
    pub instance_index: u32,
    /// The draw's first vertex or vertex offset.
    pub base_vertex: u32,
    /// The draw's first instance.
    pub base_instance: u32,
    /// The draw's number.
    pub draw_index: u32,
    /// The view.
    pub view_index: u32,
    /// For each location, the stride and the number of elements. An attribute that is per instance has its one
    /// element at the start of its record.
    pub attributes: [[u32; 2]; Slot::LOCATIONS as usize],
}

/// The arguments of a tessellation or geometry kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PrimitiveArguments {
    /// The number of primitives or points, at least one.
    pub count: u32,
    /// The view.
    pub view_index: u32,
}

/// Where an evaluation shader runs.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DomainPoint {
    /// The offset of the patch in [`Record::Inputs`].
    pub patch: u32,
    /// The coordinates u and v.
    pub place: [f32; 2],
}

/// The arguments of a fragment kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct FragmentArguments {
    /// The view.
    pub view_index: u32,
    /// The layer of the tile.
    pub layer: u32,
    /// The blend constants.
    pub blend_constants: [f32; 4],
    /// The least and the greatest depth that pass the bounds test.
    pub depth_bounds: [f32; 2],
    /// The reference, the compare mask and the write mask, of the front and of the back.
    pub stencil: [[u32; 3]; 2],
}

/// A quantity that is linear on the screen: its value at the origin, and its steps along x and y.
pub type Gradient = [f32; 3];

/// What the fragments of one primitive in one tile are interpolated from.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Primitive {
    /// What depths are clamped to.
    pub depth_range: [f32; 2],
    /// At the origin, and then the steps along x and y: the depth, the reciprocal of `w`, and the weights of the second
    /// and the third vertex over `w`.
    pub gradients: [[f32; 4]; 3],
    /// The offsets of the vertices in [`Record::Vertices`].
    pub vertices: [u32; 3],
    /// The offset of the one that flat inputs come from.
    pub provoking: u32,
    /// One for a front face, else zero.
    pub is_front: u32,
    /// Its number in its instance.
    pub id: u32,
    /// For a smooth line, the signed distance from its middle.
    pub across: Gradient,
    /// The distance at which nothing is covered any more. It is one for everything else.
    pub reach: f32,
    /// For a point, `PointCoord` at the origin.
    pub point_coord: [f32; 2],
    /// For a point, the step of `PointCoord` from one pixel to the next.
    pub point_step: f32,
    /// Added to each depth after it is interpolated. In the gradient, a small bias would be lost to rounding.
    pub depth_bias: f32,
}

/// A block of pixels of one primitive: four wide, with a pixel for each of the kernel's lanes. A word follows for each
/// sample, with a bit for each lane that covers it; but a kernel that runs per sample has one such word, and then the
/// sample's number.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Stamp {
    /// The offset of its [`Primitive`].
    pub primitive: u32,
    /// The offset of its first word in the tile.
    pub place: u32,
    /// Its top left pixel, with x in the low half.
    pub pixel: u32,
    /// From the primitive's origin to that pixel's centre.
    pub from_origin: [f32; 2],
}

impl Stamp {
    /// The width of a stamp.
    pub const WIDTH: u32 = 4;

    /// The column and row of a lane's pixel. Each four lanes are a quad.
    pub const fn pixel_of(lane: u32) -> [u32; 2] {
        [lane & 1 | lane >> 1 & 2, lane >> 1 & 1 | lane >> 2 & !1]
    }
}

/// The standard place of a sample, in sixteenths of a pixel from its top left corner.
#[inline]
pub fn sample_positions(samples: u32) -> &'static [[u8; 2]] {
    match samples {
        2 => &[[12, 12], [4, 4]],
        4 => &[[6, 2], [14, 6], [2, 10], [10, 14]],
        8 => &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
        _ => &[[8, 8]],
    }
}

/// The attachments of a tile while it is drawn: for each sample, a *sheet* for each word of each attachment's texel.
/// A sheet has a word for each pixel, so that those of a stamp lie together in the order of its lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileLayout {
    /// The first sheet of each colour attachment, then of depth and of stencil.
    pub first_sheets: [u32; COLOR_ATTACHMENTS + 2],
    /// The sheets of one sample.
    pub sheets: u32,
}

impl TileLayout {
    /// The width and height of a tile.
    pub const EXTENT: u32 = 64;
    /// From one sheet to the next. The extra cache line keeps a stamp's words in different sets of the cache.
    pub const SHEET_WORDS: u32 = Self::EXTENT * Self::EXTENT + 16;
    /// The number of the depth attachment, after the colours.
    pub const DEPTH: usize = COLOR_ATTACHMENTS;
    /// The number of the stencil attachment.
    pub const STENCIL: usize = COLOR_ATTACHMENTS + 1;

    /// The layout for these attachments.
    pub fn new(formats: &Formats) -> Self {
        let mut layout = Self::default();
        for (first, format) in
            layout.first_sheets.iter_mut().zip(formats.colors.iter().chain([&formats.depth, &formats.stencil]))
        {
            *first = layout.sheets;
            layout.sheets += format.map_or(0, Self::sheets_of);
        }
        layout
    }

    /// The sheets that a format takes.
    pub fn sheets_of(format: Format) -> u32 {
        format.info().block_bytes.div_ceil(4)
    }

    /// The word at which a sheet starts.
    #[inline]
    pub fn sheet(&self, attachment: usize, word: u32, sample: u32) -> u32 {
        (sample * self.sheets + self.first_sheets[attachment] + word) * Self::SHEET_WORDS
    }

    /// The word of a pixel in a sheet.
    #[inline]
    pub const fn pixel(x: u32, y: u32) -> u32 {
        let stamp = y / 8 * (Self::EXTENT / Stamp::WIDTH) + x / Stamp::WIDTH;
        stamp * MAX_LANES as u32 + ((y & 6) << 2 | (x & 2 | y & 1) << 1 | x & 1)
    }
}
