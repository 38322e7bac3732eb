//! Shaders: compiling and caching them, the frames that they run in, and the services that they call.

pub(crate) mod cache;
pub(crate) mod compiler;
mod decoders;
pub(crate) mod host;
pub(crate) mod interpreter;
mod page_cache;
pub(crate) mod print;
pub(crate) mod program;
mod routines;
pub(crate) mod services;
pub(crate) mod variant_cache;
pub(crate) mod variants;
