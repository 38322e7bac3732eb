//! Each way of giving a shader its images, samplers and texel buffers.

use crate::canvas::{self, Canvas, GRAPHICS, PipelineOptions};
use crate::image::{GENERAL, Image, ImageShader, describe, float_bytes, run_with_image, sampler};
use crate::session::{COMPUTE, Session, binding, words, write};
use crate::shaders;
use ash::vk::{DescriptorType as Type, Format, Handle, ImageUsageFlags as Usage, SamplerAddressMode as Mode};
use ash::{khr, vk};
use tachylite_harness::tools::to_bytes;
use tachylite_harness::{ComputeOptions, Dispatch};

const COMBINED: Type = Type::COMBINED_IMAGE_SAMPLER;

/// A 4x4 texture whose texels count up from two.
fn counting(session: &Session) -> Image<'_> {
    let image = Image::new(session, describe(Format::R32_SFLOAT, [4, 4, 1], Usage::SAMPLED));
    image.write(image.whole(0), &float_bytes((2..18u8).map(f32::from)));
    image
}

fn addressing(session: &Session, [u, v]: [Mode; 2]) -> vk::Sampler {
    addressing_3d(session, [u, v, Mode::REPEAT])
}

fn addressing_3d(session: &Session, [u, v, w]: [Mode; 3]) -> vk::Sampler {
    let info = vk::SamplerCreateInfo::default().border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE);
    sampler(session, info.address_mode_u(u).address_mode_v(v).address_mode_w(w))
}

/// The red values that `texture.comp` finds in [`counting`].
fn expected(modes: [Mode; 2]) -> Vec<f32> {
    const BORDER: u8 = 100;
    let [columns, rows] = modes.map(|mode| match mode {
        Mode::REPEAT => [2, 3, 0, 1, 2, 3, 0, 1],
        Mode::MIRRORED_REPEAT => [1, 0, 0, 1, 2, 3, 3, 2],
        Mode::CLAMP_TO_EDGE => [0, 0, 0, 1, 2, 3, 3, 3],
        Mode::MIRROR_CLAMP_TO_EDGE => [1, 0, 0, 1, 2, 3, 3, 3],
        _ => [BORDER, BORDER, 0, 1, 2, 3, BORDER, BORDER],
    });
    let texel = |x, y| if x == BORDER || y == BORDER { 1.0 } else { f32::from(2 + 4 * y + x) };
    rows.into_iter().flat_map(|y| columns.map(|x| texel(x, y))).collect()
}

fn reds(shader: &ImageShader) -> Vec<f32> {
    shader.vectors().iter().map(|color| color[0]).collect()
}

#[test]
fn one_recording_follows_more_samplers_than_a_pipeline_has_variants() {
    let session = Session::new();
    let (bindings, flags) = ([binding(0, COMBINED, 1)], [vk::DescriptorBindingFlags::UPDATE_AFTER_BIND]);
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags);
    let layout = session.set_layout(&info.flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL));
    let (shader, set) = (ImageShader::new(&session, "api/texture.comp", &[0; 256], layout), session.set(layout));
    let commands = session.record(|commands| shader.dispatch(commands, Some(set), [1; 3]));
    let view = counting(&session).view();
    // The last few repeat the first, and so reuse their variants.
    for number in (0..35).chain(0..3) {
        let all @ [u, v, _] = [number % 5, number / 5 % 5, number / 25].map(Mode::from_raw);
        session.update(&[write(set, 0, COMBINED).image_info(&[view.sampler(addressing_3d(&session, all))])]);
        session.submit(commands);
        assert_eq!(reds(&shader), expected([u, v]), "{all:?}");
    }
    let null = vk::DescriptorImageInfo::default().sampler(addressing(&session, [Mode::REPEAT; 2]));
    session.update(&[write(set, 0, COMBINED).image_info(&[null])]);
    session.submit(commands);
    assert_eq!(reds(&shader), [0.0; 64]);
}

