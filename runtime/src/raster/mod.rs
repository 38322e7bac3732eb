//! The graphics pipeline: a tiled, sort-middle rasteriser.
//!
//! Clears and draws collect in a *scene*. Flushing it first runs *geometry jobs* in parallel, which shade vertices and
//! bin primitives by the rows of tiles that they touch. Then each tile runs everything that touches it, in command
//! order, on one thread. So the image does not depend on the threads, and a scene's size bounds the memory.
//!
//! Shaders run as *stage kernels*, which have the fixed-function work around them compiled in: see
//! [`tachylite::graphics`].

mod assembly;
mod binner;
mod bins;
mod clip;
mod coverage;
mod feedback;
mod flush;
mod geometry;
mod geometry_shader;
mod pipeline;
mod renderer;
mod resolve;
mod scene;
mod setup;
mod shading;
mod stamps;
mod state;
mod tessellation;
mod tessellator;
mod tile;
mod vertex_cache;
mod vertices;
mod workspace;

pub use feedback::{FeedbackBuffer, FeedbackBuffers};
pub use pipeline::{Pipeline, Shaders};
pub use renderer::Renderer;
pub use state::*;
pub use tessellator::MAX_LEVEL;
