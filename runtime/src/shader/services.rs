//! The calls that a running shader makes to the runtime: clocks, printing, ray queries and ray tracing calls.
//!
//! A shader's `request` instruction names a [`Service`], and words of private memory that hold its arguments and
//! results.

use crate::Message;
use crate::bvh::{Fault, LANES, Tracer};
use crate::memory::region::MemoryRegion;
use crate::memory::tables::AddressMap;
use crate::simd::bits;
use crate::tasks::cancellation::CancelFlag;
use bytemuck::Pod;
use fearless_simd::Level;
use std::mem::offset_of;
use std::sync::LazyLock;
use std::time::Instant;
use tachylite::abi::rays::{Hit, Query};
use tachylite::abi::{Header, TailRequest};
use tachylite::ir::{Access, AtomicOp, Service, Type};

/// The nanoseconds on the clock that shaders and timestamps share.
pub fn clock_nanos() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

/// A strided view of words in one invocation's private memory, which generated code interleaves by lane. The default is
/// empty.
#[derive(Clone, Copy)]
pub(crate) struct PrivateWords {
    first: *mut u32,
    stride: u32,
    len: u32,
}

impl Default for PrivateWords {
    fn default() -> Self {
        Self { first: std::ptr::null_mut(), stride: 0, len: 0 }
    }
}

impl PrivateWords {
    /// # Safety
    /// This thread must be free to read and write `len` words, `stride` words apart, until their workgroup ends. The
    /// result may not be used after that.
    pub unsafe fn new(first: *mut u32, stride: u32, len: u32) -> Self {
        Self { first, stride, len }
    }

    /// The host address of the first word.
    pub fn address(self) -> u64 {
        self.first as u64
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        // SAFETY: `new` requires these words to be readable.
        self.pointers().map(|pointer| unsafe { pointer.read() })
    }

    /// Copies the words of another view, as far as both reach.
    #[inline(always)]
    pub fn copy_from(self, other: Self) {
        let (mut to, mut from) = (self.first, other.first);
        for _ in 0..self.len.min(other.len) {
            // SAFETY: `new` requires these words to be readable and writable.
            unsafe { to.write(from.read()) };
            (to, from) = (to.wrapping_add(self.stride as usize), from.wrapping_add(other.stride as usize));
        }
    }

    /// Overwrites the view from its start, until it or `words` runs out.
    #[inline]
    pub fn fill(self, words: impl IntoIterator<Item = u32>) {
        // SAFETY: `new` requires these words to be writable.
        self.pointers().zip(words).for_each(|(pointer, word)| unsafe { pointer.write(word) });
    }

    /// Reads the value at a byte offset, or zeros if it does not fit.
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

    /// The view of `len` words from a byte offset. Inlining makes `len` constant, so the callers' copies unroll.
    #[inline(always)]
    fn part(self, offset: usize, len: usize) -> Option<Self> {
        let first = self.first.wrapping_add(offset / 4 * self.stride as usize);
        (offset / 4 + len <= self.len as usize).then_some(Self { first, len: len as u32, ..self })
    }

    fn pointers(self) -> impl Iterator<Item = *mut u32> {
        (0..self.len as usize).map(move |at| self.first.wrapping_add(at * self.stride as usize))
    }
}

/// The invocations of one wave that make a request.
#[derive(Clone, Copy)]
pub(crate) struct WaveWords {
    /// The words of the wave's first lane. Each further lane's are one word on.
    words: PrivateWords,
    /// That lane's index in the workgroup.
    first: usize,
    active: u32,
}

impl WaveWords {
    /// # Safety
    /// Moved on by a word for each lane, `words` must be valid for every lane that has a bit in `active`.
    pub unsafe fn new(words: PrivateWords, first: usize, active: u32) -> Self {
        Self { words, first, active }
    }

    /// A wave of one invocation.
    pub fn of_one(index: usize, words: PrivateWords) -> Self {
        Self { words, first: index, active: 1 }
    }

    /// Each invocation's index in the workgroup, and its words.
    #[inline(always)]
    pub fn invocations(self) -> impl Iterator<Item = (usize, PrivateWords)> {
        let Self { words, first, active } = self;
        bits(active).map(move |lane| (first + lane, PrivateWords { first: words.first.wrapping_add(lane), ..words }))
    }
}

/// Serves the traces, callable calls and intersection reports of a batch of ray tracing invocations. Those run more
/// shaders, so it is the launch that provides them.
pub(crate) trait RayCalls {
    fn serve(&mut self, service: Service, wave: WaveWords) -> Result<(), Fault>;
}

