//! The code that knows the operating system and the CPU's control registers.

mod clock;
mod code_memory;
mod float_mode;
mod instruction_cache;
mod mapping;
mod memory_limits;
mod shared_file;
mod signals;
mod thread;

pub use clock::HostClock;
pub(crate) use code_memory::CodeMemory;
pub use code_memory::is_executable_memory_refused;
pub use float_mode::FloatMode;
pub(crate) use mapping::Mapping;
pub use memory_limits::MemoryLimits;
pub use shared_file::SharedFile;
pub use signals::SignalRelay;
pub use thread::spawn_thread;
