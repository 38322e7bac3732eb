//! The device's extensions, features and SPIR-V capabilities. All three derive from one table, so they agree.
//! Each area has its rows in a file of its own.

mod api;
mod core;
mod images;
mod matrices;
mod memory;
mod pipelines;
mod presentation;
mod rasterization;
mod rays;
mod shaders;
mod shared_pages;
pub mod table;

use crate::Result;
use crate::extensions::Extension;
use crate::ffi::{self, StructLayout};
use crate::messages::Messengers;
use crate::vk;
use std::ffi::c_void;
use table::{Features, Offer, PropertyGroup};
use tachylite::spirv::Capabilities;

fn all_offers() -> impl Iterator<Item = &'static Offer> + Clone {
    [
        core::OFFERS,
        api::OFFERS,
        images::OFFERS,
        matrices::OFFERS,
        memory::OFFERS,
        pipelines::OFFERS,
        presentation::OFFERS,
        rasterization::OFFERS,
        rays::OFFERS,
        shaders::OFFERS,
        shared_pages::OFFERS,
    ]
    .into_iter()
    .flatten()
}

/// The properties of the extensions beyond Vulkan 1.4.
pub fn properties() -> impl Iterator<Item = &'static PropertyGroup> {
    [
        api::PROPERTIES,
        images::PROPERTIES,
        matrices::PROPERTIES,
        memory::PROPERTIES,
        pipelines::PROPERTIES,
        rasterization::PROPERTIES,
        rays::PROPERTIES,
        shaders::PROPERTIES,
    ]
    .into_iter()
    .flatten()
}

fn all_features() -> impl Iterator<Item = &'static Features> {
    all_offers().flat_map(|offer| offer.features).copied().flatten()
}

/// A known feature structure, and the offsets of its supported members.
fn features_of(ty: vk::StructureType) -> Option<(&'static Features, Vec<usize>)> {
    let parts = || all_features().filter(|features| (features.layout.ty)() == ty);
    Some((parts().next()?, parts().flat_map(|features| features.offsets).copied().collect()))
}

/// The device extensions.
pub fn extensions() -> impl Iterator<Item = Extension> + Clone {
    all_offers().filter_map(|offer| offer.extension)
}

/// The SPIR-V capabilities that the device accepts.
pub fn capabilities() -> Capabilities {
    let of_features = all_features().flat_map(|features| features.capabilities);
    all_offers().flat_map(|offer| offer.capabilities).chain(of_features).copied().collect()
}

/// Fills in the feature structures of an output chain.
pub unsafe fn fill_features(chain: *mut c_void) {
    // SAFETY: the chain is valid, so each node has the layout that its `sType` implies.
    unsafe {
        for (ty, node) in ffi::chain(chain) {
            let Some((features, offered)) = features_of(ty) else { continue };
            features.layout.clear(node);
            offered.into_iter().for_each(|offset| node.byte_add(offset).cast::<vk::Bool32>().write(vk::TRUE));
        }
    }
}

/// Checks that the feature structures of an input chain ask only for what is offered.
pub unsafe fn check_features(messengers: &Messengers, chain: *const c_void) -> Result {
    // SAFETY: the chain is valid, and every member of a feature structure after `pNext` is a `VkBool32`.
    unsafe {
        for (ty, node) in ffi::chain(chain) {
            let Some((features, offered)) = features_of(ty) else { continue };
            let mut members = (StructLayout::START..(features.members_end)()).step_by(size_of::<vk::Bool32>());
            let is_refused = |at| node.byte_add(at).cast::<vk::Bool32>().read() != vk::FALSE && !offered.contains(&at);
            if let Some(index) = members.position(is_refused) {
                let (number, structure) = (index + 1, features.structure);
                messengers.error(format_args!("the device does not offer feature number {number} of Vk{structure}"));
                return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::table::members_end;
    use super::*;
    use tachylite::spirv::Capability;
    use tachylite_runtime::os::SharedFile;

    #[test]
    fn features_and_capabilities_agree() {
        let mut promoted = vk::PhysicalDeviceVariablePointersFeatures::default();
        let mut core = vk::PhysicalDeviceVulkan11Features {
            next: (&raw mut promoted).cast(),
            protected_memory: vk::TRUE,
            ..Default::default()
        };
        let mut all = vk::PhysicalDeviceFeatures2 { next: (&raw mut core).cast(), ..Default::default() };
        // SAFETY: the chain is these three structures.
        unsafe { fill_features((&raw mut all).cast()) };
        let features = all.features;
        let table = capabilities();
        for (feature, capability, offered) in [
            (promoted.variable_pointers, Capability::VariablePointers, true),
            (core.variable_pointers, Capability::VariablePointers, true),
            (core.storage_input_output16, Capability::StorageInputOutput16, true),
            (features.shader_int64, Capability::Int64, true),
            (features.shader_resource_residency, Capability::SparseResidency, SharedFile::IS_AVAILABLE),
        ] {
            assert_eq!((feature == vk::TRUE, table.contains(capability)), (offered, offered), "{capability:?}");
        }
        assert_eq!(core.protected_memory, vk::FALSE);
    }

    #[test]
    fn the_offers_bring_exactly_the_capabilities_that_the_compiler_implements() {
        let is_possible = |&it: &Capability| it != Capability::SparseResidency || SharedFile::IS_AVAILABLE;
        assert_eq!(capabilities(), Capabilities::vulkan().iter().filter(is_possible).collect());
    }

    #[test]
    fn a_feature_that_is_not_offered_is_refused() {
        let check = |features: vk::PhysicalDeviceVulkan11Features| {
            // SAFETY: the chain is this one structure.
            unsafe { check_features(&Messengers::default(), (&raw const features).cast()) }
        };
        let offered = vk::PhysicalDeviceVulkan11Features { variable_pointers: vk::TRUE, ..Default::default() };
        assert_eq!(check(offered), Ok(()));
        assert_eq!(
            check(vk::PhysicalDeviceVulkan11Features { protected_memory: vk::TRUE, ..offered }),
            Err(vk::Result::ERROR_FEATURE_NOT_PRESENT)
        );
    }

    #[test]
    fn padding_is_no_feature() {
        // SAFETY: both are feature structures.
        let ends = unsafe {
            [
                members_end::<vk::PhysicalDeviceProtectedMemoryFeatures>(),
                members_end::<vk::PhysicalDeviceVariablePointersFeatures>(),
            ]
        };
        assert_eq!(ends, [StructLayout::START + 4, StructLayout::START + 8]);
    }
}
