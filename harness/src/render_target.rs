//! Render targets, and the graphics pipelines that draw to them.

use crate::{Buffer, Error, Gpu, Image, Pipeline, check};
use ash::vk;

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

/// Colour attachments and an optional depth attachment. Each pass clears them to transparent black and 1.0.
pub struct RenderTarget<'a> {
    pub(crate) gpu: &'a Gpu,
    pub(crate) extent: vk::Extent2D,
    /// The colours come first.
    pub(crate) attachments: Vec<Image<'a>>,
    colors: usize,
    pub(crate) is_sampled: bool,
    pub(crate) render_pass: vk::RenderPass,
    pub(crate) framebuffer: vk::Framebuffer,
}

impl Gpu {
    /// Creates a render target of this width and height, with one RGBA8 colour that can be copied.
    pub fn target(&self, extent: [u32; 2], has_depth: bool) -> Result<RenderTarget<'_>, Error> {
        self.target_with(extent, &[vk::Format::R8G8B8A8_UNORM], has_depth, false)
    }

    /// Creates a render target with these colours and a depth, for [`RenderTarget::share`].
    pub fn sampled_target(&self, extent: [u32; 2], colors: &[vk::Format]) -> Result<RenderTarget<'_>, Error> {
        self.target_with(extent, colors, true, true)
    }

    fn target_with(
        &self,
        [width, height]: [u32; 2],
        colors: &[vk::Format],
        has_depth: bool,
        is_sampled: bool,
    ) -> Result<RenderTarget<'_>, Error> {
        use vk::{ImageLayout as Layout, ImageUsageFlags as Usage};
        let (attachments, render_pass, framebuffer) = Default::default();
        let extent = vk::Extent2D { width, height };
        let mut target =
            RenderTarget { gpu: self, extent, attachments, colors: colors.len(), is_sampled, render_pass, framebuffer };
        let cleared = vk::AttachmentDescription::default().samples(vk::SampleCountFlags::TYPE_1);
        let cleared = cleared.load_op(vk::AttachmentLoadOp::CLEAR);
        let reference = |attachment, layout| vk::AttachmentReference { attachment, layout };
        let color = Vec::from_iter((0..colors.len() as u32).map(|at| reference(at, Layout::COLOR_ATTACHMENT_OPTIMAL)));
        let depth = reference(colors.len() as u32, Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL);
        let mut subpass = vk::SubpassDescription::default().color_attachments(&color);
        let [(color_usage, color_layout), (depth_usage, depth_layout)] = match is_sampled {
            true => [(Usage::SAMPLED, Layout::GENERAL); 2],
            false => [(Usage::TRANSFER_SRC, Layout::TRANSFER_SRC_OPTIMAL), (Usage::empty(), depth.layout)],
        };
        let mut attachments = Vec::new();
        for &format in colors {
            attachments.push(cleared.format(format).final_layout(color_layout));
            target.attach(format, Usage::COLOR_ATTACHMENT | color_usage, COLOR)?;
        }
        if has_depth {
            let (format, usage) = (vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT | depth_usage);
            subpass = subpass.depth_stencil_attachment(&depth);
            attachments.push(cleared.format(format).final_layout(depth_layout));
            target.attach(format, usage, vk::ImageAspectFlags::DEPTH)?;
        }
        let (subpasses, views) = ([subpass], Vec::from_iter(target.attachments.iter().map(|it| it.view)));
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
            target.render_pass = check("vkCreateRenderPass", self.device.create_render_pass(&info, None))?;
            let info = vk::FramebufferCreateInfo::default().render_pass(target.render_pass).attachments(&views);
            let info = info.width(width).height(height).layers(1);
            target.framebuffer = check("vkCreateFramebuffer", self.device.create_framebuffer(&info, None))?;
        }
        Ok(target)
    }
}

impl<'a> RenderTarget<'a> {
    pub(crate) fn has_depth(&self) -> bool {
        self.attachments.len() > self.colors
    }

    pub(crate) fn clear_values(&self) -> Vec<vk::ClearValue> {
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        std::iter::repeat_n(vk::ClearValue::default(), self.colors).chain([far]).collect()
    }

    fn attach(
        &mut self,
        format: vk::Format,
        usage: vk::ImageUsageFlags,
        aspect: vk::ImageAspectFlags,
    ) -> Result<(), Error> {
        self.gpu.blank_image(self.extent, 1, format, usage, aspect).map(|image| self.attachments.push(image))
    }

    /// Creates a graphics pipeline with `buffers` storage buffers. `vertices` is the size of each primitive, and
    /// selects a point, line or triangle list, or the patch size with tessellation. The pipeline depth tests if the
    /// target has a depth attachment, and otherwise alpha blends.
    pub fn graphics_pipeline(
        &self,
        shaders: &[(vk::ShaderStageFlags, &[u32])],
        vertices: u32,
        buffers: u32,
    ) -> Result<Pipeline<'a>, Error> {
        use vk::{BlendFactor as Factor, PrimitiveTopology as Topology, ShaderStageFlags as Stages};
        let all = shaders.iter().fold(Stages::empty(), |all, &(stage, _)| all | stage);
        let mut pipeline = self.gpu.pipeline_with_layout(all, buffers, 0)?;
        let stages: Vec<_> =
            shaders.iter().map(|&(stage, words)| pipeline.add_stage(stage, words)).collect::<Result<_, _>>()?;
        let topology = match vertices {
            _ if all.contains(Stages::TESSELLATION_CONTROL) => Topology::PATCH_LIST,
            1 => Topology::POINT_LIST,
            2 => Topology::LINE_LIST,
            _ => Topology::TRIANGLE_LIST,
        };
        let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(vertices);
        let has_depth = *pipeline.has_depth.insert(self.has_depth());
        let input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let whole = vk::Viewport::default().width(self.extent.width as f32).height(self.extent.height as f32);
        let (viewports, scissors) = ([whole.max_depth(1.0)], [self.extent.into()]);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true);
        let depth = depth.depth_write_enable(true).depth_compare_op(vk::CompareOp::LESS);
        let over = vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(!has_depth)
            .src_color_blend_factor(Factor::SRC_ALPHA)
            .dst_color_blend_factor(Factor::ONE_MINUS_SRC_ALPHA)
            .src_alpha_blend_factor(Factor::ONE)
            .dst_alpha_blend_factor(Factor::ONE_MINUS_SRC_ALPHA)
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        let over = vec![over; self.colors];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&over);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&patches)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(pipeline.layout)
            .render_pass(self.render_pass);
        // SAFETY: the structure is valid, and its handles are live.
        let handles = unsafe { self.gpu.device.create_graphics_pipelines(self.gpu.cache(), &[info], None) };
        pipeline.raw = check("vkCreateGraphicsPipelines", handles.map_err(|(_, code)| code))?[0];
        Ok(pipeline)
    }

    /// Copies what the last pass drew, row by row, into a buffer that transfers can write.
    ///
    /// # Panics
    /// If the buffer's size is not the picture's, or the target was made for sampling.
    pub fn copy_to(&self, buffer: &Buffer) -> Result<(), Error> {
        assert!(!self.is_sampled, "a sampled target cannot be copied");
        self.attachments[0].copy_from_layout(vk::ImageLayout::TRANSFER_SRC_OPTIMAL, buffer)
    }
}

impl Drop for RenderTarget<'_> {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: the handles are ours or null, and batches borrow the targets that they use.
        unsafe {
            device.destroy_framebuffer(self.framebuffer, None);
            device.destroy_render_pass(self.render_pass, None);
        }
    }
}
