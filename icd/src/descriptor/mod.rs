//! Descriptors.
//!
//! A set is an array of [`abi::Buffer`] records, and a bound set is one of the shader's tables. An inline uniform
//! block is a record that points at bytes in its set. Dynamic buffers are copied, with their offsets applied, into one
//! more table when they are bound. A set with images, samplers or texel buffers has three times the records, for the
//! texels and the levels that go with each, and holds a copy of each one's state.

mod layout;
pub mod pool;
mod set;
pub mod update;

pub use layout::{DescriptorSetLayout, PipelineLayout, create_pipeline_layout, create_set_layout, set_layout_support};
pub use set::{BoundSet, DescriptorSet};

use crate::physical_device::limits::MAX_BOUND_SETS;
use tachylite::abi;

/// The table of the dynamic buffers of all bound sets, in order.
pub const DYNAMIC_TABLE: u32 = abi::ALLOCATION_TABLE + 1;

/// The table of bound set number `set`.
pub const fn set_table(set: u32) -> u32 {
    DYNAMIC_TABLE + 1 + set
}

const _: () = assert!(set_table(MAX_BOUND_SETS) as usize <= abi::TABLE_COUNT);
