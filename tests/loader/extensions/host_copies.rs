//! `VK_EXT_host_image_copy`.

use crate::image::{GENERAL, Image, describe, offset};
use crate::session::Session;
use ash::ext::host_image_copy::{Device, NAME};
use ash::vk;
use tachylite_harness::tools::to_bytes;

/// Rows of 128 texels are padded in an image with optimal tiling.
const SIZE: [u32; 3] = [128, 6, 2];

fn session() -> (Session, Device) {
    let session = Session::with(&[NAME], vec![&mut vk::PhysicalDeviceHostImageCopyFeaturesEXT::default()]);
    let commands = Device::new(session.gpu.instance(), &session.device);
    (session, commands)
}

fn image(session: &Session) -> Image<'_> {
    Image::new(session, describe(vk::Format::R32_UINT, SIZE, vk::ImageUsageFlags::HOST_TRANSFER_EXT))
}

/// A region of `image` that covers both layers, and whose texels come from `words`.
fn upload(image: Image, words: &[u32]) -> vk::MemoryToImageCopyEXT<'static> {
    let region = vk::MemoryToImageCopyEXT::default().host_pointer(words.as_ptr().cast());
    region.image_subresource(image.level(0)).image_extent(image.info.extent)
}

#[test]
fn the_host_copies_to_between_and_from_images() {
    let (session, commands) = session();
    let ([first, second], counting) = ([(); 2].map(|()| image(&session)), Vec::from_iter(0..SIZE.iter().product()));
    let patch = upload(first, &counting).image_offset(offset(5, 1, 0)).memory_row_length(10).memory_image_height(3);
    let regions = [upload(first, &counting), patch.image_extent(vk::Extent3D { width: 4, height: 2, depth: 1 })];
    let expected = Vec::from_iter(counting.iter().map(|&at| match [at % 128, at / 128 % 6, at / 768] {
        [x @ 5..9, y @ 1..3, layer] => x - 5 + (y - 1) * 10 + layer * 30,
        _ => at,
    }));
    let (mut copied, mut size) = (vec![0u32; counting.len()], vk::SubresourceHostMemcpySizeEXT::default());
    // SAFETY: valid usage.
    unsafe {
        let info = vk::CopyMemoryToImageInfoEXT::default().dst_image(first.raw).dst_image_layout(GENERAL);
        regions.chunks(1).for_each(|region| commands.copy_memory_to_image(&info.regions(region)).unwrap());
        let whole = vk::ImageCopy2::default().src_subresource(first.level(0)).dst_subresource(second.level(0));
        let info = vk::CopyImageToImageInfoEXT::default().src_image(first.raw).dst_image(second.raw);
        let info = info.src_image_layout(GENERAL).dst_image_layout(GENERAL);
        commands.copy_image_to_image(&info.regions(&[whole.extent(first.info.extent)])).unwrap();

        let part = vk::ImageSubresource2EXT::default()
            .image_subresource(vk::ImageSubresource::default().aspect_mask(second.aspect));
        commands.get_image_subresource_layout2(
            second.raw,
            &part,
            &mut vk::SubresourceLayout2EXT::default().push_next(&mut size),
        );
        let regions = [0, 1].map(|base_array_layer| {
            let layer = vk::ImageSubresourceLayers { base_array_layer, layer_count: 1, ..second.level(0) };
            let start = copied.as_mut_ptr().byte_add(base_array_layer as usize * size.size as usize);
            let region = vk::ImageToMemoryCopyEXT::default().host_pointer(start.cast());
            region.image_subresource(layer).image_extent(second.info.extent)
        });
        let info = vk::CopyImageToMemoryInfoEXT::default();
        commands.copy_image_to_memory(&info.src_image(second.raw).src_image_layout(GENERAL).regions(&regions)).unwrap();
    }
    assert_eq!(first.read(0, 4), to_bytes(&expected));
    assert_eq!((copied, size.size), (expected, 128 * 6 * 4));
}

#[test]
fn a_region_that_does_not_fit_is_refused() {
    let (session, commands) = session();
    let image = image(&session);
    let regions = [upload(image, &[0]).image_offset(offset(1, 0, 0))];
    let info = vk::CopyMemoryToImageInfoEXT::default().dst_image(image.raw).dst_image_layout(GENERAL).regions(&regions);
    // SAFETY: the region is outside the image, which Tachylite survives.
    assert_eq!(unsafe { commands.copy_memory_to_image(&info) }, Err(vk::Result::ERROR_UNKNOWN));
    assert!(session.take_messages()[0].ends_with("region 0: the texels or layers are not all inside the image"));
}

#[test]
fn the_list_of_layouts_is_cut_to_its_array() {
    let (session, _) = session();
    let mut layouts = [vk::ImageLayout::UNDEFINED; 2];
    let mut lists = vk::PhysicalDeviceHostImageCopyPropertiesEXT::default().copy_src_layouts(&mut layouts[..1]);
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut lists);
    // SAFETY: valid usage.
    unsafe { session.gpu.instance().get_physical_device_properties2(session.gpu.physical(), &mut chain) };
    assert!(lists.copy_src_layout_count == 1 && lists.copy_dst_layout_count > 2);
    assert_eq!(layouts, [GENERAL, vk::ImageLayout::UNDEFINED]);
}
