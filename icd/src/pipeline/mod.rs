//! Pipelines, and what their kinds share.

pub mod cache;
mod compute;
pub mod deferred;
pub mod executable;
mod graphics;
pub mod module;
pub mod ray_tracing;

pub use graphics::GraphicsPipeline;

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Allocator, FromRaw, New, Object, object};
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use executable::Executable;
use module::ShaderModule;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tachylite::{ir, spirv};
use tachylite_runtime::{FloatMode, SUBGROUP_SIZES, Variants};

pub const NO_EXECUTABLE_MEMORY: &str = "the system refused executable memory; TACHYLITE_BACKEND=interpreter needs none";

pub struct Pipeline {
    pub kind: Kind,
    executables: Vec<Executable>,
}
object!(Pipeline, vk::Pipeline);

pub enum Kind {
    Compute(Arc<Variants>),
    Graphics(Arc<GraphicsPipeline>),
    RayTracing(Arc<tachylite_runtime::rays::Pipeline>),
}

/// The description of one kind of pipeline.
pub trait CreateInfo {
    fn chain_and_flags(&self) -> (*const c_void, vk::PipelineCreateFlags);

    /// # Safety
    /// The structure must be valid.
    unsafe fn compile(&self, device: &Device, flags: Flags) -> Result<Pipeline>;
}

/// Whether the application wants to see the compiler's work.
fn captures(flags: Flags) -> bool {
    flags.intersects(Flags::CAPTURE_STATISTICS | Flags::CAPTURE_INTERNAL_REPRESENTATIONS)
}

/// The id and the bits of each specialisation constant.
unsafe fn specialization(device: &Device, info: Option<&vk::SpecializationInfo>) -> Result<Vec<(u32, u64)>> {
    let Some(info) = info else { return Ok(Vec::new()) };
    // SAFETY: the structure's arrays are valid.
    let (entries, data) = unsafe {
        let size = u32::try_from(info.data_size).unwrap_or(u32::MAX);
        (ffi::slice(info.p_map_entries, info.map_entry_count), ffi::slice(info.p_data.cast::<u8>(), size))
    };
    let read = |entry: &vk::SpecializationMapEntry| {
        let id = entry.constant_id;
        let bytes = data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size)).ok_or_else(|| {
            device.context.messengers.fail(format_args!("specialisation constant {id} lies outside its data"))
        })?;
        Ok((id, bytes.iter().take(size_of::<u64>()).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    };
    entries.iter().map(read).collect()
}

/// Runs the front end on one stage.
unsafe fn translate(device: &Device, info: &vk::PipelineShaderStageCreateInfo, stage: ir::Stage) -> Result<ir::Shader> {
    let messengers = &device.context.messengers;
    let inline_module;
    // SAFETY: the structure's handle, chain and pointers are valid.
    let (module, name, specialization, required) = unsafe {
        let module = match (ShaderModule::try_get(info.module), ffi::find(info.p_next)) {
            (Some(module), _) => module,
            (None, Some(info)) => {
                inline_module = ShaderModule::new(device, info)?;
                &inline_module
            }
            (None, None) => return Err(messengers.fail("a shader stage has no module")),
        };
        let required = ffi::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next);
        (module, ffi::string(info.p_name), specialization(device, info.p_specialization_info.as_ref())?, required)
    };
    let subgroup_size = required.map_or(device.context.instance.settings.subgroup_size, |it| it.required_subgroup_size);
    if !SUBGROUP_SIZES.contains(&subgroup_size) {
        return Err(messengers.fail(format_args!("the subgroup size {subgroup_size} is none of {SUBGROUP_SIZES:?}")));
    }
    let options = spirv::Options {
        entry_point: &name,
        stage,
        specialization: &specialization,
        capabilities: &device.capabilities,
        subgroup_size,
    };
    spirv::translate(&module.words, &options).map_err(|error| messengers.fail(error))
}

unsafe fn compile(device: &Device, info: &impl CreateInfo, flags: Flags) -> Result<Pipeline> {
    if flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
        return Err(vk::Result::PIPELINE_COMPILE_REQUIRED);
    }
    let _mode = FloatMode::enter();
    // SAFETY: the structure is valid.
    unsafe { info.compile(device, flags) }
}

/// Answers any request for feedback in `chain`. A pipeline that failed has no `duration`.
unsafe fn give_feedback(chain: *const c_void, duration: Option<Duration>) {
    let feedback =
        duration.map_or_else(vk::PipelineCreationFeedback::default, |duration| vk::PipelineCreationFeedback {
            flags: vk::PipelineCreationFeedbackFlags::VALID,
            duration: duration.as_nanos() as u64,
        });
    // SAFETY: the chain is valid, and the request has room for its answers.
    unsafe {
        let Some(request) = ffi::find::<vk::PipelineCreationFeedbackCreateInfo>(chain) else { return };
        request.p_pipeline_creation_feedback.write(feedback);
        for stage in 0..request.pipeline_stage_creation_feedback_count as usize {
            request.p_pipeline_stage_creation_feedbacks.add(stage).write(feedback);
        }
    }
}

pub unsafe fn create<Info: CreateInfo>(
    device: &Device,
    _: vk::PipelineCache,
    count: u32,
    infos: *const Info,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> Result {
    let mut result = Ok(());
    // SAFETY: there are `count` valid create infos, and room for as many handles. Null is all zeros.
    unsafe {
        out.write_bytes(0, count as usize);
        for (index, info) in ffi::slice(infos, count).iter().enumerate() {
            let (chain, flags) = info.chain_and_flags();
            let flags = ffi::find::<vk::PipelineCreateFlags2CreateInfoKHR>(chain)
                .map_or(Flags::from_raw(flags.as_raw().into()), |wide| wide.flags);
            let start = Instant::now();
            let created = compile(device, info, flags)
                .and_then(|pipeline| device.create(allocator, New::from_raw(out.add(index)), pipeline));
            give_feedback(chain, created.ok().map(|()| start.elapsed()));
            if created.is_err() {
                // An error outranks the status that compiling was required.
                if matches!(result, Ok(()) | Err(vk::Result::PIPELINE_COMPILE_REQUIRED)) {
                    result = created;
                }
                if flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
                    break;
                }
            }
        }
    }
    result
}
