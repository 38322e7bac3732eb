//! Runs a compute dispatch: a grid of workgroups, on the calling thread alone or shared with the worker pool.

use crate::memory::tables::{AddressMap, ZEROS, empty_table, table_of};
use crate::shader::program::{Frame, Runner};
use crate::tasks::scratch::Scratch;
use crate::tasks::workers::map_with;
use crate::{Cancellation, Memory, OutOfMemory, Program, Variants, Workers};
use std::borrow::BorrowMut;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use tachylite::abi::{self, BufferDescriptor, ImageDescriptor};

/// Work that is expected to take less than this is not worth moving to other cores.
const SHARE_NANOS: u64 = 10_000;
/// A chunk should take at least this long, to hide the cost of claiming it.
const CHUNK_NANOS: u64 = 2_000;
/// A chunk is about this fraction of a thread's share of the remaining work, so that uneven work balances out.
const CHUNKS_PER_THREAD: u64 = 8;

/// The table that [`Dispatcher::run`] puts its descriptors in.
const PLAIN_TABLE: u32 = abi::FIRST_DESCRIPTOR_TABLE;

/// The workgroups of a dispatch, as `vkCmdDispatchBase` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The first workgroup.
    pub base: [u32; 3],
    /// The number of workgroups along each axis.
    pub count: [u32; 3],
}

impl Grid {
    /// The number of workgroups, capped at more than could ever be run.
    pub fn workgroups(&self) -> u64 {
        self.count.iter().fold(1, |product: u64, &count| product.saturating_mul(count.into())).min(1 << 62)
    }

    /// The grid of a packed shader, each of whose workgroups does the work of `pack_size` neighbours along x.
    pub(crate) fn packed(self, pack_size: u32) -> Self {
        let [x, y, z] = self.count;
        Self { count: [x.div_ceil(pack_size), y, z], ..self }
    }

    /// The workgroups of a range of linear indices, where x runs fastest.
    fn ids(self, range: Range<u64>) -> impl Iterator<Item = [u32; 3]> {
        let [width, height, _] = self.count;
        let row = range.start / u64::from(width);
        let [mut x, mut y, mut z] =
            [range.start % u64::from(width), row % u64::from(height), row / u64::from(height)].map(|at| at as u32);
        range.map(move |_| {
            let id = [self.base[0].wrapping_add(x), self.base[1].wrapping_add(y), self.base[2].wrapping_add(z)];
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, z) = (0, z + 1);
                }
            }
            id
        })
    }
}

/// Runs dispatches, one after another. The calling thread does its share of each.
pub struct Dispatcher {
    workers: Arc<Workers>,
    cancellation: Cancellation,
    header: abi::Header,
    frame: Frame,
}

impl Dispatcher {
    /// A dispatcher with empty tables and zeroed push constants.
    pub fn new(workers: Arc<Workers>, cancellation: Cancellation) -> Self {
        let header = abi::Header {
            cancel: cancellation.address(),
            host: crate::shader::services::entry_address(),
            context: 0,
            zeros: ZEROS.as_ptr() as u64,
            private_memory: 0,
            request: abi::Request::default(),
            workgroup_id: [0; 3],
            workgroup_count: [0; 3],
            tables: [empty_table(); abi::TABLE_COUNT],
            push_constants: [0; abi::PUSH_CONSTANT_BYTES],
        };
        Self { workers, cancellation, header, frame: Frame::default() }
    }

    /// Binds one of the header's tables for the dispatches that follow.
    pub fn set_table(&mut self, index: u32, table: abi::Table) {
        self.header.tables[index as usize] = table;
    }

    /// Empties every table.
    pub fn clear_tables(&mut self) {
        self.header.tables.fill(empty_table());
    }

    /// The push constants of the dispatches that follow.
    pub fn push_constants_mut(&mut self) -> &mut [u8; abi::PUSH_CONSTANT_BYTES] {
        &mut self.header.push_constants
    }

