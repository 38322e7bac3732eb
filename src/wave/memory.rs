//! Bounded memory accesses for a whole wave: contiguous or strided where the address is affine, and gathers or
//! scatters where it is not.

use super::frame::Frame;
use super::handles::{self, HostRange};
use super::{UNCHECKED, lanes};
use crate::abi::{Header, ImageDescriptor, PUSH_CONSTANT_BYTES, WORKGROUP_MEMORY_OFFSET};
use crate::ir::{Access, Builder, Mode, Op, Type, Value, Values};
use smallvec::SmallVec;
use std::mem::offset_of;

/// The widest stride that is accessed as one stretch of memory.
pub(super) const MAX_STRIDE: u32 = 512;

/// The offsets of a wave's lanes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Offset {
    Affine {
        first: Value,
        stride: u32,
    },
    /// Any offsets. `often_dense` says that they may well be those of consecutive words.
    Varying {
        offsets: Value,
        often_dense: bool,
    },
}

impl Offset {
    pub fn vector(self, b: &mut Builder) -> Value {
        match self {
            Self::Affine { first, stride } => lanes::spread(b, first, stride),
            Self::Varying { offsets, .. } => offsets,
        }
    }

    pub fn plus(self, b: &mut Builder, bytes: u32) -> Self {
        let mut add = |value| b.with_constant(Op::Iadd, value, bytes.into());
        match self {
            Self::Affine { first, stride } => Self::Affine { first: add(first), stride },
            Self::Varying { offsets, often_dense } => Self::Varying { offsets: add(offsets), often_dense },
        }
    }
}

/// Where a wave reads or writes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub access: Access,
    pub base: Value,
    /// Nothing if the access is known to be in bounds.
    pub size: Option<Value>,
    pub offset: Offset,
}

