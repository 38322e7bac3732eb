//! Draws that make millions of primitives from a few vertices.

use crate::canvas::*;
use crate::session::Session;
use crate::settings::is_rerun_with;
use crate::stages::{options, patch};
use ash::vk::PrimitiveTopology as Topology;

/// The peak resident memory of this process, in megabytes. Mapped files are left out, since how much of a library is
/// resident depends on the system's page cache.
fn peak_memory() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let [peak, files] = ["VmHWM:", "RssFile:"]
        .map(|field| status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse::<u32>().unwrap());
    (peak - files) / 1024
}

#[test]
fn memory_stays_bounded_and_no_primitive_is_lost() {
    // Measuring the driver's peak memory needs a fresh process.
    if !is_rerun_with(&[&[("TACHYLITE_THREADS", "1")], &[("TACHYLITE_THREADS", "2")]]) {
        return;
    }
    let session = Session::new();
    let (canvas, before, square) = (Canvas::new(&session), peak_memory(), [0, 0, 16, 16]);
    let shaders = ["draw/plain.vert", "stages/patch.tesc", "stages/patch.tese", "stages/flood.geom"];
    let finest = patch(square, [64.0; 4], [64.0; 2], RED);

    // The vertices and primitives of either draw alone would take over 250 MB.
    canvas
        .draw(options(&shaders[..3], Topology::PATCH_LIST, PipelineOptions::additive()), [finest; 600].as_flattened());
    expect(canvas.colors(), |x, y| topmost(&[(square, RED.map(|it| 600.0 * it))], x, y));
    canvas.draw(options(&shaders, Topology::PATCH_LIST, PipelineOptions::additive()), &finest);
    expect(canvas.colors(), |x, y| topmost(&[(square, [2.0 * 64.0 * 64.0; 4])], x, y));

    // These draws have too few vertices for a triangle, so no count of primitives ends their scenes.
    const DRAWS: u32 = 100_000;
    let (pipeline, vertices) = (canvas.pipeline(PipelineOptions::additive()), canvas.vertices(&finest));
    let arguments = session.buffer(&[2, 1, 0, 0].repeat(DRAWS as usize));
    canvas.run(|commands| {
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        // SAFETY: valid usage.
        unsafe { session.device.cmd_draw_indirect(commands, arguments.raw(), 0, DRAWS, 16) };
    });
    // Each thread's bins grow to a whole scene if it happens to take all the tasks, so the bound is for each thread.
    // One takes about 56 MB, and the margin is for the system's allocator and page size.
    let threads: u32 = std::env::var("TACHYLITE_THREADS").unwrap().parse().unwrap();
    assert!(peak_memory() - before < 100 * threads, "{before} MB grew to {}", peak_memory());
}
