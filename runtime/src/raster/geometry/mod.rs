//! The front of the pipeline: assembles and shades vertices, and runs the tessellation, geometry, task and mesh
//! stages.

pub(super) mod assembly;
pub(super) mod feedback;
pub(super) mod geometry_shader;
pub(super) mod mesh_shader;
mod output;
pub(super) mod task;
pub(super) mod tessellation;
pub(super) mod tessellator;
pub(super) mod vertex_cache;
pub(super) mod vertex_shader;
