//! X11 windows, through XCB. An Xlib display has an XCB connection inside it.
//!
//! Every request is of the checked kind, which keeps its errors out of the application's event queue.

use super::library::{Loaded, library};
use super::surface::Surface;
use super::{LOST, NativeWindow, PIXEL_BYTES, Presenter};
use crate::Result;
use crate::ffi::{HostAllocator, OutHandle};
use crate::instance::Instance;
use ash::vk;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

type Raw = *mut vk::xcb_connection_t;
/// A request's sequence number.
type Cookie = c_uint;
type Reply<T> = unsafe extern "C" fn(Raw, Cookie, *mut *mut c_void) -> *mut T;

library! {
    Xcb("libxcb.so.1", "xcb_") {
        generate_id: unsafe extern "C" fn(Raw) -> u32,
        flush: unsafe extern "C" fn(Raw) -> c_int,
        discard_reply: unsafe extern "C" fn(Raw, Cookie),
        get_maximum_request_length: unsafe extern "C" fn(Raw) -> u32,
        get_geometry: unsafe extern "C" fn(Raw, u32) -> Cookie,
        get_geometry_reply: Reply<Geometry>,
        get_window_attributes: unsafe extern "C" fn(Raw, u32) -> Cookie,
        get_window_attributes_reply: Reply<Attributes>,
        create_gc_checked: unsafe extern "C" fn(Raw, u32, u32, u32, *const c_void) -> Cookie,
        free_gc_checked: unsafe extern "C" fn(Raw, u32) -> Cookie,
        put_image_checked:
            unsafe extern "C" fn(Raw, u8, u32, u32, u16, u16, i16, i16, u8, u8, u32, *const u8) -> Cookie,
        get_setup: unsafe extern "C" fn(Raw) -> *const c_void,
        setup_roots_iterator: unsafe extern "C" fn(*const c_void) -> Cursor<c_void>,
        screen_next: unsafe extern "C" fn(*mut Cursor<c_void>),
        screen_allowed_depths_iterator: unsafe extern "C" fn(*const c_void) -> Cursor<Depth>,
        depth_next: unsafe extern "C" fn(*mut Cursor<Depth>),
        depth_visuals_iterator: unsafe extern "C" fn(*const Depth) -> Cursor<Visual>,
        visualtype_next: unsafe extern "C" fn(*mut Cursor<Visual>),
    }
}

library! {
    Xlib("libX11-xcb.so.1", "") {
        XGetXCBConnection: unsafe extern "C" fn(*mut vk::Display) -> Raw,
    }
}

/// The image format in which each pixel's bits lie together.
const Z_PIXMAP: u8 = 2;
/// The header of a big `PutImage` request.
const PUT_IMAGE_BYTES: usize = 28;

// The protocol's structures, as far as they are needed.

#[repr(C)]
#[derive(Clone, Copy)]
struct Geometry {
    _kind: u8,
    depth: u8,
    _sequence: u16,
    _length_root_and_position: [u32; 3],
    width: u16,
    height: u16,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Attributes {
    _header: [u32; 2],
    visual: u32,
}

#[repr(C)]
struct Depth {
    bits: u8,
}

#[repr(C)]
struct Visual {
    id: u32,
    _class_and_colormap: u32,
    masks: [u32; 3],
}

/// A place in one of XCB's lists.
#[repr(C)]
struct Cursor<T> {
    item: *const T,
    left: c_int,
    _index: c_int,
}

impl<T> Cursor<T> {
    /// `next` must be the list's own function for advancing.
    unsafe fn items(mut self, next: unsafe extern "C" fn(*mut Self)) -> impl Iterator<Item = *const T> {
        std::iter::from_fn(move || {
            let item = (self.left > 0).then_some(self.item)?;
            // SAFETY: the caller's promise, and the cursor is on an item.
            unsafe { next(&mut self) };
            Some(item)
        })
    }
}

/// A connection that the application keeps open.
#[derive(Clone, Copy)]
struct Connection {
    xcb: &'static Xcb,
    raw: Raw,
}

// SAFETY: XCB is thread-safe, and Vulkan has the application make Xlib so.
unsafe impl Send for Connection {}

impl Connection {
    unsafe fn new(raw: Raw) -> Loaded<Self> {
        Ok(Self { xcb: Xcb::get()?, raw })
    }

    unsafe fn of_display(display: *mut vk::Display) -> Loaded<Self> {
        // SAFETY: the display is open.
        unsafe { Self::new((Xlib::get()?.XGetXCBConnection)(display)) }
    }

    /// Whether a visual's pixels are 8-bit blue, green and red, in that order.
    fn supports(self, id: u32) -> bool {
        let Self { xcb, raw } = self;
        // SAFETY: the connection is open, and its setup, unless it has failed, lives as long as it does.
        unsafe {
            let setup = (xcb.get_setup)(raw);
            !setup.is_null()
                && (xcb.setup_roots_iterator)(setup)
                    .items(xcb.screen_next)
                    .flat_map(|screen| (xcb.screen_allowed_depths_iterator)(screen).items(xcb.depth_next))
                    .filter(|&depth| matches!((*depth).bits, 24 | 32))
                    .flat_map(|depth| (xcb.depth_visuals_iterator)(depth).items(xcb.visualtype_next))
                    .any(|visual| (*visual).id == id && (*visual).masks == [0xff_0000, 0xff00, 0xff])
        }
    }
}

#[derive(Clone, Copy)]
struct X11Window {
    connection: Connection,
    id: u32,
}

impl X11Window {
    /// Asks about the window, and waits for the reply that goes with the request.
    fn ask<T: Copy>(self, request: unsafe extern "C" fn(Raw, u32) -> Cookie, reply: Reply<T>) -> Result<T> {
        let (raw, mut error) = (self.connection.raw, null_mut());
        // SAFETY: the connection is open. The reply and the error are null or ours to free.
        unsafe {
            let reply = reply(raw, request(raw, self.id), &mut error);
            let copy = reply.as_ref().copied();
            libc::free(reply.cast());
            libc::free(error);
            copy.ok_or(LOST)
        }
    }

