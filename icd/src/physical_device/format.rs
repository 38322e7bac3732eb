//! What each format can be used for, derived from its row of the format table.

use super::external;
use super::limits::{MAX_ALLOCATION_BYTES, MAX_IMAGE_LAYERS, MAX_IMAGE_SIDE, MAX_VOLUME_SIDE, SAMPLE_COUNTS};
use crate::Result;
use crate::ffi::{self, Out};
use crate::vk::{self, FormatFeatureFlags2 as Features, ImageCreateFlags as Flags, ImageUsageFlags as Usage};
use tachylite::image::{Format, Numeric, YcbcrLayout};
use tachylite_runtime::Memory;
use tachylite_runtime::image::{ImageLayout, ImageShape};
use tachylite_runtime::os::SharedFile;

/// The union of the features whose conditions hold.
fn union<const N: usize>(rows: [(bool, Features); N]) -> Features {
    rows.into_iter().filter(|row| row.0).fold(Features::empty(), |all, row| all | row.1)
}

fn is_color(format: Format) -> bool {
    format.info().depth.or(format.info().stencil).is_none()
}

/// Whether storage images and storage texel buffers may have this format. Others would work, but no client needs them.
fn is_storable(format: Format) -> bool {
    use Numeric::*;
    let info = format.info();
    let is_plain = !matches!(info.numeric, Uscaled | Sscaled | Srgb | SharedExponent);
    is_color(format) && format.is_viewable() && is_plain && info.block_bytes.is_power_of_two()
}

fn storage_features(format: Format) -> Features {
    union([(is_storable(format), Features::STORAGE_READ_WITHOUT_FORMAT | Features::STORAGE_WRITE_WITHOUT_FORMAT)])
}

/// There is no separate reconstruction filter: chroma always has the sampler's own.
fn ycbcr_features(layout: &YcbcrLayout) -> Features {
    let sampling = Features::SAMPLED_IMAGE
        | Features::SAMPLED_IMAGE_FILTER_LINEAR
        | Features::MIDPOINT_CHROMA_SAMPLES
        | Features::COSITED_CHROMA_SAMPLES
        | Features::SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER
        | Features::SAMPLED_IMAGE_YCBCR_CONVERSION_CHROMA_RECONSTRUCTION_EXPLICIT_FORCEABLE;
    union([(true, sampling), (layout.planes[0].is_some(), Features::DISJOINT)])
}

fn image_features(format: Format, tiling: vk::ImageTiling) -> Features {
    let (info, is_color) = (format.info(), is_color(format));
    let is_optimal = tiling == vk::ImageTiling::OPTIMAL;
    // Scaled formats are supported only in buffers. The CTS treats such images as integer ones, contrary to the
    // specification.
    let is_scaled = matches!(info.numeric, Numeric::Uscaled | Numeric::Sscaled);
    if is_scaled || !(is_optimal || is_color && tiling == vk::ImageTiling::LINEAR) {
        return Features::empty();
    }
    let is_writable = !is_color || format.is_convertible();
    // Linear images may share memory with different pitches, which the keys of a page cache do not tell apart.
    let is_readable = is_writable || info.decoded.is_some() && is_optimal;
    let is_filterable = is_readable && !info.numeric.is_integer();
    let is_renderable = is_color && is_writable && info.numeric != Numeric::SharedExponent;
    union([
        (
            true,
            Features::TRANSFER_SRC | Features::TRANSFER_DST | Features::HOST_IMAGE_TRANSFER | storage_features(format),
        ),
        (true, Features::COPY_IMAGE_INDIRECT_DST_KHR),
        (true, info.ycbcr.as_ref().map_or(Features::empty(), ycbcr_features)),
        (is_readable, Features::SAMPLED_IMAGE | Features::BLIT_SRC),
        (is_writable, Features::BLIT_DST),
        (is_filterable, Features::SAMPLED_IMAGE_FILTER_LINEAR | Features::SAMPLED_IMAGE_FILTER_MINMAX),
        (info.depth.is_some(), Features::SAMPLED_IMAGE_DEPTH_COMPARISON),
        (is_storable(format), Features::STORAGE_IMAGE),
        (format.has_atomics(), Features::STORAGE_IMAGE_ATOMIC),
        (is_renderable, Features::COLOR_ATTACHMENT),
        (is_renderable && is_filterable, Features::COLOR_ATTACHMENT_BLEND),
        (!is_color, Features::DEPTH_STENCIL_ATTACHMENT),
        (info.depth.is_some(), Features::DEPTH_COPY_ON_COMPUTE_QUEUE_KHR | Features::DEPTH_COPY_ON_TRANSFER_QUEUE_KHR),
        (
            info.stencil.is_some(),
            Features::STENCIL_COPY_ON_COMPUTE_QUEUE_KHR | Features::STENCIL_COPY_ON_TRANSFER_QUEUE_KHR,
        ),
    ])
}

