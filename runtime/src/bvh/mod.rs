//! The bounding volume hierarchy (BVH) of an acceleration structure: its layout in memory, and its traversal.

mod fault;
pub(crate) mod layout;
mod tracer;
mod traversal;
mod triangle;

pub use fault::Fault;
pub(crate) use tracer::{Tracer, apply};
