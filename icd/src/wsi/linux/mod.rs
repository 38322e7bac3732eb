//! The window systems of Linux. Their libraries are loaded when a surface first needs them, so the driver loads without.

pub mod wayland;
pub mod x11;
mod x11_pixels;

use super::LOST;
use crate::vk;
use std::fs::File;
use std::os::fd::FromRawFd;

/// The result for any error of a window system.
fn lost<E>(_: E) -> vk::Result {
    LOST
}

/// An empty, anonymous file, for memory that is shared with a window system.
fn memory_file() -> Option<File> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    unsafe {
        let descriptor = libc::memfd_create(c"tachylite".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
    }
}
