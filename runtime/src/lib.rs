//! Tachylite's software GPU: memory, images, worker threads, and the dispatch of compiled shaders. It knows nothing of Vulkan.

#![warn(missing_docs)]

mod address_space;
mod code_memory;
mod dispatch;
mod float_mode;
pub mod image;
mod interpreter;
mod memory;
mod program;
pub mod raster;
mod settings;
mod variants;
mod workers;

pub use address_space::{AddressSpace, Allocations};
pub use dispatch::{Cancellation, Dispatcher, Grid};
pub use float_mode::FloatMode;
pub use memory::{Memory, OutOfMemory};
pub use program::Program;
pub use settings::{Backend, SUBGROUP_SIZES, Settings, SettingsError};
pub use variants::Variants;
pub use workers::Workers;