    fn geometry(self) -> Result<Geometry> {
        self.ask(self.connection.xcb.get_geometry, self.connection.xcb.get_geometry_reply)
    }
}

impl NativeWindow for X11Window {
    fn is_supported(&self) -> Result<bool> {
        let xcb = self.connection.xcb;
        Ok(self.connection.supports(self.ask(xcb.get_window_attributes, xcb.get_window_attributes_reply)?.visual))
    }

    fn extent(&self) -> Result<Option<vk::Extent2D>> {
        self.geometry().map(|it| Some(vk::Extent2D { width: it.width.into(), height: it.height.into() }))
    }

    fn composite_alpha(&self) -> Result<vk::CompositeAlphaFlagsKHR> {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        Ok(Alpha::INHERIT | if self.geometry()?.depth == 32 { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE })
    }

    fn open(&self, info: &vk::SwapchainCreateInfoKHR, row_pitch: u32) -> Result<Box<dyn Presenter>> {
        let (Connection { xcb, raw }, depth) = (self.connection, self.geometry()?.depth);
        // SAFETY: the connection is open.
        let request_bytes = 4 * unsafe { (xcb.get_maximum_request_length)(raw) } as usize;
        let rows_per_request = request_bytes.saturating_sub(PUT_IMAGE_BYTES) / row_pitch as usize;
        if rows_per_request == 0 {
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        // SAFETY: the connection is open.
        let context = unsafe {
            let context = (xcb.generate_id)(raw);
            (xcb.discard_reply)(raw, (xcb.create_gc_checked)(raw, context, self.id, 0, null()));
            context
        };
        Ok(Box::new(X11Screen {
            window: *self,
            context,
            depth,
            extent: info.image_extent,
            row_pitch,
            rows_per_request,
        }))
    }
}

struct X11Screen {
    window: X11Window,
    /// The graphics context.
    context: u32,
    depth: u8,
    extent: vk::Extent2D,
    row_pitch: u32,
    rows_per_request: usize,
}

impl Presenter for X11Screen {
    fn show(&mut self, pixels: &[u8]) -> Result {
        let Self { window: X11Window { connection: Connection { xcb, raw }, id }, context, depth, .. } = *self;
        // Any padding of the rows falls outside the window.
        let width = (self.row_pitch / PIXEL_BYTES) as u16;
        for (at, band) in pixels.chunks(self.rows_per_request * self.row_pitch as usize).enumerate() {
            let (top, bytes) = ((at * self.rows_per_request) as i16, band.len() as u32);
            let (height, data) = ((bytes / self.row_pitch) as u16, band.as_ptr());
            // SAFETY: the connection is open, and XCB is done with the band when it returns.
            unsafe {
                let put = xcb.put_image_checked;
                (xcb.discard_reply)(raw, put(raw, Z_PIXMAP, id, context, width, height, 0, top, 0, depth, bytes, data));
            }
        }
        // The round trip also keeps us from running ahead of the server.
        if self.window.extent()? == Some(self.extent) { Ok(()) } else { Err(vk::Result::ERROR_OUT_OF_DATE_KHR) }
    }
}

impl Drop for X11Screen {
    fn drop(&mut self) {
        let Connection { xcb, raw } = self.window.connection;
        // SAFETY: the connection outlives the swapchain.
        unsafe {
            (xcb.discard_reply)(raw, (xcb.free_gc_checked)(raw, self.context));
            (xcb.flush)(raw);
        }
    }
}

pub unsafe fn create_xcb_surface(
    instance: &Instance,
    info: &vk::XcbSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: the connection outlives the surface.
    let connection = unsafe { Connection::new(info.connection) };
    Surface::create(instance, connection.map(|connection| X11Window { connection, id: info.window }), allocator, out)
}

pub unsafe fn create_xlib_surface(
    instance: &Instance,
    info: &vk::XlibSurfaceCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: the display outlives the surface.
    let (connection, id) = (unsafe { Connection::of_display(info.dpy) }, info.window as u32);
    Surface::create(instance, connection.map(|connection| X11Window { connection, id }), allocator, out)
}

pub unsafe fn xcb_support(_: vk::PhysicalDevice, _family: u32, connection: Raw, visual: u32) -> vk::Bool32 {
    // SAFETY: the connection is open.
    unsafe { Connection::new(connection) }.is_ok_and(|connection| connection.supports(visual)).into()
}

pub unsafe fn xlib_support(_: vk::PhysicalDevice, _family: u32, display: *mut vk::Display, visual: u32) -> vk::Bool32 {
    // SAFETY: the display is open.
    unsafe { Connection::of_display(display) }.is_ok_and(|connection| connection.supports(visual)).into()
}
