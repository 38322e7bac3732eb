//! The contract between a compiled shader and whoever runs it.
//!
//! A shader runs in a *frame*: working memory that the caller owns, aligned to [`FRAME_ALIGN`], which starts with a
//! [`Header`]. Workgroup memory follows at [`WORKGROUP_MEMORY_OFFSET`], and the compiler lays out the rest. One call
//! runs one workgroup. Host addresses appear as `u64`, since this crate never dereferences them.
//!
//! A shader names a buffer by a 32-bit *handle*: a table number and an index into that table. Any handle is safe to
//! use, because the index is clamped to the table's last record. A pointer is a handle (high half) and a byte offset
//! (low half).
//!
//! Only the tables before [`FIRST_DESCRIPTOR_TABLE`] hold host addresses, and the runtime alone writes them. The others
//! hold descriptors, which name memory by *device address*: an index into [`ALLOCATION_TABLE`] and an offset. So any
//! bytes are a safe descriptor, and a descriptor whose memory was freed acts as the null buffer.

pub mod heaps;
pub mod rays;

pub use crate::image::ImageDescriptor;

/// The alignment of a frame.
pub const FRAME_ALIGN: usize = 64;
/// Code that asks for a larger frame than this cannot address all of it, and must not be run.
pub const MAX_FRAME_BYTES: usize = 1 << 30;
/// Where a frame's workgroup memory starts. Before each workgroup, the caller zeroes as much of it as the wave code
/// asks for.
pub const WORKGROUP_MEMORY_OFFSET: usize = size_of::<Header>();
/// The size of push constant memory.
pub const PUSH_CONSTANT_BYTES: usize = 256;
/// How many bytes past the end of any non-empty buffer must be readable. Narrow values are fetched in wider loads.
pub const BUFFER_PADDING: usize = 64;

/// How many tables a handle can name.
pub const TABLE_COUNT: usize = 1 << (32 - HANDLE_INDEX_BITS);
/// The low bits of a handle, which index its table.
pub const HANDLE_INDEX_BITS: u32 = 27;
/// The table of device allocations, as [`Buffer`]s. Its first record is null, so that handle 0 is the null buffer.
pub const ALLOCATION_TABLE: u32 = 0;
/// The table of the [`Buffer`]s that the rasteriser shares with a stage kernel.
pub const RUNTIME_TABLE: u32 = 1;
/// By allocation, the *page map* of a partly resident one: a byte for each page, which is nonzero if it has no memory.
/// The table is empty while there is none.
pub const PAGE_MAP_TABLE: u32 = 2;

/// By allocation, whether it has a *tail*: a record with a base, and no size. Imported host memory has no padding, so
/// its record in [`ALLOCATION_TABLE`] stops [`BUFFER_PADDING`] bytes early, and only the runtime can access the rest.
/// The table is empty while no buffer reaches into a tail.
pub const TAIL_TABLE: u32 = 3;

/// From this table on, records are descriptors.
pub const FIRST_DESCRIPTOR_TABLE: u32 = 4;

/// The size of a page of a sparse resource is `2^SPARSE_PAGE_BITS`.
pub const SPARSE_PAGE_BITS: u32 = 16;

/// Allocations lie `2^ALLOCATION_SHIFT` apart in the device address space. That is four times the maximum size, so an
/// address up to 4 GiB before or after an allocation still identifies it.
pub const ALLOCATION_SHIFT: u32 = 34;

/// The device address of the first byte of an allocation.
pub const fn allocation_address(index: u32) -> u64 {
    (index as u64) << ALLOCATION_SHIFT
}

/// The index of the allocation that a device address is in, or near.
pub const fn allocation_of(address: u64) -> u32 {
    (address.wrapping_add(1 << 32) >> ALLOCATION_SHIFT) as u32
}

/// The handle of record `index` in table `table`.
pub const fn handle(table: u32, index: u32) -> u32 {
    table << HANDLE_INDEX_BITS | index
}

/// A range of memory that a shader may read and write. All zeros is the null buffer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    /// The host address of the first byte.
    pub base: u64,
    /// The size in bytes, below 2^32.
    pub size: u64,
}

impl Buffer {
    /// At most `size` bytes from `offset` on, so `VK_WHOLE_SIZE` needs no special case. An empty range is null.
    pub fn subrange(self, offset: u64, size: u64) -> Self {
        match size.min(self.size.saturating_sub(offset)) {
            0 => Self::default(),
            size => Self { base: self.base + offset, size },
        }
    }
}

/// A range of device memory. Shaders see the part of it that lies in a live allocation.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct BufferDescriptor {
    /// The device address of the first byte.
    pub address: u64,
    /// The size in bytes.
    pub size: u32,
    /// Nonzero once the application has written the descriptor. Checked mode reports the use of an unwritten
    /// descriptor.
    pub is_written: u32,
}

