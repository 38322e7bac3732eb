//! Runs ray tracing shaders on batches of invocations, and executes their traces, callable calls and intersection
//! reports.
//!
//! This is wavefront scheduling, made recursive. All the invocations of a batch wait while their calls run, one
//! [`CallLevel`] deeper. The calls are sorted by shader, and each shader runs once, on a batch of the calls that chose
//! it.

use super::context::{LaunchContext, ShaderCall};
use super::{Fault, MAX_RECURSION};
use crate::bvh::layout::{from_halves, halves};
use crate::shader::program::Frame;
use crate::shader::services::{PrivateWords, RayCalls, WaveWords};
use smallvec::SmallVec;
use std::mem::offset_of;
use tachylite::abi::rays::{BATCH, Hit, Instance, Invocation, Query, Report, Trace};
use tachylite::ir::{Service, Stage};
use tachylite::spirv::RayFlags;

/// An upper bound on the thread stack that one level of calls takes. With less left, the stack grows by a new segment.
const LEVEL_STACK_BYTES: usize = 256 << 10;
const STACK_SEGMENT_BYTES: usize = 2 << 20;

/// The state of one ray, or of one ray generation or callable invocation. Several shaders may run for a ray in turn.
#[derive(Default)]
pub(super) struct RayTask {
    launch_id: [u32; 3],
    query: Query,
    record_offset: u32,
    record_stride: u32,
    miss_index: u32,
    /// The caller's payload or callable data.
    call_data: PrivateWords,
    /// The payload, callable data or hit attributes that the running shader passes to its next call or report.
    lent: PrivateWords,
    /// The hit attributes of the committed hit, if an intersection shader reported it.
    attributes: SmallVec<[u32; 4]>,
    any_hit_result: AnyHitResult,
}

/// An any-hit shader's decision on the candidate.
#[derive(Clone, Copy, Default, PartialEq)]
enum AnyHitResult {
    #[default]
    Accept,
    Ignore,
    Terminate,
}

impl RayTask {
    #[inline(always)]
    pub fn new(launch_id: [u32; 3]) -> Self {
        Self { launch_id, ..Self::default() }
    }

    /// The initial state of a callable invocation that this task's shader starts.
    #[inline(always)]
    fn callee(&self) -> Self {
        Self { call_data: self.lent, ..Self::new(self.launch_id) }
    }

    /// Makes a new task the ray that the [`Trace`] in `words` describes. Filling it in place saves a large copy.
    #[inline(always)]
    fn start_ray(&mut self, caller: &Self, words: PrivateWords) {
        (self.launch_id, self.call_data) = (caller.launch_id, caller.lent);
        let Trace { ray, t_max, record_offset, record_stride, miss_index } = words.read(0);
        (self.query.progress, self.query.ray, self.query.committed.t) = (Query::FRESH, ray, t_max);
        (self.record_offset, self.record_stride) = (record_offset % 16, record_stride % 16);
        self.miss_index = miss_index % (1 << 16);
    }

    /// Writes a starting invocation's built-in inputs.
    #[inline(always)]
    fn enter(&mut self, stage: Stage, call: ShaderCall, launch_size: [u32; 3], words: PrivateWords) {
        words.write(offset_of!(Invocation, launch_id), &self.launch_id);
        words.write(offset_of!(Invocation, launch_size), &launch_size);
        words.write(offset_of!(Invocation, record), &halves(call.record));
        if !matches!(stage, Stage::RayGeneration | Stage::Callable) {
            words.write(offset_of!(Invocation, ray), &self.query.ray);
            words.write(offset_of!(Invocation, hit), self.hit(stage));
        }
        // The previous shader's variable ended with that shader. An any-hit shader is the exception: it reads the
        // attributes of the intersection shader that is waiting for it.
        if stage != Stage::AnyHit {
            self.lent = PrivateWords::default();
        }
    }