fn buffer_features(format: Format) -> Features {
    let is_fetchable = is_color(format) && format.is_viewable();
    union([
        (is_fetchable, Features::UNIFORM_TEXEL_BUFFER),
        (format.is_vertex_format(), Features::VERTEX_BUFFER),
        (tachylite_runtime::rays::is_vertex_format(format), Features::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR),
        (is_storable(format), Features::STORAGE_TEXEL_BUFFER | storage_features(format)),
        (format.has_atomics(), Features::STORAGE_TEXEL_BUFFER_ATOMIC),
    ])
}

/// The features with linear tiling, with optimal tiling, and in buffers.
fn features(format: vk::Format) -> [Features; 3] {
    let Some(format) = Format::from_raw(format.as_raw()) else { return Default::default() };
    let tiled = |tiling| image_features(format, tiling);
    [tiled(vk::ImageTiling::LINEAR), tiled(vk::ImageTiling::OPTIMAL), buffer_features(format)]
}

/// Converts to the 31-bit flags of Vulkan 1.0.
fn narrow(features: [Features; 3]) -> vk::FormatProperties {
    let [linear_tiling_features, optimal_tiling_features, buffer_features] =
        features.map(|wide| vk::FormatFeatureFlags::from_bits_truncate(wide.bits() as u32 & i32::MAX as u32));
    vk::FormatProperties { linear_tiling_features, optimal_tiling_features, buffer_features }
}

pub fn properties(_: vk::PhysicalDevice, format: vk::Format, out: Out<vk::FormatProperties>) {
    out.write(narrow(features(format)));
}

pub unsafe fn properties2(_: vk::PhysicalDevice, format: vk::Format, out: &mut vk::FormatProperties2) {
    let features = features(format);
    out.format_properties = narrow(features);
    // SAFETY: the chain is valid.
    if let Some(wide) = unsafe { ffi::find_mut::<vk::FormatProperties3>(out.next) } {
        [wide.linear_tiling_features, wide.optimal_tiling_features, wide.buffer_features] = features;
    }
    // SAFETY: as above.
    if let Some(query) = unsafe { ffi::find_mut::<vk::SubpassResolvePerformanceQueryEXT>(out.next) } {
        // Every format is resolved in the tile.
        query.optimal = vk::TRUE;
    }
}

/// The image usage flags that `features` allow.
fn usage_of(features: Features) -> Usage {
    let any_attachment = Features::COLOR_ATTACHMENT | Features::DEPTH_STENCIL_ATTACHMENT;
    let needs = [
        (Usage::TRANSFER_SRC, Features::TRANSFER_SRC),
        (Usage::TRANSFER_DST, Features::TRANSFER_DST),
        (Usage::HOST_TRANSFER, Features::HOST_IMAGE_TRANSFER),
        (Usage::SAMPLED, Features::SAMPLED_IMAGE),
        (Usage::STORAGE, Features::STORAGE_IMAGE),
        (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
        (Usage::DEPTH_STENCIL_ATTACHMENT, Features::DEPTH_STENCIL_ATTACHMENT),
        (Usage::INPUT_ATTACHMENT | Usage::TRANSIENT_ATTACHMENT, any_attachment),
    ];
    needs.into_iter().filter(|need| features.intersects(need.1)).fold(Usage::empty(), |all, need| all | need.0)
}

/// The union of the features of every format that a view of such an image may have, for `EXTENDED_USAGE`.
fn view_features(format: Format, tiling: vk::ImageTiling, flags: Flags) -> Features {
    let info = format.info();
    if !is_color(format) || info.decoded.is_some() && !flags.contains(Flags::BLOCK_TEXEL_VIEW_COMPATIBLE) {
        return Features::empty();
    }
    if let Some(layout) = &info.ycbcr {
        let planes = layout.planes.iter().flatten();
        return planes.fold(Features::empty(), |all, &plane| all | view_features(plane, tiling, flags));
    }
    let fits = |view: &Format| view.info().block_bytes == info.block_bytes && is_color(*view) && view.is_viewable();
    Format::ALL.iter().copied().filter(fits).fold(Features::empty(), |all, view| all | image_features(view, tiling))
}

/// The limits of a single-sampled image of any format.
pub fn image_limits(ty: vk::ImageType) -> vk::ImageFormatProperties {
    let ([width, height, depth], max_array_layers) = match ty {
        vk::ImageType::_1D => ([MAX_IMAGE_SIDE, 1, 1], MAX_IMAGE_LAYERS),
        vk::ImageType::_2D => ([MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, 1], MAX_IMAGE_LAYERS),
        _ => ([MAX_VOLUME_SIDE; 3], 1),
    };
    vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: width.ilog2() + 1,
        max_array_layers,
        sample_counts: vk::SampleCountFlags::_1,
        max_resource_size: MAX_ALLOCATION_BYTES,
    }
}

