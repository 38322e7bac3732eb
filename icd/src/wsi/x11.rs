//! X11 windows, through the application's XCB connection. An Xlib display has one inside it.
//!
//! The driver never reads events, and takes or ignores the error of each request, so the application's event queue is
//! left as it was.

use super::surface::Surface;
use super::{Connected, NativeWindow, PIXEL_BYTES, lost};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use crate::presentation::Presenter;
use ash::vk;
use libloading::Library;
use std::sync::{Arc, LazyLock};
use x11rb::connection::{Connection, RequestConnection};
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

/// Whether a visual's pixels are 8-bit blue, green and red, in that order.
fn supports_visual(connection: &XCBConnection, id: Visualid) -> bool {
    let depths = connection.setup().roots.iter().flat_map(|screen| &screen.allowed_depths);
    let mut visuals = depths.filter(|it| matches!(it.depth, 24 | 32)).flat_map(|it| &it.visuals);
    visuals.any(|it| it.visual_id == id && [it.red_mask, it.green_mask, it.blue_mask] == [0xff_0000, 0xff00, 0xff])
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
}

impl NativeWindow for X11Window {
    fn is_supported(&self) -> Result<bool> {
        let attributes = self.connection.get_window_attributes(self.id).map_err(lost)?.reply().map_err(lost)?;
        Ok(supports_visual(&self.connection, attributes.visual))
    }

    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        self.geometry().map(|it| Some(vk::Extent2D { width: it.width.into(), height: it.height.into() }))
    }

    fn composite_alpha(&self) -> Result<vk::CompositeAlphaFlagsKHR> {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        Ok(Alpha::INHERIT | if self.geometry()?.depth == 32 { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE })
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        let (connection, depth) = (&self.connection, self.geometry()?.depth);
        let rows_per_request = connection.maximum_request_bytes().saturating_sub(PUT_IMAGE_BYTES) / row_pitch as usize;
        if rows_per_request == 0 {
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        let context = connection.generate_id().map_err(lost)?;
        connection.create_gc(context, self.id, &Default::default()).map_err(lost)?.ignore_error();
        let (window, extent) = (self.clone(), info.image_extent);
        Ok(Box::new(X11Presenter { window, context, depth, extent, row_pitch, rows_per_request }))
    }
}

struct X11Presenter {
    window: X11Window,
    context: Gcontext,
    depth: u8,
    extent: vk::Extent2D,
    row_pitch: u32,
    rows_per_request: usize,
}

impl Presenter for X11Presenter {
    fn show(&mut self, pixels: &[u8]) -> Result {
        let Self { window: X11Window { ref connection, id }, context, depth, row_pitch, rows_per_request, .. } = *self;
        // Any padding of the rows falls outside the window.
        let width = (row_pitch / PIXEL_BYTES) as u16;
        for (at, band) in pixels.chunks(rows_per_request * row_pitch as usize).enumerate() {
            let (top, height) = ((at * rows_per_request) as i16, (band.len() / row_pitch as usize) as u16);
            let request =
                connection.put_image(ImageFormat::Z_PIXMAP, id, context, width, height, 0, top, 0, depth, band);
            request.map_err(lost)?.ignore_error();
        }
        // The round trip also keeps us from running ahead of the server.
        if self.window.extent()? == Some(self.extent) { Ok(()) } else { Err(vk::Result::ERROR_OUT_OF_DATE_KHR) }
    }
}

impl Drop for X11Presenter {
    fn drop(&mut self) {
        // If the connection has failed, the server has freed the context already.
        let connection = &self.window.connection;
        if let Ok(request) = connection.free_gc(self.context) {
            request.ignore_error();
            let _ = connection.flush();
        }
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

pub unsafe fn xlib_support(_: vk::PhysicalDevice, _family: u32, display: *mut vk::Display, visual: u32) -> vk::Bool32 {
    // SAFETY: the display is open.
    unsafe { borrow_display(display) }.is_ok_and(|connection| supports_visual(&connection, visual)).into()
}
