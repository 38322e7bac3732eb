//! X11 windows, through the application's XCB connection. An Xlib display has one inside it.
//!
//! The driver never reads events, and takes or ignores the error of each request, so the application's event queue is
//! left as it was.
//!
//! With MIT-SHM, a swapchain's images lie in memory that the server maps, so presenting is one copy, by the server. A
//! server that lacks the extension, or is on another machine, refuses that memory, and is sent the pixels instead.

use super::x11_pixels::PixelFormat;
use super::{lost, memory_file};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle, no_memory};
use crate::instance::Instance;
use crate::presentation::{FrameOptions, Presenter};
use crate::vk;
use crate::wsi::surface::Surface;
use crate::wsi::{Connected, LOST, NativeWindow, PIXEL_BYTES};
use libloading::Library;
use std::sync::{Arc, LazyLock};
use tachylite_runtime::{Memory, OutOfMemory};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::shm;
use x11rb::protocol::xproto::{ConnectionExt, Gcontext, GetGeometryReply, ImageFormat, Visualid, Window};
use x11rb::xcb_ffi::{XCBConnection, load_libxcb};

/// The header of a big `PutImage` request.
const PUT_IMAGE_BYTES: usize = 28;

/// # Safety
/// The connection must stay open for as long as the result is used.
unsafe fn borrow_connection(raw: *mut vk::xcb_connection_t) -> Connected<XCBConnection> {
    load_libxcb()?;
    // SAFETY: the caller's promise. `false` leaves closing it to the application.
    Ok(unsafe { XCBConnection::from_raw_xcb_connection(raw, false) }?)
}

/// # Safety
/// The display must stay open for as long as the result is used.
unsafe fn borrow_display(display: *mut vk::Display) -> Connected<XCBConnection> {
    type GetConnection = unsafe extern "C" fn(*mut vk::Display) -> *mut vk::xcb_connection_t;
    static XLIB_XCB: LazyLock<std::result::Result<Library, libloading::Error>> =
        // SAFETY: the library is the system's.
        LazyLock::new(|| unsafe { Library::new("libX11-xcb.so.1") });
    // SAFETY: the caller's promise, and the type is that of the library's header.
    unsafe { borrow_connection(XLIB_XCB.as_ref()?.get::<GetConnection>(b"XGetXCBConnection\0")?(display)) }
}

fn supports_visual(connection: &XCBConnection, id: Visualid) -> bool {
    PixelFormat::of(connection.setup(), id).is_some()
}

#[derive(Clone)]
struct X11Window {
    connection: Arc<XCBConnection>,
    id: Window,
}

impl X11Window {
    fn geometry(&self) -> Result<GetGeometryReply> {
        self.connection.get_geometry(self.id).map_err(lost)?.reply().map_err(lost)
    }

    fn format(&self) -> Result<Option<PixelFormat>> {
        let attributes = self.connection.get_window_attributes(self.id).map_err(lost)?.reply().map_err(lost)?;
        Ok(PixelFormat::of(self.connection.setup(), attributes.visual))
    }
}

impl NativeWindow for X11Window {
    fn is_supported(&self) -> Result<bool> {
        self.format().map(|format| format.is_some())
    }

    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        self.geometry().map(|it| Some(vk::Extent2D { width: it.width.into(), height: it.height.into() }))
    }

    fn composite_alpha(&self) -> Result<vk::CompositeAlphaFlagsKHR> {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        Ok(Alpha::INHERIT | if self.geometry()?.depth == 32 { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE })
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        let (connection, depth, format) = (&self.connection, self.geometry()?.depth, self.format()?.ok_or(LOST)?);
        // X11 pads each row to 32 bits. Any padding falls outside the window.
        let sent_pitch = (row_pitch / PIXEL_BYTES * format.bytes).next_multiple_of(4) as usize;
        let rows_per_request = connection.maximum_request_bytes().saturating_sub(PUT_IMAGE_BYTES) / sent_pitch;
        if rows_per_request == 0 {
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        let context = connection.generate_id().map_err(lost)?;
        connection.create_gc(context, self.id, &Default::default()).map_err(lost)?.ignore_error();
        let mut presenter = X11Presenter {
            window: self.clone(),
            context,
            depth,
            format,
            extent: info.image_extent,
            row_pitch: row_pitch as usize,
            sent_pitch,
            rows_per_request,
            converted: None,
            segments: Vec::new(),
        };
        if format != PixelFormat::OWN {
            let bytes = sent_pitch * info.image_extent.height as usize;
            presenter.converted = Some(presenter.allocate_to_send(bytes).map_err(no_memory)?);
        }
        Ok(Box::new(presenter))
    }
}

