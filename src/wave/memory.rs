//! Wave code for bounds-checked loads and stores: contiguous or strided where the address is affine, and gathers or
//! scatters where it is varying.

use super::frame::FrameLayout;
use super::group_accesses::MAX_VECTOR_WORDS;
use super::handles::{self, HostRange};
use super::read_ahead::READ_AHEAD_STRIDE;
use super::{UNCHECKED, lanes};
use crate::abi::{Header, ImageDescriptor, PAGE_MAP_TABLE, PUSH_CONSTANT_BYTES, WORKGROUP_MEMORY_OFFSET};
use crate::image::pages;
use crate::ir::{Access, Builder, Mode, Op, Type, Value, Values};
use smallvec::SmallVec;
use std::mem::offset_of;

/// The maximum stride of a `load_lanes` or `store_lanes`.
pub(super) const MAX_STRIDE: u32 = 512;

/// The lanes that prefetch texels: four of sixteen, each in a different row and column of a stamp.
const TEXEL_PREFETCHES: u32 = 0x9009_9009;
/// The lanes that prefetch where each walks along a run of words. They walk on into their neighbours' runs.
const RUN_PREFETCHES: u32 = 0x5555_5555;

/// The byte offset of each lane of a wave.
#[derive(Clone, Copy, Debug)]
pub(super) enum LaneOffsets {
    Affine {
        first: Value,
        stride: u32,
    },
    /// Any offsets. `likely_contiguous` makes it worth testing at run time whether they are those of consecutive words.
    Varying {
        offsets: Value,
        likely_contiguous: bool,
    },
}

impl LaneOffsets {
    pub fn vector(self, b: &mut Builder) -> Value {
        match self {
            Self::Affine { first, stride } => lanes::affine_vector(b, first, stride),
            Self::Varying { offsets, .. } => offsets,
        }
    }

    pub fn plus(self, b: &mut Builder, bytes: u32) -> Self {
        let mut add = |value| b.with_constant(Op::Iadd, value, bytes.into());
        match self {
            Self::Affine { first, stride } => Self::Affine { first: add(first), stride },
            Self::Varying { offsets, likely_contiguous } => Self::Varying { offsets: add(offsets), likely_contiguous },
        }
    }
}

/// A wave's memory access: a uniform range of host memory, and each lane's offset in it.
#[derive(Clone, Copy, Debug)]
pub(super) struct WaveAccess {
    pub access: Access,
    /// A host address.
    pub base: Value,
    /// The size to check offsets against; `None` if the access is known to be in bounds.
    pub size: Option<Value>,
    pub offset: LaneOffsets,
}

impl WaveAccess {
    /// Resolves an access to the memory that its mode and a uniform handle select, and drops the bounds check if it
    /// can.
    pub fn new(b: &mut Builder, frame: &FrameLayout, access: Access, handle: Value, location: AccessOffset) -> Self {
        let AccessOffset { dynamic, upper_bound, constant, extent } = location;
        let (start, size) = match access.mode {
            Mode::Function | Mode::Private | Mode::CallData | Mode::HitAttribute => {
                let offset = dynamic.plus(b, constant);
                return Self::private(b, frame, access, handle, offset);
            }
            Mode::Uniform
            | Mode::Storage
            | Mode::Global
            | Mode::Image
            | Mode::Texture
            | Mode::LevelTable
            | Mode::PageMap => {
                let HostRange { base, size } = match access.mode {
                    Mode::Global | Mode::LevelTable => handles::allocation(b, handle),
                    Mode::PageMap => handles::host_buffer(b, PAGE_MAP_TABLE, handle),
                    _ => handles::buffer(b, handle),
                };
                if access.is_bounded {
                    return Self::unchecked(b, access, base, constant, dynamic);
                }
                return Self { access, base, size: Some(size), offset: dynamic.plus(b, constant) };
            }
            Mode::Descriptor | Mode::Sampler => {
                let size = ImageDescriptor::part_bytes(access.mode);
                let base = handles::descriptor_part(b, handle, size);
                if upper_bound == 0 && constant.saturating_add(extent) <= size {
                    return Self::unchecked(b, access, base, constant, dynamic);
                }
                return Self { access, base, size: Some(b.i32(size)), offset: dynamic.plus(b, constant) };
            }
            Mode::PageCache => {
                let base = handles::header_address(b, offset_of!(Header, page_cache));
                if access.is_bounded {
                    return Self::unchecked(b, access, base, constant, dynamic);
                }
                return Self { access, base, size: Some(b.i32(pages::CACHE_BYTES)), offset: dynamic.plus(b, constant) };
            }
            Mode::Workgroup => (Some(WORKGROUP_MEMORY_OFFSET), frame.workgroup_bytes),
            Mode::Exchange => (Some(frame.exchange as usize), frame.exchange_bytes),
            Mode::PushConstant => (Some(offset_of!(Header, push_constants)), PUSH_CONSTANT_BYTES as u32),
            Mode::Constant => (None, frame.data_bytes),
            Mode::Generic | Mode::TaskPayload => unreachable!("code to run has no {} memory", access.mode.name()),
        };
        // An upper bound may rely on a loop's exit test, and loads of read-only memory get hoisted above such tests.
        let may_trust = upper_bound == 0 || !access.mode.is_read_only();
        // An atomic's alignment is tested on its offset, so only an aligned constant may be folded into the base.
        let may_trust = may_trust && (access.atomic.is_none() || constant.is_multiple_of(extent));
        match start {
            Some(start)
                if may_trust && u64::from(upper_bound) + u64::from(constant) + u64::from(extent) <= size.into() =>
            {
                Self::in_frame(b, access, start as u64 + u64::from(constant), dynamic)
            }
            _ => {
                let (op, imm) = start.map_or((Op::DataAddress, 0), |start| (Op::FrameAddress, start as u64));
                Self {
                    access,
                    base: b.emit(op, Type::I64, &[], imm),
                    size: Some(b.i32(size)),
                    offset: dynamic.plus(b, constant),
                }
            }
        }
    }

