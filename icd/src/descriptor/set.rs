//! The storage of a descriptor set.

use super::layout::{DescriptorClass, LayoutBinding, SetLayout};
use crate::Result;
use crate::ffi::object;
use crate::vk;
use std::sync::Arc;
use tachylite::abi::{self, BufferDescriptor, ImageDescriptor};
use tachylite_runtime::{AddressSpace, Allocation, Memory};

/// The alignment of an inline uniform block in its set's allocation.
const BLOCK_ALIGN: u32 = 16;

/// A buffer descriptor as the application wrote it, before any dynamic offset.
#[derive(Clone, Copy)]
pub struct BufferRange {
    /// From the descriptor's offset to the end of its buffer.
    pub rest: BufferDescriptor,
    /// The size that was asked for.
    pub size: u32,
}

impl BufferRange {
    /// The descriptor that shaders see, with a dynamic offset applied.
    pub fn descriptor(self, offset: u32) -> BufferDescriptor {
        self.rest.subrange(offset.into(), self.size.into())
    }
}

impl From<BufferDescriptor> for BufferRange {
    fn from(rest: BufferDescriptor) -> Self {
        Self { rest, size: rest.size }
    }
}

/// The value of one array element of a binding.
#[derive(Clone, Copy)]
pub enum DescriptorValue<'a> {
    /// A buffer, or the buffer range that holds an acceleration structure.
    Buffer(BufferRange),
    /// A byte of an inline uniform block.
    Byte(u8),
    /// An image view, a sampler, both, or a texel buffer.
    Image(&'a ImageDescriptor),
}

/// A set as shaders see it: a table of descriptors. It is valid while the set is alive.
#[derive(Clone, Copy)]
pub struct BoundSet {
    pub table: abi::Table,
}

impl BoundSet {
    /// A pointer to the record at `index`. Every kind of record starts with a [`BufferDescriptor`].
    fn record(&self, index: u32) -> Option<*mut BufferDescriptor> {
        let abi::Table { records, len, stride } = self.table;
        (index < len).then(|| (records + u64::from(index) * u64::from(stride)) as *mut BufferDescriptor)
    }
}

/// A `VkDescriptorSet`. With update-after-bind, shaders may read some descriptors while the application writes others,
/// so its memory is accessed only through raw pointers.
pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// The dynamic buffers' [`BufferRange`]s, followed by the table and its final null descriptor.
    memory: Memory,
    /// The contents of the inline uniform blocks. They are kept out of `memory` because they need a device address, and
    /// a shader can write to anything that has one.
    inline_blocks: Option<Allocation>,
    pub bound: BoundSet,
}
object!(DescriptorSet, vk::DescriptorSet);

impl DescriptorSet {
    /// A set of unwritten descriptors, with `variable_count` elements in the binding that has a variable count.
    pub fn new(layout: Arc<SetLayout>, variable_count: u32, address_space: &AddressSpace) -> Result<Self> {
        const EXHAUSTED: vk::Result = vk::Result::ERROR_OUT_OF_HOST_MEMORY;
        let count = |binding: &LayoutBinding| {
            if binding.is_variable { binding.count.min(variable_count) } else { binding.count }
        };
        let len = match layout.bindings.last() {
            Some(last) if !matches!(last.kind, DescriptorClass::DynamicBuffer | DescriptorClass::InlineBlock) => {
                last.first + count(last)
            }
            _ => layout.records,
        };
        let is_wide = layout.bindings.iter().any(|binding| binding.kind.is_read_by_shaders());
        let stride = if is_wide { size_of::<ImageDescriptor>() } else { size_of::<BufferDescriptor>() };
        let dynamic_bytes = layout.dynamic_buffers as usize * size_of::<BufferRange>();
        let memory = Memory::new(dynamic_bytes + (len as usize + 1) * stride).map_err(|_| EXHAUSTED)?;
        let records = memory.as_ptr() as u64 + dynamic_bytes as u64;
        let bound = BoundSet { table: abi::Table { records, len, stride: stride as u32 } };

        let blocks =
            layout.bindings.iter().filter(|binding| binding.kind == DescriptorClass::InlineBlock && binding.count != 0);
        let room = |block| u64::from(count(block).next_multiple_of(BLOCK_ALIGN));
        let inline_blocks = match blocks.clone().map(room).sum::<u64>() {
            0 => None,
            bytes => Some(address_space.allocate(bytes as usize).map_err(|_| EXHAUSTED)?),
        };
        let mut rest = inline_blocks.as_ref().map_or(BufferDescriptor::NULL, Allocation::descriptor);
        for block in blocks {
            let record = bound.record(block.first).expect("every block has a record");
            // SAFETY: nobody else has the set yet.
            unsafe { *record = rest.subrange(0, count(block).into()) };
            rest = rest.subrange(room(block), vk::WHOLE_SIZE);
        }

        let set = Self { layout, memory, inline_blocks, bound };
        for binding in &set.layout.bindings {
            for index in 0..binding.immutable_samplers.len() as u32 {
                // SAFETY: nobody else has the set yet.
                unsafe { set.write((binding, index), DescriptorValue::Image(&BufferDescriptor::NULL.into())) };
            }
        }
        Ok(set)
    }

