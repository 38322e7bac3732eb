//! `VkBuffer`: a range of device memory, known both by host address and by device address.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::memory::{self, DeviceMemory};
use crate::physical_device::limits::MAX_ALLOCATION_BYTES;
use crate::vk::{self, BufferUsageFlags2 as Usage};
use tachylite::abi;
use tachylite_runtime::Allocation;

/// The alignment of an acceleration structure's device address. Vulkan already aligns its offset within the buffer, so
/// only the buffer needs aligning.
const STRUCTURE_ALIGNMENT: u64 = 256;

pub struct Buffer {
    requirements: vk::MemoryRequirements,
    /// The bound memory by host address. It is empty until memory is bound.
    bytes: abi::Buffer,
    /// The same memory by device address, for shaders.
    descriptor: abi::BufferDescriptor,
    usage: Usage,
    size: u64,
    /// The addresses of a sparse buffer.
    pub sparse: Option<Allocation>,
}
object!(Buffer, vk::Buffer);

impl Buffer {
    /// The descriptor of at most `size` bytes from `offset` on.
    pub fn descriptor(&self, offset: u64, size: u64) -> abi::BufferDescriptor {
        self.descriptor.subrange(offset, size)
    }

    /// The host memory of `size` bytes from `offset` on, clamped to the buffer.
    pub fn range(&self, offset: u64, size: u64) -> abi::Buffer {
        self.bytes.subrange(offset, size)
    }

    fn place(&mut self, allocation: &Allocation, offset: u64) -> Result {
        // Only the runtime accesses such a buffer, by host address and with no wider loads.
        let needs_no_padding = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER;
        if !needs_no_padding.contains(self.usage) {
            allocation.expose(offset.saturating_add(self.size)).map_err(ffi::no_memory)?;
        }
        self.bytes = allocation.memory().record().subrange(offset, self.size);
        self.descriptor = allocation.descriptor().subrange(offset, self.size);
        Ok(())
    }
}

unsafe fn usage_of(info: &vk::BufferCreateInfo) -> Usage {
    // SAFETY: the chain is valid.
    let wide = unsafe { ffi::find::<vk::BufferUsageFlags2CreateInfo>(info.next) };
    wide.map_or(Usage::from_bits_truncate(info.usage.bits().into()), |wide| wide.usage)
}

unsafe fn requirements_of(info: &vk::BufferCreateInfo) -> vk::MemoryRequirements {
    let plain = memory::requirements(info.size);
    // SAFETY: the structure is valid.
    match unsafe { usage_of(info) }.contains(Usage::ACCELERATION_STRUCTURE_STORAGE_KHR) {
        _ if info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING) => memory::sparse_requirements(info.size),
        true => vk::MemoryRequirements { alignment: STRUCTURE_ALIGNMENT, ..plain },
        false => plain,
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::BufferCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Buffer>,
) -> Result {
    if info.size > MAX_ALLOCATION_BYTES {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    }
    // SAFETY: the structure is valid.
    let (requirements, usage) = unsafe { (requirements_of(info), usage_of(info)) };
    let (bytes, descriptor) = (abi::Buffer::default(), abi::BufferDescriptor::NULL);
    let mut buffer = Buffer { requirements, bytes, descriptor, usage, size: info.size, sparse: None };
    if info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING) {
        let addresses =
            memory::reserve_sparse(device, info.size, info.flags.contains(vk::BufferCreateFlags::SPARSE_RESIDENCY))?;
        buffer.place(&addresses, 0)?;
        buffer.sparse = Some(addresses);
    }
    device.create(allocator, out, buffer)
}

pub fn requirements(_: vk::Device, buffer: &Buffer, out: Out<vk::MemoryRequirements>) {
    out.write(buffer.requirements);
}

pub unsafe fn requirements2(
    _: vk::Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    // SAFETY: the buffer is live and the chain is valid.
    unsafe { memory::fill_requirements(Buffer::get(info.buffer).requirements, out) }
}

pub unsafe fn requirements_for_info(
    _: vk::Device,
    info: &vk::DeviceBufferMemoryRequirements,
    out: &mut vk::MemoryRequirements2,
) {
    // SAFETY: the create info and the chain are valid.
    unsafe { memory::fill_requirements(requirements_of(&*ffi::required(info.create_info.cast_mut())), out) }
}

pub fn bind(_: vk::Device, buffer: &mut Buffer, memory: &DeviceMemory, offset: u64) -> Result {
    buffer.place(&memory.allocation, offset)
}

pub unsafe fn bind2(device: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> Result {
    // SAFETY: the array and its handles are valid, and the buffers are externally synchronised.
    unsafe {
        memory::bind_each(
            ffi::slice(infos, count),
            |info| info.next,
            |info| bind(device, Buffer::get_mut(info.buffer), DeviceMemory::get(info.memory), info.memory_offset),
        )
    }
}

pub unsafe fn device_address(_: vk::Device, info: &vk::BufferDeviceAddressInfo) -> u64 {
    // SAFETY: the buffer is live.
    unsafe { Buffer::get(info.buffer) }.descriptor.address
}
