//! A shader's loads, stores and atomic operations, done by the runtime. They touch no byte but those that they name.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use tachylite::ir::{AtomicOp, Mode, Type, evaluate};

/// `size` readable bytes, which are also writable unless the mode is read-only. Other threads may be using them.
pub(crate) struct MemoryRegion<'a> {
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
    /// # Safety
    /// The bytes must be readable for the region's lifetime, and writable unless the mode is read-only.
    pub unsafe fn new(mode: Mode, base: *const u8, size: u64) -> Self {
        Self { mode, base: base.cast_mut(), size, lifetime: PhantomData }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn base(&self) -> *mut u8 {
        self.base
    }

    fn address(&self, offset: u32, bytes: u8) -> Option<*mut u8> {
        let offset = if self.mode.is_per_invocation() { offset & !3 } else { offset };
        (u64::from(offset) + u64::from(bytes) <= self.size).then(|| self.base.wrapping_add(offset as usize))
    }

    fn writable_address(&self, offset: u32, bytes: u8) -> Option<*mut u8> {
        self.address(offset, bytes).filter(|_| !self.mode.is_read_only())
    }

    pub fn read(&self, offset: u32, bytes: u8, ty: Type) -> u64 {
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

    pub fn write(&self, offset: u32, bytes: u8, bits: u64) {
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
    pub fn update(&self, offset: u32, op: AtomicOp, ty: Type, operand: u64, expected: u64) -> u64 {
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
