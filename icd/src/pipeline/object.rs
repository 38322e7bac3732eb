//! `VkPipeline`, of any kind.

use super::executable_info::Executable;
use crate::ffi::{Object, object};
use crate::graphics::state::StaticValues;
use crate::vk;
use std::sync::Arc;
use tachylite_runtime::raster::Shaders;
use tachylite_runtime::{PipelineName, Variants};

pub struct Pipeline {
    pub kind: PipelineKind,
    pub executables: Vec<Executable>,
    pub name: PipelineName,
}
object!(Pipeline, vk::Pipeline);

/// Sets the name that messages use for a pipeline. An empty name selects the handle, in hexadecimal.
pub unsafe fn set_name(handle: vk::Pipeline, name: &str) {
    let name = if name.is_empty() { format!("{:#x}", vk::Handle::as_raw(handle)) } else { format!("{name:?}") };
    // SAFETY: the pipeline is live.
    unsafe { Pipeline::get(handle) }.name.set(name);
}

pub enum PipelineKind {
    Compute(Arc<Variants>),
    Graphics(Arc<GraphicsPipeline>),
    RayTracing(Arc<tachylite_runtime::rays::Pipeline>),
}

/// A set of shaders, and values for the state that is not dynamic. A draw needs nothing else from a pipeline.
pub struct GraphicsPipeline {
    pub shaders: Shaders,
    pub state: StaticValues,
}
