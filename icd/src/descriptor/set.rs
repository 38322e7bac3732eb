//! The storage of a descriptor set.

use super::layout::{Binding, Kind, SetLayout};
use crate::Result;
use crate::ffi::object;
use crate::memory::subrange;
use ash::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite::image::State;
use tachylite_runtime::Memory;
use tachylite_runtime::image::ImageDescriptor;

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
        if self.rest.size == 0 { self.rest } else { subrange(self.rest, offset.into(), self.range) }
    }
}

/// One element of a binding.
#[derive(Clone, Copy)]
pub enum Element {
    Buffer(BufferDescriptor),
    /// A byte of an inline uniform block.
    Byte(u8),
    /// An image view, a sampler, both, or a texel buffer.
    Image(ImageDescriptor),
}

/// The runs of records in a set that has states: the descriptors' own, their texels', and their levels'.
const RUNS_WITH_STATES: usize = 3;

/// What a dispatch needs of a set, valid while the set is.
#[derive(Clone, Copy)]
pub struct BoundSet {
    pub table: abi::Table,
    /// The state of each descriptor, or nothing.
    states: abi::Buffer,
}

impl BoundSet {
    fn state(&self, index: u32) -> Option<*mut State> {
        let offset = u64::from(index) * size_of::<State>() as u64;
        (offset < self.states.size).then(|| (self.states.base + offset) as *mut State)
    }

    /// Whether any view in the set has this record of texel memory.
    ///
    /// # Safety
    /// The set must be alive.
    pub unsafe fn has_view_of(&self, texels: abi::Buffer) -> bool {
        let (records, count) =
            (self.table.records as *const abi::Buffer, self.states.size as usize / size_of::<State>());
        // SAFETY: the caller's promise, and a set with states has that run of records.
        (count..2 * count).any(|index| unsafe { records.add(index).read_volatile() } == texels)
    }
}

/// Shaders may read a set while the application writes other descriptors of it, so it is reached by raw pointers.
pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// The records, the closing null record, the dynamic buffers, the states, and then the inline blocks.
    memory: Memory,
    /// The length of a run: less than the layout's, if its last binding is variable.
    records: u32,
    pub bound: BoundSet,
}
object!(DescriptorSet, vk::DescriptorSet);

impl DescriptorSet {
    /// A set of null descriptors, with `variable_count` elements in the binding that has a variable count.
    pub fn new(layout: Arc<SetLayout>, variable_count: u32) -> Result<Self> {
        let count =
            |binding: &Binding| if binding.is_variable { binding.count.min(variable_count) } else { binding.count };
        let records = match layout.bindings.last() {
            Some(last) if last.kind == Kind::Buffer || last.kind.has_state() => last.first + count(last),
            _ => layout.records,
        };
        let blocks =
            || layout.bindings.iter().filter(|binding| binding.kind == Kind::InlineBlock && binding.count != 0);
        let padded = |size: usize| size.next_multiple_of(size_of::<abi::Buffer>());

        let dynamic_bytes = layout.dynamic_buffers as usize * size_of::<BufferDescriptor>();
        let has_states = layout.bindings.iter().any(|binding| binding.kind.has_state());
        let (runs, state_bytes) =
            if has_states { (RUNS_WITH_STATES, records as usize * size_of::<State>()) } else { (1, 0) };
        let len = runs * records as usize;
        let first_state = padded((len + 1) * size_of::<abi::Buffer>() + dynamic_bytes);
        let mut offset = padded(first_state + state_bytes);
        let size = offset + blocks().map(|block| padded(count(block) as usize)).sum::<usize>();
        let memory = Memory::new(size).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        for block in blocks() {
            let record = subrange(memory.record(), offset as u64, count(block).into());
            // SAFETY: every block has a record.
            unsafe { memory.as_ptr().cast::<abi::Buffer>().add(block.first as usize).write(record) };
            offset += padded(count(block) as usize);
        }
        let table = abi::Table { records: memory.as_ptr() as u64, len: len as u64 };
        let bound = BoundSet { table, states: subrange(memory.record(), first_state as u64, state_bytes as u64) };
        let set = Self { layout, memory, records, bound };
        for binding in &set.layout.bindings {
            for index in 0..binding.immutable_samplers.len() as u32 {
                // SAFETY: nobody else has the set yet.
                unsafe { set.write((binding, index), Element::Image(ImageDescriptor::default())) };
            }
        }
        Ok(set)
    }

    /// The dynamic buffers, in the order of their offsets.
    pub fn dynamic_buffers(&self) -> impl Iterator<Item = BufferDescriptor> {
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
            // SAFETY: the caller's promise.
            unsafe { source.read(from).map(|element| self.write(to, element)) };
        }
    }

    fn record(&self, index: u32) -> Option<*mut abi::Buffer> {
        (index < self.records).then(|| self.memory.as_ptr().cast::<abi::Buffer>().wrapping_add(index as usize))
    }

    /// The state and the records of a descriptor that has one.
    fn image(&self, index: u32) -> Option<(*mut State, [*mut abi::Buffer; RUNS_WITH_STATES])> {
        let own = self.record(index)?;
        Some((self.bound.state(index)?, std::array::from_fn(|run| own.wrapping_add(run * self.records as usize))))
    }

    fn dynamic_buffer(&self, index: u32) -> *mut BufferDescriptor {
        let first = self.memory.as_ptr().cast::<abi::Buffer>().wrapping_add(self.bound.table.len as usize + 1);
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
                Kind::Image { .. } | Kind::TexelBuffer => {
                    let (state, [_, texels, levels]) = self.image(binding.first + index)?;
                    Element::Image(ImageDescriptor { state: *state, texels: *texels, levels: *levels })
                }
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
                (Kind::Image { .. } | Kind::TexelBuffer, Element::Image(mut image)) => {
                    let Some((state, [own, texels, levels])) = self.image(binding.first + index) else { return };
                    image.state.set_records_apart(self.records);
                    if let Some(sampler) = binding.immutable_samplers.get(index as usize) {
                        image.state.set_sampler(sampler);
                    }
                    (*state, *texels, *levels) = (image.state, image.texels, image.levels);
                    *own = abi::Buffer { base: state as u64, size: size_of::<State>() as u64 };
                }
                _ => {}
            }
        }
    }
}
