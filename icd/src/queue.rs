//! `VkQueue`: a thread that executes submissions in order. `vkQueueSubmit` only appends operations to its list.
//!
//! The queues of a device share its workers, its monitor and its watchdog, and nothing else.

use crate::Result;
use crate::command::{CommandBuffer, Executor};
use crate::device::{Device, DeviceContext};
use crate::ffi::{self, Object, no_memory, object};
use crate::monitor::{Counter, FOREVER};
use crate::presentation::Presentation;
use crate::recording::Recording;
use crate::recording::label::Label;
use crate::sparse_binding::{PageRun, page_runs};
use crate::sync::{Fence, Semaphore, SemaphorePayload};
use crate::vk;
use parking_lot::{Condvar, Mutex};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;
use tachylite_runtime::fallible::TryGrow;
use tachylite_runtime::os::spawn_thread;
use tachylite_runtime::{JobChain, Watchdog, trace};

/// How long an idle queue leaves presenting to the workers, so that it is free for the next submit.
const PRESENT_PATIENCE: Duration = Duration::from_millis(20);

pub struct Queue {
    shared: Arc<QueueShared>,
    thread: Option<JoinHandle<()>>,
}
object!(Queue, vk::Queue, DEVICE);

/// What the application's threads share with the queue's thread.
struct QueueShared {
    context: Arc<DeviceContext>,
    pending: Mutex<Vec<QueueOperation>>,
    /// Notified when operations are added, and when the device stops.
    has_work: Condvar,
    /// The number of operations ever added. It changes only while `pending` is locked.
    submitted: Counter,
    /// The number of operations that have finished, or been left to a task.
    finished: Counter,
    /// The number of images that tasks have yet to show.
    presenting: AtomicUsize,
}

/// One unit of the queue's work. A batch becomes its waits, then its command buffers or its binds, then its signals.
pub enum QueueOperation {
    Wait(SemaphorePayload, u64),
    Run(Arc<Recording>),
    BindSparse(Vec<PageRun>),
    Signal(SemaphorePayload, u64),
    SignalFence(Counter),
    Present(Presentation),
    Label(Label),
}

impl Queue {
    /// One queue of each device `has_watchdog`. Its thread lasts until the device is lost or destroyed, as all do.
    pub fn start(context: Arc<DeviceContext>, has_watchdog: bool) -> Result<Self> {
        let ((pending, has_work), [submitted, finished]) = (Default::default(), [0; 2].map(Counter::new));
        let shared = Arc::new(QueueShared { context, pending, has_work, submitted, finished, presenting: 0.into() });
        let thread_shared = shared.clone();
        let thread = spawn_thread("tachylite-queue", move || {
            // However the thread ends, lose the device so that no waiter hangs.
            let _ = catch_unwind(AssertUnwindSafe(|| thread_shared.run(has_watchdog)));
            thread_shared.context.monitor.lose_device();
        });
        Ok(Self { shared, thread: Some(thread.map_err(|_| vk::Result::ERROR_INITIALIZATION_FAILED)?) })
    }

    pub fn context(&self) -> &DeviceContext {
        &self.shared.context
    }

    pub fn enqueue(&self, mut operations: Vec<QueueOperation>, fence: Option<&Fence>) -> Result {
        self.context().monitor.check()?;
        let mut pending = self.shared.pending.lock();
        pending.try_grow(operations.len() + 1).map_err(no_memory)?;
        // Nothing can fail from here on, so a binary semaphore counts only the signals that will come.
        for operation in &mut operations {
            match operation {
                QueueOperation::Wait(semaphore, value) => *value = semaphore.value_of_wait(*value),
                QueueOperation::Signal(semaphore, value) => *value = semaphore.value_of_signal(*value),
                _ => {}
            }
        }
        self.shared.submitted.set(self.shared.submitted.get() + operations.len() as u64 + u64::from(fence.is_some()));
        pending.extend(operations);
        pending.extend(fence.map(|fence| QueueOperation::SignalFence(fence.0.current())));
        drop(pending);
        self.shared.has_work.notify_one();
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.context().monitor.lose_device();
        // Taking the lock prevents a lost wake-up: the thread holds it from its test for cancellation until it sleeps.
        drop(self.shared.pending.lock());
        self.shared.has_work.notify_one();
        if let Some(thread) = self.thread.take() {
            // The thread catches its own panics.
            let _ = thread.join();
        }
    }
}

