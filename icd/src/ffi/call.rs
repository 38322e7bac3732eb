//! What surrounds every call from C: the floating-point mode, the command's name for messages, and the refusal of null
//! arguments.

use super::export::Return;
use crate::messenger::Messengers;
use ash::vk;
use std::any::{Any, type_name};
use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use tachylite_runtime::FloatMode;

thread_local! {
    static COMMAND: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// The name of the Vulkan command that this thread is in.
pub fn current_command() -> Option<&'static str> {
    COMMAND.get()
}

/// A command's first argument, which knows where its messages go.
pub trait FirstArgument: Copy {
    /// # Safety
    /// A handle must be null or live.
    unsafe fn messengers<'a>(self) -> Option<&'a Messengers>;

    /// Whether this is a command buffer whose recording has failed.
    ///
    /// # Safety
    /// As for [`Self::messengers`].
    unsafe fn has_failed(self) -> bool {
        false
    }

    /// If this is a command buffer, fails its recording.
    ///
    /// # Safety
    /// As for [`Self::messengers`].
    unsafe fn fail(self, _: vk::Result) {}
}

/// The mistake of passing null where Vulkan requires a handle or a pointer, with the Rust name of its type.
enum Null {
    Handle(&'static str),
    Pointer(&'static str),
}

impl fmt::Display for Null {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Handle(path) | Self::Pointer(path)) = self;
        let name = path.rsplit("::").next().unwrap_or(path).split(['<', '>']).next().unwrap_or(path);
        match self {
            Self::Handle(_) => write!(f, "a required Vk{name} is VK_NULL_HANDLE"),
            Self::Pointer(_) if path.contains("ash::") => write!(f, "a required pointer to Vk{name} is NULL"),
            Self::Pointer(_) => f.write_str("a required pointer is NULL"),
        }
    }
}

// A null may be found at any depth, so it unwinds to `guard`. Unlike `panic!`, `resume_unwind` prints nothing.

/// Ends the command with a message, since a handle of type `H` is null.
#[cold]
pub fn refuse_null_handle<H>() -> ! {
    resume_unwind(Box::new(Null::Handle(type_name::<H>())))
}

/// The same pointer. If it is null, the command ends with a message.
pub fn required<T>(pointer: *mut T) -> *mut T {
    if pointer.is_null() { resume_unwind(Box::new(Null::Pointer(type_name::<T>()))) } else { pointer }
}

/// Runs a command in the default floating-point mode, and turns a null argument or a panic into a failure.
///
/// # Safety
/// As for [`FirstArgument::messengers`].
#[inline(always)]
pub unsafe fn guard<R: Return>(command: &'static str, first: impl FirstArgument, body: impl FnOnce() -> R) -> R {
    // The threads that a command starts inherit the mode.
    let _mode = FloatMode::enter();
    COMMAND.with(|current| {
        let outer = current.replace(Some(command));
        let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
            // SAFETY: the caller's promise.
            unsafe { report(first, payload) };
            R::FAILURE
        });
        current.set(outer);
        result
    })
}

#[cold]
unsafe fn report(first: impl FirstArgument, payload: Box<dyn Any + Send>) {
    // The panic hook has already said what a panic was about.
    let cause: &dyn fmt::Display = match payload.downcast_ref::<Null>() {
        Some(null) => null,
        None => &"the driver failed, which is a bug in Tachylite",
    };
    // SAFETY: the argument is null or live, since no command unwinds once it has destroyed that.
    unsafe { first.fail(first.messengers().unwrap_or(&Messengers::default()).fail(cause)) }
}
