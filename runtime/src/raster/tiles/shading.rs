//! Calls stage kernels: passes them their buffers, runs the vertex kernel, and rasterises and shades a job's primitives
//! in a tile.

use super::coverage::cover;
use super::stamps::Stamps;
use super::tile::Tile;
use crate::fallible::TryGrow;
use crate::memory::tables::table_of;
use crate::raster::binning::binner::allowed_pixels;
use crate::raster::binning::bins::Bins;
use crate::raster::binning::setup::{PIXEL, PrimitiveType, ScreenPrimitive};
use crate::raster::geometry::job::JobContext;
use crate::raster::geometry::vertices::Vertices;
use crate::raster::pipeline::FragmentProgram;
use crate::raster::scene::DrawCall;
use crate::raster::{Statistics, StencilValues};
use crate::shader::program::Frame;
use crate::simd::{prefetch, vectorized};
use crate::{OutOfMemory, Program};
use fearless_simd::Simd;
use std::ops::Range;
use tachylite::abi::{BUFFER_PADDING, Buffer, RUNTIME_TABLE};
use tachylite::graphics::{FragmentArguments, KernelBuffer, MAX_LANES, PrimitiveArguments, VertexArguments};
use tachylite::ir::Slot;

/// A tile's primitives are scattered in memory and may be in another core's cache, so they are prefetched this far
/// ahead.
const PRIMITIVES_AHEAD: usize = 4;

/// A value with the padding that a buffer needs after it.
#[repr(C)]
pub(crate) struct Padded<T>(T, [u8; BUFFER_PADDING]);

impl<T> Padded<T> {
    pub fn new(value: T) -> Self {
        Self(value, [0; BUFFER_PADDING])
    }

    pub fn record(&mut self) -> Buffer {
        Buffer { base: (&raw mut *self).expose_provenance() as u64, size: size_of::<T>() as u64 }
    }
}

/// The buffer of `items`, after reserving the padding that must follow it.
pub(crate) fn record_of<T>(items: &mut Vec<T>) -> Result<Buffer, OutOfMemory> {
    items.try_grow(BUFFER_PADDING.div_ceil(size_of::<T>()))?;
    Ok(Buffer { base: items.as_mut_ptr().expose_provenance() as u64, size: size_of_val(items.as_slice()) as u64 })
}

/// One of a call's kernels, and the frame that it runs in.
pub(crate) struct KernelRunner<'a> {
    pub frame: &'a mut Frame,
    pub program: &'a Program,
    pub call: &'a DrawCall,
}

impl KernelRunner<'_> {
    /// # Safety
    /// The call's memory and the buffers in `records` must be valid, and the last of them null.
    unsafe fn run(&mut self, workgroups: u32, records: &[Buffer]) -> Result<(), OutOfMemory> {
        let mut runner = self.frame.prepare(self.program, &self.call.header)?;
        runner.set_table(RUNTIME_TABLE, table_of(records));
        // SAFETY: the caller vouches for the call's tables and for `records`.
        (0..workgroups).for_each(|workgroup| unsafe { runner.run([workgroup, 0, 0]) });
        Ok(())
    }

    /// Runs a tessellation or geometry kernel on a list of `count` entries.
    ///
    /// # Safety
    /// The call's memory and the records must be valid.
    pub unsafe fn run_on_primitives(
        &mut self,
        count: usize,
        view: u32,
        workgroups: u32,
        given: &[(KernelBuffer, Buffer)],
    ) -> Result<(), OutOfMemory> {
        let mut arguments = Padded::new(PrimitiveArguments { count: count as u32, view_index: view });
        let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
        records[KernelBuffer::Arguments as usize] = arguments.record();
        given.iter().for_each(|&(record, buffer)| records[record as usize] = buffer);
        // SAFETY: the caller vouches for the call and for `given`. The arguments are local, and the last record is
        // null.
        unsafe { self.run(workgroups, &records) }
    }
}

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
    vertices: &mut Vertices,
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

/// Draws one job's primitives in one tile.
pub(crate) struct TileRasterizer<'a, 'tile> {
    pub context: JobContext<'a>,
    pub kernel: &'a FragmentProgram,
    pub bins: &'a Bins,
    pub tile: &'a mut Tile<'tile>,
    pub stamps: &'a mut Stamps,
    pub frame: &'a mut Frame,
    pub statistics: &'a mut Statistics,
}

impl TileRasterizer<'_, '_> {
    /// Draws `primitives[own]`, which are the job's. The tile's other primitives are passed only for prefetching.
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
