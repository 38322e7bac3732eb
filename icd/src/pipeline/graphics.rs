//! Graphics pipelines. Their shaders are translated and bound here, and compiled when a draw's state is known.

use super::executable::{Capture, Executable};
use super::{CreateInfo, Kind, Pipeline, captures, translate};
use crate::Result;
use crate::descriptor::PipelineLayout;
use crate::device::Device;
use crate::ffi::{self, Object};
use crate::graphics::render_pass::RenderPass;
use crate::graphics::settings::FixedFunction;
use crate::physical_device::limits::MAX_SAMPLES;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags, ShaderStageFlags as Stages};
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::{Bound, ir};
use tachylite_runtime::raster;

pub struct GraphicsPipeline {
    pub shaders: Arc<raster::Pipeline>,
    pub fixed_function: FixedFunction,
}

/// Whether the pipeline draws to any colour attachment, and whether to one of depth or stencil.
unsafe fn attachments(info: &vk::GraphicsPipelineCreateInfo) -> [bool; 2] {
    // SAFETY: the render pass is live or null, and the chain is valid. Its formats count if there is no render pass.
    unsafe {
        if let Some(RenderPass(subpasses)) = RenderPass::try_get(info.render_pass) {
            return subpasses.get(info.subpass as usize).map(|it| it.has_color_and_depth_stencil()).unwrap_or_default();
        }
        let it = ffi::find::<vk::PipelineRenderingCreateInfo>(info.p_next).copied().unwrap_or_default();
        let colors = ffi::slice(it.p_color_attachment_formats, it.color_attachment_count);
        [colors, &[it.depth_attachment_format, it.stencil_attachment_format]]
            .map(|formats| formats.iter().any(|&format| format != vk::Format::UNDEFINED))
    }
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo<'_> {
    fn chain_and_flags(&self) -> (*const c_void, vk::PipelineCreateFlags) {
        (self.p_next, self.flags)
    }

    unsafe fn compile(&self, device: &Device, flags: Flags) -> Result<Pipeline> {
        let (settings, messengers) = (&device.context.instance.settings, &device.context.messengers);
        // SAFETY: the create info is valid.
        let (fixed_function, stages, layout) = unsafe {
            (
                FixedFunction::new(messengers, self, || attachments(self))?,
                ffi::slice(self.p_stages, self.stage_count),
                PipelineLayout::get(self.layout).to_abi(),
            )
        };
        let patch_vertices = fixed_function.patch_vertices();
        if patch_vertices > ir::PrimitiveModes::MOST_PATCH_VERTICES {
            return Err(messengers.fail(format_args!("a patch cannot have {patch_vertices} control points")));
        }
        let samples = fixed_function.samples();
        if !samples.is_power_of_two() || samples > MAX_SAMPLES {
            return Err(messengers.fail(format_args!("a pipeline cannot rasterise {samples} samples")));
        }

        let options = settings.compiler_options();
        let [mut vertex, mut control, mut evaluation, mut geometry, mut fragment] = [const { None }; _];
        let mut executables = Vec::new();
        for info in stages {
            let (stage, bound) = match info.stage {
                Stages::VERTEX => (ir::Stage::Vertex, &mut vertex),
                Stages::TESSELLATION_CONTROL => (ir::Stage::TessellationControl, &mut control),
                Stages::TESSELLATION_EVALUATION => (ir::Stage::TessellationEvaluation, &mut evaluation),
                Stages::GEOMETRY => (ir::Stage::Geometry, &mut geometry),
                Stages::FRAGMENT if fixed_function.can_rasterize() => (ir::Stage::Fragment, &mut fragment),
                Stages::FRAGMENT => continue,
                _ => {
                    return Err(messengers
                        .fail(format_args!("a graphics pipeline cannot have stage {:#x}", info.stage.as_raw())));
                }
            };
            // SAFETY: the stage is valid.
            let shader = unsafe { translate(device, info, stage) }?;
            let capture = captures(flags).then(|| Capture::Translated(shader.clone()));
            executables.push(Executable { stage: info.stage, subgroup_size: shader.subgroup_size, capture });
            *bound = Some(Bound::new(shader, &layout, &options).map_err(|error| messengers.fail(error))?);
        }
        let vertex = vertex.ok_or_else(|| messengers.fail("a graphics pipeline has no vertex shader"))?;
        if control.is_some() != evaluation.is_some() {
            return Err(messengers.fail("a graphics pipeline has only one of the two tessellation shaders"));
        }
        let shaders = raster::Shaders { vertex, tessellation: control.zip(evaluation), geometry, fragment };
        let shaders = Arc::new(
            raster::Pipeline::new(shaders, options, settings.backend).map_err(|cause| messengers.fail(cause))?,
        );
        Ok(Pipeline { kind: Kind::Graphics(Arc::new(GraphicsPipeline { shaders, fixed_function })), executables })
    }
}