    /// Reads a value `offset` bytes past a device address. Out of bounds, it reads as zeros.
    ///
    /// # Safety
    /// The table of allocations must be valid.
    pub unsafe fn read<T: bytemuck::Pod>(&self, address: u64, offset: usize) -> T {
        // SAFETY: the caller guarantees that the allocation table is valid.
        unsafe { self.addresses() }.span(address).get_or_zero(offset)
    }

    /// Runs every workgroup of `grid`, unless cancelled. Their writes are visible when it returns.
    ///
    /// # Safety
    /// The program must be a [trusted](Program#trust) compute shader or kernel. The tables, and the buffers that it uses,
    /// must be valid as [`abi`] describes.
    pub unsafe fn dispatch(&mut self, program: &Program, grid: Grid) -> Result<(), OutOfMemory> {
        self.header.workgroup_count = grid.count;
        let grid = grid.packed(program.pack_size);
        let total = grid.workgroups();
        if total == 0 {
            return Ok(());
        }
        let (header, cancellation) = (&self.header, &self.cancellation);
        let run = |runner: &mut Runner, range: Range<u64>| {
            for id in grid.ids(range).take_while(|_| !cancellation.is_cancelled()) {
                // SAFETY: the caller vouches for the tables, and `self` keeps the cancellation flag alive.
                unsafe { runner.run(id) };
            }
        };
        let mut runner = self.frame.prepare(program, header)?;
        let threads = self.workers.threads() as u64;
        if threads == 1 || total == 1 {
            run(&mut runner, 0..total);
            return Ok(());
        }

        // Work alone while the rest is too cheap to share. The cost can depend on the data, so measure it again at
        // growing intervals.
        let start = Instant::now();
        let (mut done, mut nanos) = (0, program.expected_nanos());
        while total - done == 1 || (total - done).saturating_mul(nanos) < SHARE_NANOS {
            let end = total.min(done * 8 + 1);
            run(&mut runner, done..end);
            done = end;
            let elapsed = start.elapsed();
            if done == total {
                program.record_time(done, elapsed);
                return Ok(());
            }
            nanos = (elapsed.as_nanos() as u64 / done).max(1);
        }

        let chunks = Chunks::new(done..total, threads, nanos);
        let drain = |runner: &mut Runner| {
            let (start, mut workgroups) = (Instant::now(), 0);
            while let Some(chunk) = chunks.claim().filter(|_| !cancellation.is_cancelled()) {
                workgroups += chunk.end - chunk.start;
                run(runner, chunk);
            }
            // Workers record their time too: one may take all the chunks, and then no other thread learns the cost.
            program.record_time(workgroups, start.elapsed());
        };
        let help = |scratch: &mut Scratch| {
            // A worker that cannot get a frame leaves the work to the others.
            if let Ok(mut runner) = scratch.get::<Frame>().and_then(|frame| frame.prepare(program, header)) {
                drain(&mut runner);
            }
        };
        self.workers.share((total - done).min(threads) as usize - 1, &help, || drain(&mut runner));
        Ok(())
    }

    /// Calls `work` with each index below `total`, unless cancelled. Each call is expected to take `nanos`.
    pub(crate) fn for_each(&self, total: u64, nanos: u64, work: impl Fn(u64) + Sync) {
        let (threads, nanos, cancellation) = (self.workers.threads() as u64, nanos.max(1), &self.cancellation);
        if threads == 1 || total == 1 || total.saturating_mul(nanos) < SHARE_NANOS {
            return (0..total).for_each(work);
        }
        let chunks = Chunks::new(0..total, threads, nanos);
        let drain = || {
            while let Some(chunk) = chunks.claim().filter(|_| !cancellation.is_cancelled()) {
                chunk.for_each(&work);
            }
        };
        self.workers.share(total.min(threads) as usize - 1, &|_| drain(), drain);
    }

