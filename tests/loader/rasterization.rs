//! Rasterisation: coverage, interpolation, clipping and the per-fragment operations.

use crate::canvas::*;
use crate::same_bits::as_host;
use crate::session::Session;
use ash::vk;

/// Coordinates in sixteenths of a pixel, which every sample lies on.
type Point = [i64; 2];

fn cross(from: Point, to: Point, point: Point) -> i64 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

/// Whether a triangle covers a point, by the top-left rule.
fn covers([a, b, c]: [Point; 3], point: Point) -> bool {
    let [b, c] = if cross(a, b, c) < 0 { [c, b] } else { [b, c] };
    let is_inside = |(from, to): (Point, Point)| {
        let is_top_or_left = to[1] < from[1] || to[1] == from[1] && to[0] > from[0];
        cross(from, to, point) + i64::from(is_top_or_left) > 0
    };
    cross(a, b, c) != 0 && [(a, b), (b, c), (c, a)].into_iter().all(is_inside)
}

/// Triangles of all sizes, whose corners are on multiples of `grid` so that many edges run through samples.
fn random_triangles(grid: i64) -> Vec<[Point; 3]> {
    let mut random = fastrand::Rng::with_seed(5);
    let triangle = |index: i64| {
        let (reach, side) = ((16 << (index % 7)) / grid, 16 * i64::from(WIDTH) / grid);
        let centre = [(); 2].map(|()| random.i64(0..side));
        [(); 3].map(|()| centre.map(|at| (at + random.i64(-reach..=reach)).clamp(0, side) * grid))
    };
    (0..140).map(triangle).collect()
}

/// The vertices of triangles, each with its number in green.
fn numbered(triangles: &[[Point; 3]]) -> Vec<Vertex> {
    let place = |number, point: Point| vertex(point.map(|at| at as f32 / 16.0), 0.5, [1.0, number as f32, 0.0, 0.0]);
    triangles.iter().enumerate().flat_map(|(number, corners)| corners.map(|point| place(number, point))).collect()
}

/// For each pixel, the mean over some samples of how many triangles cover each, and of the sum of their numbers.
fn coverage(triangles: &[[Point; 3]], samples: &[Point]) -> impl Fn(i32, i32) -> Color + use<> {
    let (mut means, share) = (vec![BLANK; (WIDTH * HEIGHT) as usize], 1.0 / samples.len() as f32);
    for (number, &triangle) in triangles.iter().enumerate() {
        let [columns, rows] = [0, 1].map(|axis| {
            let [a, b, c] = triangle.map(|corner| corner[axis]);
            a.min(b).min(c) / 16..(a.max(b).max(c) + 15) / 16
        });
        for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
            let count =
                samples.iter().filter(|[right, down]| covers(triangle, [16 * x + right, 16 * y + down])).count();
            let mean = &mut means[(y * i64::from(WIDTH) + x) as usize];
            (mean[0], mean[1]) = (mean[0] + share * count as f32, mean[1] + share * (count * number) as f32);
        }
    }
    move |x, y| means[(y * WIDTH + x) as usize]
}

#[test]
fn triangles_follow_the_top_left_rule() {
    let (session, triangles) = (Session::new(), random_triangles(8));
    let canvas = Canvas::new(&session);
    canvas.draw(PipelineOptions::additive(), &numbered(&triangles));
    expect(canvas.colors(), coverage(&triangles, &[[8, 8]]));
}

#[test]
fn samples_lie_at_the_standard_places_and_are_resolved() {
    let four = [[6, 2], [14, 6], [2, 10], [10, 14]];
    let eight = [[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]];
    let (session, triangles) = (Session::new(), &random_triangles(1)[..42]);
    let resolved = Canvas::new(&session);
    for samples in [&four[..], &eight, &[[12, 12], [4, 4]]] {
        let canvas = Canvas::with(&session, vk::SampleCountFlags::from_raw(samples.len() as u32), 0);
        let depth_stencil = depth_test(vk::CompareOp::ALWAYS);
        let pipeline = canvas.pipeline(PipelineOptions { depth_stencil, ..PipelineOptions::additive() });
        let vertices = canvas.vertices(&numbered(triangles));
        session.run(|commands| {
            canvas.pass(commands, Default::default(), Some(&resolved), || {
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                // SAFETY: valid usage.
                unsafe { session.device.cmd_draw(commands, 3 * triangles.len() as u32, 1, 0, 0) };
            });
        });
        expect(resolved.colors(), coverage(triangles, samples));
        let first = coverage(triangles, &samples[..1]);
        expect(resolved.depths(), |x, y| if first(x, y) == BLANK { 1.0 } else { 0.5 });
    }
}

