//! The shaders and the state that draws use, whether they come from a pipeline or from shader objects.

use super::GraphicsPipeline;
use crate::graphics::state::{DrawInputs, GraphicsState};
use std::sync::Arc;
use tachylite_runtime::raster::{DrawState, LinkedShaders, Shaders};

#[derive(Clone, Default)]
pub struct DrawSetup {
    /// While a pipeline is bound, it gives the shaders and overrides the dynamic state.
    pub pipeline: Option<Arc<GraphicsPipeline>>,
    pub shader_objects: Shaders,
    pub dynamic_state: GraphicsState,
    pub inputs: DrawInputs,
}

impl DrawSetup {
    /// The linked shaders, or why nothing can be drawn.
    pub fn link(&self) -> Result<Arc<LinkedShaders>, &'static str> {
        match &self.pipeline {
            Some(pipeline) => pipeline.linked.clone().ok_or("a draw has only a pipeline library"),
            None if self.shader_objects.is_empty() => Err("a draw has no pipeline"),
            None => self.shader_objects.link(),
        }
    }

    pub fn draw_state(&self) -> Arc<DrawState> {
        Arc::new(match &self.pipeline {
            Some(pipeline) => pipeline.state.over(&self.dynamic_state).to_draw_state(&self.inputs),
            None => self.dynamic_state.to_draw_state(&self.inputs),
        })
    }
}
