//! The runtime's side of a [`Service`]: what happens when a running shader calls out.

use crate::cancellation::Flag;
use crate::rays::{Batch, Fault, Tracer};
use crate::tables::Addresses;
use crate::{Backend, Message};
use bytemuck::Pod;
use std::mem::offset_of;
use std::sync::LazyLock;
use std::time::Instant;
use tachylite::abi::Header;
use tachylite::abi::rays::{Hit, Query};
use tachylite::ir::Service;

/// The nanoseconds on the clock that shaders and timestamps share.
pub fn clock_nanos() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

/// Some words of one invocation's private memory. The default has none.
#[derive(Clone, Copy)]
pub(crate) struct Words {
    first: *mut u32,
    stride: u32,
    len: u32,
}

impl Default for Words {
    fn default() -> Self {
        Self { first: std::ptr::null_mut(), stride: 0, len: 0 }
    }
}

impl Words {
    /// # Safety
    /// So many words, `stride` words apart, must be this thread's to read and write until their workgroup ends. The
    /// result may not be used after that.
    pub unsafe fn new(first: *mut u32, stride: u32, len: u32) -> Self {
        Self { first, stride, len }
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        // SAFETY: the promise of `new`.
        self.places().map(|place| unsafe { place.read() })
    }

    /// Writes as many words as both have.
    #[inline]
    pub fn fill(self, words: impl IntoIterator<Item = u32>) {
        // SAFETY: the promise of `new`.
        self.places().zip(words).for_each(|(place, word)| unsafe { place.write(word) });
    }

    /// The record that starts some bytes into the words, or zeros if it does not fit.
    #[inline(always)]
    pub fn read<T: Pod>(self, offset: usize) -> T {
        let mut record = T::zeroed();
        let words: &mut [u32] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut record));
        if let Some(part) = self.part(offset, words.len()) {
            words.iter_mut().zip(part.iter()).for_each(|(to, word)| *to = word);
        }
        record
    }

    #[inline(always)]
    pub fn write<T: Pod>(self, offset: usize, record: &T) {
        let words: &[u32] = bytemuck::cast_slice(std::slice::from_ref(record));
        if let Some(part) = self.part(offset, words.len()) {
            part.fill(words.iter().copied());
        }
    }

    /// With a length that is known where this is inlined, the copies unroll.
    #[inline(always)]
    fn part(self, offset: usize, len: usize) -> Option<Self> {
        let first = self.first.wrapping_add(offset / 4 * self.stride as usize);
        (offset / 4 + len <= self.len as usize).then_some(Self { first, len: len as u32, ..self })
    }

    fn places(self) -> impl Iterator<Item = *mut u32> {
        (0..self.len as usize).map(move |at| self.first.wrapping_add(at * self.stride as usize))
    }
}

/// Serves some invocations, each given by its index in the workgroup.
///
/// # Safety
/// The header must be that of a workgroup which this thread is running, for a [`crate::Dispatcher`].
pub(crate) unsafe fn serve(
    header: &Header,
    backend: Backend,
    service: Service,
    invocations: impl Iterator<Item = (usize, Words)>,
) {
    // SAFETY: the caller's promise. A batch is the context of just the workgroup that runs it, which is waiting.
    let (flag, addresses, batch) =
        unsafe { (Flag::of(header), Addresses::new(&header.tables), (header.context as *mut Batch).as_mut()) };
    let outcome = match (service, batch) {
        (Service::Clock, _) => {
            let now = clock_nanos();
            return invocations.for_each(|(_, words)| words.write(0, &[now as u32, (now >> 32) as u32]));
        }
        (Service::Print, _) => return invocations.for_each(|(_, words)| print(flag, words)),
        (Service::Proceed, _) => {
            let mut tracer = Tracer::new(addresses, backend, flag);
            invocations.into_iter().try_for_each(|(_, words)| proceed(&mut tracer, words))
        }
        (_, Some(batch)) => batch.serve(service, invocations),
        (_, None) => return flag.fail("a ray tracing shader was run outside a ray tracing pipeline"),
    };
    outcome.unwrap_or_else(|fault| fail(flag, header, fault));
}

#[cold]
fn fail(flag: &Flag, header: &Header, fault: Fault) {
    match crate::watchdog::running_shader(header) {
        Some(shader) => flag.fail(format_args!("{shader}: {fault}")),
        None => flag.fail(fault),
    }
}

#[cold]
fn print(flag: &Flag, words: Words) {
    let text = crate::print::message_text(&bytemuck::pod_collect_to_vec(&words.iter().collect::<Vec<_>>()));
    flag.journal.tell(Message::Printed(&text));
}

/// Advances the query in some words. Most are fresh and then finish, and those need few of their words moved.
#[inline]
fn proceed(tracer: &mut Tracer, words: Words) -> Result<(), Fault> {
    let mut query = match words.read(offset_of!(Query, progress)) {
        Query::FINISHED => return Ok(()),
        Query::FRESH => {
            let committed = Hit { t: words.read(offset_of!(Query, committed.t)), ..Hit::default() };
            Query { progress: Query::FRESH, ray: words.read(offset_of!(Query, ray)), committed, ..Query::default() }
        }
        _ => words.read(0),
    };
    let outcome = tracer.proceed(&mut query, 0);
    words.write(offset_of!(Query, progress), &query.progress);
    words.write(offset_of!(Query, committed), &query.committed);
    if query.progress == Query::SUSPENDED {
        words.write(offset_of!(Query, candidate), &query.candidate);
        words.write(offset_of!(Query, cursor), &query.cursor);
    }
    outcome
}

/// The value of [`Header::host`].
pub(crate) fn entry_address() -> u64 {
    /// Generated code exists only on x86-64 Unix, where this is the convention that it expects.
    unsafe extern "C" fn entry(frame: *mut u8) {
        // SAFETY: generated code passes its frame, and a request for words of its private memory.
        unsafe {
            let header = &*frame.cast::<Header>();
            let request = header.request;
            let rows = bytemuck::cast::<_, u64>(request.address) as *mut u32;
            let lanes = crate::bits(request.active)
                .map(|lane| (request.first as usize + lane, Words::new(rows.add(lane), request.lanes, request.words)));
            let serve = || serve(header, Backend::Avx2, Service::ALL[request.service as usize], lanes);
            // Nothing can unwind through generated code.
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve)).is_err() {
                Flag::of(header).fail("the driver panicked while it served a shader");
            }
        }
    }
    entry as *const () as u64
}
