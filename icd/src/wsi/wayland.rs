//! Wayland surfaces, through shared memory. A swapchain has an event queue of its own, so it neither sees the
//! application's events nor depends on their being dispatched.

use super::surface::Surface;
use super::{NativeWindow, lost, memory_file};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use crate::presentation::Presenter;
use crate::vk;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use wayland_client::backend::{Backend, ObjectId};
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_shm::{Format, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop};
use wayland_sys::client::is_lib_available;

/// A compositor holds on to two or three.
const MAX_BUFFERS: usize = 4;
/// The longest wait for the compositor. It may never ask for the next frame of a hidden window.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// Set by an object's only event: a buffer's `release`, or a frame callback's `done`.
type EventFlag = Arc<AtomicBool>;

/// Handles the events of a swapchain's objects.
struct Listener;

impl<Object: Proxy> Dispatch<Object, EventFlag> for Listener {
    fn event(_: &mut Self, _: &Object, _: Object::Event, flag: &EventFlag, _: &Connection, _: &QueueHandle<Self>) {
        flag.store(true, Relaxed);
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Listener {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

delegate_noop!(Listener: ignore WlShm);
delegate_noop!(Listener: WlShmPool);

/// A surface and its display, which the application keeps alive.
struct WaylandWindow {
    display: *mut vk::wl_display,
    surface: *mut vk::wl_surface,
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
        // SAFETY: the display and the surface outlive the swapchain.
        let (backend, surface) = unsafe {
            (
                Backend::from_foreign_display(self.display.cast()),
                ObjectId::from_ptr(WlSurface::interface(), self.surface.cast()),
            )
        };
        let connection = Connection::from_backend(backend);
        let (globals, queue) = registry_queue_init(&connection).map_err(lost)?;
        let is_opaque = info.composite_alpha == vk::CompositeAlphaFlagsKHR::OPAQUE;
        Ok(Box::new(WaylandPresenter {
            extent: info.image_extent,
            row_pitch,
            format: if is_opaque { Format::Xrgb8888 } else { Format::Argb8888 },
            is_paced: info.present_mode == vk::PresentModeKHR::FIFO,
            is_frame_due: Arc::new(true.into()),
            buffers: Vec::new(),
            shm: globals.bind(&queue.handle(), 1..=1, ()).map_err(lost)?,
            surface: surface.and_then(|id| WlSurface::from_id(&connection, id)).map_err(lost)?,
            queue,
            connection,
        }))
    }
}

/// A frame's pixels, in memory that the compositor maps.
struct SharedBuffer {
    object: WlBuffer,
    file: File,
    is_released: EventFlag,
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        self.object.destroy();
    }
}

struct WaylandPresenter {
    extent: vk::Extent2D,
    row_pitch: u32,
    format: Format,
    /// Whether each frame waits until the compositor asks for it.
    is_paced: bool,
    is_frame_due: EventFlag,
    buffers: Vec<SharedBuffer>,
    shm: WlShm,
    surface: WlSurface,
    /// These two are dropped last, since the buffers send a request when they are dropped.
    queue: EventQueue<Listener>,
    connection: Connection,
}

impl WaylandPresenter {
    /// Handles the events that have come, and waits up to [`MAX_WAIT`] for more until `is_done`.
    fn dispatch_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result {
        let deadline = Instant::now() + MAX_WAIT;
        let time_left = |this: &Self| {
            if is_done(this) { Duration::ZERO } else { deadline.saturating_duration_since(Instant::now()) }
        };
        loop {
            if let Some(reader) = self.connection.prepare_read() {
                self.flush();
                if is_readable(reader.connection_fd(), time_left(self)) {
                    reader.read().map_err(lost)?;
                }
            }
            // `dispatch_pending` makes this call too, but would hide a failed connection.
            self.connection.backend().dispatch_inner_queue().map_err(lost)?;
            self.queue.dispatch_pending(&mut Listener).map_err(lost)?;
            if time_left(self).is_zero() {
                return Ok(());
            }
        }
    }

    /// Sends the requests that the socket has room for. If the connection has failed, the next read says so.
    fn flush(&self) {
        let _ = self.connection.flush();
    }

    fn new_buffer(&self) -> Result<SharedBuffer> {
        let [width, height, pitch] = [self.extent.width, self.extent.height, self.row_pitch].map(u32::cast_signed);
        let file = memory_file().filter(|file| file.set_len((height * pitch) as u64).is_ok());
        let file = file.ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        let (queue, is_released) = (self.queue.handle(), EventFlag::new(true.into()));
        let pool = self.shm.create_pool(file.as_fd(), height * pitch, &queue, ());
        let object = pool.create_buffer(0, width, height, pitch, self.format, &queue, is_released.clone());
        pool.destroy();
        Ok(SharedBuffer { object, file, is_released })
    }

    fn released_buffer(&self) -> Option<&SharedBuffer> {
        self.buffers.iter().find(|buffer| buffer.is_released.load(Relaxed))
    }
}

impl Presenter for WaylandPresenter {
    fn show(&mut self, pixels: &[u8]) -> Result {
        let has_room = self.buffers.len() < MAX_BUFFERS;
        self.dispatch_until(|it| it.is_frame_due.load(Relaxed) && (has_room || it.released_buffer().is_some()))?;
        if has_room && self.released_buffer().is_none() {
            self.buffers.push(self.new_buffer()?);
        }
        // A compositor that releases no buffer misses the frame.
        let Some(buffer) = self.released_buffer() else { return Ok(()) };
        buffer.file.write_all_at(pixels, 0).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        buffer.is_released.store(false, Relaxed);
        self.surface.attach(Some(&buffer.object), 0, 0);
        self.surface.damage(0, 0, i32::MAX, i32::MAX);
        // After a wait that timed out, the earlier callback is still to come.
        if self.is_paced && self.is_frame_due.swap(false, Relaxed) {
            self.surface.frame(&self.queue.handle(), self.is_frame_due.clone());
        }
        self.surface.commit();
        self.flush();
        Ok(())
    }
}

/// Waits up to `timeout` for a socket to have data, or to be closed.
fn is_readable(socket: BorrowedFd, timeout: Duration) -> bool {
    let mut request = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the array has that one element.
    unsafe { libc::poll(&mut request, 1, timeout.as_micros().div_ceil(1000) as libc::c_int) > 0 }
}

pub unsafe fn create_surface(
    instance: &Instance,
    info: &vk::WaylandSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    let window = WaylandWindow { display: info.display, surface: info.surface };
    let window = if is_lib_available() { Ok(window) } else { Err("libwayland-client.so.0 cannot be loaded".into()) };
    Surface::create(instance, window, allocator, out)
}

pub fn support(_: vk::PhysicalDevice, _family: u32, _: *mut vk::wl_display) -> vk::Bool32 {
    is_lib_available().into()
}
