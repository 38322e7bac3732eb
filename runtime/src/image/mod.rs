//! Images in memory, and the transfers between them.
//!
//! An image has one or more *planes*. Depth and stencil are separate planes.

mod layout;
mod texel_box;
mod transfer;

pub use layout::{Aspect, ImageLayout, ImageShape};
pub use texel_box::{AttachmentPlane, RegionError, TexelBox};
pub use transfer::{Operation, TransferEngine};

use crate::{Allocation, Memory, OutOfMemory};
use std::ops::Range;
use tachylite::abi;
use tachylite::image::{Format, ImageDescriptor, LevelTable, Swizzle, View};

/// An image, which may be bound to memory.
pub struct Image {
    layout: ImageLayout,
    memory: abi::Buffer,
    /// The same memory, by device address.
    descriptor: abi::BufferDescriptor,
}

impl Image {
    /// An image with no memory yet.
    pub fn new(layout: ImageLayout) -> Result<Self, OutOfMemory> {
        if layout.size > Memory::MAX_LEN as u64 {
            return Err(OutOfMemory);
        }
        Ok(Self { layout, memory: abi::Buffer::default(), descriptor: abi::BufferDescriptor::NULL })
    }

    /// Where its texels lie.
    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    /// Places the image at an offset in an allocation.
    pub fn bind(&mut self, allocation: &Allocation, offset: u64) -> Result<(), RegionError> {
        let memory = allocation.memory().record().subrange(offset, self.layout.size);
        if memory.size < self.layout.size {
            return Err(RegionError::OutsideMemory);
        }
        (self.memory, self.descriptor) = (memory, allocation.descriptor().subrange(offset, memory.size));
        Ok(())
    }

    /// One whole level of one plane.
    pub fn texel_box(&self, aspect: Aspect, level: u32) -> Result<TexelBox, RegionError> {
        let plane = &self.layout.planes[self.layout.plane_index(aspect)?];
        let level_layout = *plane.levels.get(level as usize).ok_or(RegionError::NoSuchLevel)?;
        let shape = &self.layout.shape;
        let extent = shape.blocks(plane.format, level);
        let [width, height, _] = shape.texels(level);
        let overhang = [width, height].map(|side| side.next_multiple_of(plane.format.info().block_extent) - side);
        Ok(TexelBox::new(self.memory, plane.format, shape.samples, level_layout, extent)?.with_overhang(overhang))
    }

    /// The descriptor of a view of some levels, and some layers or depth slices. `format` replaces that of a colour
    /// plane.
    pub fn view(
        &self,
        aspect: Aspect,
        format: Format,
        swizzle: [Swizzle; 4],
        levels: Range<u32>,
        layers: Range<u32>,
    ) -> Result<ImageDescriptor, RegionError> {
        let level_count = self.layout.shape.levels;
        if levels.is_empty() || levels.end > level_count {
            return Err(RegionError::NoSuchLevel);
        }
        let first = self.texel_box(aspect, levels.start)?.layers(layers)?;
        let first = if aspect == Aspect::Color { first.reinterpret(format)? } else { first }.view();
        let view = View { swizzle, base_level: levels.start, levels: levels.end - levels.start, ..first };
        let plane = &self.layout.planes[self.layout.plane_index(aspect)?];
        let texels = self.descriptor.subrange(0, plane.end);
        Ok(ImageDescriptor { levels: LevelTable::new(&plane.levels), ..ImageDescriptor::new(&view, texels) })
    }
}
