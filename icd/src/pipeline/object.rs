//! `VkPipeline`, of any kind.

use super::executable_info::Executable;
use crate::ffi::{Handle, Object, object};
use crate::graphics::state::StaticValues;
use crate::vk;
use std::sync::Arc;
use tachylite::graphics::Formats;
use tachylite_runtime::raster::{LinkedShaders, Shaders};
use tachylite_runtime::{PipelineName, Variants};

pub struct Pipeline {
    pub kind: PipelineKind,
    pub executables: Vec<Executable>,
    pub name: PipelineName,
}
object!(Pipeline, vk::Pipeline);

/// Sets the name that messages use for a pipeline. An empty name selects the handle, in hexadecimal.
pub unsafe fn set_name(handle: vk::Pipeline, name: &str) {
    // SAFETY: the pipeline is live.
    unsafe { Pipeline::get(handle) }.name.set(display_name(handle, name));
}

pub fn display_name(handle: impl Handle, name: &str) -> String {
    if name.is_empty() { format!("{:#x}", handle.to_bits()) } else { format!("{name:?}") }
}

#[derive(Clone)]
pub enum PipelineKind {
    Compute(Arc<Variants>),
    Graphics(Arc<GraphicsPipeline>),
    RayTracing(Arc<tachylite_runtime::rays::Pipeline>),
}

/// A set of shaders, and values for the state that is not dynamic. A draw needs nothing else from a pipeline, and a
/// library is one that lacks some of them.
pub struct GraphicsPipeline {
    pub shaders: Shaders,
    /// `None` in a library.
    pub linked: Option<Arc<LinkedShaders>>,
    pub state: StaticValues,
    /// The attachments' formats, if it has said them. They serve only to compile ahead of the first draw.
    pub formats: Option<Formats>,
}
