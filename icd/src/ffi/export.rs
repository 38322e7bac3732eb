//! Makes a C function out of a Rust one: converts the arguments and the result, and guards the call.

use super::{FromRaw, Return};
use crate::Result;
use crate::vk;

/// A type that a command can return in place of the C result `Raw`.
pub trait IntoRaw<Raw> {
    fn into_raw(self) -> Raw;
}

impl<T: Return> IntoRaw<T> for T {
    fn into_raw(self) -> T {
        self
    }
}

impl IntoRaw<vk::Result> for Result {
    fn into_raw(self) -> vk::Result {
        self.err().unwrap_or(vk::Result::SUCCESS)
    }
}

/// Converts an argument, and sets `creates_object` if it is the output handle of a new object.
///
/// # Safety
/// As for [`FromRaw::from_raw`].
#[inline(always)]
pub unsafe fn convert<Raw, T: FromRaw<Raw>>(raw: Raw, creates_object: &mut bool) -> T {
    *creates_object |= T::CREATES_OBJECT;
    // SAFETY: the caller's promise.
    unsafe { T::from_raw(raw) }
}

/// Whether this `PFN_` type name is that of a `vkCmd*` command.
pub const fn is_recorded(signature: &str) -> bool {
    matches!(command_name(signature).as_bytes(), [b'v', b'k', b'C', b'm', b'd', ..])
}

pub const fn command_name(signature: &str) -> &str {
    signature.split_at("PFN_".len()).1
}

/// For each number of arguments, defines a function that takes a C signature (as the type of a `None`) and a closure
/// that captures nothing, and gives a C function with that signature which calls the closure.
macro_rules! exporters {
    ($($name:ident($($arg:ident: $Arg:ident),*);)*) => {$(
        pub fn $name<$($Arg,)* R: Return, Body: Copy + Fn($($Arg),*) -> R>(
            _: Option<unsafe extern "system" fn($($Arg),*) -> R>,
            _: Body,
        ) -> vk::PFN_vkVoidFunction {
            extern "system" fn call<$($Arg,)* R: Return, Body: Copy + Fn($($Arg),*) -> R>($($arg: $Arg),*) -> R {
                const { assert!(size_of::<Body>() == 0) };
                // SAFETY: the closure is zero-sized and `Copy`, so this is a copy of the one that was exported.
                let body: Body = unsafe { std::mem::zeroed() };
                body($($arg),*)
            }
            // SAFETY: Vulkan passes every function around under this one type.
            unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(call::<$($Arg,)* R, Body> as *const ()) }
        }
    )*};
}

exporters! {
    of1(a: A);
    of2(a: A, b: B);
    of3(a: A, b: B, c: C);
    of4(a: A, b: B, c: C, d: D);
    of5(a: A, b: B, c: C, d: D, e: E);
    of6(a: A, b: B, c: C, d: D, e: E, f: F);
    of7(a: A, b: B, c: C, d: D, e: E, f: F, g: G);
    of8(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
    of10(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);
    of11(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K);
}

/// `export!(PFN_vkName / 3 => function)` is the C function that calls `function` with its three arguments converted.
/// The compiler checks them against the signature. With no function, the command is refused with a message.
macro_rules! export {
    ($pfn:ident / 1 $($rest:tt)*) => { export!(@ $pfn of1[a] $($rest)*) };
    ($pfn:ident / 2 $($rest:tt)*) => { export!(@ $pfn of2[a b] $($rest)*) };
    ($pfn:ident / 3 $($rest:tt)*) => { export!(@ $pfn of3[a b c] $($rest)*) };
    ($pfn:ident / 4 $($rest:tt)*) => { export!(@ $pfn of4[a b c d] $($rest)*) };
    ($pfn:ident / 5 $($rest:tt)*) => { export!(@ $pfn of5[a b c d e] $($rest)*) };
    ($pfn:ident / 6 $($rest:tt)*) => { export!(@ $pfn of6[a b c d e f] $($rest)*) };
    ($pfn:ident / 7 $($rest:tt)*) => { export!(@ $pfn of7[a b c d e f g] $($rest)*) };
    ($pfn:ident / 8 $($rest:tt)*) => { export!(@ $pfn of8[a b c d e f g h] $($rest)*) };
    ($pfn:ident / 10 $($rest:tt)*) => { export!(@ $pfn of10[a b c d e f g h i j] $($rest)*) };
    ($pfn:ident / 11 $($rest:tt)*) => { export!(@ $pfn of11[a b c d e f g h i j k] $($rest)*) };
    (@ $pfn:ident $exporter:ident[$first:ident $($arg:ident)*] => $function:expr) => {
        $crate::ffi::export::$exporter(None::<vk::$pfn>, |$first, $($arg),*| {
            use $crate::ffi::export::{IntoRaw, command_name, convert, is_recorded};
            use $crate::ffi::{FirstArgument, Return};
            // SAFETY: the application follows the command's valid usage, which the argument types restate.
            unsafe {
                if const { is_recorded(stringify!($pfn)) } && FirstArgument::has_failed($first) {
                    return Return::FAILURE;
                }
                $crate::ffi::guard(const { command_name(stringify!($pfn)) }, $first, || {
                    let mut creates_object = false;
                    let $first = convert($first, &mut creates_object);
                    $(let $arg = convert($arg, &mut creates_object);)*
                    if creates_object && tachylite_runtime::fallible::headroom().is_err() {
                        return Return::NO_MEMORY;
                    }
                    IntoRaw::into_raw($function($first, $($arg),*))
                })
            }
        })
    };
    (@ $pfn:ident $exporter:ident[$first:ident $($arg:ident)*]) => {
        $crate::ffi::export::$exporter(None::<vk::$pfn>, |$first, $($arg),*| {
            $(let _ = $arg;)*
            // SAFETY: the first argument is a live handle.
            unsafe {
                $crate::ffi::guard($crate::ffi::export::command_name(stringify!($pfn)), $first, || {
                    let _ = $crate::ffi::refuse_unsupported($first);
                    $crate::ffi::Return::FAILURE
                })
            }
        })
    };
}
pub(crate) use export;
