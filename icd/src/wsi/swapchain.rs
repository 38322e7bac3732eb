//! `VkSwapchainKHR`. Each image cycles through three states: free, acquired by the application, and queued for
//! presentation.

use super::surface::{MAX_IMAGES, MIN_IMAGES, Surface};
use crate::Result;
use crate::device::{Device, DeviceContext};
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, Owned, object};
use crate::image::Image;
use crate::monitor::FOREVER;
use crate::presentation::{FrameOptions, Presentation, SwapchainShared, SwapchainState};
use crate::queue::{Queue, QueueOperation};
use crate::sync::{Fence, Semaphore};
use crate::vk;
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use tachylite_runtime::Allocation;
use tachylite_runtime::image::Aspect;

pub struct Swapchain {
    context: Arc<DeviceContext>,
    images: Vec<Owned<Image>>,
    shared: Arc<SwapchainShared>,
    /// Whether presenting waits until the image has been shown.
    is_synchronous: bool,
}
object!(Swapchain, vk::SwapchainKHR);

impl Swapchain {
    /// The memory of one of the images.
    pub fn memory(&self, index: u32) -> Result<&Allocation> {
        let missing = || self.context.messengers.fail(format_args!("the swapchain has no image {index}"));
        self.shared.memories.get(index as usize).ok_or_else(missing)
    }

    fn present(&self, queue: &Queue, index: u32, options: FrameOptions, fence: Option<&Fence>) -> Result {
        self.memory(index)?;
        let (shared, fence) = (self.shared.clone(), fence.map(|fence| fence.0.current()));
        let mut state = self.shared.state.lock();
        queue.enqueue(vec![QueueOperation::Present(Presentation { shared, index, options, fence })], None)?;
        state.queued += 1;
        if self.is_synchronous {
            MutexGuard::unlocked(&mut state, || self.wait_until_shown())?;
        }
        state.status
    }

    fn wait_until_shown(&self) -> Result {
        self.context.monitor.wait_until(FOREVER, || self.shared.state.lock().queued == 0)
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        // A lost device shows nothing more.
        let _ = self.wait_until_shown();
        self.shared.presenter.lock().take();
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::SwapchainCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SwapchainKHR>,
) -> Result {
    // SAFETY: the surface is live, and so is the old swapchain if there is one.
    let (surface, old) = unsafe { (Surface::get(info.surface), Swapchain::try_get(info.old_swapchain)) };
    if let Some(old) = old {
        old.shared.state.lock().is_retired = true;
    }
    let (window, count) = (surface.window()?, info.min_image_count.max(MIN_IMAGES));
    if count > MAX_IMAGES || !window.formats()?.contains(&info.image_format) || !window.is_supported()? {
        let format = info.image_format.as_raw();
        device.context.messengers.error(format_args!("the surface cannot show {count} images of VkFormat {format}"));
        return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
    }

    // Every image allows views of other formats, so `MUTABLE_FORMAT` needs no handling.
    let image_info = vk::ImageCreateInfo {
        image_type: vk::ImageType::_2D,
        format: info.image_format,
        extent: vk::Extent3D { width: info.image_extent.width, height: info.image_extent.height, depth: 1 },
        mip_levels: 1,
        array_layers: info.image_array_layers,
        samples: vk::SampleCountFlags::_1,
        tiling: vk::ImageTiling::LINEAR,
        usage: info.image_usage,
        ..Default::default()
    };
    // SAFETY: the create info has no chain.
    let unbound = (0..count).map(|_| unsafe { Image::new(device, &image_info) }).collect::<Result<Vec<_>>>()?;
    let row_pitch = unbound[0].texels.layout().level(Aspect::Color, 0).expect("it is a colour image").row_pitch;
    let (mut presenter, mut images, mut memories) = (window.open(info, row_pitch)?, Vec::new(), Vec::new());
    for mut image in unbound {
        let memory = presenter.allocate(image.texels.layout().size() as usize);
        let memory = memory.and_then(|memory| device.context.address_space.add(memory));
        let memory = memory.map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        image.bind(device, &memory, 0)?;
        images.push(Owned::new(allocator.or(device.allocator), image)?);
        memories.push(memory);
    }
    let shared = Arc::new(SwapchainShared {
        memories,
        frame_bytes: row_pitch as usize * info.image_extent.height as usize,
        presenter: Mutex::new(Some(presenter)),
        state: Mutex::new(SwapchainState { free: (0..count).collect(), queued: 0, status: Ok(()), is_retired: false }),
    });
    let (context, is_synchronous) = (device.context.clone(), window.is_synchronous());
    device.create(allocator, out, Swapchain { context, images, shared, is_synchronous })
}

pub unsafe fn images(_: vk::Device, swapchain: &Swapchain, count: &mut u32, out: *mut vk::Image) -> Result {
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate(swapchain.images.iter().map(Owned::handle), count, out) }
}

