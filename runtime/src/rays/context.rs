//! What the shaders of a launch share, and the look-up of shaders in its shader binding tables.

use super::pipeline::{HANDLE_BYTES, Pipeline};
use crate::bvh::{Fault, Tracer};
use crate::memory::tables::AddressMap;
use crate::tasks::cancellation::CancelFlag;
use crate::tasks::message_log::{Finding, FindingKey};
use crate::{Backend, Program};
use std::borrow::Cow;
use std::sync::Arc;
use tachylite::abi::Header;
use tachylite::ir::Stage;

/// A shader binding table.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShaderTable {
    /// The device address of its first record.
    pub address: u64,
    /// The bytes from one record to the next.
    pub stride: u64,
}

/// The shader binding tables of a launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShaderTables {
    /// Only its first record is used.
    pub ray_generation: ShaderTable,
    /// The records of miss shaders.
    pub miss: ShaderTable,
    /// The records of hit groups.
    pub hit: ShaderTable,
    /// The records of callable shaders.
    pub callable: ShaderTable,
}

/// What all the shaders of a launch share.
pub(super) struct LaunchContext<'a> {
    pub pipeline: &'a Pipeline,
    /// The variant of each of its shaders.
    pub programs: Vec<Cow<'a, Arc<Program>>>,
    pub header: &'a Header,
    pub addresses: AddressMap<'a>,
    pub flag: &'a CancelFlag,
    pub size: [u32; 3],
    /// The pipeline stack size, for each ray generation invocation.
    pub stack_bytes: u64,
    pub tables: ShaderTables,
    pub backend: Backend,
}

/// A shader to run for a task.
#[derive(Clone, Copy)]
pub(super) struct ShaderCall {
    pub shader: u32,
    pub task: usize,
    /// The device address of the data in its shader binding table record.
    pub record: u64,
}

impl LaunchContext<'_> {
    /// Looks up the shader for `stage` in a shader binding table record, and makes its call for `task`. A record that
    /// is out of bounds has no shader.
    #[inline(always)]
    pub fn call(&self, stage: Stage, record: u64, task: usize) -> Result<Option<ShaderCall>, Fault> {
        let ShaderTable { address, stride } = match stage {
            Stage::RayGeneration => self.tables.ray_generation,
            Stage::Miss => self.tables.miss,
            Stage::Callable => self.tables.callable,
            _ => self.tables.hit,
        };
        let offset = record.saturating_mul(stride);
        let shader = self.pipeline.shader(self.addresses.span(address).get_or_zero(offset as usize), stage)?;
        Ok(shader.map(|shader| ShaderCall { shader, task, record: address + offset + HANDLE_BYTES as u64 }))
    }

    /// In checked mode, reports that some invocations of a shader trace rays past the pipeline's depth.
    #[cold]
    pub fn note_recursion(&self, shader: u32, ids: impl Iterator<Item = [u32; 3]>) {
        let Some(shader) = self.programs[shader as usize].name_if_checked() else { return };
        let key = FindingKey { shader, line: None, title: "recursion past maxPipelineRayRecursionDepth".into() };
        let limit = self.pipeline.max_recursion;
        for [x, y, z] in ids {
            let example = format!("launch index ({x}, {y}, {z}) traces a ray at depth {} of {limit}", limit + 1);
            self.flag
                .message_log
                .add_finding(key.clone(), Finding { count: 1, rank: [z, y, x].map(u64::from), example });
        }
    }

    pub fn tracer(&self) -> Tracer<'_> {
        Tracer::new(self.addresses, self.backend.simd_level(), self.flag, self.pipeline.ray_flags)
    }
}
