//! Pipelines and their layouts.

use crate::{Error, Gpu, check};
use ash::vk;

/// The minimum `maxPushConstantsSize` that Vulkan guarantees.
pub(crate) const PUSH_CONSTANT_BYTES: u32 = 128;

/// Options for a compute [`Pipeline`], whose entry point is `main`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ComputeOptions<'a> {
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
pub struct Pipeline<'a> {
    pub(crate) gpu: &'a Gpu,
    /// For a graphics pipeline, whether its render target has a depth attachment.
    pub(crate) has_depth: Option<bool>,
    pub(crate) buffers: u32,
    pub(crate) images: u32,
    pub(crate) stages: vk::ShaderStageFlags,
    modules: Vec<vk::ShaderModule>,
    pub(crate) set_layout: vk::DescriptorSetLayout,
    pub(crate) shared_set: Option<vk::DescriptorSet>,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) raw: vk::Pipeline,
    pub(crate) tables: Option<crate::rays::ShaderBindingTables<'a>>,
}

impl Gpu {
    /// Makes `set` descriptor set 1 of every pipeline created from now on.
    ///
    /// # Safety
    /// `set` must be of this device and have `layout`. Both, and all that the set refers to, must be alive whenever a
    /// pipeline is created, and whenever one of those pipelines is recorded or run.
    pub unsafe fn share_set(&self, layout: vk::DescriptorSetLayout, set: vk::DescriptorSet) {
        self.shared_set.set(Some((layout, set)));
    }

    /// Compiles a SPIR-V module.
    pub fn compute_pipeline(&self, words: &[u32], options: &ComputeOptions) -> Result<Pipeline<'_>, Error> {
        Ok(self.compute_pipelines(&[(words, options)])?.remove(0))
    }

    /// Compiles several modules in one call.
    pub fn compute_pipelines(&self, modules: &[(&[u32], &ComputeOptions)]) -> Result<Vec<Pipeline<'_>>, Error> {
        const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
        let max_constants = modules.iter().map(|(_, options)| options.constants.len() as u32).max().unwrap_or(0);
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: id * 4, size: 4 };
        let entries: Vec<_> = (0..max_constants).map(entry).collect();
        let mut extras = Vec::from_iter(modules.iter().map(|&(_, &ComputeOptions { constants, .. })| {
            let specialization = vk::SpecializationInfo::default().map_entries(&entries[..constants.len()]);
            let required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
            (specialization.data(bytemuck::cast_slice(constants)), required)
        }));
        let (mut pipelines, mut infos) = (Vec::new(), Vec::new());
        for (&(words, options), (specialization, required)) in modules.iter().zip(&mut extras) {
            let pipeline = pipelines.push_mut(self.pipeline_with_layout(COMPUTE, options.buffers, options.images)?);
            let mut stage = pipeline.add_stage(COMPUTE, words)?.specialization_info(specialization);
            if let Some(size) = options.subgroup_size {
                required.required_subgroup_size = size;
                stage = stage.push_next(required);
            }
            infos.push(vk::ComputePipelineCreateInfo::default().stage(stage).layout(pipeline.layout));
        }
        // SAFETY: the structures are valid, and their handles are live.
        let (handles, outcome) = match unsafe { self.device.create_compute_pipelines(self.cache(), &infos, None) } {
            Ok(handles) => (handles, Ok(())),
            Err((some, code)) => (some, Err(code)),
        };
        pipelines.iter_mut().zip(handles).for_each(|(pipeline, raw)| pipeline.raw = raw);
        check("vkCreateComputePipelines", outcome).map(|()| pipelines)
    }

    /// Creates the layouts of a pipeline. The caller adds the stages and sets the handle.
    pub(crate) fn pipeline_with_layout(
        &self,
        stages: vk::ShaderStageFlags,
        buffers: u32,
        images: u32,
    ) -> Result<Pipeline<'_>, Error> {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(stages);
        let image = binding.descriptor_type(vk::DescriptorType::STORAGE_IMAGE);
        let numbered = |number| if number < buffers { binding } else { image }.binding(number);
        let bindings: Vec<_> = (0..buffers + images).map(numbered).collect();
        let push_constants = [vk::PushConstantRange { stage_flags: stages, offset: 0, size: PUSH_CONSTANT_BYTES }];
        let device = &self.device;
        let (modules, set_layout, layout, raw) = Default::default();
        let (shared_layout, shared_set) = self.shared_set.get().unzip();
        let mut pipeline = Pipeline {
            gpu: self,
            has_depth: None,
            buffers,
            images,
            stages,
            modules,
            set_layout,
            shared_set,
            layout,
            raw,
            tables: None,
        };
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            pipeline.set_layout =
                check("vkCreateDescriptorSetLayout", device.create_descriptor_set_layout(&info, None))?;
            let sets = Vec::from_iter([pipeline.set_layout].into_iter().chain(shared_layout));
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push_constants);
            pipeline.layout = check("vkCreatePipelineLayout", device.create_pipeline_layout(&info, None))?;
        }
        Ok(pipeline)
    }
}

impl Pipeline<'_> {
    /// The pipeline's handle, for calls that this crate does not wrap.
    pub fn raw(&self) -> vk::Pipeline {
        self.raw
    }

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

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: the handles are ours or null, and batches borrow the pipelines that they use.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
        }
    }
}