    fn has_flag(&self, flag: RayFlags) -> bool {
        self.query.ray.flags & flag.bits() != 0
    }

    /// The hit that the shaders of a stage see.
    fn hit(&self, stage: Stage) -> &Hit {
        if matches!(stage, Stage::AnyHit | Stage::Intersection) { &self.query.candidate } else { &self.query.committed }
    }

    /// Commits the candidate unless it was ignored, and says whether it did.
    fn commit_candidate(&mut self) -> bool {
        let any_hit_result = std::mem::take(&mut self.any_hit_result);
        if any_hit_result != AnyHitResult::Ignore {
            self.query.committed = self.query.candidate;
            if any_hit_result == AnyHitResult::Terminate || self.has_flag(RayFlags::TERMINATE_ON_FIRST_HIT_KHR) {
                self.query.progress = Query::FINISHED;
            }
        }
        any_hit_result != AnyHitResult::Ignore
    }
}

/// One level of nested shader calls.
pub(super) struct CallLevel<'a> {
    pub launch: &'a LaunchContext<'a>,
    /// The ray recursion depth.
    pub depth: u32,
    /// The bytes of the pipeline stack that the callers have left.
    pub stack_left: u64,
    /// The frames that the callers are not using.
    pub frames: &'a mut Vec<Frame>,
}

impl CallLevel<'_> {
    /// Runs at most one batch of calls, and leaves them sorted by shader.
    pub fn run(&mut self, tasks: &mut [RayTask], calls: &mut [ShaderCall]) -> Result<(), Fault> {
        let launch = self.launch;
        calls.sort_unstable_by_key(|call| u64::from(call.shader) << 32 | call.task as u64);
        for calls in calls.chunk_by(|a, b| a.shader == b.shader).take_while(|_| !launch.flag.is_raised()) {
            let shader = calls[0].shader as usize;
            let stack_left = self.stack_left.checked_sub(launch.pipeline.shaders[shader].stack_bytes());
            let stack_left = stack_left.ok_or(Fault::StackOverflow(launch.stack_bytes))?;
            let mut frame = self.frames.pop().unwrap_or_default();
            let mut batch = RayBatch {
                below: CallLevel { launch, depth: self.depth, stack_left, frames: self.frames },
                stage: launch.pipeline.shaders[shader].stage,
                tasks,
                calls,
                pending: PendingCalls::default(),
            };
            let mut batch: &mut dyn RayCalls = &mut batch;
            let mut runner = frame.prepare(&launch.programs[shader], launch.header)?;
            // SAFETY: a launch has a valid header, and the batch is left alone until the shader has returned.
            unsafe { runner.run_batch(calls.len() as u32, &raw mut batch as u64) };
            drop(runner);
            self.frames.push(frame);
        }
        Ok(())
    }

    /// Traces rays to their end, running intersection and any-hit shaders on the way, and then closest-hit or miss
    /// shaders.
    fn trace(&mut self, rays: &mut [RayTask]) -> Result<(), Fault> {
        let (launch, mut calls) = (self.launch, Vec::with_capacity(rays.len()));
        loop {
            advance(launch, rays, &mut calls)?;
            if calls.is_empty() || launch.flag.is_raised() {
                break;
            }
            self.run(rays, &mut calls)?;
            for ShaderCall { task, .. } in calls.drain(..) {
                // An intersection shader's hits were already committed or ignored as it reported them.
                if rays[task].query.candidate.shape == Hit::TRIANGLE {
                    rays[task].commit_candidate();
                }
            }
        }
        for (task, ray) in rays.iter().enumerate() {
            calls.extend(match ray.query.committed.shape {
                Hit::NONE => launch.call(Stage::Miss, ray.miss_index.into(), task)?,
                _ if ray.has_flag(RayFlags::SKIP_CLOSEST_HIT_SHADER_KHR) => None,
                _ => hit_call(launch, Stage::ClosestHit, ray, task)?,
            });
        }
        self.run(rays, &mut calls)
    }

    /// Runs the any-hit shaders on the hits that intersection shaders have reported, and writes back whether each was
    /// accepted.
    fn report(&mut self, tasks: &mut [RayTask], reports: &[(usize, PrivateWords)]) -> Result<(), Fault> {
        let mut calls = Vec::new();
        for &(index, words) in reports {
            let (Report { t, kind, .. }, task) = (words.read(0), &mut tasks[index]);
            (task.query.candidate.t, task.query.candidate.kind) = (t, kind);
            if !(task.query.ray.t_min..=task.query.committed.t).contains(&t) {
                task.any_hit_result = AnyHitResult::Ignore;
            } else if task.query.candidate.is_opaque == 0 {
                calls.extend(hit_call(self.launch, Stage::AnyHit, task, index)?);
            }
        }
        self.run(tasks, &mut calls)?;
        for &(index, words) in reports {
            let task = &mut tasks[index];
            let is_accepted = task.commit_candidate();
            if is_accepted {
                task.attributes = task.lent.iter().collect();
            }
            let is_last = task.query.progress == Query::FINISHED;
            words.write(0, &Report { is_accepted: is_accepted.into(), is_last: is_last.into(), ..words.read(0) });
        }
        Ok(())
    }
}

