//! The end of a geometry task: captures its primitives for transform feedback, and passes them to the binner.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Statistics;
use crate::raster::binning::binner::{Binner, BinnerScratch};
use crate::raster::binning::bins::{Bins, CapturedPrimitives};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, GeometryContext};
use crate::simd::vectorized_wide;

/// The output primitives of the last pre-rasterisation stage. Their vertices are in the bins, from `first_word` on.
#[derive(Default)]
pub(crate) struct AssembledPrimitives {
    first_word: usize,
    /// Each primitive's vertex numbers, counted from `first_word`. A line or a point repeats its last vertex.
    pub primitives: Vec<[u32; 3]>,
    /// Where `PrimitiveId` restarts, at each strip or patch: the index of the first primitive, and its id.
    id_runs: Vec<(usize, u32)>,
    binner: BinnerScratch,
}

impl AssembledPrimitives {
    /// Starts an empty list, whose vertices will be those appended to `vertices` from now on.
    pub fn start(&mut self, vertices: &OutputBuffer) {
        self.first_word = vertices.used;
        self.primitives.clear();
        self.id_runs.clear();
    }

    pub fn start_id_run(&mut self, first_id: u32) -> Result<(), OutOfMemory> {
        self.id_runs.try_push((self.primitives.len(), first_id))
    }

    /// Appends a copy of the primitives for each instance after the first, with vertex numbers `vertices` higher.
    #[inline]
    pub fn replicate_for_instances(&mut self, instances: u32, vertices: u32) -> Result<(), OutOfMemory> {
        let (primitives, id_runs) = (self.primitives.len(), self.id_runs.len());
        self.primitives.try_grow(primitives * (instances as usize - 1))?;
        self.id_runs.try_grow(id_runs * (instances as usize - 1))?;
        for instance in 1..instances {
            let first = self.primitives.len();
            (0..id_runs).for_each(|at| self.id_runs.push((first + self.id_runs[at].0, self.id_runs[at].1)));
            (0..primitives).for_each(|at| self.primitives.push(self.primitives[at].map(|it| it + instance * vertices)));
        }
        Ok(())
    }

    /// Captures and bins the primitives, whose ids go up by `id_step` within a run: by zero if a run shares one id.
    pub fn finish(
        &mut self,
        context: GeometryContext,
        stream: u32,
        id_step: u32,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let DrawCall { state, kernels, .. } = context.call;
        statistics.generated[stream as usize] += self.primitives.len() as u64;
        if context.call.is_captured {
            self.capture(context, stream, bins)?;
        }
        let is_rasterized = kernels.fragment.is_some() && stream == state.rasterized_stream;
        if !is_rasterized || state.viewports.is_empty() {
            return Ok(());
        }
        let clipper_outputs = vectorized_wide!(context.level, simd => {
            let mut binner = Binner::new(context, bins, self.first_word);
            binner.bin_all(simd, &self.primitives, (&self.id_runs, id_step), &mut self.binner).map(|()| binner.clipper_outputs)
        })?;
        statistics.clipping_invocations += self.primitives.len() as u64;
        statistics.clipping_primitives += clipper_outputs;
        Ok(())
    }

    fn capture(
        &self,
        GeometryContext { call, step, .. }: GeometryContext,
        stream: u32,
        bins: &mut Bins,
    ) -> Result<(), OutOfMemory> {
        let (first, words) = (bins.captured_vertices.len(), call.pipeline.words.count as u32);
        let numbers = self.primitives.iter().flat_map(|numbers| &numbers[..call.topology.corners()]);
        bins.captured_vertices.try_grow(self.primitives.len() * call.topology.corners())?;
        bins.captured_vertices.extend(numbers.map(|number| self.first_word as u32 + number * words));
        let end = bins.captured_vertices.len();
        match bins.captured.last_mut() {
            Some(last) if (last.step, last.stream) == (step, stream) => last.vertices.end = end,
            _ => bins.captured.try_push(CapturedPrimitives { step, stream, vertices: first..end })?,
        }
        Ok(())
    }
}
