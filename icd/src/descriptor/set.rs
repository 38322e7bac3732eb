//! The storage of a descriptor set.

use super::layout::{Binding, Kind, SetLayout};
use crate::Result;
use crate::ffi::object;
use ash::vk;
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
    /// The descriptor for shaders, given a dynamic offset.
    pub fn descriptor(self, offset: u32) -> BufferDescriptor {
        self.rest.subrange(offset.into(), self.size.into())
    }
}

impl From<BufferDescriptor> for BufferRange {
    fn from(rest: BufferDescriptor) -> Self {
        Self { rest, size: rest.size }
    }
}

/// One element of a binding.
#[derive(Clone, Copy)]
pub enum Element<'a> {
    /// A buffer, or the range of one that an acceleration structure fills.
    Buffer(BufferRange),
    /// A byte of an inline uniform block.
    Byte(u8),
    /// An image view, a sampler, both, or a texel buffer.
    Image(&'a ImageDescriptor),
}

/// What a dispatch needs of a set, valid while the set is.
#[derive(Clone, Copy)]
pub struct BoundSet {
    pub table: abi::Table,
}

impl BoundSet {
    /// The start of a record, which any record has in common with a buffer's.
    fn record(&self, index: u32) -> Option<*mut BufferDescriptor> {
        let abi::Table { records, len, stride } = self.table;
        (index < len).then(|| (records + u64::from(index) * u64::from(stride)) as *mut BufferDescriptor)
    }

    /// Whether any view in the set has this texel memory.
    ///
    /// # Safety
    /// The set must be alive.
    pub unsafe fn has_view_of(&self, texels: BufferDescriptor) -> bool {
        let mut records = (0..).map_while(|index| self.record(index));
        // SAFETY: the caller's promise.
        self.table.stride as usize == size_of::<ImageDescriptor>()
            && records.any(|it| unsafe { it.read_volatile() } == texels)
    }
}

/// Shaders may read a set while the application writes other descriptors of it, so it is reached by raw pointers.
pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// The dynamic buffers, and then the table.
    memory: Memory,
    /// The bytes of the inline uniform blocks. They lie apart because a shader can write to any allocation.
    inline_blocks: Option<Allocation>,
    pub bound: BoundSet,
}
object!(DescriptorSet, vk::DescriptorSet);

impl DescriptorSet {
    /// A set of unwritten descriptors, with `variable_count` elements in the binding that has a variable count.
    pub fn new(layout: Arc<SetLayout>, variable_count: u32, address_space: &AddressSpace) -> Result<Self> {
        const EXHAUSTED: vk::Result = vk::Result::ERROR_OUT_OF_HOST_MEMORY;
        let count =
            |binding: &Binding| if binding.is_variable { binding.count.min(variable_count) } else { binding.count };
        let len = match layout.bindings.last() {
            Some(last) if !matches!(last.kind, Kind::DynamicBuffer | Kind::InlineBlock) => last.first + count(last),
            _ => layout.records,
        };
        let is_wide = layout.bindings.iter().any(|binding| binding.kind.is_read_by_shaders());
        let stride = if is_wide { size_of::<ImageDescriptor>() } else { size_of::<BufferDescriptor>() };
        let dynamic_bytes = layout.dynamic_buffers as usize * size_of::<BufferRange>();
        let memory = Memory::new(dynamic_bytes + (len as usize + 1) * stride).map_err(|_| EXHAUSTED)?;
        let records = memory.as_ptr() as u64 + dynamic_bytes as u64;
        let bound = BoundSet { table: abi::Table { records, len, stride: stride as u32 } };

        let blocks = layout.bindings.iter().filter(|binding| binding.kind == Kind::InlineBlock && binding.count != 0);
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
                unsafe { set.write((binding, index), Element::Image(&BufferDescriptor::NULL.into())) };
            }
        }
        Ok(set)
    }

    /// The dynamic buffers, in the order of their offsets.
    pub fn dynamic_buffers(&self) -> impl Iterator<Item = BufferRange> {
        // SAFETY: the indices are in range, and dynamic buffers are not written while the set is being bound.
        (0..self.layout.dynamic_buffers).map(|index| unsafe { *self.dynamic_buffer(index) })
    }

    /// Copies `count` elements of `source`. Each side starts at a binding number and an element.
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

    fn byte(&self, block: &Binding, index: u32) -> Option<*mut u8> {
        // SAFETY: a block's record is written only by `new`.
        let (block, allocation) = (unsafe { *self.bound.record(block.first)? }, self.inline_blocks.as_ref()?);
        let offset = block.address - allocation.descriptor().address + u64::from(index);
        (index < block.size).then(|| allocation.memory().as_ptr().wrapping_add(offset as usize))
    }

    /// An element from [`SetLayout::elements`], unless the set's variable count leaves it out.
    ///
    /// # Safety
    /// Nobody may write it while the result lives.
    unsafe fn read(&self, (binding, index): (&Binding, u32)) -> Option<Element<'_>> {
        let record = self.bound.record(binding.first + index);
        // SAFETY: the places are inside the set, and a set with images has image descriptors for records.
        Some(unsafe {
            match binding.kind {
                Kind::Buffer | Kind::AccelerationStructure => Element::Buffer((*record?).into()),
                Kind::DynamicBuffer => Element::Buffer(*self.dynamic_buffer(binding.first + index)),
                Kind::InlineBlock => Element::Byte(*self.byte(binding, index)?),
                Kind::Image { .. } | Kind::TexelBuffer => Element::Image(&*record?.cast()),
            }
        })
    }

    /// Writes an element from [`SetLayout::elements`], unless the set lacks it or it is of another kind.
    ///
    /// # Safety
    /// Nobody may be using it.
    pub unsafe fn write(&self, (binding, index): (&Binding, u32), element: Element) {
        // SAFETY: the places are inside the set, and a set with images has image descriptors for records.
        unsafe {
            match (binding.kind, element, self.bound.record(binding.first + index)) {
                (Kind::Buffer | Kind::AccelerationStructure, Element::Buffer(buffer), Some(record)) => {
                    *record = buffer.descriptor(0);
                }
                (Kind::DynamicBuffer, Element::Buffer(buffer), _) => {
                    *self.dynamic_buffer(binding.first + index) = buffer
                }
                (Kind::InlineBlock, Element::Byte(value), _) if let Some(byte) = self.byte(binding, index) => {
                    *byte = value
                }
                (Kind::Image { .. } | Kind::TexelBuffer, Element::Image(&(mut image)), Some(record)) => {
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
