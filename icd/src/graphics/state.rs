//! Fixed-function state: read from a pipeline's create info, and merged with a command buffer's dynamic state for a
//! draw.
//!
//! A pipeline and a command buffer each hold a [`DynamicGraphicsState`]. The pipeline's list of dynamic states says
//! which members come from the command buffer.

use super::vertex_input::{self, PerBinding, VertexInput};
use super::{from_vk_enum, rect};
use crate::Result;
use crate::ffi;
use crate::image::sampler::compare;
use crate::messenger::Messengers;
use ash::vk;
use tachylite::abi;
use tachylite::graphics::{
    Blend, BlendEquation, BlendFactor, BlendOp, LogicOp, MAX_SAMPLES, OutputState, StencilFace, StencilOp,
};
use tachylite_runtime::raster::{
    DepthBias, DrawState, LineMode, MAX_VIEWPORTS, PolygonMode, StencilValues, Stipple, Topology, Viewport,
};

/// A row is `member: Type = the dynamic states that cover it`.
macro_rules! dynamic_graphics_state {
    ($($member:ident: $type:ty = $($state:ident)|+,)*) => {
        /// All the state that can be dynamic. Pairs are of the front and the back face, or of a range's ends.
        #[derive(Clone, Default)]
        pub struct DynamicGraphicsState {
            $(pub $member: $type,)*
        }

        impl DynamicGraphicsState {
            /// Copies the members that `state` covers from `other`.
            fn copy_from(&mut self, state: vk::DynamicState, other: &Self) {
                $(if matches!(state, $(vk::DynamicState::$state)|+) {
                    self.$member = other.$member;
                })*
            }
        }
    };
}

dynamic_graphics_state! {
    strides: PerBinding<u32> = VERTEX_INPUT_BINDING_STRIDE,
    topology: vk::PrimitiveTopology = PRIMITIVE_TOPOLOGY,
    primitive_restart: vk::Bool32 = PRIMITIVE_RESTART_ENABLE,
    patch_vertices: u32 = PATCH_CONTROL_POINTS_EXT,
    viewport_count: u32 = VIEWPORT_WITH_COUNT,
    viewports: [vk::Viewport; MAX_VIEWPORTS] = VIEWPORT | VIEWPORT_WITH_COUNT,
    scissors: [vk::Rect2D; MAX_VIEWPORTS] = SCISSOR | SCISSOR_WITH_COUNT,
    rasterizer_discard_enable: vk::Bool32 = RASTERIZER_DISCARD_ENABLE,
    cull_mode: vk::CullModeFlags = CULL_MODE,
    front_face: vk::FrontFace = FRONT_FACE,
    depth_bias_enable: vk::Bool32 = DEPTH_BIAS_ENABLE,
    depth_bias: DepthBias = DEPTH_BIAS,
    line_width: f32 = LINE_WIDTH,
    stipple: (u32, u16) = LINE_STIPPLE_EXT,
    depth_test_enable: vk::Bool32 = DEPTH_TEST_ENABLE,
    depth_write_enable: vk::Bool32 = DEPTH_WRITE_ENABLE,
    depth_compare: vk::CompareOp = DEPTH_COMPARE_OP,
    depth_bounds_test_enable: vk::Bool32 = DEPTH_BOUNDS_TEST_ENABLE,
    depth_bounds: [f32; 2] = DEPTH_BOUNDS,
    stencil_test_enable: vk::Bool32 = STENCIL_TEST_ENABLE,
    stencil_faces: [StencilFace; 2] = STENCIL_OP,
    stencil_compare_masks: [u32; 2] = STENCIL_COMPARE_MASK,
    stencil_write_masks: [u32; 2] = STENCIL_WRITE_MASK,
    stencil_references: [u32; 2] = STENCIL_REFERENCE,
    logic_op: vk::LogicOp = LOGIC_OP_EXT,
    blend_constants: [f32; 4] = BLEND_CONSTANTS,
}

/// Copies as many of `items` as fit, from index `first` on.
pub fn store<T: Copy>(array: &mut [T], first: u32, items: &[T]) {
    array.iter_mut().skip(first as usize).zip(items).for_each(|(slot, &item)| *slot = item);
}

/// `ops` is the fail, pass and depth-fail operation, in that order.
pub fn stencil_face(ops: [vk::StencilOp; 3], op: vk::CompareOp) -> StencilFace {
    let [fail, pass, depth_fail] = ops.map(|op| from_vk_enum(StencilOp::ALL, op.as_raw()));
    StencilFace { compare: compare(op), fail, depth_fail, pass }
}

