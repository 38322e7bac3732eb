//! Shaders that read what their own pass has drawn, the mapping of attachments, and resolves.

use super::{Features, ash_session, command, handle};
use crate::canvas::*;
use crate::image::{GENERAL, Image, float_bytes};
use crate::session::{STORAGE, Session, binding, range, words, write};
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages, SampleCountFlags as Samples};
use ash::{ext, khr};

const INPUT: vk::DescriptorType = vk::DescriptorType::INPUT_ATTACHMENT;
/// They overlap, and each crosses tiles.
const LAYERS: [(Edges, Color); 3] = [([3, 5, 90, 70], RED), ([40, 30, 120, 100], GREEN), ([20, 50, 80, 125], BLUE)];

fn layers() -> Vec<Vertex> {
    LAYERS.iter().flat_map(|&(edges, color)| rectangle(edges, 0.25, color)).collect()
}

/// What [`LAYERS`] make of a pixel if each adds its colour to twice what is there.
fn doubled_sum(x: i32, y: i32) -> Color {
    let covering = LAYERS.iter().filter(|&&(edges, _)| contains(edges, x, y));
    covering.fold(BLANK, |sum, (_, color)| std::array::from_fn(|at| 2.0 * sum[at] + color[at]))
}

/// A fragment shader's set, with a binding for each view.
fn image_set(
    session: &Session,
    ty: vk::DescriptorType,
    views: &[vk::ImageView],
) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
    let bindings = (0..views.len() as u32).map(|at| binding(at, ty, 1).stage_flags(vk::ShaderStageFlags::FRAGMENT));
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&Vec::from_iter(bindings)));
    let set = session.set(layout);
    for (at, &image_view) in (0..).zip(views) {
        let info = vk::DescriptorImageInfo { image_view, image_layout: GENERAL, ..Default::default() };
        session.update(&[write(set, at, ty).image_info(&[info])]);
    }
    (layout, set)
}

/// Draws [`LAYERS`] with a set. `before` runs ahead of each, unless `at_once` makes them one draw.
fn draw_layers(
    canvas: &Canvas,
    options: PipelineOptions,
    (layout, set): (vk::DescriptorSetLayout, vk::DescriptorSet),
    at_once: bool,
    before: impl Fn(vk::CommandBuffer),
) {
    let (pipeline, device) =
        (canvas.pipeline(PipelineOptions { set_layouts: &[layout], ..options }), &canvas.color.session.device);
    let (vertices, count) = (canvas.vertices(&layers()), if at_once { 18 } else { 6 });
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[]);
        for first in (0..18).step_by(count as usize) {
            before(commands);
            device.cmd_draw(commands, count, 1, first, 0);
        }
    });
}

/// Makes what has been drawn visible to an `access` of later fragment shaders at the same pixel.
fn region_barrier(session: &Session, commands: vk::CommandBuffer, access: Access, flags: vk::DependencyFlags) {
    let written = Access::COLOR_ATTACHMENT_WRITE | Access::DEPTH_STENCIL_ATTACHMENT_WRITE;
    let barriers = [vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(access)];
    let (from, by_region) =
        (Stages::COLOR_ATTACHMENT_OUTPUT | Stages::LATE_FRAGMENT_TESTS, vk::DependencyFlags::BY_REGION | flags);
    // SAFETY: valid usage.
    unsafe {
        session.device.cmd_pipeline_barrier(commands, from, Stages::FRAGMENT_SHADER, by_region, &barriers, &[], &[])
    }
}

#[test]
fn local_reads_follow_remapped_locations_and_indices() {
    let session = ash_session::<vk::PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR>(&[
        khr::dynamic_rendering_local_read::NAME,
    ]);
    let functions = khr::dynamic_rendering_local_read::Device::new(session.gpu.instance(), &session.device);
    let canvas = Canvas::new(&session);
    let depth = Image { aspect: vk::ImageAspectFlags::DEPTH, ..canvas.depth_stencil }.view().image_view;
    let locations = vk::RenderingAttachmentLocationInfoKHR::default().color_attachment_locations(&[2]);
    let indices = vk::RenderingInputAttachmentIndexInfoKHR::default()
        .color_attachment_input_indices(&[vk::ATTACHMENT_UNUSED])
        .depth_input_attachment_index(&0);
    let both = vk::RenderingInputAttachmentIndexInfoKHR { p_next: link(&locations), ..indices };
    let chains = Chains { pipeline: link(&both), ..Chains::default() };
    let blend = PipelineOptions::additive().blend;
    let options = PipelineOptions { fragment: "draw/remapped.frag", blend, chains, ..PipelineOptions::writing_depth() };
    draw_layers(&canvas, options, image_set(&session, INPUT, &[depth]), false, |commands| {
        // SAFETY: valid usage.
        unsafe {
            (functions.fp().cmd_set_rendering_attachment_locations_khr)(commands, &locations);
            (functions.fp().cmd_set_rendering_input_attachment_indices_khr)(commands, &indices);
        }
        region_barrier(&session, commands, Access::INPUT_ATTACHMENT_READ, Default::default());
    });
    expect(canvas.colors(), |x, y| {
        let covering = LAYERS.iter().filter(|&&(edges, _)| contains(edges, x, y));
        let add = |(sum, depth): (Color, f32), (_, color): &(_, Color)| {
            (std::array::from_fn(|at| sum[at] + color[at] + if at == 1 { depth } else { 0.0 }), 0.25)
        };
        covering.fold((BLANK, 1.0), add).0
    });
}