impl QueueShared {
    /// Executes operations until the device is lost or destroyed.
    fn run(self: &Arc<Self>, has_watchdog: bool) -> Result {
        let monitor = &self.context.monitor;
        let timeout = self.context.instance.settings.timeout.filter(|_| has_watchdog);
        let _watchdog = Watchdog::start(monitor.cancellation.clone(), timeout).map_err(|why| {
            self.context.messengers.fail(format_args!("the device is lost: no thread to time shaders: {why}"))
        })?;
        let mut executor = Executor::new(&self.context);
        let mut presentations = JobChain::new(self.context.workers().clone(), monitor.cancellation.clone());
        let mut operations = Vec::new();
        loop {
            let mut pending = self.pending.lock();
            let is_idle = |pending: &mut Vec<_>| pending.is_empty() && monitor.check().is_ok();
            // Another device may keep every worker busy, so an idle queue shows its images itself.
            if self.presenting.load(SeqCst) != 0
                && self.has_work.wait_while_for(&mut pending, is_idle, PRESENT_PATIENCE).timed_out()
            {
                parking_lot::MutexGuard::unlocked(&mut pending, || presentations.finish()).map_err(no_memory)?;
            }
            self.has_work.wait_while(&mut pending, is_idle);
            std::mem::swap(&mut operations, &mut pending);
            let submitted = self.submitted.get();
            drop(pending);
            monitor.check()?;
            for operation in operations.drain(..) {
                match operation {
                    QueueOperation::Wait(semaphore, value) => {
                        monitor.wait_until(FOREVER, || semaphore.counter.get() >= value)?
                    }
                    QueueOperation::Run(recording) => {
                        // SAFETY: the application keeps what a pending command buffer uses alive, until it has seen
                        // the buffer complete or the device lost.
                        let outcome =
                            monitor.execute(|| monitor.check().and_then(|()| unsafe { executor.run(&recording) }));
                        monitor.cancellation.report_findings();
                        trace::flush().unwrap_or_else(|error| self.context.messengers.error(error));
                        outcome?
                    }
                    QueueOperation::BindSparse(runs) => {
                        if let Err(cause) = runs.iter().try_for_each(PageRun::bind) {
                            monitor.cancellation.fail(format_args!("vkQueueBindSparse: {cause}"));
                            return monitor.check();
                        }
                    }
                    QueueOperation::Signal(semaphore, value) => monitor.signal(&semaphore.counter, value),
                    QueueOperation::SignalFence(fence) => monitor.signal(&fence, 1),
                    QueueOperation::Present(presentation) => {
                        let queue = self.clone();
                        self.presenting.fetch_add(1, SeqCst);
                        presentations.push("present", move || queue.show(presentation)).map_err(no_memory)?;
                    }
                    QueueOperation::Label(label) => label.apply(),
                }
            }
            monitor.signal(&self.finished, submitted);
        }
    }

    fn show(&self, presentation: Presentation) {
        if catch_unwind(AssertUnwindSafe(|| presentation.show())).is_err() {
            self.context.monitor.lose_device();
        }
        self.presenting.fetch_sub(1, SeqCst);
        self.context.monitor.notify();
    }
}

/// Appends the operations of one batch. Each semaphore comes with a timeline value, which a binary semaphore ignores.
unsafe fn add_batch(
    operations: &mut Vec<QueueOperation>,
    waits: impl Iterator<Item = (vk::Semaphore, u64)>,
    work: impl Iterator<Item = Result<QueueOperation>>,
    signals: impl Iterator<Item = (vk::Semaphore, u64)>,
) -> Result {
    // SAFETY: the semaphores are live.
    let payloads = |semaphore| &unsafe { Semaphore::get(semaphore) }.0;
    let waits = waits.map(|(semaphore, value)| Ok(QueueOperation::Wait(payloads(semaphore).take(), value)));
    let signals = signals.map(|(semaphore, value)| Ok(QueueOperation::Signal(payloads(semaphore).current(), value)));
    waits.chain(work).chain(signals).try_for_each(|operation| operations.try_push(operation?).map_err(no_memory))
}

unsafe fn run(buffer: vk::CommandBuffer) -> Result<QueueOperation> {
    // SAFETY: the command buffer is live.
    unsafe { CommandBuffer::get(buffer) }.executable().map(QueueOperation::Run)
}