    /// A parallel map that keeps the order. Each item is expected to take `nanos`. If cancelled, the result may be
    /// short.
    pub(crate) fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        nanos: u64,
        work: impl Fn(T) -> U + Sync,
    ) -> Result<Vec<U>, OutOfMemory> {
        map_with(items, work, |total, each| self.for_each(total, nanos, each))
    }

    /// # Safety
    /// The tables, and the buffers that are reached through the result, must be valid as [`abi`] describes.
    pub(crate) unsafe fn addresses(&self) -> AddressMap<'_> {
        // SAFETY: the caller guarantees that the tables are valid.
        unsafe { AddressMap::new(&self.header.tables) }
    }

    /// Calls `work` on this thread and on any workers that join before it returns, waking up to `threads - 1`.
    pub(crate) fn share(&mut self, threads: usize, work: &(dyn Fn(&mut Frame) + Sync)) {
        match threads.min(self.workers.threads()) {
            0 | 1 => work(&mut self.frame),
            threads => {
                self.workers.share(threads - 1, &|scratch| _ = scratch.get().map(work), || work(&mut self.frame))
            }
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers.threads()
    }

    pub(crate) fn header(&self) -> &abi::Header {
        &self.header
    }

    pub(crate) fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    /// The layout for [`Self::run`]: binding `n` of set 0 is buffer `n`.
    pub fn plain_layout(buffers: u32) -> abi::Layout {
        let binding = |binding| abi::Binding { set: 0, binding, first: abi::handle(PLAIN_TABLE, binding), count: 1 };
        abi::Layout { bindings: (0..buffers).map(binding).collect() }
    }

    /// The descriptor of all of buffer `n` in [`Self::run`], which is allocation `n + 1`.
    pub const fn plain_descriptor(n: u32) -> BufferDescriptor {
        BufferDescriptor::new(abi::allocation_address(n + 1), u32::MAX)
    }

    /// Runs a program that was lowered against [`Self::plain_layout`], and leaves the tables empty.
    ///
    /// # Safety
    /// The program must be a [trusted](Program#trust) compute shader or kernel. This one is not, so safe code cannot run it:
    ///
    /// ```compile_fail,E0133
    /// # use tachylite_runtime::{Backend, Dispatcher, Memory, Program};
    /// # fn misuse(dispatcher: &mut Dispatcher, buffers: &mut [Memory]) {
    /// let shader = "store_at [storage 4 bounded] 1, 1000000000, 0\nreturn".parse().unwrap();
    /// let program = Program::new(&shader, &Default::default(), Backend::detect()).unwrap();
    /// dispatcher.run(&program, [1; 3], buffers).unwrap();
    /// # }
    /// ```
    pub unsafe fn run(
        &mut self,
        program: &Program,
        count: [u32; 3],
        buffers: &mut [impl BorrowMut<Memory>],
    ) -> Result<(), OutOfMemory> {
        let descriptors: Vec<_> = (0..buffers.len() as u32).map(|n| Self::plain_descriptor(n).into()).collect();
        // SAFETY: the caller vouches for the program.
        unsafe { self.run_with_descriptors(program, count, buffers, &descriptors) }
    }

    /// As [`Self::run`], but binding `n` has descriptor `n`. Descriptors refer to the buffers through
    /// [`Self::plain_descriptor`].
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_with_descriptors(
        &mut self,
        program: &Program,
        count: [u32; 3],
        buffers: &mut [impl BorrowMut<Memory>],
        descriptors: &[ImageDescriptor],
    ) -> Result<(), OutOfMemory> {
        let buffers = buffers.iter_mut().map(|buffer| buffer.borrow_mut().record());
        // SAFETY: the buffers are borrowed exclusively, and the caller vouches for the program.
        unsafe { self.run_on_host_memory(program, count, buffers, descriptors) }
    }

    /// As [`Self::run_with_descriptors`], with buffers given as raw host ranges.
    ///
    /// # Safety
    /// As for [`Self::run`], and the buffers must be valid as [`abi`] describes.
    pub(crate) unsafe fn run_on_host_memory(
        &mut self,
        program: &Program,
        count: [u32; 3],
        buffers: impl IntoIterator<Item = abi::Buffer>,
        descriptors: &[ImageDescriptor],
    ) -> Result<(), OutOfMemory> {
        let null = [abi::Buffer::default()];
        let allocations: Vec<_> = null.into_iter().chain(buffers).chain(null).collect();
        // Two null descriptors: one terminates the table, and the other is the padding that a buffer needs.
        const { assert!(size_of::<ImageDescriptor>() >= abi::BUFFER_PADDING) };
        let padded = [descriptors, &[ImageDescriptor::default(); 2]].concat();
        self.clear_tables();
        self.set_table(abi::ALLOCATION_TABLE, table_of(&allocations));
        self.set_table(PLAIN_TABLE, table_of(&padded[..=descriptors.len()]));
        // SAFETY: both tables end in a null record and outlive the dispatch, and the caller vouches for the buffers.
        let result = unsafe { self.dispatch(program, Grid { base: [0; 3], count }) };
        self.clear_tables();
        result
    }
}

