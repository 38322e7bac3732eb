//! Runs a compute dispatch: a grid of workgroups, on the calling thread alone or shared with the worker pool.

use crate::memory::tables::{AddressMap, ZEROS, empty_table, table_in, table_of};
use crate::shader::program::{Frame, Runner};
use crate::tasks::cancellation::CancelFlag;
use crate::tasks::graph::{Plan, SHARE_NANOS, TaskGraph};
use crate::tasks::job::Tasks;
use crate::tasks::scratch::Scratch;
use crate::tasks::{epoch, trace};
use crate::{Allocations, Cancellation, Memory, OutOfMemory, Program, Variants, Workers};
use std::borrow::{BorrowMut, Cow};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;
use tachylite::abi::heaps::{Location, WINDOW_TABLES, Window};
use tachylite::abi::{self, BufferDescriptor, ImageDescriptor};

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
    pub(crate) fn ids(self, range: Range<u64>) -> impl Iterator<Item = [u32; 3]> {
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

/// The tables and push constants that shaders see, and the graph of the jobs that run them. The calling thread does its
/// share of each job.
pub struct Dispatcher {
    header: abi::Header,
    /// Past these, the header's tables are empty and its push constants zero.
    used_tables: usize,
    used_push_bytes: usize,
    pub(crate) graph: TaskGraph,
}

impl Dispatcher {
    /// A dispatcher with empty tables and zeroed push constants.
    pub fn new(workers: Arc<Workers>, cancellation: Cancellation) -> Self {
        Self::of_graph(TaskGraph::new(workers, cancellation))
    }

    /// Another empty dispatcher for the same thread. While that waits for the work of one, it helps with the others'.
    pub fn sibling(&self) -> Self {
        Self::of_graph(self.graph.sibling())
    }

    fn of_graph(graph: TaskGraph) -> Self {
        let header = abi::Header {
            cancel: graph.cancellation().address(),
            host: crate::shader::host::entry_address(),
            context: 0,
            zeros: ZEROS.as_ptr() as u64,
            private_memory: 0,
            request: abi::Request::default(),
            workgroup_id: [0; 3],
            workgroup_count: [0; 3],
            tables: [empty_table(); abi::TABLE_COUNT],
            push_constants: [0; abi::PUSH_CONSTANT_BYTES],
            page_cache: 0,
            images: 0,
        };
        Self { header, used_tables: 0, used_push_bytes: 0, graph }
    }

    /// Binds one of the header's tables for the dispatches that follow.
    #[inline]
    pub fn set_table(&mut self, index: u32, table: abi::Table) {
        self.header.tables[index as usize] = table;
        self.used_tables = self.used_tables.max(index as usize + 1);
    }

    /// Binds the tables of a device's allocations. They are valid for as long as the snapshot lives.
    #[inline]
    pub fn set_allocations(&mut self, allocations: &Allocations) {
        allocations.tables().into_iter().for_each(|(index, table)| self.set_table(index, table));
    }

    /// Binds a shader's windows on the descriptor heaps, where the present push constants put them.
    ///
    /// # Safety
    /// The table of allocations must be valid.
    #[inline]
    pub unsafe fn set_windows(&mut self, windows: &[Window]) {
        fn pushed<T: bytemuck::Pod>(header: &abi::Header, offset: u32) -> T {
            let bytes = header.push_constants.get(offset as usize..).and_then(|rest| rest.get(..size_of::<T>()));
            bytes.map_or_else(T::zeroed, bytemuck::pod_read_unaligned)
        }
        for (table, Window { heap, index }) in WINDOW_TABLES.zip(windows) {
            let word: u32 = match index.location {
                Location::Push(offset) => pushed(&self.header, offset),
                // SAFETY: the caller's promise.
                Location::Indirect(address, offset) => unsafe {
                    self.read(pushed(&self.header, address), offset as usize)
                },
                Location::Record(_) | Location::Heap(..) => unreachable!("no window has such an index"),
            };
            let (abi::Table { records, len, stride }, (shift, mask)) =
                (self.header.tables[heap.table() as usize], index.bits.shift_and_mask());
            let whole = abi::Buffer { base: records, size: (u64::from(len) + 1) * u64::from(stride) };
            let start = (word >> shift & mask).wrapping_mul(index.stride) / heap.descriptor_bytes();
            self.set_table(table, table_in(whole.subrange(u64::from(start) * u64::from(stride), u64::MAX), stride));
        }
    }

    /// Empties every table.
    pub fn clear_tables(&mut self) {
        self.header.tables[..std::mem::take(&mut self.used_tables)].fill(empty_table());
    }

    /// The push constants of the dispatches that follow.
    pub fn push_constants_mut(&mut self) -> &mut [u8; abi::PUSH_CONSTANT_BYTES] {
        self.used_push_bytes = abi::PUSH_CONSTANT_BYTES;
        &mut self.header.push_constants
    }

    /// Sets some of the push constants. A draw keeps a copy of no more than have been set.
    #[inline]
    pub fn write_push_constants(&mut self, offset: usize, bytes: &[u8]) {
        self.header.push_constants[offset..][..bytes.len()].copy_from_slice(bytes);
        self.used_push_bytes = self.used_push_bytes.max(offset + bytes.len());
    }

    /// The first tables and push constants: all that differ from those of [`Self::blank_header`].
    pub(crate) fn bindings(&self) -> (&[abi::Table], &[u8]) {
        (&self.header.tables[..self.used_tables], &self.header.push_constants[..self.used_push_bytes])
    }

    /// The header with nothing bound.
    pub(crate) fn blank_header(&self) -> abi::Header {
        abi::Header { tables: [empty_table(); _], push_constants: [0; _], ..self.header }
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
    /// The program must be a [trusted](Program#trust) compute shader or kernel. The tables, and the buffers that it
    /// uses, must be valid as [`abi`] describes.
    pub unsafe fn dispatch(&mut self, program: &Program, grid: Grid) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise lasts as long as the job, and `start_job` does not unwind once that has started.
        let started = unsafe { self.start_job(program, grid, 2) };
        self.finish().and(started)
    }

    /// As [`Self::dispatch`], but it may return while workgroups still run, so that the next dispatch overlaps them.
    ///
    /// # Safety
    /// As for [`Self::dispatch`], until [`Self::finish`] has returned. The program must live as long.
    pub unsafe fn start(&mut self, program: &Program, grid: Grid) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe { self.start_job(program, grid, 1) }
    }

    /// Starts `work` as a task on any thread. It gets a dispatcher of its own, with the present tables and push
    /// constants.
    ///
    /// # Safety
    /// What `work` borrows must stay valid until [`Self::finish`] has returned, even if this thread unwinds.
    pub unsafe fn spawn(
        &mut self,
        name: &str,
        work: impl Fn(&mut Self) -> Result<(), OutOfMemory> + Send + Sync,
    ) -> Result<(), OutOfMemory> {
        let Self { header, used_tables, used_push_bytes, .. } = *self;
        let work = move |graph| {
            let mut child = Self { header, used_tables, used_push_bytes, graph };
            let result = work(&mut child);
            (child.graph, result)
        };
        // SAFETY: the caller's promise.
        unsafe { self.graph.spawn(&name, work) }
    }

    /// Waits for all the work that has been started, whose writes are then visible.
    #[inline]
    pub fn finish(&mut self) -> Result<(), OutOfMemory> {
        self.graph.finish()
    }

    /// Runs the workgroups here while the rest are fewer than `min_shared` or too cheap to share, and makes a job of
    /// any that are left.
    ///
    /// # Safety
    /// As for [`Self::start`].
    unsafe fn start_job(&mut self, program: &Program, grid: Grid, min_shared: u64) -> Result<(), OutOfMemory> {
        self.header.workgroup_count = grid.count;
        let grid = grid.packed(program.pack_size);
        let (total, name) = (grid.workgroups(), fmt::from_fn(|f| write!(f, "dispatch: {}", program.label.unique())));
        if total == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the tables, and the graph keeps the flag alive for as long as it has jobs.
        let flag = unsafe { &*std::ptr::from_ref(CancelFlag::of(&self.header)) };
        let run = move |runner: &mut Runner, range: Range<u64>| {
            for id in grid.ids(range).take_while(|_| !flag.is_raised()) {
                // SAFETY: as above.
                unsafe { runner.run(id) };
            }
        };
        let (mut done, mut nanos) = (0, program.expected_nanos());
        let is_cheap = |left: u64, nanos: u64| left < min_shared || left.saturating_mul(nanos) < SHARE_NANOS;
        let is_alone = total < min_shared || self.graph.threads() == 1 && !trace::is_on();
        if is_alone || is_cheap(total, nanos) {
            let _slice = trace::slice(&name);
            if program.reads_pages || program.calls_routines {
                epoch::advance();
            }
            let mut runner = self.graph.scratch.get::<Frame>()?.prepare(program, &self.header)?;
            if is_alone {
                run(&mut runner, 0..total);
                return Ok(());
            }
            // The cost can depend on the data, so measure it again at growing intervals.
            let start = Instant::now();
            while is_cheap(total - done, nanos) {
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
        }

        let header = self.header;
        let work = move |scratch: &mut Scratch, tasks: &mut Tasks| {
            let mut runner = scratch.get::<Frame>()?.prepare(program, &header)?;
            let (start, mut workgroups) = (Instant::now(), 0);
            while let Some(range) = tasks.claim() {
                workgroups += range.end - range.start;
                run(&mut runner, range);
            }
            // Every thread records its time: one may take all the tasks, and then no other learns the cost.
            program.record_time(workgroups, start.elapsed());
            Ok(())
        };
        let plan = Plan { min_shared_items: 0, ..Plan::of_small_items(&name, nanos) };
        // SAFETY: the caller keeps the program until the job has been waited for.
        unsafe { self.graph.start(plan, move || done..total, work) }.map(drop)
    }

    /// # Safety
    /// The tables, and the buffers that are reached through the result, must be valid as [`abi`] describes.
    pub(crate) unsafe fn addresses(&self) -> AddressMap<'_> {
        // SAFETY: the caller guarantees that the tables are valid.
        unsafe { AddressMap::new(&self.header.tables) }
    }

    pub(crate) fn threads(&self) -> usize {
        self.graph.threads()
    }

    pub(crate) fn header(&self) -> &abi::Header {
        &self.header
    }

    pub(crate) fn cancellation(&self) -> &Cancellation {
        self.graph.cancellation()
    }

    /// The layout for [`Self::run`]: binding `n` of set 0 is buffer `n`.
    pub fn plain_layout(buffers: u32) -> abi::Layout {
        let binding = |binding| abi::Binding { set: 0, binding, first: abi::handle(PLAIN_TABLE, binding), count: 1 };
        Vec::from_iter((0..buffers).map(binding)).into()
    }

    /// The descriptor of all of buffer `n` in [`Self::run`], which is allocation `n + 1`.
    pub const fn plain_descriptor(n: u32) -> BufferDescriptor {
        BufferDescriptor::new(abi::allocation_address(n + 1), u32::MAX)
    }

    /// Runs a program that was lowered against [`Self::plain_layout`], and leaves the tables empty.
    ///
    /// # Safety
    /// The program must be a [trusted](Program#trust) compute shader or kernel. This one is not, so safe code cannot
    /// run it:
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
        let descriptors = [descriptors, &[ImageDescriptor::default()]].concat();
        self.clear_tables();
        self.set_table(abi::ALLOCATION_TABLE, table_of(&allocations));
        self.set_table(PLAIN_TABLE, table_of(&descriptors));
        // SAFETY: both tables end in a null record and outlive the dispatch, and the caller vouches for the buffers.
        let result = unsafe { self.dispatch(program, Grid { base: [0; 3], count }) };
        self.clear_tables();
        result
    }
}

