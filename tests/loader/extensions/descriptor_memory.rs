//! Descriptor buffers and descriptor heaps, whose bytes the application writes.

use super::{Features, ash_session, command, handle, properties};
use crate::image::{GENERAL, Image, describe, float_bytes, floats, sampler};
use crate::session::{COMPUTE, STORAGE, Session, binding};
use crate::shaders;
use ash::ext;
use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType as Type, ImageUsageFlags};
use tachylite_harness::Buffer;
use vulkanalia_sys as newer;

const SHADER: &str = "api/every_descriptor.comp";
const WITHOUT_BINDINGS: &str = "extensions/heaps.spvasm";
const COMBINED: Type = Type::COMBINED_IMAGE_SAMPLER;
/// The type and the size of each of the shader's bindings.
const BINDINGS: [(Type, u32); 8] = [
    (STORAGE, 1),
    (Type::UNIFORM_BUFFER, 1),
    (Type::UNIFORM_TEXEL_BUFFER, 1),
    (Type::STORAGE_IMAGE, 1),
    (COMBINED, 2),
    (COMBINED, 1),
    (COMBINED, 1),
    (COMBINED, 1),
];
const RESULT_BYTES: usize = 17 * 16;

/// What the shader's descriptors name. The last three bindings stay null.
struct Resources<'a> {
    results: Buffer<'a>,
    numbers: Buffer<'a>,
    target: Image<'a>,
    picture: Image<'a>,
}

impl<'a> Resources<'a> {
    fn new(session: &'a Session) -> Self {
        let usage = Usage::SHADER_DEVICE_ADDRESS | Usage::UNIFORM_BUFFER | Usage::UNIFORM_TEXEL_BUFFER;
        let buffer = |bytes: &[u8]| session.gpu.buffer_with_usage(bytes, usage).unwrap();
        let picture = describe(vk::Format::R32_SFLOAT, [4, 4, 1], ImageUsageFlags::SAMPLED).mip_levels(3);
        let picture = Image::new(session, picture);
        picture.write(picture.whole(1), &float_bytes([9.0; 4]));
        Self {
            results: buffer(&[0; RESULT_BYTES]),
            numbers: buffer(&float_bytes((0..16).map(|it| it as f32))),
            target: Image::new(session, describe(vk::Format::R32_UINT, [6, 5, 1], ImageUsageFlags::STORAGE)),
            picture,
        }
    }

    /// The address and the size of a binding's buffer.
    fn range(&self, binding: usize) -> (u64, u64) {
        if binding == 0 { (self.results.address(), RESULT_BYTES as u64) } else { (self.numbers.address(), 64) }
    }

    fn check(&self) {
        assert_eq!(floats(&self.results.read())[..4], [5.0, 2.0, 9.0, 6.0]);
    }
}

/// Runs `commands` with damaged descriptors, and then checks that the right ones still work. Wholly random bytes name no
/// memory, so most rounds change only some words, or take them from other descriptors.
fn damage(session: &Session, resources: &Resources, commands: vk::CommandBuffer, memories: &[&Buffer]) {
    let (valid, mut random) = (Vec::from_iter(memories.iter().map(|it| it.read())), fastrand::Rng::with_seed(7));
    let numbers = resources.numbers.read();
    for round in 0..120 {
        for (memory, valid) in memories.iter().zip(&valid) {
            let mut words = tachylite_harness::tools::to_words(valid);
            // The bindings that were null get the picture's bytes, and with them a shape that they do not expect.
            let used = words.iter().rposition(|&word| word != 0).unwrap() + 1;
            let period = if round % 2 == 0 { 24 } else { 16 }.min(used.next_multiple_of(8));
            (used.next_multiple_of(period)..words.len()).for_each(|at| words[at] = words[at - period]);
            for at in 0..words.len() {
                words[at] = match random.u32(..[4, 16, 64][round % 3]) {
                    0 => random.u32(..),
                    1 => words[at] ^ 1 << random.u32(..32),
                    2 => [0, u32::MAX, 1 << 31, 0xffff][random.usize(..4)],
                    3 => words[random.usize(..used)],
                    _ => words[at],
                };
            }
            memory.write(bytemuck::cast_slice(&words));
        }
        session.submit(commands);
    }
    memories.iter().zip(&valid).for_each(|(memory, valid)| memory.write(valid));
    resources.numbers.write(&numbers);
    resources.results.write(&[0; RESULT_BYTES]);
    resources.picture.write(resources.picture.whole(1), &float_bytes([9.0; 4]));
    session.submit(commands);
    resources.check();
}

