//! Emits the code that resolves a uniform handle to host memory, through the tables that [`crate::abi`] defines.
//!
//! Every load here is from a table with a clamped index, so this code is safe to run speculatively: `opt_licm` hoists
//! it out of loops and branches.

use crate::abi::{
    ALLOCATION_SHIFT, ALLOCATION_TABLE, Buffer, BufferDescriptor, FIRST_DESCRIPTOR_TABLE, HANDLE_INDEX_BITS, Header,
    ImageDescriptor, Table,
};
use crate::ir::{Builder, Function, Mode, Op, Type, Value};
use rustc_hash::FxHashSet;
use std::mem::offset_of;

/// A range of host memory.
#[derive(Clone, Copy)]
pub(super) struct HostRange {
    pub base: Value,
    pub size: Value,
}

/// A record of a table, as the operands of a `load_invariant`.
#[derive(Clone, Copy)]
struct TableRecord([Value; 2]);

impl TableRecord {
    /// Record `index` of a table, or its last if `index` is out of range.
    fn new(b: &mut Builder, table: Value, index: Value, stride: Value) -> Self {
        let records = table_field(b, table, Type::I64, offset_of!(Table, records));
        let len = table_field(b, table, Type::I32, offset_of!(Table, len));
        let index = b.umin(index, len);
        Self([records, b.imul(index, stride)])
    }

    fn field(self, b: &mut Builder, ty: Type, offset: usize) -> Value {
        b.emit(Op::LoadInvariant, ty, &self.0, offset as u64)
    }

    /// Reads the record as a [`Buffer`].
    fn as_buffer(self, b: &mut Builder) -> HostRange {
        HostRange {
            base: self.field(b, Type::I64, offset_of!(Buffer, base)),
            size: self.field(b, Type::I32, offset_of!(Buffer, size)),
        }
    }

    /// The allocation and the offset of the record's address, if it is a [`BufferDescriptor`].
    fn origin(self, b: &mut Builder) -> [Value; 2] {
        let [offset, high] = [0, 4].map(|half| self.field(b, Type::I32, offset_of!(BufferDescriptor, address) + half));
        [b.with_constant(Op::Ushr, high, (ALLOCATION_SHIFT - 32).into()), offset]
    }

    /// Reads the record as a [`BufferDescriptor`], and clamps its range to its allocation.
    fn as_descriptor(self, b: &mut Builder) -> HostRange {
        let [index, offset] = self.origin(b);
        let size = self.field(b, Type::I32, offset_of!(BufferDescriptor, size));
        let whole = allocation(b, index);
        let offset = b.umin(offset, whole.size);
        let rest = b.isub(whole.size, offset);
        HostRange { base: advance(b, whole.base, offset), size: b.umin(size, rest) }
    }
}

/// Resolves the constant handles of `function` at the start of its wave code. Value numbering then finds the results
/// in every phase and branch, where keeping them costs less than following a descriptor again.
pub(super) fn resolve_constant_handles(b: &mut Builder, function: &Function) {
    let mut seen = FxHashSet::default();
    for value in
        function.values().filter(|&value| matches!(function[value].op, Op::LoadAt | Op::StoreAt | Op::AtomicAt))
    {
        let mode = function[value].access().mode;
        if let Some(handle) = function.constant(function.args(value)[0])
            && handle as u32 >> HANDLE_INDEX_BITS >= FIRST_DESCRIPTOR_TABLE
            && matches!(mode, Mode::Uniform | Mode::Storage | Mode::Image | Mode::Texture)
            && seen.insert(handle)
        {
            let handle = b.i32(handle as u32);
            buffer(b, handle);
        }
    }
}

/// The memory of the allocation with this index.
pub(super) fn allocation(b: &mut Builder, index: Value) -> HostRange {
    host_buffer(b, ALLOCATION_TABLE, index)
}

