//! Device memory: allocations, the address space, bounds-checked access, and buffer transfers.

pub(crate) mod address_space;
pub(crate) mod buffers;
pub(crate) mod host;
pub(crate) mod private_memory;
pub(crate) mod span;
pub(crate) mod tables;
