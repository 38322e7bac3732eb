//! A geometry job: takes some primitives through the stages before the rasteriser, and into the bins.

use super::binner::Binner;
use super::bins::Bins;
use super::clip::{Projected, Volume};
use super::feedback::Captured;
use super::listing::Listing;
use super::mesh::{Mesh, Vertices};
use super::patches::{Patches, Share, Tessellating};
use super::scene::{Call, Piece, Run};
use super::shading::{Kernel, VertexWork, shade_vertices};
use super::strips::Strips;
use super::{Statistics, Target, Topology};
use crate::fallible::TryGrow;
use crate::program::Frame;
use crate::simd::vectorized;
use crate::{OutOfMemory, Program};

/// What stays the same throughout a job.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub call: &'a Call,
    pub target: &'a Target,
    pub view: u32,
    /// The job's place in its scene.
    pub step: u32,
}

/// What a job starts from.
pub(super) enum Input<'a> {
    Runs(&'a [Run]),
    Pieces(&'a [Piece], &'a Patches),
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct Geometry {
    listing: Listing,
    tessellating: Tessellating,
    /// The input of a control or a geometry shader.
    mesh: Mesh,
    strips: Strips,
    assembled: Assembled,
}

impl Geometry {
    /// Runs the vertex and the control shader on some runs of patches.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn control(
        &mut self,
        frame: &mut Frame,
        (call, program): (&Call, &Program),
        view: u32,
        runs: &[Run],
        share: &mut Share,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe {
            self.mesh.assemble(frame, &mut self.listing, call, view, runs, statistics)?;
            self.tessellating.control(frame, (call, program), view, &mut self.mesh, share)
        }
    }

    /// Runs a job, and gives the number of vertices that a geometry shader emitted.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn run(
        &mut self,
        frame: &mut Frame,
        context: Context,
        input: Input,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<usize, OutOfMemory> {
        let Context { call, view, .. } = context;
        // SAFETY: the caller's promise.
        unsafe {
            match input {
                Input::Runs(runs) if call.kernels.geometry.is_some() => {
                    self.mesh.assemble(frame, &mut self.listing, call, view, runs, statistics)
                }
                Input::Runs(runs) => self.draw_runs(frame, context, runs, bins, statistics),
                Input::Pieces(pieces, patches) => self.evaluate(frame, context, pieces, patches, bins, statistics),
            }?;
            let Some(program) = &call.kernels.geometry else { return Ok(0) };
            self.strips.run(
                Kernel { frame, program, call },
                context,
                &mut self.mesh,
                &mut self.assembled,
                bins,
                statistics,
            )
        }
    }

    /// The way of a call that has only a vertex shader.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn draw_runs(
        &mut self,
        frame: &mut Frame,
        context: Context,
        runs: &[Run],
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (Self { listing, assembled, .. }, Context { call, view, .. }) = (self, context);
        let (topology, last_provokes) = (call.topology, call.state.last_vertex_provokes);
        for runs in runs.chunk_by(|a, b| a.instance == b.instance) {
            listing.indices.clear();
            assembled.start(&bins.vertices);
            for run in runs {
                // SAFETY: the index buffer is valid.
                let slots = unsafe { listing.add(call, run) }?;
                assembled.start_group(run.earlier.wrapping_add(run.primitives.start))?;
                assembled.primitives.try_grow(run.primitives.len())?;
                if topology == Topology::TriangleList {
                    assembled.primitives.extend_from_slice(slots.all.as_chunks().0);
                } else {
                    let corners = |number| topology.positions(number, last_provokes).map(|position| slots.at(position));
                    assembled.primitives.extend(run.primitives.clone().map(corners));
                }
            }
            statistics.vertex_invocations += listing.indices.len() as u64;
            let work = VertexWork { indices: &mut listing.indices, instance: runs[0].instance, view };
            // SAFETY: the call's memory is valid.
            unsafe { shade_vertices(frame, call, work, &mut bins.vertices) }?;
            assembled.finish(context, 0, 1, bins, statistics)?;
        }
        Ok(())
    }

    /// Tessellates pieces of patches, into the mesh if there is a geometry shader and otherwise into the bins.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn evaluate(
        &mut self,
        frame: &mut Frame,
        context: Context,
        pieces: &[Piece],
        patches: &Patches,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let (Self { tessellating, mesh, assembled, .. }, Context { call, view, .. }) = (self, context);
        let kernel = Kernel { frame, program: call.kernels.evaluation.as_ref().expect("the call tessellates"), call };
        let words = call.pipeline.evaluation_words();
        if let Some(emission) = call.pipeline.emission() {
            mesh.clear();
            tessellating.tessellate(call, patches, pieces, |id, primitives, first| {
                mesh.primitives.try_grow(primitives.len() * (1 + emission.input_vertices as usize))?;
                for points in primitives {
                    let offsets = points.map(|point| 4 * words as u32 * (first + u32::from(point)));
                    mesh.primitives.push(id);
                    mesh.primitives.extend(&offsets[..emission.input_vertices as usize]);
                }
                Ok(())
            })?;
            // SAFETY: the call's memory is valid.
            return unsafe { tessellating.evaluate(kernel, view, patches, (&mut mesh.vertices, words), statistics) };
        }
        assembled.start(&bins.vertices);
        tessellating.tessellate(call, patches, pieces, |id, primitives, first| {
            assembled.start_group(id)?;
            assembled
                .primitives
                .try_extend(primitives.iter().map(|points| points.map(|point| first + u32::from(point))))
        })?;
        // SAFETY: the call's memory is valid.
        unsafe { tessellating.evaluate(kernel, view, patches, (&mut bins.vertices, words), statistics) }?;
        assembled.finish(context, 0, 0, bins, statistics)
    }
}

