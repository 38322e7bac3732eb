//! The interpreter's bounds-checked access to each kind of memory.

use crate::OutOfMemory;
use crate::memory::private_memory::PrivateMemory;
use crate::memory::region::MemoryRegion;
use crate::memory::tables::AddressMap;
use crate::shader::services::PrivateWords;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use tachylite::abi::{Buffer, Header};
use tachylite::image::pages;
use tachylite::ir::{Mode, Shader};

/// Zeroed workgroup memory, and after it each invocation's private memory. All are aligned for any atomic.
pub(super) struct WorkgroupStorage(PrivateMemory);

impl WorkgroupStorage {
    pub(super) fn new(shader: &Shader) -> Result<Self, OutOfMemory> {
        let cells = cells(shader.workgroup_bytes) + shader.invocations() as usize * cells(shader.private_bytes);
        PrivateMemory::new(cells * size_of::<AtomicU64>()).map(Self)
    }

    fn cells(&self) -> &[AtomicU64] {
        // SAFETY: the memory is aligned and initialised, and nothing else reaches it.
        unsafe {
            std::slice::from_raw_parts(self.0.memory.as_ptr().cast(), self.0.memory.size() / size_of::<AtomicU64>())
        }
    }
}

/// Everything that one workgroup can reach.
pub(super) struct Memories<'a> {
    shader: &'a Shader,
    header: &'a Header,
    workgroup: &'a [AtomicU64],
    private: &'a [AtomicU64],
}

fn cells(bytes: u32) -> usize {
    bytes.div_ceil(8) as usize
}

impl<'a> Memories<'a> {
    /// # Safety
    ///
    /// As for [`super::run_workgroup`], for as long as the result lives.
    pub(super) unsafe fn new(shader: &'a Shader, header: &'a Header, storage: &'a WorkgroupStorage) -> Self {
        let (workgroup, private) = storage.cells().split_at(cells(shader.workgroup_bytes));
        Self { shader, header, workgroup, private }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        // SAFETY: the header's addresses are valid.
        unsafe { AtomicU32::from_ptr(self.header.cancel as *mut u32) }.load(Relaxed) != 0
    }

    pub(super) fn addresses(&self) -> AddressMap<'a> {
        // SAFETY: `new` requires the header's tables to be valid.
        unsafe { AddressMap::new(&self.header.tables) }
    }

    /// A view of `words` words of a lane's private memory, if they are in bounds.
    pub(super) fn private_words(&self, lane: usize, offset: u32, words: u32) -> Option<PrivateWords> {
        let (region, offset) = (self.region(Mode::Private, 0, lane), offset & !3);
        // SAFETY: the words are in the lane's own memory, which lasts as long as the workgroup.
        (u64::from(offset) + 4 * u64::from(words) <= region.size())
            .then(|| unsafe { PrivateWords::new(region.base().add(offset as usize).cast(), 1, words) })
    }

    /// The memory that a mode and a handle refer to, for `lane`.
    pub(super) fn region(&self, mode: Mode, handle: u32, lane: usize) -> MemoryRegion<'a> {
        let parts = |buffer: Buffer| (buffer.base as *const u8, buffer.size);
        let (base, size) = match mode {
            Mode::Uniform | Mode::Storage | Mode::Image | Mode::Texture => parts(self.addresses().buffer(handle)),
            Mode::Global | Mode::LevelTable => parts(self.addresses().allocation(handle)),
            Mode::PageMap => parts(self.addresses().page_map(handle)),
            Mode::Descriptor | Mode::Sampler => parts(self.addresses().descriptor_part(handle, mode)),
            Mode::PageCache => (self.header.page_cache as *const u8, pages::CACHE_BYTES.into()),
            Mode::Function | Mode::Private | Mode::CallData | Mode::HitAttribute => {
                let len = cells(self.shader.private_bytes);
                (self.private[lane * len..][..len].as_ptr().cast(), self.shader.private_bytes.into())
            }
            Mode::Workgroup => (self.workgroup.as_ptr().cast(), self.shader.workgroup_bytes.into()),
            Mode::PushConstant => (self.header.push_constants.as_ptr(), self.header.push_constants.len() as u64),
            Mode::Constant => (self.shader.data.as_ptr(), self.shader.data.len() as u64),
            Mode::Generic | Mode::Exchange | Mode::TaskPayload => {
                unreachable!("code to run has no {} memory", mode.name())
            }
        };
        // SAFETY: `new` requires the header's memory to be valid, and the rest is the workgroup's own.
        unsafe { MemoryRegion::new(mode, base, size) }
    }
}
