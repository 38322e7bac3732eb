//! Arranges the visible cells of one draw into waves for its fragment kernel, with the set-up data of their primitives.
//!
//! A well-filled cell is shaded where it lies, as part of a stamp. The pixels or quads of the others are packed.

use super::cells::{self, CoveredCell, Masks, PIXELS, make_room};
use crate::OutOfMemory;
use crate::fallible::TryGrow;
use crate::raster::DrawState;
use crate::raster::binning::bins::Bins;
use crate::raster::binning::setup::{PIXEL, ScreenPrimitive, depth_range};
use crate::simd::baseline;
use fearless_simd::{f32x4, prelude::*};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::{
    FragmentPlan, InputLayout, MAX_LANES, PackedLane, Packing, PrimitivePlanes, PrimitiveSetup, TileLayout, WaveEntry,
};

/// Cells are added this many at a time.
pub(super) const CHUNK: usize = 64;
/// The kernel runs at this many cells or this many words of set-up data, so that its lists stay in the L1 cache.
const MAX_CELLS: usize = 512;
const MAX_SETUP_WORDS: usize = 4096;
const _: () = assert!(MAX_CELLS + CHUNK <= 1 << (u32::BITS - PackedLane::PRIMITIVE_SHIFT));

/// A run of this many full cells, as large triangles have, becomes stamps without each being weighed for packing.
const FULL_RUN: usize = 16;

const ENTRY_WORDS: usize = size_of::<WaveEntry>() / 4;
const SETUP_WORDS: usize = size_of::<PrimitiveSetup>() / 4;
const PADDING_WORDS: usize = BUFFER_PADDING / 4;

/// Where the primitives of some cells are found.
#[derive(Clone, Copy)]
pub(super) struct PrimitiveSource<'a> {
    /// This and `planes` are indexed by a cell's `primitive`.
    pub primitives: &'a [&'a ScreenPrimitive],
    pub planes: &'a [PrimitivePlanes],
    pub bins: &'a Bins,
    pub state: &'a DrawState,
    pub tile_origin: [i32; 2],
}

/// The form of the waves that a kernel takes.
#[derive(Clone, Copy)]
pub(super) struct WaveFormat {
    pub lanes: usize,
    pub samples: usize,
    /// For sample shading, the tile's stride between samples, in bytes.
    pub sample_bytes: Option<u32>,
}

/// The work of one run of a kernel.
pub(super) struct WaveBuilder<const SAMPLES: usize> {
    /// The visible cells. Their `primitive` is renumbered, to index the records in `setups`.
    cells: Vec<CoveredCell<SAMPLES>>,
    cell_count: usize,
    /// For each primitive, a [`PrimitiveSetup`] and its inputs.
    setups: Vec<u32>,
    primitive_count: usize,
    /// The last primitive that was added, by its number in the [`PrimitiveSource`].
    last_primitive: Option<u16>,
    /// The primitives whose flat inputs or facing differ from those of the one before. No packed wave crosses one.
    group_starts: Vec<u16>,
    /// The cells that are chosen for stamps, and for packing.
    dense: Vec<CoveredCell<SAMPLES>>,
    sparse: Vec<CoveredCell<SAMPLES>>,
    /// For each cell of the tile, the samples that the cells in `sparse` cover. Kept only if cells may overlap.
    waiting: [Masks<SAMPLES>; cells::COUNT],
    list: WorkList,
}

impl<const SAMPLES: usize> Default for WaveBuilder<SAMPLES> {
    fn default() -> Self {
        let (cells, cell_count, setups, primitive_count, last_primitive, group_starts, dense, sparse, list) =
            Default::default();
        let waiting = [[0; SAMPLES]; cells::COUNT];
        Self { cells, cell_count, setups, primitive_count, last_primitive, group_starts, dense, sparse, waiting, list }
    }
}

impl<const SAMPLES: usize> WaveBuilder<SAMPLES> {
    pub fn clear(&mut self) {
        (self.cell_count, self.primitive_count, self.last_primitive) = (0, 0, None);
        self.group_starts.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.cell_count == 0
    }

    #[inline(always)]
    pub fn is_full(&self, inputs: &InputLayout) -> bool {
        self.cell_count >= MAX_CELLS || self.primitive_count * inputs.stride() >= MAX_SETUP_WORDS
    }

