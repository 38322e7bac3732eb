//! Messages to the user: through `VK_EXT_debug_utils` if a messenger listens, and otherwise on standard error.

use crate::Result;
use crate::ffi::{self, HostAllocator, Object, OutHandle, object};
use crate::instance::Instance;
use crate::pipeline::{self, module::ShaderModule};
use ash::vk::{self, Handle};
use ash::vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as MessageType};
use parking_lot::RwLock;
use std::cell::RefCell;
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
            callback: info.pfn_user_callback,
            user_data: info.p_user_data,
        });
        self.0.write().push(listener.clone());
        listener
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
        let message = match ffi::current_command() {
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
            &vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(name).message(&text),
        )
    }

    /// Calls each callback whose filters match, and returns whether there was one.
    fn send(&self, severity: Severity, kind: MessageType, data: &vk::DebugUtilsMessengerCallbackDataEXT) -> bool {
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

pub struct Messenger {
    messengers: Arc<Messengers>,
    listener: Arc<MessengerCallback>,
}
object!(Messenger, vk::DebugUtilsMessengerEXT);

impl Drop for Messenger {
    fn drop(&mut self) {
        self.messengers.0.write().retain(|listener| !Arc::ptr_eq(listener, &self.listener));
    }
}

pub unsafe fn create(
    instance: &Instance,
    info: &vk::DebugUtilsMessengerCreateInfoEXT,
    allocator: HostAllocator,
    out: OutHandle<vk::DebugUtilsMessengerEXT>,
) -> Result {
    let messengers = instance.context.messengers.clone();
    // SAFETY: the callback works until the messenger is destroyed.
    let listener = unsafe { messengers.listen(info) };
    out.create(allocator.or(instance.context.allocator), Messenger { messengers, listener })
}

pub unsafe fn destroy(_: vk::Instance, messenger: vk::DebugUtilsMessengerEXT, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<Messenger>(messenger) }
}

pub fn submit(
    instance: &Instance,
    severity: Severity,
    kind: MessageType,
    data: &vk::DebugUtilsMessengerCallbackDataEXT,
) {
    instance.context.messengers.send(severity, kind, data);
}

/// `vkSetDebugUtilsObjectNameEXT`. Only pipelines and shader modules keep their names, since no message mentions other
/// objects.
pub unsafe fn name(_: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> Result {
    headroom().map_err(ffi::no_memory)?;
    // SAFETY: the object is live, and the name is null or a C string.
    unsafe {
        let (handle, name) = (info.object_handle, ffi::string(info.p_object_name));
        match info.object_type {
            vk::ObjectType::PIPELINE => pipeline::set_name(Handle::from_raw(handle), &name),
            vk::ObjectType::SHADER_MODULE => ShaderModule::get(Handle::from_raw(handle)).name.set_debug_name(&name),
            _ => {}
        }
    }
    Ok(())
}

// Tags, and labels that mark a point and not a region, are for layers and tools.

pub fn tag(_: vk::Device, _: &vk::DebugUtilsObjectTagInfoEXT) -> Result {
    Ok(())
}

pub fn label<H: vk::Handle>(_: H, _: &vk::DebugUtilsLabelEXT) {}

#[cfg(test)]
pub mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    /// Registers `on_message` to be called for each error, until the result is dropped.
    ///
    /// # Safety
    /// `on_message` must outlive the result.
    pub unsafe fn on_error<F: Fn() + Sync>(messengers: &Arc<Messengers>, on_message: &F) -> Messenger {
        unsafe extern "system" fn callback<F: Fn()>(
            _: Severity,
            _: MessageType,
            _: *const vk::DebugUtilsMessengerCallbackDataEXT,
            on_message: *mut c_void,
        ) -> vk::Bool32 {
            // SAFETY: the data is the closure.
            unsafe { (*on_message.cast::<F>())() };
            vk::FALSE
        }
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR)
            .message_type(MessageType::GENERAL)
            .pfn_user_callback(Some(callback::<F>))
            .user_data(std::ptr::from_ref(on_message).cast_mut().cast());
        // SAFETY: the caller's promise.
        Messenger { messengers: messengers.clone(), listener: unsafe { messengers.listen(&info) } }
    }

    #[test]
    fn no_callback_outlasts_its_messenger() {
        let (messengers, has_started, has_ended) = (Arc::default(), Barrier::new(2), AtomicBool::new(false));
        let slow = || {
            has_started.wait();
            std::thread::sleep(std::time::Duration::from_millis(50));
            has_ended.store(true, SeqCst);
        };
        // SAFETY: the closure outlives the messenger.
        let messenger = unsafe { on_error(&messengers, &slow) };
        std::thread::scope(|scope| {
            scope.spawn(|| messengers.error("from the queue"));
            has_started.wait();
            drop(messenger);
            assert!(has_ended.load(SeqCst));
        });
    }
}
