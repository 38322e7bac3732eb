//! The code that knows the operating system and the CPU's control registers.
//!
//! `linux` and `windows` have the same items, and the files here are written against whichever is `system`.

mod clock;
mod code_memory;
mod float_mode;
mod instruction_cache;
#[cfg(unix)]
mod linux;
mod mapping;
mod memory_limits;
mod thread;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use linux as system;
#[cfg(windows)]
use windows as system;

pub use clock::HostClock;
pub(crate) use code_memory::CodeMemory;
pub use code_memory::is_executable_memory_refused;
pub use float_mode::FloatMode;
pub(crate) use mapping::Mapping;
pub use memory_limits::MemoryLimits;
pub use system::{ChildProgram, SharedFile};
pub use thread::spawn_thread;
#[cfg(windows)]
pub use windows::is_elevated;
