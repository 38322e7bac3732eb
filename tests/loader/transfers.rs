//! Copies, clears, blits and resolves of images.

use crate::image::{GENERAL, Image, describe, float_bytes, floats, offset, run_with_image};
use crate::session::Session;
use ash::vk::{self, Format, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};

fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D { width, height, depth }
}

fn noise(random: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| random.u8(..)).collect()
}

/// The offsets of the bytes of a box, in packed memory of a given width and height.
fn bytes_of(origin: [u32; 3], size: [u32; 3], [width, height]: [u32; 2], texel: usize) -> Vec<usize> {
    let range = |axis: usize| origin[axis]..origin[axis] + size[axis];
    let rows = range(2).flat_map(|z| range(1).map(move |y| ((z * height + y) * width + origin[0]) as usize * texel));
    rows.flat_map(|start| start..start + size[0] as usize * texel).collect()
}

#[test]
fn boxes_go_from_a_buffer_through_layers_into_slices() {
    // The first image's rows are padded when a texel has four bytes or more.
    const SIZE: [u32; 3] = [128, 45, 3];
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(4));
    for (format, texel) in [
        (Format::R8_UINT, 1),
        (Format::R16G16B16_UINT, 6),
        (Format::R8G8B8A8_UNORM, 4),
        (Format::R32G32B32A32_UINT, 16),
    ] {
        let layers = Image::new(&session, describe(format, SIZE, Usage::SAMPLED));
        let info = describe(format, [1; 3], Usage::SAMPLED).image_type(vk::ImageType::TYPE_3D).mip_levels(2);
        let volume = Image::new(&session, info.extent(extent(SIZE.map(|side| 2 * side + 1))));
        let mut expected = [(layers, 0), (volume, 1)].map(|(image, level)| {
            let contents = noise(&mut random, SIZE.iter().product::<u32>() as usize * texel);
            image.write(image.whole(level), &contents);
            contents
        });
        for _ in 0..4 {
            let size = SIZE.map(|side| random.u32(1..=side));
            let [middle, end] = [(); 2].map(|()| std::array::from_fn(|axis| random.u32(..=SIZE[axis] - size[axis])));
            let (pitch, skipped) = ([size[0] + 3, size[1] + 2], 2 * texel);
            let data = noise(&mut random, skipped + (pitch[0] * pitch[1] * size[2]) as usize * texel);
            let part = layers.level(0).base_array_layer(middle[2]).layer_count(size[2]);
            let upload = vk::BufferImageCopy {
                buffer_offset: skipped as u64,
                buffer_row_length: pitch[0],
                buffer_image_height: pitch[1],
                image_subresource: part,
                image_offset: offset(middle[0], middle[1], 0),
                image_extent: extent([size[0], size[1], 1]),
            };
            layers.write(upload, &data);
            let copy = vk::ImageCopy {
                src_subresource: part,
                src_offset: upload.image_offset,
                dst_subresource: volume.level(1),
                dst_offset: offset(end[0], end[1], end[2]),
                extent: extent(size),
            };
            // SAFETY: valid usage.
            session.run(|it| unsafe {
                session.device.cmd_copy_image(it, layers.raw, GENERAL, volume.raw, GENERAL, &[copy]);
            });
            for (contents, origin) in expected.iter_mut().zip([middle, end]) {
                let targets = bytes_of(origin, size, [SIZE[0], SIZE[1]], texel);
                for (from, to) in bytes_of([0; 3], size, pitch, texel).into_iter().zip(targets) {
                    contents[to] = data[skipped + from];
                }
            }
        }
        assert!([layers.read(0, texel), volume.read(1, texel)] == expected, "{format:?}");
    }
}

#[test]
fn a_linear_image_lies_where_its_layout_says() {
    let session = Session::new();
    let info = describe(Format::R8_UINT, [10, 6, 2], Usage::SAMPLED).tiling(vk::ImageTiling::LINEAR).mip_levels(2);
    let (device, image) = (&session.device, Image::new(&session, info));
    image.write(image.whole(1), &Vec::from_iter(0..30));
    let part = vk::ImageSubresource { aspect_mask: Aspect::COLOR, mip_level: 1, array_layer: 1 };
    // SAFETY: valid usage, and the texel is inside the mapping.
    let texel = unsafe {
        let start = device.get_image_memory_requirements(image.raw).alignment;
        let mapping = device.map_memory(image.memory, start, vk::WHOLE_SIZE, Default::default()).unwrap();
        let layout = device.get_image_subresource_layout(image.raw, part);
        *mapping.cast::<u8>().add((layout.offset + 2 * layout.row_pitch + 3) as usize)
    };
    assert_eq!(texel, 15 + 2 * 5 + 3);
}

