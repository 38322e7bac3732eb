//! Emits the code that decodes a device address. [`crate::abi`] defines the format.

use super::{Builder, Op, Value};
use crate::abi::{ALLOCATION_SHIFT, ALLOCATION_TABLE, HANDLE_INDEX_BITS};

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
}
