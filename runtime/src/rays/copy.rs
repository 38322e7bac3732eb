//! Copying, serialising and measuring structures. A build leaves no gaps, so compacting is copying.

use super::Fault;
use super::layout::Tree;
use crate::Dispatcher;
use crate::span::Span;
use bytemuck::{Pod, Zeroable};
use std::mem::offset_of;
use tachylite::abi::{self, rays::Instance};

/// Names the layout of a serialised structure. Data with this name is accepted, whichever release wrote it.
pub const FORMAT_UUID: [u8; 16] = *b"tachylite bvh 1\0";

/// What Vulkan has a serialised structure start with. The address of each instance's structure follows, which the
/// application may replace, and then the structure's own bytes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Preamble {
    driver: [u8; 16],
    format: [u8; 16],
    serialized_bytes: u64,
    structure_bytes: u64,
    addresses: u64,
}

/// Where the address of an instance's structure is.
fn address_offset(instance: usize) -> usize {
    instance.saturating_mul(size_of::<u64>()).saturating_add(size_of::<Preamble>())
}

/// A copy of an acceleration structure.
#[derive(Clone, Copy, Debug)]
pub enum Copy {
    /// To another one.
    Clone {
        /// The structure.
        from: abi::Buffer,
        /// The place of the new one.
        to: abi::Buffer,
    },
    /// To data that can be stored.
    Serialize {
        /// The structure.
        from: abi::Buffer,
        /// The device address of the data.
        to: u64,
        /// The driver's UUID.
        driver: [u8; 16],
    },
    /// From such data.
    Deserialize {
        /// The device address of the data.
        from: u64,
        /// The place of the structure.
        to: abi::Buffer,
    },
}

impl Copy {
    /// Carries it out, with the dispatcher's table of allocations.
    ///
    /// # Safety
    /// The buffers and that table must be valid.
    pub unsafe fn run(self, dispatcher: &Dispatcher) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let (addresses, span) = unsafe { (dispatcher.addresses(), |buffer| Span::new(buffer)) };
        let open = |buffer| Tree::open(span(buffer)).ok_or(Fault::NotAStructure);
        match self {
            Self::Clone { from, to } => place(open(from)?, span(to)).map(drop),
            Self::Serialize { from, to, driver } => serialize(open(from)?, addresses.span(to), driver),
            Self::Deserialize { from, to } => deserialize(addresses.span(from), span(to)),
        }
    }
}

fn place<'a>(tree: Tree, to: Span<'a>) -> Result<Span<'a>, Fault> {
    to.copy_from(tree.bytes).map(|()| to).ok_or(Fault::TooSmall(tree.bytes.len() as u64))
}

fn serialize(tree: Tree, data: Span, driver: [u8; 16]) -> Result<(), Fault> {
    let (Sizes { compacted, serialized }, count) = (Sizes::new(tree), tree.instances().len());
    place(tree, data.skip(address_offset(count))).map_err(|_| Fault::TooSmall(serialized))?;
    let (format, addresses) = (FORMAT_UUID, count as u64);
    data.set(0, Preamble { driver, format, serialized_bytes: serialized, structure_bytes: compacted, addresses });
    for (index, instance) in tree.instances().enumerate() {
        data.set(address_offset(index), tree.bytes.get_or_zero::<u64>(instance + offset_of!(Instance, structure)));
    }
    Ok(())
}

fn deserialize(data: Span, to: Span) -> Result<(), Fault> {
    let preamble = data.get(0).filter(|preamble: &Preamble| preamble.format == FORMAT_UUID);
    let tree = preamble.and_then(|preamble| Tree::open(data.skip(address_offset(preamble.addresses as usize))));
    let tree = tree.ok_or(Fault::NotSerialized)?;
    let copy = place(tree, to)?;
    for (index, instance) in tree.instances().enumerate() {
        copy.set(instance + offset_of!(Instance, structure), data.get_or_zero::<u64>(address_offset(index)));
    }
    Ok(())
}

/// The bytes that copies of a structure take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// As a structure.
    pub compacted: u64,
    /// As data.
    pub serialized: u64,
}

impl Sizes {
    /// Measures the structure in `buffer`.
    ///
    /// # Safety
    /// The buffer must be valid.
    pub unsafe fn of(buffer: abi::Buffer) -> Result<Self, Fault> {
        // SAFETY: the caller's promise.
        Tree::open(unsafe { Span::new(buffer) }).map(Self::new).ok_or(Fault::NotAStructure)
    }

    fn new(tree: Tree) -> Self {
        let compacted = tree.bytes.len() as u64;
        Self { compacted, serialized: address_offset(tree.instances().len()) as u64 + compacted }
    }
}
