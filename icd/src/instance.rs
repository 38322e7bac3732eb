//! `VkInstance`, the instance extensions, and the enumeration of the one physical device.

use crate::extensions::{Extension, enable_extensions, enumerate_extensions};
use crate::ffi::{self, HostAllocator, Out, OutHandle, Owned, object};
use crate::instance_config::InstanceConfig;
use crate::messages::Messengers;
use crate::physical_device::PhysicalDevice;
use crate::usage_log;
use crate::vk;
use crate::{API_VERSION, Result};
use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::Arc;
use tachylite_runtime::Settings;

const EXTENSIONS: &[Extension] = &[
    ("VK_EXT_debug_utils", 2),
    ("VK_EXT_headless_surface", 1),
    ("VK_EXT_surface_maintenance1", 1),
    ("VK_KHR_device_group_creation", 1),
    ("VK_KHR_external_fence_capabilities", 1),
    ("VK_KHR_external_memory_capabilities", 1),
    ("VK_KHR_external_semaphore_capabilities", 1),
    ("VK_KHR_get_physical_device_properties2", 2),
    ("VK_KHR_get_surface_capabilities2", 1),
    ("VK_KHR_surface", 25),
    ("VK_KHR_surface_maintenance1", 1),
    #[cfg(unix)]
    ("VK_KHR_wayland_surface", 6),
    #[cfg(windows)]
    ("VK_KHR_win32_surface", 6),
    #[cfg(unix)]
    ("VK_KHR_xcb_surface", 6),
    #[cfg(unix)]
    ("VK_KHR_xlib_surface", 6),
];

pub struct Instance {
    pub config: Arc<InstanceConfig>,
    physical_device: Owned<PhysicalDevice>,
}
object!(Instance, vk::Instance, INSTANCE);

impl Instance {
    pub fn enables(&self, extension: &str) -> bool {
        self.config.extensions.contains(&extension)
    }
}

/// Whether `extension` is an instance extension of ours.
pub fn offers(extension: &str) -> bool {
    EXTENSIONS.iter().any(|&(name, _)| name == extension)
}

pub unsafe fn create(info: &vk::InstanceCreateInfo, allocator: HostAllocator, out: OutHandle<vk::Instance>) -> Result {
    let messengers = Messengers::default();
    // SAFETY: the chain is valid, and its messenger works during this call.
    unsafe { ffi::find(info.next).map(|listener| messengers.listen(listener)) };
    let settings = Settings::from_env().map_err(|error| {
        messengers.error(error);
        vk::Result::ERROR_INITIALIZATION_FAILED
    })?;
    tachylite_runtime::trace::start_from_env().map_err(|error| {
        messengers.error(error);
        vk::Result::ERROR_INITIALIZATION_FAILED
    })?;
    // SAFETY: the structure's pointers are valid.
    let (application, extensions) = unsafe {
        let (names, count) = (info.enabled_extension_names, info.enabled_extension_count);
        (info.application_info.as_ref(), enable_extensions(&messengers, names, count, EXTENSIONS.iter().copied())?)
    };
    let config = Arc::new(InstanceConfig {
        settings,
        dump_folder: std::env::var_os("TACHYLITE_DUMP").filter(|path| !path.is_empty()).map(PathBuf::from),
        messengers: Arc::default(),
        allocator,
        minor_version: application.map_or(0, |application| vk::version_minor(application.api_version)),
        extensions,
    });
    let physical_device = Owned::new(allocator, PhysicalDevice { instance: config.clone() })?;
    out.create(allocator, Instance { config, physical_device })
}

pub unsafe fn destroy(instance: vk::Instance, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<Instance>(instance) }
}

pub fn version(out: Out<u32>) -> Result {
    out.write(API_VERSION);
    Ok(())
}

pub unsafe fn extensions(layer: *const c_char, count: &mut u32, out: *mut vk::ExtensionProperties) -> Result {
    // SAFETY: the arguments are passed on.
    unsafe { enumerate_extensions(EXTENSIONS.iter().copied(), layer, count, out) }
}

pub fn layers(count: Out<u32>, _: *mut vk::LayerProperties) -> Result {
    count.write(0);
    Ok(())
}

pub unsafe fn physical_devices(instance: &Instance, count: &mut u32, out: *mut vk::PhysicalDevice) -> Result {
    usage_log::note_listed();
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate([instance.physical_device.handle()], count, out) }
}

pub unsafe fn physical_device_groups(
    instance: &Instance,
    count: &mut u32,
    out: *mut vk::PhysicalDeviceGroupProperties,
) -> Result {
    usage_log::note_listed();
    let fill = |device, group: &mut vk::PhysicalDeviceGroupProperties| {
        group.physical_device_count = 1;
        group.physical_devices = Default::default();
        group.physical_devices[0] = device;
        group.subset_allocation = vk::FALSE;
    };
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate_with([instance.physical_device.handle()], count, out, fill) }
}
