//! Runs ray tracing shaders on batches of invocations, and carries out the calls that those make.
//!
//! All the invocations of a batch wait while their calls run, one [`Level`] further down. The calls are sorted by
//! shader, and each shader runs once, on a batch of those that chose it.

use super::launch::Launch;
use super::{Fault, MAX_RECURSION, halves, joined};
use crate::host::Words;
use crate::program::Frame;
use smallvec::SmallVec;
use std::mem::offset_of;
use tachylite::abi::rays::{Hit, Instance, Invocation, Query, Report, Trace};
use tachylite::ir::{Service, Stage};
use tachylite::spirv::RayFlags;

/// More of the thread's own stack than one level of calls takes. With less left, it goes on in a new segment.
const LEVEL_STACK_BYTES: usize = 256 << 10;
const STACK_SEGMENT_BYTES: usize = 2 << 20;

/// A ray, or the work of a ray generation or callable shader. Several shaders may run for it in turn.
#[derive(Default)]
pub(super) struct Task {
    launch_id: [u32; 3],
    query: Query,
    record_offset: u32,
    record_stride: u32,
    miss_index: u32,
    /// The caller's payload or callable data.
    call_data: Words,
    /// The variable that the running shader has named for its next call.
    lent: Words,
    /// Those of the committed hit, if that is a box.
    attributes: SmallVec<[u32; 4]>,
    verdict: Verdict,
}

/// What an any-hit shader has made of the candidate.
#[derive(Clone, Copy, Default, PartialEq)]
enum Verdict {
    #[default]
    Accept,
    Ignore,
    Terminate,
}

/// A shader to run for a task.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub shader: u32,
    pub task: usize,
    /// The device address of its record's data.
    pub record: u64,
}

impl Task {
    pub fn new(launch_id: [u32; 3]) -> Self {
        Self { launch_id, ..Self::default() }
    }

    /// What a task that this one's shader has asked for starts as.
    fn callee(&self) -> Self {
        Self { call_data: self.lent, ..Self::new(self.launch_id) }
    }

    /// Tells an invocation what it is for.
    #[inline]
    fn enter(&mut self, stage: Stage, call: Call, launch_size: [u32; 3], words: Words) {
        words.write(offset_of!(Invocation, launch_id), &self.launch_id);
        words.write(offset_of!(Invocation, launch_size), &launch_size);
        words.write(offset_of!(Invocation, record), &halves(call.record));
        if !matches!(stage, Stage::RayGeneration | Stage::Callable) {
            words.write(offset_of!(Invocation, ray), &self.query.ray);
            words.write(offset_of!(Invocation, hit), self.hit(stage));
        }
        // What an earlier shader lent ended with it, unless that is waiting for this one.
        if stage != Stage::AnyHit {
            self.lent = Words::default();
        }
    }

    fn has_flag(&self, flag: RayFlags) -> bool {
        self.query.ray.flags & flag.bits() != 0
    }

    /// The hit that the shaders of a stage are about.
    fn hit(&self, stage: Stage) -> &Hit {
        if matches!(stage, Stage::AnyHit | Stage::Intersection) { &self.query.candidate } else { &self.query.committed }
    }

    /// Commits the candidate unless it was ignored, and says whether it did.
    fn settle(&mut self) -> bool {
        let verdict = std::mem::take(&mut self.verdict);
        if verdict != Verdict::Ignore {
            self.query.committed = self.query.candidate;
            if verdict == Verdict::Terminate || self.has_flag(RayFlags::TERMINATE_ON_FIRST_HIT_KHR) {
                self.query.progress = Query::FINISHED;
            }
        }
        verdict != Verdict::Ignore
    }
}

/// A depth of nesting at which shaders can run.
pub(super) struct Level<'a> {
    pub launch: &'a Launch<'a>,
    /// How many rays deep it is.
    pub depth: u32,
    /// What the levels above have left of the stack.
    pub stack_left: u64,
    /// The frames that those are not using.
    pub frames: &'a mut Vec<Frame>,
}

