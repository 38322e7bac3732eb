//! Descriptors.
//!
//! A set is an array of descriptors, and a bound set is one of the shader's tables. Descriptors are plain bytes that
//! name memory by device address, so none can dangle. An inline uniform block is a buffer in an allocation of its
//! set's. Dynamic buffers are copied, with their offsets applied, into one more table when they are bound.

mod layout;
pub mod pool;
mod set;
pub mod update;

pub use layout::{DescriptorSetLayout, PipelineLayout, create_pipeline_layout, create_set_layout, set_layout_support};
pub use set::{BoundSet, DescriptorSet};

use crate::physical_device::limits::MAX_BOUND_SETS;
use tachylite::abi;

/// The table of the dynamic buffers of all bound sets, in order.
pub const DYNAMIC_TABLE: u32 = abi::FIRST_DESCRIPTOR_TABLE;

/// The table of bound set number `set`.
pub const fn set_table(set: u32) -> u32 {
    DYNAMIC_TABLE + 1 + set
}

const _: () = assert!(set_table(MAX_BOUND_SETS) as usize <= abi::TABLE_COUNT);
