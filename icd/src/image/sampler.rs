//! `VkSampler`: translates the create info into the sampler state that image descriptors hold.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, OutHandle, object};
use crate::vk;
use tachylite::image::{self, AddressMode, CompareOp, Filter, Reduction};

pub struct Sampler(pub image::Sampler);
object!(Sampler, vk::Sampler);

pub fn filter(filter: vk::Filter) -> Filter {
    if filter == vk::Filter::NEAREST { Filter::Nearest } else { Filter::Linear }
}

fn address_mode(mode: vk::SamplerAddressMode) -> AddressMode {
    match mode {
        vk::SamplerAddressMode::MIRRORED_REPEAT => AddressMode::MirroredRepeat,
        vk::SamplerAddressMode::CLAMP_TO_EDGE => AddressMode::ClampToEdge,
        vk::SamplerAddressMode::CLAMP_TO_BORDER => AddressMode::ClampToBorder,
        vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE => AddressMode::MirrorClampToEdge,
        _ => AddressMode::Repeat,
    }
}

pub fn compare(op: vk::CompareOp) -> CompareOp {
    match op {
        vk::CompareOp::LESS => CompareOp::Less,
        vk::CompareOp::EQUAL => CompareOp::Equal,
        vk::CompareOp::LESS_OR_EQUAL => CompareOp::LessOrEqual,
        vk::CompareOp::GREATER => CompareOp::Greater,
        vk::CompareOp::NOT_EQUAL => CompareOp::NotEqual,
        vk::CompareOp::GREATER_OR_EQUAL => CompareOp::GreaterOrEqual,
        vk::CompareOp::ALWAYS => CompareOp::Always,
        _ => CompareOp::Never,
    }
}

fn reduction(mode: vk::SamplerReductionMode) -> Reduction {
    match mode {
        vk::SamplerReductionMode::MIN => Reduction::Min,
        vk::SamplerReductionMode::MAX => Reduction::Max,
        _ => Reduction::Average,
    }
}

fn border(color: vk::BorderColor, custom: [u32; 4]) -> [u32; 4] {
    const ONE: u32 = 1f32.to_bits();
    match color {
        vk::BorderColor::FLOAT_OPAQUE_BLACK => [0, 0, 0, ONE],
        vk::BorderColor::INT_OPAQUE_BLACK => [0, 0, 0, 1],
        vk::BorderColor::FLOAT_OPAQUE_WHITE => [ONE; 4],
        vk::BorderColor::INT_OPAQUE_WHITE => [1; 4],
        vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT => custom,
        _ => [0; 4],
    }
}

pub unsafe fn read(info: &vk::SamplerCreateInfo) -> image::Sampler {
    // SAFETY: the chain is valid, and every member of the `VkClearColorValue` union is four 32-bit words.
    let (reduction_info, custom) = unsafe {
        let custom = ffi::find::<vk::SamplerCustomBorderColorCreateInfoEXT>(info.next);
        let custom = custom.map_or([0; 4], |custom| custom.custom_border_color.uint32);
        (ffi::find::<vk::SamplerReductionModeCreateInfo>(info.next), custom)
    };
    let max_anisotropy = if info.anisotropy_enable == vk::FALSE { 1.0 } else { info.max_anisotropy };
    image::Sampler {
        mag_filter: filter(info.mag_filter),
        min_filter: filter(info.min_filter),
        mip_filter: if info.mipmap_mode == vk::SamplerMipmapMode::LINEAR { Filter::Linear } else { Filter::Nearest },
        address: [info.address_mode_u, info.address_mode_v, info.address_mode_w].map(address_mode),
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        max_anisotropy: max_anisotropy.min(image::Sampler::MAX_ANISOTROPY),
        compare: if info.compare_enable == vk::FALSE { CompareOp::Never } else { compare(info.compare_op) },
        reduction: reduction_info.map_or(Reduction::Average, |it| reduction(it.reduction_mode)),
        border: border(info.border_color, custom),
        unnormalized: info.unnormalized_coordinates != vk::FALSE,
        non_seamless_cube_map: info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::SamplerCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Sampler>,
) -> Result {
    // SAFETY: the create info is valid.
    device.create(allocator, out, Sampler(unsafe { read(info) }))
}
