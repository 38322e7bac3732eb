//! A texture that every pipeline can sample.

use crate::{Buffer, Error, Gpu, Image, check};
use ash::vk;

/// An image with all its levels, and a trilinear sampler that repeats it.
pub struct Texture<'a> {
    gpu: &'a Gpu,
    image: Image<'a>,
    sampler: vk::Sampler,
    layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
}

impl Gpu {
    /// Creates a square RGBA8 texture, and makes it binding 0 of set 1 in every pipeline created from now on, until it
    /// is dropped. `levels` holds the mip levels one after another, and needs `TRANSFER_SRC` usage.
    ///
    /// # Safety
    /// Once the texture is dropped, those pipelines must not be recorded or run.
    ///
    /// # Panics
    /// If the buffer's size is not that of the levels.
    pub unsafe fn share_texture(&self, side: u32, levels: &Buffer) -> Result<Texture<'_>, Error> {
        let image = self.filled_image([side; 2], side.ilog2() + 1, vk::ImageUsageFlags::SAMPLED, levels)?;
        let (device, ty, (sampler, layout, pool)) =
            (&self.device, vk::DescriptorType::COMBINED_IMAGE_SAMPLER, Default::default());
        let mut texture = Texture { gpu: self, image, sampler, layout, pool };
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(ty).descriptor_count(1);
        let (bindings, sizes) =
            ([binding.stage_flags(vk::ShaderStageFlags::ALL)], [vk::DescriptorPoolSize { ty, descriptor_count: 1 }]);
        // SAFETY: each call gets valid structures, and handles from the calls before it. Dropping the texture
        // stops the sharing, and the caller vouches for the pipelines that have it by then.
        unsafe {
            let info = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
            let info = info.mipmap_mode(vk::SamplerMipmapMode::LINEAR).max_lod(vk::LOD_CLAMP_NONE);
            texture.sampler = check("vkCreateSampler", device.create_sampler(&info, None))?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            texture.layout = check("vkCreateDescriptorSetLayout", device.create_descriptor_set_layout(&info, None))?;
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            texture.pool = check("vkCreateDescriptorPool", device.create_descriptor_pool(&info, None))?;
            let layouts = [texture.layout];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(texture.pool).set_layouts(&layouts);
            let set = check("vkAllocateDescriptorSets", device.allocate_descriptor_sets(&info))?[0];
            let image = vk::DescriptorImageInfo::default().sampler(texture.sampler).image_view(texture.image.view);
            let images = [image.image_layout(vk::ImageLayout::GENERAL)];
            let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(ty).image_info(&images);
            device.update_descriptor_sets(&[write], &[]);
            self.share_set(texture.layout, set);
        }
        Ok(texture)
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
