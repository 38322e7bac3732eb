//! What passes into and out of the graphics stages, a 32-bit word at a time.

use super::{Builder, Op, Type, Value, Values};

named_enum! {
    /// A family of words. All but `Location` are built in, and a word's index is its component or array element.
    Port {
        /// The application's own: the index is four times the location, plus the component. A 64-bit value takes two
        /// words, low first, and a 16-bit one is widened. A second blend source is at location 8.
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
        /// The vertex's number, with the base.
        VertexIndex = "vertex_index",
        /// The instance's number, with the base.
        InstanceIndex = "instance_index",
        /// The draw's first vertex or vertex offset.
        BaseVertex = "base_vertex",
        /// The draw's first instance.
        BaseInstance = "base_instance",
        /// The draw's number in its command.
        DrawIndex = "draw_index",
        /// The view that is drawn.
        ViewIndex = "view_index",
        /// The layer of an input attachment that belongs to this fragment: the view, or else the layer drawn to.
        AttachmentLayer = "attachment_layer",
        /// The window coordinates, the depth and the reciprocal of `w`.
        FragCoord = "frag_coord",
        /// One on a front face, else zero.
        FrontFacing = "front_facing",
        /// The place in a point.
        PointCoord = "point_coord",
        /// The primitive's number in its instance.
        PrimitiveId = "primitive_id",
        /// The sample that is shaded.
        SampleId = "sample_id",
        /// Where in its pixel that sample lies.
        SamplePosition = "sample_position",
        /// The samples that are covered.
        SampleMask = "sample_mask",
        /// From the pixel's centre to its centroid.
        CentroidOffset = "centroid_offset",
        /// The depth that replaces the fragment's.
        FragDepth = "frag_depth",
        /// Which of its primitive's invocations this is.
        InvocationId = "invocation_id",
        /// The number of vertices in the input patch.
        PatchVertices = "patch_vertices",
        /// Into how many segments each edge of the patch is divided.
        TessLevelOuter = "tess_level_outer",
        /// The same for its inside.
        TessLevelInner = "tess_level_inner",
        /// The vertex's place in its patch.
        TessCoord = "tess_coord",
        /// Room that nothing fills.
        Padding = "padding",
    }
}

named_enum! {
    /// How a fragment's input follows from its primitive's vertices.
    Interpolation {
        /// It is the provoking vertex's. Outputs, and inputs that come from no vertex, say this too.
        Flat = "flat",
        /// Linear in clip space.
        Perspective = "perspective",
        /// Linear on the screen.
        Linear = "linear",
    }
}

/// One word of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Slot {
    /// Its family.
    pub port: Port,
    /// Its place in the family.
    pub index: u8,
}

impl Slot {
    /// How many locations there are.
    pub const LOCATIONS: u8 = 32;
    /// How many clip distances there may be, and how many cull distances.
    pub const DISTANCES: u8 = 8;
    /// A word that nothing fills.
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
    /// The scalar of type `ty` that a port holds. `word` gives its first or its second word, as the type it is told.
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

    /// The words that a port holds a scalar in.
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

/// What a fragment shader asks of the stages around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FragmentModes {
    /// Depth and stencil are tested and written before it runs.
    pub early_tests: bool,
    /// It runs for each sample, because it declares something that differs between them.
    pub per_sample: bool,
}