    fn unchecked(b: &mut Builder, access: Access, base: Value, constant: u32, offset: LaneOffsets) -> Self {
        let constant = b.constant(Type::I64, constant.into());
        Self { access, base: b.iadd(base, constant), size: None, offset }
    }

    /// Whether an out-of-bounds load may be clamped instead of giving zero. Only the image generator's code reads these
    /// modes, and it stays in bounds unless the descriptor is invalid, so such a load only has to be harmless.
    fn may_clamp(&self) -> bool {
        matches!(self.access.mode, Mode::Texture | Mode::LevelTable | Mode::PageCache)
    }

    /// An unchecked access at `start` in the frame.
    pub fn in_frame(b: &mut Builder, access: Access, start: u64, offset: LaneOffsets) -> Self {
        Self { access, base: b.emit(Op::FrameAddress, Type::I64, &[], start), size: None, offset }
    }

    /// An access to private memory, which is interleaved by lane: the same word of all of a wave's lanes is contiguous.
    fn private(b: &mut Builder, frame: &FrameLayout, access: Access, wave: Value, offset: LaneOffsets) -> Self {
        let row = |b: &mut Builder, offset: Value| {
            let word = b.with_constant(Op::And, offset, !3);
            let word = b.with_constant(Op::Umin, word, frame.private_bytes.into());
            b.with_constant(Op::Imul, word, frame.lanes.into())
        };
        let offset = match offset {
            LaneOffsets::Affine { first, stride: 0 } => LaneOffsets::Affine { first: row(b, first), stride: 4 },
            _ => {
                let offsets = offset.vector(b);
                let (rows, columns) = (row(b, offsets), b.emit(Op::Lane, Type::I32, &[], 4));
                LaneOffsets::Varying { offsets: b.iadd(rows, columns), likely_contiguous: false }
            }
        };
        let size = frame.private_bytes * frame.lanes;
        if let (LaneOffsets::Affine { first, stride }, Some(start)) = (offset, frame.private)
            && let Some(row) = b.as_constant(first).filter(|&row| row < size.into())
        {
            let first = frame.private_offset(b, wave);
            return Self::in_frame(b, access, start + row, LaneOffsets::Affine { first, stride });
        }
        Self { access, base: frame.private_address(b, wave), size: Some(b.i32(size)), offset }
    }

    /// The (base, size, offset) operands and the immediate for `load_lanes` or `store_lanes`, if they can do this
    /// access.
    pub fn as_strided(&self, b: &mut Builder) -> Option<([Value; 3], Access)> {
        let LaneOffsets::Affine { first, stride: stride @ ..=MAX_STRIDE } = self.offset else { return None };
        // Lanes that partly overlap share bytes, although one may be in bounds and the other not.
        if (1..self.access.bytes.into()).contains(&stride) {
            return None;
        }
        let size = self.size.unwrap_or_else(|| b.i32(UNCHECKED));
        Some(([self.base, size, first], Access { stride: stride as u16, atomic: None, ..self.access }))
    }

    /// The scalar access of one lane at `offset`, which must be in bounds.
    pub fn at(&self, offset: Value) -> Self {
        Self { size: None, offset: LaneOffsets::Affine { first: offset, stride: 0 }, ..*self }
    }

    /// The scalar access of one lane at any `offset`.
    pub fn checked_at(&self, offset: Value) -> Self {
        Self { size: self.size, ..self.at(offset) }
    }

