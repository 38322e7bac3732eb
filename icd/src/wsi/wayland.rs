//! Wayland surfaces, through shared memory. A swapchain has an event queue of its own, so it neither sees the
//! application's events nor depends on their being dispatched.

use super::library::library;
use super::surface::Surface;
use super::{LOST, NativeWindow, Presenter};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use ash::vk;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// One of the library's objects.
type Raw = *mut c_void;
/// The description of a kind of object.
type Interface = &'static c_void;
/// A member of the union that holds a request's arguments.
type Argument = usize;

library! {
    Client("libwayland-client.so.0", "wl_") {
        display_create_queue: unsafe extern "C" fn(Raw) -> Raw,
        event_queue_destroy: unsafe extern "C" fn(Raw),
        display_roundtrip_queue: unsafe extern "C" fn(Raw, Raw) -> c_int,
        display_dispatch_queue_pending: unsafe extern "C" fn(Raw, Raw) -> c_int,
        display_prepare_read_queue: unsafe extern "C" fn(Raw, Raw) -> c_int,
        display_read_events: unsafe extern "C" fn(Raw) -> c_int,
        display_cancel_read: unsafe extern "C" fn(Raw),
        display_flush: unsafe extern "C" fn(Raw) -> c_int,
        display_get_fd: unsafe extern "C" fn(Raw) -> c_int,
        proxy_create_wrapper: unsafe extern "C" fn(Raw) -> Raw,
        proxy_wrapper_destroy: unsafe extern "C" fn(Raw),
        proxy_destroy: unsafe extern "C" fn(Raw),
        proxy_set_queue: unsafe extern "C" fn(Raw, Raw),
        proxy_add_listener: unsafe extern "C" fn(Raw, *const c_void, *const c_void) -> c_int,
        proxy_marshal_array: unsafe extern "C" fn(Raw, u32, *mut Argument),
        proxy_marshal_array_constructor_versioned: unsafe extern "C" fn(Raw, u32, *mut Argument, Interface, u32) -> Raw,
        registry_interface: Interface,
        shm_interface: Interface,
        shm_pool_interface: Interface,
        buffer_interface: Interface,
        callback_interface: Interface,
    }
}

// The requests' numbers.
const DISPLAY_GET_REGISTRY: u32 = 1;
const REGISTRY_BIND: u32 = 0;
const SHM_CREATE_POOL: u32 = 0;
const POOL_CREATE_BUFFER: u32 = 0;
const POOL_DESTROY: u32 = 1;
const BUFFER_DESTROY: u32 = 0;
const SURFACE_ATTACH: u32 = 1;
const SURFACE_DAMAGE: u32 = 2;
const SURFACE_FRAME: u32 = 3;
const SURFACE_COMMIT: u32 = 6;

// The pixel formats that every compositor has.
const ARGB8888: Argument = 0;
const XRGB8888: Argument = 1;

const SHM: &CStr = c"wl_shm";
/// Stands for the object that a request creates.
const NEW: Argument = 0;

/// A compositor holds on to two or three.
const MAX_BUFFERS: usize = 4;
/// A compositor may never ask for the next frame of a hidden window, and the queue has other work.
const PATIENCE: Duration = Duration::from_millis(100);

/// Owns one of the library's objects.
struct Handle {
    client: &'static Client,
    raw: Raw,
    destroy: unsafe extern "C" fn(Raw),
}

impl Handle {
    fn new(client: &'static Client, raw: Raw, destroy: unsafe extern "C" fn(Raw)) -> Result<Self> {
        if raw.is_null() { Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY) } else { Ok(Self { client, raw, destroy }) }
    }

    /// Stands in for a live object of the application's, so that what it creates has its events in this queue.
    unsafe fn adopt(&self, object: Raw) -> Result<Self> {
        let client = self.client;
        // SAFETY: the caller's promise.
        unsafe {
            let wrapper = Self::new(client, (client.proxy_create_wrapper)(object), client.proxy_wrapper_destroy)?;
            (client.proxy_set_queue)(wrapper.raw, self.raw);
            Ok(wrapper)
        }
    }

    /// The object must have this request, with these arguments.
    unsafe fn send(&self, request: u32, arguments: &mut [Argument]) {
        // SAFETY: the caller's promise.
        unsafe { (self.client.proxy_marshal_array)(self.raw, request, arguments.as_mut_ptr()) }
    }

    /// Like [`Self::send`], for a request that creates an object.
    unsafe fn create(&self, request: u32, arguments: &mut [Argument], interface: Interface) -> Result<Self> {
        let construct = self.client.proxy_marshal_array_constructor_versioned;
        // SAFETY: the caller's promise.
        let raw = unsafe { construct(self.raw, request, arguments.as_mut_ptr(), interface, 1) };
        Self::new(self.client, raw, self.client.proxy_destroy)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and this is its destructor.
        unsafe { (self.destroy)(self.raw) }
    }
}

