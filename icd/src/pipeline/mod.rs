//! Pipelines, and the shader modules and caches that they are made from.

pub mod cache;
mod capture;
mod compute;
mod creation;
pub mod deferred;
pub mod executable;
mod graphics;
pub mod module;
mod object;
pub mod ray_tracing;
mod stage;

pub use creation::create;
pub use object::{GraphicsPipeline, Pipeline, PipelineKind, set_name};

use tachylite_runtime::os;

/// The message for an allocation failure in work that may have compiled a shader.
pub fn memory_shortage() -> &'static str {
    if os::is_executable_memory_refused() {
        "the system refused executable memory; TACHYLITE_BACKEND=interpreter needs none"
    } else {
        "out of host memory"
    }
}
