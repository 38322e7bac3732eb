//! Fences, semaphores and events. Each is a [`Counter`], and every wait is on the device's one monitor.
//!
//! The counters of an exportable fence or semaphore lie in a file, and an import maps that file.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::file_descriptors;
use crate::monitor::Counter;
use crate::vk;
use parking_lot::Mutex;
use std::ffi::c_int;
use tachylite_runtime::os::SharedFile;

/// An object's permanent payload, and any that a temporary import has put in its place.
pub struct Payloads<T>(Mutex<(T, Option<T>)>);

impl<T: Clone> Payloads<T> {
    fn new(permanent: T) -> Self {
        Self(Mutex::new((permanent, None)))
    }

    pub fn current(&self) -> T {
        let (permanent, temporary) = &*self.0.lock();
        temporary.as_ref().unwrap_or(permanent).clone()
    }

    /// The current payload, after which the permanent one is current again.
    pub fn take(&self) -> T {
        let (permanent, temporary) = &mut *self.0.lock();
        temporary.take().unwrap_or_else(|| permanent.clone())
    }

    fn import(&self, payload: T, is_temporary: bool) {
        let mut payloads = self.0.lock();
        if is_temporary { payloads.1 = Some(payload) } else { *payloads = (payload, None) }
    }
}

pub struct Fence(pub Payloads<Counter>);
object!(Fence, vk::Fence);

pub struct Semaphore(pub Payloads<SemaphorePayload>);
object!(Semaphore, vk::Semaphore);

pub struct Event(pub Counter);
object!(Event, vk::Event);

#[derive(Clone)]
pub struct SemaphorePayload {
    pub counter: Counter,
    /// For a binary semaphore, the number of signals that have been submitted. It is then a timeline whose values the
    /// driver chooses, so a wait resets nothing, and cannot race with a later signal from another queue.
    binary_signals: Option<Counter>,
}

impl SemaphorePayload {
    fn new([counter, signals]: [Counter; 2], is_timeline: bool) -> Self {
        Self { counter, binary_signals: (!is_timeline).then_some(signals) }
    }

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

/// The counters of a new fence or semaphore, which start at `value` and zero.
fn new_counters(device: &Device, value: u64, is_exportable: bool) -> Result<[Counter; 2]> {
    if !is_exportable {
        return Ok([value, 0].map(Counter::new));
    }
    let counters = SharedFile::new(Counter::FILE_BYTES).and_then(|file| device.context.monitor.shared_counters(file));
    counters.inspect(|[counter, _]| counter.set(value)).map_err(ffi::no_memory)
}

/// Takes a file descriptor over, and gives its counters.
unsafe fn import_counters(device: &Device, descriptor: c_int) -> Result<[Counter; 2]> {
    tachylite_runtime::fallible::headroom().map_err(ffi::no_memory)?;
    // SAFETY: the descriptor is open, and the application gives it up if the import succeeds.
    unsafe {
        let file = file_descriptors::open(device, descriptor, Counter::FILE_BYTES)?;
        device.context.monitor.shared_counters(file).map_err(ffi::no_memory).inspect(|_| SharedFile::close(descriptor))
    }
}

pub unsafe fn create_fence(
    device: &Device,
    info: &vk::FenceCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Fence>,
) -> Result {
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    // SAFETY: the chain is valid.
    let is_exportable =
        unsafe { ffi::find::<vk::ExportFenceCreateInfo>(info.next) }.is_some_and(|it| !it.handle_types.is_empty());
    let [counter, _] = new_counters(device, signalled.into(), is_exportable)?;
    device.create(allocator, out, Fence(Payloads::new(counter)))
}

pub unsafe fn export_fence(device: &Device, info: &vk::FenceGetFdInfoKHR, out: Out<c_int>) -> Result {
    // SAFETY: the fence is live.
    file_descriptors::export(device, unsafe { Fence::get(info.fence) }.0.current().file(), out)
}

pub unsafe fn import_fence(device: &Device, info: &vk::ImportFenceFdInfoKHR) -> Result {
    // SAFETY: the fence is live, and the descriptor is open.
    let (fence, [counter, _]) = unsafe { (Fence::get(info.fence), import_counters(device, info.fd)?) };
    fence.0.import(counter, info.flags.contains(vk::FenceImportFlags::TEMPORARY));
    Ok(())
}

pub unsafe fn reset_fences(_: vk::Device, count: u32, fences: *const vk::Fence) -> Result {
    // SAFETY: the array holds live fences.
    for Fence(payloads) in unsafe { ffi::slice(fences, count).iter().map(|&fence| Fence::get(fence)) } {
        payloads.take();
        payloads.current().set(0);
    }
    Ok(())
}

pub fn fence_status(device: &Device, fence: &Fence) -> Result {
    device.context.monitor.check()?;
    if fence.0.current().get() == 0 { Err(vk::Result::NOT_READY) } else { Ok(()) }
}

pub unsafe fn wait_for_fences(device: &Device, count: u32, fences: *const vk::Fence, all: u32, timeout: u64) -> Result {
    // SAFETY: the array holds live fences.
    let signalled =
        || unsafe { ffi::slice(fences, count).iter().map(|&fence| Fence::get(fence).0.current().get() != 0) };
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
    // SAFETY: as above.
    let is_exportable =
        unsafe { ffi::find::<vk::ExportSemaphoreCreateInfo>(info.next) }.is_some_and(|it| !it.handle_types.is_empty());
    let counters = new_counters(device, timeline.map_or(0, |info| info.initial_value), is_exportable)?;
    device.create(allocator, out, Semaphore(Payloads::new(SemaphorePayload::new(counters, timeline.is_some()))))
}

pub unsafe fn export_semaphore(device: &Device, info: &vk::SemaphoreGetFdInfoKHR, out: Out<c_int>) -> Result {
    // SAFETY: the semaphore is live.
    file_descriptors::export(device, unsafe { Semaphore::get(info.semaphore) }.0.current().counter.file(), out)
}

pub unsafe fn import_semaphore(device: &Device, info: &vk::ImportSemaphoreFdInfoKHR) -> Result {
    // SAFETY: the semaphore is live, and the descriptor is open.
    let (Semaphore(payloads), counters) =
        unsafe { (Semaphore::get(info.semaphore), import_counters(device, info.fd)?) };
    let payload = SemaphorePayload::new(counters, payloads.current().is_timeline());
    payloads.import(payload, info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY));
    Ok(())
}

pub fn semaphore_value(device: &Device, semaphore: &Semaphore, out: Out<u64>) -> Result {
    out.write(semaphore.0.current().counter.get());
    device.context.monitor.check()
}

pub unsafe fn signal_semaphore(device: &Device, info: &vk::SemaphoreSignalInfo) -> Result {
    // SAFETY: the semaphore is live.
    device.context.monitor.signal(&unsafe { Semaphore::get(info.semaphore) }.0.current().counter, info.value);
    Ok(())
}

pub unsafe fn wait_for_semaphores(device: &Device, info: &vk::SemaphoreWaitInfo, timeout: u64) -> Result {
    let count = info.semaphore_count;
    // SAFETY: the arrays hold live semaphores and their values.
    let reached = || unsafe {
        let targets = ffi::slice(info.semaphores, count).iter().zip(ffi::slice(info.values, count));
        targets.map(|(&semaphore, &value)| Semaphore::get(semaphore).0.current().counter.get() >= value)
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
