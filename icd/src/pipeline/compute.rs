//! Compute pipelines.

use super::executable::{Capture, Executable};
use super::{CreateInfo, Kind, NO_EXECUTABLE_MEMORY, Pipeline, captures, translate};
use crate::descriptor::PipelineLayout;
use crate::device::Device;
use crate::ffi::Object;
use crate::{Inspection, Result};
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use std::ffi::c_void;
use std::sync::Arc;
use tachylite::{Bound, abi, ir};
use tachylite_runtime::Variants;

impl CreateInfo for vk::ComputePipelineCreateInfo<'_> {
    fn chain_and_flags(&self) -> (*const c_void, vk::PipelineCreateFlags) {
        (self.p_next, self.flags)
    }

    unsafe fn compile(&self, device: &Device, flags: Flags) -> Result<Pipeline> {
        // SAFETY: the stage is valid and the layout is live.
        let (variants, executable) = unsafe {
            compile_stage(device, &self.stage, ir::Stage::Compute, &PipelineLayout::get(self.layout).to_abi(), flags)
        }?;
        Ok(Pipeline { kind: Kind::Compute(variants), executables: vec![executable] })
    }
}

/// Compiles a stage whose code depends on no other stage and on no state.
pub(super) unsafe fn compile_stage(
    device: &Device,
    info: &vk::PipelineShaderStageCreateInfo,
    stage: ir::Stage,
    layout: &abi::Layout,
    flags: Flags,
) -> Result<(Arc<Variants>, Executable)> {
    let (settings, messengers) = (&device.context.instance.settings, &device.context.messengers);
    // SAFETY: the stage is valid.
    let shader = unsafe { translate(device, info, stage) }?;

    // Programs ask for no optimisation to save time, which it does not here.
    let options = settings.compiler_options();
    let inspection = captures(flags).then(|| Inspection::new(shader.clone(), layout, &options));
    let inspection = inspection.transpose().map_err(|error| messengers.fail(error))?;
    let capture = inspection.map(|inspection| Capture::Compiled(Box::new(inspection)));
    let executable = Executable { stage: info.stage, subgroup_size: shader.subgroup_size, capture };
    let bound = Bound::new(shader, layout, &options).map_err(|error| messengers.fail(error))?;
    let variants = Variants::new(bound, options, settings.backend).map_err(|_| {
        messengers.error(NO_EXECUTABLE_MEMORY);
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
    })?;
    Ok((Arc::new(variants), executable))
}
