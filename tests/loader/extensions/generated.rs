//! Device-generated commands and indirect copies.

use super::{Features, command, handle};
use crate::session::{COMPUTE, Session, words};
use crate::shaders;
use ash::vk;
use tachylite_harness::Buffer;
use vulkanalia_sys as newer;

/// Each sequence pushes a digit and dispatches `api/mark.comp`, which appends it to the cells of its workgroups.
const SEQUENCE_BYTES: u32 = 16;

fn session() -> Session {
    let mut generated = Features::<newer::PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT>::default();
    let mut copies = Features::<newer::PhysicalDeviceCopyMemoryIndirectFeaturesKHR>::default();
    let extensions = [c"VK_EXT_device_generated_commands", c"VK_KHR_maintenance5", c"VK_KHR_copy_memory_indirect"];
    Session::with(&extensions, vec![&mut generated, &mut copies])
}

/// Runs commands, and says whether the device survived them.
fn survives(session: &Session, record: impl FnOnce(vk::CommandBuffer)) -> bool {
    let device = &session.device;
    // SAFETY: valid usage. The session's own command buffers are for simultaneous use, which generated commands forbid.
    unsafe {
        let pool =
            session.own(device.create_command_pool(&Default::default(), None), ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        record(commands[0]);
        session.barrier(commands[0]);
        device.end_command_buffer(commands[0]).unwrap();
        let submits = [vk::SubmitInfo::default().command_buffers(&commands)];
        device.queue_submit(session.queue, &submits, vk::Fence::null()).and_then(|()| device.device_wait_idle()).is_ok()
    }
}

/// Runs at most `max_sequence_count` sequences, and gives the first four cells unless the device was lost.
fn generate(
    session: &Session,
    sequences: u64,
    max_sequence_count: u32,
    sequence_count_address: u64,
) -> Option<Vec<u32>> {
    let (grid, device) = (session.buffer(&[0; 64]), &session.device);
    let (set_layout, set) = session.set_of(&grid);
    let layout = session.layout(&[set_layout]);
    let pipeline = session.pipeline(session.pipeline_info(&shaders::compile("api/mark.comp"), layout));
    let shader_stages = newer::ShaderStageFlags::COMPUTE;
    let update_range = newer::PushConstantRange { stage_flags: shader_stages, offset: 0, size: 4 };
    let push = newer::IndirectCommandsPushConstantTokenEXT { update_range };
    let data = newer::IndirectCommandsTokenDataEXT { push_constant: &push };
    let tokens =
        [(newer::IndirectCommandsTokenTypeEXT::PUSH_CONSTANT, 0), (newer::IndirectCommandsTokenTypeEXT::DISPATCH, 4)]
            .map(|(type_, offset)| newer::IndirectCommandsLayoutTokenEXT { type_, data, offset, ..Default::default() });
    let info = newer::IndirectCommandsLayoutCreateInfoEXT {
        shader_stages,
        indirect_stride: SEQUENCE_BYTES,
        pipeline_layout: handle(layout),
        token_count: 2,
        tokens: tokens.as_ptr(),
        ..Default::default()
    };
    let mut bound = newer::GeneratedCommandsPipelineInfoEXT { pipeline: handle(pipeline), ..Default::default() };
    let mut generated = newer::GeneratedCommandsInfoEXT {
        next: (&raw mut bound).cast(),
        shader_stages,
        indirect_address: sequences,
        indirect_address_size: u64::from(max_sequence_count) * u64::from(SEQUENCE_BYTES),
        max_sequence_count,
        sequence_count_address,
        ..Default::default()
    };
    // SAFETY: valid usage, apart from some callers' addresses, which Tachylite checks.
    unsafe {
        let create: newer::PFN_vkCreateIndirectCommandsLayoutEXT =
            command(session, c"vkCreateIndirectCommandsLayoutEXT");
        let execute: newer::PFN_vkCmdExecuteGeneratedCommandsEXT =
            command(session, c"vkCmdExecuteGeneratedCommandsEXT");
        let destroy: newer::PFN_vkDestroyIndirectCommandsLayoutEXT =
            command(session, c"vkDestroyIndirectCommandsLayoutEXT");
        let created = create(handle(device.handle()), &info, std::ptr::null(), &mut generated.indirect_commands_layout);
        assert_eq!(created, newer::Result::SUCCESS);
        let has_survived = survives(session, |commands| {
            device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
            execute(handle(commands), newer::FALSE, &generated);
        });
        destroy(handle(device.handle()), generated.indirect_commands_layout, std::ptr::null());
        has_survived.then(|| words(&grid)[..4].to_vec())
    }
}

/// Only one of these has work, because Vulkan does not order the accesses of two.
const SEQUENCES: [[u32; 4]; 3] = [[1, 0, 1, 1], [2, 3, 1, 1], [3, 0, 0, 0]];

#[test]
fn generated_dispatches_take_their_constants_sizes_and_count_from_memory() {
    let session = session();
    let (sequences, counts) = (session.buffer(SEQUENCES.as_flattened()), session.buffer(&[1, 2, u32::MAX]));
    let run = |max, count| generate(&session, sequences.address(), max, count).unwrap();
    assert_eq!(run(3, 0), [2, 2, 2, 0]);
    assert_eq!(run(3, counts.address()), [0; 4]);
    assert_eq!(run(3, counts.address() + 4), [2, 2, 2, 0]);
    assert_eq!(run(1, counts.address() + 8), [0; 4]);
}

/// Addresses that lie in no allocation. The first is of the host's own memory.
fn wild_addresses(buffer: &Buffer) -> [u64; 4] {
    [SEQUENCES.as_ptr() as u64, 4, u64::MAX - 3, buffer.address() + (1 << 31)]
}

#[test]
fn a_count_of_sequences_comes_from_device_memory_or_nothing() {
    let session = session();
    let sequences = session.buffer(SEQUENCES.as_flattened());
    for wild in wild_addresses(&sequences) {
        assert_eq!(generate(&session, sequences.address(), 3, wild), Some(vec![0; 4]));
    }
}

#[test]
fn a_sequence_outside_device_memory_loses_the_device() {
    for case in 0..5 {
        let session = session();
        let sequences = session.buffer(SEQUENCES.as_flattened());
        let address = wild_addresses(&sequences).get(case).copied().unwrap_or(sequences.address());
        assert_eq!(generate(&session, address, 1 << 20, 0), None);
        assert!(session.take_messages().iter().any(|message| message.contains("lies outside its buffer")));
    }
}

/// Runs copies that are each a source address, a destination address and a size, as [`survives`] does.
fn copy(session: &Session, copies: &[[u64; 3]]) -> bool {
    let list: Buffer = session.buffer(bytemuck::cast_slice(copies));
    let range =
        newer::StridedDeviceAddressRangeKHR { address: list.address(), size: size_of_val(copies) as u64, stride: 24 };
    let info = newer::CopyMemoryIndirectInfoKHR {
        src_copy_flags: newer::AddressCopyFlagsKHR::DEVICE_LOCAL,
        dst_copy_flags: newer::AddressCopyFlagsKHR::DEVICE_LOCAL,
        copy_count: copies.len() as u32,
        copy_address_range: range,
        ..Default::default()
    };
    // SAFETY: valid usage, apart from some callers' addresses, which Tachylite checks.
    unsafe {
        let copy: newer::PFN_vkCmdCopyMemoryIndirectKHR = command(session, c"vkCmdCopyMemoryIndirectKHR");
        survives(session, |commands| copy(handle(commands), &info))
    }
}

#[test]
fn indirect_copies_take_their_ranges_from_memory() {
    let session = session();
    let (from, to) = (session.buffer(&[1, 2, 3, 4]), session.buffer(&[0; 5]));
    assert!(copy(&session, &[[from.address(), to.address() + 12, 8], [from.address() + 12, to.address(), 4]]));
    assert_eq!(words(&to), [4, 0, 0, 1, 2]);
}

#[test]
fn an_indirect_copy_outside_device_memory_loses_the_device() {
    for case in 0..9 {
        let session = session();
        let (from, to) = (session.buffer(&[1, 2]), session.buffer(&[0; 2]));
        let mut arguments = [from.address(), to.address(), 8];
        arguments[case / 4] = if case < 8 { wild_addresses(&from)[case % 4] } else { 1 << 40 };
        assert!(!copy(&session, &[arguments]));
        assert!(session.take_messages().iter().any(|message| message.contains("indirect copy 0")));
        assert_eq!(words(&to), [0; 2]);
    }
}
