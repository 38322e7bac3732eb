//! Subpasses, multiview, suspended rendering and secondary command buffers.

use crate::canvas::*;
use crate::image::{GENERAL, Image, describe};
use crate::session::{Session, binding, write};
use ash::vk::{self, SampleCountFlags as Samples};

const FIRST: Edges = [10, 20, 70, 50];
const SECOND: Edges = [40, 30, 100, 90];
const EVERYWHERE: Edges = [0, 0, WIDTH, HEIGHT];

fn two_rectangles() -> Vec<Vertex> {
    [rectangle(FIRST, 0.5, RED), rectangle(SECOND, 0.5, GREEN)].concat()
}

fn moved([left, top, right, bottom]: Edges, by: i32) -> Edges {
    [left + by, top, right + by, bottom]
}

fn fill(image: &Image, float32: Color) {
    let (device, color) = (&image.session.device, vk::ClearColorValue { float32 });
    // SAFETY: valid usage.
    image.session.run(|it| unsafe { device.cmd_clear_color_image(it, image.raw, GENERAL, &color, &[image.range()]) });
}

#[test]
fn each_view_is_drawn_and_cleared_in_its_own_layer() {
    const MASK: u32 = 0b1000_1101;
    let session = Session::new();
    let canvas = Canvas::with(&session, Samples::TYPE_1, MASK);
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::default()), canvas.vertices(&two_rectangles()));
    let clear = vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR).clear_value(clear_color(GREEN));
    fill(&canvas.color, BLUE);
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [3, 0]);
        session.device.cmd_draw(commands, 6, 1, 0, 0);
        let part = vk::ClearRect::default().rect(area(SECOND)).layer_count(1);
        session.device.cmd_clear_attachments(commands, &[clear], &[part]);
    });
    expect(canvas.colors(), |x, y| match y / HEIGHT {
        view if MASK >> view & 1 == 0 => BLUE,
        view => topmost(&[(moved(FIRST, 3 * view), RED), (SECOND, GREEN)], x, y % HEIGHT),
    });
}

#[test]
fn a_layer_that_the_pass_lacks_is_the_first() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let pipeline = canvas.pipeline(PipelineOptions { shaders: &["draw/layered.vert"], ..Default::default() });
    let vertices = canvas.vertices(&two_rectangles());
    canvas.run(|commands| {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        // SAFETY: valid usage.
        unsafe { session.device.cmd_draw(commands, 6, 1, 0, 3) };
    });
    expect(canvas.colors(), |x, y| topmost(&[(FIRST, RED)], x, y));
}

/// A render pass whose attachments are all cleared. Each subpass is a view mask, a colour attachment and an optional
/// input attachment.
fn render_pass(session: &Session, attachments: usize, subpasses: &[(u32, u32, Option<u32>)]) -> vk::RenderPass {
    render_pass_waiting_at(session, attachments, subpasses, vk::PipelineStageFlags::FRAGMENT_SHADER)
}

