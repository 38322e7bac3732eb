//! Tachylite's software GPU: memory, worker threads, and the dispatch of compiled shaders. It knows nothing of Vulkan.

#![warn(missing_docs)]

mod address_space;
mod float_mode;
mod interpreter;
mod memory;
mod settings;

pub use address_space::{AddressSpace, Allocations};
pub use float_mode::FloatMode;
pub use memory::{Memory, OutOfMemory};
pub use settings::{Backend, SUBGROUP_SIZES, Settings, SettingsError};
