//! Device memory, which is plain host memory: zeroed when allocated, always mapped and always coherent.
//!
//! The two memory types have the same properties. Only the second can be mapped again into a sparse resource, and only
//! the first gets huge pages.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::file_descriptors;
use crate::physical_device::heap::{ALL_TYPES, HeapReservation, PRIVATE_TYPE, SHARED_TYPE};
use crate::vk;
use std::ffi::{c_int, c_void};
use tachylite::abi;
use tachylite_runtime::os::SharedFile;
use tachylite_runtime::{Allocation, Memory};

const EXHAUSTED: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;

pub struct DeviceMemory {
    pub allocation: Allocation,
    /// The file through which it is shared, if it can be exported.
    pub file: Option<SharedFile>,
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
    unsafe { read_struct(range) }
}

/// As [`read_words`], for any `T` of which all bit patterns are valid.
pub unsafe fn read_struct<T>(range: abi::Buffer) -> Option<T> {
    // SAFETY: the caller's promise.
    (range.size >= size_of::<T>() as u64).then(|| unsafe { (range.base as *const T).read_unaligned() })
}

/// The requirements of a resource of `size` bytes that has no stricter alignment than memory itself.
pub fn requirements(size: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements { size, alignment: Memory::ALIGN as u64, memory_type_bits: ALL_TYPES }
}

pub fn sparse_requirements(size: u64) -> vk::MemoryRequirements {
    let alignment = Memory::SPARSE_PAGE_BYTES as u64;
    let size = size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    vk::MemoryRequirements { size, alignment, memory_type_bits: 1 << SHARED_TYPE }
}

/// The addresses of a sparse resource, to which no memory is bound yet.
pub fn reserve_sparse(device: &Device, size: u64, may_be_partial: bool) -> Result<Allocation> {
    // SAFETY: the driver never borrows the bytes of device memory.
    let memory = unsafe { Memory::sparse(size as usize, may_be_partial) };
    memory.and_then(|memory| device.context.address_space.add(memory)).map_err(|_| EXHAUSTED)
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

pub unsafe fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::DeviceMemory>,
) -> Result {
    let _reservation = HeapReservation::new(info.allocation_size)?;
    let size = usize::try_from(info.allocation_size).map_err(|_| EXHAUSTED)?;
    // SAFETY: the chain is valid.
    let (host, imported, is_exportable) = unsafe {
        (
            ffi::find::<vk::ImportMemoryHostPointerInfoEXT>(info.next).filter(|it| !it.handle_type.is_empty()),
            ffi::find::<vk::ImportMemoryFdInfoKHR>(info.next).filter(|it| !it.handle_type.is_empty()),
            ffi::find::<vk::ExportMemoryAllocateInfo>(info.next).is_some_and(|it| !it.handle_types.is_empty()),
        )
    };
    let file = match imported {
        // SAFETY: the descriptor is open.
        Some(it) => Some(unsafe { file_descriptors::open(device, it.fd, Memory::shared_file_len(size)) }?),
        None if host.is_none() && (is_exportable || info.memory_type_index != PRIVATE_TYPE) => {
            Some(SharedFile::new(Memory::shared_file_len(size)).map_err(|_| EXHAUSTED)?)
        }
        None => None,
    };
    let memory = match (host, &file) {
        (Some(it), _) if it.host_pointer.is_null() || !it.host_pointer.addr().is_multiple_of(Memory::ALIGN) => {
            device.context.messengers.error("the host pointer is null or not aligned");
            return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);
        }
        // SAFETY: the application keeps the memory valid until it frees the allocation.
        (Some(it), _) => unsafe { Memory::borrowed(it.host_pointer.cast(), size) },
        // SAFETY: the driver never borrows the bytes of device memory.
        (None, Some(file)) => unsafe { Memory::shared(file, size) },
        (None, None) => Memory::new(size),
    };
    let allocation = memory.and_then(|memory| device.context.address_space.add(memory)).map_err(|_| EXHAUSTED)?;
    // A process may have few open files, so one is kept only if it may be asked for.
    let file = file.filter(|_| is_exportable || imported.is_some());
    device.create(allocator, out, DeviceMemory { allocation, file, _reservation })?;
    // SAFETY: a successful import takes the descriptor over.
    imported.inspect(|it| unsafe { SharedFile::close(it.fd) });
    Ok(())
}

pub unsafe fn export(device: &Device, info: &vk::MemoryGetFdInfoKHR, out: Out<c_int>) -> Result {
    // SAFETY: the memory is live.
    file_descriptors::export(device, unsafe { DeviceMemory::get(info.memory) }.file.as_ref(), out)
}

/// Vulkan allows this query for no handle type that is offered.
pub fn file_properties(
    _: vk::Device,
    _: vk::ExternalMemoryHandleTypeFlags,
    _: c_int,
    _: &mut vk::MemoryFdPropertiesKHR,
) -> Result {
    Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)
}

pub fn host_pointer_properties(
    _: vk::Device,
    _: vk::ExternalMemoryHandleTypeFlags,
    _: *const c_void,
    out: &mut vk::MemoryHostPointerPropertiesEXT,
) -> Result {
    out.memory_type_bits = 1 << PRIVATE_TYPE;
    Ok(())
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
