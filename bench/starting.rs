//! Measures the time and memory that creating an instance and a device take.

use crate::benchmark::{Times, milliseconds};
use anyhow::Context;
use std::time::Instant;
use tachylite_harness::Gpu;

pub const NAME: &str = "starting";

/// The milliseconds from `vkCreateInstance` to a device of the loader's first driver, and the process's peak megabytes.
pub fn measure() -> anyhow::Result<Times> {
    // SAFETY: this is the system's Vulkan loader.
    let (entry, start) = (unsafe { ash::Entry::load() }?, Instant::now());
    let _gpu = Gpu::with_options(&entry, Default::default())?;
    let (elapsed, status) = (milliseconds(start), std::fs::read_to_string("/proc/self/status")?);
    let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    Ok([elapsed, peak.context("the kernel gives no peak")?.parse::<f64>()? / 1024.0])
}
