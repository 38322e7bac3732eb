//! A workload as plain data, and how it is timed and checked.

use anyhow::ensure;
use ash::vk::{self, BufferUsageFlags as Usage};
use glam::Vec4;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};
use tachylite_harness::tools::{self, stage_of, to_bytes, to_words};
use tachylite_harness::{CommandBatch, ComputeOptions, Dispatch, Draw, Gpu, GpuOptions};

const UNWRITTEN: u32 = 0xCDCD_CDCD;
const MIN_SUBMITS: usize = 5;
const MIN_DURATION: Duration = Duration::from_millis(500);

/// The width and the height of what is drawn.
pub const PICTURE: [u32; 2] = [1280, 720];

/// Two times in milliseconds. The *steady* time is the median of repeated submits. The *cold* time covers creating the
/// pipelines and running each once on minimal input.
pub type Times = [f64; 2];

/// One of a benchmark's buffers.
#[derive(Clone, Copy)]
pub struct BufferId(usize);

/// A dispatch or a draw. A benchmark has only one of the two kinds.
struct Call {
    /// The files of its stages.
    shaders: Vec<String>,
    /// The workgroups along two axes, or the vertices and the instances.
    counts: [u32; 2],
    /// The vertices of each primitive or patch, or one for a dispatch.
    primitive_vertices: u32,
    indices: Option<BufferId>,
    buffers: Vec<BufferId>,
    push_constants: Vec<u8>,
}

struct OutputCheck {
    buffer: BufferId,
    /// Given a word's index and value, returns whether the value is correct.
    accepts: Box<dyn Fn(usize, u32) -> bool>,
    /// The fraction of words that may be wrong, where rounding decides a branch.
    outliers: f64,
}

pub struct Benchmark {
    pub random: fastrand::Rng,
    contents: Vec<Vec<u8>>,
    calls: Vec<Call>,
    checks: Vec<OutputCheck>,
    /// If the benchmark draws, the buffer that the picture is copied to, and whether there is a depth test.
    picture: Option<(BufferId, bool)>,
    /// The side and the levels of a texture that every call can sample.
    pub texture: Option<(u32, BufferId)>,
    first_pass: Option<FirstPass>,
}

