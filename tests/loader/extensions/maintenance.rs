//! `VK_KHR_maintenance6` to `VK_KHR_maintenance10`.

use super::{Features, command, handle};
use crate::canvas::{
    Canvas, DEPTH_FORMAT, HEIGHT, PipelineOptions, RED, WHOLE, WIDTH, expect, half_column, rectangle, vertex,
};
use crate::descriptors::{counting, observe_with, set_layout};
use crate::image::{GENERAL, Image, describe, float_bytes};
use crate::session::{STAGE, STORAGE, Session, range, write};
use ash::khr::maintenance6;
use ash::vk::{self, DescriptorType as Type, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use vulkanalia_sys as newer;

const SIZE: [u32; 3] = [WIDTH as u32, HEIGHT as u32, 1];

fn session() -> Session {
    let mut sixth = vk::PhysicalDeviceMaintenance6FeaturesKHR::default();
    let mut seventh = Features::<newer::PhysicalDeviceMaintenance7FeaturesKHR>::default();
    let mut eighth = Features::<newer::PhysicalDeviceMaintenance8FeaturesKHR>::default();
    let mut ninth = Features::<newer::PhysicalDeviceMaintenance9FeaturesKHR>::default();
    let mut tenth = Features::<newer::PhysicalDeviceMaintenance10FeaturesKHR>::default();
    let mut layouts = Features::<newer::PhysicalDeviceUnifiedImageLayoutsFeaturesKHR>::default();
    let names = [
        maintenance6::NAME,
        c"VK_KHR_maintenance7",
        c"VK_KHR_maintenance8",
        c"VK_KHR_maintenance9",
        c"VK_KHR_maintenance10",
        c"VK_KHR_unified_image_layouts",
    ];
    let session =
        Session::with(&names, vec![&mut sixth, &mut seventh, &mut eighth, &mut ninth, &mut tenth, &mut layouts]);
    let later = [seventh.0.maintenance7, eighth.0.maintenance8, ninth.0.maintenance9, tenth.0.maintenance10];
    assert_eq!((sixth.maintenance6, later, layouts.0.unified_image_layouts), (vk::TRUE, [vk::TRUE; 4], vk::TRUE));
    session
}

#[test]
fn descriptors_are_bound_and_pushed_by_stage() {
    let session = session();
    let (data, commands) = (counting(&session), maintenance6::Device::new(session.gpu.instance(), &session.device));
    let (uniform, storage) = ([range(&data, 256, 16)], [range(&data, 0, 64)]);
    let writes =
        |set, ty| [write(set, 1, Type::UNIFORM_BUFFER).buffer_info(&uniform), write(set, 3, ty).buffer_info(&storage)];

    let layout = set_layout(&session, Default::default(), Type::UNIFORM_BUFFER, Type::STORAGE_BUFFER_DYNAMIC);
    let sets = [session.set(layout)];
    session.update(&writes(sets[0], Type::STORAGE_BUFFER_DYNAMIC));
    let bound = observe_with(&session, layout, |it, layout| {
        let info =
            vk::BindDescriptorSetsInfoKHR::default().stage_flags(STAGE | vk::ShaderStageFlags::VERTEX).layout(layout);
        // SAFETY: valid usage.
        unsafe {
            (commands.fp().cmd_bind_descriptor_sets2_khr)(it, &info.descriptor_sets(&sets).dynamic_offsets(&[512]))
        }
    });
    assert_eq!(bound, [65, 129, 16]);

    let layout =
        set_layout(&session, vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR, Type::UNIFORM_BUFFER, STORAGE);
    let pushed = observe_with(&session, layout, |it, layout| {
        let info = vk::PushDescriptorSetInfoKHR::default().stage_flags(STAGE).layout(layout);
        // SAFETY: valid usage.
        unsafe {
            (commands.fp().cmd_push_descriptor_set2_khr)(
                it,
                &info.descriptor_writes(&writes(Default::default(), STORAGE)),
            )
        }
    });
    assert_eq!(pushed, [65, 1, 16]);
}

#[test]
fn each_binding_of_memory_has_its_own_status_or_nothing() {
    let session = session();
    let device = &session.device;
    let mut results = [vk::Result::NOT_READY; 2];
    // SAFETY: the first image does not fit, which Tachylite survives.
    unsafe {
        let allocation = vk::MemoryAllocateInfo::default().allocation_size(1024);
        let memory = session.own(device.allocate_memory(&allocation, None), ash::Device::free_memory);
        let mut statuses = results.each_mut().map(|result| vk::BindMemoryStatusKHR::default().result(result));
        let binds = [SIZE, [1; 3]].into_iter().zip(&mut statuses).map(|(size, status)| {
            let info = describe(vk::Format::R32_UINT, size, Usage::empty());
            let image = session.own(device.create_image(&info, None), ash::Device::destroy_image);
            vk::BindImageMemoryInfo::default().image(image).memory(memory).push_next(status)
        });
        assert_eq!(device.bind_image_memory2(&Vec::from_iter(binds)), Err(vk::Result::ERROR_UNKNOWN));
    }
    assert_eq!((results, session.take_messages().len()), ([vk::Result::ERROR_UNKNOWN, vk::Result::SUCCESS], 1));
}

#[test]
fn no_api_lies_under_the_driver() {
    let (session, mut layers) = (session(), newer::PhysicalDeviceLayeredApiPropertiesListKHR::default());
    layers.layered_api_count = 7;
    let mut chain = vk::PhysicalDeviceProperties2 { p_next: (&raw mut layers).cast(), ..Default::default() };
    // SAFETY: valid usage.
    unsafe { session.gpu.instance().get_physical_device_properties2(session.gpu.physical(), &mut chain) };
    assert_eq!(layers.layered_api_count, 0);
}

#[test]
fn an_attribute_with_no_description_reads_as_the_device_says() {
    let session = session();
    let said: newer::PhysicalDeviceMaintenance9PropertiesKHR = super::properties(&session);
    assert_eq!(said.default_vertex_attribute_value, newer::DefaultVertexAttributeValueKHR::ZERO_ZERO_ZERO_ZERO);
    let canvas = Canvas::new(&session);
    let options = PipelineOptions { describes_color: false, ..PipelineOptions::writing_depth() };
    canvas.draw(options, &rectangle([0, 0, WIDTH, HEIGHT], 0.5, RED));
    expect(canvas.colors().into_iter().zip(canvas.depths()).collect(), |_, _| ([0.0; 4], 0.5));
}

#[test]
fn colour_is_copied_to_depth() {
    let session = session();
    let (canvas, depth_at) = (Canvas::new(&session), |x: i32, y: i32| (x + y * WIDTH) as f32 / 65536.0);
    let color = Image::new(&session, describe(vk::Format::R32_SFLOAT, SIZE, Usage::empty()));
    color.write(color.whole(0), &float_bytes((0..WIDTH * HEIGHT).map(|at| depth_at(at, 0))));
    let depth = Image { aspect: Aspect::DEPTH, ..canvas.depth_stencil };
    let region = vk::ImageCopy::default()
        .src_subresource(color.level(0))
        .dst_subresource(depth.level(0))
        .extent(color.info.extent);
    // SAFETY: valid usage.
    session.run(|it| unsafe { session.device.cmd_copy_image(it, color.raw, GENERAL, depth.raw, GENERAL, &[region]) });
    expect(canvas.depths(), depth_at);
}

fn resolve(
    session: &Session,
    commands: vk::CommandBuffer,
    [from, to]: [Image; 2],
    options: newer::ResolveImageModeInfoKHR,
) {
    let regions = [vk::ImageResolve2::default()
        .src_subresource(from.level(0))
        .dst_subresource(to.level(0))
        .extent(to.info.extent)];
    let info = vk::ResolveImageInfo2 { p_next: (&raw const options).cast(), ..Default::default() };
    let info = info.src_image(from.raw).src_image_layout(GENERAL).dst_image(to.raw).dst_image_layout(GENERAL);
    session.barrier(commands);
    // SAFETY: valid usage.
    unsafe { session.device.cmd_resolve_image2(commands, &info.regions(&regions)) }
}

#[test]
fn a_command_resolves_depth_and_stencil_in_every_mode() {
    use newer::ResolveModeFlags as Mode;
    let session = session();
    let (from, to) = (Canvas::with(&session, vk::SampleCountFlags::TYPE_4, 0), Canvas::new(&session));
    from.draw(PipelineOptions::writing_depth_and_stencil(7), &half_column(0.5, RED));
    for ([resolve_mode, stencil_resolve_mode], expected) in [
        ([Mode::SAMPLE_ZERO, Mode::SAMPLE_ZERO], (0.5, 7)),
        ([Mode::MAX, Mode::MIN], (1.0, 0)),
        ([Mode::MIN, Mode::MIN], (0.5, 0)),
        ([Mode::AVERAGE, Mode::MAX], (0.75, 7)),
    ] {
        let options = newer::ResolveImageModeInfoKHR { resolve_mode, stencil_resolve_mode, ..Default::default() };
        session.run(|commands| resolve(&session, commands, [from.depth_stencil, to.depth_stencil], options));
        let texels = to.depths().into_iter().zip(to.stencils()).collect();
        expect(texels, |x, _| [(0.5, 7), expected, (1.0, 0)][(x - 7).clamp(0, 2) as usize]);
    }
}

#[test]
fn a_resolve_can_skip_the_srgb_transfer_function() {
    let (session, format) = (session(), vk::Format::R8G8B8A8_SRGB);
    let from = Canvas::create(&session, [format, DEPTH_FORMAT], vk::SampleCountFlags::TYPE_4, 0);
    let [in_pass, by_command] = [(); 2].map(|()| Canvas::of(&session, format, DEPTH_FORMAT));
    // The triangle's upright edge leaves two of the first pixel's samples white, and two black.
    let vertices = from.vertices(&[[0.5, -50.0], [0.5, 50.0], [-50.0, 0.0]].map(|at| vertex(at, 0.0, [1.0; 4])));
    let pipeline = from.pipeline(PipelineOptions::default());
    for (skips, red) in [(false, 188), (true, 128)] {
        let mut flags = newer::RenderingAttachmentFlagsInfoKHR::default();
        flags.flags.set(newer::RenderingAttachmentFlagsKHR::RESOLVE_SKIP_TRANSFER_FUNCTION, skips);
        let mut options =
            newer::ResolveImageModeInfoKHR { resolve_mode: newer::ResolveModeFlags::AVERAGE, ..Default::default() };
        options.flags.set(newer::ResolveImageFlagsKHR::SKIP_TRANSFER_FUNCTION, skips);
        let attachment = |view| {
            vk::RenderingAttachmentInfo::default()
                .image_view(view)
                .image_layout(GENERAL)
                .load_op(vk::AttachmentLoadOp::CLEAR)
        };
        let [color, depth_stencil] = from.views.map(attachment);
        let colors = [vk::RenderingAttachmentInfo { p_next: (&raw const flags).cast(), ..color }
            .resolve_mode(vk::ResolveModeFlags::AVERAGE)
            .resolve_image_view(in_pass.views[0])
            .resolve_image_layout(GENERAL)];
        let info = vk::RenderingInfo::default().render_area(WHOLE).layer_count(1).color_attachments(&colors);
        // SAFETY: valid usage.
        session.run(|commands| unsafe {
            session.device.cmd_begin_rendering(
                commands,
                &info.depth_attachment(&depth_stencil).stencil_attachment(&depth_stencil),
            );
            from.bind(commands, pipeline, &vertices, [0; 2]);
            session.device.cmd_draw(commands, 3, 1, 0, 0);
            command::<newer::PFN_vkCmdEndRendering2KHR>(&session, c"vkCmdEndRendering2KHR")(
                handle(commands),
                std::ptr::null(),
            );
            resolve(&session, commands, [from.color, by_command.color], options);
        });
        assert_eq!([&in_pass, &by_command].map(|it| it.color.read(0, 4)[0]), [red; 2]);
    }
}
