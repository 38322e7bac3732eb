//! The descriptors and push constants of one bind point, while a recording runs.

use crate::descriptor::{BoundSet, DYNAMIC_TABLE};
use tachylite::abi;
use tachylite_runtime::{Dispatcher, table_of};

pub struct Bindings {
    pub dispatcher: Dispatcher,
    /// The set, if any, behind each table.
    sets: [Option<BoundSet>; abi::TABLE_COUNT],
}

impl Bindings {
    pub fn new(dispatcher: Dispatcher) -> Self {
        Self { dispatcher, sets: Default::default() }
    }

    pub fn clear(&mut self) {
        self.dispatcher.clear_tables();
        self.sets.fill(None);
    }

    pub fn bind_set(&mut self, table: u32, set: BoundSet) {
        self.dispatcher.set_table(table, set.table);
        self.sets[table as usize] = Some(set);
    }

    /// The last record closes the table.
    pub fn bind_dynamic_buffers(&mut self, records: &[abi::BufferDescriptor]) {
        self.dispatcher.set_table(DYNAMIC_TABLE, table_of(records));
    }

    /// Whether any set has a view with this texel memory.
    ///
    /// # Safety
    /// The sets must be alive.
    pub unsafe fn has_view_of(&self, texels: abi::BufferDescriptor) -> bool {
        // SAFETY: the caller's promise.
        self.sets.iter().flatten().any(|set| unsafe { set.has_view_of(texels) })
    }
}
