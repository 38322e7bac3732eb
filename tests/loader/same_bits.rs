//! Compute, graphics and ray tracing results are bit-identical under every setting and host floating-point mode.

use crate::session::Session;
use crate::settings::{CHILD, rerun};
use crate::{invocations, rasterization, rays, shaders};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The environment variable that holds a value of MXCSR, or on Arm of FPCR, for the tests to call the driver with.
const FLOAT_MODE: &str = "TACHYLITE_TEST_FLOAT_MODE";
/// Rounding up; and rounding towards zero with denormals flushed, and on x86 traps on invalid operations and overflow.
const ODD_FLOAT_MODES: [&str; 2] = if cfg!(target_arch = "aarch64") { ["400000", "1c00000"] } else { ["5f80", "f940"] };

/// Sets the floating-point mode, and gives the old one.
#[cfg(target_arch = "x86_64")]
fn swap_float_mode(new: u32) -> u32 {
    const STICKY_FLAGS: u32 = 0x3f;
    let mut old = 0u32;
    // SAFETY: this only exchanges MXCSR.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new) };
    old & !STICKY_FLAGS
}

#[cfg(target_arch = "aarch64")]
fn swap_float_mode(new: u32) -> u32 {
    let old: u64;
    // SAFETY: this only exchanges FPCR.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) u64::from(new)) };
    old as u32
}

/// Runs `calls` in the floating-point mode of an application that has changed it. They must not compute with floats
/// themselves. The driver has to leave the mode as it found it.
pub fn as_host<T>(calls: impl FnOnce() -> T) -> T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Ok(mode) = std::env::var(FLOAT_MODE) {
        let mode = u32::from_str_radix(&mode, 16).unwrap();
        let (own, result) = (swap_float_mode(mode), calls());
        assert_eq!(swap_float_mode(own), mode);
        return result;
    }
    calls()
}

fn hash(output: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(output)
}

#[test]
fn no_back_end_thread_count_wave_width_or_rounding_mode_changes_a_bit() {
    let (session, module) = (as_host(Session::new), shaders::compile("language/repeatable.comp"));
    let outputs = as_host(|| invocations::run(&session, &module, None, &[])).remove(0);
    assert!(!outputs[..9 * invocations::TOTAL].contains(&invocations::UNWRITTEN));
    let [compute, raster, rays] =
        [hash(outputs), hash(rasterization::sensitive_picture(&session)), hash(rays::sensitive_hits())];
    let hashes = format!("compute {compute:x}, raster {raster:x}, rays {rays:x}");
    if std::env::var_os(CHILD).is_some() {
        return eprint!("{}\n{hashes}", session.gpu.name());
    }
    let backends = tachylite_runtime::Backend::available().map(|backend| ("TACHYLITE_BACKEND", backend.name()));
    for setting in std::collections::BTreeSet::from_iter(backends).into_iter().chain([
        ("TACHYLITE_CHECK", "1"),
        ("TACHYLITE_THREADS", "1"),
        ("TACHYLITE_THREADS", "2"),
        ("TACHYLITE_THREADS", "7"),
        ("TACHYLITE_WAVE_LANES", "8"),
        ("TACHYLITE_WAVE_LANES", "16"),
        ("TACHYLITE_WAVE_LANES", "32"),
        (FLOAT_MODE, ODD_FLOAT_MODES[0]),
        (FLOAT_MODE, ODD_FLOAT_MODES[1]),
    ]) {
        let printed = rerun(&[setting, (CHILD, "1")], &["--exact", std::thread::current().name().unwrap()]);
        let (device, theirs) = printed.split_once('\n').unwrap();
        assert!(setting.0 != "TACHYLITE_BACKEND" || device.contains(setting.1), "{device}");
        assert_eq!(theirs, hashes, "with {setting:?}");
    }
}
