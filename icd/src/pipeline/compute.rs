//! Compute pipelines.

use super::{CreateInfo, Creation, Kind, Pipeline};
use crate::Result;
use ash::vk;
use std::ffi::c_void;
use tachylite::ir;

impl CreateInfo for vk::ComputePipelineCreateInfo<'_> {
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags, vk::PipelineLayout) {
        (self.p_next, self.flags, self.layout)
    }

    unsafe fn compile(&self, creation: &Creation) -> Result<Pipeline> {
        // SAFETY: the stage is valid.
        let (variants, executable) = unsafe { creation.compile(&self.stage, ir::Stage::Compute) }?;
        Ok(Pipeline { kind: Kind::Compute(variants), executables: vec![executable] })
    }
}
