//! The opaque file descriptors through which memory, semaphores and fences are shared. Each is of a [`SharedFile`].

use crate::Result;
use crate::device::Device;
use crate::ffi::Out;
use crate::vk;
use std::ffi::c_int;
use tachylite_runtime::os::SharedFile;

/// The file behind a descriptor, which must have `len` bytes. The descriptor stays the application's until it is closed.
///
/// # Safety
/// It must be open, or negative.
pub unsafe fn open(device: &Device, descriptor: c_int, len: usize) -> Result<SharedFile> {
    // SAFETY: the caller's promise.
    unsafe { SharedFile::open(descriptor, len) }.map_err(|cause| {
        device.context.messengers.error(format_args!("file descriptor {descriptor} cannot be imported: {cause}"));
        vk::Result::ERROR_INVALID_EXTERNAL_HANDLE
    })
}

/// Gives the application a new descriptor of an object's file.
pub fn export(device: &Device, file: Option<&SharedFile>, out: Out<c_int>) -> Result {
    let file = file.ok_or_else(|| device.context.messengers.fail("the object was not created to be exported"))?;
    out.write(file.export().map_err(|_| vk::Result::ERROR_TOO_MANY_OBJECTS)?);
    Ok(())
}
