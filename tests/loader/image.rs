//! Shorthands for images, views and samplers, and for the shaders that use them.

use crate::session::{COMPUTE, Session, binding, write};
use crate::shaders;
use ash::vk::{self, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use tachylite_harness::Buffer;

pub const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// The create info of a 2D image with optimal tiling and one mip level, for transfers and for `usage`.
pub fn describe(format: vk::Format, [width, height, layers]: [u32; 3], usage: Usage) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
}

fn is_compressed(format: vk::Format) -> bool {
    (vk::Format::BC1_RGB_UNORM_BLOCK..=vk::Format::BC7_SRGB_BLOCK).contains(&format)
}

pub fn offset(x: u32, y: u32, z: u32) -> vk::Offset3D {
    vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 }
}

/// An image in the general layout, with memory of its own.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub session: &'a Session,
    pub raw: vk::Image,
    pub memory: vk::DeviceMemory,
    pub info: vk::ImageCreateInfo<'static>,
    /// The aspect that the methods work on.
    pub aspect: Aspect,
}

impl<'a> Image<'a> {
    pub fn new(session: &'a Session, info: vk::ImageCreateInfo<'static>) -> Self {
        let device = &session.device;
        let has_depth = info.usage.contains(Usage::DEPTH_STENCIL_ATTACHMENT);
        let aspect = if has_depth { Aspect::DEPTH | Aspect::STENCIL } else { Aspect::COLOR };
        // SAFETY: valid usage.
        unsafe {
            let raw = session.own(device.create_image(&info, None), ash::Device::destroy_image);
            let needs = device.get_image_memory_requirements(raw);
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.alignment + needs.size);
            let memory = session.own(device.allocate_memory(&allocation, None), ash::Device::free_memory);
            device.bind_image_memory(raw, memory, needs.alignment).unwrap();
            Self { session, raw, memory, info, aspect }.in_general_layout()
        }
    }

    /// Moves an image that has just been bound to the general layout.
    pub fn in_general_layout(self) -> Self {
        let barriers =
            [vk::ImageMemoryBarrier2::default().image(self.raw).new_layout(GENERAL).subresource_range(self.range())];
        let dependency = vk::DependencyInfo::default().image_memory_barriers(&barriers);
        // SAFETY: valid usage.
        self.session.run(|commands| unsafe { self.session.device.cmd_pipeline_barrier2(commands, &dependency) });
        self
    }

    /// Every level and layer.
    pub fn range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(self.aspect)
            .level_count(if self.info.mip_levels == 1 { 1 } else { vk::REMAINING_MIP_LEVELS })
            .layer_count(if self.info.array_layers == 1 { 1 } else { vk::REMAINING_ARRAY_LAYERS })
    }

    /// Every layer of a level.
    pub fn level(&self, mip_level: u32) -> vk::ImageSubresourceLayers {
        let layer_count = self.info.array_layers;
        vk::ImageSubresourceLayers { aspect_mask: self.aspect, mip_level, base_array_layer: 0, layer_count }
    }

    /// A whole level, packed in a buffer.
    pub fn whole(&self, level: u32) -> vk::BufferImageCopy {
        let vk::Extent3D { width, height, depth } = self.info.extent;
        let [width, height, depth] = [width, height, depth].map(|side| (side >> level).max(1));
        let copy = vk::BufferImageCopy::default().image_subresource(self.level(level));
        copy.image_extent(vk::Extent3D { width, height, depth })
    }

    fn staging(&self, bytes: &[u8]) -> Buffer<'a> {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        self.session.gpu.buffer_with_usage(bytes, usage).unwrap()
    }

    pub fn write(&self, region: vk::BufferImageCopy, bytes: &[u8]) {
        let (buffer, device) = (self.staging(bytes), &self.session.device);
        // SAFETY: valid usage.
        self.session
            .run(|it| unsafe { device.cmd_copy_buffer_to_image(it, buffer.raw(), self.raw, GENERAL, &[region]) });
    }

    pub fn read(&self, level: u32, texel_bytes: usize) -> Vec<u8> {
        let (region, device) = (self.whole(level), &self.session.device);
        let vk::Extent3D { width, height, depth } = region.image_extent;
        let buffer =
            self.staging(&vec![0xcd; (width * height * depth * self.info.array_layers) as usize * texel_bytes]);
        // SAFETY: valid usage.
        self.session
            .run(|it| unsafe { device.cmd_copy_image_to_buffer(it, self.raw, GENERAL, buffer.raw(), &[region]) });
        buffer.read()
    }

    /// A 2D view of the whole image, as `adjust` changes it.
    pub fn view_with(&self, adjust: impl FnOnce(&mut vk::ImageViewCreateInfo)) -> vk::DescriptorImageInfo {
        let mut usage = vk::ImageViewUsageCreateInfo::default();
        let mut info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(self.info.format)
            .subresource_range(self.range());
        adjust(&mut info);
        // Storage may be an extended usage, which compressed formats lack.
        if self.info.flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE) && is_compressed(info.format) {
            usage.usage = Usage::SAMPLED;
            info = info.push_next(&mut usage);
        }
        // SAFETY: valid usage.
        let created = unsafe { self.session.device.create_image_view(&info, None) };
        let view = self.session.own(created, ash::Device::destroy_image_view);
        vk::DescriptorImageInfo::default().image_view(view).image_layout(GENERAL)
    }

    pub fn view(&self) -> vk::DescriptorImageInfo {
        self.view_with(|_| {})
    }
}