impl Variants {
    /// The program for a dispatch with the dispatcher's present tables. Small workgroups are packed, so that they share
    /// waves, if that leaves enough work for all threads.
    ///
    /// # Safety
    /// As for [`Dispatcher::dispatch`].
    pub unsafe fn choose_for_grid(&self, grid: Grid, dispatcher: &Dispatcher) -> Result<&Program, OutOfMemory> {
        let is_worth_packing = |pack_size: u32| {
            let packed = grid.packed(pack_size).workgroups();
            grid.base[0] == 0 && grid.count[0] >= pack_size / 4 && packed >= dispatcher.threads() as u64
        };
        // SAFETY: the caller guarantees that the tables are valid.
        self.choose_packed(unsafe { dispatcher.addresses() }, is_worth_packing)
    }
}

/// Guided self-scheduling: hands out ranges of consecutive workgroups, which shrink with the work that remains.
#[repr(align(128))] // The counter bounces between cores, so it shares its cache lines with nothing else.
struct Chunks {
    next: AtomicU64,
    end: u64,
    parts: u64,
    min_len: u64,
}

impl Chunks {
    fn new(range: Range<u64>, threads: u64, workgroup_nanos: u64) -> Self {
        let fair_share = (range.end - range.start) / threads;
        let min_len = (CHUNK_NANOS / workgroup_nanos).min(fair_share).max(1);
        Self { next: AtomicU64::new(range.start), end: range.end, parts: threads * CHUNKS_PER_THREAD, min_len }
    }

    fn claim(&self) -> Option<Range<u64>> {
        let after = |start: u64| self.end.min(start + ((self.end - start) / self.parts).max(self.min_len));
        let start = self.next.fetch_update(Relaxed, Relaxed, |start| (start < self.end).then(|| after(start))).ok()?;
        Some(start..after(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_visit_every_workgroup_once_in_order() {
        let grid = Grid { base: [10, 20, 30], count: [7, 5, 9] };
        let expected: Vec<_> =
            (30..39).flat_map(|z| (20..25).flat_map(move |y| (10..17).map(move |x| [x, y, z]))).collect();
        for (threads, nanos) in [(2, 1), (2, 500), (3, 1_000_000), (1000, 1)] {
            let chunks = Chunks::new(0..grid.workgroups(), threads, nanos);
            let ids: Vec<_> = std::iter::from_fn(|| chunks.claim()).flat_map(|chunk| grid.ids(chunk)).collect();
            assert_eq!(ids, expected);
        }
    }

    #[test]
    fn a_few_heavy_workgroups_are_handed_out_singly() {
        let chunks = Chunks::new(0..3, 4, 1_000_000);
        assert_eq!(std::iter::from_fn(|| chunks.claim()).collect::<Vec<_>>(), [0..1, 1..2, 2..3]);
    }
}
