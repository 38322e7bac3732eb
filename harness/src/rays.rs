//! Ray tracing pipelines. A [`crate::Dispatch`] of one traces a ray for each of its workgroups.

use crate::{Buffer, Error, Gpu, GpuOptions, Pipeline, check};
use ash::khr;
use ash::vk::{self, ShaderStageFlags as Stages};
use std::ffi::CStr;

const HANDLE_BYTES: usize = 32;
/// The stride of shader binding table records. It is also the largest `shaderGroupBaseAlignment` that Vulkan allows.
const RECORD_BYTES: usize = 64;

/// A shader group and its shader binding table record.
#[derive(Clone, Copy, Default)]
pub struct ShaderRecord<'a> {
    /// The group's shaders, each the entry point `main` of a module. With none, the record's handle is zeros.
    pub shaders: &'a [(Stages, &'a [u32])],
    /// Up to 32 bytes of shader record data.
    pub data: &'a [u8],
}

/// How to make a ray tracing [`Pipeline`].
#[derive(Clone, Copy, Default)]
pub struct RayOptions<'a> {
    /// The records of the ray generation shader, the miss shaders, the hit groups and the callable shaders.
    pub tables: [&'a [ShaderRecord<'a>]; 4],
    /// The maximum ray recursion depth.
    pub recursion: u32,
    /// The number of storage buffers. They are the bindings of set 0, from 0 up.
    pub buffers: u32,
}

/// A pipeline's shader binding tables.
pub(crate) struct ShaderBindingTables<'a> {
    buffer: Buffer<'a>,
    regions: [vk::StridedDeviceAddressRegionKHR; 4],
}

impl Gpu {
    /// Creates a device that has ray queries and ray tracing pipelines, and any more device extensions.
    pub fn with_rays(
        entry: &ash::Entry,
        instance_extensions: &[&CStr],
        more_extensions: &[&CStr],
    ) -> Result<Self, Error> {
        let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default();
        let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default();
        let mut pipelines = vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default();
        let mut clock = vk::PhysicalDeviceShaderClockFeaturesKHR::default();
        let own = [
            khr::acceleration_structure::NAME,
            khr::deferred_host_operations::NAME,
            khr::pipeline_library::NAME,
            khr::ray_query::NAME,
            khr::ray_tracing_pipeline::NAME,
            khr::shader_clock::NAME,
        ];
        let device_extensions = &[&own, more_extensions].concat();
        let features = Some(vec![
            &mut structures as &mut dyn vk::ExtendsPhysicalDeviceFeatures2,
            &mut queries,
            &mut pipelines,
            &mut clock,
        ]);
        Self::with_options(
            entry,
            GpuOptions {
                instance_extensions,
                device_extensions,
                features,
                without_robustness: true,
                ..Default::default()
            },
        )
    }

    /// The commands for ray tracing pipelines, for calls that this crate does not wrap.
    pub fn ray_commands(&self) -> khr::ray_tracing_pipeline::Device {
        khr::ray_tracing_pipeline::Device::new(self.instance(), &self.device)
    }

    /// Compiles a ray tracing pipeline, and fills in its tables.
    pub fn ray_tracing_pipeline(&self, options: &RayOptions) -> Result<Pipeline<'_>, Error> {
        let mut pipeline = self.pipeline_with_layout(Stages::ALL, options.buffers, 0)?;
        let records = options.tables.concat();
        let (mut stages, mut groups, mut known) = (Vec::new(), Vec::new(), Vec::new());
        for record in records.iter().filter(|record| !record.shaders.is_empty()) {
            groups.push(group(record.shaders.iter().map(|shader| {
                let number = known.iter().position(|&it| it == shader).unwrap_or(known.len());
                known.extend((number == known.len()).then_some(shader));
                (shader.0, number as u32)
            })));
        }
        for &(stage, words) in known {
            stages.push(pipeline.add_stage(stage, words)?);
        }
        let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages).groups(&groups);
        let infos = [info.layout(pipeline.layout).max_pipeline_ray_recursion_depth(options.recursion)];
        let (commands, count) = (self.ray_commands(), groups.len());
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        let handles = unsafe {
            let created = commands.create_ray_tracing_pipelines(Default::default(), self.cache(), &infos, None);
            pipeline.raw = check("vkCreateRayTracingPipelinesKHR", created.map_err(|(_, code)| code))?[0];
            commands.get_ray_tracing_shader_group_handles(pipeline.raw, 0, count as u32, count * HANDLE_BYTES)
        };
        let handles = check("vkGetRayTracingShaderGroupHandlesKHR", handles)?;

        let (mut bytes, mut handles) = (vec![0; records.len() * RECORD_BYTES], handles.chunks(HANDLE_BYTES));
        for (bytes, record) in bytes.chunks_mut(RECORD_BYTES).zip(&records).filter(|(_, it)| !it.shaders.is_empty()) {
            let contents = [handles.next().expect("each group has a handle"), record.data].concat();
            bytes[..contents.len()].copy_from_slice(&contents);
        }
        let usage = vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        let buffer = self.buffer_with_usage(&bytes, usage)?;
        let mut next = buffer.address();
        let regions = options.tables.map(|table| {
            let (device_address, size) = (if table.is_empty() { 0 } else { next }, (table.len() * RECORD_BYTES) as u64);
            next += size;
            vk::StridedDeviceAddressRegionKHR { device_address, stride: RECORD_BYTES as u64, size }
        });
        pipeline.tables = Some(ShaderBindingTables { buffer, regions });
        Ok(pipeline)
    }
}

/// Describes a shader group, given the stage and the index in `pStages` of each shader.
fn group(shaders: impl Iterator<Item = (Stages, u32)>) -> vk::RayTracingShaderGroupCreateInfoKHR<'static> {
    use vk::RayTracingShaderGroupTypeKHR as Type;
    let unused = vk::SHADER_UNUSED_KHR;
    let group = vk::RayTracingShaderGroupCreateInfoKHR::default().ty(Type::TRIANGLES_HIT_GROUP).general_shader(unused);
    let group = group.closest_hit_shader(unused).any_hit_shader(unused).intersection_shader(unused);
    shaders.fold(group, |group, (stage, number)| match stage {
        Stages::CLOSEST_HIT_KHR => group.closest_hit_shader(number),
        Stages::ANY_HIT_KHR => group.any_hit_shader(number),
        Stages::INTERSECTION_KHR => group.ty(Type::PROCEDURAL_HIT_GROUP).intersection_shader(number),
        _ => group.ty(Type::GENERAL).general_shader(number),
    })
}

impl<'a> Pipeline<'a> {
    /// The buffer with a ray tracing pipeline's shader binding tables, one after another, at 64 bytes a record.
    pub fn records(&self) -> Option<&Buffer<'a>> {
        self.tables.as_ref().map(|tables| &tables.buffer)
    }
}

impl ShaderBindingTables<'_> {
    /// # Safety
    /// The command buffer must be recording, with the tables' pipeline bound.
    pub(crate) unsafe fn trace(&self, gpu: &Gpu, commands: vk::CommandBuffer, [x, y, z]: [u32; 3]) {
        let [generation, miss, hit, callable] = &self.regions;
        // SAFETY: the caller's promise.
        unsafe { gpu.ray_commands().cmd_trace_rays(commands, generation, miss, hit, callable, x, y, z) };
    }
}
