//! The rasteriser's entry point: collects a render pass's commands into scenes, and starts each when it is full.

mod mesh_draws;

use super::attachment_key::AttachmentKey;
use super::draw_list::NewDraw;
use super::flush::{Flush, SceneOrder};
use super::geometry::feedback::FeedbackBuffers;
use super::geometry::tessellation::{PatchBatch, Patches, TASK_PATCHES};
use super::implicit_images::Expansion;
use super::scene::{ClearRect, PatchSlice, PrimitiveRun, Scene, SceneStep};
use super::state::TASK_PRIMITIVES;
use super::tiles::resolve::{Resolves, TileResolver};
use super::workspace::{Pools, Workspace};
use super::{AttachmentId, Draw, DrawState, LinkedShaders, MAX_PIXELS, Rect, RenderTarget, Statistics};
use crate::fallible::{TryGrow, headroom};
use crate::tasks::graph::Plan;
use crate::{Compiler, Dispatcher, Memory, OutOfMemory};
use fearless_simd::Level;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use tachylite::image::{ColorEncoder, Format};

/// A stippled line strip is one task, since its stipple counter carries on. Past this many lines the counter restarts.
const MAX_STIPPLED_LINES: u32 = 1 << 16;

/// Executes the render passes of one queue. It must always be given the same dispatcher, whose graph runs the scenes.
pub struct Renderer {
    target: RenderTarget,
    attachments: AttachmentKey,
    /// The images that have replaced the target's replicated attachments, if any.
    implicit_images: Option<Arc<Vec<Memory>>>,
    scene: Scene,
    /// Whether the scene has steps before a [`Self::region_barrier`].
    has_region_barrier: bool,
    batch: PatchBatch,
    patches: Patches,
    /// The output of each share of a batch of task workgroups.
    task_outputs: Vec<Mutex<Vec<u32>>>,
    /// `Some` while transform feedback is active.
    feedback: Option<FeedbackBuffers>,
    /// `Some` while an occlusion query is active.
    samples_passed: Option<Arc<AtomicU64>>,
    /// The memory that the attachments have in the render area.
    attachment_bytes: u64,
    pools: Arc<Pools>,
    order: SceneOrder,
    statistics: Statistics,
    level: Level,
    resolver: TileResolver,
    encoders: FxHashMap<Format, ColorEncoder>,
}

impl Renderer {
    /// A renderer that compiles its resolve kernels with `compiler`.
    pub fn new(compiler: Compiler) -> Self {
        Self {
            target: RenderTarget::default(),
            attachments: AttachmentKey::default(),
            implicit_images: None,
            scene: Scene::default(),
            has_region_barrier: false,
            batch: PatchBatch::default(),
            patches: Patches::default(),
            task_outputs: Vec::new(),
            feedback: None,
            samples_passed: None,
            attachment_bytes: 0,
            pools: Arc::default(),
            order: SceneOrder::new(),
            statistics: Statistics::default(),
            level: compiler.backend().simd_level(),
            resolver: TileResolver::new(compiler),
            encoders: FxHashMap::default(),
        }
    }

    /// Starts a pass.
    ///
    /// # Safety
    /// The target's memory must be valid until the pass has ended and [`Self::finish`] has returned, and the compiler's
    /// cache [trusted](crate::Program#trust). Until then, every method must be given the same dispatcher.
    pub unsafe fn begin(&mut self, mut target: RenderTarget) {
        target.area = target.area.intersect(Rect { min: [0; 2], max: [MAX_PIXELS as i32; 2] });
        self.scene.clear();
        self.order.begin_pass();
        self.has_region_barrier = false;
        self.attachment_bytes = target.bytes();
        (self.attachments, self.target, self.feedback) = (AttachmentKey::new(&target), target, None);
    }

    fn views(&self) -> impl Iterator<Item = u32> + use<> {
        crate::simd::bits(self.target.view_mask.max(1)).map(|view| view as u32)
    }

    /// Sets part of an attachment to a `value` as [`ColorEncoder`] takes it. With multiview, the views are cleared
    /// instead of `layers`.
    pub fn clear(
        &mut self,
        id: AttachmentId,
        value: [u32; 4],
        rect: Rect,
        layers: Range<u32>,
    ) -> Result<(), OutOfMemory> {
        let (attachment, rect) = (id.number(), rect.intersect(self.target.area));
        let Some(plane) = self.target.plane(attachment).filter(|_| !rect.is_empty()) else { return Ok(()) };
        let words = match self.encoders.get(&plane.format) {
            Some(encoder) => encoder.encode(value),
            None => {
                headroom()?;
                self.encoders.entry(plane.format).or_insert(ColorEncoder::new(plane.format)).encode(value)
            }
        };
        self.add_for_layers(layers, |layers| SceneStep::Clear(ClearRect { attachment, words, rect, layers }))
    }

