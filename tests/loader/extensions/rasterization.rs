//! The extensions to vertex input, clipping, rasterisation, the fragment tests and blending.

use super::{Features, ash_session};
use crate::canvas::*;
use crate::image::{Image, float_bytes};
use crate::session::Session;
use crate::stages::query_pool;
use ash::vk::{self, SampleCountFlags as Samples};
use ash::{ext, khr};

const BOX: Edges = [10, 20, 100, 90];

/// Draws one pipeline's vertices, after `prepare` has set its dynamic state.
fn draw_after(canvas: &Canvas, options: PipelineOptions, vertices: &[Vertex], prepare: impl Fn(vk::CommandBuffer)) {
    let (pipeline, buffer) = (canvas.pipeline(options), canvas.vertices(vertices));
    canvas.run(|commands| {
        canvas.bind(commands, pipeline, &buffer, [0; 2]);
        prepare(commands);
        // SAFETY: valid usage.
        unsafe { canvas.color.session.device.cmd_draw(commands, vertices.len() as u32, 1, 0, 0) };
    });
}

fn expect_depth_in_box(canvas: &Canvas, depth: f32) {
    expect(canvas.depths(), |x, y| if contains(BOX, x, y) { depth } else { 1.0 });
}

#[test]
fn a_disabled_colour_write_still_writes_depth() {
    let session = ash_session::<vk::PhysicalDeviceColorWriteEnableFeaturesEXT>(&[ext::color_write_enable::NAME]);
    let functions = ext::color_write_enable::Device::new(session.gpu.instance(), &session.device);
    let canvas = Canvas::new(&session);
    let options =
        PipelineOptions { dynamic: &[vk::DynamicState::COLOR_WRITE_ENABLE_EXT], ..PipelineOptions::writing_depth() };
    for (enable, color) in [(vk::FALSE, BLANK), (vk::TRUE, RED)] {
        // SAFETY: valid usage.
        let set = |commands| unsafe { (functions.fp().cmd_set_color_write_enable_ext)(commands, 1, &enable) };
        draw_after(&canvas, options, &rectangle(BOX, 0.5, RED), set);
        expect(canvas.colors(), |x, y| topmost(&[(BOX, color)], x, y));
        expect_depth_in_box(&canvas, 0.5);
    }
}

#[test]
fn the_near_plane_may_lie_at_negative_one() {
    let session = ash_session::<vk::PhysicalDeviceDepthClipControlFeaturesEXT>(&[ext::depth_clip_control::NAME]);
    let (canvas, control) =
        (Canvas::new(&session), vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true));
    let chains = Chains { viewport: link(&control), ..Chains::default() };
    let vertices = [rectangle(BOX, -0.5, RED), rectangle([0, 0, WIDTH, HEIGHT], -1.5, GREEN)].concat();
    canvas.draw(PipelineOptions { chains, ..PipelineOptions::writing_depth() }, &vertices);
    expect_depth_in_box(&canvas, 0.25);
}

#[test]
fn a_depth_bias_has_the_unit_that_is_asked_for_and_may_leave_the_usual_range() {
    use vk::DepthBiasRepresentationEXT as Unit;
    let extensions = [ext::depth_bias_control::NAME, ext::depth_range_unrestricted::NAME];
    let session = ash_session::<vk::PhysicalDeviceDepthBiasControlFeaturesEXT>(&extensions);
    let functions = ext::depth_bias_control::Device::new(session.gpu.instance(), &session.device);
    let (canvas, plain) = (Canvas::new(&session), PipelineOptions::writing_depth());
    let rasterization = plain.rasterization.depth_bias_enable(true);
    let options = PipelineOptions { rasterization, dynamic: &[vk::DynamicState::DEPTH_BIAS], ..plain };
    let biases = [
        (Unit::LEAST_REPRESENTABLE_VALUE_FORMAT, -8.0 / (1 << 25) as f32),
        (Unit::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM, -8.0 / (1 << 24) as f32),
        (Unit::FLOAT, -8.0),
    ];
    for ((unit, bias), is_exact) in biases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let unit =
            vk::DepthBiasRepresentationInfoEXT::default().depth_bias_representation(unit).depth_bias_exact(is_exact);
        let info = vk::DepthBiasInfoEXT { p_next: link(&unit), depth_bias_constant_factor: -8.0, ..Default::default() };
        // SAFETY: valid usage.
        let set = |commands| unsafe { (functions.fp().cmd_set_depth_bias2_ext)(commands, &info) };
        draw_after(&canvas, options, &rectangle(BOX, 0.25, RED), set);
        expect_depth_in_box(&canvas, 0.25 + bias);
    }
}

