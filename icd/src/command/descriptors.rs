//! The commands that bind and push descriptors, and push constants.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use crate::descriptor::update::{self, Template};
use crate::descriptor::{self, BoundSet, DescriptorSet, PipelineLayout};
use crate::ffi::{self, Object};
use crate::physical_device::stages::{GRAPHICS_STAGES, RAY_STAGES};
use crate::recording::{BindPoint, Command};
use crate::vk;
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::fallible::TryGrow;

/// The bind points that any of `stages` belong to.
pub(super) fn bind_points(stages: vk::ShaderStageFlags) -> impl Iterator<Item = vk::PipelineBindPoint> {
    let all = [
        (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE),
        (vk::PipelineBindPoint::GRAPHICS, GRAPHICS_STAGES),
        (vk::PipelineBindPoint::RAY_TRACING_KHR, RAY_STAGES),
    ];
    all.into_iter().filter(move |&(_, own)| stages.intersects(own)).map(|(point, _)| point)
}

/// Records a table of buffer descriptors, unless there are none.
pub(super) fn bind_records(
    commands: &mut CommandBuffer,
    point: BindPoint,
    table: u32,
    new: impl Iterator<Item = abi::BufferDescriptor>,
) {
    let (records, mut new) = (&mut commands.recording.dynamic_buffers, new.peekable());
    let start = records.len();
    if new.peek().is_some() {
        let added = records.try_extend(new.chain([abi::BufferDescriptor::default()])).map(|()| start..records.len());
        if let Some(records) = commands.check_allocation(added) {
            commands.push(Command::BindDynamicBuffers { point, table, records });
        }
    }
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
    // SAFETY: the arrays are valid.
    let (point, sets, offsets) =
        unsafe { (bind_point.into(), ffi::slice(sets, set_count), ffi::slice(offsets, offset_count)) };
    let sets = (first_set..layout.sets.len() as u32).zip(sets);
    // SAFETY: each set is live or null.
    let sets = sets.filter_map(|(number, &set)| Some((number, unsafe { DescriptorSet::try_get(set) }?)));
    let mut offsets = offsets.iter();
    for (number, set) in sets {
        commands.push(Command::BindSet { point, index: descriptor::set_table(number), set: set.bound });
        let buffers = set.dynamic_buffers().zip(&mut offsets).map(|(buffer, &offset)| buffer.descriptor(offset));
        bind_records(commands, point, descriptor::dynamic_table(number), buffers);
    }
}

/// Implements a descriptor push: binds a table that starts as a copy of the previous pushed one, and is then updated by
/// `write`.
pub(super) fn push_set(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    number: u32,
    write: impl FnOnce(&DescriptorSet),
) {
    let (point, layout) = (BindPoint::from(bind_point), &layout.sets[number as usize]);
    let sets = &mut commands.push_sets[point as usize];
    if !sets.last().is_some_and(|latest| Arc::ptr_eq(&latest.layout, layout)) {
        let set = match sets.iter().rposition(|set| Arc::ptr_eq(&set.layout, layout)) {
            Some(index) => Ok(sets.remove(index)),
            None => (sets.try_grow(1).map_err(ffi::no_memory))
                .and_then(|()| DescriptorSet::new(layout.clone(), 0, &commands.context.address_space)),
        };
        let set = match set {
            Ok(set) => set,
            Err(error) => return commands.fail(error),
        };
        // SAFETY: only this command buffer has the sets.
        sets.last().inspect(|latest| unsafe { set.copy((0, 0), latest, (0, 0), u32::MAX) });
        sets.push(set);
    }
    let set = sets.last().expect("there is a set for the layout");
    write(set);
    // SAFETY: only this command buffer has the set.
    let copied = unsafe { commands.recording.pushed_tables.add(set.bound.table) };
    if let Some(table) = commands.check_allocation(copied) {
        commands.push(Command::BindSet { point, index: descriptor::set_table(number), set: BoundSet { table } });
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
    for point in bind_points(stages).map(BindPoint::from) {
        commands.push_with_data(bytes, |bytes| Command::PushConstants { point, offset, bytes });
    }
}

pub unsafe fn bind_descriptor_sets2(commands: &mut CommandBuffer, info: &vk::BindDescriptorSetsInfo) {
    let (first, count, sets) = (info.first_set, info.descriptor_set_count, info.descriptor_sets);
    let (offset_count, offsets) = (info.dynamic_offset_count, info.dynamic_offsets);
    // SAFETY: the layout is live and the arrays are valid.
    bind_points(info.stage_flags).for_each(|point| unsafe {
        let layout = PipelineLayout::get(info.layout);
        bind_descriptor_sets(commands, point, layout, first, count, sets, offset_count, offsets)
    });
}

pub unsafe fn push_descriptors2(commands: &mut CommandBuffer, info: &vk::PushDescriptorSetInfo) {
    let (count, writes) = (info.descriptor_write_count, info.descriptor_writes);
    // SAFETY: the layout is live and the writes are valid.
    bind_points(info.stage_flags).for_each(|point| unsafe {
        push_descriptors(commands, point, PipelineLayout::get(info.layout), info.set, count, writes)
    });
}

pub unsafe fn push_descriptors_with_template2(
    commands: &mut CommandBuffer,
    info: &vk::PushDescriptorSetWithTemplateInfo,
) {
    // SAFETY: the handles are live, and the data is laid out as the template says.
    unsafe {
        let (template, layout) = (Template::get(info.descriptor_update_template), PipelineLayout::get(info.layout));
        push_descriptors_with_template(commands, template, layout, info.set, info.data);
    }
}

pub unsafe fn push_constants2(commands: &mut CommandBuffer, info: &vk::PushConstantsInfo) {
    // SAFETY: the application passes `size` bytes.
    unsafe { push_constants(commands, info.layout, info.stage_flags, info.offset, info.size, info.values) }
}