/// As [`render_pass`]. The `waiting` stages of each subpass, and its output, depend on the subpass before.
pub fn render_pass_waiting_at(
    session: &Session,
    attachments: usize,
    subpasses: &[(u32, u32, Option<u32>)],
    waiting: vk::PipelineStageFlags,
) -> vk::RenderPass {
    let attachment = vk::AttachmentDescription2::default().format(COLOR_FORMAT).samples(Samples::TYPE_1);
    let attachment = attachment.load_op(vk::AttachmentLoadOp::CLEAR).initial_layout(GENERAL).final_layout(GENERAL);
    let reference = vk::AttachmentReference2::default().layout(GENERAL).aspect_mask(vk::ImageAspectFlags::COLOR);
    let references = Vec::from_iter((0..attachments as u32).map(|index| [reference.attachment(index)]));
    let describe = |&(view_mask, color, input): &(u32, u32, Option<u32>)| {
        let subpass = vk::SubpassDescription2::default().view_mask(view_mask);
        let subpass = subpass.color_attachments(&references[color as usize]);
        input.map_or(subpass, |input| subpass.input_attachments(&references[input as usize]))
    };
    let dependency = vk::SubpassDependency2::default()
        .src_stage_mask(vk::PipelineStageFlags::ALL_GRAPHICS)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_stage_mask(waiting | vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
    let dependencies =
        Vec::from_iter((1..subpasses.len() as u32).map(|to| dependency.src_subpass(to - 1).dst_subpass(to)));
    let (attachments, subpasses) = (vec![attachment; attachments], Vec::from_iter(subpasses.iter().map(describe)));
    let info = vk::RenderPassCreateInfo2::default().attachments(&attachments).subpasses(&subpasses);
    // SAFETY: valid usage.
    let created = unsafe { session.device.create_render_pass2(&info.dependencies(&dependencies), None) };
    session.own(created, ash::Device::destroy_render_pass)
}

/// Runs a render pass that clears each view to the colour beside it. `record` moves through the subpasses.
pub fn run_render_pass(
    session: &Session,
    (pass, edges): (vk::RenderPass, Edges),
    attachments: &[(vk::ImageView, Color)],
    record: impl FnOnce(vk::CommandBuffer),
) {
    let device = &session.device;
    let (views, values): (Vec<_>, Vec<_>) = attachments.iter().map(|&(view, color)| (view, clear_color(color))).unzip();
    let info = vk::FramebufferCreateInfo::default().render_pass(pass).attachments(&views);
    let info = info.width(WIDTH as u32).height(HEIGHT as u32).layers(1);
    // SAFETY: valid usage.
    unsafe {
        let framebuffer = session.own(device.create_framebuffer(&info, None), ash::Device::destroy_framebuffer);
        let begin = vk::RenderPassBeginInfo::default().render_pass(pass).framebuffer(framebuffer).clear_values(&values);
        session.run(|commands| {
            device.cmd_begin_render_pass(commands, &begin.render_area(area(edges)), vk::SubpassContents::INLINE);
            record(commands);
            device.cmd_end_render_pass(commands);
        });
    }
}

#[test]
fn a_subpass_reads_what_the_one_before_drew_and_the_clear_of_a_view_that_it_did_not() {
    const INPUT: vk::DescriptorType = vk::DescriptorType::INPUT_ATTACHMENT;
    let session = Session::new();
    let device = &session.device;
    let [earlier, later] = [(); 2].map(|()| Canvas::with(&session, Samples::TYPE_1, 0b11));
    let pass = render_pass(&session, 2, &[(0b10, 0, None), (0b11, 1, Some(0))]);
    let bindings = [binding(0, INPUT, 1).stage_flags(vk::ShaderStageFlags::FRAGMENT)];
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, input) = (session.set(layout), vk::DescriptorImageInfo::default().image_layout(GENERAL));
    session.update(&[write(set, 0, INPUT).image_info(&[input.image_view(earlier.views[0])])]);
    let plain = PipelineOptions { subpass: (pass, 0), ..PipelineOptions::default() };
    let reading =
        PipelineOptions { fragment: "draw/attachment.frag", set_layouts: &[layout], subpass: (pass, 1), ..plain };
    let (plain, reading, vertices) =
        (earlier.pipeline(plain), later.pipeline(reading), later.vertices(&two_rectangles()));
    // SAFETY: valid usage.
    run_render_pass(&session, (pass, EVERYWHERE), &[(earlier.views[0], BLUE), (later.views[0], BLANK)], |it| unsafe {
        earlier.bind(it, plain, &vertices, [0; 2]);
        device.cmd_draw(it, 6, 1, 0, 0);
        device.cmd_next_subpass(it, vk::SubpassContents::INLINE);
        later.bind(it, reading, &vertices, [0; 2]);
        device.cmd_bind_descriptor_sets(it, GRAPHICS, reading.layout, 0, &[set], &[]);
        device.cmd_draw(it, 6, 1, 6, 0);
    });
    let drawn = |x, y| if contains(FIRST, x, y - HEIGHT) { RED } else { BLUE };
    expect(earlier.colors(), drawn);
    let sum = |x, y| std::array::from_fn(|at| 2.0 * drawn(x, y)[at] + GREEN[at]);
    expect(later.colors(), |x, y| if contains(SECOND, x, y % HEIGHT) { sum(x, y) } else { BLANK });
}