/// The layout of a small image that may be partly resident, if its format and type allow that.
pub fn tiled_layout(format: Format, ty: vk::ImageType) -> Option<ImageLayout> {
    let shape = ImageShape { format, extent: [1; 3], layers: 1, levels: 1, samples: 1, spreads_rows: false };
    ImageLayout::tiled(shape, ty == vk::ImageType::_3D).filter(|_| ty != vk::ImageType::_1D)
}

/// Whether an image may have the sparse flags that it asks for.
fn allows_sparse_flags(format: Format, info: &vk::PhysicalDeviceImageFormatInfo2) -> bool {
    // A slice of a 3D tile is smaller than a tile of the rasteriser.
    let is_drawn_by_slice = info.type_ == vk::ImageType::_3D
        && (info.usage.intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT)
            && info.flags.contains(Flags::_2D_ARRAY_COMPATIBLE));
    let allows_residency =
        || info.tiling == vk::ImageTiling::OPTIMAL && !is_drawn_by_slice && tiled_layout(format, info.type_).is_some();
    (SharedFile::IS_AVAILABLE || !info.flags.intersects(Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY))
        && !info.flags.contains(Flags::SPARSE_BINDING | Flags::DISJOINT)
        && (!info.flags.contains(Flags::SPARSE_RESIDENCY) || allows_residency())
}

/// What the external memory of an image can do, if the query is about any.
unsafe fn external_properties(info: &vk::PhysicalDeviceImageFormatInfo2) -> Option<vk::ExternalMemoryProperties> {
    // SAFETY: the chain is valid.
    let handle_type = unsafe { ffi::find::<vk::PhysicalDeviceExternalImageFormatInfo>(info.next) }?.handle_type;
    (!handle_type.is_empty())
        .then(|| external::memory_properties(handle_type, info.flags.contains(Flags::SPARSE_BINDING)))
}

pub unsafe fn image_support(info: &vk::PhysicalDeviceImageFormatInfo2) -> Option<vk::ImageFormatProperties> {
    let format = Format::from_raw(info.format.as_raw())?;
    // SAFETY: the chain is valid.
    let (usage, external) = unsafe { (combined_usage(info.usage, info.next), external_properties(info)) };
    // Ignore usage bits of unsupported extensions, which programs pass regardless.
    let usage = usage & usage_of(Features::from_bits_truncate(u64::MAX));
    let features = image_features(format, info.tiling);
    let mut allowed = usage_of(features);
    if info.flags.contains(Flags::EXTENDED_USAGE) && !allowed.contains(usage) {
        allowed |= usage_of(view_features(format, info.tiling, info.flags));
    }
    let is_lacking =
        info.flags.contains(Flags::PROTECTED) || external.is_some_and(|it| it.external_memory_features.is_empty());
    if features.is_empty() || !allowed.contains(usage) || is_lacking || !allows_sparse_flags(format, info) {
        return None;
    }
    let mut limits = image_limits(info.type_);
    if info.flags.contains(Flags::SPARSE_BINDING) {
        limits.max_resource_size = Memory::MAX_SPARSE_LEN as u64;
    }
    if format.info().ycbcr.is_some() {
        return (info.type_ == vk::ImageType::_2D).then_some(vk::ImageFormatProperties { max_mip_levels: 1, ..limits });
    }
    let has_samples = (info.type_, info.tiling) == (vk::ImageType::_2D, vk::ImageTiling::OPTIMAL)
        && !info.flags.intersects(Flags::CUBE_COMPATIBLE | Flags::SPARSE_RESIDENCY)
        && usage_of(features).contains(Usage::INPUT_ATTACHMENT);
    Some(if has_samples { vk::ImageFormatProperties { sample_counts: SAMPLE_COUNTS, ..limits } } else { limits })
}

