//! Sets the default floating-point mode for a scope. Applications turn on flush-to-zero, and new threads inherit it.

use std::marker::PhantomData;

/// While this lives, the thread rounds to nearest even, keeps denormals and traps on nothing. On Arm it is also in
/// default NaN mode, which generated code relies on.
///
/// Shaders need that, and so does the compiler, which folds constants on the same hardware.
#[must_use]
pub struct FloatMode {
    /// The mode to restore, unless it was the default.
    previous: Option<register::Mode>,
    _this_thread: PhantomData<*const ()>,
}

impl FloatMode {
    /// Sets the default mode.
    pub fn enter() -> Self {
        let previous = Some(register::read()).filter(|mode| mode & register::CONTROL_BITS != register::DEFAULT);
        if previous.is_some() {
            register::write(register::DEFAULT);
        }
        Self { previous, _this_thread: PhantomData }
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        if let Some(mode) = self.previous {
            register::write(mode);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Mode = u32;
    pub const DEFAULT: Mode = 0x1f80;
    /// The low six bits are sticky exception flags.
    pub const CONTROL_BITS: Mode = !0x3f;

    pub fn read() -> Mode {
        let mut mode = 0;
        // SAFETY: this only stores MXCSR into `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that Rust assumes, or the one that foreign code called us with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Mode = u64;
    /// Only the bit for default NaNs is set.
    pub const DEFAULT: Mode = 1 << 25;
    pub const CONTROL_BITS: Mode = !0;

    pub fn read() -> Mode {
        let mode;
        // SAFETY: this only reads FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that foreign code called us with, or it differs from the one that Rust assumes
        // only in giving the quiet NaN that Rust allows of any operation.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

/// Elsewhere the mode is left as it is.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Mode = u32;
    pub const DEFAULT: Mode = 0;
    pub const CONTROL_BITS: Mode = 0;

    pub fn read() -> Mode {
        DEFAULT
    }

    pub fn write(_: Mode) {}
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use super::*;

    #[test]
    fn the_callers_mode_is_replaced_and_restored() {
        const FLUSH_TO_ZERO: register::Mode = if cfg!(target_arch = "x86_64") { 0x9fc0 } else { 1 << 24 };
        register::write(FLUSH_TO_ZERO);
        let guard = FloatMode::enter();
        let inside = register::read();
        drop(guard);
        let after = register::read();
        register::write(register::DEFAULT);
        assert_eq!((inside, after), (register::DEFAULT, FLUSH_TO_ZERO));
    }
}
