//! Generates *stage kernels*: a graphics stage's shader compiled together with its fixed-function work, as an ordinary
//! lowered compute shader. So back ends and the interpreter need to know nothing of graphics.
//!
//! A stage kernel is one wave that loops over a list of vertices, primitives or waves of fragments. It finds the
//! list, its arguments and its outputs in the buffers that [`KernelBuffer`] names.

mod advanced_blend;
mod blend;
mod buffers;
mod depth_stencil;
mod fragment;
mod geometry;
mod input_attachments;
mod interpolate;
mod linkage;
mod mesh;
mod plan;
mod primitive;
mod resolve;
mod srgb;
mod stage;
mod state;
mod tessellation;
mod vertex;
mod work_list;

pub use buffers::*;
pub use fragment::fragment_kernel;
pub use geometry::{GeometryLayout, geometry_kernel};
pub use input_attachments::TileInputs;
pub use linkage::Linkage;
pub use mesh::{MeshLayout, mesh_kernel, payload_words, task_kernel};
pub use plan::{EarlyDepth, FragmentPlan, InputLayout, Optimizations, Packing};
pub use resolve::{ResolveArguments, resolve_kernel};
pub use state::*;
pub use tessellation::{Tessellation, control_kernel, evaluation_kernel};
pub use vertex::{may_mix_instances, vertex_kernel};
