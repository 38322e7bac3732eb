//! The commands of ray tracing and acceleration structures.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use super::queries::checked_range;
use crate::acceleration_structure::{bytes as structure_bytes, read_build};
use crate::ffi;
use crate::physical_device::properties::driver_uuid;
use crate::query::QueryPool;
use crate::recording::Command;
use crate::recording::rays::{RayCommand, TraceArguments};
use crate::vk;
use tachylite_runtime::rays::{Build, BuildRange, Geometry, ShaderTable, ShaderTables, Sizes, StructureCopy};

impl CommandBuffer {
    fn push_rays(&mut self, work: RayCommand) {
        self.push_boxed(work, Command::Rays);
    }
}

/// Records the command that `work` makes from each build and its index.
unsafe fn push_builds(
    commands: &mut CommandBuffer,
    infos: &[vk::AccelerationStructureBuildGeometryInfoKHR],
    work: impl Fn(Build, usize) -> RayCommand,
) {
    for (index, info) in infos.iter().enumerate() {
        // A growing `Vec` may need three times its final size while it reallocates.
        if !commands.check_memory(3 * info.geometry_count as usize * size_of::<Geometry>()) {
            return;
        }
        // SAFETY: the structure is valid.
        match unsafe { read_build(info) } {
            Ok(build) => commands.push_rays(work(build, index)),
            Err(format) => commands
                .refuse(format_args!("an acceleration structure cannot have vertices of format {}", format.as_raw())),
        }
    }
}

pub unsafe fn build(
    commands: &mut CommandBuffer,
    count: u32,
    infos: *const vk::AccelerationStructureBuildGeometryInfoKHR,
    ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR,
) {
    // SAFETY: the arrays are valid, and each build has a range for each geometry.
    unsafe {
        push_builds(commands, ffi::slice(infos, count), |mut build, index| {
            let ranges = ffi::slice(ffi::slice(ranges, count)[index], build.geometries.len() as u32);
            for (geometry, range) in build.geometries.iter_mut().zip(ranges) {
                geometry.range = BuildRange {
                    count: range.primitive_count,
                    offset: range.primitive_offset,
                    first_vertex: range.first_vertex,
                    transform_offset: range.transform_offset,
                };
            }
            RayCommand::Build(build)
        });
    }
}

pub unsafe fn build_indirect(
    commands: &mut CommandBuffer,
    count: u32,
    infos: *const vk::AccelerationStructureBuildGeometryInfoKHR,
    addresses: *const u64,
    strides: *const u32,
    _: *const *const u32,
) {
    // SAFETY: the arrays have an item for each build.
    unsafe {
        let (addresses, strides) = (ffi::slice(addresses, count), ffi::slice(strides, count));
        let work = |build, index: usize| RayCommand::BuildIndirect(build, addresses[index], strides[index]);
        push_builds(commands, ffi::slice(infos, count), work);
    }
}

pub unsafe fn copy(commands: &mut CommandBuffer, info: &vk::CopyAccelerationStructureInfoKHR) {
    // SAFETY: the structures are live.
    let [from, to] = [info.src, info.dst].map(|structure| unsafe { structure_bytes(structure) });
    commands.push_rays(RayCommand::Copy(StructureCopy::Clone { from, to }));
}

pub unsafe fn serialize(commands: &mut CommandBuffer, info: &vk::CopyAccelerationStructureToMemoryInfoKHR) {
    // SAFETY: the structure is live, and in a `vkCmd*` command the union holds a device address.
    let (from, to) = unsafe { (structure_bytes(info.src), info.dst.device_address) };
    commands.push_rays(RayCommand::Copy(StructureCopy::Serialize { from, to, driver: driver_uuid() }));
}

pub unsafe fn deserialize(commands: &mut CommandBuffer, info: &vk::CopyMemoryToAccelerationStructureInfoKHR) {
    // SAFETY: in a `vkCmd*` command the union holds a device address, and the structure is live.
    let (from, to) = unsafe { (info.src.device_address, structure_bytes(info.dst)) };
    commands.push_rays(RayCommand::Copy(StructureCopy::Deserialize { from, to }));
}

pub unsafe fn write_properties(
    commands: &mut CommandBuffer,
    count: u32,
    structures: *const vk::AccelerationStructureKHR,
    ty: vk::QueryType,
    pool: &QueryPool,
    first: u32,
) {
    let Some(queries) = checked_range(commands, pool, first, count) else { return };
    let property: fn(Sizes) -> u64 = match ty {
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR => |sizes| sizes.serialized,
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR => |sizes| sizes.instances,
        // Every structure is compact, so its present size is the same.
        _ => |sizes| sizes.compacted,
    };
    // SAFETY: the array holds live structures.
    let structures = unsafe { ffi::slice(structures, count).iter().map(|&it| structure_bytes(it)) };
    for (query, structure) in queries.zip(structures) {
        commands.push_rays(RayCommand::WriteSize { structure, pool: pool.0.clone(), query, property });
    }
}

type BindingTable<'a> = &'a vk::StridedDeviceAddressRegionKHR;

fn shader_tables(tables: [BindingTable; 4]) -> ShaderTables {
    let [ray_generation, miss, hit, callable] =
        tables.map(|it| ShaderTable { address: it.device_address, stride: it.stride });
    ShaderTables { ray_generation, miss, hit, callable }
}

fn push_trace(commands: &mut CommandBuffer, arguments: TraceArguments) {
    let stack_bytes = commands.ray_stack_bytes;
    match commands.ray_pipeline.clone() {
        Some(pipeline) => commands.push_rays(RayCommand::Trace { pipeline, stack_bytes, arguments }),
        None => commands.refuse("rays are traced with no ray tracing pipeline bound"),
    }
}

pub fn trace(
    commands: &mut CommandBuffer,
    generation: BindingTable,
    miss: BindingTable,
    hit: BindingTable,
    callable: BindingTable,
    x: u32,
    y: u32,
    z: u32,
) {
    push_trace(commands, TraceArguments::Direct(shader_tables([generation, miss, hit, callable]), [x, y, z]));
}

pub fn trace_indirect(
    commands: &mut CommandBuffer,
    generation: BindingTable,
    miss: BindingTable,
    hit: BindingTable,
    callable: BindingTable,
    size: u64,
) {
    push_trace(commands, TraceArguments::IndirectSize(shader_tables([generation, miss, hit, callable]), size));
}

pub fn trace_indirect2(commands: &mut CommandBuffer, arguments: u64) {
    push_trace(commands, TraceArguments::Indirect(arguments));
}

pub fn set_stack_size(commands: &mut CommandBuffer, bytes: u32) {
    commands.ray_stack_bytes = bytes;
}