/// The waits and the signals of a batch whose timeline values are in its chain.
unsafe fn with_values<'a>(
    chain: *const c_void,
    [waits, signals]: [&'a [vk::Semaphore]; 2],
) -> [impl Iterator<Item = (vk::Semaphore, u64)> + use<'a>; 2] {
    // SAFETY: the chain is valid.
    let given = unsafe { ffi::find::<vk::TimelineSemaphoreSubmitInfo>(chain) }.copied().unwrap_or_default();
    let both = [
        (waits, given.wait_semaphore_values, given.wait_semaphore_value_count),
        (signals, given.signal_semaphore_values, given.signal_semaphore_value_count),
    ];
    both.map(|(semaphores, values, count)| {
        // SAFETY: the semaphores are live, and values are read only for timelines.
        (0..).zip(semaphores).map(move |(index, &semaphore)| unsafe {
            let has_value = index < count && Semaphore::get(semaphore).0.current().is_timeline();
            (semaphore, if has_value { *values.add(index as usize) } else { 0 })
        })
    })
}

/// The semaphores of a `VkSubmitInfo` or a `VkBindSparseInfo`, whose members have the same names.
macro_rules! semaphores_of {
    ($batch:ident) => {{
        let waits = ffi::slice($batch.wait_semaphores, $batch.wait_semaphore_count);
        with_values($batch.next, [waits, ffi::slice($batch.signal_semaphores, $batch.signal_semaphore_count)])
    }};
}

pub unsafe fn submit(queue: &Queue, count: u32, batches: *const vk::SubmitInfo, fence: Option<&Fence>) -> Result {
    let mut operations = Vec::new();
    // SAFETY: the batches, their chains and their arrays are valid.
    unsafe {
        for batch in ffi::slice(batches, count) {
            let ([waits, signals], buffers) =
                (semaphores_of!(batch), ffi::slice(batch.command_buffers, batch.command_buffer_count));
            add_batch(&mut operations, waits, buffers.iter().map(|&it| run(it)), signals)?;
        }
    }
    queue.enqueue(operations, fence)
}

pub unsafe fn bind_sparse(
    queue: &Queue,
    count: u32,
    batches: *const vk::BindSparseInfo,
    fence: Option<&Fence>,
) -> Result {
    let mut operations = Vec::new();
    // SAFETY: the batches, their chains and their arrays are valid.
    unsafe {
        for batch in ffi::slice(batches, count) {
            let ([waits, signals], runs) = (semaphores_of!(batch), page_runs(&queue.context().messengers, batch));
            add_batch(&mut operations, waits, std::iter::once(runs.map(QueueOperation::BindSparse)), signals)?;
        }
    }
    queue.enqueue(operations, fence)
}

pub unsafe fn submit2(queue: &Queue, count: u32, batches: *const vk::SubmitInfo2, fence: Option<&Fence>) -> Result {
    let mut operations = Vec::new();
    let with_value = |info: &vk::SemaphoreSubmitInfo| (info.semaphore, info.value);
    // SAFETY: the batches and their arrays are valid.
    unsafe {
        for batch in ffi::slice(batches, count) {
            let waits = ffi::slice(batch.wait_semaphore_infos, batch.wait_semaphore_info_count).iter();
            let buffers = ffi::slice(batch.command_buffer_infos, batch.command_buffer_info_count).iter();
            let signals = ffi::slice(batch.signal_semaphore_infos, batch.signal_semaphore_info_count).iter();
            add_batch(
                &mut operations,
                waits.map(with_value),
                buffers.map(|it| run(it.command_buffer)),
                signals.map(with_value),
            )?;
        }
    }
    queue.enqueue(operations, fence)
}

pub unsafe fn begin_label(queue: &Queue, info: &vk::DebugUtilsLabelEXT) {
    // SAFETY: the structure is valid.
    add_label(queue, unsafe { Label::begin(info) });
}

pub fn end_label(queue: &Queue) {
    add_label(queue, Label::end());
}

fn add_label(queue: &Queue, label: Option<Label>) {
    // These commands return nothing, and the next submission will meet the same error.
    let _ = label.map(|label| queue.enqueue(vec![QueueOperation::Label(label)], None));
}

/// Must not allocate: an application that is out of memory has to wait for idle before it can free anything.
pub fn wait_idle(queue: &Queue) -> Result {
    let (QueueShared { submitted, finished, presenting, .. }, monitor) = (&*queue.shared, &queue.context().monitor);
    monitor.check()?;
    monitor.wait_until(FOREVER, || finished.get() >= submitted.get() && presenting.load(SeqCst) == 0)
}

pub fn wait_for_device(device: &Device) -> Result {
    // SAFETY: the queues live as long as their device.
    device.queues.iter().try_for_each(|&(_, queue)| wait_idle(unsafe { Queue::get(queue) }))
}