#[test]
fn a_slice_of_a_volume_is_cleared_in_the_render_area_and_an_unused_attachment_is_not() {
    let session = Session::new();
    let mut info = describe(COLOR_FORMAT, [WIDTH as u32, HEIGHT as u32, 1], vk::ImageUsageFlags::COLOR_ATTACHMENT);
    (info.image_type, info.extent.depth, info.flags) =
        (vk::ImageType::TYPE_3D, 3, vk::ImageCreateFlags::TYPE_2D_ARRAY_COMPATIBLE);
    let mut canvas = Canvas::new(&session);
    canvas.color = Image::new(&session, info);
    fill(&canvas.color, BLANK);
    let [used, unused] = [1, 2].map(|slice| {
        let range = canvas.color.range().base_array_layer(slice).layer_count(1);
        canvas.color.view_with(|info| info.subresource_range = range).image_view
    });
    let pass = render_pass(&session, 2, &[(0, 0, None)]);
    run_render_pass(&session, (pass, FIRST), &[(used, RED), (unused, GREEN)], |_| {});
    expect(canvas.colors(), |x, y| topmost(&[(FIRST, RED)], x, y - HEIGHT));
}

#[test]
fn rendering_resumes_in_a_secondary_command_buffer_and_is_resolved_at_its_end() {
    use vk::RenderingFlags as Flags;
    let session = Session::new();
    let device = &session.device;
    let (canvas, resolved) = (Canvas::with(&session, Samples::TYPE_4, 0), Canvas::new(&session));
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::default()), canvas.vertices(&two_rectangles()));
    let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default()
        .flags(Flags::RESUMING)
        .color_attachment_formats(&[COLOR_FORMAT])
        .depth_attachment_format(DEPTH_FORMAT)
        .stencil_attachment_format(DEPTH_FORMAT)
        .rasterization_samples(Samples::TYPE_4);
    let inheritance =
        vk::CommandBufferInheritanceInfo::default().occlusion_query_enable(true).push_next(&mut rendering);
    let inheritance = inheritance.query_flags(vk::QueryControlFlags::PRECISE);
    let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    // SAFETY: valid usage.
    unsafe {
        let pool =
            session.own(device.create_command_pool(&Default::default(), None), ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let secondary = device.allocate_command_buffers(&info.level(vk::CommandBufferLevel::SECONDARY)).unwrap()[0];
        device.begin_command_buffer(secondary, &begin.inheritance_info(&inheritance)).unwrap();
        canvas.bind(secondary, pipeline, &vertices, [0; 2]);
        device.cmd_draw(secondary, 6, 1, 6, 0);
        device.end_command_buffer(secondary).unwrap();

        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION).query_count(1);
        let queries = session.own(device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        device.reset_query_pool(queries, 0, 1);
        session.run(|commands| {
            device.cmd_begin_query(commands, queries, 0, vk::QueryControlFlags::PRECISE);
            canvas.pass(commands, Flags::SUSPENDING, Some(&resolved), || {
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                device.cmd_draw(commands, 6, 1, 0, 0);
            });
            let flags = Flags::RESUMING | Flags::CONTENTS_SECONDARY_COMMAND_BUFFERS;
            canvas.pass(commands, flags, Some(&resolved), || device.cmd_execute_commands(commands, &[secondary]));
            device.cmd_end_query(commands, queries, 0);
        });
        let mut samples = [0u32];
        device.get_query_pool_results(queries, 0, &mut samples, Default::default()).unwrap();
        assert_eq!(samples, [4 * (60 * 30 + 60 * 60)]);
    }
    expect(resolved.colors(), |x, y| topmost(&[(FIRST, RED), (SECOND, GREEN)], x, y));
}
