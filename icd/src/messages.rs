//! Reports errors and other messages to the user: through `VK_EXT_debug_utils` if a messenger listens, and otherwise
//! on standard error.

use crate::vk::{self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as MessageType};
use parking_lot::RwLock;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tachylite_runtime::fallible::headroom;
use tachylite_runtime::{Message, Settings};

/// A debug messenger's callback, with its severity and type filters.
pub struct MessengerCallback {
    severities: Severity,
    kinds: MessageType,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: *mut c_void,
}

// SAFETY: Vulkan requires a callback to be thread-safe. It expects calls only on the application's threads, but
// messages from queue execution belong to no command, and are sent from the driver's.
unsafe impl Send for MessengerCallback {}
// SAFETY: as for `Send`.
unsafe impl Sync for MessengerCallback {}

/// The debug messengers of one instance. Callbacks run under the lock, so none is still running once its messenger is
/// destroyed.
#[derive(Default)]
pub struct Messengers(RwLock<Vec<Arc<MessengerCallback>>>);

thread_local! {
    /// The name of the Vulkan command that this thread is executing.
    pub static CURRENT_COMMAND: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// The errors of the innermost [`capture_errors`] on this thread.
    static CAPTURED_ERRORS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its errors instead of reporting them. Vulkan requires a command's errors to reach the
/// callbacks on the calling thread, even if a worker found them.
pub fn capture_errors<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = CAPTURED_ERRORS.replace(Some(Vec::new()));
    let result = catch_unwind(AssertUnwindSafe(work));
    let errors = CAPTURED_ERRORS.replace(outer).unwrap_or_default();
    (result.unwrap_or_else(|payload| resume_unwind(payload)), errors)
}

impl Messengers {
    /// Registers a messenger's callback.
    pub unsafe fn listen(&self, info: &vk::DebugUtilsMessengerCreateInfoEXT) -> Arc<MessengerCallback> {
        let listener = Arc::new(MessengerCallback {
            severities: info.message_severity,
            kinds: info.message_type,
            callback: info.user_callback,
            user_data: info.user_data,
        });
        self.0.write().push(listener.clone());
        listener
    }

    /// Unregisters a callback, once no thread is running it.
    pub fn remove(&self, callback: &Arc<MessengerCallback>) {
        self.0.write().retain(|listener| !Arc::ptr_eq(listener, callback));
    }

    /// Reports an error, and returns `VK_ERROR_UNKNOWN`.
    pub fn fail(&self, message: impl Display) -> vk::Result {
        self.error(message);
        vk::Result::ERROR_UNKNOWN
    }

    /// Runs `work`, and puts `subject` before each error that it reports.
    pub fn with_context<T>(&self, subject: impl Display, work: impl FnOnce() -> T) -> T {
        let (result, errors) = capture_errors(work);
        errors.into_iter().for_each(|error| self.error(format_args!("{subject}: {error}")));
        result
    }

    /// Reports an error, prefixed with the name of the current Vulkan command.
    pub fn error(&self, message: impl Display) {
        // Formatting allocates. With no memory for that, the command's result code has to suffice.
        if headroom().is_err() {
            return;
        }
        let capture =
            |held: &RefCell<Option<Vec<_>>>| held.borrow_mut().as_mut().map(|all| all.push(message.to_string()));
        // The application may call the driver from a destructor, after this thread's locals have been destroyed.
        if let Ok(Some(())) = CAPTURED_ERRORS.try_with(capture) {
            return;
        }
        let message = match CURRENT_COMMAND.get() {
            Some(command) => format!("tachylite: {command}: {message}"),
            None => format!("tachylite: {message}"),
        };
        if !self.send_text(Severity::ERROR, MessageType::GENERAL, c"tachylite", &message) {
            write_line(std::io::stderr(), &message);
        }
    }

    /// Reports a message from the runtime: device loss, `debugPrintfEXT` output, or a finding of checked mode.
    pub fn forward(&self, message: Message) {
        let kinds = MessageType::GENERAL | MessageType::VALIDATION;
        match message {
            Message::Lost(cause) => self.error(format_args!("the device is lost: {cause}")),
            Message::Printed(text) => {
                // Applications recognise the validation layer's printf messages by the suffix `DEBUG-PRINTF`.
                if !self.send_text(Severity::INFO, kinds, c"TACHYLITE-DEBUG-PRINTF", text) {
                    write_line(std::io::stderr(), text);
                }
            }
            Message::Report(report) => {
                let report = format!("tachylite: {report}");
                let is_delivered = self.send_text(Severity::ERROR, kinds, c"TACHYLITE-CHECK", &report);
                let path = std::env::var_os(Settings::CHECK_LOG).filter(|path| !path.is_empty());
                match path.map(|path| File::options().create(true).append(true).open(path)) {
                    Some(Ok(log)) => write_line(log, &report),
                    Some(Err(why)) => write_line(
                        std::io::stderr(),
                        &format!("{report}\ntachylite: cannot open {}: {why}", Settings::CHECK_LOG),
                    ),
                    None if is_delivered => {}
                    None => write_line(std::io::stderr(), &report),
                }
            }
        }
    }

    /// [`Self::send`] for a message of our own.
    fn send_text(&self, severity: Severity, kind: MessageType, name: &CStr, message: &str) -> bool {
        let text = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        self.send(
            severity,
            kind,
            &vk::DebugUtilsMessengerCallbackDataEXT {
                message_id_name: name.as_ptr(),
                message: text.as_ptr(),
                ..Default::default()
            },
        )
    }

    /// Calls each callback whose filters match, and returns whether there was one.
    pub fn send(&self, severity: Severity, kind: MessageType, data: &vk::DebugUtilsMessengerCallbackDataEXT) -> bool {
        let is_interested =
            |it: &&Arc<MessengerCallback>| it.severities.intersects(severity) && it.kinds.intersects(kind);
        let mut is_delivered = false;
        for listener in self.0.read().iter().filter(is_interested) {
            if let Some(callback) = listener.callback {
                // SAFETY: the application gave us the callback and its data for this, and its messenger still exists.
                unsafe { callback(severity, kind, data, listener.user_data) };
            }
            is_delivered = true;
        }
        is_delivered
    }
}

/// Uses a single write, so that lines from several threads do not interleave. A failure cannot be reported anywhere.
fn write_line(mut out: impl Write, text: &str) {
    let _ = out.write_all(format!("{}\n", text.strip_suffix('\n').unwrap_or(text)).as_bytes());
}
