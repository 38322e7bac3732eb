//! Surfaces and swapchains.

use crate::compositor::Compositor;
use crate::image::{Image, describe};
use crate::session::{LOADER, Session};
use crate::x_server::{self, Access, XServer};
use ash::prelude::VkResult;
use ash::vk::{ImageLayout as Layout, ImageUsageFlags as Usage};
use ash::{ext, khr, vk};
use std::cell::{Cell, RefCell};
use tachylite_harness::tools::to_bytes;

const FORMAT: vk::Format = vk::Format::B8G8R8A8_UNORM;
const USAGE: Usage =
    Usage::from_raw(Usage::TRANSFER_SRC.as_raw() | Usage::TRANSFER_DST.as_raw() | Usage::SAMPLED.as_raw());
const OUT_OF_DATE: vk::Result = vk::Result::ERROR_OUT_OF_DATE_KHR;

/// A surface, which owns the swapchains that are made for it.
pub struct Surface<'a> {
    session: &'a Session,
    pub raw: vk::SurfaceKHR,
    pub of_surface: khr::surface::Instance,
    of_swapchain: khr::swapchain::Device,
    swapchains: RefCell<Vec<vk::SwapchainKHR>>,
    /// The number of images filled so far.
    frames: Cell<u32>,
}

#[derive(Clone, Copy)]
pub struct Swapchain<'a> {
    surface: &'a Surface<'a>,
    pub raw: vk::SwapchainKHR,
    size: [u32; 2],
}

impl<'a> Surface<'a> {
    pub fn headless(session: &'a Session) -> Self {
        let commands = ext::headless_surface::Instance::new(&LOADER, session.gpu.instance());
        // SAFETY: valid usage.
        Self::new(session, unsafe { commands.create_headless_surface(&Default::default(), None) })
    }

    fn on_x11(session: &'a Session, server: &XServer) -> Self {
        let commands = khr::xlib_surface::Instance::new(&LOADER, session.gpu.instance());
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(server.display).window(server.window);
        // SAFETY: valid usage.
        Self::new(session, unsafe { commands.create_xlib_surface(&info, None) })
    }

    pub fn on_wayland(session: &'a Session, compositor: &Compositor) -> Self {
        let commands = khr::wayland_surface::Instance::new(&LOADER, session.gpu.instance());
        // SAFETY: valid usage.
        Self::new(session, unsafe { commands.create_wayland_surface(&compositor.surface_info(), None) })
    }

    fn new(session: &'a Session, created: VkResult<vk::SurfaceKHR>) -> Self {
        let instance = session.gpu.instance();
        let of_surface = khr::surface::Instance::new(&LOADER, instance);
        let of_swapchain = khr::swapchain::Device::new(instance, &session.device);
        Self {
            session,
            raw: created.unwrap(),
            of_surface,
            of_swapchain,
            swapchains: RefCell::default(),
            frames: Cell::new(0),
        }
    }

    fn size(&self) -> VkResult<[u32; 2]> {
        // SAFETY: valid usage.
        let found =
            unsafe { self.of_surface.get_physical_device_surface_capabilities(self.session.gpu.physical(), self.raw) };
        found.map(|it| [it.current_extent.width, it.current_extent.height])
    }

    /// A swapchain of two images, which replaces the previous one.
    pub fn swapchain(&self, size: [u32; 2]) -> Swapchain<'_> {
        self.swapchain_with(size, |info| info)
    }

    /// The same, as `adjust` changes it.
    pub fn swapchain_with<'b>(
        &self,
        size @ [width, height]: [u32; 2],
        adjust: impl FnOnce(vk::SwapchainCreateInfoKHR<'b>) -> vk::SwapchainCreateInfoKHR<'b>,
    ) -> Swapchain<'_> {
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.raw)
            .min_image_count(2)
            .image_format(FORMAT)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(USAGE)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO)
            .old_swapchain(self.swapchains.borrow().last().copied().unwrap_or_default());
        // SAFETY: valid usage.
        let raw = unsafe { self.of_swapchain.create_swapchain(&adjust(info), None) }.unwrap();
        self.swapchains.borrow_mut().push(raw);
        // SAFETY: valid usage. The validation layer tracks only images that it has seen.
        assert_eq!(unsafe { self.of_swapchain.get_swapchain_images(raw) }.unwrap().len(), 2);
        Swapchain { surface: self, raw, size }
    }
}

impl Drop for Surface<'_> {
    fn drop(&mut self) {
        // SAFETY: the objects are ours.
        unsafe {
            self.swapchains.take().into_iter().for_each(|it| self.of_swapchain.destroy_swapchain(it, None));
            self.of_surface.destroy_surface(self.raw, None);
        }
    }
}

