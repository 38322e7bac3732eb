//! The rasteriser's inputs: attachments, fixed-function state and draw parameters. Also its pipeline statistics.

use crate::image::AttachmentPlane;
use tachylite::abi::Buffer;
use tachylite::graphics::{Attribute, MAX_COLOR_ATTACHMENTS, OutputState};
use tachylite::image::ResolveMode;
use tachylite::ir::Capture;

/// The limit on a geometry task's primitives. It is lower with a geometry shader that may emit many vertices.
pub(super) const TASK_PRIMITIVES: u32 = 1024;
/// The limit on the number of viewports.
pub const MAX_VIEWPORTS: usize = 16;
/// The fractional bits of framebuffer coordinates: `subPixelPrecisionBits`.
pub const SUBPIXEL_BITS: u32 = 8;
/// The largest width and height of a framebuffer and of a viewport.
pub const MAX_PIXELS: u32 = 16384;
/// The largest point and the widest line.
pub const MAX_WIDTH: f32 = 256.0;

/// The pixels from `min` up to, but not including, `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    /// The left column and the top row.
    pub min: [i32; 2],
    /// The column and the row just past it.
    pub max: [i32; 2],
}

impl Rect {
    /// The pixels that are in both.
    #[inline(always)]
    pub(super) fn intersect(self, other: Self) -> Self {
        Self {
            min: [self.min[0].max(other.min[0]), self.min[1].max(other.min[1])],
            max: [self.max[0].min(other.max[0]), self.max[1].min(other.max[1])],
        }
    }

    /// Whether it has no pixel.
    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.min[0] >= self.max[0] || self.min[1] >= self.max[1]
    }
}

/// What a pipeline captures in one buffer.
pub(crate) struct CaptureLayout {
    pub buffer: usize,
    pub stream: u32,
    pub stride: u32,
    /// For each captured word: its index in a shaded vertex, and its byte offset in the captured one.
    pub words: Vec<(usize, u32)>,
}

/// The attachments and render area of a render pass.
#[derive(Clone, Debug, Default)]
pub struct RenderTarget {
    /// The colour attachments.
    pub colors: [Option<AttachmentPlane>; MAX_COLOR_ATTACHMENTS],
    /// The depth attachment.
    pub depth: Option<AttachmentPlane>,
    /// The stencil attachment.
    pub stencil: Option<AttachmentPlane>,
    /// The attachments' sample count; one if there are no attachments. If it is more, a plane with a sample pitch of
    /// zero is *replicated*: each of its texels is loaded into every sample, and only a resolve writes to it.
    pub samples: u32,
    /// The render area. Nothing outside it is touched.
    pub area: Rect,
    /// The number of layers, without multiview.
    pub layers: u32,
    /// With multiview, a bit for each view, which is drawn to the layer of that number. Otherwise zero.
    pub view_mask: u32,
    /// The resolve attachments, which are written when the pass ends. The samples are combined in the format of that
    /// plane, which may be another of the same size. Integers are not averaged, but take sample 0.
    pub resolves: Vec<(AttachmentId, AttachmentPlane, ResolveMode)>,
    /// The attachments whose contents do not matter once the pass has ended.
    pub discards: Vec<AttachmentId>,
}

/// Selects one of a render pass's attachments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttachmentId {
    /// A colour attachment.
    Color(usize),
    /// The depth attachment.
    Depth,
    /// The stencil attachment.
    Stencil,
}

/// How vertices make up primitives, in the order of `VkPrimitiveTopology`. Only a geometry shader sees adjacent
/// vertices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the Vulkan specification defines each")]
pub enum Topology {
    PointList,
    LineList,
    LineStrip,
    #[default]
    TriangleList,
    TriangleStrip,
    TriangleFan,
    LineListWithAdjacency,
    LineStripWithAdjacency,
    TriangleListWithAdjacency,
    TriangleStripWithAdjacency,
    /// With this many control points in each patch.
    PatchList(u8),
}

