//! Wayland surfaces, through shared memory. A swapchain has an event queue of its own, so it neither sees the
//! application's events nor depends on their being dispatched.

use super::{lost, memory_file};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use crate::presentation::{FrameOptions, Presenter};
use crate::vk;
use crate::wsi::surface::Surface;
use crate::wsi::{LOST, NativeWindow};
use parking_lot::Mutex;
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
use wayland_client::protocol::wl_shm::{self, Format, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::protocol::wl_surface::{self, WlSurface};
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop};
use wayland_sys::client::is_lib_available;

/// A compositor holds on to two or three.
const MAX_BUFFERS: usize = 4;
/// The longest wait for the compositor. It may never ask for the next frame of a hidden window.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// The formats that can be shown without conversion, each as Wayland names it with and without alpha.
const FORMATS: [(vk::Format, [Format; 2]); 6] = [
    (vk::Format::B8G8R8A8_SRGB, [Format::Argb8888, Format::Xrgb8888]),
    (vk::Format::B8G8R8A8_UNORM, [Format::Argb8888, Format::Xrgb8888]),
    (vk::Format::R8G8B8A8_SRGB, [Format::Abgr8888, Format::Xbgr8888]),
    (vk::Format::R8G8B8A8_UNORM, [Format::Abgr8888, Format::Xbgr8888]),
    (vk::Format::A2R10G10B10_UNORM_PACK32, [Format::Argb2101010, Format::Xrgb2101010]),
    (vk::Format::A2B10G10R10_UNORM_PACK32, [Format::Abgr2101010, Format::Xbgr2101010]),
];

/// The formats that a compositor has announced.
type Announced = Arc<Mutex<Vec<Format>>>;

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

impl Dispatch<WlShm, Announced> for Listener {
    fn event(_: &mut Self, _: &WlShm, event: wl_shm::Event, all: &Announced, _: &Connection, _: &QueueHandle<Self>) {
        if let wl_shm::Event::Format { format } = event {
            all.lock().extend(format.into_result().ok());
        }
    }
}

delegate_noop!(Listener: WlShmPool);

/// A surface and its display, which the application keeps alive.
struct WaylandWindow {
    display: *mut vk::wl_display,
    surface: *mut vk::wl_surface,
}

impl WaylandWindow {
    /// Binds the compositor's shared memory on a new event queue, through which its formats will be `announced`.
    fn connect(&self, announced: Announced) -> Result<(Connection, EventQueue<Listener>, WlShm)> {
        // SAFETY: the display outlives the surface and its swapchains.
        let connection = Connection::from_backend(unsafe { Backend::from_foreign_display(self.display.cast()) });
        let (globals, queue) = registry_queue_init(&connection).map_err(lost)?;
        let shm = globals.bind(&queue.handle(), 1..=1, announced).map_err(lost)?;
        Ok((connection, queue, shm))
    }
}

impl NativeWindow for WaylandWindow {
    fn formats(&self) -> Result<Vec<vk::Format>> {
        // Every compositor has these two, whether or not it says so.
        let announced = Announced::new(vec![Format::Argb8888, Format::Xrgb8888].into());
        let (_connection, mut queue, _) = self.connect(announced.clone())?;
        queue.roundtrip(&mut Listener).map_err(lost)?;
        let announced = announced.lock();
        let usable = FORMATS.iter().filter(|(_, names)| names.iter().all(|name| announced.contains(name)));
        Ok(usable.map(|&(format, _)| format).collect())
    }

    /// Immediate and mailbox mode both commit a frame at once. When it is shown is the compositor's choice.
    fn present_modes(&self) -> &'static [vk::PresentModeKHR] {
        &[vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::FIFO, vk::PresentModeKHR::IMMEDIATE]
    }

    /// Vulkan promises that the commit reaches the compositor before any later request of the application's.
    fn is_synchronous(&self) -> bool {
        true
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        let (connection, queue, shm) = self.connect(Announced::default())?;
        // SAFETY: the surface outlives the swapchain.
        let surface = unsafe { ObjectId::from_ptr(WlSurface::interface(), self.surface.cast()) };
        let (_, [translucent, opaque]) = FORMATS.into_iter().find(|it| it.0 == info.image_format).ok_or(LOST)?;
        let is_opaque = info.composite_alpha == vk::CompositeAlphaFlagsKHR::OPAQUE;
        Ok(Box::new(WaylandPresenter {
            extent: info.image_extent,
            row_pitch,
            format: if is_opaque { opaque } else { translucent },
            mode: info.present_mode,
            has_last_frame: false,
            is_frame_due: Arc::new(true.into()),
            buffers: Vec::new(),
            shm,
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
    /// In FIFO mode, each frame waits until the compositor asks for it.
    mode: vk::PresentModeKHR,
    /// Whether the compositor got the last frame, to which the damage of the next refers.
    has_last_frame: bool,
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
    fn show(&mut self, pixels: &[u8], options: FrameOptions) -> Result {
        self.mode = options.mode.unwrap_or(self.mode);
        let is_paced = self.mode == vk::PresentModeKHR::FIFO;
        let has_last_frame = std::mem::take(&mut self.has_last_frame);
        let is_due = |it: &Self| !is_paced || it.is_frame_due.load(Relaxed);
        let has_room = self.buffers.len() < MAX_BUFFERS;
        self.dispatch_until(|it| is_due(it) && (has_room || it.released_buffer().is_some()))?;
        if has_room && self.released_buffer().is_none() {
            self.buffers.push(self.new_buffer()?);
        }
        // A compositor that releases no buffer misses the frame.
        let Some(buffer) = self.released_buffer() else { return Ok(()) };
        buffer.file.write_all_at(pixels, 0).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        buffer.is_released.store(false, Relaxed);
        self.surface.attach(Some(&buffer.object), 0, 0);
        // Older surfaces take damage only in their own coordinates, whose scale is the application's secret.
        match options.damage.filter(|_| has_last_frame && self.surface.version() >= wl_surface::REQ_DAMAGE_BUFFER_SINCE)
        {
            Some([[x, y], [right, bottom]]) => {
                self.surface.damage_buffer(x, y, right.saturating_sub(x), bottom.saturating_sub(y))
            }
            None => self.surface.damage(0, 0, i32::MAX, i32::MAX),
        }
        // After a wait that timed out, the earlier callback is still to come.
        if is_paced && self.is_frame_due.swap(false, Relaxed) {
            self.surface.frame(&self.queue.handle(), self.is_frame_due.clone());
        }
        self.surface.commit();
        self.has_last_frame = true;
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