#[test]
fn inputs_are_interpolated_in_each_way() {
    let (places, ws, values) = ([[4, 6], [124, 20], [30, 120]], [1.0, 4.0, 0.5], [3.0, -2.0, 10.0]);
    let corner = |at: usize| {
        let [position, color] = vertex(places[at].map(|it| it as f32), 0.5, [values[at] as f32; 4]);
        [position.map(|it| it * ws[at] as f32), color]
    };
    let session = Session::new();
    let canvas = Canvas::new(&session);
    canvas.draw(
        PipelineOptions { fragment: "draw/interpolated.frag", ..PipelineOptions::default() },
        &[0, 1, 2].map(corner),
    );
    let [a, b, c] = places.map(|place: Point| place.map(|it| 16 * it));
    for (x, y, color) in pixels(canvas.colors()) {
        let point = [x, y].map(|it| 16 * i64::from(it) + 8);
        let weights = [(b, c), (c, a), (a, b)].map(|(from, to)| cross(from, to, point) as f64 / cross(a, b, c) as f64);
        let mix = |of: &dyn Fn(usize) -> f64| (0..3).map(|at| weights[at] * of(at)).sum::<f64>();
        let inverse_w = mix(&|at| 1.0 / ws[at]);
        let inside = [mix(&|at| values[at] / ws[at]) / inverse_w, mix(&|at| values[at]), values[0], inverse_w];
        let expected = if covers([a, b, c], point) { inside } else { [0.0; 4] };
        let is_close = (0..4).all(|at| (f64::from(color[at]) - expected[at]).abs() < 1e-4);
        assert!(is_close, "at ({x}, {y}): {color:?} is not {expected:?}");
    }
}

pub fn depth_test(op: vk::CompareOp) -> vk::PipelineDepthStencilStateCreateInfo<'static> {
    let state = vk::PipelineDepthStencilStateCreateInfo::default();
    state.depth_test_enable(true).depth_write_enable(true).depth_compare_op(op)
}

const OVERLAPPING: [(Edges, f32, Color); 4] = [
    ([5, 5, 90, 70], 0.5, RED),
    ([40, 30, 120, 100], 0.25, GREEN),
    ([20, 50, 70, 125], 0.75, BLUE),
    ([0, 20, 128, 60], 0.5, [1.0; 4]),
];

fn overlapping() -> Vec<Vertex> {
    OVERLAPPING.into_iter().flat_map(|(edges, depth, color)| rectangle(edges, depth, color)).collect()
}

fn fragments_at(x: i32, y: i32) -> impl Iterator<Item = (f32, Color)> {
    OVERLAPPING.into_iter().filter(move |it| contains(it.0, x, y)).map(|(_, depth, color)| (depth, color))
}

#[test]
fn depth_and_stencil_tests_see_fragments_in_order() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::GREATER)
        .reference(2)
        .compare_mask(0x0f)
        .write_mask(0x7f)
        .pass_op(vk::StencilOp::INCREMENT_AND_CLAMP)
        .depth_fail_op(vk::StencilOp::INVERT)
        .fail_op(vk::StencilOp::DECREMENT_AND_WRAP);
    // The rectangles are clockwise, which makes them back faces.
    let depth_stencil = depth_test(vk::CompareOp::LESS).stencil_test_enable(true).back(face);
    canvas.draw(PipelineOptions { depth_stencil, ..PipelineOptions::default() }, &overlapping());
    let step = |(color, depth, stencil): (Color, f32, u8), (new_depth, new_color)| match stencil & 0x0f < 2 {
        false => (color, depth, stencil - 1),
        true if new_depth < depth => (new_color, new_depth, stencil + 1),
        true => (color, depth, !stencil & 0x7f),
    };
    let model = |x, y| fragments_at(x, y).fold((BLANK, 1.0, 0), step);
    expect(canvas.colors(), |x, y| model(x, y).0);
    expect(canvas.depths(), |x, y| model(x, y).1);
    expect(canvas.stencils(), |x, y| model(x, y).2);
}

