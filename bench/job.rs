//! A workload as plain data, and how it is timed and checked.

use anyhow::ensure;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};
use tachylite_harness::tools::{self, to_bytes, to_words};
use tachylite_harness::{Buffer, Dispatch, Gpu, GpuOptions, KernelOptions};

const UNWRITTEN: u32 = 0xCDCD_CDCD;
const MIN_SUBMITS: usize = 5;
const MIN_DURATION: Duration = Duration::from_millis(500);

/// The steady and the cold time, in milliseconds.
pub type Times = [f64; 2];

/// One of a job's buffers.
#[derive(Clone, Copy)]
pub struct BufferId(usize);

struct Step {
    shader: &'static str,
    workgroups: [u32; 3],
    buffers: Vec<BufferId>,
    push_constants: Vec<u8>,
}

struct Check {
    buffer: BufferId,
    /// Whether the word at an index may have a value.
    accepts: Box<dyn Fn(usize, u32) -> bool>,
    /// The fraction of words that may be wrong, where rounding decides a branch.
    outliers: f64,
}

pub struct Job {
    pub random: fastrand::Rng,
    contents: Vec<Vec<u8>>,
    steps: Vec<Step>,
    checks: Vec<Check>,
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

impl Job {
    pub fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(1), contents: Vec::new(), steps: Vec::new(), checks: Vec::new() }
    }

    pub fn random_words(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.random.u32(..)).collect()
    }

    pub fn random_floats(&mut self, count: usize, low: f32, high: f32) -> Vec<f32> {
        (0..count).map(|_| low + (high - low) * self.random.f32()).collect()
    }

    /// Nearly normal, with mean 0 and deviation 1.
    pub fn random_normal(&mut self) -> f32 {
        (0..3).map(|_| 2.0 * self.random.f32() - 1.0).sum()
    }

    pub fn bytes(&mut self, contents: Vec<u8>) -> BufferId {
        self.contents.push(contents);
        BufferId(self.contents.len() - 1)
    }

    pub fn words(&mut self, contents: &[u32]) -> BufferId {
        self.bytes(to_bytes(contents))
    }

    pub fn floats(&mut self, contents: &[f32]) -> BufferId {
        self.bytes(contents.iter().flat_map(|value| value.to_ne_bytes()).collect())
    }

    pub fn output(&mut self, words: usize) -> BufferId {
        self.words(&vec![UNWRITTEN; words])
    }

    /// Adds a dispatch of `shaders/bench/SHADER.comp`.
    pub fn dispatch(&mut self, shader: &'static str, [x, y]: [usize; 2], buffers: &[BufferId], push: &[u32]) {
        let workgroups = [x as u32, y as u32, 1];
        self.steps.push(Step { shader, workgroups, buffers: buffers.to_vec(), push_constants: to_bytes(push) });
    }

    pub fn expect(&mut self, buffer: BufferId, outliers: f64, accepts: impl Fn(usize, u32) -> bool + 'static) {
        self.checks.push(Check { buffer, accepts: Box::new(accepts), outliers });
    }

    pub fn expect_words(&mut self, buffer: BufferId, expected: Vec<u32>) {
        self.expect(buffer, 0.0, move |index, word| word == expected[index]);
    }

    /// The tolerance is absolute for values below 1, and relative above.
    pub fn expect_floats(&mut self, buffer: BufferId, expected: Vec<f64>, tolerance: f64) {
        self.expect(buffer, 0.0, move |index, word| {
            (f64::from(f32::from_bits(word)) - expected[index]).abs() <= tolerance * expected[index].abs().max(1.0)
        });
    }

    fn check(&self, buffers: &[Buffer]) -> anyhow::Result<()> {
        for &Check { buffer: BufferId(id), ref accepts, outliers } in &self.checks {
            let words = to_words(&buffers[id].read());
            let wrong: Vec<_> = (0..words.len()).filter(|&index| !accepts(index, words[index])).collect();
            ensure!(
                wrong.len() as f64 <= outliers * words.len() as f64
                    && wrong.iter().all(|&index| words[index] != UNWRITTEN),
                "{} of the {} words of buffer {id} are wrong, first word {}",
                wrong.len(),
                words.len(),
                wrong[0],
            );
        }
        Ok(())
    }

    /// Runs the job on the loader's first driver, with no features on: robust access would slow the peers down.
    pub fn measure(&self) -> anyhow::Result<Times> {
        // SAFETY: this is the system's Vulkan loader.
        let gpu = Gpu::with_options(&unsafe { ash::Entry::load() }?, GpuOptions::default())?;
        let buffers = self.contents.iter().map(|contents| gpu.buffer(contents)).collect::<Result<Vec<_>, _>>()?;
        let bindings: Vec<Vec<_>> =
            self.steps.iter().map(|step| step.buffers.iter().map(|id| &buffers[id.0]).collect()).collect();
        let mut first_uses = BTreeMap::new();
        for (index, step) in self.steps.iter().enumerate() {
            first_uses.entry(step.shader).or_insert(index);
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/bench");
        let compile = |shader| tools::glslang(&folder.join(format!("{shader}.comp")), &["--target-env", "vulkan1.1"]);
        let modules = first_uses.keys().map(compile).collect::<Result<Vec<_>, _>>()?;

        // Some drivers put off compiling until a pipeline first runs, so the cold time includes one workgroup of each.
        let start = Instant::now();
        let mut kernels = BTreeMap::new();
        for ((&shader, &index), module) in first_uses.iter().zip(&modules) {
            let options = KernelOptions { buffers: bindings[index].len() as u32, ..Default::default() };
            kernels.insert(shader, gpu.kernel(module, &options)?);
        }
        let dispatch = |index: usize| {
            let Step { shader, workgroups, ref push_constants, .. } = self.steps[index];
            Dispatch { kernel: &kernels[shader], buffers: &bindings[index], push_constants, workgroups }
        };
        let minimal: Vec<_> =
            first_uses.values().map(|&index| Dispatch { workgroups: [1; 3], ..dispatch(index) }).collect();
        gpu.record(&minimal)?.run()?;
        let cold = milliseconds(start);

        let batch = gpu.record(&Vec::from_iter((0..self.steps.len()).map(dispatch)))?;
        let submit = || {
            self.checks.iter().for_each(|check| buffers[check.buffer.0].write(&self.contents[check.buffer.0]));
            let start = Instant::now();
            batch.run().map(|()| milliseconds(start))
        };
        submit()?;
        self.check(&buffers)?;
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < MIN_SUBMITS || start.elapsed() < MIN_DURATION {
            samples.push(submit()?);
        }
        self.check(&buffers)?;
        Ok([median(samples), cold])
    }
}
