//! Derivatives and implicit levels of detail in fragment shaders.

use crate::canvas::*;
use crate::image::{Image, describe, float_bytes, sampler};
use crate::session::{Session, binding, write};
use ash::vk;

#[test]
fn helpers_take_part_in_choosing_the_level_of_detail() {
    check_levels(|view| view, [10.0, 20.0, 3.0, 5.0]);
}

#[test]
fn a_null_descriptor_has_a_level_of_detail_of_zero() {
    check_levels(|view| view.image_view(vk::ImageView::null()), [0.0; 4]);
}

/// Draws two texture samples and an LOD query, using the descriptor that `bind` makes for an image of four mip levels.
fn check_levels(bind: impl Fn(vk::DescriptorImageInfo) -> vk::DescriptorImageInfo, expected: [f32; 4]) {
    const SAMPLED: vk::DescriptorType = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
    // Its left and top edges cut through quads.
    const EDGES: Edges = [3, 5, 21, 17];
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let info = describe(vk::Format::R32_SFLOAT, [8, 8, 1], vk::ImageUsageFlags::SAMPLED);
    let image = Image::new(&session, info.mip_levels(4));
    for level in 0..4 {
        image.write(image.whole(level), &float_bytes(vec![10.0 * level as f32; 64 >> (2 * level)]));
    }
    let sampler = sampler(&session, vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE));
    let bindings = [binding(0, SAMPLED, 1).stage_flags(vk::ShaderStageFlags::FRAGMENT)];
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let set = session.set(layout);
    session.update(&[write(set, 0, SAMPLED).image_info(&[bind(image.view()).sampler(sampler)])]);
    let pipeline = canvas.pipeline(PipelineOptions {
        fragment: "draw/levels.frag",
        set_layouts: &[layout],
        ..PipelineOptions::default()
    });
    let vertices = canvas.vertices(&rectangle(EDGES, 0.5, RED));
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[]);
        device.cmd_draw(commands, 6, 1, 0, 0);
    });
    let is_kept = |x, y| contains(EDGES, x, y) && x % 2 == 0 && y % 2 == 0;
    expect(canvas.colors(), |x, y| if is_kept(x, y) { expected } else { BLANK });
}
