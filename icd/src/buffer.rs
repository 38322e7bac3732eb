//! `VkBuffer`: a range of device memory, known both by host address and by device address.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::memory::{self, DeviceMemory};
use crate::physical_device::limits::MAX_ALLOCATION_BYTES;
use crate::vk;
use tachylite::abi;

/// The alignment of an acceleration structure's device address. Vulkan already aligns its offset within the buffer, so
/// only the buffer needs aligning.
const STRUCTURE_ALIGNMENT: u64 = 256;

pub struct Buffer {
    requirements: vk::MemoryRequirements,
    /// The bound memory by host address. It is empty until memory is bound.
    bytes: abi::Buffer,
    /// The same memory by device address, for shaders.
    descriptor: abi::BufferDescriptor,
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
}

unsafe fn requirements_of(info: &vk::BufferCreateInfo) -> vk::MemoryRequirements {
    // SAFETY: the chain is valid.
    let holds_structures = match unsafe { ffi::find::<vk::BufferUsageFlags2CreateInfo>(info.next) } {
        Some(wide) => wide.usage.contains(vk::BufferUsageFlags2::ACCELERATION_STRUCTURE_STORAGE_KHR),
        None => info.usage.contains(vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR),
    };
    let plain = memory::requirements(info.size);
    if holds_structures { vk::MemoryRequirements { alignment: STRUCTURE_ALIGNMENT, ..plain } } else { plain }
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
    let requirements = unsafe { requirements_of(info) };
    let buffer = Buffer { requirements, bytes: abi::Buffer::default(), descriptor: abi::BufferDescriptor::NULL };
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
    buffer.bytes = memory.record().subrange(offset, buffer.requirements.size);
    buffer.descriptor = memory.allocation.descriptor().subrange(offset, buffer.requirements.size);
    Ok(())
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
