//! Presents to a Win32 window, and reads the window's pixels back.

#![cfg(windows)]

use ash::{khr, vk};
use std::ptr::{null, null_mut};
use tachylite_harness::{Gpu, GpuOptions};
use windows_sys::Win32::Graphics::Gdi::{GetDC, GetPixel, ReleaseDC};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DestroyWindow, MoveWindow, WS_EX_TOPMOST, WS_POPUP, WS_VISIBLE,
};
use windows_sys::w;

const WIDTH: u32 = 37;
const HEIGHT: u32 = 20;

/// Red is the column, and green the row.
fn picture() -> Vec<u8> {
    (0..HEIGHT as u8).flat_map(|y| (0..WIDTH as u8).flat_map(move |x| [200, y, x, 255])).collect()
}

/// Acquires an image, copies the picture to it, and presents it.
fn present(gpu: &Gpu, swapchain: vk::SwapchainKHR) -> ash::prelude::VkResult<bool> {
    let (device, swapchains) = (gpu.device(), khr::swapchain::Device::new(gpu.instance(), gpu.device()));
    let pixels = gpu.buffer_with_usage(&picture(), vk::BufferUsageFlags::TRANSFER_SRC).unwrap();
    let (aspect, layout) = (vk::ImageAspectFlags::COLOR, vk::ImageLayout::GENERAL);
    let region = vk::BufferImageCopy::default()
        .image_subresource(vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1))
        .image_extent(vk::Extent3D { width: WIDTH, height: HEIGHT, depth: 1 });
    // SAFETY: valid usage, but for the image's layout, which Tachylite ignores.
    unsafe {
        let (queue, fence) = (device.get_device_queue(0, 0), device.create_fence(&Default::default(), None)?);
        let acquired = swapchains.acquire_next_image(swapchain, u64::MAX, vk::Semaphore::null(), fence);
        let waited = acquired.and_then(|_| device.wait_for_fences(&[fence], true, u64::MAX));
        device.destroy_fence(fence, None);
        let index = waited.and(acquired)?.0;
        let (image, pool) = (
            swapchains.get_swapchain_images(swapchain)?[index as usize],
            device.create_command_pool(&Default::default(), None)?,
        );
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        device.cmd_copy_buffer_to_image(commands[0], pixels.raw(), image, layout, &[region]);
        device.end_command_buffer(commands[0])?;
        device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
        device.queue_wait_idle(queue)?;
        device.destroy_command_pool(pool, None);
        let presented = swapchains
            .queue_present(queue, &vk::PresentInfoKHR::default().swapchains(&[swapchain]).image_indices(&[index]));
        device.queue_wait_idle(queue).and(presented)
    }
}

#[test]
fn a_window_shows_what_is_presented_until_it_is_resized_or_gone() {
    let (entry, instance_extensions) = (vulkan_tachylite::entry(), &[khr::surface::NAME, khr::win32_surface::NAME]);
    let options = GpuOptions { instance_extensions, device_extensions: &[khr::swapchain::NAME], ..Default::default() };
    let gpu = Gpu::with_options(&entry, options).unwrap();
    let surfaces = khr::surface::Instance::new(&entry, gpu.instance());
    let swapchains = khr::swapchain::Device::new(gpu.instance(), gpu.device());
    let (width, height, style) = (WIDTH as i32, HEIGHT as i32, WS_POPUP | WS_VISIBLE);
    // SAFETY: valid usage of both APIs.
    unsafe {
        let (class, none) = (w!("STATIC"), null_mut());
        let window =
            CreateWindowExW(WS_EX_TOPMOST, class, null(), style, 8, 8, width, height, none, none, none, null());
        let info = vk::Win32SurfaceCreateInfoKHR::default().hwnd(window as isize);
        let surface =
            khr::win32_surface::Instance::new(&entry, gpu.instance()).create_win32_surface(&info, None).unwrap();
        let extent =
            || surfaces.get_physical_device_surface_capabilities(gpu.physical(), surface).map(|it| it.current_extent);
        assert!(extent().is_ok_and(|it| [it.width, it.height] == [WIDTH, HEIGHT]));
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(2)
            .image_format(vk::Format::B8G8R8A8_UNORM)
            .image_extent(vk::Extent2D { width: WIDTH, height: HEIGHT })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        let swapchain = swapchains.create_swapchain(&info, None).unwrap();
        assert!(present(&gpu, swapchain) == Ok(false));

        let context = GetDC(window);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            assert_eq!(GetPixel(context, x, y).to_le_bytes(), [x as u8, y as u8, 200, 0]);
        }
        ReleaseDC(window, context);

        MoveWindow(window, 8, 8, 2 * width, height, 0);
        let outcomes = [present(&gpu, swapchain), present(&gpu, swapchain)];
        assert!(outcomes[1] == Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
        swapchains.destroy_swapchain(swapchain, None);
        DestroyWindow(window);
        assert!(extent().err() == Some(vk::Result::ERROR_SURFACE_LOST_KHR));
        surfaces.destroy_surface(surface, None);
    }
}
