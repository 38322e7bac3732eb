//! Resolves handles and device addresses through the tables of [`abi`], as generated code does.

use crate::memory::span::ByteSpan;
use smallvec::SmallVec;
use tachylite::abi::{self, BufferDescriptor, ImageDescriptor};
use tachylite::image::{DescriptorState, StaticState};
use tachylite::ir::Mode;
use tachylite::{Guards, PreparedShader};

/// What [`abi::Header::zeros`] points to. They are words, so that they are aligned for any record.
pub(crate) static ZEROS: [u64; ZERO_BYTES / 8] = [0; _];
const ZERO_BYTES: usize = size_of::<ImageDescriptor>() + abi::BUFFER_PADDING;

/// The table of `records`. The last must be null: out-of-range indices are clamped to it.
pub fn table_of<Record>(records: &[Record]) -> abi::Table {
    abi::Table { records: records.as_ptr() as u64, len: records.len() as u32 - 1, stride: size_of::<Record>() as u32 }
}

/// A table with only its terminating null record.
pub(crate) fn empty_table() -> abi::Table {
    abi::Table { records: ZEROS.as_ptr() as u64, len: 0, stride: size_of::<BufferDescriptor>() as u32 }
}

/// The table of the descriptors of `stride` bytes that fit in an application's memory.
pub fn table_in(memory: abi::Buffer, stride: u32) -> abi::Table {
    match (memory.size / u64::from(stride)).checked_sub(1) {
        Some(last) => abi::Table { records: memory.base, len: last as u32, stride },
        None => empty_table(),
    }
}

/// The tables of a dispatch or a draw, which map handles and device addresses to host memory.
#[derive(Clone, Copy)]
pub(crate) struct AddressMap<'a>(&'a [abi::Table; abi::TABLE_COUNT]);

impl<'a> AddressMap<'a> {
    /// # Safety
    /// The tables, and the buffers in those that hold host addresses, must be valid as [`abi`] describes.
    pub unsafe fn new(tables: &'a [abi::Table; abi::TABLE_COUNT]) -> Self {
        Self(tables)
    }

    /// The guards that shaders need with these allocations.
    #[inline]
    pub fn guards(self) -> Guards {
        let is_used = |table: u32| self.0[table as usize].len != 0;
        Guards { sparse_writes: is_used(abi::PAGE_MAP_TABLE), tails: is_used(abi::TAIL_TABLE) }
    }

    /// The key of a shader's variant: the state of each image descriptor that it uses, and then any guards.
    pub fn static_state(self, shader: &PreparedShader, push_constants: &[u8]) -> SmallVec<[StaticState; 8]> {
        let images = shader.image_handles(push_constants).map(|handle| self.image_state(handle).static_state());
        images.chain(self.guards().key()).collect()
    }

    /// The state of the descriptor with a handle. A part that its table lacks is zeros.
    #[inline]
    pub fn image_state(self, handle: u32) -> DescriptorState {
        // SAFETY: `new` requires the tables to be valid, and the spans are only read.
        let [view, sampler] =
            [Mode::Descriptor, Mode::Sampler].map(|mode| unsafe { ByteSpan::new(self.descriptor_part(handle, mode)) });
        let parts: [[u32; 4]; 3] = view.get_or_zero(std::mem::offset_of!(ImageDescriptor, state));
        let mut state = DescriptorState::of_sampler(&sampler.get_or_zero(0));
        state.0[..parts.as_flattened().len()].copy_from_slice(parts.as_flattened());
        state
    }

    /// A table in which every index gives the record with a handle.
    #[inline]
    pub fn table_from(self, handle: u32) -> abi::Table {
        match self.record_of(handle) {
            _ if handle >> abi::HANDLE_INDEX_BITS < abi::FIRST_DESCRIPTOR_TABLE => empty_table(),
            abi::Buffer { base, size } => abi::Table { records: base, len: 0, stride: size as u32 },
        }
    }

    /// The bytes of record `index` of a table, or of its last if that is out of range.
    #[inline]
    fn record(self, table: u32, index: u32) -> abi::Buffer {
        let abi::Table { records, len, stride } = self.0[table as usize];
        abi::Buffer { base: records + u64::from(index.min(len)) * u64::from(stride), size: stride.into() }
    }

