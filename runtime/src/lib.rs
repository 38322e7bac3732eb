//! Tachylite's software GPU: memory, images, worker threads, compute dispatch, the rasteriser, ray tracing and the
//! interpreter. It has no Vulkan types.

#![warn(missing_docs)]

mod bvh;
mod compute;
pub mod fallible;
pub mod image;
mod memory;
pub mod os;
pub mod raster;
pub mod rays;
mod settings;
mod shader;
mod simd;
mod tasks;

pub use compute::dispatch::{Dispatcher, Grid};
pub use fallible::OutOfMemory;
pub use memory::address_space::{AddressSpace, Allocation, Allocations};
pub use memory::host::Memory;
pub use memory::sparse::BindError;
pub use memory::tables::{table_in, table_of};
pub use os::FloatMode;
pub use settings::{Backend, SUBGROUP_SIZES, Settings, SettingsError};
pub use shader::cache::CodeCache;
pub use shader::compiler::Compiler;
pub use shader::print::{Printed, escape_controls};
pub use shader::program::Program;
pub use shader::services::clock_nanos;
pub use shader::variants::Variants;
pub use tasks::cancellation::Cancellation;
pub use tasks::graph::JobChain;
pub use tasks::label::PipelineName;
pub use tasks::message_log::Message;
pub use tasks::trace;
pub use tasks::watchdog::Watchdog;
pub use tasks::workers::{Seat, Workers};

/// A hash of this crate's sources. Code that another build cached must not be used.
pub const SOURCE_HASH: &str = env!("TACHYLITE_SOURCE_HASH");
