//! The layouts of the buffers through which the rasteriser and the stage kernels communicate.

use super::{Formats, MAX_COLOR_ATTACHMENTS};
use crate::abi::{RUNTIME_TABLE, handle};
use crate::image::Format;
use crate::ir::Slot;

/// The maximum lanes of a stage kernel. Lists of vertices and primitives are padded to a multiple of it.
pub const MAX_LANES: usize = 32;

/// The buffers that a stage kernel finds in [`RUNTIME_TABLE`]. A fragment kernel trusts that there is at least one
/// entry, one primitive and one wave of lanes, and that the tile has room for [`super::MAX_SAMPLES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelBuffer {
    /// [`VertexArguments`], [`PrimitiveArguments`], [`MeshArguments`] or [`FragmentArguments`].
    Arguments,
    /// The list that the kernel loops over: vertex indices, primitives, [`DomainPoint`]s or [`WaveEntry`]s.
    Work,
    /// Shaded vertices, as the [`super::Linkage`] lays them out; or the output rows of a tessellation control kernel.
    Vertices,
    /// The previous stage's output: shaded vertices, or patches. For a vertex kernel that mixes instances, the instance
    /// of each vertex. For a task or mesh kernel, the payload.
    Inputs,
    /// The tags of the vertices that a geometry shader emits.
    Tags,
    /// [`PrimitiveSetup`]s, each with the inputs that its [`super::InputLayout`] lists; or a mesh kernel's primitives.
    Primitives,
    /// The [`PackedLane`]s of packed waves.
    Lanes,
    /// The tile, as [`TileLayout`] lays it out.
    Tile,
    /// For occlusion queries, each lane's count of the samples that passed; or the words of `set_mesh_counts`.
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

/// Where the elements of an attribute lie in its buffer. For a per-instance attribute, that starts at the element of
/// the draw's first instance. The kernel trusts that the buffer is not empty, even if it holds no element.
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

/// The arguments of a task or mesh kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MeshArguments {
    /// `DrawIndex`.
    pub draw_index: u32,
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
    /// The framebuffer coordinates of the tile's top left corner.
    pub tile_origin: [f32; 2],
    /// The blend constants.
    pub blend_constants: [f32; 4],
    /// The minimum and the maximum depth that pass the depth bounds test.
    pub depth_bounds: [f32; 2],
    /// The stencil reference, compare mask and write mask, of front faces and of back faces.
    pub stencil: [[u32; 3]; 2],
    /// The sample mask, for a kernel that applies it itself.
    pub sample_mask: u32,
}

/// A plane equation in screen space: the value at the primitive's origin, and the steps along x and y.
pub type Gradient = [f32; 3];

/// The plane equations of a primitive in one tile.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct PrimitivePlanes {
    /// The column and the row, in the tile, of the pixel at whose centre the equations have their origin.
    pub origin: [f32; 2],
    /// Added to each depth after interpolation. In the plane equation, a small bias would be lost to rounding.
    pub depth_bias: f32,
    /// `PrimitiveId`.
    pub id: u32,
    /// Four plane equations, as their values at the origin, their steps along x and their steps along y. They give the
    /// depth, `1 / w`, and the barycentric weights of the second and the third vertex divided by `w`.
    pub gradients: [[f32; 4]; 3],
}

/// The result of primitive set-up for one tile. With the inputs that follow it, it is all that the primitive's
/// fragments there are interpolated from.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct PrimitiveSetup {
    /// The part that the rasteriser needs too.
    pub planes: PrimitivePlanes,
    /// The minimum and the maximum that depths are clamped to.
    pub depth_range: [f32; 2],
    /// The `w` of the second and the third vertex.
    pub w: [f32; 2],
    /// For a smooth line, the signed distances in pixels from its centre, across it and along it.
    pub line_distance: [Gradient; 2],
    /// The distances from a smooth line's centre at which coverage falls to zero. For other primitives they are 1.
    pub line_radius: [f32; 2],
    /// For a point, `PointCoord` at the origin.
    pub point_coord: [f32; 2],
    /// For a point, the step of `PointCoord` from one pixel to the next.
    pub point_step: f32,
    /// One for a front face, else zero.
    pub is_front: u32,
}

