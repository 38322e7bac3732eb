//! Storage buffers that the host can read and write.

use crate::{Error, Gpu, check};
use ash::vk;

/// A storage buffer in mapped, coherent memory.
pub struct Buffer<'a> {
    gpu: &'a Gpu,
    raw: vk::Buffer,
    memory: vk::DeviceMemory,
    mapping: *mut u8,
    pub(crate) size: usize,
    usage: vk::BufferUsageFlags,
}

impl Gpu {
    /// A buffer that holds a copy of `contents`.
    ///
    /// # Panics
    /// If `contents` is empty.
    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<'_>, Error> {
        self.buffer_with_usage(contents, vk::BufferUsageFlags::empty())
    }

    /// As [`Gpu::buffer`], with uses besides storage.
    pub fn buffer_with_usage(&self, contents: &[u8], usage: vk::BufferUsageFlags) -> Result<Buffer<'_>, Error> {
        assert!(!contents.is_empty(), "a Vulkan buffer cannot be empty");
        let (device, size) = (&self.device, contents.len());
        let usage = usage | vk::BufferUsageFlags::STORAGE_BUFFER;
        let (raw, memory) = Default::default();
        let mut buffer = Buffer { gpu: self, raw, memory, mapping: std::ptr::null_mut(), size, usage };
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
            buffer.raw = check("vkCreateBuffer", device.create_buffer(&info, None))?;
            let needs = device.get_buffer_memory_requirements(buffer.raw);
            let memory = self.instance.raw.get_physical_device_memory_properties(self.physical);
            let mapped = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let (index, _) = (0..)
                .zip(memory.memory_types_as_slice())
                .find(|(index, ty)| needs.memory_type_bits >> index & 1 != 0 && ty.property_flags.contains(mapped))
                .expect("Vulkan promises buffers a coherent memory type");
            let mut info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            if usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS) {
                info = info.push_next(&mut addressed);
            }
            buffer.memory = check("vkAllocateMemory", device.allocate_memory(&info, None))?;
            check("vkBindBufferMemory", device.bind_buffer_memory(buffer.raw, buffer.memory, 0))?;
            let mapping = device.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
            buffer.mapping = check("vkMapMemory", mapping)?.cast();
        }
        buffer.write(contents);
        Ok(buffer)
    }
}

impl Buffer<'_> {
    /// The handle, for calls that this crate does not wrap.
    pub fn raw(&self) -> vk::Buffer {
        self.raw
    }

    /// The handle, for a command of `gpu` that needs `usage`. Panics if the buffer does not suit that.
    #[track_caller]
    pub(crate) fn raw_for(&self, gpu: &Gpu, usage: vk::BufferUsageFlags) -> vk::Buffer {
        gpu.assert_owns(self.gpu);
        assert!(self.usage.contains(usage), "a buffer lacks the usage {:#x}", usage.as_raw());
        self.raw
    }

    /// The device address.
    ///
    /// # Panics
    /// If the buffer lacks `SHADER_DEVICE_ADDRESS` usage.
    pub fn address(&self) -> u64 {
        let raw = self.raw_for(self.gpu, vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        // SAFETY: the buffer is live.
        unsafe { self.gpu.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(raw)) }
    }

    /// Replaces the contents.
    ///
    /// # Panics
    /// If the size differs.
    pub fn write(&self, contents: &[u8]) {
        assert_eq!(contents.len(), self.size, "the contents must fit the buffer");
        // SAFETY: the mapping has that size, and the device is idle outside `CommandBatch::run`.
        unsafe { self.mapping.copy_from_nonoverlapping(contents.as_ptr(), self.size) };
    }

    /// A copy of the contents.
    pub fn read(&self) -> Vec<u8> {
        // SAFETY: the mapping has that size, and the device is idle outside `CommandBatch::run`.
        unsafe { std::slice::from_raw_parts(self.mapping, self.size) }.to_vec()
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and batches borrow the buffers that they use.
        unsafe {
            self.gpu.device.destroy_buffer(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}
