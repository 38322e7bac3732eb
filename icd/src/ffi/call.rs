//! The wrapper around every call from C. It sets the floating-point mode, remembers the command's name for messages,
//! and turns null arguments and panics into errors.

use crate::Result;
use crate::messages::{CURRENT_COMMAND, Messengers};
use crate::vk;
use std::any::{Any, type_name};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use tachylite_runtime::FloatMode;

/// The return type of a Vulkan command.
pub trait Return: Sized {
    /// The value to return after a panic or a null argument.
    const FAILURE: Self;
    /// The value to return when host memory has run out.
    const NO_MEMORY: Self = Self::FAILURE;
}

impl Return for () {
    const FAILURE: Self = ();
}

impl Return for vk::Bool32 {
    const FAILURE: Self = vk::FALSE;
}

impl Return for u64 {
    const FAILURE: Self = 0;
}

impl Return for vk::Result {
    const FAILURE: Self = Self::ERROR_UNKNOWN;
    const NO_MEMORY: Self = Self::ERROR_OUT_OF_HOST_MEMORY;
}

impl Return for vk::PFN_vkVoidFunction {
    const FAILURE: Self = None;
}

/// A command's first argument, usually a dispatchable handle. It leads to the instance's debug messengers.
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

/// The unwind payload for a null where Vulkan requires a handle or a pointer. It holds the Rust name of the type.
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
            Self::Pointer(_) if path.contains("vulkanalia_sys::") => {
                write!(f, "a required pointer to Vk{name} is NULL")
            }
            Self::Pointer(_) => f.write_str("a required pointer is NULL"),
        }
    }
}

// A null may be found at any depth, so it unwinds to `guard`. Unlike `panic!`, `resume_unwind` prints nothing.

/// Aborts the current command because a required handle of type `H` is null.
#[cold]
pub fn refuse_null_handle<H>() -> ! {
    resume_unwind(Box::new(Null::Handle(type_name::<H>())))
}

/// Returns `pointer`, or aborts the current command if it is null.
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
    CURRENT_COMMAND.with(|current| {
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
    // SAFETY: `first` is null or live, since no command unwinds after destroying its first argument.
    unsafe { first.fail(first.messengers().unwrap_or(&Messengers::default()).fail(cause)) }
}

/// Fails a command of a feature that the device does not offer.
///
/// # Safety
/// The handle must be null or live.
pub unsafe fn refuse_unsupported(handle: impl FirstArgument) -> Result {
    // SAFETY: the caller's promise.
    if let Some(messengers) = unsafe { handle.messengers() } {
        messengers.error("it is not supported: the device does not offer its feature");
    }
    Err(vk::Result::ERROR_UNKNOWN)
}
