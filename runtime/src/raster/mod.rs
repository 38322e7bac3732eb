//! The graphics pipeline.

mod state;

pub use state::*;