    /// The least offset at which `bytes` no longer fit in `size`.
    pub fn offset_limit(b: &mut Builder, size: Value, bytes: u32) -> Value {
        let size = b.with_constant(Op::Umax, size, (bytes - 1).into());
        b.with_constant(Op::Isub, size, (bytes - 1).into())
    }

    /// Runs `slow_path`, which must end by branching away, if some lane of `mask` has one of `words` out of bounds.
    pub fn if_out_of_bounds(
        &self,
        b: &mut Builder,
        offsets: Value,
        words: usize,
        mask: Value,
        slow_path: impl FnOnce(&mut Builder),
    ) {
        if self.size.is_some() {
            let inside = self.in_bounds(b, offsets, 4 * words as u32, mask);
            let out_of_bounds = lanes::without(b, mask, inside);
            let all_inside = lanes::none(b, out_of_bounds);
            let fast = b.begin_block();
            b.branch_if(all_inside, fast, &[]);
            slow_path(b);
            b.end_block_of(&[]);
        }
    }

    /// The lanes of `mask` whose `bytes` at `offsets` lie in bounds.
    pub fn in_bounds(&self, b: &mut Builder, offsets: Value, bytes: u32, mask: Value) -> Value {
        let Some(size) = self.size else { return mask };
        let limit = Self::offset_limit(b, size, bytes);
        let limit = lanes::affine_vector(b, limit, 0);
        let inside = b.ult(offsets, limit);
        b.and(mask, inside)
    }

    /// Loads consecutive components: with a strided load if possible, and else with a gather for each.
    pub fn load(&self, b: &mut Builder, types: &[Type]) -> Values {
        let bytes = u32::from(self.access.bytes);
        if let Some((args, access)) = self.as_strided(b) {
            if self.size.is_none() && access.mode.is_read_only() && access.stride == 0 && bytes == 4 {
                return (0..)
                    .step_by(4)
                    .zip(types)
                    .map(|(at, &ty)| b.emit(Op::LoadInvariant, ty, &[args[0], args[2]], at))
                    .collect();
            }
            return b.emit_with_projs(Op::LoadLanes, types, &args, access.encode());
        }
        self.gather(b, types)
    }

    /// Like [`Self::load`], but for varying offsets it loads each lane's components at once and transposes them. If a
    /// lane is out of bounds, it falls back on a loop over the lanes.
    pub fn load_rows(&self, b: &mut Builder, frame: &FrameLayout, types: &[Type], mask: Value) -> Values {
        if types.len() < 2 || self.as_strided(b).is_some() {
            return self.load(b, types);
        }
        let offsets = self.offset.vector(b);
        if self.may_clamp() {
            // The words after the first may come from `BUFFER_PADDING`.
            let (base, offsets) = self.clamp(b, offsets, 4);
            let staged = lanes::stage_vector(b, frame, offsets);
            let prefetches = b.i32(if self.access.mode == Mode::Texture { TEXEL_PREFETCHES } else { 0 });
            return b.emit_with_projs(Op::GatherRows, types, &[base, prefetches], staged);
        }
        let done = b.begin_block();
        self.if_out_of_bounds(b, offsets, types.len(), mask, |b| {
            let words = lanes::for_each_lane(b, frame, mask, &[offsets], types.len() as u32, |b, lane| {
                self.checked_at(lane[0]).load(b, &[Type::I32; MAX_VECTOR_WORDS as usize][..types.len()])
            });
            let words: Values = words.into_iter().zip(types).map(|(word, &ty)| b.bitcast(ty, word)).collect();
            b.branch(done, &words);
        });
        let is_run = self.access.stride == READ_AHEAD_STRIDE && self.size.is_some();
        let offsets = if is_run {
            self.clamp(b, offsets, 4 * types.len() as u32).1
        } else {
            // Inactive lanes read at offset zero, which is valid because some active lane is in bounds.
            let zero = b.i32(0);
            b.select(mask, offsets, zero)
        };
        let staged = lanes::stage_vector(b, frame, offsets);
        let prefetches = b.i32(if is_run { RUN_PREFETCHES } else { 0 });
        let words = b.emit_with_projs(Op::GatherRows, types, &[self.base, prefetches], staged);
        b.end_block(done, &words)
    }

