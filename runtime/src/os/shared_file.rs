//! Anonymous files, through which processes share memory and the same pages are mapped at several addresses.

use crate::OutOfMemory;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// A file in memory that nobody can shorten, so that a mapping of it cannot fault.
pub struct SharedFile(pub(super) File);

impl SharedFile {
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
    pub fn open(descriptor: BorrowedFd, len: usize) -> io::Result<Self> {
        // SAFETY: the query takes no argument.
        let seals = unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_GET_SEALS) };
        if seals < 0 || seals & libc::F_SEAL_SHRINK == 0 {
            return Err(io::Error::other("it was not exported by this driver"));
        }
        let file = File::from(descriptor.try_clone_to_owned()?);
        if file.metadata()?.len() < len as u64 { Err(io::Error::other("it is too small")) } else { Ok(Self(file)) }
    }

    /// A new descriptor of the file.
    pub fn export(&self) -> io::Result<OwnedFd> {
        self.0.try_clone().map(OwnedFd::from)
    }
}
