//! The contract between a compiled shader and whoever runs it.
//!
//! A shader runs in a *frame*: memory of the caller's, aligned to [`FRAME_ALIGN`], that starts with a [`Header`].
//! Workgroup memory follows at [`WORKGROUP_MEMORY_OFFSET`], and the rest is the shader's own. One call runs one
//! workgroup. Host addresses appear as `u64`, since this crate never follows them.
//!
//! A shader names a buffer by a 32-bit *handle*: a table and an index into it. Any handle is safe to use, because
//! the index is clamped to the table's closing null record. A pointer is a handle (high half) and a byte offset (low
//! half), and a device address is such a pointer into [`ALLOCATION_TABLE`].

pub mod rays;

/// The alignment of a frame.
pub const FRAME_ALIGN: usize = 64;
/// Code that asks for a larger frame than this cannot address all of it, and must not be run.
pub const MOST_FRAME_BYTES: usize = 1 << 30;
/// Where a frame's workgroup memory starts. The caller zeroes it before each workgroup.
pub const WORKGROUP_MEMORY_OFFSET: usize = size_of::<Header>();
/// The size of push constant memory.
pub const PUSH_CONSTANT_BYTES: usize = 256;
/// How many bytes past the end of any non-empty buffer must be readable. Narrow values are fetched in wider loads.
pub const BUFFER_PADDING: usize = 64;

/// How many tables a handle can name.
pub const TABLE_COUNT: usize = 16;
/// The low bits of a handle, which index its table.
pub const HANDLE_INDEX_BITS: u32 = 28;
/// The table of device allocations. Its first record is null, so that handle 0 is the null buffer.
pub const ALLOCATION_TABLE: u32 = 0;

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
    /// A null descriptor that the application wrote. Only checked mode tells it from one that was never written.
    pub const EMPTY: Self = Self { base: FRAME_ALIGN as u64, size: 0 };
}

/// An array of [`Buffer`] records.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// The host address of `len + 1` records, the last of them null. An unused table has just that one.
    pub records: u64,
    /// The number of records before the closing one, below 2^28.
    pub len: u64,
}

/// What a wave asks of the runtime, for some words of its private memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// The number of a [`crate::ir::Service`].
    pub service: u32,
    /// How many words each lane has.
    pub words: u32,
    /// The lanes in the wave. One word of all of them lies together.
    pub lanes: u32,
    /// The index in the workgroup of the wave's first invocation.
    pub first: u32,
    /// A bit for each lane that asks.
    pub active: u32,
    /// Where the words start in the frame.
    pub offset: u32,
}

/// The start of a frame: what the caller tells the shader.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The host address of a 32-bit word. Loops poll it, and the shader returns early once it is not zero.
    pub cancel: u64,
    /// The host address of an `extern "sysv64" fn(frame: *mut u8)` that serves [`Self::request`].
    pub host: u64,
    /// The runtime's own, for what that function needs to know.
    pub context: u64,
    /// The shader writes this before it calls [`Self::host`].
    pub request: Request,
    /// The workgroup to run, including any base.
    pub workgroup_id: [u32; 3],
    /// The size of the dispatch.
    pub workgroup_count: [u32; 3],
    /// The tables that handles select.
    pub tables: [Table; TABLE_COUNT],
    /// Push constant memory.
    pub push_constants: [u8; PUSH_CONSTANT_BYTES],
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
    /// The number of descriptors. A larger index gives the null buffer.
    pub count: u32,
}

/// What the compiler knows of a pipeline layout. A binding that is not listed is the null buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The bindings, in any order.
    pub bindings: Vec<Binding>,
}
