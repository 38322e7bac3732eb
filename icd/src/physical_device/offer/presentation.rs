//! The offers for presentation, beyond Vulkan 1.3.

use super::table::{Offer, offers};

pub const OFFERS: &[Offer] = offers! {
    VK_KHR_swapchain / 70;
    VK_KHR_swapchain_mutable_format;
};
