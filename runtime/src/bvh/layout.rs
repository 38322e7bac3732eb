//! The memory layout of an acceleration structure: a [`BvhHeader`], the BVH's [`BvhNode`]s in breadth-first order, and
//! the leaves.
//!
//! It holds offsets and no host address, so a copy of the bytes is a copy of the structure. Applications store those
//! bytes: see [`crate::rays::FORMAT_UUID`] before changing anything here.

use super::Fault;
use crate::memory::span::ByteSpan;
use bytemuck::{Pod, Zeroable};
use tachylite::abi::rays::Instance;

/// A float for each child of a node, or each triangle of a leaf.
pub type Floats = [f32; WIDTH];

/// From this depth on, the builder splits primitives into equal halves, which bounds the depth of any tree.
pub const MAX_SAH_DEPTH: usize = 20;

/// The maximum number of children in a node, and of triangles in a leaf.
pub const WIDTH: usize = 8;
/// The limit on a bottom-level structure's primitives, which is the least that Vulkan allows. The size of an allocation
/// is the tighter limit: it holds about 80 million.
pub const MAX_PRIMITIVES: u64 = (1 << 29) - 1;
/// The limit on a top-level structure's instances.
pub const MAX_INSTANCES: u64 = 1 << 24;

/// The offset of the root. It is always an inner node, even over one leaf or none.
pub const ROOT: u32 = size_of::<BvhHeader>() as u32;
/// Added to the offset of a child that is a leaf.
pub const LEAF: u32 = 1;
/// Follows the last leaf, so that its coordinates can be read a whole vector at a time.
pub const PADDING: usize = size_of::<[f32; WIDTH]>();

const MAGIC: [u8; 8] = *b"TachyBV1";

/// The type of a structure's primitives: `VkGeometryTypeKHR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeometryType {
    /// Triangles, in a bottom-level structure.
    Triangles,
    /// Boxes, in a bottom-level structure.
    Boxes,
    /// Instances, in a top-level structure.
    Instances,
}

impl GeometryType {
    /// The most primitives in a leaf.
    pub(crate) fn leaf_capacity(self) -> usize {
        if self == Self::Triangles { WIDTH } else { 1 }
    }

    /// The bytes that each primitive adds to its leaf. A box needs only its id, since its parent has its bounds.
    pub(crate) fn primitive_bytes(self) -> usize {
        size_of::<PrimitiveKey>()
            + match self {
                Self::Triangles => size_of::<[[f32; 3]; 3]>(),
                Self::Boxes => 0,
                Self::Instances => size_of::<Instance>(),
            }
    }

