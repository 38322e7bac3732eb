//! Names the descriptors of a variable, in a form that fits an instruction's immediate.

named_enum! {
    /// How a resource is declared. Variables of several kinds may share a binding, and be mapped to different places.
    ResourceKind {
        /// A storage buffer. The text form leaves this kind out.
        StorageBuffer = "storage_buffer",
        /// A storage buffer that is `NonWritable`.
        ReadOnlyStorageBuffer = "read_only_storage_buffer",
        /// A uniform buffer.
        UniformBuffer = "uniform_buffer",
        /// A storage image, a storage texel buffer or an input attachment.
        StorageImage = "storage_image",
        /// One of those that is `NonWritable`.
        ReadOnlyStorageImage = "read_only_storage_image",
        /// A sampled image or a uniform texel buffer.
        SampledImage = "sampled_image",
        /// A sampler.
        Sampler = "sampler",
        /// A sampled image with its sampler.
        CombinedImageSampler = "combined_image_sampler",
        /// An acceleration structure.
        AccelerationStructure = "acceleration_structure",
    }
}

/// The immediate of a `resource_index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BindingName {
    /// The descriptor set, up to [`Self::MAX_SET`].
    pub set: u32,
    /// The binding number.
    pub binding: u32,
    /// The kind of the variable.
    pub kind: ResourceKind,
}

impl BindingName {
    /// The greatest descriptor set number.
    pub const MAX_SET: u32 = (1 << 28) - 1;

    /// The form that an instruction's immediate holds.
    pub fn encode(self) -> u64 {
        (self.kind as u64) << 60 | u64::from(self.set & Self::MAX_SET) << 32 | u64::from(self.binding)
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> Self {
        let kind = ResourceKind::ALL[(imm >> 60) as usize];
        Self { set: (imm >> 32) as u32 & Self::MAX_SET, binding: imm as u32, kind }
    }
}