#[test]
fn a_restart_drops_the_unfinished_primitive_of_a_list_which_no_query_counts() {
    let mut restart = vk::PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT::default();
    let mut generated = vk::PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT::default();
    let extensions = [ext::primitive_topology_list_restart::NAME, ext::primitives_generated_query::NAME];
    let session = Session::with(&extensions, vec![&mut restart, &mut generated]);
    let (canvas, device, plain) = (Canvas::new(&session), &session.device, PipelineOptions::default());
    let (assembly, dynamic) =
        (plain.assembly.primitive_restart_enable(true), [vk::DynamicState::RASTERIZER_DISCARD_ENABLE]);
    let pipeline = canvas.pipeline(PipelineOptions { assembly, dynamic: &dynamic, ..plain });
    let (vertices, indices) =
        (canvas.vertices(&corners(BOX, 0.5, RED)), session.buffer(&[0, 1, 2, 3, 0, u32::MAX, 2, 1, 3]));
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PRIMITIVES_GENERATED_EXT);
    let (pool, mut counts) = (query_pool(&session, info, 2), [0u32; 2]);
    // SAFETY: valid usage.
    unsafe {
        canvas.run(|commands| {
            device.cmd_bind_index_buffer(commands, indices.raw(), 0, vk::IndexType::UINT32);
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            for (query, discards) in (0..).zip([false, true]) {
                device.cmd_set_rasterizer_discard_enable(commands, discards);
                device.cmd_begin_query(commands, pool, query, Default::default());
                device.cmd_draw_indexed(commands, 9, 1 + query, 0, 0, 0);
                device.cmd_end_query(commands, pool, query);
            }
        });
        device.get_query_pool_results(pool, 0, &mut counts, Default::default()).unwrap();
    }
    assert_eq!(counts, [2, 4]);
    expect(canvas.colors(), |x, y| topmost(&[(BOX, RED)], x, y));
}

#[test]
fn dynamic_attributes_may_be_unaligned() {
    let mut dynamic = vk::PhysicalDeviceVertexInputDynamicStateFeaturesEXT::default();
    let mut legacy = Features::<vulkanalia_sys::PhysicalDeviceLegacyVertexAttributesFeaturesEXT>::default();
    let extensions = [ext::vertex_input_dynamic_state::NAME, c"VK_EXT_legacy_vertex_attributes"];
    let session = Session::with(&extensions, vec![&mut dynamic, &mut legacy]);
    let functions = ext::vertex_input_dynamic_state::Device::new(session.gpu.instance(), &session.device);
    let (canvas, vertices) = (Canvas::new(&session), rectangle(BOX, 0.5, GREEN));
    let padded = |vertex: &Vertex| [&[0xff][..], &float_bytes(vertex.concat())].concat();
    let bytes = Vec::from_iter(vertices.iter().flat_map(padded));
    let buffer = session.gpu.buffer_with_usage(&bytes, vk::BufferUsageFlags::VERTEX_BUFFER).unwrap();
    let bindings = [vk::VertexInputBindingDescription2EXT::default().stride(33).divisor(1)];
    let attribute = vk::VertexInputAttributeDescription2EXT::default().format(COLOR_FORMAT);
    let options = PipelineOptions { dynamic: &[vk::DynamicState::VERTEX_INPUT_EXT], ..PipelineOptions::default() };
    // SAFETY: valid usage.
    draw_after(&canvas, options, &vertices, |commands| unsafe {
        functions.cmd_set_vertex_input(commands, &bindings, &[attribute.offset(1), attribute.location(1).offset(17)]);
        session.device.cmd_bind_vertex_buffers(commands, 0, &[buffer.raw()], &[0]);
    });
    expect(canvas.colors(), |x, y| topmost(&[(BOX, GREEN)], x, y));
}

#[test]
fn a_shader_gives_the_stencil_reference() {
    let session = Session::with(&[ext::shader_stencil_export::NAME], Vec::new());
    let canvas = Canvas::new(&session);
    let face = vk::StencilOpState::default().compare_op(vk::CompareOp::NOT_EQUAL).pass_op(vk::StencilOp::REPLACE);
    let face = face.reference(200).compare_mask(1).write_mask(0xff);
    let depth_stencil =
        vk::PipelineDepthStencilStateCreateInfo::default().stencil_test_enable(true).front(face).back(face);
    let (fragment, blend) = ("draw/stencil_export.frag", Default::default());
    canvas.draw(PipelineOptions { fragment, depth_stencil, blend, ..Default::default() }, &rectangle(BOX, 0.5, RED));
    expect(canvas.stencils(), |x, y| if contains(BOX, x, y) && x % 2 == 1 { x as u8 } else { 0 });
}