pub fn acquire(
    device: &Device,
    swapchain: &Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Fence>,
    out: Out<u32>,
) -> Result {
    let (monitor, state) = (&device.context.monitor, &swapchain.shared.state);
    let mut outcome = None;
    // An image is freed only after it has been copied out, so the fence and the semaphore need not wait for anything
    // else.
    let waited = monitor.wait_until(timeout, || {
        let mut state = state.lock();
        outcome = match state.status {
            Err(code) => Some(Err(code)),
            Ok(()) if state.is_retired => Some(Err(vk::Result::ERROR_OUT_OF_DATE_KHR)),
            Ok(()) => state.free.pop_front().map(Ok),
        };
        outcome.is_some()
    });
    waited.map_err(|code| if code == vk::Result::TIMEOUT && timeout == 0 { vk::Result::NOT_READY } else { code })?;
    out.write(outcome.expect("the wait ended")?);
    if let Some(fence) = fence {
        monitor.signal(&fence.0.current(), 1);
    }
    if let Some(semaphore) = semaphore.map(|it| it.0.current()) {
        monitor.signal(&semaphore.counter, semaphore.value_of_signal(0));
    }
    Ok(())
}

pub unsafe fn acquire2(device: &Device, info: &vk::AcquireNextImageInfoKHR, out: Out<u32>) -> Result {
    // SAFETY: the swapchain is live, and the other handles are null or live.
    let (swapchain, semaphore, fence) =
        unsafe { (Swapchain::get(info.swapchain), Semaphore::try_get(info.semaphore), Fence::try_get(info.fence)) };
    acquire(device, swapchain, info.timeout, semaphore, fence, out)
}

/// Frees images that were acquired and will not be presented.
pub unsafe fn release(device: &Device, info: &vk::ReleaseSwapchainImagesInfoKHR) -> Result {
    // SAFETY: the swapchain is live, and the array is valid.
    let (swapchain, indices) =
        unsafe { (Swapchain::get(info.swapchain), ffi::slice(info.image_indices, info.image_index_count)) };
    for &index in indices {
        swapchain.memory(index)?;
        let free = &mut swapchain.shared.state.lock().free;
        if !free.contains(&index) {
            free.push_back(index);
        }
    }
    device.context.monitor.notify();
    Ok(())
}

/// The corners of the rectangle around those of a region. With none, the whole image has changed.
unsafe fn damage(region: &vk::PresentRegionKHR) -> Option<[[i32; 2]; 2]> {
    let corners = |&vk::RectLayerKHR { offset: vk::Offset2D { x, y }, extent, .. }| {
        [[x, y], [x.saturating_add_unsigned(extent.width), y.saturating_add_unsigned(extent.height)]]
    };
    // SAFETY: the array is null or valid.
    let rectangles = unsafe { ffi::optional_slice(region.rectangles, region.rectangle_count) }.iter().map(corners);
    rectangles
        .reduce(|all, it| [[0, 1].map(|at| all[0][at].min(it[0][at])), [0, 1].map(|at| all[1][at].max(it[1][at]))])
}

