//! What a command buffer has bound for drawing, and how that becomes linked shaders and rasteriser state.

use crate::graphics::state::GraphicsState;
use crate::graphics::vertex_input::PerBinding;
use crate::pipeline::GraphicsPipeline;
use crate::recording::feedback::PerBuffer;
use std::sync::Arc;
use tachylite::abi;
use tachylite::graphics::ColorLocations;
use tachylite_runtime::raster::{self, DrawState, Indices};

/// The capacity of [`GraphicsBindings::state_cache`].
const MAX_CACHED_STATES: usize = 16;

/// The command buffer's contribution to a draw's state. The pipeline supplies the rest.
#[derive(Default)]
pub struct StateInputs {
    pub dynamic_state: GraphicsState,
    pub vertex_buffers: PerBinding<abi::Buffer>,
    /// Whether an occlusion query may be active.
    pub counts_samples: bool,
}

/// What the rasteriser needs to draw with a pipeline and the current [`StateInputs`].
pub struct ResolvedState {
    pipeline: Arc<GraphicsPipeline>,
    pub linked: Arc<raster::LinkedShaders>,
    pub state: Arc<DrawState>,
}

/// What a command buffer has bound for drawing.
#[derive(Default)]
pub struct GraphicsBindings {
    pipeline: Option<Arc<GraphicsPipeline>>,
    pub indices: Option<Indices>,
    pub feedback_buffers: PerBuffer,
    inputs: StateInputs,
    /// An entry for each recently bound pipeline, so that draws which alternate between pipelines share them. Any
    /// change to `inputs` clears it.
    state_cache: Vec<ResolvedState>,
    /// Whether the recording already binds the current pipeline and state. This is an inverted dirty flag.
    pub is_recorded: bool,
}

impl GraphicsBindings {
    pub fn bind(&mut self, pipeline: &Arc<GraphicsPipeline>) {
        if !self.pipeline.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, pipeline)) {
            (self.pipeline, self.is_recorded) = (Some(pipeline.clone()), false);
        }
    }

    /// Gives the inputs for modification, and invalidates the states that were resolved from them.
    pub fn edit(&mut self) -> &mut StateInputs {
        self.state_cache.clear();
        self.is_recorded = false;
        &mut self.inputs
    }

    /// Sets the locations with which dynamic rendering begins. Most programs never change them, and keep the cache.
    pub fn reset_color_locations(&mut self) {
        if self.inputs.dynamic_state.color_locations != ColorLocations::default() {
            self.edit().dynamic_state.color_locations = ColorLocations::default();
        }
    }

    /// The cached state for the current pipeline, if there is one.
    pub fn cached_state(&self) -> Option<&ResolvedState> {
        let pipeline = self.pipeline.as_ref()?;
        self.state_cache.iter().find(|cached| Arc::ptr_eq(&cached.pipeline, pipeline))
    }

    /// Links the current shaders and resolves the current state, or says why nothing can be drawn.
    pub fn resolve(&mut self) -> Result<&ResolvedState, &'static str> {
        let pipeline = self.pipeline.clone().ok_or("a draw has no pipeline")?;
        let StateInputs { dynamic_state, vertex_buffers, counts_samples } = &self.inputs;
        let state = Arc::new(pipeline.state.over(dynamic_state).to_draw_state(vertex_buffers, *counts_samples));
        let linked = pipeline.shaders.link()?;
        self.state_cache.truncate(MAX_CACHED_STATES - 1);
        Ok(self.state_cache.push_mut(ResolvedState { pipeline, linked, state }))
    }

    /// The bound index buffer. With none, every index reads as zero.
    pub fn indices(&self) -> Indices {
        self.indices.unwrap_or(Indices { buffer: abi::Buffer::default(), bytes: 4, vertex_offset: 0 })
    }
}
