//! Helpers for drawing tests: attachments, pipelines and vertices. Coordinates are in pixels.

use crate::image::{GENERAL, Image, describe, floats};
use crate::session::Session;
use crate::shaders;
use ash::vk::{self, ImageUsageFlags as Usage, SampleCountFlags as Samples};
use std::ffi::c_void;
use tachylite_harness::{Buffer, tools};

pub const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;
pub const COLOR_FORMAT: vk::Format = vk::Format::R32G32B32A32_SFLOAT;
pub const DEPTH_FORMAT: vk::Format = vk::Format::D32_SFLOAT_S8_UINT;

/// Powers of two, so that pixel coordinates survive the viewport transformation exactly.
pub const WIDTH: i32 = 128;
pub const HEIGHT: i32 = 128;
pub const WHOLE: vk::Rect2D = area([0, 0, WIDTH, HEIGHT]);

pub type Color = [f32; 4];
/// Clip coordinates and a colour.
pub type Vertex = [[f32; 4]; 2];
/// The left, top, right and bottom of a rectangle.
pub type Edges = [i32; 4];

/// What attachments are cleared to, with a depth of one and a stencil of zero.
pub const BLANK: Color = [0.0; 4];
pub const RED: Color = [1.0, 0.0, 0.0, 1.0];
pub const GREEN: Color = [0.0, 1.0, 0.0, 1.0];
pub const BLUE: Color = [0.0, 0.0, 1.0, 1.0];

pub const fn area([left, top, right, bottom]: Edges) -> vk::Rect2D {
    let extent = vk::Extent2D { width: (right - left) as u32, height: (bottom - top) as u32 };
    vk::Rect2D { offset: vk::Offset2D { x: left, y: top }, extent }
}

pub fn contains([left, top, right, bottom]: Edges, x: i32, y: i32) -> bool {
    (left..right).contains(&x) && (top..bottom).contains(&y)
}

/// The colour of the last rectangle that contains the pixel.
pub fn topmost(rectangles: &[(Edges, Color)], x: i32, y: i32) -> Color {
    rectangles.iter().rfind(|&&(edges, _)| contains(edges, x, y)).map_or(BLANK, |&(_, color)| color)
}

pub fn vertex([x, y]: [f32; 2], depth: f32, color: Color) -> Vertex {
    [[2.0 * x / WIDTH as f32 - 1.0, 2.0 * y / HEIGHT as f32 - 1.0, depth, 1.0], color]
}

/// A rectangle as a strip of triangles, clockwise on the screen.
pub fn corners(edges: Edges, depth: f32, color: Color) -> [Vertex; 4] {
    let [left, top, right, bottom] = edges.map(|edge| edge as f32);
    [[left, top], [right, top], [left, bottom], [right, bottom]].map(|at| vertex(at, depth, color))
}

/// A rectangle as a list of triangles.
pub fn rectangle(edges: Edges, depth: f32, color: Color) -> [Vertex; 6] {
    [0, 1, 2, 2, 1, 3].map(|corner| corners(edges, depth, color)[corner])
}

/// A rectangle that ends in the middle of column 8, where it covers two of four standard samples.
pub fn half_column(depth: f32, color: Color) -> [Vertex; 6] {
    let moved = |[[x, y, z, w], color]: Vertex| [[x - 1.0 / WIDTH as f32, y, z, w], color];
    rectangle([0, 0, 9, HEIGHT], depth, color).map(moved)
}

pub fn clear_color(float32: Color) -> vk::ClearValue {
    vk::ClearValue { color: vk::ClearColorValue { float32 } }
}

/// The `pNext` of a pipeline's create info, and of some of its states.
#[derive(Clone, Copy, Default)]
pub struct Chains {
    pub pipeline: *const c_void,
    pub viewport: *const c_void,
    pub multisample: *const c_void,
    pub blend: *const c_void,
}

/// A structure as a `pNext`. It must outlive the pointer's use.
pub fn link<T: vk::TaggedStructure>(structure: &T) -> *const c_void {
    std::ptr::from_ref(structure).cast()
}

