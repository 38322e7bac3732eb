//! The extensions for memory and descriptors.

use super::Features;
use crate::descriptors::{counting, observe, set_layout};
use crate::image::{Image, ImageShader, describe};
use crate::session::{COMPUTE, STORAGE, Session, binding, range, words, write};
use ash::vk::{self, DescriptorType as Type};
use ash::{ext, khr};
use tachylite_harness::tools::to_bytes;
use vulkanalia_sys as newer;

#[test]
fn memory_with_a_priority_starts_as_zeros_and_maps_at_an_offset() {
    let mut priority = vk::PhysicalDeviceMemoryPriorityFeaturesEXT::default();
    let mut pageable = vk::PhysicalDevicePageableDeviceLocalMemoryFeaturesEXT::default();
    let mut zeros = Features::<newer::PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT>::default();
    let names = [
        ext::memory_priority::NAME,
        ext::pageable_device_local_memory::NAME,
        khr::map_memory2::NAME,
        c"VK_EXT_zero_initialize_device_memory",
    ];
    let session = Session::with(&names, vec![&mut priority, &mut pageable, &mut zeros]);
    let (instance, device) = (session.gpu.instance(), &session.device);
    let (maps, pages) = (
        khr::map_memory2::Device::new(instance, device),
        ext::pageable_device_local_memory::Device::new(instance, device),
    );
    // Later rounds are likely to get the bytes that earlier ones wrote.
    for size in [4096, 4096, 1 << 20, 1 << 20] {
        let zeroed = vk::MemoryAllocateFlags::from_raw(newer::MemoryAllocateFlags::ZERO_INITIALIZE_EXT.bits());
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(zeroed);
        let mut priority = vk::MemoryPriorityAllocateInfoEXT::default().priority(0.1);
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(size).push_next(&mut flags).push_next(&mut priority);
        // SAFETY: valid usage.
        unsafe {
            let memory = device.allocate_memory(&info, None).unwrap();
            (pages.fp().set_device_memory_priority_ext)(device.handle(), memory, 0.9);
            let map = |offset| {
                let (info, mut start) = (
                    &vk::MemoryMapInfoKHR::default().memory(memory).offset(offset).size(size - offset),
                    std::ptr::null_mut(),
                );
                (maps.fp().map_memory2_khr)(device.handle(), info, &mut start).result().unwrap();
                std::slice::from_raw_parts_mut(start.cast::<u8>(), (size - offset) as usize)
            };
            let whole = map(0);
            assert!(*whole == vec![0; size as usize]);
            whole[100..].fill(7);
            (maps.fp().unmap_memory2_khr)(device.handle(), &vk::MemoryUnmapInfoKHR::default().memory(memory))
                .result()
                .unwrap();
            assert_eq!(map(99)[..2], [0, 7]);
            device.free_memory(memory, None);
        }
    }
}

#[test]
fn a_mutable_descriptor_is_what_was_last_written_or_copied() {
    const MUTABLE: Type = Type::MUTABLE_EXT;
    let mut features = vk::PhysicalDeviceMutableDescriptorTypeFeaturesEXT::default();
    let session = Session::with(&[ext::mutable_descriptor_type::NAME], vec![&mut features]);
    let (device, data) = (&session.device, counting(&session));
    let types = [Type::UNIFORM_BUFFER, STORAGE, Type::STORAGE_IMAGE];
    let lists = [vk::MutableDescriptorTypeListEXT::default().descriptor_types(&types); 3];
    let mut lists = vk::MutableDescriptorTypeCreateInfoEXT::default().mutable_descriptor_type_lists(&lists);
    let bindings = [0, 1, 3].map(|number| binding(number, MUTABLE, 1));
    let layout =
        session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut lists));
    let sizes = [vk::DescriptorPoolSize { ty: MUTABLE, descriptor_count: 6 }];
    // SAFETY: valid usage.
    let sets = unsafe {
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(2).pool_sizes(&sizes);
        let info = info.flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND);
        let pool = session.own(device.create_descriptor_pool(&info, None), ash::Device::destroy_descriptor_pool);
        device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&[layout; 2]),
        )
    };
    let [first, second] = sets.unwrap()[..] else { unreachable!() };
    let copy = |from, to, number| {
        let copy = vk::CopyDescriptorSet::default().src_set(from).src_binding(number).dst_set(to).dst_binding(number);
        // SAFETY: valid usage.
        unsafe { device.update_descriptor_sets(&[], &[copy.descriptor_count(1)]) }
    };

    let image = Image::new(&session, describe(vk::Format::R32G32B32A32_UINT, [1; 3], vk::ImageUsageFlags::STORAGE));
    let view = [image.view()];
    session.update(&[0, 3].map(|number| write(first, number, Type::STORAGE_IMAGE).image_info(&view)));
    session.update(&[
        write(first, 1, Type::UNIFORM_BUFFER).buffer_info(&[range(&data, 256, 16)]),
        write(first, 3, STORAGE).buffer_info(&[range(&data, 1024, 64)]),
    ]);
    let plain_layout = set_layout(&session, Default::default(), Type::UNIFORM_BUFFER, STORAGE);
    let plain = session.set(plain_layout);
    for number in [1, 3] {
        copy(first, plain, number);
        copy(plain, second, number);
    }
    for (layout, set) in [(layout, first), (plain_layout, plain), (layout, second)] {
        assert_eq!(observe(&session, layout, set, &[]), [65, 257, 16]);
    }

    copy(first, second, 0);
    let shader = ImageShader::new(&session, "api/store.comp", &[1, 2, 3, 4], layout);
    session.run(|commands| shader.dispatch(commands, Some(second), [1; 3]));
    assert_eq!(image.read(0, 16), to_bytes(&[1, 2, 3, 4]));
}

#[test]
fn a_pipeline_that_asks_for_robustness_reads_zero_past_a_buffers_range() {
    let mut robust = vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default();
    let mut protected = vk::PhysicalDevicePipelineProtectedAccessFeaturesEXT::default();
    let extensions = [ext::pipeline_robustness::NAME, ext::pipeline_protected_access::NAME];
    let session = Session::with(&extensions, vec![&mut robust, &mut protected]);
    let (data, outputs, device) = (counting(&session), session.buffer(&[u32::MAX; 3]), &session.device);
    let input_layout = set_layout(&session, Default::default(), Type::UNIFORM_BUFFER, STORAGE);
    let (inputs, (output_layout, output_set)) = (session.set(input_layout), session.set_of(&outputs));
    session.update(&[
        write(inputs, 1, Type::UNIFORM_BUFFER).buffer_info(&[range(&data, 256, 16)]),
        write(inputs, 3, STORAGE).buffer_info(&[range(&data, 1024, 4)]),
    ]);
    let layout = session.layout(&[input_layout, output_layout]);
    let mut robustness = vk::PipelineRobustnessCreateInfoEXT::default()
        .storage_buffers(vk::PipelineRobustnessBufferBehaviorEXT::ROBUST_BUFFER_ACCESS_2);
    let info = session.pipeline_info(&crate::shaders::compile("api/descriptors.comp"), layout);
    let pipeline =
        session.pipeline(info.flags(vk::PipelineCreateFlags::NO_PROTECTED_ACCESS_EXT).push_next(&mut robustness));
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[inputs, output_set], &[]);
        device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        device.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(words(&outputs), [65, 0, 1]);
}
