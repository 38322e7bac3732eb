//! Listing and enabling extensions, which instances and devices do alike.

use crate::messages::Messengers;
use crate::vk;
use crate::{Result, ffi};
use std::ffi::{CStr, c_char};

/// An extension's name and revision.
pub type Extension = (&'static str, u32);

/// Looks each of `names` up among the `offered` extensions.
pub unsafe fn enable_extensions(
    messengers: &Messengers,
    names: *const *const c_char,
    count: u32,
    offered: impl Iterator<Item = Extension> + Clone,
) -> Result<Vec<&'static str>> {
    // SAFETY: the application passes `count` C strings.
    let names = unsafe { ffi::slice(names, count).iter().map(|&name| CStr::from_ptr(ffi::required(name.cast_mut()))) };
    let look_up = |wanted: &CStr| {
        offered.clone().map(|(name, _)| name).find(|&name| name.as_bytes() == wanted.to_bytes()).ok_or_else(|| {
            messengers.error(format_args!("the extension {wanted:?} is not offered"));
            vk::Result::ERROR_EXTENSION_NOT_PRESENT
        })
    };
    names.map(look_up).collect()
}

/// Enumerates the `offered` extensions. A driver has no layers.
pub unsafe fn enumerate_extensions(
    offered: impl Iterator<Item = Extension>,
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> Result {
    if !layer.is_null() {
        return Err(vk::Result::ERROR_LAYER_NOT_PRESENT);
    }
    let describe = |(name, spec_version): Extension| vk::ExtensionProperties {
        extension_name: ffi::fixed_string(name),
        spec_version,
    };
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate(offered.map(describe), count, out) }
}
