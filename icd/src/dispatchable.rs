//! Implements [`FirstArgument`] for the dispatchable handles, so that any command can report an error.

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::ffi::{FirstArgument, Object};
use crate::instance::Instance;
use crate::messages::Messengers;
use crate::physical_device::PhysicalDevice;
use crate::queue::Queue;
use crate::vk;

macro_rules! first_arguments {
    ($($object:ident => |$it:ident| $messengers:expr;)*) => {$(
        impl FirstArgument for vk::$object {
            unsafe fn messengers<'a>(self) -> Option<&'a Messengers> {
                // SAFETY: the caller's promise.
                unsafe { $object::try_get(self) }.map(|$it| &*$messengers)
            }
        }
    )*};
}

first_arguments! {
    Instance => |it| it.config.messengers;
    PhysicalDevice => |it| it.instance.messengers;
    Device => |it| it.context.messengers;
    Queue => |it| it.context().messengers;
}

impl FirstArgument for vk::CommandBuffer {
    unsafe fn messengers<'a>(self) -> Option<&'a Messengers> {
        // SAFETY: the caller's promise.
        unsafe { CommandBuffer::try_get(self) }.map(CommandBuffer::messengers)
    }

    unsafe fn has_failed(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { CommandBuffer::try_get(self) }.is_some_and(CommandBuffer::has_failed)
    }

    unsafe fn fail(self, error: vk::Result) {
        if let Some(mut commands) = CommandBuffer::address(self) {
            // SAFETY: the caller's promise, and a command's buffer is externally synchronised.
            unsafe { commands.as_mut() }.fail(error);
        }
    }
}

// The first argument of a global command is a pointer. There is no instance yet, and so no messenger.

impl<T> FirstArgument for *const T {
    unsafe fn messengers<'a>(self) -> Option<&'a Messengers> {
        None
    }
}

impl<T> FirstArgument for *mut T {
    unsafe fn messengers<'a>(self) -> Option<&'a Messengers> {
        None
    }
}