/// The pipeline state that tests vary.
#[derive(Clone, Copy)]
pub struct PipelineOptions<'a> {
    /// The shaders before the rasteriser.
    pub shaders: &'a [&'a str],
    pub fragment: &'a str,
    pub set_layouts: &'a [vk::DescriptorSetLayout],
    pub assembly: vk::PipelineInputAssemblyStateCreateInfo<'a>,
    /// Patches have four vertices.
    pub domain_origin: vk::TessellationDomainOrigin,
    /// If set, colours are per instance, with this divisor.
    pub color_divisor: Option<u32>,
    /// Whether the vertices' colour has an attribute description.
    pub describes_color: bool,
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'a>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'a>,
    pub blend: vk::PipelineColorBlendAttachmentState,
    pub blend_flags: vk::PipelineColorBlendStateCreateFlags,
    pub alpha_to_coverage: bool,
    pub chains: Chains,
    pub dynamic: &'a [vk::DynamicState],
    pub subpass: (vk::RenderPass, u32),
    /// Whether the pipeline is linked from a library for each of its four parts.
    pub has_libraries: bool,
}

impl Default for PipelineOptions<'_> {
    fn default() -> Self {
        Self {
            shaders: &["draw/plain.vert"],
            fragment: "draw/flat.frag",
            set_layouts: &[],
            assembly: vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
            domain_origin: vk::TessellationDomainOrigin::UPPER_LEFT,
            color_divisor: None,
            describes_color: true,
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            depth_stencil: Default::default(),
            blend: vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA),
            blend_flags: Default::default(),
            alpha_to_coverage: false,
            chains: Chains::default(),
            dynamic: &[],
            subpass: Default::default(),
            has_libraries: false,
        }
    }
}

impl PipelineOptions<'_> {
    /// Tests depth with less-or-equal, and writes it.
    pub fn writing_depth() -> Self {
        let test = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true).depth_write_enable(true);
        Self { depth_stencil: test.depth_compare_op(vk::CompareOp::LESS_OR_EQUAL), ..Self::default() }
    }

    /// The same, and replaces the stencil with `reference`.
    pub fn writing_depth_and_stencil(reference: u32) -> Self {
        let face = vk::StencilOpState::default().compare_op(vk::CompareOp::ALWAYS).pass_op(vk::StencilOp::REPLACE);
        let (face, plain) = (face.reference(reference).write_mask(0xff), Self::writing_depth());
        Self { depth_stencil: plain.depth_stencil.stencil_test_enable(true).front(face).back(face), ..plain }
    }

    /// Adds each fragment to what is there, which shows pixels that are drawn twice.
    pub fn additive() -> Self {
        let (plain, one) = (Self::default(), vk::BlendFactor::ONE);
        let blend = plain.blend.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        Self { blend: blend.src_alpha_blend_factor(one).dst_alpha_blend_factor(one), ..plain }
    }
}

#[derive(Clone, Copy)]
pub struct Pipeline {
    pub raw: vk::Pipeline,
    pub layout: vk::PipelineLayout,
}

/// A colour attachment, and one of depth and stencil. They have a layer for each view.
pub struct Canvas<'a> {
    session: &'a Session,
    pub color: Image<'a>,
    pub depth_stencil: Image<'a>,
    pub views: [vk::ImageView; 2],
    view_mask: u32,
    /// How depth and how stencil are resolved.
    pub resolve_modes: [vk::ResolveModeFlags; 2],
    /// What passes do with depth and stencil when they end.
    pub depth_store_op: vk::AttachmentStoreOp,
    /// Whether passes may sample the colour attachment.
    pub is_feedback_loop: bool,
    /// The samples with which single-sampled images are drawn to, if not one.
    implicit_samples: Option<Samples>,
}

