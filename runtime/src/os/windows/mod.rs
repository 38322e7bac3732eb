//! Windows.

pub(super) mod pages;
mod process;
mod shared_file;

pub use process::{ChildProgram, is_elevated};
pub use shared_file::SharedFile;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};

pub fn performance_counter() -> u64 {
    let mut ticks = 0;
    // SAFETY: the pointer is valid, and the call cannot fail.
    unsafe { QueryPerformanceCounter(&mut ticks) };
    ticks as u64
}

pub fn tick_nanos() -> u64 {
    let mut frequency = 0;
    // SAFETY: the pointer is valid, and the call cannot fail.
    unsafe { QueryPerformanceFrequency(&mut frequency) };
    1_000_000_000u64.div_ceil(frequency as u64)
}

/// Calls `spawn` so that `FreeLibrary` can never take its thread's code away.
pub fn as_guest<T>(spawn: impl FnOnce() -> T) -> T {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags, the name is any address in the module.
    unsafe { GetModuleHandleExW(flags, tick_nanos as *const u16, &mut std::ptr::null_mut()) };
    spawn()
}
