//! The structures that ray tracing shaders and the runtime exchange. All are made of 32-bit words.

use bytemuck::{Pod, Zeroable};

/// The maximum number of invocations in one call of a ray tracing shader. The caller passes the actual number as the x
/// of the workgroup count.
pub const BATCH: u32 = 64;
/// How many neighbouring rays the runtime traces together.
pub const PACKET_RAYS: u32 = 16;
/// The maximum words of hit attributes: there are up to 32 bytes, and each may take a word of private memory.
pub const ATTRIBUTE_WORDS: usize = 32;

/// The hit kind of a front-facing triangle.
pub const FRONT_FACE: u32 = 0xfe;
/// The hit kind of a back-facing triangle.
pub const BACK_FACE: u32 = 0xff;

/// An affine transform, row by row.
pub type Transform = [[f32; 4]; 3];

/// A ray, without its `t_max`: traversal shortens that, and keeps it in [`Hit::t`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Ray {
    /// A pointer to the top-level acceleration structure, low half first.
    pub structure: [u32; 2],
    /// SPIR-V's ray flags.
    pub flags: u32,
    /// An instance is skipped unless its mask shares one of the low eight bits.
    pub cull_mask: u32,
    /// In world space.
    pub origin: [f32; 3],
    /// The minimum distance of a hit.
    pub t_min: f32,
    /// In world space, and not necessarily normalised.
    pub direction: [f32; 3],
}

/// Where a ray meets a primitive.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Hit {
    /// [`Self::NONE`], [`Self::TRIANGLE`] or [`Self::BOX`].
    pub shape: u32,
    /// The distance along the ray. With no hit, or for a box that is only a candidate, it is the ray's `t_max`.
    pub t: f32,
    /// The weights of a triangle's second and third vertex.
    pub barycentrics: [f32; 2],
    /// The byte offset of the [`Instance`] in the top-level structure.
    pub instance: u32,
    /// The geometry's index in its bottom-level structure.
    pub geometry: u32,
    /// The primitive's index in its geometry.
    pub primitive: u32,
    /// The hit kind: [`FRONT_FACE`], [`BACK_FACE`], or what an intersection shader reported.
    pub kind: u32,
    /// One if the primitive is opaque to this ray.
    pub is_opaque: u32,
    /// The byte offset of a triangle's first coordinate in its bottom-level structure.
    pub vertices: u32,
    /// The bytes from each of its nine coordinates to the next.
    pub coordinate_stride: u32,
}

impl Hit {
    /// Nothing was hit. These are SPIR-V's numbers for a committed intersection.
    pub const NONE: u32 = 0;
    /// A triangle.
    pub const TRIANGLE: u32 = 1;
    /// An axis-aligned bounding box, or the intersection that a shader generated in it.
    pub const BOX: u32 = 2;
}

/// The state of a traversal, which can be suspended. It needs no stack, since [`Self::cursor`] is enough to resume
/// from. All zeros is a finished query.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Query {
    /// [`Self::FINISHED`], [`Self::FRESH`] or [`Self::SUSPENDED`].
    pub progress: u32,
    /// The ray.
    pub ray: Ray,
    /// The closest hit so far.
    pub committed: Hit,
    /// While suspended: the hit that awaits a shader's decision.
    pub candidate: Hit,
    /// While suspended: the candidate's leaf, and the position in that leaf of the next primitive to test.
    pub cursor: [u32; 2],
}

impl Query {
    /// The committed hit is final.
    pub const FINISHED: u32 = 0;
    /// Traversal has not started.
    pub const FRESH: u32 = 1;
    /// Traversal has stopped at a candidate.
    pub const SUSPENDED: u32 = 2;
}

/// An instance, as it lies in a top-level structure.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Instance {
    /// The device address of the bottom-level structure, low half first.
    pub structure: [u32; 2],
    /// What a ray's cull mask is tested against.
    pub mask: u32,
    /// Vulkan's geometry instance flags.
    pub flags: u32,
    /// The inverse of [`Self::object_to_world`].
    pub world_to_object: Transform,
    /// The transform that the application gave.
    pub object_to_world: Transform,
    /// The instance's index in the build: `InstanceId`.
    pub index: u32,
    /// Vulkan's `instanceCustomIndex`.
    pub custom_index: u32,
    /// Vulkan's `instanceShaderBindingTableRecordOffset`.
    pub record_offset: u32,
}

/// The inputs of one invocation of a ray tracing shader, from which its built-ins are read.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Invocation {
    /// `LaunchIdKHR`.
    pub launch_id: [u32; 3],
    /// `LaunchSizeKHR`.
    pub launch_size: [u32; 3],
    /// The device address of the data in the shader's binding table record, low half first.
    pub record: [u32; 2],
    /// The ray, in the stages that have one.
    pub ray: Ray,
    /// The hit that an intersection, any-hit or closest-hit shader runs for.
    pub hit: Hit,
}

/// The operands of `OpTraceRayKHR`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Trace {
    /// The ray.
    pub ray: Ray,
    /// The maximum distance of a hit.
    pub t_max: f32,
    /// The shader binding table offset. Only the low four bits count.
    pub record_offset: u32,
    /// The shader binding table stride, in records per geometry. Only the low four bits count.
    pub record_stride: u32,
    /// The index of the miss record. Only the low sixteen bits count.
    pub miss_index: u32,
}

/// The operands of `OpReportIntersectionKHR`, followed by the runtime's answer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Report {
    /// The distance along the ray.
    pub t: f32,
    /// The hit kind.
    pub kind: u32,
    /// One if the hit was committed.
    pub is_accepted: u32,
    /// One if the hit ended the traversal.
    pub is_last: u32,
}
