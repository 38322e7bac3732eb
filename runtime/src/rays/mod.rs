//! Ray tracing: building acceleration structures, and the pipelines that shade what rays hit.

mod aabb;
mod batch;
mod build;
mod context;
mod copy;
mod geometry;
mod launch;
mod pipeline;
mod refit;
mod split;

pub use crate::bvh::Fault;
pub use crate::bvh::layout::{GeometryType, MAX_INSTANCES, MAX_PRIMITIVES};
pub use build::{Build, structure_bytes};
pub use context::{ShaderTable, ShaderTables};
pub use copy::{FORMAT_UUID, Sizes, StructureCopy};
pub use geometry::{BuildRange, Geometry, GeometryData, Triangles, is_vertex_format};
pub use pipeline::{HANDLE_BYTES, MAX_RECURSION, Pipeline, RayShader};
