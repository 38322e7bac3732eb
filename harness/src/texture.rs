//! A texture that every pipeline can sample.

use crate::{Buffer, Error, Gpu, Image, RenderTarget, check};
use ash::vk;

/// A sampler and the images that it reads: one with all its levels, or the attachments of a render target.
pub struct Texture<'a> {
    gpu: &'a Gpu,
    /// `None` if a render target owns the images.
    image: Option<Image<'a>>,
    sampler: vk::Sampler,
    layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
}

impl Gpu {
    /// Creates a square RGBA8 texture, and makes it binding 0 of set 1 in every pipeline created from now on, until it
    /// is dropped. Its sampler is trilinear and repeats. `levels` holds the mip levels one after another, and needs
    /// `TRANSFER_SRC` usage.
    ///
    /// # Safety
    /// Once the texture is dropped, those pipelines must not be recorded or run.
    ///
    /// # Panics
    /// If the buffer's size is not that of the levels.
    pub unsafe fn share_texture(&self, side: u32, levels: &Buffer) -> Result<Texture<'_>, Error> {
        let image = self.filled_image([side; 2], side.ilog2() + 1, vk::ImageUsageFlags::SAMPLED, levels)?;
        let info = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
        let info = info.mipmap_mode(vk::SamplerMipmapMode::LINEAR).max_lod(vk::LOD_CLAMP_NONE);
        // SAFETY: the caller's promise, and the texture keeps the image.
        let mut texture = unsafe { self.share_views(&[image.view], &info) }?;
        texture.image = Some(image);
        Ok(texture)
    }

    /// # Safety
    /// As for [`Self::share_texture`], and the views must outlive the texture.
    unsafe fn share_views(
        &self,
        views: &[vk::ImageView],
        sampler: &vk::SamplerCreateInfo,
    ) -> Result<Texture<'_>, Error> {
        let (device, ty, count) = (&self.device, vk::DescriptorType::COMBINED_IMAGE_SAMPLER, views.len() as u32);
        let (layout, pool) = Default::default();
        let mut texture = Texture { gpu: self, image: None, sampler: vk::Sampler::null(), layout, pool };
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(ty).descriptor_count(1);
        let bindings = Vec::from_iter((0..count).map(|at| binding.binding(at).stage_flags(vk::ShaderStageFlags::ALL)));
        let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: count }];
        // SAFETY: each call gets valid structures, and handles from the calls before it. Dropping the texture
        // stops the sharing, and the caller vouches for the pipelines that have it by then.
        unsafe {
            texture.sampler = check("vkCreateSampler", device.create_sampler(sampler, None))?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            texture.layout = check("vkCreateDescriptorSetLayout", device.create_descriptor_set_layout(&info, None))?;
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            texture.pool = check("vkCreateDescriptorPool", device.create_descriptor_pool(&info, None))?;
            let layouts = [texture.layout];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(texture.pool).set_layouts(&layouts);
            let set = check("vkAllocateDescriptorSets", device.allocate_descriptor_sets(&info))?[0];
            for (binding, &view) in (0..).zip(views) {
                let image = vk::DescriptorImageInfo::default().sampler(texture.sampler).image_view(view);
                let images = [image.image_layout(vk::ImageLayout::GENERAL)];
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding);
                device.update_descriptor_sets(&[write.descriptor_type(ty).image_info(&images)], &[]);
            }
            self.share_set(texture.layout, set);
        }
        Ok(texture)
    }
}

impl RenderTarget<'_> {
    /// As [`Gpu::share_texture`], with a binding for each attachment and a sampler that takes the nearest texel.
    ///
    /// # Safety
    /// As for [`Gpu::share_texture`], and a pipeline may sample the attachments only after a pass has drawn to them.
    ///
    /// # Panics
    /// If the target is not from [`Gpu::sampled_target`].
    pub unsafe fn share(&self) -> Result<Texture<'_>, Error> {
        assert!(self.is_sampled, "the target was not made for sampling");
        let views = Vec::from_iter(self.attachments.iter().map(|image| image.view));
        // SAFETY: the caller's promise, and the texture borrows the target.
        unsafe { self.gpu.share_views(&views, &vk::SamplerCreateInfo::default()) }
    }
}

impl Drop for Texture<'_> {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        self.gpu.shared_set.set(None);
        // SAFETY: the handles are ours or null, and the pipelines that have them are no longer used.
        unsafe {
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_descriptor_set_layout(self.layout, None);
            device.destroy_sampler(self.sampler, None);
        }
    }
}
