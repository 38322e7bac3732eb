//! Descriptors.
//!
//! A set is an array of [`abi::Buffer`] records, and a bound set is one of the shader's tables. An inline uniform
//! block is a record that points at bytes in its set. Dynamic buffers are copied, with their offsets applied, into one
//! more table when they are bound. Images, samplers and texel buffers count in a layout, but take no room in a set.

mod layout;
pub mod pool;
mod set;
pub mod update;

pub use layout::{DescriptorSetLayout, PipelineLayout, create_pipeline_layout, create_set_layout, set_layout_support};
pub use set::DescriptorSet;

use crate::physical_device::limits::MAX_BOUND_SETS;
use tachylite::abi;

/// The table of the dynamic buffers of all bound sets, in order.
pub const DYNAMIC_TABLE: u32 = abi::ALLOCATION_TABLE + 1;

/// The table of bound set number `set`.
pub const fn set_table(set: u32) -> u32 {
    DYNAMIC_TABLE + 1 + set
}

const _: () = assert!(set_table(MAX_BOUND_SETS) as usize <= abi::TABLE_COUNT);
