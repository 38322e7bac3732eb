//! The task and mesh shader stages: runs their workgroups, and assembles the primitives that mesh workgroups make.

use super::output::AssembledPrimitives;
use crate::fallible::TryGrow;
use crate::raster::Statistics;
use crate::raster::binning::bins::Bins;
use crate::raster::kernels::{KernelRunner, Padded, record_of};
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, GeometryContext, MeshRun};
use crate::shader::program::Runner;
use crate::{Grid, OutOfMemory, table_of};
use std::ops::Range;
use tachylite::abi::{BUFFER_PADDING, Buffer, RUNTIME_TABLE};
use tachylite::graphics::{KernelBuffer, MeshArguments, MeshLayout};

/// The words of `set_mesh_counts`.
pub(crate) const COUNT_WORDS: usize = 3;

/// Runs one workgroup of a task or mesh kernel, and gives the counts that it set.
///
/// # Safety
/// The runner's tables and the `given` buffers must be valid.
unsafe fn run_workgroup(
    runner: &mut Runner,
    arguments: MeshArguments,
    workgroup: [u32; 3],
    given: &[(KernelBuffer, Buffer)],
) -> [u32; COUNT_WORDS] {
    let (mut arguments, mut counts) = (Padded::new(arguments), Padded::new([0; COUNT_WORDS]));
    let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
    records[KernelBuffer::Arguments as usize] = arguments.record();
    records[KernelBuffer::Counts as usize] = counts.record();
    given.iter().for_each(|&(record, buffer)| records[record as usize] = buffer);
    runner.set_table(RUNTIME_TABLE, table_of(&records));
    // SAFETY: the caller's promise. The other buffers are local, and the last record is null.
    unsafe { runner.run(workgroup) };
    counts.0
}

/// Runs some workgroups of a task shader. For each that launches any mesh workgroups, `output` gets the size of their
/// grid and then the payload.
///
/// # Safety
/// The memory that the call names must be valid.
pub(crate) unsafe fn run_task_shader(
    mut kernel: KernelRunner,
    view: u32,
    (grid, workgroups): (Grid, Range<u64>),
    output: &mut Vec<u32>,
) -> Result<(), OutOfMemory> {
    let DrawCall { pipeline, draw, .. } = kernel.call;
    let (words, arguments) =
        (pipeline.payload_words().unwrap_or(0), MeshArguments { draw_index: draw.index, view_index: view });
    let mut runner = kernel.prepare()?;
    runner.set_workgroup_count(grid.count);
    output.clear();
    for workgroup in grid.ids(workgroups) {
        let start = output.len();
        output.try_grow(COUNT_WORDS + words + BUFFER_PADDING / 4)?;
        output.resize(start + COUNT_WORDS + words, 0);
        let payload = record_of(output)?.subrange(4 * (start + COUNT_WORDS) as u64, u64::MAX);
        // SAFETY: the caller vouches for the call's memory, and the payload is borrowed here.
        let counts = unsafe { run_workgroup(&mut runner, arguments, workgroup, &[(KernelBuffer::Inputs, payload)]) };
        output[start..][..COUNT_WORDS].copy_from_slice(&counts);
        if counts.contains(&0) {
            output.truncate(start);
        }
    }
    Ok(())
}

/// One thread's buffer for the records of a mesh workgroup's primitives. The vertices go straight into the bins.
#[derive(Default)]
pub(crate) struct MeshShaderOutput {
    records: Vec<u32>,
}