/// What is drawn of a triangle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolygonMode {
    /// Its inside.
    #[default]
    Fill,
    /// Its edges.
    Line,
    /// Its vertices.
    Point,
}

/// Which pixels a line covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineMode {
    /// The samples in a rectangle around it.
    #[default]
    Rectangular,
    /// Whole pixels, as many in each step along its longer axis as it is wide.
    Bresenham,
    /// Whole pixels that touch the rectangle, with their alpha scaled by their coverage across the line.
    Smooth,
}

/// A line stipple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stipple {
    /// The length in pixels of each bit of the pattern.
    pub factor: u32,
    /// A set bit is drawn. The lowest comes first.
    pub pattern: u16,
}

/// A `VkViewport`, and the scissor that goes with it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    /// The corner at which normalised coordinates are -1.
    pub origin: [f32; 2],
    /// The width and the height, which may be negative.
    pub extent: [f32; 2],
    /// The depths at the near and the far plane.
    pub depth: [f32; 2],
    /// Nothing outside this is drawn.
    pub scissor: Rect,
}

/// `VkDepthBiasRepresentationEXT`, in its order: the unit of a depth bias's constant factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DepthBiasUnit {
    /// The depth format's minimum resolvable difference.
    #[default]
    Format,
    /// The same, but a float counts as 24 bits of fixed point.
    Unorm,
    /// One.
    One,
}

/// The depth bias of polygons.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    /// The constant factor.
    pub constant: f32,
    /// Its unit.
    pub unit: DepthBiasUnit,
    /// Whether the unit of a fixed-point format is exactly one step, with no allowance for rounding.
    pub is_exact: bool,
    /// The factor of the polygon's maximum depth slope.
    pub slope: f32,
    /// The limit of the sum, unless zero.
    pub clamp: f32,
}

/// The reference and masks of one face's stencil test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilValues {
    /// What is compared, and written by `Replace`.
    pub reference: u32,
    /// The bits that are compared.
    pub compare_mask: u32,
    /// The bits that are written.
    pub write_mask: u32,
}

/// Where one attribute comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexSource {
    /// Its location and format.
    pub attribute: Attribute,
    /// The bound range of its buffer, from the attribute's offset on. Elements that are not wholly in it read as zeros.
    pub buffer: Buffer,
    /// The bytes from one element to the next.
    pub stride: u32,
    /// For an attribute that is per instance, the instances that share an element; zero for all of them.
    pub divisor: u32,
}

/// All the state of a draw but its pipeline and its descriptors. Draws that share it should share one `Arc`.
#[derive(Clone, Debug, Default)]
pub struct DrawState {
    /// The vertex attributes.
    pub sources: Vec<VertexSource>,
    /// How vertices make up primitives.
    pub topology: Topology,
    /// Whether an index of all ones starts a new strip.
    pub primitive_restart: bool,
    /// Whether flat inputs come from a primitive's last vertex instead of its first.
    pub last_vertex_provokes: bool,
    /// Whether the tessellator's domain has its origin at the lower left instead of the upper left.
    pub domain_is_lower_left: bool,
    /// Which of a geometry shader's streams is rasterised.
    pub rasterized_stream: u32,
    /// Rasteriser discard: whether only the pre-rasterisation stages run.
    pub discards: bool,
    /// The viewports, up to [`MAX_VIEWPORTS`].
    pub viewports: Vec<Viewport>,
    /// Whether primitives are clipped to the near and far planes.
    pub depth_clip: bool,
    /// Whether the near plane lies at a normalised depth of -1 instead of 0.
    pub near_is_negative_one: bool,
    /// Whether depths are clamped to the viewport's range.
    pub depth_clamp: bool,
    /// Whether depths that are not clamped to it may lie outside 0 to 1.
    pub depth_is_unrestricted: bool,
    /// The depth bias, if it is on.
    pub depth_bias: Option<DepthBias>,
    /// Whether front faces, and whether back faces, are culled.
    pub culls: [bool; 2],
    /// Whether front faces are clockwise.
    pub front_is_clockwise: bool,
    /// What is drawn of a triangle.
    pub polygon_mode: PolygonMode,
    /// Which pixels a line covers.
    pub line_mode: LineMode,
    /// The width of lines.
    pub line_width: f32,
    /// The line stipple, if it is on.
    pub stipple: Option<Stipple>,
    /// The samples that may be covered.
    pub sample_mask: u32,
    /// The per-fragment tests and the blending.
    pub output: OutputState,
    /// The minimum and maximum of the depth bounds test.
    pub depth_bounds: [f32; 2],
    /// The stencil values of front faces and of back faces.
    pub stencil: [StencilValues; 2],
    /// The blend constants.
    pub blend_constants: [f32; 4],
}

