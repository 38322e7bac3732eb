//! `VkQueryPool`: timestamps, pipeline statistics, occlusion, primitive counts and acceleration structure sizes.
//!
//! The queue keeps running totals, and a counting query's result is their difference between its begin and its end. But
//! an occlusion query has a counter of its own, so that drawing need not stop for it.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, OutHandle, object};
use crate::messages::Messengers;
use crate::monitor::{FOREVER, Monitor};
use crate::vk::{self, QueryPipelineStatisticFlags as Statistics, QueryResultFlags as Flags};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::raster;

pub struct QueryPool(pub Arc<Queries>);
object!(QueryPool, vk::QueryPool);

/// A query pool's contents, which recorded commands share.
pub struct Queries {
    ty: vk::QueryType,
    statistics: Statistics,
    count: usize,
    states: Mutex<Vec<QueryState>>,
}

/// The queue's running totals. Each pipeline statistic is indexed by its flag's bit number, and the transform
/// feedback counters follow.
#[derive(Clone, Copy, Default)]
pub struct QueryCounters([u64; Self::MESH_PRIMITIVES + 1]);

impl QueryCounters {
    /// The index of two counters for one vertex stream: primitives written, then primitives needed.
    const FEEDBACK: usize = Statistics::MESH_SHADER_INVOCATIONS_EXT.bits().ilog2() as usize + 1;
    /// The index of the primitives that were generated for that stream.
    const GENERATED: usize = Self::FEEDBACK + 2;
    const MESH_PRIMITIVES: usize = Self::GENERATED + 1;

    pub fn new(drawn: raster::Statistics, compute_invocations: u64, stream: u32) -> Self {
        let [written, needed, generated] = [drawn.feedback_written, drawn.feedback_needed, drawn.generated]
            .map(|all| all.get(stream as usize).copied().unwrap_or(0));
        Self([
            drawn.vertices,
            drawn.primitives,
            drawn.vertex_invocations,
            drawn.geometry_invocations,
            drawn.geometry_primitives,
            drawn.clipping_invocations,
            drawn.clipping_primitives,
            drawn.fragment_invocations,
            drawn.control_patches,
            drawn.evaluation_invocations,
            compute_invocations,
            drawn.task_invocations,
            drawn.mesh_invocations,
            written,
            needed,
            generated,
            drawn.mesh_primitives,
        ])
    }

    fn since(self, start: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].wrapping_sub(start.0[index])))
    }
}

#[derive(Clone, Copy)]
enum QueryState {
    Unavailable,
    /// Holds the running totals at the begin command.
    Active(QueryCounters),
    Counted(QueryCounters),
    /// A count of samples, a timestamp, or the size of an acceleration structure.
    Written(u64),
}

/// Which results to copy, and how to lay them out.
#[derive(Clone)]
pub struct Readback {
    pub queries: Range<usize>,
    pub destination: abi::Buffer,
    pub stride: u64,
    pub flags: Flags,
}

impl Queries {
    /// The queries that a command names by their first and their count. It is an error if the pool lacks any.
    pub fn range(&self, messengers: &Messengers, first: u32, count: u32) -> Result<Range<usize>> {
        let queries = first as usize..first as usize + count as usize;
        if queries.end > self.count {
            let missing = queries.start.max(self.count);
            return Err(messengers.fail(format_args!("a pool of {} queries has no query {missing}", self.count)));
        }
        Ok(queries)
    }

    pub fn reset(&self, queries: Range<usize>) {
        self.states.lock()[queries].fill(QueryState::Unavailable);
    }

    pub fn begin(&self, query: usize, now: QueryCounters) {
        self.states.lock()[query] = QueryState::Active(now);
    }

    /// Ends a query. With multiview, the first of `queries` gets the total for all views, and the others get zero.
    pub fn end(&self, queries: Range<usize>, now: QueryCounters) {
        let states = &mut self.states.lock()[queries];
        if let QueryState::Active(start) = states[0] {
            states.fill(QueryState::Counted(QueryCounters::default()));
            states[0] = QueryState::Counted(now.since(start));
        }
    }

    pub fn write(&self, queries: Range<usize>, value: u64) {
        self.states.lock()[queries].fill(QueryState::Written(value));
    }