/// An object whose only event says that the compositor is done with it.
struct Lent {
    object: Handle,
    is_returned: Box<Cell<bool>>,
}

impl Lent {
    fn new(object: Handle) -> Self {
        // A frame's event has a time too, which the calling convention lets a function ignore.
        extern "C" fn on_return(is_returned: &Cell<bool>, _: Raw) {
            is_returned.set(true);
        }
        static LISTENER: extern "C" fn(&Cell<bool>, Raw) = on_return;
        let is_returned = Box::new(Cell::new(false));
        let data = (&raw const *is_returned).cast();
        // SAFETY: the flag outlives the object, and only this swapchain dispatches its events.
        unsafe { (object.client.proxy_add_listener)(object.raw, (&raw const LISTENER).cast(), data) };
        Self { object, is_returned }
    }
}

struct Buffer {
    lent: Lent,
    file: File,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it is a buffer.
        unsafe { self.lent.object.send(BUFFER_DESTROY, &mut []) }
    }
}

/// A surface and its display, which the application keeps alive.
struct WaylandWindow {
    client: &'static Client,
    display: Raw,
    surface: Raw,
}

impl WaylandWindow {
    /// Binds the compositor's maker of shared memory.
    fn bind_shm(&self, queue: &Handle) -> Result<Handle> {
        unsafe extern "C" fn on_global(found: &Cell<Option<u32>>, _: Raw, name: u32, interface: *const c_char, _: u32) {
            // SAFETY: the library passes a C string.
            if unsafe { CStr::from_ptr(interface) } == SHM {
                found.set(Some(name));
            }
        }
        extern "C" fn on_removal(_: Raw, _: Raw, _: u32) {}
        let (client, listener) = (self.client, [on_global as *const c_void, on_removal as *const c_void]);
        let found = Cell::new(None::<u32>);
        // SAFETY: the requests and the listener are the protocol's, and the registry goes before the listener does.
        unsafe {
            let registry =
                queue.adopt(self.display)?.create(DISPLAY_GET_REGISTRY, &mut [NEW], client.registry_interface)?;
            (client.proxy_add_listener)(registry.raw, listener.as_ptr().cast(), (&raw const found).cast());
            (client.display_roundtrip_queue)(self.display, queue.raw);
            let name = found.get().ok_or(LOST)? as Argument;
            registry.create(REGISTRY_BIND, &mut [name, SHM.as_ptr() as Argument, 1, NEW], client.shm_interface)
        }
    }
}

impl NativeWindow for WaylandWindow {
    fn present_modes(&self) -> &'static [vk::PresentModeKHR] {
        &[vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::FIFO]
    }

    /// Vulkan promises that the commit reaches the compositor before any later request of the application's.
    fn is_synchronous(&self) -> bool {
        true
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        let Self { client, display, surface } = *self;
        // SAFETY: the display is live.
        let queue = Handle::new(client, unsafe { (client.display_create_queue)(display) }, client.event_queue_destroy)?;
        let is_opaque = info.composite_alpha == vk::CompositeAlphaFlagsKHR::OPAQUE;
        Ok(Box::new(WaylandScreen {
            display,
            shape: [info.image_extent.width, info.image_extent.height, row_pitch].map(|it| it as Argument),
            format: if is_opaque { XRGB8888 } else { ARGB8888 },
            is_paced: info.present_mode == vk::PresentModeKHR::FIFO,
            frame: None,
            buffers: Vec::new(),
            shm: self.bind_shm(&queue)?,
            // SAFETY: the surface is live.
            surface: unsafe { queue.adopt(surface) }?,
            queue,
        }))
    }
}

struct WaylandScreen {
    display: Raw,
    /// The width, the height and the row pitch.
    shape: [Argument; 3],
    format: Argument,
    is_paced: bool,
    /// Returns when it is time for the next frame.
    frame: Option<Lent>,
    buffers: Vec<Buffer>,
    shm: Handle,
    surface: Handle,
    /// It goes after the objects whose events it holds.
    queue: Handle,
}

