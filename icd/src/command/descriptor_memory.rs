//! The commands that bind the application's own memory as descriptors: descriptor buffers and heaps.

use super::CommandBuffer;
use super::descriptors::{bind_points, bind_records, push_constants, push_set};
use crate::descriptor::{self, BoundSet, PipelineLayout, RECORD_BYTES};
use crate::ffi::{self, Object};
use crate::physical_device::stages::ALL_STAGES;
use crate::recording::{BindPoint, Command};
use crate::vk;
use tachylite::abi::BufferDescriptor;
use tachylite::abi::heaps::Heap;
use tachylite_runtime::table_in;

/// The descriptors of `stride` bytes in `size` bytes at a device address, as far as those lie in an allocation.
fn descriptors_at(commands: &CommandBuffer, address: u64, size: u64, stride: u32) -> BoundSet {
    BoundSet { table: table_in(commands.context.address_space.snapshot().resolve(address).subrange(0, size), stride) }
}

pub unsafe fn bind_buffers(commands: &mut CommandBuffer, count: u32, infos: *const vk::DescriptorBufferBindingInfoEXT) {
    // SAFETY: the array is valid.
    let infos = unsafe { ffi::slice(infos, count) };
    commands.descriptor_buffers.iter_mut().zip(infos).for_each(|(address, info)| *address = info.address);
}

pub unsafe fn set_buffer_offsets(
    commands: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    first_set: u32,
    count: u32,
    buffers: *const u32,
    offsets: *const u64,
) {
    // SAFETY: the arrays are valid.
    let (point, places) = unsafe { (point.into(), ffi::slice(buffers, count).iter().zip(ffi::slice(offsets, count))) };
    for (number, (&buffer, &offset)) in (first_set..layout.sets.len() as u32).zip(places) {
        let address = commands.descriptor_buffers.get(buffer as usize).map_or(0, |start| start.wrapping_add(offset));
        let set = descriptors_at(commands, address, vk::WHOLE_SIZE, RECORD_BYTES);
        commands.push(Command::BindSet { point, index: descriptor::set_table(number), set });
        let set_layout = &layout.sets[number as usize];
        if set_layout.dynamic_buffers != 0 {
            bind_records(commands, point, descriptor::dynamic_table(number), set_layout.blocks_at(address));
        }
    }
}

pub unsafe fn set_buffer_offsets2(commands: &mut CommandBuffer, info: &vk::SetDescriptorBufferOffsetsInfoEXT) {
    let &vk::SetDescriptorBufferOffsetsInfoEXT { first_set, set_count, buffer_indices, offsets, .. } = info;
    // SAFETY: the layout is live and the arrays are valid.
    bind_points(info.stage_flags).for_each(|point| unsafe {
        set_buffer_offsets(
            commands,
            point,
            PipelineLayout::get(info.layout),
            first_set,
            set_count,
            buffer_indices,
            offsets,
        )
    });
}

/// A set that nothing has been pushed to holds just its immutable samplers.
pub fn bind_embedded_samplers(
    commands: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    set: u32,
) {
    push_set(commands, point, layout, set, |_| ());
}

pub unsafe fn bind_embedded_samplers2(
    commands: &mut CommandBuffer,
    info: &vk::BindDescriptorBufferEmbeddedSamplersInfoEXT,
) {
    // SAFETY: the layout is live.
    let layout = unsafe { PipelineLayout::get(info.layout) };
    bind_points(info.stage_flags).for_each(|point| bind_embedded_samplers(commands, point, layout, info.set));
}

fn bind_heap(commands: &mut CommandBuffer, heap: Heap, info: &vk::BindHeapInfoEXT) {
    let vk::DeviceAddressRangeEXT { address, size } = info.heap_range;
    commands.heaps[heap as usize] = BufferDescriptor::new(address, size.try_into().unwrap_or(u32::MAX));
    let set = descriptors_at(commands, address, size, heap.descriptor_bytes());
    for point in BindPoint::ALL {
        commands.push(Command::BindSet { point, index: heap.table(), set });
        bind_records(commands, point, Heap::DATA_TABLE, commands.heaps.into_iter());
    }
}

pub fn bind_resource_heap(commands: &mut CommandBuffer, info: &vk::BindHeapInfoEXT) {
    bind_heap(commands, Heap::Resource, info);
}

pub fn bind_sampler_heap(commands: &mut CommandBuffer, info: &vk::BindHeapInfoEXT) {
    bind_heap(commands, Heap::Sampler, info);
}

/// Binds the heaps that a secondary command buffer says it will inherit.
pub(super) unsafe fn inherit_heaps(commands: &mut CommandBuffer, inherited: &vk::CommandBufferInheritanceInfo) {
    // SAFETY: the chain is valid, and the pointers in it are null or valid.
    unsafe {
        if let Some(it) = ffi::find::<vk::CommandBufferInheritanceDescriptorHeapInfoEXT>(inherited.next) {
            it.resource_heap_bind_info.as_ref().inspect(|info| bind_resource_heap(commands, info));
            it.sampler_heap_bind_info.as_ref().inspect(|info| bind_sampler_heap(commands, info));
        }
    }
}

pub unsafe fn push_data(commands: &mut CommandBuffer, info: &vk::PushDataInfoEXT) {
    let size = info.data.size.try_into().unwrap_or(u32::MAX);
    // SAFETY: the application passes so many bytes.
    unsafe { push_constants(commands, Default::default(), ALL_STAGES, info.offset, size, info.data.address) }
}
