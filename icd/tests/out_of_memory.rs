//! Running out of the host's memory gives a result or loses the device, and never aborts. The driver runs in process,
//! under an allocator with a budget, and this file has one test, so that nothing else allocates.

use ash::vk::{self, ShaderStageFlags as Stages};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use tachylite_harness::{ComputeOptions, Dispatch, Draw, Geometry, Gpu, Instance, TriangleMesh, tools};

const UNLIMITED: isize = isize::MAX / 2;
const NO_MEMORY: vk::Result = vk::Result::ERROR_OUT_OF_HOST_MEMORY;

/// An allocator that fails once its budget of bytes is spent.
struct BudgetAllocator(AtomicIsize);

#[global_allocator]
static HEAP: BudgetAllocator = BudgetAllocator(AtomicIsize::new(UNLIMITED));

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for BudgetAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take = |left: isize| Some(left - layout.size() as isize).filter(|&left| left >= 0);
        // SAFETY: the caller's promise.
        self.0.try_update(Relaxed, Relaxed, take).map_or(std::ptr::null_mut(), |_| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

fn with_budget<T>(bytes: isize, work: impl FnOnce() -> T) -> T {
    HEAP.0.store(bytes, Relaxed);
    let result = work();
    HEAP.0.store(UNLIMITED, Relaxed);
    result
}

/// Calls `attempt` with a new device and a doubling budget until it succeeds. The first attempt must fail.
fn with_growing_budget(name: &str, attempt: impl Fn(&Gpu, isize) -> Result<(), vk::Result>) {
    const MIN_BUDGET: isize = 16 << 10;
    for budget in std::iter::successors(Some(MIN_BUDGET), |budget| Some(budget * 2)) {
        let gpu = Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[]).unwrap();
        // The queue's thread has started once it has run something.
        gpu.record(&[]).unwrap().run().unwrap();
        match attempt(&gpu, budget) {
            Ok(()) => return assert!(budget > MIN_BUDGET, "{name} needs no memory"),
            Err(code) => assert!([NO_MEMORY, vk::Result::ERROR_DEVICE_LOST].contains(&code), "{name}: {code:?}"),
        }
    }
}

fn module(stage: &str, text: &str) -> Vec<u32> {
    tools::glslang_text(&format!("#version 460\n{text}"), stage, &["--target-env", "vulkan1.2"]).unwrap()
}

fn compiling() {
    let calls = (0..8).map(|n| format!("float f{}(float x) {{ return f{n}(f{n}(x) + 1); }}", n + 1));
    let calls = format!("float f0(float x) {{ return at[int(x)] * x; }} {}", calls.collect::<String>());
    for (name, functions, body) in [
        ("branches", "", "if (x > at[3]) x *= at[int(x)]; else x += 2;".repeat(200)),
        ("maths", "", "x = pow(sin(x), atan(x, at[1]));".repeat(40)),
        ("calls", &calls, "x = f8(x);".into()),
    ] {
        let main = format!("void main() {{ float x = gl_LocalInvocationIndex; {body} at[0] = x; }}");
        let header = "layout(local_size_x = 8) in; layout(binding = 0) buffer Data { float at[]; };";
        let (words, options) = (module("comp", &[header, functions, &main].concat()), ComputeOptions::default());
        with_growing_budget(name, |gpu, budget| {
            let buffer = gpu.buffer(&[0; 16]).unwrap();
            let run = || {
                let pipeline = &gpu.compute_pipeline(&words, &ComputeOptions { buffers: 1, ..options })?;
                let buffers = &[&buffer];
                gpu.record(&[Dispatch { pipeline, buffers, images: &[], push_constants: &[], workgroups: [1; 3] }])?
                    .run()
            };
            with_budget(budget, run).map_err(|error| error.code)
        });
    }
}

