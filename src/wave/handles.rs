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
    /// Record `index` of a table, or the null record at its end if `index` is out of range.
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

    /// Reads the record as a [`BufferDescriptor`], and clamps its range to its allocation.
    fn as_descriptor(self, b: &mut Builder) -> HostRange {
        let [offset, high] = [0, 4].map(|half| self.field(b, Type::I32, offset_of!(BufferDescriptor, address) + half));
        let size = self.field(b, Type::I32, offset_of!(BufferDescriptor, size));
        let index = b.with_constant(Op::Ushr, high, (ALLOCATION_SHIFT - 32).into());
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
            && mode.is_buffer()
            && handle as u32 >> HANDLE_INDEX_BITS >= FIRST_DESCRIPTOR_TABLE
            && !matches!(mode, Mode::Global | Mode::Descriptor)
            && seen.insert(handle)
        {
            let handle = b.i32(handle as u32);
            buffer(b, handle);
        }
    }
}

/// The memory of the allocation with this index.
pub(super) fn allocation(b: &mut Builder, index: Value) -> HostRange {
    let (table, stride) = (b.i32(ALLOCATION_TABLE), b.i32(size_of::<Buffer>() as u32));
    TableRecord::new(b, table, index, stride).as_buffer(b)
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

/// The host address of the [`ImageDescriptor`] with a handle, or of zeros if its table has no image descriptors.
pub(super) fn image_descriptor(b: &mut Builder, handle: Value) -> Value {
    let (table, index) = split(b, handle);
    let wanted = b.i32(size_of::<ImageDescriptor>() as u32);
    let TableRecord([records, offset]) = TableRecord::new(b, table, index, wanted);
    let stride = table_field(b, table, Type::I32, offset_of!(Table, stride));
    let (has_images, descriptor, zeros) = (b.ieq(stride, wanted), advance(b, records, offset), zeros(b));
    b.select(has_images, descriptor, zeros)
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
