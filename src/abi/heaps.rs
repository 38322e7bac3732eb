//! Descriptor heaps (`VK_EXT_descriptor_heap`): the tables that they become, and how bindings are mapped into them.
//!
//! An input attachment is read from the tile only if its handle is constant. So where an index chooses its place in a
//! heap, it gets a *window*: a table which the runtime makes start at that place.

use super::{FIRST_DESCRIPTOR_TABLE, HANDLE_INDEX_BITS, ImageDescriptor, TABLE_COUNT, handle};
use crate::image::SamplerWords;
use crate::ir::ResourceKind;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// One of the two heaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Heap {
    /// It holds buffers, image views and acceleration structures.
    Resource,
    /// It holds samplers.
    Sampler,
}

impl Heap {
    /// The table of the buffer descriptors through which the heaps are read as data, in the order of the variants.
    pub const DATA_TABLE: u32 = FIRST_DESCRIPTOR_TABLE + 2;

    /// The table that it is bound to.
    pub const fn table(self) -> u32 {
        FIRST_DESCRIPTOR_TABLE + self as u32
    }

    /// The size and the alignment of each of its descriptors.
    pub const fn descriptor_bytes(self) -> u32 {
        match self {
            Self::Resource => ImageDescriptor::VIEW_BYTES,
            Self::Sampler => ImageDescriptor::SAMPLER_BYTES,
        }
    }

    pub(crate) const fn data_handle(self) -> u32 {
        handle(Self::DATA_TABLE, self as u32)
    }
}

/// The tables of a shader's windows, in order.
pub const WINDOW_TABLES: Range<u32> = Heap::DATA_TABLE + 1..PLACEHOLDER_TABLE;

/// A table that is never bound. Its handles stand for what the compiler resolves itself, such as embedded samplers.
pub const PLACEHOLDER_TABLE: u32 = TABLE_COUNT as u32 - 1;

/// The handle of a uniform buffer that is mapped to the push constants.
pub(crate) const PUSH_DATA_HANDLE: u32 = handle(PLACEHOLDER_TABLE, (1 << HANDLE_INDEX_BITS) - 1);

/// `VkDescriptorSetAndBindingMappingEXT`: where the resources of some bindings come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    /// The descriptor set number in the shader.
    pub set: u32,
    /// The binding numbers in the shader.
    pub bindings: Range<u32>,
    /// The kinds of resource that it applies to.
    pub kinds: Vec<ResourceKind>,
    /// Where they come from.
    pub source: Source,
}

/// Where a mapped resource comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A heap has its descriptor.
    Descriptor {
        /// Where that is. For a combined image sampler, it is the image's.
        offset: HeapOffset,
        /// Where the sampler of a combined image sampler is.
        sampler_offset: HeapOffset,
        /// A sampler that is used instead of any from the heap.
        embedded_sampler: Option<SamplerWords>,
    },
    /// A uniform buffer's contents lie at a location.
    Data(Location),
    /// The device address of a buffer or an acceleration structure lies at a location.
    Address(Location),
}

/// A place that a shader can read without a descriptor. All offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// An offset in the push constants.
    Push(u32),
    /// The offset of a device address in the push constants, and an offset from that address.
    Indirect(u32, u32),
    /// An offset in the shader record.
    Record(u32),
    /// The offset of a word in the push constants, and an offset in the resource heap to which that word is added.
    Heap(u32, u32),
}

/// The byte offset of a descriptor in its heap: the sum of three terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeapOffset {
    /// The constant term.
    pub base: u32,
    /// The factor of the *element*: the array index, plus the binding's distance from the mapping's first.
    pub array_stride: u32,
    /// The term that is read from memory.
    pub index: Option<HeapIndex>,
}

/// An index into a heap that is read from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapIndex {
    /// Where its word is.
    pub location: Location,
    /// Whether an array starts there, with a word for each element.
    pub is_per_element: bool,
    /// The part of the word that is used.
    pub bits: IndexBits,
    /// The factor that makes it a number of bytes.
    pub stride: u32,
}

/// The part of a word that holds an index. That of a combined image sampler may hold two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IndexBits {
    /// The whole word.
    All,
    /// The low 20 bits.
    Image,
    /// The high 12 bits.
    Sampler,
}

impl IndexBits {
    /// The shift and then the mask that extract it.
    pub const fn shift_and_mask(self) -> (u32, u32) {
        match self {
            Self::All => (0, u32::MAX),
            Self::Image => (0, 0xf_ffff),
            Self::Sampler => (20, 0xfff),
        }
    }
}

/// A table that starts in a heap where an index says. Its location is [`Location::Push`] or [`Location::Indirect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The heap.
    pub heap: Heap,
    /// The index, which is never per element.
    pub index: HeapIndex,
}

/// What lowering a shader's mappings has found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeapUse {
    /// The windows that must be bound to [`WINDOW_TABLES`].
    pub windows: Vec<Window>,
    /// The embedded samplers, by the index of their handles in [`PLACEHOLDER_TABLE`].
    pub samplers: Vec<SamplerWords>,
    /// The handle of each input attachment, or zero if it is not constant.
    pub input_attachments: Vec<u32>,
}

impl HeapUse {
    pub(crate) fn embedded_sampler(&self, sampler: u32) -> Option<&SamplerWords> {
        self.samplers.get(sampler.wrapping_sub(handle(PLACEHOLDER_TABLE, 0)) as usize)
    }
}
