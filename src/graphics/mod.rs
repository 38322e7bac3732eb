//! Graphics stages as *kernels*: lowered shaders of the kind that compute has, with the fixed-function work around the
//! application's shader compiled in. Back ends and the interpreter need to know nothing of graphics.

mod state;

pub use state::*;