pub fn image_properties(
    device: vk::PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> Result {
    let info = vk::PhysicalDeviceImageFormatInfo2 { format, type_: ty, tiling, usage, flags, ..Default::default() };
    let mut properties = vk::ImageFormatProperties2::default();
    // SAFETY: there are no chains.
    let result = unsafe { image_properties2(device, &info, &mut properties) };
    out.write(properties.image_format_properties);
    result
}

pub unsafe fn image_properties2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceImageFormatInfo2,
    out: &mut vk::ImageFormatProperties2,
) -> Result {
    // SAFETY: both chains are valid.
    let (support, external) =
        unsafe { (image_support(info), ffi::find_mut::<vk::ExternalImageFormatProperties>(out.next)) };
    if let Some(external) = external {
        // SAFETY: the chain is valid.
        external.external_memory_properties = support.and(unsafe { external_properties(info) }).unwrap_or_default();
    }
    // SAFETY: the chain is valid.
    if let Some(ycbcr) = unsafe { ffi::find_mut::<vk::SamplerYcbcrConversionImageFormatProperties>(out.next) } {
        ycbcr.combined_image_sampler_descriptor_count = 1;
    }
    // SAFETY: the chain is valid.
    if let Some(cost) = unsafe { ffi::find_mut::<vk::HostImageCopyDevicePerformanceQuery>(out.next) } {
        (cost.optimal_device_access, cost.identical_memory_layout) = (vk::TRUE, vk::TRUE);
    }
    out.image_format_properties = support.unwrap_or_default();
    support.map(drop).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)
}

/// `usage`, together with any separate stencil usage in `chain`.
pub unsafe fn combined_usage(usage: vk::ImageUsageFlags, chain: *const std::ffi::c_void) -> vk::ImageUsageFlags {
    // SAFETY: the chain is valid.
    unsafe { ffi::find::<vk::ImageStencilUsageCreateInfo>(chain) }.map_or(usage, |it| usage | it.stencil_usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_usage_that_is_offered_can_rule_an_image_out() {
        let is_supported = |usage| {
            let info =
                vk::PhysicalDeviceImageFormatInfo2 { format: vk::Format::R8G8B8A8_UNORM, usage, ..Default::default() };
            // SAFETY: there is no chain.
            unsafe { image_support(&info) }.is_some()
        };
        assert!(is_supported(Usage::COLOR_ATTACHMENT | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT));
        assert!(!is_supported(Usage::DEPTH_STENCIL_ATTACHMENT));
    }

    #[test]
    fn an_image_has_the_usage_of_its_format_or_of_its_views() {
        use vk::ImageTiling as Tiling;
        let (none, extended) = (Flags::empty(), Flags::MUTABLE_FORMAT | Flags::EXTENDED_USAGE);
        let blocks = extended | Flags::BLOCK_TEXEL_VIEW_COMPATIBLE;
        for (format, tiling, usage, flags, sample_counts) in [
            (Format::R8G8B8A8_SRGB, Tiling::OPTIMAL, Usage::STORAGE, none, None),
            (Format::R8G8B8A8_SRGB, Tiling::OPTIMAL, Usage::STORAGE, extended, Some(0b1111)),
            (Format::R8G8B8A8_SRGB, Tiling::OPTIMAL, Usage::SAMPLED, Flags::CUBE_COMPATIBLE, Some(1)),
            (Format::R8G8B8A8_SRGB, Tiling::OPTIMAL, Usage::SAMPLED, Flags::SPARSE_RESIDENCY, cfg!(unix).then_some(1)),
            (Format::R8G8B8_SRGB, Tiling::OPTIMAL, Usage::SAMPLED, Flags::SPARSE_RESIDENCY, None),
            (Format::BC7_UNORM_BLOCK, Tiling::OPTIMAL, Usage::STORAGE, extended, None),
            (Format::BC7_UNORM_BLOCK, Tiling::OPTIMAL, Usage::STORAGE, blocks, Some(1)),
            (Format::BC7_UNORM_BLOCK, Tiling::LINEAR, Usage::SAMPLED, none, None),
            (Format::D32_SFLOAT, Tiling::OPTIMAL, Usage::STORAGE, extended, None),
            (Format::R8_USCALED, Tiling::OPTIMAL, Usage::TRANSFER_DST, none, None),
            (Format::G8_B8R8_2PLANE_420_UNORM, Tiling::OPTIMAL, Usage::STORAGE, none, None),
            (Format::G8_B8R8_2PLANE_420_UNORM, Tiling::LINEAR, Usage::STORAGE, extended, Some(1)),
        ] {
            let info = vk::PhysicalDeviceImageFormatInfo2 {
                format: vk::Format::from_raw(format as i32),
                ..Default::default()
            };
            // SAFETY: there is no chain.
            let support = unsafe {
                image_support(&vk::PhysicalDeviceImageFormatInfo2 {
                    type_: vk::ImageType::_2D,
                    tiling,
                    usage,
                    flags,
                    ..info
                })
            };
            assert_eq!(support.map(|it| it.sample_counts.bits()), sample_counts, "{format:?}");
        }
    }
}