/// Performs a service for the invocations of some waves.
///
/// # Safety
/// The header must be that of a workgroup which this thread is running, for a [`crate::Dispatcher`].
pub(crate) unsafe fn serve(
    header: &Header,
    level: Level,
    service: Service,
    mut waves: impl Iterator<Item = WaveWords>,
) {
    // SAFETY: a dispatcher's header has a live flag and valid tables. Its context is null or the ray batch of this
    // workgroup, whose owner is blocked until the workgroup returns.
    let (flag, addresses, batch) = unsafe {
        (CancelFlag::of(header), AddressMap::new(&header.tables), (header.context as *mut &mut dyn RayCalls).as_mut())
    };
    let outcome = match (service, batch) {
        (Service::Clock, _) => {
            let now = clock_nanos();
            return waves
                .flat_map(WaveWords::invocations)
                .for_each(|(_, words)| words.write(0, &[now as u32, (now >> 32) as u32]));
        }
        (Service::Print, _) => return waves.flat_map(WaveWords::invocations).for_each(|(_, words)| print(flag, words)),
        (Service::ReadTail | Service::WriteTail, _) => {
            let serve = |(_, words): (_, PrivateWords)| words.write(0, &access_tail(addresses, service, words.read(0)));
            return waves.flat_map(WaveWords::invocations).for_each(serve);
        }
        (Service::Proceed, _) => waves.try_for_each(|wave| proceed(Tracer::new(addresses, level, flag, 0), wave)),
        (_, Some(batch)) => waves.try_for_each(|wave| batch.serve(service, wave)),
        (_, None) => return flag.fail("a ray tracing shader was run outside a ray tracing pipeline"),
    };
    outcome.unwrap_or_else(|fault| fail(flag, header, fault));
}

#[cold]
fn fail(flag: &CancelFlag, header: &Header, fault: Fault) {
    match crate::tasks::watchdog::running_shader(header) {
        Some(shader) => flag.fail(format_args!("{shader}: {fault}")),
        None => flag.fail(fault),
    }
}

/// Does an access that generated code found to be out of bounds, but which may lie in a tail. Gives its result.
#[cold]
fn access_tail(addresses: AddressMap, service: Service, request: TailRequest) -> [u32; 2] {
    let (TailRequest { offset, .. }, buffer) = (request, addresses.buffer(request.handle));
    let (Access { mode, atomic, bytes, .. }, [value, expected]) =
        (Access::decode(request.access.into()), [request.value, request.expected].map(bytemuck::cast));
    // SAFETY: the buffers of an `AddressMap` are valid.
    let region = unsafe { MemoryRegion::new(mode, buffer.base as *const u8, buffer.size) };
    bytemuck::cast(match (service, atomic) {
        _ if bytes == 0 => buffer.size,
        (Service::ReadTail, _) => region.read(offset, bytes, Type::I64),
        (_, Some(op)) => {
            let types = if op == AtomicOp::Fadd { [Type::F32, Type::F64] } else { [Type::I32, Type::I64] };
            region.update(offset, op, types[usize::from(bytes == 8)], value, expected)
        }
        (_, None) => {
            region.write(offset, bytes, value);
            value
        }
    })
}

#[cold]
fn print(flag: &CancelFlag, words: PrivateWords) {
    let text = crate::shader::print::message_text(&bytemuck::pod_collect_to_vec(&words.iter().collect::<Vec<_>>()));
    flag.message_log.send(Message::Printed(&text));
}

/// `rayQueryProceedEXT`, on the query in each invocation's words. Most queries start and finish in one call, so only
/// the fields that such a call needs are copied in and out.
#[inline(never)]
fn proceed(mut tracer: Tracer, wave: WaveWords) -> Result<(), Fault> {
    let (mut queries, mut places) = ([Query::default(); LANES], [PrivateWords::default(); LANES]);
    for packet in 0..u32::BITS as usize / LANES {
        let mut len = 0;
        for (_, words) in
            (WaveWords { active: wave.active & ((1 << LANES) - 1) << (packet * LANES), ..wave }).invocations()
        {
            let (query, progress) = (&mut queries[len % LANES], words.read(offset_of!(Query, progress)));
            if progress == Query::FINISHED {
                continue;
            } else if progress == Query::FRESH {
                query.committed = Hit { t: words.read(offset_of!(Query, committed.t)), ..Hit::default() };
                (query.progress, query.ray) = (progress, words.read(offset_of!(Query, ray)));
            } else {
                *query = words.read(0);
            }
            (places[len % LANES], len) = (words, len + 1);
        }
        if len != 0 {
            tracer.proceed(&mut queries.each_mut()[..len])?;
        }
        for (query, words) in queries[..len].iter().zip(places) {
            words.write(offset_of!(Query, progress), &query.progress);
            words.write(offset_of!(Query, committed), &query.committed);
            if query.progress == Query::SUSPENDED {
                words.write(offset_of!(Query, candidate), &query.candidate);
                words.write(offset_of!(Query, cursor), &query.cursor);
            }
        }
    }
    Ok(())
}
