//! The vertex shader stage: runs the kernel, and lists the shaded primitives for a stage that follows.

use super::vertex_cache::VertexCache;
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::Statistics;
use crate::raster::kernels::{KernelRunner, Padded, record_of};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, PrimitiveRun};
use crate::shader::program::Frame;
use tachylite::abi::Buffer;
use tachylite::graphics::{KernelBuffer, MAX_LANES, VertexArguments};
use tachylite::ir::Slot;

pub(crate) struct VertexWork<'a> {
    /// The vertex indices, of which there is at least one. `shade_vertices` pads them to whole waves.
    pub indices: &'a mut Vec<u32>,
    /// Relative to the draw's first instance.
    pub instance: u32,
    pub view: u32,
}

/// Shades vertices, and adds them to `vertices`.
///
/// # Safety
/// The memory that the call names must be valid.
pub(crate) unsafe fn shade_vertices(
    frame: &mut Frame,
    call: &DrawCall,
    work: VertexWork,
    vertices: &mut OutputBuffer,
) -> Result<(), OutOfMemory> {
    let VertexWork { indices, instance, view } = work;
    let count = indices.len();
    indices.try_resize(count.next_multiple_of(MAX_LANES), indices[0])?;
    let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + Slot::LOCATIONS as usize + 1];
    let mut arguments = Padded::new(VertexArguments {
        count: count as u32,
        instance_index: call.draw.first_instance.wrapping_add(instance),
        base_vertex: call.draw.base_vertex(),
        base_instance: call.draw.first_instance,
        draw_index: call.draw.index,
        view_index: view,
        attributes: Default::default(),
    });
    for source in call.state.sources.iter().filter(|source| source.attribute.location < Slot::LOCATIONS) {
        let (location, mut buffer) = (usize::from(source.attribute.location), source.buffer);
        if source.attribute.per_instance {
            let element =
                u64::from(call.draw.first_instance) + u64::from(instance.checked_div(source.divisor).unwrap_or(0));
            let skipped = buffer.size.min(element.saturating_mul(source.stride.into()));
            buffer = Buffer { base: buffer.base + skipped, size: buffer.size - skipped };
        }
        let last_start = (buffer.size as u32).checked_sub(source.attribute.format.info().block_bytes);
        let elements = last_start
            .map_or(0, |start| start.checked_div(source.stride).map_or(u32::MAX, |last| last.saturating_add(1)));
        arguments.0.attributes[location] = [source.stride, elements];
        records[KernelBuffer::Attributes as usize + location] = buffer;
    }
    records[KernelBuffer::Arguments as usize] = arguments.record();
    records[KernelBuffer::Work as usize] = record_of(indices)?;
    records[KernelBuffer::Vertices as usize] = vertices.append(count, call.pipeline.vertex_words())?;
    // SAFETY: the caller vouches for the call's memory, and the other buffers are borrowed here.
    unsafe { KernelRunner { frame, program: &call.kernels.vertex, call }.run(1, &records) }
}

/// The input primitives of a tessellation control or a geometry kernel.
#[derive(Default)]
pub(crate) struct PrimitiveList {
    pub vertices: OutputBuffer,
    /// For each primitive, its id and then the byte offsets of its vertices.
    pub primitives: Vec<u32>,
}

impl PrimitiveList {
    pub fn clear(&mut self) {
        self.vertices.used = 0;
        self.primitives.clear();
    }

    /// Pads the list to whole waves with copies of the first primitive, and gives the number of real primitives.
    pub fn pad(&mut self, vertices: usize) -> Result<usize, OutOfMemory> {
        self.primitives.try_grow(MAX_LANES * (1 + vertices))?;
        let count = self.primitives.len() / (1 + vertices);
        (count..count.next_multiple_of(MAX_LANES)).for_each(|_| self.primitives.extend_from_within(..=vertices));
        Ok(count)
    }

    /// Replaces the contents with the primitives of `runs`, and runs the vertex shader on their vertices.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn assemble(
        &mut self,
        frame: &mut Frame,
        vertex_cache: &mut VertexCache,
        call: &DrawCall,
        view: u32,
        runs: &[PrimitiveRun],
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        self.clear();
        let (state, words) = (&call.state, call.pipeline.vertex_words());
        for runs in runs.chunk_by(|a, b| a.instance == b.instance) {
            let first = self.vertices.used as u32;
            vertex_cache.indices.clear();
            for run in runs {
                // SAFETY: the caller guarantees that the call's index buffer is valid.
                let slots = unsafe { vertex_cache.add(call, run) }?;
                self.primitives.try_grow(run.primitives.len() * (1 + state.topology.vertices() as usize))?;
                for number in run.primitives.clone() {
                    self.primitives.push(run.first_id.wrapping_add(number));
                    state.topology.for_each_position(
                        number,
                        run.strip_primitives,
                        state.last_vertex_provokes,
                        |position| {
                            self.primitives.push(4 * (first + slots.at(position) * words as u32));
                        },
                    );
                }
            }
            statistics.vertex_invocations += vertex_cache.indices.len() as u64;
            let work = VertexWork { indices: &mut vertex_cache.indices, instance: runs[0].instance, view };
            // SAFETY: the caller guarantees that the call's memory is valid.
            unsafe { shade_vertices(frame, call, work, &mut self.vertices) }?;
        }
        Ok(())
    }
}
