//! The commands that bind and push descriptors, and push constants.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use crate::descriptor::update::{self, Template};
use crate::descriptor::{self, DescriptorSet, PipelineLayout};
use crate::ffi::{self, Object};
use crate::physical_device::limits::RAY_STAGES;
use crate::recording::{BindPoint, Command};
use ash::vk;
use std::ffi::c_void;
use tachylite::abi;
use tachylite_runtime::fallible::TryGrow;

/// Records a copy of the bind point's table of dynamic buffers, with `changes` applied. `changes` must be sorted by
/// index.
fn bind_dynamic_buffers(commands: &mut CommandBuffer, point: BindPoint, changes: &[(usize, abi::BufferDescriptor)]) {
    let Some(&(last, _)) = changes.last() else { return };
    let (records, latest) =
        (&mut commands.recording.dynamic_buffers, &mut commands.latest[point as usize].dynamic_buffers);
    let (start, len) = (records.len(), latest.len().max(last + 1));
    if let Err(error) = records.try_grow(len + 1) {
        return commands.fail(ffi::no_memory(error));
    }
    records.extend_from_within(std::mem::replace(latest, start..start + len));
    records.resize(start + len + 1, abi::BufferDescriptor::default());
    changes.iter().for_each(|&(index, record)| records[start + index] = record);
    commands.push(Command::BindDynamicBuffers(point, start..start + len + 1));
}

pub unsafe fn bind_descriptor_sets(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    first_set: u32,
    set_count: u32,
    sets: *const vk::DescriptorSet,
    offset_count: u32,
    offsets: *const u32,
) {
    let (point, mut changes) = (bind_point.into(), Vec::new());
    if commands.check_allocation(changes.try_grow(offset_count as usize)).is_none() {
        return;
    }
    // SAFETY: the arrays are valid.
    let (sets, mut offsets) = unsafe { (ffi::slice(sets, set_count), ffi::slice(offsets, offset_count).iter()) };
    for (number, &set) in (first_set..layout.sets.len() as u32).zip(sets) {
        // SAFETY: the set is live or null.
        let Some(set) = (unsafe { DescriptorSet::try_get(set) }) else { continue };
        commands.push(Command::BindSet { point, index: descriptor::set_table(number), set: set.bound });
        let buffers = (layout.first_dynamic_buffer(number) as usize..).zip(set.dynamic_buffers());
        changes.extend(buffers.zip(&mut offsets).map(|((index, buffer), &offset)| (index, buffer.descriptor(offset))));
    }
    bind_dynamic_buffers(commands, point, &changes);
}

/// Implements a descriptor push: binds a new set that starts as a copy of the previous pushed set, and is then updated
/// by `write`.
fn push_set(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    number: u32,
    write: impl FnOnce(&DescriptorSet),
) {
    let point = BindPoint::from(bind_point);
    let pushed = &mut commands.recording.pushed_sets;
    let room = pushed.try_grow(1).map_err(ffi::no_memory);
    match room
        .and_then(|()| DescriptorSet::new(layout.sets[number as usize].clone(), 0, &commands.context.address_space))
    {
        Ok(set) => {
            if let Some(earlier) = commands.latest[point as usize].pushed_set.replace(pushed.len()) {
                // SAFETY: a recording's pushed sets are not in use until it is submitted.
                unsafe { set.copy((0, 0), &pushed[earlier], (0, 0), u32::MAX) };
            }
            write(&set);
            let bound = set.bound;
            pushed.push(set);
            commands.push(Command::BindSet { point, index: descriptor::set_table(number), set: bound });
        }
        Err(error) => commands.fail(error),
    }
}

pub unsafe fn push_descriptors(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    number: u32,
    count: u32,
    writes: *const vk::WriteDescriptorSet,
) {
    // SAFETY: the writes are valid, except for `dstSet`, which is not read.
    let write = |set: &_| unsafe { ffi::slice(writes, count).iter().for_each(|write| update::write(set, write)) };
    push_set(commands, bind_point, layout, number, write);
}

pub unsafe fn push_descriptors_with_template(
    commands: &mut CommandBuffer,
    template: &Template,
    layout: &PipelineLayout,
    number: u32,
    data: *const c_void,
) {
    // SAFETY: the data is laid out as the template says.
    push_set(commands, template.bind_point, layout, number, |set| unsafe { template.apply(set, data) });
}

pub unsafe fn push_constants(
    commands: &mut CommandBuffer,
    _: vk::PipelineLayout,
    stages: vk::ShaderStageFlags,
    offset: u32,
    size: u32,
    values: *const c_void,
) {
    let offset = (offset as usize).min(abi::PUSH_CONSTANT_BYTES);
    // SAFETY: the application passes `size` bytes.
    let bytes = unsafe { ffi::slice(values.cast(), size.min((abi::PUSH_CONSTANT_BYTES - offset) as u32)) };
    let points = [
        (BindPoint::Compute, vk::ShaderStageFlags::COMPUTE),
        (BindPoint::Graphics, vk::ShaderStageFlags::ALL_GRAPHICS),
        (BindPoint::RayTracing, RAY_STAGES),
    ];
    for (point, _) in points.into_iter().filter(|&(_, own)| stages.intersects(own)) {
        commands.push_with_data(bytes, |bytes| Command::PushConstants { point, offset, bytes });
    }
}
