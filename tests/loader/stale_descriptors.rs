//! Descriptors whose memory was freed. Vulkan allows them where a shader does not use them.

use crate::image::{GENERAL, ImageShader, describe, sampler};
use crate::session::{STORAGE, Session, binding, range, words, write};
use crate::settings::is_rerun_with;
use ash::vk::{self, DescriptorType as Type};
use tachylite_harness::tools::to_bytes;

const TYPES: [Type; 4] = [Type::UNIFORM_BUFFER, STORAGE, Type::UNIFORM_TEXEL_BUFFER, Type::COMBINED_IMAGE_SAMPLER];
/// So large that freeing it gives its pages back to the system, and a dangling read would crash.
const BYTES: usize = 1 << 20;

/// Fills a set with descriptors of memory that holds sevens, calls `while_alive`, and destroys all that they name.
fn fill_and_destroy(session: &Session, set: vk::DescriptorSet, while_alive: impl FnOnce()) {
    use vk::BufferUsageFlags as Usage;
    let (device, format) = (&session.device, vk::Format::R32_UINT);
    let usage = Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::UNIFORM_TEXEL_BUFFER;
    let buffer = session.gpu.buffer_with_usage(&to_bytes(&vec![7; BYTES / 4]), usage).unwrap();
    let levels =
        vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR).level_count(2).layer_count(1);
    // SAFETY: valid usage.
    unsafe {
        let info = describe(format, [512, 512, 1], vk::ImageUsageFlags::SAMPLED).mip_levels(2);
        let image = device.create_image(&info, None).unwrap();
        let allocation =
            vk::MemoryAllocateInfo::default().allocation_size(device.get_image_memory_requirements(image).size);
        let memory = device.allocate_memory(&allocation, None).unwrap();
        device.bind_image_memory(image, memory, 0).unwrap();
        session.run(|commands| {
            let barriers =
                [vk::ImageMemoryBarrier2::default().image(image).new_layout(GENERAL).subresource_range(levels)];
            device.cmd_pipeline_barrier2(commands, &vk::DependencyInfo::default().image_memory_barriers(&barriers));
            device.cmd_clear_color_image(commands, image, GENERAL, &vk::ClearColorValue { uint32: [7; 4] }, &[levels]);
        });
        let info = vk::ImageViewCreateInfo::default().image(image).view_type(vk::ImageViewType::TYPE_2D);
        let view = device.create_image_view(&info.format(format).subresource_range(levels), None).unwrap();
        let info = vk::BufferViewCreateInfo::default().buffer(buffer.raw()).format(format).range(64);
        let texels = device.create_buffer_view(&info, None).unwrap();
        let sampler = sampler(session, vk::SamplerCreateInfo::default().max_lod(1.0));
        session.update(&[
            write(set, 0, TYPES[0]).buffer_info(&[range(&buffer, 0, 16)]),
            write(set, 1, TYPES[1]).buffer_info(&[range(&buffer, 1024, 16)]),
            write(set, 2, TYPES[2]).texel_buffer_view(&[texels]),
            write(set, 3, TYPES[3]).image_info(&[vk::DescriptorImageInfo {
                sampler,
                image_view: view,
                image_layout: GENERAL,
            }]),
        ]);
        while_alive();
        device.destroy_buffer_view(texels, None);
        device.destroy_image_view(view, None);
        device.destroy_image(image, None);
        device.free_memory(memory, None);
    }
}

#[test]
fn a_descriptor_of_freed_memory_is_null() {
    is_rerun_with(&[&[("TACHYLITE_CHECK", "1")]]);
    let session = Session::new();
    let bindings: Vec<_> = (0..).zip(TYPES).map(|(number, ty)| binding(number, ty, 1)).collect();
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default()
        .binding_flags(&[vk::DescriptorBindingFlags::PARTIALLY_BOUND; 4]);
    let layout =
        session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags));
    let (shader, set) = (ImageShader::new(&session, "api/stale.comp", &[0; 10], layout), session.set(layout));
    let sum_of = |uses: u32| {
        shader.buffer.write(&to_bytes(&[uses, 3, 0, 0, 0, 0, 0, 0, 0, 0]));
        session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
        words(&shader.buffer)[2]
    };
    fill_and_destroy(&session, set, || assert_eq!(sum_of(2), 2 * 3 * 7));
    assert_eq!(sum_of(0), 0);
    assert!(session.take_messages().is_empty());

    // Using stale descriptors is invalid. They must read zero, and not reach memory that was allocated later.
    let successors = [(); 2].map(|()| session.buffer(&[9; 512]));
    assert_eq!(sum_of(2), 0);
    assert!(successors.iter().all(|buffer| words(buffer) == [9; 512]));
    let reports = session.take_messages();
    assert_eq!(reports.len(), if std::env::var_os("TACHYLITE_CHECK").is_some() { TYPES.len() } else { 0 });
    assert!(reports.iter().all(|report| report.starts_with("tachylite: stale descriptor in")), "{reports:?}");
}
