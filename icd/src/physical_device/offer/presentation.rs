//! The offers for presentation, beyond Vulkan 1.4.

use super::table::{Offer, offers};
use crate::vk;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_swapchain_maintenance1;
    VK_KHR_incremental_present / 2;
    VK_KHR_swapchain / 70;
    VK_KHR_swapchain_maintenance1 { (PhysicalDeviceSwapchainMaintenance1FeaturesKHR) { swapchain_maintenance1 } };
    VK_KHR_swapchain_mutable_format;
};
