//! The commands for events and pipeline barriers.
//!
//! A barrier orders all earlier work before all later work, whatever its source stages, access masks and resources.
//! There are two exceptions, both with destination stages that all belong to the tiles, from the fragment tests on.
//! Outside a pass, the geometry of later passes may start while earlier passes still run. Inside a pass, a barrier that
//! is by region and only for attachments waits for nothing, since a tile is drawn in order.
//!
//! A generic function serves both the original and the `synchronization2` form of a command.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::{CommandBuffer, TILE_STAGES};
use crate::ffi::{self, Object};
use crate::graphics::render_pass::DESCRIPTOR_ACCESSES;
use crate::recording::Command;
use crate::sync::Event;
use crate::vk::{self, AccessFlags2 as Accesses, PipelineStageFlags2 as Stages};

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

/// Records a pipeline barrier, given its destination stages and accesses.
fn record(commands: &mut CommandBuffer, flags: vk::DependencyFlags, waiting: Stages, accesses: Accesses) {
    let in_tile = Accesses::INPUT_ATTACHMENT_READ
        | Accesses::COLOR_ATTACHMENT_READ
        | Accesses::COLOR_ATTACHMENT_READ_NONCOHERENT_EXT
        | Accesses::COLOR_ATTACHMENT_WRITE
        | Accesses::DEPTH_STENCIL_ATTACHMENT_READ
        | Accesses::DEPTH_STENCIL_ATTACHMENT_WRITE;
    // Tasks read descriptors to choose their kernels as soon as a draw's geometry starts.
    if accesses.intersects(DESCRIPTOR_ACCESSES)
        || accesses.contains(Accesses::MEMORY_READ) && commands.context.has_descriptor_memory()
    {
        return commands.barrier();
    }
    let is_by_region = commands.pass.is_some() && flags.contains(vk::DependencyFlags::BY_REGION);
    if is_by_region && TILE_STAGES.contains(waiting) && in_tile.contains(accesses) {
        commands.push(Command::RegionBarrier);
    } else {
        commands.barrier_before(waiting);
    }
}

pub unsafe fn pipeline_barrier(
    commands: &mut CommandBuffer,
    _: vk::PipelineStageFlags,
    waiting: vk::PipelineStageFlags,
    flags: vk::DependencyFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier,
) {
    // SAFETY: the arrays are valid.
    let accesses = unsafe {
        let memory = ffi::slice(memory, memory_count).iter().map(|it| it.dst_access_mask);
        let buffers = ffi::slice(buffers, buffer_count).iter().map(|it| it.dst_access_mask);
        let images = ffi::slice(images, image_count).iter().map(|it| it.dst_access_mask);
        memory.chain(buffers).chain(images).fold(0, |all, it| all | u64::from(it.bits()))
    };
    record(commands, flags, Stages::from_bits_truncate(waiting.bits().into()), Accesses::from_bits_truncate(accesses));
}

pub unsafe fn pipeline_barrier2(commands: &mut CommandBuffer, info: &vk::DependencyInfo) {
    macro_rules! destinations {
        ($barriers:ident, $count:ident) => {
            ffi::slice(info.$barriers, info.$count).iter().map(|it| (it.dst_stage_mask, it.dst_access_mask))
        };
    }
    // SAFETY: the arrays are valid.
    let (waiting, accesses) = unsafe {
        destinations!(memory_barriers, memory_barrier_count)
            .chain(destinations!(buffer_memory_barriers, buffer_memory_barrier_count))
            .chain(destinations!(image_memory_barriers, image_memory_barrier_count))
            .fold((Stages::NONE, Accesses::NONE), |all, it| (all.0 | it.0, all.1 | it.1))
    };
    record(commands, info.dependency_flags, waiting, accesses);
}
