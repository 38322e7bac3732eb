//! Times the OpenCL kernels in `shaders/bench` on Tachylite and on PoCL, and checks every output.

use crate::benchmark::median;
use anyhow::{Context, anyhow, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{self, CL_MEM_COPY_HOST_PTR};
use opencl3::{context, device, kernel, platform, program, types::CL_BLOCKING};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tachylite_compute::{Buffer, Module, Range};
use tachylite_harness::tools;

/// Long enough for the system to spread new threads over its cores.
const WARM_UP: Duration = Duration::from_millis(300);
const RUNS: usize = 15;
/// The number of random outputs that are checked against the reference.
const CHECKED: usize = 200;

/// A kernel that takes its output, its inputs and a size.
pub struct KernelWorkload {
    pub name: &'static str,
    size: usize,
    global: &'static [usize],
    local: &'static [usize],
    output_len: usize,
    input_lens: &'static [usize],
    /// The reference for one output, given the inputs, the size and the output's index.
    expected: fn(&[Vec<f32>], usize, usize) -> f32,
}

pub const KERNELS: [KernelWorkload; 4] = [
    KernelWorkload {
        name: "cl_sgemm",
        size: 512,
        global: &[512, 512],
        local: &[16, 16],
        output_len: 512 * 512,
        input_lens: &[512 * 512; 2],
        expected: |inputs, n, at| (0..n).map(|k| inputs[0][at / n * n + k] * inputs[1][k * n + at % n]).sum(),
    },
    KernelWorkload {
        name: "cl_reduce",
        size: 1 << 23,
        global: &[1 << 23],
        local: &[256],
        output_len: 1 << 15,
        input_lens: &[1 << 23],
        expected: |inputs, _, at| inputs[0][256 * at..][..256].iter().sum(),
    },
    KernelWorkload {
        name: "cl_nbody",
        size: 4096,
        global: &[4096],
        local: &[64],
        output_len: 4 * 4096,
        input_lens: &[4 * 4096],
        expected: |inputs, _, at| {
            let (bodies, _) = inputs[0].as_chunks::<4>();
            let pull = |other: &[f32; 4]| {
                let apart = [0, 1, 2].map(|axis| other[axis] - bodies[at / 4][axis]);
                let square = apart.iter().map(|x| x * x).sum::<f32>() + 0.01;
                apart.get(at % 4).map_or(0.0, |x| x * other[3] * square.powf(-1.5))
            };
            bodies.iter().map(|other| f64::from(pull(other))).sum::<f64>() as f32
        },
    },
    KernelWorkload {
        name: "cl_stencil",
        size: 2048,
        global: &[2048, 2048],
        local: &[64, 4],
        output_len: 2048 * 2048,
        input_lens: &[2048 * 2048],
        expected: |inputs, n, at| {
            let (grid, is_inner) = (&inputs[0], [at % n, at / n].iter().all(|place| (1..n - 1).contains(place)));
            if is_inner {
                0.5 * grid[at] + 0.125 * (grid[at - 1] + grid[at + 1] + grid[at - n] + grid[at + n])
            } else {
                grid[at]
            }
        },
    },
];

/// The median milliseconds of a run, after a warm-up, and the output.
type Measured = anyhow::Result<(f64, Vec<f32>)>;

fn time(mut run: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let start = Instant::now();
    run()?;
    while start.elapsed() < WARM_UP {
        run()?;
    }
    let times = (0..RUNS).map(|_| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_secs_f64() * 1e3)
    });
    Ok(median(times.collect::<Result<_, _>>()?))
}

impl KernelWorkload {
    fn entry(&self) -> &str {
        self.name.trim_start_matches("cl_")
    }

    fn source(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../shaders/bench/{}.cl", self.entry()))
    }

    fn on_tachylite(&self, inputs: &[Vec<f32>]) -> Measured {
        let mut kernel = Module::new(&tools::to_bytes(&tools::opencl(&self.source(), 64, &[])?))?.kernel(None)?;
        let mut buffers = vec![Buffer::zeroed(4 * self.output_len)?];
        for input in inputs {
            buffers.push(Buffer::from_slice(input)?);
        }
        let [global, local] =
            [self.global, self.local].map(|sizes| Vec::from_iter(sizes.iter().map(|&size| size as u32)));
        let range = Range::new(global).local(local);
        let milliseconds = time(|| {
            kernel.run(&range, buffers.iter_mut().map(Into::into).chain([(self.size as i32).into()]))?;
            Ok(())
        })?;
        Ok((milliseconds, buffers[0].as_mut_slice().to_vec()))
    }

