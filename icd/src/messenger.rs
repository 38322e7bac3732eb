//! Messages to the user: through `VK_EXT_debug_utils` if a messenger listens, and otherwise on standard error.

use crate::Result;
use crate::ffi::{self, Allocator, New, object};
use crate::instance::Instance;
use ash::vk;
use ash::vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
use parking_lot::Mutex;
use std::ffi::{CStr, CString, c_void};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use tachylite_runtime::{Message, Settings};

/// An application's callback, and what it wants to hear.
pub struct Listener {
    severities: Severity,
    kinds: Kind,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: *mut c_void,
}

// SAFETY: Vulkan lets the driver call the callback, with its data, on any thread.
unsafe impl Send for Listener {}
// SAFETY: as for `Send`.
unsafe impl Sync for Listener {}

/// The listeners of one instance.
#[derive(Default)]
pub struct Messengers(Mutex<Vec<Arc<Listener>>>);

impl Messengers {
    /// Adds a listener.
    pub unsafe fn listen(&self, info: &vk::DebugUtilsMessengerCreateInfoEXT) -> Arc<Listener> {
        let listener = Arc::new(Listener {
            severities: info.message_severity,
            kinds: info.message_type,
            callback: info.pfn_user_callback,
            user_data: info.p_user_data,
        });
        self.0.lock().push(listener.clone());
        listener
    }

    /// Reports an error, and returns the code for an error that Vulkan has no name for.
    pub fn fail(&self, message: impl Display) -> vk::Result {
        self.error(message);
        vk::Result::ERROR_UNKNOWN
    }

    /// Reports an error.
    pub fn error(&self, message: impl Display) {
        let message = format!("tachylite: {message}");
        if !self.offer(Severity::ERROR, Kind::GENERAL, c"tachylite", &message) {
            write_line(std::io::stderr(), &message);
        }
    }

    /// Passes on what a device's shaders have to say.
    pub fn pass_on(&self, message: Message) {
        let kinds = Kind::GENERAL | Kind::VALIDATION;
        match message {
            Message::Lost(cause) => self.error(format_args!("the device is lost: {cause}")),
            Message::Printed(text) => {
                // Applications know the validation layer's by the end of this name.
                if !self.offer(Severity::INFO, kinds, c"TACHYLITE-DEBUG-PRINTF", text) {
                    write_line(std::io::stderr(), text);
                }
            }
            Message::Report(report) => {
                let report = format!("tachylite: {report}");
                let is_heard = self.offer(Severity::ERROR, kinds, c"TACHYLITE-CHECK", &report);
                let path = std::env::var_os(Settings::CHECK_LOG).filter(|path| !path.is_empty());
                match path.map(|path| File::options().create(true).append(true).open(path)) {
                    Some(Ok(log)) => write_line(log, &report),
                    Some(Err(why)) => write_line(
                        std::io::stderr(),
                        &format!("{report}\ntachylite: cannot open {}: {why}", Settings::CHECK_LOG),
                    ),
                    None if is_heard => {}
                    None => write_line(std::io::stderr(), &report),
                }
            }
        }
    }

    /// [`Self::send`] for a message of our own.
    fn offer(&self, severity: Severity, kind: Kind, name: &CStr, message: &str) -> bool {
        let text = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        self.send(
            severity,
            kind,
            &vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(name).message(&text),
        )
    }

    /// Returns whether anybody listened.
    fn send(&self, severity: Severity, kind: Kind, data: &vk::DebugUtilsMessengerCallbackDataEXT) -> bool {
        let mut listeners = self.0.lock().clone();
        listeners.retain(|listener| listener.severities.intersects(severity) && listener.kinds.intersects(kind));
        for listener in &listeners {
            if let Some(callback) = listener.callback {
                // SAFETY: the application gave us the callback and its data for this.
                unsafe { callback(severity, kind, data, listener.user_data) };
            }
        }
        !listeners.is_empty()
    }
}

/// It takes one write, so lines from several threads stay whole. If that fails there is nobody left to tell.
fn write_line(mut out: impl Write, text: &str) {
    let _ = out.write_all(format!("{}\n", text.strip_suffix('\n').unwrap_or(text)).as_bytes());
}

pub struct Messenger {
    messengers: Arc<Messengers>,
    listener: Arc<Listener>,
}
object!(Messenger, vk::DebugUtilsMessengerEXT);

impl Drop for Messenger {
    fn drop(&mut self) {
        self.messengers.0.lock().retain(|listener| !Arc::ptr_eq(listener, &self.listener));
    }
}

pub unsafe fn create(
    instance: &Instance,
    info: &vk::DebugUtilsMessengerCreateInfoEXT,
    allocator: Allocator,
    out: New<vk::DebugUtilsMessengerEXT>,
) -> Result {
    let messengers = instance.context.messengers.clone();
    // SAFETY: the callback works until the messenger is destroyed.
    let listener = unsafe { messengers.listen(info) };
    out.create(allocator.or(instance.context.allocator), Messenger { messengers, listener })
}

pub unsafe fn destroy(_: vk::Instance, messenger: vk::DebugUtilsMessengerEXT, _: Allocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<Messenger>(messenger) }
}

pub fn submit(instance: &Instance, severity: Severity, kind: Kind, data: &vk::DebugUtilsMessengerCallbackDataEXT) {
    instance.context.messengers.send(severity, kind, data);
}

/// Pipelines are the only objects that our messages refer to.
pub unsafe fn name(_: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> Result {
    if info.object_type == vk::ObjectType::PIPELINE {
        // SAFETY: the object is live, and the name is null or a C string.
        unsafe {
            crate::pipeline::set_name(vk::Handle::from_raw(info.object_handle), &ffi::string(info.p_object_name))
        };
    }
    Ok(())
}

// Tags and labels are for layers and tools.

pub fn tag(_: vk::Device, _: &vk::DebugUtilsObjectTagInfoEXT) -> Result {
    Ok(())
}

pub fn label<H: vk::Handle>(_: H, _: &vk::DebugUtilsLabelEXT) {}

pub fn end_label<H: vk::Handle>(_: H) {}