// SAFETY: the library is thread-safe, and the flags are touched only by whoever has the screen.
unsafe impl Send for WaylandScreen {}

impl WaylandScreen {
    /// Takes in the events that have come, and waits a while for more until `is_done`.
    fn dispatch_until(&self, is_done: impl Fn() -> bool) -> Result {
        let (client, display, queue) = (self.queue.client, self.display, self.queue.raw);
        let deadline = Instant::now() + PATIENCE;
        let time_left = || if is_done() { Duration::ZERO } else { deadline.saturating_duration_since(Instant::now()) };
        loop {
            // SAFETY: the display and the queue are live, and a read that is prepared is carried out or cancelled.
            unsafe {
                if (client.display_prepare_read_queue)(display, queue) == 0 {
                    (client.display_flush)(display);
                    let mut socket =
                        libc::pollfd { fd: (client.display_get_fd)(display), events: libc::POLLIN, revents: 0 };
                    if libc::poll(&mut socket, 1, time_left().as_micros().div_ceil(1000) as c_int) <= 0 {
                        (client.display_cancel_read)(display);
                    } else if (client.display_read_events)(display) < 0 {
                        return Err(LOST);
                    }
                }
                if (client.display_dispatch_queue_pending)(display, queue) < 0 {
                    return Err(LOST);
                }
            }
            if time_left().is_zero() {
                return Ok(());
            }
        }
    }

    fn new_buffer(&self) -> Result<Buffer> {
        let (client, [width, height, pitch]) = (self.queue.client, self.shape);
        // SAFETY: the descriptor is new, and the requests are the protocol's.
        unsafe {
            let descriptor = libc::memfd_create(c"tachylite".as_ptr(), libc::MFD_CLOEXEC);
            let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor));
            let file = file.filter(|file| file.set_len((height * pitch) as u64).is_ok());
            let file = file.ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
            let memory = &mut [NEW, file.as_raw_fd() as Argument, height * pitch];
            let pool = self.shm.create(SHM_CREATE_POOL, memory, client.shm_pool_interface)?;
            let place = &mut [NEW, 0, width, height, pitch, self.format];
            let buffer = pool.create(POOL_CREATE_BUFFER, place, client.buffer_interface);
            pool.send(POOL_DESTROY, &mut []);
            let lent = Lent::new(buffer?);
            lent.is_returned.set(true);
            Ok(Buffer { lent, file })
        }
    }

    fn free_buffer(&self) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.lent.is_returned.get())
    }
}

impl Presenter for WaylandScreen {
    fn show(&mut self, pixels: &[u8]) -> Result {
        let has_room = self.buffers.len() < MAX_BUFFERS;
        let is_due = || self.frame.as_ref().is_none_or(|frame| frame.is_returned.get());
        self.dispatch_until(|| is_due() && (has_room || self.free_buffer().is_some()))?;
        let needs_callback = self.is_paced && is_due();
        if has_room && self.free_buffer().is_none() {
            self.buffers.push(self.new_buffer()?);
        }
        // A compositor that returns no buffer misses the frame.
        let Some(Buffer { lent, file }) = self.free_buffer() else { return Ok(()) };
        file.write_all_at(pixels, 0).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        lent.is_returned.set(false);
        let (client, everything) = (self.queue.client, i32::MAX as Argument);
        // SAFETY: the display is live, and the requests are the protocol's.
        unsafe {
            self.surface.send(SURFACE_ATTACH, &mut [lent.object.raw as Argument, 0, 0]);
            self.surface.send(SURFACE_DAMAGE, &mut [0, 0, everything, everything]);
            if needs_callback {
                self.frame =
                    Some(Lent::new(self.surface.create(SURFACE_FRAME, &mut [NEW], client.callback_interface)?));
            }
            self.surface.send(SURFACE_COMMIT, &mut []);
            (client.display_flush)(self.display);
        }
        Ok(())
    }
}

pub unsafe fn create_surface(
    instance: &Instance,
    info: &vk::WaylandSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    let window = Client::get().map(|client| WaylandWindow { client, display: info.display, surface: info.surface });
    Surface::create(instance, window, allocator, out)
}

pub fn support(_: vk::PhysicalDevice, _family: u32, _: *mut vk::wl_display) -> vk::Bool32 {
    Client::get().is_ok().into()
}
