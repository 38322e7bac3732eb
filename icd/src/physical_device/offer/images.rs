//! The offers for images and samplers, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits::MAX_DESCRIPTORS;
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_border_color_swizzle {
        (PhysicalDeviceBorderColorSwizzleFeaturesEXT) { border_color_swizzle, border_color_swizzle_from_image }
    };
    VK_EXT_custom_border_color / 12 {
        (PhysicalDeviceCustomBorderColorFeaturesEXT) { custom_border_colors, custom_border_color_without_format }
    };
    VK_EXT_image_2d_view_of_3d {
        (PhysicalDeviceImage2DViewOf3DFeaturesEXT) { image_2d_view_of_3d, sampler_2d_view_of_3d }
    };
    VK_EXT_image_sliced_view_of_3d { (PhysicalDeviceImageSlicedViewOf3DFeaturesEXT) { image_sliced_view_of_3d } };
    VK_EXT_image_view_min_lod { (PhysicalDeviceImageViewMinLodFeaturesEXT) { min_lod } };
    VK_EXT_non_seamless_cube_map { (PhysicalDeviceNonSeamlessCubeMapFeaturesEXT) { non_seamless_cube_map } };
    VK_EXT_ycbcr_2plane_444_formats { (PhysicalDeviceYcbcr2Plane444FormatsFeaturesEXT) { ycbcr2plane444_formats } };
    VK_EXT_ycbcr_image_arrays { (PhysicalDeviceYcbcrImageArraysFeaturesEXT) { ycbcr_image_arrays } };
    VK_KHR_sampler_ycbcr_conversion / 14 {
        (PhysicalDeviceSamplerYcbcrConversionFeatures, PhysicalDeviceVulkan11Features) { sampler_ycbcr_conversion }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceCustomBorderColorPropertiesEXT) { max_custom_border_color_samplers: MAX_DESCRIPTORS }
};
