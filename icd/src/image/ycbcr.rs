//! `VkSamplerYcbcrConversion`.
//!
//! Vulkan has a view and its immutable sampler name identical conversions. The view's descriptor takes the conversion,
//! so samplers and set layouts need not know of it, and one descriptor serves all planes.

use super::swizzle;
use crate::Result;
use crate::device::Device;
use crate::ffi::{HostAllocator, OutHandle, object};
use crate::vk;
use tachylite::image::{ColorModel, Swizzle, YcbcrConversion};

pub struct Conversion {
    pub state: YcbcrConversion,
    pub swizzle: [Swizzle; 4],
}
object!(Conversion, vk::SamplerYcbcrConversion);

pub fn create(
    device: &Device,
    info: &vk::SamplerYcbcrConversionCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::SamplerYcbcrConversion>,
) -> Result {
    let state = YcbcrConversion {
        model: match info.ycbcr_model {
            vk::SamplerYcbcrModelConversion::YCBCR_IDENTITY => ColorModel::Ycbcr,
            vk::SamplerYcbcrModelConversion::YCBCR_709 => ColorModel::Bt709,
            vk::SamplerYcbcrModelConversion::YCBCR_601 => ColorModel::Bt601,
            vk::SamplerYcbcrModelConversion::YCBCR_2020 => ColorModel::Bt2020,
            _ => ColorModel::Rgb,
        },
        is_narrow: info.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW,
        is_midpoint: [info.x_chroma_offset, info.y_chroma_offset].map(|it| it == vk::ChromaLocation::MIDPOINT),
        is_explicit: info.force_explicit_reconstruction != vk::FALSE,
    };
    device.create(allocator, out, Conversion { state, swizzle: swizzle(info.components) })
}
