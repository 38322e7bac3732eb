//! Makes a C function out of a Rust one: converts the arguments and the result, and stops panics.

use crate::Result;
use ash::vk;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tachylite_runtime::FloatMode;

/// What a C function returns.
pub trait Return {
    /// Its result after a failure that has no better description.
    const FAILURE: Self;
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
}

impl Return for vk::PFN_vkVoidFunction {
    const FAILURE: Self = None;
}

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

/// Runs `body` in the default floating-point mode, and turns a panic into a failure. The panic hook has already said
/// what happened.
pub fn guard<R: Return>(body: impl FnOnce() -> R) -> R {
    // The threads that a command starts inherit the mode.
    let _mode = FloatMode::enter();
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(R::FAILURE)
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
                // SAFETY: the closure is empty and `Copy`, so this is a copy of the one that was exported.
                let body: Body = unsafe { std::mem::zeroed() };
                guard(|| body($($arg),*))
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
    (@ $pfn:ident $exporter:ident[$($arg:ident)*] => $function:expr) => {
        $crate::ffi::export::$exporter(None::<vk::$pfn>, |$($arg),*| {
            // SAFETY: the application follows the command's valid usage, which the argument types restate.
            $crate::ffi::export::IntoRaw::into_raw(unsafe { $function($($crate::ffi::FromRaw::from_raw($arg)),*) })
        })
    };
    (@ $pfn:ident $exporter:ident[$first:ident $($arg:ident)*]) => {
        $crate::ffi::export::$exporter(None::<vk::$pfn>, |$first, $($arg),*| {
            $(let _ = $arg;)*
            // SAFETY: the first argument is a live handle.
            unsafe { $crate::unsupported::Refuse::refuse($first, &stringify!($pfn)["PFN_".len()..]) };
            $crate::ffi::export::Return::FAILURE
        })
    };
}
pub(crate) use export;
