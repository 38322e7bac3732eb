//! What a command buffer has bound for drawing, and which of it has changed since the last draw.

use crate::graphics::state::{DrawInputs, GraphicsState};
use crate::pipeline::{DrawSetup, GraphicsPipeline};
use crate::recording::feedback::PerBuffer;
use std::sync::Arc;
use tachylite::{abi, ir};
use tachylite_runtime::raster::{DrawState, GraphicsShader, Indices};

/// The capacity of [`GraphicsBindings::state_cache`].
const MAX_CACHED_STATES: usize = 16;

#[derive(Default)]
pub struct GraphicsBindings {
    setup: DrawSetup,
    pub indices: Option<Indices>,
    pub feedback_buffers: PerBuffer,
    /// The state with each recently bound pipeline, or with none, so that draws which alternate between shaders share
    /// them. Any change to the dynamic state or the inputs clears it.
    state_cache: Vec<(Option<Arc<GraphicsPipeline>>, Arc<DrawState>)>,
    /// Whether the recording already binds the current shaders and state. This is an inverted dirty flag.
    pub is_recorded: bool,
}

impl GraphicsBindings {
    pub fn setup(&self) -> &DrawSetup {
        &self.setup
    }

    fn is_bound(&self, pipeline: Option<&Arc<GraphicsPipeline>>) -> bool {
        self.setup.pipeline.as_ref().map(Arc::as_ptr) == pipeline.map(Arc::as_ptr)
    }

    pub fn bind_pipeline(&mut self, pipeline: &Arc<GraphicsPipeline>) {
        if !self.is_bound(Some(pipeline)) {
            if self.setup.pipeline.replace(pipeline.clone()).is_none() {
                self.setup.shader_objects = Default::default();
            }
            self.is_recorded = false;
        }
    }

    /// Binds a shader object, or none, in place of any pipeline.
    pub fn bind_shader(&mut self, stage: ir::Stage, shader: Option<&Arc<GraphicsShader>>) {
        let had_pipeline = self.setup.pipeline.take().is_some();
        if let Some(bound) = self.setup.shader_objects.stage_mut(stage)
            && (had_pipeline || bound.as_ref().map(Arc::as_ptr) != shader.map(Arc::as_ptr))
        {
            (*bound, self.is_recorded) = (shader.cloned(), false);
        }
    }

    /// Sets a member of the dynamic state. Users of shader objects set them all for each draw, mostly to the values
    /// that they have, and such draws still share one state.
    #[inline]
    pub fn set<T: PartialEq>(&mut self, member: impl Fn(&mut GraphicsState) -> &mut T, value: T) {
        let current = member(&mut self.setup.dynamic_state);
        if *current != value {
            *current = value;
            self.invalidate();
        }
    }

    /// As [`Self::set`], with the member's value after `change`.
    #[inline]
    pub fn update<T: Copy + PartialEq>(
        &mut self,
        member: impl Fn(&mut GraphicsState) -> &mut T,
        change: impl FnOnce(&mut T),
    ) {
        let mut value = *member(&mut self.setup.dynamic_state);
        change(&mut value);
        self.set(member, value);
    }

    /// Gives the inputs for modification.
    pub fn edit_inputs(&mut self) -> &mut DrawInputs {
        self.invalidate();
        &mut self.setup.inputs
    }

    fn invalidate(&mut self) {
        self.state_cache.clear();
        self.is_recorded = false;
    }

    /// The current state, if an earlier draw has had it.
    pub fn cached_state(&self) -> Option<Arc<DrawState>> {
        self.state_cache.iter().find(|(pipeline, _)| self.is_bound(pipeline.as_ref())).map(|(_, state)| state.clone())
    }

    /// Works the current state out, and caches it.
    pub fn resolve_state(&mut self) -> Arc<DrawState> {
        self.state_cache.truncate(MAX_CACHED_STATES - 1);
        self.state_cache.push_mut((self.setup.pipeline.clone(), self.setup.draw_state())).1.clone()
    }

    /// The bound index buffer. With none, every index reads as zero.
    pub fn indices(&self) -> Indices {
        self.indices.unwrap_or(Indices { buffer: abi::Buffer::default(), bytes: 4, vertex_offset: 0 })
    }
}
