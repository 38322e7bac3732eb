//! The offers for neural networks: cooperative matrices and their types.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_KHR_cooperative_matrix / 2 {
        (PhysicalDeviceCooperativeMatrixFeaturesKHR) {
            cooperative_matrix [CooperativeMatrixKHR],
            cooperative_matrix_robust_buffer_access,
        }
    };
    VK_KHR_shader_bfloat16 {
        (PhysicalDeviceShaderBfloat16FeaturesKHR) {
            shader_b_float16_type [BFloat16TypeKHR],
            shader_b_float_16dot_product [BFloat16DotProductKHR],
            shader_b_float16_cooperative_matrix [BFloat16CooperativeMatrixKHR],
        }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |settings|
    (PhysicalDeviceCooperativeMatrixPropertiesKHR) {
        cooperative_matrix_supported_stages: vk::ShaderStageFlags::COMPUTE,
    }
};
