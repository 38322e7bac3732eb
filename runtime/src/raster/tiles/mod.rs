//! The back of the pipeline: rasterises and shades the primitives of one tile.
//!
//! Shading is deferred. The primitives of many draws first become a list of the [`cells`] that they cover, with depth
//! tested on the way where the kernel allows. What later primitives replace is then struck out, and only the rest is
//! arranged into [`waves`] for the fragment kernels.

mod batch;
mod cells;
mod coverage;
mod depth;
mod rasterizer;
pub(super) mod resolve;
pub(super) mod shading;
mod spans;
mod tile;
mod transfer;
mod waves;
