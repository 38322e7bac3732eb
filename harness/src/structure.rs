//! Acceleration structures.

use crate::{Buffer, CommandBatch, Error, Gpu, check};
use ash::vk::{self, BufferUsageFlags as Usage, BuildAccelerationStructureFlagsKHR as BuildFlags};

/// The largest scratch buffer alignment that Vulkan lets a device require.
const SCRATCH_ALIGNMENT: u64 = 256;

/// What a [`AccelerationStructure`] is made of.
#[derive(Clone, Copy)]
pub enum Geometry<'a> {
    /// Indexed triangles.
    Triangles {
        /// The positions.
        vertices: &'a [[f32; 3]],
        /// The vertices of each triangle.
        indices: &'a [[u32; 3]],
        /// Whether hits skip the any-hit shader.
        is_opaque: bool,
    },
    /// Non-opaque AABBs, each as its minimum and maximum corner.
    Boxes(&'a [[[f32; 3]; 2]]),
    /// The one geometry of a top-level structure.
    Instances(&'a [Instance]),
}

/// An instance of a bottom-level acceleration structure.
#[derive(Clone, Copy)]
pub struct Instance {
    /// Its [`AccelerationStructure::address`].
    pub structure: u64,
    /// The object-to-world transform, in row-major order.
    pub transform: [[f32; 4]; 3],
    /// The instance custom index.
    pub custom_index: u32,
    /// What a ray's cull mask is tested against.
    pub mask: u8,
    /// The offset of the instance's hit groups in the shader binding table, in records.
    pub record: u32,
    /// The culling, winding and opacity overrides.
    pub flags: vk::GeometryInstanceFlagsKHR,
}

impl Instance {
    /// An instance that all rays see, scaled and then moved.
    pub fn new(structure: &AccelerationStructure, scale: f32, position: [f32; 3]) -> Self {
        Self::of_address(structure.address(), scale, position)
    }

    /// The same, for the structure at a device address.
    pub fn of_address(structure: u64, scale: f32, [x, y, z]: [f32; 3]) -> Self {
        let transform = [[scale, 0.0, 0.0, x], [0.0, scale, 0.0, y], [0.0, 0.0, scale, z]];
        Self { structure, transform, custom_index: 0, mask: u8::MAX, record: 0, flags: Default::default() }
    }

    fn bytes(&self) -> Vec<u8> {
        let words = [self.custom_index | u32::from(self.mask) << 24, self.record | self.flags.as_raw() << 24];
        [bytemuck::bytes_of(&self.transform), bytemuck::bytes_of(&words), &self.structure.to_ne_bytes()].concat()
    }
}

/// An acceleration structure, with the buffers that it is built from.
pub struct AccelerationStructure<'a> {
    gpu: &'a Gpu,
    raw: vk::AccelerationStructureKHR,
    inputs: BuildInputs<'a>,
    flags: BuildFlags,
    storage: Buffer<'a>,
    scratch: Buffer<'a>,
}

#[derive(Default)]
struct BuildInputs<'a> {
    buffers: Vec<Buffer<'a>>,
    geometries: Vec<vk::AccelerationStructureGeometryKHR<'static>>,
    counts: Vec<u32>,
}

impl<'a> BuildInputs<'a> {
    fn new(gpu: &'a Gpu, geometries: &[Geometry]) -> Result<Self, Error> {
        let mut inputs = Self::default();
        for geometry in geometries {
            let mut upload = |bytes: &[u8]| {
                let usage = Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR | Usage::SHADER_DEVICE_ADDRESS;
                let buffer = inputs.buffers.push_mut(gpu.buffer_with_usage(&[bytes, &[0]].concat(), usage)?);
                Ok(vk::DeviceOrHostAddressConstKHR { device_address: buffer.address() })
            };
            let mut info = vk::AccelerationStructureGeometryKHR::default()
                .flags(vk::GeometryFlagsKHR::NO_DUPLICATE_ANY_HIT_INVOCATION);
            let count = match *geometry {
                Geometry::Triangles { vertices, indices, is_opaque } => {
                    info.geometry.triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                        .vertex_format(vk::Format::R32G32B32_SFLOAT)
                        .vertex_data(upload(bytemuck::cast_slice(vertices))?)
                        .vertex_stride(size_of::<[f32; 3]>() as u64)
                        .max_vertex(vertices.len().saturating_sub(1) as u32)
                        .index_type(vk::IndexType::UINT32)
                        .index_data(upload(bytemuck::cast_slice(indices))?);
                    info.flags = if is_opaque { vk::GeometryFlagsKHR::OPAQUE } else { info.flags };
                    indices.len()
                }
                Geometry::Boxes(boxes) => {
                    info.geometry_type = vk::GeometryTypeKHR::AABBS;
                    info.geometry.aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default()
                        .data(upload(bytemuck::cast_slice(boxes))?)
                        .stride(size_of::<vk::AabbPositionsKHR>() as u64);
                    boxes.len()
                }
                Geometry::Instances(instances) => {
                    info.geometry_type = vk::GeometryTypeKHR::INSTANCES;
                    let data = upload(&Vec::from_iter(instances.iter().flat_map(Instance::bytes)))?;
                    info.geometry.instances = vk::AccelerationStructureGeometryInstancesDataKHR::default().data(data);
                    instances.len()
                }
            };
            inputs.geometries.push(info);
            inputs.counts.push(count as u32);
        }
        Ok(inputs)
    }

