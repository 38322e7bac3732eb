//! Reads the state that a graphics pipeline sets from its create info.

use super::state::{
    GraphicsState, StaticValues, advanced_blend, blend_equations, color_locations, color_write_disables,
    color_write_mask, depth_bias, is_set, sample_locations, stencil_face, store,
};
use super::vertex_input;
use crate::messages::Messengers;
use crate::vk::{self, DynamicState, GraphicsPipelineLibraryFlagsEXT as Subsets, ShaderStageFlags as Stages};
use crate::{Result, ffi};
use tachylite::graphics::Formats;

/// The subsets that a pipeline does without if it never rasterises.
pub const FRAGMENT_SUBSETS: Subsets = Subsets::FRAGMENT_SHADER.union(Subsets::FRAGMENT_OUTPUT_INTERFACE);

/// Reads the `subsets` of a pipeline's state. It reads only the members of `info` that Vulkan does not ignore, since
/// the others may be garbage.
///
/// It also gives the attachments' formats, from `read_formats`, which is called only if they are needed and valid.
pub unsafe fn read(
    messengers: &Messengers,
    info: &vk::GraphicsPipelineCreateInfo,
    subsets: Subsets,
    read_formats: impl FnOnce() -> Formats,
) -> Result<(StaticValues, Option<Formats>)> {
    let (mut state, mut formats) = (GraphicsState { sample_mask: u32::MAX, ..GraphicsState::default() }, None);
    // SAFETY: each pointer is null or valid under the conditions in which it is read.
    unsafe {
        let dynamic =
            info.dynamic_state.as_ref().map_or(&[][..], |it| ffi::slice(it.dynamic_states, it.dynamic_state_count));
        // A structure may be left out if all its members are dynamic. One that stands for them is enough to tell.
        let may_lack = |what, member| match dynamic.contains(&member) {
            true => Ok(()),
            false => Err(messengers.fail(format_args!("a graphics pipeline has no {what} state"))),
        };
        let has_geometry = subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS);
        let stages = if has_geometry { ffi::slice(info.stages, info.stage_count) } else { &[] };
        let has_stage = |stage| stages.iter().any(|it| it.stage == stage);

        if subsets.contains(Subsets::VERTEX_INPUT_INTERFACE) && !has_stage(Stages::MESH_EXT) {
            if !dynamic.contains(&DynamicState::VERTEX_INPUT_EXT)
                && let Some(it) = info.vertex_input_state.as_ref()
            {
                let (inputs, strides) = vertex_input::flatten(messengers, it)?;
                (state.vertex_inputs, state.strides) = (inputs.into(), strides);
            }
            match info.input_assembly_state.as_ref() {
                Some(it) => (state.topology, state.primitive_restart) = (it.topology, it.primitive_restart_enable),
                None => may_lack("input assembly", DynamicState::PRIMITIVE_TOPOLOGY)?,
            }
        }

        let mut rasterizes = true;
        if has_geometry {
            if has_stage(Stages::TESSELLATION_CONTROL)
                && let Some(it) = info.tessellation_state.as_ref()
            {
                read_tessellation(&mut state, it);
            }
            match info.rasterization_state.as_ref() {
                Some(it) => read_rasterization(&mut state, it),
                None => may_lack("rasterization", DynamicState::POLYGON_MODE_EXT)?,
            }
            rasterizes =
                !is_set(state.rasterizer_discard_enable) || dynamic.contains(&DynamicState::RASTERIZER_DISCARD_ENABLE);
            if rasterizes {
                match info.viewport_state.as_ref() {
                    Some(it) => read_viewports(&mut state, it, dynamic),
                    None => may_lack("viewport", DynamicState::VIEWPORT_WITH_COUNT)?,
                }
            }
        }

        if rasterizes && subsets.intersects(FRAGMENT_SUBSETS) {
            let (has_output, has_render_pass) =
                (subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE), info.render_pass != vk::RenderPass::default());
            match info.multisample_state.as_ref() {
                Some(it) => read_multisample(&mut state, it, dynamic),
                None if has_output => may_lack("multisample", DynamicState::RASTERIZATION_SAMPLES_EXT)?,
                None => {}
            }
            formats = (has_output || has_render_pass).then(read_formats);
            if subsets.contains(Subsets::FRAGMENT_SHADER)
                && formats.is_none_or(|it| it.depth.or(it.stencil).is_some())
                && let Some(it) = info.depth_stencil_state.as_ref()
            {
                read_depth_stencil(&mut state, it);
            }
            if has_output
                && formats.is_some_and(|it| it.colors.iter().any(Option::is_some))
                && let Some(it) = info.color_blend_state.as_ref()
            {
                read_blending(&mut state, it, dynamic);
            }
            if has_output
                && !has_render_pass
                && let Some(it) = ffi::find(info.next)
            {
                state.color_locations = color_locations(it);
            }
        }
        Ok((StaticValues::new(state, subsets, dynamic), formats))
    }
}

