//! The interpreter's bounds-checked access to each kind of memory. It dereferences addresses nowhere else.

use crate::OutOfMemory;
use crate::memory::private_memory::PrivateMemory;
use crate::memory::tables::AddressMap;
use crate::shader::services::PrivateWords;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use tachylite::abi::{Buffer, Header};
use tachylite::image::pages;
use tachylite::ir::{AtomicOp, Mode, Shader, Type, evaluate};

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
        let (MemoryRegion { base, size, .. }, offset) = (self.region(Mode::Private, 0, lane), offset & !3);
        // SAFETY: the words are in the lane's own memory, which lasts as long as the workgroup.
        (u64::from(offset) + 4 * u64::from(words) <= size)
            .then(|| unsafe { PrivateWords::new(base.add(offset as usize).cast(), 1, words) })
    }

    /// The memory that a mode and a handle refer to, for `lane`.
    pub(super) fn region(&self, mode: Mode, handle: u32, lane: usize) -> MemoryRegion<'a> {
        let parts = |buffer: Buffer| (buffer.base as *const u8, buffer.size);
        let (base, size) = match mode {
            Mode::Uniform | Mode::Storage | Mode::Image | Mode::Texture | Mode::Sampler => {
                parts(self.addresses().buffer(handle))
            }
            Mode::Global => parts(self.addresses().allocation(handle)),
            Mode::Descriptor => parts(self.addresses().image_descriptor(handle)),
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
        MemoryRegion { mode, base: base.cast_mut(), size, lifetime: PhantomData }
    }
}

/// `size` readable bytes, which are also writable unless the mode is read-only. Other threads may be using them.
pub(super) struct MemoryRegion<'a> {
    mode: Mode,
    base: *mut u8,
    size: u64,
    lifetime: PhantomData<&'a [u8]>,
}

/// Splits an access into one or two pieces of at most a word, each bounded separately. Gives each piece's offset, its
/// size, and its shift within the value.
fn pieces(offset: u32, bytes: u8) -> impl Iterator<Item = (u32, u8, u32)> {
    (0..bytes.into()).step_by(4).map(move |at| (offset.wrapping_add(at), bytes.min(4), 8 * at))
}

impl MemoryRegion<'_> {
    fn address(&self, offset: u32, bytes: u8) -> Option<*mut u8> {
        let offset = if self.mode.is_per_invocation() { offset & !3 } else { offset };
        (u64::from(offset) + u64::from(bytes) <= self.size).then(|| self.base.wrapping_add(offset as usize))
    }

    fn writable_address(&self, offset: u32, bytes: u8) -> Option<*mut u8> {
        self.address(offset, bytes).filter(|_| !self.mode.is_read_only())
    }

    pub(super) fn read(&self, offset: u32, bytes: u8, ty: Type) -> u64 {
        let mut bits = 0;
        for (offset, bytes, shift) in pieces(offset, bytes) {
            let Some(address) = self.address(offset, bytes) else { continue };
            // SAFETY: the bytes are in the region, a word is aligned, and relaxed loads suit read-only memory too.
            let piece = unsafe {
                if bytes == 4 && address.cast::<u32>().is_aligned() {
                    AtomicU32::from_ptr(address.cast()).load(Relaxed)
                } else {
                    let byte = |at| u32::from(AtomicU8::from_ptr(address.add(at)).load(Relaxed));
                    (0..bytes.into()).rfold(0, |piece, at| piece << 8 | byte(at))
                }
            };
            bits |= u64::from(piece) << shift;
        }
        if ty == Type::Bool { (bits != 0).into() } else { bits & ty.mask() }
    }

    pub(super) fn write(&self, offset: u32, bytes: u8, bits: u64) {
        for (offset, bytes, shift) in pieces(offset, bytes) {
            let Some(address) = self.writable_address(offset, bytes) else { continue };
            let piece = (bits >> shift) as u32;
            // SAFETY: the bytes are in the region and writable, and a word is aligned.
            unsafe {
                if bytes == 4 && address.cast::<u32>().is_aligned() {
                    AtomicU32::from_ptr(address.cast()).store(piece, Relaxed);
                } else {
                    for at in 0..bytes.into() {
                        AtomicU8::from_ptr(address.add(at)).store(piece.to_le_bytes()[at], Relaxed);
                    }
                }
            }
        }
    }

    /// An atomic operation on a 32 or 64-bit `ty`. Gives the old value.
    pub(super) fn update(&self, offset: u32, op: AtomicOp, ty: Type, operand: u64, expected: u64) -> u64 {
        let bytes = if ty.bits() == 64 { 8 } else { 4 };
        let is_aligned = |address: &*mut u8| (address.addr() | offset as usize).is_multiple_of(bytes.into());
        let Some(address) = self.writable_address(offset, bytes).filter(is_aligned) else { return 0 };
        let next = |old: u64| match op.combiner() {
            Some(combiner) => evaluate(combiner, ty, ty, [old, operand, 0]),
            None if op == AtomicOp::CompareExchange && old != expected => old,
            None => operand,
        };
        // SAFETY: the bytes are in the region, writable and aligned.
        unsafe {
            if bytes == 8 {
                AtomicU64::from_ptr(address.cast()).update(SeqCst, SeqCst, next)
            } else {
                AtomicU32::from_ptr(address.cast()).update(SeqCst, SeqCst, |old| next(old.into()) as u32).into()
            }
        }
    }
}
