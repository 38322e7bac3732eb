//! Pipelines and shader objects, and the shader modules and caches that they are made from.

pub mod cache;
mod compute;
mod creation;
pub mod deferred;
mod draw_setup;
mod executable_info;
pub mod executable_queries;
mod graphics;
pub mod module;
mod object;
pub mod ray_tracing;
pub mod shader_object;
mod stage;

pub use creation::create;
pub use draw_setup::DrawSetup;
pub use object::{GraphicsPipeline, Pipeline, PipelineKind, set_name};

use tachylite_runtime::os;

/// Why work that may have compiled a shader has run out of memory. A system that forbids generated code refuses it
/// memory too, and its user needs other advice.
pub fn out_of_memory_cause() -> &'static str {
    if os::is_executable_memory_refused() {
        "the system refused executable memory; TACHYLITE_BACKEND=interpreter needs none"
    } else {
        "out of host memory"
    }
}