#[test]
fn a_clear_converts_its_colour_and_keeps_to_its_range() {
    let session = Session::new();
    let color = vk::ClearColorValue { float32: [0.75, 2.0, -1.0, 0.25] };
    for (format, texel) in [
        (Format::B8G8R8A8_SRGB, &[0, 255, 225, 64][..]),
        (Format::R8G8B8_SNORM, &[95, 127, 0x81]),
        (Format::R5G6B5_UNORM_PACK16, &[0xe0, 0xbf]),
        (Format::R16G16B16_SFLOAT, &[0, 0x3a, 0, 0x40, 0, 0xbc]),
        (Format::R10X6G10X6_UNORM_2PACK16, &[0xff, 0xbf, 0xff, 0xff]),
        // A 64-bit channel takes two words as they are.
        (Format::R64_SINT, &[0, 0, 0x40, 0x3f, 0, 0, 0, 0x40]),
    ] {
        for usage in [Usage::empty(), Usage::SAMPLED].into_iter().take(if format == Format::R64_SINT { 1 } else { 2 }) {
            let image = Image::new(&session, describe(format, [1202, 6, 3], usage).mip_levels(2));
            let some = image.range().base_mip_level(1).base_array_layer(1);
            for (color, range) in [(Default::default(), image.range()), (color, some)] {
                // SAFETY: valid usage.
                session.run(|it| unsafe {
                    session.device.cmd_clear_color_image(it, image.raw, GENERAL, &color, &[range])
                });
            }
            assert!(image.read(0, texel.len()).iter().all(|&byte| byte == 0), "{format:?}");
            let expected = [vec![0; 601 * 3 * texel.len()], texel.repeat(601 * 3 * 2)].concat();
            let found = image.read(1, texel.len());
            assert!(found == expected, "{format:?} ends in {:?}", &found[found.len() - texel.len()..]);
        }
    }
}

#[test]
fn depth_and_stencil_are_cleared_and_copied_apart() {
    let session = Session::new();
    let both = Image::new(&session, describe(Format::D16_UNORM_S8_UINT, [3, 2, 1], Usage::DEPTH_STENCIL_ATTACHMENT));
    let [depth, stencil] = [Aspect::DEPTH, Aspect::STENCIL].map(|aspect| Image { aspect, ..both });
    let clear = |image: Image, depth, stencil| {
        let (value, device) = (vk::ClearDepthStencilValue { depth, stencil }, &session.device);
        // SAFETY: valid usage.
        session.run(|it| unsafe {
            device.cmd_clear_depth_stencil_image(it, image.raw, GENERAL, &value, &[image.range()])
        });
    };
    clear(both, 1.0, 0x107);
    clear(depth, 0.2, 9);
    assert_eq!((depth.read(0, 2), stencil.read(0, 1)), (vec![0x33; 12], vec![7; 6]));
    stencil.write(stencil.whole(0), &[1, 2, 3, 4, 5, 6]);
    assert_eq!((depth.read(0, 2), stencil.read(0, 1)), (vec![0x33; 12], vec![1, 2, 3, 4, 5, 6]));
}

/// Blits between boxes, each of all the layers of a level.
pub fn blit(session: &Session, sides: [(Image, u32, [[u32; 3]; 2]); 2], filter: vk::Filter) {
    let [(source, src_subresource, src_offsets), (target, dst_subresource, dst_offsets)] =
        sides.map(|(image, level, corners)| (image.raw, image.level(level), corners.map(|[x, y, z]| offset(x, y, z))));
    let region = vk::ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets };
    // SAFETY: valid usage.
    session.run(|it| unsafe { session.device.cmd_blit_image(it, source, GENERAL, target, GENERAL, &[region], filter) });
}

