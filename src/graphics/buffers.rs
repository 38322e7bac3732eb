//! The layouts of the buffers through which the rasteriser and the stage kernels communicate.

use super::{Formats, MAX_COLOR_ATTACHMENTS};
use crate::abi::{RUNTIME_TABLE, handle};
use crate::image::Format;
use crate::ir::Slot;

/// The maximum lanes of a stage kernel. Lists of vertices and primitives are padded to a multiple of it.
pub const MAX_LANES: usize = 32;

/// The buffers that a stage kernel finds in [`RUNTIME_TABLE`]. A fragment kernel trusts that there is at least one
/// stamp, one primitive and one vertex, and that the tile has room for [`super::MAX_SAMPLES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelBuffer {
    /// [`VertexArguments`], [`PrimitiveArguments`] or [`FragmentArguments`].
    Arguments,
    /// The list that the kernel loops over: vertex indices, primitives, [`DomainPoint`]s or [`Stamp`]s.
    Work,
    /// Shaded vertices, as the [`super::Linkage`] lays them out; or the output rows of a tessellation control kernel.
    Vertices,
    /// The previous stage's output: shaded vertices, or patches. For a vertex kernel that mixes instances, the instance
    /// of each vertex.
    Inputs,
    /// The tags of the vertices that a geometry shader emits.
    Tags,
    /// [`PrimitiveSetup`]s.
    Primitives,
    /// The tile, as [`TileLayout`] lays it out.
    Tile,
    /// For occlusion queries, each lane's count of the samples that passed.
    Counts,
    /// The vertex buffer of the attribute at location zero. Those of the other locations follow.
    Attributes,
}

impl KernelBuffer {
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
    /// The instance, relative to the draw's first. A kernel that mixes instances ignores it.
    pub instance: u32,
    /// The draw's first vertex or vertex offset.
    pub base_vertex: u32,
    /// The draw's first instance.
    pub base_instance: u32,
    /// `DrawIndex`.
    pub draw_index: u32,
    /// `ViewIndex`.
    pub view_index: u32,
    /// For each location.
    pub attributes: [AttributeElements; Slot::LOCATIONS as usize],
}

/// Where the elements of an attribute lie in its buffer. For a per-instance attribute, that starts at the element of the
/// draw's first instance. The kernel trusts that the buffer is not empty, even if it holds no element.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct AttributeElements {
    /// The bytes from one to the next.
    pub stride: u32,
    /// How many there are.
    pub elements: u32,
    /// For a per-instance attribute, the instances that share an element.
    pub divisor: u32,
}

/// The arguments of a tessellation or geometry kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PrimitiveArguments {
    /// The number of primitives or points, at least one.
    pub count: u32,
    /// `ViewIndex`.
    pub view_index: u32,
}

/// A point of the tessellation domain, at which the evaluation shader runs.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DomainPoint {
    /// The offset of the patch in [`KernelBuffer::Inputs`].
    pub patch: u32,
    /// The tessellation coordinates u and v.
    pub coordinates: [f32; 2],
}

/// The arguments of a fragment kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct FragmentArguments {
    /// `ViewIndex`.
    pub view_index: u32,
    /// The attachment layer that the tile belongs to.
    pub layer: u32,
    /// The blend constants.
    pub blend_constants: [f32; 4],
    /// The minimum and the maximum depth that pass the depth bounds test.
    pub depth_bounds: [f32; 2],
    /// The stencil reference, compare mask and write mask, of front faces and of back faces.
    pub stencil: [[u32; 3]; 2],
}

/// A plane equation in screen space: the value at the primitive's origin, and the steps along x and y.
pub type Gradient = [f32; 3];

