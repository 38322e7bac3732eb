//! Emits the code that decodes device addresses and offsets in heaps. [`crate::abi`] defines their formats.

use super::{Access, Builder, Expr, Mode, Op, Type, Value};
use crate::abi::heaps::Heap;
use crate::abi::{ALLOCATION_SHIFT, ALLOCATION_TABLE, HANDLE_INDEX_BITS, SPARSE_PAGE_BITS};

impl Builder {
    /// [`crate::abi::allocation_of`], from the high word of an address.
    pub(crate) fn allocation_index(&mut self, high: Value) -> Value {
        let rounded = self.with_constant(Op::Iadd, high, 1);
        self.with_constant(Op::Ushr, rounded, (ALLOCATION_SHIFT - 32).into())
    }

    /// The handle of an address's allocation. The index is clamped so that it cannot overflow into the table number.
    pub(crate) fn allocation_handle(&mut self, high: Value) -> Value {
        const { assert!(ALLOCATION_TABLE == 0) };
        let index = self.allocation_index(high);
        self.with_constant(Op::Umin, index, (1 << HANDLE_INDEX_BITS) - 1)
    }

    /// The resource at a byte offset in `table`, which is a heap or a window on one.
    pub(crate) fn heap_resource(&mut self, table: u32, heap: Heap, offset: Value) -> Value {
        const { assert!(u32::MAX / Heap::Sampler.descriptor_bytes() < 1 << HANDLE_INDEX_BITS) };
        let first = crate::abi::handle(table, 0);
        let handle = self.expr([offset], |[offset]| (offset >> heap.descriptor_bytes().ilog2()) + first);
        self.bitcast(Type::Resource, handle)
    }
}

impl Expr<'_> {
    /// Whether this offset in an allocation lies in a sparse page that has no memory.
    pub(crate) fn is_unbound_in(self, allocation: Self) -> Self {
        let access = Access { bytes: 1, ..Access::new(Mode::PageMap, Type::I32) };
        self.code.read(access, allocation, self >> SPARSE_PAGE_BITS).ne(0)
    }
}
