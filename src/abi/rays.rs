//! The records through which shaders and the runtime talk about rays. All are made of 32-bit words.

use bytemuck::{Pod, Zeroable};

/// The invocations that one call of a ray tracing shader can run. The width of its dispatch says how many it does.
pub const BATCH: u32 = 64;
/// The most words that hit attributes can fill: 32 bytes, of which each may take a word of private memory.
pub const ATTRIBUTE_WORDS: usize = 32;

/// The hit kind of a triangle's front.
pub const FRONT_FACE: u32 = 0xfe;
/// The hit kind of a triangle's back.
pub const BACK_FACE: u32 = 0xff;

/// An affine map, row by row.
pub type Transform = [[f32; 4]; 3];

/// What a shader says of a ray, but for its far end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Ray {
    /// A pointer to the top-level structure, low half first.
    pub structure: [u32; 2],
    /// SPIR-V's ray flags.
    pub flags: u32,
    /// Only instances that share one of its low eight bits are seen.
    pub cull_mask: u32,
    /// In world space.
    pub origin: [f32; 3],
    /// The near end.
    pub t_min: f32,
    /// In world space, and of any length.
    pub direction: [f32; 3],
}

/// Where a ray meets a primitive.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Hit {
    /// [`Self::NONE`], [`Self::TRIANGLE`] or [`Self::BOX`].
    pub shape: u32,
    /// The distance along the ray. With no hit, or a box that is only a candidate, it is the ray's far end.
    pub t: f32,
    /// The weights of a triangle's second and third vertex.
    pub barycentrics: [f32; 2],
    /// The bytes from the start of the top-level structure to the [`Instance`].
    pub instance: u32,
    /// The geometry's number in its structure.
    pub geometry: u32,
    /// The primitive's number in its geometry.
    pub primitive: u32,
    /// A face, or what an intersection shader reported.
    pub kind: u32,
    /// One if the primitive is opaque to this ray.
    pub is_opaque: u32,
}

impl Hit {
    /// Nothing was hit. These are SPIR-V's numbers for a committed intersection.
    pub const NONE: u32 = 0;
    /// A triangle.
    pub const TRIANGLE: u32 = 1;
    /// A box, or what a shader found in one.
    pub const BOX: u32 = 2;
}

/// A traversal. It has no stack: the place at which it stopped is enough to go on from. All zeros is a finished one.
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
    /// While suspended: the candidate's leaf, and the place in it of the next primitive.
    pub cursor: [u32; 2],
}

impl Query {
    /// The committed hit is final.
    pub const FINISHED: u32 = 0;
    /// It has not started.
    pub const FRESH: u32 = 1;
    /// It has a candidate.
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
    /// As the application gave it.
    pub object_to_world: Transform,
    /// Its number in the build.
    pub index: u32,
    /// The application's number for it.
    pub custom_index: u32,
    /// Its first hit record.
    pub record_offset: u32,
}

/// What an invocation of a ray tracing shader is told.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Invocation {
    /// The ray generation invocation that it works for.
    pub launch_id: [u32; 3],
    /// How many of those there are.
    pub launch_size: [u32; 3],
    /// The device address of its shader record's data, low half first.
    pub record: [u32; 2],
    /// The ray, in the stages that have one.
    pub ray: Ray,
    /// The hit that it is about.
    pub hit: Hit,
}

/// A ray to trace, and how to find its shaders.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Trace {
    /// The ray.
    pub ray: Ray,
    /// Its far end.
    pub t_max: f32,
    /// Its low four bits are added to the number of a hit record.
    pub record_offset: u32,
    /// Its low four bits are the records from one geometry's to the next.
    pub record_stride: u32,
    /// Its low sixteen bits are the number of the miss record.
    pub miss_index: u32,
}

/// A hit that an intersection shader has found, and then the answer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Report {
    /// The distance along the ray.
    pub t: f32,
    /// The hit kind.
    pub kind: u32,
    /// One if the hit was committed.
    pub is_accepted: u32,
    /// One if the traversal ended with it.
    pub is_last: u32,
}
