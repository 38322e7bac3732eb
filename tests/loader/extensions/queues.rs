//! Several queues, which share a device's threads.

use crate::commands::Marker;
use crate::session::{COMPUTE, Session, words};
use crate::settings::is_rerun_with;
use crate::shaders;
use crate::synchronization::{semaphore, submit_to};
use ash::prelude::VkResult;
use ash::vk::{self, QueueFlags as Flags};

const PRIMARY: vk::CommandBufferLevel = vk::CommandBufferLevel::PRIMARY;
const NO_FENCE: vk::Fence = vk::Fence::null();

fn queue(session: &Session, family: u32, index: u32) -> vk::Queue {
    // SAFETY: the session has every queue.
    unsafe { session.device.get_device_queue(family, index) }
}

fn submit(session: &Session, queue: vk::Queue, commands: vk::CommandBuffer) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe { session.device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], NO_FENCE) }
}

#[test]
fn there_are_families_for_compute_and_for_transfers_with_every_priority() {
    let session = Session::with(&[ash::khr::global_priority::NAME], Vec::new());
    let mut priorities = [vk::QueueFamilyGlobalPriorityPropertiesKHR::default(); 3];
    let mut families = priorities.each_mut().map(|it| vk::QueueFamilyProperties2::default().push_next(it));
    // SAFETY: valid usage.
    unsafe {
        session.gpu.instance().get_physical_device_queue_family_properties2(session.gpu.physical(), &mut families)
    };
    let transfer = Flags::TRANSFER | Flags::SPARSE_BINDING;
    let compute = Flags::COMPUTE | transfer;
    assert_eq!(
        families.map(|it| it.queue_family_properties.queue_flags),
        [compute | Flags::GRAPHICS, compute, transfer]
    );
    assert_eq!(priorities.map(|it| it.priority_count), [4; 3]);
}

#[test]
fn a_queue_of_any_global_priority_works() {
    let session = Session::new();
    let extensions = [ash::ext::global_priority::NAME, ash::ext::global_priority_query::NAME].map(|it| it.as_ptr());
    for priority in [vk::QueueGlobalPriorityKHR::LOW, vk::QueueGlobalPriorityKHR::REALTIME] {
        let mut global = vk::DeviceQueueGlobalPriorityCreateInfoKHR::default().global_priority(priority);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0]).push_next(&mut global)];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: valid usage.
        unsafe {
            let device = session.gpu.instance().create_device(session.gpu.physical(), &info, None).unwrap();
            let fence = device.create_fence(&Default::default(), None).unwrap();
            device.queue_submit(device.get_device_queue(0, 0), &[], fence).unwrap();
            assert_eq!(device.wait_for_fences(&[fence], true, u64::MAX), Ok(()));
            device.destroy_fence(fence, None);
            device.destroy_device(None);
        }
    }
}

#[test]
fn semaphores_order_the_work_of_different_queues() {
    let session = Session::with_all_queues();
    let (marker, start) = (Marker::new(&session), semaphore(&session, vk::SemaphoreType::TIMELINE));
    let [ping, pong] = [(); 2].map(|()| (semaphore(&session, vk::SemaphoreType::BINARY), 0));
    // The second step is submitted first, and waits for a value that nothing has yet been given to signal.
    for (digit, [family, index], points) in [
        (2, [1, 1], [(start, 1), ping]),
        (1, [0, 0], [(start, 0), (start, 1)]),
        (3, [0, 1], [ping, pong]),
        (4, [1, 0], [pong, ping]),
        (5, [0, 0], [ping, pong]),
    ] {
        let commands = session.record_for(family, PRIMARY, |commands| marker.mark(commands, digit));
        submit_to(&session, queue(&session, family, index), commands, points, NO_FENCE);
    }
    // SAFETY: valid usage.
    unsafe { session.device.device_wait_idle() }.unwrap();
    assert_eq!(marker.first_cell(), 12345);
}

