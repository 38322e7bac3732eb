//! The extensions that change what an image view shows.

use crate::image::{Image, ImageShader, describe, float_bytes, run_with_image, sampler};
use crate::session::{Session, binding, write};
use ash::ext;
use ash::vk::{self, ComponentSwizzle as Swizzle, DescriptorType as Type, Format, ImageUsageFlags as Usage};

#[test]
fn a_border_has_the_channels_of_the_format_and_the_swizzle_of_the_view() {
    let mut features = vk::PhysicalDeviceBorderColorSwizzleFeaturesEXT::default();
    let session =
        Session::with(&[ext::custom_border_color::NAME, ext::border_color_swizzle::NAME], vec![&mut features]);
    let border = vk::SamplerAddressMode::CLAMP_TO_BORDER;
    for (format, color, expected) in [
        (Format::R8G8B8A8_UNORM, vk::BorderColor::FLOAT_OPAQUE_BLACK, [1.0, 0.0, 0.0, 0.0]),
        (Format::R8G8_UNORM, vk::BorderColor::FLOAT_OPAQUE_WHITE, [1.0, 0.0, 1.0, 1.0]),
        (Format::ETC2_R8G8B8_UNORM_BLOCK, vk::BorderColor::FLOAT_TRANSPARENT_BLACK, [1.0, 0.0, 0.0, 0.0]),
    ] {
        let reversed = vk::ComponentMapping { r: Swizzle::A, g: Swizzle::B, b: Swizzle::G, a: Swizzle::R };
        let view =
            Image::new(&session, describe(format, [4, 4, 1], Usage::SAMPLED)).view_with(|it| it.components = reversed);
        let info = vk::SamplerCreateInfo::default().address_mode_u(border).border_color(color);
        let descriptor = (Type::COMBINED_IMAGE_SAMPLER, view.sampler(sampler(&session, info)));
        assert_eq!(
            run_with_image(&session, "api/texture.comp", &[0; 256], descriptor, [1; 3])[0],
            expected,
            "{format:?}"
        );
    }
}

#[test]
fn a_minimum_level_clamps_samples_and_hides_finer_levels() {
    let mut features = vk::PhysicalDeviceImageViewMinLodFeaturesEXT::default();
    let session = Session::with(&[ext::image_view_min_lod::NAME], vec![&mut features]);
    let image = Image::new(&session, describe(Format::R32_SFLOAT, [8, 1, 1], Usage::SAMPLED).mip_levels(4));
    (0..4).for_each(|level| image.write(image.whole(level), &float_bytes(vec![level as f32; 8 >> level])));
    let info = vk::SamplerCreateInfo::default().mipmap_mode(vk::SamplerMipmapMode::LINEAR).max_lod(vk::LOD_CLAMP_NONE);
    // The limit counts from the image's first level, and not from the view's.
    for (min_lod, expected) in [(0.5, [1.0, 1.0, 1.0, 2.0]), (2.25, [2.25, 0.0, 0.0, 2.0])] {
        let limit = vk::ImageViewMinLodCreateInfoEXT::default().min_lod(min_lod);
        let view =
            image.view_with(|it| (it.p_next, it.subresource_range.base_mip_level) = ((&raw const limit).cast(), 1));
        let descriptor = (Type::COMBINED_IMAGE_SAMPLER, view.sampler(sampler(&session, info)));
        assert_eq!(run_with_image(&session, "api/min_lod.comp", &[0; 4], descriptor, [1; 3]), [expected]);
    }
}

#[test]
fn only_a_storage_image_sees_the_slices_of_a_view() {
    let mut features = vk::PhysicalDeviceImageSlicedViewOf3DFeaturesEXT::default();
    let session = Session::with(&[ext::image_sliced_view_of_3d::NAME], vec![&mut features]);
    let info = describe(Format::R32_SFLOAT, [1; 3], Usage::SAMPLED | Usage::STORAGE).image_type(vk::ImageType::TYPE_3D);
    let image = Image::new(&session, info.extent(vk::Extent3D { width: 1, height: 1, depth: 5 }));
    image.write(image.whole(0), &float_bytes([10.0, 11.0, 12.0, 13.0, 14.0]));
    let types = [Type::STORAGE_IMAGE, Type::COMBINED_IMAGE_SAMPLER];
    let bindings = [0, 1].map(|at| binding(at, types[at as usize], 1));
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (shader, set) = (ImageShader::new(&session, "api/slices.comp", &[0; 4], layout), session.set(layout));
    for (count, depth) in [(1, 1.0), (vk::REMAINING_3D_SLICES_EXT, 3.0)] {
        let slices = vk::ImageViewSlicedCreateInfoEXT::default().slice_offset(2).slice_count(count);
        let view =
            image.view_with(|it| (it.p_next, it.view_type) = ((&raw const slices).cast(), vk::ImageViewType::TYPE_3D));
        let view = [view.sampler(sampler(&session, Default::default()))];
        session.update(&[0, 1].map(|at| write(set, at, types[at as usize]).image_info(&view)));
        session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
        assert_eq!(shader.vectors(), [[depth, 12.0, 5.0, 10.0]]);
    }
}
