//! Transform feedback and conditional rendering.

use crate::canvas::*;
use crate::session::{COMPUTE, Session};
use crate::shaders;
use crate::stages::{options, query_pool};
use ash::ext;
use ash::vk::{self, PrimitiveTopology as Topology};
use std::ptr::null;
use tachylite_harness::Buffer;
use tachylite_harness::tools::to_words;

const UNWRITTEN: u32 = 0xCDCD_CDCD;

fn functions(session: &Session) -> ext::transform_feedback::DeviceFn {
    ext::transform_feedback::Device::new(session.gpu.instance(), &session.device).fp().clone()
}

/// Records draws that are captured in `buffers`. The first buffer resumes from its counter buffer, if there is one.
fn capture(
    session: &Session,
    commands: vk::CommandBuffer,
    buffers: &[&Buffer],
    counter: Option<&Buffer>,
    draw: impl FnOnce(),
) {
    let (functions, buffers) = (functions(session), Vec::from_iter(buffers.iter().map(|buffer| buffer.raw())));
    let (count, counter) = (buffers.len() as u32, counter.map(Buffer::raw).unwrap_or_default());
    // SAFETY: valid usage.
    unsafe {
        (functions.cmd_bind_transform_feedback_buffers_ext)(
            commands,
            0,
            count,
            buffers.as_ptr(),
            [0; 4].as_ptr(),
            null(),
        );
        (functions.cmd_begin_transform_feedback_ext)(commands, 0, 1, &counter, null());
        draw();
        (functions.cmd_end_transform_feedback_ext)(commands, 0, 1, &counter, null());
    }
}

/// Draws vertices whose colours are their indices, and returns the transform feedback buffer, of `words` words.
fn captured(session: &Session, options: PipelineOptions, vertices: u32, words: usize) -> Vec<u32> {
    let (canvas, buffer) = (Canvas::new(session), session.buffer(&vec![UNWRITTEN; words]));
    let pipeline = canvas.pipeline(options);
    let numbered = canvas.vertices(&Vec::from_iter((0..vertices).map(|at| vertex([0.0; 2], 0.5, [at as f32; 4]))));
    canvas.run(|commands| {
        canvas.bind(commands, pipeline, &numbered, [0; 2]);
        // SAFETY: valid usage.
        capture(session, commands, &[&buffer], None, || unsafe {
            session.device.cmd_draw(commands, vertices, 1, 0, 0)
        });
    });
    to_words(&buffer.read())
}

#[test]
fn strips_and_fans_are_captured_with_their_provoking_vertex_in_place() {
    use vk::ProvokingVertexModeEXT as Mode;
    let session = Session::new();
    for (topology, mode, expected) in [
        (Topology::TRIANGLE_STRIP, Mode::FIRST_VERTEX, [0, 1, 2, 1, 3, 2]),
        (Topology::TRIANGLE_STRIP, Mode::LAST_VERTEX, [0, 1, 2, 2, 1, 3]),
        (Topology::TRIANGLE_FAN, Mode::FIRST_VERTEX, [1, 2, 0, 2, 3, 0]),
        (Topology::TRIANGLE_FAN, Mode::LAST_VERTEX, [0, 1, 2, 0, 2, 3]),
        (Topology::LINE_STRIP, Mode::LAST_VERTEX, [0, 1, 1, 2, 2, 3]),
    ] {
        let plain = options(&["stages/captured.vert"], topology, PipelineOptions::default());
        let mut mode =
            vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default().provoking_vertex_mode(mode);
        let words = captured(
            &session,
            PipelineOptions { rasterization: plain.rasterization.push_next(&mut mode), ..plain },
            4,
            6 * 8,
        );
        assert_eq!(Vec::from_iter(words.chunks(8).map(|vertex| f32::from_bits(vertex[4]) as u32)), expected);
    }
}

#[test]
fn a_geometry_shader_sees_the_neighbours_of_a_strip_across_jobs() {
    const TRIANGLES: u32 = 1030;
    let (session, shaders) = (Session::new(), ["draw/plain.vert", "stages/adjacent.geom"]);
    let options = options(&shaders, Topology::TRIANGLE_STRIP_WITH_ADJACENCY, PipelineOptions::default());
    let words = captured(&session, options, 2 * TRIANGLES + 4, 6 * TRIANGLES as usize);
    let triangle = |number: usize| &words[6 * number..][..6];
    assert_eq!(triangle(0), [0, 1, 2, 6, 4, 3]);
    assert_eq!(triangle(1023), [2046, 2049, 2050, 2052, 2048, 2044]);
    assert_eq!(triangle(1024), [2048, 2046, 2050, 2054, 2052, 2051]);
    assert_eq!(triangle(1029), [2058, 2061, 2062, 2063, 2060, 2056]);
}