    /// Adds those of up to [`CHUNK`] cells that are not empty, and sets up their primitives.
    pub fn add(
        &mut self,
        cells: &[CoveredCell<SAMPLES>],
        source: PrimitiveSource,
        inputs: &InputLayout,
    ) -> Result<(), OutOfMemory> {
        make_room(&mut self.cells, self.cell_count + cells.len(), CoveredCell::EMPTY)?;
        let (mut new, mut new_count, mut len, known) = ([0; CHUNK], 0, 0, self.primitive_count);
        let (mut last, output) = (self.last_primitive.map_or(u32::MAX, u32::from), &mut self.cells[self.cell_count..]);
        // `new` collects the primitives that need setting up. To avoid branches, each loop writes every cell, and
        // advances only past those that are visible. The first is for cells that all have one primitive.
        if let [CoveredCell { primitive, .. }, .., end] = *cells
            && primitive == end.primitive
        {
            let is_new = u32::from(primitive) != last;
            for cell in cells {
                output[len] = CoveredCell { primitive: (known + usize::from(is_new) - 1) as u16, ..*cell };
                len += usize::from(cell.pixels() != 0);
            }
            if len != 0 {
                (new[0], new_count, last) = (primitive, is_new.into(), primitive.into());
            }
        } else {
            for cell in cells {
                let is_visible = cell.pixels() != 0;
                new[new_count % CHUNK] = cell.primitive;
                new_count += usize::from(is_visible & (u32::from(cell.primitive) != last));
                last = std::hint::select_unpredictable(is_visible, cell.primitive.into(), last);
                output[len] = CoveredCell { primitive: (known + new_count).wrapping_sub(1) as u16, ..*cell };
                len += usize::from(is_visible);
            }
        }
        (self.cell_count, self.last_primitive) = (self.cell_count + len, last.try_into().ok());

        let stride = inputs.stride();
        make_room(&mut self.setups, (self.primitive_count + new_count) * stride + PADDING_WORDS, 0)?;
        for &primitive in &new[..new_count] {
            let (earlier, own) = self.setups.split_at_mut(self.primitive_count * stride);
            set_up(baseline(), source, usize::from(primitive), inputs, &mut own[..stride]);
            if (inputs.uses_facing || !inputs.flat.is_empty())
                && let Some(before) = earlier.len().checked_sub(stride)
                && !shares_inputs(inputs, &earlier[before..], own)
            {
                self.group_starts.try_push(self.primitive_count as u16)?;
            }
            self.primitive_count += 1;
        }
        Ok(())
    }

    /// Makes the waves, and gives the buffers of entries, lanes and set-up data. They are valid until the next use of
    /// `self`. `may_overlap` says whether two cells can have a sample in common.
    #[inline(always)]
    pub fn finish<S: Simd>(
        &mut self,
        simd: S,
        plan: &FragmentPlan,
        format: WaveFormat,
        may_overlap: bool,
    ) -> Result<[Buffer; 3], OutOfMemory> {
        self.list.start::<SAMPLES>(self.cell_count, format)?;
        if let Some(packing) = plan.packing {
            make_room(&mut self.dense, self.cell_count, CoveredCell::EMPTY)?;
            make_room(&mut self.sparse, self.cell_count, CoveredCell::EMPTY)?;
            let (mut start, mut groups) = (0, 0);
            while start < self.cell_count {
                let cells = &self.cells[..self.cell_count];
                let end = self
                    .group_starts
                    .get(groups)
                    .map_or(cells.len(), |&next| cells.partition_point(|it| it.primitive < next));
                start = self.arrange(simd, start..end, packing, format, may_overlap);
                groups += usize::from(start == end);
            }
        } else {
            self.list.add_stamps(&self.cells[..self.cell_count], format);
        }
        let buffer = |words: &[u32], len: usize| Buffer {
            base: words.as_ptr().expose_provenance() as u64,
            size: 4 * len as u64,
        };
        let WorkList { entries, entry_words, lanes, lane_count } = &self.list;
        let setups = buffer(&self.setups, self.primitive_count * plan.inputs.stride());
        Ok([buffer(entries, *entry_words), buffer(lanes, MAX_LANES.max(*lane_count)), setups])
    }

