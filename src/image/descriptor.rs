//! The memory layout of an image descriptor.

use super::{DescriptorState, LevelTable, View};
use crate::abi::BufferDescriptor;
use bytemuck::{Pod, Zeroable};

/// What a descriptor set holds for an image view, a sampler, both, or a texel buffer. It is plain data, and any bytes
/// are safe to use. The default is a descriptor that was never written.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ImageDescriptor {
    /// The texel memory, to which [`super::MipLayout::offset`] is relative.
    pub texels: BufferDescriptor,
    /// The view and the sampler.
    pub state: DescriptorState,
    /// The image's mip levels. They are not read if the view has only one. See also [`LevelTable::of_chroma`].
    pub levels: LevelTable,
}

impl Default for ImageDescriptor {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl From<BufferDescriptor> for ImageDescriptor {
    /// The descriptor of a plain buffer, for a table whose entries are image descriptors.
    fn from(texels: BufferDescriptor) -> Self {
        Self { texels, ..Self::default() }
    }
}

impl ImageDescriptor {
    /// The descriptor of a view that has one level.
    pub fn new(view: &View, texels: BufferDescriptor) -> Self {
        Self { state: DescriptorState::of_view(view), ..texels.into() }
    }
}