struct X11Presenter {
    window: X11Window,
    context: Gcontext,
    depth: u8,
    format: PixelFormat,
    extent: vk::Extent2D,
    /// The bytes of a row in an image, and in what the server is given.
    row_pitch: usize,
    sent_pitch: usize,
    rows_per_request: usize,
    /// If the window's format is not the images', the memory that each frame is converted into.
    converted: Option<Memory>,
    /// The address of each memory that the server has mapped, and its id there.
    segments: Vec<(usize, shm::Seg)>,
}

impl X11Presenter {
    /// Allocates memory for pixels that the server is given: shared with it, if it can be.
    fn allocate_to_send(&mut self, bytes: usize) -> std::result::Result<Memory, OutOfMemory> {
        self.share(bytes).map_or_else(|| Memory::new(bytes), Ok)
    }

    fn share(&mut self, bytes: usize) -> Option<Memory> {
        let (connection, file) = (&*self.window.connection, memory_file()?);
        // SAFETY: only the server gets the file, and is asked to map it for reading.
        let (memory, segment) = (unsafe { Memory::in_file(&file, bytes) }.ok()?, connection.generate_id().ok()?);
        shm::attach_fd(connection, segment, file, true).ok()?.check().ok()?;
        self.segments.push((memory.as_ptr().addr(), segment));
        Some(memory)
    }
}

impl Presenter for X11Presenter {
    fn allocate(&mut self, bytes: usize) -> std::result::Result<Memory, OutOfMemory> {
        if self.converted.is_some() { Memory::new(bytes) } else { self.allocate_to_send(bytes) }
    }

    fn show(&mut self, pixels: &[u8], _: FrameOptions) -> Result {
        let Self { context, depth, format, row_pitch, sent_pitch, rows_per_request, .. } = *self;
        let pixels = match self.converted.as_mut().map(Memory::bytes_mut) {
            Some(converted) => {
                let rows = pixels.chunks(row_pitch).zip(converted.chunks_mut(sent_pitch));
                rows.for_each(|(from, to)| format.convert(from, to));
                converted
            }
            None => pixels,
        };
        let (connection, id) = (&*self.window.connection, self.window.id);
        let width = (sent_pitch / format.bytes as usize) as u16;
        if let Some(&(_, segment)) = self.segments.iter().find(|&&(address, _)| address == pixels.as_ptr().addr()) {
            let (height, kind) = (self.extent.height as u16, ImageFormat::Z_PIXMAP.into());
            shm::put_image(
                connection, id, context, width, height, 0, 0, width, height, 0, 0, depth, kind, false, segment, 0,
            )
            .map_err(lost)?
            .ignore_error();
        } else {
            for (at, band) in pixels.chunks(rows_per_request * sent_pitch).enumerate() {
                let (top, height) = ((at * rows_per_request) as i16, (band.len() / sent_pitch) as u16);
                let request =
                    connection.put_image(ImageFormat::Z_PIXMAP, id, context, width, height, 0, top, 0, depth, band);
                request.map_err(lost)?.ignore_error();
            }
        }
        // After this round trip the server has read the pixels. It also keeps us from running ahead of the server.
        if self.window.extent()? == Some(self.extent) { Ok(()) } else { Err(vk::Result::ERROR_OUT_OF_DATE_KHR) }
    }
}

impl Drop for X11Presenter {
    fn drop(&mut self) {
        // If the connection has failed, the server has freed all these already.
        let connection = &*self.window.connection;
        let detached = self.segments.iter().map(|&(_, segment)| shm::detach(connection, segment));
        detached.chain([connection.free_gc(self.context)]).flatten().for_each(|request| request.ignore_error());
        let _ = connection.flush();
    }
}

pub unsafe fn create_xcb_surface(
    instance: &Instance,
    info: &vk::XcbSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: the connection outlives the surface and its swapchains.
    let (connection, id) = (unsafe { borrow_connection(info.connection) }, info.window);
    Surface::create(instance, connection.map(|it| X11Window { connection: it.into(), id }), allocator, out)
}

pub unsafe fn create_xlib_surface(
    instance: &Instance,
    info: &vk::XlibSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: the display outlives the surface and its swapchains.
    let (connection, id) = (unsafe { borrow_display(info.dpy) }, info.window as Window);
    Surface::create(instance, connection.map(|it| X11Window { connection: it.into(), id }), allocator, out)
}

pub unsafe fn xcb_support(
    _: vk::PhysicalDevice,
    _family: u32,
    connection: *mut vk::xcb_connection_t,
    visual: u32,
) -> vk::Bool32 {
    // SAFETY: the connection is open.
    unsafe { borrow_connection(connection) }.is_ok_and(|connection| supports_visual(&connection, visual)).into()
}

pub unsafe fn xlib_support(
    _: vk::PhysicalDevice,
    _family: u32,
    display: *mut vk::Display,
    visual: vk::VisualID,
) -> vk::Bool32 {
    // SAFETY: the display is open.
    unsafe { borrow_display(display) }.is_ok_and(|connection| supports_visual(&connection, visual as u32)).into()
}
