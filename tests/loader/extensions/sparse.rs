//! Sparse buffers and images.

use crate::image::{Image, ImageShader, describe, floats, offset, run_with_image};
use crate::session::{STORAGE, Session, binding, words, write};
use ash::vk;

const PAGE: u64 = 1 << 16;

fn allocate(session: &Session, needs: vk::MemoryRequirements, pages: u64) -> vk::DeviceMemory {
    assert_eq!(needs.alignment, PAGE);
    let info = vk::MemoryAllocateInfo::default().allocation_size(pages * PAGE);
    let info = info.memory_type_index(needs.memory_type_bits.trailing_zeros());
    // SAFETY: valid usage.
    session.own(unsafe { session.device.allocate_memory(&info, None) }, ash::Device::free_memory)
}

fn bind(session: &Session, info: vk::BindSparseInfo) {
    let fence = session.fence();
    // SAFETY: valid usage.
    unsafe {
        session.device.queue_bind_sparse(session.queue, &[info], fence).unwrap();
        session.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
    }
}

#[test]
fn a_buffer_has_the_pages_that_are_bound_and_zeros_between_them() {
    use vk::{BufferCreateFlags as Flags, BufferUsageFlags as Usage};
    let session = Session::new();
    let (device, flags) = (&session.device, Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY | Flags::SPARSE_ALIASED);
    let info = vk::BufferCreateInfo::default().flags(flags).size(4 * PAGE);
    let info = info.usage(Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
    // SAFETY: valid usage.
    let buffer = session.own(unsafe { device.create_buffer(&info, None) }, ash::Device::destroy_buffer);
    // SAFETY: valid usage.
    let memory = allocate(&session, unsafe { device.get_buffer_memory_requirements(buffer) }, 2);
    let map = |pages: [Option<u64>; 4]| {
        let binds = Vec::from_iter((0..).zip(pages).map(|(page, to)| {
            let it = vk::SparseMemoryBind::default().resource_offset(page * PAGE).size(PAGE);
            to.map_or(it, |to| it.memory(memory).memory_offset(to * PAGE))
        }));
        let binds = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(&binds)];
        bind(&session, vk::BindSparseInfo::default().buffer_binds(&binds));
    };
    let copy = session.buffer(&[9; 8]);
    let starts = || {
        let regions =
            [0, 1, 2, 3].map(|page| vk::BufferCopy { src_offset: page * PAGE, dst_offset: page * 8, size: 8 });
        // SAFETY: valid usage.
        session.run(|commands| unsafe { device.cmd_copy_buffer(commands, buffer, copy.raw(), &regions) });
        words(&copy)
    };

    map([None, Some(1), None, Some(0)]);
    // SAFETY: valid usage.
    session.run(|commands| unsafe { device.cmd_fill_buffer(commands, buffer, 0, vk::WHOLE_SIZE, 100) });
    assert_eq!(starts(), [0, 0, 100, 100, 0, 0, 100, 100]);

    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding(0, STORAGE, 1)]));
    let (shader, set) = (ImageShader::new(&session, "api/pages.comp", &[9; 8], layout), session.set(layout));
    let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
    session.update(&[write(set, 0, STORAGE).buffer_info(&whole)]);
    session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
    assert_eq!(words(&shader.buffer), [0, 0, 111, 21, 0, 0, 113, 23]);

    map([Some(0), None, Some(1), Some(1)]);
    assert_eq!(starts(), [113, 23, 0, 0, 111, 21, 111, 21]);
}

#[test]
fn an_image_says_which_blocks_are_resident_and_drops_writes_to_the_others() {
    let session = Session::new();
    let (device, aspect) = (&session.device, vk::ImageAspectFlags::COLOR);
    let info = describe(vk::Format::R32_SFLOAT, [256, 256, 1], vk::ImageUsageFlags::STORAGE);
    let info = info.flags(vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY);
    // SAFETY: valid usage.
    let (raw, needs, extent) = unsafe {
        let raw = session.own(device.create_image(&info, None), ash::Device::destroy_image);
        let format = device.get_image_sparse_memory_requirements(raw)[0].format_properties;
        (raw, device.get_image_memory_requirements(raw), format.image_granularity)
    };
    assert_eq!([extent.width, extent.height, extent.depth], [128, 128, 1]);
    let (memory, subresource) = (allocate(&session, needs, 2), vk::ImageSubresource::default().aspect_mask(aspect));
    let block = vk::SparseImageMemoryBind::default().subresource(subresource).extent(extent).memory(memory);
    let blocks = [block.offset(offset(128, 0, 0)), block.offset(offset(0, 128, 0)).memory_offset(PAGE)];
    let binds = [vk::SparseImageMemoryBindInfo::default().image(raw).binds(&blocks)];
    bind(&session, vk::BindSparseInfo::default().image_binds(&binds));

    let image = Image { session: &session, raw, memory, info, aspect }.in_general_layout();
    image.write(image.whole(0), bytemuck::cast_slice(&vec![0.5f32; 256 * 256]));
    let descriptor = (vk::DescriptorType::STORAGE_IMAGE, image.view());
    let results = run_with_image(&session, "api/residency.comp", &[9; 16], descriptor, [1; 3]);
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| [it[0], it[1]])),
        [[0.0, 0.0], [2.0, 1.0], [3.0, 1.0], [0.0, 0.0]]
    );
    for (at, texel) in floats(&image.read(0, 4)).into_iter().enumerate() {
        let expected = match (at % 256, at / 256) {
            (133, 5) => 2.0,
            (5, 133) => 3.0,
            (x, y) if x / 128 != y / 128 => 0.5,
            _ => 0.0,
        };
        assert_eq!(texel, expected, "texel {at}");
    }
}