#[test]
fn streams_fill_their_own_buffers_in_order_until_they_are_full() {
    const POINTS: u32 = 9000;
    const ROOM: u32 = 5001;
    let session = Session::new();
    let (canvas, functions) = (Canvas::new(&session), functions(&session));
    let pipeline = canvas.pipeline(options(
        &["draw/plain.vert", "stages/streams.geom"],
        Topology::POINT_LIST,
        PipelineOptions::default(),
    ));
    let vertices = canvas.vertices(&vec![Vertex::default(); POINTS as usize]);
    let [numbers, odd] = [POINTS + 1, 3 * ROOM + 2].map(|words| session.buffer(&vec![UNWRITTEN; words as usize]));
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT);
    let (pool, mut counts) = (query_pool(&session, info, 3), [[9u32; 2]; 3]);
    // SAFETY: valid usage.
    unsafe {
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            (0..3).for_each(|at| (functions.cmd_begin_query_indexed_ext)(commands, pool, at, Default::default(), at));
            session.device.cmd_draw(commands, 5, 1, 0, 0);
            capture(&session, commands, &[&numbers, &odd], None, || session.device.cmd_draw(commands, POINTS, 1, 0, 0));
            (0..3).for_each(|at| (functions.cmd_end_query_indexed_ext)(commands, pool, at, at));
        });
        session.device.get_query_pool_results(pool, 0, &mut counts, Default::default()).unwrap();
    }
    assert_eq!(counts, [[POINTS; 2], [0; 2], [ROOM, POINTS]]);
    assert!(to_words(&numbers.read()).into_iter().eq((0..POINTS).chain([UNWRITTEN])));
    let records = (0..ROOM).flat_map(|at| [UNWRITTEN, at | 1, at & 1]);
    assert!(to_words(&odd.read()).into_iter().eq(records.chain([UNWRITTEN; 2])));
}

#[test]
fn a_counter_resumes_capturing_and_says_how_much_to_draw() {
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let rectangles = [([2, 3, 12, 9], RED), ([60, 3, 70, 10], GREEN), ([5, 70, 9, 80], BLUE)];
    let vertices = canvas.vertices(rectangles.map(|(edges, color)| rectangle(edges, 0.5, color)).as_flattened());
    let pipeline =
        canvas.pipeline(options(&["stages/captured.vert"], Topology::TRIANGLE_LIST, PipelineOptions::additive()));
    let (kept, counter) = (session.buffer(&[0; 8 * 18]), session.buffer(&[0]));
    for first in [12, 0] {
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            // SAFETY: valid usage.
            capture(&session, commands, &[&kept], Some(&counter), || unsafe {
                device.cmd_draw(commands, 6, 1, first, 0)
            });
        });
    }
    let stride = size_of::<Vertex>() as u32;
    assert_eq!(to_words(&counter.read()), [12 * stride]);
    for (skipped, drawn) in
        [(0, &[rectangles[2], rectangles[0]][..]), (6 * stride, &[rectangles[2]]), (99 * stride, &[])]
    {
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &kept, [0; 2]);
            // SAFETY: valid usage.
            unsafe {
                (functions(&session).cmd_draw_indirect_byte_count_ext)(
                    commands,
                    1,
                    0,
                    counter.raw(),
                    0,
                    skipped,
                    stride,
                )
            };
        });
        expect(canvas.colors(), |x, y| topmost(drawn, x, y));
    }
}

#[test]
fn a_condition_governs_draws_dispatches_and_attachment_clears_but_not_loading() {
    use vk::ConditionalRenderingFlagsEXT as Flags;
    let session = Session::new();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let functions = ext::conditional_rendering::Device::new(session.gpu.instance(), device).fp().clone();
    let (drawn, cleared) = ([2, 3, 12, 9], [60, 3, 70, 10]);
    let (pipeline, vertices) =
        (canvas.pipeline(PipelineOptions::default()), canvas.vertices(&rectangle(drawn, 0.5, RED)));
    let predicates = session.buffer(&[0, 1 << 31]);
    for (offset, flags, runs) in
        [(4, Flags::empty(), true), (0, Flags::empty(), false), (0, Flags::INVERTED, true), (4, Flags::INVERTED, false)]
    {
        let stored = session.buffer(&[0; 64]);
        let (set_layout, set) = session.set_of(&stored);
        let layout = session.layout(&[set_layout]);
        let store = session.pipeline(session.pipeline_info(&shaders::compile("api/mark.comp"), layout));
        let info = vk::ConditionalRenderingBeginInfoEXT::default().buffer(predicates.raw()).offset(offset).flags(flags);
        // SAFETY: valid usage.
        session.run(|commands| unsafe {
            (functions.cmd_begin_conditional_rendering_ext)(commands, &info);
            device.cmd_bind_pipeline(commands, COMPUTE, store);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
            device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, &7u32.to_ne_bytes());
            device.cmd_dispatch(commands, 1, 1, 1);
            canvas.pass(commands, Default::default(), None, || {
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                device.cmd_draw(commands, 6, 1, 0, 0);
                let color = vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR);
                let place = vk::ClearRect::default().rect(area(cleared)).layer_count(1);
                device.cmd_clear_attachments(commands, &[color.clear_value(clear_color(GREEN))], &[place]);
            });
            (functions.cmd_end_conditional_rendering_ext)(commands);
        });
        assert_eq!(to_words(&stored.read())[0], if runs { 7 } else { 0 });
        expect(canvas.colors(), |x, y| if runs { topmost(&[(drawn, RED), (cleared, GREEN)], x, y) } else { BLANK });
    }
}
