//! Pipelines and their layouts.

use crate::{Error, Gpu, check};
use ash::vk;

/// The size of push constant memory that every device has.
pub(crate) const PUSH_CONSTANT_BYTES: u32 = 128;

/// How to make a [`Kernel`] of a module's entry point `main`.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelOptions<'a> {
    /// The number of storage buffers. They are the bindings of set 0, from 0 up.
    pub buffers: u32,
    /// The number of storage images. Their bindings follow those of the buffers.
    pub images: u32,
    /// The values of the 32-bit specialisation constants, from id 0 up.
    pub constants: &'a [u32],
    /// A subgroup size to require.
    pub subgroup_size: Option<u32>,
}

/// A pipeline and its layout.
pub struct Kernel<'a> {
    gpu: &'a Gpu,
    pub(crate) buffers: u32,
    pub(crate) images: u32,
    pub(crate) stages: vk::ShaderStageFlags,
    modules: Vec<vk::ShaderModule>,
    pub(crate) set_layout: vk::DescriptorSetLayout,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) pipeline: vk::Pipeline,
    pub(crate) tables: Option<crate::rays::Tables<'a>>,
}

impl Gpu {
    /// Compiles a SPIR-V module.
    pub fn kernel(&self, words: &[u32], options: &KernelOptions) -> Result<Kernel<'_>, Error> {
        const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
        let mut kernel = self.unfinished_kernel(COMPUTE, options.buffers, options.images)?;
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: id * 4, size: 4 };
        let entries: Vec<_> = (0..options.constants.len() as u32).map(entry).collect();
        let data: Vec<_> = options.constants.iter().flat_map(|value| value.to_ne_bytes()).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = kernel.add_stage(COMPUTE, words)?.specialization_info(&specialization);
        if let Some(size) = options.subgroup_size {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(kernel.layout);
        // SAFETY: the structure is valid, and its handles are live.
        let pipelines = unsafe { self.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        kernel.pipeline = check("vkCreateComputePipelines", pipelines.map_err(|(_, code)| code))?[0];
        Ok(kernel)
    }

    /// A kernel that has only its layout.
    pub(crate) fn unfinished_kernel(
        &self,
        stages: vk::ShaderStageFlags,
        buffers: u32,
        images: u32,
    ) -> Result<Kernel<'_>, Error> {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(stages);
        let image = binding.descriptor_type(vk::DescriptorType::STORAGE_IMAGE);
        let numbered = |number| if number < buffers { binding } else { image }.binding(number);
        let bindings: Vec<_> = (0..buffers + images).map(numbered).collect();
        let push_constants = [vk::PushConstantRange { stage_flags: stages, offset: 0, size: PUSH_CONSTANT_BYTES }];
        let device = &self.device;
        let (modules, set_layout, layout, pipeline) = Default::default();
        let mut kernel =
            Kernel { gpu: self, buffers, images, stages, modules, set_layout, layout, pipeline, tables: None };
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            kernel.set_layout = check("vkCreateDescriptorSetLayout", device.create_descriptor_set_layout(&info, None))?;
            let sets = [kernel.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push_constants);
            kernel.layout = check("vkCreatePipelineLayout", device.create_pipeline_layout(&info, None))?;
        }
        Ok(kernel)
    }
}

impl Kernel<'_> {
    pub(crate) fn add_stage<'b>(
        &mut self,
        stage: vk::ShaderStageFlags,
        words: &[u32],
    ) -> Result<vk::PipelineShaderStageCreateInfo<'b>, Error> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the structure is valid.
        let module = check("vkCreateShaderModule", unsafe { self.gpu.device.create_shader_module(&info, None) })?;
        self.modules.push(module);
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: the handles are ours or null, and batches borrow the kernels that they use.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
        }
    }
}
