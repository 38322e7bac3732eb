//! Runs a geometry task: takes a slice of a draw through the pre-rasterisation shader stages and into the bins.

use super::geometry_shader::GeometryShaderOutput;
use super::mesh_shader::MeshShaderOutput;
use super::output::AssembledPrimitives;
use super::tessellation::{ControlOutput, Patches, TessellationScratch};
use super::vertex_cache::VertexCache;
use super::vertex_shader::{PrimitiveList, VertexWork, shade_vertices};
use crate::fallible::TryGrow;
use crate::raster::binning::bins::Bins;
use crate::raster::kernels::KernelRunner;
use crate::raster::output_buffer::OutputBuffer;
use crate::raster::scene::{DrawCall, GeometryContext, MeshRun, PatchSlice, PrimitiveRun};
use crate::raster::{Statistics, Topology};
use crate::shader::program::Frame;
use crate::{OutOfMemory, Program};

/// A task's input: primitives of the draw, slices of tessellated patches, or mesh workgroups and their payloads.
pub(crate) enum GeometryInput<'a> {
    Runs(&'a [PrimitiveRun]),
    Slices(&'a [PatchSlice], &'a Patches),
    Meshes(&'a [MeshRun], &'a OutputBuffer),
}

/// One thread's scratch memory for geometry tasks.
#[derive(Default)]
pub(crate) struct GeometryScratch {
    vertex_cache: VertexCache,
    tessellation: TessellationScratch,
    /// The input of a tessellation control or a geometry shader.
    inputs: PrimitiveList,
    geometry_shader: GeometryShaderOutput,
    mesh_shader: MeshShaderOutput,
    assembled: AssembledPrimitives,
}

impl GeometryScratch {
    /// Runs the vertex and the tessellation control shader on runs of patches.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn control(
        &mut self,
        frame: &mut Frame,
        (call, program): (&DrawCall, &Program),
        view: u32,
        runs: &[PrimitiveRun],
        output: &mut ControlOutput,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        // SAFETY: the caller guarantees that the call's memory is valid.
        unsafe {
            self.inputs.assemble(frame, &mut self.vertex_cache, call, view, runs, statistics)?;
            self.tessellation.control(frame, (call, program), view, &mut self.inputs, output)
        }
    }

    /// Runs a task, and gives the number of vertices that a geometry shader emitted.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn run(
        &mut self,
        frame: &mut Frame,
        context: GeometryContext,
        input: GeometryInput,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<usize, OutOfMemory> {
        let GeometryContext { call, view, .. } = context;
        // SAFETY: the caller guarantees that the call's memory is valid.
        unsafe {
            match input {
                GeometryInput::Runs(runs) if call.kernels.geometry.is_some() => {
                    self.inputs.assemble(frame, &mut self.vertex_cache, call, view, runs, statistics)
                }
                GeometryInput::Runs(runs) => self.shade_and_bin(frame, context, runs, bins, statistics),
                GeometryInput::Slices(slices, patches) => {
                    self.evaluate(frame, context, slices, patches, bins, statistics)
                }
                GeometryInput::Meshes(runs, payloads) => {
                    let kernel =
                        KernelRunner { frame, program: call.kernels.mesh.as_ref().expect("it has meshes"), call };
                    self.mesh_shader.run(kernel, context, (runs, payloads), &mut self.assembled, bins, statistics)
                }
            }?;
            let Some(program) = &call.kernels.geometry else { return Ok(0) };
            self.geometry_shader.run(
                KernelRunner { frame, program, call },
                context,
                &mut self.inputs,
                &mut self.assembled,
                bins,
                statistics,
            )
        }
    }

    /// The path for a call with no tessellation or geometry shader: vertices are shaded straight into the bins.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn shade_and_bin(
        &mut self,
        frame: &mut Frame,
        context: GeometryContext,
        runs: &[PrimitiveRun],
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (Self { vertex_cache, assembled, .. }, GeometryContext { call, view, .. }) = (self, context);
        let (topology, last_provokes) = (call.topology, call.state.last_vertex_provokes);
        for runs in runs.chunk_by(|a, b| a.instances == b.instances) {
            vertex_cache.indices.clear();
            assembled.start(&bins.vertices);
            for run in runs {
                // SAFETY: the index buffer is valid.
                let slots = unsafe { vertex_cache.add(call, run) }?;
                assembled.start_id_run(run.first_id.wrapping_add(run.primitives.start))?;
                assembled.primitives.try_grow(run.primitives.len())?;
                if topology == Topology::TriangleList {
                    assembled.primitives.extend_from_slice(slots.all.as_chunks().0);
                } else {
                    let corners = |number| topology.positions(number, last_provokes).map(|position| slots.at(position));
                    assembled.primitives.extend(run.primitives.clone().map(corners));
                }
            }
            let (instances, vertices) = (runs[0].instances.clone(), vertex_cache.indices.len());
            assembled.replicate_for_instances(instances.len() as u32, vertices as u32)?;
            statistics.vertex_invocations += (vertices * instances.len()) as u64;
            let work = VertexWork { indices: &mut vertex_cache.indices, instances, view };
            // SAFETY: the call's memory is valid.
            unsafe { shade_vertices(frame, call, work, &mut bins.vertices) }?;
            assembled.finish(context, 0, 1, bins, statistics)?;
        }
        Ok(())
    }

    /// Tessellates and evaluates slices of patches. The output goes to the geometry shader if there is one, and
    /// otherwise into the bins.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn evaluate(
        &mut self,
        frame: &mut Frame,
        context: GeometryContext,
        slices: &[PatchSlice],
        patches: &Patches,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (Self { tessellation, inputs, assembled, .. }, GeometryContext { call, view, .. }) = (self, context);
        let kernel =
            KernelRunner { frame, program: call.kernels.evaluation.as_ref().expect("the call tessellates"), call };
        let words = call.pipeline.evaluation_words();
        if let Some(emission) = call.pipeline.emission() {
            inputs.clear();
            tessellation.tessellate(call, patches, slices, |id, primitives, first| {
                inputs.primitives.try_grow(primitives.len() * (1 + emission.input_vertices as usize))?;
                for points in primitives {
                    let offsets = points.map(|point| 4 * words as u32 * (first + u32::from(point)));
                    inputs.primitives.push(id);
                    inputs.primitives.extend(&offsets[..emission.input_vertices as usize]);
                }
                Ok(())
            })?;
            // SAFETY: the call's memory is valid.
            return unsafe { tessellation.evaluate(kernel, view, patches, (&mut inputs.vertices, words), statistics) };
        }
        assembled.start(&bins.vertices);
        tessellation.tessellate(call, patches, slices, |id, primitives, first| {
            assembled.start_id_run(id)?;
            assembled
                .primitives
                .try_extend(primitives.iter().map(|points| points.map(|point| first + u32::from(point))))
        })?;
        // SAFETY: the call's memory is valid.
        unsafe { tessellation.evaluate(kernel, view, patches, (&mut bins.vertices, words), statistics) }?;
        assembled.finish(context, 0, 0, bins, statistics)
    }
}
