//! Graphics pipelines. Shaders are translated and lowered against the layout here. Machine code is generated later,
//! when a draw's state is known.

use super::{CreateInfo, Executable, PipelineBuilder, PipelineKind};
use crate::Result;
use crate::ffi::{self, Object};
use crate::graphics::render_pass::RenderPass;
use crate::graphics::state::FixedFunction;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags, ShaderStageFlags as Stages};
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::ir;
use tachylite_runtime::raster;

pub struct GraphicsPipeline {
    pub shaders: Arc<raster::Pipeline>,
    pub fixed_function: FixedFunction,
}

/// Whether the pipeline draws to any colour attachment, and whether to one of depth or stencil.
unsafe fn attachments(info: &vk::GraphicsPipelineCreateInfo) -> [bool; 2] {
    // SAFETY: the render pass is live or null, and the chain is valid. Its formats are read only with no render pass.
    unsafe {
        if let Some(RenderPass(subpasses)) = RenderPass::try_get(info.render_pass) {
            return subpasses.get(info.subpass as usize).map(|it| it.has_color_and_depth_stencil()).unwrap_or_default();
        }
        let it = ffi::find::<vk::PipelineRenderingCreateInfo>(info.p_next).copied().unwrap_or_default();
        let colors = ffi::optional_slice(it.p_color_attachment_formats, it.color_attachment_count);
        [colors, &[it.depth_attachment_format, it.stencil_attachment_format]]
            .map(|formats| formats.iter().any(|&format| format != vk::Format::UNDEFINED))
    }
}

/// The unsupported extension that this pipeline needs, if any.
unsafe fn missing_extension(info: &vk::GraphicsPipelineCreateInfo, flags: Flags) -> Option<&'static str> {
    // SAFETY: the array and the chain are valid.
    let (stages, libraries) = unsafe {
        (ffi::slice(info.p_stages, info.stage_count), ffi::find::<vk::PipelineLibraryCreateInfoKHR>(info.p_next))
    };
    if stages.iter().any(|it| it.stage.intersects(Stages::TASK_EXT | Stages::MESH_EXT)) {
        Some("mesh shaders (VK_EXT_mesh_shader)")
    } else if flags.contains(Flags::LIBRARY) || libraries.is_some_and(|it| it.library_count != 0) {
        Some("VK_EXT_graphics_pipeline_library")
    } else {
        None
    }
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo<'_> {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags, vk::PipelineLayout) {
        (self.p_next, self.flags, self.layout)
    }

    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)> {
        let messengers = &builder.device.context.messengers;
        // SAFETY: the create info is valid.
        let (fixed_function, stages) = unsafe {
            // Check this first. Such a pipeline also omits state, and an error about that would hide the cause.
            if let Some(extension) = missing_extension(self, builder.flags) {
                return Err(messengers.fail(format_args!("it needs {extension}, which the device does not offer")));
            }
            (FixedFunction::new(messengers, self, || attachments(self))?, ffi::slice(self.p_stages, self.stage_count))
        };
        let patch_vertices = fixed_function.patch_vertices();
        if patch_vertices > ir::PrimitiveModes::MAX_PATCH_VERTICES {
            return Err(messengers.fail(format_args!("a patch cannot have {patch_vertices} control points")));
        }

        let [mut vertex, mut control, mut evaluation, mut geometry, mut fragment] = [const { None }; _];
        let (mut executables, mut compiler) = (Vec::new(), builder.compiler.clone());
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
            let stage = unsafe { builder.bind(info, stage) }?;
            executables.push(stage.executable);
            (*bound, compiler) = (Some(stage.shader), compiler.linked_with(&stage.compiler));
        }
        let vertex = vertex.ok_or_else(|| messengers.fail("a graphics pipeline has no vertex shader"))?;
        if control.is_some() != evaluation.is_some() {
            return Err(messengers.fail("a graphics pipeline has only one of the two tessellation shaders"));
        }
        let shaders = raster::Shaders { vertex, tessellation: control.zip(evaluation), geometry, fragment };
        let shaders = Arc::new(raster::Pipeline::new(shaders, compiler).map_err(|cause| messengers.fail(cause))?);
        Ok((PipelineKind::Graphics(Arc::new(GraphicsPipeline { shaders, fixed_function })), executables))
    }
}
