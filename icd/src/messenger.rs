//! Messages to the user: through `VK_EXT_debug_utils` if a messenger listens, and otherwise on standard error.

use crate::Result;
use crate::ffi::{self, Allocator, New, Object, object};
use crate::instance::Instance;
use crate::pipeline::{self, module::ShaderModule};
use ash::vk::{self, Handle};
use ash::vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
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

/// An application's callback, and what it wants to hear.
pub struct Listener {
    severities: Severity,
    kinds: Kind,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: *mut c_void,
}

// SAFETY: a callback must bear being called from several threads at once. Vulkan has those be the application's, but
// what happens on the queue belongs to no call, and comes from the driver's.
unsafe impl Send for Listener {}
// SAFETY: as for `Send`.
unsafe impl Sync for Listener {}

/// The listeners of one instance. Callbacks run under the lock, so none outlasts the destruction of its messenger.
#[derive(Default)]
pub struct Messengers(RwLock<Vec<Arc<Listener>>>);

thread_local! {
    /// The errors of the innermost [`hold_errors`] on this thread.
    static HELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and gives the errors that it would have reported. A command's errors must reach the callbacks on the
/// thread that called the command, whichever thread found them.
pub fn hold_errors<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = HELD.replace(Some(Vec::new()));
    let result = catch_unwind(AssertUnwindSafe(work));
    let errors = HELD.replace(outer).unwrap_or_default();
    (result.unwrap_or_else(|payload| resume_unwind(payload)), errors)
}

impl Messengers {
    /// Adds a listener.
    pub unsafe fn listen(&self, info: &vk::DebugUtilsMessengerCreateInfoEXT) -> Arc<Listener> {
        let listener = Arc::new(Listener {
            severities: info.message_severity,
            kinds: info.message_type,
            callback: info.pfn_user_callback,
            user_data: info.p_user_data,
        });
        self.0.write().push(listener.clone());
        listener
    }

    /// Reports an error, and returns the code for an error that Vulkan has no name for.
    pub fn fail(&self, message: impl Display) -> vk::Result {
        self.error(message);
        vk::Result::ERROR_UNKNOWN
    }

    /// Runs `work`, and puts `subject` before each error that it reports.
    pub fn about<T>(&self, subject: impl Display, work: impl FnOnce() -> T) -> T {
        let (result, errors) = hold_errors(work);
        errors.into_iter().for_each(|error| self.error(format_args!("{subject}: {error}")));
        result
    }

    /// Reports an error, as one of the command that this thread is in.
    pub fn error(&self, message: impl Display) {
        // With no memory even for a message, the command's result has to speak for itself.
        if headroom().is_err() {
            return;
        }
        let hold = |held: &RefCell<Option<Vec<_>>>| held.borrow_mut().as_mut().map(|all| all.push(message.to_string()));
        // An application may call us from a destructor, after this thread has lost its variables.
        if let Ok(Some(())) = HELD.try_with(hold) {
            return;
        }
        let message = match ffi::current_command() {
            Some(command) => format!("tachylite: {command}: {message}"),
            None => format!("tachylite: {message}"),
        };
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
        let is_interested = |it: &&Arc<Listener>| it.severities.intersects(severity) && it.kinds.intersects(kind);
        let mut is_heard = false;
        for listener in self.0.read().iter().filter(is_interested) {
            if let Some(callback) = listener.callback {
                // SAFETY: the application gave us the callback and its data for this, and its messenger still exists.
                unsafe { callback(severity, kind, data, listener.user_data) };
            }
            is_heard = true;
        }
        is_heard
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
        self.messengers.0.write().retain(|listener| !Arc::ptr_eq(listener, &self.listener));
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

/// Pipelines and shader modules are the only objects that our messages refer to.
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

// Tags and labels are for layers and tools.

pub fn tag(_: vk::Device, _: &vk::DebugUtilsObjectTagInfoEXT) -> Result {
    Ok(())
}

pub fn label<H: vk::Handle>(_: H, _: &vk::DebugUtilsLabelEXT) {}

pub fn end_label<H: vk::Handle>(_: H) {}

#[cfg(test)]
pub mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    /// Has `heard` called for each error, until the result is dropped.
    ///
    /// # Safety
    /// `heard` must outlive the result.
    pub unsafe fn on_error<F: Fn() + Sync>(messengers: &Arc<Messengers>, heard: &F) -> Messenger {
        unsafe extern "system" fn callback<F: Fn()>(
            _: Severity,
            _: Kind,
            _: *const vk::DebugUtilsMessengerCallbackDataEXT,
            heard: *mut c_void,
        ) -> vk::Bool32 {
            // SAFETY: the data is the closure.
            unsafe { (*heard.cast::<F>())() };
            vk::FALSE
        }
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR)
            .message_type(Kind::GENERAL)
            .pfn_user_callback(Some(callback::<F>))
            .user_data(std::ptr::from_ref(heard).cast_mut().cast());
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