    /// Makes waves of a range of cells, and gives the index at which it stopped. Packed waves are shaded after the
    /// stamps, so to keep the order of primitives it stops at a cell that overlaps one that is to be packed.
    #[inline(always)]
    fn arrange<S: Simd>(
        &mut self,
        simd: S,
        range: std::ops::Range<usize>,
        Packing { needs_quads, max_lanes }: Packing,
        format: WaveFormat,
        may_overlap: bool,
    ) -> usize {
        let (cells, mut len) = (&self.cells[range.clone()], 0);
        let (mut dense, mut sparse, mut packed_lanes, mut saved_lanes) = (0, 0, 0, 0);
        let (all_dense, all_sparse) = (&mut self.dense[..], &mut self.sparse[..]);
        while let Some(cell) = cells.get(len) {
            if cell.pixels() == u16::MAX
                && let Some(run) = cells.get(len..len + FULL_RUN)
                && run.iter().rev().all(|cell| cell.pixels() == u16::MAX)
            {
                if may_overlap && sparse != 0 {
                    break;
                }
                all_dense[dense..][..FULL_RUN].copy_from_slice(run);
                (dense, len) = (dense + FULL_RUN, len + FULL_RUN);
                continue;
            }
            let waiting = &mut self.waiting[usize::from(cell.place)];
            if may_overlap && waiting.iter().zip(cell.masks).fold(0, |both, (other, own)| both | other & own) != 0 {
                break;
            }
            let needed = needed_lanes(cell, needs_quads);
            // A cell is packed if its stamps would have at most `worth` useful lanes. With 8 lanes it may take two
            // stamps, and with 32 it may share one with its neighbour.
            let (mut useful, mut worth) = (needed.count_ones(), max_lanes);
            if format.lanes < PIXELS {
                worth <<= u32::from((needed & 0xff != 0) & (needed > 0xff));
            } else if format.lanes > PIXELS {
                let other = cells.get(if cell.place % 2 == 0 { len + 1 } else { len.wrapping_sub(1) }).unwrap_or(cell);
                useful += needed_lanes(other, needs_quads).count_ones() * u32::from(are_one_stamp(cell, other));
            }
            let is_sparse = useful <= worth;
            (all_dense[dense], all_sparse[sparse]) = (*cell, *cell);
            (dense, sparse, len) = (dense + usize::from(!is_sparse), sparse + usize::from(is_sparse), len + 1);
            packed_lanes += needed.count_ones() * u32::from(is_sparse);
            saved_lanes += worth * u32::from(is_sparse);
            if may_overlap {
                waiting.iter_mut().zip(cell.masks).for_each(|(all, own)| *all |= own * u16::from(is_sparse));
            }
        }
        if may_overlap {
            self.sparse[..sparse].iter().for_each(|cell| self.waiting[usize::from(cell.place)] = [0; SAMPLES]);
        }
        // Rounded up to whole waves, the packed lanes may cost more than the stamps that they replace.
        if sparse == 0 || packed_lanes.next_multiple_of(format.lanes as u32) > saved_lanes {
            self.list.add_stamps(&cells[..len], format);
        } else {
            self.list.add_stamps(&self.dense[..dense], format);
            self.list.add_packed(simd, &self.sparse[..sparse], needs_quads, format);
        }
        range.start + len
    }
}

/// The pixels of a cell that the shader must run on.
#[inline(always)]
fn needed_lanes<const SAMPLES: usize>(cell: &CoveredCell<SAMPLES>, needs_quads: bool) -> u16 {
    let pixels = cell.pixels();
    let pairs = pixels | pixels >> 1;
    if needs_quads { ((pairs | pairs >> 2) & 0x1111) * 0xf } else { pixels }
}

/// Whether two cells are the halves of a stamp of 32 lanes.
#[inline(always)]
fn are_one_stamp<const SAMPLES: usize>(cell: &CoveredCell<SAMPLES>, other: &CoveredCell<SAMPLES>) -> bool {
    (cell.primitive == other.primitive) & (cell.place ^ other.place == 1)
}

