//! Presentation. A swapchain's images are ordinary ones, and a task copies them to a window.

#[cfg(unix)]
pub mod linux;
pub mod surface;
pub mod swapchain;
#[cfg(windows)]
pub mod win32;

use crate::Result;
use crate::presentation::{FrameOptions, Presenter};
use crate::vk;

const LOST: vk::Result = vk::Result::ERROR_SURFACE_LOST_KHR;

/// The bytes of a pixel, in every format that can be presented.
const PIXEL_BYTES: u32 = 4;

/// What comes of reaching a window system. The error says why it cannot be used, such as that its library is missing.
type Connected<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The native window behind a `VkSurfaceKHR`. Each window system implements it.
trait NativeWindow {
    fn is_supported(&self) -> Result<bool> {
        Ok(true)
    }

    /// The window's size, or `None` if the swapchain's extent determines it.
    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        Ok(None)
    }

    fn formats(&self) -> Result<Vec<vk::Format>> {
        Ok(vec![vk::Format::B8G8R8A8_SRGB, vk::Format::B8G8R8A8_UNORM])
    }

    /// A swapchain may switch between any of them.
    fn present_modes(&self) -> &'static [vk::PresentModeKHR] {
        use vk::PresentModeKHR as Mode;
        &[Mode::IMMEDIATE, Mode::MAILBOX, Mode::FIFO, Mode::FIFO_RELAXED]
    }

    fn composite_alpha(&self) -> Result<vk::CompositeAlphaFlagsKHR> {
        Ok(vk::CompositeAlphaFlagsKHR::OPAQUE | vk::CompositeAlphaFlagsKHR::PRE_MULTIPLIED)
    }

    /// Whether an image must have been shown by the time that `vkQueuePresentKHR` returns.
    fn is_synchronous(&self) -> bool {
        false
    }

    /// Prepares to show the images of a swapchain, whose rows are `row_pitch` bytes apart.
    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>>;
}

/// The window of `VK_EXT_headless_surface`, which discards what is presented.
struct Headless;

impl NativeWindow for Headless {
    fn formats(&self) -> Result<Vec<vk::Format>> {
        use vk::Format;
        Ok(vec![Format::B8G8R8A8_SRGB, Format::B8G8R8A8_UNORM, Format::R8G8B8A8_SRGB, Format::R8G8B8A8_UNORM])
    }

    fn open(&self, _: &vk::SwapchainCreateInfoKHR, _: u32) -> Result<Box<dyn Presenter>> {
        Ok(Box::new(Self))
    }
}

impl Presenter for Headless {
    fn show(&mut self, _: &[u8], _: FrameOptions) -> Result {
        Ok(())
    }
}
