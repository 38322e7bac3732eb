//! `VkAccelerationStructureKHR`, and the translation of build infos for the runtime's BVH builder.
//!
//! The object is only a range of a buffer. The whole BVH is stored in that range.

use crate::Result;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::vk;
use tachylite::abi;
use tachylite::image::Format;
use tachylite_runtime::rays::{self, Build, BuildRange, Geometry, GeometryData, GeometryType, Triangles};

/// The scratch size that is reported. Builds use no scratch buffer, but applications do not expect a size of zero.
const SCRATCH_BYTES: u64 = 64;

pub struct AccelerationStructure {
    /// Kept as a handle, because its memory may be bound after the acceleration structure is created.
    buffer: vk::Buffer,
    offset: u64,
    size: u64,
}
object!(AccelerationStructure, vk::AccelerationStructureKHR);

/// The host memory of an acceleration structure. A null handle gives an empty range.
pub unsafe fn bytes(handle: vk::AccelerationStructureKHR) -> abi::Buffer {
    // SAFETY: the structure is live or null, and its buffer lives as long as it is used.
    unsafe { AccelerationStructure::try_get(handle).map(|it| Buffer::get(it.buffer).range(it.offset, it.size)) }
        .unwrap_or_default()
}

/// The descriptor of an acceleration structure. A null handle gives the null descriptor.
pub unsafe fn descriptor(handle: vk::AccelerationStructureKHR) -> abi::BufferDescriptor {
    // SAFETY: the structure is live or null, and its buffer lives as long as it is used.
    unsafe { AccelerationStructure::try_get(handle).map(|it| Buffer::get(it.buffer).descriptor(it.offset, it.size)) }
        .unwrap_or(abi::BufferDescriptor::NULL)
}

pub fn create(
    device: &Device,
    info: &vk::AccelerationStructureCreateInfoKHR,
    allocator: HostAllocator,
    out: OutHandle<vk::AccelerationStructureKHR>,
) -> Result {
    device.create(allocator, out, AccelerationStructure { buffer: info.buffer, offset: info.offset, size: info.size })
}

pub unsafe fn device_address(_: vk::Device, info: &vk::AccelerationStructureDeviceAddressInfoKHR) -> u64 {
    // SAFETY: the structure and its buffer are live.
    unsafe { descriptor(info.acceleration_structure) }.address
}

/// The geometries of a build, from either `pGeometries` or `ppGeometries`.
unsafe fn geometries(
    info: &vk::AccelerationStructureBuildGeometryInfoKHR,
) -> impl Iterator<Item = &vk::AccelerationStructureGeometryKHR> {
    // SAFETY: one array is null and the other is valid, as are the pointers in it.
    unsafe {
        let pointers = ffi::optional_slice(info.pointer_geometries, info.geometry_count);
        let count = if pointers.is_empty() { info.geometry_count } else { 0 };
        ffi::slice(info.geometries, count)
            .iter()
            .chain(pointers.iter().map(|&pointer| &*ffi::required(pointer.cast_mut())))
    }
}

/// Whether a build is of triangles, AABBs or instances. All its geometries have the same type.
unsafe fn geometry_type(info: &vk::AccelerationStructureBuildGeometryInfoKHR) -> GeometryType {
    // SAFETY: the structure is valid.
    match unsafe { geometries(info) }.next().map(|geometry| geometry.geometry_type) {
        _ if info.type_ == vk::AccelerationStructureTypeKHR::TOP_LEVEL => GeometryType::Instances,
        Some(vk::GeometryTypeKHR::AABBS) => GeometryType::Boxes,
        _ => GeometryType::Triangles,
    }
}

pub unsafe fn build_sizes(
    _: vk::Device,
    _: vk::AccelerationStructureBuildTypeKHR,
    info: &vk::AccelerationStructureBuildGeometryInfoKHR,
    counts: *const u32,
    out: &mut vk::AccelerationStructureBuildSizesInfoKHR,
) {
    // SAFETY: the structure is valid, and there is a count for each geometry.
    let (geometry_type, counts) = unsafe { (geometry_type(info), ffi::slice(counts, info.geometry_count)) };
    out.acceleration_structure_size = rays::structure_bytes(geometry_type, counts.iter().copied().map(u64::from).sum());
    (out.build_scratch_size, out.update_scratch_size) = (SCRATCH_BYTES, SCRATCH_BYTES);
}

/// Translates a build info, leaving each geometry's range empty for the caller to set. The error is an unsupported
/// vertex format.
pub unsafe fn read_build(
    info: &vk::AccelerationStructureBuildGeometryInfoKHR,
) -> std::result::Result<Build, vk::Format> {
    let is_update = info.mode == vk::BuildAccelerationStructureModeKHR::UPDATE;
    // SAFETY: the structure is valid, and so is its source in an update.
    unsafe {
        Ok(Build {
            geometry_type: geometry_type(info),
            geometries: geometries(info)
                .map(|geometry| read_geometry(geometry))
                .collect::<std::result::Result<_, _>>()?,
            source: is_update.then(|| bytes(info.src_acceleration_structure)),
            destination: bytes(info.dst_acceleration_structure),
        })
    }
}

unsafe fn read_geometry(geometry: &vk::AccelerationStructureGeometryKHR) -> std::result::Result<Geometry, vk::Format> {
    let data = &geometry.geometry;
    // SAFETY: the type says which member of the union is valid, and a build on the device has device addresses.
    let primitives = unsafe {
        match geometry.geometry_type {
            vk::GeometryTypeKHR::TRIANGLES => {
                let triangles = &data.triangles;
                let format = Format::from_raw(triangles.vertex_format.as_raw());
                GeometryData::Triangles(Triangles {
                    vertices: triangles.vertex_data.device_address,
                    stride: triangles.vertex_stride as u32,
                    format: format.filter(|&format| rays::is_vertex_format(format)).ok_or(triangles.vertex_format)?,
                    indices: triangles.index_data.device_address,
                    index_bytes: match triangles.index_type {
                        vk::IndexType::NONE_KHR => 0,
                        vk::IndexType::UINT16 => 2,
                        _ => 4,
                    },
                    transform: triangles.transform_data.device_address,
                })
            }
            vk::GeometryTypeKHR::AABBS => {
                GeometryData::Boxes { address: data.aabbs.data.device_address, stride: data.aabbs.stride as u32 }
            }
            _ => GeometryData::Instances {
                address: data.instances.data.device_address,
                are_pointers: data.instances.array_of_pointers != vk::FALSE,
            },
        }
    };
    Ok(Geometry {
        primitives,
        range: BuildRange::default(),
        is_opaque: geometry.flags.contains(vk::GeometryFlagsKHR::OPAQUE),
    })
}

pub unsafe fn compatibility(
    _: vk::Device,
    info: &vk::AccelerationStructureVersionInfoKHR,
    out: Out<vk::AccelerationStructureCompatibilityKHR>,
) {
    // SAFETY: Vulkan requires `pVersionData` to point to two UUIDs.
    let [_driver, format] = unsafe { *ffi::required(info.version_data.cast_mut()).cast::<[[u8; vk::UUID_SIZE]; 2]>() };
    out.write(if format == rays::FORMAT_UUID {
        vk::AccelerationStructureCompatibilityKHR::COMPATIBLE
    } else {
        vk::AccelerationStructureCompatibilityKHR::INCOMPATIBLE
    });
}
