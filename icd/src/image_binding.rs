//! Binds an image to device memory, or to the memory of a swapchain's image.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Object};
use crate::image::Image;
use crate::memory::{self, DeviceMemory};
use crate::vk;
use crate::wsi::swapchain::Swapchain;

pub fn bind(device: &Device, image: &mut Image, memory: &DeviceMemory, offset: u64) -> Result {
    image.bind(device, &memory.allocation, offset)
}

pub unsafe fn bind2(device: &Device, count: u32, infos: *const vk::BindImageMemoryInfo) -> Result {
    // SAFETY: the array and its handles are valid, and the images are externally synchronised.
    unsafe {
        memory::bind_each(
            ffi::slice(infos, count),
            |info| info.next,
            |info| {
                let image = Image::get_mut(info.image);
                let alias = ffi::find::<vk::BindImageMemorySwapchainInfoKHR>(info.next);
                match alias.and_then(|alias| Some((Swapchain::try_get(alias.swapchain)?, alias.image_index))) {
                    Some((swapchain, index)) => image.bind(device, swapchain.memory(index)?, 0),
                    None => {
                        let plane = ffi::find::<vk::BindImagePlaneMemoryInfo>(info.next).map(|it| it.plane_aspect);
                        let allocation = &DeviceMemory::get(info.memory).allocation;
                        image.bind_plane(device, plane.unwrap_or_default(), allocation, info.memory_offset)
                    }
                }
            },
        )
    }
}