/// Traverses each ray to its end, or to a candidate that needs a shader. It is not inlined, so that the traversal's
/// state is off the thread's stack during nested calls.
#[inline(never)]
fn advance(launch: &LaunchContext, rays: &mut [RayTask], calls: &mut Vec<ShaderCall>) -> Result<(), Fault> {
    // The rays that await a shader, a bit for each.
    let (mut tracer, mut waiting) = (launch.tracer(), 0u64);
    const { assert!(BATCH <= u64::BITS) };
    while !launch.flag.is_raised() {
        let mut queries = SmallVec::<[&mut Query; BATCH as usize]>::new();
        for (task, ray) in rays.iter_mut().enumerate() {
            if ray.query.progress != Query::FINISHED && waiting >> task & 1 == 0 {
                queries.push(&mut ray.query);
            }
        }
        if queries.is_empty() {
            break;
        }
        tracer.proceed(&mut queries)?;
        drop(queries);
        for (task, ray) in rays.iter_mut().enumerate() {
            if ray.query.progress == Query::SUSPENDED && waiting >> task & 1 == 0 {
                let is_box = ray.query.candidate.shape == Hit::BOX;
                match hit_call(launch, if is_box { Stage::Intersection } else { Stage::AnyHit }, ray, task)? {
                    Some(call) => {
                        calls.push(call);
                        waiting |= 1 << task;
                    }
                    None if is_box => {}
                    None => _ = ray.commit_candidate(),
                }
            }
        }
    }
    Ok(())
}

/// The call of a hit group's shader, by Vulkan's rule for indexing the shader binding table.
#[inline(always)]
fn hit_call(launch: &LaunchContext, stage: Stage, ray: &RayTask, task: usize) -> Result<Option<ShaderCall>, Fault> {
    let (hit, structure) = (ray.hit(stage), launch.addresses.span(from_halves(ray.query.ray.structure)));
    let first: u32 = structure.get_or_zero(hit.instance as usize + offset_of!(Instance, record_offset));
    let record =
        u64::from(first) + u64::from(hit.geometry) * u64::from(ray.record_stride) + u64::from(ray.record_offset);
    launch.call(stage, record, task)
}

/// The calls that a batch's invocations have requested since they last resumed.
#[derive(Default)]
struct PendingCalls {
    rays: Vec<RayTask>,
    callees: Vec<RayTask>,
    calls: Vec<ShaderCall>,
    reports: Vec<(usize, PrivateWords)>,
}

