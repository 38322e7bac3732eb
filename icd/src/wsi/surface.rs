//! `VkSurfaceKHR`, and the queries for its capabilities, formats and present modes.

use super::{Connected, Headless, LOST, NativeWindow};
use crate::Result;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::instance::Instance;
use crate::physical_device::format::image_limits;
use crate::vk::{self, Handle};

/// One image can be drawn while another is copied out.
pub(super) const MIN_IMAGES: u32 = 2;
pub(super) const MAX_IMAGES: u32 = 64;

/// Holds `None` if the window system's library is missing, or the surface is of an unsupported platform.
pub struct Surface(Option<Box<dyn NativeWindow>>);
object!(@argument Surface, vk::SurfaceKHR: &Surface => get);

impl Object for Surface {
    type Handle = vk::SurfaceKHR;
    const SCOPE: vk::SystemAllocationScope = vk::SystemAllocationScope::OBJECT;

    /// For a platform that only another driver supports, many loaders pass a `VkIcdSurfaceBase` of their own.
    unsafe fn try_get<'a>(handle: vk::SurfaceKHR) -> Option<&'a Self> {
        const FOREIGN: &Surface = &Surface(None);
        // SAFETY: the handle is live, and is followed as a surface only if it is one of ours.
        Self::address(handle).map(|it| unsafe { if ffi::is_ours(handle.as_raw()) { it.as_ref() } else { FOREIGN } })
    }
}

impl Surface {
    pub(super) fn create(
        instance: &Instance,
        window: Connected<impl NativeWindow + 'static>,
        allocator: HostAllocator,
        out: OutHandle<vk::SurfaceKHR>,
    ) -> Result {
        // Succeed even without a window: the loader would otherwise fail the surface for the process's other drivers
        // too.
        let report = |error| instance.config.messengers.error(format_args!("a surface cannot be shown: {error}"));
        let window = window.map(|window| Box::new(window) as _).map_err(report).ok();
        out.create(allocator.or(instance.config.allocator), Self(window))
    }

    pub(super) fn window(&self) -> Result<&dyn NativeWindow> {
        self.0.as_deref().ok_or(LOST)
    }

    fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR> {
        use vk::ImageUsageFlags as Usage;
        let window = self.window()?;
        let (extent, largest) = (window.extent()?, image_limits(vk::ImageType::_2D).max_extent);
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: MIN_IMAGES,
            max_image_count: MAX_IMAGES,
            current_extent: extent.unwrap_or(vk::Extent2D { width: u32::MAX, height: u32::MAX }),
            min_image_extent: extent.unwrap_or(vk::Extent2D { width: 1, height: 1 }),
            max_image_extent: extent.unwrap_or(vk::Extent2D { width: largest.width, height: largest.height }),
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: window.composite_alpha()?,
            supported_usage_flags: Usage::TRANSFER_SRC
                | Usage::TRANSFER_DST
                | Usage::SAMPLED
                | Usage::STORAGE
                | Usage::COLOR_ATTACHMENT
                | Usage::INPUT_ATTACHMENT,
        })
    }

    fn formats(&self) -> Result<impl Iterator<Item = vk::SurfaceFormatKHR>> {
        let color_space = vk::ColorSpaceKHR::SRGB_NONLINEAR;
        Ok(self.window()?.formats()?.into_iter().map(move |format| vk::SurfaceFormatKHR { format, color_space }))
    }
}

pub fn create_headless(
    instance: &Instance,
    _: &vk::HeadlessSurfaceCreateInfoEXT,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    Surface::create(instance, Ok(Headless), allocator, out)
}

pub unsafe fn destroy(_: vk::Instance, surface: vk::SurfaceKHR, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<Surface>(surface) }
}

pub fn support(_: vk::PhysicalDevice, _family: u32, surface: &Surface, out: Out<vk::Bool32>) -> Result {
    out.write(surface.0.as_deref().map_or(Ok(false), NativeWindow::is_supported)?.into());
    Ok(())
}

pub fn capabilities(_: vk::PhysicalDevice, surface: &Surface, out: Out<vk::SurfaceCapabilitiesKHR>) -> Result {
    out.write(surface.capabilities()?);
    Ok(())
}