impl<'a> Swapchain<'a> {
    pub fn acquire(self, timeout: u64) -> VkResult<u32> {
        let Surface { session, of_swapchain, .. } = self.surface;
        let fence = session.fence();
        // SAFETY: valid usage.
        unsafe {
            let (index, _) = of_swapchain.acquire_next_image(self.raw, timeout, vk::Semaphore::null(), fence)?;
            session.device.wait_for_fences(&[fence], true, u64::MAX).map(|()| index)
        }
    }

    fn image(self, index: u32) -> Image<'a> {
        // SAFETY: valid usage.
        let raw = unsafe { self.surface.of_swapchain.get_swapchain_images(self.raw) }.unwrap()[index as usize];
        let (info, aspect) = (describe(FORMAT, [self.size[0], self.size[1], 1], USAGE), vk::ImageAspectFlags::COLOR);
        Image { session: self.surface.session, raw, memory: vk::DeviceMemory::null(), info, aspect }
    }

    fn transition(self, index: u32, old: Layout, new: Layout) {
        let (image, session) = (self.image(index), self.surface.session);
        let barrier = vk::ImageMemoryBarrier2::default().image(image.raw).subresource_range(image.range());
        let barriers = [barrier.old_layout(old).new_layout(new)];
        let dependency = vk::DependencyInfo::default().image_memory_barriers(&barriers);
        // SAFETY: valid usage.
        session.run(|commands| unsafe { session.device.cmd_pipeline_barrier2(commands, &dependency) });
    }

    /// Fills an image with opaque colours that differ from pixel to pixel and from frame to frame, and returns them.
    fn fill(self, index: u32) -> Vec<u32> {
        let first = 0xff00_0000 + self.surface.frames.replace(self.surface.frames.get() + 1);
        let (image, pixels) = (self.image(index), Vec::from_iter(first..first + self.size[0] * self.size[1]));
        self.transition(index, Layout::UNDEFINED, Layout::GENERAL);
        image.write(image.whole(0), &to_bytes(&pixels));
        pixels
    }

    /// Fills an image and presents it, and waits until it is shown.
    pub fn show(self, index: u32) -> VkResult<Vec<u32>> {
        self.show_with(index, Default::default())
    }

    /// The same, with the chain of `info`.
    pub fn show_with(self, index: u32, info: vk::PresentInfoKHR) -> VkResult<Vec<u32>> {
        let Surface { session, of_swapchain, .. } = self.surface;
        let (swapchains, indices, pixels) = ([self.raw], [index], self.fill(index));
        self.transition(index, Layout::GENERAL, Layout::PRESENT_SRC_KHR);
        let info = info.swapchains(&swapchains).image_indices(&indices);
        // SAFETY: valid usage.
        unsafe { of_swapchain.queue_present(session.queue, &info).and(session.device.queue_wait_idle(session.queue)) }?;
        Ok(pixels)
    }
}

#[test]
fn an_image_can_be_acquired_again_once_it_is_presented() {
    let session = Session::new();
    let surface = Surface::headless(&session);
    assert_eq!(surface.size(), Ok([u32::MAX; 2]));
    let swapchain = surface.swapchain([5, 3]);
    assert_eq!(
        [0, 0, 0, 1000].map(|timeout| swapchain.acquire(timeout)),
        [Ok(0), Ok(1), Err(vk::Result::NOT_READY), Err(vk::Result::TIMEOUT)]
    );
    swapchain.show(1).unwrap();
    assert_eq!(swapchain.acquire(0), Ok(1));
}

#[test]
fn a_retired_swapchain_presents_but_gives_no_more_images() {
    let session = Session::new();
    let surface = Surface::headless(&session);
    let old = surface.swapchain([5, 3]);
    let index = old.acquire(0).unwrap();
    let new = surface.swapchain([6, 4]);
    old.show(index).unwrap();
    assert_eq!((old.acquire(0), new.acquire(0)), (Err(OUT_OF_DATE), Ok(0)));
}

#[test]
fn an_image_can_alias_a_swapchains() {
    let session = Session::new();
    let surface = Surface::headless(&session);
    let (swapchain, device) = (surface.swapchain([9, 7]), &session.device);
    let index = [0, 0].map(|timeout| swapchain.acquire(timeout).unwrap())[1];
    let original = swapchain.image(index);
    let mut origin = vk::ImageSwapchainCreateInfoKHR::default().swapchain(swapchain.raw);
    let mut memory = vk::BindImageMemorySwapchainInfoKHR::default().swapchain(swapchain.raw).image_index(index);
    // SAFETY: valid usage.
    let raw = unsafe {
        let raw =
            session.own(device.create_image(&original.info.push_next(&mut origin), None), ash::Device::destroy_image);
        device.bind_image_memory2(&[vk::BindImageMemoryInfo::default().image(raw).push_next(&mut memory)]).unwrap();
        raw
    };
    let pixels = swapchain.fill(index);
    assert_eq!(Image { raw, ..original }.read(0, 4), to_bytes(&pixels));
}