/// A pass with a depth test that comes before the picture's, which samples its attachments.
struct FirstPass {
    extent: [u32; 2],
    colors: &'static [vk::Format],
    /// How many of the calls it has.
    calls: usize,
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median of the times that `submit` gives, after one to warm up.
pub fn steady_time<E>(submit: impl Fn() -> Result<f64, E>) -> Result<f64, E> {
    submit()?;
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < MIN_SUBMITS || start.elapsed() < MIN_DURATION {
        samples.push(submit()?);
    }
    Ok(median(samples))
}

/// Calls `work` with the start index and the contents of each chunk of `len` items, on all cores.
pub fn par_chunks<T: Send>(items: &mut [T], len: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let chunks = Mutex::new((0..).step_by(len).zip(items.chunks_mut(len)));
    let drain = || std::iter::from_fn(|| chunks.lock().unwrap().next()).for_each(|(start, chunk)| work(start, chunk));
    thread::scope(|scope| {
        (1..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(drain));
        drain();
    });
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

impl Benchmark {
    pub fn new() -> Self {
        let (contents, calls, checks, picture, texture, first_pass) = Default::default();
        Self { random: fastrand::Rng::with_seed(1), contents, calls, checks, picture, texture, first_pass }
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
    pub fn dispatch(&mut self, shader: &str, workgroups: [usize; 2], buffers: &[BufferId], push: &[u32]) {
        let (shaders, counts) = (vec![format!("{shader}.comp")], workgroups.map(|count| count as u32));
        self.calls.push(Call {
            shaders,
            counts,
            primitive_vertices: 1,
            indices: None,
            buffers: buffers.into(),
            push_constants: to_bytes(push),
        });
    }

    /// Adds a draw of so many vertices and instances, with `shaders/bench/VERTEX.vert` and any `FRAGMENT.frag`.
    pub fn draw<'a>(
        &mut self,
        vertex: &str,
        fragment: impl Into<Option<&'a str>>,
        counts: [u32; 2],
        indices: Option<BufferId>,
        buffers: &[BufferId],
        push: &[u32],
    ) {
        let shaders =
            [format!("{vertex}.vert")].into_iter().chain(fragment.into().map(|it| format!("{it}.frag"))).collect();
        self.calls.push(Call {
            shaders,
            counts,
            primitive_vertices: 3,
            indices,
            buffers: buffers.into(),
            push_constants: to_bytes(push),
        });
    }

    /// Adds a draw of so many primitives or patches, of `primitive_vertices` vertices each, and so many instances, with
    /// these files in `shaders/bench`. With a mesh shader, the counts are of workgroups.
    pub fn draw_stages(
        &mut self,
        files: &[&str],
        primitive_vertices: u32,
        [count, instances]: [u32; 2],
        buffers: &[BufferId],
    ) {
        let (shaders, counts) =
            (files.iter().map(|&file| file.into()).collect(), [primitive_vertices * count, instances]);
        self.calls.push(Call {
            shaders,
            counts,
            primitive_vertices,
            indices: None,
            buffers: buffers.into(),
            push_constants: Vec::new(),
        });
    }

    /// Puts the draws so far into a pass of their own. Later draws find its colours, and then its depth, in set 1.
    pub fn end_first_pass(&mut self, extent: [u32; 2], colors: &'static [vk::Format]) {
        self.first_pass = Some(FirstPass { extent, colors, calls: self.calls.len() });
    }

    /// Sets the expected image. Draws are depth tested if `has_depth`, and otherwise blended. Each blend rounds, so a
    /// component may be off by four.
    pub fn expect_picture(&mut self, has_depth: bool, expected: Vec<Vec4>) {
        let buffer = self.output(expected.len());
        self.picture = Some((buffer, has_depth));
        self.expect(buffer, 0.0, move |index, word| {
            let drawn = Vec4::from_array(word.to_ne_bytes().map(f32::from));
            drawn.abs_diff_eq(255.0 * expected[index].min(Vec4::ONE), 4.0)
        });
    }

    pub fn expect(&mut self, buffer: BufferId, outliers: f64, accepts: impl Fn(usize, u32) -> bool + 'static) {
        self.checks.push(OutputCheck { buffer, accepts: Box::new(accepts), outliers });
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

    fn check(&self, read: impl Fn(usize) -> Vec<u32>) -> anyhow::Result<()> {
        for &OutputCheck { buffer: BufferId(id), ref accepts, outliers } in &self.checks {
            let words = read(id);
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

    /// The steady time of a routine that does the benchmark's one dispatch without a driver.
    pub fn measure_by_hand(&self, routine: impl Fn(&mut [Vec<u32>], &[u32])) -> anyhow::Result<f64> {
        let initial: Vec<_> = self.contents.iter().map(|bytes| to_words(bytes)).collect();
        let (buffers, push_constants) = (RefCell::new(initial.clone()), to_words(&self.calls[0].push_constants));
        let steady = steady_time(|| {
            let buffers = &mut *buffers.borrow_mut();
            self.checks.iter().for_each(|check| buffers[check.buffer.0].copy_from_slice(&initial[check.buffer.0]));
            let start = Instant::now();
            routine(buffers, &push_constants);
            anyhow::Ok(milliseconds(start))
        })?;
        self.check(|id| buffers.borrow()[id].clone()).map(|()| steady)
    }

    /// Runs the benchmark on the loader's first driver, with only the features that it needs: robust access would slow
    /// the peers down.
    pub fn measure(&self) -> anyhow::Result<Times> {
        let uses = |stage| self.calls.iter().flat_map(|call| &call.shaders).any(|file| stage_of(file) == stage);
        let core_features = vk::PhysicalDeviceFeatures::default()
            .tessellation_shader(uses(vk::ShaderStageFlags::TESSELLATION_CONTROL))
            .geometry_shader(uses(vk::ShaderStageFlags::GEOMETRY));
        let with_mesh_shaders = uses(vk::ShaderStageFlags::MESH_EXT);
        let options = GpuOptions { core_features, with_mesh_shaders, ..Default::default() };
        // SAFETY: this is the system's Vulkan loader.
        let gpu = Gpu::with_options(&unsafe { ash::Entry::load() }?, options)?;
        let usage = Usage::INDEX_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let buffer = |contents: &Vec<u8>| gpu.buffer_with_usage(contents, usage);
        let buffers = self.contents.iter().map(buffer).collect::<Result<Vec<_>, _>>()?;
        // SAFETY: the texture is dropped after the pipelines, which are declared below.
        let _texture =
            self.texture.map(|(side, levels)| unsafe { gpu.share_texture(side, &buffers[levels.0]) }).transpose()?;
        let target = self.picture.map(|(_, has_depth)| gpu.target(PICTURE, has_depth)).transpose()?;
        let first_target =
            self.first_pass.as_ref().map(|pass| gpu.sampled_target(pass.extent, pass.colors)).transpose()?;
        // SAFETY: as for the texture, and the first pass always runs first.
        let _attachments = first_target.as_ref().map(|target| unsafe { target.share() }).transpose()?;
        let first_calls = self.first_pass.as_ref().map_or(0, |pass| pass.calls);
        let target_of = |call: usize| if call < first_calls { &first_target } else { &target };
        let bindings: Vec<Vec<_>> =
            self.calls.iter().map(|call| call.buffers.iter().map(|id| &buffers[id.0]).collect()).collect();
        let mut first_uses = BTreeMap::new();
        for (index, call) in self.calls.iter().enumerate() {
            first_uses.entry(&call.shaders).or_insert(index);
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/bench");
        let version = if with_mesh_shaders { "vulkan1.2" } else { "vulkan1.1" };
        let compile = |file: &String| tools::glslang(&folder.join(file), &["--target-env", version]);
        let modules = first_uses.keys().map(|files| files.iter().map(compile).collect());
        let modules: Vec<Vec<_>> = modules.collect::<Result<_, _>>()?;

        // Some drivers put off compiling until a pipeline first runs, so the cold time includes one workgroup or one
        // primitive of each.
        let start = Instant::now();
        let mut pipelines = BTreeMap::new();
        for ((&shaders, &index), modules) in first_uses.iter().zip(&modules) {
            let buffers = bindings[index].len() as u32;
            let pipeline = match target_of(index) {
                Some(target) => {
                    let stages = shaders.iter().map(|file| stage_of(file)).zip(modules.iter().map(Vec::as_slice));
                    target.graphics_pipeline(&Vec::from_iter(stages), self.calls[index].primitive_vertices, buffers)
                }
                None => gpu.compute_pipeline(&modules[0], &ComputeOptions { buffers, ..Default::default() }),
            };
            pipelines.insert(shaders, pipeline?);
        }
        let record_pass = |calls: &[(usize, [u32; 2])]| {
            let draws = calls.iter().map(|&(index, counts)| {
                let Call { shaders, indices, push_constants, .. } = &self.calls[index];
                let indices = indices.map(|id| &buffers[id.0]);
                Draw { pipeline: &pipelines[shaders], buffers: &bindings[index], push_constants, indices, counts }
            });
            match target_of(calls[0].0) {
                Some(target) => gpu.record_pass(target, &Vec::from_iter(draws)),
                None => gpu.record(&Vec::from_iter(draws.map(
                    |Draw { pipeline, buffers, push_constants, counts: [x, y], .. }| Dispatch {
                        pipeline,
                        buffers,
                        images: &[],
                        push_constants,
                        workgroups: [x, y, 1],
                    },
                ))),
            }
        };
        let record = |mut calls: Vec<(usize, [u32; 2])>| {
            calls.sort_by_key(|&(index, _)| index);
            let passes = calls.chunk_by(|a, b| (a.0 < first_calls) == (b.0 < first_calls));
            passes.map(&record_pass).collect::<Result<Vec<_>, _>>()
        };
        let run = |batches: &[CommandBatch]| batches.iter().try_for_each(CommandBatch::run);

        run(&record(first_uses.values().map(|&index| (index, [self.calls[index].primitive_vertices, 1])).collect())?)?;
        let cold = milliseconds(start);

        let batches = record(self.calls.iter().map(|call| call.counts).enumerate().collect())?;
        let check = || {
            if let Some((target, (picture, _))) = target.as_ref().zip(self.picture) {
                target.copy_to(&buffers[picture.0])?;
            }
            self.check(|id| to_words(&buffers[id].read()))
        };
        let submit = || {
            self.checks.iter().for_each(|check| buffers[check.buffer.0].write(&self.contents[check.buffer.0]));
            let start = Instant::now();
            run(&batches).map(|()| milliseconds(start))
        };
        submit()?;
        check()?;
        let steady = steady_time(submit)?;
        check()?;
        Ok([steady, cold])
    }
}