/// Leaves a shader spinning on a queue until the second word of its buffer is set. Returns once it has started, or the
/// device is lost.
fn spin<'a>(session: &'a Session, family: u32, index: u32) -> tachylite_harness::Buffer<'a> {
    let (device, flags) = (&session.device, session.buffer(&[0; 2]));
    let (set_layout, set) = session.set_of(&flags);
    let layout = session.layout(&[set_layout]);
    let pipeline = session.pipeline(session.pipeline_info(&shaders::compile("api/handshake.comp"), layout));
    // SAFETY: valid usage.
    let commands = session.record_for(family, PRIMARY, |commands| unsafe {
        device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
        device.cmd_dispatch(commands, 1, 1, 1);
    });
    let (is_submitted, fence) = (submit(session, queue(session, family, index), commands).is_ok(), session.fence());
    // SAFETY: valid usage. The status says whether the device is lost.
    while is_submitted && words(&flags)[0] == 0 && unsafe { device.get_fence_status(fence) }.is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    flags
}

#[test]
fn a_transfer_runs_while_another_queue_is_in_a_shader() {
    if !is_rerun_with(&[&[("TACHYLITE_THREADS", "2")]]) {
        return;
    }
    let session = Session::with_all_queues();
    let (device, flags) = (&session.device, spin(&session, 1, 0));
    // SAFETY: valid usage.
    unsafe {
        let release = session.record_for(2, PRIMARY, |it| device.cmd_fill_buffer(it, flags.raw(), 4, 4, 7));
        submit(&session, queue(&session, 2, 0), release).unwrap();
        device.device_wait_idle().unwrap();
    }
    assert_eq!(words(&flags), [8, 7]);
}

#[test]
fn a_queue_that_waits_in_a_command_buffer_leaves_the_only_thread_to_another() {
    if !is_rerun_with(&[&[("TACHYLITE_THREADS", "1")]]) {
        return;
    }
    let session = Session::with_all_queues();
    let (device, result, has_started) = (&session.device, session.buffer(&[0; 2]), session.buffer(&[0]));
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(1);
    let flags = vk::QueryResultFlags::WAIT | vk::QueryResultFlags::WITH_AVAILABILITY;
    // SAFETY: valid usage.
    unsafe {
        let pool = session.own(device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        device.reset_query_pool(pool, 0, 1);
        let read = session.record(|commands| {
            device.cmd_fill_buffer(commands, has_started.raw(), 0, 4, 1);
            device.cmd_copy_query_pool_results(commands, pool, 0, 1, result.raw(), 0, 8, flags);
        });
        submit(&session, queue(&session, 0, 0), read).unwrap();
        while words(&has_started) == [0] {
            std::thread::yield_now();
        }
        let write = session.record(|it| device.cmd_write_timestamp(it, vk::PipelineStageFlags::TRANSFER, pool, 0));
        submit(&session, queue(&session, 0, 1), write).unwrap();
        device.device_wait_idle().unwrap();
    }
    assert_eq!(words(&result)[1], 1);
}

#[test]
fn an_endless_shader_on_any_queue_loses_the_device_for_all() {
    if !is_rerun_with(&[&[("TACHYLITE_THREADS", "2"), ("TACHYLITE_TIMEOUT", "0.5")]]) {
        return;
    }
    let session = Session::with_all_queues();
    let _flags = [spin(&session, 1, 0), spin(&session, 1, 1)];
    // SAFETY: valid usage.
    let waits = unsafe { [session.device.device_wait_idle(), session.device.queue_wait_idle(queue(&session, 2, 0))] };
    assert_eq!(waits, [Err(vk::Result::ERROR_DEVICE_LOST); 2]);
    assert_eq!(session.take_messages().len(), 1);
}

#[test]
fn a_device_may_have_no_queue_and_one_that_is_not_offered_gives_a_device_or_nothing() {
    let session = Session::new();
    let create = |queues: &[vk::DeviceQueueCreateInfo]| {
        let info = vk::DeviceCreateInfo::default().queue_create_infos(queues);
        // SAFETY: the device is idle when it is destroyed.
        unsafe {
            let device = session.gpu.instance().create_device(session.gpu.physical(), &info, None)?;
            let idle = device.device_wait_idle();
            device.destroy_device(None);
            idle
        }
    };
    assert_eq!(create(&[]), Ok(()));
    let missing = vk::DeviceQueueCreateInfo::default().queue_family_index(3).queue_priorities(&[1.0]);
    assert_eq!(create(&[missing]), Err(vk::Result::ERROR_INITIALIZATION_FAILED));
    assert!(session.take_messages()[0].contains("1 queues of family 3 cannot be created"));
}