fn is_set(flag: vk::Bool32) -> bool {
    flag != vk::FALSE
}

fn topology(topology: vk::PrimitiveTopology, patch_vertices: u32) -> Topology {
    use Topology::*;
    let plain = [PointList, LineList, LineStrip, TriangleList, TriangleStrip, TriangleFan];
    let adjacent =
        [LineListWithAdjacency, LineStripWithAdjacency, TriangleListWithAdjacency, TriangleStripWithAdjacency];
    let patches = PatchList(patch_vertices.try_into().unwrap_or(u8::MAX));
    plain.into_iter().chain(adjacent).chain([patches]).nth(topology.as_raw() as usize).unwrap_or_default()
}

fn blend(it: &vk::PipelineColorBlendAttachmentState) -> Blend {
    let equation = |source: vk::BlendFactor, destination: vk::BlendFactor, op: vk::BlendOp| BlendEquation {
        source: from_vk_enum(BlendFactor::ALL, source.as_raw()),
        destination: from_vk_enum(BlendFactor::ALL, destination.as_raw()),
        op: from_vk_enum(BlendOp::ALL, op.as_raw()),
    };
    let color = equation(it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op);
    let alpha = equation(it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op);
    let write_mask = (it.color_write_mask & vk::ColorComponentFlags::RGBA).as_raw() as u8;
    Blend { equations: is_set(it.blend_enable).then_some([color, alpha]), write_mask }
}

/// A pipeline's fixed-function state.
#[derive(Default)]
pub struct FixedFunction {
    inputs: Vec<VertexInput>,
    /// The rasteriser state that cannot be dynamic.
    base: DrawState,
    is_stippled: bool,
    has_logic_op: bool,
    /// The pipeline's values for the state that can be dynamic.
    static_values: DynamicGraphicsState,
    dynamic_states: Vec<vk::DynamicState>,
}

impl FixedFunction {
    /// Reads only the members of `info` that Vulkan does not ignore, since the others may be garbage. `attachments`
    /// returns whether there is a colour attachment and whether there is a depth/stencil one. It is not called if
    /// rasterisation is statically disabled.
    pub unsafe fn new(
        messengers: &Messengers,
        info: &vk::GraphicsPipelineCreateInfo,
        attachments: impl FnOnce() -> [bool; 2],
    ) -> Result<Self> {
        let missing = |what| messengers.fail(format_args!("a graphics pipeline has no {what} state"));
        let mut this = Self::default();
        // SAFETY: each pointer is null or valid under the conditions in which it is read.
        unsafe {
            if let Some(it) = info.p_dynamic_state.as_ref() {
                this.dynamic_states = ffi::slice(it.p_dynamic_states, it.dynamic_state_count).into();
            }
            if let Some(it) = info.p_vertex_input_state.as_ref() {
                (this.inputs, this.static_values.strides) = vertex_input::flatten(messengers, it)?;
            }
            let assembly = info.p_input_assembly_state.as_ref().ok_or_else(|| missing("input assembly"))?;
            this.static_values.topology = assembly.topology;
            this.static_values.primitive_restart = assembly.primitive_restart_enable;
            let stages = ffi::slice(info.p_stages, info.stage_count);
            if stages.iter().any(|it| it.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL)
                && let Some(it) = info.p_tessellation_state.as_ref()
            {
                this.read_tessellation(it);
            }
            this.read_rasterization(info.p_rasterization_state.as_ref().ok_or_else(|| missing("rasterization"))?);
            (this.base.output.samples, this.base.sample_mask) = (1, u32::MAX);
            if !this.can_rasterize() {
                return Ok(this);
            }
            this.read_viewports(info.p_viewport_state.as_ref().ok_or_else(|| missing("viewport"))?);
            this.read_multisample(info.p_multisample_state.as_ref().ok_or_else(|| missing("multisample"))?);
            let [has_color, has_depth_stencil] = attachments();
            if has_depth_stencil && let Some(it) = info.p_depth_stencil_state.as_ref() {
                this.read_depth_stencil(it);
            }
            if has_color && let Some(it) = info.p_color_blend_state.as_ref() {
                this.read_blending(it);
            }
        }
        Ok(this)
    }

