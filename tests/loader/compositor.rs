//! A headless Wayland compositor of a test's own, with one window.

use ash::vk;
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_compositor::WlCompositor;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, Proxy, QueueHandle, delegate_noop};
use wayland_protocols::xdg::shell::client::xdg_surface::{self, XdgSurface};
use wayland_protocols::xdg::shell::client::{xdg_toplevel::XdgToplevel, xdg_wm_base::XdgWmBase};

const SOCKET: &str = "wayland-test";
/// Nothing may fade in, or appear over the window.
const SETTINGS: &str = "[shell]\nstartup-animation=none\npanel-position=none\n[input-method]\npath=\n";

pub struct Compositor {
    connection: Connection,
    surface: WlSurface,
    process: Child,
    /// Holds the socket.
    folder: TempDir,
}

#[derive(Default)]
struct Window {
    is_configured: bool,
}

impl Dispatch<XdgSurface, ()> for Window {
    fn event(
        window: &mut Self,
        surface: &XdgSurface,
        event: xdg_surface::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let xdg_surface::Event::Configure { serial } = event {
            surface.ack_configure(serial);
            window.is_configured = true;
        }
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Window {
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

delegate_noop!(Window: WlCompositor);
delegate_noop!(Window: ignore WlSurface);
delegate_noop!(Window: ignore XdgWmBase);
delegate_noop!(Window: ignore XdgToplevel);

impl Compositor {
    /// Starts a compositor whose window fills its screen.
    pub fn new([width, height]: [u32; 2]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let settings = folder.path().join("weston.ini");
        fs::write(&settings, SETTINGS).unwrap();
        // `--debug` lets any client take a screenshot.
        let mut process = Command::new("weston")
            .args(["--backend=headless-backend.so", "--use-pixman", "--debug"])
            .arg(format!("--config={}", settings.display()))
            .args([format!("--socket={SOCKET}"), format!("--width={width}"), format!("--height={height}")])
            .env("XDG_RUNTIME_DIR", folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("weston is missing; scripts/test installs it");
        let socket = loop {
            if let Ok(socket) = UnixStream::connect(folder.path().join(SOCKET)) {
                break socket;
            }
            assert_eq!(process.try_wait().unwrap(), None, "weston failed");
            std::thread::sleep(Duration::from_millis(10));
        };
        let connection = Connection::from_socket(socket).unwrap();
        let (globals, mut queue) = registry_queue_init(&connection).unwrap();
        let (handle, mut window) = (&queue.handle(), Window::default());
        let surface = globals.bind::<WlCompositor, _, _>(handle, 1..=4, ()).unwrap().create_surface(handle, ());
        let shell: XdgWmBase = globals.bind(handle, 1..=1, ()).unwrap();
        shell.get_xdg_surface(&surface, handle, ()).get_toplevel(handle, ()).set_fullscreen(None);
        surface.commit();
        while !window.is_configured {
            queue.blocking_dispatch(&mut window).unwrap();
        }
        Self { connection, surface, process, folder }
    }

    pub fn surface_info(&self) -> vk::WaylandSurfaceCreateInfoKHR<'_> {
        let (display, surface) = (self.connection.backend().display_ptr(), self.surface.id().as_ptr());
        vk::WaylandSurfaceCreateInfoKHR::default().display(display.cast()).surface(surface.cast())
    }

    /// The screen's pixels, as `0xffRRGGBB`, once the compositor has handled the requests so far.
    pub fn pixels(&self) -> Vec<u32> {
        self.connection.roundtrip().unwrap();
        let pictures = tempfile::tempdir().unwrap();
        let status = Command::new("weston-screenshooter")
            .current_dir(&pictures)
            .env("XDG_PICTURES_DIR", pictures.path())
            .env("XDG_RUNTIME_DIR", self.folder.path())
            .env("WAYLAND_DISPLAY", SOCKET)
            .status();
        assert!(status.unwrap().success());
        let path = fs::read_dir(&pictures).unwrap().next().expect("there is a screenshot").unwrap().path();
        let mut reader = png::Decoder::new(File::open(path).unwrap()).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size()];
        let channels = reader.next_frame(&mut bytes).unwrap().color_type.samples();
        bytes.chunks(channels).map(|pixel| u32::from_be_bytes([0xff, pixel[0], pixel[1], pixel[2]])).collect()
    }

    pub fn stop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Compositor {
    fn drop(&mut self) {
        self.stop();
    }
}
