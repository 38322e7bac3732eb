//! The bounding volume hierarchy (BVH) of an acceleration structure: its layout in memory, and its traversal.

mod fault;
mod hits;
pub(crate) mod layout;
mod packet;
mod slabs;
mod tracer;
mod traversal;
mod triangle;

pub use fault::Fault;
pub(crate) use packet::{LANES, apply};
pub(crate) use tracer::Tracer;
