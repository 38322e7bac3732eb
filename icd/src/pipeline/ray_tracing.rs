//! Ray tracing pipelines and pipeline libraries. Each shader is compiled separately, so linking a library only
//! concatenates the lists of shaders and groups.

use super::cache::PipelineCache;
use super::creation::{CreateInfo, in_parallel};
use super::deferred::DeferredOperation;
use super::executable_info::Executable;
use super::stage::PipelineBuilder;
use super::{Pipeline, PipelineKind};
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object};
use crate::physical_device::stages::compiler_stage;
use crate::vk::{self, PipelineCreateFlags2 as Flags};
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::ir::Stage;
use tachylite::spirv::RayFlags;
use tachylite_runtime::rays::{self, HANDLE_BYTES};

impl Pipeline {
    fn rays(&self, device: &Device) -> Result<&rays::Pipeline> {
        let PipelineKind::RayTracing(pipeline) = &self.kind else {
            return Err(device.context.messengers.fail("the pipeline is not for ray tracing"));
        };
        Ok(pipeline)
    }
}

impl CreateInfo for vk::RayTracingPipelineCreateInfoKHR {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags) {
        (self.next, self.flags)
    }

    unsafe fn layout(&self, _: vk::PipelineCreateFlags2) -> Option<vk::PipelineLayout> {
        Some(self.layout)
    }

    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)> {
        let PipelineBuilder { device, flags, .. } = *builder;
        // SAFETY: the arrays are valid.
        let (stages, groups, libraries) = unsafe {
            let libraries = self.library_info.as_ref().map(|info| ffi::slice(info.libraries, info.library_count));
            let (stages, groups) =
                (ffi::slice(self.stages, self.stage_count), ffi::slice(self.groups, self.group_count));
            (stages, groups, libraries.unwrap_or_default())
        };
        let compile = |info: &vk::PipelineShaderStageCreateInfo| {
            let Some(stage) = compiler_stage(info.stage).filter(|stage| stage.is_ray_tracing()) else {
                return Err(device.context.messengers.fail("a ray tracing pipeline has a stage of another kind"));
            };
            // SAFETY: the stage is valid.
            let (variants, executable) = unsafe { builder.compile(info, stage) }?;
            Ok((rays::RayShader { stage, variants }, executable))
        };
        // SAFETY: compiling only reads a stage.
        let (shaders, executables) =
            unsafe { in_parallel(device, ("pStages", stages), compile) }?.into_iter().collect::<Result<_>>()?;
        let groups = groups.iter().map(|group| match group.type_ {
            vk::RayTracingShaderGroupTypeKHR::GENERAL => vec![group.general_shader],
            _ => vec![group.closest_hit_shader, group.any_hit_shader, group.intersection_shader],
        });
        // SAFETY: the libraries are live.
        let libraries = libraries.iter().map(|&library| unsafe { Pipeline::get(library) }.rays(device));
        let libraries = libraries.collect::<Result<Vec<_>>>()?;
        let mut ray_flags = RayFlags::empty();
        ray_flags.set(RayFlags::SKIP_TRIANGLES_KHR, flags.contains(Flags::RAY_TRACING_SKIP_TRIANGLES_KHR));
        ray_flags.set(RayFlags::SKIP_AAB_BS_KHR, flags.contains(Flags::RAY_TRACING_SKIP_AABBS_KHR));
        let depth = self.max_pipeline_ray_recursion_depth;
        let pipeline =
            rays::Pipeline::new(shaders, groups, &libraries, depth, ray_flags.bits()).map_err(ffi::no_memory)?;
        Ok((PipelineKind::RayTracing(Arc::new(pipeline)), executables))
    }
}

pub unsafe fn create(
    device: &Device,
    deferred: Option<&DeferredOperation>,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR,
    allocator: HostAllocator,
    out: *mut vk::Pipeline,
) -> Result {
    // SAFETY: the arguments are passed on.
    unsafe { super::create(device, cache, count, infos, allocator, out) }?;
    deferred.map_or(Ok(()), |_| Err(vk::Result::OPERATION_NOT_DEFERRED_KHR))
}

pub unsafe fn group_handles(
    device: &Device,
    pipeline: &Pipeline,
    first: u32,
    count: u32,
    size: usize,
    data: *mut c_void,
) -> Result {
    let pipeline = pipeline.rays(device)?;
    for index in 0..(count as usize).min(size / HANDLE_BYTES) {
        let group = u64::from(first) + index as u64;
        let missing = || device.context.messengers.fail(format_args!("the pipeline has no shader group {group}"));
        // SAFETY: the application gave us `size` bytes.
        unsafe {
            ffi::required(data)
                .cast::<[u8; HANDLE_BYTES]>()
                .add(index)
                .write(pipeline.handle(group).ok_or_else(missing)?)
        };
    }
    Ok(())
}

pub fn group_stack_size(device: &Device, pipeline: &Pipeline, group: u32, shader: vk::ShaderGroupShaderKHR) -> u64 {
    let stages: &[Stage] = match shader {
        vk::ShaderGroupShaderKHR::CLOSEST_HIT => &[Stage::ClosestHit],
        vk::ShaderGroupShaderKHR::ANY_HIT => &[Stage::AnyHit],
        vk::ShaderGroupShaderKHR::INTERSECTION => &[Stage::Intersection],
        _ => &[Stage::RayGeneration, Stage::Miss, Stage::Callable],
    };
    pipeline.rays(device).map_or(0, |pipeline| pipeline.group_stack_bytes(group, stages))
}
