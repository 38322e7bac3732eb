//! The draw commands, the state that they pick up, and the queries that count them.

use crate::canvas::*;
use crate::session::{COMPUTE, Session, binding, range, write};
use ash::vk;
use tachylite_harness::tools::to_words;

const LEFT: Edges = [2, 3, 12, 9];
const RIGHT: Edges = [60, 3, 70, 10];

fn moved([left, top, right, bottom]: Edges, down: i32) -> Edges {
    [left, top + down, right, bottom + down]
}

fn two_rectangles() -> Vec<Vertex> {
    [rectangle(LEFT, 0.5, RED), rectangle(RIGHT, 0.5, GREEN)].concat()
}

#[test]
fn indices_of_each_size_restart_strips_before_they_are_offset() {
    let session = Session::new();
    let (canvas, plain) = (Canvas::new(&session), PipelineOptions::additive());
    let assembly = plain.assembly.topology(vk::PrimitiveTopology::TRIANGLE_STRIP).primitive_restart_enable(true);
    let pipeline = canvas.pipeline(PipelineOptions { assembly, ..plain });
    let vertices = canvas.vertices(&[corners(LEFT, 0.5, RED), corners(RIGHT, 0.5, GREEN)].concat());
    for (ty, size) in [(vk::IndexType::UINT8_EXT, 1), (vk::IndexType::UINT16, 2), (vk::IndexType::UINT32, 4)] {
        let indices = [0, 0, 0, 14, 15, 16, 17, u32::MAX, 10, 11, 12, 13];
        let bytes: Vec<_> = indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(size)).collect();
        let indices = session.buffer(&to_words(&bytes));
        // SAFETY: valid usage.
        canvas.run(|commands| unsafe {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            session.device.cmd_bind_index_buffer(commands, indices.raw(), 2 * size as u64, ty);
            session.device.cmd_draw_indexed(commands, 9, 1, 1, -10, 0);
        });
        expect(canvas.colors(), |x, y| topmost(&[(LEFT, RED), (RIGHT, GREEN)], x, y));
    }
}

#[test]
fn indices_and_vertices_past_their_buffers_read_as_zeros() {
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::additive()), canvas.vertices(&two_rectangles()));
    let indices = session.buffer(&[12, 1 << 27, u32::MAX, 1 << 31, 13, 1 << 20, 6, 7, 8, 9, 10, 11]);
    // SAFETY: valid usage, with robust access.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        session.device.cmd_bind_index_buffer(commands, indices.raw(), 0, vk::IndexType::UINT32);
        session.device.cmd_draw_indexed(commands, 3000, 1, 0, 0, 0);
        session.device.cmd_draw(commands, 3000, 1, 12, 0);
    });
    expect(canvas.colors(), |x, y| topmost(&[(RIGHT, GREEN)], x, y));
}

#[test]
fn instances_share_attributes_by_their_divisor() {
    let shade = |element: u32| [element as f32 + 1.0; 4];
    let all: Vec<_> = (0..).zip(rectangle(LEFT, 0.5, RED)).map(|(at, [position, _])| [position, shade(at)]).collect();
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let vertices = canvas.vertices(&all);
    for divisor in [0, 1, 2] {
        let pipeline = canvas.pipeline(PipelineOptions { color_divisor: Some(divisor), ..PipelineOptions::default() });
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0, 10]);
            // SAFETY: valid usage.
            unsafe { session.device.cmd_draw(commands, 6, 5, 0, 1) };
        });
        let instance = |at: u32| (moved(LEFT, 10 * (1 + at as i32)), shade(1 + at.checked_div(divisor).unwrap_or(0)));
        expect(canvas.colors(), |x, y| topmost(&[0, 1, 2, 3, 4].map(instance), x, y));
    }
}

#[test]
fn many_small_instances_keep_their_order_and_their_attributes() {
    // Several tasks' worth. The buffer has colours for only some of them.
    const INSTANCES: u32 = 1500;
    const COLORS: u32 = 400;
    let shade = |element: u32| if element < COLORS { [element as f32 + 1.0; 4] } else { BLANK };
    let corners = rectangle([0, 0, 3, 9], 0.5, BLANK);
    let all = Vec::from_iter((0..COLORS).map(|element| [corners[element as usize % 6][0], shade(element)]));
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let vertices = canvas.vertices(&all);
    for (divisor, first, stride) in [(0, 2, 1), (1, 3, 1), (3, 1, 1), (5, 7, 0), (1, 0, 0)] {
        let pipeline = canvas.pipeline(PipelineOptions { color_divisor: Some(divisor), ..PipelineOptions::default() });
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [stride, 0]);
            // SAFETY: valid usage, with robust buffer access.
            unsafe { session.device.cmd_draw(commands, 6, INSTANCES, 0, first) };
        });
        let instance = |at: u32| {
            let left = stride * (first + at) as i32;
            ([left, 0, left + 3, 9], shade(first + at.checked_div(divisor).unwrap_or(0)))
        };
        let instances = Vec::from_iter((0..INSTANCES).map(instance));
        expect(canvas.colors(), |x, y| if y < 9 { topmost(&instances, x, y) } else { BLANK });
    }
}