    /// The dynamic buffers, in the order of `pDynamicOffsets`.
    pub fn dynamic_buffers(&self) -> impl Iterator<Item = BufferRange> + Clone {
        // SAFETY: the indices are in range, and dynamic buffers are not written while the set is being bound.
        (0..self.layout.dynamic_buffers).map(|index| unsafe { *self.dynamic_buffer(index) })
    }

    /// Copies `count` elements from `source`. `to` and `from` are each a binding number and an array element.
    ///
    /// # Safety
    /// As for [`Self::read`] and [`Self::write`].
    pub unsafe fn copy(&self, to: (u32, u32), source: &Self, from: (u32, u32), count: u32) {
        let pairs = source.layout.elements(from.0, from.1).zip(self.layout.elements(to.0, to.1));
        for (from, to) in pairs.take(count as usize) {
            // SAFETY: the caller's promise, and Vulkan forbids the two ranges to overlap.
            unsafe { source.read(from).map(|element| self.write(to, element)) };
        }
    }

    fn dynamic_buffer(&self, index: u32) -> *mut BufferRange {
        self.memory.as_ptr().cast::<BufferRange>().wrapping_add(index as usize)
    }

    /// A pointer to one byte of an inline uniform block, if the index is in range.
    fn byte(&self, block: &LayoutBinding, index: u32) -> Option<*mut u8> {
        // SAFETY: a block's record is written only by `new`.
        let (block, allocation) = (unsafe { *self.bound.record(block.first)? }, self.inline_blocks.as_ref()?);
        let offset = block.address - allocation.descriptor().address + u64::from(index);
        (index < block.size).then(|| allocation.memory().as_ptr().wrapping_add(offset as usize))
    }

    /// Reads an element from [`SetLayout::elements`], unless it lies past the set's variable descriptor count.
    ///
    /// # Safety
    /// The element must not be written while the result lives.
    unsafe fn read(&self, (binding, index): (&LayoutBinding, u32)) -> Option<DescriptorValue<'_>> {
        let record = self.bound.record(binding.first + index);
        // SAFETY: the pointers are inside the set, and in a set with images every record is an `ImageDescriptor`.
        Some(unsafe {
            match binding.kind {
                DescriptorClass::Buffer | DescriptorClass::AccelerationStructure => {
                    DescriptorValue::Buffer((*record?).into())
                }
                DescriptorClass::DynamicBuffer => DescriptorValue::Buffer(*self.dynamic_buffer(binding.first + index)),
                DescriptorClass::InlineBlock => DescriptorValue::Byte(*self.byte(binding, index)?),
                DescriptorClass::Image { .. } | DescriptorClass::TexelBuffer | DescriptorClass::Mutable => {
                    DescriptorValue::Image(&*record?.cast())
                }
            }
        })
    }

    /// Writes an element from [`SetLayout::elements`], unless the set lacks it or it is of another kind.
    ///
    /// # Safety
    /// No shader or other thread may be accessing the element.
    pub unsafe fn write(&self, (binding, index): (&LayoutBinding, u32), element: DescriptorValue) {
        // SAFETY: the pointers are inside the set, and in a set with images every record is an `ImageDescriptor`.
        unsafe {
            match (binding.kind, element, self.bound.record(binding.first + index)) {
                (
                    DescriptorClass::Buffer | DescriptorClass::AccelerationStructure,
                    DescriptorValue::Buffer(buffer),
                    Some(record),
                ) => {
                    *record = buffer.descriptor(0);
                }
                (DescriptorClass::Mutable, DescriptorValue::Buffer(buffer), Some(record)) => {
                    *record.cast() = ImageDescriptor::from(buffer.descriptor(0))
                }
                // A copy of a mutable descriptor, which is read as a whole record.
                (
                    DescriptorClass::Buffer | DescriptorClass::AccelerationStructure,
                    DescriptorValue::Image(whole),
                    Some(record),
                ) => *record = *std::ptr::from_ref(whole).cast(),
                (DescriptorClass::DynamicBuffer, DescriptorValue::Buffer(buffer), _) => {
                    *self.dynamic_buffer(binding.first + index) = buffer
                }
                (DescriptorClass::InlineBlock, DescriptorValue::Byte(value), _)
                    if let Some(byte) = self.byte(binding, index) =>
                {
                    *byte = value
                }
                (
                    DescriptorClass::Image { .. } | DescriptorClass::TexelBuffer | DescriptorClass::Mutable,
                    DescriptorValue::Image(&(mut image)),
                    Some(record),
                ) => {
                    if let Some(sampler) = binding.immutable_samplers.get(index as usize) {
                        image.state.set_sampler(sampler);
                    }
                    *record.cast() = image;
                }
                _ => {}
            }
        }
    }
}
