//! Nothing is left behind by devices and pipelines. The driver runs in process, so its allocations can be counted, and
//! this file has one test, so that nothing else allocates.

#![cfg(target_os = "linux")]

use ash::vk::ShaderStageFlags as Stages;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::OnceCell;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tachylite_harness::{ComputeOptions, Dispatch, Draw, Gpu, RayOptions, ShaderRecord, tools};

const ROUNDS: u32 = 10_000;
/// Graphics and ray tracing pipelines compile slowly, so they are made only once in this many rounds.
const SLOW_ROUND_INTERVAL: u32 = 250;

struct CountingAllocator(AtomicUsize);

#[global_allocator]
static HEAP: CountingAllocator = CountingAllocator(AtomicUsize::new(0));

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[derive(Debug)]
struct ResourceUsage {
    heap_bytes: usize,
    mapped_bytes: usize,
    code_bytes: usize,
    threads: usize,
    descriptors: usize,
}

impl ResourceUsage {
    fn now() -> Self {
        let (heap_bytes, maps) = (HEAP.0.load(Relaxed), fs::read_to_string("/proc/self/maps").unwrap());
        let bytes = |wanted: &str| {
            let addresses =
                |line: &str| [0, 1].map(|at| usize::from_str_radix(line.split(['-', ' ']).nth(at).unwrap(), 16));
            maps.lines().filter(|line| line.contains(wanted)).map(addresses).map(|[a, b]| b.unwrap() - a.unwrap()).sum()
        };
        let count = |folder| fs::read_dir(folder).unwrap().count();
        // A thread stays listed for a moment after it has been joined.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let (threads, descriptors) = (count("/proc/self/task"), count("/proc/self/fd"));
        Self { heap_bytes, mapped_bytes: bytes(""), code_bytes: bytes(" r-xp "), threads, descriptors }
    }
}

/// Checks that `round` leaks nothing, after a warm-up.
fn assert_steady(rounds: u32, round: impl Fn(u32)) {
    const PERIODS: usize = 4;
    (0..2).for_each(|_| round(0));
    let (before, mut numbers) = (ResourceUsage::now(), 1..);
    let growths: [isize; PERIODS] = std::array::from_fn(|_| {
        let start = HEAP.0.load(Relaxed);
        numbers.by_ref().take(rounds as usize / PERIODS).for_each(&round);
        HEAP.0.load(Relaxed).wrapping_sub(start).cast_signed()
    });
    let after = ResourceUsage::now();
    let exact = |it: &ResourceUsage| (it.code_bytes, it.threads, it.descriptors);
    // A worker allocates its frame with its first job, whenever that is, and the C library caches thread stacks. Both
    // are bounded, whereas a leak would show in every measurement.
    let is_bounded =
        after.heap_bytes < before.heap_bytes + (64 << 10) && after.mapped_bytes < before.mapped_bytes + (24 << 20);
    let is_steady = growths.iter().any(|&bytes| bytes <= 0);
    assert!(exact(&before) == exact(&after) && is_bounded && is_steady, "{before:?} became {after:?}, by {growths:?}");
}

#[test]
fn ten_thousand_rounds_leak_nothing() {
    // SAFETY: it only sets a limit. Otherwise glibc may map an arena of 64 MB for any new thread.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    // SAFETY: this is the only test, so no other thread reads the environment.
    unsafe { std::env::set_var("TACHYLITE_THREADS", "2") };
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/tests/api/endless.glsl");
    let module = |stage, choice| tools::glslang(&source, &["--target-env", "vulkan1.2", "-S", stage, choice]).unwrap();
    let [compute, vertex, fragment, generation] =
        [("comp", "-Dplain"), ("vert", "-Dcover"), ("frag", "-Dfrag"), ("rgen", "-Drgen")].map(|(a, b)| module(a, b));

    let cache = OnceCell::<Vec<u8>>::new();
    let work = |gpu: &Gpu, round: u32| {
        // The buffer is large enough to get its own memory mapping.
        let go = gpu.buffer(&[1; 256 << 10]).unwrap();
        let (buffers, push_constants) = (&[&go], &[]);
        let run = |pipeline| {
            let dispatch =
                Dispatch { pipeline: &pipeline, buffers, images: &[], push_constants, workgroups: [4, 1, 1] };
            gpu.record(&[dispatch]).unwrap().run().unwrap();
        };
        // Most rounds load their code from a cache, which is far quicker than an unoptimised compiler.
        // SAFETY: the data is the driver's own.
        unsafe { gpu.load_cache(if round.is_multiple_of(10) { &[] } else { cache.get().unwrap() }) }.unwrap();
        run(gpu.compute_pipeline(&compute, &ComputeOptions { buffers: 1, ..Default::default() }).unwrap());
        cache.get_or_init(|| gpu.cache_data().unwrap());
        if round.is_multiple_of(SLOW_ROUND_INTERVAL) {
            let target = gpu.target([200, 200], true).unwrap();
            let pipeline =
                &target.graphics_pipeline(&[(Stages::VERTEX, &vertex), (Stages::FRAGMENT, &fragment)], 3, 1).unwrap();
            let draw = Draw { pipeline, buffers, push_constants, indices: None, counts: [3, 1] };
            gpu.record_pass(&target, &[draw]).unwrap().run().unwrap();
            let records = [ShaderRecord { shaders: &[(Stages::RAYGEN_KHR, &generation)], data: &[] }];
            run(gpu
                .ray_tracing_pipeline(&RayOptions { tables: [&records, &[], &[], &[]], recursion: 0, buffers: 1 })
                .unwrap());
        }
    };
    let open = || Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[]).unwrap();
    assert_steady(ROUNDS, |round| work(&open(), round));
    // Destroying the device would free anything that it had accumulated, and so hide the leak.
    let gpu = open();
    assert_steady(ROUNDS / 10, |round| work(&gpu, round));
}
