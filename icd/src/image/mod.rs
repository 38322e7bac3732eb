//! Images, and the views and samplers through which shaders see them.

pub mod attachment;
pub mod host_copy;
pub mod region;
pub mod sampler;
pub mod sparse;
pub mod view;
pub mod ycbcr;

use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::physical_device::format::{combined_usage, image_limits};
use crate::physical_device::limits::MAX_SAMPLES;
use crate::vk;
use crate::{Result, memory};
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi::BUFFER_PADDING;
use tachylite::image::{Format, Swizzle};
use tachylite_runtime::Allocation;
use tachylite_runtime::image::{self as texels, Aspect, ImageLayout, ImageShape, RegionError};

#[derive(Clone)]
pub struct Image {
    /// The layout and the bound memory, in the runtime's form.
    pub texels: texels::Image,
    /// Whether it is a 3D image.
    pub is_volume: bool,
    pub usage: vk::ImageUsageFlags,
    placement: Placement,
    /// The addresses of a sparse image.
    pub sparse: Option<Arc<Allocation>>,
}
object!(Image, vk::Image);

/// What an image may be bound to, as far as that changes its requirements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    Ordinary,
    Sparse,
    /// Imported host memory has no padding, so the image brings its own.
    HostMemory,
}

impl Placement {
    unsafe fn of(info: &vk::ImageCreateInfo) -> Self {
        // SAFETY: the chain is valid.
        match unsafe { ffi::find::<vk::ExternalMemoryImageCreateInfo>(info.next) } {
            _ if info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING) => Self::Sparse,
            Some(it) if it.handle_types.contains(vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT) => {
                Self::HostMemory
            }
            _ => Self::Ordinary,
        }
    }

    fn requirements(self, size: u64) -> vk::MemoryRequirements {
        match self {
            Self::Ordinary => memory::requirements(size),
            Self::Sparse => memory::sparse_requirements(size),
            Self::HostMemory => memory::requirements(size.saturating_add(BUFFER_PADDING as u64)),
        }
    }
}

impl Image {
    pub unsafe fn new(device: &Device, info: &vk::ImageCreateInfo) -> Result<Self> {
        // SAFETY: the create info is valid.
        let layout = unsafe { layout_of(device, info) }?;
        let texels = texels::Image::new(layout).map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        let is_volume = info.image_type == vk::ImageType::_3D;
        // SAFETY: the chain is valid.
        let (usage, placement) = unsafe { (combined_usage(info.usage, info.next), Placement::of(info)) };
        let mut image = Self { texels, is_volume, usage, placement, sparse: None };
        if placement == Placement::Sparse {
            let may_be_partial = info.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY);
            let addresses = memory::reserve_sparse(device, image.texels.layout().size(), may_be_partial)?;
            image.bind(device, &addresses, 0)?;
            image.sparse = Some(Arc::new(addresses));
        }
        Ok(image)
    }

    pub fn bind(&mut self, device: &Device, allocation: &Allocation, offset: u64) -> Result {
        self.bind_plane(device, vk::ImageAspectFlags::empty(), allocation, offset)
    }

    /// Binds the plane that `mask` names if the image is disjoint, and else all of it.
    pub fn bind_plane(&mut self, device: &Device, mask: vk::ImageAspectFlags, to: &Allocation, offset: u64) -> Result {
        self.texels.bind(aspects(mask).next(), to, offset).map_err(|error| match error {
            RegionError::OutOfMemory => vk::Result::ERROR_OUT_OF_HOST_MEMORY,
            _ => device.context.messengers.fail(format_args!("an image cannot be bound: {error}")),
        })
    }

    pub fn shape(&self) -> &ImageShape {
        self.texels.layout().shape()
    }
}