#[test]
fn blending_uses_both_equations_the_constants_and_the_write_mask() {
    use vk::{BlendFactor as Factor, ColorComponentFlags as Components};
    const CONSTANTS: Color = [0.5, 0.25, 2.0, 0.125];
    let blend = vk::PipelineColorBlendAttachmentState::default()
        .blend_enable(true)
        .src_color_blend_factor(Factor::CONSTANT_COLOR)
        .dst_color_blend_factor(Factor::DST_ALPHA)
        .color_blend_op(vk::BlendOp::SUBTRACT)
        .src_alpha_blend_factor(Factor::ONE_MINUS_CONSTANT_ALPHA)
        .dst_alpha_blend_factor(Factor::SRC_ALPHA)
        .color_write_mask(Components::R | Components::G | Components::A);
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let pipeline = canvas.pipeline(PipelineOptions {
        blend,
        dynamic: &[vk::DynamicState::BLEND_CONSTANTS],
        ..PipelineOptions::default()
    });
    let vertices = canvas.vertices(&overlapping());
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        session.device.cmd_set_blend_constants(commands, &CONSTANTS);
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        session.device.cmd_draw(commands, 24, 1, 0, 0);
    });
    let step = |old: Color, (_, new): (f32, Color)| {
        let [red, green] = [0, 1].map(|at| new[at] * CONSTANTS[at] - old[at] * old[3]);
        [red, green, old[2], new[3] * (1.0 - CONSTANTS[3]) + old[3] * new[3]]
    };
    expect(canvas.colors(), |x, y| fragments_at(x, y).fold(BLANK, step));
}

/// Draws a triangle in a polygon mode, clipped down the middle of column 48 by depth or by a clip distance. Its
/// interpolated colour is the position.
fn draw_cut(canvas: &Canvas, mode: vk::PolygonMode, by_depth: bool) {
    let corner = |[x, y]: [f32; 2]| {
        let distance = (48.5 - x) / 64.0;
        vertex([x, y], if by_depth { distance } else { 0.5 }, [x, y, 1.0, if by_depth { 1.0 } else { distance }])
    };
    let (shaders, plain) = (&["draw/clipped.vert"], PipelineOptions::default());
    let rasterization = plain.rasterization.polygon_mode(mode);
    let corners = [[16.5, 16.5], [80.5, 48.5], [16.5, 80.5]].map(corner);
    canvas.draw(PipelineOptions { shaders, fragment: "draw/smooth.frag", rasterization, ..plain }, &corners);
}

#[test]
fn polygon_modes_apply_to_what_clipping_leaves() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let drawn = || Vec::from_iter(pixels(canvas.colors()).filter(|it| it.2 != BLANK));
    let is_near = |&(x, y, color): &(i32, i32, Color)| {
        (color[0] - x as f32 - 0.5).abs() < 0.6 && (color[1] - y as f32 - 0.5).abs() < 0.6
    };
    for by_depth in [false, true] {
        draw_cut(&canvas, vk::PolygonMode::POINT, by_depth);
        let points = drawn();
        assert_eq!(Vec::from_iter(points.iter().map(|it| [it.0, it.1])), [[16, 16], [48, 32], [48, 64], [16, 80]]);
        draw_cut(&canvas, vk::PolygonMode::LINE, by_depth);
        let lines = drawn();
        for y in 34..63 {
            assert_eq!(Vec::from_iter(lines.iter().filter(|it| it.1 == y).map(|it| it.0)), [16, 48], "in row {y}");
        }
        assert_eq!(points.iter().chain(&lines).find(|it| !is_near(it)), None);
    }
}

