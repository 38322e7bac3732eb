//! The built-in values of the ray tracing stages and of ray queries.

use super::{Mode, Type};

named_enum! {
    /// A system value of the ray tracing stages, or a property of a ray query. A matrix has four columns of three.
    RayValue {
        /// The ray generation invocation's coordinates in the launch.
        LaunchId = "launch_id",
        /// The size of the launch.
        LaunchSize = "launch_size",
        /// A pointer to the read-only data in the shader's binding table record.
        ShaderRecord = "shader_record",
        /// The ray's origin.
        WorldOrigin = "world_origin",
        /// The ray's direction.
        WorldDirection = "world_direction",
        /// The origin in the instance's space.
        ObjectOrigin = "object_origin",
        /// The direction in the instance's space.
        ObjectDirection = "object_direction",
        /// The ray's minimum distance.
        TMin = "t_min",
        /// The distance of the hit, or with no hit the ray's maximum distance.
        TMax = "t_max",
        /// The ray flags.
        Flags = "flags",
        /// The low eight bits of the ray's cull mask.
        CullMask = "cull_mask",
        /// The instance's transform.
        ObjectToWorld = "object_to_world",
        /// The inverse of the instance's transform.
        WorldToObject = "world_to_object",
        /// The instance's index in its top-level structure.
        InstanceId = "instance_id",
        /// The instance's `instanceCustomIndex`.
        CustomIndex = "custom_index",
        /// The instance's `instanceShaderBindingTableRecordOffset`.
        RecordOffset = "record_offset",
        /// The geometry's index in its bottom-level structure.
        GeometryIndex = "geometry_index",
        /// The primitive's index in its geometry.
        PrimitiveId = "primitive_id",
        /// A triangle's facing, or the kind that an intersection shader reported.
        HitKind = "hit_kind",
        /// The weights of a triangle's second and third vertex.
        Barycentrics = "barycentrics",
        /// A triangle's three vertices, in the instance's space.
        VertexPositions = "vertex_positions",
    }
}

impl RayValue {
    /// The type of its components, and how many there are.
    pub(crate) fn signature(self) -> (Type, u8) {
        match self {
            Self::LaunchId | Self::LaunchSize => (Type::I32, 3),
            Self::ShaderRecord => (Type::Ptr(Mode::Uniform), 1),
            Self::WorldOrigin | Self::WorldDirection | Self::ObjectOrigin | Self::ObjectDirection => (Type::F32, 3),
            Self::TMin | Self::TMax => (Type::F32, 1),
            Self::ObjectToWorld | Self::WorldToObject => (Type::F32, 12),
            Self::Barycentrics => (Type::F32, 2),
            Self::VertexPositions => (Type::F32, 9),
            _ => (Type::I32, 1),
        }
    }

    /// The immediate that names one of its components.
    pub(crate) fn encode(self, component: u8) -> u64 {
        u16::from_le_bytes([self as u8, component]).into()
    }

    /// The inverse of [`Self::encode`].
    pub(crate) fn decode(imm: u64) -> Option<(Self, u8)> {
        let [value, component, ..] = imm.to_le_bytes();
        Some((*Self::ALL.get(usize::from(value))?, component)).filter(|(value, _)| component < value.signature().1)
    }
}