fn with_descriptor_buffer(is_damaged: bool) {
    let session = ash_session::<vk::PhysicalDeviceDescriptorBufferFeaturesEXT>(&[ext::descriptor_buffer::NAME]);
    let (device, api) = (&session.device, ext::descriptor_buffer::Device::new(session.gpu.instance(), &session.device));
    let (resources, sizes) =
        (Resources::new(&session), properties::<newer::PhysicalDeviceDescriptorBufferPropertiesEXT>(&session));
    let bindings = Vec::from_iter((0..).zip(BINDINGS).map(|(number, (ty, count))| binding(number, ty, count)));
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let set_layout = session.set_layout(&info.flags(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT));
    let layout = session.layout(&[set_layout]);
    let info = session.pipeline_info(&shaders::compile(SHADER), layout);
    let pipeline = session.pipeline(info.flags(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT));

    let [results, table, texels] = [0, 1, 2].map(|binding| {
        let (address, range) = resources.range(binding);
        let format = if binding == 2 { vk::Format::R32_SFLOAT } else { vk::Format::UNDEFINED };
        vk::DescriptorAddressInfoEXT::default().address(address).range(range).format(format)
    });
    let target = resources.target.view();
    let picture = resources.picture.view().sampler(sampler(&session, vk::SamplerCreateInfo::default().max_lod(2.0)));
    let combined_size = sizes.combined_image_sampler_descriptor_size;
    let descriptors = [
        (vk::DescriptorDataEXT { p_storage_buffer: &results }, sizes.robust_storage_buffer_descriptor_size),
        (vk::DescriptorDataEXT { p_uniform_buffer: &table }, sizes.robust_uniform_buffer_descriptor_size),
        (vk::DescriptorDataEXT { p_uniform_texel_buffer: &texels }, sizes.robust_uniform_texel_buffer_descriptor_size),
        (vk::DescriptorDataEXT { p_storage_image: &target }, sizes.storage_image_descriptor_size),
        (vk::DescriptorDataEXT { p_combined_image_sampler: &picture }, combined_size),
    ];
    let usage = Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT;
    // SAFETY: valid usage.
    unsafe {
        let mut bytes = vec![0; api.get_descriptor_set_layout_size(set_layout) as usize];
        for ((data, size), (number, (ty, count))) in descriptors.into_iter().zip((0..).zip(BINDINGS)) {
            let start = api.get_descriptor_set_layout_binding_offset(set_layout, number) as usize;
            for descriptor in bytes[start..].chunks_exact_mut(size).take(count as usize) {
                api.get_descriptor(&vk::DescriptorGetInfoEXT::default().ty(ty).data(data), descriptor);
            }
        }
        let memory = session.gpu.buffer_with_usage(&bytes, usage | Usage::SHADER_DEVICE_ADDRESS).unwrap();
        let bound = vk::DescriptorBufferBindingInfoEXT::default().address(memory.address()).usage(usage);
        let commands = session.record(|commands| {
            device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            api.cmd_bind_descriptor_buffers(commands, &[bound]);
            api.cmd_set_descriptor_buffer_offsets(commands, COMPUTE, layout, 0, &[0], &[0]);
            device.cmd_dispatch(commands, 1, 1, 1);
        });
        session.submit(commands);
        resources.check();
        if is_damaged {
            damage(&session, &resources, commands, &[&memory]);
        }
    }
}

