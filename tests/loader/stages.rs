//! Tessellation and geometry shaders.

use crate::canvas::*;
use crate::session::{STORAGE, Session, binding, range, write};
use ash::ext;
use ash::vk::{self, PrimitiveTopology as Topology};
use tachylite_harness::tools::to_words;

const TESSELLATION: &[&str] = &["draw/plain.vert", "stages/patch.tesc", "stages/patch.tese"];

pub fn options<'a>(shaders: &'a [&'a str], topology: Topology, base: PipelineOptions<'a>) -> PipelineOptions<'a> {
    PipelineOptions { shaders, assembly: base.assembly.topology(topology), ..base }
}

/// The control points with which `patch.tesc` fills a rectangle.
pub fn patch(edges: Edges, outer: [f32; 4], inner: [f32; 2], color: Color) -> [Vertex; 4] {
    let mut vertices = corners(edges, 0.5, color);
    (vertices[0][1], vertices[1][1]) = (outer, [inner[0], inner[1], 0.0, 0.0]);
    vertices
}

/// A pool of `count` queries, already reset.
pub fn query_pool(session: &Session, info: vk::QueryPoolCreateInfo, count: u32) -> vk::QueryPool {
    // SAFETY: valid usage.
    unsafe {
        let pool = session.device.create_query_pool(&info.query_count(count), None);
        let pool = session.own(pool, ash::Device::destroy_query_pool);
        session.device.reset_query_pool(pool, 0, count);
        pool
    }
}

#[test]
fn patches_of_any_levels_cover_each_pixel_once_in_the_colour_that_their_invocations_share() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let color = |x: i32, y: i32| [x, y, x + y, 7].map(|it| it as f32);
    let cell = |at: i32| {
        let (x, y) = (at % 20, at / 20);
        let outer = [1, 2, 3, 5].map(|step| (at / step % 4) as f32 + 0.5);
        patch([6 * x, 6 * y, 6 * x + 6, 6 * y + 6], outer, [(at % 3) as f32, (at % 5) as f32], color(x, y))
    };
    let patches: Vec<_> = (0..400).flat_map(cell).collect();
    canvas.draw(options(TESSELLATION, Topology::PATCH_LIST, PipelineOptions::additive()), &patches);
    expect(canvas.colors(), |x, y| if x < 120 && y < 120 { color(x / 6, y / 6) } else { BLANK });
}

#[test]
fn wild_levels_are_clamped_or_discard_their_patch() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let (nan, row) = (f32::NAN, |at: i32| [0, 16 * at, 64, 16 * at + 16]);
    let patches = [
        patch(row(0), [1e30, f32::INFINITY, 1e-40, 65.0], [f32::INFINITY, nan], RED),
        patch(row(1), [4.0, 4.0, 4.0, nan], [4.0; 2], RED),
        patch(row(2), [4.0, -1e30, 4.0, 4.0], [4.0; 2], RED),
        patch(row(3), [2.0; 4], [f32::NEG_INFINITY, -0.0], GREEN),
        patch(row(4), [0.0, 4.0, 4.0, 4.0], [4.0; 2], RED),
    ];
    canvas.draw(options(TESSELLATION, Topology::PATCH_LIST, PipelineOptions::additive()), patches.as_flattened());
    expect(canvas.colors(), |x, y| topmost(&[(row(0), RED), (row(3), GREEN)], x, y));
}

#[test]
fn the_domain_origin_decides_which_way_triangles_wind() {
    let session = Session::new();
    let (canvas, plain) =
        (Canvas::new(&session), options(TESSELLATION, Topology::PATCH_LIST, PipelineOptions::default()));
    let rasterization = plain.rasterization.front_face(vk::FrontFace::CLOCKWISE).cull_mode(vk::CullModeFlags::BACK);
    for (domain_origin, color) in
        [(vk::TessellationDomainOrigin::UPPER_LEFT, RED), (vk::TessellationDomainOrigin::LOWER_LEFT, BLANK)]
    {
        canvas.draw(
            PipelineOptions { rasterization, domain_origin, ..plain },
            &patch([0, 0, 9, 9], [3.0; 4], [3.0; 2], RED),
        );
        expect(canvas.colors(), |x, y| topmost(&[([0, 0, 9, 9], color)], x, y));
    }
}

