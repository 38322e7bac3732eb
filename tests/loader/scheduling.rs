//! Work that overlaps where barriers allow, and the trace that shows it.

use crate::rasterization;
use crate::session::{COMPUTE, Session, words};
use crate::settings::{CHILD, is_rerun_with};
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
