//! The offers for what shaders can do, from Vulkan 1.4 on.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_KHR_shader_expect_assume {
        (PhysicalDeviceShaderExpectAssumeFeatures, PhysicalDeviceVulkan14Features) {
            shader_expect_assume [ExpectAssumeKHR],
        }
    };
    VK_KHR_shader_float_controls2 {
        (PhysicalDeviceShaderFloatControls2Features, PhysicalDeviceVulkan14Features) {
            shader_float_controls2 [FloatControls2],
        }
    };
    VK_KHR_shader_subgroup_rotate / 2 {
        (PhysicalDeviceShaderSubgroupRotateFeatures, PhysicalDeviceVulkan14Features) {
            shader_subgroup_rotate [GroupNonUniformRotateKHR],
            shader_subgroup_rotate_clustered,
        }
    };

    VK_EXT_shader_atomic_float {
        (PhysicalDeviceShaderAtomicFloatFeaturesEXT) {
            shader_buffer_float32_atomics,
            shader_buffer_float32_atomic_add [AtomicFloat32AddEXT],
            shader_buffer_float64_atomics,
            shader_buffer_float64_atomic_add [AtomicFloat64AddEXT],
            shader_shared_float32_atomics,
            shader_shared_float32_atomic_add,
            shader_shared_float64_atomics,
            shader_shared_float64_atomic_add,
            shader_image_float32_atomics,
            shader_image_float32_atomic_add,
        }
    };
    VK_EXT_shader_atomic_float2 {
        (PhysicalDeviceShaderAtomicFloat2FeaturesEXT) {
            shader_buffer_float32_atomic_min_max [AtomicFloat32MinMaxEXT],
            shader_buffer_float64_atomic_min_max [AtomicFloat64MinMaxEXT],
            shader_shared_float32_atomic_min_max,
            shader_shared_float64_atomic_min_max,
            shader_image_float32_atomic_min_max,
        }
    };
    VK_EXT_shader_replicated_composites {
        (PhysicalDeviceShaderReplicatedCompositesFeaturesEXT) { shader_replicated_composites [ReplicatedCompositesEXT] }
    };
    VK_EXT_shader_subgroup_ballot [SubgroupBallotKHR];
    VK_EXT_shader_subgroup_vote [SubgroupVoteKHR];
    VK_GOOGLE_decorate_string;
    VK_GOOGLE_hlsl_functionality1;
    VK_GOOGLE_user_type;
    VK_KHR_compute_shader_derivatives {
        (PhysicalDeviceComputeShaderDerivativesFeaturesKHR) {
            compute_derivative_group_quads [ComputeDerivativeGroupQuadsKHR],
            compute_derivative_group_linear [ComputeDerivativeGroupLinearKHR],
        }
    };
    // The same features under their older name, which many compilers still write into their modules.
    VK_NV_compute_shader_derivatives;
    VK_KHR_shader_maximal_reconvergence {
        (PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR) { shader_maximal_reconvergence }
    };
    VK_KHR_shader_quad_control {
        (PhysicalDeviceShaderQuadControlFeaturesKHR) { shader_quad_control [QuadControlKHR] }
    };
    VK_KHR_shader_relaxed_extended_instruction {
        (PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR) { shader_relaxed_extended_instruction }
    };
    VK_KHR_shader_subgroup_uniform_control_flow {
        (PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR) { shader_subgroup_uniform_control_flow }
    };
    VK_KHR_shader_untyped_pointers {
        (PhysicalDeviceShaderUntypedPointersFeaturesKHR) { shader_untyped_pointers [UntypedPointersKHR] }
    };
    VK_EXT_shader_image_atomic_int64 {
        (PhysicalDeviceShaderImageAtomicInt64FeaturesEXT) {
            shader_image_int64_atomics [Int64ImageEXT],
        }
    };
    VK_KHR_workgroup_memory_explicit_layout {
        (PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR) {
            workgroup_memory_explicit_layout [WorkgroupMemoryExplicitLayoutKHR],
            workgroup_memory_explicit_layout_scalar_block_layout,
            workgroup_memory_explicit_layout_8bit_access [WorkgroupMemoryExplicitLayout8BitAccessKHR],
            workgroup_memory_explicit_layout_16bit_access [WorkgroupMemoryExplicitLayout16BitAccessKHR],
        }
    };
    VK_KHR_shader_clock [ShaderClockKHR] {
        (PhysicalDeviceShaderClockFeaturesKHR) { shader_subgroup_clock, shader_device_clock }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceComputeShaderDerivativesPropertiesKHR) { mesh_and_task_shader_derivatives: vk::TRUE }
};