#[test]
fn a_blit_mirrors_scales_and_converts() {
    let session = Session::new();
    let source = Image::new(&session, describe(Format::R8G8_UINT, [3, 1, 2], Usage::SAMPLED));
    let target = Image::new(&session, describe(Format::R16_UINT, [6, 2, 2], Usage::empty()));
    source.write(source.whole(0), &[1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
    target.write(target.whole(0), &[0; 48]);
    blit(&session, [(source, 0, [[1, 0, 0], [3, 1, 1]]), (target, 0, [[5, 1, 0], [1, 2, 1]])], vk::Filter::NEAREST);
    let expected = [[0u16; 6], [0, 3, 3, 2, 2, 0], [0; 6], [0, 6, 6, 5, 5, 0]];
    assert_eq!(target.read(0, 2), Vec::from_iter(expected.as_flattened().iter().flat_map(|it| it.to_ne_bytes())));
}

#[test]
fn a_linear_blit_makes_the_next_level_of_a_volume() {
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(5));
    let info = describe(Format::R32_SFLOAT, [1; 3], Usage::SAMPLED).image_type(vk::ImageType::TYPE_3D);
    let image = Image::new(&session, info.extent(extent([70, 22, 4])).mip_levels(2));
    let values = Vec::from_iter((0..70 * 22 * 4).map(|_| f32::from(random.u8(..))));
    image.write(image.whole(0), &float_bytes(values.iter().copied()));
    blit(&session, [(image, 0, [[0; 3], [70, 22, 4]]), (image, 1, [[0; 3], [35, 11, 2]])], vk::Filter::LINEAR);
    let mean = |at: u32| {
        let corner = [at % 35, at / 35 % 11, at / (35 * 11)].map(|axis| 2 * axis);
        bytes_of(corner, [2; 3], [70, 22], 1).into_iter().map(|index| values[index]).sum::<f32>() / 8.0
    };
    assert_eq!(floats(&image.read(1, 4)), Vec::from_iter((0..35 * 11 * 2).map(mean)));
}

#[test]
fn a_resolve_averages_the_samples_of_its_region() {
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(6));
    for samples in [2, 4, 8] {
        let info = describe(Format::R32_SFLOAT, [4, 2, 1], Usage::STORAGE);
        let source = Image::new(&session, info.samples(vk::SampleCountFlags::from_raw(samples)));
        let values = Vec::from_iter((0..8 * samples).map(|_| f32::from(random.u8(..))));
        let bits = Vec::from_iter(values.iter().map(|value| value.to_bits()));
        let descriptor = (vk::DescriptorType::STORAGE_IMAGE, source.view());
        run_with_image(&session, "api/samples.comp", &bits, descriptor, [4, 2, samples]);

        let target = Image::new(&session, info);
        target.write(target.whole(0), &[0; 32]);
        let region = vk::ImageResolve {
            src_subresource: source.level(0),
            src_offset: offset(2, 1, 0),
            dst_subresource: target.level(0),
            dst_offset: offset(1, 0, 0),
            extent: extent([2, 1, 1]),
        };
        // SAFETY: valid usage.
        session.run(|it| unsafe {
            session.device.cmd_resolve_image(it, source.raw, GENERAL, target.raw, GENERAL, &[region])
        });
        let means = Vec::from_iter(values.chunks(samples as usize).map(|all| all.iter().sum::<f32>() / samples as f32));
        assert_eq!(floats(&target.read(0, 4)), [0.0, means[6], means[7], 0.0, 0.0, 0.0, 0.0, 0.0]);
    }
}

#[test]
fn a_region_that_does_not_fit_is_named_and_spoils_its_recording() {
    let session = Session::new();
    let (device, buffer) = (&session.device, session.buffer(&[0; 16]));
    let image = Image::new(&session, describe(Format::R32_UINT, [4, 4, 1], Usage::SAMPLED));
    let whole = image.whole(0);
    for (region, cause) in [
        (whole.image_offset(vk::Offset3D { x: -1, y: 0, z: 0 }), "inside the image"),
        (whole.image_extent(extent([4, u32::MAX, 1])), "inside the image"),
        (whole.image_subresource(image.level(0).base_array_layer(1)), "inside the image"),
        (whole.image_subresource(image.level(1)), "mip level"),
        (whole.image_subresource(image.level(0).aspect_mask(Aspect::DEPTH)), "aspect"),
        (whole.buffer_offset(4), "inside the memory"),
        (whole.buffer_row_length(1 << 30), "inside the memory"),
    ] {
        // SAFETY: the driver promises to refuse such regions.
        let ended = unsafe {
            let pool =
                session.own(device.create_command_pool(&Default::default(), None), ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap()[0];
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.cmd_copy_image_to_buffer(commands, image.raw, GENERAL, buffer.raw(), &[whole, region]);
            device.end_command_buffer(commands)
        };
        assert_eq!(ended, Err(vk::Result::ERROR_UNKNOWN));
        let messages = session.take_messages();
        assert!(matches!(&messages[..], [only] if only.contains("region 1") && only.contains(cause)), "{messages:?}");
    }
}
