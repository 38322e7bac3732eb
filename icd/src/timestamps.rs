//! `VK_KHR_calibrated_timestamps`: reads the clock of timestamp queries together with the host's clocks.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Out};
use crate::vk::{self, TimeDomainKHR as Domain};
use tachylite_runtime::clock_nanos;
use tachylite_runtime::os::HostClock;

/// Each time domain, with the host's clock that it names. The device has a clock of its own.
const DOMAINS: &[(Domain, Option<HostClock>)] = &[
    (Domain::DEVICE, None),
    #[cfg(unix)]
    (Domain::CLOCK_MONOTONIC, Some(HostClock::Monotonic)),
    #[cfg(unix)]
    (Domain::CLOCK_MONOTONIC_RAW, Some(HostClock::MonotonicRaw)),
    #[cfg(windows)]
    (Domain::QUERY_PERFORMANCE_COUNTER, Some(HostClock::PerformanceCounter)),
];

pub unsafe fn domains(_: vk::PhysicalDevice, count: &mut u32, out: *mut Domain) -> Result {
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate(DOMAINS.iter().map(|&(domain, _)| domain), count, out) }
}

pub unsafe fn read(
    device: &Device,
    count: u32,
    infos: *const vk::CalibratedTimestampInfoKHR,
    out: *mut u64,
    max_deviation: Out<u64>,
) -> Result {
    let start = clock_nanos();
    // SAFETY: the array is valid.
    for (index, info) in unsafe { ffi::slice(infos, count) }.iter().enumerate() {
        let number = info.time_domain.as_raw();
        let unknown = || device.context.messengers.fail(format_args!("VkTimeDomainKHR {number} is not offered"));
        let (_, clock) = DOMAINS.iter().find(|&&(domain, _)| domain == info.time_domain).ok_or_else(unknown)?;
        // SAFETY: there is room for a timestamp for each domain.
        unsafe { ffi::required(out).add(index).write(clock.map_or_else(clock_nanos, HostClock::read)) };
    }
    // The readings all lie in this interval, and each is rounded to a tick.
    max_deviation.write(clock_nanos() - start + HostClock::tick_nanos());
    Ok(())
}