#[test]
fn the_size_of_a_patch_can_change_between_draws() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let dynamic =
        PipelineOptions { dynamic: &[vk::DynamicState::PATCH_CONTROL_POINTS_EXT], ..PipelineOptions::default() };
    let pipeline = canvas.pipeline(options(TESSELLATION, Topology::PATCH_LIST, dynamic));
    let mut vertices = patch([0, 0, 9, 9], [2.0; 4], [2.0; 2], RED).to_vec();
    vertices.extend([vertex([0.0; 2], 0.5, BLUE); 28]);
    let (vertices, state) = (
        canvas.vertices(&vertices),
        ext::extended_dynamic_state2::Device::new(session.gpu.instance(), &session.device),
    );
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [10, 0]);
        for (instance, size) in [(0, 4), (1, 32)] {
            state.cmd_set_patch_control_points(commands, size);
            session.device.cmd_draw(commands, size, 1, 0, instance);
        }
    });
    expect(canvas.colors(), |x, y| topmost(&[([0, 0, 9, 9], RED), ([10, 0, 19, 9], BLUE)], x, y));
}

#[test]
fn emitted_strips_keep_their_order_and_stop_at_the_declared_number() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let (mut points, mut squares) = (Vec::new(), Vec::new());
    // More points than one job takes, which overlap and emit unevenly.
    for number in 0..1300 {
        let (x, y, wanted) = (number * 7 % 96, number * 11 % 113, [1, 0, 3, 2, 500][number as usize % 5]);
        points.push(vertex([x as f32, y as f32], 0.5, [wanted as f32; 4]));
        for (invocation, square) in (0..2).flat_map(|invocation| (0..wanted.min(3)).map(move |it| (invocation, it))) {
            let (left, top) = (x + 10 * square, y + 4 * invocation);
            squares.push(([left, top, left + 8, top + 8], [number, invocation, square, 1].map(|it| it as f32)));
        }
    }
    canvas.draw(
        options(&["draw/plain.vert", "stages/bars.geom"], Topology::POINT_LIST, PipelineOptions::default()),
        &points,
    );
    expect(canvas.colors(), |x, y| topmost(&squares, x, y));
}

#[test]
fn each_stage_runs_once_in_each_view_and_is_counted() {
    use vk::QueryPipelineStatisticFlags as Statistics;
    const PATCHES: u32 = 13;
    let session = Session::new();
    let (canvas, device) = (Canvas::with(&session, vk::SampleCountFlags::TYPE_1, 0b11), &session.device);
    let bindings = [binding(0, STORAGE, 1).stage_flags(vk::ShaderStageFlags::ALL_GRAPHICS)];
    let set_layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, tallies) = (session.set(set_layout), session.buffer(&[0; 6]));
    session.update(&[write(set, 0, STORAGE).buffer_info(&[range(&tallies, 0, vk::WHOLE_SIZE)])]);
    let shaders = ["draw/plain.vert", "stages/tally.tesc", "stages/tally.tese", "stages/tally.geom"];
    let pipeline = canvas.pipeline(options(
        &shaders,
        Topology::PATCH_LIST,
        PipelineOptions { set_layouts: &[set_layout], ..PipelineOptions::default() },
    ));
    let vertices = canvas.vertices(&[Vertex::default(); 4 * PATCHES as usize]);
    let wanted = Statistics::GEOMETRY_SHADER_INVOCATIONS
        | Statistics::GEOMETRY_SHADER_PRIMITIVES
        | Statistics::TESSELLATION_CONTROL_SHADER_PATCHES
        | Statistics::TESSELLATION_EVALUATION_SHADER_INVOCATIONS;
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PIPELINE_STATISTICS);
    let (pool, mut counts) = (query_pool(&session, info.pipeline_statistics(wanted), 2), [[0u32; 4]]);
    // SAFETY: valid usage.
    unsafe {
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[]);
            device.cmd_begin_query(commands, pool, 0, Default::default());
            device.cmd_draw(commands, 4 * PATCHES, 1, 0, 0);
            device.cmd_end_query(commands, pool, 0);
        });
        device.get_query_pool_results(pool, 0, &mut counts, Default::default()).unwrap();
    }
    assert_eq!(to_words(&tallies.read()), [5, 4, 3 * 3, 5, 7, 6 * 3].map(|each| each * PATCHES));
    assert_eq!(counts, [[9 * 3, 9 * 3 * 2, 2, 4 + 7].map(|each| each * PATCHES)]);
}