    /// Each geometry's type and number of primitives, for which the structure's storage is sized.
    fn shape(&self) -> impl Iterator<Item = (vk::GeometryTypeKHR, &u32)> {
        self.geometries.iter().map(|geometry| geometry.geometry_type).zip(&self.counts)
    }

    fn info(&self, flags: BuildFlags) -> vk::AccelerationStructureBuildGeometryInfoKHR<'_> {
        let ty = match self.geometries.first().map(|geometry| geometry.geometry_type) {
            Some(vk::GeometryTypeKHR::INSTANCES) => vk::AccelerationStructureTypeKHR::TOP_LEVEL,
            _ => vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL,
        };
        vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(ty).flags(flags).geometries(&self.geometries)
    }
}

impl Gpu {
    /// Builds a structure for fast tracing.
    pub fn structure(&self, geometries: &[Geometry]) -> Result<AccelerationStructure<'_>, Error> {
        let structure = self.unbuilt_structure(geometries, BuildFlags::PREFER_FAST_TRACE)?;
        structure.record_build()?.run()?;
        Ok(structure)
    }

    /// Creates an acceleration structure that is large enough for `geometries`, without building it.
    pub fn unbuilt_structure(
        &self,
        geometries: &[Geometry],
        flags: BuildFlags,
    ) -> Result<AccelerationStructure<'_>, Error> {
        let (inputs, commands) = (BuildInputs::new(self, geometries)?, self.structure_commands());
        let (info, mut sizes) = (inputs.info(flags), vk::AccelerationStructureBuildSizesInfoKHR::default());
        let on_device = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        // SAFETY: there is a count for each geometry.
        unsafe { commands.get_acceleration_structure_build_sizes(on_device, &info, &inputs.counts, &mut sizes) };
        let usage = Usage::ACCELERATION_STRUCTURE_STORAGE_KHR | Usage::SHADER_DEVICE_ADDRESS;
        let zeros = |bytes: u64| self.buffer_with_usage(&vec![0; bytes as usize], usage);
        let (size, scratch) =
            (sizes.acceleration_structure_size, sizes.build_scratch_size.max(sizes.update_scratch_size));
        let (storage, scratch) = (zeros(size)?, zeros(scratch + SCRATCH_ALIGNMENT)?);
        let info = vk::AccelerationStructureCreateInfoKHR::default().buffer(storage.raw()).size(size).ty(info.ty);
        // SAFETY: the buffer has that size.
        let raw =
            check("vkCreateAccelerationStructureKHR", unsafe { commands.create_acceleration_structure(&info, None) })?;
        Ok(AccelerationStructure { gpu: self, raw, inputs, flags, storage, scratch })
    }

    /// The commands for structures, for calls that this crate does not wrap.
    pub fn structure_commands(&self) -> ash::khr::acceleration_structure::Device {
        ash::khr::acceleration_structure::Device::new(self.instance(), &self.device)
    }
}

impl<'a> AccelerationStructure<'a> {
    /// The handle, for calls that this crate does not wrap.
    pub fn raw(&self) -> vk::AccelerationStructureKHR {
        self.raw
    }

    /// The buffer that stores the acceleration structure.
    pub fn storage(&self) -> &Buffer<'a> {
        &self.storage
    }

    /// The device address, by which instances and shaders refer to it.
    pub fn address(&self) -> u64 {
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(self.raw);
        // SAFETY: the structure is live.
        unsafe { self.gpu.structure_commands().get_acceleration_structure_device_address(&info) }
    }

    /// Records a build.
    pub fn record_build(&self) -> Result<CommandBatch<'_>, Error> {
        self.record(vk::BuildAccelerationStructureModeKHR::BUILD)
    }

    /// Refits the acceleration structure to `geometries`.
    ///
    /// # Panics
    /// If it was made without `ALLOW_UPDATE`, or from geometries of other types or counts.
    pub fn update(&mut self, geometries: &[Geometry]) -> Result<(), Error> {
        assert!(self.flags.contains(BuildFlags::ALLOW_UPDATE), "the structure does not allow updates");
        let inputs = BuildInputs::new(self.gpu, geometries)?;
        assert!(inputs.shape().eq(self.inputs.shape()), "an update must keep each geometry's type and count");
        self.inputs = inputs;
        self.record(vk::BuildAccelerationStructureModeKHR::UPDATE)?.run()
    }

    fn record(&self, mode: vk::BuildAccelerationStructureModeKHR) -> Result<CommandBatch<'_>, Error> {
        let device_address = self.scratch.address().next_multiple_of(SCRATCH_ALIGNMENT);
        let info = self.inputs.info(self.flags).mode(mode).scratch_data(vk::DeviceOrHostAddressKHR { device_address });
        let info = info.src_acceleration_structure(self.raw).dst_acceleration_structure(self.raw);
        let range = |&count| vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count);
        let ranges: Vec<_> = self.inputs.counts.iter().map(range).collect();
        self.gpu.batch(0, 0, |batch| {
            // SAFETY: the command buffer is recording, and the batch borrows the structure and its inputs.
            unsafe {
                self.gpu.structure_commands().cmd_build_acceleration_structures(batch.commands, &[info], &[&ranges])
            };
            batch.barrier(vk::PipelineStageFlags::ALL_COMMANDS);
            Ok(())
        })
    }
}

impl Drop for AccelerationStructure<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the device is idle outside `CommandBatch::run`.
        unsafe { self.gpu.structure_commands().destroy_acceleration_structure(self.raw, None) };
    }
}