impl Target {
    /// A place in the memory that a mode and a uniform handle select.
    pub fn new(b: &mut Builder, frame: &Frame, access: Access, handle: Value, place: Place) -> Self {
        let Place { dynamic, most, constant, extent } = place;
        let (start, size) = match access.mode {
            Mode::Function | Mode::Private | Mode::CallData | Mode::HitAttribute => {
                let offset = dynamic.plus(b, constant);
                return Self::private(b, frame, access, handle, offset);
            }
            Mode::Uniform | Mode::Storage | Mode::Global | Mode::Image | Mode::Texture | Mode::Sampler => {
                let HostRange { base, size } = match access.mode {
                    Mode::Global => handles::allocation(b, handle),
                    _ => handles::buffer(b, handle),
                };
                if access.is_bounded {
                    return Self::unchecked(b, access, base, constant, dynamic);
                }
                return Self { access, base, size: Some(size), offset: dynamic.plus(b, constant) };
            }
            Mode::Descriptor => {
                let (base, size) = (handles::image_descriptor(b, handle), size_of::<ImageDescriptor>() as u32);
                if most == 0 && constant.saturating_add(extent) <= size {
                    return Self::unchecked(b, access, base, constant, dynamic);
                }
                return Self { access, base, size: Some(b.i32(size)), offset: dynamic.plus(b, constant) };
            }
            Mode::Workgroup => (Some(WORKGROUP_MEMORY_OFFSET), frame.workgroup_bytes),
            Mode::Exchange => (Some(frame.exchange as usize), frame.exchange_bytes),
            Mode::PushConstant => (Some(offset_of!(Header, push_constants)), PUSH_CONSTANT_BYTES as u32),
            Mode::Constant => (None, frame.data_bytes),
            Mode::Generic => unreachable!("lowered code has no generic pointers"),
        };
        // A bound may rest on a loop's test, and reads of read-only memory get hoisted past such tests.
        let may_trust = most == 0 || !access.mode.is_read_only();
        // An atomic's alignment is judged by its offset, so the base may take only an aligned part of that.
        let may_trust = may_trust && (access.atomic.is_none() || constant.is_multiple_of(extent));
        match start {
            Some(start) if may_trust && u64::from(most) + u64::from(constant) + u64::from(extent) <= size.into() => {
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

    fn unchecked(b: &mut Builder, access: Access, base: Value, constant: u32, offset: Offset) -> Self {
        let constant = b.constant(Type::I64, constant.into());
        Self { access, base: b.iadd(base, constant), size: None, offset }
    }

    /// Whether the generated code that reads this memory keeps within it, unless its descriptor is invalid. A stray
    /// read then only has to be harmless, and need not give zero.
    fn may_clamp(&self) -> bool {
        matches!(self.access.mode, Mode::Texture | Mode::Descriptor)
    }

    /// Unchecked memory of the frame.
    pub fn in_frame(b: &mut Builder, access: Access, start: u64, offset: Offset) -> Self {
        Self { access, base: b.emit(Op::FrameAddress, Type::I64, &[], start), size: None, offset }
    }

    /// Private memory holds each word of all of a wave's lanes together.
    fn private(b: &mut Builder, frame: &Frame, access: Access, wave: Value, offset: Offset) -> Self {
        let row = |b: &mut Builder, offset: Value| {
            let word = b.with_constant(Op::And, offset, !3);
            let word = b.with_constant(Op::Umin, word, frame.private_bytes.into());
            b.with_constant(Op::Imul, word, frame.lanes.into())
        };
        let offset = match offset {
            Offset::Affine { first, stride: 0 } => Offset::Affine { first: row(b, first), stride: 4 },
            _ => {
                let offsets = offset.vector(b);
                let (rows, columns) = (row(b, offsets), b.emit(Op::Lane, Type::I32, &[], 4));
                Offset::Varying { offsets: b.iadd(rows, columns), often_dense: false }
            }
        };
        let size = frame.private_bytes * frame.lanes;
        if let (Offset::Affine { first, stride }, Some(start)) = (offset, frame.private)
            && let Some(row) = b.as_constant(first).filter(|&row| row < size.into())
        {
            let first = frame.private_offset(b, wave);
            return Self::in_frame(b, access, start + row, Offset::Affine { first, stride });
        }
        Self { access, base: frame.private_address(b, wave), size: Some(b.i32(size)), offset }
    }

    /// The uniform offset and the operands that `load_lanes` and `store_lanes` share, if they can do this access.
    fn as_stretch(&self, b: &mut Builder) -> Option<([Value; 3], Access)> {
        let Offset::Affine { first, stride: stride @ ..=MAX_STRIDE } = self.offset else { return None };
        // Lanes that overlap share bytes of the stretch, but need not be in bounds together.
        if (1..self.access.bytes.into()).contains(&stride) {
            return None;
        }
        let size = self.size.unwrap_or_else(|| b.i32(UNCHECKED));
        Some(([self.base, size, first], Access { stride: stride as u16, atomic: None, ..self.access }))
    }

    /// One lane's place, which is known to be in bounds.
    pub fn at(&self, offset: Value) -> Self {
        Self { size: None, offset: Offset::Affine { first: offset, stride: 0 }, ..*self }
    }

    /// The lanes of `mask` whose `bytes` at `offsets` lie in bounds.
    pub fn in_bounds(&self, b: &mut Builder, offsets: Value, bytes: u32, mask: Value) -> Value {
        let Some(size) = self.size else { return mask };
        let size = b.with_constant(Op::Umax, size, (bytes - 1).into());
        let limit = b.with_constant(Op::Isub, size, (bytes - 1).into());
        let limit = lanes::spread(b, limit, 0);
        let inside = b.ult(offsets, limit);
        b.and(mask, inside)
    }

    /// Reads consecutive components.
    pub fn load(&self, b: &mut Builder, types: &[Type]) -> Values {
        let bytes = u32::from(self.access.bytes);
        if let Some((args, access)) = self.as_stretch(b) {
            if self.size.is_none() && access.mode.is_read_only() && access.stride == 0 && bytes == 4 {
                return (0..)
                    .step_by(4)
                    .zip(types)
                    .map(|(at, &ty)| b.emit(Op::LoadInvariant, ty, &[args[0], args[2]], at))
                    .collect();
            }
            return b.emit_parts(Op::LoadLanes, types, &args, access.encode());
        }
        self.gather(b, types)
    }

    /// Reads consecutive components at any offsets. Several of them are read at once, one lane at a time, unless a lane
    /// is partly out of bounds.
    pub fn load_rows(&self, b: &mut Builder, frame: &Frame, types: &[Type], mask: Value) -> Values {
        if types.len() < 2 || self.as_stretch(b).is_some() {
            return self.load(b, types);
        }
        let offsets = self.offset.vector(b);
        if self.may_clamp() {
            // The later words may come from the padding.
            let (base, offsets) = self.clamp(b, offsets, 4);
            let stashed = lanes::put_in_stash(b, frame, offsets);
            let prefetches = b.bool(true);
            return b.emit_parts(Op::GatherRows, types, &[base, prefetches], stashed);
        }
        let inside = self.in_bounds(b, offsets, 4 * types.len() as u32, mask);
        let done = b.begin_block();
        if self.size.is_some() {
            let straying = lanes::without(b, mask, inside);
            let all_inside = lanes::none(b, straying);
            let fast = b.begin_block();
            b.branch_if(all_inside, fast, &[]);
            let words = self.gather(b, types);
            b.branch(done, &words);
            b.end_block_of(&[]);
        }
        // Inactive lanes read the start, which exists since some lane is active and in bounds.
        let zero = b.i32(0);
        let offsets = b.select(mask, offsets, zero);
        let stashed = lanes::put_in_stash(b, frame, offsets);
        let prefetches = b.bool(false);
        let words = b.emit_parts(Op::GatherRows, types, &[self.base, prefetches], stashed);
        b.end_block(done, &words)
    }

    /// Reads consecutive words, each at `start` plus four times an index below `len`, from a table held in registers.
    pub fn look_up(&self, b: &mut Builder, types: &[Type], start: u32, indices: Value, len: u32) -> Values {
        // The base of an unchecked place has the constant part of the offset in it already.
        let start = if self.size.is_some() { start } else { 0 };
        let component = |(at, &ty): (u32, &Type)| {
            let (first, zero) = (b.i32(start + 4 * at), b.i32(0));
            let skipped = b.pack(Type::I64, first, zero);
            let mut table = b.iadd(self.base, skipped);
            if let Some(size) = self.size {
                // A table that starts in bounds ends within the padding. For one that does not, any memory will do.
                let (starts_inside, frame) = (b.ult(first, size), b.emit(Op::FrameAddress, Type::I64, &[], 0));
                table = b.select(starts_inside, table, frame);
            }
            let word = b.emit(Op::LookUp, ty, &[table, indices], len.into());
            if self.may_clamp() {
                return word;
            }
            let (offsets, all) = (self.offset.plus(b, 4 * at).vector(b), b.bool(true));
            let (is_inside, zero) = (self.in_bounds(b, offsets, 4, all), b.constant(ty, 0));
            b.select(is_inside, word, zero)
        };
        (0..).zip(types).map(component).collect()
    }

    /// A base and offsets at which `bytes` can be read: lanes that stray get the last place, or zeros if there is none.
    fn clamp(&self, b: &mut Builder, offsets: Value, bytes: u32) -> (Value, Value) {
        let Some(size) = self.size else { return (self.base, offsets) };
        let (is_empty, zeros) = (b.with_constant(Op::Ult, size, bytes.into()), handles::zeros(b));
        let size = b.with_constant(Op::Umax, size, bytes.into());
        let last = b.with_constant(Op::Isub, size, bytes.into());
        let last = lanes::spread(b, last, 0);
        (b.select(is_empty, zeros, self.base), b.umin(offsets, last))
    }

    fn gather(&self, b: &mut Builder, types: &[Type]) -> Values {
        let bytes = u32::from(self.access.bytes);
        let often_dense = matches!(self.offset, Offset::Varying { often_dense: true, .. });
        let access = Access { stride: if often_dense { 4 } else { 0 }, ..self.access }.encode();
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

    /// Writes consecutive components. `is_uniform` says that all lanes have the same ones.
    pub fn store(&self, b: &mut Builder, frame: &Frame, values: &[Value], is_uniform: bool, mask: Value) {
        let bytes = u32::from(self.access.bytes);
        let all = b.bool(true);
        let store = |b: &mut Builder, place: [Value; 3], access: Access, mask: Value, values: &[Value]| {
            let args: Values = place.into_iter().chain([mask]).chain(values.iter().copied()).collect();
            b.emit(Op::StoreLanes, Type::Void, &args, access.encode());
        };
        match self.as_stretch(b) {
            Some((place, access)) if access.stride == 0 && is_uniform => return store(b, place, access, all, values),
            Some((place, access)) if u32::from(access.stride) >= bytes * values.len() as u32 => {
                if mask == all || access.mode.is_buffer() {
                    return store(b, place, access, mask, values);
                }
                // One thread runs the workgroup, so its own memory may be read and written back without a race.
                let types: SmallVec<[Type; 4]> = values.iter().map(|&value| b.ty(value)).collect();
                let before = self.load(b, &types);
                let merged: Values = values.iter().zip(before).map(|(&new, old)| b.select(mask, new, old)).collect();
                return store(b, place, access, all, &merged);
            }
            _ => {}
        }
        self.scatter(b, frame, values, mask);
    }
}

/// The place of an access, before its memory is known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub dynamic: Offset,
    /// No lane's dynamic offset is larger.
    pub most: u32,
    pub constant: u32,
    /// The bytes that a lane accesses.
    pub extent: u32,
}