impl Level<'_> {
    /// Runs calls, of which there are at most a batch. It leaves them sorted by shader.
    pub fn run(&mut self, tasks: &mut [Task], calls: &mut [Call]) -> Result<(), Fault> {
        let launch = self.launch;
        calls.sort_unstable_by_key(|call| (call.shader, call.task));
        for calls in calls.chunk_by(|a, b| a.shader == b.shader).take_while(|_| !launch.flag.is_raised()) {
            let shader = calls[0].shader as usize;
            let stack_left = self.stack_left.checked_sub(launch.pipeline.shaders[shader].stack_bytes());
            let stack_left = stack_left.ok_or(Fault::StackOverflow(launch.stack_bytes))?;
            let mut frame = self.frames.pop().unwrap_or_default();
            let mut batch = Batch {
                below: Level { launch, depth: self.depth, stack_left, frames: self.frames },
                stage: launch.pipeline.shaders[shader].stage,
                tasks,
                calls,
                queue: Queue::default(),
            };
            let mut runner = frame.prepare(launch.programs[shader], launch.header)?;
            // SAFETY: a launch has a valid header, and the batch is left alone until the shader has returned.
            unsafe { runner.run_batch(calls.len() as u32, &raw mut batch as u64) };
            drop(runner);
            self.frames.push(frame);
        }
        Ok(())
    }

    fn trace(&mut self, rays: &mut [Task]) -> Result<(), Fault> {
        let (launch, mut calls) = (self.launch, Vec::with_capacity(rays.len()));
        loop {
            advance(launch, rays, &mut calls)?;
            if calls.is_empty() || launch.flag.is_raised() {
                break;
            }
            self.run(rays, &mut calls)?;
            for Call { task, .. } in calls.drain(..) {
                // An intersection shader has settled each of its hits as it reported it.
                if rays[task].query.candidate.shape == Hit::TRIANGLE {
                    rays[task].settle();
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

    /// Has the any-hit shaders judge what some tasks' intersection shaders have reported, and answers those.
    fn report(&mut self, tasks: &mut [Task], reports: &[(usize, Words)]) -> Result<(), Fault> {
        let mut calls = Vec::new();
        for &(index, words) in reports {
            let (Report { t, kind, .. }, task) = (words.read(0), &mut tasks[index]);
            (task.query.candidate.t, task.query.candidate.kind) = (t, kind);
            if !(task.query.ray.t_min..=task.query.committed.t).contains(&t) {
                task.verdict = Verdict::Ignore;
            } else if task.query.candidate.is_opaque == 0 {
                calls.extend(hit_call(self.launch, Stage::AnyHit, task, index)?);
            }
        }
        self.run(tasks, &mut calls)?;
        for &(index, words) in reports {
            let task = &mut tasks[index];
            let is_accepted = task.settle();
            if is_accepted {
                task.attributes = task.lent.iter().collect();
            }
            let is_last = task.query.progress == Query::FINISHED;
            words.write(0, &Report { is_accepted: is_accepted.into(), is_last: is_last.into(), ..words.read(0) });
        }
        Ok(())
    }
}

/// Takes each ray to its end, or to a candidate for which a shader must run. Its stacks are not kept during calls.
#[inline(never)]
fn advance(launch: &Launch, rays: &mut [Task], calls: &mut Vec<Call>) -> Result<(), Fault> {
    let mut tracer = launch.tracer();
    for (task, ray) in rays.iter_mut().enumerate() {
        while ray.query.progress != Query::FINISHED {
            tracer.proceed(&mut ray.query, launch.pipeline.ray_flags)?;
            if ray.query.progress == Query::SUSPENDED {
                let is_box = ray.query.candidate.shape == Hit::BOX;
                if let Some(call) =
                    hit_call(launch, if is_box { Stage::Intersection } else { Stage::AnyHit }, ray, task)?
                {
                    calls.push(call);
                    break;
                }
                if !is_box {
                    ray.settle();
                }
            }
        }
    }
    Ok(())
}

fn hit_call(launch: &Launch, stage: Stage, ray: &Task, task: usize) -> Result<Option<Call>, Fault> {
    let (hit, structure) = (ray.hit(stage), launch.addresses.span(joined(ray.query.ray.structure)));
    let first: u32 = structure.get_or_zero(hit.instance as usize + offset_of!(Instance, record_offset));
    let record =
        u64::from(first) + u64::from(hit.geometry) * u64::from(ray.record_stride) + u64::from(ray.record_offset);
    launch.call(stage, record, task)
}

/// What the invocations of a batch have asked for since they last resumed.
#[derive(Default)]
struct Queue {
    rays: Vec<Task>,
    callees: Vec<Task>,
    calls: Vec<Call>,
    reports: Vec<(usize, Words)>,
}

/// The invocations that a workgroup is running.
pub(crate) struct Batch<'a> {
    below: Level<'a>,
    stage: Stage,
    tasks: &'a mut [Task],
    /// One for each invocation.
    calls: &'a [Call],
    queue: Queue,
}

impl Batch<'_> {
    pub fn serve(&mut self, service: Service, invocations: impl Iterator<Item = (usize, Words)>) -> Result<(), Fault> {
        if service == Service::Resume {
            return stacker::maybe_grow(LEVEL_STACK_BYTES, STACK_SEGMENT_BYTES, || self.resume());
        }
        let (launch, queue) = (self.below.launch, &mut self.queue);
        for (index, words) in invocations {
            let call = self.calls[index];
            let task = &mut self.tasks[call.task];
            match service {
                Service::Enter => task.enter(self.stage, call, launch.size, words),
                Service::TakeCallData => words.fill(task.call_data.iter()),
                Service::ReturnCallData => task.call_data.fill(words.iter()),
                Service::TakeAttributes => match task.hit(self.stage) {
                    Hit { shape: Hit::TRIANGLE, barycentrics, .. } => words.write(0, barycentrics),
                    _ if self.stage == Stage::AnyHit => words.fill(task.lent.iter()),
                    _ => words.fill(task.attributes.iter().copied()),
                },
                Service::Lend => task.lent = words,
                Service::Trace => {
                    let Trace { ray, t_max, record_offset, record_stride, miss_index } = words.read(0);
                    let committed = Hit { t: t_max, ..Hit::default() };
                    queue.rays.reserve(self.calls.len() - queue.rays.len());
                    queue.rays.push(Task {
                        query: Query { progress: Query::FRESH, ray, committed, ..Query::default() },
                        record_offset: record_offset % 16,
                        record_stride: record_stride % 16,
                        miss_index: miss_index % (1 << 16),
                        ..task.callee()
                    });
                }
                Service::Call => {
                    queue.calls.extend(launch.call(
                        Stage::Callable,
                        words.read::<u32>(0).into(),
                        queue.callees.len(),
                    )?);
                    queue.callees.push(task.callee());
                }
                Service::Report => queue.reports.push((call.task, words)),
                Service::Ignore => task.verdict = Verdict::Ignore,
                Service::Terminate => task.verdict = Verdict::Terminate,
                Service::Clock | Service::Print | Service::Proceed | Service::Resume => {
                    unreachable!("{service:?} is served elsewhere")
                }
            }
        }
        Ok(())
    }

    /// Every wave asks for this, and the first finds all the work.
    fn resume(&mut self) -> Result<(), Fault> {
        let Queue { mut rays, mut callees, mut calls, reports } = std::mem::take(&mut self.queue);
        if !rays.is_empty() {
            let Level { launch, depth, stack_left, ref mut frames } = self.below;
            // GPUs only size their stacks by the pipeline's depth, and programs that state too little mostly run.
            if depth == MAX_RECURSION {
                return Err(Fault::Recursion);
            } else if depth == launch.pipeline.max_recursion {
                launch.note_recursion(self.calls[0].shader, rays.iter().map(|ray| ray.launch_id));
            }
            Level { launch, depth: depth + 1, stack_left, frames }.trace(&mut rays)?;
        }
        self.below.run(&mut callees, &mut calls)?;
        self.below.report(self.tasks, &reports)
    }
}
