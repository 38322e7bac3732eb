//! The `vkCmd*` commands. Where two versions differ only in arguments that we ignore, one generic function is both.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::{BindPoint, Command, CommandBuffer};
use crate::Result;
use crate::buffer::Buffer;
use crate::descriptor::update::{self, Template};
use crate::descriptor::{self, DescriptorSet, PipelineLayout};
use crate::ffi::{self, Object};
use crate::pipeline::{Kind, Pipeline, ray_tracing::RAY_STAGES};
use crate::query::{self, QueryPool, Readback};
use crate::sync::Event;
use ash::vk;
use std::ffi::c_void;
use std::ops::Range;
use tachylite::abi;
use tachylite_runtime::Grid;

pub unsafe fn execute_commands(commands: &mut CommandBuffer, count: u32, secondaries: *const vk::CommandBuffer) {
    // SAFETY: the array holds other live command buffers.
    for secondary in unsafe { ffi::slice(secondaries, count).iter().map(|&handle| CommandBuffer::get(handle)) } {
        match secondary.executable() {
            Ok(recording) => commands.push(Command::Execute(recording)),
            Err(error) => commands.fail(error),
        }
    }
}

/// A device group has one device.
pub fn set_device_mask(_: vk::CommandBuffer, _: u32) {}

pub fn bind_pipeline(commands: &mut CommandBuffer, _: vk::PipelineBindPoint, pipeline: &Pipeline) {
    match &pipeline.kind {
        Kind::Compute(shader) => commands.push(Command::BindShader(shader.clone())),
        Kind::RayTracing(pipeline) => commands.ray_pipeline = Some(pipeline.clone()),
        Kind::Graphics(pipeline) => commands.drawing.bind(pipeline),
    }
}

/// Binds a new table of dynamic buffers: the latest one, with `changes` made to it. They are in order of index.
fn bind_dynamic_buffers(commands: &mut CommandBuffer, point: BindPoint, changes: &[(usize, abi::Buffer)]) {
    let Some(&(last, _)) = changes.last() else { return };
    let (records, latest) =
        (&mut commands.recording.dynamic_buffers, &mut commands.latest[point as usize].dynamic_buffers);
    let (start, len) = (records.len(), latest.len().max(last + 1));
    if records.try_reserve(len + 1).is_err() {
        return commands.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
    }
    records.extend_from_within(std::mem::replace(latest, start..start + len));
    records.resize(start + len + 1, abi::Buffer::default());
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
    // SAFETY: the arrays are valid.
    let (sets, mut offsets) = unsafe { (ffi::slice(sets, set_count), ffi::slice(offsets, offset_count).iter()) };
    for (number, &set) in (first_set..layout.sets.len() as u32).zip(sets) {
        // SAFETY: the set is live or null.
        let Some(set) = (unsafe { DescriptorSet::try_get(set) }) else { continue };
        commands.push(Command::BindSet { point, index: descriptor::set_table(number), set: set.bound });
        let buffers = (layout.first_dynamic_buffer(number) as usize..).zip(set.dynamic_buffers());
        changes.extend(buffers.zip(&mut offsets).map(|((index, buffer), &offset)| (index, buffer.record(offset))));
    }
    bind_dynamic_buffers(commands, point, &changes);
}