impl BufferDescriptor {
    /// The null descriptor of `VK_EXT_robustness2`, which counts as written.
    pub const NULL: Self = Self::new(0, 0);

    /// The descriptor of `size` bytes at `address`.
    pub const fn new(address: u64, size: u32) -> Self {
        Self { address, size, is_written: 1 }
    }

    /// At most `size` bytes from `offset` on.
    pub fn subrange(self, offset: u64, size: u64) -> Self {
        let offset = offset.min(self.size.into());
        Self {
            address: self.address.wrapping_add(offset),
            size: size.min(u64::from(self.size) - offset) as u32,
            ..self
        }
    }
}

/// An array of records: [`Buffer`]s or descriptors.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    /// The host address of `len + 1` records. The last is all zeros, unless they are the application's memory. An unused
    /// table has only that null record.
    pub records: u64,
    /// The index of the last record, to which greater ones are clamped.
    pub len: u32,
    /// The size of a record, which says what a descriptor has: only a [`BufferDescriptor`], the view that starts an
    /// [`ImageDescriptor`], the sampler that ends it, or the whole. A part that it lacks reads as zeros.
    pub stride: u32,
}

/// The arguments of a call from a wave to the runtime. The service reads and writes words of the lanes' private memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// The number of a [`crate::ir::Service`].
    pub service: u32,
    /// How many words each lane passes.
    pub words: u32,
    /// The lanes in the wave. The words are interleaved: word `w` of lane `l` is at index `w * lanes + l`.
    pub lanes: u32,
    /// The local invocation index of the wave's first lane.
    pub first: u32,
    /// The mask of the lanes that make the request.
    pub active: u32,
    /// The host address of the words, low half first.
    pub address: [u32; 2],
}

impl Request {
    /// The host address of the words.
    #[inline]
    pub fn words_address(&self) -> u64 {
        // The halves were just stored apart. Loading them as one would stall until both stores had retired.
        u64::from(std::hint::black_box(self.address[0])) | u64::from(self.address[1]) << 32
    }
}

/// The words of a request for an access that may lie in a [tail](TAIL_TABLE).
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct TailRequest {
    /// The operand, low half first, which the result replaces.
    pub value: [u32; 2],
    /// What a compare-and-exchange expects.
    pub expected: [u32; 2],
    /// The buffer.
    pub handle: u32,
    /// The offset in it.
    pub offset: u32,
    /// The low half of an encoded [`crate::ir::Access`]. One of no bytes asks for the buffer's size.
    pub access: u32,
}

/// The start of a frame: the arguments that the caller passes to the shader.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The host address of a 32-bit cancellation flag. Loops poll the flag, and the shader returns early once it is
    /// set.
    pub cancel: u64,
    /// The host address of a [`crate::backend::FrameFn`] that serves [`Self::request`].
    pub host: u64,
    /// Opaque data for [`Self::host`]. Generated code never touches it.
    pub context: u64,
    /// The host address of a block of zeros as large as an [`ImageDescriptor`] plus [`BUFFER_PADDING`].
    pub zeros: u64,
    /// The host address of the shader's private memory, if that is too large for the frame; see
    /// [`crate::backend::Code::private_bytes`]. It is aligned like a frame, and may hold anything.
    pub private_memory: u64,
    /// The shader writes this before it calls [`Self::host`].
    pub request: Request,
    /// The workgroup to run, including the base of `vkCmdDispatchBase`.
    pub workgroup_id: [u32; 3],
    /// The size of the dispatch.
    pub workgroup_count: [u32; 3],
    /// The tables that handles select.
    pub tables: [Table; TABLE_COUNT],
    /// Push constant memory.
    pub push_constants: [u8; PUSH_CONSTANT_BYTES],
    /// The host address of the thread's [page cache](crate::image::pages), if the shader reads compressed images.
    pub page_cache: u64,
    /// Opaque data for the requests of image instructions. Generated code never touches it.
    pub images: u64,
}

/// Where the descriptors of one binding live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The descriptor set number in the shader.
    pub set: u32,
    /// The binding number in the shader.
    pub binding: u32,
    /// The handle of the first descriptor. The others follow it.
    pub first: u32,
    /// The number of descriptors. An index past them gives the null buffer.
    pub count: u32,
}

/// What the compiler knows of a pipeline layout. A binding that is not listed is the null buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The bindings, in any order.
    pub bindings: Vec<Binding>,
    /// For a shader that uses descriptor heaps, what takes the place of bindings.
    pub heap_mappings: Option<Vec<heaps::Mapping>>,
}

impl From<Vec<Binding>> for Layout {
    fn from(bindings: Vec<Binding>) -> Self {
        Self { bindings, heap_mappings: None }
    }
}