/// The result of primitive set-up for one tile: all that the primitive's fragments there are interpolated from.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PrimitiveSetup {
    /// The minimum and the maximum that depths are clamped to.
    pub depth_range: [f32; 2],
    /// Four plane equations, as their values at the origin, their steps along x and their steps along y. They give the
    /// depth, `1 / w`, and the barycentric weights of the second and the third vertex divided by `w`.
    pub gradients: [[f32; 4]; 3],
    /// The offsets of the vertices in [`KernelBuffer::Vertices`].
    pub vertices: [u32; 3],
    /// The offset of the provoking vertex, which flat inputs come from.
    pub provoking: u32,
    /// One for a front face, else zero.
    pub is_front: u32,
    /// `PrimitiveId`.
    pub id: u32,
    /// For a smooth line, the signed distance in pixels from its centre line.
    pub line_distance: Gradient,
    /// The distance from a smooth line's centre line at which coverage falls to zero. For other primitives it is 1.
    pub line_radius: f32,
    /// For a point, `PointCoord` at the origin.
    pub point_coord: [f32; 2],
    /// For a point, the step of `PointCoord` from one pixel to the next.
    pub point_step: f32,
    /// Added to each depth after interpolation. In the plane equation, a small bias would be lost to rounding.
    pub depth_bias: f32,
}

/// A block of pixels of one primitive, four wide, with a pixel for each lane of the fragment kernel.
///
/// In the list, each stamp is followed by a coverage mask for each sample, with a bit for each lane. With sample
/// shading it is followed by a single mask and the sample's index instead.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Stamp {
    /// The offset of its [`PrimitiveSetup`].
    pub primitive: u32,
    /// The byte offset of its first pixel in the tile's memory.
    pub tile_offset: u32,
    /// Its top left pixel, with x in the low half.
    pub pixel: u32,
    /// The vector from the primitive's origin to that pixel's centre.
    pub from_origin: [f32; 2],
}

impl Stamp {
    /// The width of a stamp.
    pub const WIDTH: u32 = 4;

    /// The column and row of a lane's pixel in the stamp. Each run of four lanes is a 2×2 quad.
    pub const fn pixel_of(lane: u32) -> [u32; 2] {
        [lane & 1 | lane >> 1 & 2, lane >> 1 & 1 | lane >> 2 & !1]
    }
}

/// Vulkan's standard sample locations, in sixteenths of a pixel from its top left corner.
#[inline]
pub fn sample_positions(samples: u32) -> &'static [[u8; 2]] {
    match samples {
        2 => &[[12, 12], [4, 4]],
        4 => &[[6, 2], [14, 6], [2, 10], [10, 14]],
        8 => &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
        _ => &[[8, 8]],
    }
}

/// The memory layout of a tile's attachments while it is drawn, as a structure of arrays.
///
/// A *sheet* holds one 32-bit word for each pixel of the tile, ordered so that a stamp's pixels are consecutive and in
/// lane order. Each sample has a sheet for each word of each attachment's texel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileLayout {
    /// The first sheet of each colour attachment, then of depth and of stencil.
    pub first_sheets: [u32; MAX_COLOR_ATTACHMENTS + 2],
    /// The number of sheets for each sample.
    pub sheets: u32,
}

impl TileLayout {
    /// The width and height of a tile.
    pub const EXTENT: u32 = 64;
    /// The stride between sheets, in words. The extra cache line keeps a stamp's words in different cache sets.
    pub const SHEET_WORDS: u32 = Self::EXTENT * Self::EXTENT + 16;
    /// The index of the depth attachment, after the colour attachments.
    pub const DEPTH: usize = MAX_COLOR_ATTACHMENTS;
    /// The index of the stencil attachment.
    pub const STENCIL: usize = MAX_COLOR_ATTACHMENTS + 1;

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

    /// The number of sheets that an attachment of this format takes for each sample.
    pub fn sheets_of(format: Format) -> u32 {
        format.info().block_bytes.div_ceil(4)
    }

    /// The offset, in words, at which a sheet starts.
    #[inline]
    pub fn sheet(&self, attachment: usize, word: u32, sample: u32) -> u32 {
        (sample * self.sheets + self.first_sheets[attachment] + word) * Self::SHEET_WORDS
    }

    /// The index of a pixel's word within a sheet.
    #[inline]
    pub const fn pixel(x: u32, y: u32) -> u32 {
        let stamp = y / 8 * (Self::EXTENT / Stamp::WIDTH) + x / Stamp::WIDTH;
        stamp * MAX_LANES as u32 + ((y & 6) << 2 | (x & 2 | y & 1) << 1 | x & 1)
    }
}
