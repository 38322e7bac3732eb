//! Device-generated commands and indirect copies.

use super::{Features, command, handle};
use crate::canvas::{self, BLUE, Canvas, Chains, GREEN, PipelineOptions, RED};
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
    let generated = newer::GeneratedCommandsInfoEXT {
        next: (&raw mut bound).cast(),
        indirect_address: sequences,
        max_sequence_count,
        sequence_count_address,
        ..Default::default()
    };
    // SAFETY: valid usage.
    let has_survived = run_generated(session, &info, generated, |commands, execute| unsafe {
        device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
        execute();
    });
    has_survived.then(|| words(&grid)[..4].to_vec())
}

/// As [`survives`]. `record` gets a function that records `generated` with a commands layout made from `info`.
fn run_generated(
    session: &Session,
    info: &newer::IndirectCommandsLayoutCreateInfoEXT,
    mut generated: newer::GeneratedCommandsInfoEXT,
    record: impl FnOnce(vk::CommandBuffer, &dyn Fn()),
) -> bool {
    let device = handle(session.device.handle());
    generated.shader_stages = info.shader_stages;
    generated.indirect_address_size = u64::from(generated.max_sequence_count) * u64::from(info.indirect_stride);
    // SAFETY: valid usage, apart from some callers' addresses, which Tachylite checks.
    unsafe {
        let create: newer::PFN_vkCreateIndirectCommandsLayoutEXT =
            command(session, c"vkCreateIndirectCommandsLayoutEXT");
        let execute: newer::PFN_vkCmdExecuteGeneratedCommandsEXT =
            command(session, c"vkCmdExecuteGeneratedCommandsEXT");
        let destroy: newer::PFN_vkDestroyIndirectCommandsLayoutEXT =
            command(session, c"vkDestroyIndirectCommandsLayoutEXT");
        let created = create(device, info, std::ptr::null(), &mut generated.indirect_commands_layout);
        assert_eq!(created, newer::Result::SUCCESS);
        let has_survived =
            survives(session, |commands| record(commands, &|| execute(handle(commands), newer::FALSE, &generated)));
        destroy(device, generated.indirect_commands_layout, std::ptr::null());
        has_survived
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

/// Calls `work` with an execution set of two pipelines.
fn with_execution_set(
    session: &Session,
    pipelines: [vk::Pipeline; 2],
    work: impl FnOnce(newer::IndirectExecutionSetEXT),
) {
    let (device, [initial_pipeline, pipeline]) = (handle(session.device.handle()), pipelines.map(handle));
    let size =
        newer::IndirectExecutionSetPipelineInfoEXT { initial_pipeline, max_pipeline_count: 2, ..Default::default() };
    let info = newer::IndirectExecutionSetCreateInfoEXT {
        type_: newer::IndirectExecutionSetInfoTypeEXT::PIPELINES,
        info: newer::IndirectExecutionSetInfoEXT { pipeline_info: &size },
        ..Default::default()
    };
    // SAFETY: valid usage.
    unsafe {
        let create: newer::PFN_vkCreateIndirectExecutionSetEXT = command(session, c"vkCreateIndirectExecutionSetEXT");
        let update: newer::PFN_vkUpdateIndirectExecutionSetPipelineEXT =
            command(session, c"vkUpdateIndirectExecutionSetPipelineEXT");
        let destroy: newer::PFN_vkDestroyIndirectExecutionSetEXT =
            command(session, c"vkDestroyIndirectExecutionSetEXT");
        let mut set = Default::default();
        assert_eq!(create(device, &info, std::ptr::null(), &mut set), newer::Result::SUCCESS);
        update(
            device,
            set,
            1,
            &newer::WriteIndirectExecutionSetPipelineEXT { index: 1, pipeline, ..Default::default() },
        );
        work(set);
        destroy(device, set, std::ptr::null());
    }
}

#[test]
fn generated_draws_take_their_pipelines_constants_and_indices_from_memory() {
    use newer::{IndirectCommandsTokenDataEXT as Data, IndirectCommandsTokenTypeEXT as Token, ShaderStageFlags};
    let session = session();
    let canvas = Canvas::new(&session);
    let flags = newer::PipelineCreateFlags2::INDIRECT_BINDABLE_EXT;
    let bindable = newer::PipelineCreateFlags2CreateInfo { flags, ..Default::default() };
    let chains = Chains { pipeline: (&raw const bindable).cast(), ..Default::default() };
    let pipelines = ["draw/flat.frag", "draw/swapped.frag"]
        .map(|fragment| canvas.pipeline(PipelineOptions { fragment, chains, ..Default::default() }));
    let vertices = canvas.vertices(&[RED, GREEN].map(|color| canvas::rectangle([0, 0, 8, 8], 0.5, color)).concat());
    let usage = vk::BufferUsageFlags::INDEX_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let indices = session.gpu.buffer_with_usage(bytemuck::cast_slice(&Vec::from_iter(0..12u16)), usage).unwrap();

    // A sequence draws one of the rectangles, moved right by some pixels.
    let sequence = |(pipeline, pixels, rectangle): (u32, f32, u64)| {
        let (stride, address) = (2.0 * pixels / canvas::WIDTH as f32, indices.address() + 12 * rectangle);
        let index_buffer = [address as u32, (address >> 32) as u32, 12, vk::IndexType::UINT16.as_raw() as u32];
        [&[pipeline, stride.to_bits(), 0, 0, 0, 0][..], &index_buffer, &[6, 1, 0, 0, 1, 0]].concat()
    };
    let sequences = session.buffer(&[(1, 0.0, 0), (0, 16.0, 0), (1, 32.0, 1)].map(sequence).concat());
    let shader_stages = ShaderStageFlags::VERTEX | ShaderStageFlags::FRAGMENT;
    let type_ = newer::IndirectExecutionSetInfoTypeEXT::PIPELINES;
    let execution_set = &newer::IndirectCommandsExecutionSetTokenEXT { type_, shader_stages };
    let update_range = newer::PushConstantRange { stage_flags: ShaderStageFlags::VERTEX, offset: 0, size: 16 };
    let push_constant = &newer::IndirectCommandsPushConstantTokenEXT { update_range };
    let mode = newer::IndirectCommandsInputModeFlagsEXT::VULKAN_INDEX_BUFFER;
    let index_buffer = &newer::IndirectCommandsIndexBufferTokenEXT { mode };
    let tokens = [
        (Token::EXECUTION_SET, Data { execution_set }, 0),
        (Token::PUSH_CONSTANT, Data { push_constant }, 4),
        (Token::INDEX_BUFFER, Data { index_buffer }, 24),
        (Token::DRAW_INDEXED, Data::default(), 40),
    ]
    .map(|(type_, data, offset)| newer::IndirectCommandsLayoutTokenEXT {
        type_,
        data,
        offset,
        ..Default::default()
    });
    let info = newer::IndirectCommandsLayoutCreateInfoEXT {
        shader_stages,
        indirect_stride: 64,
        pipeline_layout: handle(pipelines[0].layout),
        token_count: tokens.len() as u32,
        tokens: tokens.as_ptr(),
        ..Default::default()
    };
    with_execution_set(&session, pipelines.map(|it| it.raw), |indirect_execution_set| {
        let generated = newer::GeneratedCommandsInfoEXT {
            indirect_execution_set,
            indirect_address: sequences.address(),
            max_sequence_count: 3,
            ..Default::default()
        };
        assert!(run_generated(&session, &info, generated, |commands, execute| {
            canvas.bind(commands, pipelines[0], &vertices, [0, 0]);
            canvas.pass(commands, Default::default(), None, execute);
        }));
    });
    let drawn = [([0, 0, 8, 8], BLUE), ([16, 0, 24, 8], RED), ([32, 0, 40, 8], GREEN)];
    canvas::expect(canvas.colors(), |x, y| canvas::topmost(&drawn, x, y));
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