/// The aspects in an aspect mask.
pub fn aspects(mask: vk::ImageAspectFlags) -> impl Iterator<Item = Aspect> {
    use vk::ImageAspectFlags as Flags;
    let all = [(Flags::COLOR, Aspect::Color), (Flags::DEPTH, Aspect::Depth), (Flags::STENCIL, Aspect::Stencil)];
    let planes = [Flags::PLANE_0, Flags::PLANE_1, Flags::PLANE_2].into_iter().zip((0..).map(Aspect::Plane));
    all.into_iter().chain(planes).filter(move |&(flag, _)| mask.contains(flag)).map(|(_, aspect)| aspect)
}

fn swizzle(vk::ComponentMapping { r, g, b, a }: vk::ComponentMapping) -> [Swizzle; 4] {
    std::array::from_fn(|component| match [r, g, b, a][component] {
        vk::ComponentSwizzle::ZERO => Swizzle::Zero,
        vk::ComponentSwizzle::ONE => Swizzle::One,
        vk::ComponentSwizzle::R => Swizzle::R,
        vk::ComponentSwizzle::G => Swizzle::G,
        vk::ComponentSwizzle::B => Swizzle::B,
        vk::ComponentSwizzle::A => Swizzle::A,
        _ => Swizzle::IDENTITY[component],
    })
}

/// A range of mip levels, array layers or slices out of `total`. `count` may be `VK_REMAINING_*`.
pub fn span(first: u32, count: u32, total: u32) -> Range<u32> {
    const _: () = assert!(vk::REMAINING_MIP_LEVELS == vk::REMAINING_ARRAY_LAYERS);
    const _: () = assert!(vk::REMAINING_MIP_LEVELS == vk::REMAINING_3D_SLICES_EXT);
    first..if count == vk::REMAINING_MIP_LEVELS { total } else { first.saturating_add(count) }
}

fn format_of(device: &Device, format: vk::Format) -> Result<Format> {
    let number = format.as_raw();
    let unknown = || device.context.messengers.fail(format_args!("VkFormat {number} is not supported"));
    Format::from_raw(number).ok_or_else(unknown)
}

pub unsafe fn layout_of(device: &Device, info: &vk::ImageCreateInfo) -> Result<ImageLayout> {
    let messengers = &device.context.messengers;
    let format = format_of(device, info.format)?;
    let (extent, limits) = (info.extent, image_limits(info.image_type));
    let [extent, max_extent] = [extent, limits.max_extent].map(|it| [it.width, it.height, it.depth]);
    let (levels, layers, samples) = (info.mip_levels, info.array_layers, info.samples.bits());
    let counts = [(levels, limits.max_mip_levels), (layers, limits.max_array_layers), (samples, MAX_SAMPLES)];
    if extent.into_iter().zip(max_extent).chain(counts).any(|(count, max)| !(1..=max).contains(&count)) {
        return Err(messengers.fail(format_args!(
            "an image of {extent:?} texels, {levels} levels, {layers} layers and {samples} samples is empty or past \
             the limits"
        )));
    }

    // SAFETY: the chain is valid.
    let swapchain = unsafe { ffi::find::<vk::ImageSwapchainCreateInfoKHR>(info.next) };
    let is_presentable = swapchain.is_some_and(|it| !vk::Handle::is_null(it.swapchain));
    let is_optimal = info.tiling == vk::ImageTiling::OPTIMAL && !is_presentable;
    let shape = ImageShape { format, extent, layers, levels, samples, spreads_rows: is_optimal };
    if info.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY) {
        let unsupported = || messengers.fail("an image of this format or sample count cannot be partly resident");
        return ImageLayout::tiled(shape, info.image_type == vk::ImageType::_3D).ok_or_else(unsupported);
    }
    let is_disjoint = info.flags.contains(vk::ImageCreateFlags::DISJOINT);
    Ok(if is_disjoint { ImageLayout::disjoint(shape) } else { ImageLayout::new(shape) })
}

pub unsafe fn create(
    device: &Device,
    info: &vk::ImageCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Image>,
) -> Result {
    // SAFETY: the create info is valid.
    device.create(allocator, out, unsafe { Image::new(device, info) }?)
}

