//! The offers that need pages to be mapped more than once, which only some systems allow.

use super::table::{Offer, offers};
use crate::vk;
use tachylite_runtime::os::SharedFile;

pub const OFFERS: &[Offer] = if SharedFile::IS_AVAILABLE { ALL } else { &[] };

const ALL: &[Offer] = offers! {
    core {
        (PhysicalDeviceFeatures2) {
            features.sparse_binding,
            features.sparse_residency_buffer,
            features.sparse_residency_image_2d,
            features.sparse_residency_image_3d,
            features.sparse_residency_aliased,
            features.shader_resource_residency [SparseResidency],
        }
        (PhysicalDeviceShaderAtomicFloatFeaturesEXT) { sparse_image_float32_atomics, sparse_image_float32_atomic_add }
        (PhysicalDeviceShaderAtomicFloat2FeaturesEXT) { sparse_image_float32_atomic_min_max }
        (PhysicalDeviceShaderImageAtomicInt64FeaturesEXT) { sparse_image_int64_atomics }
    };
    VK_KHR_external_fence_fd;
    VK_KHR_external_memory_fd;
    VK_KHR_external_semaphore_fd;
};
