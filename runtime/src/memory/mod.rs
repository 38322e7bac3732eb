//! Device memory: allocations, the address space, and bounds-checked access.

pub(crate) mod address_space;
pub(crate) mod host;
pub(crate) mod private_memory;
pub(crate) mod region;
pub(crate) mod span;
pub(crate) mod sparse;
pub(crate) mod tables;