/// One wave of a fragment kernel's work: a *stamp*, which is a run of pixels of one primitive that lie together in a
/// sheet, or a packed wave of [`PackedLane`]s.
///
/// In the list, each entry is followed by a word for each sample. For a stamp, that is the mask of the lanes in which
/// the sample is covered. With sample shading it is followed by a single mask and the sample's index instead.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct WaveEntry {
    /// The number of its [`PrimitiveSetup`]. For a packed wave, that of any of its lanes.
    pub primitive: u32,
    /// The byte offset of a stamp's first pixel in the tile's memory; or [`Self::PACKED`] plus the byte offset of the
    /// wave's first lane in [`KernelBuffer::Lanes`].
    pub place: u32,
    /// The column and the row of a stamp's first pixel in the tile.
    pub position: [f32; 2],
}

impl WaveEntry {
    /// The flag of a packed wave.
    pub const PACKED: u32 = 1 << 31;
}

/// The format of the word that describes one lane of a packed wave. From the lowest bit, it holds the index of the
/// pixel in a sheet, a bit for each sample that is covered, and the number of the [`PrimitiveSetup`].
///
/// No two lanes of a wave cover the same sample of a pixel.
pub struct PackedLane;

impl PackedLane {
    /// The bit of the first sample.
    pub const COVERAGE_SHIFT: u32 = TileLayout::PIXELS.ilog2();
    /// The lowest bit of the primitive's number.
    pub const PRIMITIVE_SHIFT: u32 = Self::COVERAGE_SHIFT + super::MAX_SAMPLES as u32;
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
/// A *sheet* holds one 32-bit word for each pixel of the tile. Each sample has a sheet for each word of each
/// attachment's texel. A sheet is rows of *cells* of 4×4 pixels, and within a cell the pixels are in Z order. So any
/// aligned run of 4, 8, 16, 32 or 64 words is a rectangle: a quad, 4×2 pixels, a cell, 8×4 pixels, or a *span* of 16×4.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileLayout {
    /// The first sheet of each colour attachment, then of depth and of stencil.
    pub first_sheets: [u32; Self::ATTACHMENTS],
    /// The number of sheets for each sample.
    pub sheets: u32,
}

impl TileLayout {
    /// The width and height of a tile.
    pub const EXTENT: u32 = 64;
    /// The pixels of a tile.
    pub const PIXELS: u32 = Self::EXTENT * Self::EXTENT;
    /// The pixels of a cell.
    pub const CELL_PIXELS: u32 = 16;
    /// The pixels of a span.
    pub const SPAN_PIXELS: u32 = 64;
    /// The stride between sheets, in words. The extra cache line keeps a stamp's words in different cache sets.
    pub const SHEET_WORDS: u32 = Self::PIXELS + Self::CELL_PIXELS;
    /// The index of the depth attachment, after the colour attachments.
    pub const DEPTH: usize = MAX_COLOR_ATTACHMENTS;
    /// The index of the stencil attachment.
    pub const STENCIL: usize = MAX_COLOR_ATTACHMENTS + 1;
    /// The number of attachments.
    pub const ATTACHMENTS: usize = MAX_COLOR_ATTACHMENTS + 2;

    /// The layout for these attachments.
    pub fn new(formats: &Formats) -> Self {
        let mut layout = Self::default();
        for (first, format) in layout.first_sheets.iter_mut().zip(formats.all()) {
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
        (y & 0x3c) << 6 | (x & 0x3c) << 2 | (y & 2) << 2 | (x & 2 | y & 1) << 1 | x & 1
    }

    /// The column and the row of the pixel that has this index in a sheet.
    #[inline]
    pub const fn pixel_at(index: u32) -> [u32; 2] {
        [index & 1 | index >> 1 & 2 | index >> 2 & 0x3c, index >> 1 & 1 | index >> 2 & 2 | index >> 6 & 0x3c]
    }
}
