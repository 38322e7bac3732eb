//! Each way of giving a shader its buffers.

use crate::session::{COMPUTE, STORAGE, Session, binding, range, words, write};
use crate::shaders;
use ash::vk::{DescriptorSetLayoutCreateFlags as LayoutFlags, DescriptorType as Type};
use ash::{khr, vk};
use tachylite_harness::Buffer;
use tachylite_harness::tools::to_bytes;

const UNIFORM: Type = Type::UNIFORM_BUFFER;

/// A buffer whose word n holds n, so that a value tells where it was read.
pub fn counting(session: &Session) -> Buffer<'_> {
    session.buffer(&Vec::from_iter(0..1024))
}

/// A layout for set 0 of `descriptors.comp`.
pub fn set_layout(session: &Session, flags: LayoutFlags, uniform: Type, storage: Type) -> vk::DescriptorSetLayout {
    let count = if uniform == Type::INLINE_UNIFORM_BLOCK { 16 } else { 1 };
    let bindings = [binding(3, storage, 1), binding(1, uniform, count)];
    session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings))
}

/// Lets `bind` provide set 0. Returns word 1 of the uniform block, word 1 of the storage buffer, and its length.
pub fn observe_with(
    session: &Session,
    set_layout: vk::DescriptorSetLayout,
    bind: impl FnOnce(vk::CommandBuffer, vk::PipelineLayout),
) -> Vec<u32> {
    let (device, outputs) = (&session.device, session.buffer(&[u32::MAX; 3]));
    let (output_layout, output_set) = session.set_of(&outputs);
    let layout = session.layout(&[set_layout, output_layout]);
    let pipeline = session.pipeline(session.pipeline_info(&shaders::compile("api/descriptors.comp"), layout));
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 1, &[output_set], &[]);
        bind(commands, layout);
        device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        device.cmd_dispatch(commands, 1, 1, 1);
    });
    words(&outputs)
}

pub fn observe(
    session: &Session,
    layout: vk::DescriptorSetLayout,
    set: vk::DescriptorSet,
    offsets: &[u32],
) -> Vec<u32> {
    // SAFETY: valid usage.
    observe_with(session, layout, |commands, layout| unsafe {
        session.device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], offsets);
    })
}

#[test]
fn written_and_copied_descriptors() {
    let session = Session::new();
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::empty(), UNIFORM, STORAGE));
    let [first, second] = [(); 2].map(|()| session.set(layout));
    session.update(&[
        write(first, 1, UNIFORM).buffer_info(&[range(&data, 256, 16)]),
        write(first, 3, STORAGE).buffer_info(&[range(&data, 1024, vk::WHOLE_SIZE)]),
        write(second, 1, UNIFORM).buffer_info(&[range(&data, 512, 16)]),
    ]);
    let copy = vk::CopyDescriptorSet::default().src_set(first).src_binding(3).dst_set(second).dst_binding(3);
    // SAFETY: valid usage.
    unsafe { session.device.update_descriptor_sets(&[], &[copy.descriptor_count(1)]) };
    assert_eq!(observe(&session, layout, first, &[]), [65, 257, 768]);
    assert_eq!(observe(&session, layout, second, &[]), [129, 257, 768]);
}

#[test]
fn dynamic_offsets_go_by_binding_number() {
    let (session, uniform, storage) = (Session::new(), Type::UNIFORM_BUFFER_DYNAMIC, Type::STORAGE_BUFFER_DYNAMIC);
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::empty(), uniform, storage));
    let set = session.set(layout);
    session.update(&[
        write(set, 1, uniform).buffer_info(&[range(&data, 256, 16)]),
        write(set, 3, storage).buffer_info(&[range(&data, 0, 40)]),
    ]);
    assert_eq!(observe(&session, layout, set, &[0, 0]), [65, 1, 10]);
    assert_eq!(observe(&session, layout, set, &[512, 2048]), [193, 513, 10]);
}

#[test]
fn update_templates() {
    let session = Session::new();
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::empty(), UNIFORM, STORAGE));
    let (device, set, ranges) = (&session.device, session.set(layout), [range(&data, 512, 20), range(&data, 768, 16)]);
    let entry = vk::DescriptorUpdateTemplateEntry::default().descriptor_count(1);
    let entries = [
        entry.dst_binding(1).descriptor_type(UNIFORM).offset(size_of_val(&ranges[0])),
        entry.dst_binding(3).descriptor_type(STORAGE),
    ];
    let info = vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_update_entries(&entries);
    // SAFETY: valid usage.
    unsafe {
        let created = device.create_descriptor_update_template(&info.descriptor_set_layout(layout), None);
        let template = session.own(created, ash::Device::destroy_descriptor_update_template);
        device.update_descriptor_set_with_template(set, template, ranges.as_ptr().cast());
    }
    assert_eq!(observe(&session, layout, set, &[]), [193, 129, 5]);
}