/// Binds a new set that has the descriptors of the last push, and then what `write` adds.
fn push_set(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    number: u32,
    write: impl FnOnce(&DescriptorSet),
) {
    let point = BindPoint::from(bind_point);
    let pushed = &mut commands.recording.pushed_sets;
    let room: Result = pushed.try_reserve(1).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY);
    match room.and_then(|()| DescriptorSet::new(layout.sets[number as usize].clone(), 0)) {
        Ok(set) => {
            if let Some(earlier) = commands.latest[point as usize].pushed_set.replace(pushed.len()) {
                // SAFETY: no set of a recording is in use while it is made.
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
    // SAFETY: the writes are valid, but for the sets that they name.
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

pub fn dispatch(commands: &mut CommandBuffer, width: u32, height: u32, depth: u32) {
    dispatch_base(commands, 0, 0, 0, width, height, depth);
}

pub fn dispatch_base(commands: &mut CommandBuffer, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32) {
    commands.push(Command::Dispatch(Grid { base: [x, y, z], count: [width, height, depth] }));
}

pub fn dispatch_indirect(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64) {
    commands.push(Command::DispatchIndirect(buffer.range(offset, size_of::<vk::DispatchIndirectCommand>() as u64)));
}

fn copy(commands: &mut CommandBuffer, from: &Buffer, to: &Buffer, region: vk::BufferCopy2) {
    let (from, to) = (from.range(region.src_offset, region.size), to.range(region.dst_offset, region.size));
    commands.push(Command::Copy { from, to });
}

pub unsafe fn copy_buffer(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    // SAFETY: the array is valid.
    for &vk::BufferCopy { src_offset, dst_offset, size } in unsafe { ffi::slice(regions, count) } {
        copy(commands, from, to, vk::BufferCopy2 { src_offset, dst_offset, size, ..Default::default() });
    }
}

pub unsafe fn copy_buffer2(commands: &mut CommandBuffer, info: &vk::CopyBufferInfo2) {
    // SAFETY: the buffers are live and the array is valid.
    let (from, to, regions) = unsafe {
        (Buffer::get(info.src_buffer), Buffer::get(info.dst_buffer), ffi::slice(info.p_regions, info.region_count))
    };
    regions.iter().for_each(|&region| copy(commands, from, to, region));
}

pub unsafe fn update_buffer(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    size: u64,
    data: *const c_void,
) {
    let to = buffer.range(offset, size);
    // SAFETY: the application passes `size` bytes, and the range is no longer.
    commands.push_with_data(unsafe { ffi::slice(data.cast(), to.size as u32) }, |bytes| Command::Update { to, bytes });
}

pub fn fill_buffer(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, size: u64, word: u32) {
    commands.push(Command::Fill { to: buffer.range(offset, size), word });
}

pub fn set_event<Dependency>(commands: &mut CommandBuffer, event: &Event, _: Dependency) {
    commands.push(Command::SetEvent { event: event.0.clone(), signalled: true });
}

pub fn reset_event<Stages>(commands: &mut CommandBuffer, event: &Event, _: Stages) {
    commands.push(Command::SetEvent { event: event.0.clone(), signalled: false });
}

pub unsafe fn wait_events(
    commands: &mut CommandBuffer,
    count: u32,
    events: *const vk::Event,
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _: u32,
    _: *const vk::MemoryBarrier,
    _: u32,
    _: *const vk::BufferMemoryBarrier,
    _: u32,
    _: *const vk::ImageMemoryBarrier,
) {
    // SAFETY: the events are passed on, and the dependencies are not read.
    unsafe { wait_events2(commands, count, events, std::ptr::null()) }
}

pub unsafe fn wait_events2(
    commands: &mut CommandBuffer,
    count: u32,
    events: *const vk::Event,
    _: *const vk::DependencyInfo,
) {
    commands.flush();
    // SAFETY: the array holds live events.
    for event in unsafe { ffi::slice(events, count).iter().map(|&event| Event::get(event)) } {
        commands.push(Command::WaitEvent(event.0.clone()));
    }
}

pub fn pipeline_barrier(
    commands: &mut CommandBuffer,
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    _: u32,
    _: *const vk::MemoryBarrier,
    _: u32,
    _: *const vk::BufferMemoryBarrier,
    _: u32,
    _: *const vk::ImageMemoryBarrier,
) {
    commands.flush();
}

pub fn pipeline_barrier2(commands: &mut CommandBuffer, _: &vk::DependencyInfo) {
    commands.flush();
}

pub fn reset_queries(commands: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    commands.push(Command::ResetQueries(pool.0.clone(), query::range(first, count)));
}

/// The queries that a command fills: with multiview, one for each view.
fn query_of_each_view(commands: &CommandBuffer, first: u32) -> Range<usize> {
    query::range(first, commands.pass.as_ref().map_or(1, |pass| pass.views()))
}

pub fn begin_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32, flags: vk::QueryControlFlags) {
    begin_stream_query(commands, pool, query, flags, 0);
}

pub fn begin_stream_query(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    if pool.0.is_occlusion() {
        commands.drawing.edit().counts_samples = true;
    }
    commands.flush();
    commands.push(Command::BeginQuery(pool.0.clone(), query as usize, stream));
}

pub fn end_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    end_stream_query(commands, pool, query, 0);
}

pub fn end_stream_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32, stream: u32) {
    if pool.0.is_occlusion() {
        commands.drawing.edit().counts_samples = false;
    }
    commands.flush();
    commands.push(Command::EndQuery(pool.0.clone(), query_of_each_view(commands, query), stream));
}

pub fn write_timestamp<Stage>(commands: &mut CommandBuffer, _: Stage, pool: &QueryPool, query: u32) {
    commands.flush();
    commands.push(Command::WriteTimestamp(pool.0.clone(), query_of_each_view(commands, query)));
}

pub fn copy_query_results(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    buffer: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let destination = buffer.range(offset, vk::WHOLE_SIZE);
    let readback = Readback { queries: query::range(first, count), destination, stride, flags };
    commands.push(Command::CopyQueryResults(pool.0.clone(), Box::new(readback)));
}