unsafe fn read_tessellation(state: &mut GraphicsState, it: &vk::PipelineTessellationStateCreateInfo) {
    state.patch_vertices = it.patch_control_points;
    // SAFETY: the chain is valid.
    let origin = unsafe { ffi::find::<vk::PipelineTessellationDomainOriginStateCreateInfo>(it.next) };
    state.domain_origin = origin.map(|it| it.domain_origin).unwrap_or_default();
}

unsafe fn read_rasterization(state: &mut GraphicsState, it: &vk::PipelineRasterizationStateCreateInfo) {
    // SAFETY: the chain is valid.
    let (stream, clip, provoking, lines) = unsafe {
        (
            ffi::find::<vk::PipelineRasterizationStateStreamCreateInfoEXT>(it.next),
            ffi::find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(it.next),
            ffi::find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(it.next),
            ffi::find::<vk::PipelineRasterizationLineStateCreateInfo>(it.next).copied().unwrap_or_default(),
        )
    };
    state.rasterizer_discard_enable = it.rasterizer_discard_enable;
    state.rasterization_stream = stream.map_or(0, |it| it.rasterization_stream);
    state.provoking_vertex = provoking.map(|it| it.provoking_vertex_mode).unwrap_or_default();
    state.depth_clamp_enable = it.depth_clamp_enable;
    state.depth_clip_enable = clip.map(|it| it.depth_clip_enable);
    (state.polygon_mode, state.cull_mode, state.front_face) = (it.polygon_mode, it.cull_mode, it.front_face);
    state.depth_bias_enable = it.depth_bias_enable;
    let factors = [it.depth_bias_constant_factor, it.depth_bias_clamp, it.depth_bias_slope_factor];
    // SAFETY: the chain is valid.
    state.depth_bias = unsafe { depth_bias(factors, it.next) };
    (state.line_mode, state.line_width) = (lines.line_rasterization_mode, it.line_width);
    state.stipple_enable = lines.stippled_line_enable;
    state.stipple = (lines.line_stipple_factor, lines.line_stipple_pattern);
}

unsafe fn read_viewports(
    state: &mut GraphicsState,
    it: &vk::PipelineViewportStateCreateInfo,
    dynamic: &[DynamicState],
) {
    let is_static = |states: [DynamicState; 2]| !states.iter().any(|state| dynamic.contains(state));
    state.viewport_count = it.viewport_count;
    // SAFETY: the chain is valid.
    let clip = unsafe { ffi::find::<vk::PipelineViewportDepthClipControlCreateInfoEXT>(it.next) };
    state.near_is_negative_one = clip.map_or(vk::FALSE, |it| it.negative_one_to_one);
    if is_static([DynamicState::VIEWPORT, DynamicState::VIEWPORT_WITH_COUNT]) {
        // SAFETY: an array that is not dynamic is valid.
        store(&mut state.viewports, 0, unsafe { ffi::slice(it.viewports, it.viewport_count) }.iter().copied());
    }
    if is_static([DynamicState::SCISSOR, DynamicState::SCISSOR_WITH_COUNT]) {
        // SAFETY: as above.
        store(&mut state.scissors, 0, unsafe { ffi::slice(it.scissors, it.scissor_count) }.iter().copied());
    }
}