    /// Adds a step for some layers, or with multiview one for each view.
    fn add_for_layers(
        &mut self,
        layers: Range<u32>,
        step: impl Fn(Range<u32>) -> SceneStep,
    ) -> Result<(), OutOfMemory> {
        if self.target.view_mask == 0 {
            self.scene.steps.try_push(step(layers.start..layers.end.min(self.target.layers)))
        } else {
            self.scene.steps.try_extend(self.views().map(|view| step(view..view + 1)))
        }
    }

    /// Draws with the dispatcher's present tables and push constants.
    ///
    /// # Safety
    /// The tables, what they point to, and the vertex and index buffers must stay valid and unchanged until the next
    /// [`Self::flush`] or [`Self::end`], and then until [`Self::finish`] has returned. The pipeline's shaders must be
    /// [trusted](crate::Program#trust).
    pub unsafe fn draw(
        &mut self,
        dispatcher: &mut Dispatcher,
        pipeline: &Arc<LinkedShaders>,
        state: &Arc<DrawState>,
        draw: Draw,
    ) -> Result<(), OutOfMemory> {
        let Some(topology) =
            pipeline.rasterized_topology(state.topology).filter(|_| draw.count != 0 && draw.instances != 0)
        else {
            return Ok(());
        };
        let (is_captured, counter) = (self.feedback.is_some(), self.samples_passed.clone());
        let new = NewDraw { pipeline, state, draw: &draw, topology, is_captured, samples_passed: counter.as_ref() };
        // SAFETY: the caller guarantees that the tables are valid.
        unsafe { self.add_call(dispatcher, new) }?;
        let primitives = state.topology.primitives(draw.count);
        // SAFETY: the caller guarantees that the index buffer is valid.
        unsafe {
            let is_small = primitives <= TASK_PRIMITIVES && !pipeline.amplifies();
            if is_small && (!state.primitive_restart || draw.strip_end(0) == draw.count) {
                self.add_whole_instances(dispatcher, new, primitives)?;
            } else {
                self.add_strips(dispatcher, new)?;
            }
        }
        if self.scene.is_full(self.attachment_bytes) { self.flush(dispatcher) } else { Ok(()) }
    }

