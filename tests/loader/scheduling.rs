//! Work that overlaps where barriers allow, and the trace that shows it.

use crate::canvas::{self, Canvas, PipelineOptions};
use crate::session::{COMPUTE, Session, words};
use crate::settings::{CHILD, is_rerun_with};
use crate::{passes, rasterization};
use crate::{session, shaders};
use ash::{ext, vk};
use serde_json::Value;
use std::process::Command;

const TRACE: &str = "TACHYLITE_TRACE";

fn temporary(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"))
}

/// The slices that the trace has so far.
fn slices() -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(std::env::var(TRACE).unwrap()).unwrap()).unwrap();
    events.into_iter().filter(|event| event["ph"] == "X").collect()
}

/// The nodes, in order, of the shared jobs whose tasks' names start with `prefix`.
fn jobs(slices: &[Value], prefix: &str) -> Vec<u64> {
    let named = slices.iter().filter(|slice| slice["name"].as_str().unwrap().starts_with(prefix));
    let nodes: std::collections::BTreeSet<_> = named.filter_map(|slice| slice["args"]["node"].as_u64()).collect();
    nodes.into_iter().collect()
}

/// Whether the trace has a chain of dependencies from one node to a later one.
fn precedes(slices: &[Value], earlier: u64, later: u64) -> bool {
    let slice = slices.iter().find(|slice| slice["args"]["node"] == later);
    let before = slice.into_iter().flat_map(|slice| slice["args"]["after"].as_array().unwrap());
    earlier == later || before.into_iter().any(|node| precedes(slices, earlier, node.as_u64().unwrap()))
}

