//! Shaders: compiling and caching them, the frames that they run in, and the services that they call.

pub(crate) mod cache;
pub(crate) mod compiler;
pub(crate) mod interpreter;
pub(crate) mod print;
pub(crate) mod program;
pub(crate) mod services;
pub(crate) mod variant_cache;
pub(crate) mod variants;
