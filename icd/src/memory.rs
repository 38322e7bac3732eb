//! Device memory, which is plain host memory: zeroed when allocated, always mapped and always coherent.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::physical_device::heap::HeapReservation;
use crate::vk;
use std::ffi::c_void;
use tachylite::abi;
use tachylite_runtime::{Allocation, Memory};

pub struct DeviceMemory {
    pub allocation: Allocation,
    _reservation: HeapReservation,
}
object!(DeviceMemory, vk::DeviceMemory);

impl DeviceMemory {
    /// The whole allocation, by host address.
    pub fn record(&self) -> abi::Buffer {
        self.allocation.memory().record()
    }
}

/// Reads the first `N` 32-bit words of a range, or returns `None` if it is too short.
///
/// # Safety
/// The range's memory must be alive.
pub unsafe fn read_words<const N: usize>(range: abi::Buffer) -> Option<[u32; N]> {
    // SAFETY: the caller's promise.
    (range.size >= size_of::<[u32; N]>() as u64).then(|| unsafe { (range.base as *const [u32; N]).read_unaligned() })
}

/// The requirements of a resource of `size` bytes that has no stricter alignment than memory itself.
pub fn requirements(size: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements { size, alignment: Memory::ALIGN as u64, memory_type_bits: 1 }
}

/// Answers a query for a resource's requirements.
pub unsafe fn fill_requirements(requirements: vk::MemoryRequirements, out: &mut vk::MemoryRequirements2) {
    out.memory_requirements = requirements;
    // SAFETY: the chain is valid.
    if let Some(dedicated) = unsafe { ffi::find_mut::<vk::MemoryDedicatedRequirements>(out.next) } {
        dedicated.prefers_dedicated_allocation = vk::FALSE;
        dedicated.requires_dedicated_allocation = vk::FALSE;
    }
}

pub fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::DeviceMemory>,
) -> Result {
    const EXHAUSTED: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    let _reservation = HeapReservation::new(info.allocation_size)?;
    let size = usize::try_from(info.allocation_size).map_err(|_| EXHAUSTED)?;
    let allocation = device.context.address_space.allocate(size).map_err(|_| EXHAUSTED)?;
    device.create(allocator, out, DeviceMemory { allocation, _reservation })
}

pub fn map(
    _: vk::Device,
    memory: &DeviceMemory,
    offset: u64,
    _: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> Result {
    out.write(memory.allocation.memory().as_ptr().wrapping_add(offset as usize).cast());
    Ok(())
}

pub unsafe fn map2(device: vk::Device, info: &vk::MemoryMapInfo, out: Out<*mut c_void>) -> Result {
    // SAFETY: the memory is live.
    map(device, unsafe { DeviceMemory::get(info.memory) }, info.offset, info.size, info.flags, out)
}

pub fn unmap(_: vk::Device, _: vk::DeviceMemory) {}

pub fn unmap2(_: vk::Device, _: &vk::MemoryUnmapInfo) -> Result {
    Ok(())
}

/// A priority says which memory should leave the device's heap first, and there is no other heap for it to go to.
pub fn set_priority(_: vk::Device, _: vk::DeviceMemory, _: f32) {}

/// Binds each of several resources, even after one has failed, and fills in any `VkBindMemoryStatus` of its chain.
pub unsafe fn bind_each<Info>(
    infos: &[Info],
    chain: impl Fn(&Info) -> *const c_void,
    bind: impl Fn(&Info) -> Result,
) -> Result {
    let mut outcome = Ok(());
    for info in infos {
        let bound = bind(info);
        // SAFETY: the chain is valid, and a status has room for its result.
        unsafe {
            if let Some(status) = ffi::find::<vk::BindMemoryStatus>(chain(info)) {
                ffi::required(status.result).write(bound.err().unwrap_or(vk::Result::SUCCESS));
            }
        }
        outcome = outcome.and(bound);
    }
    outcome
}

/// Both `vkFlushMappedMemoryRanges` and `vkInvalidateMappedMemoryRanges`, which have nothing to do.
pub fn make_coherent(_: vk::Device, _: u32, _: *const vk::MappedMemoryRange) -> Result {
    Ok(())
}

pub fn commitment(_: vk::Device, memory: &DeviceMemory, out: Out<u64>) {
    out.write(memory.record().size);
}

pub fn peer_features(_: vk::Device, _: u32, _: u32, _: u32, out: Out<vk::PeerMemoryFeatureFlags>) {
    use vk::PeerMemoryFeatureFlags as Flags;
    out.write(Flags::COPY_SRC | Flags::COPY_DST | Flags::GENERIC_SRC | Flags::GENERIC_DST);
}

/// Addresses cannot be captured and replayed.
pub fn opaque_capture_address<Info>(_: vk::Device, _: *const Info) -> u64 {
    0
}