    pub(crate) fn leaf_bytes(self, count: usize) -> usize {
        size_of::<LeafHeader>() + count * self.primitive_bytes()
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct BvhHeader {
    magic: [u8; 8],
    geometry_type: u32,
    /// The size of the whole structure.
    bytes: u32,
    nodes: u32,
    leaves: u32,
    /// The minimum and maximum corner. An empty structure's minimum is infinite.
    pub bounds: [[f32; 3]; 2],
    unused: [u32; 4],
}

impl BvhHeader {
    pub fn new(geometry_type: GeometryType, bytes: u32, nodes: u32, leaves: u32) -> Self {
        Self { magic: MAGIC, geometry_type: geometry_type as u32, bytes, nodes, leaves, ..Self::zeroed() }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct BvhNode {
    /// The children's boxes: for each axis, their minima and then their maxima. A missing child's box is inverted.
    pub sides: [[[f32; WIDTH]; 2]; 3],
    /// Offsets, with [`LEAF`] where it applies. A missing child's is zero.
    pub children: [u32; WIDTH],
    /// The offset of the parent, which lets a suspended traversal resume without its stack.
    pub parent: u32,
    pub orders: ChildOrders,
}

/// The order in which each *class* of rays takes a node's children. A ray's class is its octant, which has a bit for
/// each axis that it runs backwards along, or [`Self::ANY`].
///
/// An order is three bytes. They list the children's numbers from the last to be visited to the first, and then the
/// missing ones. They are stored as their difference from the plain order, since older structures have zeros here.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ChildOrders([u8; 28]);

impl ChildOrders {
    /// The class of rays that end at their first hit. It ignores their directions, so that they can share a packet.
    pub const ANY: usize = 8;
    pub const CLASSES: usize = Self::ANY + 1;
    pub const CHILD_BITS: u32 = WIDTH.ilog2();
    const PLAIN: u32 = 0o76543210;

    /// Orders the children by their bounds, which are [`BvhNode::sides`]: near centres first, or large boxes first.
    pub fn new(sides: &[[Floats; 2]; 3]) -> Self {
        let mut orders = Self::zeroed();
        for class in 0..Self::CLASSES {
            let keys: [i32; WIDTH] = std::array::from_fn(|child| {
                let [x, y, z] = sides.each_ref().map(|[low, high]| high[child] - low[child]);
                let along = |axis: usize| {
                    (sides[axis][0][child] + sides[axis][1][child]) * if class >> axis & 1 == 0 { 1.0 } else { -1.0 }
                };
                let lateness = if class == Self::ANY { -(x * (y + z) + y * z) } else { along(0) + along(1) + along(2) };
                // Integers in the order of the floats. A NaN, whose sign differs between CPUs, counts as zero.
                let bits = if lateness.is_nan() { 0 } else { lateness.to_bits() as i32 };
                let key = if x >= 0.0 { bits ^ (bits >> 31) & i32::MAX } else { i32::MIN };
                key & -(WIDTH as i32) | (WIDTH - 1 - child) as i32
            });
            let place = |child: usize| keys.iter().filter(|&&other| other > keys[child]).count() as u32;
            let order: u32 = (0..WIDTH).map(|child| (child as u32) << (Self::CHILD_BITS * place(child))).sum();
            orders.0[Self::offset(class)..][..4].copy_from_slice(&(order ^ Self::PLAIN).to_le_bytes());
        }
        orders
    }

    #[inline(always)]
    pub fn offset(class: usize) -> usize {
        3 * class
    }

    /// An order, from the bytes at its offset. The bits above its last child may be any.
    #[inline(always)]
    pub fn decode(bytes: [u8; 4]) -> u32 {
        u32::from_le_bytes(bytes) ^ Self::PLAIN
    }
}

/// The start of a leaf. A [`PrimitiveKey`] follows for each primitive, and then an [`Instance`] or the triangles. Those
/// are a structure of arrays: nine rows, by vertex and then by axis, with a float for each triangle.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LeafHeader {
    pub parent: u32,
    pub count: u32,
}

impl LeafHeader {
    /// The offset of a primitive's id from the leaf's start.
    pub const fn id(index: usize) -> usize {
        size_of::<Self>() + index * size_of::<PrimitiveKey>()
    }

    /// The offset of the instance from the start of a top-level leaf.
    pub const INSTANCE: usize = Self::id(1);
}

/// A primitive's geometry index, primitive index and opacity.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct PrimitiveKey {
    /// Twice the geometry's number, plus one if it is opaque.
    geometry: u32,
    pub primitive: u32,
}

impl PrimitiveKey {
    pub fn new(geometry: u32, is_opaque: bool, primitive: u32) -> Self {
        Self { geometry: geometry << 1 | u32::from(is_opaque), primitive }
    }

    pub fn geometry(self) -> u32 {
        self.geometry >> 1
    }

    pub fn is_opaque(self) -> bool {
        self.geometry & 1 != 0
    }
}

/// A view of a structure whose header is valid. The application can overwrite the rest, so that is checked as it is
/// read.
#[derive(Clone, Copy)]
pub struct Bvh<'a> {
    pub bytes: ByteSpan<'a>,
    pub geometry_type: GeometryType,
    pub nodes: u32,
    pub leaves: u32,
}

impl<'a> Bvh<'a> {
    /// The structure at the start of `span`, if there is one.
    #[inline]
    pub fn open(span: ByteSpan<'a>) -> Option<Self> {
        let BvhHeader { geometry_type, bytes, nodes, leaves, .. } =
            span.get(0).filter(|header: &BvhHeader| header.magic == MAGIC)?;
        let geometry_type =
            *[GeometryType::Triangles, GeometryType::Boxes, GeometryType::Instances].get(geometry_type as usize)?;
        let min_bytes = Self::node_offset(nodes as usize) + leaves as usize * geometry_type.leaf_bytes(1);
        Some(Self {
            bytes: span.part(0, bytes as usize).filter(|it| min_bytes <= it.len())?,
            geometry_type,
            nodes,
            leaves,
        })
    }

    /// The top-level structure at the start of `span`.
    #[inline]
    pub fn top_level(span: ByteSpan<'a>) -> Result<Self, Fault> {
        Self::open(span).filter(|tree| tree.geometry_type == GeometryType::Instances).ok_or(Fault::NotTopLevel)
    }

    /// The bottom-level structure that is at `address`, and so at the start of `span`.
    #[inline]
    pub fn bottom_level(span: ByteSpan<'a>, address: u64) -> Result<Self, Fault> {
        Self::open(span)
            .filter(|tree| tree.geometry_type != GeometryType::Instances)
            .ok_or(Fault::NotBottomLevel(address))
    }

    /// The offset of an inner node. The leaves start where one more node would.
    pub fn node_offset(index: usize) -> usize {
        ROOT as usize + index * size_of::<BvhNode>()
    }

    /// The offsets of the instances of a top-level structure. A bottom-level one has none.
    pub fn instances(self) -> impl ExactSizeIterator<Item = usize> {
        let first = Self::node_offset(self.nodes as usize) + LeafHeader::INSTANCE;
        let count = if self.geometry_type == GeometryType::Instances { self.leaves as usize } else { 0 };
        (0..count).map(move |index| first + index * GeometryType::Instances.leaf_bytes(1))
    }
}

/// A 64-bit value from its halves, low first.
pub fn from_halves([low, high]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