#[test]
fn primitives_read_each_other_in_order_or_after_a_barrier() {
    let mut order = vk::PhysicalDeviceRasterizationOrderAttachmentAccessFeaturesEXT::default();
    let mut local_read = vk::PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR::default();
    let extensions = [ext::rasterization_order_attachment_access::NAME, khr::dynamic_rendering_local_read::NAME];
    let session = Session::with(&extensions, vec![&mut order, &mut local_read]);
    let canvas = Canvas::new(&session);
    let blend_flags = vk::PipelineColorBlendStateCreateFlags::RASTERIZATION_ORDER_ATTACHMENT_ACCESS_EXT;
    let options = PipelineOptions { fragment: "draw/attachment.frag", blend_flags, ..PipelineOptions::default() };
    let set = image_set(&session, INPUT, &canvas.views[..1]);
    draw_layers(&canvas, options, set, true, |_| {});
    expect(canvas.colors(), doubled_sum);
    let barrier = |commands| region_barrier(&session, commands, Access::INPUT_ATTACHMENT_READ, Default::default());
    draw_layers(&canvas, PipelineOptions { blend_flags: Default::default(), ..options }, set, false, barrier);
    expect(canvas.colors(), doubled_sum);
}

#[test]
fn a_feedback_loop_samples_its_clear_and_what_came_before_its_barrier() {
    let mut layout = vk::PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT::default();
    let mut dynamic = vk::PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT::default();
    let mut unified = Features::<vulkanalia_sys::PhysicalDeviceUnifiedImageLayoutsFeaturesKHR>::default();
    let extensions = [
        ext::attachment_feedback_loop_layout::NAME,
        ext::attachment_feedback_loop_dynamic_state::NAME,
        c"VK_KHR_unified_image_layouts",
    ];
    let session = Session::with(&extensions, vec![&mut layout, &mut dynamic, &mut unified]);
    let (mut canvas, device) = (Canvas::new(&session), &session.device);
    let usage = vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::ATTACHMENT_FEEDBACK_LOOP_EXT;
    canvas.color = Image::new(&session, canvas.color.info.usage(canvas.color.info.usage | usage));
    canvas.views[0] = canvas.color.view().image_view;
    canvas.is_feedback_loop = true;
    let (layout, set) = image_set(&session, vk::DescriptorType::SAMPLED_IMAGE, &canvas.views[..1]);
    canvas.color.write(canvas.color.whole(0), &float_bytes((0..4 * WIDTH * HEIGHT).map(|_| 9.0)));
    let pipeline = canvas.pipeline(PipelineOptions {
        fragment: "draw/feedback_loop.frag",
        set_layouts: &[layout],
        dynamic: &[vk::DynamicState::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT],
        ..PipelineOptions::default()
    });
    let vertices = canvas.vertices(&layers());
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        let enable: vulkanalia_sys::PFN_vkCmdSetAttachmentFeedbackLoopEnableEXT =
            command(&session, c"vkCmdSetAttachmentFeedbackLoopEnableEXT");
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[]);
        enable(handle(commands), vulkanalia_sys::ImageAspectFlags::COLOR);
        canvas.pass(commands, vk::RenderingFlags::empty(), None, || {
            device.cmd_draw(commands, 6, 1, 0, 0);
            region_barrier(&session, commands, Access::SHADER_READ, vk::DependencyFlags::FEEDBACK_LOOP_EXT);
            device.cmd_draw(commands, 6, 1, 6, 0);
        });
        session.barrier(commands);
        canvas.pass_over(commands, || device.cmd_draw(commands, 6, 1, 12, 0));
    });
    expect(canvas.colors(), doubled_sum);
}

#[test]
fn an_interlock_takes_a_pixels_fragments_in_order() {
    let session =
        ash_session::<vk::PhysicalDeviceFragmentShaderInterlockFeaturesEXT>(&[ext::fragment_shader_interlock::NAME]);
    let (canvas, digits) = (Canvas::new(&session), session.buffer(&[0; (WIDTH * HEIGHT) as usize]));
    let bindings = [binding(0, STORAGE, 1).stage_flags(vk::ShaderStageFlags::FRAGMENT)];
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let set = session.set(layout);
    session.update(&[write(set, 0, STORAGE).buffer_info(&[range(&digits, 0, vk::WHOLE_SIZE)])]);
    let options = PipelineOptions { fragment: "draw/interlock.frag", blend: Default::default(), ..Default::default() };
    draw_layers(&canvas, options, (layout, set), true, |_| {});
    expect(words(&digits), |x, y| {
        (1..).zip(LAYERS).filter(|&(_, (edges, _))| contains(edges, x, y)).fold(0, |sum, (digit, _)| 10 * sum + digit)
    });
}

