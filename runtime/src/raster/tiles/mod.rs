//! The back of the pipeline: rasterises and shades the primitives of one tile.

pub(super) mod coverage;
pub(super) mod resolve;
pub(super) mod shading;
pub(super) mod stamps;
pub(super) mod tile;
