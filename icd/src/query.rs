//! Query pools: timestamps, pipeline statistics and occlusion.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Allocator, New, object};
use crate::sync::{FOREVER, Monitor};
use ash::vk;
use ash::vk::{QueryPipelineStatisticFlags as Statistics, QueryResultFlags as Flags};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;

pub struct QueryPool(pub Arc<Queries>);
object!(QueryPool, vk::QueryPool);

pub struct Queries {
    ty: vk::QueryType,
    statistics: Statistics,
    states: Mutex<Vec<State>>,
}

/// What the queue has counted since it started.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub compute_invocations: u64,
}

#[derive(Clone, Copy)]
enum State {
    Unavailable,
    /// Begun when the queue's counts were these.
    Active(Counts),
    Counted(Counts),
    Timestamp(u64),
}

/// Which results to copy, and how to lay them out.
#[derive(Clone)]
pub struct Readback {
    pub queries: Range<usize>,
    pub destination: abi::Buffer,
    pub stride: u64,
    pub flags: Flags,
}

/// The queries that a command names by their first and their count.
pub fn range(first: u32, count: u32) -> Range<usize> {
    first as usize..first as usize + count as usize
}

impl Queries {
    pub fn reset(&self, queries: Range<usize>) {
        self.states.lock()[queries].fill(State::Unavailable);
    }

    pub fn begin(&self, query: usize, now: Counts) {
        self.states.lock()[query] = State::Active(now);
    }

    pub fn end(&self, query: usize, now: Counts) {
        let state = &mut self.states.lock()[query];
        if let State::Active(start) = *state {
            let compute_invocations = now.compute_invocations.wrapping_sub(start.compute_invocations);
            *state = State::Counted(Counts { compute_invocations });
        }
    }

    pub fn write_timestamp(&self, query: usize, nanoseconds: u64) {
        self.states.lock()[query] = State::Timestamp(nanoseconds);
    }

    fn values_per_query(&self) -> u32 {
        if self.ty == vk::QueryType::PIPELINE_STATISTICS { self.statistics.as_raw().count_ones() } else { 1 }
    }

    /// The value at `index` in a query's result, if that is available.
    fn value(&self, state: State, index: u32) -> Option<u64> {
        const COMPUTE: Statistics = Statistics::COMPUTE_SHADER_INVOCATIONS;
        let is_compute = self.statistics.contains(COMPUTE)
            && index == (self.statistics.as_raw() & (COMPUTE.as_raw() - 1)).count_ones();
        match state {
            State::Unavailable | State::Active(_) => None,
            State::Timestamp(nanoseconds) => Some(nanoseconds),
            // Nothing is drawn, so the other statistics and the samples that passed are zero.
            State::Counted(counts) => Some(if is_compute { counts.compute_invocations } else { 0 }),
        }
    }

    /// Copies results. Fails with `VK_NOT_READY` if some were unavailable.
    ///
    /// # Safety
    /// The destination must be writable.
    pub unsafe fn read(&self, readback: &Readback, monitor: &Monitor) -> Result {
        let Readback { queries, destination, stride, flags } = readback.clone();
        let is_available = |&state: &State| self.value(state, 0).is_some();
        if flags.contains(Flags::WAIT) {
            monitor.wait_until(FOREVER, || self.states.lock()[queries.clone()].iter().all(is_available))?;
        }
        let width = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        let states = &self.states.lock()[queries];
        for (position, state) in (0u64..).zip(states) {
            let values = (0..self.values_per_query())
                .map(|index| self.value(*state, index).or(flags.contains(Flags::PARTIAL).then_some(0)));
            let availability = flags.contains(Flags::WITH_AVAILABILITY).then(|| is_available(state).into());
            for (index, value) in (0..).zip(values.chain([availability])) {
                let offset = position.saturating_mul(stride).saturating_add(index * width);
                let place = crate::memory::subrange(destination, offset, width);
                if let Some(value) = value.filter(|_| place.size == width) {
                    // SAFETY: the place is inside the destination.
                    unsafe { (place.base as *mut u8).copy_from(value.to_le_bytes().as_ptr(), width as usize) };
                }
            }
        }
        if states.iter().all(is_available) { Ok(()) } else { Err(vk::Result::NOT_READY) }
    }
}

pub fn create(
    device: &Device,
    info: &vk::QueryPoolCreateInfo,
    allocator: Allocator,
    out: New<vk::QueryPool>,
) -> Result {
    let mut states = ffi::try_vec(info.query_count as usize)?;
    states.resize(info.query_count as usize, State::Unavailable);
    let has_statistics = info.query_type == vk::QueryType::PIPELINE_STATISTICS;
    let statistics = if has_statistics { info.pipeline_statistics } else { Statistics::empty() };
    let queries = Queries { ty: info.query_type, statistics, states: Mutex::new(states) };
    device.create(allocator, out, QueryPool(Arc::new(queries)))
}

pub fn reset(_: vk::Device, pool: &QueryPool, first: u32, count: u32) {
    pool.0.reset(range(first, count));
}

#[expect(clippy::too_many_arguments, reason = "the signature is Vulkan's")]
pub unsafe fn results(
    device: &Device,
    pool: &QueryPool,
    first: u32,
    count: u32,
    size: usize,
    data: *mut c_void,
    stride: u64,
    flags: Flags,
) -> Result {
    device.context.monitor.check()?;
    let destination = abi::Buffer { base: data as u64, size: size as u64 };
    let readback = Readback { queries: range(first, count), destination, stride, flags };
    // SAFETY: the application gave us `size` bytes.
    unsafe { pool.0.read(&readback, &device.context.monitor) }
}
