//! Resolves handles and device addresses through the tables of [`abi`], as generated code does.

use crate::memory::span::ByteSpan;
use smallvec::SmallVec;
use tachylite::PreparedShader;
use tachylite::abi::{self, BufferDescriptor, ImageDescriptor};
use tachylite::image::{DescriptorState, StaticState};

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

/// The tables of a dispatch or a draw, which map handles and device addresses to host memory.
#[derive(Clone, Copy)]
pub(crate) struct AddressMap<'a>(&'a [abi::Table; abi::TABLE_COUNT]);

impl<'a> AddressMap<'a> {
    /// # Safety
    /// The tables, and the buffers in those that hold host addresses, must be valid as [`abi`] describes.
    pub unsafe fn new(tables: &'a [abi::Table; abi::TABLE_COUNT]) -> Self {
        Self(tables)
    }

    /// For each image descriptor that a shader uses, the state that its variants are specialised on.
    pub fn static_state(self, shader: &PreparedShader) -> SmallVec<[StaticState; 8]> {
        shader.image_handles().iter().map(|&handle| self.image_state(handle).static_state()).collect()
    }

    /// The state of the image descriptor with a handle, or of the null descriptor if its table holds none.
    #[inline]
    pub fn image_state(self, handle: u32) -> DescriptorState {
        self.descriptor_bytes(handle).get_or_zero(std::mem::offset_of!(ImageDescriptor, state))
    }

    /// A table in which every index gives the image descriptor with a handle.
    #[inline]
    pub fn table_from(self, handle: u32) -> abi::Table {
        match self.image_descriptor(handle) {
            abi::Buffer { size: 0, .. } => empty_table(),
            abi::Buffer { base, size } => abi::Table { records: base, len: 0, stride: size as u32 },
        }
    }

    /// The bytes of record `index` of a table, or of the null record if that is out of range.
    #[inline]
    fn record(self, table: u32, index: u32) -> abi::Buffer {
        let abi::Table { records, len, stride } = self.0[table as usize];
        abi::Buffer { base: records + u64::from(index.min(len)) * u64::from(stride), size: stride.into() }
    }

    #[inline]
    fn record_of(self, handle: u32) -> abi::Buffer {
        self.record(handle >> abi::HANDLE_INDEX_BITS, handle % (1 << abi::HANDLE_INDEX_BITS))
    }

    /// The memory of the [`ImageDescriptor`] with a handle. It is empty if the table holds none.
    #[inline]
    pub fn image_descriptor(self, handle: u32) -> abi::Buffer {
        Some(self.record_of(handle)).filter(|it| it.size == size_of::<ImageDescriptor>() as u64).unwrap_or_default()
    }

    #[inline]
    fn descriptor_bytes(self, handle: u32) -> ByteSpan<'a> {
        // SAFETY: `new` requires the tables to be valid, and the span is only read.
        unsafe { ByteSpan::new(self.image_descriptor(handle)) }
    }

    /// The descriptor with a handle, unless its table holds host addresses.
    pub fn descriptor(self, handle: u32) -> Option<BufferDescriptor> {
        let is_descriptor = handle >> abi::HANDLE_INDEX_BITS >= abi::FIRST_DESCRIPTOR_TABLE;
        // SAFETY: `new` requires the tables to be valid, and the span is only read.
        is_descriptor.then(|| unsafe { ByteSpan::new(self.record_of(handle)) }.get_or_zero(0))
    }

    /// The allocation with an index. It is null if there is none.
    #[inline]
    pub fn allocation(self, index: u32) -> abi::Buffer {
        // SAFETY: `new` requires a valid allocation table, and `record` clamps the index to it.
        unsafe { *(self.record(abi::ALLOCATION_TABLE, index).base as *const abi::Buffer) }
    }

    /// The memory that a handle names.
    pub fn buffer(self, handle: u32) -> abi::Buffer {
        match self.descriptor(handle) {
            Some(BufferDescriptor { address, size, .. }) => self
                .allocation((address >> abi::ALLOCATION_SHIFT) as u32)
                .subrange((address as u32).into(), size.into()),
            // SAFETY: `new` requires valid tables, and the records of a table without descriptors are buffers.
            None => unsafe { *(self.record_of(handle).base as *const abi::Buffer) },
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
