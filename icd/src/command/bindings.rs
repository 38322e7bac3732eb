//! The descriptor sets and push constants of one pipeline bind point, while a recording executes.

use crate::descriptor::{BoundSet, DYNAMIC_TABLE};
use tachylite::abi;
use tachylite_runtime::{Dispatcher, table_of};

/// The dispatcher holds the tables and the push constants, and gives them to the work that it starts.
pub struct Bindings {
    pub dispatcher: Dispatcher,
}

impl Bindings {
    pub fn new(dispatcher: Dispatcher) -> Self {
        Self { dispatcher }
    }

    pub fn clear(&mut self) {
        self.dispatcher.clear_tables();
    }

    pub fn bind_set(&mut self, table: u32, set: BoundSet) {
        self.dispatcher.set_table(table, set.table);
    }

    /// Binds the table of dynamic buffers. `records` must end with a null descriptor, to which out-of-range handles
    /// clamp.
    pub fn bind_dynamic_buffers(&mut self, records: &[abi::BufferDescriptor]) {
        self.dispatcher.set_table(DYNAMIC_TABLE, table_of(records));
    }
}
