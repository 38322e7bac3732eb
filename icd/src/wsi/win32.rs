//! Win32 windows, to which GDI copies the images. It sends the window no message, so no thread has to be pumping them.

use super::surface::Surface;
use super::{LOST, NativeWindow, PIXEL_BYTES};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use crate::presentation::{FrameOptions, Presenter};
use crate::vk;
use windows_sys::Win32::Foundation::{HWND, RECT};
use windows_sys::Win32::Graphics::Gdi::{
    BITMAPINFO, BITMAPINFOHEADER, DIB_RGB_COLORS, GdiFlush, GetDC, ReleaseDC, SetDIBitsToDevice,
};
use windows_sys::Win32::UI::WindowsAndMessaging::GetClientRect;

/// A window's handle. It is only a number, which any thread may use, and a call fails if the window has gone.
#[derive(Clone, Copy)]
struct Win32Window(usize);

impl Win32Window {
    fn handle(self) -> HWND {
        std::ptr::without_provenance_mut(self.0)
    }
}

impl NativeWindow for Win32Window {
    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        let mut area = RECT::default();
        // SAFETY: the pointer is valid.
        let exists = unsafe { GetClientRect(self.handle(), &mut area) } != 0;
        exists.then_some(Some(vk::Extent2D { width: area.right as u32, height: area.bottom as u32 })).ok_or(LOST)
    }

    fn composite_alpha(&self) -> Result<vk::CompositeAlphaFlagsKHR> {
        Ok(vk::CompositeAlphaFlagsKHR::OPAQUE)
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        Ok(Box::new(Win32Presenter { window: *self, extent: info.image_extent, row_pitch }))
    }
}

struct Win32Presenter {
    window: Win32Window,
    extent: vk::Extent2D,
    row_pitch: u32,
}

impl Presenter for Win32Presenter {
    fn show(&mut self, pixels: &[u8], _: FrameOptions) -> Result {
        let (window, vk::Extent2D { width, height }) = (self.window.handle(), self.extent);
        assert!(pixels.len() >= self.row_pitch as usize * height as usize);
        let header = BITMAPINFOHEADER {
            biSize: size_of::<BITMAPINFOHEADER>() as u32,
            biWidth: (self.row_pitch / PIXEL_BYTES) as i32,
            // A negative height says that the first row is the top one.
            biHeight: -(height as i32),
            biPlanes: 1,
            biBitCount: 8 * PIXEL_BYTES as u16,
            ..Default::default()
        };
        let (info, pixels) = (BITMAPINFO { bmiHeader: header, ..Default::default() }, pixels.as_ptr().cast());
        // SAFETY: there are as many pixels as the header says, and the context is released by the thread that got it.
        unsafe {
            let context = GetDC(window);
            if context.is_null() {
                return Err(LOST);
            }
            SetDIBitsToDevice(context, 0, 0, width, height, 0, 0, 0, height, pixels, &info, DIB_RGB_COLORS);
            GdiFlush();
            ReleaseDC(window, context);
        }
        if self.window.extent()? == Some(self.extent) { Ok(()) } else { Err(vk::Result::ERROR_OUT_OF_DATE_KHR) }
    }
}

pub fn create_surface(
    instance: &Instance,
    info: &vk::Win32SurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    Surface::create(instance, Ok(Win32Window(info.hwnd as usize)), allocator, out)
}

pub fn support(_: vk::PhysicalDevice, _family: u32) -> vk::Bool32 {
    vk::TRUE
}
