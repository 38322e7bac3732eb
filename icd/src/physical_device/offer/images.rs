//! The offers for images and samplers, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits::MAX_DESCRIPTORS;
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_custom_border_color / 12 {
        (PhysicalDeviceCustomBorderColorFeaturesEXT) { custom_border_colors, custom_border_color_without_format }
    };
    VK_EXT_image_2d_view_of_3d {
        (PhysicalDeviceImage2DViewOf3DFeaturesEXT) { image_2d_view_of_3d, sampler_2d_view_of_3d }
    };
    VK_EXT_non_seamless_cube_map { (PhysicalDeviceNonSeamlessCubeMapFeaturesEXT) { non_seamless_cube_map } };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceCustomBorderColorPropertiesEXT) { max_custom_border_color_samplers: MAX_DESCRIPTORS }
};