#[test]
fn indirect_draws_read_their_arguments_and_count_when_they_run() {
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::additive()), canvas.vertices(&two_rectangles()));
    let (indices, buffer) = (session.buffer(&[0, 1, 2, 3, 4, 5]), session.buffer(&[0; 26]));
    let (plain, indexed) = ([[6, 1, 0, 0, 99], [6, 2, 6, 1, 99]], [[6, 1, 0, 6, 4], [6, 1, 0, 0, 5], [6, 1, 0, 0, 6]]);
    let arguments = [&[2], plain.as_flattened(), indexed.as_flattened()].concat();
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        device.cmd_update_buffer(commands, buffer.raw(), 0, &tachylite_harness::tools::to_bytes(&arguments));
        session.barrier(commands);
        canvas.pass(commands, Default::default(), None, || {
            canvas.bind(commands, pipeline, &vertices, [0, 10]);
            device.cmd_bind_index_buffer(commands, indices.raw(), 0, vk::IndexType::UINT32);
            device.cmd_draw_indirect(commands, buffer.raw(), 4, 2, 20);
            device.cmd_draw_indexed_indirect_count(commands, buffer.raw(), 44, buffer.raw(), 0, 3, 20);
        });
    });
    let [red, green] =
        [(LEFT, RED), (RIGHT, GREEN)].map(|(edges, color)| move |at: i32| (moved(edges, 10 * at), color));
    expect(canvas.colors(), |x, y| topmost(&[red(0), green(1), green(2), green(4), red(5)], x, y));
}

#[test]
fn a_draw_takes_only_its_pipelines_dynamic_state() {
    const TOP: Edges = [0, 0, WIDTH, 5];
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let dynamic = &[vk::DynamicState::SCISSOR, vk::DynamicState::CULL_MODE];
    let [fixed, flexible] =
        [&[][..], dynamic].map(|dynamic| canvas.pipeline(PipelineOptions { dynamic, ..PipelineOptions::default() }));
    let vertices = canvas.vertices(&two_rectangles());
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, flexible, &vertices, [0, 10]);
        device.cmd_set_scissor(commands, 0, &[area(TOP)]);
        device.cmd_set_cull_mode(commands, vk::CullModeFlags::FRONT);
        device.cmd_draw(commands, 6, 1, 0, 0);
        device.cmd_set_cull_mode(commands, vk::CullModeFlags::BACK);
        device.cmd_draw(commands, 6, 1, 6, 0);
        device.cmd_bind_pipeline(commands, GRAPHICS, fixed.raw);
        device.cmd_draw(commands, 6, 1, 6, 1);
    });
    expect(canvas.colors(), |x, y| topmost(&[([2, 3, 12, 5], RED), (moved(RIGHT, 10), GREEN)], x, y));
}

#[test]
fn each_draw_keeps_the_dynamic_offset_of_its_own_bind_point() {
    const DYNAMIC: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER_DYNAMIC;
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let shade = |at: u32| [at as f32 + 1.0; 4];
    let paints = session.buffer(&Vec::from_iter((0..12).flat_map(shade).map(f32::to_bits)));
    let bindings = [binding(0, DYNAMIC, 1).stage_flags(vk::ShaderStageFlags::ALL)];
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let set = session.set(layout);
    session.update(&[write(set, 0, DYNAMIC).buffer_info(&[range(&paints, 0, 16)])]);
    let pipeline = canvas.pipeline(PipelineOptions {
        fragment: "draw/buffer.frag",
        set_layouts: &[layout],
        ..PipelineOptions::default()
    });
    let vertices = canvas.vertices(&two_rectangles());
    // SAFETY: valid usage.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &vertices, [0, 10]);
        for at in 0..12 {
            device.cmd_bind_descriptor_sets(commands, GRAPHICS, pipeline.layout, 0, &[set], &[16 * at]);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, pipeline.layout, 0, &[set], &[0]);
            device.cmd_draw(commands, 6, 1, 0, at);
        }
    });
    let expected = Vec::from_iter((0..12).map(|at| (moved(LEFT, 10 * at as i32), shade(at))));
    expect(canvas.colors(), |x, y| topmost(&expected, x, y));
}

#[test]
fn queries_count_only_the_draws_inside_them_in_all_views() {
    use vk::QueryPipelineStatisticFlags as Statistics;
    let session = Session::new();
    let (canvas, device) = (Canvas::with(&session, vk::SampleCountFlags::TYPE_1, 0b11), &session.device);
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::default()), canvas.vertices(&two_rectangles()));
    let wanted = Statistics::INPUT_ASSEMBLY_PRIMITIVES | Statistics::COMPUTE_SHADER_INVOCATIONS;
    let info = vk::QueryPoolCreateInfo::default().query_count(2).pipeline_statistics(wanted);
    // SAFETY: valid usage.
    unsafe {
        let [occlusion, statistics] = [vk::QueryType::OCCLUSION, vk::QueryType::PIPELINE_STATISTICS].map(|ty| {
            let pool =
                session.own(device.create_query_pool(&info.query_type(ty), None), ash::Device::destroy_query_pool);
            device.reset_query_pool(pool, 0, 2);
            pool
        });
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0, 10]);
            device.cmd_draw(commands, 12, 1, 0, 0);
            device.cmd_begin_query(commands, occlusion, 0, vk::QueryControlFlags::PRECISE);
            device.cmd_begin_query(commands, statistics, 0, vk::QueryControlFlags::empty());
            device.cmd_draw(commands, 6, 3, 0, 0);
            device.cmd_end_query(commands, occlusion, 0);
            device.cmd_draw(commands, 3, 1, 0, 0);
            device.cmd_end_query(commands, statistics, 0);
            device.cmd_draw(commands, 12, 1, 0, 0);
        });
        let (mut samples, mut counts) = ([9u32; 2], [[9u32; 2]; 2]);
        device.get_query_pool_results(occlusion, 0, &mut samples, Default::default()).unwrap();
        device.get_query_pool_results(statistics, 0, &mut counts, Default::default()).unwrap();
        assert_eq!((samples, counts), ([2 * 3 * 60, 0], [[2 * 7, 0], [0, 0]]));
    }
}
