//! Graphics pipelines and their libraries. Shaders are translated and lowered against the layout here. Machine code is
//! generated here too if the pipeline fixes all that it depends on, and otherwise at the first draw.

use super::creation::CreateInfo;
use super::executable_info::Executable;
use super::stage::PipelineBuilder;
use super::{GraphicsPipeline, Pipeline, PipelineKind, out_of_memory_cause};
use crate::Result;
use crate::ffi::{self, Object, no_memory};
use crate::graphics::attachment::add_format;
use crate::graphics::pipeline_state::{self, FRAGMENT_SUBSETS};
use crate::graphics::render_pass::RenderPass;
use crate::graphics::state::{DrawInputs, GraphicsState, StaticValues, is_set};
use crate::physical_device::stages::compiler_stage;
use crate::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets, PipelineCreateFlags2 as Flags};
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

/// The libraries that a pipeline links.
unsafe fn libraries<'a>(info: &vk::GraphicsPipelineCreateInfo) -> &'a [vk::Pipeline] {
    // SAFETY: the chain and its array are valid.
    unsafe {
        let list = ffi::find::<vk::PipelineLibraryCreateInfoKHR>(info.next);
        list.map_or(&[], |it| ffi::slice(it.libraries, it.library_count))
    }
}

/// The subsets of state that the create info itself gives.
unsafe fn own_subsets(info: &vk::GraphicsPipelineCreateInfo, flags: Flags) -> Subsets {
    // SAFETY: the structure is valid.
    unsafe {
        match ffi::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.next) {
            Some(it) => it.flags,
            None if flags.contains(Flags::LIBRARY_KHR) || !libraries(info).is_empty() => Subsets::empty(),
            None => Subsets::all(),
        }
    }
}

/// What the libraries of a pipeline give it, and their executables.
unsafe fn merge_libraries(
    builder: &PipelineBuilder,
    handles: &[vk::Pipeline],
) -> Result<(GraphicsPipeline, Vec<Executable>)> {
    let mut merged =
        GraphicsPipeline { shaders: Shaders::default(), linked: None, state: StaticValues::default(), formats: None };
    let mut executables = Vec::new();
    for &handle in handles {
        // SAFETY: the library is live.
        let pipeline = unsafe { Pipeline::get(handle) };
        let PipelineKind::Graphics(library) = &pipeline.kind else {
            return Err(builder.device.context.messengers.fail("a graphics pipeline has a library of another kind"));
        };
        merged.shaders.include(&library.shaders);
        merged.state.include(&library.state);
        merged.formats = merged.formats.or(library.formats);
        executables.extend_from_slice(&pipeline.executables);
    }
    Ok((merged, executables))
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags) {
        (self.next, self.flags)
    }

    unsafe fn layout(&self, flags: Flags) -> Option<vk::PipelineLayout> {
        // SAFETY: the structure is valid.
        let subsets = unsafe { own_subsets(self, flags) };
        let has_shaders = subsets.intersects(Subsets::PRE_RASTERIZATION_SHADERS | Subsets::FRAGMENT_SHADER);
        (has_shaders && self.stage_count != 0).then_some(self.layout)
    }

    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)> {
        let (messengers, flags) = (&builder.device.context.messengers, builder.flags);
        let always_discards = |state: &StaticValues| state.rasterizer_discard_enable.is_some_and(is_set);
        // SAFETY: the create info is valid.
        let (mut pipeline, mut executables, subsets, stages) = unsafe {
            let (mut pipeline, executables) = merge_libraries(builder, libraries(self))?;
            let mut subsets = own_subsets(self, flags);
            if always_discards(&pipeline.state) {
                subsets.remove(FRAGMENT_SUBSETS);
            }
            if pipeline.shaders.mesh.is_some() {
                subsets.remove(Subsets::VERTEX_INPUT_INTERFACE);
            }
            let (state, formats) = pipeline_state::read(messengers, self, subsets, || attachment_formats(self))?;
            pipeline.state.include(&state);
            pipeline.formats = formats.or(pipeline.formats);
            let stages = self.layout(flags).map_or(&[][..], |_| ffi::slice(self.stages, self.stage_count));
            (pipeline, executables, subsets, stages)
        };
        let patch_vertices = pipeline.state.patch_vertices.unwrap_or(0);
        if patch_vertices > ir::PrimitiveModes::MAX_PATCH_VERTICES {
            return Err(messengers.fail(format_args!("a patch cannot have {patch_vertices} control points")));
        }

        for info in stages {
            let bound = compiler_stage(info.stage).and_then(|stage| Some((stage, pipeline.shaders.stage_mut(stage)?)));
            let (stage, bound) = bound.ok_or_else(|| {
                messengers.fail(format_args!("a graphics pipeline cannot have stage {:#x}", info.stage.bits()))
            })?;
            let is_used = match stage {
                ir::Stage::Fragment => subsets.contains(Subsets::FRAGMENT_SHADER) && !always_discards(&pipeline.state),
                _ => subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS),
            };
            if is_used {
                // SAFETY: the stage is valid.
                let stage = unsafe { builder.bind(info, stage) }?;
                executables.push(stage.executable);
                *bound = Some(GraphicsShader::new(stage.shader, stage.compiler));
            }
        }

        if !flags.contains(Flags::LIBRARY_KHR) {
            let linked = pipeline.linked.insert(pipeline.shaders.link().map_err(|cause| messengers.fail(cause))?);
            // Linking libraries must be quick, unless the application asks for optimisation.
            let may_compile = (subsets == Subsets::all() || flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT))
                && !flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
            if may_compile && pipeline.state.fixes_kernels() {
                let drawn = pipeline.state.over(&GraphicsState::default()).to_draw_state(&DrawInputs::default());
                let formats = pipeline.formats.unwrap_or_default();
                linked.compile_ahead(builder.device.context.workers(), &drawn, &formats).map_err(|error| {
                    messengers.error(out_of_memory_cause());
                    no_memory(error)
                })?;
            }
        }
        Ok((PipelineKind::Graphics(Arc::new(pipeline)), executables))
    }
}
