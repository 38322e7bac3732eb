//! An X server of a test's own, with one window.

use ash::vk::{Display, Window};
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_long, c_uint, c_ulong};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// The start of an `XImage`.
#[repr(C)]
struct XImage {
    _shape: [c_int; 4],
    data: *const u8,
}

const Z_PIXMAP: c_int = 2;
const STRUCTURE_NOTIFY_MASK: c_long = 1 << 17;

// The types of the events that this mask selects.
pub const DESTROY_NOTIFY: c_int = 17;
pub const UNMAP_NOTIFY: c_int = 18;
pub const MAP_NOTIFY: c_int = 19;
pub const CONFIGURE_NOTIFY: c_int = 22;

/// An `XEvent`.
#[repr(C)]
#[derive(Default)]
struct XEvent {
    ty: c_int,
    _rest: [c_long; 23],
}

/// How a client can give a server its pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Local,
    WithoutSharedMemory,
    /// As on a remote display, the server offers MIT-SHM but cannot be passed a file.
    OverTcp,
}

pub struct XServer {
    pub display: *mut Display,
    pub window: Window,
    depth: u32,
    xlib: Library,
    process: Child,
}

/// Calls a function of Xlib, given the types of its arguments and its result.
macro_rules! call {
    ($xlib:expr, $name:ident($($value:expr => $ty:ty),*) -> $result:ty) => {
        // SAFETY: the types are those of Xlib's header, and the display and the window are live.
        unsafe {
            let function = $xlib.get::<unsafe extern "C" fn($($ty),*) -> $result>(stringify!($name).as_bytes());
            function.unwrap()($($value),*)
        }
    };
}

impl XServer {
    /// Starts a server whose window fills its screen.
    pub fn new([width, height]: [u32; 2], depth: u32, access: Access) -> Self {
        let (host, options) = match access {
            Access::Local => ("", &["-nolisten", "tcp"][..]),
            Access::WithoutSharedMemory => ("", &["-nolisten", "tcp", "-extension", "MIT-SHM"][..]),
            Access::OverTcp => ("127.0.0.1", &["-listen", "tcp"][..]),
        };
        let mut process = Command::new("Xvfb")
            .args(["-displayfd", "1", "-terminate", "-screen", "0", &format!("{width}x{height}x{depth}")])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("Xvfb is missing; scripts/test installs it");
        let number = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("Xvfb failed").unwrap();
        let name = CString::new(format!("{host}:{number}")).unwrap();
        // SAFETY: the library is the system's.
        let xlib = unsafe { Library::new("libX11.so.6") }.unwrap();
        call!(xlib, XInitThreads() -> c_int);
        let display = call!(xlib, XOpenDisplay(name.as_ptr() => *const c_char) -> *mut Display);
        assert!(!display.is_null());
        let root = call!(xlib, XDefaultRootWindow(display => *mut Display) -> Window);
        let window = call!(xlib, XCreateSimpleWindow(
            display => *mut Display, root => Window, 0 => c_int, 0 => c_int, width => c_uint, height => c_uint,
            0 => c_uint, 0 => c_ulong, 0 => c_ulong
        ) -> Window);
        call!(xlib, XSelectInput(display => *mut Display, window => Window, STRUCTURE_NOTIFY_MASK => c_long) -> c_int);
        call!(xlib, XMapWindow(display => *mut Display, window => Window) -> c_int);
        Self { display, window, depth, xlib, process }
    }

    pub fn resize(&self, [width, height]: [u32; 2]) {
        let Self { display, window, .. } = *self;
        call!(self.xlib, XResizeWindow(
            display => *mut Display, window => Window, width => c_uint, height => c_uint
        ) -> c_int);
    }

    pub fn destroy_window(&self) {
        call!(self.xlib, XDestroyWindow(self.display => *mut Display, self.window => Window) -> c_int);
    }

    /// The type of each event that the application has not read yet.
    pub fn take_events(&self) -> Vec<c_int> {
        call!(self.xlib, XSync(self.display => *mut Display, 0 => c_int) -> c_int);
        let take = |_| {
            let mut event = XEvent::default();
            call!(self.xlib, XNextEvent(self.display => *mut Display, &raw mut event => *mut XEvent) -> c_int);
            event.ty
        };
        (0..call!(self.xlib, XPending(self.display => *mut Display) -> c_int)).map(take).collect()
    }

    /// How many of the driver's memory files the server has mapped.
    pub fn shared_memories(&self) -> usize {
        call!(self.xlib, XSync(self.display => *mut Display, 0 => c_int) -> c_int);
        std::fs::read_to_string(format!("/proc/{}/maps", self.process.id())).unwrap().matches("memfd:tachylite").count()
    }

    /// The window's pixels, in its own format. With a depth of 24, they are `0xffRRGGBB`.
    pub fn pixels(&self, [width, height]: [u32; 2]) -> Vec<u32> {
        let image = call!(self.xlib, XGetImage(
            self.display => *mut Display, self.window => Window, 0 => c_int, 0 => c_int, width => c_uint,
            height => c_uint, (1 << self.depth) - 1 => c_ulong, Z_PIXMAP => c_int
        ) -> *mut XImage);
        let bytes = if self.depth == 16 { 2 } else { 4 };
        let pitch = (width as usize * bytes).next_multiple_of(4);
        // SAFETY: the image has that many rows, each padded to 32 bits.
        let rows = unsafe { std::slice::from_raw_parts(image.as_ref().unwrap().data, pitch * height as usize) };
        let value = |pixel: &[u8]| pixel.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        let pixels = rows.chunks(pitch).flat_map(|row| row.chunks(bytes).take(width as usize).map(value));
        let pixels = pixels.map(|pixel| if self.depth == 24 { pixel | 0xff00_0000 } else { pixel }).collect();
        call!(self.xlib, XDestroyImage(image => *mut XImage) -> c_int);
        pixels
    }
}

impl Drop for XServer {
    fn drop(&mut self) {
        // The server ends with its last client.
        call!(self.xlib, XCloseDisplay(self.display => *mut Display) -> c_int);
        self.process.wait().unwrap();
    }
}
