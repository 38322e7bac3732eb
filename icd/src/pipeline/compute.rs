//! Compute pipelines.

use super::{CreateInfo, Creation, Executable, Kind};
use crate::Result;
use ash::vk;
use std::ffi::c_void;
use tachylite::ir;

impl CreateInfo for vk::ComputePipelineCreateInfo<'_> {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags, vk::PipelineLayout) {
        (self.p_next, self.flags, self.layout)
    }

    unsafe fn compile(&self, creation: &Creation) -> Result<(Kind, Vec<Executable>)> {
        // SAFETY: the stage is valid.
        let (variants, executable) = unsafe { creation.compile(&self.stage, ir::Stage::Compute) }?;
        Ok((Kind::Compute(variants), vec![executable]))
    }
}