#[test]
fn an_x11_window_shows_the_pixels_and_can_be_resized() {
    // Larger than the 16 MiB that fit in one X11 request.
    const LARGE: [u32; 2] = [2101, 2050];
    const SMALL: [u32; 2] = [33, 20];
    let (server, session) = (XServer::new(LARGE, 24, Access::WithoutSharedMemory), Session::new());
    let surface = Surface::on_x11(&session, &server);
    assert_eq!(surface.size(), Ok(LARGE));
    let large = surface.swapchain(LARGE);
    assert!(large.show(large.acquire(0).unwrap()).unwrap() == server.pixels(LARGE));

    server.resize(SMALL);
    assert_eq!(surface.size(), Ok(SMALL));
    large.show(large.acquire(0).unwrap()).unwrap();
    assert_eq!(large.acquire(0), Err(OUT_OF_DATE));
    let small = surface.swapchain(SMALL);
    assert_eq!(small.show(small.acquire(0).unwrap()).unwrap(), server.pixels(SMALL));

    server.destroy_window();
    assert_eq!(surface.size(), Err(vk::Result::ERROR_SURFACE_LOST_KHR));
    small.show(small.acquire(0).unwrap()).unwrap();
    assert_eq!(small.acquire(0), Err(vk::Result::ERROR_SURFACE_LOST_KHR));
    // Xlib would have ended the process if the errors of those requests had reached it.
    assert_eq!(
        server.take_events(),
        [x_server::MAP_NOTIFY, x_server::CONFIGURE_NOTIFY, x_server::UNMAP_NOTIFY, x_server::DESTROY_NOTIFY]
    );
}

#[test]
fn an_x11_window_of_any_depth_shows_its_frames_through_shared_memory_if_it_can() {
    const SIZE: [u32; 2] = [301, 230];
    let session = Session::new();
    // The depth, the bits of blue, green and red, and how many memories the server should map.
    for (depth, bits, access, shared) in [
        (24, [8, 8, 8], Access::Local, 2),
        (24, [8, 8, 8], Access::OverTcp, 0),
        (16, [5, 6, 5], Access::Local, 1),
        (16, [5, 6, 5], Access::WithoutSharedMemory, 0),
        (30, [10, 10, 10], Access::Local, 1),
    ] {
        let server = XServer::new(SIZE, depth, access);
        let convert = |pixel: u32| {
            let alpha = if depth == 24 { 0xff } else { 0 };
            bits.into_iter().zip(pixel.to_le_bytes()).rev().fold(alpha, |value, (bits, byte)| {
                value << bits | (f64::from(byte) / 255.0 * f64::from((1 << bits) - 1)).round() as u32
            })
        };
        let surface = Surface::on_x11(&session, &server);
        let swapchain = surface.swapchain(SIZE);
        assert_eq!(server.shared_memories(), shared, "{depth} {access:?}");
        for _ in 0..3 {
            let shown = swapchain.show(swapchain.acquire(0).unwrap()).unwrap();
            assert!(shown.into_iter().map(convert).eq(server.pixels(SIZE)), "{depth} {access:?}");
        }
        drop(surface);
        assert_eq!((server.shared_memories(), server.take_events()), (0, vec![x_server::MAP_NOTIFY]));
    }
}

#[test]
fn a_wayland_window_shows_each_frame_until_its_compositor_ends() {
    const SIZE: [u32; 2] = [101, 70];
    let (mut compositor, session) = (Compositor::new(SIZE), Session::new());
    let surface = Surface::on_wayland(&session, &compositor);
    assert_eq!(surface.size(), Ok([u32::MAX; 2]));
    // A swapchain has at most four shared buffers, so later frames appear only if it hears of their release.
    let swapchain = surface.swapchain(SIZE);
    for _ in 0..6 {
        assert!(swapchain.show(swapchain.acquire(0).unwrap()).unwrap() == compositor.pixels());
    }
    let successor = surface.swapchain(SIZE);
    assert!(successor.show(successor.acquire(0).unwrap()).unwrap() == compositor.pixels());

    // The first frame may still find the compositor's last events to read.
    compositor.stop();
    let error = (0..2).find_map(|_| successor.acquire(0).and_then(|index| successor.show(index)).err());
    assert_eq!(error, Some(vk::Result::ERROR_SURFACE_LOST_KHR));
}