#[test]
fn a_pipeline_and_its_pass_may_each_lack_an_attachment_of_the_other() {
    let session = ash_session::<vk::PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT>(&[
        ext::dynamic_rendering_unused_attachments::NAME,
    ]);
    let [mut without_format, mut without_view] = [(); 2].map(|()| Canvas::new(&session));
    without_format.depth_stencil.info.format = vk::Format::UNDEFINED;
    without_format.draw(PipelineOptions::default(), &layers());
    expect(without_format.colors(), |x, y| topmost(&LAYERS, x, y));

    without_view.views[1] = vk::ImageView::null();
    let plain = PipelineOptions::writing_depth();
    let depth_stencil = plain.depth_stencil.depth_compare_op(vk::CompareOp::NEVER);
    without_view.draw(PipelineOptions { depth_stencil, ..plain }, &layers());
    expect(without_view.colors(), |x, y| topmost(&LAYERS, x, y));
}

#[test]
fn depth_and_stencil_resolve_in_every_mode() {
    use vk::ResolveModeFlags as Mode;
    let session = Session::new();
    let (mut canvas, resolved) = (Canvas::with(&session, Samples::TYPE_4, 0), Canvas::new(&session));
    let pipeline = canvas.pipeline(PipelineOptions::writing_depth_and_stencil(7));
    let vertices = canvas.vertices(&half_column(0.5, RED));
    for (modes, expected) in [
        ([Mode::MIN, Mode::MAX], (0.5, 7)),
        ([Mode::MAX, Mode::MIN], (1.0, 0)),
        ([Mode::AVERAGE, Mode::MAX], (0.75, 7)),
    ] {
        canvas.resolve_modes = modes;
        session.run(|commands| {
            canvas.pass(commands, Default::default(), Some(&resolved), || {
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                // SAFETY: valid usage.
                unsafe { session.device.cmd_draw(commands, 6, 1, 0, 0) };
            })
        });
        let texels = resolved.depths().into_iter().zip(resolved.stencils()).collect();
        expect(texels, |x, _| [(0.5, 7), expected, (1.0, 0)][(x - 7).clamp(0, 2) as usize]);
    }
}

#[test]
fn single_sampled_attachments_keep_their_samples_for_a_whole_pass() {
    let session = ash_session::<vk::PhysicalDeviceMultisampledRenderToSingleSampledFeaturesEXT>(&[
        ext::multisampled_render_to_single_sampled::NAME,
    ]);
    let (canvas, device) = (Canvas::with_implicit_samples(&session, Samples::TYPE_4), &session.device);
    let pipeline = canvas.pipeline(PipelineOptions::writing_depth());
    let vertices = canvas.vertices(&[half_column(0.25, RED), rectangle([0, 0, 100, HEIGHT], 0.5, GREEN)].concat());
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
    let pool = crate::stages::query_pool(&session, info, 1);
    // A timestamp ends the scene.
    for splits in [false, true] {
        // SAFETY: valid usage.
        canvas.run(|commands| unsafe {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            device.cmd_draw(commands, 6, 1, 0, 0);
            if splits {
                device.cmd_write_timestamp(commands, Stages::BOTTOM_OF_PIPE, pool, 0);
            }
            device.cmd_draw(commands, 6, 1, 6, 0);
        });
        expect(canvas.colors(), |x, _| match x {
            ..8 => RED,
            8 => [0.5, 0.5, 0.0, 1.0],
            9..100 => GREEN,
            _ => BLANK,
        });
    }
}

#[test]
fn a_pass_that_neither_loads_nor_stores_depth_leaves_it_alone() {
    let mut implicit = vk::PhysicalDeviceMultisampledRenderToSingleSampledFeaturesEXT::default();
    let extensions = [khr::load_store_op_none::NAME, ext::multisampled_render_to_single_sampled::NAME];
    let session = Session::with(&extensions, vec![&mut implicit]);
    for mut canvas in [Canvas::new(&session), Canvas::with_implicit_samples(&session, Samples::TYPE_4)] {
        canvas.draw(PipelineOptions::writing_depth(), &layers());
        canvas.depth_store_op = vk::AttachmentStoreOp::NONE;
        let pipeline = canvas.pipeline(PipelineOptions::default());
        let vertices = canvas.vertices(&rectangle([0, 0, WIDTH, HEIGHT], 0.125, GREEN));
        session.run(|commands| {
            canvas.pass_with(commands, Default::default(), vk::AttachmentLoadOp::NONE_KHR, None, || {
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                // SAFETY: valid usage.
                unsafe { session.device.cmd_draw(commands, 6, 1, 0, 0) };
            })
        });
        expect(canvas.colors(), |_, _| GREEN);
        expect(canvas.depths(), |x, y| if topmost(&LAYERS, x, y) == BLANK { 1.0 } else { 0.25 });
    }
}
