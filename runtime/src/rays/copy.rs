//! Copying, serialising and measuring structures. A build leaves no gaps, so compacting is copying.

use super::Fault;
use crate::Dispatcher;
use crate::bvh::layout::Bvh;
use crate::memory::span::ByteSpan;
use bytemuck::{Pod, Zeroable};
use std::mem::offset_of;
use tachylite::abi::{self, rays::Instance};

/// Identifies the layout of a serialised structure. Data with this UUID is accepted, whichever release wrote it.
pub const FORMAT_UUID: [u8; 16] = *b"tachylite bvh 1\0";

/// The header that Vulkan prescribes for a serialised structure. It is followed by each instance's bottom-level
/// address, which the application may replace, and then by the structure's own bytes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Preamble {
    driver: [u8; 16],
    format: [u8; 16],
    serialized_bytes: u64,
    structure_bytes: u64,
    addresses: u64,
}

/// The offset of an instance's bottom-level address in serialised data.
fn address_offset(instance: usize) -> usize {
    instance.saturating_mul(size_of::<u64>()).saturating_add(size_of::<Preamble>())
}

/// A command that copies an acceleration structure.
#[derive(Clone, Copy, Debug)]
pub enum StructureCopy {
    /// To another structure.
    Clone {
        /// The structure.
        from: abi::Buffer,
        /// The destination.
        to: abi::Buffer,
    },
    /// To serialised data.
    Serialize {
        /// The structure.
        from: abi::Buffer,
        /// The device address of the data.
        to: u64,
        /// The driver's UUID.
        driver: [u8; 16],
    },
    /// From serialised data.
    Deserialize {
        /// The device address of the data.
        from: u64,
        /// The destination.
        to: abi::Buffer,
    },
}

impl StructureCopy {
    /// Runs the copy, with the dispatcher's allocation table.
    ///
    /// # Safety
    /// The buffers and that table must be valid.
    pub unsafe fn run(self, dispatcher: &Dispatcher) -> Result<(), Fault> {
        // SAFETY: the caller guarantees that the buffers and the allocation table are valid.
        let (addresses, span) = unsafe { (dispatcher.addresses(), |buffer| ByteSpan::new(buffer)) };
        let open = |buffer| Bvh::open(span(buffer)).ok_or(Fault::NotAStructure);
        match self {
            Self::Clone { from, to } => copy_to(open(from)?, span(to)).map(drop),
            Self::Serialize { from, to, driver } => serialize(open(from)?, addresses.span(to), driver),
            Self::Deserialize { from, to } => deserialize(addresses.span(from), span(to)),
        }
    }
}

fn copy_to<'a>(tree: Bvh, to: ByteSpan<'a>) -> Result<ByteSpan<'a>, Fault> {
    to.copy_from(tree.bytes).map(|()| to).ok_or(Fault::TooSmall(tree.bytes.len() as u64))
}

fn serialize(tree: Bvh, data: ByteSpan, driver: [u8; 16]) -> Result<(), Fault> {
    let (Sizes { compacted, serialized, instances: addresses }, format) = (Sizes::new(tree), FORMAT_UUID);
    copy_to(tree, data.skip(address_offset(addresses as usize))).map_err(|_| Fault::TooSmall(serialized))?;
    data.set(0, Preamble { driver, format, serialized_bytes: serialized, structure_bytes: compacted, addresses });
    for (index, instance) in tree.instances().enumerate() {
        data.set(address_offset(index), tree.bytes.get_or_zero::<u64>(instance + offset_of!(Instance, structure)));
    }
    Ok(())
}

fn deserialize(data: ByteSpan, to: ByteSpan) -> Result<(), Fault> {
    let preamble = data.get(0).filter(|preamble: &Preamble| preamble.format == FORMAT_UUID);
    let tree = preamble.and_then(|preamble| Bvh::open(data.skip(address_offset(preamble.addresses as usize))));
    let tree = tree.ok_or(Fault::NotSerialized)?;
    let copy = copy_to(tree, to)?;
    for (index, instance) in tree.instances().enumerate() {
        copy.set(instance + offset_of!(Instance, structure), data.get_or_zero::<u64>(address_offset(index)));
    }
    Ok(())
}

/// The results of the size queries on a structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The size of a compacted copy.
    pub compacted: u64,
    /// The size of its serialised data.
    pub serialized: u64,
    /// The number of bottom-level addresses in that data.
    pub instances: u64,
}

impl Sizes {
    /// Measures the structure in `buffer`.
    ///
    /// # Safety
    /// The buffer must be valid.
    pub unsafe fn of(buffer: abi::Buffer) -> Result<Self, Fault> {
        // SAFETY: the caller guarantees that the buffer is valid.
        Bvh::open(unsafe { ByteSpan::new(buffer) }).map(Self::new).ok_or(Fault::NotAStructure)
    }

    fn new(tree: Bvh) -> Self {
        let (compacted, instances) = (tree.bytes.len() as u64, tree.instances().len());
        Self { compacted, serialized: address_offset(instances) as u64 + compacted, instances: instances as u64 }
    }
}
