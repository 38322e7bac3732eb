//! The memory layout of an image descriptor.

use super::{DescriptorState, SamplerWords, View};
use crate::abi::BufferDescriptor;
use crate::ir::Mode;
use bytemuck::{Pod, Zeroable};

/// The descriptor of an image view, a sampler, both, or a texel buffer. It is plain data, and any bytes are safe to use.
/// The default is a descriptor that was never written.
///
/// It has two parts, which descriptor heaps hold apart: the view, and then the sampler.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ImageDescriptor {
    /// The texel memory, to which [`super::MipLayout::offset`] is relative.
    pub texels: BufferDescriptor,
    /// The rest of the view, and the sampler.
    pub state: DescriptorState,
}

impl From<BufferDescriptor> for ImageDescriptor {
    /// The descriptor of a plain buffer, for a table whose entries are image descriptors.
    fn from(texels: BufferDescriptor) -> Self {
        Self { texels, ..Self::default() }
    }
}

impl ImageDescriptor {
    /// The size of the view.
    pub const VIEW_BYTES: u32 = size_of::<Self>() as u32 - Self::SAMPLER_BYTES;
    /// The size of the sampler.
    pub const SAMPLER_BYTES: u32 = size_of::<SamplerWords>() as u32;

    /// The descriptor of a view.
    pub fn new(view: &View, texels: BufferDescriptor) -> Self {
        Self { texels, state: DescriptorState::of_view(view) }
    }

    /// The size of the part that a mode reads.
    pub const fn part_bytes(mode: Mode) -> u32 {
        if matches!(mode, Mode::Sampler) { Self::SAMPLER_BYTES } else { Self::VIEW_BYTES }
    }
}

// These are the most that Vulkan allows in a heap, and each is one bit of a table's stride.
const _: () = assert!(ImageDescriptor::VIEW_BYTES == 64 && ImageDescriptor::SAMPLER_BYTES == 32);
