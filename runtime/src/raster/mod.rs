//! The graphics pipeline: a tiled, sort-middle rasteriser.
//!
//! Clears and draws collect in a *scene*. Flushing it first runs *geometry tasks* in parallel, which shade vertices and
//! bin primitives by the rows of tiles that they touch. Then each tile runs everything that touches it, in command
//! order, on one thread. So the image does not depend on the threads, and a scene's size bounds the memory.
//!
//! Shaders run as *stage kernels*, which have the fixed-function work around them compiled in: see
//! [`tachylite::graphics`].

mod attachment_key;
mod binning;
mod draw_list;
mod flush;
mod geometry;
mod implicit_images;
mod kernels;
mod linked_shaders;
mod output_buffer;
mod renderer;
mod scene;
mod shaders;
mod state;
mod tiles;
mod workspace;

pub use crate::image::AttachmentPlane;
pub use geometry::feedback::{FeedbackBuffer, FeedbackBuffers};
pub use geometry::tessellator::MAX_LEVEL;
pub use linked_shaders::LinkedShaders;
pub use renderer::Renderer;
pub use shaders::{GraphicsShader, Shaders};
pub use state::*;