pub unsafe fn capabilities2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR,
    out: &mut vk::SurfaceCapabilities2KHR,
) -> Result {
    // SAFETY: the surface is live, the chains are valid, and the array of modes has room for its count.
    unsafe {
        let surface = Surface::get(info.surface);
        out.surface_capabilities = surface.capabilities()?;
        if let Some(scaling) = ffi::find_mut::<vk::SurfacePresentScalingCapabilitiesKHR>(out.next) {
            // No image is ever scaled.
            *scaling = vk::SurfacePresentScalingCapabilitiesKHR {
                next: scaling.next,
                min_scaled_image_extent: out.surface_capabilities.min_image_extent,
                max_scaled_image_extent: out.surface_capabilities.max_image_extent,
                ..Default::default()
            };
        }
        if let Some(compatible) = ffi::find_mut::<vk::SurfacePresentModeCompatibilityKHR>(out.next) {
            // The mode that is asked about comes first, since even a list that is cut short must have it.
            let asked = ffi::find::<vk::SurfacePresentModeKHR>(info.next).map(|it| it.present_mode);
            let others = surface.window()?.present_modes().iter().copied().filter(|&mode| Some(mode) != asked);
            let modes = asked.into_iter().chain(others);
            let _ = ffi::enumerate(modes, &mut compatible.present_mode_count, compatible.present_modes);
        }
    }
    Ok(())
}

pub unsafe fn formats(
    _: vk::PhysicalDevice,
    surface: &Surface,
    count: &mut u32,
    out: *mut vk::SurfaceFormatKHR,
) -> Result {
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate(surface.formats()?, count, out) }
}

pub unsafe fn formats2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR,
    count: &mut u32,
    out: *mut vk::SurfaceFormat2KHR,
) -> Result {
    let fill = |format, out: &mut vk::SurfaceFormat2KHR| out.surface_format = format;
    // SAFETY: the surface is live, and the application's array has room for `count`.
    unsafe { ffi::enumerate_with(Surface::get(info.surface).formats()?, count, out, fill) }
}

pub unsafe fn present_modes(
    _: vk::PhysicalDevice,
    surface: &Surface,
    count: &mut u32,
    out: *mut vk::PresentModeKHR,
) -> Result {
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate(surface.window()?.present_modes().iter().copied(), count, out) }
}

// A device group has one device, which presents the whole of every surface from its own memory.

pub unsafe fn present_rectangles(
    _: vk::PhysicalDevice,
    surface: &Surface,
    count: &mut u32,
    out: *mut vk::Rect2D,
) -> Result {
    // SAFETY: the application's array has room for `count`.
    unsafe {
        ffi::enumerate(
            [vk::Rect2D { offset: Default::default(), extent: surface.capabilities()?.max_image_extent }],
            count,
            out,
        )
    }
}

pub fn group_capabilities(_: vk::Device, out: &mut vk::DeviceGroupPresentCapabilitiesKHR) -> Result {
    out.present_mask = std::array::from_fn(|device| (device == 0).into());
    out.modes = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    Ok(())
}

pub fn group_present_modes(_: vk::Device, _: vk::SurfaceKHR, out: Out<vk::DeviceGroupPresentModeFlagsKHR>) -> Result {
    out.write(vk::DeviceGroupPresentModeFlagsKHR::LOCAL);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_surface_of_the_loaders_making_is_not_supported() {
        const DISPLAY_PLATFORM: u64 = 8;
        let mut foreign = [u64::MAX; 32];
        foreign[0] = DISPLAY_PLATFORM;
        let handle = vk::SurfaceKHR::from_raw(foreign.as_ptr() as u64);
        let mut is_supported = std::mem::MaybeUninit::new(vk::TRUE);
        // SAFETY: the handle is the address of what starts as a loader's surface does, and the flag has a value.
        unsafe {
            let surface: &Surface = ffi::FromRaw::from_raw(handle);
            support(vk::PhysicalDevice::null(), 0, surface, &mut is_supported).unwrap();
            assert_eq!((is_supported.assume_init(), surface.capabilities().err()), (vk::FALSE, Some(LOST)));
        }
    }
}
