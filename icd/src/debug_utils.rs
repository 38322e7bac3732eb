//! The commands of `VK_EXT_debug_utils`: messengers, and the names of objects.

use crate::ffi::{self, HostAllocator, Object, OutHandle, object};
use crate::instance::Instance;
use crate::messages::{MessengerCallback, Messengers};
use crate::pipeline::module::ShaderModule;
use crate::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as MessageType, Handle,
};
use crate::{Result, pipeline};
use std::sync::Arc;
use tachylite_runtime::fallible::headroom;

pub struct Messenger {
    messengers: Arc<Messengers>,
    listener: Arc<MessengerCallback>,
}
object!(Messenger, vk::DebugUtilsMessengerEXT);

impl Drop for Messenger {
    fn drop(&mut self) {
        self.messengers.remove(&self.listener);
    }
}

pub unsafe fn create(
    instance: &Instance,
    info: &vk::DebugUtilsMessengerCreateInfoEXT,
    allocator: HostAllocator,
    out: OutHandle<vk::DebugUtilsMessengerEXT>,
) -> Result {
    let messengers = instance.config.messengers.clone();
    // SAFETY: the callback works until the messenger is destroyed.
    let listener = unsafe { messengers.listen(info) };
    out.create(allocator.or(instance.config.allocator), Messenger { messengers, listener })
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
    instance.config.messengers.send(severity, kind, data);
}

/// `vkSetDebugUtilsObjectNameEXT`. Only pipelines and shader modules keep their names, since no message mentions other
/// objects.
pub unsafe fn name(_: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> Result {
    headroom().map_err(ffi::no_memory)?;
    // SAFETY: the object is live, and the name is null or a C string.
    unsafe {
        let (handle, name) = (info.object_handle, ffi::string(info.object_name));
        match info.object_type {
            vk::ObjectType::PIPELINE => pipeline::set_name(Handle::from_raw(handle), &name),
            vk::ObjectType::SHADER_EXT => pipeline::shader_object::set_name(Handle::from_raw(handle), &name),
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
    use std::ffi::c_void;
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
        let info = vk::DebugUtilsMessengerCreateInfoEXT {
            message_severity: Severity::ERROR,
            message_type: MessageType::GENERAL,
            user_callback: Some(callback::<F>),
            user_data: std::ptr::from_ref(on_message).cast_mut().cast(),
            ..Default::default()
        };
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