impl Variants {
    /// The program for a dispatch with the dispatcher's present tables and push constants. Small workgroups are packed,
    /// so that they share waves, if that leaves enough work for all threads.
    ///
    /// # Safety
    /// As for [`Dispatcher::dispatch`].
    pub unsafe fn choose_for_grid(
        &self,
        grid: Grid,
        dispatcher: &Dispatcher,
    ) -> Result<Cow<'_, Arc<Program>>, OutOfMemory> {
        let is_worth_packing = |pack_size: u32| {
            let packed = grid.packed(pack_size).workgroups();
            grid.base[0] == 0 && grid.count[0] >= pack_size / 4 && packed >= dispatcher.threads() as u64
        };
        // SAFETY: the caller guarantees that the tables are valid.
        self.choose_packed(unsafe { dispatcher.addresses() }, &dispatcher.header.push_constants, is_worth_packing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_of_a_grid_visit_every_workgroup_once_in_order() {
        let grid = Grid { base: [10, 20, 30], count: [7, 5, 9] };
        let expected = (30..39).flat_map(|z| (20..25).flat_map(move |y| (10..17).map(move |x| [x, y, z])));
        assert!([0..1, 1..7, 7..36, 36..200, 200..315].into_iter().flat_map(|range| grid.ids(range)).eq(expected));
    }
}
