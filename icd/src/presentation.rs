//! The part of presenting that the queue does, and the state that it shares with a swapchain.

use crate::Result;
use crate::monitor::Counter;
use crate::vk;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use tachylite_runtime::{Allocation, Memory, OutOfMemory};

/// Presents one swapchain's images to a window.
pub trait Presenter: Send {
    /// Allocates the memory of one of the images.
    fn allocate(&mut self, bytes: usize) -> std::result::Result<Memory, OutOfMemory> {
        Memory::new(bytes)
    }

    /// Presents an image. `pixels` may be reused as soon as this returns.
    fn show(&mut self, pixels: &[u8], options: FrameOptions) -> Result;
}

/// What `vkQueuePresentKHR` may say about one frame. A presenter uses what its window system has a use for.
#[derive(Clone, Copy, Default)]
#[cfg_attr(windows, expect(dead_code, reason = "only Wayland has a use for them"))]
pub struct FrameOptions {
    /// The present mode from this frame on.
    pub mode: Option<vk::PresentModeKHR>,
    /// The least and the greatest corner of a rectangle outside which the frame equals the one before.
    pub damage: Option<[[i32; 2]; 2]>,
}

/// What the task that shows an image needs of a swapchain.
pub struct SwapchainShared {
    pub memories: Vec<Allocation>,
    /// The row pitch times the height: the bytes at the start of each allocation that are presented.
    pub frame_bytes: usize,
    /// Set to `None` when the swapchain is destroyed, since the application may then destroy the window.
    pub presenter: Mutex<Option<Box<dyn Presenter>>>,
    pub state: Mutex<SwapchainState>,
}

pub struct SwapchainState {
    pub free: VecDeque<u32>,
    /// The number of presentations that are waiting on the queue.
    pub queued: usize,
    /// The first error from presenting. It is never cleared.
    pub status: Result,
    pub is_retired: bool,
}

/// An image that waits on the queue to be shown.
pub struct Presentation {
    pub shared: Arc<SwapchainShared>,
    pub index: u32,
    pub options: FrameOptions,
    /// The fence to signal once the image has been shown.
    pub fence: Option<Counter>,
}

impl Presentation {
    /// Shows the image and frees it. The device's monitor must be notified afterwards.
    pub fn show(self) {
        let SwapchainShared { memories, frame_bytes, presenter, state } = &*self.shared;
        // SAFETY: the memory is that large, and nothing writes an image while it is presented.
        let pixels =
            unsafe { std::slice::from_raw_parts(memories[self.index as usize].memory().as_ptr(), *frame_bytes) };
        let shown = presenter.lock().as_mut().map_or(Ok(()), |presenter| presenter.show(pixels, self.options));
        let mut state = state.lock();
        state.status = state.status.and(shown);
        state.queued -= 1;
        state.free.push_back(self.index);
        self.fence.inspect(|fence| fence.set(1));
    }
}
