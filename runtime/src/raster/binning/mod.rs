//! The middle of the pipeline: clips, culls and sets up primitives, and sorts them by the tiles that they touch.

pub(super) mod binner;
pub(super) mod bins;
pub(super) mod clip;
mod cull;
pub(super) mod setup;