    /// Ends an occlusion query, whose views share the count as in [`Self::end`].
    pub fn write_samples(&self, queries: Range<usize>, passed: u64) {
        let states = &mut self.states.lock()[queries];
        states.fill(QueryState::Written(0));
        states[0] = QueryState::Written(passed);
    }

    pub fn is_occlusion(&self) -> bool {
        self.ty == vk::QueryType::OCCLUSION
    }

    fn values_per_query(&self) -> u32 {
        match self.ty {
            vk::QueryType::PIPELINE_STATISTICS => self.statistics.bits().count_ones(),
            vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => 2,
            _ => 1,
        }
    }

    /// The value at `index` in a query's result, if that is available.
    fn value(&self, state: QueryState, index: u32) -> Option<u64> {
        match state {
            QueryState::Unavailable | QueryState::Active(_) => None,
            QueryState::Written(value) => Some(value),
            QueryState::Counted(QueryCounters(counts)) => Some(match self.ty {
                vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => counts[QueryCounters::FEEDBACK + index as usize],
                vk::QueryType::PRIMITIVES_GENERATED_EXT => counts[QueryCounters::GENERATED],
                vk::QueryType::MESH_PRIMITIVES_GENERATED_EXT => counts[QueryCounters::MESH_PRIMITIVES],
                _ => {
                    let mut bits = (0..QueryCounters::FEEDBACK).filter(|bit| self.statistics.bits() >> bit & 1 != 0);
                    bits.nth(index as usize).map_or(0, |bit| counts[bit])
                }
            }),
        }
    }

    /// Copies results. Fails with `VK_NOT_READY` if some were unavailable.
    ///
    /// # Safety
    /// The destination must be writable.
    pub unsafe fn read(&self, readback: &Readback, monitor: &Monitor) -> Result {
        let Readback { queries, destination, stride, flags } = readback.clone();
        let is_available = |&state: &QueryState| self.value(state, 0).is_some();
        if flags.contains(Flags::WAIT) {
            monitor.wait_until(FOREVER, || self.states.lock()[queries.clone()].iter().all(is_available))?;
        }
        let width = if flags.contains(Flags::_64) { 8 } else { 4 };
        let states = &self.states.lock()[queries];
        for (position, state) in (0u64..).zip(states) {
            let values = (0..self.values_per_query())
                .map(|index| self.value(*state, index).or(flags.contains(Flags::PARTIAL).then_some(0)));
            let availability = flags.contains(Flags::WITH_AVAILABILITY).then(|| is_available(state).into());
            for (index, value) in (0..).zip(values.chain([availability])) {
                let offset = position.saturating_mul(stride).saturating_add(index * width);
                let field = destination.subrange(offset, width);
                if let Some(value) = value.filter(|_| field.size == width) {
                    // SAFETY: `subrange` clamps to the destination, and this range has the full width.
                    unsafe { (field.base as *mut u8).copy_from(value.to_le_bytes().as_ptr(), width as usize) };
                }
            }
        }
        if states.iter().all(is_available) { Ok(()) } else { Err(vk::Result::NOT_READY) }
    }
}

pub fn create(
    device: &Device,
    info: &vk::QueryPoolCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::QueryPool>,
) -> Result {
    let mut states = ffi::try_vec(info.query_count as usize)?;
    states.resize(info.query_count as usize, QueryState::Unavailable);
    let has_statistics = info.query_type == vk::QueryType::PIPELINE_STATISTICS;
    let statistics = if has_statistics { info.pipeline_statistics } else { Statistics::empty() };
    let queries = Queries { ty: info.query_type, statistics, count: states.len(), states: Mutex::new(states) };
    device.create(allocator, out, QueryPool(Arc::new(queries)))
}

pub fn reset(device: &Device, pool: &QueryPool, first: u32, count: u32) {
    if let Ok(queries) = pool.0.range(&device.context.messengers, first, count) {
        pool.0.reset(queries);
    }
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
    let queries = pool.0.range(&device.context.messengers, first, count)?;
    let readback = Readback { queries, destination, stride, flags };
    // SAFETY: the application gave us `size` bytes.
    unsafe { pool.0.read(&readback, &device.context.monitor) }
}
