//! The handle types that can be imported and exported.

use crate::vk::{self, ExternalMemoryFeatureFlags as Features, ExternalMemoryHandleTypeFlags as HandleType};
use tachylite_runtime::os::SharedFile;

/// What memory of a handle type can do. That of a sparse resource is never external.
pub fn memory_properties(handle_type: HandleType, is_sparse: bool) -> vk::ExternalMemoryProperties {
    let features = match handle_type {
        _ if is_sparse => Features::empty(),
        HandleType::OPAQUE_FD if SharedFile::IS_AVAILABLE => Features::IMPORTABLE | Features::EXPORTABLE,
        HandleType::HOST_ALLOCATION_EXT => Features::IMPORTABLE,
        _ => Features::empty(),
    };
    vk::ExternalMemoryProperties {
        external_memory_features: features,
        export_from_imported_handle_types: if features.contains(Features::EXPORTABLE) {
            handle_type
        } else {
            HandleType::empty()
        },
        compatible_handle_types: handle_type,
    }
}

pub fn buffer(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalBufferInfo,
    out: &mut vk::ExternalBufferProperties,
) {
    out.external_memory_properties =
        memory_properties(info.handle_type, info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING));
}

pub fn fence(_: vk::PhysicalDevice, info: &vk::PhysicalDeviceExternalFenceInfo, out: &mut vk::ExternalFenceProperties) {
    *out = vk::ExternalFenceProperties { next: out.next, ..Default::default() };
    if SharedFile::IS_AVAILABLE && info.handle_type == vk::ExternalFenceHandleTypeFlags::OPAQUE_FD {
        (out.export_from_imported_handle_types, out.compatible_handle_types) = (info.handle_type, info.handle_type);
        out.external_fence_features = vk::ExternalFenceFeatureFlags::all();
    }
}

pub fn semaphore(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalSemaphoreInfo,
    out: &mut vk::ExternalSemaphoreProperties,
) {
    *out = vk::ExternalSemaphoreProperties { next: out.next, ..Default::default() };
    if SharedFile::IS_AVAILABLE && info.handle_type == vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD {
        (out.export_from_imported_handle_types, out.compatible_handle_types) = (info.handle_type, info.handle_type);
        out.external_semaphore_features = vk::ExternalSemaphoreFeatureFlags::all();
    }
}
