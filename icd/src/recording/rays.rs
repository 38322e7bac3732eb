//! Recorded ray tracing and acceleration structure commands.

use crate::query::Queries;
use crate::vk;
use std::mem::offset_of;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::Dispatcher;
use tachylite_runtime::fallible::room_for;
use tachylite_runtime::rays::{Build, Fault, Pipeline, ShaderTable, ShaderTables, Sizes, StructureCopy};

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
        property: fn(Sizes) -> u64,
    },
    Trace {
        pipeline: Arc<Pipeline>,
        stack_bytes: u32,
        arguments: TraceArguments,
    },
}

/// The shader binding tables and the size of a launch, or where to read them.
#[derive(Clone, Copy)]
pub enum TraceArguments {
    Direct(ShaderTables, [u32; 3]),
    /// Holds the device address of the size.
    IndirectSize(ShaderTables, u64),
    /// Holds the device address of a `VkTraceRaysIndirectCommand2KHR`.
    Indirect(u64),
}

impl TraceArguments {
    /// # Safety
    /// The dispatcher's table of allocations must be valid.
    unsafe fn read(self, dispatcher: &Dispatcher) -> (ShaderTables, [u32; 3]) {
        type Command = vk::TraceRaysIndirectCommand2KHR;
        // SAFETY: the caller's promise.
        let word = |address, offset| unsafe { dispatcher.read(address, offset) };
        // SAFETY: as above.
        let size = |address, offset| unsafe { dispatcher.read(address, offset) };
        match self {
            Self::Direct(tables, size) => (tables, size),
            Self::IndirectSize(tables, address) => (tables, size(address, 0)),
            Self::Indirect(address) => {
                let table =
                    |start, stride| ShaderTable { address: word(address, start), stride: word(address, stride) };
                let tables = ShaderTables {
                    ray_generation: table(
                        offset_of!(Command, raygen_shader_record_address),
                        offset_of!(Command, raygen_shader_record_size),
                    ),
                    miss: table(
                        offset_of!(Command, miss_shader_binding_table_address),
                        offset_of!(Command, miss_shader_binding_table_stride),
                    ),
                    hit: table(
                        offset_of!(Command, hit_shader_binding_table_address),
                        offset_of!(Command, hit_shader_binding_table_stride),
                    ),
                    callable: table(
                        offset_of!(Command, callable_shader_binding_table_address),
                        offset_of!(Command, callable_shader_binding_table_stride),
                    ),
                };
                (tables, size(address, offset_of!(Command, width)))
            }
        }
    }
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
            Self::Trace { arguments: TraceArguments::Direct(..), .. } => "vkCmdTraceRaysKHR",
            Self::Trace { arguments: TraceArguments::IndirectSize(..), .. } => "vkCmdTraceRaysIndirectKHR",
            Self::Trace { arguments: TraceArguments::Indirect(_), .. } => "vkCmdTraceRaysIndirect2KHR",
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
                Self::WriteSize { structure, pool, query, property } => {
                    pool.write(*query..query + 1, property(Sizes::of(*structure)?));
                }
                Self::Trace { pipeline, stack_bytes, arguments } => {
                    let (tables, size) = arguments.read(dispatcher);
                    pipeline.launch(dispatcher, tables, size, *stack_bytes)
                }
            }
        }
        Ok(())
    }
}