/// A pipeline whose binding `n` is at slot `n` of the resource heap, counted from a pushed slot. The array takes two.
fn heap_pipeline(session: &Session, shader: &str, slot_bytes: u32) -> vk::Pipeline {
    let mapping = |(first_binding, slot)| newer::DescriptorSetAndBindingMappingEXT {
        first_binding,
        binding_count: 1,
        resource_mask: newer::SpirvResourceTypeFlagsEXT::ALL,
        source: newer::DescriptorMappingSourceEXT::HEAP_WITH_PUSH_INDEX,
        source_data: newer::DescriptorMappingSourceDataEXT {
            push_index: newer::DescriptorMappingSourcePushIndexEXT {
                heap_offset: slot * slot_bytes,
                heap_index_stride: slot_bytes,
                heap_array_stride: slot_bytes,
                ..Default::default()
            },
        },
        ..Default::default()
    };
    let mappings = Vec::from_iter((0..).zip([0, 1, 2, 3, 4, 6, 7, 8]).map(mapping));
    let mappings = newer::ShaderDescriptorSetAndBindingMappingInfoEXT {
        mapping_count: mappings.len() as u32,
        mappings: mappings.as_ptr(),
        ..Default::default()
    };
    let flags = newer::PipelineCreateFlags2::DESCRIPTOR_HEAP_EXT;
    let flags = newer::PipelineCreateFlags2CreateInfo { flags, ..Default::default() };
    let mut info = session.pipeline_info(&shaders::compile(shader), vk::PipelineLayout::null());
    (info.p_next, info.stage.p_next) = ((&raw const flags).cast(), (&raw const mappings).cast());
    session.pipeline(info)
}

/// The bytes of the resource heap for [`heap_pipeline`], after one unused slot.
fn resource_heap(session: &Session, resources: &Resources, slot_bytes: usize) -> Vec<u8> {
    let [results, table, texels] =
        [0, 1, 2].map(|at| resources.range(at)).map(|(address, size)| newer::DeviceAddressRangeEXT { address, size });
    let texels = newer::TexelBufferDescriptorInfoEXT {
        format: newer::Format::R32_SFLOAT,
        address_range: texels,
        ..Default::default()
    };
    let views = [resources.target, resources.picture].map(|image| {
        let info = vk::ImageViewCreateInfo::default().image(image.raw).view_type(vk::ImageViewType::TYPE_2D);
        info.format(image.info.format).subresource_range(image.range())
    });
    let [target, picture] = views.each_ref().map(|view| newer::ImageDescriptorInfoEXT {
        view: std::ptr::from_ref(view).cast(),
        layout: newer::ImageLayout::from_raw(GENERAL.as_raw()),
        ..Default::default()
    });
    use newer::{DescriptorType as Type, ResourceDescriptorDataEXT as Data};
    let infos = [
        (Type::STORAGE_BUFFER, Data { address_range: &results }),
        (Type::UNIFORM_BUFFER, Data { address_range: &table }),
        (Type::UNIFORM_TEXEL_BUFFER, Data { texel_buffer: &texels }),
        (Type::STORAGE_IMAGE, Data { image: &target }),
        (Type::SAMPLED_IMAGE, Data { image: &picture }),
        (Type::SAMPLED_IMAGE, Data { image: &picture }),
    ]
    .map(|(type_, data)| newer::ResourceDescriptorInfoEXT { type_, data, ..Default::default() });
    let mut bytes = vec![0; 10 * slot_bytes];
    let slots = Vec::from_iter(bytes.chunks_mut(slot_bytes).skip(1).map(host_range));
    // SAFETY: valid usage.
    unsafe {
        let write: newer::PFN_vkWriteResourceDescriptorsEXT = command(session, c"vkWriteResourceDescriptorsEXT");
        let result = write(handle(session.device.handle()), infos.len() as u32, infos.as_ptr(), slots.as_ptr());
        assert_eq!(result, newer::Result::SUCCESS);
    }
    bytes
}

