//! Collects the messages of the driver and the layers, through `VK_EXT_debug_utils`.

use crate::{Error, Gpu, check};
use ash::{ext, vk};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

/// Messages in the order of their arrival. Clones share them.
#[derive(Clone, Default)]
pub struct Messages(Arc<Mutex<Vec<String>>>);

impl Messages {
    /// Removes and returns the messages collected so far.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A messenger, and the list that it fills.
pub(crate) struct DebugMessenger {
    commands: ext::debug_utils::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    _messages: Messages,
}

impl Gpu {
    /// Collects the messages of some severities until the device has been destroyed. The instance must have
    /// `VK_EXT_debug_utils`.
    pub fn listen(&mut self, severities: vk::DebugUtilsMessageSeverityFlagsEXT) -> Result<Messages, Error> {
        use vk::DebugUtilsMessageTypeFlagsEXT as MessageType;
        let (messages, instance) = (Messages::default(), &mut self.instance);
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(severities)
            .message_type(MessageType::GENERAL | MessageType::VALIDATION)
            .pfn_user_callback(Some(callback))
            .user_data(Arc::as_ptr(&messages.0).cast_mut().cast());
        let commands = ext::debug_utils::Instance::new(&instance.entry, &instance.raw);
        // SAFETY: the listener keeps the list for as long as the messenger.
        let created = unsafe { commands.create_debug_utils_messenger(&info, None) };
        let messenger = check("vkCreateDebugUtilsMessengerEXT", created)?;
        instance.messengers.push(DebugMessenger { commands, messenger, _messages: messages.clone() });
        Ok(messages)
    }
}

impl Drop for DebugMessenger {
    fn drop(&mut self) {
        // SAFETY: the messenger is ours, and its instance drops its listeners first.
        unsafe { self.commands.destroy_debug_utils_messenger(self.messenger, None) };
    }
}

unsafe extern "system" fn callback(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    list: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the caller passes a message, and the list that `listen` registered.
    let (text, list) = unsafe { ((*data).message_as_c_str(), &*list.cast::<Mutex<Vec<String>>>()) };
    list.lock().unwrap().push(text.unwrap_or_default().to_string_lossy().into());
    vk::FALSE
}
