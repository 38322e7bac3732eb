//! The geometry shader stage: runs the kernel, and assembles the strips that it emits into primitives.

use super::output::AssembledPrimitives;
use super::vertex_shader::PrimitiveList;
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Statistics;
use crate::raster::binning::bins::Bins;
use crate::raster::kernels::{KernelRunner, record_of};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::GeometryContext;
use tachylite::abi::Buffer;
use tachylite::graphics::{GeometryLayout, KernelBuffer};
use tachylite::ir::Capture;

/// Each call of the kernel takes as many waves as could emit this many words, so that its output stays in the cache.
const CHUNK_WORDS: usize = 1 << 14;

/// One thread's buffers for the kernel's output, which [`GeometryLayout`] describes.
#[derive(Default)]
pub(crate) struct GeometryShaderOutput {
    vertices: OutputBuffer,
    tags: OutputBuffer,
}

impl GeometryShaderOutput {
    /// Runs the geometry shader on `inputs`, and captures and bins its output. Gives the number of vertices emitted.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn run(
        &mut self,
        mut kernel: KernelRunner,
        context: GeometryContext,
        inputs: &mut PrimitiveList,
        assembled: &mut AssembledPrimitives,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<usize, OutOfMemory> {
        let pipeline = &context.call.pipeline;
        let (emission, words) = (pipeline.emission().expect("there is a geometry shader"), pipeline.words.count);
        let (lanes, first_word) = (emission.lanes as usize, bins.vertices.used);
        let wave_vertices = (emission.invocations * emission.rows()) as usize * lanes;
        let chunk = (CHUNK_WORDS / (wave_vertices * words)).max(1) * lanes;
        let total = inputs.pad(emission.input_vertices as usize)?;
        let list = record_of(&mut inputs.primitives)?;
        for first in (0..total).step_by(chunk) {
            let count = chunk.min(total - first);
            let capacity = count.div_ceil(lanes) * wave_vertices;
            let skipped = 4 * first as u64 * u64::from(1 + emission.input_vertices);
            (self.vertices.used, self.tags.used) = (0, 0);
            let records = [
                (KernelBuffer::Work, Buffer { base: list.base + skipped, size: list.size - skipped }),
                (KernelBuffer::Inputs, inputs.vertices.record()),
                (KernelBuffer::Vertices, self.vertices.append(capacity, words)?),
                (KernelBuffer::Tags, self.tags.append(capacity, 1)?),
            ];
            // SAFETY: the caller vouches for the call's memory, and the buffers are borrowed here.
            unsafe { kernel.run_on_primitives(count, context.view, 1, &records) }?;
            for stream in (0..Capture::STREAMS as u32).filter(|stream| emission.streams >> stream & 1 != 0) {
                assembled.start(&bins.vertices);
                self.assemble(context, emission, count, stream, assembled, &mut bins.vertices)?;
                statistics.geometry_primitives += assembled.primitives.len() as u64;
                assembled.finish(context, stream, 0, bins, statistics)?;
            }
        }
        statistics.geometry_invocations += total as u64 * u64::from(emission.invocations);
        Ok((bins.vertices.used - first_word) / words)
    }

    /// Compacts one stream's vertices into `vertices` and assembles their primitives, in order of input primitive and
    /// then of invocation.
    fn assemble(
        &self,
        GeometryContext { call, .. }: GeometryContext,
        emission: &GeometryLayout,
        count: usize,
        stream: u32,
        assembled: &mut AssembledPrimitives,
        vertices: &mut OutputBuffer,
    ) -> Result<(), OutOfMemory> {
        let (lanes, invocations, max) =
            (emission.lanes as usize, emission.invocations as usize, emission.max_vertices as usize);
        let (words, corners) = (call.pipeline.words.count, call.topology.corners() as u32);
        let (first_word, mut slot) = (vertices.used, 0u32);
        vertices.append(count * invocations * max, words)?;
        assembled.primitives.try_grow(count * invocations * max)?;
        let (from, to) = (self.vertices.as_chunks::<4>().0, vertices[first_word..].as_chunks_mut::<4>().0);
        for (wave, lane) in (0..count).map(|primitive| (primitive >> lanes.ilog2(), primitive & (lanes - 1))) {
            for invocation in 0..invocations {
                let first = (wave * invocations + invocation) * (max + 1) * lanes + lane;
                let mut strip = slot;
                // The row after the last vertex holds the count. It is clamped, since a cancelled kernel leaves
                // garbage.
                for index in (0..max.min(self.tags[first + max * lanes] as usize)).map(|row| first + row * lanes) {
                    let tag = self.tags[index];
                    if tag % GeometryLayout::STARTS_STRIP != stream {
                        continue;
                    }
                    if tag & GeometryLayout::STARTS_STRIP != 0 {
                        strip = slot;
                    }
                    (0..words / 4).for_each(|at| to[slot as usize * (words / 4) + at] = from[index * (words / 4) + at]);
                    slot += 1;
                    if let Some(number) = (slot - strip).checked_sub(corners) {
                        // Only a line's stipple needs to know where a strip starts.
                        if number == 0 && (corners == 2 || assembled.primitives.is_empty()) {
                            assembled.start_id_run(0)?;
                        }
                        let positions = call.topology.positions(number, call.state.last_vertex_provokes);
                        assembled.primitives.push(positions.map(|position| strip + position));
                    }
                }
            }
        }
        vertices.used = first_word + slot as usize * words;
        Ok(())
    }
}
