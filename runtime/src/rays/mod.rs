//! Ray tracing: acceleration structures, their traversal, and the pipelines that shade what rays hit.

mod aabb;
mod batch;
mod build;
mod copy;
mod fault;
mod float8;
mod geometry;
mod launch;
mod layout;
mod pipeline;
mod refit;
mod split;
mod tracer;
mod traversal;
mod triangle;

pub(crate) use batch::RayBatch;
pub use build::{Build, structure_bytes};
pub use copy::{FORMAT_UUID, Sizes, StructureCopy};
pub use fault::Fault;
pub use geometry::{BuildRange, Geometry, GeometryData, Triangles, is_vertex_format};
pub use launch::{ShaderTable, ShaderTables};
pub use layout::{GeometryType, MAX_INSTANCES, MAX_PRIMITIVES};
pub use pipeline::{HANDLE_BYTES, MAX_RECURSION, Pipeline, RayShader};
pub(crate) use tracer::Tracer;

/// A 64-bit value from its halves, low first.
fn from_halves([low, high]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