#[test]
fn draws_that_differ_only_in_a_pushed_index_each_get_their_own_sampler() {
    const VERTEX: vk::ShaderStageFlags = vk::ShaderStageFlags::VERTEX;
    let session = Session::new();
    let (canvas, device, picture) = (Canvas::new(&session), &session.device, counting(&session));
    let bindings = [binding(0, Type::SAMPLED_IMAGE, 1), binding(1, Type::SAMPLER, 12)].map(|it| it.stage_flags(VERTEX));
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, modes) = (session.set(layout), |at: i32| [at % 4, at / 4].map(Mode::from_raw));
    let sampler = |at| vk::DescriptorImageInfo::default().sampler(addressing(&session, modes(at)));
    session.update(&[
        write(set, 0, Type::SAMPLED_IMAGE).image_info(&[picture.view()]),
        write(set, 1, Type::SAMPLER).image_info(&Vec::from_iter((0..12).map(sampler))),
    ]);
    let shaders = &["draw/pushed_sampler.vert"];
    let pipeline = canvas.pipeline(PipelineOptions { shaders, set_layouts: &[layout], ..Default::default() });
    let (vertices, chosen) = (canvas.vertices(&canvas::rectangle([0, 0, 4, 4], 0.5, canvas::RED)), |at| at * 5 % 12);
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [4, 0]);
        device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[]);
        for at in 0..24 {
            device.cmd_push_constants(commands, pipeline.layout, VERTEX, 8, &i32::to_ne_bytes(chosen(at)));
            device.cmd_draw(commands, 6, 1, 0, at as u32);
        }
    });
    let drawn = Vec::from_iter((0..24).map(|at| ([4 * at, 0, 4 * at + 4, 4], [expected(modes(chosen(at)))[0]; 4])));
    canvas::expect(canvas.colors(), |x, y| canvas::topmost(&drawn, x, y));
}

#[test]
fn an_immutable_sampler_survives_writes_copies_and_pushes() {
    let session = Session::new();
    let modes = [Mode::CLAMP_TO_BORDER, Mode::MIRRORED_REPEAT];
    let (view, immutable) = (counting(&session).view(), [addressing(&session, modes)]);
    let ignored = [view.sampler(vk::Sampler::from_raw(1))];
    let bindings = [binding(0, COMBINED, 1).immutable_samplers(&immutable), binding(1, COMBINED, 3)];
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings[..1]);
    let layout = session.set_layout(&info);
    let shader = ImageShader::new(&session, "api/texture.comp", &[0; 256], layout);
    let [written, copied] = [(); 2].map(|()| session.set(layout));
    let larger = session.set(session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings)));
    let repeating = [view.sampler(addressing(&session, [Mode::REPEAT; 2]))];
    session.update(&[
        write(written, 0, COMBINED).image_info(&ignored),
        write(larger, 1, COMBINED).dst_array_element(2).image_info(&repeating),
    ]);
    let copy = vk::CopyDescriptorSet::default().src_set(larger).src_binding(1).src_array_element(2).dst_set(copied);
    // SAFETY: valid usage.
    unsafe { session.device.update_descriptor_sets(&[], &[copy.descriptor_count(1)]) };
    for set in [written, copied] {
        shader.buffer.write(&[0; 1024]);
        session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
        assert_eq!(reds(&shader), expected(modes));
    }

    let flags = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
    let layout = session.set_layout(&info.bindings(&bindings).flags(flags));
    let shader = ImageShader::new(&session, "api/texture.comp", &[0; 256], layout);
    let pusher = khr::push_descriptor::Device::new(session.gpu.instance(), &session.device);
    session.run(|commands| {
        for (number, images) in [(0, &ignored), (1, &repeating)] {
            let writes = [write(vk::DescriptorSet::null(), number, COMBINED).image_info(images)];
            // SAFETY: valid usage.
            unsafe { pusher.cmd_push_descriptor_set(commands, COMPUTE, shader.layout, 1, &writes) };
        }
        shader.dispatch(commands, None, [1; 3]);
    });
    assert_eq!(reds(&shader), expected(modes));
}

