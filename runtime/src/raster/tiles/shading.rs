//! Rasterises and shades a geometry task's primitives in one tile.

use super::coverage::cover;
use super::stamps::Stamps;
use super::tile::Tile;
use crate::OutOfMemory;
use crate::raster::binning::binner::allowed_pixels;
use crate::raster::binning::bins::Bins;
use crate::raster::binning::setup::{PIXEL, PrimitiveType, ScreenPrimitive};
use crate::raster::kernels::{KernelRunner, Padded};
use crate::raster::linked_shaders::FragmentProgram;
use crate::raster::scene::GeometryContext;
use crate::raster::{Statistics, StencilValues};
use crate::shader::program::Frame;
use crate::simd::{prefetch, vectorized};
use fearless_simd::Simd;
use std::ops::Range;
use tachylite::abi::Buffer;
use tachylite::graphics::{FragmentArguments, KernelBuffer, MAX_LANES};

/// A tile's primitives are scattered in memory and may be in another core's cache, so they are prefetched this far
/// ahead.
const PRIMITIVES_AHEAD: usize = 4;

/// Draws one task's primitives in one tile.
pub(crate) struct TileRasterizer<'a, 'tile> {
    pub context: GeometryContext<'a>,
    pub kernel: &'a FragmentProgram,
    pub bins: &'a Bins,
    pub tile: &'a mut Tile<'tile>,
    pub stamps: &'a mut Stamps,
    pub frame: &'a mut Frame,
    pub statistics: &'a mut Statistics,
}

impl TileRasterizer<'_, '_> {
    /// Draws `primitives[own]`, which are the task's. The tile's other primitives are passed only for prefetching.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn draw(&mut self, primitives: &[&ScreenPrimitive], own: Range<usize>) -> Result<(), OutOfMemory> {
        let mut pending = own;
        while !pending.is_empty() {
            pending.start = match self.context.call.state.output.samples {
                2 => vectorized!(simd => self.stamp::<_, 2>(simd, primitives, pending.clone())),
                4 => vectorized!(simd => self.stamp::<_, 4>(simd, primitives, pending.clone())),
                8 => vectorized!(simd => self.stamp::<_, 8>(simd, primitives, pending.clone())),
                _ => vectorized!(simd => self.stamp::<_, 1>(simd, primitives, pending.clone())),
            };
            // SAFETY: the caller guarantees that the call's memory is valid.
            unsafe { self.run() }?;
        }
        Ok(())
    }

    /// Sets up primitives and finds their stamps until the stamp list is full. Gives the index of the next primitive.
    #[inline(always)]
    fn stamp<S: Simd, const SAMPLES: usize>(
        &mut self,
        simd: S,
        primitives: &[&ScreenPrimitive],
        own: Range<usize>,
    ) -> usize {
        let (state, bins, tile) = (&*self.context.call.state, self.bins, self.tile.pixels);
        let (lanes, vertex_words) = (self.kernel.program.invocations(), self.context.call.pipeline.words.count);
        let sample_bytes = self.kernel.per_sample.then(|| 4 * self.tile.layout.sheet(0, 0, 1));
        let needs_refining =
            state.stipple.is_some() || !state.sample_mask & ((1 << SAMPLES) - 1) != 0 || sample_bytes.is_some();
        let mut allowed = None;
        for (at, &primitive) in own.clone().zip(&primitives[own.clone()]) {
            if self.stamps.is_full() {
                return at;
            }
            if let Some(&later) = primitives.get(at + PRIMITIVES_AHEAD) {
                prefetch(std::slice::from_ref(later));
            }
            let key = (primitive.info.viewport, matches!(primitive.kind, PrimitiveType::Triangle));
            allowed.take_if(|(known, _)| *known != key);
            let (_, allowed) =
                *allowed.get_or_insert_with(|| (key, allowed_pixels(self.context, key.0, primitive.kind)));
            let outline = primitive.outline(state);
            // The plane equations' origin is close by, for precision. It ignores the scissor, so that depths do too.
            let bounds = outline.bounds(SAMPLES as u32).intersect(tile);
            let (pixels, origin) = (bounds.intersect(allowed), bounds.min);
            if pixels.is_empty() {
                continue;
            }
            for offset in primitive.vertices {
                prefetch(&bins.vertices[offset as usize / 4..][..vertex_words]);
            }
            self.stamps.add(
                origin,
                #[inline(always)]
                |setup, writer| {
                    let (centre, start) =
                        ([origin[0] * PIXEL + PIXEL / 2, origin[1] * PIXEL + PIXEL / 2], writer.len());
                    primitive.describe(simd, state, &bins.weights, centre, setup);
                    cover::<S, SAMPLES>(simd, &outline, pixels, lanes, writer);
                    if needs_refining {
                        writer.refine::<SAMPLES>(start, primitive, state, sample_bytes);
                    }
                },
            );
        }
        own.end
    }

    /// Runs the fragment kernel on the pending stamps.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    unsafe fn run(&mut self) -> Result<(), OutOfMemory> {
        let Some((invocations, [stamps, primitives])) = self.stamps.take() else { return Ok(()) };
        let call = self.context.call;
        self.statistics.fragment_invocations += if self.kernel.has_shader { invocations.into() } else { 0 };
        self.tile.prepare(self.kernel.uses, self.kernel.writes);
        let mut arguments = Padded::new(FragmentArguments {
            view_index: self.context.view,
            layer: self.tile.layer,
            blend_constants: call.state.blend_constants,
            depth_bounds: call.state.depth_bounds,
            stencil: call
                .state
                .stencil
                .map(|StencilValues { reference, compare_mask, write_mask }| [reference, compare_mask, write_mask]),
        });
        let mut counts = Padded::new([0u32; MAX_LANES]);
        let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
        records[KernelBuffer::Arguments as usize] = arguments.record();
        records[KernelBuffer::Work as usize] = stamps;
        records[KernelBuffer::Vertices as usize] = self.bins.vertices.record();
        records[KernelBuffer::Primitives as usize] = primitives;
        records[KernelBuffer::Tile as usize] = self.tile.memory.record();
        records[KernelBuffer::Counts as usize] = counts.record();
        // SAFETY: the call's memory is valid, and the buffers are borrowed here. Each stamp refers to a listed
        // primitive, whose vertices have the kernel's linkage, and the kernel was compiled for the tile's formats.
        let result =
            unsafe { KernelRunner { frame: self.frame, program: &self.kernel.program, call }.run(1, &records) };

        self.statistics.samples_passed += u64::from(counts.0.iter().fold(0u32, |sum, &count| sum.wrapping_add(count)));
        result
    }
}