    /// Whether rasteriser discard is off, or dynamic.
    pub fn can_rasterize(&self) -> bool {
        !is_set(self.static_values.rasterizer_discard_enable)
            || self.dynamic_states.contains(&vk::DynamicState::RASTERIZER_DISCARD_ENABLE)
    }

    /// The number of control points in a patch, or zero if that is dynamic.
    pub fn patch_vertices(&self) -> u32 {
        if self.dynamic_states.contains(&vk::DynamicState::PATCH_CONTROL_POINTS_EXT) {
            0
        } else {
            self.static_values.patch_vertices
        }
    }

    unsafe fn read_tessellation(&mut self, it: &vk::PipelineTessellationStateCreateInfo) {
        self.static_values.patch_vertices = it.patch_control_points;
        // SAFETY: the chain is valid.
        let origin = unsafe { ffi::find::<vk::PipelineTessellationDomainOriginStateCreateInfo>(it.p_next) };
        self.base.domain_is_lower_left =
            origin.is_some_and(|it| it.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT);
    }

    unsafe fn read_rasterization(&mut self, it: &vk::PipelineRasterizationStateCreateInfo) {
        // SAFETY: the chain is valid.
        let (stream, clip, provoking, lines) = unsafe {
            (
                ffi::find::<vk::PipelineRasterizationStateStreamCreateInfoEXT>(it.p_next),
                ffi::find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(it.p_next),
                ffi::find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(it.p_next),
                ffi::find::<vk::PipelineRasterizationLineStateCreateInfoKHR>(it.p_next).copied().unwrap_or_default(),
            )
        };
        let Self { base, static_values, .. } = self;
        base.rasterized_stream = stream.map_or(0, |it| it.rasterization_stream);
        base.depth_clamp = is_set(it.depth_clamp_enable);
        base.depth_clip = clip.map_or(!base.depth_clamp, |clip| is_set(clip.depth_clip_enable));
        base.last_vertex_provokes =
            provoking.is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
        base.polygon_mode =
            from_vk_enum(&[PolygonMode::Fill, PolygonMode::Line, PolygonMode::Point], it.polygon_mode.as_raw());
        base.line_mode = match lines.line_rasterization_mode {
            vk::LineRasterizationModeKHR::BRESENHAM => LineMode::Bresenham,
            vk::LineRasterizationModeKHR::RECTANGULAR_SMOOTH => LineMode::Smooth,
            _ => LineMode::Rectangular,
        };
        self.is_stippled = is_set(lines.stippled_line_enable);
        static_values.stipple = (lines.line_stipple_factor, lines.line_stipple_pattern);
        static_values.line_width = it.line_width;
        static_values.rasterizer_discard_enable = it.rasterizer_discard_enable;
        (static_values.cull_mode, static_values.front_face) = (it.cull_mode, it.front_face);
        static_values.depth_bias_enable = it.depth_bias_enable;
        static_values.depth_bias = DepthBias {
            constant: it.depth_bias_constant_factor,
            slope: it.depth_bias_slope_factor,
            clamp: it.depth_bias_clamp,
        };
    }

    unsafe fn read_viewports(&mut self, it: &vk::PipelineViewportStateCreateInfo) {
        use vk::DynamicState as Dynamic;
        let is_static = |states: [Dynamic; 2]| !states.iter().any(|state| self.dynamic_states.contains(state));
        self.static_values.viewport_count = it.viewport_count;
        if is_static([Dynamic::VIEWPORT, Dynamic::VIEWPORT_WITH_COUNT]) {
            // SAFETY: an array that is not dynamic is valid.
            store(&mut self.static_values.viewports, 0, unsafe { ffi::slice(it.p_viewports, it.viewport_count) });
        }
        if is_static([Dynamic::SCISSOR, Dynamic::SCISSOR_WITH_COUNT]) {
            // SAFETY: as above.
            store(&mut self.static_values.scissors, 0, unsafe { ffi::slice(it.p_scissors, it.scissor_count) });
        }
    }

    unsafe fn read_multisample(&mut self, it: &vk::PipelineMultisampleStateCreateInfo) {
        let output = &mut self.base.output;
        output.samples = it.rasterization_samples.as_raw().clamp(1, MAX_SAMPLES as u32).next_power_of_two();
        output.sample_shading = is_set(it.sample_shading_enable) && it.min_sample_shading * output.samples as f32 > 1.0;
        output.alpha_to_coverage = is_set(it.alpha_to_coverage_enable);
        output.alpha_to_one = is_set(it.alpha_to_one_enable);
        // SAFETY: the mask is null or has a word.
        self.base.sample_mask = unsafe { it.p_sample_mask.as_ref() }.copied().unwrap_or(u32::MAX);
    }