    fn on_pocl(&self, inputs: &[Vec<f32>]) -> Measured {
        let is_pocl =
            |platform: &platform::Platform| platform.name().is_ok_and(|name| name.contains("Portable Computing"));
        let platform = platform::get_platforms().ok().and_then(|all| all.into_iter().find(is_pocl));
        let devices = platform
            .context("it is not installed; on Debian it is pocl-opencl-icd")?
            .get_devices(device::CL_DEVICE_TYPE_CPU)?;
        let context = context::Context::from_device(&device::Device::new(devices[0]))?;
        let queue = CommandQueue::create_default(&context, 0)?;
        let source = std::fs::read_to_string(self.source())?;
        let program =
            program::Program::create_and_build_from_source(&context, &source, "").map_err(|log| anyhow!(log))?;
        let kernel = kernel::Kernel::create(&program, self.entry())?;

        let mut output = vec![0f32; self.output_len];
        let copy = |numbers: &Vec<f32>| {
            // SAFETY: the pointer is to that many numbers, which are only read.
            unsafe {
                memory::Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, numbers.len(), numbers.as_ptr() as _)
            }
        };
        let buffers: Vec<_> = [&output].into_iter().chain(inputs).map(copy).collect::<Result<_, _>>()?;
        let milliseconds = time(|| {
            let mut run = ExecuteKernel::new(&kernel);
            // SAFETY: the arguments are those that the kernel takes, and it stays within them.
            unsafe {
                buffers.iter().for_each(|buffer| _ = run.set_arg(buffer));
                run.set_arg(&(self.size as i32)).set_global_work_sizes(self.global).set_local_work_sizes(self.local);
                Ok(run.enqueue_nd_range(&queue)?.wait()?)
            }
        })?;
        // SAFETY: the read blocks, and the buffer has the output's size.
        unsafe { queue.enqueue_read_buffer(&buffers[0], CL_BLOCKING, 0, &mut output, &[]) }?;
        Ok((milliseconds, output))
    }

    /// The median times of Tachylite and of PoCL, which take turns.
    fn measure(&self, rounds: u32) -> [anyhow::Result<f64>; 2] {
        let mut random = fastrand::Rng::with_seed(1);
        let inputs: Vec<Vec<f32>> =
            self.input_lens.iter().map(|&len| (0..len).map(|_| random.f32()).collect()).collect();
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for (samples, run) in samples.iter_mut().zip([Self::on_tachylite, Self::on_pocl]) {
                samples.push(run(self, &inputs).and_then(|(milliseconds, output)| {
                    for at in (0..CHECKED).map(|_| random.usize(..output.len())).chain([0, output.len() - 1]) {
                        let (got, want) = (output[at], (self.expected)(&inputs, self.size, at));
                        ensure!((got - want).abs() <= 1e-3 * want.abs().max(1.0), "result {at} is {got}, not {want}");
                    }
                    Ok(milliseconds)
                }));
            }
        }
        samples.map(|samples| samples.into_iter().collect::<Result<_, _>>().map(median))
    }
}

pub fn compare(workloads: &[&KernelWorkload], rounds: u32) -> anyhow::Result<()> {
    println!("\nMilliseconds for one run of an OpenCL kernel, after a warm-up.\n");
    crate::print_row("", ["tachylite", "pocl", "pocl / ours"].map(String::from));
    let mut ratios = Vec::new();
    for workload in workloads {
        let [ours, theirs] = workload.measure(rounds);
        let ours = ours.with_context(|| format!("Tachylite failed {}", workload.name))?;
        let theirs = theirs.inspect_err(|error| eprintln!("{} on PoCL: {error}", workload.name)).ok();
        let beside = theirs.into_iter().flat_map(|theirs| [format!("{theirs:.2}"), format!("{:.2}x", theirs / ours)]);
        crate::print_row(workload.name, [format!("{ours:.2}")].into_iter().chain(beside));
        ratios.extend(theirs.map(|theirs| (theirs / ours).ln()));
    }
    if let count @ 1.. = ratios.len() {
        println!("\nGeometric mean over {count} kernels: {:.2}x", (ratios.iter().sum::<f64>() / count as f64).exp());
    }
    Ok(())
}