/// Draws with four samples, and gives the average red of each pixel.
fn resolved_reds(
    session: &Session,
    depth_flags: vk::ImageCreateFlags,
    draws: &[(PipelineOptions, &[Vertex])],
) -> Vec<f32> {
    let (mut canvas, resolved) = (Canvas::with(session, Samples::TYPE_4, 0), Canvas::new(session));
    canvas.depth_stencil = Image::new(session, canvas.depth_stencil.info.flags(depth_flags));
    canvas.views[1] = canvas.depth_stencil.view().image_view;
    canvas.draw_all_and_resolve(draws, Some(&resolved));
    resolved.colors().into_iter().map(|[red, ..]| red).collect()
}

#[test]
fn post_depth_coverage_lacks_the_samples_that_failed() {
    let session = Session::with(&[ext::post_depth_coverage::NAME], Vec::new());
    let plain = PipelineOptions::writing_depth();
    let counting = PipelineOptions { fragment: "draw/post_depth_coverage.frag", ..plain };
    let everywhere = [[0.0, 0.0], [300.0, 0.0], [0.0, 300.0]].map(|at| vertex(at, 0.5, RED));
    let draws = [(plain, &half_column(0.25, BLANK)[..]), (counting, &everywhere)];
    // In column 8, two of the four samples get a count of two.
    expect(resolved_reds(&session, Default::default(), &draws), |x, _| [0.0, 1.0, 4.0][(x - 7).clamp(0, 2) as usize]);
}

#[test]
fn samples_lie_where_they_are_put() {
    let session = Session::with(&[ext::sample_locations::NAME], Vec::new());
    let locations =
        [[0.0, 0.0], [0.25, 0.5], [0.4375, 0.9375], [0.9375, 0.0]].map(|[x, y]| vk::SampleLocationEXT { x, y });
    let info = vk::SampleLocationsInfoEXT::default().sample_locations_per_pixel(Samples::TYPE_4);
    let info = info.sample_location_grid_size(vk::Extent2D { width: 1, height: 1 }).sample_locations(&locations);
    let state = vk::PipelineSampleLocationsStateCreateInfoEXT::default().sample_locations_enable(true);
    let state = state.sample_locations_info(info);
    let options =
        PipelineOptions { chains: Chains { multisample: link(&state), ..Chains::default() }, ..Default::default() };
    // The sliver reaches a thirty-second into column 40.
    let sliver = [[39.0, 0.0], [40.03125, 0.0], [40.03125, 300.0]].map(|at| vertex(at, 0.5, RED));
    let flags = vk::ImageCreateFlags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT;
    let reds = resolved_reds(&session, flags, &[(options, &[&half_column(0.5, RED)[..], &sliver].concat())]);
    assert_eq!([7, 8, 9, 40, 41].map(|x| reds[WIDTH as usize + x]), [1.0, 0.75, 0.0, 0.25, 0.0]);
}

#[test]
fn alpha_to_coverage_is_dithered() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let alpha = |column: i32| column as f32 / 16.0;
    let column = |at: i32| rectangle([4 * at, 0, 4 * at + 4, 4], 0.5, [1.0, 0.0, 0.0, alpha(at)]);
    canvas.draw(
        PipelineOptions { alpha_to_coverage: true, ..Default::default() },
        &Vec::from_iter((0..=16).flat_map(column)),
    );
    let mut counts = [0; 17];
    pixels(canvas.colors()).filter(|&(.., color)| color != BLANK).for_each(|(x, ..)| counts[x as usize / 4] += 1);
    assert_eq!(counts, std::array::from_fn(|at| at));
}

#[test]
fn barycentrics_keep_the_order_of_the_vertices_in_either_winding() {
    let session = ash_session::<vk::PhysicalDeviceFragmentShaderBarycentricFeaturesKHR>(&[
        khr::fragment_shader_barycentric::NAME,
    ]);
    let (canvas, options) =
        (Canvas::new(&session), PipelineOptions { fragment: "draw/barycentric.frag", ..Default::default() });
    // The larger triangle passes the guard band, and is clipped.
    for (side, is_clockwise) in [(256.0, true), (256.0, false), (32768.0, true), (32768.0, false)] {
        let [second, third] = if is_clockwise { [[side, 0.0], [0.0, side]] } else { [[0.0, side], [side, 0.0]] };
        let vertices = [([0.0; 2], 1.0), (second, 2.0), (third, 3.0)].map(|(at, red)| vertex(at, 0.5, [red; 4]));
        canvas.draw(options, &vertices);
        for (x, y, [second, third, reds @ ..]) in pixels(canvas.colors()).filter(|&(x, y, _)| x + y < 250) {
            let [x, y] = if is_clockwise { [x, y] } else { [y, x] }.map(|at| at as f32 + 0.5);
            assert!((second * side - x).abs().max((third * side - y).abs()) < 0.01 && reds == [2.0, 3.0], "{x}, {y}");
        }
    }
}

