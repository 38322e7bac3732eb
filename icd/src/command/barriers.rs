//! The commands for events and pipeline barriers.
//!
//! Commands run in order, so stage and access masks are ignored. A barrier only flushes the draws that a render pass
//! has binned. A generic function serves both the original and the `synchronization2` form of a command.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::{Command, CommandBuffer};
use crate::ffi::{self, Object};
use crate::sync::Event;
use ash::vk;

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