/// The invocations of one ray tracing shader that run together as a workgroup.
struct RayBatch<'a> {
    below: CallLevel<'a>,
    stage: Stage,
    tasks: &'a mut [RayTask],
    /// One for each invocation.
    calls: &'a [ShaderCall],
    pending: PendingCalls,
}

impl RayCalls for RayBatch<'_> {
    fn serve(&mut self, service: Service, wave: WaveWords) -> Result<(), Fault> {
        if service == Service::Resume {
            return stacker::maybe_grow(LEVEL_STACK_BYTES, STACK_SEGMENT_BYTES, || self.resume());
        }
        let Self { below: CallLevel { launch, .. }, stage, calls, ref mut tasks, ref mut pending } = *self;
        // A loop for each service is much faster than a choice of service for each invocation.
        macro_rules! each {
            (|$call:pat_param, $task:pat_param, $words:pat_param| $body:expr) => {
                for (index, $words) in wave.invocations() {
                    let ($call, $task) = (calls[index], &mut tasks[calls[index].task]);
                    $body;
                }
            };
        }
        match service {
            Service::Enter => each!(|call, task, words| task.enter(stage, call, launch.size, words)),
            Service::TakeCallData => each!(|_, task, words| words.copy_from(task.call_data)),
            Service::ReturnCallData => each!(|_, task, words| task.call_data.copy_from(words)),
            Service::TakeAttributes => each!(|_, task, words| match task.hit(stage) {
                Hit { shape: Hit::TRIANGLE, barycentrics, .. } => words.write(0, barycentrics),
                _ if stage == Stage::AnyHit => words.copy_from(task.lent),
                _ => words.fill(task.attributes.iter().copied()),
            }),
            Service::Lend => each!(|_, task, words| task.lent = words),
            Service::Trace => {
                pending.rays.reserve(calls.len() - pending.rays.len());
                let first = pending.rays.len();
                pending.rays.resize_with(first + wave.invocations().count(), RayTask::default);
                for (ray, (index, words)) in pending.rays[first..].iter_mut().zip(wave.invocations()) {
                    ray.start_ray(&tasks[calls[index].task], words);
                }
            }
            Service::Call => each!(|_, task, words| {
                let record = words.read::<u32>(0).into();
                pending.calls.extend(launch.call(Stage::Callable, record, pending.callees.len())?);
                pending.callees.push(task.callee());
            }),
            Service::Report => each!(|call, _, words| pending.reports.push((call.task, words))),
            Service::Ignore => each!(|_, task, _| task.any_hit_result = AnyHitResult::Ignore),
            Service::Terminate => each!(|_, task, _| task.any_hit_result = AnyHitResult::Terminate),
            Service::Clock
            | Service::Print
            | Service::Image
            | Service::DecodePage
            | Service::ReadTail
            | Service::WriteTail
            | Service::Proceed
            | Service::Resume => {
                unreachable!("{service:?} is served elsewhere")
            }
        }
        Ok(())
    }
}

impl RayBatch<'_> {
    /// Runs the pending calls. Every wave requests this after a barrier, and the first finds all the work.
    fn resume(&mut self) -> Result<(), Fault> {
        let PendingCalls { mut rays, mut callees, mut calls, reports } = std::mem::take(&mut self.pending);
        if !rays.is_empty() {
            let CallLevel { launch, depth, stack_left, ref mut frames } = self.below;
            // Only the device's limit is fatal. GPUs use the pipeline's depth just to size their stacks, so
            // applications that state too little mostly work there.
            if depth == MAX_RECURSION {
                return Err(Fault::Recursion(MAX_RECURSION));
            } else if depth == launch.pipeline.max_recursion {
                launch.note_recursion(self.calls[0].shader, rays.iter().map(|ray| ray.launch_id));
            }
            CallLevel { launch, depth: depth + 1, stack_left, frames }.trace(&mut rays)?;
        }
        self.below.run(&mut callees, &mut calls)?;
        self.below.report(self.tasks, &reports)
    }
}
