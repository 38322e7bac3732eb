//! Two-dimensional images.

use crate::{Buffer, Error, Gpu, check};
use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};

/// An image with its memory and a view of all of it.
pub struct Image<'a> {
    pub(crate) gpu: &'a Gpu,
    extent: vk::Extent2D,
    levels: u32,
    raw: vk::Image,
    memory: vk::DeviceMemory,
    pub(crate) view: vk::ImageView,
}

fn whole(aspect: vk::ImageAspectFlags) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(vk::REMAINING_MIP_LEVELS).layer_count(1)
}

impl Gpu {
    /// Creates an RGBA8 storage image from `contents`, which needs `TRANSFER_SRC` usage.
    ///
    /// # Panics
    /// If the buffer lacks that usage, or its size is not the image's.
    pub fn image(&self, size: [u32; 2], contents: &Buffer) -> Result<Image<'_>, Error> {
        self.filled_image(size, 1, Usage::STORAGE | Usage::TRANSFER_SRC, contents)
    }

    /// An image of 8-bit RGBA in the general layout. `contents` holds each level after the one before.
    pub(crate) fn filled_image(
        &self,
        [width, height]: [u32; 2],
        levels: u32,
        usage: Usage,
        contents: &Buffer,
    ) -> Result<Image<'_>, Error> {
        let (extent, aspect) = (vk::Extent2D { width, height }, vk::ImageAspectFlags::COLOR);
        let image =
            self.blank_image(extent, levels, vk::Format::R8G8B8A8_UNORM, usage | Usage::TRANSFER_DST, aspect)?;
        let barrier = vk::ImageMemoryBarrier::default().image(image.raw).subresource_range(whole(aspect));
        let barriers = [barrier.new_layout(Layout::GENERAL).dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)];
        let (device, regions, all) = (&self.device, image.regions(contents), vk::PipelineStageFlags::ALL_COMMANDS);
        let contents = contents.raw_for(self, vk::BufferUsageFlags::TRANSFER_SRC);
        // SAFETY: the command buffer is recording, and the regions fit both sides.
        let batch = self.batch(0, 0, |batch| unsafe {
            device.cmd_pipeline_barrier(batch.commands, all, all, Default::default(), &[], &[], &barriers);
            device.cmd_copy_buffer_to_image(batch.commands, contents, image.raw, Layout::GENERAL, &regions);
            batch.barrier(all);
            Ok(())
        });
        batch?.run().map(|()| image)
    }

    /// An image in the undefined layout.
    pub(crate) fn blank_image(
        &self,
        extent: vk::Extent2D,
        levels: u32,
        format: vk::Format,
        usage: Usage,
        aspect: vk::ImageAspectFlags,
    ) -> Result<Image<'_>, Error> {
        let sides = 1..=self.properties().limits.max_image_dimension2_d;
        assert!(sides.contains(&extent.width) && sides.contains(&extent.height), "an image's sides must be {sides:?}");
        let (device, (raw, memory, view)) = (&self.device, Default::default());
        let mut image = Image { gpu: self, extent, levels, raw, memory, view };
        let info = vk::ImageCreateInfo::default().image_type(vk::ImageType::TYPE_2D).format(format).usage(usage);
        let info = info.extent(extent.into()).mip_levels(levels).array_layers(1).samples(vk::SampleCountFlags::TYPE_1);
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            image.raw = check("vkCreateImage", device.create_image(&info, None))?;
            let needs = device.get_image_memory_requirements(image.raw);
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let info = info.memory_type_index(needs.memory_type_bits.trailing_zeros());
            image.memory = check("vkAllocateMemory", device.allocate_memory(&info, None))?;
            check("vkBindImageMemory", device.bind_image_memory(image.raw, image.memory, 0))?;
            let info = vk::ImageViewCreateInfo::default().image(image.raw).view_type(vk::ImageViewType::TYPE_2D);
            let info = info.format(format).subresource_range(whole(aspect));
            image.view = check("vkCreateImageView", device.create_image_view(&info, None))?;
        }
        Ok(image)
    }
}

impl Image<'_> {
    /// Copies the texels, tightly packed, into a buffer with `TRANSFER_DST` usage.
    ///
    /// # Panics
    /// If the buffer lacks that usage, or its size is not the image's.
    pub fn copy_to(&self, buffer: &Buffer) -> Result<(), Error> {
        self.copy_from_layout(Layout::GENERAL, buffer)
    }

    pub(crate) fn copy_from_layout(&self, layout: Layout, buffer: &Buffer) -> Result<(), Error> {
        let (device, regions) = (&self.gpu.device, self.regions(buffer));
        let buffer = buffer.raw_for(self.gpu, vk::BufferUsageFlags::TRANSFER_DST);
        let batch = self.gpu.batch(0, 0, |batch| {
            batch.barrier(vk::PipelineStageFlags::ALL_COMMANDS);
            // SAFETY: the command buffer is recording, and the regions fit both sides.
            unsafe { device.cmd_copy_image_to_buffer(batch.commands, self.raw, layout, buffer, &regions) };
            batch.barrier(vk::PipelineStageFlags::TRANSFER);
            Ok(())
        });
        batch?.run()
    }

    fn regions(&self, buffer: &Buffer) -> Vec<vk::BufferImageCopy> {
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
        let mut end = 0;
        let regions = Vec::from_iter((0..self.levels).map(|level| {
            let [width, height] = [self.extent.width, self.extent.height].map(|side| (side >> level).max(1));
            let region = vk::BufferImageCopy::default().buffer_offset(end).image_subresource(layers.mip_level(level));
            end += 4 * u64::from(width) * u64::from(height);
            region.image_extent(vk::Extent3D { width, height, depth: 1 })
        }));
        assert_eq!(buffer.size as u64, end, "the buffer must be as large as the image");
        regions
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and batches borrow the images that they use.
        unsafe {
            self.gpu.device.destroy_image_view(self.view, None);
            self.gpu.device.destroy_image(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}