impl MeshShaderOutput {
    /// Runs the mesh shader's workgroups in `runs`, and bins their primitives.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn run(
        &mut self,
        mut kernel: KernelRunner,
        context: GeometryContext,
        (runs, payloads): (&[MeshRun], &OutputBuffer),
        assembled: &mut AssembledPrimitives,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let DrawCall { pipeline, draw, .. } = context.call;
        let (layout, words) = (pipeline.mesh().expect("there is a mesh shader"), pipeline.words.count);
        let (arguments, first_word) =
            (MeshArguments { draw_index: draw.index, view_index: context.view }, bins.vertices.used);
        let mut runner = kernel.prepare()?;
        assembled.start(&bins.vertices);
        assembled.start_id_run(0)?;
        self.records.try_resize(layout.max_primitives as usize * layout.record_words(), 0)?;
        for MeshRun { grid, workgroups, payload } in runs {
            let payload = payloads.record().subrange(4 * payload.start as u64, 4 * payload.len() as u64);
            runner.set_workgroup_count(grid.count);
            for workgroup in grid.ids(workgroups.clone()) {
                let start = bins.vertices.used;
                let vertices = bins.vertices.append(layout.max_vertices as usize, words)?;
                let end = bins.vertices.used;
                bins.vertices[start..end].fill(0);
                self.records.fill(0);
                let given = [
                    (KernelBuffer::Inputs, payload),
                    (KernelBuffer::Vertices, vertices.subrange(0, 4 * (end - start) as u64)),
                    (KernelBuffer::Primitives, record_of(&mut self.records)?),
                ];
                // SAFETY: the caller vouches for the call's memory, and the buffers are borrowed here.
                let [vertices, primitives, _] = unsafe { run_workgroup(&mut runner, arguments, workgroup, &given) };
                let [vertices, primitives] = [vertices.min(layout.max_vertices), primitives.min(layout.max_primitives)];
                bins.vertices.used = start + vertices as usize * words;
                let numbers = ((start - first_word) / words) as u32..((bins.vertices.used - first_word) / words) as u32;
                self.assemble(context.call, layout, primitives as usize, numbers, assembled, &mut bins.vertices)?;
                statistics.mesh_invocations += u64::from(layout.invocations);
                statistics.mesh_primitives += u64::from(primitives);
            }
        }
        assembled.finish(context, 0, 0, bins, statistics)
    }

    /// Lists a workgroup's first `count` primitives, without those that are culled or name a vertex that it lacks.
    /// `numbers` are those of its vertices, which are the last of `vertices`.
    ///
    /// A primitive that has outputs of its own gets a copy of its provoking vertex to hold them, since that is where the
    /// rasteriser looks for all that is flat.
    fn assemble(
        &self,
        call: &DrawCall,
        layout: &MeshLayout,
        count: usize,
        numbers: Range<u32>,
        assembled: &mut AssembledPrimitives,
        vertices: &mut OutputBuffer,
    ) -> Result<(), OutOfMemory> {
        let (words, last_corner) = (call.pipeline.words.count, call.topology.corners() - 1);
        let (first_word, mut copy) = (vertices.used - numbers.end as usize * words, numbers.end);
        let provoking = if call.state.last_vertex_provokes { last_corner } else { 0 };
        assembled.primitives.try_grow(count)?;
        if !layout.attributes.is_empty() {
            vertices.append(count, words)?;
        }
        for record in self.records.chunks_exact(layout.record_words()).take(count) {
            let mut corners = [record[0], record[1], record[2]];
            let is_whole = corners[0].max(corners[1]).max(corners[2]) < numbers.len() as u32;
            if !is_whole || layout.cull.is_some_and(|word| record[word] != 0) {
                continue;
            }
            corners = corners.map(|index| numbers.start + index);
            if !layout.attributes.is_empty() {
                let [from, to] = [corners[provoking], copy].map(|number| first_word + number as usize * words);
                vertices.copy_within(from..from + words, to);
                layout.attributes.iter().for_each(|&(word, place)| vertices[to + place] = record[word]);
                (corners[provoking], copy) = (copy, copy + 1);
            }
            assembled.primitives.push([corners[0], corners[last_corner.min(1)], corners[last_corner]]);
        }
        vertices.used = first_word + copy as usize * words;
        Ok(())
    }
}
