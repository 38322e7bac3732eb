//! `vkCmdTraceRaysKHR`: runs a pipeline's ray generation shader over a grid, which threads claim a batch at a time.

use super::Fault;
use super::batch::{CallLevel, RayTask};
use super::context::{LaunchContext, ShaderCall, ShaderTables};
use super::pipeline::Pipeline;
use crate::memory::tables::AddressMap;
use crate::shader::program::Frame;
use crate::tasks::cancellation::CancelFlag;
use crate::tasks::graph::Plan;
use crate::{Backend, Dispatcher};
use tachylite::abi::rays::{BATCH, PACKET_RAYS};
use tachylite::ir::Stage;

/// How many frames a thread keeps after a launch.
const MAX_KEPT_FRAMES: usize = 64;
/// Only the outermost of those keep their page caches, which are large.
const MAX_KEPT_IMAGE_CACHES: usize = 4;
/// A rectangle is listed in vertical strips of this width, so that each packet of rays is a square.
const STRIP_WIDTH: u32 = PACKET_RAYS.isqrt();

impl Pipeline {
    /// Runs the ray generation shader `size` times, with a stack of at least `stack_bytes`. A fault cancels the
    /// dispatcher.
    ///
    /// # Safety
    /// As for [`Dispatcher::dispatch`], but the programs are the pipeline's ray tracing shaders.
    pub unsafe fn launch(&self, dispatcher: &mut Dispatcher, tables: ShaderTables, size: [u32; 3], stack_bytes: u32) {
        let header = &{ *dispatcher.header() };
        // SAFETY: the caller vouches for the tables, and the dispatcher keeps its flag alive.
        let (addresses, flag) = unsafe { (AddressMap::new(&header.tables), CancelFlag::of(header)) };
        let programs: Result<Vec<_>, _> =
            self.shaders.iter().map(|shader| shader.variants.choose(addresses, &header.push_constants)).collect();
        let Ok(programs) = programs else { return flag.fail(Fault::OutOfMemory) };
        let backend = programs.first().map_or(Backend::Interpreter, |program| program.backend());
        let stack_bytes = self.stack_bytes(stack_bytes);
        let launch =
            LaunchContext { pipeline: self, programs, header, addresses, flag, size, stack_bytes, tables, backend };
        let rects = LaunchRects::new(size);
        let pipeline = self.shaders.first().map(|shader| shader.variants.pipeline());
        let name =
            std::fmt::from_fn(|f| write!(f, "trace rays: {}", pipeline.map(|it| it.unique()).unwrap_or_default()));
        let outcome = dispatcher.graph.run(Plan::new(&name), rects.count().min(1 << 62), |scratch, tasks| {
            let frames = &mut scratch.get::<Frame>()?.nested;
            let mut claimed = std::iter::from_fn(|| tasks.claim());
            let outcome = claimed.try_for_each(|rect| launch.generate(rects.ids(rect.start), frames));
            frames.drain(..frames.len().saturating_sub(MAX_KEPT_FRAMES));
            frames.iter_mut().rev().skip(MAX_KEPT_IMAGE_CACHES).for_each(Frame::forget_images);
            outcome.unwrap_or_else(|fault| flag.fail(fault));
            Ok(())
        });
        outcome.unwrap_or_else(|error| flag.fail(Fault::from(error)));
    }
}

impl LaunchContext<'_> {
    fn generate(&self, ids: impl Iterator<Item = [u32; 3]>, frames: &mut Vec<Frame>) -> Result<(), Fault> {
        let Some(call) = self.call(Stage::RayGeneration, 0, 0)? else { return Ok(()) };
        let mut tasks = Vec::with_capacity(BATCH as usize);
        ids.for_each(|id| tasks.push(RayTask::new(id)));
        let mut calls: Vec<ShaderCall> = (0..tasks.len()).map(|task| ShaderCall { task, ..call }).collect();
        CallLevel { launch: self, depth: 0, stack_left: self.stack_bytes, frames }.run(&mut tasks, &mut calls)
    }
}

/// A launch, cut into rectangles of one batch each. They are as square as possible, since neighbouring rays tend to be
/// coherent.
struct LaunchRects {
    size: [u32; 3],
    extent: [u32; 2],
    counts: [u64; 3],
}

impl LaunchRects {
    fn new(size: [u32; 3]) -> Self {
        let [width, height, depth] = size;
        let clamp_len = |len: u32, max: u32| len.min(max).next_power_of_two();
        let columns = clamp_len(width, BATCH / clamp_len(height, BATCH.isqrt()));
        let extent = [columns, BATCH / columns];
        Self { size, extent, counts: [width.div_ceil(extent[0]), height.div_ceil(extent[1]), depth].map(u64::from) }
    }

    fn count(&self) -> u64 {
        self.counts.into_iter().fold(1, u64::saturating_mul)
    }

    fn ids(&self, rect: u64) -> impl Iterator<Item = [u32; 3]> {
        let (column, row) = (rect % self.counts[0], rect / self.counts[0]);
        let along = |axis: usize, rect: u64| {
            let start = rect as u32 * self.extent[axis];
            start..start.saturating_add(self.extent[axis]).min(self.size[axis])
        };
        let (xs, z) = (along(0, column), (row / self.counts[1]) as u32);
        let (ys, end) = (along(1, row % self.counts[1]), xs.end);
        let strip = move |left: u32| {
            let xs = left..left.saturating_add(STRIP_WIDTH).min(end);
            ys.clone().flat_map(move |y| xs.clone().map(move |x| [x, y, z]))
        };
        xs.step_by(STRIP_WIDTH as usize).flat_map(strip)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rectangles_cover_a_launch_once() {
        for size @ [width, height, depth] in [[1, 1, 1], [200, 1, 2], [1, 130, 1], [3, 50, 1], [19, 21, 3], [0, 5, 5]] {
            let rects = LaunchRects::new(size);
            assert!((0..rects.count()).all(|rect| rects.ids(rect).count() <= BATCH as usize));
            let mut ids: Vec<_> = (0..rects.count()).flat_map(|rect| rects.ids(rect)).collect();
            ids.sort_unstable();
            let all = (0..width).flat_map(|x| (0..height).flat_map(move |y| (0..depth).map(move |z| [x, y, z])));
            assert_eq!(ids, all.collect::<Vec<_>>());
        }
    }
}
