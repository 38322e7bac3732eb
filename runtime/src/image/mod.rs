//! Images in memory, and the transfers between them.
//!
//! An image has one or more *planes*. Depth and stencil are separate planes, and so may luma and chroma be.

mod layout;
mod texel_box;
mod transfer;

pub use layout::{Aspect, ImageLayout, ImageShape};
pub use texel_box::{AttachmentPlane, RegionError, TexelBox};
pub use transfer::{Operation, TransferEngine};

use crate::{Allocation, Memory, OutOfMemory};
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;
use tachylite::image::{Format, ImageDescriptor, LevelTable, PlaneAddress, Swizzle, View};

/// An image, which may be bound to memory.
#[derive(Clone)]
pub struct Image {
    layout: ImageLayout,
    /// The memory that each plane's offsets are relative to.
    bindings: [Binding; 3],
    /// The [`LevelTable`] of each plane that needs one. That of a Y′CbCr image is its first plane's.
    level_tables: [Option<Arc<Allocation>>; 3],
}

#[derive(Clone, Copy)]
struct Binding {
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
        let unbound = Binding { memory: abi::Buffer::default(), descriptor: abi::BufferDescriptor::NULL };
        Ok(Self { layout, bindings: [unbound; _], level_tables: Default::default() })
    }

    /// Where its texels lie.
    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    /// Places the image at an offset in an allocation, or only one plane if it is disjoint.
    pub fn bind(&mut self, plane: Option<Aspect>, allocation: &Allocation, offset: u64) -> Result<(), RegionError> {
        let size = self.layout.binding_size(plane);
        let memory = allocation.memory().record().subrange(offset, size);
        if memory.size < size {
            return Err(RegionError::OutsideMemory);
        }
        let binding = Binding { memory, descriptor: allocation.descriptor().subrange(offset, size) };
        match plane.filter(|_| self.layout.is_disjoint) {
            Some(aspect) => self.bindings[self.layout.plane_index(aspect)?] = binding,
            None => self.bindings.fill(binding),
        }
        for (index, plane) in self.layout.planes.iter().enumerate() {
            let table = match self.layout.shape.format.info().ycbcr {
                Some(_) if index == 0 => LevelTable::of_planes(std::array::from_fn(|index| self.plane_address(index))),
                _ if plane.levels.len() > 1 => LevelTable::new(&plane.levels),
                _ => continue,
            };
            let table = allocation.space().intern(bytemuck::bytes_of(&table)).map_err(|_| RegionError::OutOfMemory)?;
            self.level_tables[index] = Some(table);
        }
        Ok(())
    }

    fn plane_address(&self, index: usize) -> PlaneAddress {
        let of_plane =
            |plane: &layout::PlaneLayout| PlaneAddress::new(self.bindings[index].descriptor.address, plane.levels[0]);
        self.layout.planes.get(index).map(of_plane).unwrap_or_default()
    }

    /// One whole level of one plane.
    pub fn texel_box(&self, aspect: Aspect, level: u32) -> Result<TexelBox, RegionError> {
        let (index, shape) = (self.layout.plane_index(aspect)?, &self.layout.shape);
        let (format, level_layout) = (self.layout.planes[index].format, self.layout.level(aspect, level)?);
        let (texels, block) = (shape.texels(aspect, level), format.info().block_extent);
        let overhang = [0, 1].map(|axis| texels[axis].next_multiple_of(block[axis]) - texels[axis]);
        let extent = shape.blocks(aspect, format, level);
        Ok(TexelBox::new(self.bindings[index].memory, format, shape.samples, level_layout, extent)?
            .with_overhang(overhang))
    }

    /// The descriptor of a view of some levels, and some layers or depth slices. `format` replaces that of any
    /// plane but depth and stencil. The colour of a multi-planar image is all its planes.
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
        if aspect == Aspect::Color && format.info().ycbcr.is_some() {
            return self.ycbcr_view(format, swizzle, layers);
        }
        let first = self.texel_box(aspect, levels.start)?.layers(layers)?;
        let first =
            if matches!(aspect, Aspect::Depth | Aspect::Stencil) { first } else { first.reinterpret(format)? };
        let view = View { swizzle, base_level: levels.start, levels: levels.end - levels.start, ..first.view() };
        Ok(self.descriptor(self.layout.plane_index(aspect)?, view))
    }

    fn ycbcr_view(
        &self,
        format: Format,
        swizzle: [Swizzle; 4],
        layers: Range<u32>,
    ) -> Result<ImageDescriptor, RegionError> {
        let layout = format.info().ycbcr.ok_or(RegionError::Incompatible)?;
        let plane = |index: usize| {
            let aspect = self.layout.planes.get(index).ok_or(RegionError::Incompatible)?.aspect;
            self.texel_box(aspect, 0)?.layers(layers.clone())?.reinterpret(layout.planes[index].unwrap_or(format))
        };
        layout.chroma.iter().flatten().try_for_each(|group| plane(group.plane).map(drop))?;
        Ok(self.descriptor(0, View { format, swizzle, ..plane(0)?.view() }))
    }

    fn descriptor(&self, plane: usize, view: View) -> ImageDescriptor {
        let view = View { level_table: self.level_tables[plane].as_deref().map_or(0, Allocation::index), ..view };
        ImageDescriptor::new(&view, self.bindings[plane].descriptor.subrange(0, self.layout.planes[plane].end))
    }
}
