//! The vertex shader stage: runs the kernel, and lists the shaded primitives for a stage that follows.

use super::vertex_cache::VertexCache;
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::kernels::{KernelRunner, Padded, record_of};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, PrimitiveRun};
use crate::raster::{Draw, Statistics, VertexSource};
use crate::shader::program::Frame;
use std::ops::Range;
use tachylite::abi::Buffer;
use tachylite::graphics::{AttributeElements, KernelBuffer, MAX_LANES, VertexArguments};
use tachylite::ir::Slot;

pub(crate) struct VertexWork<'a> {
    /// The vertex indices of one instance, of which there is at least one. `shade_vertices` adds to them.
    pub indices: &'a mut Vec<u32>,
    /// Relative to the draw's first instance.
    pub instances: Range<u32>,
    pub view: u32,
}

/// Shades the vertices of each instance in turn, and adds them to `vertices`.
///
/// # Safety
/// The memory that the call names must be valid.
pub(crate) unsafe fn shade_vertices(
    frame: &mut Frame,
    call: &DrawCall,
    work: VertexWork,
    vertices: &mut OutputBuffer,
) -> Result<(), OutOfMemory> {
    let VertexWork { indices, mut instances, view } = work;
    let per_instance = indices.len();
    let mixed = if call.kernels.mixes_instances { instances.len() } else { 1 };
    let (count, padded) = (per_instance * mixed, (per_instance * mixed).next_multiple_of(MAX_LANES));
    indices.try_grow(2 * padded)?;
    (1..mixed).for_each(|_| indices.extend_from_within(..per_instance));
    indices.resize(padded, indices[0]);
    if call.kernels.mixes_instances {
        instances.clone().for_each(|instance| indices.extend(std::iter::repeat_n(instance, per_instance)));
        indices.resize(2 * padded, instances.start);
        instances.end = instances.start + 1;
    }

    let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + Slot::LOCATIONS as usize + 1];
    let mut arguments = Padded::new(VertexArguments {
        count: count as u32,
        instance: 0,
        base_vertex: call.draw.base_vertex(),
        base_instance: call.draw.first_instance,
        draw_index: call.draw.index,
        view_index: view,
        attributes: Default::default(),
    });
    for source in call.state.sources.iter().filter(|source| source.attribute.location < Slot::LOCATIONS) {
        let (location, (buffer, layout)) = (usize::from(source.attribute.location), source.elements(call.draw));
        arguments.0.attributes[location] = layout;
        // The kernel reads an element even if there is none, and then ignores it.
        let readable = if layout.elements == 0 { arguments.record() } else { buffer };
        records[KernelBuffer::Attributes as usize + location] = readable;
    }
    let lists = record_of(indices)?;
    records[KernelBuffer::Work as usize] = lists.subrange(0, 4 * padded as u64);
    records[KernelBuffer::Inputs as usize] = lists.subrange(4 * padded as u64, u64::MAX);
    let program = call.kernels.vertex.as_ref().expect("a call with vertices has a vertex shader");
    for instance in instances {
        arguments.0.instance = instance;
        records[KernelBuffer::Arguments as usize] = arguments.record();
        records[KernelBuffer::Vertices as usize] = vertices.append(count, call.pipeline.vertex_words())?;
        // SAFETY: the caller vouches for the call's memory, and the other buffers are borrowed here.
        unsafe { KernelRunner { frame, program, call }.run(1, &records) }?;
    }
    Ok(())
}

impl VertexSource {
    /// The buffer from the draw's first element on, and where the elements lie in it.
    #[inline]
    fn elements(&self, draw: &Draw) -> (Buffer, AttributeElements) {
        let Self { attribute, buffer, stride, divisor } = *self;
        let first = if attribute.per_instance { draw.first_instance } else { 0 };
        let buffer = buffer.subrange(u64::from(first) * u64::from(stride), u64::MAX);
        let last_start = (buffer.size as u32).checked_sub(attribute.format.info().block_bytes);
        let elements =
            last_start.map_or(0, |start| start.checked_div(stride).map_or(u32::MAX, |last| last.saturating_add(1)));
        (buffer, AttributeElements { stride, elements, divisor: if divisor == 0 { u32::MAX } else { divisor } })
    }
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
        for runs in runs.chunk_by(|a, b| a.instances == b.instances) {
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
            let work = VertexWork { indices: &mut vertex_cache.indices, instances: runs[0].instances.clone(), view };
            // SAFETY: the caller guarantees that the call's memory is valid.
            unsafe { shade_vertices(frame, call, work, &mut self.vertices) }?;
        }
        Ok(())
    }
}