#[test]
fn a_push_keeps_the_descriptors_that_it_does_not_name() {
    let session = Session::new();
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::PUSH_DESCRIPTOR_KHR, UNIFORM, STORAGE));
    let pusher = khr::push_descriptor::Device::new(session.gpu.instance(), &session.device);
    let seen = observe_with(&session, layout, |commands, layout| {
        for (binding, ty, offset) in [(3, STORAGE, 0), (1, UNIFORM, 256), (3, STORAGE, 512)] {
            let ranges = [range(&data, offset, 32)];
            let writes = [write(vk::DescriptorSet::null(), binding, ty).buffer_info(&ranges)];
            // SAFETY: valid usage.
            unsafe { pusher.cmd_push_descriptor_set(commands, COMPUTE, layout, 0, &writes) };
        }
    });
    assert_eq!(seen, [65, 129, 8]);
}

#[test]
fn inline_uniform_blocks_are_updated_by_the_byte() {
    let (session, inline) = (Session::new(), Type::INLINE_UNIFORM_BLOCK);
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::empty(), inline, STORAGE));
    let set = session.set(layout);
    session.update(&[write(set, 3, STORAGE).buffer_info(&[range(&data, 0, 8)])]);
    for (offset, bytes, expected) in
        [(0, to_bytes(&[5, 6, 7, 8]), 6), (4, to_bytes(&[60]), 60), (8, to_bytes(&[70]), 60)]
    {
        let mut block = vk::WriteDescriptorSetInlineUniformBlock::default().data(&bytes);
        let update = write(set, 1, inline).dst_array_element(offset).descriptor_count(bytes.len() as u32);
        session.update(&[update.push_next(&mut block)]);
        assert_eq!(observe(&session, layout, set, &[]), [expected, 1, 2]);
    }
}

#[test]
fn null_descriptors_are_empty_and_a_range_hides_the_rest_of_its_buffer() {
    let session = Session::new();
    let (data, layout) = (counting(&session), set_layout(&session, LayoutFlags::empty(), UNIFORM, STORAGE));
    let (set, null) = (session.set(layout), vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE));
    for (storage, expected) in [(null, [0, 0, 0]), (range(&data, 256, 4), [0, 0, 1])] {
        session.update(&[write(set, 1, UNIFORM).buffer_info(&[null]), write(set, 3, STORAGE).buffer_info(&[storage])]);
        assert_eq!(observe(&session, layout, set, &[]), expected);
    }
}

#[test]
fn non_uniform_indices_into_a_partly_bound_array_that_is_updated_after_binding() {
    use vk::DescriptorBindingFlags as Flags;
    let session = Session::new();
    let (device, data) = (&session.device, counting(&session));
    let slots: Vec<_> = (0..32).map(|i| [9, 2, 5][i % 3]).collect();
    let outputs = session.buffer(&slots);

    let bindings = [binding(0, STORAGE, 1), binding(1, STORAGE, 1000)];
    let flags = [Flags::empty(), Flags::PARTIALLY_BOUND | Flags::UPDATE_AFTER_BIND | Flags::VARIABLE_DESCRIPTOR_COUNT];
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info = vk::DescriptorSetLayoutCreateInfo::default().flags(LayoutFlags::UPDATE_AFTER_BIND_POOL);
    let layouts = [session.set_layout(&info.bindings(&bindings).push_next(&mut flags))];
    let mut count = vk::DescriptorSetVariableDescriptorCountAllocateInfo::default().descriptor_counts(&[10]);
    let info =
        vk::DescriptorSetAllocateInfo::default().descriptor_pool(session.descriptor_pool()).set_layouts(&layouts);
    // SAFETY: valid usage.
    let set = unsafe { device.allocate_descriptor_sets(&info.push_next(&mut count)) }.unwrap()[0];
    session.update(&[write(set, 0, STORAGE).buffer_info(&[range(&outputs, 0, vk::WHOLE_SIZE)])]);

    let layout = session.layout(&layouts);
    let pipeline = session.pipeline(session.pipeline_info(&shaders::compile("api/indexing.comp"), layout));
    // SAFETY: valid usage.
    let commands = session.record(|commands| unsafe {
        device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
        device.cmd_dispatch(commands, 1, 1, 1);
    });
    for &slot in &slots[..3] {
        let ranges = [range(&data, 256 * u64::from(slot), 256)];
        session.update(&[write(set, 1, STORAGE).dst_array_element(slot).buffer_info(&ranges)]);
    }
    session.submit(commands);
    assert_eq!(words(&outputs), Vec::from_iter(slots.iter().zip(0..).map(|(slot, i)| 64 * slot + i)));
}