    /// Loads consecutive components, each at `start` plus four times an index below `len`, by loading the whole table
    /// into registers and permuting it.
    pub fn table_lookup(&self, b: &mut Builder, types: &[Type], start: u32, indices: Value, len: u32) -> Values {
        // The base of an unchecked access already includes the constant part of the offset.
        let start = if self.size.is_some() { start } else { 0 };
        let component = |(at, &ty): (u32, &Type)| {
            let (first, zero) = (b.i32(start + 4 * at), b.i32(0));
            let skipped = b.pack(Type::I64, first, zero);
            let mut table = b.iadd(self.base, skipped);
            if let Some(size) = self.size {
                // A table that starts in bounds ends within `BUFFER_PADDING`. Otherwise the result is unused, so read
                // the frame.
                let (starts_inside, frame) = (b.ult(first, size), b.emit(Op::FrameAddress, Type::I64, &[], 0));
                table = b.select(starts_inside, table, frame);
            }
            let word = b.emit(Op::TableLookup, ty, &[table, indices], len.into());
            if self.may_clamp() {
                return word;
            }
            let (offsets, all) = (self.offset.plus(b, 4 * at).vector(b), b.bool(true));
            let (is_inside, zero) = (self.in_bounds(b, offsets, 4, all), b.constant(ty, 0));
            b.select(is_inside, word, zero)
        };
        (0..).zip(types).map(component).collect()
    }

    /// A base and offsets at which `bytes` can safely be read. Lanes that are out of bounds get the last valid offset,
    /// and if the memory is too small, the base points to zeros.
    fn clamp(&self, b: &mut Builder, offsets: Value, bytes: u32) -> (Value, Value) {
        let Some(size) = self.size else { return (self.base, offsets) };
        let (is_empty, zeros) = (b.with_constant(Op::Ult, size, bytes.into()), handles::zeros(b));
        let size = b.with_constant(Op::Umax, size, bytes.into());
        let last = b.with_constant(Op::Isub, size, bytes.into());
        let last = lanes::affine_vector(b, last, 0);
        (b.select(is_empty, zeros, self.base), b.umin(offsets, last))
    }

    fn gather(&self, b: &mut Builder, types: &[Type]) -> Values {
        let bytes = u32::from(self.access.bytes);
        let likely_contiguous = matches!(self.offset, LaneOffsets::Varying { likely_contiguous: true, .. });
        let access = Access { stride: if likely_contiguous { 4 } else { 0 }, ..self.access }.encode();
        let component = |(at, &ty): (u32, &Type)| {
            let offsets = self.offset.plus(b, at * bytes).vector(b);
            let (base, safe) = self.clamp(b, offsets, bytes);
            let (word, is_inside, zero) =
                (b.emit(Op::Gather, ty, &[base, safe], access), b.ieq(safe, offsets), b.constant(ty, 0));
            let word = if self.may_clamp() { word } else { b.select(is_inside, word, zero) };
            if bytes < 4 { b.with_constant(Op::And, word, (1 << (8 * bytes)) - 1) } else { word }
        };
        (0..).zip(types).map(component).collect()
    }

    /// Stores consecutive components. `is_uniform` says that `values` are scalars, the same for all lanes.
    pub fn store(&self, b: &mut Builder, frame: &FrameLayout, values: &[Value], is_uniform: bool, mask: Value) {
        let bytes = u32::from(self.access.bytes);
        let all = b.bool(true);
        let store = |b: &mut Builder, location: [Value; 3], access: Access, mask: Value, values: &[Value]| {
            let args: Values = location.into_iter().chain([mask]).chain(values.iter().copied()).collect();
            b.emit(Op::StoreLanes, Type::Void, &args, access.encode());
        };
        match self.as_strided(b) {
            Some((location, access)) if access.stride == 0 && is_uniform => {
                return store(b, location, access, all, values);
            }
            Some((location, access)) if u32::from(access.stride) >= bytes * values.len() as u32 => {
                // Few stores can be masked, and back ends divert the others through their bounds check.
                let can_mask = self.size.is_some() || (access.stride, bytes) == (4, 4);
                if mask == all || access.mode.is_buffer() && can_mask {
                    return store(b, location, access, mask, values);
                }
                if access.mode.is_buffer() {
                    return self.scatter(b, frame, values, mask);
                }
                // One thread runs the workgroup, so a load, blend and store of its own memory cannot race.
                let types: SmallVec<[Type; 4]> = values.iter().map(|&value| b.ty(value)).collect();
                let before = self.load(b, &types);
                let merged: Values = values.iter().zip(before).map(|(&new, old)| b.select(mask, new, old)).collect();
                return store(b, location, access, all, &merged);
            }
            _ => {}
        }
        self.scatter(b, frame, values, mask);
    }
}

/// The offset of an access, as `dynamic + constant`, with what is needed to prove it in bounds.
#[derive(Clone, Copy, Debug)]
pub(super) struct AccessOffset {
    pub dynamic: LaneOffsets,
    /// An upper bound on `dynamic` in every lane.
    pub upper_bound: u32,
    pub constant: u32,
    /// The bytes that a lane accesses.
    pub extent: u32,
}