    /// # Safety
    /// The dispatcher's tables must be valid.
    #[inline]
    unsafe fn add_call(&mut self, dispatcher: &mut Dispatcher, new: NewDraw) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        let addresses = unsafe { dispatcher.addresses() };
        if self.has_region_barrier && new.pipeline.reads_attachment_memory(&self.attachments, addresses) {
            self.flush(dispatcher)?;
        }
        self.scene.calls.push(new, dispatcher, &self.attachments)
    }

    /// Compiles what the scene's calls need, side by side, for a stage of the last call that runs ahead of the scene.
    ///
    /// # Safety
    /// The calls' tables must be valid.
    unsafe fn compile_calls(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        let calls = &mut self.scene.calls;
        // SAFETY: the caller's promise.
        let compile = |index| unsafe { calls.compile(index) };
        dispatcher
            .graph
            .map(Plan::new(&"compile"), 0..calls.new_kernels(), compile)?
            .into_iter()
            .try_for_each(|it| it)?;
        calls.forget_new_kernels();
        Ok(())
    }

    /// Adds a draw whose instances are each one strip of `primitives`, and fit in a task.
    #[inline]
    fn add_whole_instances(
        &mut self,
        dispatcher: &mut Dispatcher,
        new: NewDraw,
        primitives: u32,
    ) -> Result<(), OutOfMemory> {
        let Draw { count, instances: total, .. } = *new.draw;
        for view in self.views() {
            self.statistics.vertices += u64::from(count) * u64::from(total);
            self.statistics.primitives += u64::from(primitives) * u64::from(total);
            let mut first = 0;
            while first < total && primitives != 0 && !dispatcher.cancellation().is_cancelled() {
                if self.scene.is_full(self.attachment_bytes) {
                    self.flush_within_call(dispatcher, new)?;
                }
                let end = if total == 1 { 1 } else { total.min(first.saturating_add(TASK_PRIMITIVES / primitives)) };
                let (instances, strip_primitives) = (std::mem::replace(&mut first, end)..end, primitives);
                let run =
                    PrimitiveRun { instances, strip: 0, primitives: 0..primitives, strip_primitives, first_id: 0 };
                self.scene.add_run(new.pipeline, view, run)?;
            }
        }
        Ok(())
    }

    /// Adds any draw, a strip of an instance at a time.
    ///
    /// # Safety
    /// The index buffer must be valid.
    #[inline(never)]
    unsafe fn add_strips(&mut self, dispatcher: &mut Dispatcher, new: NewDraw) -> Result<(), OutOfMemory> {
        let NewDraw { pipeline, state, draw, topology, .. } = new;
        self.batch.clear();
        let max_run = match (pipeline.tessellation(), pipeline.emission()) {
            (Some(_), _) => TASK_PATCHES,
            (None, None) if state.stipple.is_some() && topology.corners() == 2 => MAX_STIPPLED_LINES,
            (None, _) => pipeline.task_primitives,
        };
        for (view, instance) in self.views().flat_map(|view| (0..draw.instances).map(move |instance| (view, instance)))
        {
            let (mut strip, mut first_id) = (0, 0);
            while strip < draw.count {
                // SAFETY: the caller guarantees that the index buffer is valid.
                let end = if state.primitive_restart { unsafe { draw.strip_end(strip) } } else { draw.count };
                let strip_primitives = state.topology.primitives(end - strip);
                for first in (0..strip_primitives).step_by(max_run as usize) {
                    let run = PrimitiveRun {
                        instances: instance..instance + 1,
                        strip,
                        primitives: first..strip_primitives.min(first.saturating_add(max_run)),
                        strip_primitives,
                        first_id,
                    };
                    if let Some(link) = pipeline.tessellation() {
                        self.batch.add(view, run)?;
                        if self.batch.is_full(link.patch_words()) {
                            self.run_batch(dispatcher, new)?;
                        }
                    } else {
                        if self.scene.is_full(self.attachment_bytes) {
                            self.flush_within_call(dispatcher, new)?;
                        }
                        self.scene.add_run(pipeline, view, run)?;
                    }
                }
                self.statistics.vertices += u64::from(end - strip);
                self.statistics.primitives += u64::from(strip_primitives);
                if dispatcher.cancellation().is_cancelled() {
                    return Ok(());
                }
                (strip, first_id) = (end.saturating_add(1), first_id + strip_primitives);
            }
        }
        if self.batch.patches != 0 {
            self.run_batch(dispatcher, new)?;
        }
        Ok(())
    }

    /// Runs the tessellation control stage on the pending batch, and adds its patches to the scene.
    fn run_batch(&mut self, dispatcher: &mut Dispatcher, new: NewDraw) -> Result<(), OutOfMemory> {
        if self.patches.is_full() && !self.scene.slices.is_empty() {
            self.flush_within_call(dispatcher, new)?;
        }
        if self.scene.slices.is_empty() {
            self.patches.clear();
        }
        // SAFETY: the caller of `draw` keeps the tables valid.
        let call = &unsafe {
            self.compile_calls(dispatcher).and_then(|()| self.scene.calls.resolve(self.scene.calls.len() - 1))
        }?;
        let batch = &self.batch;
        let (program, link) =
            call.kernels.control.as_deref().zip(call.pipeline.tessellation()).expect("the call tessellates");
        let (mut patch, mut word, patch_words) =
            (self.patches.patches.len() as u32, self.patches.words.used as u32, link.patch_words());
        let outputs = self.patches.append(batch, patch_words)?;
        let plan = Plan::new(&"tessellation control").shared_if(batch.patches > TASK_PATCHES as usize);
        let pools = &*self.pools;
        dispatcher.graph.run(plan, outputs.len() as u64, |scratch, tasks| {
            let frame = scratch.get()?;
            pools.with_workspace(|Workspace { geometry, statistics, .. }| {
                while let Some(index) = tasks.claim_one() {
                    tasks.note_draw(call.pipeline.name(), call.label);
                    let (task, output) = (&batch.tasks[index], &mut outputs[index].lock());
                    let runs = &batch.runs[task.runs.clone()];
                    // SAFETY: the caller of `draw` keeps the call's memory valid.
                    unsafe { geometry.control(frame, (call, program), task.view, runs, output, statistics) }?;
                }
                Ok(())
            })
        })?;
        drop(outputs);
        self.statistics.control_patches += batch.patches as u64;

        // Splitting a patch evaluates some of its points twice. That is worth it only to bound a geometry shader's
        // output.
        let max_slice = if new.pipeline.emission().is_some() { new.pipeline.task_primitives } else { u32::MAX };
        for task in 0..self.batch.tasks.len() {
            for _ in 0..self.batch.tasks[task].patches {
                let count = self.patches.patches[patch as usize].primitives;
                for first in (0..count).step_by(max_slice as usize) {
                    if self.scene.is_full(self.attachment_bytes) {
                        self.flush_within_call(dispatcher, new)?;
                    }
                    let primitives = first..count.min(first.saturating_add(max_slice));
                    self.scene.add_slice(
                        new.pipeline,
                        self.batch.tasks[task].view,
                        PatchSlice { patch, word, primitives },
                    )?;
                }
                (patch, word) = (patch + 1, word + patch_words as u32);
            }
        }
        self.batch.clear();
        Ok(())
    }

    /// Flushes in the middle of a draw, whose call carries over to the next scene.
    fn flush_within_call(&mut self, dispatcher: &mut Dispatcher, new: NewDraw) -> Result<(), OutOfMemory> {
        self.flush(dispatcher)?;
        self.scene.calls.push(new, dispatcher, &self.attachments)
    }

    /// Starts all the clears and draws so far.
    pub fn flush(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        self.expand_target(dispatcher)?;
        self.start_scene(dispatcher, Resolves::default(), 0)
    }

    /// Lets later fragments read, as input attachments, what earlier ones wrote at the same pixel. That costs nothing
    /// unless one of them reads from memory.
    pub fn region_barrier(&mut self) {
        self.has_region_barrier = !self.is_flushed();
    }

    /// Moves any replicated attachments to images that can hold their samples. It goes ahead of the present scene.
    fn expand_target(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        if self.target.replicated() == 0 || self.is_flushed() || self.target.area.is_empty() {
            return Ok(());
        }
        let Expansion { target, images, copies } = headroom().and_then(|()| self.target.expand())?;
        self.implicit_images = Some(Arc::new(images));
        let present = std::mem::take(&mut self.scene);
        let added = self.add_for_layers(0..self.target.layers, SceneStep::Resolve);
        let result = added.and_then(|()| self.start_scene(dispatcher, copies, u32::MAX));
        (self.scene, self.target) = (present, target);
        result
    }

    /// Waits for all that has been flushed.
    pub fn finish(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        let result = dispatcher.finish();
        self.order.clear();
        self.statistics += std::mem::take(&mut self.pools.statistics.lock());
        result
    }

    fn start_scene(
        &mut self,
        dispatcher: &mut Dispatcher,
        resolves: Resolves,
        discarded: u32,
    ) -> Result<(), OutOfMemory> {
        self.has_region_barrier = false;
        let Self { scene, patches, target, pools, feedback, statistics, order, .. } = self;
        if scene.steps.is_empty() {
            scene.clear();
            return Ok(());
        }
        order.wait_for_room(&mut dispatcher.graph, scene.bin_bytes).and(headroom()).inspect_err(|_| scene.clear())?;
        let (target, header) = (target.clone(), *dispatcher.header());
        let flush = Flush {
            scene: std::mem::take(scene),
            target,
            _implicit_images: self.implicit_images.clone(),
            header,
            pools: pools.clone(),
            level: self.level,
            resolves,
            discarded,
        };
        // SAFETY: the callers of `begin`, `draw` and `begin_feedback` keep the memory valid.
        unsafe { flush.start(&mut dispatcher.graph, order, patches, feedback.as_mut(), statistics) }?;
        *scene = pools.scenes.take().unwrap_or_default();
        Ok(())
    }

    /// Sets the counter to which the draws that follow add the samples that pass, if their state counts them. It is
    /// complete once they have been flushed and [`Self::finish`] has returned.
    pub fn count_samples(&mut self, counter: Option<Arc<AtomicU64>>) {
        self.samples_passed = counter;
    }

    /// Whether every draw so far has been flushed.
    pub fn is_flushed(&self) -> bool {
        self.scene.steps.is_empty()
    }

    /// Starts to capture the draws that follow.
    ///
    /// # Safety
    /// The buffers must be valid until [`Self::end_feedback`] or [`Self::end`], and smaller than 4 GiB.
    pub unsafe fn begin_feedback(&mut self, buffers: FeedbackBuffers) {
        self.feedback = Some(buffers);
    }

    /// Flushes and stops capturing. Gives the buffers, with their offsets past what was written.
    pub fn end_feedback(&mut self, dispatcher: &mut Dispatcher) -> Result<FeedbackBuffers, OutOfMemory> {
        let result = self.flush(dispatcher);
        result.and(Ok(self.feedback.take().unwrap_or_default()))
    }

    /// Flushes, and ends the pass.
    pub fn end(&mut self, dispatcher: &mut Dispatcher) -> Result<(), OutOfMemory> {
        let discarded = self.target.discards.iter().fold(self.target.replicated(), |bits, id| bits | 1 << id.number());
        let result = self.resolver.prepare(&self.target).and_then(|resolves| {
            // Such a scene may go through the tiles in several rounds.
            if self.scene.amplifies {
                self.expand_target(dispatcher)?;
            }
            if !resolves.is_empty() && !self.target.area.is_empty() {
                self.add_for_layers(0..self.target.layers, SceneStep::Resolve)?;
            }
            self.start_scene(dispatcher, resolves, discarded)
        });
        (self.target, self.implicit_images, self.feedback) = Default::default();
        result
    }

    /// The pipeline statistics up to the last [`Self::finish`].
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }
}
