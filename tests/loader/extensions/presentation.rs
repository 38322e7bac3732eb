//! The extensions for swapchains, and Wayland's further formats.

use crate::compositor::Compositor;
use crate::presentation::Surface;
use crate::session::{LOADER, Session};
use ash::vk::{self, PresentModeKHR as Mode};
use ash::{ext, khr};
use std::fs;
use tachylite_harness::tools::to_bytes;

const SIZE: [u32; 2] = [101, 70];

fn session() -> Session {
    let mut features = vk::PhysicalDeviceSwapchainMaintenance1FeaturesEXT::default();
    Session::with(&[ext::swapchain_maintenance1::NAME, khr::incremental_present::NAME], vec![&mut features])
}

/// The modes that a swapchain in `mode` can switch to.
fn compatible_modes(session: &Session, surface: &Surface, mode: Mode) -> Vec<Mode> {
    let (mut modes, mut asked) = ([Mode::FIFO; 8], vk::SurfacePresentModeEXT::default().present_mode(mode));
    let mut compatible = vk::SurfacePresentModeCompatibilityEXT::default().present_modes(&mut modes);
    let info = vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(surface.raw).push_next(&mut asked);
    let queries = khr::get_surface_capabilities2::Instance::new(&LOADER, session.gpu.instance());
    let mut answer = vk::SurfaceCapabilities2KHR::default().push_next(&mut compatible);
    // SAFETY: valid usage.
    unsafe { queries.get_physical_device_surface_capabilities2(session.gpu.physical(), &info, &mut answer) }.unwrap();
    let count = compatible.present_mode_count as usize;
    modes[..count].to_vec()
}

#[test]
fn an_image_is_freed_by_releasing_it_or_by_a_present_that_signals_a_fence() {
    let session = session();
    let surface = Surface::headless(&session);
    let (swapchain, fences) = (surface.swapchain(SIZE), [session.fence()]);
    let indices = [0, 0].map(|timeout| swapchain.acquire(timeout).unwrap());
    let release = vk::ReleaseSwapchainImagesInfoEXT::default().swapchain(swapchain.raw).image_indices(&indices[1..]);
    let commands = ext::swapchain_maintenance1::Device::new(session.gpu.instance(), &session.device);
    // SAFETY: valid usage.
    unsafe { commands.release_swapchain_images(&release) }.unwrap();
    assert_eq!(swapchain.acquire(0), Ok(indices[1]));

    let mut signal = vk::SwapchainPresentFenceInfoEXT::default().fences(&fences);
    swapchain.show_with(indices[0], vk::PresentInfoKHR::default().push_next(&mut signal)).unwrap();
    // SAFETY: valid usage.
    assert_eq!(unsafe { session.device.get_fence_status(fences[0]) }, Ok(true));
}

#[test]
fn a_wayland_swapchain_switches_modes_and_passes_damage_on() {
    let (compositor, session) = (Compositor::new(SIZE), session());
    let surface = Surface::on_wayland(&session, &compositor);
    let modes = compatible_modes(&session, &surface, Mode::FIFO);
    assert_eq!(modes, [Mode::FIFO, Mode::MAILBOX, Mode::IMMEDIATE]);
    let mut switchable = vk::SwapchainPresentModesCreateInfoEXT::default().present_modes(&modes);
    let swapchain = surface.swapchain_with(SIZE, |info| info.push_next(&mut switchable));
    let halves = [0, 35].map(|y| {
        vk::RectLayerKHR::default().offset(vk::Offset2D { x: 0, y }).extent(vk::Extent2D { width: SIZE[0], height: 35 })
    });
    // The first frame is shown whole, however little is said to have changed.
    for (mode, changed) in [(Mode::FIFO, &halves[..1]), (Mode::IMMEDIATE, &halves), (Mode::FIFO, &[])] {
        let (modes, regions) = ([mode], [vk::PresentRegionKHR::default().rectangles(changed)]);
        let mut mode = vk::SwapchainPresentModeInfoEXT::default().present_modes(&modes);
        let mut regions = vk::PresentRegionsKHR::default().regions(&regions);
        let info = vk::PresentInfoKHR::default().push_next(&mut mode).push_next(&mut regions);
        assert!(swapchain.show_with(swapchain.acquire(0).unwrap(), info).unwrap() == compositor.pixels());
    }
}

#[test]
fn a_wayland_window_shows_each_format_that_its_compositor_has() {
    let (compositor, session) = (Compositor::new(SIZE), Session::new());
    let surface = Surface::on_wayland(&session, &compositor);
    // SAFETY: valid usage.
    let offered =
        unsafe { surface.of_surface.get_physical_device_surface_formats(session.gpu.physical(), surface.raw) };
    let offered = Vec::from_iter(offered.unwrap().iter().map(|it| it.format));
    let show = |format| {
        assert!(offered.contains(&format), "{format:?} is not in {offered:?}");
        let swapchain = surface.swapchain_with(SIZE, |info| info.image_format(format));
        swapchain.show(swapchain.acquire(0).unwrap()).unwrap()
    };
    let as_bgra = show(vk::Format::R8G8B8A8_UNORM).into_iter().map(|pixel| pixel.swap_bytes().rotate_right(8));
    assert!(as_bgra.eq(compositor.pixels()));
    // Weston 10 accepts these and shows black, so the test reads what it was given.
    for format in [vk::Format::A2R10G10B10_UNORM_PACK32, vk::Format::A2B10G10R10_UNORM_PACK32] {
        let sent = to_bytes(&show(format));
        compositor.pixels();
        let files = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        let mut shared =
            files.filter(|it| fs::read_link(it).is_ok_and(|it| it.to_string_lossy().contains("memfd:tachylite")));
        assert!(shared.any(|file| fs::read(file).is_ok_and(|bytes| bytes == sent)), "{format:?}");
    }
}
