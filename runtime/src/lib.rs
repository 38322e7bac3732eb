//! Tachylite's software GPU: memory, images, worker threads, compute dispatch, the rasteriser, ray tracing and the
//! interpreter. It has no Vulkan types.

#![warn(missing_docs)]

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
pub use memory::address_space::{AddressSpace, Allocation, Allocations};
pub use memory::host::{Memory, OutOfMemory};
pub use memory::tables::table_of;
pub use os::FloatMode;
pub use settings::{Backend, SUBGROUP_SIZES, Settings, SettingsError};
pub use shader::cache::CodeCache;
pub use shader::compiler::Compiler;
pub use shader::label::PipelineName;
pub use shader::print::{Printed, escape_controls};
pub use shader::program::Program;
pub use shader::services::clock_nanos;
pub use shader::variants::Variants;
pub use tasks::cancellation::Cancellation;
pub use tasks::message_log::Message;
pub use tasks::watchdog::Watchdog;
pub use tasks::workers::Workers;

/// The indices of the set bits, lowest first.
#[inline(always)]
fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
