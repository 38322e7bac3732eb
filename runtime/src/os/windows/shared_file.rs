//! What stands for Linux's anonymous files. The driver offers nothing here that needs one.

use crate::OutOfMemory;
use std::ffi::c_int;
use std::fs::File;
use std::io;

/// A type with no values.
pub enum SharedFile {}

impl SharedFile {
    /// Whether the system has such files. Sparse resources and opaque file descriptors need them.
    pub const IS_AVAILABLE: bool = false;

    /// Always fails.
    pub fn new(_len: usize) -> Result<Self, OutOfMemory> {
        Err(OutOfMemory)
    }

    /// Always fails.
    ///
    /// # Safety
    /// As on Linux.
    pub unsafe fn open(_descriptor: c_int, _len: usize) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Does nothing.
    ///
    /// # Safety
    /// As on Linux.
    pub unsafe fn close(_descriptor: c_int) {}

    /// Cannot be called.
    pub fn export(&self) -> io::Result<c_int> {
        match *self {}
    }

    pub(crate) fn file(&self) -> &File {
        match *self {}
    }
}
