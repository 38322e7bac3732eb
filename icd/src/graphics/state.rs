//! Graphics state. All of it is dynamic: a command buffer holds a value for every member, and a pipeline is a list of
//! values that override those while it is bound.

use super::vertex_input::{PerBinding, VertexInput};
use super::{from_vk_enum, rect};
use crate::ffi;
use crate::image::sampler::compare;
use crate::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets};
use std::sync::Arc;
use tachylite::abi;
use tachylite::graphics::{
    AdvancedBlend, AdvancedBlendOp, Blend, BlendEquation, BlendFactor, BlendOp, BlendOverlap, ColorLocations, LogicOp,
    MAX_COLOR_ATTACHMENTS, MAX_SAMPLES, OutputState, SampleLocations, StencilFace, StencilOp,
};
use tachylite_runtime::raster::{
    DepthBias, DepthBiasUnit, DrawState, LineMode, MAX_VIEWPORTS, PolygonMode, StencilValues, Stipple, Topology,
    Viewport,
};

/// An array with one item for each colour attachment.
type PerAttachment<T> = [T; MAX_COLOR_ATTACHMENTS];

/// The rows are grouped by the subset of a pipeline that sets them. A row is `member: Type [the dynamic states with
/// which a pipeline leaves it to the command buffer]`, and then `compiled` if stage kernels depend on it.
macro_rules! graphics_state {
    ($($subset:ident { $($(#[$doc:meta])* $member:ident: $type:ty [$($state:ident)*] $($compiled:ident)?,)* })*) => {
        /// All the fixed-function state of a draw. Pairs are of the front and the back face, or of a range's ends.
        #[derive(Clone, Default)]
        pub struct GraphicsState {
            $($($(#[$doc])* pub $member: $type,)*)*
        }

        /// Values for some members of a [`GraphicsState`]: those that a pipeline sets.
        #[derive(Default)]
        pub struct StaticValues {
            $($(pub $member: Option<$type>,)*)*
        }

        impl StaticValues {
            /// The members of `state` that are in `subsets`, and that none of `dynamic_states` covers.
            pub fn new(state: GraphicsState, subsets: Subsets, dynamic_states: &[vk::DynamicState]) -> Self {
                let is_static = |subset, states: &[_]| {
                    subsets.contains(subset) && !states.iter().any(|state| dynamic_states.contains(state))
                };
                Self {
                    $($($member: is_static(Subsets::$subset, &[$(vk::DynamicState::$state),*]).then_some(state.$member),)*)*
                }
            }

            /// Adds the values of a pipeline library.
            pub fn include(&mut self, library: &Self) {
                $($(if self.$member.is_none() {
                    self.$member.clone_from(&library.$member);
                })*)*
            }

            /// Whether these values include all that stage kernels depend on.
            pub fn fixes_kernels(&self) -> bool {
                $($($(let $compiled = &self.$member;
                if $compiled.is_none() {
                    return false;
                })?)*)*
                true
            }

            /// These values, and those of `dynamic` for the other members.
            pub fn over(&self, dynamic: &GraphicsState) -> GraphicsState {
                GraphicsState { $($($member: Clone::clone(self.$member.as_ref().unwrap_or(&dynamic.$member)),)*)* }
            }
        }
    };
}

graphics_state! {
    VERTEX_INPUT_INTERFACE {
        vertex_inputs: Arc<[VertexInput]> [VERTEX_INPUT_EXT] compiled,
        strides: PerBinding<u32> [VERTEX_INPUT_BINDING_STRIDE VERTEX_INPUT_EXT],
        topology: vk::PrimitiveTopology [PRIMITIVE_TOPOLOGY] compiled,
        primitive_restart: vk::Bool32 [PRIMITIVE_RESTART_ENABLE],
    }
    PRE_RASTERIZATION_SHADERS {
        patch_vertices: u32 [PATCH_CONTROL_POINTS_EXT] compiled,
        domain_origin: vk::TessellationDomainOrigin [TESSELLATION_DOMAIN_ORIGIN_EXT],

        viewport_count: u32 [VIEWPORT_WITH_COUNT],
        viewports: [vk::Viewport; MAX_VIEWPORTS] [VIEWPORT VIEWPORT_WITH_COUNT],
        scissors: [vk::Rect2D; MAX_VIEWPORTS] [SCISSOR SCISSOR_WITH_COUNT],
        near_is_negative_one: vk::Bool32 [DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT],

        rasterizer_discard_enable: vk::Bool32 [RASTERIZER_DISCARD_ENABLE] compiled,
        rasterization_stream: u32 [RASTERIZATION_STREAM_EXT],
        provoking_vertex: vk::ProvokingVertexModeEXT [PROVOKING_VERTEX_MODE_EXT],
        depth_clamp_enable: vk::Bool32 [DEPTH_CLAMP_ENABLE_EXT],
        /// With `None`, depth is clipped unless it is clamped.
        depth_clip_enable: Option<vk::Bool32> [DEPTH_CLIP_ENABLE_EXT],
        polygon_mode: vk::PolygonMode [POLYGON_MODE_EXT],
        cull_mode: vk::CullModeFlags [CULL_MODE],
        front_face: vk::FrontFace [FRONT_FACE],
        depth_bias_enable: vk::Bool32 [DEPTH_BIAS_ENABLE] compiled,
        depth_bias: DepthBias [DEPTH_BIAS],
        line_mode: vk::LineRasterizationMode [LINE_RASTERIZATION_MODE_EXT] compiled,
        line_width: f32 [LINE_WIDTH],
        stipple_enable: vk::Bool32 [LINE_STIPPLE_ENABLE_EXT],
        /// The factor and the pattern.
        stipple: (u32, u16) [LINE_STIPPLE],
    }
    FRAGMENT_SHADER {
        /// Zero if sample shading is off. Vulkan has no command that sets it.
        min_sample_shading: f32 [] compiled,

        depth_test_enable: vk::Bool32 [DEPTH_TEST_ENABLE] compiled,
        depth_write_enable: vk::Bool32 [DEPTH_WRITE_ENABLE] compiled,
        depth_compare: vk::CompareOp [DEPTH_COMPARE_OP] compiled,
        depth_bounds_test_enable: vk::Bool32 [DEPTH_BOUNDS_TEST_ENABLE] compiled,
        depth_bounds: [f32; 2] [DEPTH_BOUNDS],
        stencil_test_enable: vk::Bool32 [STENCIL_TEST_ENABLE] compiled,
        stencil_faces: [StencilFace; 2] [STENCIL_OP] compiled,
        stencil_compare_masks: [u32; 2] [STENCIL_COMPARE_MASK],
        stencil_write_masks: [u32; 2] [STENCIL_WRITE_MASK],
        stencil_references: [u32; 2] [STENCIL_REFERENCE],
    }
    FRAGMENT_OUTPUT_INTERFACE {
        samples: vk::SampleCountFlags [RASTERIZATION_SAMPLES_EXT] compiled,
        sample_mask: u32 [SAMPLE_MASK_EXT],
        sample_locations_enable: vk::Bool32 [SAMPLE_LOCATIONS_ENABLE_EXT] compiled,
        sample_locations: SampleLocations [SAMPLE_LOCATIONS_EXT] compiled,
        alpha_to_coverage_enable: vk::Bool32 [ALPHA_TO_COVERAGE_ENABLE_EXT] compiled,
        alpha_to_one_enable: vk::Bool32 [ALPHA_TO_ONE_ENABLE_EXT] compiled,

        logic_op_enable: vk::Bool32 [LOGIC_OP_ENABLE_EXT] compiled,
        logic_op: vk::LogicOp [LOGIC_OP_EXT] compiled,
        blend_enables: PerAttachment<bool> [COLOR_BLEND_ENABLE_EXT] compiled,
        /// For colour and for alpha.
        blend_equations: PerAttachment<[BlendEquation; 2]> [COLOR_BLEND_EQUATION_EXT] compiled,
        /// These take the place of the equations, so setting an equation removes one.
        advanced_blends: PerAttachment<Option<AdvancedBlend>> [COLOR_BLEND_ADVANCED_EXT COLOR_BLEND_EQUATION_EXT] compiled,
        color_write_masks: PerAttachment<u8> [COLOR_WRITE_MASK_EXT] compiled,
        color_write_disables: PerAttachment<bool> [COLOR_WRITE_ENABLE_EXT] compiled,
        blend_constants: [f32; 4] [BLEND_CONSTANTS],

        color_locations: ColorLocations [] compiled,
    }
}

/// What a command buffer adds to the state of a draw, and no pipeline can set.
#[derive(Clone, Default)]
pub struct DrawInputs {
    pub vertex_buffers: PerBinding<abi::Buffer>,
    /// Whether an occlusion query may be active.
    pub counts_samples: bool,
    /// Whether the device has enabled `VK_EXT_depth_range_unrestricted`.
    pub depth_is_unrestricted: bool,
}

/// Copies as many of `items` as fit, from index `first` on.
pub fn store<T>(array: &mut [T], first: u32, items: impl IntoIterator<Item = T>) {
    array.iter_mut().skip(first as usize).zip(items).for_each(|(slot, item)| *slot = item);
}

/// The equations for colour and for alpha.
pub fn blend_equations(it: &vk::ColorBlendEquationEXT) -> [BlendEquation; 2] {
    let equation = |source: vk::BlendFactor, destination: vk::BlendFactor, op: vk::BlendOp| BlendEquation {
        source: from_vk_enum(BlendFactor::ALL, source.as_raw()),
        destination: from_vk_enum(BlendFactor::ALL, destination.as_raw()),
        op: from_vk_enum(BlendOp::ALL, op.as_raw()),
    };
    [
        equation(it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op),
        equation(it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op),
    ]
}

/// Gives `None` if the operation is not an advanced one.
pub fn advanced_blend(it: &vk::ColorBlendAdvancedEXT) -> Option<AdvancedBlend> {
    let number = it.advanced_blend_op.as_raw().wrapping_sub(vk::BlendOp::ZERO_EXT.as_raw());
    Some(AdvancedBlend {
        op: *AdvancedBlendOp::ALL.get(number as usize)?,
        source_is_premultiplied: is_set(it.src_premultiplied),
        destination_is_premultiplied: is_set(it.dst_premultiplied),
        overlap: from_vk_enum(BlendOverlap::ALL, it.blend_overlap.as_raw()),
    })
}

pub fn color_write_mask(mask: vk::ColorComponentFlags) -> u8 {
    (mask & vk::ColorComponentFlags::all()).bits() as u8
}

/// `ops` is the fail, pass and depth-fail operation, in that order.
pub fn stencil_face(ops: [vk::StencilOp; 3], op: vk::CompareOp) -> StencilFace {
    let [fail, pass, depth_fail] = ops.map(|op| from_vk_enum(StencilOp::ALL, op.as_raw()));
    StencilFace { compare: compare(op), fail, depth_fail, pass }
}

/// A depth bias with the representation that `chain` may have.
pub unsafe fn depth_bias([constant, clamp, slope]: [f32; 3], chain: *const std::ffi::c_void) -> DepthBias {
    // SAFETY: the chain is valid.
    let it = unsafe { ffi::find::<vk::DepthBiasRepresentationInfoEXT>(chain) }.copied().unwrap_or_default();
    let units = [DepthBiasUnit::Format, DepthBiasUnit::Unorm, DepthBiasUnit::One];
    let unit = from_vk_enum(&units, it.depth_bias_representation.as_raw());
    DepthBias { constant, unit, is_exact: is_set(it.depth_bias_exact), slope, clamp }
}

/// The locations of one pixel's samples, on the rasteriser's grid.
pub unsafe fn sample_locations(info: &vk::SampleLocationsInfoEXT) -> SampleLocations {
    // SAFETY: the array is valid.
    let given = unsafe { ffi::slice(info.sample_locations, info.sample_locations_count) };
    let snap = |it: &vk::SampleLocationEXT| [it.x, it.y].map(|at| ((16.0 * at).round() as u8).min(15));
    std::array::from_fn(|sample| given.get(sample).map(snap).unwrap_or_default())
}

/// Converts an array of `count` colour write enables. Attachments past its end stay enabled.
pub unsafe fn color_write_disables(enables: *const vk::Bool32, count: u32) -> PerAttachment<bool> {
    // SAFETY: the array is valid.
    let enables = unsafe { ffi::slice(enables, count) };
    std::array::from_fn(|at| enables.get(at) == Some(&vk::FALSE))
}

pub unsafe fn color_locations(info: &vk::RenderingAttachmentLocationInfo) -> ColorLocations {
    // SAFETY: the array is null or valid.
    match unsafe { ffi::optional_slice(info.color_attachment_locations, info.color_attachment_count) } {
        [] => ColorLocations::default(),
        given => ColorLocations(std::array::from_fn(|at| u8::try_from(*given.get(at)?).ok())),
    }
}

/// The nearest count that the rasteriser has.
pub fn sample_count(samples: vk::SampleCountFlags) -> u32 {
    samples.bits().clamp(1, MAX_SAMPLES as u32).next_power_of_two()
}

pub fn is_set(flag: vk::Bool32) -> bool {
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

impl GraphicsState {
    /// The rasteriser's form of this state.
    pub fn to_draw_state(&self, inputs: &DrawInputs) -> DrawState {
        let &DrawInputs { vertex_buffers: ref buffers, counts_samples, depth_is_unrestricted } = inputs;
        let viewports = self.viewports.iter().zip(&self.scissors).take(self.viewport_count as usize);
        let viewports = viewports.map(|(viewport, &scissor)| Viewport {
            origin: [viewport.x, viewport.y],
            extent: [viewport.width, viewport.height],
            depth: [viewport.min_depth, viewport.max_depth],
            scissor: rect(scissor),
        });
        let polygon_modes = [PolygonMode::Fill, PolygonMode::Line, PolygonMode::Point];
        DrawState {
            sources: self.vertex_inputs.iter().map(|input| input.source(buffers, &self.strides)).collect(),
            topology: topology(self.topology, self.patch_vertices),
            primitive_restart: is_set(self.primitive_restart),
            last_vertex_provokes: self.provoking_vertex == vk::ProvokingVertexModeEXT::LAST_VERTEX,
            domain_is_lower_left: self.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT,
            rasterized_stream: self.rasterization_stream,
            discards: is_set(self.rasterizer_discard_enable),
            viewports: viewports.collect(),
            depth_clip: self.depth_clip_enable.map_or(!is_set(self.depth_clamp_enable), is_set),
            near_is_negative_one: is_set(self.near_is_negative_one),
            depth_clamp: is_set(self.depth_clamp_enable),
            depth_is_unrestricted,
            depth_bias: is_set(self.depth_bias_enable).then_some(self.depth_bias),
            culls: [vk::CullModeFlags::FRONT, vk::CullModeFlags::BACK].map(|face| self.cull_mode.contains(face)),
            front_is_clockwise: self.front_face == vk::FrontFace::CLOCKWISE,
            polygon_mode: from_vk_enum(&polygon_modes, self.polygon_mode.as_raw()),
            line_mode: match self.line_mode {
                vk::LineRasterizationMode::BRESENHAM => LineMode::Bresenham,
                vk::LineRasterizationMode::RECTANGULAR_SMOOTH => LineMode::Smooth,
                _ => LineMode::Rectangular,
            },
            line_width: self.line_width,
            stipple: is_set(self.stipple_enable)
                .then_some(Stipple { factor: self.stipple.0.max(1), pattern: self.stipple.1 }),
            sample_mask: self.sample_mask,
            output: self.output_state(counts_samples),
            depth_bounds: self.depth_bounds,
            stencil: [0, 1].map(|face| StencilValues {
                reference: self.stencil_references[face],
                compare_mask: self.stencil_compare_masks[face],
                write_mask: self.stencil_write_masks[face],
            }),
            blend_constants: self.blend_constants,
        }
    }

    /// The state that is compiled into a fragment kernel. What is switched off is left out, so it makes no new variant.
    fn output_state(&self, counts_samples: bool) -> OutputState {
        let samples = sample_count(self.samples);
        let has_logic_op = is_set(self.logic_op_enable);
        OutputState {
            samples,
            sample_locations: is_set(self.sample_locations_enable).then_some(self.sample_locations),
            sample_shading: self.min_sample_shading * samples as f32 > 1.0,
            alpha_to_coverage: is_set(self.alpha_to_coverage_enable),
            alpha_to_one: is_set(self.alpha_to_one_enable),
            depth_test: is_set(self.depth_test_enable).then(|| compare(self.depth_compare)),
            depth_write: is_set(self.depth_test_enable) && is_set(self.depth_write_enable),
            depth_bounds: is_set(self.depth_bounds_test_enable),
            stencil: is_set(self.stencil_test_enable).then_some(self.stencil_faces),
            logic_op: has_logic_op.then(|| from_vk_enum(LogicOp::ALL, self.logic_op.as_raw())),
            blends: std::array::from_fn(|at| {
                // A logic operation turns blending off, even for formats to which it does not apply.
                let blends = self.blend_enables[at] && !has_logic_op;
                let advanced = self.advanced_blends[at].filter(|_| blends);
                Blend {
                    equations: (blends && advanced.is_none()).then_some(self.blend_equations[at]),
                    advanced,
                    write_mask: if self.color_write_disables[at] { 0 } else { self.color_write_masks[at] },
                }
            }),
            locations: self.color_locations,
            counts_samples,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_comes_from_the_pipeline_unless_it_is_dynamic() {
        let state = |line_width, polygon_mode| GraphicsState { line_width, polygon_mode, ..GraphicsState::default() };
        let merged = |values: StaticValues| {
            let state = values.over(&state(2.0, vk::PolygonMode::POINT)).to_draw_state(&DrawInputs::default());
            (state.line_width, state.polygon_mode)
        };
        let pipeline =
            |dynamic_states| StaticValues::new(state(1.0, vk::PolygonMode::LINE), Subsets::all(), dynamic_states);
        assert_eq!(merged(pipeline(&[])), (1.0, PolygonMode::Line));
        assert_eq!(merged(pipeline(&[vk::DynamicState::LINE_WIDTH])), (2.0, PolygonMode::Line));
        assert_eq!(merged(pipeline(&[vk::DynamicState::POLYGON_MODE_EXT])), (1.0, PolygonMode::Point));
        assert_eq!(merged(StaticValues::default()), (2.0, PolygonMode::Point));
    }
}