    fn read_depth_stencil(&mut self, it: &vk::PipelineDepthStencilStateCreateInfo) {
        let (static_values, faces) = (&mut self.static_values, [it.front, it.back]);
        static_values.depth_test_enable = it.depth_test_enable;
        static_values.depth_write_enable = it.depth_write_enable;
        static_values.depth_compare = it.depth_compare_op;
        static_values.depth_bounds_test_enable = it.depth_bounds_test_enable;
        static_values.depth_bounds = [it.min_depth_bounds, it.max_depth_bounds];
        static_values.stencil_test_enable = it.stencil_test_enable;
        static_values.stencil_faces =
            faces.map(|it| stencil_face([it.fail_op, it.pass_op, it.depth_fail_op], it.compare_op));
        static_values.stencil_compare_masks = faces.map(|face| face.compare_mask);
        static_values.stencil_write_masks = faces.map(|face| face.write_mask);
        static_values.stencil_references = faces.map(|face| face.reference);
    }

    unsafe fn read_blending(&mut self, it: &vk::PipelineColorBlendStateCreateInfo) {
        self.has_logic_op = is_set(it.logic_op_enable);
        (self.static_values.logic_op, self.static_values.blend_constants) = (it.logic_op, it.blend_constants);
        // SAFETY: the array is valid.
        let attachments = unsafe { ffi::optional_slice(it.p_attachments, it.attachment_count) };
        for (slot, blend) in self.base.output.blends.iter_mut().zip(attachments.iter().map(blend)) {
            // A logic operation turns blending off, even for formats to which it does not apply.
            *slot = Blend { equations: blend.equations.filter(|_| !self.has_logic_op), ..blend };
        }
    }

    /// Merges the pipeline's state with a command buffer's, to give the rasteriser's state for a draw.
    pub fn state(
        &self,
        dynamic: &DynamicGraphicsState,
        buffers: &PerBinding<abi::Buffer>,
        counts_samples: bool,
    ) -> DrawState {
        let mut it = self.static_values.clone();
        self.dynamic_states.iter().for_each(|&state| it.copy_from(state, dynamic));
        let viewports = it.viewports.iter().zip(it.scissors).take(it.viewport_count as usize);
        let viewports = viewports.map(|(viewport, scissor)| Viewport {
            origin: [viewport.x, viewport.y],
            extent: [viewport.width, viewport.height],
            depth: [viewport.min_depth, viewport.max_depth],
            scissor: rect(scissor),
        });
        DrawState {
            sources: self.inputs.iter().map(|input| input.source(buffers, &it.strides)).collect(),
            topology: topology(it.topology, it.patch_vertices),
            primitive_restart: is_set(it.primitive_restart),
            discards: is_set(it.rasterizer_discard_enable),
            viewports: viewports.collect(),
            depth_bias: is_set(it.depth_bias_enable).then_some(it.depth_bias),
            culls: [vk::CullModeFlags::FRONT, vk::CullModeFlags::BACK].map(|face| it.cull_mode.contains(face)),
            front_is_clockwise: it.front_face == vk::FrontFace::CLOCKWISE,
            line_width: it.line_width,
            stipple: self.is_stippled.then_some(Stipple { factor: it.stipple.0.max(1), pattern: it.stipple.1 }),
            output: OutputState {
                depth_test: is_set(it.depth_test_enable).then(|| compare(it.depth_compare)),
                depth_write: is_set(it.depth_test_enable) && is_set(it.depth_write_enable),
                depth_bounds: is_set(it.depth_bounds_test_enable),
                stencil: is_set(it.stencil_test_enable).then_some(it.stencil_faces),
                logic_op: self.has_logic_op.then(|| from_vk_enum(LogicOp::ALL, it.logic_op.as_raw())),
                counts_samples,
                ..self.base.output
            },
            depth_bounds: it.depth_bounds,
            stencil: [0, 1].map(|face| StencilValues {
                reference: it.stencil_references[face],
                compare_mask: it.stencil_compare_masks[face],
                write_mask: it.stencil_write_masks[face],
            }),
            blend_constants: it.blend_constants,
            ..self.base
        }
    }
}
