//! The inputs and outputs of the graphics stages, which are addressed in 32-bit words.

use super::{Builder, Op, Type, Value, Values};

named_enum! {
    /// A built-in input or output, or all user-defined ones together. A [`Slot`] selects one word of a port: for a
    /// built-in, a component or an array element.
    Port {
        /// User-defined variables. The index is four times the location, plus the component. A 64-bit value takes two
        /// words, low first, and a 16-bit value is widened. The second source of dual-source blending is at location 8.
        Location = "location",
        /// The clip coordinates.
        Position = "position",
        /// A point's width and height.
        PointSize = "point_size",
        /// Distances from planes that cut primitives.
        ClipDistance = "clip_distance",
        /// Distances from planes that drop primitives.
        CullDistance = "cull_distance",
        /// The layer that is drawn to.
        Layer = "layer",
        /// The viewport in use.
        ViewportIndex = "viewport_index",
        /// The vertex index, including the base vertex.
        VertexIndex = "vertex_index",
        /// The instance index, including the base instance.
        InstanceIndex = "instance_index",
        /// The draw's first vertex or vertex offset.
        BaseVertex = "base_vertex",
        /// The draw's first instance.
        BaseInstance = "base_instance",
        /// The draw's index in a multi-draw or indirect command.
        DrawIndex = "draw_index",
        /// The multiview view.
        ViewIndex = "view_index",
        /// The layer of an input attachment that belongs to this fragment: the view, or else the layer drawn to.
        AttachmentLayer = "attachment_layer",
        /// The window coordinates, the depth and the reciprocal of `w`.
        FragCoord = "frag_coord",
        /// One on a front face, else zero.
        FrontFacing = "front_facing",
        /// The fragment's position within a point.
        PointCoord = "point_coord",
        /// The primitive's index in its instance.
        PrimitiveId = "primitive_id",
        /// The sample that is shaded.
        SampleId = "sample_id",
        /// The position of the shaded sample within its pixel.
        SamplePosition = "sample_position",
        /// The samples that are covered.
        SampleMask = "sample_mask",
        /// The offset from the pixel's centre to its centroid.
        CentroidOffset = "centroid_offset",
        /// The depth that replaces the fragment's.
        FragDepth = "frag_depth",
        /// The reference that replaces the stencil state's.
        FragStencilRef = "frag_stencil_ref",
        /// The barycentric weight of each of the primitive's vertices.
        BaryCoord = "bary_coord",
        /// The invocation's index within its patch or primitive.
        InvocationId = "invocation_id",
        /// The number of vertices in the input patch.
        PatchVertices = "patch_vertices",
        /// The outer tessellation levels.
        TessLevelOuter = "tess_level_outer",
        /// The inner tessellation levels.
        TessLevelInner = "tess_level_inner",
        /// The vertex's coordinates in the tessellation domain.
        TessCoord = "tess_coord",
        /// The vertices of a mesh shader's primitive.
        PrimitiveIndices = "primitive_indices",
        /// Nonzero if a mesh shader's primitive is not to be drawn.
        CullPrimitive = "cull_primitive",
        /// A gap in a variable, which no stage writes.
        Padding = "padding",
    }
}

named_enum! {
    /// How a fragment shader's input is interpolated.
    Interpolation {
        /// The provoking vertex's value. Outputs, and inputs that come from no vertex, are marked flat too.
        Flat = "flat",
        /// Perspective-correct.
        Perspective = "perspective",
        /// Linear in screen space: `NoPerspective`.
        Linear = "linear",
        /// `PerVertexKHR`: the value at the primitive's first vertex.
        Vertex0 = "vertex0",
        /// The value at its second vertex.
        Vertex1 = "vertex1",
        /// The value at its third vertex.
        Vertex2 = "vertex2",
    }
}

impl Interpolation {
    /// The kinds that take the value at one vertex, by the vertex's number.
    pub const VERTICES: [Self; 3] = [Self::Vertex0, Self::Vertex1, Self::Vertex2];

    /// Whether the value depends on the position within the primitive.
    pub fn is_interpolated(self) -> bool {
        matches!(self, Self::Perspective | Self::Linear)
    }

    /// The number of the vertex whose value it takes, if it is one of [`Self::VERTICES`].
    pub fn vertex(self) -> Option<usize> {
        Self::VERTICES.iter().position(|&each| each == self)
    }
}

/// One word of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Slot {
    /// The built-in, or [`Port::Location`].
    pub port: Port,
    /// The word's index in the port.
    pub index: u8,
}

impl Slot {
    /// How many locations there are.
    pub const LOCATIONS: u8 = 32;
    /// The maximum number of clip distances, and of cull distances.
    pub const DISTANCES: u8 = 8;
    /// A word that no stage writes.
    pub(crate) const PADDING: Self = Self::new(Port::Padding, 0);

    /// Word `index` of `port`.
    pub const fn new(port: Port, index: u8) -> Self {
        Self { port, index }
    }

    /// The form that an instruction's immediate holds.
    pub fn encode(self, interpolation: Interpolation) -> u64 {
        u32::from_le_bytes([self.index, self.port as u8, interpolation as u8, 0]).into()
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> (Self, Interpolation) {
        Self::try_decode(imm).expect("the immediate is a slot")
    }

    pub(super) fn try_decode(imm: u64) -> Option<(Self, Interpolation)> {
        let [index, port, interpolation, ..] = imm.to_le_bytes();
        let port = *Port::ALL.get(usize::from(port))?;
        Some((Self { port, index }, *Interpolation::ALL.get(usize::from(interpolation))?))
    }
}

impl Builder {
    /// Assembles a scalar of type `ty` from its one or two interface words. `word(b, ty, i)` loads word `i` as `ty`.
    pub(crate) fn join_port_words(&mut self, ty: Type, word: impl Fn(&mut Self, Type, u8) -> Value) -> Value {
        let low = word(self, if matches!(ty, Type::F16 | Type::F32) { Type::F32 } else { Type::I32 }, 0);
        match ty {
            Type::F16 | Type::F32 => self.fconvert(ty, low),
            Type::Bool => self.with_constant(Op::Ine, low, 0),
            Type::I64 | Type::F64 => {
                let high = word(self, Type::I32, 1);
                self.pack(ty, low, high)
            }
            _ => self.uconvert(ty, low),
        }
    }

    /// The inverse of [`Self::join_port_words`].
    pub(crate) fn split_port_words(&mut self, value: Value, is_signed: bool) -> Values {
        let only = match self.ty(value) {
            Type::I64 | Type::F64 => return Values::from_slice(&[self.low(value), self.high(value)]),
            Type::F16 | Type::F32 => self.fconvert(Type::F32, value),
            Type::Bool => self.bool_to_int(Type::I32, value),
            _ if is_signed => self.sconvert(Type::I32, value),
            _ => self.uconvert(Type::I32, value),
        };
        Values::from_slice(&[only])
    }
}

/// The execution modes of a fragment shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FragmentModes {
    /// `EarlyFragmentTests`: depth and stencil are tested and written before the shader runs.
    pub early_tests: bool,
    /// The shader runs for each sample, because it declares an input that differs between samples.
    pub per_sample: bool,
    /// `PostDepthCoverage`: the `SampleMask` input lacks the samples that failed the early tests.
    pub post_depth_coverage: bool,
}