fn host_range(bytes: &mut [u8]) -> newer::HostAddressRangeEXT {
    newer::HostAddressRangeEXT { address: bytes.as_mut_ptr().cast(), size: bytes.len() }
}

fn with_descriptor_heaps(shader: &str, is_damaged: bool) {
    let mut heaps = Features::<newer::PhysicalDeviceDescriptorHeapFeaturesEXT>::default();
    let mut flags = Features::<newer::PhysicalDeviceMaintenance5Features>::default();
    let mut pointers = Features::<newer::PhysicalDeviceShaderUntypedPointersFeaturesKHR>::default();
    let extensions = [c"VK_EXT_descriptor_heap", c"VK_KHR_maintenance5", c"VK_KHR_shader_untyped_pointers"];
    let session = Session::with(&extensions, vec![&mut heaps, &mut flags, &mut pointers]);
    let sizes: newer::PhysicalDeviceDescriptorHeapPropertiesEXT = properties(&session);
    let (resources, device) = (Resources::new(&session), &session.device);
    let pipeline = heap_pipeline(&session, shader, sizes.image_descriptor_size as u32);
    let (mut sampler, first_slot) = (vec![0; sizes.sampler_descriptor_size as usize], 1u32.to_ne_bytes());
    let usage = Usage::SHADER_DEVICE_ADDRESS | Usage::from_raw(newer::BufferUsageFlags::DESCRIPTOR_HEAP_EXT.bits());
    // SAFETY: valid usage.
    unsafe {
        let write: newer::PFN_vkWriteSamplerDescriptorsEXT = command(&session, c"vkWriteSamplerDescriptorsEXT");
        let info = newer::SamplerCreateInfo { max_lod: 2.0, ..Default::default() };
        assert_eq!(write(handle(device.handle()), 1, &info, &host_range(&mut sampler)), newer::Result::SUCCESS);
        let heaps = [resource_heap(&session, &resources, sizes.image_descriptor_size as usize), sampler]
            .map(|bytes| session.gpu.buffer_with_usage(&bytes, usage).unwrap());
        let commands = session.record(|commands| {
            for (heap, name) in heaps.iter().zip([c"vkCmdBindResourceHeapEXT", c"vkCmdBindSamplerHeapEXT"]) {
                let bind: newer::PFN_vkCmdBindResourceHeapEXT = command(&session, name);
                let heap_range =
                    newer::DeviceAddressRangeEXT { address: heap.address(), size: heap.read().len() as u64 };
                bind(handle(commands), &newer::BindHeapInfoEXT { heap_range, ..Default::default() });
            }
            let push: newer::PFN_vkCmdPushDataEXT = command(&session, c"vkCmdPushDataEXT");
            let data = newer::HostAddressRangeConstEXT { address: first_slot.as_ptr().cast(), size: 4 };
            push(handle(commands), &newer::PushDataInfoEXT { data, ..Default::default() });
            device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            device.cmd_dispatch(commands, 1, 1, 1);
        });
        session.submit(commands);
        resources.check();
        if is_damaged {
            damage(&session, &resources, commands, &heaps.each_ref());
        }
    }
}

#[test]
fn shaders_find_each_type_of_descriptor_in_a_buffer() {
    with_descriptor_buffer(false);
}

#[test]
fn shaders_find_each_type_of_descriptor_in_heaps() {
    with_descriptor_heaps(SHADER, false);
}

#[test]
fn shaders_index_the_heaps_themselves() {
    with_descriptor_heaps(WITHOUT_BINDINGS, false);
}

#[test]
fn random_bytes_in_a_descriptor_buffer_name_device_memory_or_nothing() {
    with_descriptor_buffer(true);
}

#[test]
fn random_bytes_in_descriptor_heaps_name_device_memory_or_nothing() {
    with_descriptor_heaps(SHADER, true);
    with_descriptor_heaps(WITHOUT_BINDINGS, true);
}