#[test]
fn a_wide_line_stays_inside_its_viewport() {
    let session = Session::new();
    let (canvas, plain) = (Canvas::new(&session), PipelineOptions::default());
    let (assembly, dynamic) =
        (plain.assembly.topology(vk::PrimitiveTopology::LINE_LIST), &[vk::DynamicState::VIEWPORT]);
    let pipeline = canvas.pipeline(PipelineOptions {
        assembly,
        dynamic,
        rasterization: plain.rasterization.line_width(20.0),
        ..plain
    });
    let vertices = canvas.vertices(&[[16.0, 120.0], [48.0, 120.0]].map(|at| vertex(at, 0.5, RED)));
    let top_half = vk::Viewport::default().width(WIDTH as f32).height(HEIGHT as f32 / 2.0).max_depth(1.0);
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        session.device.cmd_set_viewport(commands, 0, &[top_half]);
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        session.device.cmd_draw(commands, 2, 1, 0, 0);
    });
    expect(canvas.colors(), |x, y| topmost(&[([16, 50, 48, HEIGHT / 2], RED)], x, y));
}

#[test]
fn a_huge_triangle_covers_each_pixel_once_and_empty_ones_none() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let huge = [[-1e7, -1e7], [3e7, -1e7], [-1e7, 3e7]].map(|at| vertex(at, 0.5, GREEN));
    let flat = [[1.5, 1.5], [60.5, 60.5], [100.5, 100.5]].map(|at| vertex(at, 0.5, RED));
    let behind = huge.map(|[[x, y, z, _], _]| [[x, y, z, -1.0], RED]);
    let beyond = huge.map(|[[x, y, _, w], _]| [[x, y, 1.5, w], RED]);
    canvas.draw(PipelineOptions::additive(), [flat, [flat[0]; 3], behind, huge, beyond].as_flattened());
    expect(canvas.colors(), |_, _| GREEN);
}

#[test]
fn no_vertex_stops_later_draws_or_gets_past_the_scissor() {
    const SCISSOR: Edges = [10, 10, 50, 40];
    let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1e30, 1e-40, 0.0, -0.0, 1.0, -1.0, 0.5, 1.0];
    let mut random = fastrand::Rng::with_seed(9);
    let mut all = Vec::from_iter((0..600).map(|_| [[(); 4].map(|()| odd[random.usize(..odd.len())]), RED]));
    all.extend(rectangle(SCISSOR, 0.5, GREEN));
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let plain = PipelineOptions { dynamic: &[vk::DynamicState::SCISSOR], ..PipelineOptions::default() };
    let pipelines = [vk::PrimitiveTopology::POINT_LIST, vk::PrimitiveTopology::LINE_STRIP, plain.assembly.topology]
        .map(|topology| canvas.pipeline(PipelineOptions { assembly: plain.assembly.topology(topology), ..plain }));
    let vertices = canvas.vertices(&all);
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        session.device.cmd_set_scissor(commands, 0, &[area(SCISSOR)]);
        for pipeline in pipelines {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            session.device.cmd_draw(commands, all.len() as u32, 1, 0, 0);
        }
    });
    expect(canvas.colors(), |x, y| topmost(&[(SCISSOR, GREEN)], x, y));
}

/// A picture that depends on rounding, on clipping and on the order of fragments.
pub fn sensitive_picture(session: &Session) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(3);
    let mut vertices = Vec::new();
    for index in 0..1500 {
        let (centre, reach) = ([(); 2].map(|()| 2.0 * random.f32() - 1.0), if index % 400 == 0 { 3.0 } else { 0.08 });
        vertices.extend([(); 3].map(|()| {
            let [x, y] = centre.map(|at| at + reach * (random.f32() - 0.5));
            [[x, y, 1.4 * random.f32() - 0.2, 0.8 + 0.4 * random.f32()], [random.f32(); 4]]
        }));
    }
    let (canvas, depth_stencil) = (as_host(|| Canvas::new(session)), depth_test(vk::CompareOp::LESS));
    as_host(|| {
        canvas.draw(
            PipelineOptions { fragment: "draw/interpolated.frag", depth_stencil, ..PipelineOptions::additive() },
            &vertices,
        )
    });
    canvas.colors().as_flattened().iter().chain(&canvas.depths()).map(|value| value.to_bits()).collect()
}