impl<'a> Canvas<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self::with(session, Samples::TYPE_1, 0)
    }

    pub fn with(session: &'a Session, samples: Samples, view_mask: u32) -> Self {
        Self::create(session, [COLOR_FORMAT, DEPTH_FORMAT], samples, view_mask)
    }

    /// A canvas of other formats, whose images are read as they are.
    pub fn of(session: &'a Session, color: vk::Format, depth_stencil: vk::Format) -> Self {
        Self::create(session, [color, depth_stencil], Samples::TYPE_1, 0)
    }

    /// A single-sampled canvas that is drawn to with `samples`.
    pub fn with_implicit_samples(session: &'a Session, samples: Samples) -> Self {
        Self::allocate(session, [COLOR_FORMAT, DEPTH_FORMAT], Samples::TYPE_1, 0, Some(samples))
    }

    pub fn create(session: &'a Session, formats: [vk::Format; 2], samples: Samples, view_mask: u32) -> Self {
        Self::allocate(session, formats, samples, view_mask, None)
    }

    fn allocate(
        session: &'a Session,
        formats: [vk::Format; 2],
        samples: Samples,
        view_mask: u32,
        implicit_samples: Option<Samples>,
    ) -> Self {
        let extent = [WIDTH as u32, HEIGHT as u32, view_mask.max(1).ilog2() + 1];
        let flags = implicit_samples.map(|_| vk::ImageCreateFlags::MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_EXT);
        let image = |format, usage| {
            let info = describe(format, extent, usage | Usage::INPUT_ATTACHMENT);
            Image::new(session, info.samples(samples).flags(flags.unwrap_or_default()))
        };
        let color = image(formats[0], Usage::COLOR_ATTACHMENT);
        let depth_stencil = image(formats[1], Usage::DEPTH_STENCIL_ATTACHMENT);
        let ty = if view_mask == 0 { vk::ImageViewType::TYPE_2D } else { vk::ImageViewType::TYPE_2D_ARRAY };
        let views = [color, depth_stencil].map(|image| image.view_with(|info| info.view_type = ty).image_view);
        let resolve_modes = [vk::ResolveModeFlags::SAMPLE_ZERO; 2];
        Self {
            session,
            color,
            depth_stencil,
            views,
            view_mask,
            resolve_modes,
            depth_store_op: vk::AttachmentStoreOp::STORE,
            is_feedback_loop: false,
            implicit_samples,
        }
    }

    pub fn pipeline(&self, options: PipelineOptions) -> Pipeline {
        use vk::ShaderStageFlags as Stages;
        let (session, device) = (self.session, &self.session.device);
        let ranges = [vk::PushConstantRange { stage_flags: Stages::VERTEX, offset: 0, size: 16 }];
        let info =
            vk::PipelineLayoutCreateInfo::default().set_layouts(options.set_layouts).push_constant_ranges(&ranges);
        // SAFETY: valid usage.
        let layout = unsafe { device.create_pipeline_layout(&info, None) };
        let layout = session.own(layout, ash::Device::destroy_pipeline_layout);
        let stage =
            |name: &&str| session.pipeline_info(&shaders::compile(name), layout).stage.stage(tools::stage_of(name));
        let stages = Vec::from_iter(options.shaders.iter().chain([&options.fragment]).map(stage));
        let mut origin =
            vk::PipelineTessellationDomainOriginStateCreateInfo::default().domain_origin(options.domain_origin);
        let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(4).push_next(&mut origin);

        let stride = size_of::<Vertex>() as u32;
        let mut bindings = [0, 1].map(|at| vk::VertexInputBindingDescription::default().binding(at).stride(stride));
        let attribute = vk::VertexInputAttributeDescription::default().format(COLOR_FORMAT);
        let attributes = [attribute, attribute.location(1).binding(1).offset(stride / 2)];
        let divisors = Vec::from_iter(
            options.color_divisor.map(|divisor| vk::VertexInputBindingDivisorDescriptionEXT { binding: 1, divisor }),
        );
        let mut divisor_state =
            vk::PipelineVertexInputDivisorStateCreateInfoEXT::default().vertex_binding_divisors(&divisors);
        let attributes = &attributes[..1 + usize::from(options.describes_color)];
        let mut input = vk::PipelineVertexInputStateCreateInfo::default().vertex_attribute_descriptions(attributes);
        if options.color_divisor.is_some() {
            bindings[1].input_rate = vk::VertexInputRate::INSTANCE;
            input = input.push_next(&mut divisor_state);
        }
        let input = input.vertex_binding_descriptions(&bindings);

        let viewports = [vk::Viewport::default().width(WIDTH as f32).height(HEIGHT as f32).max_depth(1.0)];
        let chains = options.chains;
        let viewport = vk::PipelineViewportStateCreateInfo { p_next: chains.viewport, ..Default::default() };
        let viewport = viewport.viewports(&viewports).scissors(&[WHOLE]);
        let samples = vk::PipelineMultisampleStateCreateInfo { p_next: chains.multisample, ..Default::default() }
            .rasterization_samples(self.implicit_samples.unwrap_or(self.color.info.samples))
            .alpha_to_coverage_enable(options.alpha_to_coverage);
        let blend = vk::PipelineColorBlendStateCreateInfo { p_next: chains.blend, ..Default::default() };
        let blend = blend.flags(options.blend_flags).attachments(std::slice::from_ref(&options.blend));
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(options.dynamic);
        let mut formats = vk::PipelineRenderingCreateInfo::default()
            .view_mask(self.view_mask)
            .color_attachment_formats(std::slice::from_ref(&self.color.info.format))
            .depth_attachment_format(self.depth_stencil.info.format)
            .stencil_attachment_format(self.depth_stencil.info.format);
        let info = vk::GraphicsPipelineCreateInfo { p_next: chains.pipeline, ..Default::default() }
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&options.assembly)
            .tessellation_state(&patches)
            .viewport_state(&viewport)
            .rasterization_state(&options.rasterization)
            .multisample_state(&samples)
            .depth_stencil_state(&options.depth_stencil)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(layout)
            .render_pass(options.subpass.0)
            .subpass(options.subpass.1);
        let info = if info.render_pass == vk::RenderPass::null() { info.push_next(&mut formats) } else { info };
        let create = |info: vk::GraphicsPipelineCreateInfo| {
            // SAFETY: valid usage.
            let created = unsafe { device.create_graphics_pipelines(session.gpu.cache(), &[info], None) };
            session.own(created.map(|all| all[0]).map_err(|(_, code)| code), ash::Device::destroy_pipeline)
        };
        if !options.has_libraries {
            return Pipeline { raw: create(info), layout };
        }
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        let (before, fragment) = stages.split_at(options.shaders.len());
        let parts = [
            (Part::VERTEX_INPUT_INTERFACE, &[][..]),
            (Part::PRE_RASTERIZATION_SHADERS, before),
            (Part::FRAGMENT_SHADER, fragment),
            (Part::FRAGMENT_OUTPUT_INTERFACE, &[]),
        ];
        let libraries = parts.map(|(part, stages)| {
            let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
            create(info.flags(vk::PipelineCreateFlags::LIBRARY_KHR).stages(stages).push_next(&mut part))
        });
        let mut libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        Pipeline {
            raw: create(vk::GraphicsPipelineCreateInfo::default().layout(layout).push_next(&mut libraries)),
            layout,
        }
    }

    pub fn vertices(&self, vertices: &[Vertex]) -> Buffer<'a> {
        self.session.buffer(&Vec::from_iter(vertices.as_flattened().as_flattened().iter().map(|it| it.to_bits())))
    }

    /// Binds a pipeline and its vertices. Each instance and each view is `stride` pixels from the one before.
    pub fn bind(&self, commands: vk::CommandBuffer, pipeline: Pipeline, vertices: &Buffer, stride: [i32; 2]) {
        let stride = [2.0 * stride[0] as f32 / WIDTH as f32, 2.0 * stride[1] as f32 / HEIGHT as f32, 0.0, 0.0];
        let (device, constants) = (&self.session.device, stride.map(f32::to_ne_bytes));
        // SAFETY: valid usage.
        unsafe {
            device.cmd_bind_pipeline(commands, GRAPHICS, pipeline.raw);
            device.cmd_bind_vertex_buffers(commands, 0, &[vertices.raw(); 2], &[0; 2]);
            device.cmd_push_constants(
                commands,
                pipeline.layout,
                vk::ShaderStageFlags::VERTEX,
                0,
                constants.as_flattened(),
            );
        }
    }

    /// Records a pass that clears the attachments, and may resolve them.
    pub fn pass(
        &self,
        commands: vk::CommandBuffer,
        flags: vk::RenderingFlags,
        to: Option<&Self>,
        record: impl FnOnce(),
    ) {
        self.pass_with(commands, flags, vk::AttachmentLoadOp::CLEAR, to, record);
    }

    /// Records a pass that draws over what the attachments hold.
    pub fn pass_over(&self, commands: vk::CommandBuffer, record: impl FnOnce()) {
        self.pass_with(commands, Default::default(), vk::AttachmentLoadOp::LOAD, None, record);
    }

    /// Records a pass whose attachments all start by `load_op`.
    pub fn pass_with(
        &self,
        commands: vk::CommandBuffer,
        flags: vk::RenderingFlags,
        load_op: vk::AttachmentLoadOp,
        to: Option<&Self>,
        record: impl FnOnce(),
    ) {
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        let modes = [(0, vk::ResolveModeFlags::AVERAGE), (1, self.resolve_modes[0]), (1, self.resolve_modes[1])];
        let [color, depth, stencil] = modes.map(|(at, mode)| {
            let it = vk::RenderingAttachmentInfo::default().image_view(self.views[at]).image_layout(GENERAL);
            let it = it.load_op(load_op).clear_value([clear_color(BLANK), far][at]);
            let it = it.store_op([vk::AttachmentStoreOp::STORE, self.depth_store_op][at]);
            let it = if to.is_some() || self.implicit_samples.is_some() {
                it.resolve_mode(mode).resolve_image_layout(GENERAL)
            } else {
                it
            };
            to.map_or(it, |to| it.resolve_image_view(to.views[at]))
        });
        let feedback_loop =
            vulkanalia_sys::AttachmentFeedbackLoopInfoEXT { feedback_loop_enable: 1, ..Default::default() };
        let color = vk::RenderingAttachmentInfo {
            p_next: if self.is_feedback_loop { (&raw const feedback_loop).cast() } else { color.p_next },
            ..color
        };
        let implicit = self.implicit_samples.map(|samples| {
            let info = vk::MultisampledRenderToSingleSampledInfoEXT::default().rasterization_samples(samples);
            info.multisampled_render_to_single_sampled_enable(true)
        });
        let info = vk::RenderingInfo { p_next: implicit.as_ref().map(link).unwrap_or_default(), ..Default::default() }
            .flags(flags)
            .render_area(WHOLE)
            .layer_count(1)
            .view_mask(self.view_mask)
            .color_attachments(std::slice::from_ref(&color))
            .depth_attachment(&depth)
            .stencil_attachment(&stencil);
        // SAFETY: valid usage.
        unsafe {
            self.session.device.cmd_begin_rendering(commands, &info);
            record();
            self.session.device.cmd_end_rendering(commands);
        }
    }

    /// Runs one pass.
    pub fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.session.run(|commands| self.pass(commands, Default::default(), None, || record(commands)));
    }

    /// Runs a pass of one draw.
    pub fn draw(&self, options: PipelineOptions, vertices: &[Vertex]) {
        self.draw_all(&[(options, vertices)]);
    }

    /// Runs a pass of several draws.
    pub fn draw_all(&self, draws: &[(PipelineOptions, &[Vertex])]) {
        self.draw_all_and_resolve(draws, None);
    }

    /// The same, with a resolve if there is a canvas for it.
    pub fn draw_all_and_resolve(&self, draws: &[(PipelineOptions, &[Vertex])], to: Option<&Self>) {
        let prepare =
            |&(options, vertices): &(PipelineOptions, &[_])| (self.pipeline(options), self.vertices(vertices));
        let prepared = Vec::from_iter(draws.iter().map(prepare));
        let record = |commands| {
            for ((pipeline, buffer), (_, vertices)) in prepared.iter().zip(draws) {
                self.bind(commands, *pipeline, buffer, [0; 2]);
                // SAFETY: valid usage.
                unsafe { self.session.device.cmd_draw(commands, vertices.len() as u32, 1, 0, 0) };
            }
        };
        self.session.run(|commands| self.pass(commands, Default::default(), to, || record(commands)));
    }

    /// Every pixel of every layer. Each layer's rows follow those of the one before.
    pub fn colors(&self) -> Vec<Color> {
        floats(&self.color.read(0, size_of::<Color>())).as_chunks().0.to_vec()
    }

    pub fn depths(&self) -> Vec<f32> {
        floats(&Image { aspect: vk::ImageAspectFlags::DEPTH, ..self.depth_stencil }.read(0, 4))
    }

    pub fn stencils(&self) -> Vec<u8> {
        Image { aspect: vk::ImageAspectFlags::STENCIL, ..self.depth_stencil }.read(0, 1)
    }
}

/// Each pixel's column and row, with its value.
pub fn pixels<T>(values: Vec<T>) -> impl Iterator<Item = (i32, i32, T)> {
    (0..).zip(values).map(|(at, value)| (at % WIDTH, at / WIDTH, value))
}

#[track_caller]
pub fn expect<T: PartialEq + std::fmt::Debug>(values: Vec<T>, expected: impl Fn(i32, i32) -> T) {
    for (x, y, value) in pixels(values) {
        assert_eq!(value, expected(x, y), "at ({x}, {y})");
    }
}
