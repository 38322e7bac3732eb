//! Descriptors.
//!
//! A set is an array of descriptors, and a bound set is one of the shader's tables. Descriptors are plain bytes that
//! name memory by device address, so none can dangle, and a table can just as well be a descriptor buffer or a heap
//! that the application has filled. An inline uniform block is a buffer in an allocation of its set's.
//!
//! Each set has a second table, for the descriptors that are made when it is bound: those of its dynamic buffers, or of
//! the inline uniform blocks in a descriptor buffer.

pub mod host_writes;
mod layout;
pub mod mappings;
pub mod pool;
mod set;
pub mod update;

pub use layout::{DescriptorSetLayout, PipelineLayout, create_pipeline_layout, create_set_layout, set_layout_support};
pub use layout::{RECORD_BYTES, binding_offset, set_layout_size};
pub use set::{BoundSet, DescriptorSet};

use crate::physical_device::limits::MAX_BOUND_SETS;
use tachylite::abi;

/// The table of bound set number `set`.
pub const fn set_table(set: u32) -> u32 {
    abi::FIRST_DESCRIPTOR_TABLE + 2 * set
}

/// The second table of bound set number `set`.
pub const fn dynamic_table(set: u32) -> u32 {
    set_table(set) + 1
}

const _: () = assert!(set_table(MAX_BOUND_SETS) <= abi::heaps::PLACEHOLDER_TABLE);