/// Writes a primitive's [`PrimitiveSetup`] and its inputs.
#[inline(always)]
fn set_up<S: Simd>(simd: S, source: PrimitiveSource, number: usize, inputs: &InputLayout, words: &mut [u32]) {
    let (primitive, planes, vertices) = (source.primitives[number], &source.planes[number], &*source.bins.vertices);
    let details = primitive.details(&source.bins.details);
    let (is_front, provoking) = primitive.facing_and_provoking(details);
    let [first, second, third] = primitive.vertices;
    let (setup, words) = words.split_at_mut(SETUP_WORDS);
    let setup: &mut PrimitiveSetup = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(setup));
    *setup = PrimitiveSetup {
        planes: *planes,
        depth_range: depth_range(source.state, details.map_or(0, |details| details.info.viewport)),
        line_radius: [1.0; 2],
        is_front: is_front.into(),
        ..PrimitiveSetup::default()
    };
    if inputs.uses_w {
        setup.w = [second, third].map(|vertex| f32::from_bits(vertices[vertex as usize + 3]));
    }
    if let Some(details) = details {
        let centre = [0, 1].map(|axis| (source.tile_origin[axis] + planes.origin[axis] as i32) * PIXEL + PIXEL / 2);
        details.describe(primitive.corners, source.state, centre, setup);
    }

    if inputs.uses_vertex_order {
        let is_swapped = details.map_or(is_front != source.state.front_is_clockwise, |it| it.info.is_swapped);
        let ordered = if is_swapped { [first, third, second] } else { [first, second, third] };
        let words = &mut words[inputs.vertex_order_start() - SETUP_WORDS..];
        words[0] = is_swapped.into();
        for (own, &word) in words[1..].as_chunks_mut().0.iter_mut().zip(&inputs.per_vertex) {
            *own = ordered.map(|vertex| vertices[vertex as usize + word]);
        }
    }

    let len = inputs.interpolated.len();
    let of_vertex = |vertex: u32| {
        bytemuck::cast_slice(&vertices[vertex as usize + inputs.interpolated.start..][..len]).as_chunks().0
    };
    let (interpolated, flat) = words.split_at_mut(3 * len);
    let (at_first, rest) = bytemuck::cast_slice_mut(interpolated).as_chunks_mut().0.split_at_mut(len / 4);
    let (to_second, to_third) = rest.split_at_mut(len / 4);
    let (first, second, third) = (of_vertex(first), of_vertex(second), of_vertex(third));
    for at in 0..len / 4 {
        let own = f32x4::load_array_ref(simd, &first[at]);
        own.store_array(&mut at_first[at]);
        (f32x4::load_array_ref(simd, &second[at]) - own).store_array(&mut to_second[at]);
        (f32x4::load_array_ref(simd, &third[at]) - own).store_array(&mut to_third[at]);
    }
    flat.iter_mut().zip(&inputs.flat).for_each(|(own, &word)| *own = vertices[provoking as usize + word]);
}

/// Whether the primitives with this set-up data may share a wave: their flat inputs agree, and their facing if it is
/// used.
#[inline(always)]
fn shares_inputs(inputs: &InputLayout, one: &[u32], other: &[u32]) -> bool {
    let (facing, flat) =
        (std::mem::offset_of!(PrimitiveSetup, is_front) / 4, SETUP_WORDS + 3 * inputs.interpolated.len());
    (!inputs.uses_facing || one[facing] == other[facing])
        && (flat..flat + inputs.flat.len()).all(|at| one[at] == other[at])
}

/// A kernel's [`WaveEntry`]s and [`PackedLane`]s.
#[derive(Default)]
struct WorkList {
    entries: Vec<u32>,
    entry_words: usize,
    lanes: Vec<u32>,
    lane_count: usize,
}

impl WorkList {
    /// Empties the lists, and makes room for the most that some cells can add.
    #[inline(always)]
    fn start<const SAMPLES: usize>(&mut self, cells: usize, format: WaveFormat) -> Result<(), OutOfMemory> {
        let words =
            if format.sample_bytes.is_some() { (ENTRY_WORDS + 2) * format.samples } else { ENTRY_WORDS + SAMPLES };
        (self.entry_words, self.lane_count) = (0, 0);
        make_room(&mut self.entries, 2 * (cells + 1) * words + PADDING_WORDS, 0)?;
        make_room(&mut self.lanes, (cells + 1) * MAX_LANES + PADDING_WORDS, 0)
    }

    #[inline(never)]
    fn add_stamps<const SAMPLES: usize>(&mut self, cells: &[CoveredCell<SAMPLES>], format: WaveFormat) {
        let mut writer = EntryWriter { words: &mut self.entries, len: self.entry_words, format };
        let mut masks = [0; SAMPLES];
        if format.lanes < PIXELS {
            for cell in cells {
                for half in 0..2 {
                    masks
                        .iter_mut()
                        .zip(cell.masks)
                        .for_each(|(mask, own)| *mask = u32::from(own >> (8 * half) & 0xff));
                    writer.add_stamp(cell.primitive, cell.place.into(), half, masks);
                }
            }
        } else if format.lanes == PIXELS {
            for cell in cells {
                masks.iter_mut().zip(cell.masks).for_each(|(mask, own)| *mask = own.into());
                writer.add_stamp(cell.primitive, cell.place.into(), 0, masks);
            }
        } else {
            let mut at = 0;
            while let Some(cell) = cells.get(at) {
                let (place, next) = (usize::from(cell.place), cells.get(at + 1).unwrap_or(cell));
                let takes_next = are_one_stamp(cell, next) & (place % 2 == 0);
                for (mask, (own, next)) in masks.iter_mut().zip(cell.masks.into_iter().zip(next.masks)) {
                    *mask =
                        u32::from(own) << (PIXELS * (place % 2)) | u32::from(next * u16::from(takes_next)) << PIXELS;
                }
                writer.add_stamp(cell.primitive, place & !1, 0, masks);
                at += 1 + usize::from(takes_next);
            }
        }
        self.entry_words = writer.len;
    }

