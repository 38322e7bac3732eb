//! Fences, semaphores and events. Each is a [`Counter`], and every wait is on the device's one monitor.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::monitor::Counter;
use crate::vk;

pub struct Fence(pub Counter);
object!(Fence, vk::Fence);

pub struct Event(pub Counter);
object!(Event, vk::Event);

#[derive(Clone)]
pub struct Semaphore {
    pub counter: Counter,
    /// For a binary semaphore, the number of signals that have been submitted. It is then a timeline whose values the
    /// driver chooses, so a wait resets nothing, and cannot race with a later signal from another queue.
    binary_signals: Option<Counter>,
}
object!(Semaphore, vk::Semaphore);

impl Semaphore {
    pub fn is_timeline(&self) -> bool {
        self.binary_signals.is_none()
    }

    /// The value for a wait that is being submitted. Only a timeline uses the one that was `given`.
    pub fn value_of_wait(&self, given: u64) -> u64 {
        self.binary_signals.as_ref().map_or(given, Counter::get)
    }

    /// As [`Self::value_of_wait`], for a signal.
    pub fn value_of_signal(&self, given: u64) -> u64 {
        self.binary_signals.as_ref().map_or(given, Counter::increment)
    }
}

fn all_or_any(all: bool, mut reached: impl Iterator<Item = bool>) -> bool {
    if all { reached.all(|reached| reached) } else { reached.any(|reached| reached) }
}

pub fn create_fence(
    device: &Device,
    info: &vk::FenceCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Fence>,
) -> Result {
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.create(allocator, out, Fence(Counter::new(signalled.into())))
}

pub unsafe fn reset_fences(_: vk::Device, count: u32, fences: *const vk::Fence) -> Result {
    // SAFETY: the array holds live fences.
    unsafe { ffi::slice(fences, count).iter().for_each(|&fence| Fence::get(fence).0.set(0)) };
    Ok(())
}

pub fn fence_status(device: &Device, fence: &Fence) -> Result {
    device.context.monitor.check()?;
    if fence.0.get() == 0 { Err(vk::Result::NOT_READY) } else { Ok(()) }
}

pub unsafe fn wait_for_fences(device: &Device, count: u32, fences: *const vk::Fence, all: u32, timeout: u64) -> Result {
    // SAFETY: the array holds live fences.
    let signalled = || unsafe { ffi::slice(fences, count).iter().map(|&fence| Fence::get(fence).0.get() != 0) };
    device.context.monitor.wait_until(timeout, || all_or_any(all != vk::FALSE, signalled()))
}

pub unsafe fn create_semaphore(
    device: &Device,
    info: &vk::SemaphoreCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Semaphore>,
) -> Result {
    // SAFETY: the chain is valid.
    let timeline = unsafe { ffi::find::<vk::SemaphoreTypeCreateInfo>(info.next) }
        .filter(|info| info.semaphore_type == vk::SemaphoreType::TIMELINE);
    let counter = Counter::new(timeline.map_or(0, |info| info.initial_value));
    device.create(allocator, out, Semaphore { counter, binary_signals: timeline.is_none().then(|| Counter::new(0)) })
}

pub fn semaphore_value(device: &Device, semaphore: &Semaphore, out: Out<u64>) -> Result {
    out.write(semaphore.counter.get());
    device.context.monitor.check()
}

pub unsafe fn signal_semaphore(device: &Device, info: &vk::SemaphoreSignalInfo) -> Result {
    // SAFETY: the semaphore is live.
    device.context.monitor.signal(&unsafe { Semaphore::get(info.semaphore) }.counter, info.value);
    Ok(())
}

pub unsafe fn wait_for_semaphores(device: &Device, info: &vk::SemaphoreWaitInfo, timeout: u64) -> Result {
    let count = info.semaphore_count;
    // SAFETY: the arrays hold live semaphores and their values.
    let reached = || unsafe {
        let targets = ffi::slice(info.semaphores, count).iter().zip(ffi::slice(info.values, count));
        targets.map(|(&semaphore, &value)| Semaphore::get(semaphore).counter.get() >= value)
    };
    let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    device.context.monitor.wait_until(timeout, || all_or_any(all, reached()))
}

pub fn create_event(
    device: &Device,
    _: &vk::EventCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Event>,
) -> Result {
    device.create(allocator, out, Event(Counter::new(0)))
}

pub fn event_status(device: &Device, event: &Event) -> vk::Result {
    let status = if event.0.get() == 0 { vk::Result::EVENT_RESET } else { vk::Result::EVENT_SET };
    device.context.monitor.check().err().unwrap_or(status)
}

pub fn set_event(device: &Device, event: &Event) -> Result {
    device.context.monitor.signal(&event.0, 1);
    Ok(())
}

pub fn reset_event(_: vk::Device, event: &Event) -> Result {
    event.0.set(0);
    Ok(())
}