fn drawing() {
    let vertex = "void main() { int k = gl_VertexIndex % 3; gl_Position = vec4(k & 1, k == 2 ? 1 : -1, 0, 1); }";
    let [vertex, fragment] = [module("vert", vertex), module("frag", "void main() {}")];
    with_growing_budget("drawing", |gpu, budget| {
        let target = gpu.target([1, 4096], false).unwrap();
        let pipeline =
            &target.graphics_pipeline(&[(Stages::VERTEX, &vertex), (Stages::FRAGMENT, &fragment)], 3, 0).unwrap();
        let record = |triangles: u32| {
            let draw = Draw { pipeline, buffers: &[], push_constants: &[], indices: None, counts: [3 * triangles, 1] };
            gpu.record_pass(&target, &[draw]).unwrap()
        };
        // The pipelines are compiled first, so that memory runs out during binning.
        record(1).run().unwrap();
        let batch = record(1000);
        with_budget(budget, || batch.run()).map_err(|error| error.code)
    });
}

fn building() {
    let mesh = TriangleMesh::knot(250, 10);
    for is_top_level in [false, true] {
        with_growing_budget("building", |gpu, budget| {
            let cube = gpu.structure(&[Geometry::Boxes(&[[[0.0; 3], [1.0; 3]]])]).unwrap();
            let instances: Vec<_> = (0..3000).map(|x| Instance::new(&cube, 1.0, [x as f32, 0.0, 0.0])).collect();
            let geometry = if is_top_level { Geometry::Instances(&instances) } else { mesh.geometry(true) };
            let structure = gpu.unbuilt_structure(&[geometry], Default::default()).unwrap();
            let batch = structure.record_build().unwrap();
            with_budget(budget, || batch.run()).map_err(|error| error.code)
        });
    }
}

fn recording_and_creating() {
    let gpu = Gpu::new(&vulkan_tachylite::entry()).unwrap();
    let (device, target) = (gpu.device(), gpu.target([8, 8], false).unwrap());
    let pipeline = target.graphics_pipeline(&[(Stages::VERTEX, &module("vert", "void main() {}"))], 3, 0).unwrap();
    let (buffer, rendering) = (gpu.buffer(&[0; 64]).unwrap(), vk::RenderingInfo::default().layer_count(1));
    // SAFETY: nothing is submitted, and the handles are live.
    unsafe {
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap()[0];
        let kinds: [&dyn Fn(); 4] = [
            &|| {
                device.cmd_set_line_width(commands, 1.0);
                device.cmd_draw(commands, 3, 1, 0, 0);
            },
            &|| device.cmd_draw_indirect(commands, buffer.raw(), 0, 1, 16),
            &|| device.cmd_update_buffer(commands, buffer.raw(), 0, &[0; 64]),
            &|| {
                device.cmd_begin_rendering(commands, &rendering);
                device.cmd_end_rendering(commands);
            },
        ];
        for (record, budget) in kinds.into_iter().flat_map(|kind| [0, 100 << 10, 1200 << 10].map(|it| (kind, it))) {
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline.raw());
            let (left, ended) = with_budget(budget, || {
                (0..20_000).for_each(|_| record());
                (HEAP.0.load(Relaxed), device.end_command_buffer(commands))
            });
            // The failed recording has freed its memory, and has not grown again.
            assert!(ended == Err(NO_MEMORY) && left > budget - 4096, "{ended:?} with {left} of {budget} bytes left");
        }
        device.destroy_command_pool(pool, None);
        assert_eq!(with_budget(0, || device.create_fence(&Default::default(), None)), Err(NO_MEMORY));
        assert_eq!(with_budget(0, || device.create_pipeline_cache(&Default::default(), None)), Err(NO_MEMORY));
    }
}

#[test]
fn nothing_aborts() {
    for (name, value) in [("TACHYLITE_THREADS", "1"), ("TACHYLITE_TIMEOUT", "0")] {
        // SAFETY: this is the only test, so no other thread reads the environment.
        unsafe { std::env::set_var(name, value) };
    }
    recording_and_creating();
    compiling();
    drawing();
    building();
}
