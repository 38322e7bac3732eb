//! Recorded ray tracing and acceleration structure commands.

use crate::query::Queries;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::Dispatcher;
use tachylite_runtime::fallible::room_for;
use tachylite_runtime::rays::{Build, Fault, Pipeline, ShaderTables, Sizes, StructureCopy};

/// A recorded ray tracing or acceleration structure command.
pub enum RayCommand {
    Build(Build),
    /// Also holds the device address and the stride of the build ranges.
    BuildIndirect(Build, u64, u32),
    Copy(StructureCopy),
    WriteSize {
        structure: abi::Buffer,
        pool: Arc<Queries>,
        query: usize,
        is_serialized: bool,
    },
    Trace(TraceArguments, [u32; 3]),
    /// Holds the device address of the launch size.
    TraceIndirect(TraceArguments, u64),
}

/// The arguments of `vkCmdTraceRaysKHR` other than the launch size.
pub struct TraceArguments {
    pub pipeline: Arc<Pipeline>,
    pub tables: ShaderTables,
    pub stack_bytes: u32,
}

impl RayCommand {
    /// The name of the Vulkan command, for messages.
    pub fn command(&self) -> &'static str {
        match self {
            Self::Build(_) => "vkCmdBuildAccelerationStructuresKHR",
            Self::BuildIndirect(..) => "vkCmdBuildAccelerationStructuresIndirectKHR",
            Self::Copy(StructureCopy::Clone { .. }) => "vkCmdCopyAccelerationStructureKHR",
            Self::Copy(StructureCopy::Serialize { .. }) => "vkCmdCopyAccelerationStructureToMemoryKHR",
            Self::Copy(StructureCopy::Deserialize { .. }) => "vkCmdCopyMemoryToAccelerationStructureKHR",
            Self::WriteSize { .. } => "vkCmdWriteAccelerationStructuresPropertiesKHR",
            Self::Trace(..) => "vkCmdTraceRaysKHR",
            Self::TraceIndirect(..) => "vkCmdTraceRaysIndirectKHR",
        }
    }

    /// # Safety
    /// The resources that the command refers to must be alive, and the dispatcher's tables valid.
    pub unsafe fn run(&self, dispatcher: &mut Dispatcher) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Build(build) => build.run(dispatcher)?,
                Self::BuildIndirect(build, ranges, stride) => {
                    room_for(size_of_val(&build.geometries[..]))?;
                    let mut build = build.clone();
                    for (index, geometry) in build.geometries.iter_mut().enumerate() {
                        geometry.range = dispatcher.read(*ranges, index * *stride as usize);
                    }
                    build.run(dispatcher)?;
                }
                Self::Copy(copy) => copy.run(dispatcher)?,
                Self::WriteSize { structure, pool, query, is_serialized } => {
                    let Sizes { compacted, serialized } = Sizes::of(*structure)?;
                    pool.write(*query..query + 1, if *is_serialized { serialized } else { compacted });
                }
                Self::Trace(TraceArguments { pipeline, tables, stack_bytes }, size) => {
                    pipeline.launch(dispatcher, *tables, *size, *stack_bytes)
                }
                Self::TraceIndirect(TraceArguments { pipeline, tables, stack_bytes }, size) => {
                    pipeline.launch(dispatcher, *tables, dispatcher.read(*size, 0), *stack_bytes)
                }
            }
        }
        Ok(())
    }
}
