//! Graphics pipelines. Shaders are translated and lowered against the layout here. Machine code is generated here too
//! if the pipeline fixes all that it depends on, and otherwise at the first draw.

use super::creation::CreateInfo;
use super::executable_info::Executable;
use super::stage::PipelineBuilder;
use super::{GraphicsPipeline, PipelineKind, out_of_memory_cause};
use crate::Result;
use crate::ffi::{self, Object, no_memory};
use crate::graphics::attachment::add_format;
use crate::graphics::pipeline_state;
use crate::graphics::render_pass::RenderPass;
use crate::graphics::state::{GraphicsState, is_set};
use crate::vk::{self, PipelineCreateFlags2 as Flags, ShaderStageFlags as Stages};
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::graphics::Formats;
use tachylite::ir;
use tachylite_runtime::raster::{AttachmentId, GraphicsShader, Shaders};

/// The formats of the attachments that the pipeline draws to.
unsafe fn attachment_formats(info: &vk::GraphicsPipelineCreateInfo) -> Formats {
    // SAFETY: the render pass is live or null, and the chain is valid. Its formats are read only with no render pass.
    unsafe {
        if let Some(RenderPass(subpasses)) = RenderPass::try_get(info.render_pass) {
            return subpasses.get(info.subpass as usize).map(|it| it.formats).unwrap_or_default();
        }
        let it = ffi::find::<vk::PipelineRenderingCreateInfo>(info.next).copied().unwrap_or_default();
        let (mut formats, colors) =
            (Formats::default(), ffi::optional_slice(it.color_attachment_formats, it.color_attachment_count));
        (0..).zip(colors).for_each(|(index, &format)| add_format(&mut formats, AttachmentId::Color(index), format));
        add_format(&mut formats, AttachmentId::Depth, it.depth_attachment_format);
        add_format(&mut formats, AttachmentId::Stencil, it.stencil_attachment_format);
        formats
    }
}

/// The unsupported extension that this pipeline needs, if any.
unsafe fn missing_extension(info: &vk::GraphicsPipelineCreateInfo, flags: Flags) -> Option<&'static str> {
    // SAFETY: the array and the chain are valid.
    let (stages, libraries) = unsafe {
        (ffi::slice(info.stages, info.stage_count), ffi::find::<vk::PipelineLibraryCreateInfoKHR>(info.next))
    };
    if stages.iter().any(|it| it.stage.intersects(Stages::TASK_EXT | Stages::MESH_EXT)) {
        Some("mesh shaders (VK_EXT_mesh_shader)")
    } else if flags.contains(Flags::LIBRARY_KHR) || libraries.is_some_and(|it| it.library_count != 0) {
        Some("VK_EXT_graphics_pipeline_library")
    } else {
        None
    }
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags, vk::PipelineLayout) {
        (self.next, self.flags, self.layout)
    }

    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)> {
        let messengers = &builder.device.context.messengers;
        // SAFETY: the create info is valid.
        let ((state, formats), stages) = unsafe {
            // Check this first. Such a pipeline also omits state, and an error about that would hide the cause.
            if let Some(extension) = missing_extension(self, builder.flags) {
                return Err(messengers.fail(format_args!("it needs {extension}, which the device does not offer")));
            }
            (
                pipeline_state::read(builder.device, self, || attachment_formats(self))?,
                ffi::slice(self.stages, self.stage_count),
            )
        };
        let patch_vertices = state.patch_vertices.unwrap_or(0);
        if patch_vertices > ir::PrimitiveModes::MAX_PATCH_VERTICES {
            return Err(messengers.fail(format_args!("a patch cannot have {patch_vertices} control points")));
        }

        let always_discards = state.rasterizer_discard_enable.is_some_and(is_set);
        let (mut shaders, mut executables) = (Shaders::default(), Vec::new());
        for info in stages {
            let (stage, bound) = match info.stage {
                Stages::VERTEX => (ir::Stage::Vertex, &mut shaders.vertex),
                Stages::TESSELLATION_CONTROL => (ir::Stage::TessellationControl, &mut shaders.control),
                Stages::TESSELLATION_EVALUATION => (ir::Stage::TessellationEvaluation, &mut shaders.evaluation),
                Stages::GEOMETRY => (ir::Stage::Geometry, &mut shaders.geometry),
                Stages::FRAGMENT if !always_discards => (ir::Stage::Fragment, &mut shaders.fragment),
                Stages::FRAGMENT => continue,
                _ => {
                    return Err(
                        messengers.fail(format_args!("a graphics pipeline cannot have stage {:#x}", info.stage.bits()))
                    );
                }
            };
            // SAFETY: the stage is valid.
            let stage = unsafe { builder.bind(info, stage) }?;
            executables.push(stage.executable);
            *bound = Some(GraphicsShader::new(stage.shader, stage.compiler));
        }
        // Linking now reports shaders that do not fit together, and leaves the result for draws to find.
        let linked = shaders.link().map_err(|cause| messengers.fail(cause))?;
        if state.fixes_kernels() && !builder.flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
            let drawn = state.over(&GraphicsState::default()).to_draw_state(&Default::default(), false);
            linked.compile_ahead(builder.device.context.workers(), &drawn, &formats).map_err(|error| {
                messengers.error(out_of_memory_cause());
                no_memory(error)
            })?;
        }
        Ok((PipelineKind::Graphics(Arc::new(GraphicsPipeline { shaders, state })), executables))
    }
}
