//! `VkSamplerYcbcrConversion`.
//!
//! Vulkan requires a view and its immutable sampler to use identical conversions. Only the view's descriptor stores it,
//! so samplers and set layouts ignore it. One descriptor covers all planes. `chromaFilter` is not read, since no format
//! lets it differ from the sampler's filter.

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
            vk::SamplerYcbcrModelConversion::YCBCR_IDENTITY => ColorModel::YcbcrIdentity,
            vk::SamplerYcbcrModelConversion::YCBCR_709 => ColorModel::Bt709,
            vk::SamplerYcbcrModelConversion::YCBCR_601 => ColorModel::Bt601,
            vk::SamplerYcbcrModelConversion::YCBCR_2020 => ColorModel::Bt2020,
            _ => ColorModel::RgbIdentity,
        },
        is_narrow_range: info.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW,
        chroma_at_midpoint: [info.x_chroma_offset, info.y_chroma_offset].map(|it| it == vk::ChromaLocation::MIDPOINT),
        explicit_reconstruction: info.force_explicit_reconstruction != vk::FALSE,
    };
    device.create(allocator, out, Conversion { state, swizzle: swizzle(info.components) })
}