#[test]
fn only_a_barrier_orders_dispatches_and_the_trace_has_their_names() {
    let path = temporary("dispatches.json");
    if !is_rerun_with(&["1", "3"].map(|it| [(TRACE, &*path), ("TACHYLITE_THREADS", it)]).each_ref().map(|it| &it[..])) {
        return;
    }
    let session = Session::new();
    let (device, debug) = (&session.device, ext::debug_utils::Device::new(session.gpu.instance(), &session.device));
    let grids = [(); 3].map(|()| session.buffer(&[0; 64]));
    let sets = grids.each_ref().map(|grid| session.set_of(grid));
    let layout = session.layout(&[sets[0].0]);
    // A pipeline that has never been timed is taken to be worth sharing.
    let pipelines =
        [(); 3].map(|()| session.pipeline(session.pipeline_info(&shaders::compile("api/mark.comp"), layout)));
    let label = c"\"fr\\ame\"\n\u{e9}";
    // SAFETY: valid usage.
    unsafe {
        let name = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(pipelines[0]).object_name(c"fi\"rst");
        debug.set_debug_utils_object_name(&name).unwrap();
        debug.queue_begin_debug_utils_label(session.queue, &vk::DebugUtilsLabelEXT::default().label_name(c"queue"));
        session.run(|commands| {
            debug.cmd_begin_debug_utils_label(commands, &vk::DebugUtilsLabelEXT::default().label_name(label));
            for (index, (pipeline, (_, set))) in pipelines.into_iter().zip(sets).enumerate() {
                if index == 2 {
                    session.barrier(commands);
                }
                device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
                device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
                device.cmd_push_constants(commands, layout, session::STAGE, 0, &(index as u32 + 1).to_ne_bytes());
                device.cmd_dispatch(commands, 4, 4, 4);
            }
            debug.cmd_end_debug_utils_label(commands);
        });
        debug.queue_end_debug_utils_label(session.queue);
    }
    assert!(grids.iter().zip(1..).all(|(grid, digit)| words(grid) == [digit; 64]));

    let slices = slices();
    let [first, second, third] = jobs(&slices, "dispatch").try_into().unwrap();
    assert!(!precedes(&slices, first, second) && precedes(&slices, first, third) && precedes(&slices, second, third));
    assert_eq!(jobs(&slices, r#"dispatch: compute shader "main" of pipeline "fi\"rst""#), [first]);
    let time = |slice: &Value, field: &str| slice[field].as_f64().unwrap();
    for task in slices.iter().filter(|slice| slice["args"]["node"] == second) {
        for label in ["queue", label.to_str().unwrap()] {
            let mut regions = slices.iter().filter(|it| it["name"] == label && it["tid"] == task["tid"]);
            assert!(regions.any(|it| (0.0..=time(it, "dur")).contains(&(time(task, "ts") - time(it, "ts")))));
        }
    }
}

/// Runs the calling test again with a trace, on one thread and on three.
fn is_traced() -> bool {
    let path = temporary(&format!("{}.json", std::thread::current().name().unwrap().replace(':', "")));
    is_rerun_with(&["1", "3"].map(|it| [(TRACE, &*path), ("TACHYLITE_THREADS", it)]).each_ref().map(|it| &it[..]))
}

#[test]
fn transfers_overlap_unless_they_share_memory() {
    const BYTES: u64 = 1 << 19;
    if !is_traced() {
        return;
    }
    let session = Session::new();
    let [first, second, third, small] = [BYTES, BYTES, BYTES, 4].map(|it| session.buffer(&vec![0; it as usize / 4]));
    // SAFETY: valid usage, but for the barrier that the copy lacks.
    session.run(|commands| unsafe {
        session.device.cmd_fill_buffer(commands, first.raw(), 0, BYTES, 1);
        session.device.cmd_fill_buffer(commands, second.raw(), 0, BYTES, 2);
        session.device.cmd_copy_buffer(commands, first.raw(), third.raw(), &[vk::BufferCopy::default().size(BYTES)]);
        session.device.cmd_fill_buffer(commands, small.raw(), 0, 4, 3);
    });
    assert!([(first, 1), (second, 2), (third, 1)].iter().all(|(it, word)| words(it).iter().all(|it| it == word)));
    let slices = slices();
    let [first, second, copy] = jobs(&slices, "transfer").try_into().unwrap();
    assert!(!precedes(&slices, first, second) && precedes(&slices, first, copy));
}

#[test]
fn a_tile_waits_only_for_the_same_tile_of_earlier_scenes() {
    const DRAWS: u32 = 10_000;
    if !is_traced() {
        return;
    }
    let session = Session::new();
    let canvas = Canvas::new(&session);
    // Each rectangle touches all four tiles. Blending halves what was there, so the order matters.
    let edges = [60, 60, 68, 68];
    let color = |draw: u32| [draw as f32, 0.0, 0.0, 0.5];
    let rectangles = Vec::from_iter((0..DRAWS).flat_map(|draw| canvas::rectangle(edges, 0.5, color(draw))));
    let mut options = PipelineOptions::additive();
    options.blend.dst_color_blend_factor = vk::BlendFactor::SRC_ALPHA;
    let (pipeline, vertices) = (canvas.pipeline(options), canvas.vertices(&rectangles));
    canvas.run(|commands| {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        // SAFETY: valid usage.
        (0..DRAWS).for_each(|draw| unsafe { session.device.cmd_draw(commands, 6, 1, 6 * draw, 0) });
    });
    let slices = slices();
    let tiles = jobs(&slices, "tile");
    assert!(tiles.len() > 1 && !precedes(&slices, tiles[0], tiles[1]));
    let expected = [(0..DRAWS).fold(0.0, |sum, draw| sum / 2.0 + draw as f32), 0.0, 0.0, DRAWS as f32 / 2.0];
    canvas::expect(canvas.colors(), |x, y| canvas::topmost(&[(edges, expected)], x, y));
}

#[test]
fn a_subpass_starts_its_geometry_early_unless_that_depends_on_the_one_before() {
    if !is_traced() {
        return;
    }
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let vertices = canvas.vertices(&canvas::rectangle([60, 60, 70, 70], 0.5, canvas::RED).repeat(600));
    for waiting in [vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT, vk::PipelineStageFlags::ALL_GRAPHICS] {
        let pass = passes::render_pass_waiting_at(&session, 1, &[(0, 0, None); 2], waiting);
        let pipelines = [0, 1].map(|it| canvas.pipeline(PipelineOptions { subpass: (pass, it), ..Default::default() }));
        // SAFETY: valid usage.
        let record = |commands| unsafe {
            for (index, pipeline) in pipelines.into_iter().enumerate() {
                if index != 0 {
                    session.device.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
                }
                canvas.bind(commands, pipeline, &vertices, [0; 2]);
                session.device.cmd_draw(commands, 3600, 1, 0, 0);
            }
        };
        passes::run_render_pass(&session, (pass, [0, 0, 99, 99]), &[(canvas.views[0], canvas::BLANK)], record);
        let slices = slices();
        let [[_, geometry], [first_tiles, tiles]] =
            ["geometry", "tile"].map(|name| *jobs(&slices, name).last_chunk().unwrap());
        assert!(precedes(&slices, first_tiles, tiles));
        assert_eq!(precedes(&slices, first_tiles, geometry), waiting == vk::PipelineStageFlags::ALL_GRAPHICS);
    }
}

#[test]
fn kernels_are_compiled_once_and_at_creation_if_the_pipeline_fixes_their_state() {
    if !is_traced() {
        return;
    }
    let session = Session::new();
    let canvas = Canvas::new(&session);
    let vertices = canvas.vertices(&canvas::rectangle([0, 0, 9, 9], 0.5, canvas::RED));
    let compiles = || slices().iter().filter(|it| it["name"].as_str().unwrap().starts_with("compile: ")).count();
    for (dynamic, at_creation) in [(&[][..], 2), (&[vk::DynamicState::DEPTH_TEST_ENABLE], 0)] {
        let before = compiles();
        let pipeline = canvas.pipeline(PipelineOptions { dynamic, ..Default::default() });
        assert_eq!(compiles() - before, at_creation);
        // SAFETY: valid usage.
        canvas.run(|commands| unsafe {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            dynamic.iter().for_each(|_| session.device.cmd_set_depth_test_enable(commands, false));
            session.device.cmd_draw(commands, 6, 1, 0, 0);
        });
        assert_eq!(compiles() - before, 2);
    }
}

#[test]
fn a_traced_picture_has_a_critical_path_that_is_shorter_than_its_work() {
    let path = temporary("picture.json");
    if !is_rerun_with(&[&[(TRACE, &path), ("TACHYLITE_THREADS", "1")]]) {
        return;
    }
    rasterization::sensitive_picture(&Session::new());
    let slices = slices();
    let (geometry, tiles) = (jobs(&slices, "geometry: pipeline "), jobs(&slices, "tile: pipeline "));
    assert!(precedes(&slices, geometry[0], tiles[0]));

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/critical-path");
    let output = Command::new(script).arg(path).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    let line = report.lines().find(|line| line.contains("geometry") && line.contains("tile")).expect(&report);
    let times: Vec<f64> = line.split_whitespace().take(2).map(|time| time.parse().unwrap()).collect();
    assert!(0.0 < times[1] && times[1] < times[0], "{report}");
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error() {
    let path = temporary("no such folder/trace.json");
    if std::env::var_os(CHILD).is_none() {
        let test = std::thread::current().name().unwrap().to_owned();
        let errors = crate::settings::rerun(&[(TRACE, &path), (CHILD, "1")], &["--exact", &test]);
        return assert!(errors.contains(&format!("{TRACE} is {path:?}, which cannot be written: ")), "{errors}");
    }
    // SAFETY: valid usage.
    let created = unsafe { session::LOADER.create_instance(&vk::InstanceCreateInfo::default(), None) };
    assert!(created.is_err());
}
