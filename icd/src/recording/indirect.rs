//! Draws and copies whose arguments lie in buffers.

use crate::image::Image;
use crate::image::region::{RegionResult, buffer_region};
use crate::memory::{read_struct, read_words};
use crate::vk;
use tachylite::abi;
use tachylite_runtime::Allocations;
use tachylite_runtime::image::{Operation, RegionError};
use tachylite_runtime::raster::{Draw, Indices};

/// A draw of vertices, or of a grid of task or mesh workgroups.
#[derive(Clone, Copy)]
pub enum AnyDraw {
    Vertices(Draw),
    Meshes { count: [u32; 3], index: u32 },
}

/// Which structure the arguments of an indirect draw are.
#[derive(Clone, Copy)]
pub enum DrawKind {
    Plain,
    Indexed(Indices),
    Meshes,
}

impl DrawKind {
    /// Reads draw number `index` from the start of `arguments`, unless they are too short.
    ///
    /// # Safety
    /// Their memory must be alive.
    pub unsafe fn read(self, arguments: abi::Buffer, index: u32) -> Option<AnyDraw> {
        // SAFETY: the caller's promise.
        unsafe {
            Some(match self {
                Self::Plain => {
                    let [count, instances, first, first_instance] = read_words(arguments)?;
                    AnyDraw::Vertices(Draw { indices: None, first, count, first_instance, instances, index })
                }
                Self::Indexed(indices) => {
                    let [count, instances, first, vertex_offset, first_instance] = read_words(arguments)?;
                    let indices = Some(Indices { vertex_offset: vertex_offset.cast_signed(), ..indices });
                    AnyDraw::Vertices(Draw { indices, first, count, first_instance, instances, index })
                }
                Self::Meshes => AnyDraw::Meshes { count: read_words(arguments)?, index },
            })
        }
    }
}

/// The arguments of `vkCmdDraw*Indirect[Count]`.
pub struct IndirectDraws {
    pub kind: DrawKind,
    pub arguments: abi::Buffer,
    pub stride: u32,
    pub max_count: u32,
    /// The count buffer, for the `Count` commands.
    pub count: Option<abi::Buffer>,
}

impl IndirectDraws {
    /// Reads the draws, stopping at the first whose arguments lie outside the buffer.
    ///
    /// # Safety
    /// The buffers must be alive while the iterator is.
    pub unsafe fn draws(&self) -> impl Iterator<Item = AnyDraw> {
        // SAFETY: the caller's promise.
        let count = self.count.map_or(self.max_count, |count| unsafe { read_words(count) }.map_or(0, |[count]| count));
        (0..count.min(self.max_count)).map_while(|index| {
            let arguments = self.arguments.subrange(u64::from(index) * u64::from(self.stride), vk::WHOLE_SIZE);
            // SAFETY: the caller's promise.
            unsafe { self.kind.read(arguments, index) }
        })
    }
}

/// The arguments of `vkCmdDrawIndirectByteCountEXT`, which draws the vertices that transform feedback captured.
pub struct ByteCountDraw {
    pub counter: abi::Buffer,
    /// Subtracted from the counter before it is divided by the stride.
    pub counter_offset: u32,
    pub stride: u32,
    pub first_instance: u32,
    pub instances: u32,
}

impl ByteCountDraw {
    /// # Safety
    /// The counter must be alive.
    pub unsafe fn draw(&self) -> Draw {
        // SAFETY: the caller's promise.
        let [bytes] = unsafe { read_words(self.counter) }.unwrap_or_default();
        let count = bytes.saturating_sub(self.counter_offset).checked_div(self.stride).unwrap_or(0);
        Draw { count, first_instance: self.first_instance, instances: self.instances, ..Draw::default() }
    }
}

/// The arguments of `vkCmdCopyMemoryIndirectKHR` and `vkCmdCopyMemoryToImageIndirectKHR`.
pub struct IndirectCopies {
    pub arguments: vk::StridedDeviceAddressRangeKHR,
    pub count: u32,
    /// The destination, unless each copy gives an address.
    pub image: Option<Image>,
}

impl IndirectCopies {
    /// The memory of each copy's arguments, and of whatever follows them.
    pub fn arguments(&self, allocations: &Allocations) -> impl Iterator<Item = abi::Buffer> + use<> {
        let (all, stride) =
            (allocations.resolve(self.arguments.address).subrange(0, self.arguments.size), self.arguments.stride);
        (0..self.count.into()).map(move |index| all.subrange(stride.saturating_mul(index), vk::WHOLE_SIZE))
    }
}

/// The source and the destination of an indirect copy, each as far as it lies in its allocation.
///
/// # Safety
/// The arguments' memory must be alive.
pub unsafe fn buffer_copy(allocations: &Allocations, arguments: abi::Buffer) -> RegionResult<[abi::Buffer; 2]> {
    // SAFETY: the caller's promise, and the structure is made of integers.
    let copy: vk::CopyMemoryIndirectCommandKHR = unsafe { read_struct(arguments) }.ok_or(RegionError::OutsideMemory)?;
    let ranges =
        [copy.src_address, copy.dst_address].map(|address| allocations.resolve(address).subrange(0, copy.size));
    ranges.iter().all(|range| range.size == copy.size).then_some(ranges).ok_or(RegionError::OutsideMemory)
}

/// Calls `run` with the operations of an indirect copy to an image.
///
/// # Safety
/// The arguments' memory must be alive.
pub unsafe fn image_copy(
    allocations: &Allocations,
    arguments: abi::Buffer,
    image: &Image,
    mut run: impl FnMut(Operation),
) -> RegionResult {
    // SAFETY: the caller's promise, and the structure is made of integers.
    let copy: vk::CopyMemoryToImageIndirectCommandKHR =
        unsafe { read_struct(arguments) }.ok_or(RegionError::OutsideMemory)?;
    let mut region = vk::BufferImageCopy2 {
        buffer_row_length: copy.buffer_row_length,
        buffer_image_height: copy.buffer_image_height,
        image_subresource: copy.image_subresource,
        image_offset: copy.image_offset,
        image_extent: copy.image_extent,
        ..Default::default()
    };
    // Unlike every other copy, this one names the slices of a 3D image as layers.
    if image.is_volume {
        let vk::ImageSubresourceLayers { mip_level, base_array_layer, layer_count, .. } = copy.image_subresource;
        let slices =
            crate::image::span(base_array_layer, layer_count, image.shape().extent[2].unbounded_shr(mip_level).max(1));
        (region.image_offset.z, region.image_extent.depth) = (slices.start.cast_signed(), slices.len() as u32);
    }
    buffer_region(allocations.resolve(copy.src_address), image, &region, |from, to| {
        Operation::copy(from, to).map(&mut run)
    })
}
