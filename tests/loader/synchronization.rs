//! Fences, semaphores, events and threads.

use crate::commands::Marker;
use crate::session::Session;
use ash::vk;
use std::thread;

const ALL: vk::PipelineStageFlags2 = vk::PipelineStageFlags2::ALL_COMMANDS;

pub fn semaphore(session: &Session, ty: vk::SemaphoreType) -> vk::Semaphore {
    let mut ty = vk::SemaphoreTypeCreateInfo::default().semaphore_type(ty);
    // SAFETY: valid usage.
    let created =
        unsafe { session.device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut ty), None) };
    session.own(created, ash::Device::destroy_semaphore)
}

/// Submits, without waiting, commands that wait for one semaphore value and signal another.
fn submit(session: &Session, commands: vk::CommandBuffer, points: [(vk::Semaphore, u64); 2], fence: vk::Fence) {
    submit_to(session, session.queue, commands, points, fence);
}

pub fn submit_to(
    session: &Session,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    points: [(vk::Semaphore, u64); 2],
    fence: vk::Fence,
) {
    let point = vk::SemaphoreSubmitInfo::default().stage_mask(ALL);
    let [wait, signal] = points.map(|(semaphore, value)| [point.semaphore(semaphore).value(value)]);
    let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
    let batch = vk::SubmitInfo2::default().wait_semaphore_infos(&wait).command_buffer_infos(&commands);
    // SAFETY: valid usage.
    unsafe { session.device.queue_submit2(queue, &[batch.signal_semaphore_infos(&signal)], fence) }.unwrap();
}

#[test]
fn fences_are_waited_for_singly_or_together_and_reset() {
    let session = Session::new();
    let (device, fences) = (&session.device, [session.fence(), session.fence()]);
    // SAFETY: valid usage.
    unsafe {
        assert_eq!(device.wait_for_fences(&fences, false, 1000), Err(vk::Result::TIMEOUT));
        device.queue_submit(session.queue, &[], fences[1]).unwrap();
        assert_eq!(device.wait_for_fences(&fences, false, u64::MAX), Ok(()));
        assert_eq!(device.wait_for_fences(&fences, true, 0), Err(vk::Result::TIMEOUT));
        assert_eq!(fences.map(|fence| device.get_fence_status(fence)), [Ok(false), Ok(true)]);
        device.reset_fences(&fences).unwrap();
        assert_eq!(device.get_fence_status(fences[1]), Ok(false));
    }
}

#[test]
fn binary_semaphores_chain_submissions_and_can_be_used_again() {
    let session = Session::new();
    let (marker, fence) = (Marker::new(&session), session.fence());
    let timeline = semaphore(&session, vk::SemaphoreType::TIMELINE);
    let [ping, pong] = [(); 2].map(|()| (semaphore(&session, vk::SemaphoreType::BINARY), 0));
    for (digit, points) in (1..).zip([[(timeline, 0), ping], [ping, pong], [pong, ping]]) {
        submit(&session, session.record(|commands| marker.mark(commands, digit)), points, vk::Fence::null());
    }
    submit(&session, session.record(|commands| marker.mark(commands, 4)), [ping, (timeline, 1)], fence);
    // SAFETY: valid usage.
    unsafe { session.device.wait_for_fences(&[fence], true, u64::MAX) }.unwrap();
    assert_eq!(marker.first_cell(), 1234);
}

#[test]
fn work_waits_for_timeline_values_that_the_host_signals_later() {
    let session = Session::new();
    let (device, marker) = (&session.device, Marker::new(&session));
    let timeline = [semaphore(&session, vk::SemaphoreType::TIMELINE)];
    for (digit, value) in [(1, 10), (2, 20)] {
        let points = [(timeline[0], value), (timeline[0], value + 1)];
        submit(&session, session.record(|commands| marker.mark(commands, digit)), points, vk::Fence::null());
    }
    // SAFETY: valid usage.
    unsafe {
        let wait = |value, timeout| {
            device.wait_semaphores(&vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&[value]), timeout)
        };
        for (value, before, after) in [(10, 0, 1), (20, 1, 12)] {
            let (early, cell) = (wait(value + 1, 1_000_000), marker.first_cell());
            let signal =
                || device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(timeline[0]).value(value));
            thread::scope(|scope| {
                scope.spawn(|| signal().unwrap());
                wait(value + 1, u64::MAX).unwrap();
            });
            assert_eq!((early, cell, marker.first_cell()), (Err(vk::Result::TIMEOUT), before, after));
        }
        device.queue_wait_idle(session.queue).unwrap();
        assert_eq!(device.get_semaphore_counter_value(timeline[0]), Ok(21));
    }
}

#[test]
fn events_pass_between_host_and_device() {
    use vk::PipelineStageFlags as Stages;
    let session = Session::new();
    let (device, marker) = (&session.device, Marker::new(&session));
    // SAFETY: valid usage.
    unsafe {
        let [by_host, by_device] =
            [(); 2].map(|()| session.own(device.create_event(&Default::default(), None), ash::Device::destroy_event));
        let status = || [by_host, by_device].map(|event| device.get_event_status(event).unwrap());
        device.set_event(by_host).unwrap();
        assert_eq!(status(), [true, false]);
        session.run(|commands| {
            device.cmd_wait_events(commands, &[by_host], Stages::HOST, Stages::ALL_COMMANDS, &[], &[], &[]);
            marker.mark(commands, 1);
            device.cmd_set_event(commands, by_device, Stages::ALL_COMMANDS);
            device.cmd_wait_events(commands, &[by_device], Stages::ALL_COMMANDS, Stages::ALL_COMMANDS, &[], &[], &[]);
            marker.mark(commands, 2);
            device.cmd_reset_event2(commands, by_host, ALL);
        });
        assert_eq!((status(), marker.first_cell()), ([false, true], 12));
    }
}

#[test]
fn devices_come_and_go_on_several_threads() {
    let work = |digit| {
        for _ in 0..3 {
            let session = Session::new();
            let marker = Marker::new(&session);
            let commands = session.record(|commands| marker.mark(commands, digit));
            (0..5).for_each(|_| session.submit(commands));
            assert_eq!(marker.first_cell(), 11111 * digit);
        }
    };
    thread::scope(|scope| (1..=4).for_each(|digit| drop(scope.spawn(move || work(digit)))));
}