    #[inline(always)]
    fn add_packed<S: Simd, const SAMPLES: usize>(
        &mut self,
        simd: S,
        cells: &[CoveredCell<SAMPLES>],
        needs_quads: bool,
        format: WaveFormat,
    ) {
        let (start, mut len, width) = (self.lane_count, self.lane_count, S::u32s::LEN);
        // With one sample and no quads, every lane that is chosen is covered.
        let partial_samples = if SAMPLES == 1 { usize::from(needs_quads) } else { format.samples };
        let lanes = &mut self.lanes[..];
        for cell in cells {
            let needed = u64::from(needed_lanes(cell, needs_quads));
            let first =
                u32::from(cell.primitive) << PackedLane::PRIMITIVE_SHIFT | (u32::from(cell.place) * PIXELS as u32);
            for part in (0..PIXELS).step_by(width) {
                let pixels = S::u32s::from_fn(simd, |lane| (part + lane) as u32);
                let mut words = pixels | first;
                if SAMPLES == 1 && !needs_quads {
                    words |= 1 << PackedLane::COVERAGE_SHIFT;
                }
                for (sample, mask) in (0..).zip(cell.masks).take(partial_samples) {
                    words |= (S::u32s::splat(simd, mask.into()) >> pixels & 1) << (PackedLane::COVERAGE_SHIFT + sample);
                }
                let chosen = needed >> part & ((1 << width) - 1);
                words.compress(SimdMask::from_bitmask(simd, chosen)).store_slice(&mut lanes[len..][..width]);
                len += chosen.count_ones() as usize;
            }
        }
        // Idle lanes repeat the last pixel, so that their inputs are as harmless as its are.
        let last = self.lanes[len - 1];
        let coverage = (1 << PackedLane::PRIMITIVE_SHIFT) - (1 << PackedLane::COVERAGE_SHIFT);
        self.lanes[len..][..MAX_LANES].fill(last & !coverage);
        self.lane_count = (len + format.lanes - 1) & !(format.lanes - 1);

        let mut writer = EntryWriter { words: &mut self.entries, len: self.entry_words, format };
        for first in (start..len).step_by(format.lanes) {
            let (primitive, place) = (last >> PackedLane::PRIMITIVE_SHIFT, WaveEntry::PACKED | (4 * first as u32));
            writer.add(WaveEntry { primitive, place, position: [0.0; 2] }, [0; SAMPLES], format.samples, true);
        }
        self.entry_words = writer.len;
    }
}

struct EntryWriter<'a> {
    words: &'a mut [u32],
    len: usize,
    format: WaveFormat,
}

impl EntryWriter<'_> {
    /// Adds an entry and the first `count` words of `rest`, if it `is_kept`.
    #[inline(always)]
    fn add<const REST: usize>(&mut self, entry: WaveEntry, rest: [u32; REST], count: usize, is_kept: bool) {
        let words = &mut self.words[self.len..][..ENTRY_WORDS + REST];
        words[..ENTRY_WORDS].copy_from_slice(&bytemuck::cast::<_, [u32; ENTRY_WORDS]>(entry));
        words[ENTRY_WORDS..].copy_from_slice(&rest);
        self.len += (ENTRY_WORDS + count) * usize::from(is_kept);
    }

    /// Adds the stamp that starts at the upper or the lower half of a cell, unless it is empty.
    #[inline(always)]
    fn add_stamp<const SAMPLES: usize>(&mut self, primitive: u16, cell: usize, half: u32, masks: [u32; SAMPLES]) {
        let ([x, y], place) = (cells::POSITIONS[cell], 4 * (cell * PIXELS) as u32 + half * 4 * TileLayout::pixel(0, 2));
        let entry =
            WaveEntry { primitive: primitive.into(), place, position: [x, if half == 0 { y } else { y + 2.0 }] };
        match self.format.sample_bytes {
            Some(sample_bytes) if SAMPLES > 1 => {
                for (sample, mask) in (0..self.format.samples as u32).zip(masks) {
                    self.add(WaveEntry { place: place + sample * sample_bytes, ..entry }, [mask, sample], 2, mask != 0);
                }
            }
            _ => {
                let count = if SAMPLES == 1 { 1 } else { self.format.samples };
                self.add(entry, masks, count, masks.iter().fold(0, |any, mask| any | mask) != 0);
            }
        }
    }
}
