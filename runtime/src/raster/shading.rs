//! Running kernels: on a job's vertices, and on the stamps that its shapes make in a tile.

use super::binner::allowed_pixels;
use super::bins::Bins;
use super::coverage::{for_each_stamp, stipple_gaps};
use super::geometry::Context;
use super::mesh::Vertices;
use super::pipeline::FragmentProgram;
use super::scene::Call;
use super::setup::{Kind, PIXEL, Shape};
use super::tile::Tile;
use super::{Rect, Statistics, StencilValues};
use crate::program::Frame;
use crate::{OutOfMemory, Program};
use std::ops::Range;
use tachylite::abi::{BUFFER_PADDING, Buffer, Table};
use tachylite::graphics::{
    FragmentArguments, KERNEL_TABLE, MOST_LANES, Primitive, PrimitiveArguments, Record, Stamp, TileLayout,
    VertexArguments,
};
use tachylite::ir::Slot;

/// The kernel runs once there are this many words of stamps, or so many primitives: both stay in the nearest cache.
const MOST_STAMP_WORDS: usize = 2048;
const MOST_PRIMITIVES: usize = 64;
/// A tile's shapes may lie far apart, and were made by any thread, so they are asked for this far ahead.
const SHAPES_AHEAD: usize = 4;

/// Starts to bring both ends of some items into the cache.
#[inline(always)]
fn prefetch<T>(items: &[T]) {
    let bytes = items.as_ptr().cast::<i8>();
    for _place in [bytes, bytes.wrapping_add(size_of_val(items)).wrapping_sub(1)] {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place)
        };
    }
}

/// A value with the padding that a buffer needs after it.
#[repr(C)]
struct Padded<T>(T, [u8; BUFFER_PADDING]);

impl<T> Padded<T> {
    fn new(value: T) -> Self {
        Self(value, [0; BUFFER_PADDING])
    }

    fn record(&mut self) -> Buffer {
        Buffer { base: (&raw mut *self).expose_provenance() as u64, size: size_of::<T>() as u64 }
    }
}

/// A record of `items`, which get room for the padding.
pub(super) fn record_of<T>(items: &mut Vec<T>) -> Buffer {
    items.reserve(BUFFER_PADDING.div_ceil(size_of::<T>()));
    Buffer { base: items.as_mut_ptr().expose_provenance() as u64, size: size_of_val(items.as_slice()) as u64 }
}

/// One of a call's kernels, and the frame that it runs in.
pub(super) struct Kernel<'a> {
    pub frame: &'a mut Frame,
    pub program: &'a Program,
    pub call: &'a Call,
}

impl Kernel<'_> {
    /// # Safety
    /// The call's memory and the records must be valid, and the last record null.
    unsafe fn run(&mut self, workgroups: u32, records: &[Buffer]) -> Result<(), OutOfMemory> {
        let mut runner = self.frame.prepare(self.program, &self.call.header)?;
        runner.set_table(KERNEL_TABLE, Table { records: records.as_ptr() as u64, len: records.len() as u64 - 1 });
        // SAFETY: the caller's promise.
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
        given: &[(Record, Buffer)],
    ) -> Result<(), OutOfMemory> {
        let mut arguments = Padded::new(PrimitiveArguments { count: count as u32, view_index: view });
        let mut records = [Buffer::default(); Record::Attributes as usize + 1];
        records[Record::Arguments as usize] = arguments.record();
        given.iter().for_each(|&(record, buffer)| records[record as usize] = buffer);
        // SAFETY: the caller's promise.
        unsafe { self.run(workgroups, &records) }
    }
}

pub(super) struct VertexWork<'a> {
    /// Not empty. It is padded here.
    pub indices: &'a mut Vec<u32>,
    /// Counted from the draw's first.
    pub instance: u32,
    pub view: u32,
}

/// Shades vertices, and adds them to `vertices`.
///
/// # Safety
/// The memory that the call names must be valid.
pub(super) unsafe fn shade_vertices(
    frame: &mut Frame,
    call: &Call,
    work: VertexWork,
    vertices: &mut Vertices,
) -> Result<(), OutOfMemory> {
    let VertexWork { indices, instance, view } = work;
    let count = indices.len();
    indices.resize(count.next_multiple_of(MOST_LANES), indices[0]);
    let mut records = [Buffer::default(); Record::Attributes as usize + Slot::LOCATIONS as usize + 1];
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
        records[Record::Attributes as usize + location] = buffer;
    }
    records[Record::Arguments as usize] = arguments.record();
    records[Record::Work as usize] = record_of(indices);
    records[Record::Vertices as usize] = vertices.append(count, call.pipeline.vertex_words());
    // SAFETY: the caller's promise, and the records name what is borrowed here.
    unsafe { Kernel { frame, program: &call.kernels.vertex, call }.run(1, &records) }
}

/// One thread's stamps that wait for the kernel, and their primitives.
#[derive(Default)]
pub(super) struct Stamps {
    words: Vec<u32>,
    count: u32,
    primitives: Vec<Primitive>,
}

/// Draws one job's shapes in one tile.
pub(super) struct Painter<'a, 'tile> {
    pub context: Context<'a>,
    pub kernel: &'a FragmentProgram,
    pub bins: &'a Bins,
    pub tile: &'a mut Tile<'tile>,
    pub stamps: &'a mut Stamps,
    pub frame: &'a mut Frame,
    pub statistics: &'a mut Statistics,
}

