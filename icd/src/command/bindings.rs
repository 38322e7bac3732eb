//! The descriptor sets and push constants of one pipeline bind point, while a recording executes.

use crate::descriptor::{BoundSet, DYNAMIC_TABLE};
use tachylite::abi;
use tachylite_runtime::{Dispatcher, table_of};

pub struct Bindings {
    pub dispatcher: Dispatcher,
    /// The descriptor set, if any, that is bound as each of the dispatcher's tables.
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

    /// Binds the table of dynamic buffers. `records` must end with a null descriptor, to which out-of-range handles
    /// clamp.
    pub fn bind_dynamic_buffers(&mut self, records: &[abi::BufferDescriptor]) {
        self.dispatcher.set_table(DYNAMIC_TABLE, table_of(records));
    }

    /// Whether any bound set has a view of this texel memory.
    ///
    /// # Safety
    /// The sets must be alive.
    pub unsafe fn has_view_of(&self, texels: abi::BufferDescriptor) -> bool {
        // SAFETY: the caller's promise.
        self.sets.iter().flatten().any(|set| unsafe { set.has_view_of(texels) })
    }
}
