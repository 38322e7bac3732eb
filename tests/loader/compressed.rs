//! Block-compressed images: whatever writes their blocks, blits and shaders must see the texels.

use crate::image::{Image, describe, floats, offset, run_with_image, sampler};
use crate::session::Session;
use crate::transfers::blit;
use ash::vk::{self, DescriptorType as Type, Format, ImageCreateFlags as Flags, ImageUsageFlags as Usage};

/// Packs fields, each a value and a width, from the lowest bit up.
fn pack(fields: &[(u128, u32)]) -> Vec<u8> {
    let (bits, end) = fields.iter().fold((0, 0), |(bits, at), &(value, width)| (bits | value << at, at + width));
    bits.to_le_bytes()[..end as usize / 8].to_vec()
}

/// A colour block whose first row picks its four colours in order.
fn colors(first: u128, second: u128) -> Vec<u8> {
    pack(&[(first, 16), (second, 16), (0b11_10_01_00, 32)])
}

/// A block of one channel whose first row picks its first four values in order.
fn ramp(first: u8, second: u8) -> Vec<u8> {
    pack(&[(first.into(), 8), (second.into(), 8), (0o3210, 48)])
}

fn assert_close(found: &[f32], expected: &[[f32; 4]], what: Format) {
    let is_close = found.iter().zip(expected.as_flattened()).all(|(found, expected)| (found - expected).abs() < 0.005);
    assert!(is_close, "{what:?}: {found:?}");
}

/// The first row of a 4x4 view, as a shader samples it.
fn sample_row(session: &Session, view: vk::DescriptorImageInfo) -> Vec<f32> {
    let descriptor = (Type::COMBINED_IMAGE_SAMPLER, view.sampler(sampler(session, Default::default())));
    run_with_image(session, "api/texture.comp", &[0; 256], descriptor, [1; 3])[18..22].concat()
}

#[test]
fn each_format_is_decoded() {
    const RED: u128 = 0xf800;
    const BLUE: u128 = 0x001f;
    let session = Session::new();
    let blend = |alphas: [f32; 4]| [0, 1, 2, 3].map(|at| ([1.0, 0.0, 2.0 / 3.0, 1.0 / 3.0][at], alphas[at]));
    let blend = |alphas| blend(alphas).map(|(red, alpha)| [red, 0.0, 1.0 - red, alpha]);
    let halves = |alpha| [[0.0, 0.0, 1.0, 1.0], [1.0, 0.0, 0.0, 1.0], [0.5, 0.0, 0.5, 1.0], [0.0, 0.0, 0.0, alpha]];
    let sevenths = [1.0, 0.0, 6.0 / 7.0, 5.0 / 7.0];
    // Mode 11 has two plain 10-bit endpoints. The first unquantises to the half 0x3c00.
    let bc6h = pack(&[(0b00011, 5), (495, 10), (0, 10), (495, 10), (0, 30), (0, 3), (0xf0f, 60)]);
    // Mode 6 has two 7-bit endpoints for each channel, and a lowest bit for each endpoint.
    let bc7 = pack(&[(1 << 6, 7), (127, 14), (127 << 7, 14), (0, 14), (127, 14), (1, 2), (0, 3), (0xf0f, 60)]);
    // Red, in the individual mode with the first table, whose modifiers the first row takes in order.
    let etc = vec![0xff, 0, 0, 0, 0x11, 0x00, 0x10, 0x10];
    let reds = [[255.0, 2.0], [255.0, 8.0], [253.0, 0.0], [247.0, 0.0]];
    let reds = reds.map(|[red, rest]| [red, rest, rest, 255.0].map(|byte| byte / 255.0));
    // Every texel takes the first modifier of the first table, which is -3, times a multiplier of 8.
    let eac = vec![0, 0x80, 0, 0, 0, 0, 0, 0];
    // A 4x4 grid of two-bit weights, between luminances of 0 and 255. The weights are stored backwards from the top.
    let astc = pack(&[(0x42, 17), (0, 8), (255, 8), (0, 87), (0b00_10_01_11, 8)]);
    let greys = [0.0, 21.0, 43.0, 64.0].map(|weight| [weight, weight, weight, 64.0].map(|it| it / 64.0));
    let alternate = |first, second| [first, second, first, second];
    for (format, block, expected) in [
        (Format::BC1_RGB_UNORM_BLOCK, colors(BLUE, RED), halves(1.0)),
        (Format::BC1_RGBA_UNORM_BLOCK, colors(BLUE, RED), halves(0.0)),
        (Format::BC2_UNORM_BLOCK, [pack(&[(0xf630, 64)]), colors(RED, BLUE)].concat(), blend([0.0, 0.2, 0.4, 1.0])),
        (Format::BC3_UNORM_BLOCK, [ramp(255, 0), colors(RED, BLUE)].concat(), blend(sevenths)),
        (Format::BC4_UNORM_BLOCK, ramp(0, 255), [0.0, 1.0, 0.2, 0.4].map(|red| [red, 0.0, 0.0, 1.0])),
        (Format::BC5_SNORM_BLOCK, [ramp(127, 0), ramp(0x80, 0x80)].concat(), sevenths.map(|red| [red, -1.0, 0.0, 1.0])),
        (Format::BC6H_UFLOAT_BLOCK, bc6h, alternate([1.0, 0.0, 1.0, 1.0], [0.0, 0.0, 0.0, 1.0])),
        (Format::BC7_UNORM_BLOCK, bc7, alternate([1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 0.0])),
        (Format::ETC2_R8G8B8_UNORM_BLOCK, etc, reds),
        (Format::EAC_R11_SNORM_BLOCK, eac, [[-192.0 / 1023.0, 0.0, 0.0, 1.0]; 4]),
        (Format::ASTC_4X4_UNORM_BLOCK, astc, greys),
    ] {
        // The block is the last of a level that has only its first row.
        let image = Image::new(&session, describe(format, [16, 10, 1], Usage::SAMPLED).mip_levels(2));
        let extent = vk::Extent3D { width: 4, height: 1, depth: 1 };
        image.write(image.whole(1).image_offset(offset(4, 4, 0)).image_extent(extent), &block);
        let target = Image::new(&session, describe(Format::R32G32B32A32_SFLOAT, [4, 1, 1], Usage::empty()));
        blit(&session, [(image, 1, [[4, 4, 0], [8, 5, 1]]), (target, 0, [[0; 3], [4, 1, 1]])], vk::Filter::NEAREST);
        assert_close(&floats(&target.read(0, 16)), &expected, format);
    }
}

