//! Compute pipelines.

pub mod cache;
pub mod executable;
pub mod module;

use crate::descriptor::PipelineLayout;
use crate::device::Device;
use crate::ffi::{self, Allocator, FromRaw, New, Object, object};
use crate::{Inspection, Result};
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use module::ShaderModule;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tachylite::{Bound, ir, spirv};
use tachylite_runtime::{FloatMode, SUBGROUP_SIZES, Variants};

pub const NO_EXECUTABLE_MEMORY: &str = "the system refused executable memory; TACHYLITE_BACKEND=interpreter needs none";

pub struct Pipeline {
    pub shader: Arc<Variants>,
    subgroup_size: u32,
    /// The compiler's work, if the application asked to capture it.
    inspection: Option<Inspection>,
}
object!(Pipeline, vk::Pipeline);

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

unsafe fn compile(device: &Device, info: &vk::ComputePipelineCreateInfo, flags: Flags) -> Result<Pipeline> {
    if flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
        return Err(vk::Result::PIPELINE_COMPILE_REQUIRED);
    }
    let _mode = FloatMode::enter();
    let (settings, messengers) = (&device.context.instance.settings, &device.context.messengers);
    // SAFETY: the stage is valid and the layout is live.
    let (shader, layout) =
        unsafe { (translate(device, &info.stage, ir::Stage::Compute)?, PipelineLayout::get(info.layout).to_abi()) };

    // Programs ask for no optimisation to save time, which it does not here.
    let options = settings.compiler_options();
    let capture = flags.intersects(Flags::CAPTURE_STATISTICS | Flags::CAPTURE_INTERNAL_REPRESENTATIONS);
    let inspection = capture.then(|| Inspection::new(shader.clone(), &layout, &options));
    let inspection = inspection.transpose().map_err(|error| messengers.fail(error))?;
    let subgroup_size = shader.subgroup_size;
    let bound = Bound::new(shader, &layout, &options).map_err(|error| messengers.fail(error))?;
    let variants = Variants::new(bound, options, settings.backend).map_err(|_| {
        messengers.error(NO_EXECUTABLE_MEMORY);
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
    })?;
    Ok(Pipeline { shader: Arc::new(variants), subgroup_size, inspection })
}

/// Answers any request for feedback in `chain`. A pipeline that failed has no `duration`.
unsafe fn give_feedback(chain: *const std::ffi::c_void, duration: Option<Duration>) {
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

pub unsafe fn create_compute(
    device: &Device,
    _: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> Result {
    let mut result = Ok(());
    // SAFETY: there are `count` valid create infos, and room for as many handles. Null is all zeros.
    unsafe {
        out.write_bytes(0, count as usize);
        for (index, info) in ffi::slice(infos, count).iter().enumerate() {
            let flags = ffi::find::<vk::PipelineCreateFlags2CreateInfoKHR>(info.p_next)
                .map_or(Flags::from_raw(info.flags.as_raw().into()), |wide| wide.flags);
            let start = Instant::now();
            let created = compile(device, info, flags)
                .and_then(|pipeline| device.create(allocator, New::from_raw(out.add(index)), pipeline));
            give_feedback(info.p_next, created.ok().map(|()| start.elapsed()));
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