impl Painter<'_, '_> {
    /// Draws the job's `own` shapes among those of the tile.
    ///
    /// # Safety
    /// The memory that the call names must be valid.
    pub unsafe fn paint(&mut self, shapes: &[&Shape], own: Range<usize>) -> Result<(), OutOfMemory> {
        let stamp = match self.kernel.program.invocations() {
            8 => Self::stamper::<8>,
            16 => Self::stamper::<16>,
            _ => Self::stamper::<32>,
        }(self.context.call.state.output.samples);
        let mut allowed = None;
        for (at, &shape) in own.clone().zip(&shapes[own]) {
            if let Some(&later) = shapes.get(at + SHAPES_AHEAD) {
                prefetch(std::slice::from_ref(later));
            }
            let key = (shape.source.viewport, matches!(shape.kind, Kind::Triangle));
            allowed.take_if(|(known, _)| *known != key);
            let (_, allowed) = *allowed.get_or_insert_with(|| (key, allowed_pixels(self.context, key.0, shape.kind)));
            stamp(self, shape, allowed);
            if self.stamps.words.len() >= MOST_STAMP_WORDS || self.stamps.primitives.len() >= MOST_PRIMITIVES {
                // SAFETY: the caller's promise.
                unsafe { self.run() }?;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.run() }
    }

    fn stamper<const LANES: usize>(samples: u32) -> fn(&mut Self, &Shape, Rect) {
        match samples {
            2 => Self::stamp::<LANES, 2>,
            4 => Self::stamp::<LANES, 4>,
            8 => Self::stamp::<LANES, 8>,
            _ => Self::stamp::<LANES, 1>,
        }
    }

    fn stamp<const LANES: usize, const SAMPLES: usize>(&mut self, shape: &Shape, allowed: Rect) {
        let (state, stamps) = (&*self.context.call.state, &mut *self.stamps);
        let outline = shape.outline(state);
        // The origin is near, for precision, and does not depend on the scissor, so that depths never do.
        let bounds = outline.bounds(SAMPLES as u32).intersect(self.tile.pixels);
        let (pixels, origin) = (bounds.intersect(allowed), bounds.min);
        let (primitive, count_before) = (size_of_val(stamps.primitives.as_slice()) as u32, stamps.count);
        let (sample_bytes, per_sample) = (4 * self.tile.layout.sheet(0, 0, 1), self.kernel.per_sample);
        let mut invocations = 0;
        if pixels.is_empty() {
            return;
        }
        for_each_stamp::<LANES, SAMPLES>(
            &outline,
            pixels,
            #[inline(always)]
            |pixel @ [x, y], mut covered| {
                if state.stipple.is_some() || !state.sample_mask & ((1 << SAMPLES) - 1) != 0 {
                    let gaps = stipple_gaps(shape, state, pixel, LANES as u32);
                    (0..).zip(&mut covered).for_each(|(sample, lanes)| {
                        *lanes &= if state.sample_mask >> sample & 1 != 0 { !gaps } else { 0 }
                    });
                }
                let [x, y] = [x as u32, y as u32];
                let place = 4 * TileLayout::pixel(x % TileLayout::EXTENT, y % TileLayout::EXTENT);
                let from_origin = [0, 1].map(|axis| (pixel[axis] - origin[axis]) as f32);
                let mut push = |place, rest: &[u32], lanes: u32| {
                    if lanes != 0 {
                        stamps.words.extend(Stamp { primitive, place, pixel: x | y << 16, from_origin }.words());
                        stamps.words.extend_from_slice(rest);
                        stamps.count += 1;
                        invocations += lanes.count_ones();
                    }
                };
                if SAMPLES > 1 && per_sample {
                    (0..)
                        .zip(covered)
                        .for_each(|(sample, lanes)| push(place + sample * sample_bytes, &[lanes, sample], lanes));
                } else {
                    push(place, &covered, covered.iter().fold(0, |any, lanes| any | lanes));
                }
            },
        );
        if stamps.count != count_before {
            let words = self.context.call.pipeline.words.count;
            shape.vertices.iter().for_each(|&offset| prefetch(&self.bins.vertices[offset as usize / 4..][..words]));
            stamps.primitives.push(shape.primitive(state, &self.bins.weights, origin.map(|at| at * PIXEL + PIXEL / 2)));
            self.statistics.fragment_invocations += if self.kernel.has_shader { invocations.into() } else { 0 };
        }
    }

    unsafe fn run(&mut self) -> Result<(), OutOfMemory> {
        if self.stamps.count == 0 {
            return Ok(());
        }
        let (call, stamps) = (self.context.call, &mut *self.stamps);
        self.tile.prepare(self.kernel.uses, self.kernel.writes);
        let mut arguments = Padded::new(FragmentArguments {
            count: std::mem::take(&mut stamps.count),
            view_index: self.context.view,
            layer: self.tile.layer,
            blend_constants: call.state.blend_constants,
            depth_bounds: call.state.depth_bounds,
            stencil: call
                .state
                .stencil
                .map(|StencilValues { reference, compare_mask, write_mask }| [reference, compare_mask, write_mask]),
        });
        let mut counts = Padded::new([0u32; MOST_LANES]);
        let mut records = [Buffer::default(); Record::Attributes as usize + 1];
        records[Record::Arguments as usize] = arguments.record();
        records[Record::Work as usize] = record_of(&mut stamps.words);
        records[Record::Vertices as usize] = self.bins.vertices.record();
        records[Record::Primitives as usize] = record_of(&mut stamps.primitives);
        records[Record::Tile as usize] = self.tile.memory.record();
        records[Record::Counts as usize] = counts.record();
        // SAFETY: the call's memory is valid, and the records name what is borrowed here.
        let result = unsafe { Kernel { frame: self.frame, program: &self.kernel.program, call }.run(1, &records) };
        stamps.words.clear();
        stamps.primitives.clear();
        self.statistics.samples_passed += u64::from(counts.0.iter().fold(0u32, |sum, &count| sum.wrapping_add(count)));
        result
    }
}