    #[inline]
    fn record_of(self, handle: u32) -> abi::Buffer {
        self.record(handle >> abi::HANDLE_INDEX_BITS, handle % (1 << abi::HANDLE_INDEX_BITS))
    }

    /// The memory of the view or the sampler, as `mode` says, of the descriptor with a handle. It is empty if the table
    /// lacks that part.
    #[inline]
    pub fn descriptor_part(self, handle: u32, mode: Mode) -> abi::Buffer {
        let (abi::Buffer { base, size: stride }, bytes) = (self.record_of(handle), ImageDescriptor::part_bytes(mode));
        let start = if mode == Mode::Sampler { stride & u64::from(ImageDescriptor::VIEW_BYTES) } else { 0 };
        abi::Buffer { base: base + start, size: stride & u64::from(bytes) }
    }

    /// Whether a handle is of a sampler alone, or of something that the compiler has resolved. Neither has an address.
    pub fn has_no_address(self, handle: u32) -> bool {
        handle >> abi::HANDLE_INDEX_BITS == abi::heaps::PLACEHOLDER_TABLE
            || self.record_of(handle).size == u64::from(ImageDescriptor::SAMPLER_BYTES)
    }

    /// The index of the allocation in which the buffer with a handle starts, and its offset there.
    pub fn origin(self, handle: u32) -> [u32; 2] {
        let of_address = |it: BufferDescriptor| [(it.address >> abi::ALLOCATION_SHIFT) as u32, it.address as u32];
        self.descriptor(handle).map_or([handle, 0], of_address)
    }

    /// The descriptor with a handle, unless its table holds host addresses.
    pub fn descriptor(self, handle: u32) -> Option<BufferDescriptor> {
        let is_descriptor = handle >> abi::HANDLE_INDEX_BITS >= abi::FIRST_DESCRIPTOR_TABLE;
        // SAFETY: `new` requires the tables to be valid, and the span is only read.
        is_descriptor.then(|| unsafe { ByteSpan::new(self.record_of(handle)) }.get_or_zero(0))
    }

    /// A record of one of the tables before [`abi::FIRST_DESCRIPTOR_TABLE`].
    #[inline]
    fn host_buffer(self, table: u32, index: u32) -> abi::Buffer {
        // SAFETY: `new` requires valid tables, `record` clamps the index, and these tables hold buffers.
        unsafe { *(self.record(table, index).base as *const abi::Buffer) }
    }

    /// The allocation with an index, including any tail. It is null if there is none.
    #[inline]
    pub fn allocation(self, index: u32) -> abi::Buffer {
        let padded = self.host_buffer(abi::ALLOCATION_TABLE, index);
        let has_tail = self.guards().tails && self.host_buffer(abi::TAIL_TABLE, index).base != 0;
        abi::Buffer { size: padded.size + if has_tail { abi::BUFFER_PADDING as u64 } else { 0 }, ..padded }
    }

    /// The page map of the allocation with an index. It is null if there is none.
    pub fn page_map(self, index: u32) -> abi::Buffer {
        self.host_buffer(abi::PAGE_MAP_TABLE, index)
    }

    /// The memory that a handle names.
    pub fn buffer(self, handle: u32) -> abi::Buffer {
        match self.descriptor(handle) {
            Some(BufferDescriptor { address, size, .. }) => self
                .allocation((address >> abi::ALLOCATION_SHIFT) as u32)
                .subrange((address as u32).into(), size.into()),
            None if handle >> abi::HANDLE_INDEX_BITS == abi::ALLOCATION_TABLE => self.allocation(handle),
            None => self.host_buffer(handle >> abi::HANDLE_INDEX_BITS, handle % (1 << abi::HANDLE_INDEX_BITS)),
        }
    }

    /// The bytes of the memory that a handle names.
    pub fn buffer_span(self, handle: u32) -> ByteSpan<'a> {
        // SAFETY: `new` requires the buffers to be valid.
        unsafe { ByteSpan::new(self.buffer(handle)) }
    }

    /// The bytes from a device address to the end of its allocation.
    #[inline]
    pub fn span(self, address: u64) -> ByteSpan<'a> {
        let index = abi::allocation_of(address);
        // SAFETY: `new` requires the memory of every allocation to be valid.
        unsafe { ByteSpan::new(self.allocation(index)) }
            .skip(address.wrapping_sub(abi::allocation_address(index)) as usize)
    }
}
