//! Images in memory, and the transfers between them.
//!
//! An image has one or more *planes*. Depth and stencil are planes of their own. A compressed image has its blocks,
//! and a decoded copy of them that shaders read: whoever writes blocks must [`Image::decode`] them afterwards.

mod compressed;
mod layout;
mod surface;
mod transfer;

pub use layout::{Aspect, Decoding, ImageLayout, ImageShape};
pub use surface::{RegionError, Surface};
pub use transfer::{Operation, TransferEngine};

use crate::{Memory, OutOfMemory};
use std::ops::Range;
use tachylite::abi;
use tachylite::image::{Format, LevelTable, State, Swizzle, View};

/// What a descriptor set holds for an image view, a texel buffer or a sampler. The default is the null descriptor.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageDescriptor {
    /// The view and the sampler. The set that stores it says how far apart its records are.
    pub state: State,
    /// The texel memory.
    pub texels: abi::Buffer,
    /// The table of levels.
    pub levels: abi::Buffer,
}

impl ImageDescriptor {
    /// The descriptor of a view that needs no table of levels.
    pub fn new(view: &View, texels: abi::Buffer) -> Self {
        let mut state = State::default();
        state.set_view(Some(view), 0);
        Self { state, texels, levels: abi::Buffer::default() }
    }
}

/// An image, which may be bound to memory.
pub struct Image {
    layout: ImageLayout,
    /// Each plane's levels, for shaders. They could write to it, so the host never reads it.
    level_tables: Memory,
    memory: abi::Buffer,
}

impl Image {
    /// An image with no memory yet.
    pub fn new(layout: ImageLayout) -> Result<Self, OutOfMemory> {
        if layout.size > Memory::MAX_LEN as u64 {
            return Err(OutOfMemory);
        }
        let tables: Vec<_> = layout.planes.iter().map(|plane| LevelTable::new(&plane.levels)).collect();
        let mut level_tables = Memory::new(size_of_val(&tables[..]))?;
        level_tables.bytes_mut().copy_from_slice(bytemuck::cast_slice(&tables));
        Ok(Self { layout, level_tables, memory: abi::Buffer::default() })
    }

    /// Where its texels lie.
    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    /// Places the image at the start of `memory`.
    pub fn bind(&mut self, memory: abi::Buffer) -> Result<(), RegionError> {
        if memory.size < self.layout.size {
            return Err(RegionError::OutsideMemory);
        }
        self.memory = abi::Buffer { size: self.layout.size, ..memory };
        Ok(())
    }

    /// One whole level of one plane.
    pub fn surface(&self, aspect: Aspect, level: u32) -> Result<Surface, RegionError> {
        let plane = &self.layout.planes[self.layout.plane_index(aspect)?];
        let place = *plane.levels.get(level as usize).ok_or(RegionError::NoSuchLevel)?;
        let shape = &self.layout.shape;
        let extent = shape.blocks(plane.format, level);
        Surface::new(self.memory, plane.format, shape.samples, place, extent)
    }

    /// A view of some levels and layers, or slices. `format` stands in for a colour plane's own.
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
        let first = self.surface(aspect, levels.start)?.layers(layers)?.view();
        let format = match aspect {
            Aspect::Depth | Aspect::Stencil => first.format,
            Aspect::Decoded { .. } => format.info().decoded.unwrap_or(format),
            Aspect::Color => format,
        };
        if format.info().block_bytes != first.format.info().block_bytes {
            return Err(RegionError::Incompatible);
        }
        let view = View { format, swizzle, base_level: levels.start, levels: levels.end - levels.start, ..first };
        let plane = self.layout.plane_index(aspect)?;
        let size = size_of::<LevelTable>() as u64;
        let table = abi::Buffer { base: self.level_tables.record().base + plane as u64 * size, size };
        let texels = abi::Buffer { size: self.memory.size.min(self.layout.planes[plane].end), ..self.memory };
        Ok(ImageDescriptor { levels: table, ..ImageDescriptor::new(&view, texels) })
    }

    /// What brings the decoded planes, if any, up to date with `blocks`: a part of `level` of the colour plane.
    pub fn decode(&self, level: u32, blocks: Surface) -> impl Iterator<Item = Result<Operation, RegionError>> {
        self.layout.shape.decodings().map(move |format| {
            let blocks = self.surface(Aspect::Color, level)?.window(blocks.origin, blocks.extent)?;
            Ok(Operation::decode(format, blocks, self.surface(Aspect::readable(format), level)?))
        })
    }
}