/// A record of a table of [`Buffer`]s.
pub(super) fn host_buffer(b: &mut Builder, table: u32, index: Value) -> HostRange {
    let (table, stride) = (b.i32(table), b.i32(size_of::<Buffer>() as u32));
    TableRecord::new(b, table, index, stride).as_buffer(b)
}

/// The index of the allocation in which the buffer with a handle starts, and its offset there.
pub(super) fn origin(b: &mut Builder, handle: Value) -> [Value; 2] {
    let ((table, index), zero) = (split(b, handle), b.i32(0));
    let stride = table_field(b, table, Type::I32, offset_of!(Table, stride));
    let described = TableRecord::new(b, table, index, stride).origin(b);
    let is_direct = b.with_constant(Op::Ult, table, FIRST_DESCRIPTOR_TABLE.into());
    [b.select(is_direct, handle, described[0]), b.select(is_direct, zero, described[1])]
}

/// The memory that a handle names.
pub(super) fn buffer(b: &mut Builder, handle: Value) -> HostRange {
    let (table, index) = split(b, handle);
    let is_direct = b.with_constant(Op::Ult, table, FIRST_DESCRIPTOR_TABLE.into());
    let (direct_stride, stride) =
        (b.i32(size_of::<Buffer>() as u32), table_field(b, table, Type::I32, offset_of!(Table, stride)));
    let stride = if b.as_constant(is_direct) == Some(1) { direct_stride } else { stride };
    let record = TableRecord::new(b, table, index, stride);
    let (direct, described) = (record.as_buffer(b), record.as_descriptor(b));
    HostRange {
        base: b.select(is_direct, direct.base, described.base),
        size: b.select(is_direct, direct.size, described.size),
    }
}

/// The host address of the view or the sampler of the descriptor with a handle, or of zeros if it lacks that part. The
/// part is named by its size, which is one bit of the table's stride.
pub(super) fn descriptor_part(b: &mut Builder, handle: Value, bytes: u32) -> Value {
    let (table, index) = split(b, handle);
    let stride = table_field(b, table, Type::I32, offset_of!(Table, stride));
    let TableRecord([records, mut offset]) = TableRecord::new(b, table, index, stride);
    if bytes == ImageDescriptor::SAMPLER_BYTES {
        let view = b.with_constant(Op::And, stride, ImageDescriptor::VIEW_BYTES.into());
        offset = b.iadd(offset, view);
    }
    let (present, part, zeros) =
        (b.with_constant(Op::And, stride, bytes.into()), advance(b, records, offset), zeros(b));
    let has_part = b.with_constant(Op::Ine, present, 0);
    b.select(has_part, part, zeros)
}

/// The host address of [`Header::zeros`].
pub(super) fn zeros(b: &mut Builder) -> Value {
    header_address(b, offset_of!(Header, zeros))
}

/// The host address that the header holds at `offset`.
pub(super) fn header_address(b: &mut Builder, offset: usize) -> Value {
    let args = [b.emit(Op::FrameAddress, Type::I64, &[], 0), b.i32(0)];
    b.emit(Op::LoadInvariant, Type::I64, &args, offset as u64)
}

/// A handle's table and index.
fn split(b: &mut Builder, handle: Value) -> (Value, Value) {
    let table = b.with_constant(Op::Ushr, handle, HANDLE_INDEX_BITS.into());
    (table, b.with_constant(Op::And, handle, (1 << HANDLE_INDEX_BITS) - 1))
}

fn table_field(b: &mut Builder, table: Value, ty: Type, field: usize) -> Value {
    let tables = b.emit(Op::FrameAddress, Type::I64, &[], offset_of!(Header, tables) as u64);
    let table = b.with_constant(Op::Imul, table, size_of::<Table>() as u64);
    b.emit(Op::LoadInvariant, ty, &[tables, table], field as u64)
}

fn advance(b: &mut Builder, base: Value, offset: Value) -> Value {
    let zero = b.i32(0);
    let offset = b.pack(Type::I64, offset, zero);
    b.iadd(base, offset)
}
