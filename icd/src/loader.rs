//! The functions through which the Vulkan loader, or a Rust program, reaches the driver.

use crate::vk;
use crate::{entry_points, ffi};
use std::ffi::c_char;
use std::ops::RangeInclusive;

/// The supported versions of the loader-driver interface. Older loaders know only Vulkan 1.0, and the oldest create
/// surface objects themselves.
const LOADER_INTERFACES: RangeInclusive<u32> = 5..=7;

/// This driver, in this process, with no loader and no layers. `examples/in_process.rs` runs a shader on it.
pub fn entry() -> ash::Entry {
    type GetProcAddr = unsafe extern "system" fn(vk::Instance, *const c_char) -> vk::PFN_vkVoidFunction;
    // SAFETY: both bindings describe the same C function. It behaves as `vkGetInstanceProcAddr`, and lives as long as
    // the program.
    unsafe {
        let get_instance_proc_addr =
            std::mem::transmute::<GetProcAddr, ash::vk::PFN_vkGetInstanceProcAddr>(vk_icdGetInstanceProcAddr);
        ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
    }
}

#[unsafe(no_mangle)]
extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: &mut u32) -> vk::Result {
    // The loader passes the newest version that it knows.
    *version = (*version).min(*LOADER_INTERFACES.end());
    if LOADER_INTERFACES.contains(version) { vk::Result::SUCCESS } else { vk::Result::ERROR_INCOMPATIBLE_DRIVER }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the instance is null or live, and the name is a C string.
    let look_up = || unsafe {
        let name = ffi::string(name);
        let function = match &*name {
            "vk_icdNegotiateLoaderICDInterfaceVersion" => vk_icdNegotiateLoaderICDInterfaceVersion as *const (),
            "vk_icdGetPhysicalDeviceProcAddr" => vk_icdGetPhysicalDeviceProcAddr as *const (),
            "vkGetInstanceProcAddr" => vk_icdGetInstanceProcAddr as *const (),
            _ => return entry_points::for_instance(ffi::FromRaw::from_raw(instance), &name),
        };
        std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(function)
    };
    // SAFETY: the instance is null or live.
    unsafe { ffi::guard("vkGetInstanceProcAddr", instance, look_up) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the instance is null or live, and the name is a C string.
    unsafe { ffi::guard("vkGetInstanceProcAddr", instance, || entry_points::for_physical_device(&ffi::string(name))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negotiation_settles_on_the_older_version_or_refuses() {
        let negotiate = |mut version| match vk_icdNegotiateLoaderICDInterfaceVersion(&mut version) {
            vk::Result::SUCCESS => Ok(version),
            error => Err(error),
        };
        assert_eq!([4, 5, 7, 8].map(negotiate), [Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER), Ok(5), Ok(7), Ok(7)]);
    }
}