pub unsafe fn present(queue: &Queue, info: &vk::PresentInfoKHR) -> Result {
    let count = info.swapchain_count;
    // SAFETY: the arrays are valid and hold live handles. That of the results may be null.
    unsafe {
        let waits = ffi::slice(info.wait_semaphores, info.wait_semaphore_count).iter();
        queue.enqueue(
            waits.map(|&semaphore| QueueOperation::Wait(Semaphore::get(semaphore).0.take(), 0)).collect(),
            None,
        )?;
        let images = ffi::slice(info.swapchains, count).iter().zip(ffi::slice(info.image_indices, count));
        let fences = ffi::find::<vk::SwapchainPresentFenceInfoKHR>(info.next);
        let fences = fences.map_or(&[][..], |it| ffi::slice(it.fences, it.swapchain_count));
        let modes = ffi::find::<vk::SwapchainPresentModeInfoKHR>(info.next);
        let modes = modes.map_or(&[][..], |it| ffi::slice(it.present_modes, it.swapchain_count));
        let regions = ffi::find::<vk::PresentRegionsKHR>(info.next);
        let regions = regions.map_or(&[][..], |it| ffi::optional_slice(it.regions, it.swapchain_count));
        let mut worst = Ok(());
        for (at, (&swapchain, &index)) in images.enumerate() {
            let options =
                FrameOptions { mode: modes.get(at).copied(), damage: regions.get(at).and_then(|it| damage(it)) };
            let fence = fences.get(at).and_then(|&fence| Fence::try_get(fence));
            let result = Swapchain::get(swapchain).present(queue, index, options, fence);
            if !info.results.is_null() {
                info.results.add(at).write(result.err().unwrap_or(vk::Result::SUCCESS));
            }
            if worst.is_ok() || worst == Err(vk::Result::ERROR_OUT_OF_DATE_KHR) && result.is_err() {
                worst = result;
            }
        }
        worst
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::FromRaw;
    use crate::instance::Instance;
    use crate::presentation::Presenter;
    use crate::wsi::NativeWindow;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use tachylite_harness::Gpu;

    /// A synchronous window that takes a while to show anything, and says when it has.
    #[derive(Clone, Default)]
    struct Slow(Arc<AtomicBool>);

    impl NativeWindow for Slow {
        fn is_synchronous(&self) -> bool {
            true
        }

        fn open(&self, _: &vk::SwapchainCreateInfoKHR, _: u32) -> Result<Box<dyn Presenter>> {
            Ok(Box::new(self.clone()))
        }
    }

    impl Presenter for Slow {
        fn show(&mut self, _: &[u8], _: FrameOptions) -> Result {
            std::thread::sleep(std::time::Duration::from_millis(50));
            self.0.store(true, SeqCst);
            Ok(())
        }
    }

    #[test]
    fn a_synchronous_window_has_its_image_when_presenting_returns() {
        let (gpu, window) = (Gpu::new(&crate::entry()).unwrap(), Slow::default());
        let (mut surface, mut swapchain) = Default::default();
        // SAFETY: the handles are live, and each is destroyed once, before its parent.
        unsafe {
            let instance = Instance::get(ffi::Handle::from_bits(ash::vk::Handle::as_raw(gpu.instance().handle())));
            let device = Device::get(ffi::Handle::from_bits(ash::vk::Handle::as_raw(gpu.device().handle())));
            Surface::create(instance, Ok(window.clone()), device.allocator, OutHandle::from_raw(&raw mut surface))
                .unwrap();
            let info = vk::SwapchainCreateInfoKHR {
                surface,
                image_format: window.formats().unwrap()[0],
                image_extent: vk::Extent2D { width: 1, height: 1 },
                image_array_layers: 1,
                ..Default::default()
            };
            create(device, &info, device.allocator, OutHandle::from_raw(&raw mut swapchain)).unwrap();
            let mut index = std::mem::MaybeUninit::uninit();
            acquire(device, Swapchain::get(swapchain), 0, None, None, &mut index).unwrap();
            let queue = Queue::get(device.queues[0].1);
            Swapchain::get(swapchain).present(queue, index.assume_init(), Default::default(), None).unwrap();
            assert!(window.0.load(SeqCst));
            ffi::destroy::<Swapchain>(swapchain);
            ffi::destroy::<Surface>(surface);
        }
    }
}