pub fn requirements(_: vk::Device, image: &Image, out: Out<vk::MemoryRequirements>) {
    out.write(image.placement.requirements(image.texels.layout().size()));
}

pub unsafe fn requirements2(_: vk::Device, info: &vk::ImageMemoryRequirementsInfo2, out: &mut vk::MemoryRequirements2) {
    // SAFETY: the image is live and the chains are valid.
    unsafe {
        let plane = ffi::find::<vk::ImagePlaneMemoryRequirementsInfo>(info.next);
        let image = Image::get(info.image);
        let size = image.texels.layout().binding_size(plane.and_then(|it| aspects(it.plane_aspect).next()));
        memory::fill_requirements(image.placement.requirements(size), out)
    }
}

pub unsafe fn requirements_for_info(
    device: &Device,
    info: &vk::DeviceImageMemoryRequirements,
    out: &mut vk::MemoryRequirements2,
) {
    // SAFETY: the create info and the chain are valid.
    unsafe {
        let image = &*ffi::required(info.create_info.cast_mut());
        let size = layout_of(device, image).map_or(u64::MAX, |it| it.binding_size(aspects(info.plane_aspect).next()));
        memory::fill_requirements(Placement::of(image).requirements(size), out)
    }
}

/// The offset and pitches of a subresource, or zeros if the image lacks it.
fn layout_of_subresource(layout: &ImageLayout, subresource: &vk::ImageSubresource) -> vk::SubresourceLayout {
    let level = aspects(subresource.aspect_mask).find_map(|aspect| layout.level(aspect, subresource.mip_level).ok());
    let level = level.unwrap_or_default();
    let layer_pitch = u64::from(level.layer_pitch);
    vk::SubresourceLayout {
        offset: u64::from(level.offset) + u64::from(subresource.array_layer) * layer_pitch,
        size: (level.sample_pitch / layout.shape().layers).into(),
        row_pitch: level.row_pitch.into(),
        array_pitch: layer_pitch,
        depth_pitch: layer_pitch,
    }
}

pub fn subresource_layout(_: vk::Device, image: &Image, part: &vk::ImageSubresource, out: Out<vk::SubresourceLayout>) {
    out.write(layout_of_subresource(image.texels.layout(), part));
}

/// Answers the extensible form of the query.
unsafe fn fill_subresource_layout(
    layout: Option<&ImageLayout>,
    part: &vk::ImageSubresource,
    out: &mut vk::SubresourceLayout2,
) {
    out.subresource_layout = layout.map(|layout| layout_of_subresource(layout, part)).unwrap_or_default();
    // SAFETY: the chain is valid.
    if let Some(copied) = unsafe { ffi::find_mut::<vk::SubresourceHostMemcpySize>(out.next) } {
        let size = aspects(part.aspect_mask).find_map(|aspect| layout?.packed_size(aspect, part.mip_level).ok());
        copied.size = size.unwrap_or(0);
    }
}

pub unsafe fn subresource_layout2(
    _: vk::Device,
    image: &Image,
    part: &vk::ImageSubresource2,
    out: &mut vk::SubresourceLayout2,
) {
    // SAFETY: the chain is valid.
    unsafe { fill_subresource_layout(Some(image.texels.layout()), &part.image_subresource, out) }
}

pub unsafe fn subresource_layout_for_info(
    device: &Device,
    info: &vk::DeviceImageSubresourceInfo,
    out: &mut vk::SubresourceLayout2,
) {
    // SAFETY: the structure's pointers are valid.
    let (layout, part) = unsafe {
        (layout_of(device, &*ffi::required(info.create_info.cast_mut())), &*ffi::required(info.subresource.cast_mut()))
    };
    // SAFETY: the chain is valid.
    unsafe { fill_subresource_layout(layout.as_ref().ok(), &part.image_subresource, out) }
}