/// An index buffer. Indices past its end read as zero.
#[derive(Clone, Copy, Debug)]
pub struct Indices {
    /// The bound range.
    pub buffer: Buffer,
    /// The size of an index: 1, 2 or 4.
    pub bytes: u32,
    /// What is added to each index.
    pub vertex_offset: i32,
}

/// The vertices and instances of one draw.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    /// The index buffer of an indexed draw.
    pub indices: Option<Indices>,
    /// The first vertex, or the first index.
    pub first: u32,
    /// The number of vertices, or of indices.
    pub count: u32,
    /// The first instance.
    pub first_instance: u32,
    /// The number of instances.
    pub instances: u32,
    /// `DrawIndex`: its number within a multi-draw command.
    pub index: u32,
}

/// Counts of the work done since a renderer was made, summed over views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Vertices assembled.
    pub vertices: u64,
    /// Primitives assembled.
    pub primitives: u64,
    /// Vertex shader invocations.
    pub vertex_invocations: u64,
    /// Patches that the control shader ran on.
    pub control_patches: u64,
    /// Evaluation shader invocations.
    pub evaluation_invocations: u64,
    /// Geometry shader invocations.
    pub geometry_invocations: u64,
    /// Primitives that geometry shaders emitted.
    pub geometry_primitives: u64,
    /// Task shader invocations.
    pub task_invocations: u64,
    /// Mesh shader invocations.
    pub mesh_invocations: u64,
    /// Primitives that mesh shaders made.
    pub mesh_primitives: u64,
    /// For each stream, the primitives that the last stage before rasterisation has made.
    pub generated: [u64; Capture::STREAMS],
    /// For each stream, the primitives that transform feedback has written.
    pub feedback_written: [u64; Capture::STREAMS],
    /// For each stream, the primitives that reached transform feedback.
    pub feedback_needed: [u64; Capture::STREAMS],
    /// Primitives that reached clipping.
    pub clipping_invocations: u64,
    /// Primitives that came out of clipping.
    pub clipping_primitives: u64,
    /// Fragment shader invocations.
    pub fragment_invocations: u64,
}

impl std::ops::AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.vertices += other.vertices;
        self.primitives += other.primitives;
        self.vertex_invocations += other.vertex_invocations;
        self.control_patches += other.control_patches;
        self.evaluation_invocations += other.evaluation_invocations;
        self.geometry_invocations += other.geometry_invocations;
        self.geometry_primitives += other.geometry_primitives;
        self.task_invocations += other.task_invocations;
        self.mesh_invocations += other.mesh_invocations;
        self.mesh_primitives += other.mesh_primitives;
        for stream in 0..Capture::STREAMS {
            self.generated[stream] += other.generated[stream];
            self.feedback_written[stream] += other.feedback_written[stream];
            self.feedback_needed[stream] += other.feedback_needed[stream];
        }
        self.clipping_invocations += other.clipping_invocations;
        self.clipping_primitives += other.clipping_primitives;
        self.fragment_invocations += other.fragment_invocations;
    }
}