#[test]
fn advanced_blends_follow_their_equations() {
    use vk::{BlendOp as Op, BlendOverlapEXT as Overlap};
    let session =
        ash_session::<vk::PhysicalDeviceBlendOperationAdvancedFeaturesEXT>(&[ext::blend_operation_advanced::NAME]);
    let (canvas, plain) = (Canvas::new(&session), PipelineOptions::default());
    let (source, destination) = ([0.5, 0.25, 0.0, 0.5], [0.1875, 0.75, 0.375, 0.75]);
    for (op, overlap, is_premultiplied, expected) in [
        (Op::MULTIPLY_EXT, Overlap::UNCORRELATED, true, [0.3125, 0.625, 0.1875, 0.875]),
        (Op::XOR_EXT, Overlap::DISJOINT, true, [0.375, 0.625, 0.25, 0.75]),
        (Op::DARKEN_EXT, Overlap::CONJOINT, true, [0.1875, 0.5, 0.125, 0.75]),
        (Op::HSL_LUMINOSITY_EXT, Overlap::CONJOINT, true, [0.125, 0.6875, 0.3125, 0.75]),
        (Op::PLUS_EXT, Overlap::UNCORRELATED, false, [0.3125, 0.55, 0.225, 1.25]),
    ] {
        let state = vk::PipelineColorBlendAdvancedStateCreateInfoEXT::default().blend_overlap(overlap);
        let state = state.src_premultiplied(is_premultiplied).dst_premultiplied(is_premultiplied);
        let blend = plain.blend.blend_enable(true).color_blend_op(op).alpha_blend_op(op);
        let options = PipelineOptions { blend, chains: Chains { blend: link(&state), ..Chains::default() }, ..plain };
        canvas.draw_all(&[(plain, &rectangle(BOX, 0.5, destination)), (options, &rectangle(BOX, 0.5, source))]);
        let color = canvas.colors()[(50 * WIDTH + 50) as usize];
        assert!((0..4).all(|at| (color[at] - expected[at]).abs() < 1e-6), "{op:?}: {color:?}");
    }
}

#[test]
fn a_hard_mix_that_sums_to_one_is_white_however_the_destination_was_rounded() {
    let session =
        ash_session::<vk::PhysicalDeviceBlendOperationAdvancedFeaturesEXT>(&[ext::blend_operation_advanced::NAME]);
    let (canvas, plain) =
        (Canvas::of(&session, vk::Format::R8G8B8A8_UNORM, crate::canvas::DEPTH_FORMAT), PipelineOptions::default());
    let op = vk::BlendOp::HARDMIX_EXT;
    let mixing =
        PipelineOptions { blend: plain.blend.blend_enable(true).color_blend_op(op).alpha_blend_op(op), ..plain };
    let [destination, source] = [[0.75, 0.25, 0.74, 1.0], [0.25, 0.75, 0.25, 1.0]].map(|it| rectangle(BOX, 0.5, it));
    canvas.draw_all(&[(plain, &destination), (mixing, &source)]);
    assert_eq!(canvas.color.read(0, 4).as_chunks::<4>().0[(50 * WIDTH + 50) as usize], [255, 255, 0, 255]);
}

#[test]
fn a_bresenham_line_is_stippled() {
    let session = ash_session::<vk::PhysicalDeviceLineRasterizationFeaturesKHR>(&[khr::line_rasterization::NAME]);
    let (canvas, plain) = (Canvas::new(&session), PipelineOptions::default());
    let functions = khr::line_rasterization::Device::new(session.gpu.instance(), &session.device);
    let mut lines = vk::PipelineRasterizationLineStateCreateInfoKHR::default()
        .line_rasterization_mode(vk::LineRasterizationModeKHR::BRESENHAM)
        .stippled_line_enable(true);
    let options = PipelineOptions {
        assembly: plain.assembly.topology(vk::PrimitiveTopology::LINE_LIST),
        rasterization: plain.rasterization.push_next(&mut lines),
        dynamic: &[vk::DynamicState::LINE_STIPPLE_KHR],
        ..plain
    };
    // SAFETY: valid usage.
    let set = |commands| unsafe { (functions.fp().cmd_set_line_stipple_khr)(commands, 2, 0x0f0f) };
    draw_after(&canvas, options, &[[10.5, 20.5], [90.5, 100.5]].map(|at| vertex(at, 0.0, RED)), set);
    let is_drawn = |x, y| (10..90).contains(&x) && y == x + 10 && (x - 10) % 16 < 8;
    expect(canvas.colors(), |x, y| if is_drawn(x, y) { RED } else { BLANK });
}
