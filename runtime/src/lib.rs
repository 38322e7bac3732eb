//! Tachylite's software GPU: memory, images, worker threads, compute dispatch, the rasteriser, ray tracing and the
//! interpreter. It has no Vulkan types.

#![warn(missing_docs)]

mod address_space;
mod buffers;
mod cache;
mod cancellation;
mod compiler;
mod dispatch;
pub mod fallible;
pub mod image;
mod interpreter;
mod label;
mod memory;
mod message_log;
pub mod os;
mod print;
mod private_memory;
mod program;
pub mod raster;
pub mod rays;
mod services;
mod settings;
mod simd;
mod span;
mod tables;
mod variants;
mod watchdog;
mod workers;

pub use address_space::{AddressSpace, Allocation, Allocations};
pub use cache::CodeCache;
pub use cancellation::Cancellation;
pub use compiler::Compiler;
pub use dispatch::{Dispatcher, Grid};
pub use label::PipelineName;
pub use memory::{Memory, OutOfMemory};
pub use message_log::Message;
pub use os::FloatMode;
pub use print::{Printed, escape_controls};
pub use program::Program;
pub use services::clock_nanos;
pub use settings::{Backend, SUBGROUP_SIZES, Settings, SettingsError};
pub use tables::table_of;
pub use variants::Variants;
pub use watchdog::Watchdog;
pub use workers::Workers;

/// The indices of the set bits, lowest first.
#[inline(always)]
fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
