//! What the device says of its formats and of the sizes of its images is true.

use crate::canvas::{Canvas, DEPTH_FORMAT, HEIGHT, PipelineOptions, WIDTH, rectangle};
use crate::image::{GENERAL, Image, describe, float_bytes, offset, run_with_image, sampler};
use crate::session::Session;
use ash::vk::{self, DescriptorType as Type, Format, FormatFeatureFlags as Features, ImageUsageFlags as Usage};
use std::collections::BTreeSet;

/// The size of a texel, which is the pitch of a linear image that is one texel wide.
fn texel_bytes(session: &Session, format: Format) -> usize {
    let image = Image::new(session, describe(format, [1, 2, 1], Usage::empty()).tiling(vk::ImageTiling::LINEAR));
    let part = vk::ImageSubresource::default().aspect_mask(image.aspect);
    // SAFETY: valid usage.
    unsafe { session.device.get_image_subresource_layout(image.raw, part) }.row_pitch as usize
}

/// The runtime's tests convert every format, so one of each size is enough here.
#[test]
fn blending_into_texels_of_any_size_gives_what_a_clear_does() {
    const COLOR: [f32; 4] = [0.1875, 0.4375, 0.8125, 0.6875];
    let session = Session::new();
    let (device, gpu) = (&session.device, &session.gpu);
    let vertices = rectangle([0, 0, WIDTH, HEIGHT], 0.5, COLOR);
    let mut sizes = BTreeSet::new();
    for format in (1..=Format::E5B9G9R9_UFLOAT_PACK32.as_raw()).map(Format::from_raw) {
        // SAFETY: valid usage.
        let properties = unsafe { gpu.instance().get_physical_device_format_properties(gpu.physical(), format) };
        if !properties.optimal_tiling_features.contains(Features::COLOR_ATTACHMENT_BLEND) {
            continue;
        }
        let bytes = texel_bytes(&session, format);
        if !sizes.insert(bytes) {
            continue;
        }
        let canvas = Canvas::of(&session, format, DEPTH_FORMAT);
        canvas.draw(PipelineOptions::additive(), &vertices);
        let (image, color) = (canvas.color, vk::ClearColorValue { float32: COLOR });
        let drawn = image.read(0, bytes);
        // SAFETY: valid usage.
        session.run(|it| unsafe { device.cmd_clear_color_image(it, image.raw, GENERAL, &color, &[image.range()]) });
        assert!(drawn == image.read(0, bytes), "{format:?}");
    }
    assert_eq!(Vec::from_iter(sizes), [1, 2, 3, 4, 6, 8, 12, 16]);
}

/// Only the last texels of each image are touched, so the largest take next to no memory.
#[test]
fn the_last_texel_of_the_largest_images_can_be_sampled() {
    let session = Session::new();
    let limits = session.gpu.properties().limits;
    let (side, layers) = (limits.max_image_dimension2_d, limits.max_image_array_layers);
    // The third has offsets of more than 31 bits.
    for (extent, levels) in [([side, side, 1], side.ilog2() + 1), ([3, 2, layers], 1), ([side, side / 4 * 3, 3], 1)] {
        let image = Image::new(&session, describe(Format::R32_SFLOAT, extent, Usage::SAMPLED).mip_levels(levels));
        for level in (0..levels).step_by(7) {
            let [x, y] = [extent[0], extent[1]].map(|side| (side >> level) - 1);
            let last_layer = image.level(level).base_array_layer(extent[2] - 1).layer_count(1);
            let region = image.whole(level).image_subresource(last_layer).image_offset(offset(x, y, 0));
            image.write(region.image_extent(vk::Extent3D { width: 1, height: 1, depth: 1 }), &float_bytes([7.0]));

            let info = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
            let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
            let info = info.address_mode_u(edge).address_mode_v(edge).max_lod(vk::LOD_CLAMP_NONE);
            let view = image.view_with(|view| view.view_type = vk::ImageViewType::TYPE_2D_ARRAY);
            let descriptor = (Type::COMBINED_IMAGE_SAMPLER, view.sampler(sampler(&session, info)));
            let place = [1.0, 1.0, (extent[2] - 1) as f32, level as f32].map(f32::to_bits);
            let found = run_with_image(&session, "api/layers.comp", &place, descriptor, [1; 3]);
            assert_eq!(found, [[7.0, 0.0, 0.0, 1.0]], "level {level} of {extent:?}");
        }
    }
}
