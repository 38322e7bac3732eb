//! The commands for events and pipeline barriers.
//!
//! A barrier orders all earlier work before all later work, whatever its source stages, access masks and resources. The
//! exception is one outside a pass whose destination stages all belong to the tiles, from the fragment tests on: the
//! geometry of later passes may start while earlier passes still run.
//!
//! A generic function serves both the original and the `synchronization2` form of a command.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use crate::ffi::{self, Object};
use crate::recording::Command;
use crate::sync::Event;
use crate::vk::{self, PipelineStageFlags2 as Stages};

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
    commands.barrier();
    // SAFETY: the array holds live events.
    for event in unsafe { ffi::slice(events, count).iter().map(|&event| Event::get(event)) } {
        commands.push(Command::WaitEvent(event.0.clone()));
    }
}

pub fn pipeline_barrier(
    commands: &mut CommandBuffer,
    _: vk::PipelineStageFlags,
    waiting: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    _: u32,
    _: *const vk::MemoryBarrier,
    _: u32,
    _: *const vk::BufferMemoryBarrier,
    _: u32,
    _: *const vk::ImageMemoryBarrier,
) {
    commands.barrier_before(Stages::from_bits_truncate(waiting.bits().into()));
}

pub unsafe fn pipeline_barrier2(commands: &mut CommandBuffer, info: &vk::DependencyInfo) {
    // SAFETY: the arrays are valid.
    let waiting = unsafe {
        let memory = ffi::slice(info.memory_barriers, info.memory_barrier_count).iter();
        let buffers = ffi::slice(info.buffer_memory_barriers, info.buffer_memory_barrier_count).iter();
        let images = ffi::slice(info.image_memory_barriers, info.image_memory_barrier_count).iter();
        let buffers_and_images = buffers.map(|it| it.dst_stage_mask).chain(images.map(|it| it.dst_stage_mask));
        memory.map(|it| it.dst_stage_mask).chain(buffers_and_images).fold(Stages::NONE, |all, it| all | it)
    };
    commands.barrier_before(waiting);
}
