//! The graphics pipeline, which is sort-middle.
//!
//! Clears and draws collect in a *scene*. A flush first shades vertices and sorts primitives by the rows of tiles that
//! they touch, in jobs that any thread takes. Then each tile runs everything that touches it, in order, on one thread.
//! So the picture does not depend on the threads, and a scene's size bounds the memory.

mod assembly;
mod binner;
mod bins;
mod clip;
mod coverage;
mod crew;
mod feedback;
mod flush;
mod geometry;
mod listing;
mod mesh;
mod patches;
mod pipeline;
mod renderer;
mod resolve;
mod scene;
mod setup;
mod shading;
mod stamps;
mod state;
mod strips;
mod tessellator;
mod tile;

pub use feedback::{FeedbackBuffer, FeedbackBuffers};
pub use pipeline::{Pipeline, Shaders};
pub use renderer::Renderer;
pub use state::*;
pub use tessellator::MAX_LEVEL;
