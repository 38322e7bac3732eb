//! The harness's safe functions refuse objects that do not suit each other, before the driver sees them.

use ash::vk::{self, BufferUsageFlags as Usage};
use std::panic::{AssertUnwindSafe, catch_unwind};
use tachylite_harness::{ComputeOptions, Dispatch, Draw, Geometry, Gpu, tools};

#[track_caller]
fn assert_refused<T>(cause: &str, misuse: impl FnOnce() -> T) {
    let payload = catch_unwind(AssertUnwindSafe(misuse)).err().expect(cause);
    let message = payload.downcast_ref::<String>().map_or_else(|| *payload.downcast_ref().unwrap(), String::as_str);
    assert!(message.contains(cause), "{message}");
}

#[test]
fn objects_that_do_not_suit_each_other_are_refused() {
    let [gpu, other] = [(); 2].map(|()| Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[]).unwrap());
    let [compute, vertex] =
        ["comp", "vert"].map(|stage| tools::glslang_text("#version 450\nvoid main() {}", stage, &["-V"]).unwrap());
    let [flat, deep] = [false, true].map(|has_depth| gpu.target([1, 1], has_depth).unwrap());
    let compute = &gpu.compute_pipeline(&compute, &ComputeOptions { buffers: 1, ..Default::default() }).unwrap();
    let graphics = &flat.graphics_pipeline(&[(vk::ShaderStageFlags::VERTEX, &vertex)], 1, 1).unwrap();
    let [own, foreign] = [&gpu, &other].map(|gpu| gpu.buffer_with_usage(&[0; 4], Usage::INDEX_BUFFER).unwrap());
    let (buffers, push_constants) = (&[&own], &[]);
    let dispatch = Dispatch { pipeline: compute, buffers, images: &[], push_constants, workgroups: [1; 3] };
    let draw = Draw { pipeline: graphics, buffers, push_constants, indices: Some(&own), counts: [1, 1] };
    assert!(gpu.record(&[dispatch]).is_ok() && gpu.record_pass(&flat, &[draw]).is_ok());

    assert_refused("another device", || other.record(&[dispatch]));
    assert_refused("another device", || gpu.record(&[Dispatch { buffers: &[&foreign], ..dispatch }]));
    assert_refused("another device", || other.record_pass(&flat, &[]));
    assert_refused("cannot be dispatched", || gpu.record(&[Dispatch { pipeline: graphics, ..dispatch }]));
    assert_refused("whole words", || gpu.record(&[Dispatch { push_constants: &[0], ..dispatch }]));
    assert_refused("such a target", || gpu.record_pass(&flat, &[Draw { pipeline: compute, ..draw }]));
    assert_refused("such a target", || gpu.record_pass(&deep, &[draw]));
    assert_refused("too few indices", || gpu.record_pass(&flat, &[Draw { counts: [2, 1], ..draw }]));
    assert_refused("lacks the usage", || flat.copy_to(&own));
    assert_refused("sides must be", || gpu.image([0, 1], &own));

    let boxes = [[[0.0; 3]; 2]; 2];
    let flags = vk::BuildAccelerationStructureFlagsKHR::ALLOW_UPDATE;
    let mut structure = gpu.unbuilt_structure(&[Geometry::Boxes(&boxes[..1])], flags).unwrap();
    assert_refused("type and count", || structure.update(&[Geometry::Boxes(&boxes)]));
}
