//! Anonymous files, through which processes share memory and the same pages are mapped at several addresses.

use crate::OutOfMemory;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};

/// A file in memory that nobody can shorten, so that a mapping of it cannot fault.
pub struct SharedFile(File);

impl SharedFile {
    /// Whether the system has such files. Sparse resources and opaque file descriptors need them.
    pub const IS_AVAILABLE: bool = true;

    /// A file of `len` zeros.
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        // SAFETY: the name is a C string, nothing else owns the new descriptor, and sealing takes an integer.
        unsafe {
            let descriptor =
                libc::memfd_create(c"tachylite-shared".as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING);
            let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor)).ok_or(OutOfMemory)?;
            file.set_len(len as u64).map_err(|_| OutOfMemory)?;
            (libc::fcntl(descriptor, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) == 0)
                .then_some(Self(file))
                .ok_or(OutOfMemory)
        }
    }

    /// Duplicates a descriptor, if it is of such a file with at least `len` bytes.
    ///
    /// # Safety
    /// It must be open, or negative.
    pub unsafe fn open(descriptor: c_int, len: usize) -> io::Result<Self> {
        // SAFETY: the query takes no argument.
        let seals = unsafe { libc::fcntl(descriptor, libc::F_GET_SEALS) };
        if seals < 0 || seals & libc::F_SEAL_SHRINK == 0 {
            return Err(io::Error::other("it was not exported by this driver"));
        }
        // SAFETY: the query succeeded, so the descriptor is open.
        let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
        if file.metadata()?.len() < len as u64 { Err(io::Error::other("it is too small")) } else { Ok(Self(file)) }
    }

    /// Closes a descriptor.
    ///
    /// # Safety
    /// It must be open, and its owner must have given it up.
    pub unsafe fn close(descriptor: c_int) {
        // SAFETY: the caller's promise.
        drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
    }

    /// A new descriptor of the file.
    pub fn export(&self) -> io::Result<c_int> {
        self.0.try_clone().map(File::into_raw_fd)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }
}
