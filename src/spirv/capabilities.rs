//! The capability table, which decides what a module may declare.

use super::Result;
use super::translator::Translator;
use spirv::Capability;
use std::collections::BTreeSet;

/// The capabilities that a device offers. A module that declares any other is refused.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities(BTreeSet<Capability>);

impl Capabilities {
    /// The capabilities of Vulkan shaders that the compiler implements.
    #[rustfmt::skip]
    pub fn vulkan() -> Self {
        use Capability::*;
        Self::from_iter([
            Matrix, Shader, UniformBufferArrayDynamicIndexing, StorageBufferArrayDynamicIndexing, Float64, Int64, Int16,
            Sampled1D, Image1D, SampledBuffer, ImageBuffer, ImageQuery, StorageImageExtendedFormats, ImageCubeArray,
            SampledCubeArray, ImageGatherExtended, StorageImageMultisample, ImageMSArray, StorageImageReadWithoutFormat,
            StorageImageWriteWithoutFormat, SampledImageArrayDynamicIndexing, StorageImageArrayDynamicIndexing, MinLod,
            InputAttachment, DerivativeControl, Geometry, Tessellation, TessellationPointSize, GeometryPointSize,
            SampleRateShading, InterpolationFunction, MultiViewport, ClipDistance, CullDistance, GroupNonUniform,
            GroupNonUniformVote, GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,
            GroupNonUniformShuffleRelative, GroupNonUniformClustered, GroupNonUniformQuad, StorageBuffer16BitAccess,
            UniformAndStorageBuffer16BitAccess, StoragePushConstant16, StorageInputOutput16, DeviceGroup, MultiView,
            DrawParameters, VariablePointersStorageBuffer, VariablePointers, ShaderNonUniform,
            UniformBufferArrayNonUniformIndexing, StorageBufferArrayNonUniformIndexing,
            SampledImageArrayNonUniformIndexing, StorageImageArrayNonUniformIndexing,
            UniformTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayDynamicIndexing,
            UniformTexelBufferArrayNonUniformIndexing, StorageTexelBufferArrayNonUniformIndexing,
            InputAttachmentArrayDynamicIndexing, InputAttachmentArrayNonUniformIndexing, RuntimeDescriptorArray,
            ShaderViewportIndexLayerEXT, ShaderViewportIndex, ShaderLayer, StorageBuffer8BitAccess,
            UniformAndStorageBuffer8BitAccess, StoragePushConstant8, PhysicalStorageBufferAddresses, Int64Atomics,
            Float16, Int8, DenormPreserve, SignedZeroInfNanPreserve, RoundingModeRTE, VulkanMemoryModel,
            VulkanMemoryModelDeviceScope, DemoteToHelperInvocation, DotProduct, DotProductInputAll,
            DotProductInput4x8Bit, DotProductInput4x8BitPacked, AtomicFloat32AddEXT, AtomicFloat64AddEXT, Int64ImageEXT,
            StencilExportEXT, SampleMaskPostDepthCoverage, FragmentShaderSampleInterlockEXT,
            FragmentShaderPixelInterlockEXT, FragmentBarycentricKHR,
            TransformFeedback, GeometryStreams, WorkgroupMemoryExplicitLayoutKHR,
            WorkgroupMemoryExplicitLayout8BitAccessKHR, WorkgroupMemoryExplicitLayout16BitAccessKHR, RayQueryKHR,
            RayTraversalPrimitiveCullingKHR, RayTracingKHR, ShaderClockKHR,
            ExpectAssumeKHR, FloatControls2, GroupNonUniformRotateKHR, ComputeDerivativeGroupQuadsKHR,
            ComputeDerivativeGroupLinearKHR, QuadControlKHR, UntypedPointersKHR, AtomicFloat32MinMaxEXT,
            AtomicFloat64MinMaxEXT, ReplicatedCompositesEXT, SubgroupBallotKHR, SubgroupVoteKHR,
            CooperativeMatrixKHR, BFloat16TypeKHR, BFloat16DotProductKHR, BFloat16CooperativeMatrixKHR,
            RayCullMaskKHR, RayQueryPositionFetchKHR, RayTracingPositionFetchKHR, MeshShadingEXT,
            DescriptorHeapEXT, SparseResidency,
        ])
    }

    /// Whether a module may declare `capability`.
    pub fn contains(&self, capability: Capability) -> bool {
        self.0.contains(&capability)
    }

    /// The capabilities, in the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = Capability> + '_ {
        self.0.iter().copied()
    }

    /// Checks the operand of an `OpCapability`.
    pub(super) fn check_declared(&self, number: u32) -> Result<Capability> {
        let Some(capability) = Capability::from_u32(number) else { fail!("capability {number} is unknown") };
        // glslang 12 declares this for any use of `gl_MeshPrimitivesEXT`, which has a shading rate among its members.
        // That output is skipped, which is right: without the extension, the pipeline's rate is always kept.
        let is_incidental =
            capability == Capability::FragmentShadingRateKHR && self.contains(Capability::MeshShadingEXT);
        ensure!(self.contains(capability) || is_incidental, "capability {capability:?} is not supported");
        Ok(capability)
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        Self(capabilities.into_iter().collect())
    }
}

impl Translator<'_> {
    /// Fails unless the device offers `capability`, whether or not the module has declared it.
    pub fn require(&self, capability: Capability) -> Result<()> {
        self.options.capabilities.check_declared(capability as u32).map(drop)
    }
}
