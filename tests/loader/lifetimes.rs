//! The driver inside a host process: with many threads, on small stacks, and at `dlclose` or process exit.

use crate::session::{COMPUTE, LOADER, STAGE, Session, words};
use crate::settings::{is_rerun_with, rerun};
use crate::{rasterization, shaders};
use ash::vk;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;
use tachylite_harness::{Buffer, CommandBatch, ComputeOptions, Dispatch, Gpu};

const THREADS: usize = 8;

#[test]
fn eight_threads_compile_record_and_submit_on_one_device() {
    let (session, code) = (Session::new(), shaders::compile("api/mark.comp"));
    session.gpu.start_cache().unwrap();
    let grids = [(); THREADS].map(|()| session.buffer(&[0; 64]));
    let sets = grids.each_ref().map(|grid| session.set_of(grid));
    let (device, cache, layout) = (&session.device, session.gpu.cache(), session.layout(&[sets[0].0]));
    let (stage, queue) = (session.pipeline_info(&code, layout).stage.module, Mutex::new(session.queue));
    let start = Barrier::new(THREADS);
    // SAFETY: valid usage. Each thread has its own pool, set and buffer, and the queue has a lock.
    let append = |set, digit: u32| unsafe {
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(stage).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let cache = if digit.is_multiple_of(2) { cache } else { vk::PipelineCache::null() };
        let pipeline = device.create_compute_pipelines(cache, &[info], None).unwrap()[0];
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        device.cmd_bind_pipeline(commands[0], COMPUTE, pipeline);
        device.cmd_bind_descriptor_sets(commands[0], COMPUTE, layout, 0, &[set], &[]);
        device.cmd_push_constants(commands[0], layout, STAGE, 0, &digit.to_ne_bytes());
        device.cmd_dispatch(commands[0], 4, 4, 4);
        device.end_command_buffer(commands[0]).unwrap();
        let fence = device.create_fence(&Default::default(), None).unwrap();
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        device.queue_submit(*queue.lock().unwrap(), &[submit], fence).unwrap();
        device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        device.destroy_fence(fence, None);
        device.destroy_command_pool(pool, None);
        device.destroy_pipeline(pipeline, None);
    };
    thread::scope(|scope| {
        for (first, (_, set)) in (1..).zip(sets) {
            let (start, append) = (&start, &append);
            scope.spawn(move || {
                start.wait();
                [first, 1, 2, 3, 4, 5, 6, 7, 8].into_iter().for_each(|digit| append(set, digit));
            });
        }
    });
    for (first, grid) in (1..).zip(&grids) {
        assert_eq!(words(grid), [first * 100_000_000 + 12_345_678; 64]);
    }
}

#[test]
fn eight_devices_draw_at_once() {
    let draw = || format!("{:?}", rasterization::sensitive_picture(&Session::new()));
    let pictures = thread::scope(|scope| [(); THREADS].map(|()| scope.spawn(draw)).map(|it| it.join().unwrap()));
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));
}

#[test]
fn the_deepest_nesting_compiles_on_a_small_stack() {
    let code = shaders::compile_with("api/deep.glsl", &["-S", "comp"]);
    let run = || {
        let session = Session::new();
        let pipeline =
            &session.gpu.compute_pipeline(&code, &ComputeOptions { buffers: 1, ..Default::default() }).unwrap();
        let depths = session.buffer(&[0, 1, 700, 5000]);
        let dispatch = Dispatch { pipeline, buffers: &[&depths], images: &[], push_constants: &[], workgroups: [1; 3] };
        session.gpu.record(&[dispatch]).unwrap().run().unwrap();
        words(&depths)
    };
    let small = thread::Builder::new().stack_size(128 << 10);
    assert_eq!(thread::scope(|scope| small.spawn_scoped(scope, run).unwrap().join().unwrap()), [0, 1, 700, 1000]);
}

/// Calls `then` with a batch that runs for as long as the buffer's word is zero.
fn with_endless_work(gpu: &Gpu, then: impl FnOnce(&CommandBatch, &Buffer)) {
    let (code, go) = (shaders::compile_part("api/endless.glsl", "comp", "comp"), gpu.buffer(&[0; 4]).unwrap());
    let pipeline = &gpu.compute_pipeline(&code, &ComputeOptions { buffers: 1, ..Default::default() }).unwrap();
    let dispatch = Dispatch { pipeline, buffers: &[&go], images: &[], push_constants: &[], workgroups: [9; 3] };
    then(&gpu.record(&[dispatch]).unwrap(), &go);
}

