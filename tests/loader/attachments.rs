//! What attachments keep, and the blending and depth tests that depend on their formats.

use crate::canvas::*;
use crate::image::GENERAL;
use crate::rasterization::depth_test;
use crate::session::Session;
use ash::vk::{self, BlendFactor as Factor, CompareOp, Format};

const DEPTH_FORMATS: [Format; 3] = [Format::D16_UNORM_S8_UINT, Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT_S8_UINT];
const ALL: Edges = [0, 0, WIDTH, HEIGHT];

#[test]
fn a_depth_bias_of_one_unit_changes_every_depth() {
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(4));
    // Each cell has a sliver, whose depths are of any size and change quickly.
    let sliver = |cell: i32| {
        let scale = random.choice([1.0, 1.0, 0.1, 0.01]).unwrap();
        let places = [[15.0 + random.f32(), random.f32()], [random.f32(), 15.0], [8.0, 9.0 + 3.0 * random.f32()]];
        let corner = [cell % 8, cell / 8].map(|at| 16.0 * at as f32);
        places.map(|[x, y]| vertex([corner[0] + x, corner[1] + y], scale * (0.01 + 0.98 * random.f32()), RED))
    };
    let vertices: Vec<_> = (0..64).flat_map(sliver).collect();
    for format in DEPTH_FORMATS {
        let (canvas, plain) = (Canvas::of(&session, COLOR_FORMAT, format), PipelineOptions::additive());
        for (factor, op) in [(-1.0, CompareOp::LESS), (1.0, CompareOp::GREATER)] {
            let rasterization = plain.rasterization.depth_bias_enable(true).depth_bias_constant_factor(factor);
            canvas.draw_all(&[
                (PipelineOptions { depth_stencil: depth_test(CompareOp::ALWAYS), ..plain }, &vertices),
                (PipelineOptions { depth_stencil: depth_test(op), rasterization, ..plain }, &vertices),
            ]);
            let count = |times| canvas.colors().iter().filter(|color| color[0] == times).count();
            assert!(count(2.0) > 1000 && count(1.0) == 0, "{format:?}, {factor}: {} failed", count(1.0));
        }
    }
}

#[test]
fn depth_bounds_include_the_depths_that_were_drawn_at_them() {
    let session = Session::new();
    let depths = [0.29, 0.3, 0.4, 0.5, 0.51];
    let band = |at: usize| [0, 8 * at as i32, WIDTH, 8 * at as i32 + 8];
    let bands: Vec<_> = (0..depths.len()).flat_map(|at| rectangle(band(at), depths[at], BLANK)).collect();
    let bounds = vk::PipelineDepthStencilStateCreateInfo::default().depth_bounds_test_enable(true);
    for format in DEPTH_FORMATS {
        let (canvas, plain) = (Canvas::of(&session, COLOR_FORMAT, format), PipelineOptions::default());
        canvas.draw_all(&[
            (PipelineOptions { depth_stencil: depth_test(CompareOp::ALWAYS), ..plain }, &bands),
            (
                PipelineOptions { depth_stencil: bounds.min_depth_bounds(0.3).max_depth_bounds(0.5), ..plain },
                &rectangle(ALL, 0.0, RED),
            ),
        ]);
        expect(canvas.colors(), |_, y| if (8..32).contains(&y) { RED } else { BLANK });
    }
}

#[test]
fn blend_factors_are_clamped_to_a_signed_normalised_range() {
    let (session, plain) = (Session::new(), PipelineOptions::default());
    let canvas = Canvas::of(&session, Format::R8G8B8A8_SNORM, DEPTH_FORMAT);
    let [old, new] = [[32, -32, -48, -64], [-16, 127, 0, -127]].map(|it| it.map(|it| it as f32 / 127.0));
    for (factor, wanted) in [
        (Factor::ONE_MINUS_SRC_ALPHA, [32, -32, -48]),
        (Factor::ONE_MINUS_SRC_COLOR, [32, 0, -48]),
        (Factor::ONE_MINUS_DST_ALPHA, [32, -32, -48]),
        (Factor::ONE_MINUS_DST_COLOR, [24, -32, -48]),
        (Factor::SRC_ALPHA, [-32, 32, 48]),
    ] {
        let blend = plain.blend.blend_enable(true).dst_color_blend_factor(factor);
        canvas.draw_all(&[
            (plain, &rectangle(ALL, 0.5, old)),
            (PipelineOptions { blend, ..plain }, &rectangle(ALL, 0.5, new)),
        ]);
        assert_eq!(canvas.color.read(0, 4)[..3], wanted.map(i8::cast_unsigned), "{factor:?}");
    }
}

#[test]
fn depth_and_stencil_that_can_be_read_outlast_a_pass_that_need_not_store_them() {
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let attachment = vk::RenderingAttachmentInfo::default()
        .image_view(canvas.views[1])
        .image_layout(GENERAL)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .clear_value(vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 0.25, stencil: 9 } })
        .store_op(vk::AttachmentStoreOp::DONT_CARE);
    let info = vk::RenderingInfo::default().render_area(WHOLE).layer_count(1);
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        device.cmd_begin_rendering(commands, &info.depth_attachment(&attachment).stencil_attachment(&attachment));
        device.cmd_end_rendering(commands);
    });
    expect(canvas.depths(), |_, _| 0.25);
    expect(canvas.stencils(), |_, _| 9);
}
