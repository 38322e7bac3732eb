//! The storage of a descriptor set.

use super::layout::{Binding, Kind, SetLayout};
use crate::Result;
use crate::ffi::object;
use crate::memory::subrange;
use ash::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::Memory;

/// A buffer descriptor as the application wrote it.
#[derive(Clone, Copy, Default)]
pub struct BufferDescriptor {
    /// From the descriptor's offset to the end of its buffer.
    pub rest: abi::Buffer,
    /// The size that was asked for.
    pub range: u64,
}

impl BufferDescriptor {
    /// The record for shaders, given a dynamic offset.
    pub fn record(self, offset: u32) -> abi::Buffer {
        subrange(self.rest, offset.into(), self.range)
    }
}

/// One element of a binding.
#[derive(Clone, Copy)]
pub enum Element {
    Buffer(BufferDescriptor),
    /// A byte of an inline uniform block.
    Byte(u8),
    Opaque,
}

/// Shaders may read a set while the application writes other descriptors of it, so it is reached by raw pointers.
pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// The records, the closing null record, the dynamic buffers, and then the inline blocks.
    memory: Memory,
    /// Fewer than the layout's, if its last binding is variable.
    records: u32,
}
object!(DescriptorSet, vk::DescriptorSet);

impl DescriptorSet {
    /// A set of null descriptors, with `variable_count` elements in the binding that has a variable count.
    pub fn new(layout: Arc<SetLayout>, variable_count: u32) -> Result<Self> {
        let count =
            |binding: &Binding| if binding.is_variable { binding.count.min(variable_count) } else { binding.count };
        let records = match layout.bindings.last() {
            Some(last) if last.kind == Kind::Buffer => last.first + count(last),
            _ => layout.records,
        };
        let blocks =
            || layout.bindings.iter().filter(|binding| binding.kind == Kind::InlineBlock && binding.count != 0);
        let padded = |size: usize| size.next_multiple_of(size_of::<abi::Buffer>());

        let dynamic_bytes = layout.dynamic_buffers as usize * size_of::<BufferDescriptor>();
        let mut offset = padded((records as usize + 1) * size_of::<abi::Buffer>() + dynamic_bytes);
        let size = offset + blocks().map(|block| padded(count(block) as usize)).sum::<usize>();
        let memory = Memory::new(size).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        for block in blocks() {
            let record = subrange(memory.record(), offset as u64, count(block).into());
            // SAFETY: every block has a record.
            unsafe { memory.as_ptr().cast::<abi::Buffer>().add(block.first as usize).write(record) };
            offset += padded(count(block) as usize);
        }
        Ok(Self { layout, memory, records })
    }

    /// The table for shaders, valid while the set is.
    pub fn table(&self) -> abi::Table {
        abi::Table { records: self.memory.as_ptr() as u64, len: self.records.into() }
    }

    /// The dynamic buffers, in the order of their offsets.
    pub fn dynamic_buffers(&self) -> impl Iterator<Item = BufferDescriptor> {
        // SAFETY: the indices are in range, and dynamic buffers are not written while the set is being bound.
        (0..self.layout.dynamic_buffers).map(|index| unsafe { *self.dynamic_buffer(index) })
    }

    /// Takes over the records of a set of push descriptors, as far as it has them.
    pub fn inherit(&mut self, earlier: &Self) {
        let size = self.records.min(earlier.records) as usize * size_of::<abi::Buffer>();
        // SAFETY: both sets have that many records.
        unsafe { self.memory.as_ptr().copy_from_nonoverlapping(earlier.memory.as_ptr(), size) };
    }

    fn record(&self, index: u32) -> Option<*mut abi::Buffer> {
        (index < self.records).then(|| self.memory.as_ptr().cast::<abi::Buffer>().wrapping_add(index as usize))
    }

    fn dynamic_buffer(&self, index: u32) -> *mut BufferDescriptor {
        let first = self.memory.as_ptr().cast::<abi::Buffer>().wrapping_add(self.records as usize + 1);
        first.cast::<BufferDescriptor>().wrapping_add(index as usize)
    }

    fn byte(&self, block: &Binding, index: u32) -> Option<*mut u8> {
        // SAFETY: a block's record is written only by `new`.
        let block = unsafe { *self.record(block.first)? };
        (u64::from(index) < block.size).then(|| (block.base + u64::from(index)) as *mut u8)
    }

    /// An element from [`SetLayout::elements`], unless the set's variable count leaves it out.
    ///
    /// # Safety
    /// Nobody may be writing it.
    pub unsafe fn read(&self, (binding, index): (&Binding, u32)) -> Option<Element> {
        // SAFETY: the places are inside the set.
        Some(unsafe {
            match binding.kind {
                Kind::Buffer => {
                    let rest = *self.record(binding.first + index)?;
                    Element::Buffer(BufferDescriptor { rest, range: rest.size })
                }
                Kind::DynamicBuffer => Element::Buffer(*self.dynamic_buffer(binding.first + index)),
                Kind::InlineBlock => Element::Byte(*self.byte(binding, index)?),
                Kind::Opaque => Element::Opaque,
            }
        })
    }

    /// Writes an element from [`SetLayout::elements`], unless the set lacks it or it is of another kind.
    ///
    /// # Safety
    /// Nobody may be using it.
    pub unsafe fn write(&self, (binding, index): (&Binding, u32), element: Element) {
        // SAFETY: the places are inside the set.
        unsafe {
            match (binding.kind, element) {
                (Kind::Buffer, Element::Buffer(buffer)) => {
                    if let Some(record) = self.record(binding.first + index) {
                        *record = buffer.record(0);
                    }
                }
                (Kind::DynamicBuffer, Element::Buffer(buffer)) => *self.dynamic_buffer(binding.first + index) = buffer,
                (Kind::InlineBlock, Element::Byte(value)) => {
                    if let Some(byte) = self.byte(binding, index) {
                        *byte = value;
                    }
                }
                _ => {}
            }
        }
    }
}
