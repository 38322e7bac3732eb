//! Reads the state that a graphics pipeline sets from its create info.

use super::state::{
    GraphicsState, StaticValues, color_locations, color_write_disables, depth_bias, is_set, sample_locations,
    stencil_face, store,
};
use super::{from_vk_enum, vertex_input};
use crate::device::Device;
use crate::vk::{self, DynamicState};
use crate::{Result, ffi};
use tachylite::graphics::{AdvancedBlend, AdvancedBlendOp, BlendEquation, BlendFactor, BlendOp, BlendOverlap, Formats};

/// Reads only the members of `info` that Vulkan does not ignore, since the others may be garbage. It also gives the
/// attachments' formats, from `read_formats`, which is not called if rasterisation is statically disabled.
pub unsafe fn read(
    device: &Device,
    info: &vk::GraphicsPipelineCreateInfo,
    read_formats: impl FnOnce() -> Formats,
) -> Result<(StaticValues, Formats)> {
    let (messengers, mut formats) = (&device.context.messengers, Formats::default());
    let missing = |what| messengers.fail(format_args!("a graphics pipeline has no {what} state"));
    let depth_is_unrestricted = device.enables("VK_EXT_depth_range_unrestricted");
    let mut state = GraphicsState { sample_mask: u32::MAX, depth_is_unrestricted, ..GraphicsState::default() };
    // SAFETY: each pointer is null or valid under the conditions in which it is read.
    unsafe {
        let dynamic =
            info.dynamic_state.as_ref().map_or(&[][..], |it| ffi::slice(it.dynamic_states, it.dynamic_state_count));
        if !dynamic.contains(&DynamicState::VERTEX_INPUT_EXT)
            && let Some(it) = info.vertex_input_state.as_ref()
        {
            let (inputs, strides) = vertex_input::flatten(messengers, it)?;
            (state.vertex_inputs, state.strides) = (inputs.into(), strides);
        }
        let assembly = info.input_assembly_state.as_ref().ok_or_else(|| missing("input assembly"))?;
        (state.topology, state.primitive_restart) = (assembly.topology, assembly.primitive_restart_enable);
        let stages = ffi::slice(info.stages, info.stage_count);
        if stages.iter().any(|it| it.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL)
            && let Some(it) = info.tessellation_state.as_ref()
        {
            read_tessellation(&mut state, it);
        }
        read_rasterization(&mut state, info.rasterization_state.as_ref().ok_or_else(|| missing("rasterization"))?);
        if !is_set(state.rasterizer_discard_enable) || dynamic.contains(&DynamicState::RASTERIZER_DISCARD_ENABLE) {
            read_viewports(&mut state, info.viewport_state.as_ref().ok_or_else(|| missing("viewport"))?, dynamic);
            read_multisample(
                &mut state,
                info.multisample_state.as_ref().ok_or_else(|| missing("multisample"))?,
                dynamic,
            );
            formats = read_formats();
            let has_color = formats.colors.iter().any(Option::is_some);
            let has_depth_stencil = formats.depth.or(formats.stencil).is_some();
            if has_depth_stencil && let Some(it) = info.depth_stencil_state.as_ref() {
                read_depth_stencil(&mut state, it);
            }
            if has_color && let Some(it) = info.color_blend_state.as_ref() {
                read_blending(&mut state, it, dynamic);
            }
            if info.render_pass == vk::RenderPass::default()
                && let Some(it) = ffi::find(info.next)
            {
                state.color_locations = color_locations(it);
            }
        }
        Ok((StaticValues::new(state, dynamic), formats))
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
        store(&mut state.viewports, 0, unsafe { ffi::slice(it.viewports, it.viewport_count) });
    }
    if is_static([DynamicState::SCISSOR, DynamicState::SCISSOR_WITH_COUNT]) {
        // SAFETY: as above.
        store(&mut state.scissors, 0, unsafe { ffi::slice(it.scissors, it.scissor_count) });
    }
}

unsafe fn read_multisample(
    state: &mut GraphicsState,
    it: &vk::PipelineMultisampleStateCreateInfo,
    dynamic: &[DynamicState],
) {
    state.samples = it.rasterization_samples;
    // SAFETY: the mask is null or has a word.
    state.sample_mask = unsafe { it.sample_mask.as_ref() }.copied().unwrap_or(u32::MAX);
    state.min_sample_shading = if is_set(it.sample_shading_enable) { it.min_sample_shading } else { 0.0 };
    state.alpha_to_coverage_enable = it.alpha_to_coverage_enable;
    state.alpha_to_one_enable = it.alpha_to_one_enable;
    // SAFETY: the chain is valid, and so are locations that are enabled and not dynamic.
    unsafe {
        let Some(it) = ffi::find::<vk::PipelineSampleLocationsStateCreateInfoEXT>(it.next) else { return };
        state.sample_locations_enable = it.sample_locations_enable;
        if is_set(it.sample_locations_enable) && !dynamic.contains(&DynamicState::SAMPLE_LOCATIONS_EXT) {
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
    let equation = |source: vk::BlendFactor, destination: vk::BlendFactor, op: vk::BlendOp| BlendEquation {
        source: from_vk_enum(BlendFactor::ALL, source.as_raw()),
        destination: from_vk_enum(BlendFactor::ALL, destination.as_raw()),
        op: from_vk_enum(BlendOp::ALL, op.as_raw()),
    };
    // SAFETY: the array and the chain are valid, and so are write enables that are not dynamic.
    let (attachments, advanced) = unsafe {
        if !dynamic.contains(&DynamicState::COLOR_WRITE_ENABLE_EXT)
            && let Some(it) = ffi::find::<vk::PipelineColorWriteCreateInfoEXT>(it.next)
        {
            state.color_write_disables = color_write_disables(it.color_write_enables, it.attachment_count);
        }
        (ffi::optional_slice(it.attachments, it.attachment_count), ffi::find(it.next))
    };
    for (at, it) in attachments.iter().take(state.blend_enables.len()).enumerate() {
        state.blend_enables[at] = is_set(it.blend_enable);
        state.blend_equations[at] = [
            equation(it.src_color_blend_factor, it.dst_color_blend_factor, it.color_blend_op),
            equation(it.src_alpha_blend_factor, it.dst_alpha_blend_factor, it.alpha_blend_op),
        ];
        state.advanced_blends[at] = advanced_blend(it.color_blend_op, advanced);
        state.color_write_masks[at] = (it.color_write_mask & vk::ColorComponentFlags::all()).bits() as u8;
    }
}

/// The advanced operation that `op` is, if any.
fn advanced_blend(
    op: vk::BlendOp,
    options: Option<&vk::PipelineColorBlendAdvancedStateCreateInfoEXT>,
) -> Option<AdvancedBlend> {
    Some(AdvancedBlend {
        op: *AdvancedBlendOp::ALL.get(op.as_raw().wrapping_sub(vk::BlendOp::ZERO_EXT.as_raw()) as usize)?,
        source_is_premultiplied: options.is_none_or(|it| is_set(it.src_premultiplied)),
        destination_is_premultiplied: options.is_none_or(|it| is_set(it.dst_premultiplied)),
        overlap: from_vk_enum(BlendOverlap::ALL, options.map_or(0, |it| it.blend_overlap.as_raw())),
    })
}