pub fn sampler(session: &Session, info: vk::SamplerCreateInfo) -> vk::Sampler {
    // SAFETY: valid usage.
    session.own(unsafe { session.device.create_sampler(&info, None) }, ash::Device::destroy_sampler)
}

/// A shader that has a buffer in set 0 and its images in set 1.
pub struct ImageShader<'a> {
    session: &'a Session,
    pub buffer: Buffer<'a>,
    buffer_set: vk::DescriptorSet,
    pub layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
}

impl<'a> ImageShader<'a> {
    pub fn new(session: &'a Session, name: &str, contents: &[u32], images: vk::DescriptorSetLayout) -> Self {
        let buffer = session.buffer(contents);
        let (buffer_layout, buffer_set) = session.set_of(&buffer);
        let layout = session.layout(&[buffer_layout, images]);
        let pipeline = session.pipeline(session.pipeline_info(&shaders::compile(name), layout));
        Self { session, buffer, buffer_set, layout, pipeline }
    }

    /// Records a dispatch. With no set of images, the caller has pushed them.
    pub fn dispatch(&self, commands: vk::CommandBuffer, images: Option<vk::DescriptorSet>, [x, y, z]: [u32; 3]) {
        let (device, sets) = (&self.session.device, Vec::from_iter([self.buffer_set].into_iter().chain(images)));
        // SAFETY: valid usage.
        unsafe {
            device.cmd_bind_pipeline(commands, COMPUTE, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, self.layout, 0, &sets, &[]);
            device.cmd_dispatch(commands, x, y, z);
        }
    }

    pub fn vectors(&self) -> Vec<[f32; 4]> {
        floats(&self.buffer.read()).as_chunks().0.to_vec()
    }
}

/// Runs a shader that has one image descriptor, and returns what its buffer then holds.
pub fn run_with_image(
    session: &Session,
    name: &str,
    contents: &[u32],
    (ty, image): (vk::DescriptorType, vk::DescriptorImageInfo),
    workgroups: [u32; 3],
) -> Vec<[f32; 4]> {
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding(0, ty, 1)]));
    let (shader, set) = (ImageShader::new(session, name, contents, layout), session.set(layout));
    session.update(&[write(set, 0, ty).image_info(&[image])]);
    session.run(|commands| shader.dispatch(commands, Some(set), workgroups));
    shader.vectors()
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word)).collect()
}

pub fn float_bytes(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_ne_bytes).collect()
}
