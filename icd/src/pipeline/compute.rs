//! Compute pipelines.

use super::PipelineKind;
use super::creation::CreateInfo;
use super::executable_info::Executable;
use super::stage::PipelineBuilder;
use crate::Result;
use crate::vk;
use std::ffi::c_void;
use tachylite::ir;

impl CreateInfo for vk::ComputePipelineCreateInfo {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags) {
        (self.next, self.flags)
    }

    unsafe fn layout(&self, _: vk::PipelineCreateFlags2) -> Option<vk::PipelineLayout> {
        Some(self.layout)
    }

    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)> {
        // SAFETY: the stage is valid.
        let (variants, executable) = unsafe { builder.compile(&self.stage, ir::Stage::Compute) }?;
        Ok((PipelineKind::Compute(variants), vec![executable]))
    }
}