/// Primitives of the last stage before the rasteriser, whose vertices are the latest in the bins.
#[derive(Default)]
pub(super) struct Assembled {
    first_word: usize,
    /// The corners of each, counted from the first of those vertices. A line or a point repeats its last.
    pub primitives: Vec<[u32; 3]>,
    /// The first primitive of each strip or patch, and its id.
    groups: Vec<(usize, u32)>,
    projected: Vec<Projected>,
}

impl Assembled {
    /// Starts again, with the vertices that are yet to be added.
    pub fn start(&mut self, vertices: &Vertices) {
        self.first_word = vertices.used;
        self.primitives.clear();
        self.groups.clear();
    }

    pub fn start_group(&mut self, first_id: u32) -> Result<(), OutOfMemory> {
        self.groups.try_push((self.primitives.len(), first_id))
    }

    /// Captures and bins the primitives, whose ids go up by `id_step` within a group.
    pub fn finish(
        &mut self,
        context: Context,
        stream: u32,
        id_step: u32,
        bins: &mut Bins,
        statistics: &mut Statistics,
    ) -> Result<(), OutOfMemory> {
        let Call { pipeline, state, kernels, .. } = context.call;
        if context.call.is_captured {
            self.capture(context, stream, bins)?;
        }
        let is_rasterized = kernels.fragment.is_some() && stream == state.rasterized_stream;
        let Some(viewport) = state.viewports.first().filter(|_| is_rasterized) else { return Ok(()) };

        let volume = Volume::new(&pipeline.words, state, viewport);
        let (vertices, words) = (self.first_word..bins.vertices.used, pipeline.words.count);
        self.projected.try_resize(self.projected.len().max(vertices.len() / words), Projected::default())?;
        let unclipped = vectorized!(simd => {
            volume.project_all(simd, &bins.vertices[vertices], words, &mut self.projected);
            let mut binner = Binner::new(context, bins, self.first_word);
            let ends = self.groups.iter().skip(1).map(|&(first, _)| first).chain([self.primitives.len()]);
            for (&(first, id), end) in self.groups.iter().zip(ends) {
                binner.take_all(simd, &self.primitives[first..end], &self.projected, id, id_step);
            }
            binner.unclipped
        });
        statistics.clipping_invocations += self.primitives.len() as u64;
        statistics.clipping_primitives += unclipped;
        Ok(())
    }

    fn capture(&self, Context { call, step, .. }: Context, stream: u32, bins: &mut Bins) -> Result<(), OutOfMemory> {
        let (first, words) = (bins.captured_vertices.len(), call.pipeline.words.count as u32);
        let slots = self.primitives.iter().flat_map(|slots| &slots[..call.topology.corners()]);
        bins.captured_vertices.try_grow(self.primitives.len() * call.topology.corners())?;
        bins.captured_vertices.extend(slots.map(|slot| self.first_word as u32 + slot * words));
        let end = bins.captured_vertices.len();
        match bins.captured.last_mut() {
            Some(last) if (last.step, last.stream) == (step, stream) => last.vertices.end = end,
            _ => bins.captured.try_push(Captured { step, stream, vertices: first..end })?,
        }
        Ok(())
    }
}