#[test]
fn a_template_gives_a_part_of_an_image_its_samplers_and_a_texel_buffer() {
    #[repr(C)]
    struct Descriptors {
        images: [vk::DescriptorImageInfo; 3],
        texels: vk::BufferView,
    }
    let session = Session::new();
    let device = &session.device;
    let image = Image::new(&session, describe(Format::R32G32_SFLOAT, [8, 8, 4], Usage::SAMPLED).mip_levels(4));
    for (level, layer) in (0..4).flat_map(|level| (0..4).map(move |layer| (level, layer))) {
        let range = image.range().base_mip_level(level).level_count(1).base_array_layer(layer).layer_count(1);
        let color = vk::ClearColorValue { float32: [level as f32, 10.0 + layer as f32, 0.0, 0.0] };
        // SAFETY: valid usage.
        session.run(|commands| unsafe { device.cmd_clear_color_image(commands, image.raw, GENERAL, &color, &[range]) });
    }
    let view = image.view_with(|view| {
        view.view_type = vk::ImageViewType::TYPE_2D_ARRAY;
        view.subresource_range = image.range().base_mip_level(1).base_array_layer(2);
        view.components = view.components.r(vk::ComponentSwizzle::ONE).b(vk::ComponentSwizzle::R);
    });
    let [near, far] = [0.0, vk::LOD_CLAMP_NONE].map(|max_lod| {
        let sampler = sampler(&session, vk::SamplerCreateInfo::default().max_lod(max_lod));
        vk::DescriptorImageInfo::default().sampler(sampler).image_view(vk::ImageView::from_raw(1))
    });
    let bytes = Vec::from_iter(0..64);
    let buffer = session.gpu.buffer_with_usage(&bytes, vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER).unwrap();
    let info = vk::BufferViewCreateInfo::default().buffer(buffer.raw()).format(Format::B8G8R8_USCALED);
    // SAFETY: valid usage.
    let created = unsafe { device.create_buffer_view(&info.offset(32).range(vk::WHOLE_SIZE), None) };
    let texels = session.own(created, ash::Device::destroy_buffer_view);
    let descriptors = Descriptors { images: [view.sampler(vk::Sampler::from_raw(1)), near, far], texels };

    let parts = [(Type::SAMPLED_IMAGE, 1, 0), (Type::SAMPLER, 2, 1), (Type::UNIFORM_TEXEL_BUFFER, 1, 3)];
    let stride = size_of::<vk::DescriptorImageInfo>();
    let (bindings, entries): (Vec<_>, Vec<_>) = (0..)
        .zip(parts)
        .map(|(number, (ty, count, first))| {
            let entry = vk::DescriptorUpdateTemplateEntry::default().dst_binding(number).descriptor_type(ty);
            (binding(number, ty, count), entry.descriptor_count(count).offset(first * stride).stride(stride))
        })
        .unzip();
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (shader, set) = (ImageShader::new(&session, "api/separate.comp", &[0; 16], layout), session.set(layout));
    let info = vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_update_entries(&entries);
    // SAFETY: valid usage.
    unsafe {
        let created = device.create_descriptor_update_template(&info.descriptor_set_layout(layout), None);
        let template = session.own(created, ash::Device::destroy_descriptor_update_template);
        device.update_descriptor_set_with_template(set, template, (&raw const descriptors).cast());
    }
    session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
    assert_eq!(shader.vectors(), [[1.0, 13.0, 1.0, 1.0], [1.0, 13.0, 2.0, 1.0], [37.0, 36.0, 35.0, 1.0], [10.0; 4]]);
}

#[test]
fn stores_through_a_view_of_another_format_stay_inside_its_level_and_layer() {
    let session = Session::new();
    let info = describe(Format::R32_SFLOAT, [4, 4, 3], Usage::STORAGE).flags(vk::ImageCreateFlags::MUTABLE_FORMAT);
    let image = Image::new(&session, info.mip_levels(2));
    image.write(image.whole(1), &[0; 48]);
    let view = image.view_with(|view| {
        view.format = Format::R16G16_UINT;
        view.subresource_range = image.range().base_mip_level(1).base_array_layer(1).layer_count(1);
    });
    let inputs = Vec::from_iter((0..9).flat_map(|texel| [texel, 7, 0, 0]));
    run_with_image(&session, "api/store.comp", &inputs, (Type::STORAGE_IMAGE, view), [3, 3, 1]);
    let expected = [[0; 4], [0x7_0000, 0x7_0001, 0x7_0003, 0x7_0004], [0; 4]];
    assert_eq!(image.read(1, 4), to_bytes(expected.as_flattened()));
}

#[test]
fn whole_workgroups_overhang_storage_images_without_harm() {
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(7));
    let (gpu, texels) = (&session.gpu, Vec::from_iter((0..21 * 10).map(|_| random.u32(..))));
    let buffer = session.buffer(&texels);
    let [source, target] = [[21, 10], [10, 21]].map(|extent| gpu.image(extent, &buffer).unwrap());
    let options = ComputeOptions { images: 2, ..Default::default() };
    let pipeline = &gpu.compute_pipeline(&shaders::compile("api/transpose.comp"), &options).unwrap();
    let dispatch =
        Dispatch { pipeline, buffers: &[], images: &[&source, &target], push_constants: &[], workgroups: [3, 2, 1] };
    gpu.record(&[dispatch]).unwrap().run().unwrap();
    target.copy_to(&buffer).unwrap();
    assert_eq!(words(&buffer), Vec::from_iter((0..21 * 10).map(|at| texels[at % 10 * 21 + at / 10].swap_bytes())));
}