/// Submits a batch, and gives its shader time to start.
fn start(batch: &CommandBatch) {
    // SAFETY: the callers wait for the batch, or end the process, before they drop it.
    unsafe { batch.submit() }.unwrap();
    thread::sleep(Duration::from_millis(50));
}

#[test]
fn a_process_may_end_with_work_in_flight() {
    if is_rerun_with(&[&[("TACHYLITE_THREADS", "4")], &[("TACHYLITE_BACKEND", "interpreter")]]) {
        with_endless_work(&Gpu::new(&LOADER).unwrap(), |batch, _| {
            start(batch);
            std::process::exit(0);
        });
    }
}

#[test]
fn the_library_may_be_unloaded_at_any_time() {
    if !is_rerun_with(&[&[("TACHYLITE_THREADS", "4")]]) {
        return;
    }
    let path = std::env::current_exe().unwrap().with_file_name("libvulkan_tachylite.so");
    // Each thread ends after its `dlclose`, which is when thread-local destructors would run into unmapped code.
    for is_in_flight in [false, true, false] {
        let session = || {
            // SAFETY: the library is the driver, and that is its function's type.
            let (library, entry) = unsafe {
                let library = libloading::Library::new(&path).unwrap();
                let get_instance_proc_addr = *library.get(b"vk_icdGetInstanceProcAddr").unwrap();
                (library, ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
            };
            let mut library = Some(library);
            with_endless_work(&Gpu::new(&entry).unwrap(), |batch, go| {
                start(batch);
                library.take_if(|_| is_in_flight);
                go.write(&[1; 4]);
                batch.wait().unwrap();
            });
        };
        thread::scope(|scope| scope.spawn(session).join().unwrap());
    }
}

const VALIDATION: (&str, &str) = ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");

/// The version of Vulkan that the installed validation layer knows.
fn validation_layer_version() -> u32 {
    // SAFETY: valid usage.
    let layers = unsafe { LOADER.enumerate_instance_layer_properties() }.unwrap();
    let layer = layers.iter().find(|it| it.layer_name_as_c_str().unwrap().to_bytes() == VALIDATION.1.as_bytes());
    layer.expect("the validation layer is missing; scripts/test installs it").spec_version
}

/// The loader ignores a missing layer that the environment names, which would leave the next test with nothing to find.
#[test]
fn the_validation_layer_is_loaded_and_heard() {
    if !is_rerun_with(&[&[VALIDATION]]) {
        return;
    }
    let (session, info) = (Session::new(), vk::SamplerCreateInfo::default().min_lod(2.0).max_lod(1.0));
    // SAFETY: the levels are in the wrong order, which Tachylite survives.
    session.own(unsafe { session.device.create_sampler(&info, None) }, ash::Device::destroy_sampler);
    let messages = session.take_messages();
    assert!(messages.iter().any(|message| message.contains("maxLod")), "the layer is missing: {messages:?}");
}

#[test]
fn the_validation_layer_finds_nothing() {
    // These break Vulkan's rules on purpose.
    let misuse = [
        "bad_input::",
        "::exhausted_memory",
        "::a_region_that_does_not_fit",
        "::a_retired_swapchain",
        "_or_nothing",
        "debugging::",
        "stale_descriptors::",
    ];
    // The validation layer considers the commands of a lost device to be pending for ever.
    let losses =
        ["hangs::", "_loses_the_device", "::rays_recurse_to", "::callable_shaders_nest", "_that_was_overwritten"];
    // The layer loses the handle of a pipeline library whose creation could have been deferred, and was not.
    let deferral = ["::a_deferred_pipeline_of_libraries"];
    // These repeat the others, bypass the loader, or measure the process.
    let others = ["settings::", "same_bits::", "lifetimes::the", "lifetimes::eight_devices", "amplification::"];
    // An older layer takes the structures that it does not know for errors.
    let newer = if validation_layer_version() < vk::make_api_version(0, 1, 4, 0) { &["extensions::"][..] } else { &[] };
    let skipped = [&misuse[..], &losses, &deferral, &others, newer].concat();
    let arguments: Vec<_> = skipped.into_iter().flat_map(|name| ["--skip", name]).collect();
    rerun(&[VALIDATION], &arguments);
}