#[test]
fn blocks_that_a_shader_wrote_are_sampled_with_either_sign() {
    let session = Session::new();
    let flags = Flags::MUTABLE_FORMAT | Flags::BLOCK_TEXEL_VIEW_COMPATIBLE | Flags::EXTENDED_USAGE;
    let info = describe(Format::BC4_UNORM_BLOCK, [4, 4, 1], Usage::SAMPLED | Usage::STORAGE);
    let image = Image::new(&session, info.flags(flags));
    let mut block = tachylite_harness::tools::to_words(&ramp(0, 255));
    block.extend([0; 2]);
    let as_texels = image.view_with(|view| view.format = Format::R32G32_UINT);
    run_with_image(&session, "api/store.comp", &block, (Type::STORAGE_IMAGE, as_texels), [1; 3]);

    let reds = |reds: [f32; 4]| reds.map(|red| [red, 0.0, 0.0, 1.0]);
    assert_close(&sample_row(&session, image.view()), &reds([0.0, 1.0, 0.2, 0.4]), Format::BC4_UNORM_BLOCK);
    let signed = image.view_with(|view| view.format = Format::BC4_SNORM_BLOCK);
    assert_close(&sample_row(&session, signed), &reds([0.0, -1.0 / 127.0, 0.0, 0.0]), Format::BC4_SNORM_BLOCK);

    // By now a page cache has the old texels.
    block[..2].copy_from_slice(&tachylite_harness::tools::to_words(&ramp(255, 0)));
    run_with_image(&session, "api/store.comp", &block, (Type::STORAGE_IMAGE, as_texels), [1; 3]);
    assert_close(&sample_row(&session, image.view()), &reds([1.0, 0.0, 6.0 / 7.0, 5.0 / 7.0]), Format::BC4_UNORM_BLOCK);
}

#[test]
fn blits_that_overlap_each_read_their_own_image() {
    const SIDE: u32 = 256;
    if !crate::settings::is_rerun_with(&[&[("TACHYLITE_THREADS", "4")]]) {
        return;
    }
    let session = Session::new();
    let (size, blocks) = ([SIDE, SIDE, 1], (SIDE * SIDE / 16) as usize);
    let pairs = Vec::from_iter((0..16).map(|red| {
        let source = Image::new(&session, describe(Format::BC4_UNORM_BLOCK, size, Usage::SAMPLED));
        source.write(source.whole(0), &pack(&[(red, 8), (0, 56)]).repeat(blocks));
        (source, Image::new(&session, describe(Format::R8G8B8A8_UNORM, size, Usage::empty())))
    }));
    let layers = pairs[0].0.level(0);
    let corners = [offset(0, 0, 0), offset(SIDE, SIDE, 1)];
    let region =
        vk::ImageBlit { src_subresource: layers, src_offsets: corners, dst_subresource: layers, dst_offsets: corners };
    let general = vk::ImageLayout::GENERAL;
    // SAFETY: valid usage.
    session.submit(session.record(|commands| unsafe {
        for (from, to) in &pairs {
            session.device.cmd_blit_image(commands, from.raw, general, to.raw, general, &[region], vk::Filter::NEAREST);
        }
    }));
    for (red, (_, target)) in (0..).zip(&pairs) {
        assert!(target.read(0, 4).chunks(4).all(|texel| texel == [red, 0, 0, 255]), "blit {red}");
    }
}
