//! Graphics stages as *kernels*: lowered shaders of the kind that compute has, with the fixed-function work around the
//! application's shader compiled in. Back ends and the interpreter need to know nothing of graphics.
//!
//! A kernel is one wave that loops over a list: of vertices, of primitives, or of [`Stamp`]s of pixels. It finds the
//! list, its arguments and its results through the [`Record`]s of one table.

mod blend;
mod depth_stencil;
mod fragment;
mod geometry;
mod interpolate;
mod kernel;
mod linkage;
mod primitive;
mod resolve;
mod stage;
mod state;
mod tessellation;
mod vertex;

pub use fragment::{FragmentKernel, fragment_kernel};
pub use geometry::{Emission, geometry_kernel};
pub use kernel::*;
pub use linkage::Linkage;
pub use resolve::resolve_kernel;
pub use state::*;
pub use tessellation::{Tessellation, control_kernel, evaluation_kernel};
pub use vertex::vertex_kernel;