unsafe fn read_multisample(
    state: &mut GraphicsState,
    it: &vk::PipelineMultisampleStateCreateInfo,
    dynamic: &[DynamicState],
) {
    state.samples = it.rasterization_samples;
    if !dynamic.contains(&DynamicState::SAMPLE_MASK_EXT) {
        // SAFETY: a mask that is not dynamic is null or has a word.
        state.sample_mask = unsafe { it.sample_mask.as_ref() }.copied().unwrap_or(u32::MAX);
    }
    state.min_sample_shading = if is_set(it.sample_shading_enable) { it.min_sample_shading } else { 0.0 };
    state.alpha_to_coverage_enable = it.alpha_to_coverage_enable;
    state.alpha_to_one_enable = it.alpha_to_one_enable;
    // SAFETY: the chain is valid, and so are locations that may be enabled and are not dynamic.
    unsafe {
        let Some(it) = ffi::find::<vk::PipelineSampleLocationsStateCreateInfoEXT>(it.next) else { return };
        state.sample_locations_enable = it.sample_locations_enable;
        let may_be_enabled =
            is_set(it.sample_locations_enable) || dynamic.contains(&DynamicState::SAMPLE_LOCATIONS_ENABLE_EXT);
        if may_be_enabled && !dynamic.contains(&DynamicState::SAMPLE_LOCATIONS_EXT) {
            state.sample_locations = sample_locations(&it.sample_locations_info);
        }
    }
}

fn read_depth_stencil(state: &mut GraphicsState, it: &vk::PipelineDepthStencilStateCreateInfo) {
    let faces = [it.front, it.back];
    state.depth_test_enable = it.depth_test_enable;
    state.depth_write_enable = it.depth_write_enable;
    state.depth_compare = it.depth_compare_op;
    state.depth_bounds_test_enable = it.depth_bounds_test_enable;
    state.depth_bounds = [it.min_depth_bounds, it.max_depth_bounds];
    state.stencil_test_enable = it.stencil_test_enable;
    state.stencil_faces = faces.map(|it| stencil_face([it.fail_op, it.pass_op, it.depth_fail_op], it.compare_op));
    state.stencil_compare_masks = faces.map(|face| face.compare_mask);
    state.stencil_write_masks = faces.map(|face| face.write_mask);
    state.stencil_references = faces.map(|face| face.reference);
}

unsafe fn read_blending(
    state: &mut GraphicsState,
    it: &vk::PipelineColorBlendStateCreateInfo,
    dynamic: &[DynamicState],
) {
    (state.logic_op_enable, state.logic_op, state.blend_constants) =
        (it.logic_op_enable, it.logic_op, it.blend_constants);
    let is_dynamic = |member| dynamic.contains(&member);
    let ignores_attachments = is_dynamic(DynamicState::COLOR_BLEND_ENABLE_EXT)
        && is_dynamic(DynamicState::COLOR_WRITE_MASK_EXT)
        && is_dynamic(DynamicState::COLOR_BLEND_EQUATION_EXT);
    // SAFETY: the chain is valid, and so are the arrays that are not dynamic.
    let (attachments, advanced) = unsafe {
        if !is_dynamic(DynamicState::COLOR_WRITE_ENABLE_EXT)
            && let Some(it) = ffi::find::<vk::PipelineColorWriteCreateInfoEXT>(it.next)
        {
            state.color_write_disables = color_write_disables(it.color_write_enables, it.attachment_count);
        }
        (
            ffi::optional_slice(it.attachments, if ignores_attachments { 0 } else { it.attachment_count }),
            ffi::find::<vk::PipelineColorBlendAdvancedStateCreateInfoEXT>(it.next),
        )
    };
    for (at, it) in attachments.iter().take(state.blend_enables.len()).enumerate() {
        state.blend_enables[at] = is_set(it.blend_enable);
        state.blend_equations[at] = blend_equations(&vk::ColorBlendEquationEXT {
            src_color_blend_factor: it.src_color_blend_factor,
            dst_color_blend_factor: it.dst_color_blend_factor,
            color_blend_op: it.color_blend_op,
            src_alpha_blend_factor: it.src_alpha_blend_factor,
            dst_alpha_blend_factor: it.dst_alpha_blend_factor,
            alpha_blend_op: it.alpha_blend_op,
        });
        state.advanced_blends[at] = advanced_blend(&vk::ColorBlendAdvancedEXT {
            advanced_blend_op: it.color_blend_op,
            src_premultiplied: advanced.map_or(vk::TRUE, |it| it.src_premultiplied),
            dst_premultiplied: advanced.map_or(vk::TRUE, |it| it.dst_premultiplied),
            blend_overlap: advanced.map(|it| it.blend_overlap).unwrap_or_default(),
            clamp_results: vk::FALSE,
        });
        state.color_write_masks[at] = color_write_mask(it.color_write_mask);
    }
}
