//! The opaque file descriptors through which memory, semaphores and fences are shared. Each is of a [`SharedFile`].

use crate::Result;
use crate::device::Device;
use crate::ffi::Out;
use crate::vk;
use std::ffi::c_int;
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use tachylite_runtime::os::SharedFile;

/// The file behind a descriptor, which must have `len` bytes. The descriptor stays the application's until [`close`].
///
/// # Safety
/// It must be open, or negative.
pub unsafe fn open(device: &Device, descriptor: c_int, len: usize) -> Result<SharedFile> {
    let file = match descriptor {
        ..0 => Err(io::Error::other("it is negative")),
        // SAFETY: the caller's promise.
        _ => SharedFile::open(unsafe { BorrowedFd::borrow_raw(descriptor) }, len),
    };
    file.map_err(|cause| {
        device.context.messengers.error(format_args!("file descriptor {descriptor} cannot be imported: {cause}"));
        vk::Result::ERROR_INVALID_EXTERNAL_HANDLE
    })
}

/// # Safety
/// The descriptor must be open, and the application must have given it up.
pub unsafe fn close(descriptor: c_int) {
    // SAFETY: the caller's promise.
    drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
}

/// Gives the application a new descriptor of an object's file.
pub fn export(device: &Device, file: Option<&SharedFile>, out: Out<c_int>) -> Result {
    let file = file.ok_or_else(|| device.context.messengers.fail("the object was not created to be exported"))?;
    out.write(file.export().map_err(|_| vk::Result::ERROR_TOO_MANY_OBJECTS)?.into_raw_fd());
    Ok(())
}
