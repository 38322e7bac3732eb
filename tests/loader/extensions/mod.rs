//! Vulkan 1.4 and the newer extensions, an area to a file.
//!
//! `ash` ends at Vulkan 1.3.281. Later structures and commands come from `vulkanalia_sys`, through the helpers here.

mod assembly;
mod attachments;
mod commands;
mod descriptor_memory;
mod generated;
mod host_copies;
mod lanes;
mod linking;
mod maintenance;
mod matrices;
mod meshes;
mod presentation;
mod queues;
mod rasterization;
mod rays;
mod resources;
mod sharing;
mod sparse;
mod spirv;
mod views;
mod ycbcr;

use crate::session::Session;
use ash::vk;
use std::ffi::CStr;

/// A feature structure of `vulkanalia_sys`, in the form that [`Session::with`] takes. That fills it in.
#[derive(Default)]
#[repr(transparent)]
pub struct Features<T>(pub T);

// SAFETY: the tests wrap only feature structures.
unsafe impl<T> vk::ExtendsPhysicalDeviceFeatures2 for Features<T> {}

/// A session with further extensions, and all that the device offers in one of `ash`'s feature structures.
pub fn ash_session<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(extensions: &[&CStr]) -> Session {
    Session::with(extensions, vec![&mut T::default()])
}

/// A property structure of `vulkanalia_sys`, as the device fills it in.
pub fn properties<T: Default>(session: &Session) -> T {
    let mut properties = T::default();
    let mut chain = vk::PhysicalDeviceProperties2 { p_next: (&raw mut properties).cast(), ..Default::default() };
    // SAFETY: the tests ask only for property structures.
    unsafe { session.gpu.instance().get_physical_device_properties2(session.gpu.physical(), &mut chain) };
    properties
}

/// A command of the device.
///
/// # Safety
/// `F` must be the command's `PFN_` type.
pub unsafe fn command<F>(session: &Session, name: &CStr) -> F {
    // SAFETY: the device is live, and the caller vouches for the type.
    unsafe {
        let function = session.gpu.instance().get_device_proc_addr(session.device.handle(), name.as_ptr());
        std::mem::transmute_copy(&function.unwrap_or_else(|| panic!("{name:?} is missing")))
    }
}

/// A handle of `ash` as the same handle of `vulkanalia_sys`.
pub fn handle<H: vulkanalia_sys::Handle<Repr: TryFrom<u64>>>(handle: impl vk::Handle) -> H {
    H::from_raw(handle.as_raw().try_into().ok().expect("the handles are of one type"))
}

#[test]
fn newer_bindings_reach_the_driver() {
    let mut features = Features::<vulkanalia_sys::PhysicalDeviceMaintenance5Features>::default();
    let session = Session::with(&[c"VK_KHR_maintenance5"], vec![&mut features]);
    let properties: vulkanalia_sys::PhysicalDeviceMaintenance5Properties = properties(&session);
    let mut granularity = vulkanalia_sys::Extent2D::default();
    // SAFETY: valid usage.
    unsafe {
        let query: vulkanalia_sys::PFN_vkGetRenderingAreaGranularity =
            command(&session, c"vkGetRenderingAreaGranularityKHR");
        query(handle(session.device.handle()), &Default::default(), &mut granularity);
    }
    assert_eq!([features.0.maintenance5, properties.polygon_mode_point_size, granularity.width], [1; 3]);
}
